"""Chapter lists: YouTube, Podcasting 2.0, FFmpeg metadata and WebVTT."""

import json
import re
from collections.abc import Sequence

from highlight_model.errors import InputError
from highlight_model.highlights import Passage
from stream_worker.exports.subtitles import Cue
from stream_worker.exports.times import clock

YOUTUBE_SHORTEST_S = 10
YOUTUBE_FEWEST = 3


def tiled(passages: Sequence[Passage], duration_s: float) -> list[Cue]:
    """Without gaps, from 0 to the end: players stretch a chapter to the next start anyway.

    A long gap gets a chapter of its own, so that filler is not passed off as the subject before it.
    """
    cues: list[Cue] = []
    now = 0.0
    for passage in passages:
        if passage.start - now >= YOUTUBE_SHORTEST_S + 1:
            cues.append(Cue(now, passage.start, "Break" if cues else "Intro"))
        cues.append(Cue(passage.start if cues else 0.0, passage.end, " ".join(passage.title.split())))
        now = passage.end
    if cues and duration_s - now >= YOUTUBE_SHORTEST_S + 1:
        cues.append(Cue(now, duration_s, "Outro"))
    ends = [*(cue.start for cue in cues[1:]), max(duration_s, now)]
    return [cue._replace(end=end) for cue, end in zip(cues, ends, strict=False)]


def youtube(chapters: Sequence[Cue]) -> str:
    kept: list[Cue] = []
    for chapter in chapters:
        if int(chapter.end) - int(chapter.start) >= YOUTUBE_SHORTEST_S:  # a shorter one joins the one before
            kept.append(chapter if kept else chapter._replace(start=0))
    if len(kept) < YOUTUBE_FEWEST:
        raise InputError(f"YouTube needs {YOUTUBE_FEWEST} chapters, and there are {len(kept)}; try --level highlight")
    # YouTube refuses angle brackets in a description, and would take a time in a title for another chapter.
    titles = (re.sub(r"(?<=\d):(?=\d\d)", "∶", chapter.text).replace("<", "‹").replace(">", "›") for chapter in kept)
    return "".join(f"{clock(chapter.start)} {title}\n" for chapter, title in zip(kept, titles, strict=True))


def podcast(chapters: Sequence[Cue]) -> str:
    listed = [{"startTime": chapter.start, "endTime": chapter.end, "title": chapter.text} for chapter in chapters]
    return json.dumps({"version": "1.2.0", "chapters": listed}, ensure_ascii=False, indent=1) + "\n"


def ffmetadata(chapters: Sequence[Cue]) -> str:
    lines = [";FFMETADATA1"]
    for chapter in chapters:
        title = re.sub(r"[=;#\\]", r"\\\g<0>", chapter.text) + " " * chapter.text.endswith("\\")  # or the line runs on
        times = f"START={round(1000 * chapter.start)}", f"END={round(1000 * chapter.end)}"
        lines += ["[CHAPTER]", "TIMEBASE=1/1000", *times, f"title={title}"]
    return "\n".join(lines) + "\n"
