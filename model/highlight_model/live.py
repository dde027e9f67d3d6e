"""The live pass: score the newest window, freeze old scores, decode, and say what changed.

Its time and memory for each step do not grow with the record.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from highlight_model.calibration import BoundaryRate, Calibration, Reading, decoder_scores, read
from highlight_model.decoder import Decoder, Span, Trellis
from highlight_model.features import ROW, feature_rows
from highlight_model.highlights import PAUSE_S, Highlight, Opening, Search
from highlight_model.model import HighlightModel, Talk
from highlight_model.utterance import Utterance
from highlight_model.windowing import live_window_start, score_live

LOOK_AHEAD = 32  # utterances after which a score is frozen, if `max_delay` has not frozen it already
EARLY_SHARE = 0.4  # of `max_delay`, after which a strong cut opens its highlight
MOVE_S = 20.0  # an opened highlight follows a start that moves this far


@dataclass(frozen=True)
class Withdrawal:
    id: str
    reason: str


Change = Opening | Withdrawal | Highlight


@dataclass
class LiveState:
    """What must be saved, besides the utterances from `base` on."""

    base: int = 0
    frozen: list[Reading] = field(default_factory=list)  # from `base`
    rate: BoundaryRate = field(default_factory=BoundaryRate)
    trellis: Trellis = field(default_factory=Trellis)
    open: dict[str, int] = field(default_factory=dict)  # each opened id's first utterance
    issued: int = 0
    closed: int = 0  # no highlight may start before this utterance

    def for_other_weights(self) -> "LiveState":
        """Keep what was closed, and forget every score since."""
        settled = max(self.closed, self.base)
        return replace(self, frozen=self.frozen[: settled - self.base], rate=BoundaryRate(), trellis=Trellis(settled))


class LivePass:
    def __init__(
        self,
        model: HighlightModel,
        search: Search,
        state: LiveState | None = None,
        recent: tuple[Sequence[Utterance], NDArray[np.float16]] | None = None,
    ) -> None:
        """To resume, pass a saved state, and the utterances and vectors from its `base` on."""
        self._model, self._search = model, search
        self.state = state or LiveState()
        self._utterances: list[Utterance] = []
        self._rows = np.zeros(0, ROW)
        if recent:
            self._remember(*recent)

    def hear(
        self, utterances: Sequence[Utterance], vectors: NDArray[np.float16], now_s: float
    ) -> tuple[list[Change], list[Reading]]:
        """Take new utterances, and give the changes and the newly frozen readings.

        `now_s` is the time up to which no more are to come. It is infinite at the end.
        """
        self._remember(utterances, vectors)
        state, heard = self.state, self._utterances
        if not heard or (len(state.frozen) == len(heard) and not state.trellis.paths and not state.open):
            return [], []
        calibration = self._model.weights.calibration.live(heard[-1].end, self._search.expected_length)
        silent = now_s - heard[-1].end >= PAUSE_S
        due = len(heard) if silent else bisect_right(heard, now_s - self._search.max_delay, key=lambda u: u.start)
        known = len(state.frozen)
        newly = max(due, len(heard) - LOOK_AHEAD, known) - known
        fresh = self._read(known, newly, calibration)
        scores = decoder_scores(heard[known:], fresh, heard[known - 1] if known else None, calibration)
        talk = Talk(heard, self._rows["text"], state.frozen + fresh)
        state.frozen += fresh[:newly]

        decoder = Decoder(calibration.lengths(self._search), state.trellis)
        decoder.push(scores[:newly])
        spans = decoder.finish() if silent else decoder.settle(state.base + due, scores[newly:])
        starts = decoder.forecast(scores[newly:])
        state.trellis = decoder.trellis
        changes = self._announce(talk, spans, starts, due, now_s)
        self._forget(due)
        return changes, fresh[:newly]

    def _remember(self, utterances: Sequence[Utterance], vectors: NDArray[np.float16]) -> None:
        self._utterances += utterances
        rows = feature_rows(utterances, vectors, self._model.weights.vocabulary)
        self._rows = np.concatenate([self._rows, rows])

    def _window_start(self) -> int:
        """Counted from `base`. It reaches further back only if a step brought very many utterances."""
        state, block = self.state, self._model.weights.network.sizes.block
        oldest_block = max((state.base + len(state.frozen)) // block - 1, 0) * block
        return max(min(live_window_start(state.base + len(self._utterances), block), oldest_block) - state.base, 0)

    def _read(self, known: int, newly: int, calibration: Calibration) -> list[Reading]:
        """Readings from `known` on. The first `newly` are final, and count towards the running rate."""
        if known == len(self._utterances):
            return []
        state, weights, first = self.state, self._model.weights, self._window_start()
        logits = score_live(weights.network, self._rows[first:])[known - first :]
        state.rate = state.rate.after(self._utterances[known : known + newly], logits[:newly])
        return read(logits, state.rate, calibration, self._search)

    def _announce(self, talk: Talk, spans: list[Span], starts: list[int], due: int, now_s: float) -> list[Change]:
        state, base = self.state, self.state.base
        ends = dict(spans)
        ids = self._follow([*ends, *starts])
        changes: list[Change] = []
        for id, first in list(state.open.items()):
            if id not in ids.values() and first - base < due:
                del state.open[id]
                changes.append(Withdrawal(id, "not a highlight"))
        for first in (*ends, *starts):
            at, last = first - base, ends.get(first, base + len(talk.utterances) - 1) - base
            start_s = talk.utterances[at].start
            early = (
                talk.readings[at].cut >= self._model.weights.calibration.early_cut
                and now_s - start_s >= EARLY_SHARE * self._search.max_delay
            )
            if first not in ids and (at < due or first in ends or early):
                state.issued += 1
                ids[first] = f"h{state.issued}"
                state.open[ids[first]] = first
                changes.append(Opening(id=ids[first], start=start_s, title=self._model.title(talk, (at, last))[0]))
            if first in ends:
                del state.open[ids[first]]
                state.closed = ends[first] + 1
                highlight = self._model.highlight(ids[first], talk, (at, last))
                dull = highlight.interest < self._search.min_interest
                changes.append(Withdrawal(highlight.id, "below the least interest") if dull else highlight)
        return changes

    def _follow(self, starts: list[int]) -> dict[int, str]:
        """Move each opened id to the nearest of the current starts."""
        state, ids = self.state, dict[int, str]()
        seconds = {at: self._utterances[at - state.base].start for at in (*starts, *state.open.values())}
        pairs = [(abs(seconds[old] - seconds[new]), new, id) for id, old in state.open.items() for new in starts]
        for distance, first, id in sorted(pairs):
            if distance <= MOVE_S and first not in ids and id not in ids.values():
                ids[first], state.open[id] = id, first
        return ids

    def _forget(self, due: int) -> None:
        state = self.state
        needed = [self._window_start(), due, *(first - state.base for first in state.open.values())]
        if (spare := min(needed)) > 0:
            state.base += spare
            del state.frozen[:spare], self._utterances[:spare]
            self._rows = self._rows[spare:]
