"""Words, and the keys under which differently written values meet."""

import re
from functools import lru_cache

from dialoglue.values import DIGITS, clock_times

_CJK = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|\d+(?:[:.,]\d+)+|[{_CJK}]|[^\W{_CJK}]+(?:['\u2019]\w+)?|[^\w\s]", re.IGNORECASE
)
_REPLACED = {**DIGITS, "&": "and", "the": ""}


def find_words(text: str) -> list[tuple[int, int]]:
    """The offsets of each word or mark. A time such as "5:30 pm" is one word, and so is each CJK character."""
    return [match.span() for match in _WORD.finditer(text)]


@lru_cache(maxsize=2**16)
def word_key(word: str) -> str:
    """The same for "King's", "kings" and "king", or for "5pm" and "17:00". Empty for a word that adds nothing."""
    word = word.lower()
    if word[0].isdigit():
        return clock_times(word).replace(":", "")
    return "".join(filter(str.isalnum, _REPLACED.get(word, word))).rstrip("s")


def word_keys(text: str) -> list[str]:
    return [key for word in _WORD.findall(text) if (key := word_key(word))]


@lru_cache(maxsize=2**14)
def value_key(value: str) -> str:
    return "".join(word_keys(value)) or value
