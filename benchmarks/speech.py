"""Our speech stage against faster-whisper's batched pipeline: python benchmarks/speech.py AUDIO_FOLDER

Both get the same weights, samples, language and threads, in turn, each in a fresh process. The peer runs int8, greedy,
batch 8, with word times. Loading models and decoding the media are left out of both.
"""

import difflib
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or its idle threads would count against the peer

import jiwer
import opencc
import typer
from audio_sets import Recording, recordings
from whisper_normalizer.english import EnglishTextNormalizer

from highlight_model.words import words
from stream_worker import RecordOptions, Settings
from stream_worker.audio import RATE, Audio, wave
from stream_worker.speech.transcriber import Transcriber
from stream_worker.speech.whisper import whisper_folder
from stream_worker.steps import Heard

SETS = "osce-interviews,librispeech-spliced-speakers,speechocean-accented,aishell-mandarin"
DROPPED_RUN = 5
EDGE_S = 0.3

Piece = tuple[str, float, float]  # a word or a sentence, and its times


@dataclass(frozen=True)
class Run:
    pieces: list[list[Piece]]
    cpu_s: float
    wall_s: float
    peak_mb: float


def ours(model: str, threads: int) -> Callable[[Recording], list[Piece]]:
    transcriber = Transcriber.load(Settings(asr_model=model, threads=threads), speakers=False, patterns=False)

    def hear(recording: Recording) -> list[Piece]:
        listener = transcriber.start(RecordOptions(language=recording.entry["language"]))
        listener.push(Audio(0, recording.samples))
        listener.end("")
        return [
            (u.text, u.start, u.end)
            for step in transcriber.drain(listener)
            if isinstance(step, Heard)
            for u in step.utterances
        ]

    return hear


def peer(model: str, threads: int) -> Callable[[Recording], list[Piece]]:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    pipeline = BatchedInferencePipeline(
        WhisperModel(str(whisper_folder(model)), compute_type="int8", cpu_threads=threads)
    )

    def hear(recording: Recording) -> list[Piece]:
        options = {"beam_size": 1, "batch_size": 8, "word_timestamps": True}
        segments, _ = pipeline.transcribe(wave(recording.samples), recording.entry["language"], **options)
        return [(word.word, word.start, word.end) for segment in segments for word in segment.words]

    return hear


def measure(system: Callable, model: str, threads: int, folder: Path, most: int | None) -> Run:
    hear, audio = system(model, threads), recordings(folder, most)
    cpu, wall = time.process_time(), time.perf_counter()
    pieces = [hear(recording) for recording in audio]
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Run(pieces, time.process_time() - cpu, time.perf_counter() - wall, peak_mb)


def apart(job: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def characters(mandarin: str) -> str:
    """Simplified, with numbers spelled digit by digit."""
    spelled = mandarin.translate(str.maketrans("0123456789", "零一二三四五六七八九"))
    return " ".join(words(opencc.OpenCC("t2s").convert(spelled)))


def errors(audio: list[Recording], texts: list[str]) -> tuple[float, float]:
    """The error rate, and the share of the reference that lies in dropped runs. Mandarin goes by character."""
    normal = EnglishTextNormalizer() if audio[0].entry["language"] == "en" else characters
    result = jiwer.process_words([normal(one.entry["text"]) for one in audio], [normal(text) for text in texts])
    runs = [
        chunk.ref_end_idx - chunk.ref_start_idx for one in result.alignments for chunk in one if chunk.type == "delete"
    ]
    return 100 * result.wer, 100 * sum(run for run in runs if run >= DROPPED_RUN) / sum(map(len, result.references))


def edges_near(sentences: list[Piece], peer_words: list[Piece]) -> list[bool]:
    """For each sentence edge whose word both systems heard, whether their times are close."""
    theirs = [(word, start, end) for text, start, end in peer_words for word in words(text)]
    mine = [
        (word, start if at == 0 else None, end if at == len(words(text)) - 1 else None)
        for text, start, end in sentences
        for at, word in enumerate(words(text))
    ]
    blocks = difflib.SequenceMatcher(None, [w[0] for w in mine], [w[0] for w in theirs], False).get_matching_blocks()
    pairs = [(mine[a + n][side], theirs[b + n][side]) for a, b, size in blocks for n in range(size) for side in (1, 2)]
    return [abs(a - b) <= EDGE_S for a, b in pairs if a is not None]


def main(
    audio: Path, model: str = "openai/whisper-base", threads: int = 1, sets: str = SETS, most: int | None = None
) -> None:
    """--most takes only the first files of each set."""
    apart(whisper_folder, model)  # a child's peak memory starts at its parent's, so convert elsewhere
    print(
        "| Set | Minutes | CPU s, peer / ours | Wall s | Gain, CPU / wall | Peak MB | Errors % | Dropped % | Edges % |"
    )
    for name in sets.split(","):
        them, us = (apart(measure, system, model, threads, audio / name, most) for system in (peer, ours))
        heard = recordings(audio / name, most)
        texts = [
            [glue.join(piece[0] for piece in pieces) for pieces in run.pieces] for run, glue in ((them, ""), (us, " "))
        ]
        (their_errors, their_drops), (our_errors, our_drops) = (errors(heard, side) for side in texts)
        near = [close for pair in zip(us.pieces, them.pieces, strict=True) for close in edges_near(*pair)]
        print(
            f"| {name} | {sum(len(one.samples) for one in heard) / RATE / 60:.0f} | {them.cpu_s:.0f} / {us.cpu_s:.0f} "
            f"| {them.wall_s:.0f} / {us.wall_s:.0f} | {them.cpu_s / us.cpu_s:.2f} / {them.wall_s / us.wall_s:.2f} "
            f"| {them.peak_mb:.0f} / {us.peak_mb:.0f} | {their_errors:.1f} / {our_errors:.1f} "
            f"| {their_drops:.1f} / {our_drops:.1f} | {100 * sum(near) / len(near):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
