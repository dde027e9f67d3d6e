"""Sends a broadcast to the audio topic. Loads no model."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from highlight_model.errors import InputError
from stream_worker.audio import RATE, Audio
from stream_worker.service import kafka
from stream_worker.service.chunks import Chunk, checked_id
from stream_worker.service.part import Part
from stream_worker.service.store import Store
from stream_worker.settings import Settings
from stream_worker.sources.source import Source

LOOK_BACK = 200  # messages at a time

log = logging.getLogger(__name__)


async def attach(source: Source, id: str, settings: Settings, on_start: Callable[[], None] = lambda: None) -> None:
    """An id whose record is still live is resumed: a file is sent again, and a live source joins at the present."""
    if source.feed is None:
        raise InputError("attach sends audio; run `livepivot detect` on a transcript")
    topic = kafka.Topics(settings).audio
    partitions = (await kafka.ensure_topics(settings, topic))[topic]
    store = Store(settings)
    sent_s, started_at = await _progress(checked_id(id), settings, store, partitions)
    start_s = sent_s if source.feed.reader.live else 0.0
    if start_s and started_at and source.feed.reader.address.remote:
        start_s = max(start_s, ((source.aired_at or datetime.now(UTC)) - started_at).total_seconds())
    if sent_s:
        log.warning("resuming record %s at %.0f s", id, start_s)
    async with kafka.producer(settings) as producer:

        async def send(chunk: Chunk) -> None:
            await kafka.publish(producer, topic, id.encode(), chunk.pcm, chunk.headers())

        chunks, position = source.feed.chunks(start_s, resume=bool(sent_s)), round(start_s * RATE)
        if source.media:
            store.call("HSET", store.key(id), "media", os.fsencode(source.media.resolve()))
        if not sent_s:
            await send(Chunk(0, options=source.options))
        on_start()
        while (audio := await asyncio.to_thread(next, chunks, False)) is not False:
            if isinstance(audio, Audio):
                await send(Chunk(audio.position, audio.samples.astype("<i2").tobytes()))
                position = audio.end
        await send(Chunk(max(position, round(sent_s * RATE)), end=source.feed.reason))


async def _progress(id: str, settings: Settings, store: Store, partitions: int) -> tuple[float, datetime | None]:
    """How many seconds have been sent under this id, and when it began. Refuses one that has ended."""
    stored = store.load(store.head(id), "speech")
    part = Part.model_validate_json(stored.state) if stored.state else None
    newest = await _newest_chunk(id, settings, partitions)
    if stored.deleted or (part and part.speech.ended and part.final) or (newest and newest.end is not None):
        raise InputError(f"record {id} has {'been deleted' if stored.deleted else 'ended'}; choose another id")
    position = max(newest.span[1] if newest else 0, part.stored_to if part else 0)
    return position / RATE, part.options.started_at if part else None


async def _newest_chunk(id: str, settings: Settings, partitions: int) -> Chunk | None:
    """Look back through what no worker has finished with."""
    topics = kafka.Topics(settings)
    place = kafka.partition_of(topics.audio, id, partitions)
    async with kafka.reader(settings, topics.transcribe_group) as consumer:
        consumer.assign([place])
        oldest = max((await consumer.beginning_offsets([place]))[place], await consumer.committed(place) or 0)
        for stop in range((await consumer.end_offsets([place]))[place], oldest, -LOOK_BACK):
            consumer.seek(place, max(stop - LOOK_BACK, oldest))
            newest = None
            while await consumer.position(place) < stop:
                # Not `getone`, which would wait for ever behind a transactional producer's last marker.
                for message in (await consumer.getmany(timeout_ms=100)).get(place, ()):
                    with suppress(InputError):
                        newest = Chunk.parse(message.value, message.headers) if message.key == id.encode() else newest
            if newest:
                return newest
    return None
