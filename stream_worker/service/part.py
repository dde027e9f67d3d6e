"""A key of the audio topic is one record, unless its audio goes on after a rollover, a time-out or a failure.

Then it is a chain of linked records: ID, ID~2, ID~3.
"""

from pydantic import BaseModel

from stream_worker.settings import RecordOptions
from stream_worker.speech.state import SpeechState


class Part(BaseModel):
    """What the transcribe role stores of a record."""

    speech: SpeechState
    number: int = 1
    origin: int = 0  # the key's position at which this record starts
    options: RecordOptions = RecordOptions()  # as the key's first chunk gave them
    final: bool = False  # it ends with an end mark, so no record follows

    @property
    def stored_to(self) -> int:
        return self.origin + self.speech.scan.start


def part_id(key: str, number: int) -> str:
    return key if number == 1 else f"{key}~{number}"


def part_key(id: str) -> str:
    return id.partition("~")[0]
