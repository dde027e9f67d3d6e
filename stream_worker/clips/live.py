"""Cuts each moment when its highlight closes, while the show goes on."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from highlight_model.errors import InputError
from highlight_model.highlights import Highlight
from highlight_model.utterance import Utterance
from stream_worker.clips.cutting import Media
from stream_worker.clips.writing import ClipWriter
from stream_worker.events import Closed, Event
from stream_worker.records.record import Record
from stream_worker.tracking.history import closed_highlights

POLL_S = 0.5

log = logging.getLogger(__name__)


class LiveClipper:
    """For `detect`. It cuts in a thread, and a clip that fails is an error only once the record is over."""

    def __init__(self, media: Path | None, folder: Path, overwrite: bool) -> None:
        if media is None:
            raise InputError("a transcript has nothing to cut clips from")
        self._media, self._writer = media, ClipWriter(folder, moments=True, overwrite=overwrite, hurried=True)
        self._utterances: list[Utterance] = []
        self._pool = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()
        for job in self._jobs:
            job.result()

    def hear(self, utterances: Sequence[Utterance]) -> None:
        self._utterances += utterances

    def take(self, event: Event) -> None:
        if isinstance(event, Closed):
            highlight = event.data.highlight
            self._jobs.append(self._pool.submit(self._write, highlight, self._utterances))
            self._utterances = [utterance for utterance in self._utterances if utterance.end > highlight.end]

    def _write(self, highlight: Highlight, utterances: Sequence[Utterance]) -> None:
        try:
            log.info("wrote %s", self._writer.write(Media(self._media), highlight, utterances).file)
        except (InputError, OSError) as error:
            log.error("%s has no clip: %s", highlight.id, error)
            raise


def closing_highlights(record: Record) -> Iterator[Highlight]:
    """Each highlight that a stored record has closed or will close, until it ends."""
    seen = 0
    while True:
        status = record.state().status
        events = record.events(seen)
        seen += len(events)
        yield from closed_highlights(events)
        if status != "live":
            return
        time.sleep(POLL_S)
