"""The detect role: the utterances topic in, the events topic out, as a faust agent.

The commit order, which docs/guarantees.md explains: (1) compute, (2) store, (3) publish, (4) acknowledge.
faust loses messages that are acknowledged out of order, and skips one whose agent raises. So the agent takes one
at a time, acknowledges it by hand, and brings the whole worker down if it fails.
"""

import asyncio
import logging
import tempfile
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any

import faust
import mode
from aiokafka import AIOKafkaProducer
from faust.transport.drivers.aiokafka import Consumer
from pydantic import ValidationError

from highlight_model.errors import ServiceError, summary
from highlight_model.model import HighlightModel
from stream_worker.records.record import LostState
from stream_worker.service import kafka, metrics
from stream_worker.service.health import Pulse
from stream_worker.service.store import Fenced, RedisRecord, Store
from stream_worker.settings import RecordOptions, Settings
from stream_worker.steps import STEP, Failure, Start, Step
from stream_worker.tracking.state import AFTER_LOSS, TrackState, Update
from stream_worker.tracking.tracker import Tracker

log = logging.getLogger(__name__)


class _RewindingConsumer(Consumer):  # type: ignore[misc]
    """faust drops what it fetches during a rebalance, and then goes back only where an offset has been committed."""

    logger = logging.getLogger("faust")  # its lines are not ours

    async def seek_to_committed(self) -> Any:
        committed = await super().seek_to_committed()
        await self.seek_wait({place: 0 for place, offset in committed.items() if not offset})
        return committed


class DetectRole:
    def __init__(self, settings: Settings, store: Store, producer: AIOKafkaProducer, model: HighlightModel) -> None:
        self._settings, self._store, self._producer, self._model = settings, store, producer, model
        self._topics = kafka.Topics(settings)
        self.pulse = Pulse()
        self._busy = asyncio.Lock()
        # Each live record's tracker, after a step whose outbox this worker has published, and its version.
        self._trackers: OrderedDict[str, tuple[Tracker, bytes]] = OrderedDict()

    async def run(self, stopping: asyncio.Event) -> None:
        with tempfile.TemporaryDirectory() as unused:
            app = self._app(unused)
            starting = asyncio.create_task(app.start())  # it returns only once the group has been joined
            try:
                while not (stopping.is_set() or app.crashed or app.should_stop):
                    if starting.done():
                        starting.result()
                    self.pulse.joined = starting.done()
                    if not self._busy.locked():
                        self.pulse.beat()
                        metrics.BEHIND.labels("detect").set(0)
                    await asyncio.sleep(0.2)
                if not stopping.is_set():
                    raise ServiceError(f"the detect role stopped: {summary(app.crash_reason or Exception())}")
            finally:
                starting.cancel()
                with suppress(TimeoutError):
                    await asyncio.wait_for(app.stop(), 15)

    def _app(self, folder: str) -> Any:
        settings, context = self._settings, kafka.tls_context(self._settings)
        credentials = context and faust.SSLCredentials(context)
        if settings.kafka_user and settings.kafka_password:
            credentials = faust.SASLCredentials(
                username=settings.kafka_user,
                password=settings.kafka_password.get_secret_value(),
                mechanism=settings.kafka_mechanism,
                ssl_context=context,
            )
        app = faust.App(
            self._topics.detect_group,
            broker=[f"kafka://{broker}" for broker in kafka.brokers(settings)],
            broker_credentials=credentials,
            broker_session_timeout=kafka.SESSION_S,
            broker_heartbeat_interval=1,
            broker_max_poll_interval=10**9,  # a spare worker never polls, and would leave the group for good
            broker_commit_interval=1,
            key_serializer="raw",
            value_serializer="raw",
            agent_supervisor=mode.CrashingSupervisor,
            stream_buffer_maxsize=1024,
            stream_recovery_delay=0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=folder,
            env={},  # or else variables such as BROKER_URL would override all of this
            loop=asyncio.get_running_loop(),
        )

        app.transport.Consumer = _RewindingConsumer

        async def track(stream: Any) -> None:
            async for event in stream.noack().events():
                async with self._busy:
                    await self._handle(event.message)
                await stream.ack(event)  # 4

        app.agent(app.topic(self._topics.steps, key_type=bytes, value_type=bytes), name="track", concurrency=1)(track)
        return app

    async def _handle(self, message: Any) -> None:
        metrics.BEHIND.labels("detect").set(max(time.time() - message.timestamp, 0))
        try:
            id, step = (message.key or b"").decode(), STEP.validate_json(message.value or b"")
        except (UnicodeError, ValidationError) as error:
            await kafka.dead_letter(self._producer, self._topics, message, f"it is no step: {summary(error)}")
            return
        while True:
            try:
                await self._take(id, step)
                break
            except Fenced:
                log.warning("record %s has changed in Redis; reading it again", id)
        if isinstance(step, Failure):
            await kafka.dead_letter(self._producer, self._topics, message, step.reason)
        self.pulse.beat()

    async def _take(self, id: str, step: Step) -> None:
        tracker, version = self._trackers.pop(id, (None, b""))
        if tracker and step.index < tracker.steps:
            self._trackers[id] = tracker, version
            return
        known: Tracker | TrackState
        if tracker and step.index == tracker.steps:
            known = tracker
        else:
            stored = await asyncio.to_thread(self._store.load, id, "track")
            await kafka.publish_events(self._producer, self._topics, id, stored.outbox)  # it may not have been sent
            version = stored.version
            known = TrackState.model_validate_json(stored.state) if stored.state else self._new_state(id, step)
            if stored.deleted or known.status != "live":
                return
        tracker, state, update = await asyncio.to_thread(self._compute, known, step)  # 1
        if update:
            with metrics.STAGE.labels("store").time():
                version, outbox = await asyncio.to_thread(self._store.commit_update, version, state, update)  # 2
            await kafka.publish_events(self._producer, self._topics, id, outbox)  # 3
            for event in update.events:
                metrics.EVENTS.labels(event.type).inc()
        if tracker and state.status == "live":
            self._trackers[id] = tracker, version
            if len(self._trackers) > self._settings.max_records:
                self._trackers.popitem(last=False)

    def _new_state(self, id: str, step: Step) -> TrackState:
        sequence = 0 if isinstance(step, Start) else AFTER_LOSS
        search = RecordOptions().search(self._settings)
        return TrackState(id=id, search=search, sequence=sequence, model=self._model.weights.hash)

    def _compute(self, known: Tracker | TrackState, step: Step) -> tuple[Tracker | None, TrackState, Update | None]:
        """No update for a repeated step. A record that makes the model throw fails alone."""
        record = RedisRecord(self._store, known.id)
        try:
            if step.index > known.steps and not isinstance(step, Failure):
                raise LostState("Redis or Kafka lost part of this record")
            tracker = known if isinstance(known, Tracker) else Tracker(self._model, known, record)
            with metrics.STAGE.labels("track").time():
                update = tracker.step(step) if step.index >= tracker.steps else None
            return tracker, tracker.state, update
        except (MemoryError, ServiceError):  # this worker's fault, not the record's
            raise
        except Exception as error:
            log.exception("record %s failed", known.id)
            state = record.state() if record.document("track") else self._new_state(known.id, step)
            return None, state, state.fail(summary(error)[:300])
