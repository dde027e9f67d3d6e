"""Audio inside livepivot: 16 kHz, mono, 16 bits, placed by its sample position in the record."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATE = 16_000
FRAME = 512  # samples; the step of voice detection
FRAMES_PER_S = RATE / FRAME
WINDOW_S = 30  # Whisper's input
WINDOW_FRAMES = int(WINDOW_S * FRAMES_PER_S)

Samples = NDArray[np.int16]
Wave = NDArray[np.float32]  # the same, from -1 to 1


@dataclass(frozen=True)
class Audio:
    position: int
    samples: Samples

    @property
    def end(self) -> int:
        return self.position + len(self.samples)


def wave(samples: Samples) -> Wave:
    return samples.astype(np.float32) * np.float32(1 / 32768)


def seconds(position: float) -> float:
    return round(position / RATE, 3)
