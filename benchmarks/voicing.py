"""Synthetic speech from Piper: python benchmarks/voicing.py examples/show.txt examples/show.opus"""

import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import av
import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice, SynthesisConfig

from stream_worker.audio import RATE, Samples

VOICES = ("en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium")
SENTENCE_PAUSE_S = 0.4


@cache
def _voice(number: int) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", f"{VOICES[number]}.onnx{end}") for end in ("", ".json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return PiperVoice(session=session, config=PiperConfig.from_dict(json.loads(Path(config).read_text())))


def say(text: str, voice: int, length_scale: float = 1.0) -> Samples:
    pause = np.zeros(int(SENTENCE_PAUSE_S * RATE), np.int16)
    sentences = _voice(voice % len(VOICES)).synthesize(text, SynthesisConfig(length_scale=length_scale, volume=0.7))
    parts = [part for s in sentences for part in (soxr.resample(s.audio_int16_array, s.sample_rate, RATE), pause)]
    return np.concatenate(parts or [pause])


def write_opus(pieces: Iterable[Samples], path: Path) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libopus", RATE, layout="mono", bit_rate=20_000)
        for samples in pieces:
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate = RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


if __name__ == "__main__":
    turns = [line.split(": ", 1) for line in Path(sys.argv[1]).read_text().splitlines() if line]
    names = list(dict.fromkeys(name for name, _ in turns))
    write_opus((say(text, names.index(name), 1.08) for name, text in turns), Path(sys.argv[2]))
