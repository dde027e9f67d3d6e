"""Chapter lists as people publish them: YouTube text, WebVTT, Podcasting 2.0 and Audacity labels."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from highlight_model.errors import InputError, summary
from highlight_model.labels import ADVERT_TITLE
from stream_worker.sources.cues import read_cues

FILLER_TITLE = re.compile(
    r"\W*(intro(ductions?)?|outro|welcome|greetings?|opening|closing|housekeeping|break|intermission|goodbyes?|"
    r"wrap(ping)?[- ]up|credits|starting soon|开场白?|结束语?|广告|休息)\W*",
    re.IGNORECASE,
)
_TIME = r"(?:\d+:)?\d+:\d\d(?:[.,]\d+)?"
_TIME_FIRST = re.compile(rf"(?:\d+[.)] )?\W*({_TIME})(?:\s*[-–]\s*{_TIME})?[\])]?[\s:|–—-]*(.*)")
_TIME_LAST = re.compile(rf"(.*?)[\s:|–—(\[-]+({_TIME})[\])]?")
_AUDACITY = re.compile(r"(\d+[.,]?\d*)\t(\d+[.,]?\d*)(?:\t(.*))?")


def _seconds(time: Any) -> Any:
    if not isinstance(time, str):
        return time
    return sum(float(part) * 60**place for place, part in enumerate(reversed(time.replace(",", ".").split(":"))))


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]


class Mark(BaseModel):
    """A stretch of a recording, by its times."""

    start: Seconds
    end: Seconds = math.inf
    title: str | None = None
    highlight: bool = True

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"the stretch at {self.start:g} s ends before it starts")
        return self


class _PodcastChapter(BaseModel):
    start: float = Field(alias="startTime")
    end: float = Field(math.inf, alias="endTime")
    title: str | None = None
    toc: bool = True


class _Podcast(BaseModel):
    chapters: list[_PodcastChapter]


def read_chapters(path: Path) -> list[Mark]:
    """In order. A chapter without an end lasts until the next. One called Intro, Sponsor or the like is filler."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".json":
            marks = [Mark(**c.model_dump()) for c in _Podcast.model_validate_json(text).chapters if c.toc]
        elif path.suffix.lower() in (".vtt", ".srt"):
            marks = [Mark(start=cue.start, end=cue.end, title=cue.text) for cue in read_cues(path)]
        else:
            marks = [mark for line in text.splitlines() if (mark := _line(line.strip()))]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the chapters in {path}: {summary(error)}") from error
    if not marks:
        raise InputError(f"{path} has no chapters; a line should look like `12:30 Title`")
    marks.sort(key=lambda mark: mark.start)
    for mark, following in zip(marks, [*(mark.start for mark in marks[1:]), math.inf], strict=True):
        mark.end = min(mark.end, following)
        mark.highlight = not (FILLER_TITLE.fullmatch(mark.title or "?") or ADVERT_TITLE.match(mark.title or ""))
    return marks


def _line(line: str) -> Mark | None:
    """None for the other lines of a description."""
    if label := _AUDACITY.fullmatch(line):
        ends = {} if label[1] == label[2] else {"end": label[2]}
        return Mark.model_validate({"start": label[1], "title": label[3], **ends})
    if first := _TIME_FIRST.fullmatch(line):
        return Mark.model_validate({"start": first[1], "title": first[2]})
    last = _TIME_LAST.fullmatch(line[:300])
    return last and Mark.model_validate({"start": last[2], "title": last[1]})
