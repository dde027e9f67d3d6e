"""The audio topic's message: raw PCM, with its place in the record in the headers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray
from pydantic import BaseModel, Field, Json, ValidationError

from highlight_model.errors import InputError, summary
from stream_worker.audio import RATE, Audio
from stream_worker.settings import RecordOptions

MAX_BYTES = 960_000  # 30 s at 16 kHz
MAX_POSITION = 2**53
RECORD_ID = re.compile(r"\w[\w.:@+=-]{0,127}")


def checked_id(id: str) -> str:
    if not RECORD_ID.fullmatch(id):
        raise InputError(f"{id[:40]!r} is no record id: use up to 128 letters, digits and _ . : @ + = -")
    return id


class Headers(BaseModel):
    position: int = Field(ge=0, le=MAX_POSITION, description="Samples of each channel before this chunk, in decimal.")
    rate: int = Field(ge=8000, le=192_000, description="Samples a second, in decimal.")
    channels: int = Field(ge=1, le=8, description="Interleaved channels, in decimal.")
    end: str | None = Field(None, max_length=500, description="On the last message: 1, or why the record ended.")
    options: Json[RecordOptions] | None = Field(None, description="On the first message: the record's own settings.")


@dataclass(frozen=True)
class Chunk:
    position: int  # of its first sample, at `rate`
    pcm: bytes = b""  # little-endian, with the channels interleaved
    rate: int = RATE
    channels: int = 1
    end: str | None = None  # the record ends after this chunk, for this reason
    options: RecordOptions | None = None

    @property
    def span(self) -> tuple[int, int]:
        """Its first and its stop position at 16 kHz."""
        stop = self.position + len(self.pcm) // (2 * self.channels)
        return self.position * RATE // self.rate, stop * RATE // self.rate

    def headers(self) -> list[tuple[str, bytes]]:
        options = self.options and self.options.model_dump_json(exclude_defaults=True)
        fields: dict[str, object] = {"position": self.position, "rate": self.rate, "channels": self.channels}
        fields |= {"end": self.end and self.end[:500], "options": options}
        return [(name, str(value).encode()) for name, value in fields.items() if value is not None]

    @classmethod
    def parse(cls, pcm: bytes | None, headers: Iterable[tuple[str, bytes | None]]) -> "Chunk":
        try:
            read = Headers.model_validate({name: value or b"" for name, value in headers})
        except ValidationError as error:
            raise InputError(f"header {summary(error)}") from error
        pcm = pcm or b""
        if len(pcm) > MAX_BYTES:
            raise InputError(f"a chunk is limited to {MAX_BYTES} bytes, and this has {len(pcm)}")
        if len(pcm) % (2 * read.channels):
            raise InputError(f"{len(pcm)} bytes are not whole 16-bit samples of {read.channels} channels")
        plain_end = {"": "the producer ended it", "1": "the producer ended it", "true": "the producer ended it"}
        end = None if read.end in (None, "0", "false") else plain_end.get(read.end or "", read.end)
        return cls(read.position, pcm, read.rate, read.channels, end, read.options)


class Converter:
    """One record's chunks, at any rate and with any channels, to mono at 16 kHz."""

    def __init__(self) -> None:
        self._rate = self._next = self._position = 0
        self._stream: soxr.ResampleStream | None = None

    def __call__(self, chunk: Chunk) -> list[Audio]:
        samples = np.frombuffer(chunk.pcm, "<i2")
        if chunk.channels > 1:
            samples = samples.reshape(-1, chunk.channels).mean(axis=1).round().astype(np.int16)
        audio = []
        if chunk.rate != self._rate or chunk.position > self._next:
            audio = self.flush()
            self._rate, self._next, self._position = chunk.rate, chunk.position, chunk.span[0]
            self._stream = None if chunk.rate == RATE else soxr.ResampleStream(chunk.rate, RATE, 1)
        new = samples[self._next - chunk.position :]
        self._next += len(new)
        return [*audio, self._emit(self._stream.resample_chunk(new.astype(np.float32)) if self._stream else new)]

    def flush(self) -> list[Audio]:
        """The samples that the filter still holds."""
        stream, self._stream, self._rate = self._stream, None, 0
        return [self._emit(stream.resample_chunk(np.zeros(0, np.float32), last=True))] if stream else []

    def _emit(self, samples: NDArray[Any]) -> Audio:
        if samples.dtype != np.int16:
            samples = samples.round().clip(-32768, 32767).astype(np.int16)
        audio = Audio(self._position, samples)
        self._position = audio.end
        return audio
