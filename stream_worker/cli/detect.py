from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from stream_worker.cli import options
from stream_worker.settings import Settings
from stream_worker.steps import Heard, Step


@options.with_settings(*options.SEARCH, *options.SPEECH, *options.MODEL, *options.STREAM)
def command(
    settings: Settings,
    source: options.SourceName,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the record there.")] = None,
    overwrite: options.Overwrite = False,
    id: Annotated[str | None, typer.Option("--id", help="The record's id. Default: the file's name.")] = None,
    clips: Annotated[Path | None, typer.Option(metavar="DIR", help="Cut each moment as its highlight closes.")] = None,
    keep: options.Keep = None,
    realtime: options.Realtime = False,
    listen: options.Listen = False,
    started_at: options.StartedAt = None,
    meta: options.Meta = None,
    json: options.Json = False,
) -> None:
    from stream_worker.api import Livepivot
    from stream_worker.cli import display
    from stream_worker.clips.live import LiveClipper
    from stream_worker.exports.times import clock
    from stream_worker.signals import on_first_signal
    from stream_worker.sources.address import Address
    from stream_worker.sources.source import Source

    if clips and not keep and not Address(source).file:
        keep = clips / "recording"
    record_options = settings.record_options(started_at=started_at, meta=options.metadata(meta))
    opened = Source(source, settings, record_options, realtime=realtime, listen=listen, keep=keep)
    clipper = LiveClipper(opened.media, clips, overwrite) if clips else None
    with display.progress_bar() as bar, on_first_signal(opened.stop), clipper or nullcontext():
        task = bar.add_task("Loading the models", total=opened.duration_s)

        def on_step(step: Step) -> None:
            bar.update(task, completed=step.position, description=f"Listening, {clock(step.position)}")
            if clipper and isinstance(step, Heard):
                clipper.hear(step.utterances)

        for event in Livepivot(settings).detect(opened, id=id, out=out, overwrite=overwrite, on_step=on_step):
            display.show(event, json)
            if clipper:
                clipper.take(event)
