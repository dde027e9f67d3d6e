"""Log lines on standard error: plain for people, or JSON for collectors."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime

OURS = ("stream_worker", "highlight_model")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without the control characters by which a transcript could drive a terminal."""
    return _CONTROL.sub(" ", text)


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        level, message = record.levelname.lower(), record.getMessage()
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            fields = {"time": datetime.fromtimestamp(record.created, UTC).isoformat(), "level": level}
            line = json.dumps(
                fields | {"logger": record.name, "message": message} | ({"trace": trace} if trace else {})
            )
        else:
            line = f"{level}: {printable(message)}" + (f"\n{trace}" if trace else "")
        print(line, file=sys.stderr, flush=True)  # whatever stands there now: a progress bar replaces it


def configure_logging(as_json: bool = False) -> None:
    """LIVEPIVOT_DEBUG=1 adds the libraries' own lines, and the causes of errors."""
    debug = bool(os.environ.get("LIVEPIVOT_DEBUG"))
    logging.basicConfig(level=logging.INFO if debug else logging.CRITICAL, handlers=[_Lines(as_json)], force=True)
    logging.captureWarnings(True)
    for name in OURS:
        logging.getLogger(name).setLevel(logging.DEBUG if debug else logging.INFO)
