"""What 20 episodes of a new show teach: python benchmarks/adaptation.py TRANSCRIPTS_FOLDER

A model is trained without the show, adapted on 20 of its training episodes, and judged on its development ones.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "model"))

import torch
import typer

from highlight_model.adaptation import adapt
from highlight_model.labels import read_labels
from highlight_model.text import SentenceEncoder
from highlight_model.training import Schedule, train
from highlight_model.weights import Weights
from recipe import training_records


def main(transcripts: Path, show: str = "devtools", steps: int = 800) -> None:
    torch.set_num_threads(1)
    encoder, records = SentenceEncoder(threads=1), training_records(transcripts)
    base = train([record for record in records if record.source != show], encoder, Schedule(steps=steps))
    base = replace(base, calibration=Weights.load().calibration)
    episodes = [record for record in records if record.source == show][:20]
    began = time.process_time()
    for record in episodes:  # a user has no cached vectors
        encoder([line.text for line in record.utterances])
    done = adapt([*episodes, *read_labels(transcripts / f"{show}.jsonl.gz", "dev")], encoder, base)
    print(f"{time.process_time() - began:.0f} CPU s on one core; judged on {done.held_out} episodes")
    for name in ("f1@0.5", "map", "start_f1@5s"):
        print(name, done.before[name], "to", done.after[name])


if __name__ == "__main__":
    typer.run(main)
