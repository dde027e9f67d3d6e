from typing import Annotated

import typer

from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings(*options.SPEECH, *options.HARDWARE, *options.STREAM)
def command(
    settings: Settings,
    source: options.SourceName,
    speakers: Annotated[bool, typer.Option(help="Label who speaks.")] = True,
    listen: options.Listen = False,
    json: options.Json = False,
) -> None:
    from stream_worker.api import Livepivot
    from stream_worker.cli import display
    from stream_worker.exports.times import clock
    from stream_worker.signals import on_first_signal
    from stream_worker.sources.source import Source

    opened = Source(source, settings, listen=listen)
    with on_first_signal(opened.stop):
        for utterance in Livepivot(settings, speakers=speakers, patterns=False).transcribe(opened):
            if json:
                display.write_line(utterance.model_dump_json(exclude={"pattern"}).encode())
            else:
                when = display.literal(f"{clock(utterance.start):>8} {utterance.speaker or ''}", "dim")
                display.out.print(when, display.literal(utterance.text), soft_wrap=True)
