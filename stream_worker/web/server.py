"""The page's routes. Records come from folders if any are named, and else from Redis."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from pydantic_core import to_json

from highlight_model.cache import fingerprint
from highlight_model.errors import InputError, LivepivotError, summary
from stream_worker.clips.cutting import Media, cut
from stream_worker.exports.formats import SUFFIXES, Format, export
from stream_worker.records.folder import FolderRecord, is_record
from stream_worker.records.record import Record
from stream_worker.records.review import Edit, apply_edit, reviewed
from stream_worker.records.view import record_view
from stream_worker.service.store import RedisRecord, Store
from stream_worker.settings import Settings
from stream_worker.web.guard import add_headers, guard

STATIC = Path(__file__).with_name("static")
EXCERPT_S = 20.0  # the player's pieces of media that a browser cannot play as it is
CUT_FILES = 20  # kept, since a player asks for one several times


class Shelf:
    def __init__(self, folders: Sequence[Path], settings: Settings) -> None:
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise InputError(f"{missing[0]} is not a folder")
        self._folders = [folder.resolve() for folder in folders]
        self._store = None if folders else Store(settings)

    def all(self) -> dict[str, Record]:
        """By the name in the page's address. Looked up each time, so new records appear."""
        if self._store:
            return {id: RedisRecord(self._store, id) for id in reversed(self._store.ids())}
        return {name: FolderRecord(path) for name, path in self._paths().items()}

    def get(self, name: str) -> Record:
        try:
            return self._store.record(name) if self._store else FolderRecord(self._paths()[name])
        except (KeyError, InputError):
            raise web.HTTPNotFound(text="There is no such record.") from None

    def _paths(self) -> dict[str, Path]:
        named: dict[str, Path] = {}
        candidates = (path for folder in self._folders for path in (folder, *sorted(folder.iterdir())))
        for path in filter(is_record, candidates):
            named[f"{path.name}-{fingerprint(str(path))}" if path.name in named else path.name] = path
        return named


class Routes:
    """Each runs in a thread, since Redis, files and media all block."""

    def __init__(self, shelf: Shelf, scratch: Path) -> None:
        self._shelf, self._scratch = shelf, scratch

    def records(self, request: web.Request, body: bytes) -> web.StreamResponse:
        return _json([{"name": name, **record.overview().model_dump()} for name, record in self._shelf.all().items()])

    def record(self, request: web.Request, body: bytes) -> web.StreamResponse:
        record = self._record(request)
        version = fingerprint(*((record.document(name) or b"").decode() for name in ("track", "edits")))
        if request.query.get("version") == version:
            return web.Response(status=204)
        view = record_view(record, reviewed(record, with_rejected=True), int(_number(request, "first")))
        return _json(view | {"version": version})

    def edit(self, request: web.Request, body: bytes) -> web.StreamResponse:
        if request.content_type != "application/json":  # which another site's form cannot send
            raise web.HTTPUnsupportedMediaType
        apply_edit(self._record(request), Edit.model_validate_json(body))
        return web.Response(status=204)

    def export(self, request: web.Request, body: bytes) -> web.StreamResponse:
        record, format = self._record(request), request.match_info["format"]
        known: Format | None = next((known for known in get_args(Format) if known == format), None)
        if not known:
            raise web.HTTPNotFound(text="There is no such format.")
        text = export(
            record, reviewed(record), known, "chapter" if request.query.get("level") == "chapter" else "highlight"
        )
        return web.Response(body=text.encode(), headers=_download(f"{record.id}.{SUFFIXES.get(format, format)}"))

    def media(self, request: web.Request, body: bytes) -> web.StreamResponse:
        """The file itself, or with `start` a piece of it. With `end` too, that piece is a download."""
        record = self._record(request)
        if not (path := record.media()):
            raise web.HTTPNotFound(text="This record has no media.")
        media = Media(path, record.origin_s())  # so that a record cannot name just any file of this machine
        if "start" not in request.query:
            return web.FileResponse(path, headers={"Content-Type": "application/octet-stream"})
        start = _number(request, "start")
        end = _number(request, "end") or start + EXCERPT_S
        file = self._scratch / f"{fingerprint(str(path), str((media.origin_s, start, end)))}{media.suffix}"
        if not file.exists():
            for old in sorted(self._scratch.glob("[!.]*"), key=lambda cached: cached.stat().st_mtime)[:-CUT_FILES]:
                old.unlink(missing_ok=True)
            cut(media, start, end, file)
        name = f"{record.id}-{start:.0f}{media.suffix}"
        return web.FileResponse(file, headers=_download(name) if "end" in request.query else {})

    def _record(self, request: web.Request) -> Record:
        return self._shelf.get(request.match_info["name"])


def application(shelf: Shelf, token: str | None) -> web.Application:
    scratch = tempfile.TemporaryDirectory()
    routes = Routes(shelf, Path(scratch.name))
    app = web.Application(middlewares=[guard(token)])
    app.on_response_prepare.append(add_headers)
    app.on_cleanup.append(lambda app: asyncio.to_thread(scratch.cleanup))
    app.add_routes(
        [
            web.get("/", _threaded(lambda *_: web.FileResponse(STATIC / "index.html"))),
            web.get("/records/{name}", _threaded(lambda *_: web.FileResponse(STATIC / "record.html"))),
            web.static("/static", STATIC),
            web.get("/api/records", _threaded(routes.records)),
            web.get("/api/records/{name}", _threaded(routes.record)),
            web.post("/api/records/{name}/edits", _threaded(routes.edit)),
            web.get("/api/records/{name}/export/{format}", _threaded(routes.export)),
            web.get("/api/records/{name}/media", _threaded(routes.media)),
        ]
    )
    return app


def _threaded(route: Callable[[web.Request, bytes], web.StreamResponse]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await asyncio.to_thread(route, request, await request.read())
        except (LivepivotError, ValidationError) as error:
            raise web.HTTPBadRequest(text=summary(error)) from error

    return handle


def _number(request: web.Request, name: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(request.query.get(name, 0))) < 1e9:
            return value
    raise InputError(f"{name} must be a number, from 0")


def _json(content: Any) -> web.Response:
    return web.Response(body=to_json(content), content_type="application/json")


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
