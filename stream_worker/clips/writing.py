"""A highlight, or its moment, as a clip with subtitles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from highlight_model.errors import InputError
from highlight_model.highlights import Highlight
from highlight_model.utterance import Utterance
from stream_worker.clips.cutting import Media, cut
from stream_worker.exports.subtitles import cues, subrip

SLIVER_S = 0.1  # rounding to frames lets in this much of a neighbouring sentence


@dataclass(frozen=True)
class Clip:
    id: str
    file: Path
    subtitles: Path
    start: float
    end: float


@dataclass(frozen=True)
class ClipWriter:
    folder: Path
    moments: bool = False
    padding_s: float = 0.0
    overwrite: bool = False
    hurried: bool = False  # the show is still on

    def file(self, media: Media, highlight: Highlight) -> Path:
        """Where its clip goes. Refuses a name that is taken."""
        title = "-".join(re.findall(r"\w+", highlight.title.lower()))[:40]
        name = "-".join(filter(None, [highlight.id, "moment" * self.moments, title]))
        file = self.folder / f"{name}{media.suffix}"
        if not self.overwrite and (file.exists() or file.with_suffix(".srt").exists()):
            raise InputError(f"{file} exists already; name another folder, or pass --overwrite")
        return file

    def write(self, media: Media, highlight: Highlight, utterances: Sequence[Utterance]) -> Clip:
        file, span = self.file(media, highlight), highlight.moment if self.moments else highlight
        self.folder.mkdir(parents=True, exist_ok=True)
        start, end = cut(media, span.start - self.padding_s, span.end + self.padding_s, file, self.hurried)
        heard = [cue for cue in cues(utterances, start, end) if cue.end - cue.start > SLIVER_S]
        file.with_suffix(".srt").write_text(subrip(heard), "utf-8")
        return Clip(highlight.id, file, file.with_suffix(".srt"), round(start, 3), round(end, 3))
