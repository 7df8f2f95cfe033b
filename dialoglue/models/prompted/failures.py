"""Why a request failed, and what to do about it. Servers agree on few codes, so their wording is read too."""

import os
import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from dialoglue.models.prompted.exchange import Request
from dialoglue.models.prompted.options import KEY_VARIABLE, PromptOptions
from dialoglue.support.errors import counted
from dialoglue.support.retries import retry_after

SHORTER_PROMPT = (
    "Lower `options['examples']` or `options['reply_tokens']`, or choose a model with a longer context. "
    "In an intent task, `options['shortlist']` lists fewer intents in the prompt."
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|maximum context|(prompt|input) (is )?too long|too many tokens"
    r"|tokens.{0,30} must be <=",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|is pinned to|not a (valid|local folder)"
    r"|model\b.{0,200}(not found|does not exist)",
    re.IGNORECASE,
)
_NO_STRUCTURE = re.compile(r"response_format|json_schema|structured output|grammar", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"(not |un)(supported|implemented|available)|not support", re.IGNORECASE)
_FLAGGED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|requires moderation|input was flagged")
"""The verdicts of Azure, OpenAI and OpenRouter on a prompt."""
_OUTPUT_LIMIT = re.compile(r"model output limit was reached|max completion tokens reached")
"""OpenAI and Groq give these errors in place of a reply that was cut off."""
_BAD_OUTPUT = re.compile(r"json_validate_failed|tool_use_failed")
"""Groq checks a reply once it is written."""
_LONGEST_QUOTE = 300


class Cause(Enum):
    UNREACHABLE = auto()
    TIMEOUT = auto()
    KEY = auto()
    UNKNOWN_MODEL = auto()
    TOO_LONG = auto()
    QUOTA = auto()
    RATE_LIMIT = auto()
    SERVER_ERROR = auto()
    NO_COMPLETION = auto()
    WEB_PAGE = auto()
    LIMIT_KEY = auto()
    """It wants `max_completion_tokens`."""
    TEMPERATURE = auto()
    NO_STRUCTURE = auto()
    SCHEMA_ERROR = auto()
    """A 5xx that speaks of the schema. It may be the server's way to refuse one, or a passing fault."""
    REFUSED = auto()
    """For another reason, which may still be the structured output."""
    CUT_PROMPT = auto()
    FLAGGED = auto()
    OUTPUT_LIMIT = auto()
    BAD_OUTPUT = auto()


OF_ONE_ROW = (Cause.FLAGGED, Cause.OUTPUT_LIMIT, Cause.BAD_OUTPUT)
"""Each is the row's reply. To stop at one would block the run for good."""


class Failure(NamedTuple):
    cause: Cause
    status: int | None = None
    said: str = ""
    retry_after: float = 0

    def may_pass(self, *, has_answered: bool) -> bool:
        """Tell whether to try again.

        What points to a wrong address or request is an outage if the server has answered before.
        """
        if self.cause in (Cause.UNREACHABLE, Cause.WEB_PAGE, Cause.REFUSED):
            return has_answered
        passing = Cause.TIMEOUT, Cause.RATE_LIMIT, Cause.SERVER_ERROR, Cause.SCHEMA_ERROR, Cause.NO_COMPLETION
        return self.cause in passing


def failure_of(error: Any, without_key: Callable[[str], str]) -> Failure:
    """Find the cause of an `openai.APIError`."""
    import openai

    if isinstance(error, openai.APIConnectionError):
        reason = error.__cause__
        if isinstance(error, openai.APITimeoutError) and type(reason).__name__ != "ConnectTimeout":
            return Failure(Cause.TIMEOUT)
        is_dropped = type(reason).__name__ in ("ReadError", "WriteError", "RemoteProtocolError")
        return Failure(Cause.NO_COMPLETION if is_dropped else Cause.UNREACHABLE, said=without_key(str(reason or "")))
    if not isinstance(error, openai.APIStatusError):
        return Failure(Cause.NO_COMPLETION)
    body = error.body
    said = (body.get("message") or body.get("detail") or body) if isinstance(body, Mapping) else body or ""
    cause = verdict_on_row(body) or _cause(error.status_code, f"{error.code} {error.type} {said}")
    return Failure(cause, error.status_code, without_key(str(said)), retry_after(error.response.headers))


def verdict_on_row(error: Any) -> Cause | None:
    """Find the cause in an error's body, if it lies in the row's own prompt or reply."""
    if not isinstance(error, Mapping):
        return None
    said, written = f"{error.get('code')} {error.get('message')}", error.get("failed_generation")
    metadata = error.get("metadata")
    if _FLAGGED.search(said) or (isinstance(metadata, Mapping) and "flagged_input" in metadata):
        return Cause.FLAGGED
    if _BAD_OUTPUT.search(said):  # A model that has only thought has written nothing.
        return Cause.OUTPUT_LIMIT if written == "" or _OUTPUT_LIMIT.search(str(written)) else Cause.BAD_OUTPUT
    return Cause.OUTPUT_LIMIT if _OUTPUT_LIMIT.search(said) else None


