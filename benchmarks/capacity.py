"""Live broadcasts at real time through Kafka, Redis and workers: python benchmarks/capacity.py AUDIO_FOLDER LOAD...

It starts its own servers. Each load is a number of broadcasts, which begin over the first half minute and play the
interviews from distinct offsets. The lag is how long a window of speech waited, once cut, to be stored.
"""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import typer
from aiokafka import AIOKafkaProducer
from audio_sets import recordings
from loaded import Deployment, Workers, deployed, even_ids, settled, until

from stream_worker.audio import RATE, Samples
from stream_worker.events import EVENT, Closed, Finalized
from stream_worker.service import kafka
from stream_worker.service.chunks import Chunk
from stream_worker.steps import STEP, Heard

RAMP_S = 32
SETTLED_S = 90  # from here to the first broadcast's end, the load is steady
DRAIN_S = 30


async def play(
    producer: AIOKafkaProducer, topic: str, id: str, speech: Samples, offset: int, began: float, seconds: int
) -> None:
    for second in range(seconds):
        await asyncio.sleep(began + second + 1 - time.time())
        first = (offset + second * RATE) % (len(speech) - RATE)
        end = "over" if second == seconds - 1 else None
        chunk = Chunk(second * RATE, speech[first : first + RATE].tobytes(), end=end)
        await kafka.publish(producer, topic, id.encode(), chunk.pcm, chunk.headers())


async def delays(site: Deployment, began: dict[str, float], seconds: int) -> dict[str, float]:
    lags, stored, closed, finalized = [], [], [], []
    for message in await site.messages(site.topics.steps):
        step, at_s = STEP.validate_json(message.value), message.timestamp / 1000 - began[message.key.decode()]
        if isinstance(step, Heard) and step.utterances and step.position < seconds:
            lags.append((int(3 * step.position / seconds), at_s - step.position))
            stored += [at_s - utterance.end for utterance in step.utterances]
    for message in await site.messages(site.topics.events):
        event, at_s = EVENT.validate_json(message.value), message.timestamp / 1000 - began[message.key.decode()]
        if isinstance(event, Closed) and event.data.position < seconds:
            closed.append(at_s - event.data.highlight.end)
        elif isinstance(event, Finalized):
            finalized.append(at_s - seconds)
    return {
        "lag, middle third": np.median([lag for third, lag in lags if third == 1] or np.nan),
        "lag, last third": np.median([lag for third, lag in lags if third == 2] or np.nan),
        "stored, 95th": np.percentile(stored, 95),
        "closed, median": np.median(closed or np.nan),
        "closed, count": len(closed),
        "finalized, longest": max(finalized) if len(finalized) == len(began) else np.nan,
    }


async def trial(site: Deployment, speech: Samples, load: int, count: int, seconds: int) -> dict[str, float]:
    workers = Workers(site, "all", count)
    await settled(site)
    began = {id: time.time() + RAMP_S * n / load for n, id in enumerate(even_ids(load))}
    async with kafka.producer(site.settings) as producer:
        playing = asyncio.gather(
            *(
                play(producer, site.topics.audio, id, speech, n * len(speech) // load, at, seconds)
                for n, (id, at) in enumerate(began.items())
            )
        )
        await asyncio.sleep(SETTLED_S)
        before = workers.totals()
        await asyncio.sleep(seconds - SETTLED_S)
        spent, memory_mb = workers.totals() - before, workers.memory_mb()
        await playing
    store = site.store
    with suppress(AssertionError):  # an overloaded worker is not waited for
        await until(lambda: store.call("ZCARD", store.index("ended")) == load, DRAIN_S)
    redis_bytes = sum(store.redis.memory_usage(key, samples=0) for key in store.redis.scan_iter())
    return {
        "workers": count,
        "broadcasts": load,
        "carried": spent["audio"] / (seconds - SETTLED_S),
        **await delays(site, began, seconds),
        "worker cores": spent["cpu"] / (seconds - SETTLED_S),
        "transport and storage %": 100 * (spent["loop"] + spent["receive"] + spent["store"]) / spent["cpu"],
        "worker MB": memory_mb,
        "Redis MB per hour": redis_bytes / 2**20 * 3600 / (load * seconds),
    }


def draw(rows: list[dict[str, float]], file: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6, 3.2), layout="constrained")
    lines = {
        "closed, median": "highlight's end to closed, median",
        "stored, 95th": "spoken to stored, 95th percentile",
        "lag, last third": "window cut to stored, median",
    }
    for name, label in lines.items():
        axes.plot([row["broadcasts"] for row in rows], [row[name] for row in rows], "o-", label=label)
    axes.set(xlabel="Live broadcasts", ylabel="Seconds", ylim=0)
    axes.legend()
    figure.savefig(file, dpi=110)


def main(
    audio: Path,
    loads: list[int],
    workers: int = 2,
    seconds: int = 300,
    asr_model: str = "openai/whisper-base",
    speaker_model: str = "builtin",
    plot: Path | None = None,
) -> None:
    speech = np.concatenate([recording.samples for recording in recordings(audio / "osce-interviews")])
    rows = []
    for load in loads:
        with deployed(asr_model=asr_model, speaker_model=speaker_model) as site:
            rows.append(asyncio.run(trial(site, speech, load, workers, seconds)))
        print(json.dumps({name: round(float(value), 2) for name, value in rows[-1].items()}), flush=True)
    if plot:
        draw(rows, plot)


if __name__ == "__main__":
    typer.run(main)
