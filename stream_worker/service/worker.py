"""Runs the roles until it is told to stop."""

import asyncio
import logging
import threading
import time
from contextlib import AsyncExitStack, suppress
from typing import Literal

from aiokafka import AIOKafkaProducer

from stream_worker.api import Livepivot
from stream_worker.service import kafka
from stream_worker.service.editing import delete_record
from stream_worker.service.health import Pulse, health_server
from stream_worker.service.store import Store
from stream_worker.service.transcribe_role import TranscribeRole
from stream_worker.settings import Settings
from stream_worker.signals import on_first_signal

SWEEP_S = 60.0
DRAIN_S = 25.0

log = logging.getLogger(__name__)


async def run_worker(
    livepivot: Livepivot, role: Literal["all", "transcribe", "detect"], metrics_address: tuple[str, int] | None = None
) -> None:
    """A first SIGINT or SIGTERM finishes the batch at hand, commits and leaves the groups. A second one kills."""
    settings, topics = livepivot.settings, kafka.Topics(livepivot.settings)
    stopping, impatient, pulses = asyncio.Event(), threading.Event(), list[Pulse]()
    await kafka.ensure_topics(settings, topics.audio, topics.steps, topics.events, topics.dead)
    store = Store(settings, patient_until=impatient)
    for problem in store.risks():
        log.warning("%s", problem)
    async with AsyncExitStack() as stack:
        stack.callback(impatient.set)
        if metrics_address:
            await stack.enter_async_context(health_server(*metrics_address, pulses))
        transcriber = await asyncio.to_thread(lambda: livepivot.transcriber) if role != "detect" else None
        model = await asyncio.to_thread(lambda: livepivot.model) if role != "transcribe" else None
        producer = await stack.enter_async_context(kafka.producer(settings))
        jobs = []
        if transcriber:
            transcribing = TranscribeRole(settings, store, producer, transcriber)
            jobs.append(transcribing.run(stopping))
            pulses.append(transcribing.pulse)
        if model:
            from stream_worker.service.detect_role import DetectRole

            detecting = DetectRole(settings, store, producer, model)
            jobs += [detecting.run(stopping), _expire(settings, store, producer, stopping)]
            pulses.append(detecting.pulse)
        loop = asyncio.get_running_loop()
        stack.enter_context(on_first_signal(lambda: loop.call_soon_threadsafe(stopping.set)))
        log.info("the worker is running (role: %s)", role)
        tasks = [asyncio.create_task(job) for job in jobs]
        await asyncio.wait([*tasks, asyncio.create_task(stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
        stopping.set()
        impatient.set()
        finished, unfinished = await asyncio.wait(tasks, timeout=DRAIN_S)
        for task in unfinished:
            task.cancel()
        for task in finished:
            task.result()


async def _expire(settings: Settings, store: Store, producer: AIOKafkaProducer, stopping: asyncio.Event) -> None:
    """Delete the records that ended longer ago than the retention, if there is one."""
    while not stopping.is_set():
        if settings.retention:
            before = time.time() - settings.retention * 24 * 3600
            for id in await asyncio.to_thread(store.call, "ZRANGEBYSCORE", store.index("ended"), 0, before):
                await delete_record(id.decode(), store, producer, kafka.Topics(settings))
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), SWEEP_S)
