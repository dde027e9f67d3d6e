"""One sentence of speech: the unit that everything here reads."""

from pydantic import BaseModel, ConfigDict

TEXT_WIDTH = 384  # of a sentence vector
PATTERN_BANDS = 16
PATTERN_STEPS = 8
PATTERN_SIZE = PATTERN_BANDS * PATTERN_STEPS


class Utterance(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    start: float  # seconds from the record's start
    end: float
    text: str
    speaker: str | None = None
    language: str | None = None
    pattern: bytes | None = None  # mel levels, PATTERN_BANDS x PATTERN_STEPS, in half decibels above -100
