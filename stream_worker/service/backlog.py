"""Chunks that wait for their record's turn."""

import pickle
import tempfile
from dataclasses import dataclass

from stream_worker.service.chunks import Chunk

IN_MEMORY_BYTES = 256_000


@dataclass(frozen=True)
class Arrival:
    chunk: Chunk
    offset: int
    sent_at: float


class Backlog:
    """First in, first out. It spills to disk, so that a record far behind does not hold up its partition."""

    def __init__(self) -> None:
        self.first: Arrival | None = None
        self.size = 0  # bytes, until it is next empty
        self._read = 0
        self._file: tempfile.SpooledTemporaryFile[bytes] | None = None

    def append(self, arrival: Arrival) -> None:
        if self.first is None:
            self.first = arrival
            return
        self._file = self._file or tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._file.seek(self.size)
        pickle.dump(arrival, self._file)
        self.size = self._file.tell()

    def pop(self) -> None:
        if self._file and self._read < self.size:
            self._file.seek(self._read)
            self.first, self._read = pickle.load(self._file), self._file.tell()
        else:
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self.first, self._file, self.size, self._read = None, None, 0, 0
