"""The loaded model, shared by every record, and how it describes a span of utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from highlight_model.calibration import Reading, confidence_inputs, sigmoid
from highlight_model.decoder import Span
from highlight_model.highlights import Highlight
from highlight_model.moments import best_moment
from highlight_model.text import SentenceEncoder
from highlight_model.titles import Titler
from highlight_model.utterance import Utterance
from highlight_model.weights import Weights

MAX_SPEAKERS_LISTED = 20


@dataclass(frozen=True)
class Talk:
    """A run of utterances, with each one's vector and reading."""

    utterances: Sequence[Utterance]
    vectors: NDArray[np.float16]
    readings: Sequence[Reading]


class HighlightModel:
    def __init__(self, weights: Weights, encoder: SentenceEncoder) -> None:
        self.weights = weights
        self.encoder = encoder
        self._titler = Titler(encoder, weights.vocabulary)

    @classmethod
    def load(cls, path: Path | None = None, *, threads: int = 0, device: str = "cpu") -> "HighlightModel":
        """The shipped weights, or those in `path`. The network itself is small, and stays on the processor."""
        if threads:
            torch.set_num_threads(threads)
        weights = Weights.load(path)
        return cls(weights, SentenceEncoder(weights.text_model, threads=threads, device=device))

    def title(self, talk: Talk, span: Span) -> tuple[str, list[str]]:
        inside = slice(span[0], span[1] + 1)
        return self._titler([utterance.text for utterance in talk.utterances[inside]], talk.vectors[inside])

    def highlight(self, id: str, talk: Talk, span: Span) -> Highlight:
        first, last = span
        utterances, readings = talk.utterances[first : last + 1], talk.readings[first : last + 1]
        start, end = utterances[0].start, utterances[-1].end
        calibration = self.weights.calibration
        confidence = sigmoid(np.dot(calibration.confidence, confidence_inputs(talk.utterances, talk.readings, span)))
        moment, appeal = best_moment(utterances, readings)
        title, keywords = self.title(talk, span)
        return Highlight(
            id=id,
            start=start,
            end=end,
            score=round(float(confidence), 4),
            interest=round(calibration.interest(appeal), 4),
            title=title,
            keywords=keywords,
            speakers=list(dict.fromkeys(u.speaker for u in utterances if u.speaker))[:MAX_SPEAKERS_LISTED],
            moment=moment,
        )
