"""What a tracker reads back of its record, and a history that is kept in memory."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from highlight_model.highlights import Highlight
from highlight_model.utterance import TEXT_WIDTH, Utterance
from stream_worker.events import Closed, Event
from stream_worker.tracking.state import Update

VECTOR_BYTES = 2 * TEXT_WIDTH

Talk = tuple[Sequence[Utterance], NDArray[np.float16]]


class History(Protocol):
    def talk(self, first: int, stop: int) -> Talk:
        """Those utterances, and their vectors."""

    def closed(self) -> list[Highlight]:
        """What the live pass has closed."""


class MemoryHistory:
    def __init__(self) -> None:
        self._utterances: list[Utterance] = []
        self._vectors = bytearray()
        self._closed: list[Highlight] = []

    def add(self, update: Update) -> None:
        self._utterances += update.utterances
        self._vectors += update.vectors.tobytes()
        self._closed += closed_highlights(update.events)

    def talk(self, first: int, stop: int) -> Talk:
        return self._utterances[first:stop], as_vectors(self._vectors[first * VECTOR_BYTES : stop * VECTOR_BYTES])

    def closed(self) -> list[Highlight]:
        return self._closed


def as_vectors(stored: bytes | bytearray) -> NDArray[np.float16]:
    return np.frombuffer(stored, "<f2").reshape(-1, TEXT_WIDTH)


def closed_highlights(events: Sequence[Event]) -> list[Highlight]:
    return [event.data.highlight for event in events if isinstance(event, Closed)]
