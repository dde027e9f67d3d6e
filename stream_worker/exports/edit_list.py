"""An OpenTimelineIO timeline of the highlights, for video editors."""

from pathlib import Path

import opentimelineio as otio

from stream_worker.events import Result
from stream_worker.sources.streams import moving_picture, open_file

DEFAULT_RATE = 25.0


def timeline(id: str, result: Result, media: Path | None, origin_s: float) -> str:
    """At the video's own frame rate, if the record's file is still there."""
    rate, kinds = DEFAULT_RATE, [otio.schema.TrackKind.Video, otio.schema.TrackKind.Audio]
    if media and media.is_file():
        with open_file(media) as container:
            video = moving_picture(container)
            rate, kinds = (float(video.guessed_rate or rate), kinds) if video else (rate, kinds[1:])

    def frames(start: float, end: float) -> otio.opentime.TimeRange:
        first, stop = (otio.opentime.RationalTime(round((origin_s + at) * rate), rate) for at in (start, end))
        return otio.opentime.TimeRange(first, stop - first)

    edit = otio.schema.Timeline(id)
    for kind in kinds:
        track = otio.schema.Track(kind, kind=kind)
        for highlight in result.highlights:
            whole = frames(0, result.duration)
            reference = otio.schema.ExternalReference(media.as_uri(), whole) if media and not media.is_dir() else None
            clip = otio.schema.Clip(highlight.title, reference, frames(highlight.start, highlight.end))
            clip.metadata["livepivot"] = {"id": highlight.id, "interest": highlight.interest}
            clip.markers.append(otio.schema.Marker("Moment", frames(highlight.moment.start, highlight.moment.end)))
            track.append(clip)
        edit.tracks.append(track)
    return str(otio.core.serialize_json_to_string(edit)) + "\n"
