"""The everyday words and word pairs that the network may learn as cues.

Only those that several sources share are kept, so one show's names and catchphrases stay out.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from highlight_model.words import words

SIZE = 6000
LEAST_WORDS = 100_000  # a smaller source counts as this large, so that its few words do not look common


def cues(sentence: Sequence[str]) -> list[str]:
    """How a sentence opens and closes, then its words and pairs."""
    edges = [f"^{' '.join(sentence[:n])}" for n in (1, 2, 3)[: len(sentence)]]
    edges += [f"{word}$" for word in sentence[-1:]]
    return [*edges, *sentence, *map(" ".join, pairwise(sentence))]


@dataclass(frozen=True)
class Vocabulary:
    entries: list[str]
    rarity: dict[str, float]  # of common words: 0 for the commonest; a word that is not listed has 1

    @cached_property
    def ids(self) -> dict[str, int]:
        """From 1, since 0 is padding."""
        return {entry: number for number, entry in enumerate(self.entries, 1)}

    @classmethod
    def count(cls, sources: Mapping[str, Iterable[str]]) -> "Vocabulary":
        """Rank each cue by its rate in the source where it is third commonest."""
        counts, lengths = [], []
        for texts in sources.values():
            sentences = [words(text) for text in texts]
            counts.append(Counter(cue for sentence in sentences for cue in cues(sentence)))
            lengths.append(max(sum(map(len, sentences)), LEAST_WORDS))
        rank = min(3, len(counts))
        rates = {
            cue: sorted(count[cue] / length for count, length in zip(counts, lengths, strict=True))[-rank]
            for cue in {cue for count in counts for cue, times in count.items() if times >= 5}
        }
        shared = sorted((cue for cue, rate in rates.items() if rate), key=lambda cue: (-rates[cue], cue))
        single = (cue for cue in shared if not set(cue) & set(" ^$") and rates[cue] > 2e-5)
        rarity = {word: round(max(math.log(2e-3 / rates[word]) / math.log(100), 0), 2) for word in single}
        return cls(shared[:SIZE], rarity)
