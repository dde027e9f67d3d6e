"""Files, and live sources on servers that the tests start on loopback."""

import logging
import multiprocessing
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import av
import pytest

from deploy.stack import free_port
from highlight_model.errors import InputError
from media import counting_tone, frame_number, read_audio, second_heard, timeline, write_media
from stream_worker import Settings
from stream_worker.audio import RATE
from stream_worker.clips.cutting import Media, cut
from stream_worker.sources.address import Address
from stream_worker.sources.media import MediaReader
from stream_worker.sources.source import Source

IMPATIENT = Settings(reconnect=1.5, source_timeout=1)


@contextmanager
def server(respond):
    """`respond` gives the body for a path, or writes the response itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                if (body := respond(self)) is not None:
                    self.send_response(200)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

        def stream(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def segments(folder, name, first_s, stop_s, clock_s):
    options = {"hls_time": "2", "hls_list_size": "0", "hls_segment_filename": f"{folder}/{name}%03d.ts"}
    tone = counting_tone(first_s, stop_s)
    write_media(folder / f"{name}.m3u8", tone, fps=25, keyframes_s=2, clock_s=clock_s, format="hls", options=options)
    return [f"#EXTINF:2,\n{file.name}\n" for file in sorted(folder.glob(f"{name}*.ts"))]


def playlist(entries, ended=True, first=0):
    head = f"#EXTM3U\n#EXT-X-VERSION:3\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{first}\n"
    return (head + "".join(entries) + "#EXT-X-ENDLIST\n" * ended).encode()


def hls(folder, listing):
    return server(lambda request: listing() if ".m3u8" in request.path else (folder / request.path[1:]).read_bytes())


def mp3(folder, first_s, stop_s):
    options = {"write_xing": "0", "id3v2_version": "0"}
    return write_media(
        folder / "a.mp3", counting_tone(first_s, stop_s), codec="libmp3lame", options=options
    ).read_bytes()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "aac"),
        ("a.ts", "aac"),
        ("a.flv", "aac"),
        ("a.webm", "libopus"),
        ("a.mp3", "libmp3lame"),
        ("a:b.wav", "pcm_s16le"),
    ],
)
def test_containers_give_unbroken_audio_at_true_times(tmp_path, name, codec):
    file = write_media(tmp_path / name, counting_tone(0, 20), codec=codec)
    pieces = list(MediaReader(Address(str(file)), Settings()).read())
    assert [piece.position for piece in pieces] == [0, *(piece.end for piece in pieces[:-1])]
    assert [second_heard(timeline(pieces), at) for at in (0.2, 10.15, 10.7, 19.6)] == [0, 10, 10, 19]


def test_damage_is_skipped_and_a_file_cut_short_keeps_what_came_before(tmp_path):
    whole = write_media(tmp_path / "a.mp4", counting_tone(0, 40), options={"movflags": "faststart"}).read_bytes()
    middle = len(whole) // 2
    (tmp_path / "damaged.mp4").write_bytes(whole[:middle] + b"\xff" * 900 + whole[middle + 900 :])
    (tmp_path / "short.mp4").write_bytes(whole[:middle])
    damaged, short = (MediaReader(Address(str(tmp_path / name)), Settings()) for name in ("damaged.mp4", "short.mp4"))
    assert second_heard(timeline(damaged.read()), 39.2) == 39
    assert "damaged frames" in damaged.reason
    assert second_heard(timeline(short.read()), 15.2) == 15
    assert "cut short" in short.reason


def test_tags_in_another_encoding_and_a_picture_without_a_decoder_do_no_harm(tmp_path):
    tone = counting_tone(0, 4)
    wav, mp4 = write_media(tmp_path / "a.wav", tone, codec="pcm_s16le"), write_media(tmp_path / "a.mp4", tone, fps=25)
    wav.write_bytes(wav.read_bytes().replace(b"Lavf", "Café".encode("cp1252")))
    mp4.write_bytes(mp4.read_bytes().replace(b"avc1", b"zzzz").replace(b"avcC", b"zzzz"))
    (tmp_path / "b.mp3").write_bytes(mp3(tmp_path, 0, 4) + b"TAG" + "节目".encode("gbk").ljust(125, b"\0"))
    for file in (wav, mp4, tmp_path / "b.mp3"):
        cut(Media(file), 2, 4, tmp_path / "clip.m4a")
        assert (second_heard(read_audio(file), 1.4), second_heard(read_audio(tmp_path / "clip.m4a"), 1.4)) == (1, 3)


def test_audio_that_cannot_be_decoded_is_an_error_and_not_an_empty_record(tmp_path):
    wav = write_media(tmp_path / "a.wav", counting_tone(0, 4), codec="pcm_s16le")
    wav.write_bytes(wav.read_bytes().replace(b"fmt \x10\0\0\0\x01\0", b"fmt \x10\0\0\0\x77\x77"))
    mp4 = write_media(tmp_path / "a.mp4", counting_tone(0, 4), options={"movflags": "faststart"})
    head, mark, body = mp4.read_bytes().partition(b"mdat")
    mp4.write_bytes(head + mark + bytes(len(body)))
    for file in (wav, mp4):
        with pytest.raises(InputError, match="decode"):
            read_audio(file)


def test_a_recording_that_fails_costs_no_audio_and_is_taken_up_again(tmp_path, caplog):
    file, kept = write_media(tmp_path / "a.mp4", counting_tone(0, 80)), tmp_path / "kept"
    source = Source(str(file), Settings(), keep=kept)
    (kept / f"{0:012}.mkv").mkdir(parents=True)  # where its first part would go
    assert second_heard(timeline(filter(None, source.feed.chunks(resume=True))), 79.2) == 79
    assert (source.feed.reason, caplog.text.count("has a hole")) == ("the source ended", 1)
    (kept / f"{0:012}.mkv").rmdir()
    cut(Media(kept), 70, 75, tmp_path / "clip.m4a")
    assert second_heard(read_audio(tmp_path / "clip.m4a"), 1.4) == 71


def test_an_advert_on_another_clock_keeps_later_times_true_to_the_recording(tmp_path):
    splice = ["#EXT-X-DISCONTINUITY\n"]
    entries = ["#EXT-X-PROGRAM-DATE-TIME:2027-01-04T18:00:00Z\n", *segments(tmp_path, "a", 0, 10, 100), *splice]
    entries += [*segments(tmp_path, "b", 10, 16, 5000), *splice, *segments(tmp_path, "c", 16, 30, 110)]
    with hls(tmp_path, lambda: playlist(entries)) as host:
        source = Source(f"http://{host}/show.m3u8", IMPATIENT, keep=tmp_path / "kept")
        audio = timeline(filter(None, source.feed.chunks()))
    assert [second_heard(audio, at) for at in (5.5, 12.5, 25.6)] == [5, 12, 25]
    assert source.options.started_at == datetime(2027, 1, 4, 18, tzinfo=UTC)
    cut(Media(tmp_path / "kept"), 8, 26, tmp_path / "clip.mp4")
    assert [second_heard(read_audio(tmp_path / "clip.mp4"), at - 8) for at in (8.5, 12.5, 25.6)] == [8, 12, 25]
    with av.open(tmp_path / "clip.mp4") as clip:
        numbers = [frame_number(frame) for frame in clip.decode(video=0)]
    assert (numbers[0], numbers[-1]) == pytest.approx((8 * 25, 10 * 25), abs=8)


def test_live_hls_is_followed_to_its_end_without_repeats(tmp_path, caplog):
    entries, began = segments(tmp_path, "a", 0, 20, 0), time.monotonic()

    def listing():
        count = 3 + int(2 * (time.monotonic() - began))
        return playlist(entries[:count], ended=count >= len(entries))

    with hls(tmp_path, listing) as host:
        reader = MediaReader(Address(f"http://{host}/live.m3u8"), Settings(reconnect=3, source_timeout=5))
        audio = timeline(reader.read())
    assert (reader.live, reader.reason, caplog.text) == (True, "the source ended", "")
    assert [second_heard(audio, at + 0.4) for at in range(20)] == list(range(20))
    assert len(audio) < 20.5 * RATE


def test_hls_segments_need_no_file_extension(tmp_path):
    segments(tmp_path, "a", 0, 4, 0)
    (tmp_path / "a000.ts").rename(tmp_path / "1")
    with hls(tmp_path, lambda: playlist(["#EXTINF:2,\n1\n"])) as host:
        assert second_heard(read_audio(f"http://{host}/show.m3u8"), 1.4) == 1


def test_a_remote_playlist_cannot_read_local_files(tmp_path):
    segments(tmp_path, "a", 0, 4, 0)
    for entry in (f"file://{tmp_path}/a000.ts", f"concat:{tmp_path}/a000.ts", f"crypto+file://{tmp_path}/a000.ts"):
        with (
            server(lambda request, entry=entry: playlist([f"#EXTINF:2,\n{entry}\n"])) as host,
            pytest.raises(InputError),
        ):
            read_audio(f"http://{host}/show.m3u8")


def test_a_stream_that_drops_twice_is_one_record_with_gaps_and_no_credentials(tmp_path, caplog):
    bodies = [mp3(tmp_path, first, first + 4) for first in (0, 10, 20)]

    def icecast(request):
        if not bodies:
            return request.send_error(503)
        time.sleep(0.6)
        return request.stream(bodies.pop(0))

    with server(icecast) as host, caplog.at_level(logging.INFO):
        reader = MediaReader(Address(f"http://ann:hunter2@{host}/hunter2?key=hunter2"), IMPATIENT)
        pieces = list(reader.read())
    resumed = [b for a, b in pairwise(pieces) if b.position > a.end]
    assert [second_heard(piece.samples, 0.3) for piece in resumed] == [10, 20]
    assert "did not come back" in reader.reason
    assert host in caplog.text
    assert "hunter2" not in caplog.text + reader.reason


def test_a_server_that_goes_quiet_is_given_up_with_the_reason(tmp_path):
    bodies = [mp3(tmp_path, 0, 8)]

    def quiet(request):
        request.stream(bodies.pop() if bodies else b"")
        time.sleep(3)

    with server(quiet) as host:
        reader = MediaReader(Address(f"http://{host}/radio"), IMPATIENT)
        assert second_heard(timeline(reader.read()), 7.2) == 7
    assert "did not come back" in reader.reason


@pytest.mark.parametrize("length_stated", [True, False])
def test_a_file_over_http_is_read_once(tmp_path, length_stated):
    body = mp3(tmp_path, 0, 8)
    with server(lambda request: body if length_stated else request.stream(body)) as host:
        assert len(read_audio(f"http://{host}/a.mp3")) == pytest.approx(8 * RATE, abs=RATE / 4)


@pytest.mark.parametrize("we_listen", [True, False])
def test_rtmp_is_pulled_or_listened_for(we_listen):
    url = f"rtmp://127.0.0.1:{free_port()}/live/key"
    other_side = multiprocessing.get_context("spawn").Process(target=publish, args=[url, not we_listen], daemon=True)
    other_side.start()
    reader = retried(lambda: MediaReader(Address(url, listen=we_listen), IMPATIENT))
    assert [second_heard(audio, at) for audio in [timeline(reader.read())] for at in (0.4, 5.4)] == [0, 5]


def publish(url, listen):
    options = {"listen": "1"} if listen else {}
    tone = counting_tone(0, 6)
    retried(lambda: write_media(url, tone, fps=25, format="flv", options=options, tick=lambda: time.sleep(0.01)))


def retried(connect):
    for _ in range(200):
        with suppress(InputError, ConnectionRefusedError):
            return connect()
        time.sleep(0.1)
    raise AssertionError("the other side never listened")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://www.youtube.com/@name/live", "https://www.youtube.com"),
        ("rtmp://ann:p@ss@[::1]:1935/live/key", "rtmp://[::1]:1935"),
        ("http://ann:pa/ss@host/radio", "http://..."),
        ("http://host?key=a@b", "http://host"),
    ],
)
def test_only_the_host_of_a_url_is_shown(url, shown):
    assert str(Address(url)) == shown
