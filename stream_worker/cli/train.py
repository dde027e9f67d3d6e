import logging
from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json

from highlight_model.errors import InputError
from stream_worker.cli import options
from stream_worker.settings import Settings

SHOWN = ("f1@0.5", "map", "start_f1@5s", "content_kept", "filler_kept")

log = logging.getLogger(__name__)


@options.with_settings(*options.SPEECH, *options.MODEL, *options.REDIS)
def command(
    settings: Settings,
    labels: options.Labels,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new weights, for --model.")],
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not start from trained weights.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="Default: by the amount of data.")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """LABELS are labelled transcripts, lists of recordings, reviewed records, or recordings with chapters or clips."""
    from highlight_model.adaptation import adapt
    from stream_worker.api import Livepivot
    from stream_worker.cli import display
    from stream_worker.labelling.sources import labelled_records

    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} exists already; name another file, or pass --overwrite")
    out.parent.mkdir(parents=True, exist_ok=True)
    livepivot = Livepivot(settings)
    with display.progress_bar() as bar:
        records = labelled_records(labels, livepivot, bar)
        done = adapt(records, livepivot.model.encoder, None if from_scratch else livepivot.model.weights, steps, bar)
    done.weights.save(out)
    before, after = done.before, done.after
    if json:
        counts = {"trained_on": done.trained_on, "held_out": done.held_out}
        display.write_line(
            to_json({"out": out, "model": done.weights.hash, **counts, "before": before, "after": after})
        )
    else:
        if after:
            rows = ((name, f"{before[name]:.1f}" if before else "", f"{after[name]:.1f}") for name in SHOWN)
            display.out.print(display.table((f"On {done.held_out} held-out records", "Before", "After"), rows))
        display.out.print(display.literal(f"Records trained on: {done.trained_on}. Use it with --model {out}"))
    if not after:
        log.warning("there were too few records to hold one out, so the result has not been checked")
    elif before and after["f1@0.5"] < before["f1@0.5"]:
        log.warning("the new weights do worse than the old on the held-out records; label more, or keep the old")
