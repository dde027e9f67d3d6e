"""Packs a record's speech into windows of up to 30 s, cut at pauses and with the silences left out.

Audio is scanned in blocks at fixed positions, so the sizes in which it arrives change nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_worker.audio import FRAME, FRAMES_PER_S, RATE, WINDOW_FRAMES, Audio, Samples, wave
from stream_worker.speech.state import Scan
from stream_worker.speech.voice import VoiceDetector

BLOCK = 32 * FRAME
PROGRESS = 10 * BLOCK  # samples between progress marks in silence
ONSET, OFFSET = 0.5, 0.3  # speech starts above the first chance, and lasts until below the second
LEAD, TAIL = 7, 7  # frames kept before and after speech
SEARCH_FRAMES = int(4 * FRAMES_PER_S)  # how much of a window may be given up to reach a pause


@dataclass(frozen=True)
class Window:
    samples: Samples
    positions: NDArray[np.int64]  # where each of its frames lies in the record
    voiced: NDArray[np.bool_]


@dataclass(frozen=True)
class Cut:
    """A window, or a progress mark if there is none, and the scan as it stands after it."""

    window: Window | None
    scan: Scan


class WindowCutter:
    def __init__(self, detector: VoiceDetector, max_wait_s: float, scan: Scan | None = None) -> None:
        self._detector = detector
        self._max_wait = int(max_wait_s * FRAMES_PER_S)
        self.scan = scan or Scan()
        self._buffer = bytearray()  # the audio from `scan.start` on

    @property
    def received(self) -> int:
        return self.scan.start + len(self._buffer) // 2

    def push(self, audio: Audio) -> Iterator[Cut]:
        """The audio must not start after `received`. What came before is skipped."""
        samples = audio.samples[self.received - audio.position :]
        for at in range(0, len(samples), BLOCK):
            self._buffer += samples[at : at + BLOCK].tobytes()
            while self.received >= self.scan.position + BLOCK:
                self._detect(BLOCK)
                cuts = list(self._cut(flush=False))
                progress = not cuts and not any(self.scan.voiced) and self.scan.position % PROGRESS < BLOCK
                yield from [Cut(None, self.scan)] if progress else cuts

    def flush(self) -> Iterator[Cut]:
        """Give up all waiting speech: at a gap, at the end, or when the source stalls."""
        received = self.received
        self._buffer += bytes(2 * (-(received - self.scan.start) % FRAME))
        if self.received > self.scan.position:
            self._detect(self.received - self.scan.position)
        at_hand = self.scan.voiced[: (self.received - self.scan.start) // FRAME]  # less, if a replay fell short
        self.scan = Scan(start=self.scan.start, voiced=at_hand, memory=self.scan.memory)
        cuts = list(self._cut(flush=True))
        self.skip_to(received)
        yield from cuts[:-1]
        yield from (Cut(last.window, self.scan) for last in cuts[-1:])

    def skip_to(self, position: int) -> None:
        self.scan = Scan(start=position)
        self._buffer.clear()

    def _samples(self, first: int, count: int) -> Samples:
        return np.frombuffer(self._buffer[2 * first : 2 * (first + count)], np.int16)

    def _detect(self, count: int) -> None:
        scan = self.scan
        chances, memory = self._detector(wave(self._samples(scan.position - scan.start, count)), scan.memory)
        voiced = bytearray(scan.voiced)
        for chance in chances.tolist():
            voiced.append(chance >= (OFFSET if voiced[-1:] == b"\1" else ONSET))
        self.scan = Scan(start=scan.start, voiced=bytes(voiced), memory=memory)

    def _cut(self, flush: bool) -> Iterator[Cut]:
        while True:
            first_voiced = self.scan.voiced.find(1)
            self._drop(max((len(self.scan.voiced) if first_voiced < 0 else first_voiced) - LEAD, 0))
            if first_voiced < 0:
                return
            voiced = np.frombuffer(self.scan.voiced, bool)
            kept = np.convolve(voiced, np.ones(LEAD + TAIL + 1))[LEAD:-TAIL] > 0
            full = kept.sum() > WINDOW_FRAMES
            if not (full or flush or len(voiced) >= self._max_wait):
                return
            frames = self._samples(0, len(voiced) * FRAME).reshape(-1, FRAME)
            stop = len(voiced) if flush and not full else _best_pause(frames, voiced, kept)
            chosen = np.flatnonzero(kept[:stop])
            window = Window(frames[chosen].ravel(), self.scan.start + FRAME * chosen, voiced[chosen])
            self._drop(stop)
            yield Cut(window if window.voiced.any() else None, self.scan)

    def _drop(self, frames: int) -> None:
        if frames:
            scan = self.scan
            self.scan = Scan(start=scan.start + frames * FRAME, voiced=scan.voiced[frames:], memory=scan.memory)
            del self._buffer[: 2 * frames * FRAME]


def _best_pause(frames: Samples, voiced: NDArray[np.bool_], kept: NDArray[np.bool_]) -> int:
    """The frame to cut after: the middle of a long pause if there is one near the limit, else a quiet spot."""
    filled = np.cumsum(kept)
    limit = min(filled[-1], WINDOW_FRAMES)
    loudness = np.log(np.abs(wave(frames)).mean(axis=1) + 1 / RATE)
    silence = np.convolve(~voiced, np.bartlett(21) / 10)[10:-10]
    quiet = -np.convolve(np.pad(loudness, 2, mode="edge"), np.ones(5) / 5, "valid")
    merit = 2 * ~voiced + silence + 0.05 * quiet - 0.5 * (limit - filled) / SEARCH_FRAMES
    return int(np.where((filled <= limit) & (filled >= limit - SEARCH_FRAMES), merit, -np.inf).argmax()) + 1
