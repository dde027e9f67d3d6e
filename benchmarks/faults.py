"""Random faults against real Kafka and Redis: python benchmarks/faults.py [--faults 50] [--speech FILE]

With the scripted recogniser, the events less repeats must equal those of an undisturbed run. With --other-weights or
with real speech they may differ, and then each record must have one final result and all its speech, once.
"""

import asyncio
import random
import signal
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import typer
from audio_sets import read
from loaded import PARTITIONS, deployed, even_ids, settled

import scripted
from deployment import Deployment, chunks, interleaved, undisturbed, until
from highlight_model.weights import Weights
from highlight_model.words import words
from stream_worker import Livepivot
from stream_worker.events import EVENT, Finalized

# How often each comes. A server's name stands for its restart.
KINDS = {"kill": 4, "pause": 2, "join or leave": 4, "kafka": 1, "redis": 2}


async def disturb(site: Deployment, count: int, seed: int, real: bool, models: list[str]) -> Counter:
    pick, done, servers = random.Random(seed), Counter(), site.servers

    def start() -> None:
        site.worker(real=real, model=pick.choice(models))

    for kind in pick.choices(list(KINDS), list(KINDS.values()), k=count):
        await asyncio.sleep(pick.uniform(2, 7))
        alive = [one for one in site.workers if one.poll() is None]
        done[kind] += 1
        if kind in servers:
            await asyncio.to_thread(servers[kind].stop, signal.SIGKILL)
            await asyncio.to_thread(servers[kind].start)
        elif kind == "pause" and alive:
            (victim := pick.choice(alive)).send_signal(signal.SIGSTOP)
            asyncio.get_running_loop().call_later(13, victim.send_signal, signal.SIGCONT)
        elif len(alive) < 2:
            start()
        else:
            pick.choice(alive).send_signal(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
            if kind == "kill":
                start()
    start()
    return done


async def takeover_s(site: Deployment) -> float:
    """From the freezing of one of two workers until every record has moved on."""
    ids, workers = even_ids(PARTITIONS), [site.worker(), site.worker()]
    await settled(site)
    workers[0].send_signal(signal.SIGSTOP)
    began = time.monotonic()
    await site.send(*interleaved(*(chunks(id, scripted.speech("code1.")) for id in ids)))
    await until(lambda: site.store.call("ZCARD", site.store.index("ended")) == len(ids))
    return time.monotonic() - began


async def run(site: Deployment, faults: int, records: int, seed: int, speech: Path | None, other_weights: bool) -> None:
    pick, began = random.Random(seed), time.monotonic()
    scripts = {f"r{n}": " ".join(pick.choices(scripted.SUBJECTS, k=max(faults // 3, 4))) for n in range(records)}
    audio = {id: read(speech) if speech else scripted.speech(text) for id, text in scripts.items()}
    models = [""]
    if other_weights:
        weights = Weights.load()
        weights.network.heads.get_parameter("3.bias").data += 0.5
        weights.save(site.folder / "other.safetensors")
        models.append(str(site.folder / "other.safetensors"))
    site.worker(real=bool(speech))
    messages = interleaved(*(chunks(id, samples, 5) for id, samples in audio.items()))
    sending = asyncio.create_task(site.send(*messages, pause_s=4.5 * faults / len(messages)))
    done = await disturb(site, faults, seed, real=bool(speech), models=models)
    await sending
    for id in audio:
        await site.events(id, timeout_s=600)
    published, local = (
        await site.distinct_events(),
        Livepivot(site.settings) if speech else scripted.livepivot(site.settings),
    )
    expected_words = speech and len(words(" ".join(u.text for u in local.transcribe(speech))))
    for id, events in published.items():
        assert sum(isinstance(EVENT.validate_json(event), Finalized) for event in events) == 1
        utterances = site.store.record(id).utterances()
        text = " ".join(utterance.text for utterance in utterances)
        assert all(a.end <= b.start for a, b in pairwise(utterances))
        assert len(words(text)) == expected_words if speech else text == scripts[id]
        assert speech or other_weights or events == undisturbed(local, id, audio[id])
    distinct, sent = sum(map(len, published.values())), len(await site.messages(site.topics.events))
    print(
        f"passed in {time.monotonic() - began:.0f} s: {dict(done)}; "
        f"{records} records, {distinct} events, {sent - distinct} repeats"
    )


def main(
    faults: int = 50, records: int = 12, seed: int = 0, speech: Path | None = None, other_weights: bool = False
) -> None:
    with deployed() as site:
        print(f"takeover: {asyncio.run(takeover_s(site)):.1f} s")
    with deployed(partitions=4) as site:
        asyncio.run(run(site, faults, records, seed, speech, other_weights))


if __name__ == "__main__":
    typer.run(main)
