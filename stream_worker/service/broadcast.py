"""One key of the audio topic inside a worker: its current record, and the offsets that it still needs."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from highlight_model.errors import InputError
from stream_worker.audio import RATE, Audio
from stream_worker.service import metrics
from stream_worker.service.backlog import Arrival, Backlog
from stream_worker.service.chunks import Converter
from stream_worker.service.part import Part, part_id
from stream_worker.service.store import Command, RedisRecord, Store
from stream_worker.settings import RecordOptions, Settings
from stream_worker.speech.transcriber import Listener, Transcriber
from stream_worker.steps import Gap, Heard, Step
from stream_worker.tracking.state import AFTER_LOSS

MAX_JUMP_S = 7 * 24 * 3600

log = logging.getLogger(__name__)


class Broadcast:
    def __init__(
        self, key: str, partition: int, settings: Settings, store: Store, transcriber: Transcriber, suspect: bool
    ) -> None:
        """`suspect` says that Redis is known to have lost writes for this partition."""
        self.key, self._settings, self._store, self._transcriber = key, settings, store, transcriber
        self.id, self._partition = store.head(key), partition
        stored = store.load(self.id, "speech")
        self.outbox, self._version, self._deleted = stored.outbox, stored.version, stored.deleted
        self._part = Part.model_validate_json(stored.state) if stored.state else None
        self._lost = stored.lost or suspect
        self.listener: Listener | None = None
        if self._part and not self._part.speech.ended:
            self.listener = transcriber.resume(self._part.speech)
        self.known = bool(stored.state or stored.deleted)
        self.outbox_id = self.id
        self.served = 0.0  # when its last window was decoded
        self.backlog = Backlog()
        self.quiet_s = 0.0  # counts only while the worker is connected and caught up
        self.ending = self._final = False  # its last step is waiting; and that came from an end mark
        self._marked = bool(self._part and self._part.final)  # an end mark has arrived
        self._reach = self._part.stored_to if self._part else 0
        self._converter = Converter()
        self._held: deque[tuple[int, int]] = deque()  # each needed chunk's stop position and offset

    @property
    def needed_offset(self) -> int | None:
        """A live record always holds its newest chunk, so whoever takes the partition over meets it."""
        if self._held:
            return self._held[0][1]
        return self.backlog.first.offset if self.backlog.first else None

    @property
    def done(self) -> bool:
        return not (self.listener or self.backlog.first)

    def accept(self, arrival: Arrival) -> None:
        chunk = arrival.chunk
        first, stop = chunk.span
        if self._deleted or (self._marked and self.done and stop <= self._reach + 1):
            return
        if self._marked and stop > self._reach + 1:
            raise InputError(f"record {self.id} has ended")
        if first - self._reach > MAX_JUMP_S * RATE and (self._part or not self._lost):
            raise InputError(f"the position jumps by more than {MAX_JUMP_S} s")
        if chunk.options:
            chunk.options.search(self._settings)  # refuses lengths that do not fit with this worker's
        self._marked |= chunk.end is not None and stop + 1 >= self._reach
        self._reach, self.quiet_s = max(self._reach, stop), 0.0
        self.backlog.append(arrival)

    def pull(self, windows: int) -> None:
        """Scan waiting chunks, until so many windows wait."""
        while (arrival := self.backlog.first) and not self.ending:
            if self.listener and len(self.listener.windows) >= windows:
                return
            if self._take(arrival):
                self.backlog.pop()

    def wait(self, seconds: float) -> None:
        """No audio came in this time. First give up waiting speech, and later the record."""
        if not self.listener or self.ending or self.backlog.first:
            return
        before, self.quiet_s = self.quiet_s, self.quiet_s + seconds
        expired = not self._held  # a live record holds its newest chunk, unless the topic no longer has it
        if self.quiet_s < self._settings.idle_end:
            if not expired and before < self._settings.max_wait <= self.quiet_s:
                self.listener.flush()
        elif expired:
            self.listener.push(Audio(self.listener.state.scan.position, np.zeros(0, np.int16)))  # the known gap
            self._end("the rest of its audio expired from the topic unread")
        else:
            self._end(f"no audio arrived for {self._settings.idle_end:g} s")

    def fail(self, reason: str) -> None:
        assert self.listener
        self.listener.fail(reason)
        self.ending = True

    def commit(self, steps: Sequence[Step]) -> None:
        """Store the steps and the state after them. They are then in `outbox`."""
        assert self.listener and self._part
        store, before = self._store, self._part
        speech = self.listener.state
        part = before.model_copy(update={"speech": speech, "final": self._final and bool(speech.ended)})
        said = [u for step in steps if isinstance(step, Heard) for u in step.utterances]
        logs = {"utterances": [u.model_dump_json(exclude_none=True).encode() for u in said]}
        also = [] if self._version else self._enrolment(part.number)
        if speech.ended:
            also.append(("ZREM", store.index("live"), self.id))
        outbox = [step.model_dump_json(exclude_none=True).encode() for step in steps]
        self._version = store.commit(
            self.id, "speech", self._version, part.model_dump_json().encode(), outbox, logs, also
        )
        self._part, self.outbox, self.outbox_id, self.served = part, outbox, self.id, time.monotonic()
        gaps = [step.position - step.start for step in steps if isinstance(step, Gap)]
        metrics.GAPS.inc(len(gaps))
        metrics.AUDIO.inc(max((part.stored_to - before.stored_to) / RATE - sum(gaps), 0))
        while len(self._held) > 1 and self._held[0][0] < part.stored_to:
            self._held.popleft()
        if part.speech.ended:
            self.listener, self.ending = None, False
            self._held.clear()

    def _enrolment(self, number: int) -> list[Command]:
        """What a record's first write adds. A linked record has the media of the one before it."""
        store = self._store
        media = number > 1 and RedisRecord(store, part_id(self.key, number - 1)).document("media")
        return [
            ("ZADD", store.index("records"), time.time(), self.id),
            ("ZADD", store.index("live"), self._partition, self.id),
            ("HSET", store.key(self.key), "head", self.id),
            *([("HSET", store.key(self.id), "media", media)] if media else []),
        ]

    def _take(self, arrival: Arrival) -> bool:
        """False if the chunk belongs to the next record, and must wait for this one to end."""
        chunk, part = arrival.chunk, self._part
        first, stop = chunk.span
        if part is None:
            self._begin(1, 0, chunk.options or RecordOptions())
            if self._lost and first:
                log.error("Redis has lost record %s; failing it, and going on in a linked record", self.id)
                assert self.listener
                self.listener.state = self.listener.state.model_copy(update={"steps": AFTER_LOSS})
                self.listener.waiting.clear()
                self.fail("Redis lost the stored part of this record")
                return False
        elif not self.listener:
            if part.final or stop <= part.stored_to + 1:
                return True
            self._begin(part.number + 1, max(first, part.stored_to), part.options)
        elif self.listener.received >= self._settings.rollover * RATE and stop > part.origin + self.listener.received:
            self._end("it reached the rollover length, and goes on in a linked record")
            return False
        assert self._part
        self._held.append((stop, arrival.offset))
        self._push(self._converter(chunk))
        if chunk.end is not None and self.listener and stop + 1 >= self._part.origin + self.listener.received:
            self._final = True
            self._end(chunk.end)
        return True

    def _begin(self, number: int, origin: int, options: RecordOptions) -> None:
        previous = self.id if number > 1 else None
        started_at = options.started_at and options.started_at + timedelta(seconds=origin / RATE)
        self.listener = self._transcriber.start(options.model_copy(update={"started_at": started_at}), previous)
        self.id, self._version = part_id(self.key, number), b""
        self._part = Part(speech=self.listener.state, number=number, origin=origin, options=options)

    def _push(self, converted: Sequence[Audio]) -> None:
        assert self.listener and self._part
        for audio in converted:
            self.listener.push(Audio(audio.position - self._part.origin, audio.samples))

    def _end(self, reason: str) -> None:
        assert self.listener
        self._push(self._converter.flush())
        self.listener.end(reason)
        self.ending = True
