"""Slips of the keyboard, hesitations and changes of case, each as edits to a text."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import TypeVar

from dialoglue.support.keyboard import NEIGHBOURS
from dialoglue.types.edits import Edit
from dialoglue.types.spans import Offsets, token_offsets, word_offsets

T = TypeVar("T")
_SLIP_RATE, _SHORTEST_SLIPPED = 0.3, 4
_HESITATION_RATE = 0.1
_FILLERS = ("uh", "um", "er", "like", "you know", "I mean")


def pick(random: Random, choices: Sequence[T]) -> T:
    """Choose by `random()` alone, whose numbers Python keeps the same in all its versions."""
    return choices[int(random.random() * len(choices))]


def typos(text: str, random: Random, values: Sequence[Offsets]) -> list[Edit]:
    """Give some of the longer words one slip each."""
    return [word._replace(new=_with_slip(word.new, random)) for word in mistyped_words(text, random)]


def mistyped_words(text: str, random: Random) -> Iterator[Edit]:
    """Draw the words that get a slip, each as an edit that changes nothing yet."""
    words = (Edit(start, end, text[start:end]) for start, end in token_offsets(text))
    longer = [word for word in words if len(word.new) >= _SHORTEST_SLIPPED and word.new.isalpha()]
    return (word for word in longer if random.random() < _SLIP_RATE)


def _with_slip(word: str, random: Random) -> str:
    """Leave out a letter, swap two, hit a neighbouring key instead, or hit that or the same one too."""
    at = pick(random, range(len(word)))
    head, letter, tail = word[:at], word[at], word[at + 1 :]
    near = NEIGHBOURS.get(letter.lower(), "")
    near = near.upper() if letter.isupper() else near
    first = min(at, len(word) - 2)
    slips = [
        head + tail,
        word[:first] + word[first + 1] + word[first] + word[first + 2 :],
        head + pick(random, near or letter) + tail,
        head + letter + pick(random, near + 2 * letter) + tail,
    ]
    return pick(random, [slip for slip in slips if slip != word])


def disfluency(text: str, random: Random, values: Sequence[Offsets]) -> list[Edit]:
    """Put a filler, a repetition or a broken-off start before one word or more, and never inside a value."""
    words = [word for word in word_offsets(text) if not any(start < word[0] < end for start, end in values)]
    words = [(start, end) for start, end in words if text[start].isalnum()]
    if not words:
        return []
    surely, edits = pick(random, words), []
    for start, end in words:
        if random.random() < _HESITATION_RATE or (start, end) == surely:
            word, said = text[start:end], [pick(random, _FILLERS)]
            if word.isalpha() and not any(first < end and start < last for first, last in values):
                said += [word, f"{word[:2]}-"] if len(word) > 3 else [word]
            edits.append(Edit(start, start, f"{pick(random, said)} "))
    return edits


def case(text: str, random: Random, values: Sequence[Offsets]) -> list[Edit]:
    """Write a text in small letters, in capitals, or with a capital to each word, as it was not before."""
    words = [Edit(start, end, text[start:end]) for start, end in word_offsets(text)]
    ways = ([word._replace(new=way(word.new)) for word in words] for way in (str.lower, str.upper, str.capitalize))
    return pick(random, [edits for edits in ways if edits != words] or [words])
