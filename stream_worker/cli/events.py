import asyncio
from contextlib import aclosing
from typing import Annotated

import typer

from highlight_model.errors import LivepivotError
from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings(*options.KAFKA)
def command(
    settings: Settings,
    id: Annotated[str | None, typer.Option("--id", help="One record, from its beginning until it ends.")] = None,
    from_start: Annotated[bool, typer.Option(help="Begin with the oldest event that Kafka holds.")] = True,
    json: options.Json = False,
) -> None:
    """Repeats are left out."""
    from stream_worker.cli import display
    from stream_worker.events import Failed
    from stream_worker.service.subscription import subscribe

    async def follow() -> None:
        async with aclosing(subscribe(settings, id, from_start=from_start)) as events:
            async for event in events:
                display.show(event, json, with_id=id is None)
                if id and isinstance(event, Failed):
                    raise LivepivotError(f"record {id} failed: {event.data.reason}")

    asyncio.run(follow())
