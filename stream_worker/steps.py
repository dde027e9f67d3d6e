"""The messages between the two stages. Events depend on these alone, never on when they arrive."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from highlight_model.utterance import Utterance
from stream_worker.settings import RecordOptions


class _Step(BaseModel):
    index: int  # from 0, without holes
    position: float  # seconds of the record that had been heard


class Start(_Step):
    kind: Literal["start"] = "start"
    options: RecordOptions
    previous: str | None = None  # the record that this one continues


class Heard(_Step):
    """One window's utterances. With none, it is a progress mark."""

    kind: Literal["heard"] = "heard"
    through: float  # no later step brings speech from before this time
    utterances: list[Utterance] = []


class Gap(_Step):
    """The audio from `start` to `position` never arrived."""

    kind: Literal["gap"] = "gap"
    start: float


class End(_Step):
    kind: Literal["end"] = "end"
    reason: str


class Failure(_Step):
    kind: Literal["failure"] = "failure"
    reason: str


Step = Start | Heard | Gap | End | Failure
STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
