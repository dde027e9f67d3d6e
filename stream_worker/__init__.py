"""livepivot's Python API. Names are imported on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from highlight_model.errors import LivepivotError
    from highlight_model.utterance import Utterance
    from stream_worker.api import Livepivot, Session
    from stream_worker.service.subscription import subscribe
    from stream_worker.settings import RecordOptions, Settings

__all__ = ["Livepivot", "LivepivotError", "RecordOptions", "Session", "Settings", "Utterance", "subscribe"]

_HOMES = {
    "Livepivot": "stream_worker.api",
    "LivepivotError": "highlight_model.errors",
    "RecordOptions": "stream_worker.settings",
    "Session": "stream_worker.api",
    "Settings": "stream_worker.settings",
    "Utterance": "highlight_model.utterance",
    "subscribe": "stream_worker.service.subscription",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
