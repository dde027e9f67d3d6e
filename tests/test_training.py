import json
from itertools import pairwise

import numpy as np
import pytest
import torch

from conftest import cli
from highlight_model import training
from highlight_model.errors import InputError
from highlight_model.labels import LabelledRecord, Line, Segment
from highlight_model.metrics import Guess, figures, tally_spans
from highlight_model.network import Head
from highlight_model.tuning import score
from media import counting_tone, spoken, write_srt
from scripted import SUBJECTS
from stream_worker.cli.display import progress_bar
from stream_worker.labelling.sources import labelled_records
from stream_worker.speech.pattern import mel_pattern

SHOW = " ".join(SUBJECTS)
STARTS = [u.start for u in spoken(SHOW) if any(subject.startswith(u.text) for subject in SUBJECTS)]
TITLES = ["Intro", "Bread", "Space", "Sponsor", "Cycling", "Sleep", "Outro"]
CHAPTERS = list(zip(map(int, STARTS), TITLES, strict=True))


def stamp(seconds):
    return f"{seconds // 60:02}:{seconds % 60:02}"


def labelled(real, *paths):
    return labelled_records(paths, real, progress_bar())


def test_figures_on_a_case_worked_by_hand():
    lines = [Line(text="a", start=20 * n, end=20 * n + 20) for n in range(20)]
    parts = [(0, 1, False), (2, 6, True), (7, 11, True), (12, 16, True), (17, 19, None)]
    record = LabelledRecord(
        id="a", utterances=lines, segments=[Segment(first=a, last=b, highlight=h) for a, b, h in parts]
    )
    guesses = [Guess(20, 140, 0.9), Guess(140, 180, 0.8), Guess(180, 240, 0.7), Guess(340, 400, 1), Guess(250, 255, 1)]
    found = figures([tally_spans(record, guesses)])
    assert (found["recall@0.5"], found["recall@0.8"], found["f1@0.5"]) == (66.7, 33.3, 66.7)
    assert found["ap@0.5"] == round(100 * (1 + 2 / 3) / 3, 1)
    assert (found["start_f1@5s"], found["end_f1@5s"], found["filler_kept"], found["content_kept"]) == (
        33.3,
        66.7,
        50,
        66.7,
    )


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".chapters.txt", "My show!\n\n" + "".join(f"{stamp(at)} {title}\n" for at, title in CHAPTERS)),
        (".chapters.txt", "\ufeff" + "".join(f"{title} - 0:{stamp(at)}\r\n" for at, title in CHAPTERS)),
        (".chapters.txt", "".join(f"{n}. ({stamp(at)}) – {title}\n" for n, (at, title) in enumerate(CHAPTERS, 1))),
        (".labels.txt", "".join(f"{at},000000\t{at},000000\t{title}\n" for at, title in CHAPTERS)),
        (".chapters.json", json.dumps({"chapters": [{"startTime": at, "title": title} for at, title in CHAPTERS]})),
        (
            ".chapters.vtt",
            "WEBVTT\n\n" + "".join(f"{stamp(at)}.000 --> 59:00.000\n{title}\n\n" for at, title in CHAPTERS),
        ),
    ],
)
def test_every_form_of_chapters_gives_the_same_labels(real, tmp_path, suffix, content):
    (tmp_path / f"ep{suffix}").write_bytes(content.encode())
    (record,) = labelled(real, write_srt(tmp_path / "ep.srt", SHOW))
    assert [(record.seconds(segment)[0], segment.title) for segment in record.leaves] == list(
        zip(STARTS, TITLES, strict=True)
    )
    assert [segment.highlight for segment in record.leaves] == [False, True, True, False, True, True, False]
    assert [segment.title for segment in record.leaves if segment.advert] == ["Sponsor"]


