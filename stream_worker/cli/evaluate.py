from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic_core import to_json

from highlight_model.errors import InputError
from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings(*options.SEARCH, *options.SPEECH, *options.MODEL, *options.REDIS)
def command(
    settings: Settings,
    labels: options.Labels,
    live: Annotated[bool, typer.Option("--live", help="Score what the live pass closes.")] = False,
    split: Annotated[str | None, typer.Option(help="Only the records of this split.")] = None,
    against: Annotated[
        Literal["highlights", "boundaries", "chapters"],
        typer.Option(help="The references: labelled highlights, every deepest segment, or those of level 1."),
    ] = "highlights",
    save_predictions: Annotated[Path | None, typer.Option(metavar="FILE", help="As JSON Lines.")] = None,
    json: options.Json = False,
) -> None:
    """Figures are percentages."""
    from highlight_model.metrics import figures, tally
    from stream_worker.api import Livepivot
    from stream_worker.cli import display
    from stream_worker.evaluation import final_prediction, live_prediction
    from stream_worker.labelling.sources import labelled_records

    livepivot, predict = Livepivot(settings), live_prediction if live else final_prediction
    with display.progress_bar() as bar:
        records = [record for record in labelled_records(labels, livepivot, bar) if split in (None, record.split)]
        if not records:
            raise InputError("there is no labelled record" + f" in the split {split!r}" * bool(split))
        predictions = [predict(livepivot, record) for record in bar.track(records, description="Decoding")]
    if save_predictions:
        save_predictions.write_text("".join(p.model_dump_json(exclude_none=True) + "\n" for p in predictions), "utf-8")
    scores = figures([tally(record, found, against) for record, found in zip(records, predictions, strict=True)])
    if json:
        display.write_line(to_json(scores))
    else:
        rows = ((name, f"{value:.1f}") for name, value in scores.items() if value is not None)
        display.out.print(display.table(("Measure", f"{len(records)} records"), rows))
