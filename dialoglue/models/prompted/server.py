"""A server that speaks OpenAI's Chat Completions API."""

import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import Any

from dialoglue.models.prompted.exchange import Received, Reply, Request, estimate_tokens
from dialoglue.models.prompted.failures import Cause, Failure, explained, failure_of
from dialoglue.models.prompted.options import KEY_VARIABLE, PromptOptions
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.support.retries import with_retries
from dialoglue.types import Record

_WORTH_A_NOTE = 10


class Stopped(Exception):
    """Another request has failed, or the user has interrupted."""


class _Failed(Exception):
    """An attempt that got no reply."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Backoff:
    """What all workers share: a rate limit pauses them all, and a lasting failure stops them all."""

    def __init__(self) -> None:
        self._stopped, self._paused_until = Event(), 0.0

    def wait(self) -> None:
        """Wait until a request may go."""
        self.sleep(0)
        while (left := self._paused_until - time.monotonic()) > 0:
            self.sleep(left)

    def announce(self, error: _Failed, seconds: float) -> None:
        """Tell the user of a long wait, and hold the other workers back for as long if it is for a rate limit."""
        now = time.monotonic()
        if seconds >= _WORTH_A_NOTE and self._paused_until < now:
            inform(f"The server did not take a request. Trying again in {seconds:.0f} s.")
        if error.failure.cause is Cause.RATE_LIMIT:
            self._paused_until = max(self._paused_until, now + seconds)

    def stop(self) -> None:
        self._stopped.set()

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Stopped


@dataclass
class _Asking:
    """How far the attempts at one request have come."""

    is_structured: bool
    was_refused: bool = False
    tries: int = 0


_NO_KEY = "no-key"
"""The client wants one, and a local server usually none."""
_SHORTEST_SECRET, _SHORTEST_REAL_KEY = 8, 20
_LISTING_SECONDS = 10


class Server:
    counts_exactly = False

    def __init__(self, options: PromptOptions, seed: int) -> None:
        self._options, self._seed = options, seed
        self._has_answered = self._lacks_structure = False
        self._limit_key = "max_tokens"
        """Every server knows it but OpenAI's own for its newer models, which say so."""

    def identity(self, request: Request) -> Record:
        return self._body(request) | {"json_schema": request.json_schema, "reply_tokens": self._options.reply_tokens}

    def count_tokens(self, request: Request) -> int:
        return estimate_tokens(request.prompt)

    def complete(self, requests: Sequence[Request], received: Received) -> None:
        """Send the longest request alone, so that a wrong address, key or name costs only one, and then the rest."""
        backoff, waiting = Backoff(), list(requests)

        def work(request: Request) -> None:
            try:
                received(request, self._reply(request, backoff))
            except Stopped:
                pass
            except BaseException:
                backoff.stop()
                raise

        if not self._has_answered:
            work(waiting.pop(max(range(len(waiting)), key=lambda position: len(waiting[position].prompt))))
        # Replies that are on their way are paid for, so the pool waits for them even after a failure.
        with ThreadPoolExecutor(self._options.workers) as pool:
            try:
                for done in as_completed([pool.submit(copy_context().run, work, request) for request in waiting]):
                    done.result()
            finally:
                backoff.stop()

    def check(self) -> None:
        """Find a wrong address or key without a prompt. Some keys may chat and yet lack the scope to list models."""
        client = self._client
        import openai

        try:
            with suppress(ValueError, AttributeError):  # Whatever it lists, it is there.
                client.models.list(timeout=_LISTING_SECONDS)
        except openai.APIError as error:
            failure = failure_of(error, self._without_key)
            if failure.cause is Cause.UNREACHABLE or (failure.status == 401 and "scope" not in failure.said):
                raise InputError(explained(failure, self._options, Request("", ""), 1, "")) from None

    def offered(self) -> str:
        """Write a sentence with the server's models, or nothing if it lists none."""
        client = self._client
        with suppress(Exception):  # Not every server has the list, or gives it in this form.
            names = [str(model.id) for model in client.models.list(timeout=_LISTING_SECONDS).data]
            if names:
                return self._without_key(f" The server offers: {first_few(sorted(names), 10)}.")
        return ""

    def _reply(self, request: Request, backoff: Backoff) -> Reply:
        """Get the reply to a request, with retries.

        The client's own retries would neither slow the other workers nor end when one of those fails.
        """
        asking = _Asking(is_structured=request.json_schema is not None and not self._lacks_structure)
        try:
            reply = with_retries(
                lambda: self._negotiate(request, asking, backoff),
                backoff.announce,
                asked_wait=self._asked_wait,
                retries=self._options.retries,
                spread=True,
                pause=backoff.sleep,
            )
        except _Failed as error:
            offered = self.offered() if error.failure.cause is Cause.UNKNOWN_MODEL else ""
            raise InputError(explained(error.failure, self._options, request, asking.tries, offered)) from None
        self._has_answered = True
        if request.json_schema is not None and not asking.is_structured and not self._lacks_structure:
            self._lacks_structure = True
            warn("The server refuses structured output, so its replies are read as free text.")
        return reply

    def _asked_wait(self, error: BaseException) -> float | None:
        if isinstance(error, _Failed) and error.failure.may_pass(has_answered=self._has_answered):
            return error.failure.retry_after
        return None

    def _negotiate(self, request: Request, asking: _Asking, backoff: Backoff) -> Reply:
        """Send the request, and send it again at once in another form for as long as the server refuses its form."""
        asking.tries += 1
        while True:
            backoff.wait()
            limit_key = self._limit_key
            outcome = self._attempt(request, limit_key, is_structured=asking.is_structured)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.cause is Cause.LIMIT_KEY and limit_key == "max_tokens":
                self._limit_key = "max_completion_tokens"
            elif outcome.cause is Cause.NO_STRUCTURE and asking.is_structured:
                asking.is_structured = False
            elif outcome.cause is Cause.REFUSED and asking.is_structured and not self._has_answered:
                # It names no cause. One stray refusal must not change how all rows are asked, but a second does.
                asking.is_structured, asking.was_refused = not asking.was_refused, True
            else:
                raise _Failed(outcome)

    def _attempt(self, request: Request, limit_key: str, *, is_structured: bool) -> Reply | Failure:
        client, body = self._client, self._body(request) | {limit_key: self._options.reply_tokens}
        import openai

        if is_structured:
            shape = {"name": "answer", "strict": True, "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        started = time.monotonic()
        try:
            completion = client.chat.completions.create(**body)
        except openai.APIError as error:
            if error.code != "content_filter":
                return failure_of(error, self._without_key)
            # Azure's verdict on a prompt. It would be the same each time, so it is the reply.
            tokens, seconds = self.count_tokens(request), time.monotonic() - started
            return Reply(text="", is_filtered=True, tokens_in=tokens, tokens_out=0, is_estimated=True, seconds=seconds)
        except ValueError:  # The body is not the JSON that it claims to be.
            return Failure(Cause.NO_COMPLETION)
        return self._read(completion, request, time.monotonic() - started, is_structured)

    def _read(self, completion: Any, request: Request, seconds: float, is_structured: bool) -> Reply | Failure:
        """Read a completion. Gateways report some failures under the status 200, and those are no model's answer."""
        if isinstance(completion, str):
            return Failure(Cause.WEB_PAGE)
        choice = next(iter(getattr(completion, "choices", None) or ()), None)
        message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
        text = getattr(message, "content", None) or getattr(message, "refusal", None) or ""
        if isinstance(text, list):
            text = "".join(str(part.get("text", "")) for part in text if isinstance(part, dict))
        if message is None or ending in ("error", "abort") or not isinstance(text, str) or not (text or ending):
            return Failure(Cause.NO_COMPLETION, said=self._without_key(str(getattr(completion, "error", ""))))
        usage = getattr(completion, "usage", None)
        tokens_in, tokens_out = (getattr(usage, name, None) for name in ("prompt_tokens", "completion_tokens"))
        is_counted = isinstance(tokens_in, int) and isinstance(tokens_out, int) and tokens_in > 0
        return Reply(
            text=text if _key_is_a_word_of(request.prompt) else self._without_key(text),
            is_cut_off=ending == "length",
            is_filtered=ending == "content_filter",
            is_structured=is_structured,
            tokens_in=int(tokens_in or 0) if is_counted else self.count_tokens(request),
            tokens_out=int(tokens_out or 0) if is_counted else estimate_tokens(text),
            is_estimated=not is_counted,
            seconds=seconds,
            model=self._without_key(str(getattr(completion, "model", None) or "")),
        )

    def _body(self, request: Request) -> Record:
        """Write a request's body. Without sampling it has no seed, so that all seeds share their replies."""
        options = self._options
        messages = [{"role": "user", "content": request.prompt}]
        sampling = {"seed": self._seed} if options.temperature else {}
        return {"model": options.name, "messages": messages, "temperature": options.temperature, **sampling}

    def _without_key(self, text: str) -> str:
        """Hide the key in a text. A short one is a placeholder such as EMPTY, and may well be a word of an answer."""
        key = _key()
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text

    @cached_property
    def _client(self) -> Any:
        try:
            from openai import OpenAI
        except ImportError:
            raise InputError("A server needs the openai client. Install it: pip install 'dialoglue[llm]'") from None
        if not re.fullmatch(r"[ -~]*", _key()):
            raise InputError(f"{KEY_VARIABLE} has a character that no key has, such as a curly quote. Set it again.")
        options = self._options
        return OpenAI(base_url=options.url, api_key=_key() or _NO_KEY, timeout=options.timeout, max_retries=0)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _key_is_a_word_of(prompt: str) -> bool:
    """Tell whether the key is a placeholder that the prompt has too, such as "transfer". An answer may then have it."""
    return len(_key()) < _SHORTEST_REAL_KEY and _key().lower() in prompt.lower()
