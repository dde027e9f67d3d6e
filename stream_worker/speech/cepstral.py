"""The built-in speaker encoder: a Gaussian over cepstra and pitch. It needs no download, and ignores gain."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from stream_worker.audio import FRAME, RATE, Samples
from stream_worker.speech.clustering import Prints
from stream_worker.speech.pattern import mel_filters, power_spectra

# Roughly how much each cepstrum, and then the log of pitch, varies within one voice.
SPREAD = np.array([7.5, 3, 3.2, 2.3, 1.8, 2.1, 1.6, 1.3, 1.5, 1.3, 1.2, 1.1, 1.1, 1, 0.9, 0.9, 0.9, 0.7, 0.8, 0.3])
SIZE = len(SPREAD)
PRIOR_S = 4.0  # SPREAD counts as this much speech
SAME_VOICE = 3.5  # the squared Mahalanobis distance that one voice may show between long samples
SHORT_SAMPLE = 2.0  # and this more, over the seconds of each sample
LAGS = slice(40, 230)  # pitch from 400 Hz down to 70


class Cepstral:
    name = "builtin"

    def embed(self, phrases: Sequence[Samples]) -> Prints:
        seconds = np.array([len(phrase) / RATE for phrase in phrases])
        return Prints(np.array([_moments(phrase) for phrase in phrases], np.float32), seconds)

    def mismatch(self, ours: Prints, theirs: Prints) -> NDArray[np.float64]:
        (our_mean, our_scatter), (their_mean, their_scatter) = _gaussians(ours), _gaussians(theirs)
        seconds = (ours.seconds[:, None] + theirs.seconds + PRIOR_S)[..., None, None]
        covariance = (our_scatter[:, None] + their_scatter + PRIOR_S * np.eye(SIZE)) / seconds
        apart = (our_mean[:, None] - their_mean)[..., None]
        distance = (apart * np.linalg.solve(covariance, apart)).sum(axis=(2, 3))
        return np.asarray(distance / (SAME_VOICE + SHORT_SAMPLE * (1 / ours.seconds[:, None] + 1 / theirs.seconds)))


def _gaussians(prints: Prints) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    moments = prints.vectors.reshape(-1, SIZE + 1, SIZE)
    mean = moments[:, 0]
    return mean, (moments[:, 1:] - mean[:, :, None] * mean[:, None]) * prints.seconds[:, None, None]


def _moments(speech: Samples) -> NDArray[np.float64]:
    """The first and second moments, over the frames within 40 dB of the loudest."""
    power = power_spectra(speech, hop=FRAME // 2) + 1e-12
    total = power.sum(axis=1, keepdims=True)
    shape = (power / total)[total[:, 0] >= total.max() / 10_000]
    cepstra = scipy.fft.dct(np.log(shape @ mel_filters(40, 60, 7600) + 4e-9), norm="ortho")[:, 1:SIZE]
    lag = LAGS.start + scipy.fft.irfft(np.sqrt(shape[:, :48]), FRAME)[:, LAGS].argmax(axis=1)  # from below 1.5 kHz
    frames = np.column_stack([cepstra, np.log(140 / lag)]) / SPREAD
    return np.vstack([frames.mean(axis=0), frames.T @ frames / len(frames)]).ravel()
