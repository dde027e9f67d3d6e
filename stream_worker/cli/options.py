"""What the commands share: flags made from the settings, and errors turned into exit statuses."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from highlight_model.errors import LivepivotError
from stream_worker.logs import configure_logging, printable
from stream_worker.settings import Settings, UsageError

SEARCH = ("min_length", "max_length", "max_delay", "expected_length", "min_interest", "top", "adverts")
HARDWARE = ("threads", "device")
MODEL = ("model", *HARDWARE)
SPEECH = ("language", "hotwords", "asr_model", "speaker_model", "batch", "max_wait")
STREAM = ("reconnect", "source_timeout")
KAFKA = ("kafka", "kafka_tls", "kafka_ca", "kafka_user", "kafka_mechanism", "prefix")
REDIS = ("redis", "prefix")
SERVERS = (*KAFKA, *REDIS)

Json = Annotated[bool, typer.Option("--json", help="JSON Lines on standard output, and nothing else there.")]
SourceName = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help="A media file, a stream URL, - for standard input, or a timed transcript."),
]
RecordName = Annotated[str, typer.Argument(metavar="RECORD", help="An id in Redis, or a folder saved by detect.")]
Realtime = Annotated[bool, typer.Option("--realtime", help="Read a file at the speed at which it was spoken.")]
Listen = Annotated[bool, typer.Option("--listen", help="Wait at an rtmp:// address for a publisher, such as OBS.")]
Keep = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep a recording of the source there, for clips.")]
Meta = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Metadata for every event. Repeatable.")]
StartedAt = Annotated[str | None, typer.Option(help="Air time of the start, such as 2027-01-04T18:00:00Z.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there already.")]
Labels = Annotated[list[Path], typer.Argument(metavar="LABELS...", help="Labelled records.")]

_Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]


def with_settings(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each named setting. It receives them all as its first argument."""
    flags = {"config": _Config} | {name: _flag(name) for name in names}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            configure_logging()
            try:
                command(Settings.load(**{name: arguments.pop(name) for name in flags}), **arguments)
            except LivepivotError as error:
                logging.getLogger(__name__).debug("the cause", exc_info=True)
                print(f"error: {printable(str(error))}", file=sys.stderr)
                raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = list(inspect.signature(command).parameters.values())[1:]
        added = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in flags.items()]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return run

    return decorate


def _flag(name: str) -> Any:
    """Taken as text, so that a flag, a variable and a file's key are checked by the same rule."""
    field = Settings.model_fields[name]
    default = field.default.get_secret_value() if hasattr(field.default, "get_secret_value") else field.default
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(help=field.description)]
    shown = "" if default is None else f" Default: {str(default).removesuffix('.0')}."
    return Annotated[str | None, typer.Option(metavar="VALUE", help=f"{field.description}{shown}")]


def metadata(pairs: list[str] | None) -> dict[str, str]:
    if wrong := [pair for pair in pairs or () if "=" not in pair[1:]]:
        raise UsageError(f"--meta takes KEY=VALUE, not {wrong[0]!r}")
    return dict(pair.split("=", 1) for pair in pairs or ())
