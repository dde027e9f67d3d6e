"""Reads the events topic."""

import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator

from aiokafka import ConsumerRecord, TopicPartition
from pydantic import ValidationError

from stream_worker.events import EVENT, Event, Last
from stream_worker.service import kafka
from stream_worker.settings import Settings

REMEMBERED_RECORDS = 100_000

log = logging.getLogger(__name__)


async def subscribe(
    settings: Settings | None = None, id: str | None = None, *, from_start: bool = False
) -> AsyncGenerator[Event, None]:
    """Events without repeats. With an id: that record from its beginning, until it is finalized, failed or deleted.

    Without: every record's from now on, or from the oldest that Kafka holds.
    """
    settings = settings or Settings.load()
    topic = kafka.Topics(settings).events
    partitions = (await kafka.ensure_topics(settings, topic))[topic]
    places = (
        [kafka.partition_of(topic, id, partitions)] if id else [TopicPartition(topic, n) for n in range(partitions)]
    )
    newest: OrderedDict[str, int] = OrderedDict()
    async with kafka.reader(settings) as consumer:
        consumer.assign(places)
        backlog = await consumer.end_offsets(places)  # a later revision may be there already
        await (consumer.seek_to_beginning() if id or from_start else consumer.seek_to_end())
        over = False
        async for message in consumer:
            if event := _event(message) if id is None or message.key == id.encode() else None:
                if event.data.sequence > newest.get(event.subject, 0):
                    newest[event.subject] = event.data.sequence
                    newest.move_to_end(event.subject)
                    over = isinstance(event, Last)
                    yield event
                if len(newest) > REMEMBERED_RECORDS:
                    newest.popitem(last=False)
            if id and over and message.offset + 1 >= backlog[places[0]]:
                return


def _event(message: ConsumerRecord) -> Event | None:
    try:
        return EVENT.validate_json(message.value or b"")
    except ValidationError:
        log.warning("skipped a message that is no event, at %s/%s/%s", message.topic, message.partition, message.offset)
        return None
