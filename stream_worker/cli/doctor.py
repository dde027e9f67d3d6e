import asyncio
from collections.abc import Callable

import typer
from pydantic_core import to_json

from highlight_model.errors import LivepivotError
from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings("asr_model", "speaker_model", *options.MODEL, *options.SERVERS)
def command(settings: Settings, json: options.Json = False) -> None:
    """Says what to do about each problem, and exits with 1 if there is any."""
    from stream_worker.api import Livepivot
    from stream_worker.devices import check_device
    from stream_worker.service.kafka import topic_risks
    from stream_worker.service.store import Store

    livepivot = Livepivot(settings)
    checks: dict[str, Callable[[], object]] = {
        f"device ({settings.device})": lambda: check_device(settings.device),
        "speech and speaker models": lambda: livepivot.transcriber,
        "highlight and text models": lambda: livepivot.model,
        "Kafka and its topics": lambda: asyncio.run(topic_risks(settings)),
        "Redis": lambda: Store(settings).risks(),
    }
    healthy = True
    for name, check in checks.items():
        try:
            problems = found if isinstance(found := check(), list) else []
        except LivepivotError as error:
            problems = [str(error)]
        lines = [f"{'FAIL' if problems else 'ok':5}{name}", *(f"     {problem}" for problem in problems)]
        typer.echo(to_json({"check": name, "problems": problems}) if json else "\n".join(lines))
        healthy &= not problems
    raise typer.Exit(0 if healthy else 1)
