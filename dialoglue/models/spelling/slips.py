"""Slips of the keyboard: which words are one slip apart, and how likely that slip is."""

from collections import defaultdict
from collections.abc import Iterable

from dialoglue.support.keyboard import NEIGHBOURS

_VOWELS = "aeiouy"
_OMITTED, _SWAPPED, _REPLACED, _ADDED = 0.3, 0.2, 0.25, 0.25
"""The shares of the kinds of slip."""
_LIKELY_LETTER, _OTHER_LETTER = 0.12, 0.015
_AT_FIRST_LETTER = 0.5
_TWO_SLIPS, _SHORTEST_WITH_TWO = 1e-4, 6


def slip_chance(typed: str, meant: str) -> float:
    """Estimate the chance that a word is typed so, if it is mistyped at all."""
    shortest = min(len(typed), len(meant))
    at = next((place for place in range(shortest) if typed[place] != meant[place]), shortest)
    ours, theirs = typed[at:], meant[at:]
    if ours == theirs[1:]:
        # An apostrophe is left out as a habit, so that slip is certain however long the word is.
        share = len(meant) if theirs[0] == "'" else _OMITTED
    elif ours[1:] == theirs:
        beside = typed[max(at - 1, 0) : at] + theirs[:1]
        is_likely = any(ours[0] in key + NEIGHBOURS.get(key, "") for key in beside)
        share = _ADDED * (_LIKELY_LETTER if is_likely else _OTHER_LETTER)
    elif ours[1:] == theirs[1:]:
        is_likely = ours[0] in NEIGHBOURS.get(theirs[0], "") or (ours[0] in _VOWELS and theirs[0] in _VOWELS)
        share = _REPLACED * (_LIKELY_LETTER if is_likely else _OTHER_LETTER)
    elif ours == theirs[1::-1] + theirs[2:]:
        share = _SWAPPED
    else:
        share = _TWO_SLIPS if len(meant) >= _SHORTEST_WITH_TWO else 0
    return share / len(meant) * (1 if at else _AT_FIRST_LETTER)


def one_slip_from(word: str, letters: str) -> set[str]:
    """Make every string that differs from the word by one slip."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    return {
        *_shortened(word),
        *(head + tail[1::-1] + tail[2:] for head, tail in cuts),
        *(head + letter + rest for head, tail in cuts for rest in (tail, tail[1:]) for letter in letters),
    }


class NearWords:
    """An index of words by what is left of them without one letter, which words one slip apart have in common."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words: dict[str, list[str]] = defaultdict(list)
        for word in words:
            for key in (word, *_shortened(word)):
                self._words[key].append(word)

    def of(self, typed: str) -> set[str]:
        """Find the words that are one slip away, and some that are two."""
        return {word for key in (typed, *_shortened(typed)) for word in self._words.get(key, ())}


def _shortened(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word))]
