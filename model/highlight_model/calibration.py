"""From the network's log-odds to the decoder's scores, and to figures that mean the same on any show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from highlight_model.decoder import Lengths, Scores, Span
from highlight_model.highlights import PAUSE_S, Search
from highlight_model.network import Head
from highlight_model.utterance import Utterance
from highlight_model.windowing import Logits

PRIOR_S = 600.0  # the expected rate of boundaries counts as this much evidence
MEMORY_S = 3600.0
USUAL_RECORD_S = 2700.0
LEAD_IN = 0.1  # the talk around a change of subject is seldom its best part
SURE = 3.0  # log-odds of content are clipped here, so that a few sentences cannot outweigh a boundary


@dataclass(frozen=True)
class Calibration:
    """Fitted on development records, and stored with the weights."""

    typical_s: float = 180.0
    stiffness: float = 1.0
    near_weight: float = 0.5
    rate_weight: float = 0.5
    cut_scale: float = 1.0
    cut_bias: float = 3.0
    pace_weight: float = 1.0  # how far the length of a record bears on that of its highlights
    content_bias: float = 0.0
    advert_bias: float = 0.0
    content_per_s: float = 0.08
    early_cut: float = 1.0  # a cut this strong opens its highlight before it is settled
    chapter_s: float = 500.0
    chapter_bias: float = 3.0
    summary_weight: float = 0.1
    confidence: tuple[float, ...] = (0.0, 0.3, 0.3, -0.3, 0.2, 0.0, 0.0)  # on `confidence_inputs`
    appeal_quantiles: tuple[float, ...] = (-8.0, 0.0)

    def paced(self, duration_s: float) -> "Calibration":
        """People divide a short talk more finely than a long sitting."""
        stretch = min(max(duration_s / USUAL_RECORD_S, 0.5), 2.5) ** self.pace_weight
        return replace(
            self,
            typical_s=self.typical_s * stretch,
            cut_bias=self.cut_bias - math.log(stretch),
            chapter_s=self.chapter_s * stretch,
            chapter_bias=self.chapter_bias - math.log(stretch),
        )

    def live(self, heard_s: float, expected_s: float | None) -> "Calibration":
        """Where nobody knows how long the record will be, guess."""
        return self.paced(max(expected_s, heard_s) if expected_s else max(USUAL_RECORD_S, 1.5 * heard_s))

    def lengths(self, search: Search) -> Lengths:
        typical_s = min(max(self.typical_s, 1.2 * search.min_length), 0.9 * search.max_length)
        return Lengths(search.min_length, search.max_length, PAUSE_S, typical_s, self.stiffness)

    def interest(self, appeal: float) -> float:
        """The share of development highlights that have less appeal."""
        return float(np.interp(appeal, self.appeal_quantiles, np.linspace(0, 1, len(self.appeal_quantiles))))


class Reading(NamedTuple):
    """What the network made of one utterance, in calibrated log-odds."""

    cut: float  # a new subject starts here
    content: float  # it may be part of a highlight
    chapter: float
    salience: float


@dataclass(frozen=True)
class BoundaryRate:
    """How many boundaries the network has seen lately. On an unfamiliar show it is shy, and this makes up for it."""

    expected: float = 0.0
    seconds: float = 0.0

    def after(self, utterances: Sequence[Utterance], logits: Logits) -> "BoundaryRate":
        kept = min(1.0, MEMORY_S / max(self.seconds, 1))
        return BoundaryRate(
            kept * self.expected + float(sigmoid(logits[:, Head.BOUNDARY]).sum()),
            kept * self.seconds + sum(utterance.end - utterance.start for utterance in utterances),
        )


def sigmoid(log_odds: ArrayLike) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(np.asarray(log_odds, np.float64) / 2)) / 2, np.float64)


def read(logits: Logits, rate: BoundaryRate, calibration: Calibration, search: Search) -> list[Reading]:
    tuned = calibration
    surplus = np.log((rate.expected * tuned.typical_s + PRIOR_S) / (rate.seconds + PRIOR_S))
    boundary = (logits[:, Head.BOUNDARY] + tuned.near_weight * logits[:, Head.NEAR_BOUNDARY]) / (1 + tuned.near_weight)
    cut = tuned.cut_scale * (boundary - tuned.rate_weight * surplus + tuned.cut_bias)
    highlight = logits[:, Head.HIGHLIGHT] + tuned.content_bias
    advert = logits[:, Head.ADVERT] + tuned.advert_bias
    if search.adverts == "keep":  # the share of the filler odds that the advert head does not explain
        filler = sigmoid(-highlight) * sigmoid(-advert - 2)
        content = np.log((1 - filler + 1e-6) / (filler + 1e-6))
    else:
        content = np.minimum(highlight, -advert)
    salience = logits[:, Head.TEASER] + tuned.summary_weight * logits[:, Head.SUMMARY]
    salience = salience + np.log(sigmoid(content) + 1e-3) - LEAD_IN * logits[:, Head.NEAR_BOUNDARY]
    table = np.column_stack([cut, content.clip(-SURE, SURE), logits[:, Head.CHAPTER] - surplus, salience])
    return list(map(Reading._make, table.tolist()))


def decoder_scores(
    utterances: Sequence[Utterance], readings: Sequence[Reading], previous: Utterance | None, calibration: Calibration
) -> list[Scores]:
    """A cut is paid for once, by the utterance after it. At the record's start and after a pause it is free."""
    scores = []
    for utterance, reading in zip(utterances, readings, strict=True):
        fresh = previous is None or utterance.start - previous.end >= PAUSE_S
        cut = max(reading.cut, 0.0) if fresh else reading.cut
        gain = calibration.content_per_s * reading.content * (utterance.end - utterance.start)
        # Filler has its changes of subject too. Were they worth nothing there, each would pay for a false highlight.
        out = max(cut, 0.0) / (1 + math.exp(2 * reading.content))
        scores.append(Scores(utterance.start, utterance.end, cut + gain, gain, gain, out, cut))
        previous = utterance
    return scores


def confidence_inputs(utterances: Sequence[Utterance], readings: Sequence[Reading], span: Span) -> list[float]:
    """A highlight is likely right if its edges are clear cuts, and nothing inside it is."""
    first, last = span
    edges = readings[first].cut, readings[last + 1].cut if last + 1 < len(readings) else 0.0
    rival = max((reading.cut for reading in readings[first + 2 : last]), default=-4.0)
    content = sum(reading.content for reading in readings[first : last + 1]) / (last + 1 - first)
    length = math.log(max(utterances[last].end - utterances[first].start, 1) / 180)
    return [1.0, max(edges), min(edges), rival, content, length, length**2]
