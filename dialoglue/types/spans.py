"""Slot values as stretches of characters, and their BIO tags over any tokens."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

Offsets = tuple[int, int]
OUTSIDE = "O"
_TOKEN = regex.compile(r"(?V1)\p{N}+|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]+|\S\p{M}*")


class Span(NamedTuple):
    """`text[start:end]` is the slot's value."""

    slot: str
    start: int
    end: int


class LooseSpan(Span):
    """A gold value that came without offsets and has several places in its text. It is right at any of them."""

    __slots__ = ()


def moved_to_match(gold: Iterable[Span], predicted: Sequence[Span], text: str) -> set[Span]:
    """Give the gold's spans, with each loose one at the place where its slot and its words were predicted."""
    spans = set(gold)
    for loose in sorted(span for span in spans.difference(predicted) if isinstance(span, LooseSpan)):
        words = text[loose.start : loose.end].casefold()
        for span in predicted:
            if span not in spans and span.slot == loose.slot and text[span.start : span.end].casefold() == words:
                spans = spans - {loose} | {span}
                break
    return spans


@dataclass(frozen=True, slots=True)
class Frame:
    """The target of slot filling: the spans, and the intent where the data has one."""

    spans: tuple[Span, ...]
    label: str | None = None


def word_offsets(text: str) -> list[Offsets]:
    return [match.span() for match in re.finditer(r"\S+", text)]


def token_offsets(text: str) -> list[Offsets]:
    """Cut a text into runs of letters, runs of digits and single signs. Unspaced scripts go letter by letter."""
    return [match.span() for match in _TOKEN.finditer(text)]


def spans_to_tags(spans: Iterable[Span], tokens: Sequence[Offsets]) -> list[str]:
    """Tag each token that a span touches. Where spans overlap, the later one wins."""
    tags = [OUTSIDE] * len(tokens)
    for slot, start, end in spans:
        touched = [index for index, (first, last) in enumerate(tokens) if first < end and start < last]
        for index in touched:
            tags[index] = f"{'B' if index == touched[0] else 'I'}-{slot}"
    return tags


def tags_to_spans(tags: Sequence[str], tokens: Sequence[Offsets]) -> list[Span]:
    """Turn BIO tags into spans. An I- tag that continues nothing opens one, so that no tagged token is lost."""
    spans: list[Span] = []
    previous = OUTSIDE
    for tag, (start, end) in zip(tags, tokens, strict=True):
        if tag.startswith("I-") and previous[2:] == tag[2:]:
            spans[-1] = spans[-1]._replace(end=end)
        elif tag != OUTSIDE:
            spans.append(Span(tag[2:], start, end))
        previous = tag
    return spans


_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
"""How the Unicode names begin in scripts that put no space between words."""
_LONGEST_MEAN_WORD = 4


def to_whole_words(text: str, start: int, end: int) -> Offsets:
    """Widen a stretch to whole words: runs of letters, digits and marks.

    Chinese and the like have words only if spaces have been put in.
    """
    is_segmented = len(text) <= (_LONGEST_MEAN_WORD + 1) * text.count(" ")

    def is_inside_word(position: int) -> bool:
        return 0 < position < len(text) and all(
            unicodedata.category(character)[0] in "LMN"
            and (is_segmented or not unicodedata.name(character, "").startswith(_UNSPACED))
            for character in text[position - 1 : position + 1]
        )

    while is_inside_word(start):
        start -= 1
    while is_inside_word(end):
        end += 1
    return start, end
