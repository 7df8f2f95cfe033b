"""When an argument of a call is the same value as the gold's, or as some words: 2 is "two", and true is "yes"."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from dialoglue.types.example import plain_words
from dialoglue.types.spans import Offsets
from dialoglue.types.states import DIGITS, clock_times, spaced

_TEENS = ("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
BELOW_TWENTY = (*DIGITS, *_TEENS)
_BELOW_HUNDRED = {
    **{word: number for number, word in enumerate(BELOW_TWENTY)},
    **{word: 10 * tens for tens, word in enumerate(TENS, 2)},
    **{f"{word} {BELOW_TWENTY[ones]}": 10 * tens + ones for tens, word in enumerate(TENS, 2) for ones in range(1, 10)},
}
_SCALES = {"million": 1_000_000, "thousand": 1_000, "hundred": 100}
_IN_DIGITS = re.compile(r"-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", re.ASCII)
"""One with a leading zero is a code, and no number."""
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*|[^\W\d_]+")
_LONGEST_NUMBER = 7
"""In words."""


def same_value(gold: Any, given: Any, *, forgives: bool = False) -> bool:
    """Tell whether two values are one, in any types. With `forgives`, case and the way to write a time do not count."""
    if isinstance(gold, Mapping) and isinstance(given, Mapping):
        keys = {*gold, *given}
        return all(same_value(gold.get(key), given.get(key), forgives=forgives) for key in keys)
    if isinstance(gold, list) and isinstance(given, list):
        pairs = zip(gold, given, strict=False)
        return len(gold) == len(given) and all(same_value(*pair, forgives=forgives) for pair in pairs)
    if not isinstance(gold, str | int | float) or not isinstance(given, str | int | float):
        return gold is None and given is None
    if isinstance(gold, bool) or isinstance(given, bool):
        return _truth(gold) is _truth(given)
    if isinstance(gold, str) and isinstance(given, str):
        if spaced(gold) == spaced(given) or (forgives and _forgiven(gold) == _forgiven(given)):
            return True
        if _IN_DIGITS.fullmatch(gold) and _IN_DIGITS.fullmatch(given):  # As texts, 1.10 and 1.1 may be two versions.
            return False
    return (number := _number(gold)) is not None and number == _number(given)


def places_of_typed(value: Any, text: str) -> list[Offsets]:
    """Find the words that say a number or a truth value. Those that are part of a longer number do not."""
    if not isinstance(value, bool) and not (isinstance(value, str | int | float) and _number(value) is not None):
        return []
    return [(start, end) for start, end in _terms(text) if same_value(text[start:end], value)]


def number_in(text: str) -> int | float | None:
    """Read the one number that some words say, such as 4 in "four people"."""
    numbers = [number for start, end in _terms(text) if (number := _number(text[start:end])) is not None]
    if len(numbers) != 1:
        return None
    return int(numbers[0]) if numbers[0] == int(numbers[0]) else float(numbers[0])


def _terms(text: str) -> Iterator[Offsets]:
    """Divide a text into its words, of which those that say one number stay together."""
    tokens, position = [match.span() for match in _TOKEN.finditer(text)], 0
    while position < len(tokens):
        start = tokens[position][0]
        sizes = range(min(_LONGEST_NUMBER, len(tokens) - position), 1, -1)
        size = next((size for size in sizes if _number(text[start : tokens[position + size - 1][1]]) is not None), 1)
        position += size
        yield start, tokens[position - 1][1]


def as_text(value: Any) -> str:
    """Write a value as text: 2.0 as 2, and all but a string as JSON."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _truth(value: str | float) -> bool | None:
    return value if isinstance(value, bool) else _TRUTH.get(str(value).strip().lower())


def _forgiven(text: str) -> str:
    return spaced(clock_times(plain_words(text)))


def _number(value: str | float) -> Decimal | int | None:
    if not isinstance(value, str):
        return Decimal(str(value))
    if _IN_DIGITS.fullmatch(value := value.strip()):
        return Decimal(value.replace(",", ""))
    words = re.sub(r"(?<=[a-z])-(?=[a-z])", " ", value.lower()).split()
    return _in_words(words) if len(words) <= 2 * _LONGEST_NUMBER else None


def _in_words(words: list[str]) -> int | None:
    """Read an English number such as twenty one, or a hundred and five."""
    for name, scale in _SCALES.items():
        if name in words:
            before, after = words[: words.index(name)], words[words.index(name) + 1 :]
            times = 1 if before == ["a"] else _in_words(before)
            rest = _in_words(after[1:] if after[0] == "and" else after) if after else 0
            return None if not times or rest is None or rest >= scale else times * scale + rest
    return _BELOW_HUNDRED.get(" ".join(words))
