"""Labelled records as training examples: feature rows, and a target for each head."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from highlight_model.features import Rows, feature_rows
from highlight_model.labels import LabelledRecord
from highlight_model.network import Head
from highlight_model.vocabulary import Vocabulary

CHAPTER_S = 360  # a single level of segments this long is taken for chapters too
NEAR_UTTERANCES = 2

Targets = NDArray[np.float32]  # [utterance, Head]; NaN where the label is not known


@dataclass(frozen=True)
class Example:
    rows: Rows
    targets: Targets
    source: str

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice) -> "Example":
        return Example(self.rows[span], self.targets[span], self.source)

    def __add__(self, other: "Example") -> "Example":
        rows, targets = np.concatenate([self.rows, other.rows]), np.concatenate([self.targets, other.targets])
        return Example(rows, targets, self.source)


def example(record: LabelledRecord, vectors: NDArray[np.float16], vocabulary: Vocabulary) -> Example:
    return Example(feature_rows(record.transcript, vectors, vocabulary), targets(record), record.source)


def targets(record: LabelledRecord) -> Targets:
    wanted = np.full((len(record.utterances), len(Head)), np.nan, np.float32)
    for segment in record.leaves:
        if segment.highlight is not None:
            span = slice(segment.first, segment.last + 1)
            wanted[span, Head.HIGHLIGHT] = segment.highlight
            wanted[span, Head.ADVERT] = segment.advert
    if record.topic_boundaries and record.segments:
        for segment in record.leaves:
            wanted[segment.first : segment.last + 2, Head.BOUNDARY] = 0
        edges = [at for segment in record.leaves for at in (segment.first, segment.last + 1) if at < len(wanted)]
        wanted[edges, Head.BOUNDARY] = 1
        lengths = [end - start for start, end in map(record.seconds, record.segments)]
        if len(record.leaves) < len(record.segments) or median(lengths) > CHAPTER_S:
            wanted[:, Head.CHAPTER] = 0 * wanted[:, Head.BOUNDARY]
            wanted[[segment.first for segment in record.segments if segment.level == 1], Head.CHAPTER] = 1
        wanted[0, [Head.BOUNDARY, Head.CHAPTER]] = np.nan  # a record's start is no change of subject
    if record.salient:
        head = Head.TEASER if record.salient_kind == "teaser" else Head.SUMMARY
        wanted[:, head] = 0
        wanted[record.salient, head] = 1
    return wanted


def with_nearness(wanted: Targets) -> Targets:
    """Fill in NEAR_BOUNDARY. Labellers often disagree by a sentence or two, and this head forgives that."""
    boundary = wanted[:, Head.BOUNDARY]
    reach = np.convolve(boundary == 1, np.ones(2 * NEAR_UTTERANCES + 1))[NEAR_UTTERANCES:-NEAR_UTTERANCES]
    wanted[:, Head.NEAR_BOUNDARY] = np.where(reach > 0, 1, boundary)
    return wanted
