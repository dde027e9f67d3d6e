"""livepivot in one process, with no servers. The command line is built on this."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from highlight_model.errors import InputError
from highlight_model.utterance import Utterance
from stream_worker.audio import Audio, Samples
from stream_worker.devices import check_device
from stream_worker.events import Event
from stream_worker.records.folder import FolderRecord
from stream_worker.settings import RecordOptions, Settings
from stream_worker.sources.source import Source
from stream_worker.sources.transcripts import transcript_steps
from stream_worker.speech.transcriber import Listener, Transcriber
from stream_worker.steps import End, Heard, Start, Step
from stream_worker.tracking.history import MemoryHistory
from stream_worker.tracking.state import TrackState

if TYPE_CHECKING:
    from highlight_model.model import HighlightModel

STEPS_AHEAD = 64  # a caller who stops early waits for these


class Livepivot:
    """The models, each loaded when it is first needed and shared by any number of records."""

    def __init__(self, settings: Settings | None = None, *, speakers: bool = True, patterns: bool = True) -> None:
        self.settings = settings or Settings.load()
        self._speakers, self._patterns = speakers, patterns

    @cached_property
    def transcriber(self) -> Transcriber:
        return Transcriber.load(self.settings, speakers=self._speakers, patterns=self._patterns)

    @cached_property
    def model(self) -> "HighlightModel":
        from highlight_model.model import HighlightModel

        check_device(self.settings.device)
        return HighlightModel.load(self.settings.model, threads=self.settings.cores, device=self.settings.device)

    def transcribe(self, source: Source | str | Path) -> Iterator[Utterance]:
        for step in self.steps(self._opened(source)):
            yield from step.utterances if isinstance(step, Heard) else ()

    def detect(
        self,
        source: Source | str | Path,
        *,
        id: str | None = None,
        out: Path | None = None,
        overwrite: bool = False,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> Iterator[Event]:
        """A source's events as they are decided, ending with `record.finalized`. Saves the record in `out`."""
        if out:
            FolderRecord.check_free(out, overwrite)
        source = self._opened(source)
        steps = self.steps(source)
        session = Session(self, id or source.name, source.options)
        for step, vectors in zip(steps, repeat(None)) if source.feed else self._embedded(list(steps)):
            if out and isinstance(step, Start):
                session.folder = FolderRecord.create(out, session.id, source.media, overwrite)
            on_step(step)
            yield from session.step(step, vectors)

    def session(self, id: str, options: RecordOptions | None = None) -> "Session":
        """A record that you feed yourself."""
        return Session(self, id, options or RecordOptions())

    def steps(self, source: Source) -> Iterator[Step]:
        if source.feed is None:
            yield from transcript_steps(source.utterances, source.options)
            return
        chunks = source.feed.chunks()  # a live source is read from now on, while the models load
        listener, heard_at = self.transcriber.start(source.options), time.monotonic()
        for audio in chunks:
            if audio:
                listener.push(audio)
            elif time.monotonic() - heard_at > self.settings.max_wait:
                listener.flush()
            if not audio or not listener.windows or len(listener.windows) >= self.settings.batch:
                yield from self.transcriber.drain(listener)
            heard_at = time.monotonic() if audio else heard_at
        listener.end(source.feed.reason)
        yield from self.transcriber.drain(listener)

    def _embedded(self, steps: Sequence[Step]) -> Iterator[tuple[Step, NDArray[np.float16]]]:
        """With their sentence vectors, which the spare cores make ahead."""
        spare = self.settings.cores - 1
        with ThreadPoolExecutor(spare or 1) as pool:
            for block in (steps[at : at + STEPS_AHEAD] for at in range(0, len(steps), STEPS_AHEAD)):
                texts = ([u.text for u in step.utterances] if isinstance(step, Heard) else [] for step in block)
                yield from zip(block, (pool.map if spare else map)(self.model.encoder, texts), strict=True)

    def _opened(self, source: Source | str | Path) -> Source:
        return source if isinstance(source, Source) else Source(str(source), self.settings)


class Session:
    """One record. Push audio or utterances, but not both; then call `end`. Each call gives the new events."""

    def __init__(self, livepivot: Livepivot, id: str, options: RecordOptions) -> None:
        from stream_worker.tracking.tracker import Tracker

        self.id = id
        self.folder: FolderRecord | None = None
        self._livepivot, self._options = livepivot, options
        self._history = MemoryHistory()
        self._state = TrackState(id=id, search=RecordOptions().search(livepivot.settings))
        self._tracker = Tracker(livepivot.model, self._state, self._history)
        self._listener: Listener | None = None

    def push_audio(self, samples: Samples, position: int | None = None) -> list[Event]:
        """Mono 16-bit samples at 16 kHz. Give their `position` only to skip over missing audio."""
        if samples.dtype != np.int16 or samples.ndim != 1:
            raise InputError(f"audio must be a flat array of int16, not {samples.dtype} of shape {samples.shape}")
        if self._listener is None and self._state.steps:
            raise InputError("this record is fed with utterances, and cannot take audio too")
        self._listener = self._listener or self._livepivot.transcriber.start(self._options)
        self._listener.push(Audio(self._listener.received if position is None else position, samples))
        return self._run(self._livepivot.transcriber.drain(self._listener))

    def push_utterances(self, utterances: Sequence[Utterance]) -> list[Event]:
        """In order of time."""
        if self._listener:
            raise InputError("this record is fed with audio, and cannot take utterances too")
        times = [self._state.position, *(time for u in utterances for time in (u.start, u.end))]
        if times != sorted(times) or not all(map(math.isfinite, times)):
            raise InputError("utterances must be in order of time, and must not overlap")
        *steps, _ = transcript_steps(utterances, self._options)
        return self._run(steps[1:] if self._state.steps else steps)

    def end(self, reason: str = "the caller ended it") -> list[Event]:
        if self._listener:
            self._listener.end(reason)
            return self._run(self._livepivot.transcriber.drain(self._listener))
        return self.push_utterances([]) + self.step(End(index=self._state.steps, position=0, reason=reason))

    def step(self, step: Step, vectors: NDArray[np.float16] | None = None) -> list[Event]:
        if self._state.status != "live":
            raise InputError(f"record {self.id} has ended")
        update = self._tracker.step(step, vectors)
        self._history.add(update)
        if self.folder:
            self.folder.add(self._tracker.state, update)
        return update.events

    def _run(self, steps: Iterable[Step]) -> list[Event]:
        return [event for step in steps for event in self.step(step)]
