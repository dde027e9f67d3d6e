"""A scripted recogniser, and a worker that uses it: python tests/scripted.py ROLE [CRASH_POINT COUNT]

Speech is coded in the audio: each word is a run of one sample value, and silence is zeros. So the real window
cutter, sentence splitter and service run on it, exactly and quickly.
"""

import asyncio
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from stream_worker.api import Livepivot
from stream_worker.audio import FRAME, RATE
from stream_worker.speech.recognition import Recognition, Word
from stream_worker.speech.transcriber import Transcriber

SHOW = Path(__file__).parents[1] / "examples" / "show.txt"
SUBJECTS = [" ".join(line.split(": ", 1)[1] for line in part.splitlines()) for part in SHOW.read_text().split("\n\n")]
CODE_WORDS = [f"code{number}." for number in range(100)]
POISON = "poison."
WORDS = ["", *sorted({*" ".join(SUBJECTS).split(), *CODE_WORDS, POISON})]
NUMBERS = {word: number for number, word in enumerate(WORDS)}
WORD_SAMPLES = 9 * FRAME


def speech(text, pause_s=0.5):
    parts = [np.zeros(0, np.int16)]
    for word in text.split():
        parts += [np.full(WORD_SAMPLES, NUMBERS[word], np.int16), np.zeros(FRAME, np.int16)]
        parts += [silence(pause_s)] if word[-1] in ".?!" else []
    return np.concatenate(parts)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.int16)


def detector(audio, memory):
    return (audio.reshape(-1, FRAME)[:, FRAME // 2] != 0).astype(np.float32), b""


def recogniser(requests):
    results = []
    for request in requests:
        values = request.samples.reshape(-1, FRAME)[:, FRAME // 2]
        edges = np.flatnonzero(np.diff(values, prepend=0, append=0)).tolist()
        words = [Word(f" {WORDS[values[a]]}", a, b) for a, b in pairwise(edges) if values[a]]
        if any(word.text.strip() == POISON for word in words):
            raise RuntimeError("the model threw")
        results.append(Recognition(words, request.language or "en", sure=True))
    return results


def transcriber(settings):
    return Transcriber(settings, recogniser, detector, speakers=None, pattern=None)


def livepivot(settings):
    scripted = Livepivot(settings)
    scripted.transcriber = transcriber(settings)
    return scripted


def crash_after(point, count):
    """Die without warning, just after that step of the commit order has run so many times."""
    from aiokafka import AIOKafkaConsumer
    from faust.streams import Stream

    from stream_worker.service import kafka
    from stream_worker.service.store import Store
    from stream_worker.tracking.tracker import Tracker

    role, step = point.split(":")
    owner, name = {
        "compute": (Transcriber, "advance") if role == "transcribe" else (Tracker, "step"),
        "store": (Store, "commit"),
        "publish": (kafka, "publish"),
        "commit": (AIOKafkaConsumer, "commit") if role == "transcribe" else (Stream, "ack"),
    }[step]
    original, calls = getattr(owner, name), iter(range(1, sys.maxsize))

    def counted(result, arguments):
        ours = {"store": "speech" if role == "transcribe" else "track"}
        ours["publish"] = ".utterances" if role == "transcribe" else ".highlights"
        wanted = step not in ours or any(isinstance(value, str) and value.endswith(ours[step]) for value in arguments)
        if wanted and next(calls) == count:
            os._exit(9)
        return result

    async def awaited(*arguments):
        return counted(await original(*arguments), arguments)

    plain = lambda *arguments: counted(original(*arguments), arguments)  # noqa: E731
    setattr(owner, name, awaited if asyncio.iscoroutinefunction(original) else plain)


if __name__ == "__main__":
    from stream_worker.logs import configure_logging
    from stream_worker.service.worker import run_worker
    from stream_worker.settings import Settings

    configure_logging()
    if len(sys.argv) > 2:
        crash_after(sys.argv[2], int(sys.argv[3]))
    port = os.environ.get("LIVEPIVOT_METRICS_PORT")
    asyncio.run(run_worker(livepivot(Settings.load()), sys.argv[1], port and ("127.0.0.1", int(port))))
