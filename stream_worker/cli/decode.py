import asyncio
from typing import Annotated

import typer

from highlight_model.errors import InputError
from stream_worker.cli import options
from stream_worker.settings import Settings


@options.with_settings(*options.SEARCH, *options.MODEL, *options.SERVERS)
def command(
    settings: Settings,
    record: options.RecordName,
    publish: Annotated[bool, typer.Option("--publish", help="Store and publish it as a new revision.")] = False,
    json: options.Json = False,
) -> None:
    """Settings that are not given stay as the record has them."""
    from stream_worker.api import Livepivot
    from stream_worker.cli import display
    from stream_worker.lookup import open_record
    from stream_worker.records.folder import FolderRecord
    from stream_worker.tracking.tracker import Tracker

    stored = open_record(record, settings)
    state = stored.state()
    if publish and state.status != "finalized":
        raise InputError(f"record {state.id} is {state.status}; only a finalized one can have a new revision")
    search = settings.record_options().search(state.search)
    tracker = Tracker(Livepivot(settings).model, state, stored)
    update = tracker.revise(search)
    if publish and isinstance(stored, FolderRecord):
        stored.add(tracker.state, update)
    elif publish:
        from stream_worker.service.editing import publish_revision

        asyncio.run(publish_revision(tracker.state, update, settings))
    display.show(update.events[-1], json)
