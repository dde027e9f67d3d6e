"""The transcribe role: the audio topic in, the utterances topic out, on aiokafka.

The commit order, which docs/guarantees.md explains: (1) compute, (2) store, (3) publish, (4) commit the offset.
"""

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from highlight_model.errors import InputError, ModelError, summary
from stream_worker.service import kafka, metrics
from stream_worker.service.backlog import Arrival
from stream_worker.service.broadcast import Broadcast
from stream_worker.service.chunks import Chunk, checked_id
from stream_worker.service.health import Pulse
from stream_worker.service.part import part_key
from stream_worker.service.store import Fenced, Store
from stream_worker.settings import Settings, UsageError
from stream_worker.speech.transcriber import Transcriber
from stream_worker.steps import Step

POLL_MS = 250
READ_AHEAD_S = 0.5  # of each round, at most, while there is more to fetch
CHORES_S = 2.0  # between offset commits, and between looks for quiet records
SPOOL_BYTES = 2_000_000_000

log = logging.getLogger(__name__)


@dataclass
class _Partition:
    number: int
    suspect: bool  # Redis is older than Kafka's committed offset: it has lost writes
    next_offset: int
    committed: int | None = None
    last_end: float = math.inf
    broadcasts: dict[str, Broadcast] = field(default_factory=dict)

    @property
    def needed_offset(self) -> int:
        needed = [broadcast.needed_offset for broadcast in self.broadcasts.values()]
        return min([self.next_offset, *(offset for offset in needed if offset is not None)])


