"""Who may ask, and how much. The photos are private, and any web page can send requests to a local port."""

from __future__ import annotations

import asyncio
import html
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mirage.server.work import Work

MAX_JSON_BYTES, MAX_IMAGE_BYTES = 256 * 2**10, 32 * 2**20
UPLOAD_PATH = "/api/search/image"
_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")
_SCHEMES = ("http", "https")
_FOR_A_PROXY = "A proxy must pass on Host, or set X-Forwarded-Host."
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PRIVATE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>mirage</title><link rel="icon" href="data:,"><link rel="stylesheet" href="style.css">
<main><h1>These photos are private</h1>
<p>Open the address that <code>mirage serve</code> printed, or paste its token here. It may have changed at a restart.
<form class="row">{kept}<input name="token" type="password" aria-label="Token" required autofocus>
<button class="primary">Open</button></form></main></html>"""

_Result = TypeVar("_Result")


def failure(status: int, message: str, **more: str) -> Response:
    headers = {503: {"Retry-After": "2"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status)
    return JSONResponse({"error": message, **more}, status, headers)


class Guard:
    """Every request needs ``token``. With a ``host``, it must also name that, or one of this machine's own names."""

    def __init__(self, app: ASGIApp, token: str, host: str | None) -> None:
        self._app, self._token, self._host = app, token, host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, received = MAX_IMAGE_BYTES if scope["path"] == UPLOAD_PATH else MAX_JSON_BYTES, 0
        too_large = f"The request is larger than the limit of {limit // 1024:,} kB. Send less."

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:  # one sent in chunks declares no length
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        reply = self._refusal(request)
        if reply is None and int(request.headers.get("content-length", 0)) > limit:
            reply = failure(413, too_large)
        await (reply or self._app)(scope, limited, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name, _, port = host.rpartition(":")
        if self._host and (name if port.isdecimal() else host) not in (*_LOCAL_NAMES, self._host):
            return failure(403, "This server answers only as localhost. To use another name, set MIRAGE_TOKEN.")
        # A proxy may give the name that the browser used in a header of its own, which no other site's page can set.
        names = host, headers.get("x-forwarded-host", host).lower().partition(",")[0]
        elsewhere = origin is not None and origin.lower() not in (f"{one}://{own}" for one in _SCHEMES for own in names)
        if elsewhere or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"):
            return failure(403, f"Requests from other sites are refused. Use this server's own page. {_FOR_A_PROXY}")
        return self._without_token(request, f"mirage-{port if port.isdecimal() else 80}")

    def _without_token(self, request: Request, cookie: str) -> Response | None:
        def is_right(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())

        is_page = request.scope["path"] == "/"
        if is_page and is_right(request.query_params.get("token")):
            rest = request.url.remove_query_params("token").query  # which takes the token out of the address bar
            # Neither names a path, since a proxy may serve the page below one of its own.
            reply = RedirectResponse(f"./?{rest}" if rest else "./", 303)
            is_secure = request.url.scheme == "https"
            reply.set_cookie(cookie, self._token, path=None, secure=is_secure, httponly=True, samesite="lax")
            return reply
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if request.scope["path"] == "/style.css":  # for the page that asks for the token
            return None
        if is_right(request.cookies.get(cookie)) or (scheme.lower() == "bearer" and is_right(given)):
            return None
        if is_page:
            asked = (map(html.escape, pair) for pair in request.query_params.items() if pair[0] != "token")
            kept = "".join(f'<input type="hidden" name="{name}" value="{value}">' for name, value in asked)
            return HTMLResponse(_PRIVATE.format(kept=kept), 401, {"WWW-Authenticate": "Bearer"})
        advice = "Open the address that `mirage serve` printed, with its token, or send `Authorization: Bearer TOKEN`."
        return failure(401, advice)


class Queue:
    """Runs work on ``threads``, and refuses at once when ``places`` are taken. For one event loop."""

    def __init__(self, threads: int, places: int) -> None:
        self._pool, self._places, self._taken = ThreadPoolExecutor(threads), places, 0
        self.named: dict[str, Work] = {}
        """The work in hand, by its request's ``X-Request-Id``."""

    async def run(self, request: Request, work: Callable[[], _Result]) -> _Result:
        """If the client leaves, work that waits never starts, and the model's work ends. The body must be read."""
        with self.place():
            name = request.headers.get("x-request-id", "")
            own = self.named[name] = Work()
            result = asyncio.wrap_future(self._pool.submit(own.run, work))
            left: asyncio.Future[Any] = asyncio.ensure_future(_leaving(request))
            try:
                await asyncio.wait([result, left], return_when=asyncio.FIRST_COMPLETED)
                if not result.done():
                    raise ClientDisconnect
                return result.result()
            finally:
                result.cancel()
                left.cancel()
                own.dropped.set()
                self.named.pop(name, None)

    @contextmanager
    def place(self) -> Iterator[None]:
        if self._taken >= self._places:
            raise HTTPException(503, "The server is busy with other requests. Try again in a moment.")
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1


async def _leaving(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
