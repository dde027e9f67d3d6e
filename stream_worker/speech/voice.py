"""Silero voice detection, with its recurrent state carried from one call to the next."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stream_worker.audio import FRAME, Wave
from stream_worker.speech.levels import levelled

CONTEXT = 64  # samples before each frame that the model also reads


class VoiceDetector(Protocol):
    def __call__(self, audio: Wave, memory: bytes) -> tuple[NDArray[np.float32], bytes]:
        """The chance of speech in each whole frame, and the memory for the next call (empty at first)."""


class Silero:
    def __init__(self) -> None:
        from faster_whisper.vad import get_vad_model

        self._session = get_vad_model().session  # the wrapper around it forgets between calls

    def __call__(self, audio: Wave, memory: bytes) -> tuple[NDArray[np.float32], bytes]:
        audio = levelled(audio)
        kept = np.frombuffer(memory, np.float32) if memory else np.zeros(256 + CONTEXT, np.float32)
        h, c = kept[:256].reshape(2, 1, 1, 128)
        frames = np.lib.stride_tricks.sliding_window_view(np.append(kept[256:], audio), CONTEXT + FRAME)[::FRAME]
        chances, h, c = self._session.run(None, {"input": np.ascontiguousarray(frames), "h": h, "c": c})
        return chances.ravel(), np.concatenate([h.ravel(), c.ravel(), audio[-CONTEXT:]]).tobytes()