class TranscribeRole(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: Settings, store: Store, producer: AIOKafkaProducer, transcriber: Transcriber) -> None:
        self._settings, self._store, self._producer, self._transcriber = settings, store, producer, transcriber
        self._topics = kafka.Topics(settings)
        self.pulse = Pulse()
        self._partitions: dict[TopicPartition, _Partition] = {}
        self._lock = asyncio.Lock()
        self._generation = 0
        self._assigned: list[TopicPartition] = []
        self._chores_at = time.monotonic()
        self._consumer = AIOKafkaConsumer(
            group_id=self._topics.transcribe_group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            session_timeout_ms=1000 * kafka.SESSION_S,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=600_000,
            rebalance_timeout_ms=60_000,
            fetch_min_bytes=500_000,  # fewer, larger fetches cost less
            fetch_max_wait_ms=POLL_MS,
            **kafka.client_options(settings),
        )

    async def run(self, stopping: asyncio.Event) -> None:
        async with kafka.connected(self._consumer, self._settings):
            self._consumer.subscribe([self._topics.audio], listener=self)
            while not stopping.is_set():
                await self._read()
                async with self._lock:
                    if self._waiting:
                        await self._advance()
                    if time.monotonic() - self._chores_at >= CHORES_S:
                        await self._count_quiet()
                        await self._commit()
                self.pulse.beat()
            await self.on_partitions_revoked([])

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        async with self._lock:
            self._generation, self._assigned = self._generation + 1, []
            await self._commit()
            for place in list(self._partitions):
                self._drop(place)

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._assigned, self.pulse.joined = list(assigned), True

    @property
    def _broadcasts(self) -> list[Broadcast]:
        return [broadcast for partition in self._partitions.values() for broadcast in partition.broadcasts.values()]

    @property
    def _waiting(self) -> list[Broadcast]:
        return [broadcast for broadcast in self._broadcasts if broadcast.listener and broadcast.listener.waiting]

    async def _read(self) -> None:
        """Fetch until there is nothing more for now, so that every record gets its turn in the next batch."""
        deadline = time.monotonic() + READ_AHEAD_S
        while time.monotonic() < deadline and sum(b.backlog.size for b in self._broadcasts) < SPOOL_BYTES:
            fetched = await self._consumer.getmany(timeout_ms=10 if self._waiting else POLL_MS)
            generation = self._generation
            async with self._lock:
                if fetched and generation == self._generation:  # or else it is for an assignment that is gone
                    for place in fetched.keys() - self._partitions.keys():
                        await self._adopt(place, fetched[place][0].offset)
                    for message, reason in await asyncio.to_thread(self._accept, fetched):
                        await kafka.dead_letter(self._producer, self._topics, message, reason)
                    await self._publish(self._broadcasts)  # what the last owner stored, and may not have sent
            if not fetched or not self._behind():
                return

    def _behind(self) -> bool:
        assigned = self._consumer.assignment()
        places = (item for item in self._partitions.items() if item[0] in assigned)
        return any((self._consumer.highwater(place) or 0) > partition.next_offset for place, partition in places)

    def _accept(self, fetched: Mapping[TopicPartition, Sequence[ConsumerRecord]]) -> list[tuple[ConsumerRecord, str]]:
        """Gives the messages that were refused."""
        refused = []
        with metrics.STAGE.labels("receive").time():
            for place, messages in fetched.items():
                partition = self._partitions[place]
                for message in messages:
                    try:
                        chunk = Chunk.parse(message.value, message.headers)
                        key = checked_id((message.key or b"").decode(errors="replace"))
                        self._broadcast(partition, key).accept(Arrival(chunk, message.offset, message.timestamp / 1000))
                    except (InputError, UsageError) as error:
                        refused.append((message, str(error)))
                partition.next_offset = messages[-1].offset + 1
        self._pull()
        return refused

    async def _adopt(self, place: TopicPartition, offset: int) -> None:
        """Take up its live records now. One whose audio has expired from the topic would never be met otherwise."""
        noted = await asyncio.to_thread(self._store.call, "ZSCORE", self._store.index("offsets"), place.partition)
        committed = await self._consumer.committed(place)
        partition = _Partition(place.partition, suspect=float(noted or 0) < (committed or 0), next_offset=offset)
        for id in await asyncio.to_thread(self._store.live_ids, place.partition):
            await asyncio.to_thread(self._broadcast, partition, part_key(id))
        self._partitions[place] = partition

    def _broadcast(self, partition: _Partition, key: str) -> Broadcast:
        if key not in partition.broadcasts:
            broadcast = Broadcast(
                key, partition.number, self._settings, self._store, self._transcriber, partition.suspect
            )
            if not broadcast.known and sum(not other.done for other in self._broadcasts) >= self._settings.max_records:
                raise InputError(f"this worker has {self._settings.max_records} live records already")
            partition.broadcasts[key] = broadcast
        return partition.broadcasts[key]

    def _pull(self) -> None:
        """Scan each backlog as far as its share of a batch, so that memory does not grow with the lag."""
        behind = [broadcast for broadcast in self._broadcasts if broadcast.backlog.first]
        share = max(self._settings.batch // max(sum(broadcast.backlog.size > 0 for broadcast in behind), 1), 1)
        with metrics.STAGE.labels("voice").time():
            for broadcast in behind:
                broadcast.pull(share)
        oldest = min((b.backlog.first.sent_at for b in behind if b.backlog.first), default=time.time())
        metrics.BEHIND.labels("transcribe").set(max(time.time() - oldest, 0))
        metrics.RECORDS.set(sum(not broadcast.done for broadcast in self._broadcasts))

    async def _advance(self) -> None:
        """No window waits for a batch to fill. Under load, they gather while the last batch runs."""
        waiting = sorted(self._waiting, key=lambda broadcast: broadcast.served)
        ready = await asyncio.to_thread(self._compute, waiting)  # 1
        fenced = await asyncio.to_thread(self._store_steps, ready)  # 2
        await self._publish(waiting)  # 3
        for place, partition in list(self._partitions.items()):
            if any(broadcast in fenced for broadcast in partition.broadcasts.values()):
                offset = partition.needed_offset
                self._drop(place)
                if place in self._consumer.assignment():
                    self._consumer.seek(place, offset)
        await asyncio.to_thread(self._pull)

    def _compute(self, broadcasts: Sequence[Broadcast]) -> list[tuple[Broadcast, list[Step]]]:
        """If a model throws, find the record that makes it, and fail that one alone."""
        try:
            with metrics.STAGE.labels("speech").time():
                steps = self._transcriber.advance(
                    [broadcast.listener for broadcast in broadcasts if broadcast.listener]
                )
            return list(zip(broadcasts, steps, strict=True))
        except (MemoryError, ModelError):  # this worker's fault, not the record's
            raise
        except Exception as error:
            if len(broadcasts) > 1:
                return [ready for broadcast in broadcasts for ready in self._compute([broadcast])]
            log.exception("record %s failed", broadcasts[0].id)
            broadcasts[0].fail(f"speech recognition failed: {summary(error)[:300]}")
            return self._compute(broadcasts)

    def _store_steps(self, ready: Sequence[tuple[Broadcast, list[Step]]]) -> list[Broadcast]:
        """Gives the records that somebody else has written."""
        fenced = []
        for broadcast, steps in ready:
            try:
                if steps:
                    with metrics.STAGE.labels("store").time():
                        broadcast.commit(steps)
            except Fenced:
                log.warning("record %s has changed in Redis; reading it again", broadcast.id)
                fenced.append(broadcast)
        return fenced

    async def _publish(self, broadcasts: Sequence[Broadcast]) -> None:
        async def send(broadcast: Broadcast) -> None:
            for step in broadcast.outbox:
                await kafka.publish(self._producer, self._topics.steps, broadcast.outbox_id.encode(), step)
            broadcast.outbox = []

        await asyncio.gather(*(send(broadcast) for broadcast in broadcasts if broadcast.outbox))

    async def _commit(self) -> None:  # 4
        """For each partition, the lowest offset that any record still needs. Redis notes it first."""
        self._chores_at = time.monotonic()
        moved = {place: p.needed_offset for place, p in self._partitions.items() if p.needed_offset != p.committed}
        for partition in self._partitions.values():
            partition.broadcasts = {key: b for key, b in partition.broadcasts.items() if not b.done}
        if moved:
            await asyncio.to_thread(self._note, moved)
            try:
                await asyncio.wait_for(self._consumer.commit(moved), 5)
            except (KafkaError, TimeoutError) as error:
                log.warning("offsets were not committed (%s); some audio may be read again", summary(error))
                return
            for place, offset in moved.items():
                self._partitions[place].committed = offset

    def _note(self, offsets: Mapping[TopicPartition, int]) -> None:
        key = self._store.index("offsets")
        for place, offset in offsets.items():
            self._store.call("ZADD", key, "GT", offset, place.partition)

    async def _count_quiet(self) -> None:
        """Time counts against a record only if Kafka answers, and all that had come by the last look is read."""
        elapsed = min(time.monotonic() - self._chores_at, 2 * CHORES_S)
        try:
            async with asyncio.timeout(CHORES_S):
                # A position also moves past expired audio, and past a transactional producer's markers.
                positions = {place: await self._consumer.position(place) for place in self._assigned}
                ends = await self._consumer.end_offsets(self._assigned)
        except (KafkaError, TimeoutError):
            return
        for place, position in positions.items():
            if place not in self._partitions:
                await self._adopt(place, position)
                await self._publish(self._broadcasts)
            partition = self._partitions[place]
            caught_up, partition.last_end = partition.last_end <= position, ends[place]
            for broadcast in partition.broadcasts.values() if caught_up else ():
                broadcast.wait(elapsed)

    def _drop(self, place: TopicPartition) -> None:
        for broadcast in self._partitions.pop(place).broadcasts.values():
            broadcast.backlog.close()
