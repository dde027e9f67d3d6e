import asyncio
import uuid
from typing import Annotated

import typer

from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings(*options.SEARCH, "language", "hotwords", *options.STREAM, *options.SERVERS)
def command(
    settings: Settings,
    source: options.SourceName,
    id: Annotated[
        str | None, typer.Option("--id", help="The record's id; a live one is resumed. Default: new.")
    ] = None,
    keep: options.Keep = None,
    realtime: options.Realtime = False,
    listen: options.Listen = False,
    started_at: options.StartedAt = None,
    meta: options.Meta = None,
    json: options.Json = False,
) -> None:
    """Prints the record's id."""
    from pydantic_core import to_json

    from stream_worker.service.attach import attach
    from stream_worker.service.chunks import checked_id
    from stream_worker.signals import on_first_signal
    from stream_worker.sources.source import Source

    record_options = settings.record_options(started_at=started_at, meta=options.metadata(meta))
    id = id and checked_id(id)
    opened = Source(source, settings, record_options, realtime=realtime, listen=listen, keep=keep)
    id = id or f"{opened.name}-{uuid.uuid4().hex[:8]}"
    with on_first_signal(opened.stop):
        asyncio.run(attach(opened, id, settings, lambda: typer.echo(to_json({"id": id}) if json else id)))
