"""The stretch of a highlight that would make the best short clip."""

from collections.abc import Sequence

import numpy as np

from highlight_model.calibration import Reading
from highlight_model.highlights import MOMENT_S, Moment
from highlight_model.utterance import Utterance
from highlight_model.words import ends_sentence, joined

MAX_UTTERANCES = 40
LENGTH_COST = 0.25  # 0 would always take the longest stretch, and 1 the shortest
RAGGED_EDGE = 0.3  # the cost of starting or stopping in mid-sentence
OPENING, CLOSING = 0.3, 0.1  # how much it counts that a new thought starts with the moment, and after it


def best_moment(utterances: Sequence[Utterance], readings: Sequence[Reading]) -> tuple[Moment, float]:
    """The moment, and its appeal: the log of its summed odds of salience, less a cost for length.

    A sentence that might have started a subject is one that stands on its own, so moments lean to start there.
    """
    starts, ends = np.array([(utterance.start, utterance.end) for utterance in utterances]).T
    odds = np.append(0, np.cumsum(np.exp([reading.salience for reading in readings])))
    first = np.arange(len(utterances))[:, None]
    last = np.minimum(first + np.arange(MAX_UTTERANCES), len(utterances) - 1)
    seconds = ends[last] - starts[first]
    appeal = np.log(odds[last + 1] - odds[first] + 1e-12) - LENGTH_COST * np.log(np.maximum(seconds, MOMENT_S[0]))
    ragged = np.array([False, *(not ends_sentence(utterance.text) for utterance in utterances)], float)
    misfit = abs(seconds - seconds.clip(*MOMENT_S))
    fresh = np.minimum([*(reading.cut for reading in readings), 0], 0)
    edges = OPENING * fresh[first] + CLOSING * fresh[last + 1] - RAGGED_EDGE * (ragged[first] + ragged[last + 1])
    merit = appeal + edges - 100 * (misfit > 0) - misfit
    row, column = np.unravel_index(merit.argmax(), merit.shape)
    chosen = utterances[int(row) : last[row, column] + 1]
    moment = Moment(start=chosen[0].start, end=chosen[-1].end, text=joined(u.text for u in chosen))
    return moment, float(appeal[row, column])
