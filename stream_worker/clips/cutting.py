"""Cuts one stretch of media, exact to the frame.

Both streams are decoded from the keyframe before the cut and encoded anew, so a clip does not depend on where the
keyframes lie. Seeking makes the cost the same in any hour.
"""

import heapq
import math
import uuid
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, dropwhile, repeat
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard
from av.video.frame import PictureType

from highlight_model.errors import InputError, summary
from stream_worker.sources.recording import SKEW_S, parts
from stream_worker.sources.streams import moving_picture, open_file, sound

AUDIO_RATE = 48_000
COMPACT = {"preset": "veryfast", "crf": "21"}
HURRIED = {"preset": "ultrafast", "crf": "23"}  # half the time, and twice the size
PRE_ROLL_S = 0.5  # audio codecs need some run-up
JITTER = AUDIO_RATE // 20  # samples; timestamps this close to the running count are taken to agree with it


class Media:
    """A file, or the parts of a recording. A linked record begins `origin_s` into it."""

    def __init__(self, path: Path, origin_s: float = 0.0) -> None:
        if not path.exists() or (path.is_dir() and not parts(path)):
            raise InputError(f"the record's media is not at {path}; name it with --media")
        self._path, self.origin_s = path, origin_s
        try:
            with open_file(parts(path)[0][1] if path.is_dir() else path) as container:
                video, audio = moving_picture(container), sound(container)
                if not audio:
                    raise InputError(f"{path} has no audio")
                self.picture = video and Picture(video, next(_intact(container, video), None))
                self.layout = "mono" if audio.layout.nb_channels == 1 else "stereo"
        except av.FFmpegError as error:
            raise InputError(f"cannot read {path}: {summary(error)}") from error

    @property
    def suffix(self) -> str:
        return ".mp4" if self.picture else ".m4a"

    def frames(self, kind: str, start_s: float, end_s: float) -> Iterator[tuple[float, Any]]:
        """With their times in the media, from at or before the start to just past the end."""
        files: list[tuple[float | None, Path]] = [(None, self._path)]
        if self._path.is_dir():
            listed = parts(self._path)
            nexts = [*(zero_s for zero_s, _ in listed[1:]), math.inf]
            files = [
                p for p, next_s in zip(listed, nexts, strict=True) if p[0] < end_s and next_s + 2 * SKEW_S > start_s
            ]
        for zero_s, file in files:
            with suppress(av.EOFError), open_file(file) as container:  # the newest part may have only just begun
                stream = moving_picture(container) if kind == "video" else sound(container)
                shift_s = -(container.start_time or 0) / av.time_base if zero_s is None else zero_s
                for frame in _decoded(container, stream, start_s - shift_s, zero_s is None) if stream else ():
                    yield (at_s := frame.time + shift_s), frame
                    if at_s >= end_s:
                        return


class Picture:
    def __init__(self, video: av.VideoStream, first: av.VideoFrame | None) -> None:
        self.rotation = first.rotation if first else 0  # a phone stores its video lying down
        self.rate = min(video.guessed_rate or Fraction(25), Fraction(120))
        self.width, self.height = video.codec_context.width // 2 * 2, video.codec_context.height // 2 * 2
        self.aspect = video.sample_aspect_ratio


def cut(media: Media, start_s: float, end_s: float, file: Path, hurried: bool = False) -> tuple[float, float]:
    """Gives the record times that the clip really covers: on frames, and no further than the media goes."""
    picture, start_s, end_s = media.picture, max(start_s + media.origin_s, 0), end_s + media.origin_s
    if picture:
        start_s = float(math.floor(start_s * picture.rate + 1e-6) / picture.rate)
        end_s = float(math.ceil(end_s * picture.rate - 1e-6) / picture.rate)
    draft = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with av.open(f"file:{draft}", "w", "mp4", options={"movflags": "+faststart"}) as clip:
            video = picture and clip.add_stream("libx264", picture.rate, dict(HURRIED if hurried else COMPACT))
            audio = clip.add_stream("aac", AUDIO_RATE, {"aac_coder": "fast"}, layout=media.layout)
            streams: list[tuple[Any, Iterator[Any]]] = [(audio, _sound(media, start_s, end_s))]
            if video and picture:
                video.width, video.height, video.pix_fmt = picture.width, picture.height, "yuv420p"
                video.codec_context.sample_aspect_ratio = picture.aspect or Fraction(1)
                video.thread_type = "AUTO"
                video.set_display_rotation(picture.rotation)
                streams.append((video, _pictures(media, picture, start_s, end_s)))
            length_s = 0.0
            tagged = (zip(repeat(stream), frames) for stream, frames in streams)
            for stream, frame in heapq.merge(*tagged, key=lambda pair: pair[1].time):
                clip.mux(stream.encode(frame))
                length_s = max(length_s, frame.time + (frame.samples / AUDIO_RATE if stream is audio else 0))
            if not length_s:
                raise InputError(f"the media has nothing from {start_s:.0f} to {end_s:.0f} s")
            for stream, _ in streams:
                clip.mux(stream.encode(None))
        draft.replace(file)
    except av.FFmpegError as error:
        raise InputError(f"cannot cut {file}: {summary(error)}") from error
    finally:
        draft.unlink(missing_ok=True)
    return start_s - media.origin_s, start_s - media.origin_s + length_s


