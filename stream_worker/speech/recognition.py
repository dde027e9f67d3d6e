"""What the speech stage asks of a recogniser, and the checks that keep its faults out of a record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from highlight_model.words import plain
from stream_worker.audio import FRAME, FRAMES_PER_S, Samples

MISSED_FRAMES = int(1.6 * FRAMES_PER_S)  # this much speech in which no word starts is decoded again
LETTER_S, DIGIT_S = 0.08, 0.4  # how long a word may take to say
MUCH = 0.4  # of a window's speech
SHORTEST_HALVED = int(4 * FRAMES_PER_S)
LOOP_REPEATS = 5
LOOP_TOKENS = 20


class Word(NamedTuple):
    text: str  # with the space before it, if there is one, and its punctuation
    first: int  # frames of the window
    stop: int


@dataclass(frozen=True)
class Request:
    record: object  # requests with the same one share a language, once it is known
    samples: Samples
    voiced: NDArray[np.bool_]
    language: str | None
    hotwords: str | None
    retries: int = 2


@dataclass(frozen=True)
class Recognition:
    words: list[Word]
    language: str
    sure: bool  # of the language
    cut_short: bool = False  # it ran out of tokens, as a full window does in Hindi or Thai


class Recogniser(Protocol):
    def __call__(self, requests: Sequence[Request]) -> list[Recognition]: ...


def recognise(recogniser: Recogniser, requests: Sequence[Request]) -> list[Recognition]:
    """Whisper sometimes skips speech in a packed window. Decode each such hole again, alone.

    Where it skipped much or was cut short, its other words' times are wrong too, so it is decoded again in halves.
    """
    if not requests:
        return []
    results = recogniser(requests)
    pairs = list(zip(requests, results, strict=True))
    plans = [_plan(request, result) for request, result in pairs]
    retries = [
        replace(
            one,
            samples=one.samples[a * FRAME : b * FRAME],
            voiced=one.voiced[a:b],
            language=result.language,
            retries=one.retries - (not _overfull(one, result)),
        )
        for (one, result), (stretches, _) in zip(pairs, plans, strict=True)
        for a, b in stretches
    ]
    retried = iter(recognise(recogniser, retries))
    for at, (stretches, afresh) in enumerate(plans):
        words = [] if afresh else results[at].words
        for first, _ in stretches:
            found = [Word(word.text, word.first + first, word.stop + first) for word in next(retried).words]
            words = words + found if afresh else _inserted(words, found, first)
        if len(words) > len(results[at].words):
            results[at] = replace(results[at], words=words)
    return results


def without_loops(tokens: Sequence[int]) -> list[int]:
    """Cut a phrase that repeats on and on down to one instance. A spoken "no, no, no" is too short to count."""
    array = np.array(tokens)
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        edges = np.flatnonzero(np.diff(array[period:] == array[:-period], prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            if stop + period - first >= max(LOOP_REPEATS * period, LOOP_TOKENS):
                return without_loops([*tokens[: first + period], *tokens[stop + period :]])
    return list(tokens)


def _overfull(request: Request, result: Recognition) -> bool:
    return result.cut_short and len(request.voiced) >= SHORTEST_HALVED


def _plan(request: Request, result: Recognition) -> tuple[list[tuple[int, int]], bool]:
    """The stretches to decode again, and whether their words replace the present ones."""
    words, voiced = result.words, request.voiced
    ends = [word.first + _saying_frames(word.text) for word in words]
    between = zip([0, *ends], [*(word.first for word in words), len(voiced)], strict=True)
    holes = [(a, b) for a, b in between if request.retries and voiced[a:b].sum() >= MISSED_FRAMES]
    if not _overfull(request, result) and sum(voiced[a:b].sum() for a, b in holes) <= MUCH * voiced.sum():
        return holes, False
    half = len(voiced) // 2
    pauses = (at for at in np.flatnonzero(~voiced).tolist() if abs(at - half) < half // 2)
    middle = min(pauses, key=lambda at: abs(at - half), default=half)
    return [(a, b) for a, b in ((0, middle), (middle, len(voiced))) if voiced[a:b].any()], True


def _saying_frames(text: str) -> int:
    return int(FRAMES_PER_S * max(sum(DIGIT_S if c.isdigit() else LETTER_S for c in text), 0.3))


def _inserted(words: list[Word], found: list[Word], first: int) -> list[Word]:
    """Put the words of a hole in place, less any that repeat those on either side."""
    before = [word for word in words if word.first < first]
    after = words[len(before) :]
    found = found[_overlap(before, found) :]
    found = found[: len(found) - _overlap(found, after)]
    if found and before:
        before[-1] = before[-1]._replace(stop=min(before[-1].stop, found[0].first))
    return before + found + after


def _overlap(left: Sequence[Word], right: Sequence[Word]) -> int:
    ends, starts = ([plain(word.text) for word in side] for side in (left, right))
    return max(n for n in range(min(len(ends), len(starts)) + 1) if ends[len(ends) - n :] == starts[:n])
