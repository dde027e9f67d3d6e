"""How long clips take: python benchmarks/clips.py

Cuts from the start and the end of a long video, and from `closed` to the file while `detect` follows a paced one.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import loaded  # noqa: F401  it puts the tests' helpers on the path
import numpy as np

from media import SHOW, write_media
from stream_worker.audio import RATE
from stream_worker.clips.cutting import Media, cut

PICTURE = "testsrc2=size=1920x1080:rate=30:duration=230,noise=alls=4:allf=t"


def late_cut(scratch: Path) -> None:
    sound = np.zeros(3 * 3600 * RATE, np.int16)
    media = Media(write_media(scratch / "long.mkv", sound, fps=1, codec="pcm_s16le"))
    for start_s in (33, 3 * 3600 - 207):
        began = time.perf_counter()
        cut(media, start_s, start_s + 60, scratch / "clip.mp4")
        print(f"cutting 60 s of video at {start_s} s: {time.perf_counter() - began:.2f} s")


def write_broadcast(file: Path) -> None:
    """The start of the demo, under a moving and grainy picture."""
    with av.open(PICTURE, format="lavfi") as pictures, av.open(SHOW) as show, av.open(file, "w") as output:
        video = output.add_stream("libx264", 30, {"preset": "veryfast", "g": "60"}, width=1920, height=1080)
        video.bit_rate, video.thread_type = 6_000_000, "AUTO"
        audio, packets = output.add_stream_from_template(show.streams.audio[0]), show.demux()
        heard_s = 0
        for picture in pictures.decode():
            picture.pict_type = av.video.frame.PictureType.NONE
            output.mux(video.encode(picture))
            while heard_s < picture.time:
                packet = next(packets)
                heard_s, packet.stream = packet.pts * packet.time_base, audio
                output.mux(packet)
        output.mux(video.encode(None))


def live_cut(scratch: Path) -> None:
    write_broadcast(file := scratch / "show.mkv")
    flags = ["--realtime", "--json", "--keep", scratch / "kept", "--clips", scratch / "clips"]
    with subprocess.Popen(
        [sys.executable, "-m", "stream_worker", "detect", file, *flags], stdout=subprocess.PIPE
    ) as run:
        closed = next(event for event in map(json.loads, run.stdout) if event["type"].endswith("closed"))
        began, moment = time.perf_counter(), closed["data"]["highlight"]["moment"]
        while not any((scratch / "clips").glob("*.srt")):
            time.sleep(0.05)
        print(f"closed to a {moment['end'] - moment['start']:.0f} s clip: {time.perf_counter() - began:.1f} s")
        run.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        late_cut(Path(folder))
        live_cut(Path(folder))
