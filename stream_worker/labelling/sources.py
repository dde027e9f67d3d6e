"""Every form that LABELS may take, as labelled records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Discriminator, Tag, TypeAdapter
from rich.progress import Progress

from highlight_model.cache import cache_folder, fingerprint, write_whole
from highlight_model.errors import InputError
from highlight_model.labels import LabelledRecord, Line, Segment, read_lines
from highlight_model.utterance import Utterance
from stream_worker.api import Livepivot
from stream_worker.labelling.chapter_files import Mark, read_chapters
from stream_worker.labelling.matching import locate, segments
from stream_worker.lookup import open_record
from stream_worker.records.record import Record
from stream_worker.records.review import read_edits
from stream_worker.sources.address import Address

CHAPTER_FILES = (".chapters.txt", ".chapters.vtt", ".chapters.json", ".labels.txt")
WHOLE_SUBJECT_S = 60  # a clip this long also shows where a subject starts and ends


class Listed(BaseModel):
    """A line of a list of recordings. Paths are relative to the list."""

    model_config = ConfigDict(extra="forbid")

    media: Path
    highlights: list[Mark] | None = None
    chapters: Path | None = None
    clips: list[Path] = []
    id: str | None = None
    source: str = "default"
    split: str = "train"


def _kind(line: Any) -> str:
    return "recording" if isinstance(line, dict) and "media" in line else "transcript"


_LINE: TypeAdapter[Listed | LabelledRecord] = TypeAdapter(
    Annotated[Annotated[Listed, Tag("recording")] | Annotated[LabelledRecord, Tag("transcript")], Discriminator(_kind)]
)
_UTTERANCES = TypeAdapter(list[Utterance])


def labelled_records(paths: Sequence[Path], livepivot: Livepivot, progress: Progress) -> list[LabelledRecord]:
    """Everything is read and checked before the first recording is transcribed."""
    entries = [entry for path in paths for entry in _entries(path, livepivot)]
    return [
        entry if isinstance(entry, LabelledRecord) else _from_recording(entry, livepivot)
        for entry in progress.track(entries, description="Transcribing")
    ]


def _entries(path: Path, livepivot: Livepivot) -> list[Listed | LabelledRecord]:
    if not path.is_file() and (path.is_dir() or not path.suffix):
        return [_from_review(open_record(str(path), livepivot.settings))]
    Address(str(path))  # refuses a missing file
    chapters = next(filter(Path.is_file, map(path.with_suffix, CHAPTER_FILES)), None)
    clips = [file for file in sorted(path.with_suffix(".clips").glob("[!.]*")) if file.is_file()]
    if chapters or clips:
        return [_checked(Listed(media=path, chapters=chapters, clips=clips), Path())]
    if path.suffix.lower() not in (".jsonl", ".gz", ".ndjson"):
        raise InputError(f"{path} has no labels: put {path.stem}.chapters.txt or a folder {path.stem}.clips beside it")
    lines = read_lines(path, _LINE.validate_json)
    return [_checked(line, path.parent) if isinstance(line, Listed) else line for line in lines]


def _checked(listed: Listed, folder: Path) -> Listed:
    listed.media, listed.clips = folder / listed.media, [folder / clip for clip in listed.clips]
    for file in (listed.media, *listed.clips):
        Address(str(file))
    if listed.chapters:
        listed.highlights = read_chapters(folder / listed.chapters) + (listed.highlights or [])
    if listed.highlights is None and not listed.clips:
        raise InputError(f"{listed.media} is listed without highlights, chapters or clips")
    return listed


def _from_recording(listed: Listed, livepivot: Livepivot) -> LabelledRecord:
    utterances = _transcript(listed.media, livepivot)
    if late := [mark for mark in listed.highlights or () if mark.start > utterances[-1].end + 60]:
        raise InputError(f"a label of {listed.media} starts at {late[0].start:g} s, after its speech has ended")
    marks, salient = listed.highlights or [], list[int]()
    for clip in listed.clips:
        if not (span := locate(_transcript(clip, livepivot), utterances)):
            raise InputError(f"the words of {clip} are not in {listed.media}")
        salient += range(span[0], span[1] + 1)
        start, end = utterances[span[0]].start, utterances[span[1]].end
        marks += [Mark(start=start, end=end)] if listed.highlights is None and end - start >= WHOLE_SUBJECT_S else []
    found = segments(utterances, marks, rest_is_filler=listed.highlights is not None)
    more = {"source": listed.source, "split": listed.split, "salient": sorted(set(salient))}
    return _record(
        listed.id or str(listed.media), utterances, found, **more, salient_kind="teaser" if salient else None
    )


def _from_review(record: Record) -> LabelledRecord:
    """What the editor did not look at stays unlabelled."""
    marks = [Mark(start=h.start, end=h.end, highlight=h.review == "accepted") for h in read_edits(record)]
    if not marks:
        raise InputError(f"record {record.id} has not been reviewed; do that with `livepivot serve`")
    utterances = record.utterances()
    return _record(record.id, utterances, segments(utterances, marks, rest_is_filler=False))


def _record(id: str, utterances: Sequence[Utterance], found: list[Segment], **more: Any) -> LabelledRecord:
    lines = [Line(**utterance.model_dump(exclude={"language"})) for utterance in utterances]
    return LabelledRecord(id=id, language=utterances[0].language or "en", utterances=lines, segments=found, **more)


def _transcript(media: Path, livepivot: Livepivot) -> list[Utterance]:
    speech = livepivot.settings.model_dump_json(include={"asr_model", "speaker_model", "language", "hotwords"})
    stat = media.stat()
    key = fingerprint(str(media.resolve()), str(stat.st_size), str(stat.st_mtime_ns), speech)
    cached = cache_folder() / "transcripts" / f"{key}.json"
    if not cached.exists():
        write_whole(cached, _UTTERANCES.dump_json(list(livepivot.transcribe(media))))
    if not (utterances := _UTTERANCES.validate_json(cached.read_bytes())):
        raise InputError(f"no speech was heard in {media}")
    return utterances