def _decoded(container: InputContainer, stream: Any, from_s: float, seek: bool) -> Iterator[Any]:
    """Frames from at or before that time. Some formats seek past it, or between keyframes: then go further back."""
    stream.thread_type = "AUTO"
    for other in container.streams:
        other.discard = Discard.default if other is stream else Discard.all
    origin_s, back_s = (container.start_time or 0) / av.time_base, PRE_ROLL_S
    while True:
        if seek and (from_s - back_s > origin_s or back_s > PRE_ROLL_S):
            container.seek(int(max(from_s - back_s, origin_s - 1) * av.time_base))
        frames = _intact(container, stream, from_s - back_s)
        first = next(frames, None)
        if not seek or from_s - back_s <= origin_s or (first and first.time <= from_s):
            yield from chain([first] if first else [], frames)
            return
        back_s *= 4


def _intact(container: InputContainer, stream: Any, from_s: float = -math.inf) -> Iterator[Any]:
    """From the last keyframe before that time. A recording's newest part has no index by which to seek."""
    packets, run_up = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream)), list[Any]()
    for packet in packets:
        early = packet.pts is not None and packet.pts * packet.time_base <= from_s
        if early and packet.is_keyframe:
            run_up.clear()
        run_up.append(packet)
        if not early:
            break
    for packet in chain(run_up, packets):
        with suppress(av.InvalidDataError):
            yield from (frame for frame in packet.decode() if frame.pts is not None)


def _pictures(media: Media, picture: Picture, start_s: float, end_s: float) -> Iterator[av.VideoFrame]:
    """At a constant rate: for each tick, the frame that was on screen."""
    count, number, shown = round((end_s - start_s) * picture.rate), 0, None
    for at_s, frame in chain(media.frames("video", start_s, end_s), [(None, None)]):
        due = number + 1 if at_s is None else math.ceil((at_s - start_s) * picture.rate - 0.5)
        shown = shown or frame
        while shown and number < min(due, count):
            output = shown.reformat(picture.width, picture.height, "yuv420p")
            output.pts, output.time_base, output.pict_type = number, 1 / picture.rate, PictureType.NONE
            yield output
            number += 1
        shown = frame


def _sound(media: Media, start_s: float, end_s: float) -> Iterator[av.AudioFrame]:
    """Exact to the sample, with silence where the media has a gap."""
    total, written, position = round((end_s - start_s) * AUDIO_RATE), 0, None
    resamplers: dict[object, av.AudioResampler] = {}
    for at_s, frame in media.frames("audio", start_s, end_s):
        stamped = round((at_s - start_s) * AUDIO_RATE)
        position = stamped if position is None or abs(stamped - position) > JITTER else position
        form, frame.pts = (frame.format.name, frame.layout.name, frame.rate), None
        if form not in resamplers:
            resamplers[form] = av.AudioResampler("fltp", media.layout, AUDIO_RATE)
        for piece in resamplers[form].resample(frame):
            samples = np.pad(piece.to_ndarray(), ((0, 0), (max(min(position, total) - written, 0), 0)))
            samples = samples[:, max(written - position, 0) :][:, : total - written]
            position += piece.samples
            if samples.size:
                output = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", media.layout)
                output.sample_rate, output.time_base, output.pts = AUDIO_RATE, Fraction(1, AUDIO_RATE), written
                written += output.samples
                yield output
