"""Closing connections that stall outside a request's body, which uvicorn would keep for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dialoglue.server import body_limit
from dialoglue.support.limits import MEGABYTE


class TimedProtocol(HttpToolsProtocol):
    """A client has a fixed time to send each request's headers, and has to keep reading its reply."""

    _head_size: int | None = None
    """How much has come of headers that have not ended."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._head_size = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_size = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_size is not None:
            self._head_size += len(data)
            if self._head_size > MEGABYTE:
                self.transport.abort()

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._wait()
        super().on_response_complete()

    def _wait(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._timer = self.loop.call_later(body_limit.PATIENCE, self._close_if_stalled, unsent)

    def _close_if_stalled(self, unsent_before: int) -> None:
        unsent = self.transport.get_write_buffer_size()
        is_being_answered = self.cycle is not None and not self.cycle.response_complete
        if 0 < unsent < unsent_before or (is_being_answered and not unsent):
            self._wait()
        else:
            self.transport.abort()  # `close` would wait for the client to read what is unsent.
