"""Groups voice vectors, whichever encoder made them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_worker.audio import Samples

TELLING_S = 0.6  # a shorter phrase gets a label, and teaches nothing about the voice


class Prints(NamedTuple):
    vectors: NDArray[np.float32]  # of a kind that can be averaged
    seconds: NDArray[np.float64]  # of speech behind each


class VoiceEncoder(Protocol):
    name: str

    def embed(self, phrases: Sequence[Samples]) -> Prints: ...

    def mismatch(self, ours: Prints, theirs: Prints) -> NDArray[np.float64]:
        """[ours, theirs]: above 1 for different people."""


def cluster(encoder: VoiceEncoder, known: Prints | None, new: Prints, founding_s: float, limit: float = 1) -> Prints:
    """Merge the closest pair until all differ. Known voices come first, and never merge with each other."""
    telling = new.seconds >= min(TELLING_S, new.seconds.max())
    known = known or Prints(new.vectors[:0], new.seconds[:0])
    means, weights = np.vstack([known.vectors, new.vectors[telling]]), np.append(known.seconds, new.seconds[telling])
    count = len(known.seconds)
    while len(means) > max(count, 1):
        mismatch = encoder.mismatch(Prints(means[count:], weights[count:]), Prints(means, weights))
        np.fill_diagonal(mismatch[:, count:], np.inf)
        if mismatch.min() > limit:  # what is left is new voices, and scraps too short to found one
            mismatch[weights[count:] >= founding_s] = np.inf
            if np.isinf(mismatch.min()):
                break
        row, column = np.unravel_index(mismatch.argmin(), mismatch.shape)
        pair = sorted((count + int(row), int(column)))
        means[pair[0]], weights[pair[0]] = np.average(means[pair], axis=0, weights=weights[pair]), weights[pair].sum()
        means, weights = np.delete(means, pair[1], axis=0), np.delete(weights, pair[1])
    return Prints(means, weights)
