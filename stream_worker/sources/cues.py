"""Reads SRT, WebVTT, Whisper JSON and our own JSON Lines as they are: timed pieces of text."""

import html
import unicodedata
from pathlib import Path
from typing import Annotated

import regex
import srt
import webvtt
from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field

from highlight_model.errors import InputError, summary

MAX_BYTES = 100_000_000
MAX_TIME_S = 31 * 24 * 3600

_TIMES_LINE = regex.compile(r"^[ \t]*\d+:\d[\d:.,]* *-+ ?>", regex.MULTILINE)
_MARKUP = regex.compile(r"</?(?:[ibus]|font)\b[^<>]{0,200}>|\{\\[^{}]{0,200}\}", regex.IGNORECASE)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class Cue(BaseModel):
    start: float = Field(ge=0, le=MAX_TIME_S)
    end: float = Field(ge=0, le=MAX_TIME_S)
    text: Annotated[str, AfterValidator(_composed)]
    speaker: str | None = Field(None, max_length=200, coerce_numbers_to_str=True)
    language: str | None = None


class _WhisperCppSegment(BaseModel):
    start_ms: float = Field(validation_alias=AliasPath("offsets", "from"))
    end_ms: float = Field(validation_alias=AliasPath("offsets", "to"))
    text: str


class _WhisperJson(BaseModel):
    segments: list[Cue] | None = None
    transcription: list[_WhisperCppSegment] | None = None
    language: str | None = Field(None, validation_alias=AliasChoices("language", AliasPath("result", "language")))

    def cues(self) -> list[Cue]:
        if self.segments is None and self.transcription is None:
            raise ValueError('it has no "segments", as Whisper writes them')
        others = [Cue(start=s.start_ms / 1000, end=s.end_ms / 1000, text=s.text) for s in self.transcription or []]
        return [cue.model_copy(update={"language": self.language}) for cue in self.segments or others]


def read_cues(path: Path) -> list[Cue]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"a transcript is limited to {MAX_BYTES // 1_000_000} MB")
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        cues = _cues(text, path.suffix.lower())
    except UnicodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from error
    except srt.SRTParseError as error:
        line = text.count("\n", 0, error.expected_start) + 1
        raise InputError(f"cannot read {path}: no subtitle at line {line}: {error.unmatched_content[:40]!r}") from error
    except (
        OSError,
        ValueError,
        OverflowError,
        webvtt.errors.MalformedFileError,
        webvtt.errors.MalformedCaptionError,
    ) as error:
        raise InputError(f"cannot read {path}: {summary(error)}") from error
    if backwards := next((cue for cue in cues if cue.end < cue.start), None):
        raise InputError(f"cannot read {path}: the cue at {backwards.start:g} s ends before it starts")
    return sorted(cues, key=lambda cue: cue.start)


def _cues(text: str, suffix: str) -> list[Cue]:
    if not text.strip():
        raise ValueError("it is empty")
    if suffix == ".json":
        return _WhisperJson.model_validate_json(text).cues()
    if suffix == ".jsonl":
        return [Cue.model_validate_json(line) for line in text.split("\n") if line.strip()]
    cues = _subrip(text) if suffix == ".srt" else _webvtt(text)
    if len(cues) < len(_TIMES_LINE.findall(text)):  # the readers pass over such a cue, or take it for text
        raise ValueError("a cue's times are not in the form 00:00:01.000 --> 00:00:02.000")
    return cues


def _subrip(text: str) -> list[Cue]:
    return [
        Cue(start=cue.start.total_seconds(), end=cue.end.total_seconds(), text=_MARKUP.sub("", cue.content))
        for cue in srt.parse(text)
    ]


def _webvtt(text: str) -> list[Cue]:
    cues, shown = [], None
    for cue in webvtt.from_string(text.lstrip()).captions:
        lines = [line.strip() for line in html.unescape(cue.text).splitlines() if line.strip()]
        rolled = lines[:1] == [shown] and (len(lines) > 1 or cue.duration < 0.05)  # captions that scroll up
        start, end = cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000
        cues.append(Cue(start=start, end=end, text="\n".join(lines[rolled:]), speaker=cue.voice))
        shown = lines[-1] if lines else shown
    return cues
