"""Cuts a window's words into sentences, and those into phrases at the pauses where a voice may change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from highlight_model.words import ends_sentence
from stream_worker.audio import FRAME, FRAMES_PER_S, RATE, Samples
from stream_worker.speech.recognition import Word
from stream_worker.speech.windows import Window

BREAK_S = 1.5  # a pause this long ends a sentence, whatever its punctuation
HANDOVER_S = 0.2  # and after one this long, somebody else may be speaking
LONGEST_S = 15.0
PHRASE_FRAMES = int(1.2 * FRAMES_PER_S)  # less says too little about the voice


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int  # samples of the record
    end: int
    speech: Samples  # its voiced frames


def sentences(window: Window, words: Sequence[Word]) -> list[list[Phrase]]:
    if not words:
        return []
    words = _on_speech(window, words)
    starts = window.positions[[word.first for word in words]] / RATE
    ends = (window.positions[[word.stop - 1 for word in words]] + FRAME) / RATE
    pauses = np.append(0, starts[1:] - ends[:-1])  # before each word
    commas = np.array([False, *(not word.text[-1:].isalnum() for word in words[:-1])])

    def bounded(first: int, stop: int) -> list[tuple[int, int]]:
        if stop - first < 2 or ends[stop - 1] - starts[first] <= LONGEST_S:
            return [(first, stop)]
        middle = np.sin(np.linspace(0, np.pi, stop - first + 1))[1:-1]
        at = first + 1 + int(((pauses + 0.3 * commas + 0.1)[first + 1 : stop] * middle).argmax())
        return bounded(first, at) + bounded(at, stop)

    def phrases(first: int, stop: int) -> list[Phrase]:
        cuts = [first]
        for at in range(first + 1, stop):
            sides = words[at - 1].stop - words[cuts[-1]].first, words[stop - 1].stop - words[at].first
            if pauses[at] >= HANDOVER_S and min(sides) >= PHRASE_FRAMES:
                cuts.append(at)
        return [_phrase(window, words[a:b]) for a, b in pairwise([*cuts, stop])]

    breaks = [at for at in range(1, len(words)) if ends_sentence(words[at - 1].text) or pauses[at] >= BREAK_S]
    spans = [span for first, stop in pairwise([0, *breaks, len(words)]) for span in bounded(first, stop)]
    return [phrases(a, b) for a, b in spans if any(map(str.isalnum, "".join(word.text for word in words[a:b])))]


def _on_speech(window: Window, words: Sequence[Word]) -> list[Word]:
    """Alignment lets a word take in a pause beside it. Keep the longest run of speech inside the word."""
    edges = np.flatnonzero(np.diff(window.voiced, prepend=False, append=False)).reshape(-1, 2)
    trimmed, floor = [], 0
    for word in words:
        first = min(max(word.first, floor), len(window.voiced) - 1)
        runs = edges.clip(first, max(word.stop, first + 1))
        a, b = runs[(runs[:, 1] - runs[:, 0]).argmax()].tolist()
        trimmed.append(Word(word.text, a, b) if b > a else Word(word.text, first, first + 1))
        floor = trimmed[-1].stop
    return trimmed


def _phrase(window: Window, words: Sequence[Word]) -> Phrase:
    first, stop = words[0].first, words[-1].stop
    frames, voiced = window.samples.reshape(-1, FRAME)[first:stop], window.voiced[first:stop]
    return Phrase(
        "".join(word.text for word in words),
        int(window.positions[first]),
        int(window.positions[stop - 1]) + FRAME,
        (frames[voiced] if voiced.any() else frames).ravel(),
    )
