"""Refusing a request whose body is too large, with a message that gives the limit."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MEGABYTE = 1_000_000


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The request is over the limit of {limit / MEGABYTE:g} MB. Send only what is needed.")


class BodyLimit:
    """A declared length is refused before any of the body is read, and an undeclared one as it passes the limit."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app, self._limit = app, limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > self._limit:
                raise too_large(self._limit)
            return message

        declared = Headers(scope=scope).get("content-length", "") if scope["type"] == "http" else ""
        if declared.isdecimal() and int(declared) > self._limit:
            error = too_large(self._limit)
            await JSONResponse({"detail": error.detail}, error.status_code)(scope, receive, send)
        else:
            await self._app(scope, counting, send)
