"""Titles and keywords, taken from a passage's own words.

Word counts shortlist some phrases, and the sentence encoder picks those nearest to the passage as a whole.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from highlight_model.text import SentenceEncoder
from highlight_model.vocabulary import Vocabulary
from highlight_model.words import UNSPACED, is_unspaced, joined

SHORTLIST = 14
PHRASE_WORDS = 3
KEYWORDS = 5
TITLE_WORDS = 5
MAX_LETTERS = 60
TELLING = 0.5  # the rarity that a phrase's first and last words need

_NOISE = r"\b(?:[Uu]h(?:-huh|m)?|[Uu]mm?|[Mm]m(?:-hmm)?|[Hh]mm?|[Ee]rm?|[Hh]uh|[Yy][eu]p|[Nn]ope)\b"  # rare in print
_CLAUSE = regex.compile(rf"[^\w\s'’.+#-]+|\.(?:\s|$)|\s-+\s|{_NOISE}")
_CHINESE = regex.compile(r"\p{Han}+")
_TOKEN = regex.compile(rf"[{UNSPACED}ー]{{1,40}}|[^\s{UNSPACED}]+")

Phrase = tuple[str, ...]


class Titler:
    def __init__(self, encoder: SentenceEncoder, vocabulary: Vocabulary) -> None:
        self._encoder = encoder
        self._spoken_rarity = vocabulary.rarity
        self._rarity = lru_cache(maxsize=50_000)(self._word_rarity)

    def __call__(self, texts: Sequence[str], vectors: NDArray[np.float16]) -> tuple[str, list[str]]:
        shortlist = self._shortlist(texts)
        if not shortlist:
            return texts[0][:MAX_LETTERS], []
        weights = [min(len(text), 100) * (1 + 2 / (1 + at / 3)) + 1 for at, text in enumerate(texts)]
        gist = np.average(vectors.astype(np.float32), axis=0, weights=weights)
        nearness = self._encoder([joined(phrase) for phrase in shortlist]) @ (gist / np.linalg.norm(gist))
        merit = nearness + 0.15 * np.log(list(shortlist.values()))
        keywords: list[Phrase] = []
        used: set[str] = set()
        for _, phrase in sorted(zip(-merit, shortlist, strict=True)):
            stems = {word.lower()[:5] for word in phrase if self._rarity(word.lower()) >= TELLING}
            if not stems & used:
                keywords.append(phrase)
                used |= stems
        named = keywords[:2] if sum(map(len, keywords[:2])) <= TITLE_WORDS else keywords[:1]
        title = ("、" if is_unspaced(joined(named[0])) else ", ").join(map(joined, named))
        title = title if title.split()[0] != title.split()[0].lower() else title[0].upper() + title[1:]
        return title, [joined(phrase) for phrase in keywords[:KEYWORDS]]

    def _shortlist(self, texts: Sequence[str]) -> dict[Phrase, float]:
        """Phrases of rare words that recur, or that come early, where a subject is usually announced."""
        counts: Counter[str] = Counter()
        mentions: dict[Phrase, float] = defaultdict(float)
        spelling: dict[Phrase, Phrase] = {}
        for at, text in enumerate(texts):
            for clause in self._clauses(text):
                lower = tuple(map(str.lower, clause))
                telling = [n for n, word in enumerate(lower) if self._rarity(word) >= TELLING]
                counts.update(lower[n] for n in telling)
                for rank, first in enumerate(telling):
                    for last in telling[rank : rank + PHRASE_WORDS]:
                        phrase = lower[first : last + 1]
                        if len(phrase) <= PHRASE_WORDS and len(set(phrase)) == len(phrase):
                            mentions[phrase] += 1 + 1.5 / (1 + at / 2)
                            spelling.setdefault(phrase, clause[first : last + 1])
        weight = {word: self._rarity(word) * math.log1p(count) for word, count in counts.items()}
        merit = {
            phrase: math.log1p(times) * sum(weight.get(word, -0.1) for word in phrase) / len(phrase) ** 0.3
            for phrase, times in mentions.items()
            if sum(map(len, phrase)) <= MAX_LETTERS
        }
        return {spelling[phrase]: merit[phrase] for phrase in heapq.nlargest(SHORTLIST, merit, merit.__getitem__)}

    def _clauses(self, text: str) -> Iterator[Phrase]:
        for clause in _CLAUSE.split(text):
            if clause.isascii():
                yield tuple(clause.split())
            else:
                runs = _TOKEN.findall(clause)
                yield tuple(w for run in runs for w in self._words(run))

    def _words(self, run: str) -> list[str]:
        if _CHINESE.fullmatch(run):
            return [word for word, _ in _tagged(run)]
        return self._encoder.pieces(run) if is_unspaced(run) else [run]

    def _word_rarity(self, word: str) -> float:
        if _CHINESE.fullmatch(word):  # its commonest words are as long as its telling ones, so go by part of speech
            noun = len(word) > 1 and _tagged(word)[-1][1].startswith(("n", "vn", "j", "l", "x"))
            return min(0.35 + self._encoder.rarity(word), 1) * noun
        if len(word) < 2 or "'" in word or not any(map(str.isalpha, word)):
            return 0.0
        spoken = self._spoken_rarity.get(word)
        return self._encoder.rarity(word) if spoken is None else spoken


def _tagged(chinese: str) -> list[tuple[str, str]]:
    import rjieba  # it loads a dictionary

    return list(rjieba.tag(chinese))
