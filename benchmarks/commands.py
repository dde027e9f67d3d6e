"""Wall time of what users call: python benchmarks/commands.py TRANSCRIPTS_FOLDER"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

import numpy as np
import typer
from playwright.sync_api import sync_playwright

from deploy import stack
from highlight_model.labels import read_labels
from media import SHOW, write_media
from stream_worker.clips.cutting import Media, cut
from test_review import serving

LENGTHS_S = (60, 3600, 36_000)


def timed(*arguments: object, first_line: bool = False) -> str:
    began = time.perf_counter()
    command = [sys.executable, "-m", "stream_worker", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE if first_line else subprocess.DEVNULL)
    if first_line:
        process.stdout.readline()
        process.kill()
    assert process.wait() == 0 or first_line
    return f"{time.perf_counter() - began:.2f} s"


def main(transcripts: Path) -> None:
    print("--help:", timed("--help"))
    print("first utterance:", timed("transcribe", SHOW, "--speaker-model", "builtin", first_line=True))
    print("first event:", timed("detect", SHOW, "--json", "--speaker-model", "builtin", first_line=True))
    lines, now = [], 0.0
    for record in read_labels(transcripts / "optech.jsonl.gz", "test"):
        lines += [
            {"start": now + u.start, "end": now + u.end, "text": u.text, "speaker": u.speaker}
            for u in record.transcript
        ]
        now = lines[-1]["end"]
    with tempfile.TemporaryDirectory() as scratch:
        for length_s in LENGTHS_S:
            source, record = Path(scratch, f"{length_s}.jsonl"), Path(scratch, str(length_s))
            source.write_text("\n".join(json.dumps(line) for line in lines if line["end"] < length_s))
            for command in (
                ["detect", source, "--out", record],
                ["decode", record],
                ["export", record, "--format", "html"],
            ):
                print(f"{command[0]}, {length_s} s of transcript:", timed(*command), flush=True)
        with serving(scratch) as url, sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=stack.program("chromium")).new_page()
            page.goto(url)
            for length_s in LENGTHS_S:
                began = time.perf_counter()
                page.goto(f"{url}/records/{length_s}")
                page.locator("#transcript p").first.wait_for()
                print(f"the page, {length_s} s: {time.perf_counter() - began:.2f} s")
        sound = np.zeros(3 * 3600 * 16_000, np.int16)
        media = Media(write_media(Path(scratch, "long.mkv"), sound, fps=1, codec="pcm_s16le"))
        for start_s in (33, 3 * 3600 - 207):
            began = time.perf_counter()
            cut(media, start_s, start_s + 60, Path(scratch, "clip.mp4"))
            print(f"cutting 60 s at {start_s} s: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    typer.run(main)
