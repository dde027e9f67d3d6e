"""Nothing is lost, and a repeat is byte-identical, whatever dies and whenever."""

import asyncio
import random
import signal
import time

import pytest

from conftest import running
from deploy import stack
from deployment import Deployment, chunks, interleaved, undisturbed, until
from scripted import SUBJECTS, speech
from stream_worker.service.store import Fenced

AUDIO = {"a": speech(" ".join(SUBJECTS)), "b": speech(" ".join(SUBJECTS[::-1]))}
MESSAGES = interleaved(*(chunks(*item, 4) for item in AUDIO.items()))


async def check_whole(site, fake):
    for id in AUDIO:
        await site.events(id)
    assert await site.distinct_events() == {id: undisturbed(fake, id, samples) for id, samples in AUDIO.items()}
    assert " ".join(utterance.text for utterance in site.store.record("a").utterances()) == " ".join(SUBJECTS)


async def crash_at_each_step(site, role, messages):
    counts = random.Random(role)
    for step in ("compute", "store", "publish", "commit"):
        worker = site.worker(role, f"{role}:{step}", counts.randint(1, 2))
        await site.send(*next(messages))
        await until(lambda worker=worker: worker.poll() is not None)
        assert worker.returncode == 9


async def test_a_kill_after_each_step_of_the_commit_order_in_each_role(servers, fake, tmp_path_factory):
    async def trial(role, other):
        folder = tmp_path_factory.mktemp(role)
        with Deployment(folder, kafka=servers[0], redis=servers[1], prefix=f"{role}{time.time_ns()}", batch=1) as site:
            site.worker(other)
            quarter = len(MESSAGES) // 4 + 1
            await crash_at_each_step(
                site, role, (MESSAGES[at : at + quarter] for at in range(0, len(MESSAGES), quarter))
            )
            site.worker(role)
            await check_whole(site, fake)

    await asyncio.gather(trial("transcribe", "detect"), trial("detect", "transcribe"))


async def test_a_paused_worker_is_replaced_and_fenced_when_it_wakes(site, fake):
    first = site.worker()
    await site.send(*MESSAGES[:80])
    await until(lambda: "a" in site.store.ids() and site.store.record("a").state().utterances > 20)
    site.worker()
    await until(lambda: site.log().count("is running") == 2)
    first.send_signal(signal.SIGSTOP)
    await site.send(*MESSAGES[80:180])
    await until(lambda: all(site.store.record(id).state().position > 300 for id in AUDIO))
    first.send_signal(signal.SIGCONT)
    await site.send(*MESSAGES[180:], pause_s=0.02)
    await check_whole(site, fake)


async def test_restarts_of_kafka_and_redis_and_a_full_redis(tmp_path, fake):
    with (
        running(stack.Kafka(tmp_path / "kafka")) as kafka,
        running(stack.Redis(tmp_path / "redis")) as redis,
        Deployment(tmp_path, kafka=kafka.address, redis=redis.address, idle_end=20) as site,
    ):
        worker = site.worker()
        await until(lambda: "is running" in site.log())
        site.store.redis.config_set("maxmemory", 1)
        sending = asyncio.create_task(site.send(*MESSAGES, pause_s=0.04))
        await until(lambda: "it is full" in site.log())
        site.store.redis.config_set("maxmemory", 0)
        await until(lambda: "a" in site.store.ids())
        for server in (kafka, redis):
            await asyncio.to_thread(server.stop, signal.SIGKILL)
            await asyncio.sleep(2)
            await asyncio.to_thread(server.start)
        await sending
        await check_whole(site, fake)
        assert worker.poll() is None


def test_a_write_from_a_stale_read_is_refused_whole(site):
    store = site.store
    first = store.commit("a", "speech", b"", b"one", [b"step"], {"utterances": [b"x"]})
    store.commit("a", "speech", first, b"two", [], {"utterances": [b"y"]})
    with pytest.raises(Fenced):
        store.commit("a", "speech", first, b"stale", [], {"utterances": [b"z"]})
    assert (store.load("a", "speech").state, store.record("a").log("utterances")) == (b"two", [b"x", b"y"])
