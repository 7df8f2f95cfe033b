"""A stand-in on loopback for a server of OpenAI's Chat Completions API."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple, Self

from dialoglue.types import Record

MODEL = "mock-1"


class Response(NamedTuple):
    body: Record | str
    status: int = 200
    headers: Mapping[str, str] = {}


def completion(text: str | None, finish_reason: str = "stop") -> Response:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
    return Response({"id": "0", "object": "chat.completion", "model": MODEL, "choices": [choice], "usage": usage})


def error(status: int, message: str, code: str | None = None, **headers: str) -> Response:
    body = {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}
    return Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


class MockServer(ThreadingHTTPServer):
    """`respond` takes a request's body, and gives a reply's text, a whole response, or None to hang up."""

    request_queue_size = 128

    def __init__(self, respond: Callable[[Record], str | Response | None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.url = respond, f"http://127.0.0.1:{self.server_port}/v1"
        self.listing = Response({"object": "list", "data": [{"id": MODEL, "object": "model"}]})
        self.bodies: list[Record] = []
        self.keys: set[str] = set()

    @property
    def prompts(self) -> list[str]:
        return [body["messages"][-1]["content"] for body in self.bodies]

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MockServer

    def do_GET(self) -> None:
        self._send(self.server.listing if self.path == "/v1/models" else error(404, "Not Found"))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.keys.add(self.headers.get("Authorization", "").removeprefix("Bearer "))
        given = self.server.respond(body) if self.path == "/v1/chat/completions" else error(404, "Not Found")
        if given is not None:
            self._send(completion(given) if isinstance(given, str) else given)

    def _send(self, response: Response) -> None:
        body = response.body
        content, form = (body, "text/html") if isinstance(body, str) else (json.dumps(body), "application/json")
        with suppress(ConnectionError):  # The client has stopped waiting.
            self.send_response(response.status)
            for name, value in {"Content-Type": form, **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *_: Any) -> None:
        pass
