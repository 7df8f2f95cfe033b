"""A server that speaks OpenAI's Chat Completions API."""

import json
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

from dialoglue.models.prompted.cut_prompts import PromptCounts
from dialoglue.models.prompted.exchange import FIRST_FEW, Received, Reply, Request, estimate_tokens
from dialoglue.models.prompted.failures import OF_ONE_ROW, Cause, Failure, explained, failure_of, verdict_on_row
from dialoglue.models.prompted.options import KEY_VARIABLE, PromptOptions
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.support.requirements import require_extra
from dialoglue.support.retries import with_retries
from dialoglue.types import Record
from dialoglue.types.calls import listed_calls, write_calls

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
            inform(f"A request to the server failed. Trying again in {seconds:.0f} s.")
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
    is_in_doubt: bool = False
    """Whether the server may have failed on this row's schema alone."""
    tries: int = 0


_NO_KEY = "no-key"
"""The client wants one, and a local server usually none."""
_SHORTEST_SECRET, _SHORTEST_REAL_KEY = 8, 20
_LISTING_SECONDS = 10
_LEAST_REPLY = 16
"""In tokens, for a request whose reply is not read."""


class Server:
    counts_exactly = False

    def __init__(self, options: PromptOptions, seed: int) -> None:
        self._options, self._seed = options, seed
        self._answered: Request | None = None
        """One that has got an answer."""
        self._has_structure: bool | None = None
        """None until the server has shown whether it takes a schema."""
        self._without_structure = 0
        self._counts = PromptCounts(self._counted_by_server)
        self._limit_key = "max_tokens"
        """Every server knows it but OpenAI's own for its newer models, which say so."""

    def identity(self, request: Request) -> Record:
        options = self._options
        identity = self._body(request) | {"json_schema": request.json_schema, "reply_tokens": options.reply_tokens}
        if options.omit:  # Without a temperature, a server samples.
            identity["omit"] = [options.omit, self._seed if options.temperature or "temperature" in options.omit else 0]
        return identity

    def count_tokens(self, request: Request) -> int:
        return request.estimated_tokens

    def complete(self, requests: Sequence[Request], received: Received) -> None:
        """Send the longest request alone, so that a wrong address, key or name costs only one, and then the rest.

        If it gets no answer, the next few go alone too.
        """
        backoff, waiting = Backoff(), list(requests)

        def work(request: Request) -> None:
            try:
                received(request, self._reply(request, backoff))
            except Stopped:
                pass
            except BaseException:
                backoff.stop()
                raise

        for _ in range(min(FIRST_FEW, len(waiting))):
            if self._answered is None:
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
        asking = _Asking(is_structured=request.json_schema is not None and self._has_structure is not False)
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
            if error.failure.cause is Cause.REFUSED and self._takes_others():
                return self._refusal(error.failure, request, 0.0)
            offered = self.offered() if error.failure.cause is Cause.UNKNOWN_MODEL else ""
            raise InputError(explained(error.failure, self._options, request, asking.tries, offered)) from None
        if not reply.is_estimated and self._counts.was_cut(request, reply.tokens_in):
            failure = Failure(Cause.CUT_PROMPT, said=f"{reply.tokens_in:,}")
            raise InputError(explained(failure, self._options, request, asking.tries, ""))
        if not (reply.is_refused or reply.is_spent):
            self._answered = request
        if request.json_schema is not None and not reply.is_refused:
            self._note_structure(request, asking)
        return reply

    def _note_structure(self, request: Request, asking: _Asking) -> None:
        """Learn whether the server takes a schema. Once it has taken one, a refusal holds for its own row alone."""
        if asking.is_structured:
            self._has_structure = True
        elif self._has_structure is not False:
            self._without_structure += 1
            if self._has_structure is None and (not asking.is_in_doubt or self._without_structure >= FIRST_FEW):
                self._has_structure = False
                warn("The server refuses structured output, so its replies are read as free text.")
            elif self._without_structure == 1:
                warn(
                    f"The server failed on the JSON Schema of the reply for the row {request.row}. "
                    "Such rows are asked again without structured output."
                )

    def _takes_others(self) -> bool:
        """Tell whether a refusal is of its row alone. An account without credit gets the same status for every row."""
        return self._answered is not None and self._counted_by_server(self._answered) is not None

    def _counted_by_server(self, request: Request) -> int | None:
        """Send a request for the count of its prompt's tokens alone, or give None if it fails."""
        outcome = self._attempt(request, {self._limit_key: _LEAST_REPLY}, is_structured=False)
        if isinstance(outcome, Reply) and (outcome.is_cut_off or not outcome.is_refused):
            return 0 if outcome.is_estimated else outcome.tokens_in
        return None

    def _asked_wait(self, error: BaseException) -> float | None:
        if isinstance(error, _Failed) and error.failure.may_pass(has_answered=self._answered is not None):
            return error.failure.retry_after
        return None

    def _negotiate(self, request: Request, asking: _Asking, backoff: Backoff) -> Reply:
        """Send the request, and send it again at once in another form for as long as the server refuses its form."""
        asking.tries += 1
        while True:
            backoff.wait()
            limit_key = self._limit_key
            outcome = self._attempt(
                request, {limit_key: self._options.reply_tokens}, is_structured=asking.is_structured
            )
            if isinstance(outcome, Reply):
                return outcome
            if outcome.cause is Cause.LIMIT_KEY and limit_key == "max_tokens":
                self._limit_key = "max_completion_tokens"
            elif outcome.cause is Cause.NO_STRUCTURE and asking.is_structured:
                asking.is_structured = False
            elif asking.is_structured and (
                outcome.cause is Cause.SCHEMA_ERROR or (outcome.cause is Cause.REFUSED and self._answered is None)
            ):
                # The cause is not sure. One stray refusal must not change how a row is asked, but a second does.
                asking.is_structured, asking.was_refused = not asking.was_refused, True
                asking.is_in_doubt = outcome.cause is Cause.SCHEMA_ERROR
            else:
                raise _Failed(outcome)

    def _attempt(self, request: Request, limit: Record, *, is_structured: bool) -> Reply | Failure:
        client, options = self._client, self._options
        import openai

        has_own_limit = not {"max_tokens", "max_completion_tokens"}.isdisjoint([*options.omit, *options.extra_body])
        body = ({} if has_own_limit else limit) | self._body(request)
        if is_structured:
            shape = {"name": "answer", "strict": True, "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        started = time.monotonic()
        try:
            completion = client.chat.completions.create(
                model=body.pop("model"), messages=body.pop("messages"), extra_body=body
            )
        except openai.APIError as error:
            outcome: Reply | Failure = failure_of(error, self._without_key)
        except ValueError:  # The body is not the JSON that it claims to be.
            outcome = Failure(Cause.NO_COMPLETION)
        else:
            outcome = self._read(completion, request, time.monotonic() - started, is_structured)
        if isinstance(outcome, Failure) and outcome.cause in OF_ONE_ROW:
            return self._refusal(outcome, request, time.monotonic() - started)
        return outcome

    def _refusal(self, failure: Failure, request: Request, seconds: float) -> Reply:
        """Make a row's reply of the error that the server gave for it. A reply that ran out was paid for."""
        is_cut_off = failure.cause is Cause.OUTPUT_LIMIT
        return Reply(
            text=failure.said,
            is_refused=True,
            is_filtered=failure.cause is Cause.FLAGGED,
            is_cut_off=is_cut_off,
            tokens_in=request.estimated_tokens,
            tokens_out=self._options.reply_tokens if is_cut_off else 0,
            is_estimated=True,
            seconds=seconds,
        )

    def _read(self, completion: Any, request: Request, seconds: float, is_structured: bool) -> Reply | Failure:
        """Read a completion. Gateways report some failures under the status 200, and those are no model's answer."""
        if isinstance(completion, str):
            return Failure(Cause.WEB_PAGE)
        choice = next(iter(getattr(completion, "choices", None) or ()), None)
        message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
        text = getattr(message, "content", None) or getattr(message, "refusal", None) or ""
        if isinstance(text, list):  # Mistral gives a thought as a part of its own type.
            parts = (part for part in text if isinstance(part, dict) and part.get("type", "text") == "text")
            text = "".join(str(part.get("text", "")) for part in parts)
        calls = write_calls(listed_calls(getattr(message, "tool_calls", None)))
        if (
            message is None
            or ending in ("error", "abort")
            or not isinstance(text, str)
            or not (text or calls or ending)
        ):
            error = getattr(completion, "error", None) or getattr(choice, "error", "")
            return Failure(verdict_on_row(error) or Cause.NO_COMPLETION, said=self._without_key(str(error)))
        usage = getattr(completion, "usage", None)
        tokens_in, tokens_out = (getattr(usage, name, None) for name in ("prompt_tokens", "completion_tokens"))
        is_counted = isinstance(tokens_in, int) and isinstance(tokens_out, int) and tokens_in > 0
        hidden = str if _key_is_a_word_of(request.prompt + json.dumps(request.tools)) else self._without_key
        return Reply(
            text=hidden(text),
            calls=json.loads(hidden(json.dumps(calls))),
            is_cut_off=ending in ("length", "model_length"),
            is_filtered=ending == "content_filter",
            is_structured=is_structured,
            tokens_in=int(tokens_in or 0) if is_counted else request.estimated_tokens,
            tokens_out=int(tokens_out or 0) if is_counted else estimate_tokens(text + (str(calls) if calls else "")),
            is_estimated=not is_counted,
            seconds=seconds,
            model=self._without_key(str(getattr(completion, "model", None) or "")),
        )

    def _body(self, request: Request) -> Record:
        """Write a request's body. Without sampling it has no seed, so that all seeds share their replies."""
        options = self._options
        messages = [{"role": "user", "content": request.prompt}]
        body: Record = {"model": options.name, "messages": messages, "temperature": options.temperature}
        if options.temperature:
            body["seed"] = self._seed
        if request.tools:
            body["tools"] = list(request.tools)
        body |= options.extra_body
        return {key: value for key, value in body.items() if key not in options.omit and value is not None}

    def _without_key(self, text: str) -> str:
        """Hide the key in a text. A short one is a placeholder such as EMPTY, and may well be a word of an answer."""
        key = _key()
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text

    @cached_property
    def _client(self) -> Any:
        require_extra("llm", "Prompting a server", "openai")
        from openai import OpenAI

        if not re.fullmatch(r"[ -~]*", _key()):
            raise InputError(f"{KEY_VARIABLE} has a character that no key has, such as a curly quote. Set it again.")
        options = self._options
        return OpenAI(base_url=options.url, api_key=_key() or _NO_KEY, timeout=options.timeout, max_retries=0)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _key_is_a_word_of(prompt: str) -> bool:
    """Tell whether the key is a placeholder that the prompt has too, such as "transfer". An answer may then have it."""
    return len(_key()) < _SHORTEST_REAL_KEY and _key().lower() in prompt.lower()
