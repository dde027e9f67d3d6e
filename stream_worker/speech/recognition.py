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
ROUNDS = 2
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


@dataclass(frozen=True)
class Recognition:
    words: list[Word]
    language: str
    sure: bool  # of the language


class Recogniser(Protocol):
    def __call__(self, requests: Sequence[Request]) -> list[Recognition]: ...


def recognise(recogniser: Recogniser, requests: Sequence[Request]) -> list[Recognition]:
    """Whisper sometimes skips speech in a packed window. Decode each such stretch again, alone."""
    results = recogniser(requests)
    doubtful = [(at, 0, len(request.voiced)) for at, request in enumerate(requests)]
    for _ in range(ROUNDS):
        holes = [
            (at, *hole)
            for at, first, stop in doubtful
            for hole in _holes(results[at].words, requests[at].voiced, first, stop)
        ]
        retries = [
            replace(
                requests[at],
                samples=requests[at].samples[first * FRAME : stop * FRAME],
                voiced=requests[at].voiced[first:stop],
                language=results[at].language,
            )
            for at, first, stop in holes
        ]
        for (at, first, _), retry in zip(holes, recogniser(retries) if retries else [], strict=True):
            found = [Word(word.text, word.first + first, word.stop + first) for word in retry.words]
            results[at] = replace(results[at], words=_inserted(results[at].words, found, first))
        doubtful = holes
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


def _holes(words: Sequence[Word], voiced: NDArray[np.bool_], first: int, stop: int) -> list[tuple[int, int]]:
    inside = [word for word in words if first <= word.first < stop]
    if not inside:  # the same audio would give nothing again; its two halves may not
        pauses = first + np.flatnonzero(~voiced[first:stop])
        middle = int(min(pauses, key=lambda at: abs(2 * at - first - stop), default=(first + stop) // 2))
        stretches = [(first, middle), (middle, stop)]
    else:
        ends = [word.first + _saying_frames(word.text) for word in inside]
        stretches = list(zip([first, *ends], [*(word.first for word in inside), stop], strict=True))
    return [(a, b) for a, b in stretches if voiced[a:b].sum() >= MISSED_FRAMES and (a, b) != (first, stop)]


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
