"""Bracketed trees such as `[IN:GET_EVENT concerts [SL:DATE_TIME tonight ] ]`, and their flat form of one tag a word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dialoglue.support.errors import InputError
from dialoglue.types.spans import Span, word_offsets

MAX_DEPTH = 100
_TOKEN = re.compile(r"\[[^\s\[\]]*|\]|(?:\\[\[\]\\]|[^\s\[\]])+")
_SPECIAL = re.compile(r"[\[\]\\]")
_ESCAPES = str.maketrans({character: f"\\{character}" for character in "[]\\"})
_ESCAPED = re.compile(r"\\([\[\]\\])")


class Bracket(NamedTuple):
    label: str
    start: int
    end: int
    """Words from `start` up to, but not including, `end`."""
    depth: int
    """0 for the root."""


@dataclass(frozen=True, slots=True)
class Tree:
    words: tuple[str, ...]
    brackets: tuple[Bracket, ...]
    """In the order in which they open, so the root is first."""

    @property
    def root(self) -> str:
        return self.brackets[0].label

    def spans_in(self, text: str, depth: int = MAX_DEPTH) -> list[Span]:
        """Give a span of the tree's text for each bracket with words, from below the root down to this depth."""
        words, inner = word_offsets(text), (one for one in self.brackets if 0 < one.depth <= depth)
        return [Span(label, words[start][0], words[end - 1][1]) for label, start, end, _ in inner if start < end]

    def leaves(self) -> list[Bracket]:
        """List the brackets below the root that hold words and no other bracket."""
        depths = [one.depth for one in self.brackets[2:]] + [0]
        inner = zip(self.brackets[1:], depths, strict=False)
        return [one for one, next_depth in inner if next_depth <= one.depth and one.start < one.end]

    def __str__(self) -> str:
        """Write the bracketed form. A backslash goes before any bracket or backslash in a word."""
        parts: list[str] = []
        unclosed: list[Bracket] = []
        written, words = 0, list(self.words)
        if _SPECIAL.search("".join(words)):
            words = [word.translate(_ESCAPES) for word in words]

        def write_words_to(position: int) -> None:
            nonlocal written
            parts.extend(words[written:position])
            written = position

        def close_to(depth: int) -> None:
            while len(unclosed) > depth:
                write_words_to(unclosed.pop().end)
                parts.append("]")

        for bracket in self.brackets:
            close_to(bracket.depth)
            write_words_to(bracket.start)
            parts.append(f"[{bracket.label}")
            unclosed.append(bracket)
        close_to(0)
        return " ".join(parts)


def parse_tree(text: str) -> Tree:
    words: list[str] = []
    brackets: list[Bracket] = []
    unclosed: list[int] = []
    for token in _tokens(text):
        if unclosed and token[0] not in "[]":
            words.append(_ESCAPED.sub(r"\1", token) if "\\" in token else token)
        elif token == "]":
            if not unclosed:
                raise InputError("the tree is unbalanced: a ']' closes nothing. Remove it.")
            index = unclosed.pop()
            label, start, _, depth = brackets[index]
            brackets[index] = Bracket(label, start, len(words), depth)
        elif not unclosed and (brackets or token[0] != "["):
            raise InputError(f"{token!r:.60} is outside the tree's root. One bracket must hold everything.")
        elif token == "[":
            raise InputError("a '[' in the tree has no label. Write [LABEL, or \\[ for a bracket in a word.")
        elif len(unclosed) == MAX_DEPTH:
            raise InputError(f"the tree is nested more than {MAX_DEPTH} levels deep, which is the limit.")
        else:
            brackets.append(Bracket(token[1:], len(words), len(words), len(unclosed)))
            unclosed.append(len(brackets) - 1)
    if unclosed:
        raise InputError(f"the tree is unbalanced: [{brackets[unclosed[-1]].label:.60} is never closed. Add its ']'.")
    if not brackets:
        raise InputError("the tree is empty. Write it as [IN:LABEL the words ].")
    return Tree(tuple(words), tuple(brackets))


def _tokens(text: str) -> list[str]:
    if "\\" in text:
        return _TOKEN.findall(text)
    return text.replace("[", " [").replace("]", " ] ").split()  # The same, several times as fast.


class WordTag(NamedTuple):
    """A word's place in a tree, as DialoGLUE flattens it."""

    opens: bool
    """Whether a bracket has opened since the previous word."""
    path: tuple[str, ...]
    """The labels of the open brackets below the root, outermost first."""


def flatten(tree: Tree) -> list[WordTag]:
    paths: list[list[str]] = [[] for _ in tree.words]
    for bracket in tree.brackets[1:]:
        for position in range(bracket.start, bracket.end):
            paths[position].append(bracket.label)
    openings = {bracket.start for bracket in tree.brackets[1:]}
    return [WordTag(bool(path) and position in openings, tuple(path)) for position, path in enumerate(paths)]


def unflatten(root: str, words: Sequence[str], tags: Sequence[WordTag]) -> Tree:
    """Build a well-formed tree from any tags.

    Tags do not say how many brackets reopen at once, so a word that opens a path already open reopens the innermost.
    """
    brackets = [Bracket(root, 0, len(words), 0)]
    unclosed: list[int] = []
    for position, (opens, path) in enumerate(tags):
        shared = 0
        while shared < min(len(path), len(unclosed)) and brackets[unclosed[shared]].label == path[shared]:
            shared += 1
        if opens and path and shared == len(path):
            shared -= 1
        del unclosed[shared:]
        for label in path[shared:]:
            unclosed.append(len(brackets))
            brackets.append(Bracket(label, position, position, len(unclosed)))
        for index in unclosed:
            brackets[index] = brackets[index]._replace(end=position + 1)
    return Tree(tuple(words), tuple(brackets))