def _cause(status: int, said: str) -> Cause:
    if status == 402 or "insufficient_quota" in said:
        return Cause.QUOTA
    if status == 429:
        return Cause.RATE_LIMIT
    if status == 413 or _TOO_LONG.search(said):
        return Cause.TOO_LONG
    if status == 401 or (status == 403 and "model_not_found" not in said):
        return Cause.KEY
    if status == 501 or _NO_STRUCTURE.search(said):
        return Cause.NO_STRUCTURE if status < 500 or status == 501 or _UNSUPPORTED.search(said) else Cause.SCHEMA_ERROR
    if status in (404, 405) or _NO_MODEL.search(said):
        return Cause.UNKNOWN_MODEL
    if status >= 500 or status in (408, 409):
        return Cause.SERVER_ERROR
    if "max_completion_tokens" in said:
        return Cause.LIMIT_KEY
    if re.search(r"api.key", said, re.IGNORECASE):
        return Cause.KEY
    return Cause.TEMPERATURE if "temperature" in said else Cause.REFUSED


def explained(failure: Failure, options: PromptOptions, request: Request, tries: int, offered: str) -> str:
    """Say what failed and what to do.

    `offered` is a sentence with the server's models. What the server says of a key is left out, since that may quote
    it.
    """
    said = "" if failure.cause is Cause.KEY else " ".join(failure.said.split())[:_LONGEST_QUOTE].rstrip(".")
    details = ": ".join(filter(None, [f"status {failure.status}" if failure.status else "", said]))
    server = f"The server at {options.url}"
    why = f" ({details})" if details else ""
    times = f", in {counted(tries, 'attempt')}"
    again = "Nothing was scored. The replies so far are cached, so repeat the command to go on."
    match failure.cause:
        case Cause.UNREACHABLE:
            return f"Cannot reach the server at {options.url}{why}. Start it, or correct `options['url']`. {again}"
        case Cause.KEY if os.environ.get(KEY_VARIABLE, "").strip():
            return f"{server} refused the key{why}. Set {KEY_VARIABLE} to a key that may use {options.name}."
        case Cause.KEY:
            return f"{server} wants a key{why}. Put it in the environment variable {KEY_VARIABLE}."
        case Cause.UNKNOWN_MODEL:
            hint = offered or " Check `options['url']` too, which usually ends in /v1."
            return f"{server} does not know the model {options.name!r}{why}. Correct `options['name']`.{hint}"
        case Cause.TOO_LONG:
            return (
                f"The prompt for the row {request.row}, of about {request.estimated_tokens:,} tokens, is over "
                f"the context length of {options.name}{why}. {SHORTER_PROMPT}"
            )
        case Cause.CUT_PROMPT:
            return (
                f"{server} cut the prompt for the row {request.row}, of about {request.estimated_tokens:,} tokens, to "
                f"{failure.said}. Nothing was scored. Start the server with a longer context, which for Ollama is "
                f"OLLAMA_CONTEXT_LENGTH. {SHORTER_PROMPT.replace('Lower', 'Or lower')}"
            )
        case Cause.QUOTA:
            return f"{server} says that the account has no credit left{why}. Add credit. {again}"
        case Cause.TEMPERATURE:
            return (
                f"{server} refused the temperature{why}. Try `options={{'temperature': 1}}`, or leave it out with "
                "`options={'omit': 'temperature'}`."
            )
        case Cause.RATE_LIMIT:
            wait = f" It asks to wait {failure.retry_after:,.0f} s." if failure.retry_after >= 1 else ""
            return (
                f"{server} refused the request under its rate limit{why}{times}.{wait} Lower `options['workers']`. "
                f"{again}"
            )
        case Cause.TIMEOUT:
            return (
                f"{server} gave no reply within {options.timeout:g} s{times}. "
                f"Raise `options['timeout']`, or lower `options['workers']`. {again}"
            )
        case Cause.NO_COMPLETION | Cause.WEB_PAGE:
            return f"{server} sent no chat completion{why}{times}. Check the server, and `options['url']`. {again}"
        case Cause.SERVER_ERROR | Cause.SCHEMA_ERROR:
            return f"{server} failed on the row {request.row}{why}{times}. See its log. {again}"
        case _:
            return f"{server} refused the request for the row {request.row}{why}.{_remedy(said, request)} {again}"


def _remedy(said: str, request: Request) -> str:
    """Say what to change, where a refusal names a part of the request."""
    if request.tools and re.search(r"\btool", said):
        return (
            f" The request has {counted(len(request.tools), 'tool')}. "
            "In an intent task, `options['shortlist']` sends fewer, and `options={'replies': 'json'}` sends none."
        )
    key = re.search(r"\b(seed|max_tokens)\b", said)
    return f" `options={{'omit': '{key[0]}'}}` leaves that key out." if key else ""
