"""A text as a recogniser of English speech might write it."""

import re
from collections.abc import Sequence
from random import Random

import regex

from dialoglue.splits.perturbations.noise import pick
from dialoglue.types.edits import Edit
from dialoglue.types.spans import Offsets
from dialoglue.types.typed_values import BELOW_TWENTY, TENS

_PART = regex.compile(
    r"(?P<currency>[$£€])?(?P<number>[0-9]{1,2}:[0-5][0-9](?![0-9])|[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+(?:\.[0-9]+)?)"
    r"(?P<ordinal>(?i:st|nd|rd|th)\b)?"
    r"|(?P<word>[\p{L}\p{M}]+(?:['\u2019]\p{L}+)?)|(?P<sign>[%&@])|[^\P{P}%&@]+"
)
_SIGNS = {"%": "percent", "&": "and", "@": "at", "$": "dollars", "£": "pounds", "€": "euros"}
_HOMOPHONE_RATE = 0.3
_HOMOPHONES = [
    group.split("/")
    for group in re.split(
        r"\s+",
        """to/too/two for/four/fore one/won eight/ate there/their/they're your/you're its/it's here/hear
        know/no new/knew right/write buy/by/bye weather/whether week/weak hour/our would/wood wait/weight
        where/wear which/witch meet/meat mail/male see/sea sent/cent some/sum plane/plain fare/fair
        road/rode route/root check/cheque break/brake hi/high night/knight piece/peace sale/sail read/reed
        made/maid way/weigh whole/hole thai/tie inn/in suite/sweet been/bean be/bee so/sew through/threw
        morning/mourning please/pleas need/knead time/thyme pause/paws rain/reign days/daze not/knot""",
    )
]
_SOUND_ALIKE = {word: [other for other in group if other != word] for group in _HOMOPHONES for word in group}

_ORDINALS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth"},
    **{"eight": "eighth", "nine": "ninth", "twelve": "twelfth"},
}
_LONGEST_NUMBER = 6
"""A longer one is read out digit by digit."""


def speech(text: str, random: Random, values: Sequence[Offsets]) -> list[Edit]:
    """Drop case and punctuation, write numbers and signs in words, and mishear some words as their homophones."""
    edits = []
    for part in _PART.finditer(text):
        start, end = part.span()
        if word := part["word"]:
            word = word.lower()
            is_misheard = word in _SOUND_ALIKE and random.random() < _HOMOPHONE_RATE
            edits.append(Edit(start, end, pick(random, _SOUND_ALIKE[word]) if is_misheard else word))
        elif part["number"] or part["sign"]:
            edits.append(Edit(start, end, _SIGNS[part["sign"]] if part["sign"] else _said(part, text[end : end + 2])))
            if text[start - 1 : start].isalpha():
                edits.append(Edit(start, start, " "))
            if text[end : end + 1].isalnum() or text[end : end + 1] in _SIGNS:
                edits.append(Edit(end, end, " "))
        else:
            edits.append(_without_marks(text, start, end))
    return edits


def _without_marks(text: str, start: int, end: int) -> Edit:
    """Remove punctuation, so that its neighbours have one space between them."""
    before, after = text[start - 1 : start], text[end : end + 1]
    if before == " " and not after.strip():
        return Edit(start - 1, end, "")
    return Edit(start, end, " " if before.strip() and after.strip() else "")


def _said(part: regex.Match[str], following: str) -> str:
    """Write a number, a time or an amount in words. What is `following` may be the start of am or pm."""
    number = part["number"].replace(",", "")
    if ":" in number:
        hour, minutes = map(int, number.split(":"))
        if not minutes:
            has_half = following.lower().strip()[:1] in ("a", "p") and hour <= 12
            return _in_words(hour) if has_half else f"{_in_words(hour)} o'clock"
        return f"{_in_words(hour)} {'oh ' if minutes < 10 else ''}{_in_words(minutes)}"
    whole, _, decimals = number.partition(".")
    is_code = len(whole) > _LONGEST_NUMBER or whole.startswith("0")
    words = _digits(whole) if is_code else _in_words(int(whole))
    if decimals:
        words += f" point {_digits(decimals)}"
    if part["ordinal"]:
        rest, space, last = words.rpartition(" ")
        words = rest + space + _ORDINALS.get(last, re.sub("y$", "ie", last) + "th")
    return f"{words} {_SIGNS[part['currency']]}" if part["currency"] else words


def _digits(digits: str) -> str:
    return " ".join(BELOW_TWENTY[int(digit)] for digit in digits)


def _in_words(number: int) -> str:
    if number < len(BELOW_TWENTY):
        return BELOW_TWENTY[number]
    if number < 100:
        words, rest = TENS[number // 10 - 2], number % 10
    else:
        unit, name = (100, "hundred") if number < 1_000 else (1_000, "thousand")
        words, rest = f"{_in_words(number // unit)} {name}", number % unit
    return f"{words} {_in_words(rest)}" if rest else words
