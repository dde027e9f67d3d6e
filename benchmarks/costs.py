"""What the highlight model costs on one core, text encoder aside: python benchmarks/costs.py TRANSCRIPTS_FOLDER"""

import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import typer

from highlight_model.final import decode_record
from highlight_model.labels import read_labels
from highlight_model.model import HighlightModel
from stream_worker import RecordOptions, Settings
from stream_worker.sources.transcripts import transcript_steps
from stream_worker.steps import Heard
from stream_worker.tracking.history import MemoryHistory
from stream_worker.tracking.state import TrackState
from stream_worker.tracking.tracker import Tracker


def main(transcripts: Path) -> None:
    model, records = HighlightModel.load(threads=1), read_labels(transcripts / "syntax.jsonl.gz", "dev")
    vectors = np.concatenate([model.encoder.cached([line.text for line in record.utterances]) for record in records])
    utterances, now = [], 0.0
    for one in islice(cycle(u for record in records for u in record.transcript), 20_000):
        utterances.append(one.model_copy(update={"start": now, "end": (now := now + one.end - one.start)}))
    vectors = np.resize(vectors, (len(utterances), vectors.shape[1]))

    encoder_s, encode = [0.0], type(model.encoder).__call__

    def timed(self: object, texts: list[str]) -> np.ndarray:  # titles use the encoder too
        began = time.process_time()
        result = encode(self, texts)
        encoder_s[0] += time.process_time() - began
        return result

    type(model.encoder).__call__ = timed

    def clock() -> float:
        return time.process_time() - encoder_s[0]

    tracker, used, hours, memory_mb = Tracker(model, TrackState(id="day"), MemoryHistory()), 0, {}, {}
    for step in transcript_steps(utterances, RecordOptions()):
        if step.position >= 24 * 3600:
            break
        count, began = len(step.utterances) if isinstance(step, Heard) else 0, clock()
        tracker.step(step, vectors[used : used + count])
        used += count
        hour = int(step.position // 3600) + 1
        hours.setdefault(hour, []).append((count, clock() - began, len(tracker.state.live or "")))
        memory_mb[hour] = psutil.Process().memory_info().rss / 2**20
    for hour in (1, 12, 24):
        counts, spent, sizes = zip(*hours[hour], strict=True)
        print(
            f"hour {hour}: {sum(counts) / sum(spent):.0f} utterances a second, "
            f"state up to {max(sizes) / 1000:.0f} KB, {memory_mb[hour]:.0f} MB"
        )
    began, encoder_before = clock(), encoder_s[0]
    decode_record(model, utterances[:10_000], vectors[:10_000], Settings())
    print(
        f"final decode of 10,000 utterances: {clock() - began:.1f} s, "
        f"and {encoder_s[0] - encoder_before:.1f} s in the encoder for titles"
    )


if __name__ == "__main__":
    typer.run(main)
