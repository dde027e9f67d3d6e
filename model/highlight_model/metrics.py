"""Quality figures, in percent, for predictions against labelled records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from highlight_model.highlights import Chapter, Highlight
from highlight_model.labels import LabelledRecord, Segment

IOUS = (0.5, 0.6, 0.7, 0.8, 0.9)
EDGE_TOLERANCES_S = (5, 15)
SHORTEST_S = 10.0  # shorter spans are ignored on both sides
TEASER_S = 60

# What counts as a reference: segments labelled as highlights, all the deepest segments, or all of level 1.
Against = Literal["highlights", "boundaries", "chapters"]
Times = NDArray[np.float64]  # [span, start and end]


class Guess(NamedTuple):
    start: float
    end: float
    score: float


class Prediction(BaseModel):
    id: str
    highlights: list[Highlight]
    chapters: list[Chapter] = []
    salience: list[float] | None = None


@dataclass
class Tally:
    """One record's counts. Figures over any set of records come from these, which makes resampling cheap."""

    sums: dict[str, float] = field(default_factory=dict)
    confidence: list[float] = field(default_factory=list)
    hits: dict[float, list[bool]] = field(default_factory=dict)


def references(record: LabelledRecord, against: Against, label: bool | None = True) -> Times:
    segments: Iterable[Segment]
    if against == "highlights":
        segments = (segment for segment in record.leaves if segment.highlight is label)
    elif label:
        segments = record.leaves if against == "boundaries" else (s for s in record.segments if s.level == 1)
    else:
        segments = ()
    return np.array([record.seconds(segment) for segment in segments]).reshape(-1, 2)


def overlaps(a: Times, b: Times) -> NDArray[np.float64]:
    return np.asarray(np.minimum(a[:, 1:], b[:, 1]) - np.maximum(a[:, :1], b[:, 0])).clip(min=0)


def ious(a: Times, b: Times) -> NDArray[np.float64]:
    return np.asarray(overlaps(a, b) / (np.maximum(a[:, 1:], b[:, 1]) - np.minimum(a[:, :1], b[:, 0])))


def tally(record: LabelledRecord, prediction: Prediction, against: Against = "highlights") -> Tally:
    offered = prediction.chapters if against == "chapters" else prediction.highlights
    counted = tally_spans(record, [Guess(span.start, span.end, span.score) for span in offered], against)
    counted.sums |= _salience(record, prediction)
    return counted


def tally_spans(record: LabelledRecord, offered: Sequence[Guess], against: Against = "highlights") -> Tally:
    ranked = sorted((s for s in offered if s.end - s.start >= SHORTEST_S), key=lambda span: -span.score)
    spans = np.array([(span.start, span.end) for span in ranked]).reshape(-1, 2)
    sums = {}
    for name, label in (("content", True), ("filler", False)):
        labelled = references(record, against, label)
        sums[name] = float(_lengths(labelled).sum())
        sums[f"{name}_kept"] = float(overlaps(labelled, spans).sum())

    judged = 2 * overlaps(spans, references(record, against, None)).sum(axis=1) < _lengths(spans)
    spans, wanted = spans[judged], references(record, against)
    wanted = wanted[_lengths(wanted) >= SHORTEST_S]
    sums |= {"references": len(wanted), "predictions": len(spans)}
    for side, name in enumerate(("start", "end")):
        for tolerance in EDGE_TOLERANCES_S:
            sums[f"{name}_f1@{tolerance}s"] = sum(_match(abs(spans[:, side, None] - wanted[:, side]) < tolerance))
    return Tally(
        sums,
        [span.score for span, kept in zip(ranked, judged, strict=True) if kept],
        {iou: _match(ious(spans, wanted) >= iou) for iou in IOUS},
    )


def figures(tallies: Sequence[Tally]) -> dict[str, float | None]:
    total: dict[str, float] = defaultdict(float)
    for one in tallies:
        for name, value in one.sums.items():
            total[name] += value
    wanted, both = max(total["references"], 1), max(total["references"] + total["predictions"], 1)
    confidence = np.array([score for one in tallies for score in one.confidence])
    hits = {iou: np.array([hit for one in tallies for hit in one.hits[iou]], bool) for iou in IOUS}
    shares = {f"ap@{iou}": _summed_precision(confidence, hits[iou]) / wanted for iou in IOUS}
    shares["map"] = sum(shares.values()) / len(IOUS)
    shares |= {f"recall@{iou}": hits[iou].sum() / wanted for iou in IOUS}
    shares["f1@0.5"] = 2 * hits[0.5].sum() / both
    for name in (f"{side}_f1@{tolerance}s" for side in ("start", "end") for tolerance in EDGE_TOLERANCES_S):
        shares[name] = 2 * total[name] / both
    shares |= {f"{kind}_kept": total[f"{kind}_kept"] / max(total[kind], 1e-9) for kind in ("content", "filler")}
    result: dict[str, float | None] = {name: round(100 * float(share), 1) for name, share in shares.items()}
    for name, records in (("salience_auc", total["salient"]), ("teaser_in_top5", total["teased"])):
        result[name] = round(100 * total[name] / records, 1) if records else None
    return result


def _lengths(spans: Times) -> NDArray[np.float64]:
    return spans[:, 1] - spans[:, 0]


def _match(close: NDArray[np.bool_]) -> list[bool]:
    """Give each prediction in turn the first free reference that is close to it."""
    free, hits = np.ones(close.shape[1], bool), []
    for row in close:
        options = np.flatnonzero(row & free)
        free[options[:1]] = False
        hits.append(bool(options.size))
    return hits


def _summed_precision(confidence: NDArray[np.float64], hits: NDArray[np.bool_]) -> float:
    """Over the hits, the precision among all predictions at least as confident."""
    rivals, fellows = np.sort(-confidence), np.sort(-confidence[hits])
    return float((np.searchsorted(fellows, fellows, "right") / np.searchsorted(rivals, fellows, "right")).sum())


def _salience(record: LabelledRecord, prediction: Prediction) -> dict[str, float]:
    sums: dict[str, float] = {}
    if record.salient:
        values = np.array(prediction.salience or [0.0] * len(record.utterances))
        picked = np.isin(np.arange(len(values)), record.salient)
        sums |= {"salient": 1, "salience_auc": float(np.sign(values[picked, None] - values[~picked]).mean() + 1) / 2}
    if record.salient_kind == "teaser":
        best = sorted(prediction.highlights, key=lambda highlight: -highlight.interest)[:5]
        moments = np.array([(h.moment.start, min(h.moment.end, h.moment.start + TEASER_S)) for h in best])
        teaser = np.array([(record.transcript[at].start, record.transcript[at].end) for at in record.salient])
        sums |= {"teased": 1, "teaser_in_top5": bool(overlaps(teaser.reshape(-1, 2), moments.reshape(-1, 2)).any())}
    return sums
