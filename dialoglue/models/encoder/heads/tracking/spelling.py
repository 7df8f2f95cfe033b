"""Whether words that are nearly a known value mean that value, or another one.

"colleges" is "college", but "Williams" is not "William". No rule of language tells these apart, so a slot takes only
those liberties with the words that its training labels took.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from functools import lru_cache

import regex

from dialoglue.examples import Record
from dialoglue.examples.values import DONTCARE
from dialoglue.models.encoder.heads.tracking.words import SHORTEST_INEXACT, exact_key, exact_words, value_key

IsWord = Callable[[str], bool]
_POSSESSIVE = regex.compile(r" ?['\u2019] ?s$", regex.IGNORECASE)
_KEYLESS_END = regex.compile(r"[ '\u2019]+s\b|[-*]+(?!\w)", regex.IGNORECASE)
"""What a mention leaves out of "Model S" and "A-"."""
_NEXT_WORD = regex.compile(r" (\w+)")


class Change(Enum):
    ENDING = auto()
    """As "colleges" or "moderately"."""
    SPELLING = auto()
    """From something that is no word, as "colege"."""
    COMPLETION = auto()
    """As "Gonville" for "gonville hotel"."""
    OTHER = auto()
    """To another word, or of a code such as "xs". Training shows it for one value at a time, never for a slot."""


class Speller:
    """The values of one slot."""

    def __init__(self, values: Iterable[str], respellings: Mapping[str, str], is_word: IsWord) -> None:
        """`values` come in order of preference. `respellings` has words that training labelled as another value."""
        self._is_word = is_word
        self._values = {exact_key(value): value for value in reversed(list(values)) if value != DONTCARE}
        self._respellings = {exact_key(said): value for said, value in respellings.items()}
        self._liberties = {change for pair in respellings.items() for change in self._changes(*pair)} - {Change.OTHER}
        distinct = [value for key, value in self._values.items() if key not in self._respellings]
        if len(set(map(value_key, distinct))) < len(distinct):  # An ending tells two of its values apart.
            self._liberties.discard(Change.ENDING)

    def known(self, said: str) -> str | None:
        key = exact_key(said)
        if key in self._respellings:
            return self._respellings[key]
        own = self._values.get(key)
        return own if own and _POSSESSIVE.search(own) else self._values.get(_ownerless_key(said), own)

    def may_mean(self, said: str, value: str, *, is_topic: bool) -> bool:
        """`is_topic` says that the dialogue has just had the whole value, so that its first words refer to it."""
        if exact_key(value) in (exact_key(said), _ownerless_key(said), exact_key(self.known(said) or said)):
            return True
        return self._changes(said, value) <= self._liberties | ({Change.COMPLETION} if is_topic else set())

    def extended(self, said: str, following: str, value: str) -> str:
        """A mention with what it stops short of: a known value's last sign, or the "12" where "iphone 11" is known."""
        if (end := _KEYLESS_END.match(following)) and exact_key(said + end[0]) in self._values:
            return said + end[0]
        omitted = exact_words(value)[len(exact_words(said)) :]
        if omitted and _is_code(omitted[0]) and (word := _NEXT_WORD.match(following)) and _is_code(word[1]):
            return said if word[1].isalpha() and self._is_word(word[1].lower()) else said + word[0]
        return said

    def _changes(self, said: str, value: str) -> set[Change]:
        ours, theirs = exact_words(said), exact_words(value)
        omitted = theirs[len(ours) :]
        if len(ours) != len(theirs) and theirs[: len(ours)] != ours and value_key(said) == value_key(value):
            return {Change.ENDING if "".join(ours + theirs).isalpha() else Change.OTHER}  # Spaced differently too.
        changes = {self._change(one, other) for one, other in zip(ours, theirs, strict=False) if one != other}
        return changes | ({Change.COMPLETION} if omitted else set()) or {Change.OTHER}

    def _change(self, said: str, known: str) -> Change:
        if _is_code(said) or _is_code(known):
            return Change.OTHER
        if said.startswith(known) or said.rstrip("s") == known.rstrip("s"):
            return Change.ENDING
        return Change.OTHER if self._is_word(said) else Change.SPELLING


def speller_of(slot: Record, choices: Iterable[str], others: Iterable[Record], is_word: IsWord) -> Speller | None:
    """None for a slot stored by release 0.1.0, which takes every liberty. One without training values borrows them."""
    if "respellings" not in slot:
        return None
    lenders = [slot] if slot["seen"] else others
    respellings = {said: value for lender in lenders for said, value in lender.get("respellings", {}).items()}
    return Speller(choices, {}, is_word) if slot["values"] else Speller(slot["seen"], respellings, is_word)


@lru_cache(maxsize=2**14)
def _ownerless_key(said: str) -> str:
    return exact_key(_POSSESSIVE.sub("", said))


def _is_code(word: str) -> bool:
    return len(word) < SHORTEST_INEXACT or not word.isalpha()
