"""Training on one's own records, judged on some that are held out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.progress import Progress

from highlight_model.errors import InputError
from highlight_model.labels import LabelledRecord
from highlight_model.text import SentenceEncoder
from highlight_model.training import Schedule, train
from highlight_model.tuning import adapted, quality, score
from highlight_model.weights import Weights

HELD_OUT_SHARE = 0.2
FEWEST_TO_HOLD_OUT = 3
PASSES = 25  # over the records, by default
TUNING_RECORDS = 40


@dataclass(frozen=True)
class Adaptation:
    weights: Weights
    trained_on: int
    held_out: int
    before: dict[str, float] | None  # on the held-out records
    after: dict[str, float] | None


def divide(records: Sequence[LabelledRecord]) -> tuple[list[LabelledRecord], list[LabelledRecord]]:
    """To train on, and to hold out: the `dev` split if there is one, or else a fifth. `test` is never read."""
    training, held = ([record for record in records if record.split == split] for split in ("train", "dev"))
    if not training:
        raise InputError('no record has the split "train"; `dev` and `test` records are never trained on')
    if held or len(training) < FEWEST_TO_HOLD_OUT:
        return training, held
    random.Random(0).shuffle(training)
    count = max(round(HELD_OUT_SHARE * len(training)), 1)
    return training[count:], training[:count]


def adapt(
    records: Sequence[LabelledRecord],
    encoder: SentenceEncoder,
    start: Weights | None,
    steps: int | None = None,
    progress: Progress | None = None,
) -> Adaptation:
    """From `start`, or from scratch."""
    training, held = divide(records)
    full = Schedule()
    enough = PASSES * sum(len(record.utterances) for record in training) // full.utterances_per_step
    steps = steps or min(max(enough, 100), 400 if start else full.steps)
    schedule = replace(full, steps=steps, learning_rate=full.learning_rate / (3 if start else 1))
    weights = train(training, encoder, schedule, start, progress)
    sample = random.Random(0).sample(training, min(len(training), TUNING_RECORDS))
    weights = replace(weights, calibration=adapted([score(weights, encoder, r) for r in sample], weights.calibration))

    def judged(weights: Weights | None) -> dict[str, float] | None:
        return quality([score(weights, encoder, r) for r in held], weights.calibration) if held and weights else None

    return Adaptation(weights, len(training), len(held), judged(start), judged(weights))
