"""A day of one record, then 1,000 short ones, through a scripted worker: python benchmarks/endurance.py"""

import asyncio

import numpy as np
import psutil
from loaded import deployed

from deployment import Deployment, chunks, until
from scripted import SUBJECTS, speech
from stream_worker.audio import RATE
from stream_worker.service import kafka
from stream_worker.service.editing import delete_record

HOUR = 3600 * RATE


async def run(site: Deployment) -> None:
    worker, store = psutil.Process(site.worker(rollover=10**6).pid), site.store
    last = (0.0, 0)

    def report(name: str) -> None:
        nonlocal last
        now = sum(worker.cpu_times()[:2]), store.redis.info("memory")["used_memory"]
        memory_mb = worker.memory_info().rss / 2**20
        print(
            f"{name}: {now[0] - last[0]:.1f} CPU s, "
            f"Redis {(now[1] - last[1]) / 1000:+.0f} KB, worker {memory_mb:.0f} MB",
            flush=True,
        )
        last = now

    talk = speech(" ".join(SUBJECTS))  # nine minutes in each hour
    hour = np.pad(talk, (0, HOUR - len(talk)))
    for number in range(24):
        await site.send(*chunks("day", hour, 30, start=number * HOUR, end=None))
        await until(lambda n=number: "day" in store.ids() and store.record("day").state().position > 3600 * n + 3580)
        report(f"hour {number + 1}")
    await site.send(*chunks("day", hour[:0], start=24 * HOUR))
    print(len((await site.events("day"))[-1].data.highlights), "highlights")
    report("the final decode")

    short = speech(SUBJECTS[5])[: 25 * RATE]
    for first in range(0, 1000, 200):
        ids = [f"short{number}" for number in range(first, first + 200)]
        await site.send(*(message for id in ids for message in chunks(id, short, 30)))
        await until(lambda n=first: store.call("ZCARD", store.index("ended")) == n + 201, 300)
        report(f"records {first + 1} to {first + 200}")
    async with kafka.producer(site.settings) as producer:
        for id in store.ids():
            await delete_record(id, store, producer, site.topics)
    keys = store.redis.keys("*:record:*")
    print(f"after deleting all: {len(keys)} keys, of {max(map(store.redis.memory_usage, keys))} bytes at most")


if __name__ == "__main__":
    with deployed(partitions=2) as site:
        asyncio.run(run(site))
