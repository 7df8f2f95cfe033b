"""Refusing a request whose body is too large or too slow, with a message that gives the limit."""

import asyncio
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dialoglue.support.limits import MEGABYTE

PATIENCE = 20
"""The seconds for which a client may keep the server waiting."""
_SLOWEST = 1_000
"""In bytes a second. Otherwise a byte now and then would hold a connection for ever."""


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The request is over the limit of {limit / MEGABYTE:g} MB. Send only what is needed.")


class BodyLimit:
    """A declared length is refused before any of the body is read, and an undeclared one as it passes the limit."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app, self._limit = app, limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, waited, is_coming = 0, 0.0, scope["type"] == "http"

        async def counting() -> Message:
            nonlocal size, waited, is_coming
            if not is_coming:
                return await receive()
            began = time.monotonic()
            try:
                async with asyncio.timeout(PATIENCE + min(size / _SLOWEST - waited, 0)):
                    message = await receive()
            except TimeoutError:
                cause = f"The body stopped for {PATIENCE} seconds, or came at under 1 kB a second. Send it again."
                raise HTTPException(408, cause, {"Connection": "close"}) from None
            size += len(message.get("body", b""))
            waited += time.monotonic() - began
            is_coming = message.get("more_body", False)
            if size > self._limit:
                raise too_large(self._limit)
            return message

        declared = Headers(scope=scope).get("content-length", "") if scope["type"] == "http" else ""
        if declared.isdecimal() and int(declared) > self._limit:
            error = too_large(self._limit)
            await JSONResponse({"detail": error.detail}, error.status_code)(scope, receive, send)
        else:
            await self._app(scope, counting, send)
