import asyncio
from typing import Annotated, Any

import typer
from pydantic_core import to_json

from stream_worker.cli import options
from stream_worker.settings import Settings

command = typer.Typer(rich_markup_mode=None)


@command.callback(invoke_without_command=True)
@options.with_settings(*options.REDIS)
def default(settings: Settings, context: typer.Context, json: options.Json = False) -> None:
    if context.invoked_subcommand is None:
        _list(settings, json)
    else:  # flags given before the subcommand count for it too
        given = {name: value for name, value in context.params.items() if value}
        context.default_map = {context.invoked_subcommand: given}


def _list(settings: Settings, json: options.Json = False) -> None:
    """The records in Redis, oldest first. This is the default."""
    from stream_worker.cli import display
    from stream_worker.exports.times import clock
    from stream_worker.service.store import RedisRecord, Store

    store = Store(settings)
    rows = [RedisRecord(store, id).overview() for id in store.ids()]
    if json:
        for row in rows:
            display.write_line(to_json(row))
    else:
        cells = ((r.id, r.status, clock(r.duration), str(r.utterances), r.reason or "") for r in rows)
        display.out.print(display.table(("Id", "Status", "Length", "Utterances", "Why it ended"), cells))


command.command("list")(options.with_settings(*options.REDIS)(_list))


@command.command()
@options.with_settings(*options.REDIS)
def show(settings: Settings, record: options.RecordName, json: options.Json = False) -> None:
    """One record, with its highlights so far."""
    from stream_worker.cli import display
    from stream_worker.lookup import open_record
    from stream_worker.records.review import reviewed

    stored = open_record(record, settings)
    overview, result = stored.overview(), reviewed(stored)
    if json:
        fields: dict[str, Any] = overview.model_dump() | result.model_dump(exclude_none=True)
        display.write_line(to_json(fields))
    else:
        display.out.print(
            display.literal(f"{overview.id}: {overview.status}, {overview.utterances} utterances", "bold")
        )
        display.show_result(result)


@command.command()
@options.with_settings(*options.SERVERS)
def delete(
    settings: Settings, ids: Annotated[list[str], typer.Argument(metavar="ID...")], json: options.Json = False
) -> None:
    """Remove records from Redis for good, and publish `record.deleted`."""
    from stream_worker.service import kafka
    from stream_worker.service.editing import delete_record
    from stream_worker.service.store import Store

    async def run() -> None:
        async with kafka.producer(settings) as producer:
            for id in ids:
                await delete_record(id, store, producer, kafka.Topics(settings))
                typer.echo(to_json({"id": id, "status": "deleted"}) if json else f"Deleted {id}")

    store = Store(settings)
    asyncio.run(run())
