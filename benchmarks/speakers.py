"""Speaker labels, non-speech, and the cost of `detect`: python benchmarks/speakers.py AUDIO_FOLDER"""

import difflib
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import typer
from audio_sets import recordings
from scipy.optimize import linear_sum_assignment

from highlight_model.utterance import PATTERN_BANDS, Utterance
from highlight_model.words import words
from stream_worker import Livepivot, Settings
from stream_worker.audio import RATE
from stream_worker.speech.pattern import mel_filters
from stream_worker.steps import Heard


def timed_detect(livepivot: Livepivot, file: Path) -> tuple[list[Utterance], float]:
    utterances: list[Utterance] = []
    began = time.process_time()
    list(
        livepivot.detect(
            file, on_step=lambda step: utterances.extend(step.utterances if isinstance(step, Heard) else [])
        )
    )
    return utterances, time.process_time() - began


def words_right(utterances: list[Utterance], turns: list[dict]) -> tuple[int, int]:
    """Of the words that were heard right, how many went to the right speaker, and how many there are."""
    truth = [(word, turn["speaker"]) for turn in turns for word in words(turn["text"])]
    found = [(word, utterance.speaker) for utterance in utterances for word in words(utterance.text)]
    blocks = difflib.SequenceMatcher(None, [w for w, _ in truth], [w for w, _ in found], False).get_matching_blocks()
    pairs = Counter((truth[a + n][1], found[b + n][1]) for a, b, size in blocks for n in range(size))
    table = np.array([[pairs[a, b] for b in {b for _, b in pairs}] for a in {a for a, _ in pairs}])
    return int(table[linear_sum_assignment(-table)].sum()), int(table.sum())


def loaded(speaker_model: str, threads: int) -> Livepivot:
    livepivot = Livepivot(Settings(speaker_model=speaker_model, threads=threads))
    _ = livepivot.transcriber, livepivot.model, mel_filters(PATTERN_BANDS)
    return livepivot


def main(audio: Path, threads: int = 1) -> None:
    livepivot, interviews = loaded("builtin", threads), recordings(audio / "osce-interviews")
    files = [audio / "osce-interviews" / one.entry["audio"] for one in interviews]
    runs = [timed_detect(livepivot, file) for file in files]
    right, total = np.sum(
        [words_right(run[0], one.entry["untimed_turns"]) for run, one in zip(runs, interviews, strict=True)], 0
    )
    cpu_s, audio_s = sum(run[1] for run in runs), sum(len(one.samples) for one in interviews) / RATE
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"detect on osce-interviews: {cpu_s:.0f} CPU s, {audio_s / cpu_s:.1f} audio s per CPU s, peak {peak_mb:.0f} MB"
    )
    print(f"words to the right speaker: {100 * right / total:.1f} %", flush=True)

    from speaker_folder import write_speaker_folder

    with tempfile.TemporaryDirectory() as folder:
        _, with_ecapa_s = timed_detect(loaded(str(write_speaker_folder(Path(folder))), threads), files[1])
    print(
        f"a full-size ECAPA, untrained, adds {100 * (with_ecapa_s / runs[1][1] - 1):.0f} % on {files[1].name}",
        flush=True,
    )

    def heard(name: str) -> list[tuple[dict, list[Utterance]]]:
        return [
            (one.entry, list(livepivot.transcribe(audio / name / one.entry["audio"])))
            for one in recordings(audio / name)
        ]

    for entry, utterances in heard("librispeech-spliced-speakers"):
        print(f"{entry['audio']}: {len({utterance.speaker for utterance in utterances})} labels")
    print("words in nonspeech:", sum(len(words(u.text)) for _, utterances in heard("nonspeech") for u in utterances))

    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    metric = DiarizationErrorRate(collar=0.5)  # a quarter of a second on each side; overlap is scored
    for entry, utterances in heard("ami-excerpts"):
        truth, found = Annotation(), Annotation()
        for at, turn in enumerate(entry["turns"]):
            truth[Segment(turn["start"], turn["end"]), at] = turn["speaker"]
        for utterance in utterances:
            found[Segment(utterance.start, utterance.end)] = utterance.speaker
        metric(truth, found, uem=Timeline([Segment(0, entry["seconds"])]))
    print(
        f"DER on ami-excerpts: {100 * abs(metric):.1f} %",
        {name: round(100 * metric[name] / metric["total"]) for name in metric.metric_components()},
    )


if __name__ == "__main__":
    typer.run(main)
