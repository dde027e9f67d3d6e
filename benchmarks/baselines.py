"""Untrained ways to cut a record, and the decoders that AntPivot compares itself with."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from highlight_model.calibration import sigmoid
from highlight_model.decoder import Lengths, Scores, Span, decode
from highlight_model.labels import LabelledRecord
from highlight_model.metrics import Guess
from highlight_model.network import Head
from highlight_model.windowing import Logits

Scored = list[tuple[Span, float]]


def guesses(record: LabelledRecord, spans: Scored) -> list[Guess]:
    return [Guess(record.transcript[first].start, record.transcript[last].end, score) for (first, last), score in spans]


def equal_cuts(record: LabelledRecord, every_s: float) -> Scored:
    starts = np.array([utterance.start for utterance in record.transcript])
    cuts = np.unique([*np.searchsorted(starts, np.arange(0, starts[-1], every_s)), len(starts)])
    return [((int(a), int(b) - 1), 0.5) for a, b in pairwise(cuts)]


def tiling_depths(vectors: NDArray[np.float16], side: int) -> NDArray[np.float64]:
    """TextTiling (Hearst, 1997) on sentence vectors: how deep a valley the likeness across each gap lies in."""
    sums = np.vstack([np.zeros(vectors.shape[1]), np.cumsum(vectors, axis=0, dtype=np.float64)])
    gaps = np.arange(1, len(vectors))
    before, after = (
        sums[gaps] - sums[np.maximum(gaps - side, 0)],
        sums[np.minimum(gaps + side, len(vectors))] - sums[gaps],
    )
    likeness = (before * after).sum(axis=1) / np.linalg.norm(before, axis=1) / np.linalg.norm(after, axis=1)
    left, right = likeness.copy(), likeness.copy()
    for at in range(1, len(likeness)):
        left[at] = left[at - 1] if likeness[at - 1] >= likeness[at] else likeness[at]
        right[-at - 1] = right[-at] if likeness[-at] >= likeness[-at - 1] else likeness[-at - 1]
    return np.append(0, left + right - 2 * likeness)


def text_tiling(record: LabelledRecord, depths: NDArray[np.float64], every_s: float) -> Scored:
    """The deepest valleys, one for each `every_s`, kept a quarter of that apart, and ranked by their depth."""
    starts = np.array([utterance.start for utterance in record.transcript])
    cuts, edges = [0, len(starts)], [starts[0], record.transcript[-1].end]
    for at in np.argsort(-depths):
        if len(cuts) - 1 >= round(edges[1] / every_s):
            break
        if min(abs(starts[at] - edge) for edge in edges) >= every_s / 4:
            cuts.append(int(at))
            edges.append(starts[at])
    depth = np.append(depths, 0)
    return [((a, b - 1), float(depth[a] + depth[b])) for a, b in pairwise(sorted(cuts))]


def _paper_outputs(logits: Logits) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Start, end and highlight probabilities. The paper's boundary is a start or an end."""
    start = sigmoid(logits[:, Head.BOUNDARY])
    return start, np.append(start[1:], 1), sigmoid(logits[:, Head.HIGHLIGHT])


def _ranked(spans: list[Span], logits: Logits) -> Scored:
    start, end, _ = _paper_outputs(logits)
    return [((first, last), float(start[first] + end[last])) for first, last in spans]


def equation_13(logits: Logits) -> Scored:
    start, end, h = _paper_outputs(logits)
    b = np.maximum(start, end)
    table = zip(b, b, h * (1 - b), (1 - h) * (1 - b), strict=True)
    return _ranked(decode((Scores(0, 0, s, i, e, o, o) for s, e, i, o in table), Lengths()), logits)


def simple(logits: Logits, threshold: float) -> Scored:
    """Cut wherever a boundary passes the threshold, and keep the pieces that are highlights on average."""
    start, _, h = _paper_outputs(logits)
    cuts = np.unique([0, *np.flatnonzero(start > threshold), len(h)]).tolist()
    return _ranked([(a, b - 1) for a, b in pairwise(cuts) if h[a:b].mean() > 0.5], logits)


def greedy(logits: Logits, threshold: float) -> Scored:
    """Class each utterance as a start, an end or neither, and pair each start with the next end."""
    start, end, h = _paper_outputs(logits)
    spans, first = [], None
    for at in range(len(h)):
        if first is None and start[at] * h[at] > threshold:
            first = at
        elif first is not None and end[at] * h[at] > threshold:
            spans.append((first, at))
            first = None
    return _ranked(spans, logits)
