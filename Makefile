PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install stack-up stack-down

demo: install
	$(BIN)/livepivot detect examples/show.opus

test: install
	$(BIN)/pytest -q -rs -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[test]'
	touch $@

stack-up:
	$(PYTHON) deploy/stack.py up

stack-down:
	$(PYTHON) deploy/stack.py down