def test_listed_highlights_and_published_clips(real, tmp_path):
    write_srt(tmp_path / "ep.srt", SHOW)
    write_srt(tmp_path / "clip.srt", SUBJECTS[2].replace(" the ", " a ", 9).replace("planet", "plant", 3))
    lines = [
        {"media": "ep.srt", "highlights": [{"start": STARTS[1], "end": STARTS[2]}]},
        {"media": "ep.srt", "clips": ["clip.srt"]},
    ]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))
    timed, clipped = labelled(real, tmp_path / "list.jsonl")
    assert [segment.highlight for segment in timed.leaves] == [False, True, False]
    assert " ".join(clipped.utterances[at].text for at in clipped.salient) == SUBJECTS[2]
    write_srt(tmp_path / "clip.srt", "These words are from some other show altogether.")
    with pytest.raises(InputError, match="are not in"):
        labelled(real, tmp_path / "list.jsonl")


def test_a_wrong_label_names_its_line(real, tmp_path):
    (tmp_path / "list.jsonl").write_text('\n{"media": "ep.srt", "highlights": [{"start": 9, "end": 3}]}')
    with pytest.raises(InputError, match=r"line 2.*ends before it starts"):
        labelled(real, tmp_path / "list.jsonl")


def test_labels_that_depend_only_on_loudness_train_the_pattern_branch(model):
    random, tone = np.random.default_rng(0), counting_tone(0, 1)

    def record(id):
        edges = np.cumsum([0, *random.integers(6, 16, 8)]).tolist()
        parts = [Segment(first=a, last=b - 1, highlight=bool(n % 2)) for n, (a, b) in enumerate(pairwise(edges))]
        gains = [
            random.uniform(0.7, 1) * (1 if part.highlight else 0.2)
            for part in parts
            for _ in range(part.first, part.last + 1)
        ]
        patterns = [mel_pattern((tone * gain).astype(np.int16)) for gain in gains]
        lines = [Line(text="the same words", start=5 * n, end=5 * n + 5, pattern=p) for n, p in enumerate(patterns)]
        return LabelledRecord(id=id, utterances=lines, segments=parts)

    def accuracy(weights):
        loud = [part.highlight for part in unseen.segments for _ in range(part.first, part.last + 1)]
        return np.mean((score(weights, model.encoder, unseen).logits[:, Head.HIGHLIGHT] > 0) == loud)

    unseen, schedule = record("unseen"), training.Schedule(steps=60, utterances_per_step=400)
    trained = training.train([record(str(n)) for n in range(6)], model.encoder, schedule, model.weights)
    assert accuracy(trained) > 0.9 > 0.7 > accuracy(model.weights)


def test_interrupted_training_resumes_to_the_same_weights(real, model, tmp_path, monkeypatch):
    (tmp_path / "ep.chapters.txt").write_text("".join(f"{stamp(at)} {title}\n" for at, title in CHAPTERS))
    records, schedule = labelled(real, write_srt(tmp_path / "ep.srt", SHOW)), training.Schedule(8, 200)
    monkeypatch.setattr(training, "CHECKPOINT_STEPS", 2)
    whole = training.train(records, model.encoder, schedule)
    loss, calls = training.loss, []

    def failing(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(training, "loss", failing)
    with pytest.raises(KeyboardInterrupt):
        training.train(records, model.encoder, schedule)
    resumed = training.train(records, model.encoder, schedule)
    assert len(calls) == 10
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    assert not whole.network.embed.pattern.weight.any()


def test_train_then_evaluate_from_the_command_line(tmp_path, show_record):
    for n in range(3):
        write_srt(tmp_path / f"ep{n}.srt", SHOW)
        (tmp_path / f"ep{n}.chapters.txt").write_text("".join(f"{stamp(at)} {title}\n" for at, title in CHAPTERS))
    episodes, out = sorted(tmp_path.glob("*.srt")), tmp_path / "own.safetensors"
    trained = json.loads(cli("train", *episodes, "--out", out, "--steps", 3, "--json").stdout)
    assert (trained["trained_on"], trained["held_out"]) == (2, 1)
    saved = tmp_path / "predictions.jsonl"
    scores = json.loads(cli("evaluate", episodes[0], "--model", out, "--save-predictions", saved, "--json").stdout)
    assert scores["f1@0.5"] == trained["after"]["f1@0.5"]
    assert len(json.loads(saved.read_text())["salience"]) == len(spoken(SHOW))
    assert "has not been reviewed" in cli("train", show_record, "--out", tmp_path / "other", status=1).stderr
