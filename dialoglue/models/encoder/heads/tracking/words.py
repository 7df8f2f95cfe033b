"""Words, and the keys under which differently written values meet."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import regex  # Unlike re, it counts combining marks as letters.

from dialoglue.examples.values import DIGITS, clock_times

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
    """The offsets of each word or mark. "5:30 pm" and "$20" are one word, and so is each CJK character."""
    return [match.span() for match in _WORD.finditer(text)]


class Case(IntEnum):
    UNTOLD, SMALL, CAPITAL, OPENING = range(4)


def cases_of(words: Sequence[str]) -> list[Case]:
    """How each word of one text begins. A text in one case tells nothing, and nor does "I"."""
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
    """The same for "King's", "kings" and "king", or for "5pm" and "17:00". Empty for a word that adds nothing."""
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
    """The same only for ways to write the same words. "iphone xs" is not "iphone x", "1/2" not "12", "A-" not "A"."""
    joined = _NEEDLESS_SPACE.sub("", " ".join(exact_words(value)))
    return joined + value[len(value.rstrip("-*")) :] or value


def word_keys(text: str) -> list[str]:
    return [key for word in _WORD.findall(text) if (key := word_key(word))]


@lru_cache(maxsize=2**14)
def value_key(value: str) -> str:
    """The same for values that may be one, which `exact_key` and the slot's `Speller` then decide."""
    return "".join(word_keys(value)) or value


def find_value(keys: Sequence[str], value: str) -> list[tuple[int, int]]:
    """The first and last word of each place where words with these keys spell the value."""
    wanted, places = value_key(value), []
    for first in filter(keys.__getitem__, range(len(keys))):
        phrase, last = keys[first], first
        while phrase != wanted and wanted.startswith(phrase) and last + 1 < len(keys):
            last += 1
            phrase += keys[last]
        if phrase == wanted:
            places.append((first, last))
    return places
