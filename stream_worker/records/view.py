"""A record as the page and the HTML report draw it."""

from typing import Any

from stream_worker.events import Opened, Result
from stream_worker.records.record import Record


def record_view(record: Record, result: Result, first: int = 0) -> dict[str, Any]:
    """With the utterances from `first` on, since a page that follows a live record has the earlier ones."""
    state = record.state()
    events = record.events() if state.open else []
    opened = [event.data.highlight for event in events if isinstance(event, Opened)]
    return {
        **record.overview().model_dump(),
        **result.model_dump(mode="json", include={"highlights", "chapters", "gaps", "note"}, exclude_none=True),
        "open": [opening.model_dump(mode="json") for opening in opened if opening.id in state.open],
        "first": first,
        "lines": [(u.start, u.end, u.speaker, u.text) for u in record.utterances(first, state.utterances)],
        "curves": list(record.curves()),
        "media": _playback(record),
    }


def _playback(record: Record) -> str | None:
    """A browser plays a file as it is, unless that is a recording in parts or the record begins inside it."""
    media = record.media()
    if not (media and media.exists()):
        return None
    return "pieces" if media.is_dir() or record.origin_s() else "file"
