"""/metrics, /healthz and /readyz."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from highlight_model.errors import LivepivotError, summary

UNREADY_S = 60.0
STUCK_S = 300.0


class Pulse:
    """A role beats each time that it finishes a round of work, or finds none to do."""

    def __init__(self) -> None:
        self.joined = False
        self.beat()

    def beat(self) -> None:
        self._at = time.monotonic()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self._at


@asynccontextmanager
async def health_server(host: str, port: int, pulses: Sequence[Pulse]) -> AsyncIterator[None]:
    """`pulses` is empty while the models load: healthy, and not ready."""

    def verdict(fine: bool) -> web.Response:
        return web.Response(status=200 if fine else 503, text="ok\n" if fine else "not ok\n")

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def healthy(request: web.Request) -> web.Response:
        return verdict(all(pulse.silent_s < STUCK_S for pulse in pulses))

    async def ready(request: web.Request) -> web.Response:
        return verdict(bool(pulses) and all(pulse.joined and pulse.silent_s < UNREADY_S for pulse in pulses))

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthy), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise LivepivotError(f"cannot listen on {host}:{port}: {summary(error)}") from error
        yield
    finally:
        await runner.cleanup()
