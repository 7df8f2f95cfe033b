"""Noticing that a server has cut a prompt to fit its context, as Ollama does without a word."""

from collections.abc import Callable
from dataclasses import replace

import regex

from dialoglue.models.prompted.exchange import Request
from dialoglue.support.notices import warn

_WORD = regex.compile(r"[\p{L}\p{M}]+|\d+")
"""No tokenizer has fewer tokens for a text than it has of these."""
_SMALLEST_CONTEXT = 128
_SLACK = 4
"""Ollama keeps a few tokens more or less than its context length, or than half of that."""
_PADDING = "one two three four " * 8


class PromptCounts:
    """A count of tokens that is too low, or just a context length, is tested: a cut prompt's does not grow with it."""

    def __init__(self, count: Callable[[Request], int | None]) -> None:
        """Take a function that has the server count a prompt's tokens, and gives None if it would not."""
        self._count = count
        self._longest_whole = 0
        """In characters. A server may count only what its cache lacks, so a low count of a shorter one is no sign."""
        self._tested: set[int] = set()
        self._has_warned = False

    def was_cut(self, request: Request, tokens: int) -> bool:
        is_low = len(request.prompt) > self._longest_whole and tokens < len(_WORD.findall(request.prompt))
        if (is_low or _is_context_length(tokens)) and tokens >= _SMALLEST_CONTEXT and tokens not in self._tested:
            padded = self._count(replace(request, prompt=f"{_PADDING}\n{request.prompt}"))
            if padded is not None and abs(padded - tokens) <= _SLACK:
                return True
            self._tested.add(tokens)
        if is_low and not self._has_warned:
            self._has_warned = True
            warn(
                f"The server counted {tokens:,} tokens in the prompt for the row {request.row}, but the prompt has "
                "more words than that. Check that the server does not truncate prompts."
            )
        self._longest_whole = max(self._longest_whole, len(request.prompt))
        return False


def _is_context_length(tokens: int) -> bool:
    near = range(tokens - _SLACK, tokens + _SLACK + 1)
    return any(length in (256, 512) or length % 1024 == 0 for length in near)
