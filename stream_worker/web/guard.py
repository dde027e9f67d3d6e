"""Who may use the page: anyone on this machine, or else whoever has the token. Never another site."""

import ipaddress
import secrets
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

COOKIE = "livepivot"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def guard(token: str | None) -> Middleware:
    def matches(given: str | None) -> bool:
        return bool(token and given and secrets.compare_digest(given.encode(errors="replace"), token.encode()))

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
        foreign = site not in ("none", "same-origin") or (origin and origin.partition("://")[2] != request.host)
        if foreign and (request.method != "GET" or request.path.startswith("/api/")):
            raise web.HTTPForbidden(text="Another site may not use this page.")
        if not token:
            if not is_loopback(request.url.host):  # a name that an attacker has pointed at this machine
                raise web.HTTPForbidden(text="Open this page as localhost, or start it with a token.")
        elif matches(request.query.get("token")):
            moved = web.HTTPSeeOther(URL.build(path="/" + request.path.lstrip("/\\")))
            moved.set_cookie(COOKIE, token, httponly=True, samesite="Lax")
            raise moved
        elif not any(map(matches, (request.cookies.get(COOKIE), request.headers.get("Authorization", "")[7:]))):
            raise web.HTTPUnauthorized(text="Add ?token=... to the address.")
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: Any) -> None:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
