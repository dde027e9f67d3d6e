"""Wall time and peak memory of what users call: python benchmarks/commands.py AUDIO_FOLDER TRANSCRIPTS_FOLDER

The inputs last a minute, an hour and ten hours: Spanish FLEURS sentences, repeated, and test transcripts end to end.
The labels for `evaluate` and `train` are equal cuts, and serve only for timing.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import typer
from audio_sets import read
from loaded import deployed
from playwright.sync_api import sync_playwright

from deploy import stack
from deployment import Deployment, until
from highlight_model.cache import cache_folder
from highlight_model.labels import read_labels
from media import SHOW, write_media
from stream_worker.audio import RATE
from test_review import serving

LENGTHS_S = (60, 3600, 36_000)
API = "import sys, stream_worker; list(stream_worker.Livepivot().detect(sys.argv[1]))"


def livepivot(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "stream_worker", *map(str, arguments)]


def watched(process: psutil.Process, done: Callable[[], bool], every_s: float) -> str:
    """Memory is sampled, since a child's own count of its peak starts at its parent's."""
    began, peak = time.perf_counter(), 0
    while not done():
        peak = max(peak, process.memory_info().rss)
        time.sleep(every_s)
    return f"{time.perf_counter() - began:.1f} s, {peak / 2**20:.0f} MB"


def cost(command: list[str]) -> str:
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    figures = watched(process, lambda: process.poll() is not None, 0.02)
    assert process.returncode == 0, command
    return figures


def serve(site: Deployment, file: Path) -> dict[str, str]:
    """One record through a worker, and the commands that read it afterwards."""
    servers, id = ("--kafka", site.given["kafka"], "--redis", site.given["redis"]), file.stem
    cells = {"`attach`": cost(livepivot("attach", file, "--id", id, *servers))}
    worker = psutil.Process(site.worker(real=True, threads=0).pid)
    asyncio.run(until(lambda: site.log().count("is running") == len(site.workers)))
    store = site.store
    cells["`worker`, once started"] = watched(worker, lambda: bool(store.call("ZSCORE", store.index("ended"), id)), 0.1)
    worker.terminate()
    worker.wait()
    cells["`events --id`"] = cost(livepivot("events", "--id", id, *servers[:2]))
    cells["`decode --publish`"] = cost(livepivot("decode", id, "--publish", *servers))
    cells["`records delete`"] = cost(livepivot("records", "delete", id, *servers))
    return cells


def first_line(command: list[str]) -> str:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline()
        process.kill()
    return f"{time.perf_counter() - began:.2f} s"


def row(name: str, cells: list[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def on_transcripts(transcripts: Path, scratch: Path) -> None:
    lines, now = [], 0.0
    for record in read_labels(transcripts / "optech.jsonl.gz", "test"):
        lines += [u.model_dump() | {"start": now + u.start, "end": now + u.end} for u in record.transcript]
        now = lines[-1]["end"]
    records = [scratch / str(length_s) for length_s in LENGTHS_S]
    for length_s, record in zip(LENGTHS_S, records, strict=True):
        record.with_suffix(".jsonl").write_text("\n".join(json.dumps(u) for u in lines if u["end"] < length_s))
    row("`detect`, transcript", [cost(livepivot("detect", f"{one}.jsonl", "--out", one)) for one in records])
    row("`Livepivot.detect`, transcript", [cost([sys.executable, "-c", API, f"{one}.jsonl"]) for one in records])
    for command in ("decode", "records show", "export --format srt", "export --format html"):
        row(f"`{command}`", [cost(livepivot(*command.split(), one)) for one in records])
    for length_s, record in zip(LENGTHS_S, records, strict=True):
        marks = [{"start": at, "end": min(at + 170, length_s - 10)} for at in range(10, length_s - 20, 180)]
        Path(f"{record}-labels.jsonl").write_text(json.dumps({"media": f"{record}.jsonl", "highlights": marks}))
    row("`evaluate`", [cost(livepivot("evaluate", f"{one}-labels.jsonl")) for one in records])
    row("`evaluate --live`", [cost(livepivot("evaluate", f"{one}-labels.jsonl", "--live")) for one in records])
    row("`train`", [cost(livepivot("train", f"{one}-labels.jsonl", "--out", f"{one}.weights")) for one in records])
    with serving(scratch) as url, sync_playwright() as playwright:
        page, cells = playwright.chromium.launch(executable_path=stack.program("chromium")).new_page(), []
        page.goto(url)
        for record in records:
            began = time.perf_counter()
            page.goto(f"{url}/records/{record.name}")
            page.locator("#transcript p").first.wait_for()
            cells.append(f"{time.perf_counter() - began:.2f} s")
        row("Opening the page", cells)


def on_audio(audio: Path, scratch: Path) -> None:
    folder = audio / "fleurs-5lang"
    entries = map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())
    speech = np.concatenate([read(folder / entry["audio"]) for entry in entries if entry["language"] == "es"])
    files = [write_media(scratch / f"{s}.flac", np.resize(speech, s * RATE), codec="flac") for s in LENGTHS_S]
    row("`transcribe`", [cost(livepivot("transcribe", file)) for file in files])
    row("`detect`, audio", [cost(livepivot("detect", file, "--out", f"{file}.record")) for file in files])
    clips = ("--moments", "--top", 3, "--out")
    row("`clips --moments --top 3`", [cost(livepivot("clips", f"{f}.record", *clips, f"{f}.clips")) for f in files])
    with deployed() as site:
        asyncio.run(site.send())
        columns = [serve(site, file) for file in files]
    for name in columns[0]:
        row(name, [column[name] for column in columns])


def main(audio: Path, transcripts: Path) -> None:
    print("--help:", first_line(livepivot("--help")))
    print("transcribe, first utterance:", first_line(livepivot("transcribe", SHOW)))
    print("detect, first event:", first_line(livepivot("detect", SHOW, "--json")))
    with tempfile.TemporaryDirectory() as scratch:
        for models in ("speech", "text"):  # and no sentence vectors of an earlier run
            Path(scratch, models).symlink_to(cache_folder() / models)
        os.environ["LIVEPIVOT_CACHE"] = scratch
        on_transcripts(transcripts, Path(scratch))
        on_audio(audio, Path(scratch))


if __name__ == "__main__":
    typer.run(main)
