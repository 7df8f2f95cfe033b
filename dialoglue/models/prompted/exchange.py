"""What goes to a language model, and what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from dialoglue.support.documents import Result
from dialoglue.types import Record

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Request:
    row: str
    """The id, for messages."""
    prompt: str
    json_schema: Record | None = None
    """For a server that has structured output."""
    choices: tuple[str, ...] = ()
    """All the replies that make sense, if they can be listed. A local model is held to them."""


class Reply(Result):
    text: str
    is_cut_off: bool = False
    is_filtered: bool = False
    """Whether the server's content filter withheld some or all of it."""
    is_structured: bool = False
    tokens_in: int
    tokens_out: int
    is_estimated: bool = False
    """Whether the server counted no tokens."""
    seconds: float
    model: str = ""
    """As the server names it."""


Received = Callable[[Request, Reply], None]


class LanguageModel(Protocol):
    counts_exactly: bool

    def identity(self, request: Request) -> Record:
        """Give all that decides the reply."""

    def count_tokens(self, request: Request) -> int:
        """Count the prompt's tokens, without sending it."""

    def complete(self, requests: Sequence[Request], received: Received) -> None:
        """Hand over each reply as it arrives, in any order and from any thread. A request that fails ends it."""


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _CHARACTERS_A_TOKEN)
