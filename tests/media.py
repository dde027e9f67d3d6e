"""Makes the tests' inputs: subtitles, audio and video."""

import re
from datetime import timedelta
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import srt

from highlight_model.utterance import Utterance
from stream_worker.audio import RATE
from stream_worker.settings import Settings
from stream_worker.sources.address import Address
from stream_worker.sources.media import MediaReader

SHOW = Path(__file__).parents[1] / "examples" / "show.opus"


def spoken(text, start=0.0):
    utterances = []
    for sentence in re.findall(r"[^.?!。]+[.?!。]", text):
        length = 0.36 * len(sentence.split()) if sentence.isascii() else 0.22 * len(sentence)
        utterances.append(Utterance(start=round(start, 3), end=round(start + length, 3), text=sentence.strip()))
        start += length + 0.3
    return utterances


def write_srt(path, text):
    cues = [srt.Subtitle(0, timedelta(seconds=u.start), timedelta(seconds=u.end), u.text) for u in spoken(text)]
    path.write_text(srt.compose(cues), "utf-8")
    return path


def timeline(pieces):
    """Audio pieces as one array, with zeros in the gaps."""
    pieces = list(pieces)
    whole = np.zeros(pieces[-1].end, np.int16)
    for piece in pieces:
        whole[piece.position : piece.end] = piece.samples
    return whole


def read_audio(source):
    return timeline(MediaReader(Address(str(source)), Settings()).read())


@cache
def show_audio():
    return read_audio(SHOW)


def excerpt(start_s, end_s):
    return show_audio()[int(start_s * RATE) : int(end_s * RATE)]


def counting_tone(first_s, stop_s):
    """Its pitch says which second of the source this is."""
    times = np.arange(int(first_s * RATE), int(stop_s * RATE)) / RATE
    return (8000 * np.sin(2 * np.pi * (300 + 20 * (times // 1 % 150)) * times)).astype(np.int16)


def second_heard(samples, at_s, length_s=0.2):
    piece = samples[int(at_s * RATE) : int((at_s + length_s) * RATE)]
    return round((np.abs(np.fft.rfft(piece, RATE)).argmax() - 300) / 20)


def frame_number(frame):
    """Each picture spells its number in twelve bars."""
    bars = frame.to_ndarray(format="gray")[8, 4::8]
    return sum(int(bar > 128) << place for place, bar in enumerate(bars))


def write_media(
    target,
    samples,
    *,
    fps=None,
    keyframes_s=10,
    clock_s=0,
    format=None,
    codec="aac",
    options=None,
    tick=None,
    rotation=0,
):
    """Audio, and with `fps` numbered pictures. `clock_s` is its first timestamp. `tick` is called each 0.1 s."""
    with av.open(str(target), "w", format, options=options or {}) as file:
        if fps:
            shape = {"preset": "ultrafast", "g": str(round(keyframes_s * fps)), "sc_threshold": "0", "bf": "2"}
            video = file.add_stream("libx264", fps, shape, width=96, height=32, pix_fmt="yuv420p")
            video.set_display_rotation(rotation)
        audio = None if samples is None else file.add_stream(codec, RATE, layout="mono")
        samples, number = np.zeros(RATE, np.int16) if samples is None else samples, 0
        for at in range(0, len(samples), RATE // 10):
            while fps and number / fps <= at / RATE:
                bars = np.repeat([255 * (number >> place & 1) for place in range(12)], 8).astype(np.uint8)
                picture = av.VideoFrame.from_ndarray(np.tile(bars, (32, 1)), "gray")
                picture.pts, picture.time_base = number + round(clock_s * fps), 1 / Fraction(fps)
                file.mux(video.encode(picture))
                number += 1
            if audio:
                frame = av.AudioFrame.from_ndarray(samples[None, at : at + RATE // 10], "s16", "mono")
                frame.sample_rate, frame.pts, frame.time_base = RATE, at + clock_s * RATE, Fraction(1, RATE)
                file.mux(audio.encode(frame))
            if tick:
                tick()
        for stream in file.streams:
            file.mux(stream.encode(None))
    return target
