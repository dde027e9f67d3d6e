"""Trains the shipped weights: python model/recipe.py TRANSCRIPTS_FOLDER OUT_FILE"""

import math
import random
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import torch
import typer
from rich.progress import Progress

from highlight_model.calibration import Calibration
from highlight_model.labels import LabelledRecord, Line, Segment, read_labels
from highlight_model.text import SentenceEncoder
from highlight_model.training import Schedule, train
from highlight_model.tuning import climb, quality, score, with_confidence, with_interest
from highlight_model.weights import Weights

TRAINING_SOURCES = ("ami", "arrested", "devtools", "dotnet", "ethereum", "optech", "qmsum_icsi", "syntax", "vcsum")
BOUNDARY_SOURCES = ("btctranscripts", "qmsum_committee", "tinyrec", "syntax")
BOUNDARY_STEPS = {
    "cut_bias": 0.25,
    "stiffness": 0.5,
    "near_weight": 0.5,
    "rate_weight": 0.3,
    "cut_scale": 0.4,
    "typical_s": 40,
    "content_per_s": 0.03,
}
QUOTE_LOG_ODDS = 4.0
PASSAGES = {"advert": 240, "greeting": 80, "housekeeping": 80, "goodbye": 60}


def written_filler(seed: int = 0) -> Iterator[LabelledRecord]:
    """One record for each passage composed from fillers.toml."""
    pick = random.Random(seed)
    languages = tomllib.loads(Path(__file__).with_name("fillers.toml").read_text("utf-8"))
    for language, pools in languages.items():
        for kind, count in PASSAGES.items():
            for number in range(count if language == "en" else count // 6):
                brand, thing, pain, gain = pick.choice(pools["products"])
                name, other = pick.sample(pools["names"], 2)
                show, parts = pick.choice(pools["shows"]), pools[kind]
                body = pick.sample(
                    parts["body"], pick.randint(2, min(len(parts["body"]), 20 if kind == "greeting" else 11))
                )
                lines = [pick.choice(parts["open"]), *body, *pick.sample(parts["close"], pick.randint(1, 2))]
                slots = {"brand": brand, "thing": thing, "pain": pain, "gain": gain, "show": show, "name": name}
                text = "|".join(lines).format(**slots, other=other, site=brand.lower(), code=show.split()[-1].lower())
                utterances = [Line(text=sentence, speaker="host") for sentence in text.split("|")]
                yield LabelledRecord(
                    id=f"{language}-{kind}-{number}",
                    source=f"written-{kind}",
                    language=language,
                    timed=False,
                    topic_boundaries=False,
                    utterances=utterances,
                    segments=[Segment(first=0, last=len(utterances) - 1, title=kind, highlight=False)],
                )


def training_records(folder: Path) -> list[LabelledRecord]:
    labelled = [record for source in TRAINING_SOURCES for record in read_labels(folder / f"{source}.jsonl.gz", "train")]
    return [*labelled, *written_filler()]


def lean_to_quotes(weights: Weights, encoder: SentenceEncoder) -> None:
    """Real teasers come from two shows about software. Written sentences say what is quotable on any subject."""
    lists = tomllib.loads(Path(__file__).with_name("quotes.toml").read_text("utf-8"))
    quotable, plain = (
        torch.tensor(encoder(lists[kind].splitlines())).float().mean(0) for kind in ("quotable", "plain")
    )
    weights.network.teaser.lean(QUOTE_LOG_ODDS * torch.nn.functional.normalize(quotable - plain, dim=0))


def calibrate(weights: Weights, folder: Path, encoder: SentenceEncoder) -> Calibration:
    """On development records alone."""
    dev = {}
    for source in (*BOUNDARY_SOURCES, "ami", "metamuse", "talkpython"):
        dev[source] = [score(weights, encoder, record) for record in read_labels(folder / f"{source}.jsonl.gz", "dev")]

    def boundaries(trial: Calibration) -> float:
        """A geometric mean, so that no source is given up for another."""
        found = [quality(dev[source], trial) for source in BOUNDARY_SOURCES]
        return 100 * fmean(math.log((f["f1@0.5"] + 1) * (f["start_f1@5s"] + 1) * (f["map"] + 1)) / 3 for f in found)

    def filler(trial: Calibration) -> float:
        found = quality(dev["talkpython"], trial)
        return 4 * found["content_kept"] - found["filler_kept"]

    def chapters(trial: Calibration) -> float:
        found = [quality(dev[source], trial, "chapters") for source in ("ami", "tinyrec")]
        return fmean(f["start_f1@15s"] + f["f1@0.5"] / 2 for f in found)

    judged = [one for source in BOUNDARY_SOURCES for one in dev[source]]
    calibration = climb(weights.calibration, {"advert_bias": 0.7, "content_bias": 0.5}, filler, least_gain=1)
    calibration = climb(with_confidence(judged, calibration), BOUNDARY_STEPS, boundaries, least_gain=0.8)
    calibration = climb(with_confidence(judged, calibration), {"chapter_bias": 0.5, "chapter_s": 120}, chapters)
    return with_interest([one for scored in dev.values() for one in scored], calibration)


def main(folder: Path, out: Path) -> None:
    encoder = SentenceEncoder()
    with Progress() as progress:
        weights = train(training_records(folder), encoder, Schedule(), progress=progress)
    lean_to_quotes(weights, encoder)
    replace(weights, calibration=calibrate(weights, folder, encoder)).save(out)


if __name__ == "__main__":
    typer.run(main)
