"""What the load benchmarks share: workers on servers of their own, and ids that spread evenly."""

import asyncio
import itertools
import signal
import sys
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

import psutil
from prometheus_client.parser import text_string_to_metric_families

from deploy import stack
from deployment import Deployment, until
from stream_worker.service import kafka

PARTITIONS = 12


@contextmanager
def deployed(**settings: object) -> Iterator[Deployment]:
    """On a Kafka and a Redis of its own, which are its `servers`."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        servers = {"kafka": stack.Kafka(Path(name, "kafka")), "redis": stack.Redis(Path(name, "redis"))}
        for server in servers.values():
            server.start()
            cleanup.callback(server.stop, signal.SIGKILL)
        addresses = {kind: server.address for kind, server in servers.items()}
        with Deployment(Path(name), **addresses, **{"partitions": PARTITIONS} | settings) as site:
            site.servers = servers
            yield site


async def settled(site: Deployment) -> None:
    """Until its workers are running, and their groups have shared out the partitions."""
    await until(lambda: site.log().count("is running") == len(site.workers))
    await asyncio.sleep(5)


def even_ids(count: int) -> list[str]:
    """As many on each partition, as there would be at scale."""
    names = (f"b{n}" for n in itertools.count())
    return [
        next(id for id in names if kafka.partition_of("", id, PARTITIONS).partition == n % PARTITIONS)
        for n in range(count)
    ]


class Workers:
    """Real workers with one thread, each kept to a core."""

    def __init__(self, site: Deployment, role: str, count: int) -> None:
        self._ports = [stack.free_port() for _ in range(count)]
        self._processes = [psutil.Process(site.worker(role, real=True, metrics_port=port).pid) for port in self._ports]
        for process, core in zip(self._processes, itertools.cycle(psutil.Process().cpu_affinity())):
            process.cpu_affinity([core])

    def totals(self) -> Counter[str]:
        """Seconds so far: in each stage, of `audio`, of `cpu`, and of the `loop` on which all Kafka traffic runs."""
        totals: Counter[str] = Counter()
        for port, process in zip(self._ports, self._processes, strict=True):
            text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
            for sample in (sample for family in text_string_to_metric_families(text) for sample in family.samples):
                if sample.name in ("livepivot_stage_seconds_sum", "livepivot_audio_seconds_total"):
                    totals[sample.labels.get("stage", "audio")] += sample.value
            main = next(thread for thread in process.threads() if thread.id == process.pid)
            totals.update(cpu=sum(process.cpu_times()[:2]), loop=main.user_time + main.system_time)
        return totals

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self._processes) / 2**20
