"""Places marks and published clips on a transcript's utterances."""

from bisect import bisect_left
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from highlight_model.labels import Segment
from highlight_model.utterance import Utterance
from highlight_model.words import words
from stream_worker.labelling.chapter_files import Mark

RUN_WORDS = 3  # a shorter match is chance
LEAST_SHARE = 0.4  # of a clip's words
STRAY_WORDS = 60  # matches further apart are different places


def segments(utterances: Sequence[Utterance], marks: Sequence[Mark], rest_is_filler: bool) -> list[Segment]:
    """An utterance belongs to the mark in which its middle lies."""
    middles = [(utterance.start + utterance.end) / 2 for utterance in utterances]
    found, covered = [], 0
    for mark in sorted(marks, key=lambda mark: mark.start):
        first, stop = max(bisect_left(middles, mark.start), covered), bisect_left(middles, mark.end)
        if first < stop:
            found.append(Segment(first=first, last=stop - 1, title=mark.title, highlight=mark.highlight))
            covered = stop
    edges = [0, *(edge for segment in found for edge in (segment.first, segment.last + 1)), len(utterances)]
    holes = list(pairwise(edges))[::2] if rest_is_filler else []
    return found + [Segment(first=first, last=stop - 1, highlight=False) for first, stop in holes if first < stop]


def locate(clip: Sequence[Utterance], utterances: Sequence[Utterance]) -> tuple[int, int] | None:
    """The first and last utterance that a clip repeats. Its words need not have been heard the same way."""
    whole = [(word, at) for at, utterance in enumerate(utterances) for word in words(utterance.text)]
    said = [word for utterance in clip for word in words(utterance.text)]
    matcher = SequenceMatcher(None, _runs(said), _runs([word for word, _ in whole]), autojunk=False)
    places: list[list[int]] = []
    for _, first, size in matcher.get_matching_blocks()[:-1]:
        if not places or first - places[-1][-1] > STRAY_WORDS:
            places.append([])
        places[-1] += range(first, first + size + RUN_WORDS - 1)
    best = max(places, key=len, default=[])
    return (whole[best[0]][1], whole[best[-1]][1]) if best and len(set(best)) >= LEAST_SHARE * len(said) else None


def _runs(sequence: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*(sequence[at:] for at in range(RUN_WORDS)), strict=False))
