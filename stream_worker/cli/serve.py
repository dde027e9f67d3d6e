from pathlib import Path
from typing import Annotated

import typer

from stream_worker.cli import options
from stream_worker.settings import Settings, UsageError


@options.with_settings(*options.REDIS)
def command(
    settings: Settings,
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Records, or folders of them. Default: Redis.")
    ] = None,
    host: Annotated[str, typer.Option(envvar="LIVEPIVOT_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="LIVEPIVOT_PAGE_PORT", min=1, max=65535)] = 8750,
) -> None:
    """Any address but loopback needs a token, in LIVEPIVOT_TOKEN."""
    from aiohttp import web

    from stream_worker.web.guard import is_loopback
    from stream_worker.web.server import Shelf, application

    token = settings.token.get_secret_value() if settings.token else None
    if not (token or is_loopback(host)):
        raise UsageError(
            f"others could reach {host}, so it needs a token: set LIVEPIVOT_TOKEN to 16 characters or more"
        )
    app = application(Shelf(folders or [], settings), token)
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/" + "?token=..." * bool(token)
    web.run_app(app, host=host, port=port, access_log=None, print=lambda _: typer.echo(f"The page is at {address}"))
