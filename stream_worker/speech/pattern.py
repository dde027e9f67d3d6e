"""The paper's pattern input: an utterance's mel spectrum, pooled to a fixed number of steps."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from highlight_model.utterance import PATTERN_BANDS, PATTERN_STEPS
from stream_worker.audio import FRAME, RATE, Samples, wave


@cache
def mel_filters(bands: int, lowest_hz: float = 0, highest_hz: float = RATE / 2) -> NDArray[np.float32]:
    from librosa.filters import mel  # takes a second or two

    return np.asarray(mel(sr=RATE, n_fft=FRAME, n_mels=bands, fmin=lowest_hz, fmax=highest_hz)).T


def power_spectra(speech: Samples, hop: int = FRAME) -> NDArray[np.float32]:
    frames = np.lib.stride_tricks.sliding_window_view(wave(speech), FRAME)[::hop]
    return np.asarray(np.abs(scipy.fft.rfft(frames * np.hanning(FRAME).astype(np.float32))) ** 2)


def mel_pattern(speech: Samples) -> bytes:
    power = power_spectra(speech) @ mel_filters(PATTERN_BANDS)
    steps = np.repeat(power, PATTERN_STEPS, axis=0).reshape(PATTERN_STEPS, -1, PATTERN_BANDS).mean(axis=1)
    return bytes((2 * (10 * np.log10(steps.T + 1e-10) + 100)).clip(1, 255).astype(np.uint8).tobytes())
