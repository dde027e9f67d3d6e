"""How much quality the speech stage costs: development transcripts voiced with Piper, against their own text."""

from pathlib import Path

import typer
from voicing import say, write_opus

from highlight_model.cache import cache_folder
from highlight_model.labels import LabelledRecord, read_labels
from highlight_model.metrics import Prediction, figures, references, tally
from stream_worker import Livepivot, Settings
from stream_worker.audio import RATE
from stream_worker.evaluation import final_prediction
from stream_worker.events import Finalized


def voiced(record: LabelledRecord) -> tuple[Path, LabelledRecord]:
    """The audio, and the record with that audio's times. Both are cached."""
    audio = cache_folder() / "voiced" / f"{record.id.replace('/', '-')}.opus"
    labels = audio.with_suffix(".json")
    if not labels.exists():
        audio.parent.mkdir(parents=True, exist_ok=True)
        speakers = list(dict.fromkeys(line.speaker for line in record.utterances))
        pieces, now = [], 0.0
        for line in record.utterances:
            pieces.append(say(line.text, speakers.index(line.speaker), length_scale=0.9))
            line.start, line.end = now, (now := now + len(pieces[-1]) / RATE)
        write_opus(pieces, audio)
        labels.write_text(record.model_dump_json())
    return audio, LabelledRecord.model_validate_json(labels.read_text())


def main(transcripts: Path, only_voice: bool = False) -> None:
    chosen = []
    for source in ("syntax", "btctranscripts"):  # of each, the two shortest with four highlights or more
        records = [
            r for r in read_labels(transcripts / f"{source}.jsonl.gz", "dev") if len(references(r, "highlights")) >= 4
        ]
        chosen += map(voiced, sorted(records, key=lambda r: sum(len(line.text) for line in r.utterances))[:2])
    if only_voice:
        return
    livepivot = Livepivot(Settings(speaker_model="builtin"))
    heard, read = [], []
    for audio, record in chosen:
        *_, last = livepivot.detect(audio)
        assert isinstance(last, Finalized)
        heard.append(tally(record, Prediction(id=record.id, highlights=last.data.highlights)))
        read.append(tally(record, final_prediction(livepivot, record)))
    minutes = sum(record.transcript[-1].end for _, record in chosen) / 60
    print(f"{minutes:.0f} minutes, {sum(one.sums['references'] for one in read):.0f} highlights")
    for name, tallies in (("text", read), ("audio", heard)):
        print(name, {key: figures(tallies)[key] for key in ("f1@0.5", "start_f1@5s", "map")})


if __name__ == "__main__":
    typer.run(main)
