"""The detect role alone, at real time: python benchmarks/detect_load.py TRANSCRIPTS_FOLDER [--records 1000]

Each record is a stretch of a podcast transcript, stored and sent in half-minute steps as the transcribe role would.
"""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer
from aiokafka import AIOKafkaProducer
from loaded import Deployment, Workers, deployed, even_ids, settled

from highlight_model.labels import read_labels
from highlight_model.utterance import Utterance
from stream_worker.events import EVENT
from stream_worker.service import kafka
from stream_worker.service.store import Store
from stream_worker.settings import RecordOptions
from stream_worker.steps import Heard, Start, Step

STEP_S = 30


def steps_of(transcript: Sequence[Utterance], from_s: float, seconds: int) -> list[Step]:
    moved = [
        u.model_copy(update={"start": u.start - from_s, "end": u.end - from_s})
        for u in transcript
        if from_s <= u.start < from_s + seconds
    ]
    steps: list[Step] = [Start(index=0, position=0, options=RecordOptions())]
    for stop in range(STEP_S, seconds + 1, STEP_S):
        said = [u for u in moved if stop - STEP_S < u.end <= stop]
        steps.append(Heard(index=len(steps), position=stop, through=said[-1].end if said else 0, utterances=said))
    return steps


async def feed(producer: AIOKafkaProducer, store: Store, topic: str, id: str, steps: list[Step], began: float) -> None:
    for step in steps:
        await asyncio.sleep(began + step.position - time.time())
        if isinstance(step, Heard) and step.utterances:
            store.call("RPUSH", store.key(id, "utterances"), *(u.model_dump_json() for u in step.utterances))
        await kafka.publish(producer, topic, id.encode(), step.model_dump_json().encode())


async def trial(site: Deployment, records: dict[str, list[Step]], count: int, seconds: int) -> None:
    workers, store = Workers(site, "detect", count), site.store
    await settled(site)
    before, began = workers.totals(), {id: time.time() + STEP_S * n / len(records) for n, id in enumerate(records)}
    async with kafka.producer(site.settings) as producer:
        await asyncio.gather(*(feed(producer, store, site.topics.steps, id, records[id], began[id]) for id in records))
    cores = (workers.totals() - before)["cpu"] / seconds
    await asyncio.sleep(5)
    lags: dict[int, list[float]] = {}
    for message in await site.messages(site.topics.events):
        position = EVENT.validate_json(message.value).data.position
        lag = message.timestamp / 1000 - began[message.key.decode()] - position
        lags.setdefault(int(position // 60), []).append(lag)
    said = sum(len(step.utterances) for steps in records.values() for step in steps if isinstance(step, Heard))
    print(f"{len(records)} records, {said / seconds:.0f} utterances a second: {cores:.2f} cores")
    print(f"{workers.memory_mb():.0f} MB in {count} workers")
    for minute, found in sorted(lags.items()):
        print(
            f"minute {minute}: {len(found)} events, 95th percentile {np.percentile(found, 95):.2f} s after their step"
        )


def main(transcripts: Path, records: int = 1000, workers: int = 2, seconds: int = 300) -> None:
    shows = [record.transcript for record in read_labels(transcripts / "talkpython.jsonl.gz", "test")]
    steps = {
        id: steps_of(shows[n % len(shows)], 47.0 * (n // len(shows)), seconds) for n, id in enumerate(even_ids(records))
    }
    with deployed() as site:
        asyncio.run(trial(site, steps, workers, seconds))


if __name__ == "__main__":
    typer.run(main)
