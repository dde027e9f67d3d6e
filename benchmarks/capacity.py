"""Live broadcasts at real time through Kafka, Redis and workers: python benchmarks/capacity.py AUDIO_FOLDER LOAD...

It starts its own servers. Each load is a number of broadcasts, which begin over the first half minute and play the
interviews from distinct offsets. The lag is how long a window of speech waited, once cut, to be stored.
"""

import asyncio
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

import numpy as np
import psutil
import typer
from audio_sets import recordings
from prometheus_client.parser import text_string_to_metric_families

from deploy import stack
from deployment import Deployment, private_servers, until
from stream_worker.audio import RATE
from stream_worker.events import EVENT, Closed, Finalized
from stream_worker.service import kafka
from stream_worker.service.chunks import Chunk
from stream_worker.steps import STEP, Heard

RAMP_S = 30


def stage_seconds(ports: list[int]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for port in ports:
        for family in text_string_to_metric_families(
            urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        ):
            for sample in family.samples:
                if sample.name == "livepivot_stage_seconds_sum":
                    totals[sample.labels["stage"]] = totals.get(sample.labels["stage"], 0) + sample.value
    return totals


def main_thread_cpu(process: psutil.Process) -> float:
    """The event loop, on which all Kafka traffic runs."""
    return next(thread.user_time + thread.system_time for thread in process.threads() if thread.id == process.pid)


async def trial(site: Deployment, speech: np.ndarray, load: int, workers: int, seconds: int) -> dict[str, float]:
    ports = [stack.free_port() for _ in range(workers)]
    processes = [psutil.Process(site.worker(real=True, metrics_port=port).pid) for port in ports]
    await until(lambda: site.log().count("is running") == workers)
    await asyncio.sleep(4)
    # Ids that fall evenly on the partitions, as they do at scale.
    names = (f"b{n}" for n in range(100_000))
    count = site.settings.partitions
    ids = [next(id for id in names if kafka.partition_of("", id, count).partition == n % count) for n in range(load)]
    before = [(sum(p.cpu_times()[:2]), main_thread_cpu(p)) for p in processes]
    began = {id: time.time() + RAMP_S * n / load for n, id in enumerate(ids)}

    async def play(producer: object, number: int, id: str) -> None:
        for second in range(seconds + 1):
            await asyncio.sleep(began[id] + min(second + 1, seconds) - time.time())
            first = (number * len(speech) // load + second * RATE) % (len(speech) - RATE)
            chunk = (
                Chunk(second * RATE, speech[first : first + RATE].tobytes())
                if second < seconds
                else Chunk(second * RATE, end="over")
            )
            await kafka.publish(producer, site.topics.audio, id.encode(), chunk.pcm, chunk.headers())

    async with kafka.producer(site.settings) as producer:
        await asyncio.gather(*(play(producer, number, id) for number, id in enumerate(ids)))
    memory_mb = sum(process.memory_info().rss for process in processes) / 2**20
    await until(lambda: all(site.store.record(id).state().status != "live" for id in ids), 600)
    cpu_s, loop_s = np.sum([(sum(p.cpu_times()[:2]), main_thread_cpu(p)) for p in processes], 0) - np.sum(before, 0)
    stages = stage_seconds(ports)

    lags, stored, closed, finalized = [], [], [], []
    for message in await site.messages(site.topics.steps):
        step, at_s = STEP.validate_json(message.value), message.timestamp / 1000 - began[message.key.decode()]
        if isinstance(step, Heard) and step.utterances:
            lags += [(step.position, at_s - step.position)] * (step.position < seconds - 1)
            stored += [at_s - utterance.end for utterance in step.utterances]
    for message in await site.messages(site.topics.events):
        event, at_s = EVENT.validate_json(message.value), message.timestamp / 1000 - began[message.key.decode()]
        closed += (
            [at_s - event.data.highlight.end] if isinstance(event, Closed) and event.data.position < seconds - 1 else []
        )
        finalized += [at_s - seconds] if isinstance(event, Finalized) else []
    thirds = [np.median([lag for at, lag in lags if int(3 * at / seconds) == third]) for third in (1, 2)]
    redis_bytes = sum(
        site.store.redis.memory_usage(key, samples=0) for key in site.store.redis.keys(f"{site.settings.prefix}:*")
    )
    return {
        "broadcasts": load,
        "lag, middle third": thirds[0],
        "lag, last third": thirds[1],
        "stored, 95th": np.percentile(stored, 95),
        "closed, median": np.median(closed or [np.nan]),
        "finalized, median": np.median(finalized),
        "audio s per worker CPU s": load * seconds / cpu_s,
        "transport and storage %": 100 * (loop_s + stages["receive"] + stages["store"]) / cpu_s,
        "worker MB": memory_mb,
        "Redis MB per hour": redis_bytes / 2**20 * 3600 / (load * seconds),
    }


def main(audio: Path, loads: list[int], workers: int = 2, seconds: int = 300, max_wait: float = 45) -> None:
    speech = np.concatenate([recording.samples for recording in recordings(audio / "osce-interviews")])
    with tempfile.TemporaryDirectory() as folder, private_servers(Path(folder)) as (_, addresses):
        for load in loads:
            (logs := Path(folder, str(load))).mkdir()
            with Deployment(logs, **addresses, prefix=f"load{load}", partitions=12, max_wait=max_wait) as site:
                found = asyncio.run(trial(site, speech, load, workers, seconds))
            print({name: round(float(value), 1) for name, value in found.items()}, flush=True)


if __name__ == "__main__":
    typer.run(main)
