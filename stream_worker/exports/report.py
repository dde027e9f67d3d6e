"""One self-contained HTML file: the review page itself, with the record inside it and nothing to edit."""

import json
from pathlib import Path

from stream_worker.events import Result
from stream_worker.records.record import Record
from stream_worker.records.view import record_view

STATIC = Path(__file__).parents[1] / "web" / "static"  # it draws with the page's own script and style


def report(record: Record, result: Result) -> str:
    view = json.dumps(record_view(record, result), ensure_ascii=False).replace("<", "\\u003c")
    page, style = ((STATIC / name).read_text("utf-8") for name in ("record.html", "style.css"))
    script = "\n".join((STATIC / name).read_text("utf-8") for name in ("dom.js", "timeline.js", "record.js"))
    head, _, rest = page.partition("<!-- linked -->")
    inside = f'<style>{style}</style><script type="application/json" id="embedded">{view}</script>'
    return f'{head}{inside}<script type="module">{script}</script>{rest.partition("<!-- /linked -->")[2]}'
