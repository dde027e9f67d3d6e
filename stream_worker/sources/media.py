"""Decodes a file or a stream to audio on the record's clock, through damage and dropped connections."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Protocol, cast

import av
import numpy as np
from av.container import InputContainer

from highlight_model.errors import InputError, summary
from stream_worker.audio import RATE, Audio
from stream_worker.settings import Settings
from stream_worker.sources.address import Address
from stream_worker.sources.clock import SLACK_S, Clock
from stream_worker.sources.recording import Packet
from stream_worker.sources.streams import moving_picture, sound

CHUNK = RATE  # samples
PATCH_S = 0.5  # a shorter hole, such as one damaged frame, is filled with silence and is not a gap
OPENING_PACKETS = 40

log = logging.getLogger(__name__)


class _Replay(Exception):
    """A server that states no length has sent the same bytes again: this was a file, and it is over."""


class Tap(Protocol):
    def __call__(self, packet: Packet, clock: Clock) -> None: ...


class MediaReader:
    def __init__(self, address: Address, settings: Settings) -> None:
        """Connects at once, so that a wrong source fails before anything else is done."""
        self.address, self._settings = address, settings
        self.reason = "the source ended"  # why, once `read` has returned
        self.stopping = threading.Event()
        try:
            self._container = self._open(None)
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"cannot read {address}: {summary(error)}") from None
        container = self._container
        self.live = not address.file and not _finite(container)
        self.duration_s = None if self.live or not container.duration else container.duration / av.time_base
        self._start_s = (container.start_time or 0) / av.time_base
        self._heard_at = time.monotonic()
        self._damaged = 0
        self._opening: set[bytes] | None = None  # the first packets of the last connection
        self._back_s = 0.0  # how much audio a new connection may still be repeating

    def started_at(self) -> datetime | None:
        """The air time of the first sample: by the playlist, or else now for a live stream."""
        now = datetime.now(UTC) if self.live and self.address.remote else None
        if self.address.remote and self._container.format.name == "hls":
            return self.address.aired_at(self._start_s, self._settings.source_timeout) or now
        return now

    def read(self, start_s: float = 0.0, tap: Tap | None = None) -> Iterator[Audio]:
        """Chunks of about a second. A jump in position is a gap. `start_s` is where the source joins the record."""
        position, pending = round(start_s * RATE), bytearray()
        for audio in self._connections(Clock(start_s, start_s - self._start_s), tap):
            hole = audio.position - position - len(pending) // 2 if audio else 0
            if pending and (audio is None or hole >= PATCH_S * RATE or len(pending) >= 2 * CHUNK):
                yield Audio(position, np.frombuffer(pending, np.int16))
                position, pending = position + len(pending) // 2, bytearray()
            if audio:
                if hole >= PATCH_S * RATE:
                    position, hole = position + hole, 0
                pending += bytes(2 * max(hole, 0)) + audio.samples[max(-hole, 0) :].tobytes()
        if self._damaged:
            self.reason += f"; {self._damaged} damaged frames were skipped"
        if self.reason != "the source ended" and not self.stopping.is_set():
            if not self.live and position == round(start_s * RATE):
                raise InputError(f"cannot decode any audio of {self.address}: {self.reason}")
            log.warning("%s: %s", self.address, self.reason)

    def _open(self, wait_s: float | None) -> InputContainer:
        container = self.address.open(self._settings.source_timeout, wait_s)
        if not sound(container):
            with container:
                raise InputError(
                    f"{self.address} has no audio" + " that FFmpeg decodes" * bool(container.streams.audio)
                )
        return container

    def _connections(self, clock: Clock, tap: Tap | None) -> Iterator[Audio | None]:
        """None follows each connection."""
        start_s = clock.now_s
        while True:
            problem, before_s = None, clock.now_s
            with self._container as container:
                finite, playlist = _finite(container), container.format.name == "hls"
                try:
                    yield from self._decode(container, clock, tap)
                except _Replay:
                    return
                except (av.FFmpegError, OSError) as error:
                    problem = summary(error)
            yield None
            if self.stopping.is_set():
                return
            if not self.address.remote or (finite and (not problem or clock.now_s == before_s)):
                missing_s = (self.duration_s or 0) - (clock.now_s - start_s)
                if problem or missing_s > max(2, 0.02 * clock.now_s):
                    self.reason = f"the source was cut short at {clock.now_s:.0f} s" + f" ({problem})" * bool(problem)
                return
            cause = problem or "it closed the connection"
            if problem or not playlist:  # a playlist has probably just ended, which only opening it again can tell
                log.warning("%s dropped (%s); trying again", self.address, cause)
            if not self._reconnect(cause):
                return

    def _reconnect(self, problem: str) -> bool:
        dropped_at = min(time.monotonic(), self._heard_at + self._settings.source_timeout)
        deadline, delay_s = dropped_at + self._settings.reconnect, 0.25
        while not self.stopping.wait(delay_s):
            try:
                if (left_s := deadline - time.monotonic()) > 0:
                    self._container = self._open(left_s)
                    return True
                self.reason = f"the source did not come back within {self._settings.reconnect:g} s ({problem})"
                return False
            except (av.FFmpegError, OSError, InputError):
                delay_s = min(2 * delay_s, 4)
        return False

    def _decode(self, container: InputContainer, clock: Clock, tap: Tap | None) -> Iterator[Audio]:
        stream = sound(container)
        wanted = list(filter(None, [stream, tap and moving_picture(container)]))
        for other in container.streams:
            if other not in wanted:
                other.discard = av.stream.Discard.all
        packets = container.demux(wanted)
        first = list(islice(packets, OPENING_PACKETS))
        opening, rejoining = {bytes(packet) for packet in first}, self._opening is not None
        if opening == self._opening and len(opening) > 3 and not (_finite(container) or _splices(container)):
            raise _Replay
        self._opening = opening
        resampler, form = None, None
        position, end_s = 0, math.nan  # of the resampler's output, and of its input
        for packet in chain(first, packets):
            if self.stopping.is_set():
                break
            for frame in self._frames(packet) if packet.stream is stream else ():
                at_s = self._place(container, clock, frame, rejoining)
                rejoining, length_s = False, frame.samples / frame.sample_rate
                if at_s + length_s <= clock.now_s:
                    continue
                if resampler is None or at_s != end_s or form != (frame.format.name, frame.layout.name, frame.rate):
                    yield from _resampled(resampler, None, position)
                    resampler, position = av.AudioResampler("s16", "mono", RATE), round(at_s * RATE)
                    form = frame.format.name, frame.layout.name, frame.rate
                clock.now_s = end_s = at_s + length_s
                self._heard_at, frame.pts = time.monotonic(), None
                for audio in _resampled(resampler, frame, position):
                    position = audio.end
                    yield audio
            if tap and packet.size:
                tap(packet, clock)
        yield from _resampled(resampler, None, position)

    def _frames(self, packet: Packet) -> list[av.AudioFrame]:
        try:
            return cast(list[av.AudioFrame], packet.decode())
        except av.FFmpegError:
            self._damaged += 1
            return []

    def _place(self, container: InputContainer, clock: Clock, frame: av.AudioFrame, rejoining: bool) -> float:
        away_s = time.monotonic() - self._heard_at
        splices = _splices(container)
        if rejoining and not splices and not _finite(container):  # its timestamps start again
            clock.shift_s = None
        if self.live and self.address.remote:
            self._back_s = (clock.now_s if _finite(container) else 2 * SLACK_S) if rejoining else self._back_s
            ahead_s = away_s + SLACK_S
        else:
            self._back_s = math.inf if rejoining else self._back_s
            ahead_s = SLACK_S if splices else math.inf
        at_s = clock.place(frame.time, back_s=self._back_s, ahead_s=ahead_s, else_skip_s=away_s * rejoining)
        self._back_s = self._back_s if at_s < clock.now_s else 0.0
        return at_s


def _finite(container: InputContainer) -> bool:
    return bool(container.duration and container.duration > 0)


def _splices(container: InputContainer) -> bool:
    """Whether its clock goes on from one connection to the next, and may be switched in mid-stream."""
    return container.format.name in ("hls", "dash", "mpegts")


def _resampled(resampler: av.AudioResampler | None, frame: av.AudioFrame | None, position: int) -> Iterator[Audio]:
    for piece in resampler.resample(frame) if resampler else ():
        audio = Audio(position, np.asarray(piece.to_ndarray()[0], np.int16))
        position = audio.end
        yield audio
