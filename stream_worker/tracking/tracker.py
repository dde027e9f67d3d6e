"""The tracking stage for one record: sentence vectors, the live pass and the final decode, as events."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from highlight_model.final import Outcome, decode_record
from highlight_model.highlights import Highlight, Opening, Passage, Search
from highlight_model.live import Change, LivePass, LiveState, Withdrawal
from highlight_model.model import HighlightModel
from highlight_model.utterance import Utterance
from stream_worker import events
from stream_worker.steps import End, Failure, Gap, Heard, Start, Step
from stream_worker.tracking.history import History, closed_highlights
from stream_worker.tracking.state import TrackState, Update, curves, no_vectors

_P = TypeVar("_P", bound=Passage)


class _Saved(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")  # a path's score may be minus infinity

    live: LiveState


class Tracker:
    def __init__(self, model: HighlightModel, state: TrackState, history: History) -> None:
        """`history` is read on resuming, and at the end. Whoever drives this adds each update to it."""
        self._model, self._state, self._history = model, state, history
        self._live = LivePass(model, state.search)
        if state.live:
            live = _Saved.model_validate_json(state.live).live
            live = live if state.model == model.weights.hash else live.for_other_weights()
            self._live = LivePass(model, state.search, live, history.talk(live.base, state.utterances))
        state.model = model.weights.hash

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def steps(self) -> int:
        return self._state.steps

    @property
    def state(self) -> TrackState:
        """Ready to save."""
        self._state.live = _Saved(live=self._live.state).model_dump_json() if self._state.status == "live" else None
        return self._state

    def step(self, step: Step, vectors: NDArray[np.float16] | None = None) -> Update:
        """`vectors` are the step's sentence vectors, if they are known already."""
        state = self._state
        state.steps, state.position = step.index + 1, max(step.position, state.position)
        match step:
            case Start(options=options):
                state.search, state.meta = options.search(state.search), options.meta
                state.started_at = options.started_at
                self._live = LivePass(self._model, state.search)
                envelope, common = state.stamp()
                data = events.StartedData(**common, started_at=state.aired(0), previous=step.previous)
                return Update([events.Started(**envelope, data=data)])
            case Heard(utterances=utterances):
                vectors = self._model.encoder([u.text for u in utterances]) if vectors is None else vectors
                return self._hear(utterances, vectors, step.through)
            case Gap():
                state.add_gap(step.start, step.position)
                return self._hear([], no_vectors(), step.position)
            case End():
                last = self._hear([], no_vectors(), math.inf).events
                outcome = self._decode([*self._history.closed(), *closed_highlights(last)])
                state.status, state.reason = "finalized", step.reason
                return self._finalized(outcome, last)
            case Failure():
                return state.fail(step.reason)

    def revise(self, search: Search) -> Update:
        """The final decode again, with these settings and this model."""
        self._state.search = search
        return self._finalized(self._decode(self._history.closed()), [])

    def _hear(self, utterances: list[Utterance], vectors: NDArray[np.float16], now_s: float) -> Update:
        state = self._state
        changes, frozen = self._live.hear(utterances, vectors, now_s)
        new = frozen[max(state.scored - (self._live.state.trellis.count - len(frozen)), 0) :]  # other weights redo some
        state.utterances, state.scored = state.utterances + len(utterances), state.scored + len(new)
        return Update([self._event(change) for change in changes], utterances, vectors, curves=curves(new))

    def _decode(self, closed: Sequence[Highlight]) -> Outcome:
        return decode_record(self._model, *self._history.talk(0, self._state.utterances), self._state.search, closed)

    def _finalized(self, outcome: Outcome, before: list[events.Event]) -> Update:
        state = self._state
        state.revision += 1
        envelope, common = state.stamp()
        result = events.Result(
            **common,
            revision=state.revision,
            reason=state.reason or "it has not ended; this is the record so far",
            duration=state.position,
            highlights=[self._aired(highlight) for highlight in outcome.highlights],
            chapters=[self._aired(chapter) for chapter in outcome.chapters],
            retracted=outcome.retracted,
            gaps=state.gaps,
            note=outcome.note,
        )
        return Update(
            [*before, events.fitted(events.Finalized(**envelope, data=result))],
            result=result,
            curves=curves(outcome.readings),
        )

    def _event(self, change: Change) -> events.Event:
        state = self._state
        if isinstance(change, Withdrawal):
            return state.withdraw(change.id, change.reason)
        envelope, common = state.stamp()
        if isinstance(change, Opening):
            state.open.append(change.id)
            change.aired_start = state.aired(change.start)
            return events.Opened(**envelope, data=events.OpenedData(**common, highlight=change))
        state.open.remove(change.id)
        return events.Closed(**envelope, data=events.ClosedData(**common, highlight=self._aired(change)))

    def _aired(self, passage: _P) -> _P:
        passage.aired_start, passage.aired_end = self._state.aired(passage.start), self._state.aired(passage.end)
        return passage
