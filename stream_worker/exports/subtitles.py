"""SRT and WebVTT."""

import html
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

import srt
import webvtt

from highlight_model.utterance import Utterance
from stream_worker.exports.times import timestamp


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str | None = None


def cues(utterances: Iterable[Utterance], start: float = 0.0, end: float = float("inf")) -> list[Cue]:
    """Those heard between the two times, counted from the first."""
    return [
        Cue(max(u.start - start, 0), min(u.end, end) - start, " ".join(u.text.split()), u.speaker)
        for u in utterances
        if (u.end > start and u.start < end) or start <= u.start == u.end < end
    ]


def subrip(lines: Iterable[Cue]) -> str:
    """SRT has no escapes, so the characters that players read as markup are swapped for look-alikes."""
    plain = str.maketrans("<>{}\\", "‹›｛｝＼")
    subtitles = [
        srt.Subtitle(
            number,
            timedelta(seconds=round(cue.start, 3)),
            timedelta(seconds=round(cue.end, 3)),
            cue.text.translate(plain),
        )
        for number, cue in enumerate(lines, 1)
    ]
    return str(srt.compose(subtitles, reindex=False))


def vtt(lines: Iterable[Cue]) -> str:
    captions = []
    for cue in lines:
        voice = f"<v {html.escape(' '.join(cue.speaker.split()), quote=False)}>" if cue.speaker else ""
        captions.append(
            webvtt.Caption(timestamp(cue.start), timestamp(cue.end), voice + html.escape(cue.text, quote=False))
        )
    return str(webvtt.WebVTT(captions=captions).content)
