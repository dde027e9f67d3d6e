"""The `livepivot` command. Each subcommand is one module, imported only when it is run."""

import os
import sys
from importlib import import_module

import typer

COMMANDS = {
    "detect": "Find the highlights of a file, a stream or a transcript, with no servers.",
    "transcribe": "Print a source's utterances.",
    "attach": "Send a broadcast to the audio topic.",
    "worker": "Run the service.",
    "events": "Print the events topic.",
    "records": "List, show and delete stored records.",
    "decode": "Run a record's final decode again, without redoing speech.",
    "export": "Write a record as chapters, subtitles, a table, an edit list or a report.",
    "clips": "Cut a record's highlights out of its audio or video.",
    "serve": "Serve the review page.",
    "train": "Adapt the highlight model to labelled records.",
    "evaluate": "Score the highlight model on labelled records.",
    "doctor": "Check models, device, Kafka and Redis.",
    "fetch-models": "Download and convert the models ahead of time.",
}
QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "0" if sys.stderr.isatty() else "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
}


def build(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        help="Publishes the highlights of a spoken broadcast while it is on air.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, purpose in COMMANDS.items():
        command = import_module(f"{__name__}.{name.replace('-', '_')}").command if name == chosen else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=purpose)
        else:
            app.command(name, short_help=purpose, help=f"{purpose}\n\n{command.__doc__ or ''}")(command)
    return app


def main() -> None:
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="livepivot")
    except OSError as error:  # a full disk, a folder that cannot be written
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
