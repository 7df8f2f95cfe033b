"""The cache of replies, and the asker that takes each reply from it or else from the model."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from pydantic import ValidationError

from dialoglue.models.prompted.exchange import LanguageModel, Reply, Request
from dialoglue.models.prompted.options import URL_VARIABLE, PromptOptions, default_url
from dialoglue.models.prompted.server import Server
from dialoglue.support.errors import InputError
from dialoglue.support.files import cache_home, digest, read_json, write_json


class ReplyCache:
    """A folder for each server, and one for all local models."""

    def __init__(self, url: str) -> None:
        self.folder = cache_home() / "replies" / (digest(url)[:16] if url else "local")

    def get(self, key: str) -> Reply | None:
        """Read a reply. A damaged one counts as absent, and so is asked for again."""
        try:
            return Reply.model_validate(read_json(self._path(key)))
        except (InputError, ValidationError):
            return None

    def put(self, key: str, reply: Reply) -> None:
        write_json(self._path(key), reply.to_json())

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"


class Answered(NamedTuple):
    reply: Reply
    is_cached: bool


class Asker:
    def __init__(self, options: PromptOptions, seed: int) -> None:
        self._options, self._seed, self._cache = options, seed, ReplyCache(options.url)
        self._lock = Lock()

    def admit(self) -> None:
        """Note that this user has named the server."""
        self._cache.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def model(self) -> LanguageModel:
        if self._options.is_local:
            from dialoglue.models.prompted.local import LocalModel

            return LocalModel(self._options)
        return Server(self._options, self._seed)

    def is_cached(self, request: Request) -> bool:
        return self._cache.get(self._key(request)) is not None

    def ask(self, requests: Sequence[Request], on_reply: Callable[[], None]) -> list[Answered]:
        """Get a reply to each request. One that is repeated is sent once."""
        keys = list(map(self._key, requests))
        with self._lock:
            replies = {key: self._cache.get(key) for key in keys}
            missing = {key: request for key, request in zip(keys, requests, strict=True) if replies[key] is None}
            for _ in range(len(requests) - len(missing)):
                on_reply()

            def received(request: Request, reply: Reply) -> None:
                self._cache.put(key := self._key(request), reply)
                replies[key] = reply
                on_reply()

            if missing:
                self._check_admitted()
                self.model.complete(list(missing.values()), received)
        return [Answered(reply, missing.pop(key, None) is None) for key in keys if (reply := replies[key])]

    def _key(self, request: Request) -> str:
        return digest(self.model.identity(request))

    def _check_admitted(self) -> None:
        """Refuse a server that this user has not named.

        A model from someone else must not choose where their texts and key go.
        """
        url = self._options.url
        if url and url != default_url() and not self._cache.folder.is_dir():
            raise InputError(
                f"This model sends each text, and your key, to {url}, which you have not named before. "
                f"To allow that, set {URL_VARIABLE} to that address."
            )


def check_server(options: PromptOptions) -> None:
    """Try the server's address and key, for a model that trains for minutes before its first request."""
    if options.url and not options.dry_run:
        Server(options, 0).check()


def check_named(options: PromptOptions) -> None:
    if options.name or options.dry_run:
        return
    if options.url:
        raise InputError(f"Name the model with `options['name']`.{Server(options, 0).offered()}")
    raise InputError(
        "No language model is named, so nothing was sent. For a server, give "
        "`options={'url': 'http://127.0.0.1:8000/v1', 'name': 'MODEL'}`. To run one here, give "
        "`options={'name': 'google/flan-t5-base'}`."
    )
