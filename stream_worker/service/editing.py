"""Changes to a stored record from outside a worker, in the same order: store, then publish."""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaProducer

from highlight_model.errors import InputError
from stream_worker.service import kafka
from stream_worker.service.store import Fenced, Store
from stream_worker.settings import Settings
from stream_worker.tracking.state import AFTER_LOSS, TrackState, Update


async def delete_record(id: str, store: Store, producer: AIOKafkaProducer, topics: kafka.Topics) -> None:
    """Safe to run again, if it was interrupted before the event went out."""
    while not (stored := await asyncio.to_thread(store.load, id, "track")).deleted:
        if not (stored.state or stored.lost):
            store.record(id)  # refuses an unknown id
        unread = TrackState(id=id, sequence=AFTER_LOSS * stored.lost)
        state = TrackState.model_validate_json(stored.state) if stored.state else unread
        with suppress(Fenced):
            await asyncio.to_thread(store.erase, id, stored.version, state.delete().encode())
    await kafka.publish_events(producer, topics, id, stored.outbox)
    await asyncio.to_thread(store.clear_outbox, id)


async def publish_revision(state: TrackState, update: Update, settings: Settings) -> None:
    store, topics = Store(settings), kafka.Topics(settings)
    async with kafka.producer(settings) as producer:
        stored = store.load(state.id, "track")
        try:
            if not stored.state or TrackState.model_validate_json(stored.state).revision != state.revision - 1:
                raise Fenced
            await kafka.publish_events(producer, topics, state.id, stored.outbox)  # it is about to be overwritten
            _, outbox = store.commit_update(stored.version, state, update)
        except Fenced:
            raise InputError(f"record {state.id} changed during the decode; run it again") from None
        await kafka.publish_events(producer, topics, state.id, outbox)
