"""A first Ctrl-C or SIGTERM stops cleanly; a second one kills."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_first_signal(stop: Callable[[], object]) -> Iterator[None]:
    def handle(*_: object) -> None:
        for number in STOPS:
            signal.signal(number, signal.SIG_DFL)
        stop()

    before = [signal.signal(number, handle) for number in STOPS]
    try:
        yield
    finally:
        for number, handler in zip(STOPS, before, strict=True):
            signal.signal(number, handler)
