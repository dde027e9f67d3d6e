import json
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pysubs2
import pytest

from conftest import cli
from highlight_model.errors import InputError
from media import counting_tone, frame_number, read_audio, second_heard, write_media
from scripted import SUBJECTS, speech
from stream_worker import events
from stream_worker.audio import RATE
from stream_worker.clips.cutting import Media, cut
from stream_worker.clips.live import LiveClipper, closing_highlights
from stream_worker.records.folder import FolderRecord
from stream_worker.sources.source import Source


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.flv"])
@pytest.mark.parametrize("fps", [Fraction(25), Fraction(30_000, 1001)])
def test_a_cut_between_keyframes_has_picture_and_sound_from_its_first_frame(tmp_path, name, fps):
    tone = counting_tone(0, 30)
    tone[15 * RATE - 3200 : 15 * RATE] = 0
    source = write_media(tmp_path / name, tone, fps=fps, keyframes_s=10)
    start, end = cut(Media(source), 13.4, 22, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        frames = [(frame.time, frame_number(frame)) for frame in clip.decode(video=0)]
    first, audio = frames[0][1], read_audio(tmp_path / "clip.mp4")
    assert (start, end) == pytest.approx((13.4, 22), abs=float(1 / fps))
    assert [number for _, number in frames] == list(range(first, first + round((end - start) * fps)))
    with av.open(source) as whole:
        zero = whole.start_time / av.time_base
        assert next(f.time - zero for f in whole.decode(video=0) if frame_number(f) == first) == pytest.approx(
            start, abs=0.6 / fps
        )
    assert (frames[0][0], second_heard(audio, 0)) == (0, 13)

    def onset(samples, from_s):
        return from_s + np.argmax(abs(samples[int(from_s * RATE) :]) > 3000) / RATE

    assert onset(audio, 14.95 - start) + start == pytest.approx(onset(read_audio(source), 14.95), abs=0.005)
    assert 0.04 < onset(audio, 14.95 - start) + start - 14.95 < 0.2


def test_a_phones_video_stays_upright(tmp_path):
    cut(Media(write_media(tmp_path / "a.mp4", counting_tone(0, 3), fps=5, rotation=90)), 1, 2, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        assert next(clip.decode(video=0)).rotation == 90


def test_a_cut_past_the_end_is_shortened_or_refused(tmp_path):
    media = Media(write_media(tmp_path / "a.wav", counting_tone(0, 10), codec="pcm_s16le"))
    assert cut(media, -1, 99, tmp_path / "all.m4a") == pytest.approx((0, 10), abs=0.01)
    with pytest.raises(InputError):
        cut(media, 50, 60, tmp_path / "none.m4a")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "all.m4a"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_media(
        tmp_path_factory.mktemp("video") / "show.mkv", speech(" ".join(SUBJECTS[1:5])), fps=5, codec="flac"
    )


def test_padded_clips_match_their_subtitles(fake, video, tmp_path):
    *_, last = fake.detect(video, out=tmp_path / "record")
    best = max(last.data.highlights, key=lambda highlight: highlight.interest)
    arguments = ("clips", tmp_path / "record", "--out", tmp_path / "clips", "--moments", "--top", 1, "--padding", 2)
    clip = json.loads(cli(*arguments, "--json").stdout)
    with av.open(clip["file"]) as file:
        length_s = file.duration / av.time_base
    cues = pysubs2.load(clip["subtitles"])
    start, end = max(best.moment.start - 2, 0), min(best.moment.end + 2, last.data.duration)
    first_cue = next(cue for cue in cues if best.moment.text.startswith(cue.text))
    assert length_s == pytest.approx(end - start, abs=0.45)
    assert first_cue.start / 1000 == pytest.approx(best.moment.start - start, abs=0.21)
    assert cues[-1].end / 1000 <= length_s + 0.001
    assert "exists already" in cli(*arguments, status=1).stderr


def test_moments_are_cut_from_the_recording_while_the_show_goes_on(fake, settings, video, tmp_path):
    source, followed = Source(str(video), settings, keep=tmp_path / "kept"), []
    with LiveClipper(source.media, tmp_path / "clips", overwrite=False) as clipper:
        on_step = lambda step: clipper.hear(getattr(step, "utterances", []))  # noqa: E731
        for event in fake.detect(source, out=tmp_path / "record", on_step=on_step):
            clipper.take(event)
            if isinstance(event, events.Started):
                follower = threading.Thread(
                    target=followed.extend, args=[closing_highlights(FolderRecord(tmp_path / "record"))]
                )
                follower.start()
            if isinstance(event, events.Closed):
                deadline = time.monotonic() + 60
                while not (files := list((tmp_path / "clips").glob(f"{event.data.highlight.id}-*.srt"))):
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                with av.open(files[0].with_suffix(".mp4")) as clip:
                    assert frame_number(next(clip.decode(video=0))) == pytest.approx(
                        5 * event.data.highlight.moment.start, abs=1
                    )
    follower.join()
    assert followed == FolderRecord(tmp_path / "record").closed()
    assert len(followed) >= 2
    assert len(list((tmp_path / "kept").iterdir())) > 3
