"""From what a user types to a stored record."""

from pathlib import Path

from highlight_model.errors import InputError, ServiceError
from stream_worker.records.folder import FolderRecord, is_record
from stream_worker.records.record import Record
from stream_worker.settings import Settings


def open_record(name: str, settings: Settings) -> Record:
    """A folder saved by `detect`, or else an id in Redis."""
    path = Path(name)
    if is_record(path) or path.name != name:
        return FolderRecord(path)
    from stream_worker.service.store import Store

    try:
        return Store(settings).record(name)
    except ServiceError as error:
        raise InputError(f"{name!r} is not a record folder, and to look it up: {error}") from error
