"""What a person sees in the terminal. Users' text goes through `literal`, so it is never read as markup."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from stream_worker import events
from stream_worker.exports.times import clock
from stream_worker.logs import printable

out, err = Console(highlight=False), Console(stderr=True, highlight=False)


def literal(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def write_line(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def progress_bar() -> Progress:
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    shared = out.is_terminal  # then printed lines must go above the bar
    return Progress(
        *columns, console=out if shared else err, transient=True, redirect_stdout=False, disable=not err.is_terminal
    )


def table(headings: Iterable[str], rows: Iterable[Iterable[str]], title: str | None = None) -> Table:
    shown = Table(*headings, title=title and literal(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        shown.add_row(*map(literal, row))
    return shown


def show(event: events.Event, as_json: bool, with_id: bool = False) -> None:
    if as_json:
        write_line(event.encode())
        return
    match event:
        case events.Started():
            word, style, rest = "started", "dim", event.subject * (not with_id)
        case events.Opened(data=events.OpenedData(highlight=opening)):
            word, style, rest = "opened", "yellow", f"{opening.id:4} {clock(opening.start)}-       {opening.title}"
        case events.Withdrawn():
            word, style, rest = "withdrawn", "dim", f"{event.data.highlight.id:4} {event.data.reason}"
        case events.Closed(data=events.ClosedData(highlight=closed)):
            span = f"{clock(closed.start)}-{clock(closed.end):6}"
            word, style, rest = "closed", "green", f"{closed.id:4} {span} {closed.title}"
        case events.Finalized() | events.Failed():
            word, style, rest = event.type.rpartition(".")[2], "bold", event.data.reason
        case _:
            word, style, rest = "deleted", "red", ""
    prefix = f"{event.subject} " * with_id + f"{clock(event.data.position):>8}  "
    out.print(literal(prefix, "dim"), literal(f"{word:10}", style), literal(rest), sep="")
    if isinstance(event, events.Finalized):
        show_result(event.data)


def show_result(result: events.Result) -> None:
    ranked = sorted(result.highlights, key=lambda highlight: -highlight.interest)
    rows = (
        (
            h.id,
            f"{h.interest:.2f}",
            f"{clock(h.start)}-{clock(h.end)}",
            h.title,
            f"{clock(h.moment.start)} {shorten(h.moment.text)}",
        )
        for h in ranked
    )
    out.print(
        table(("Id", "Interest", "When", "Title", "Best moment"), rows) if ranked else f"No highlights: {result.note}."
    )
    for gap in result.gaps:
        out.print(f"No audio arrived from {clock(gap.start)} to {clock(gap.end)}.")


def shorten(text: str, letters: int = 70) -> str:
    return text if len(text) <= letters else text[:letters].rsplit(" ", 1)[0] + "…"
