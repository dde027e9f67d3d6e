"""A stored record, whether it lies in Redis or in a folder."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from highlight_model.errors import InputError, summary
from highlight_model.highlights import Highlight
from highlight_model.utterance import Utterance
from stream_worker.events import EVENT, Event, Result
from stream_worker.tracking.history import Talk, as_vectors, closed_highlights
from stream_worker.tracking.state import TrackState

_Model = TypeVar("_Model", bound=BaseModel)


class LostState(InputError):
    """Part of a stored record is missing."""


class Overview(BaseModel):
    id: str
    status: str
    reason: str | None
    duration: float
    utterances: int
    revision: int
    meta: dict[str, str]


class Record(ABC):
    """Subclasses supply the stored bytes: named documents that are replaced whole, and logs that only grow."""

    id: str

    @abstractmethod
    def document(self, name: str) -> bytes | None: ...

    @abstractmethod
    def log(self, name: str, first: int = 0, stop: int | None = None) -> list[bytes]: ...

    @abstractmethod
    def replace(self, name: str, old: bytes | None, new: bytes) -> bool:
        """Write a document, unless it no longer holds `old`."""

    def state(self) -> TrackState:
        stored = self.document("track")
        return self.parse(TrackState, stored) if stored else TrackState(id=self.id)

    def overview(self) -> Overview:
        state = self.state()
        return Overview(duration=state.position, **state.model_dump(include=set(Overview.model_fields)))

    def result(self) -> Result | None:
        stored = self.document("result")
        return self.parse(Result, stored) if stored else None

    def media(self) -> Path | None:
        """The file or the recording that the record was made from, if it is known."""
        stored = self.document("media")
        return Path(os.fsdecode(stored)) if stored else None

    def origin_s(self) -> float:
        """How far into its media the record begins."""
        return 0.0

    def utterances(self, first: int = 0, stop: int | None = None) -> list[Utterance]:
        return [self.parse(Utterance, line) for line in self.log("utterances", first, stop)]

    def events(self, first: int = 0) -> list[Event]:
        return [EVENT.validate_json(line) for line in self.log("events", first)]

    def curves(self) -> bytes:
        return b"".join(self.log("curves"))

    def talk(self, first: int, stop: int) -> Talk:
        utterances, vectors = self.utterances(first, stop), as_vectors(b"".join(self.log("vectors", first, stop)))
        if not len(utterances) == len(vectors) == stop - first:
            raise LostState(f"record {self.id} has lost some of its stored utterances")
        return utterances, vectors

    def closed(self) -> list[Highlight]:
        return closed_highlights(self.events())

    def parse(self, kind: type[_Model], stored: bytes) -> _Model:
        try:
            return kind.model_validate_json(stored)
        except ValidationError as error:
            raise InputError(f"record {self.id} is damaged, or from a newer livepivot: {summary(error)}") from error
