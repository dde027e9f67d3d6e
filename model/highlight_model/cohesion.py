"""How alike the talk is on the two sides of each utterance: in meaning, in words and in who speaks.

These measures name no subject and no host, so they carry over to shows unlike those in training.
"""

import numpy as np
from numpy.typing import NDArray

SCALES = np.array([2, 4, 8, 16, 32])[:, None]  # utterances on each side
COHESION_WIDTH = 3 * 3 * len(SCALES) + 2


def cohesion(
    vectors: NDArray[np.float32],
    terms: NDArray[np.uint32],
    rarity: NDArray[np.float32],
    speakers: NDArray[np.uint32],
    words: NDArray[np.float32],
) -> NDArray[np.float64]:
    """[utterance, COHESION_WIDTH], from one window and nothing outside it."""
    weight = np.sqrt(np.minimum(words, 20) / 20)[:, None]
    meaning = (vectors - np.average(vectors, axis=0, weights=weight[:, 0] + 1e-3)) * weight
    shared, own = _term_matrix(terms, rarity)
    voices = (speakers[:, None] == speakers) * (weight * weight.T) * (speakers != 0)
    likeness = np.stack([meaning @ meaning.T, shared @ shared.T + np.diag(own), voices], dtype=np.float64)
    across, backward, forward = _cosines(likeness)
    across -= across.mean(axis=2, keepdims=True)
    across /= across.std(axis=2, keepdims=True) + 0.05
    seen = np.cumsum(shared > 0, axis=0)
    introduced = (shared * (seen == 1)).sum(axis=1)
    retired = (shared * (seen == seen[-1])).sum(axis=1)
    sides = np.concatenate([across, 3 * (forward - backward), 2 * (forward + backward)])
    return np.column_stack([sides.reshape(-1, len(words)).T, np.log1p(introduced), np.log1p(retired)])


def _term_matrix(
    terms: NDArray[np.uint32], rarity: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """TF-IDF columns for the terms that recur, and each utterance's squared weight in all the others."""
    rows, slots = np.nonzero(terms)
    _, term, counts = np.unique(terms[rows, slots], return_inverse=True, return_counts=True)
    weights = rarity[rows, slots] * np.log1p(32 / counts[term]) / 3
    recurs = counts[term] > 1
    shared = np.zeros((len(terms), np.count_nonzero(counts > 1)), np.float32)
    shared[rows[recurs], np.cumsum(counts > 1)[term[recurs]] - 1] = weights[recurs]
    return shared, np.bincount(rows[~recurs], weights[~recurs] ** 2, len(terms)).astype(np.float64)


def _cosines(likeness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Before against after, each utterance against before, and against after: [3, view, scale, utterance].

    The dot product of two runs of utterances is a rectangle's sum in `likeness`.
    """
    count = likeness.shape[1]
    table = np.zeros((len(likeness), count + 1, count + 1))
    table[:, 1:, 1:] = likeness.cumsum(axis=1).cumsum(axis=2)
    here = np.broadcast_to(np.arange(count), (len(SCALES), count))
    before = (np.maximum(here - SCALES, 0), here)
    onward = (here, np.minimum(here + SCALES, count))
    after = (here + 1, np.minimum(here + 1 + SCALES, count))
    itself = (here, here + 1)
    runs = np.array([before, onward, after, itself])
    (top, bottom), (left, right) = (
        runs[side].swapaxes(0, 1) for side in ([0, 3, 3, 0, 1, 2, 3], [1, 0, 2, 0, 1, 2, 3])
    )
    dots = table[:, bottom, right] - table[:, top, right] - table[:, bottom, left] + table[:, top, left]
    norms = np.sqrt(np.maximum(dots[:, 3:], 0) + 0.05)
    return np.asarray(dots[:, :3] / (norms[:, [0, 3, 3]] * norms[:, [1, 0, 2]])).swapaxes(0, 1)
