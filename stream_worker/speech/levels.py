"""Whisper skips a faint voice beside a loud one, and voice detection misses it. Lift it, and leave the rest alone."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from stream_worker.audio import FRAME, Wave

FAINT = 0.2  # a peak below this, on a full scale of 1, is lifted to it
MOST_GAIN = 60.0
REACH_FRAMES = 15  # the gain follows the loudest frame within this many on either side


def levelled(audio: Wave) -> Wave:
    """The audio must be whole frames."""
    frames = audio.reshape(-1, FRAME)
    peaks = maximum_filter1d(abs(frames).max(axis=1), 2 * REACH_FRAMES + 1)
    gains = FAINT / uniform_filter1d(peaks, REACH_FRAMES).clip(FAINT / MOST_GAIN, FAINT)
    return np.asarray(frames * gains[:, None], np.float32).ravel()
