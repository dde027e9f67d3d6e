"""What is saved of a record between steps, and the events that it numbers. Loads no model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from highlight_model.highlights import Search
from highlight_model.utterance import TEXT_WIDTH, Utterance
from stream_worker.events import (
    Data,
    Deleted,
    Event,
    Failed,
    FailedData,
    Interval,
    Reference,
    Result,
    Withdrawn,
    WithdrawnData,
)

MAX_GAPS = 1000  # further gaps widen the last one
AFTER_LOSS = 1_000_000_000  # a sequence above any that was used, for a record whose count was lost

Status = Literal["live", "finalized", "failed", "deleted"]


def no_vectors() -> NDArray[np.float16]:
    return np.zeros((0, TEXT_WIDTH), np.float16)


@dataclass(frozen=True)
class Update:
    """What one step adds to a record."""

    events: list[Event] = field(default_factory=list)
    utterances: list[Utterance] = field(default_factory=list)
    vectors: NDArray[np.float16] = field(default_factory=no_vectors)
    result: Result | None = None  # in full, where its event may be abridged
    curves: bytes = b""  # of the utterances whose scores were frozen; with a result, of them all anew


def curves(readings: Iterable[Sequence[float]]) -> bytes:
    """For each utterance, two bytes: its chance of starting a subject, and of lying in a highlight."""
    return bytes(round(127.5 * (1 + math.tanh(odds / 2))) for reading in readings for odds in reading[:2])


class TrackState(BaseModel):
    format: Literal[1] = 1
    id: str
    status: Status = "live"
    reason: str | None = None  # why it ended or failed
    model: str = ""
    search: Search = Search()
    meta: dict[str, str] = {}
    started_at: datetime | None = None
    steps: int = 0
    utterances: int = 0
    scored: int = 0  # utterances that have their curves
    sequence: int = 0
    revision: int = 0
    position: float = 0.0
    gaps: list[Interval] = []
    open: list[str] = []  # highlight ids
    live: str | None = None  # the live pass's own state, as JSON

    def aired(self, seconds: float) -> datetime | None:
        return self.started_at and (self.started_at + timedelta(seconds=seconds)).astimezone(UTC)

    def add_gap(self, start: float, end: float) -> None:
        if len(self.gaps) >= MAX_GAPS:
            start = self.gaps.pop().start
        self.gaps.append(Interval(start=start, end=end))

    def stamp(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Take the next sequence number. Gives an event's envelope, and the fields that all data has."""
        self.sequence += 1
        common = {"sequence": self.sequence, "model": self.model, "position": self.position, "meta": self.meta}
        return {"id": f"{self.id}:{self.sequence}", "subject": self.id}, common

    def withdraw(self, id: str, reason: str) -> Withdrawn:
        self.open.remove(id)
        envelope, common = self.stamp()
        return Withdrawn(**envelope, data=WithdrawnData(**common, highlight=Reference(id=id), reason=reason))

    def fail(self, reason: str) -> Update:
        withdrawn = [self.withdraw(id, "the record failed") for id in list(self.open)]
        self.status, self.reason, self.live = "failed", reason, None
        envelope, common = self.stamp()
        return Update([*withdrawn, Failed(**envelope, data=FailedData(**common, reason=reason))])

    def delete(self) -> Deleted:
        envelope, common = self.stamp()
        return Deleted(**envelope, data=Data(**common))
