from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json

from highlight_model.errors import InputError
from highlight_model.highlights import Highlight
from stream_worker.cli import options
from stream_worker.settings import Settings, UsageError


@options.with_settings("top", "min_interest", *options.REDIS)
def command(
    settings: Settings,
    record: options.RecordName,
    out: Annotated[Path, typer.Option(metavar="DIR")],
    moments: Annotated[bool, typer.Option("--moments", help="Only each highlight's best 15 to 60 s.")] = False,
    padding: Annotated[float, typer.Option(min=0, max=600, help="Seconds to add at both ends.")] = 0.0,
    follow: Annotated[bool, typer.Option("--follow", help="Cut each moment as it closes, until the end.")] = False,
    media: Annotated[Path | None, typer.Option(help="The file or the recording, if it has moved.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Video goes to MP4 and audio to M4A, each with an SRT. Prints the files."""
    from stream_worker.clips.cutting import Media
    from stream_worker.clips.live import closing_highlights
    from stream_worker.clips.writing import ClipWriter
    from stream_worker.lookup import open_record
    from stream_worker.records.review import reviewed, selected

    if follow and settings.top:
        raise UsageError("--top needs the whole record; with --follow, use --min-interest")
    stored = open_record(record, settings)
    if not (media := media or stored.media()):
        raise InputError(f"record {stored.id} has no media; name it with --media, and next time pass --keep")
    writer, origin_s = ClipWriter(out, moments or follow, padding, overwrite, hurried=follow), stored.origin_s()
    highlights: Iterable[Highlight]
    if follow:
        highlights = (found for found in closing_highlights(stored) if found.interest >= settings.min_interest)
    else:
        highlights, opened = selected(reviewed(stored), settings).highlights, Media(media, origin_s)
        if not [writer.file(opened, highlight) for highlight in highlights]:  # and no name is taken
            typer.echo("There is no highlight to cut.", err=True)
    utterances = stored.utterances()
    for highlight in highlights:
        utterances += stored.utterances(len(utterances)) if follow else []
        clip = writer.write(Media(media, origin_s), highlight, utterances)
        typer.echo(to_json(clip) if json else clip.file)
