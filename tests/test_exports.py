"""Each format is read back by a reader that we did not write."""

import csv
import html
import io
import json
import re
import shutil
from fractions import Fraction
from itertools import pairwise

import av
import opentimelineio as otio
import pysubs2
import pytest

from conftest import cli
from highlight_model.errors import InputError
from highlight_model.utterance import Utterance
from media import counting_tone, write_media
from stream_worker.exports import chapters, subtitles
from stream_worker.exports.edit_list import timeline
from stream_worker.exports.formats import export
from stream_worker.records.folder import FolderRecord
from stream_worker.records.review import Edit, apply_edit, reviewed

AWKWARD = '=1+1; #2 \\ <b>R&D</b> --> "绿茶"\nat 1:30'
ONE_LINE = AWKWARD.replace("\n", " ")


@pytest.fixture
def record(show_record, tmp_path):
    copy = FolderRecord(shutil.copytree(show_record, tmp_path / "show"))
    apply_edit(copy, Edit(id=copy.result().highlights[0].id, title=AWKWARD))
    return copy


def exported(record, format, level="highlight"):
    return export(record, reviewed(record), format, level)


def test_json_and_csv(record):
    highlights = json.loads(exported(record, "json"))["highlights"]
    rows = list(csv.DictReader(io.StringIO(exported(record, "csv").removeprefix("\ufeff"))))
    assert [(row["id"], float(row["end"])) for row in rows] == [(h["id"], h["end"]) for h in highlights]
    assert (highlights[0]["title"], rows[0]["title"]) == (AWKWARD, "'" + AWKWARD)


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_the_transcript(record, format):
    cues = pysubs2.SSAFile.from_string(exported(record, format), format)
    assert [(cue.start / 1000, cue.end / 1000, cue.text) for cue in cues] == [
        (u.start, u.end, u.text) for u in record.utterances()
    ]


def test_text_in_subtitles_stays_text():
    cues = subtitles.cues([Utterance(start=0, end=1, text=AWKWARD + "\n\n{\\an8}", speaker="<A>")])
    body = subtitles.vtt(cues).split("\n", 3)[3]
    assert html.unescape(body).strip() == f"<v <A>>{ONE_LINE} {{\\an8}}"
    assert body.count("<") == 1
    (cue,) = pysubs2.SSAFile.from_string(subtitles.subrip(cues), "srt")
    assert "‹b›R&D‹/b›" in cue.plaintext


@pytest.mark.parametrize("level", ["chapter", "highlight"])
def test_chapter_formats_agree_and_tile_the_record(record, level, tmp_path):
    listed = json.loads(exported(record, "podcast", level))
    wanted = [(chapter["startTime"], chapter["endTime"], chapter["title"]) for chapter in listed["chapters"]]
    assert listed["version"] == "1.2.0"
    assert [start for start, _, _ in wanted] == [0, *(end for _, end, _ in wanted[:-1])]
    assert wanted[-1][1] == record.result().duration
    assert level == "chapter" or ONE_LINE in [title for _, _, title in wanted]

    (tmp_path / "meta.txt").write_text(exported(record, "ffmetadata", level), "utf-8")
    with av.open(tmp_path / "meta.txt", format="ffmetadata") as file:
        assert [(c["start"] / 1000, c["end"] / 1000, c["metadata"]["title"]) for c in file.chapters()] == wanted
    cues = pysubs2.SSAFile.from_string(exported(record, "vtt-chapters", level), "vtt")
    assert [(cue.start / 1000, cue.end / 1000, html.unescape(cue.text)) for cue in cues] == wanted


def test_youtube_rules(record):
    text = exported(record, "youtube")
    starts = [60 * int(minutes) + int(seconds) for minutes, seconds in re.findall(r"(\d+):(\d\d)", text)]
    assert starts[0] == 0
    assert len(starts) == len(text.splitlines()) >= 3
    assert min(b - a for a, b in pairwise(starts)) >= 10
    assert "<" not in text
    edges = [0, 4, 50, 55, 100, 200]
    short = [subtitles.Cue(a, b, str(a)) for a, b in pairwise(edges)]
    assert chapters.youtube(short) == "0:00 4\n0:55 55\n1:40 100\n"
    with pytest.raises(InputError, match="needs 3 chapters"):
        chapters.youtube(short[:3])


@pytest.mark.parametrize("fps", [Fraction(25), Fraction(30_000, 1001)])
def test_an_edit_list_is_right_to_the_frame_after_two_hours(record, tmp_path, fps):
    result = reviewed(record)
    result.highlights[0].start, result.highlights[0].end, result.duration = 7200.4, 7390.1, 8000
    video = write_media(tmp_path / "a b.mp4", counting_tone(0, 2), fps=fps)
    clip = next(iter(otio.adapters.read_from_string(timeline("show", result, video, 0)).find_clips()))
    span = clip.source_range
    assert (span.start_time.to_seconds(), span.end_time_exclusive().to_seconds()) == pytest.approx(
        (7200.4, 7390.1), abs=float(1 / fps)
    )
    assert (span.start_time.rate, clip.name, clip.media_reference.target_url) == (
        pytest.approx(fps),
        AWKWARD,
        video.as_uri(),
    )


def test_the_command_selects_and_does_not_overwrite(record, tmp_path):
    cli("export", record.path, "--format", "json", "--top", 2, "--out", tmp_path / "top.json")
    written = json.loads((tmp_path / "top.json").read_bytes())
    assert [id for chapter in written["chapters"] for id in chapter["highlights"]] == [
        h["id"] for h in written["highlights"]
    ]
    assert len(written["highlights"]) == 2
    assert "exists already" in cli("export", record.path, "--out", tmp_path / "top.json", status=1).stderr
