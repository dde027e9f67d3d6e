"""Every export format, by name."""

import csv
import io
import json
from typing import Literal

from stream_worker.events import Result
from stream_worker.exports import chapters, subtitles
from stream_worker.records.record import Record

Format = Literal["json", "csv", "srt", "vtt", "vtt-chapters", "youtube", "podcast", "ffmetadata", "otio", "html"]
Level = Literal["chapter", "highlight"]

SUFFIXES = {"vtt-chapters": "chapters.vtt", "youtube": "txt", "podcast": "chapters.json", "ffmetadata": "ffmeta"}
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export(record: Record, result: Result, format: Format, level: Level = "chapter") -> str:
    match format:
        case "json":
            fields = {"id": record.id} | result.model_dump(mode="json", exclude_none=True)
            return json.dumps(fields, ensure_ascii=False, indent=1) + "\n"
        case "csv":
            return _table(result)
        case "srt":
            return subtitles.subrip(subtitles.cues(record.utterances()))
        case "vtt":
            return subtitles.vtt(subtitles.cues(record.utterances()))
        case "otio":
            from stream_worker.exports.edit_list import timeline

            return timeline(record.id, result, record.media(), record.origin_s())
        case "html":
            from stream_worker.exports.report import report

            return report(record, result)
    passages = result.chapters if level == "chapter" and result.chapters else result.highlights
    writers = {
        "vtt-chapters": subtitles.vtt,
        "youtube": chapters.youtube,
        "podcast": chapters.podcast,
        "ffmetadata": chapters.ffmetadata,
    }
    return writers[format](chapters.tiled(passages, result.duration))


def _table(result: Result) -> str:
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(
        "id start end interest score title keywords speakers moment_start moment_end moment_text aired_start".split()
    )
    for h in result.highlights:
        labels = h.title, "; ".join(h.keywords), "; ".join(h.speakers)
        moment = h.moment.start, h.moment.end, _inert(h.moment.text)
        aired = h.aired_start and h.aired_start.isoformat()
        rows.writerow([h.id, h.start, h.end, h.interest, h.score, *map(_inert, labels), *moment, aired])
    table = text.getvalue()
    return table if table.isascii() else "\ufeff" + table  # the mark by which a spreadsheet knows UTF-8


def _inert(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell
