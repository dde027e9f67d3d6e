"""The whole-record decode, and its reconciliation with what the live pass published."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from highlight_model.calibration import BoundaryRate, Calibration, Reading, decoder_scores, read
from highlight_model.chapters import describe_chapters
from highlight_model.decoder import Span, decode
from highlight_model.features import feature_rows
from highlight_model.highlights import Chapter, Highlight, Search
from highlight_model.model import HighlightModel, Talk
from highlight_model.utterance import Utterance
from highlight_model.windowing import Logits, score_record

SAME_HIGHLIGHT_IOU = 0.3
SAME_EDGE_S = 1.0


@dataclass(frozen=True)
class Outcome:
    highlights: list[Highlight]
    chapters: list[Chapter]
    retracted: list[str]  # live ids that are not among the highlights
    readings: list[Reading]
    note: str | None  # why there are no highlights, if there are none


def decode_record(
    model: HighlightModel,
    utterances: Sequence[Utterance],
    vectors: NDArray[np.float16],
    search: Search,
    live: Sequence[Highlight] = (),
) -> Outcome:
    weights = model.weights
    logits = score_record(weights.network, feature_rows(utterances, vectors, weights.vocabulary))
    calibration = weights.calibration.paced(utterances[-1].end if utterances else 0)
    readings, spans = best_spans(utterances, logits, calibration, search)
    talk = Talk(utterances, vectors, readings)
    found = reconcile([model.highlight(f"f{span[0]}", talk, span) for span in spans], live)
    wanted = sorted((h for h in found if h.interest >= search.min_interest), key=lambda h: -h.interest)
    kept = {highlight.id for highlight in wanted[: search.top]}
    chapters = describe_chapters(talk, dict(zip(spans, found, strict=True)), kept, calibration) if kept else []
    retracted = [highlight.id for highlight in live if highlight.id not in kept]
    note = None if kept else _why_none(utterances, found, search)
    return Outcome([highlight for highlight in found if highlight.id in kept], chapters, retracted, readings, note)


def _why_none(utterances: Sequence[Utterance], found: Sequence[Highlight], search: Search) -> str:
    if not utterances:
        return "no speech was heard"
    if found:
        return f"none of the {len(found)} highlights reached an interest of {search.min_interest:g}"
    return f"no stretch of {search.min_length:g} to {search.max_length:g} s was on a subject rather than filler"


def best_spans(
    utterances: Sequence[Utterance], logits: Logits, calibration: Calibration, search: Search
) -> tuple[list[Reading], list[Span]]:
    readings = read(logits, BoundaryRate().after(utterances, logits), calibration, search)
    return readings, decode(decoder_scores(utterances, readings, None, calibration), calibration.lengths(search))


def reconcile(final: Sequence[Highlight], live: Sequence[Highlight]) -> list[Highlight]:
    """Give each final highlight the id of the live one that it overlaps most. Both are in order of time."""
    pairs, ends = [], [highlight.end for highlight in live]
    for at, new in enumerate(final):
        for old in islice(live, bisect_right(ends, new.start), None):
            if old.start >= new.end:
                break
            iou = (min(new.end, old.end) - max(new.start, old.start)) / (
                max(new.end, old.end) - min(new.start, old.start)
            )
            pairs += [(iou, at, old)] if iou >= SAME_HIGHLIGHT_IOU else []
    result = [highlight.model_copy(update={"status": "added"}) for highlight in final]
    taken = set()
    for _, at, old in sorted(pairs, key=lambda pair: -pair[0]):
        new = result[at]
        if new.status == "added" and old.id not in taken:
            moved = max(abs(new.start - old.start), abs(new.end - old.end)) > SAME_EDGE_S
            result[at] = new.model_copy(update={"id": old.id, "status": "adjusted" if moved else "confirmed"})
            taken.add(old.id)
    return result
