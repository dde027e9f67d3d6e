"""One dynamic programme for live and final decoding, over AntPivot's automaton: start, in, end, out.

Departures from the paper's equation 13, which is the case with no limits and no prior:
- It is segmental. It keeps a hypothesis for each candidate start, so it can score and bound lengths.
- It backtracks from *end* or *out*, not from *in* or *out*, which closes every span.
- It can settle the past while utterances still arrive.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NEVER = -math.inf

Span = tuple[int, int]  # first and last utterance, inclusive
Mark = tuple[int, bool]  # from this utterance on: a new highlight (True), or none (False)
Path = tuple[Mark, ...]


class Scores(NamedTuple):
    """One utterance's times, and what each state gains from it."""

    start_s: float
    end_s: float
    start: float
    inside: float
    end: float
    out: float
    leave: float  # *out*, directly after an *end*


@dataclass(frozen=True)
class Lengths:
    shortest_s: float = 0.0
    longest_s: float = math.inf
    pause_s: float = math.inf  # no highlight runs across a silence this long
    typical_s: float = 1.0
    stiffness: float = 0.0  # of the log-normal prior; 0 for none

    def prior(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(-self.stiffness * np.log(np.maximum(seconds, 1e-3) / self.typical_s) ** 2)


@dataclass
class Trellis:
    """The surviving paths. The four lists hold one entry for each highlight that may be under way."""

    count: int = 0
    heard_s: float = 0.0
    opened: int | None = None  # the settled start of the highlight under way
    out: tuple[float, Path] | None = (0.0, ())
    paths: list[Path] = field(default_factory=list)  # the marks that are not yet settled
    starts_s: list[float] = field(default_factory=list)
    going: list[float] = field(default_factory=list)  # its score if it goes on past the newest utterance
    ending: list[float] = field(default_factory=list)  # and if it ends there


class Decoder:
    def __init__(self, lengths: Lengths, trellis: Trellis | None = None) -> None:
        trellis = trellis or Trellis()
        self._lengths = lengths
        self._count, self._heard_s, self._opened = trellis.count, trellis.heard_s, trellis.opened
        self._out, self._paths = trellis.out, list(trellis.paths)
        self._open = np.array([trellis.starts_s, trellis.going, trellis.ending])

    @property
    def trellis(self) -> Trellis:
        """The state, to save."""
        return Trellis(self._count, self._heard_s, self._opened, self._out, list(self._paths), *self._open.tolist())

    def push(self, utterances: Iterable[Scores]) -> None:
        for scores in utterances:
            self._advance(scores)

    def settle(self, before: int = 0, ahead: Iterable[Scores] = ()) -> list[Span]:
        """Commit what all paths agree on, after forcing a decision on the utterances below `before`.

        The forced choice follows the best path, judged with the provisional scores `ahead`.
        """
        if before:
            decided = _below(self._best_path(ahead), before)
            self._keep(np.array([_below(path, before) == decided for path in self._paths], bool))
            if self._out and _below(self._out[1], before) != decided:
                self._out = None
        survivors = self._paths + ([self._out[1]] if self._out else [])
        alike = takewhile(lambda marks: len(set(marks)) == 1, zip(*survivors, strict=False))
        agreed = tuple(marks[0] for marks in alike)
        self._paths = [path[len(agreed) :] for path in self._paths]
        self._out = self._out and (self._out[0], self._out[1][len(agreed) :])
        return self._commit(agreed)

    def forecast(self, ahead: Iterable[Scores] = ()) -> list[int]:
        """The starts on the best path whose highlights are not committed yet."""
        settled = [] if self._opened is None else [self._opened]
        return settled + [at for at, starts in self._best_path(ahead) if starts]

    def finish(self) -> list[Span]:
        """Close the best path, at the record's end or in a long silence. More may be pushed afterwards."""
        ended = self._best_ending()
        options = [(ended[0], (*ended[1], (self._count, False)))] if ended else []
        _, path = max(options + ([self._out] if self._out else []), default=None) or self._abandon()
        self._keep(np.zeros(len(self._paths), bool))
        self._out = (0.0, ())
        return self._commit(path)

    def _advance(self, scores: Scores) -> None:
        lengths, here = self._lengths, self._count
        ended, out = self._best_ending(), self._out
        paused = scores.start_s - self._heard_s >= lengths.pause_s
        self._keep((scores.end_s - self._open[0] <= lengths.longest_s) & (not paused))
        if not (ended or out or self._paths):
            out = self._abandon()

        starts_s, going, ending = self._open
        seconds = scores.end_s - starts_s
        ending[:] = np.where(seconds >= lengths.shortest_s, going + scores.end + lengths.prior(seconds), NEVER)
        going += scores.inside

        outs = [(out[0] + scores.out, out[1])] if out else []
        outs += [(ended[0] + (scores.out if paused else scores.leave), (*ended[1], (here, False)))] if ended else []
        self._out = max(outs, default=None)
        if free := max(filter(None, (ended, out)), default=None):
            self._paths.append((*free[1], (here, True)))
            self._open = np.concatenate([self._open, [[scores.start_s], [free[0] + scores.start], [NEVER]]], 1)
        self._count, self._heard_s = here + 1, scores.end_s

    def _best_ending(self) -> tuple[float, Path] | None:
        if not self._paths or self._open[2, best := self._open[2].argmax()] == NEVER:
            return None
        return float(self._open[2, best]), self._paths[best]

    def _best_path(self, ahead: Iterable[Scores]) -> Path:
        """An unfinished highlight is judged as if it went on for a typical length more."""
        trial = Decoder(self._lengths, replace(self.trellis, opened=-1))
        best = trial._leader()
        for scores in ahead:
            trial._advance(scores)
            if trial._opened is None:  # it met a dead end, which the real scores have yet to reach
                break
            best = trial._leader()
        return best

    def _leader(self) -> Path:
        starts_s, going, _ = self._open
        outlook = going + self._lengths.prior(self._heard_s - starts_s + self._lengths.typical_s)
        leaders = [(float(outlook.max()), self._paths[int(outlook.argmax())])] if self._paths else []
        return max(leaders + ([self._out] if self._out else []))[1]

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        if not kept.all():
            self._paths = list(compress(self._paths, kept.tolist()))
            self._open = self._open[:, kept]

    def _abandon(self) -> tuple[float, Path]:
        """A forced start has no legal end. Give it up, so that a legal path is always left."""
        self._opened = None
        return 0.0, ()

    def _commit(self, marks: Path) -> list[Span]:
        spans = []
        for at, starts in marks:
            if self._opened is not None:
                spans.append((self._opened, at - 1))
            self._opened = at if starts else None
        return spans


def decode(utterances: Iterable[Scores], lengths: Lengths) -> list[Span]:
    """The best path over a whole record."""
    decoder = Decoder(lengths)
    decoder.push(utterances)
    return decoder.finish()


def _below(path: Path, before: int) -> Path:
    return tuple(mark for mark in path if mark[0] < before)
