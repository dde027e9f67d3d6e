"""The papers' comparisons on our data, as short runs: python benchmarks/comparisons.py TRANSCRIPTS_FOLDER

Each network is trained once, with the same seed and steps, and decoded with the shipped calibration. Scores are on
development records, so differences of a point or two are noise.
"""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import baselines
import numpy as np
import torch
import typer
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).parents[1] / "model"))

from highlight_model.examples import Example, example
from highlight_model.features import network_inputs
from highlight_model.labels import LabelledRecord, read_labels
from highlight_model.metrics import figures, tally_spans
from highlight_model.network import Attention, PivotTransformer, Sizes
from highlight_model.text import SentenceEncoder
from highlight_model.training import Schedule, fit, start_at_usual_odds
from highlight_model.tuning import Scored, quality
from highlight_model.weights import Weights
from highlight_model.windowing import score_record
from recipe import BOUNDARY_SOURCES, training_records

MEASURES = ("map", "f1@0.5", "start_f1@5s")


class Flat(PivotTransformer):
    """The same inputs, Bi-GRU and heads, with so many plain Transformer layers in place of blocks and pivots."""

    def __init__(self, sizes: Sizes, layers: int) -> None:
        super().__init__(sizes)
        self.layers = nn.ModuleList(Attention(sizes) for _ in range(layers))
        self.highlight = nn.Linear(sizes.width, 1)

    def relate(self, final: Tensor, elements: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            elements = layer(elements, mask)
        return elements[None], self.highlight(elements)[..., 0].sigmoid()


def without_pivots(sizes: Sizes) -> PivotTransformer:
    """Attention stays inside the blocks."""
    network = PivotTransformer(sizes)
    for loop in network.loops:
        loop.across = None
    return network


def without_shift(sizes: Sizes) -> PivotTransformer:
    network = PivotTransformer(sizes)
    network.shifts = (0,)
    return network


NETWORKS: dict[str, Callable[[Sizes], PivotTransformer]] = {
    "Pivot Transformer": PivotTransformer,
    "GRU": lambda sizes: Flat(sizes, 0),
    "Plain Transformer": lambda sizes: Flat(sizes, sizes.loops),
    "Without pivots": without_pivots,
    "Without the shift": without_shift,
    "Without the ranking loss": PivotTransformer,
    "Without speakers": PivotTransformer,
}


def mute(example: Example) -> Example:
    rows = example.rows.copy()
    rows["speaker"] = 0
    return replace(example, rows=rows)


def row(name: str, found: Sequence[dict], extra: str = "") -> None:
    *unseen, seen = found
    cells = [fmean(one[measure] for one in unseen) for measure in MEASURES] + [seen[measure] for measure in MEASURES]
    print(f"| {name} | " + " | ".join(f"{cell:.1f}" for cell in cells) + f" |{extra}", flush=True)


def main(transcripts: Path, steps: int = 500, only: str = "networks,decoders,times") -> None:
    torch.set_num_threads(1)
    shipped, encoder = Weights.load(), SentenceEncoder()

    def prepared(record: LabelledRecord) -> Example:
        return example(record, encoder.cached([line.text for line in record.utterances]), shipped.vocabulary)

    dev = {
        s: [(r, prepared(r)) for r in read_labels(transcripts / f"{s}.jsonl.gz", "dev")]
        for s in (*BOUNDARY_SOURCES, "ami")
    }
    print("| | Unseen: mAP | F1@0.5 | start F1 | syntax: mAP | F1@0.5 | start F1 | ami chapters |")
    examples = [prepared(record) for record in training_records(transcripts)] if "networks" in only else []
    for name, build in NETWORKS.items() if examples else ():
        torch.manual_seed(0)
        network, treat = build(shipped.network.sizes), mute if name == "Without speakers" else lambda one: one
        start_at_usual_odds(network)
        schedule = Schedule(steps=steps, ranking_weight=Schedule.ranking_weight * (name != "Without the ranking loss"))
        fit(network, [treat(one) for one in examples], schedule)
        scored = {s: [Scored(r, score_record(network, treat(e).rows)) for r, e in pairs] for s, pairs in dev.items()}
        chapters = quality(scored["ami"], shipped.calibration, "chapters")["start_f1@15s"]
        row(name, [quality(scored[source], shipped.calibration) for source in BOUNDARY_SOURCES], f" {chapters:.1f} |")

    if "decoders" in only:
        outputs = [[Scored(r, score_record(shipped.network, e.rows)) for r, e in dev[s]] for s in BOUNDARY_SOURCES]

        def judged(decoder: Callable[..., baselines.Scored], *more: float) -> list[dict]:
            return [
                figures([tally_spans(r, baselines.guesses(r, decoder(logits, *more))) for r, logits in one])
                for one in outputs
            ]

        row("Our decoder", [quality(one, shipped.calibration) for one in outputs])
        row("Equation 13", judged(baselines.equation_13))
        for name, decoder in (("Simple", baselines.simple), ("Greedy", baselines.greedy)):
            trials = [judged(decoder, threshold) for threshold in (0.03, 0.05, 0.08, 0.12, 0.2, 0.3)]
            row(f"{name}, at its best threshold", max(trials, key=lambda found: sum(one["f1@0.5"] for one in found)))

    rows = np.concatenate([one.rows for _, one in dev["syntax"]])
    for name in list(NETWORKS)[:3] if "times" in only else ():
        network, times = NETWORKS[name](shipped.network.sizes).eval(), []
        for length in (128, 1024, 8192):
            pieces = network_inputs(np.split(rows[:length], length // 128))
            whole = type(pieces)(*(part.flatten(0, 1)[None] for part in pieces))
            with torch.inference_mode():
                network(whole)
                began = time.process_time()
                network(whole)
            times.append(f"{1000 * (time.process_time() - began):.0f} ms at {length}")
        print(f"{name}, as one sequence: {', '.join(times)}")


if __name__ == "__main__":
    typer.run(main)
