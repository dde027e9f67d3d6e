"""The public events: CloudEvents 1.0 in structured JSON. Each type's docstring is its promise."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from highlight_model.highlights import Chapter, Highlight, Opening

MAX_EVENT_BYTES = 950_000  # under Kafka's default limit, with room for the key and headers


class Data(BaseModel):
    sequence: int = Field(description="Rises within the record. A repeat may arrive late.")
    model: str = Field(description="A hash of the highlight weights.")
    position: float = Field(description="Seconds of the record that had been heard.")
    meta: dict[str, str] = Field(description="The caller's metadata.")


class StartedData(Data):
    started_at: datetime | None = None
    previous: str | None = Field(None, description="The record that this one continues.")


class OpenedData(Data):
    highlight: Opening


class Reference(BaseModel):
    id: str


class WithdrawnData(Data):
    highlight: Reference
    reason: str


class ClosedData(Data):
    highlight: Highlight


class Interval(BaseModel):
    start: float
    end: float


class Result(Data):
    revision: int
    reason: str = Field(description="Why the record ended.")
    duration: float
    highlights: list[Highlight]
    chapters: list[Chapter]
    retracted: list[str] = Field(description="Ids that the live pass closed and this decode dropped.")
    gaps: list[Interval] = Field(description="Stretches whose audio never arrived.")
    note: str | None = Field(None, description="Why there are no highlights, if there are none.")
    abridged: bool = Field(False, description="Something was left out to fit. The stored record has it all.")


class FailedData(Data):
    reason: str


class _Event(BaseModel):
    specversion: Literal["1.0"] = "1.0"
    id: str
    source: str = "/livepivot"
    subject: str = Field(description="The record's id.")
    datacontenttype: Literal["application/json"] = "application/json"

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


class Started(_Event):
    """Once for each record."""

    type: Literal["livepivot.record.started"] = "livepivot.record.started"
    data: StartedData


class Opened(_Event):
    """Provisional: a highlight is under way. Its start may still move."""

    type: Literal["livepivot.highlight.opened"] = "livepivot.highlight.opened"
    data: OpenedData


class Withdrawn(_Event):
    """That opened highlight is not one after all."""

    type: Literal["livepivot.highlight.withdrawn"] = "livepivot.highlight.withdrawn"
    data: WithdrawnData


class Closed(_Event):
    """Binding for the live pass. Each opened id gets one `closed` or one `withdrawn`."""

    type: Literal["livepivot.highlight.closed"] = "livepivot.highlight.closed"
    data: ClosedData


class Finalized(_Event):
    """The whole-record decode. It replaces all earlier highlights."""

    type: Literal["livepivot.record.finalized"] = "livepivot.record.finalized"
    data: Result


class Deleted(_Event):
    """The record is gone, and a replay will not bring it back."""

    type: Literal["livepivot.record.deleted"] = "livepivot.record.deleted"
    data: Data


class Failed(_Event):
    """Processing stopped for the stated reason."""

    type: Literal["livepivot.record.failed"] = "livepivot.record.failed"
    data: FailedData


Event = Started | Opened | Withdrawn | Closed | Finalized | Deleted | Failed
Last = Finalized | Deleted | Failed
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


def fitted(event: Finalized) -> Finalized:
    """Within MAX_EVENT_BYTES: first without the moments' text, then with the more interesting half, and so on."""
    while len(event.encode()) > MAX_EVENT_BYTES:
        data = event.data.model_copy(deep=True, update={"abridged": True})
        if any(highlight.moment.text for highlight in data.highlights):
            for highlight in data.highlights:
                highlight.moment.text = ""
        else:
            kept = {h.id for h in sorted(data.highlights, key=lambda h: -h.interest)[: len(data.highlights) // 2]}
            data.highlights = [highlight for highlight in data.highlights if highlight.id in kept]
            for chapter in data.chapters:
                chapter.highlights = [id for id in chapter.highlights if id in kept]
            data.chapters = [chapter for chapter in data.chapters if chapter.highlights]
            if not kept:
                data.retracted = data.retracted[: len(data.retracted) // 2]
        event = event.model_copy(update={"data": data})
    return event
