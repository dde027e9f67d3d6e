"""Fits the calibration to labelled records that the network has already scored."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

import numpy as np

from highlight_model.calibration import Calibration, Reading, confidence_inputs, sigmoid
from highlight_model.chapters import chapter_spans
from highlight_model.decoder import Span
from highlight_model.features import feature_rows
from highlight_model.final import best_spans
from highlight_model.highlights import Search
from highlight_model.labels import LabelledRecord
from highlight_model.metrics import IOUS, Against, Guess, figures, ious, overlaps, references, tally_spans
from highlight_model.moments import best_moment
from highlight_model.text import SentenceEncoder
from highlight_model.weights import Weights
from highlight_model.windowing import Logits, score_record

RIDGE = 2.0


class Scored(NamedTuple):
    record: LabelledRecord
    logits: Logits

    def decode(self, calibration: Calibration) -> tuple[list[Reading], list[Span]]:
        utterances = self.record.transcript
        return best_spans(utterances, self.logits, calibration.paced(utterances[-1].end), Search())

    def guesses(self, calibration: Calibration, against: Against) -> list[Guess]:
        (readings, spans), at = self.decode(calibration), self.record.transcript
        if against == "chapters":
            spans = [span for span, _ in chapter_spans(at, readings, spans, calibration.paced(at[-1].end))]
        confidence = np.reshape(
            [confidence_inputs(at, readings, span) for span in spans], (-1, len(calibration.confidence))
        )
        scores = confidence @ calibration.confidence
        return [Guess(at[first].start, at[last].end, score) for (first, last), score in zip(spans, scores, strict=True)]


def score(weights: Weights, encoder: SentenceEncoder, record: LabelledRecord) -> Scored:
    vectors = encoder.cached([line.text for line in record.utterances])
    return Scored(record, score_record(weights.network, feature_rows(record.transcript, vectors, weights.vocabulary)))


def quality(scored: Sequence[Scored], calibration: Calibration, against: Against = "highlights") -> dict[str, float]:
    found = figures([tally_spans(one.record, one.guesses(calibration, against), against) for one in scored])
    return {name: value for name, value in found.items() if value is not None}


def climb(
    calibration: Calibration, steps: Mapping[str, float], merit: Callable[[Calibration], float], least_gain: float = 0.3
) -> Calibration:
    """Move one setting at a time, by its step, for as long as that gains more than chance would."""
    best = merit(calibration)
    for name, step in steps.items():
        for direction in (1, -1):
            start = calibration
            while (value := getattr(calibration, name) + direction * step) >= 0 or name.endswith("bias"):
                trial = replace(calibration, **{name: round(value, 4)})
                if (found := merit(trial)) < best + least_gain:
                    break
                calibration, best = trial, found
            if calibration != start:
                break
    return calibration


def with_confidence(scored: Sequence[Scored], calibration: Calibration) -> Calibration:
    """Logistic regression, by Newton's method, on the share of IoU thresholds that each highlight meets."""
    inputs, shares = [], []
    for one in scored:
        (readings, spans), at = one.decode(calibration), one.record.transcript
        times = np.reshape([(at[first].start, at[last].end) for first, last in spans], (-1, 2))
        best = ious(times, references(one.record, "highlights")).max(axis=1, initial=0)
        unknown = overlaps(times, references(one.record, "highlights", None)).sum(axis=1)
        for span, (start, end), iou, unjudged in zip(spans, times, best, unknown, strict=True):
            if 2 * unjudged < end - start:
                inputs.append(confidence_inputs(at, readings, span))
                shares.append(mean(float(iou >= threshold) for threshold in IOUS))
    table, weights = np.array(inputs), np.zeros(len(calibration.confidence))
    for _ in range(20):
        chance = sigmoid(table @ weights)
        curvature = (table.T * chance * (1 - chance)) @ table + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, table.T @ (shares - chance) - RIDGE * weights)
    return replace(calibration, confidence=tuple(weights.round(4).tolist()))


def with_interest(scored: Sequence[Scored], calibration: Calibration) -> Calibration:
    appeals = []
    for one in scored:
        readings, spans = one.decode(calibration)
        appeals += [best_moment(one.record.transcript[a : b + 1], readings[a : b + 1])[1] for a, b in spans]
    if len(appeals) < 50:  # too few to place a tenth
        return calibration
    quantiles = np.quantile(appeals, np.linspace(0, 1, 51)) + np.array([-2, *[0] * 49, 1])  # room beyond those seen
    return replace(calibration, appeal_quantiles=tuple(quantiles.round(4).tolist()))


def adapted(scored: Sequence[Scored], calibration: Calibration) -> Calibration:
    """For one show: its own usual length, and then its own readiness to cut."""
    cut = [one for one in scored if one.record.topic_boundaries]
    lengths = [end - start for one in cut for start, end in references(one.record, "highlights") if end - start >= 10]
    if lengths:
        calibration = replace(calibration, typical_s=math.exp(mean(map(math.log, lengths))), pace_weight=0.0)
        steps = {"cut_bias": 0.4, "stiffness": 0.5, "content_bias": 0.7}
        calibration = climb(calibration, steps, lambda trial: quality(cut, trial)["f1@0.5"])
    return with_interest(scored, calibration)
