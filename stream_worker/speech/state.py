"""What the speech stage saves of a record between steps."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from stream_worker.audio import FRAME


class Scan(BaseModel):
    """How far a record has been scanned. With the audio from `start` on, this is all that resuming needs."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    start: int = 0  # the first sample that is in no window yet
    voiced: bytes = b""  # 1 or 0 for each frame from there on
    memory: bytes = b""

    @property
    def position(self) -> int:
        return self.start + len(self.voiced) * FRAME


class Voices(BaseModel):
    """The speakers so far. Their vectors mean something only to the encoder that made them."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    encoder: str
    means: bytes = b""  # float32 [speaker, width]
    seconds: tuple[float, ...] = ()  # of speech behind each mean


class SpeechState(BaseModel):
    """One record, as it stands after a step. To resume, push its audio again from `scan.start`."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    steps: int = 0
    scan: Scan = Scan()
    language: str | None = None
    hotwords: str | None = None
    voices: Voices | None = None
    ended: str | None = None  # and why
