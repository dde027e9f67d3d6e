import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from highlight_model.errors import InputError
from stream_worker.sources.transcripts import read_transcript

SRT = """1
00:00:01,000 --> 00:00:03,000
Dr. Lee bakes <i>bread</i>
every

2
00:00:03,000 --> 00:00:04,000
morning.

3
00:00:05,000 --> 00:00:06,000
[Music]

4
00:00:07,000 --> 00:00:08,000
我们喝茶。你好吗？

"""
VTT = "WEBVTT\n\nNOTE made up\n\n" + SRT.replace(",000", ".000")
SEGMENTS = [(1, 3, " Dr. Lee bakes bread every"), (3, 4, " morning."), (7, 8, "我们喝茶。你好吗？")]
EXPECTED = [(1, 4, "Dr. Lee bakes bread every morning."), (7, 7.556, "我们喝茶。"), (7.556, 8, "你好吗？")]


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_transcript(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.srt", SRT),
        ("windows.SRT", "\ufeff" + SRT.replace("\n", "\r\n")),
        ("no last line.srt", SRT.rstrip()),
        ("dots.srt", "\n\n" + SRT.replace(",000", ".000")),
        ("plain.vtt", VTT),
        ("windows.vtt", "\ufeff" + VTT.replace("\n", "\r\n").rstrip()),
        ("whisper.json", json.dumps({"segments": [{"start": a, "end": b, "text": t} for a, b, t in SEGMENTS]})),
        ("ours.jsonl", "\n".join(json.dumps({"start": a, "end": b, "text": t}) for a, b, t in SEGMENTS)),
        (
            "whisper-cpp.json",
            json.dumps(
                {"transcription": [{"offsets": {"from": 1000 * a, "to": 1000 * b}, "text": t} for a, b, t in SEGMENTS]}
            ),
        ),
    ],
)
def test_every_form_gives_the_same_sentences(tmp_path, name, content):
    assert [(u.start, u.end, u.text) for u in read(tmp_path, name, content)] == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.srt", SRT.encode("utf-16"), "UTF-8"),
        ("a.srt", SRT.encode("gbk"), "UTF-8"),
        ("a.srt", "", "empty"),
        ("a.srt", "just some text", "line 1"),
        ("a.srt", SRT.replace("00:00:03,000 --> 00:00:04,000", "00:00:03,000 --> 00:00:02,000"), "ends before"),
        ("a.srt", SRT.replace("00:00:03,000 --> 00:00:04,000", "00:00:03,000 --> soon"), "line 6"),
        ("a.vtt", VTT.replace("00:00:03.000 --> 00:00:04.000", "00:00:03.000 --> soon"), "times"),
        ("a.json", '{"text": "hello"}', "segments"),
        ("a.json", '{"segments": [{"start": NaN, "end": 1, "text": "a"}]}', "start"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


def test_speakers_come_from_voices_and_from_recurring_names(tmp_path):
    lines = ["<v Ann Lee>Tom &amp; I left.", "BOB: Why?", "Tell me.", "Note: it rained.", "BOB: I see."]
    content = "WEBVTT\n\n" + "".join(f"00:0{n}.000 --> 00:0{n + 1}.000\n{line}\n\n" for n, line in enumerate(lines))
    assert [(u.speaker, u.text) for u in read(tmp_path, "a.vtt", content)] == [
        ("Ann Lee", "Tom & I left."),
        ("BOB", "Why?"),
        ("BOB", "Tell me."),
        ("BOB", "Note: it rained."),
        ("BOB", "I see."),
    ]


def test_decomposed_accents_read_as_composed_ones(tmp_path):
    assert read(tmp_path, "a.srt", SRT.replace("Lee", "Le\u0301e")) == read(
        tmp_path, "b.srt", SRT.replace("Lee", "Lée")
    )


def test_rolling_captions_are_read_once(tmp_path):
    content = (
        "WEBVTT\n\n00:00.000 --> 00:02.000\none<00:00:01.000><c> two</c>\n\n00:02.000 --> 00:02.010\none two\n\n"
        "00:02.010 --> 00:04.000\none two\nthree four\n"
    )
    assert [u.text for u in read(tmp_path, "a.vtt", content)] == ["one two three four"]


def test_text_with_no_punctuation_stays_bounded(tmp_path):
    utterances = read(tmp_path, "a.srt", "1\n00:00:00,000 --> 00:10:00,000\n" + "word " * 1500)
    assert max(u.end - u.start for u in utterances) < 31
    assert sum(len(u.text.split()) for u in utterances) == 1500


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from([("a.srt", SRT), ("a.vtt", VTT)]), st.integers(0, 200), st.integers(0, 9), st.text(max_size=6))
def test_any_damage_gives_ordered_utterances_or_a_message(tmp_path, sample, at, lost, added):
    with suppress(InputError):
        utterances = read(tmp_path, sample[0], sample[1][:at] + added + sample[1][at + lost :])
        assert all(a <= b for a, b in pairwise(time for u in utterances for time in (u.start, u.end)))
