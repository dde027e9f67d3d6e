"""Where the Kafka and Redis libraries do something other than one would expect."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from aiokafka import AIOKafkaProducer
from faust.streams import Stream

from conftest import running
from deploy import stack
from deployment import until
from highlight_model.errors import ServiceError
from stream_worker import Settings
from stream_worker.service import attach, kafka
from stream_worker.service.chunks import Chunk
from stream_worker.service.detect_role import DetectRole
from stream_worker.service.store import Store


async def test_publishing_goes_on_after_a_partition_had_no_leader_for_long(site, monkeypatch):
    await site.send()
    options = kafka.client_options(site.settings) | {"request_timeout_ms": 1500}
    monkeypatch.setattr(kafka, "client_options", lambda settings: options)
    async with kafka.producer(site.settings) as producer:
        await kafka.publish(producer, site.topics.audio, b"a", b"1")
        producer.client.cluster.leader_for_partition = lambda place: -1
        asyncio.get_running_loop().call_later(2, delattr, producer.client.cluster, "leader_for_partition")
        await kafka.publish(producer, site.topics.audio, b"a", b"2")
    assert [message.value for message in await site.messages(site.topics.audio)] == [b"1", b"2"]


async def test_attach_looks_back_past_a_transactional_producers_marker(site):
    await site.send()
    producer = AIOKafkaProducer(transactional_id=site.settings.prefix, **kafka.client_options(site.settings))
    async with producer, producer.transaction():
        await producer.send_and_wait(site.topics.audio, b"\0\0", b"a", headers=Chunk(7).headers())
    await asyncio.sleep(0.5)  # the marker is written after the commit returns
    assert (await asyncio.wait_for(attach._newest_chunk("a", site.settings, 2), 30)).span == (7, 8)


async def test_faust_keeps_to_our_broker_and_rewinds_a_partition_without_a_commit(site, monkeypatch, tmp_path):
    await site.send()
    async with kafka.producer(site.settings) as producer:
        await kafka.publish(producer, site.topics.steps, b"a", b"step")
    role, seen = DetectRole(site.settings, None, None, None), []
    monkeypatch.setenv("BROKER_URL", f"kafka://127.0.0.1:{stack.free_port()}")
    monkeypatch.setattr(role, "_handle", lambda message: asyncio.to_thread(seen.append, message.offset))
    monkeypatch.setattr(Stream, "ack", lambda *_: asyncio.sleep(0))
    app = role._app(str(tmp_path))
    app.conf.stream_wait_empty = False
    await asyncio.wait_for(app.start(), 60)
    try:
        await until(lambda: seen == [0])
        await app.consumer.perform_seek()  # as it does after it has dropped a fetch
        await until(lambda: seen == [0, 0], 15)
    finally:
        await app.stop()


@pytest.mark.parametrize(("brokers", "protocol"), [("SSL://a:1", "SSL"), ("PLAINTEXT://a:1,b:2", "PLAINTEXT")])
def test_a_broker_address_that_names_tls_gets_it(brokers, protocol):
    assert kafka.client_options(Settings(kafka=brokers))["security_protocol"] == protocol


def test_a_write_whose_reply_was_lost_counts_once(site, monkeypatch):
    store, losses = site.store, [redis.TimeoutError()]
    parse = store.redis.parse_response

    def lossy(connection, command, **options):
        reply = parse(connection, command, **options)
        if command == "EVAL" and losses:
            raise losses.pop()
        return reply

    monkeypatch.setattr(store.redis, "parse_response", lossy)
    version = store.commit("a", "speech", b"", b"state", [], {"utterances": [b"x"]})
    assert (losses, store.load("a", "speech").version, store.record("a").log("utterances")) == ([], version, [b"x"])


@pytest.mark.parametrize("stale_reads", ["yes", "no"])
def test_a_worker_waits_through_a_failover(tmp_path, caplog, stale_reads):
    with running(stack.Redis(tmp_path)) as server, ThreadPoolExecutor() as pool:
        store = Store(Settings(redis=server.address), patient_until=threading.Event())
        store.redis.config_set("replica-serve-stale-data", stale_reads)
        store.call("REPLICAOF", "127.0.0.1", stack.free_port())
        writing = pool.submit(store.commit, "a", "speech", b"", b"state", [])
        asyncio.run(until(lambda: writing.done() or "nothing moves on" in caplog.text))
        store.call("REPLICAOF", "NO", "ONE")
        assert writing.result() == store.load("a", "speech").version


def test_a_misspelled_redis_option_is_named_as_the_address():
    with pytest.raises(ServiceError, match="Redis address"):
        Store(Settings(redis=f"redis://127.0.0.1:{stack.free_port()}?ssl_ca_cert=x"))
