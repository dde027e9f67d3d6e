"""Keeps a live source's packets, unchanged, on the record's clock.

A recording is a folder of Matroska parts of about a minute. Each is named for the millisecond of the record at which
it begins, so finding a moment costs the same in any hour.
"""

import logging
from collections import deque
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self, TypeAlias

import av
from av.container import OutputContainer
from av.stream import Stream

from highlight_model.errors import InputError, summary
from stream_worker.sources.clock import Clock

PART_S = 60.0
SKEW_S = 5.0  # a packet further than this from the audio is on a clock that the audio has not reached yet
HELD_PACKETS = 500

Packet: TypeAlias = "av.Packet[Any]"

log = logging.getLogger(__name__)


def parts(folder: Path) -> list[tuple[float, Path]]:
    """Each part, after the record time of its zero."""
    return sorted((int(file.stem) / 1000, file) for file in folder.glob("*.mkv") if file.stem.isdigit())


class Recorder:
    """One that fails, on a full disk for instance, tries again a part later. The record goes on without it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: deque[Packet] = deque(maxlen=HELD_PACKETS)
        self._part: OutputContainer | None = None
        self._streams: dict[int, Stream] = {}
        self._last_dts: dict[int, int] = {}
        self._zero_s = self._retry_s = 0.0
        self._epoch: tuple[object, float] | None = None

    def check_free(self) -> None:
        if parts(self.folder):
            raise InputError(f"{self.folder} holds a recording already; name another folder")

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._close_part()

    def _close_part(self) -> None:
        part, self._part = self._part, None
        if part:
            with suppress(av.FFmpegError):  # its packets have been written, and it plays without its index
                part.close()

    def __call__(self, packet: Packet, clock: Clock) -> None:
        if packet.pts is None or packet.time_base is None or clock.shift_s is None or clock.now_s < self._retry_s:
            return
        try:
            self._take(packet, clock.now_s, clock.shift_s)
        except (av.FFmpegError, ValueError) as error:
            log.error("the recording in %s has a hole from %.0f s: %s", self.folder, clock.now_s, summary(error))
            self._retry_s = clock.now_s + PART_S
            self._held.clear()
            self._close_part()

    def _take(self, packet: Packet, now_s: float, shift_s: float) -> None:
        if self._held and self._held[0].stream.container is not packet.stream.container:
            self._held.clear()
        self._held.append(packet)
        if packet.stream.type != "audio":
            return
        for _ in range(len(self._held)):
            held = self._held.popleft()
            at_s = float((held.pts or 0) * (held.time_base or 0)) + shift_s
            if abs(at_s - now_s) <= SKEW_S:
                self._write(held, at_s, shift_s)
            elif held.stream.type == "video":
                self._held.append(held)

    def _write(self, packet: Packet, at_s: float, shift_s: float) -> None:
        source = packet.stream.container
        streams = [stream for stream in source.streams if stream.discard != av.stream.Discard.all]
        cuttable = packet.is_keyframe and (packet.stream.type == "video" or len(streams) == 1)
        if self._part is None or self._epoch != (source, shift_s) or (cuttable and at_s - self._zero_s >= PART_S):
            self._close_part()
            self._epoch, self._zero_s = (source, shift_s), max(round(at_s - SKEW_S, 3), 0)
            options = {"flush_packets": "1", "cluster_time_limit": "500", "avoid_negative_ts": "disabled"}
            self._part = av.open(f"file:{self.folder}/{round(1000 * self._zero_s):012}.mkv", "w", options=options)
            self._streams = {
                stream.index: self._part.add_stream_from_template(stream, opaque=True) for stream in streams
            }
            self._last_dts = {}
        index, ticks = packet.stream.index, round((shift_s - self._zero_s) / (packet.time_base or Fraction(1)))
        packet.pts = (packet.pts or 0) + ticks
        packet.dts = packet.pts if packet.dts is None else packet.dts + ticks
        if packet.pts >= 0 and packet.dts > self._last_dts.get(index, packet.dts - 1):
            self._last_dts[index], packet.stream = packet.dts, self._streams[index]
            self._part.mux(packet)
