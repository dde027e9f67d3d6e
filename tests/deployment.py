"""Workers, and clients of them, for the service tests and the fault benchmark."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

from aiokafka import TopicPartition

from stream_worker.audio import RATE
from stream_worker.events import EVENT
from stream_worker.service import kafka
from stream_worker.service.chunks import Chunk
from stream_worker.service.store import Store
from stream_worker.service.subscription import subscribe
from stream_worker.settings import Settings


class Deployment:
    def __init__(self, folder, **settings):
        self.folder, self.workers = folder, []
        self.given = {"partitions": 2, "threads": 1, "speaker_model": "builtin"} | settings
        self.settings = Settings(**self.given)
        self.topics = kafka.Topics(self.settings)
        self.env = {f"LIVEPIVOT_{name.upper()}": str(value) for name, value in self.given.items()}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        print(self.log())

    @property
    def store(self):
        return Store(self.settings)

    def worker(self, role="all", *crash, real=False, **settings):
        scripted = [Path(__file__).with_name("scripted.py"), role, *map(str, crash)]
        command = ["-m", "stream_worker", "worker", "--role", role] if real else scripted
        env = os.environ | self.env | {f"LIVEPIVOT_{name.upper()}": str(value) for name, value in settings.items()}
        with (self.folder / "workers.log").open("ab") as log:
            self.workers.append(subprocess.Popen([sys.executable, *command], env=env, stderr=log, cwd=self.folder))
        return self.workers[-1]

    def log(self):
        return (self.folder / "workers.log").read_text() if self.workers else ""

    async def send(self, *messages, pause_s=0.0):
        """Each is an id and a chunk, or a raw key, value and headers."""
        topics = self.topics
        await kafka.ensure_topics(self.settings, topics.audio, topics.steps, topics.events, topics.dead)
        async with kafka.producer(self.settings) as producer:
            for key, *rest in messages:
                key, value, headers = (key.encode(), rest[0].pcm, rest[0].headers()) if len(rest) == 1 else (key, *rest)
                await kafka.publish(producer, topics.audio, key, value, headers)
                await asyncio.sleep(pause_s)

    async def events(self, id, timeout_s=120):
        """Without repeats, up to the record's last."""
        async with asyncio.timeout(timeout_s):
            return [event async for event in subscribe(self.settings, id)]

    async def messages(self, topic):
        places = [TopicPartition(topic, number) for number in range(self.settings.partitions)]
        async with kafka.reader(self.settings) as consumer:
            consumer.assign(places)
            total = sum((await consumer.end_offsets(places)).values())
            return [await consumer.getone() for _ in range(total)]

    async def distinct_events(self):
        """Each record's events. Checks that any repeat is byte-identical, and that first copies are in order."""
        seen, records = {}, {}
        for message in await self.messages(self.topics.events):
            event = EVENT.validate_json(message.value)
            if event.id not in seen:
                records.setdefault(event.subject, []).append(message.value)
            assert seen.setdefault(event.id, message.value) == message.value
        return records


def chunks(id, samples, seconds=2.0, *, start=0, end="the test ended it", options=None):
    size = int(seconds * RATE)
    pieces = [
        Chunk(start + at, samples[at : at + size].tobytes(), options=None if at else options)
        for at in range(0, len(samples), size)
    ]
    return [(id, chunk) for chunk in (*pieces, *([Chunk(start + len(samples), end=end)] if end else []))]


def interleaved(*records):
    return [record[at] for at in range(max(map(len, records))) for record in records if at < len(record)]


def undisturbed(livepivot, id, samples, options=None):
    """The events of the same audio in one process."""
    session = livepivot.session(id, options)
    return [event.encode() for event in session.push_audio(samples) + session.end("the test ended it")]


async def until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        await asyncio.sleep(0.1)
