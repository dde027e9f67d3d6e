"""A record in a folder.

The logs are appended to first, and then `track.json` is replaced in one rename. Its counts say how much of each log
belongs to the record, so a reader, or a crash, never meets half a step.
"""

import os
from pathlib import Path

from filelock import FileLock

from highlight_model.cache import write_whole
from highlight_model.errors import InputError, summary
from stream_worker.records.record import Record
from stream_worker.tracking.history import VECTOR_BYTES
from stream_worker.tracking.state import TrackState, Update

FILES = {
    "track": "track.json",
    "result": "result.json",
    "edits": "edits.json",
    "media": "media.txt",
    "utterances": "utterances.jsonl",
    "events": "events.jsonl",
    "vectors": "vectors.f16",
    "curves": "curves.u8",
}


class FolderRecord(Record):
    def __init__(self, path: Path) -> None:
        if not is_record(path):
            raise InputError(f"{path} is not a record folder: it has no {FILES['track']}")
        self.path, self.id = path, path.name
        self.id = self.state().id

    @staticmethod
    def check_free(path: Path, overwrite: bool) -> None:
        if is_record(path) and not overwrite:
            raise InputError(f"{path} holds a record already; name another folder, or pass --overwrite")
        if path.exists() and not is_record(path) and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} is not an empty folder; name another")

    @classmethod
    def create(cls, path: Path, id: str, media: Path | None, overwrite: bool = False) -> "FolderRecord":
        cls.check_free(path, overwrite)
        try:
            write_whole(path / FILES["track"], TrackState(id=id).model_dump_json().encode())
            for name in FILES.keys() - {"track"}:
                (path / FILES[name]).unlink(missing_ok=True)
            if media:
                write_whole(path / FILES["media"], os.fsencode(media.resolve()))
        except OSError as error:
            raise InputError(f"cannot write {path}: {summary(error)}") from error
        return cls(path)

    def add(self, state: TrackState, update: Update) -> None:
        additions = {
            "utterances": b"".join(u.model_dump_json(exclude_none=True).encode() + b"\n" for u in update.utterances),
            "vectors": update.vectors.astype("<f2").tobytes(),
            "curves": b"" if update.result else update.curves,
            "events": b"".join(event.encode() + b"\n" for event in update.events),
        }
        for name, added in additions.items():
            if added:
                with (self.path / FILES[name]).open("ab") as log:
                    log.write(added)
        if update.result:
            write_whole(self.path / FILES["curves"], update.curves)
            write_whole(
                self.path / FILES["result"], update.result.model_dump_json(exclude_none=True, indent=1).encode()
            )
        write_whole(self.path / FILES["track"], state.model_dump_json().encode())

    def document(self, name: str) -> bytes | None:
        file = self.path / FILES[name]
        return file.read_bytes() if file.exists() else None

    def log(self, name: str, first: int = 0, stop: int | None = None) -> list[bytes]:
        if stop is None:
            stop = self.state().sequence if name == "events" else self.state().utterances
        stored = self.document(name) or b""
        if name == "curves":
            return [stored]
        if name == "vectors":
            stop = min(stop, len(stored) // VECTOR_BYTES)
            return [stored[at * VECTOR_BYTES : (at + 1) * VECTOR_BYTES] for at in range(first, stop)]
        return stored.splitlines()[first:stop]

    def replace(self, name: str, old: bytes | None, new: bytes) -> bool:
        with FileLock(self.path / ".lock"):
            if unchanged := self.document(name) == old:
                write_whole(self.path / FILES[name], new)
        return unchanged


def is_record(path: Path) -> bool:
    return (path / FILES["track"]).is_file()
