import asyncio
from typing import Annotated, Literal

import typer

from stream_worker.cli import options
from stream_worker.logs import configure_logging
from stream_worker.settings import Settings

OPERATION = ("partitions", "replication", "audio_retention", "idle_end", "rollover", "retention", "max_records")


@options.with_settings(*options.SEARCH, *options.SPEECH, *options.MODEL, *options.SERVERS, *OPERATION)
def command(
    settings: Settings,
    role: Annotated[Literal["all", "transcribe", "detect"], typer.Option(envvar="LIVEPIVOT_ROLE")] = "all",
    metrics_port: Annotated[
        int | None, typer.Option(envvar="LIVEPIVOT_METRICS_PORT", help="Serve /metrics, /healthz and /readyz there.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(envvar="LIVEPIVOT_METRICS_HOST")] = "127.0.0.1",
    json: Annotated[bool, typer.Option("--json", help="Log in JSON Lines, on standard error.")] = False,
) -> None:
    """Creates missing topics."""
    from stream_worker.api import Livepivot
    from stream_worker.service.worker import run_worker

    configure_logging(as_json=json)
    asyncio.run(run_worker(Livepivot(settings), role, (metrics_host, metrics_port) if metrics_port else None))
