import sys
from pathlib import Path
from typing import Annotated

import typer

from highlight_model.errors import InputError
from stream_worker.cli import options
from stream_worker.exports.formats import Format, Level, export
from stream_worker.lookup import open_record
from stream_worker.records.review import reviewed, selected
from stream_worker.settings import Settings


@options.with_settings("top", "min_interest", *options.REDIS)
def command(
    settings: Settings,
    record: options.RecordName,
    format: Annotated[Format, typer.Option(help="srt and vtt hold the transcript.")] = "json",
    level: Annotated[Level, typer.Option(help="What a chapter format lists.")] = "chapter",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: standard output.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """With the editor's corrections."""
    if out and out.exists() and not overwrite:
        raise InputError(f"{out} exists already; name another file, or pass --overwrite")
    stored = open_record(record, settings)
    content = export(stored, selected(reviewed(stored), settings), format, level).encode()
    (out.write_bytes if out else sys.stdout.buffer.write)(content)
