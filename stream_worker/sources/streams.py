"""Opens media, and picks its sound and its picture."""

from pathlib import Path
from typing import IO, cast

import av
from av.container import InputContainer
from av.stream import Disposition


def open_media(
    source: str | IO[bytes], protocols: str, timeout: tuple[float | None, float] | None = None, **options: str
) -> InputContainer:
    """A playlist inside it may use only those protocols. Tags come in any encoding, and are not needed."""
    options["protocol_whitelist"] = protocols
    return av.open(source, "r", options=options, metadata_errors="ignore", timeout=timeout)


def open_file(file: Path) -> InputContainer:
    return open_media(f"file:{file}", "file,crypto,data")


def sound(container: InputContainer) -> av.AudioStream | None:
    """FFmpeg's choice, unless it has no decoder for that one."""
    streams = [cast(av.AudioStream | None, container.streams.best("audio")), *container.streams.audio]
    return next((stream for stream in streams if stream and stream.codec_context), None)


def moving_picture(container: InputContainer) -> av.VideoStream | None:
    """The video, if there is any that can be decoded besides cover art."""
    videos = [s for s in container.streams.video if s.codec_context and not s.disposition & Disposition.attached_pic]
    return max(videos, key=lambda stream: stream.codec_context.height, default=None)
