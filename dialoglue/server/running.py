"""Making an application, and running it on an address."""

import ipaddress
import os
import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from dialoglue.server.body_limit import BodyLimit
from dialoglue.server.connections import TimedProtocol
from dialoglue.support.errors import InputError
from dialoglue.support.notices import inform, warn
from dialoglue.support.version import VERSION

LONGEST_MESSAGE = 2_000
_SECONDS_TO_FINISH = 10


def new_app(body_limit: int, *, title: str | None = None) -> FastAPI:
    """Only one with a title has an OpenAPI page, for which a browser loads Swagger UI from another host."""
    app = FastAPI(title=title, version=VERSION, redoc_url=None) if title else FastAPI(openapi_url=None)
    app.add_middleware(BodyLimit, limit=body_limit)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    return app


def listen(host: str, port: int) -> socket.socket:
    """Call this before any slow loading, so that a port in use is told at once. Port 0 is any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Give another `host=` or `port=`.") from None
    # asyncio does not set it on such a socket, and a reply's body would wait 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """Until it is interrupted."""
    host, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(host).is_loopback:
        warn("Other machines can reach this server, and its traffic is not encrypted. Put it behind an HTTPS proxy.")
    inform(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}/ until Ctrl+C.")
    config = uvicorn.Config(
        app, http=TimedProtocol, ws="none", log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_FINISH
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
