"""Whatever a user names as a source, opened."""

import re
from datetime import UTC, datetime
from pathlib import Path

from stream_worker.settings import RecordOptions, Settings, UsageError
from stream_worker.sources.address import Address
from stream_worker.sources.feed import Feed
from stream_worker.sources.media import MediaReader
from stream_worker.sources.recording import Recorder
from stream_worker.sources.transcripts import is_transcript, read_transcript


class Source:
    """A timed transcript, which has `utterances`, or media, which has a `feed`."""

    def __init__(
        self,
        source: str,
        settings: Settings,
        options: RecordOptions | None = None,
        *,
        realtime: bool = False,
        listen: bool = False,
        keep: Path | None = None,
    ) -> None:
        address = Address(source, listen)
        self.options = options or settings.record_options()
        name = address.file.stem if address.file else f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
        self.name = re.sub(r"[^\w.-]+", "-", name)[:60]
        self.utterances = read_transcript(Path(source)) if is_transcript(source) else []
        self.duration_s = self.utterances[-1].end if self.utterances else None
        self.feed: Feed | None = None
        self.media: Path | None = None
        self.aired_at: datetime | None = None  # of the first sample that will be read
        if not is_transcript(source):
            reader = MediaReader(address, settings)
            self.feed = Feed(reader, realtime=realtime, recorder=Recorder(keep) if keep else None)
            self.duration_s, self.aired_at, self.media = reader.duration_s, reader.started_at(), keep or address.file
        elif keep or realtime:
            raise UsageError("a transcript cannot be recorded or paced")
        known = {"started_at": self.aired_at, "expected_length": self.duration_s or None}
        self.options = self.options.model_copy(update=known | self.options.model_dump(exclude_none=True))

    def stop(self) -> None:
        """End the record cleanly, with what has been read. A transcript is simply broken off."""
        if not self.feed:
            raise KeyboardInterrupt
        self.feed.stop()
