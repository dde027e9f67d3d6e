"""Folders of speech with a manifest.jsonl: `audio`, `language`, `text`, and `turns` or `untimed_turns`."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stream_worker.audio import RATE, Samples
from stream_worker.settings import Settings
from stream_worker.sources.address import Address
from stream_worker.sources.media import MediaReader

SHORT_S = 25


@dataclass(frozen=True)
class Recording:
    samples: Samples
    entry: dict


def recordings(folder: Path, most: int | None = None) -> list[Recording]:
    """A set of single sentences is joined into one recording, with half a second between them."""
    entries = [json.loads(line) for line in (folder / "manifest.jsonl").read_text("utf-8").splitlines()]
    found = [Recording(read(folder / entry["audio"]), entry) for entry in entries[:most]]
    if max(len(one.samples) for one in found) > SHORT_S * RATE:
        return found
    samples = np.concatenate([np.pad(one.samples, (0, RATE // 2)) for one in found])
    return [Recording(samples, entries[0] | {"text": " ".join(one.entry["text"] for one in found)})]


def read(file: Path) -> Samples:
    return np.concatenate([audio.samples for audio in MediaReader(Address(str(file)), Settings()).read()])
