"""Topics and Kafka clients."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.partitioner import DefaultPartitioner

from highlight_model.errors import ServiceError, summary
from stream_worker.service import metrics
from stream_worker.settings import Settings

SESSION_S = 10  # a worker that is silent this long is replaced
REPLICAS = 3
WEEK_MS = 7 * 24 * 3600 * 1000

log = logging.getLogger(__name__)


class Topics:
    def __init__(self, settings: Settings) -> None:
        self.audio, self.steps, self.events, self.dead = (
            f"{settings.prefix}.{name}" for name in ("audio", "utterances", "highlights", "dead-letters")
        )
        self.transcribe_group, self.detect_group = f"{settings.prefix}.transcribe", f"{settings.prefix}.detect"


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    wanted = settings.kafka_tls or settings.kafka_ca or "ssl://" in settings.kafka.lower()  # or SASL_SSL://
    try:
        return ssl.create_default_context(cafile=settings.kafka_ca) if wanted else None
    except OSError as error:
        raise ServiceError(f"cannot read the certificates in {settings.kafka_ca}: {summary(error)}") from error


def client_options(settings: Settings) -> dict[str, Any]:
    context = tls_context(settings)
    options = {
        "bootstrap_servers": brokers(settings),
        "client_id": "livepivot",
        "security_protocol": "SASL_" * bool(settings.kafka_user) + ("SSL" if context else "PLAINTEXT"),
        "ssl_context": context,
        "request_timeout_ms": 15_000,
    }
    if settings.kafka_user:
        if not settings.kafka_password:
            raise ServiceError("a Kafka user needs a password: set LIVEPIVOT_KAFKA_PASSWORD")
        options["sasl_mechanism"], options["sasl_plain_username"] = settings.kafka_mechanism, settings.kafka_user
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


def brokers(settings: Settings) -> list[str]:
    return [broker.strip().split("://")[-1] for broker in settings.kafka.split(",")]


@asynccontextmanager
async def connected(client: Any, settings: Settings) -> AsyncIterator[Any]:
    try:
        try:
            await client.start()
        except (KafkaError, OSError, ValueError, TimeoutError) as error:
            cause = "" if isinstance(error, KafkaConnectionError) else f" ({summary(error)})"
            raise ServiceError(
                f"cannot reach Kafka at {settings.kafka}{cause}; check --kafka and its credentials, "
                "or start a local one with `make stack-up`"
            ) from error
        yield client
    except KafkaError as error:  # such as a missing right to a topic or a group
        raise ServiceError(f"Kafka at {settings.kafka} refused: {summary(error)}") from error
    finally:
        with suppress(TimeoutError):  # a producer waits for unsent messages, however long the broker is away
            async with asyncio.timeout(5):
                await (client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())


def producer(settings: Settings) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    """Not idempotent: there, a batch that expires for want of a leader spoils the sequence of every later one."""
    return connected(AIOKafkaProducer(acks="all", **client_options(settings)), settings)


def reader(settings: Settings, group: str | None = None) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    """A consumer that joins no group. Given one's name, it can see that group's offsets."""
    options = {"group_id": group, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    return connected(AIOKafkaConsumer(**options, **client_options(settings)), settings)


def admin(settings: Settings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    return connected(AIOKafkaAdminClient(**client_options(settings)), settings)


async def ensure_topics(settings: Settings, *names: str) -> dict[str, int]:
    """Create those that are missing, and give each one's number of partitions.

    Where they all exist, the right to create topics is not needed.
    """
    async with admin(settings) as client:
        existing = await client.list_topics()
        if missing := [name for name in names if name not in existing]:
            replicas = settings.replication or min(len((await client.describe_cluster())["brokers"]), REPLICAS)
            created = await client.create_topics([_new_topic(name, settings, replicas) for name in missing])
            for name, code, *_ in created.topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise ServiceError(f"the topic {name} is missing, and cannot be created: {for_code(code).message}")
        for _ in range(100):  # a new topic takes a moment to appear
            counts = {t["topic"]: len(t["partitions"]) for t in await client.describe_topics() if t["partitions"]}
            if counts.keys() >= set(names):
                return counts
            await asyncio.sleep(0.1)
    raise ServiceError(f"Kafka does not show the topics {', '.join(names)}")


async def topic_risks(settings: Settings) -> list[str]:
    topics = Topics(settings)
    async with admin(settings) as client:
        found = {topic["topic"]: topic["partitions"] for topic in await client.describe_topics()}
        nodes = len((await client.describe_cluster())["brokers"])
    risks = []
    for name in (topics.audio, topics.steps, topics.events, topics.dead):
        if name not in found:
            risks.append(f"the topic {name} is missing; start a worker, which creates it, or create it yourself")
        elif nodes > 1 and min(len(partition["isr"]) for partition in found[name]) < 2:
            risks.append(f"the topic {name} has a partition on one broker only; give it more replicas")
    return risks


def _new_topic(name: str, settings: Settings, replicas: int) -> NewTopic:
    """A broker's own defaults accept a write that only one replica has."""
    retention_ms = int(settings.audio_retention * 3600_000) if name == Topics(settings).audio else WEEK_MS
    configs = {"retention.ms": str(retention_ms), "min.insync.replicas": "2" if replicas >= REPLICAS else "1"}
    return NewTopic(name, settings.partitions, replicas, topic_configs=configs)


def partition_of(topic: str, key: str, partitions: int) -> TopicPartition:
    """By murmur2, as Java clients place a key."""
    numbers = list(range(partitions))
    return TopicPartition(topic, DefaultPartitioner()(key.encode(), numbers, numbers))


async def publish(
    client: AIOKafkaProducer, topic: str, key: bytes | None, value: bytes, headers: Iterable[tuple[str, bytes]] = ()
) -> None:
    """Return once every in-sync replica has it, however long an outage lasts. So order is kept, with repeats."""
    while True:
        sending = asyncio.ensure_future(client.send_and_wait(topic, value, key, headers=list(headers)))
        try:
            while not (await asyncio.wait([sending], timeout=10))[0]:
                log.warning("Kafka is not taking messages for %s; holding them until it does", topic)
            sending.result()
            return
        except KafkaError as error:
            if not (error.retriable or isinstance(error, KafkaTimeoutError | UnknownTopicOrPartitionError)):
                raise ServiceError(f"Kafka refused a message for {topic}: {summary(error)}") from error
            log.warning("cannot write to %s (%s); trying again", topic, summary(error))
            await asyncio.sleep(1)
        finally:
            sending.cancel()


async def publish_events(client: AIOKafkaProducer, topics: Topics, id: str, events: Iterable[bytes]) -> None:
    for event in events:
        await publish(client, topics.events, id.encode(), event, [("content-type", b"application/cloudevents+json")])


async def dead_letter(client: AIOKafkaProducer, topics: Topics, message: ConsumerRecord, reason: str) -> None:
    """The message as far as it fits, with why it was refused and where it was."""
    log.error("refused a message at %s/%s/%s: %s", message.topic, message.partition, message.offset, reason)
    headers = [(name[:100], (value or b"")[:2000]) for name, value in (message.headers or ())[:20]]
    headers += [
        ("reason", reason.encode()),
        ("origin", f"{message.topic}/{message.partition}/{message.offset}".encode()),
    ]
    await publish(client, topics.dead, message.key and message.key[:1000], (message.value or b"")[:900_000], headers)
    metrics.DEAD_LETTERS.inc()
