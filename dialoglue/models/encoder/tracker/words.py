"""Words, and the keys under which differently written values meet.

"colleges" is "college", but "Williams" is not "William". No rule of language tells these apart, so a slot takes only
those edits to the words that its training labels made.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from functools import lru_cache

import regex  # Unlike re, it counts combining marks as letters.

from dialoglue.types import Record
from dialoglue.types.states import DIGITS, DONTCARE, clock_times

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TIME = regex.compile(r"\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|\d\d?:\d\d\b", regex.IGNORECASE)
_NUMBER = r"(?:(?<!\S)-|\p{Sc})?\d+(?:[:.,]\d+)*(?:%|\b)"
_LETTERS = rf"[^\W{_UNSPACED}]+(?:['\u2019]\w+|[+#]+)?"
_WORD = regex.compile(rf"{_TIME.pattern}|{_NUMBER}|{_LETTERS}|(?=\S)\X", regex.IGNORECASE)
_REPLACED = {**DIGITS, "&": "and", "the": ""}
_LOOSE_S = regex.compile(r"(?<=\w) ['\u2019] ?s\b", regex.IGNORECASE)
"""As in the tokenised "king 's college"."""
_NEEDLESS_SPACE = regex.compile(r"(?<!\d) | (?!\d)")
_FIRST_PERSON = regex.compile(r"I(['\u2019]\w+)?")
SHORTEST_INEXACT = 4


def find_words(text: str) -> list[tuple[int, int]]:
    """Find the offsets of each word or mark. "5:30 pm" and "$20" are one word, and so is each CJK character."""
    return [match.span() for match in _WORD.finditer(text)]


class Case(IntEnum):
    UNTOLD, SMALL, CAPITAL, OPENING = range(4)


def cases_of(words: Sequence[str]) -> list[Case]:
    """Tell in which case each word of one text begins. A text in one case tells nothing, and nor does "I"."""
    is_shouted = "".join(words).isupper()
    words = [word.lower() if _FIRST_PERSON.fullmatch(word) else word for word in words]
    if is_shouted or "".join(words).islower():
        return [Case.UNTOLD] * len(words)
    return list(map(_case_after, [".", *words], words))


def _case_after(before: str, word: str) -> Case:
    if word[0].isupper():
        return Case.OPENING if before in (".", "?", "!") else Case.CAPITAL
    return Case.SMALL if word[0].islower() else Case.UNTOLD


def is_mark(word: str) -> bool:
    return not any(map(str.isalnum, word))


@lru_cache(maxsize=2**16)
def word_key(word: str) -> str:
    """Give one key to "King's", "kings" and "king", or to "5pm" and "17:00".

    It is empty for a word that adds nothing.
    """
    return _exact_word(word).rstrip("s")


def _exact_word(word: str) -> str:
    word = _REPLACED.get(word.lower(), word.lower())
    if _TIME.fullmatch(word):
        return clock_times(word)
    return "" if is_mark(word) else regex.sub("['\u2019_]", "", word)


@lru_cache(maxsize=2**14)
def exact_words(text: str) -> tuple[str, ...]:
    return tuple(key for word in _WORD.findall(_LOOSE_S.sub("s", text)) if (key := _exact_word(word)))


@lru_cache(maxsize=2**14)
def exact_key(value: str) -> str:
    """Give one key only to ways of writing the same words.

    So "iphone xs" is not "iphone x", "1/2" not "12", and "A-" not "A".
    """
    joined = _NEEDLESS_SPACE.sub("", " ".join(exact_words(value)))
    return joined + value[len(value.rstrip("-*")) :] or value


def word_keys(text: str) -> list[str]:
    return [key for word in _WORD.findall(text) if (key := word_key(word))]


@lru_cache(maxsize=2**14)
def value_key(value: str) -> str:
    """Give one key to values that may be one, which `exact_key` and the slot's `Speller` then decide."""
    return "".join(word_keys(value)) or value


def find_value(keys: Sequence[str], value: str) -> list[tuple[int, int]]:
    """Find the first and last word of each place where words with these keys spell the value."""
    wanted, places = value_key(value), []
    for first in filter(keys.__getitem__, range(len(keys))):
        phrase, last = keys[first], first
        while phrase != wanted and wanted.startswith(phrase) and last + 1 < len(keys):
            last += 1
            phrase += keys[last]
        if phrase == wanted:
            places.append((first, last))
    return places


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
        """Learn a slot's allowed edits.

        `values` come in order of preference, and `respellings` has words that training labelled as another value.
        """
        self._is_word = is_word
        self._values = {exact_key(value): value for value in reversed(list(values)) if value != DONTCARE}
        self._respellings = {exact_key(said): value for said, value in respellings.items()}
        self._allowed_edits = {change for pair in respellings.items() for change in self._changes(*pair)}
        self._allowed_edits.discard(Change.OTHER)
        distinct = [value for key, value in self._values.items() if key not in self._respellings]
        if len(set(map(value_key, distinct))) < len(distinct):  # An ending tells two of its values apart.
            self._allowed_edits.discard(Change.ENDING)

    def known(self, said: str) -> str | None:
        key = exact_key(said)
        if key in self._respellings:
            return self._respellings[key]
        own = self._values.get(key)
        return own if own and _POSSESSIVE.search(own) else self._values.get(_ownerless_key(said), own)

    def may_mean(self, said: str, value: str, *, is_topic: bool) -> bool:
        """Tell whether the words may mean the value.

        `is_topic` says that the dialogue has just had the whole value, so that its first words refer to it.
        """
        if exact_key(value) in (exact_key(said), _ownerless_key(said), exact_key(self.known(said) or said)):
            return True
        return self._changes(said, value) <= self._allowed_edits | ({Change.COMPLETION} if is_topic else set())

    def extended(self, said: str, following: str, value: str) -> str:
        """Extend a mention by what it stops short of.

        That is a known value's last sign, or the "12" where "iphone 11" is known.
        """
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
    """Make a slot's speller, with the edits of donor slots if it has no training values.

    A slot that was stored without respellings gets none, and so allows every edit.
    """
    if "respellings" not in slot:
        return None
    donors = [slot] if slot["seen"] else others
    respellings = {said: value for donor in donors for said, value in donor.get("respellings", {}).items()}
    return Speller(choices, {}, is_word) if slot["values"] else Speller(slot["seen"], respellings, is_word)


@lru_cache(maxsize=2**14)
def _ownerless_key(said: str) -> str:
    return exact_key(_POSSESSIVE.sub("", said))


def _is_code(word: str) -> bool:
    return len(word) < SHORTEST_INEXACT or not word.isalpha()
