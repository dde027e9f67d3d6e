"""What the model finds, and what a user may ask of it. Times are seconds from the record's start."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LONGEST_S = 4 * 3600.0
MOMENT_S = (15.0, 60.0)
NAMED_IN_CHAPTER = 3
PAUSE_S = 30.0  # a silence this long ends a highlight


class Search(BaseModel):
    """The settings of a decode."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    min_length: float = Field(20.0, ge=0, le=LONGEST_S, description="Shortest highlight, in seconds.")
    max_length: float = Field(1200.0, gt=0, le=LONGEST_S, description="Longest highlight, in seconds.")
    max_delay: float = Field(
        36.0, ge=0, le=600, description="Seconds of later speech to hear before a live decision is forced."
    )
    expected_length: float | None = Field(
        None, gt=0, description="Seconds that a live show will last, to size its highlights. A file's is known."
    )
    min_interest: float = Field(0.0, ge=0, le=1, description="Leave out highlights of less interest (0 to 1).")
    top: int | None = Field(None, ge=1, description="Keep this many highlights, by interest, in the final result.")
    adverts: Literal["drop", "keep"] = Field("drop", description="Whether an advert can be a highlight.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_length >= self.max_length:
            raise ValueError(f"min_length ({self.min_length:g}) must be below max_length ({self.max_length:g})")
        return self


class Moment(BaseModel):
    """The best 15 to 60 seconds of a highlight, on sentence edges."""

    start: float
    end: float
    text: str


class Opening(BaseModel):
    """A highlight that is under way."""

    id: str
    start: float
    title: str
    aired_start: datetime | None = None


class Passage(BaseModel):
    id: str
    start: float
    end: float
    score: float  # confidence, 0 to 1
    title: str
    keywords: list[str]
    aired_start: datetime | None = None
    aired_end: datetime | None = None


class Highlight(Passage):
    interest: float  # 0 to 1; about a tenth of highlights reach 0.9
    speakers: list[str]
    moment: Moment
    status: Literal["confirmed", "adjusted", "added"] | None = None  # in a final result, against the live pass
    review: Literal["accepted", "rejected"] | None = None  # an editor's verdict; never set in an event


class Chapter(Passage):
    highlights: list[str]  # their ids; none in a chapter of filler


def chapter_contents(highlights: Sequence[Highlight]) -> dict[str, Any]:
    """The fields of a chapter that follow from its highlights. Its title names the longest of them, in order."""
    ids = [highlight.id for highlight in highlights]
    if len(highlights) == 1:
        return {"highlights": ids, "title": highlights[0].title, "keywords": highlights[0].keywords}
    named = sorted(sorted(highlights, key=lambda h: h.start - h.end)[:NAMED_IN_CHAPTER], key=lambda h: h.start)
    subjects = (h.title if h.review else re.split(", |、", h.title)[0] for h in named)  # an editor's title stays whole
    keywords = dict.fromkeys(keyword for h in named for keyword in h.keywords[:2])
    return {"highlights": ids, "title": " / ".join(dict.fromkeys(subjects)), "keywords": list(keywords)}
