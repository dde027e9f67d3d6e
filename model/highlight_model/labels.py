"""Labelled transcripts: JSON Lines, one record a line, optionally gzipped."""

import gzip
import re
import zlib
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, ValidationError, model_validator

from highlight_model.errors import InputError, summary
from highlight_model.utterance import PATTERN_SIZE, Utterance

WORDS_PER_MINUTE = 160
CHINESE_CHARACTERS_PER_MINUTE = 280
ADVERT_TITLE = re.compile(r"\b(ads?|advert\w*|sponsor\w*)\b", re.IGNORECASE)

_T = TypeVar("_T")


class Line(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", coerce_numbers_to_str=True)

    text: str
    speaker: str | None = None
    start: FiniteFloat | None = None
    end: FiniteFloat | None = None
    pattern: bytes | None = Field(None, min_length=PATTERN_SIZE, max_length=PATTERN_SIZE)


class Segment(BaseModel):
    first: NonNegativeInt
    last: NonNegativeInt  # inclusive
    level: int = 1  # 1 is the coarsest
    title: str | None = None
    highlight: bool | None = None  # None where it is not known

    @property
    def advert(self) -> bool:
        return self.highlight is False and bool(ADVERT_TITLE.search(self.title or ""))


class LabelledRecord(BaseModel):
    id: str
    source: str = "default"
    language: str = "en"
    split: str = "train"
    timed: bool = True
    topic_boundaries: bool = True  # False where only filler is marked
    utterances: list[Line] = Field(min_length=1)
    segments: list[Segment] = []  # utterances in none are unlabelled
    salient: list[NonNegativeInt] = []
    salient_kind: Literal["summary", "teaser"] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.utterances)
        for segment in self.segments:
            if not segment.first <= segment.last < count:
                raise ValueError(f"segment {segment.first}-{segment.last} does not fit {count} utterances")
        if any(index >= count for index in self.salient):
            raise ValueError(f"a salient index does not fit {count} utterances")
        if self.timed and any(line.start is None or line.end is None for line in self.utterances):
            raise ValueError('an utterance has no start or end; give both, or set "timed": false')
        return self

    @cached_property
    def transcript(self) -> list[Utterance]:
        """With times. Where people overlap, the next start ends an utterance."""
        lines = self.utterances
        if self.timed:
            starts = [line.start or 0.0 for line in lines]
            limits = [*starts[1:], float("inf")]
            times = [(a, min(line.end or 0.0, b)) for line, a, b in zip(lines, starts, limits, strict=False)]
        else:
            times = list(pairwise(accumulate(map(self._reading_seconds, lines), initial=0.0)))
        return [
            Utterance(
                start=start, end=end, text=line.text, speaker=line.speaker, language=self.language, pattern=line.pattern
            )
            for line, (start, end) in zip(lines, times, strict=True)
        ]

    @cached_property
    def leaves(self) -> list[Segment]:
        """The segments that are not divided further, in order."""
        ordered = sorted(self.segments, key=lambda segment: (segment.first, segment.level))
        return [
            segment
            for segment, following in zip(ordered, [*ordered[1:], None], strict=False)
            if not (following and following.level > segment.level and following.first <= segment.last)
        ]

    def seconds(self, segment: Segment) -> tuple[float, float]:
        return self.transcript[segment.first].start, self.transcript[segment.last].end

    def _reading_seconds(self, line: Line) -> float:
        if self.language == "zh":
            return 60 * (len(line.text) / CHINESE_CHARACTERS_PER_MINUTE)
        return 60 * (len(line.text.split()) / WORDS_PER_MINUTE)


def read_lines(path: Path, parse: Callable[[str], _T]) -> list[_T]:
    """Errors name the line."""
    parsed = []
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    parsed += [parse(line)] if line.strip() else []
                except ValidationError as error:
                    raise InputError(f"{path}, line {number}: {summary(error)}") from error
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {summary(error)}") from error
    return parsed


def read_labels(path: Path, split: str | None = None) -> list[LabelledRecord]:
    return [record for record in read_lines(path, LabelledRecord.model_validate_json) if split in (None, record.split)]
