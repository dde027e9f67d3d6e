"""Training windows that look like what a live stream and a speech recogniser really give."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from highlight_model.errors import InputError
from highlight_model.examples import Example, with_nearness
from highlight_model.features import MAX_CUES, MAX_TERMS
from highlight_model.network import Head

FILLER_UTTERANCES = 30  # at most, in one spliced passage
SPLICE_FILLER = 0.25  # each is the share of windows so treated
SPLICE_SUBJECT = 0.1
RECUT = 0.2
NO_SPEAKERS = 0.2
WRONG_SPEAKERS = 0.15
NO_PUNCTUATION = 0.2
NO_CUES = 0.3
LOST_CUES = 0.15  # of the cues in the other windows


class WindowSampler:
    def __init__(self, examples: Sequence[Example], seed: int) -> None:
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._by_source: dict[str, list[Example]] = defaultdict(list)
        passages: dict[tuple[str, bool], list[Example]] = defaultdict(list)
        for example in examples:
            filler = example.targets[:, Head.HIGHLIGHT] == 0
            if not filler.all():  # a record of filler alone is only there to be spliced in
                self._by_source[example.source].append(example)
            kind = filler * (1 + (example.targets[:, Head.ADVERT] == 1))
            for first, stop in pairwise([0, *np.flatnonzero(np.diff(kind)) + 1, len(kind)]):
                if kind[first] and 3 <= stop - first <= FILLER_UTTERANCES:
                    passages[example.source, kind[first] == 2].append(example[first:stop])
        self._fillers = list(passages.values())
        self._filler_shares = _shares([(1 + 2 * advert) ** 2 * len(pool) for (_, advert), pool in passages.items()])
        if not self._by_source:
            raise InputError("every labelled record is filler alone; there is no highlight to learn from")
        self.sources = sorted(self._by_source)
        self._source_shares = _shares([sum(map(len, self._by_source[source])) for source in self.sources])

    def batch(self, step: int, utterances: int, shortest: int, longest: int) -> list[Example]:
        """Windows of one length. A step always gives the same ones, so training can resume anywhere."""
        self._random = np.random.default_rng([self._seed, step])
        length = int(self._random.integers(shortest, longest + 1))
        return [self._window(length) for _ in range(max(utterances // length, 1))]

    def _window(self, length: int) -> Example:
        """At most `length` utterances, cut off anywhere, as the newest live window is."""
        source = self.sources[self._random.choice(len(self.sources), p=self._source_shares)]
        recut = self._chance(RECUT)
        window = self._stretch(source, length + length // 3 * recut)
        if self._chance(SPLICE_SUBJECT):
            window = self._change_subject(window)
        if self._fillers and self._chance(SPLICE_FILLER):
            window = self._insert_filler(window)
        if recut:
            window = self._recut(window)
        window = window[:length]
        self._degrade(window)
        with_nearness(window.targets)
        return window

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _pick(self, examples: Sequence[Example]) -> Example:
        return examples[int(self._random.integers(len(examples)))]

    def _stretch(self, source: str, length: int) -> Example:
        record = self._pick(self._by_source[source])
        spare = max(len(record) - length, 0)
        first = int(np.clip(self._random.integers(-length // 3, spare + length // 3 + 1), 0, spare))
        stretch = record[first : first + length]
        return Example(stretch.rows.copy(), stretch.targets.copy(), source)

    def _change_subject(self, window: Example) -> Example:
        """From one boundary on, go on with a segment of another record of the same source."""
        other = self._stretch(window.source, 2 * len(window))
        ours, theirs = (np.flatnonzero(part.targets[:, Head.BOUNDARY] == 1) for part in (window, other))
        if not (ours.size and theirs.size):
            return window
        return window[: self._random.choice(ours)] + other[theirs[0] :]

    def _insert_filler(self, window: Example) -> Example:
        """Put an advert, a greeting or a goodbye between two subjects, or in the middle of one."""
        filler = self._pick(self._fillers[self._random.choice(len(self._fillers), p=self._filler_shares)])
        boundaries = np.flatnonzero(window.targets[:, Head.BOUNDARY] == 1)
        anywhere = self._random.integers(len(window))
        at = self._random.choice(boundaries) if boundaries.size and self._chance(0.5) else anywhere
        spliced = window[:at] + filler + window[at:]
        passage = slice(at, at + len(filler))
        if not window.rows["speaker"].any() or self._chance(0.8):  # read by someone who is already there
            spliced.rows["speaker"][passage] = self._random.choice(window.rows["speaker"])
        spliced.targets[passage, Head.BOUNDARY] = 0
        spliced.targets[passage, [Head.CHAPTER, Head.SUMMARY, Head.TEASER]] = np.nan
        spliced.targets[[passage.start, passage.stop], Head.BOUNDARY] = 1
        return spliced

    def _recut(self, window: Example) -> Example:
        """Run some sentences together, as a recogniser does that misses full stops."""
        rows, wanted = window.rows, window.targets
        joins = (self._random.random(len(rows) - 1) < 0.4) & (rows["speaker"][1:] == rows["speaker"][:-1])
        joins[1:] &= ~joins[:-1]
        first = np.flatnonzero(joins)
        a, b = rows[first], rows[first + 1]
        text = a["text"] * (a["words"] + 1)[:, None] + b["text"] * (b["words"] + 1)[:, None]
        rows["text"][first] = text / np.linalg.norm(text, axis=1, keepdims=True)
        for field, size in (("cues", MAX_CUES), ("terms", MAX_TERMS), ("rarity", MAX_TERMS)):
            both = np.hstack([a[field], b[field][:, 4 * (field == "cues") :]])  # less the second's edge cues
            rows[field][first] = np.take_along_axis(both, np.argsort(both == 0, 1, kind="stable"), 1)[:, :size]
        rows["words"][first] += b["words"]
        rows["marks"][first] = b["marks"]
        wanted[first] = np.fmax(wanted[first], wanted[first + 1])
        kept = np.append(True, ~joins)
        return Example(rows[kept], wanted[kept], window.source)

    def _degrade(self, window: Example) -> None:
        """Mishear words, and drop or garble whole inputs, in place."""
        rows, random = window.rows, self._random
        rows["cues"] *= random.random(rows["cues"].shape) > (1 if self._chance(NO_CUES) else LOST_CUES)
        rows["terms"] *= random.random(rows["terms"].shape) > random.uniform(0, 0.2)
        if self._chance(NO_PUNCTUATION):
            rows["marks"] = 0
        if self._chance(NO_SPEAKERS):
            rows["speaker"] = 0
        elif self._chance(WRONG_SPEAKERS):
            wrong = random.random(len(rows)) < 0.15
            rows["speaker"][wrong] = random.choice(rows["speaker"], wrong.sum())


def _shares(sizes: Sequence[int]) -> list[float]:
    """By the square root of size, so that a large source does not drown a small one."""
    roots = np.sqrt(sizes)
    return list(roots / roots.sum())
