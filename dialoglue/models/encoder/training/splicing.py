"""New training rows for slots, spliced from the phrases of a few real ones.

A few rows show each slot in one or two places. A head then takes two values in a row for one, and misses a slot
wherever else it stands. Every slot is spliced in equally often, so a rare one gains most.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from dialoglue.models.encoder.decoding.marking import Labels, Mark, Marked
from dialoglue.models.encoder.training.variation import rewritten
from dialoglue.types.edits import Edit

_EVEN_ROWS = 25
"""With so many training rows, half of those in a step are spliced. With a thousand, hardly any."""
_ANSWER_SHARE, _ALONE_SHARE, _FRAGMENT_SHARE, _AFTER_VALUE_SHARE = 0.25, 0.3, 0.15, 0.6
_PHRASES = (1, 2, 2, 3)
_WORDS_BEFORE, _WORDS_BEFORE_ANSWER = (0, 1, 1, 1, 2, 3, 4), (0, 0, 0, 1, 2)
_WORD_START, _WORD_END = re.compile(r"(?<!\S)\w"), re.compile(r"\w(?=[^\w\s]*(?:\s|$))")


class Splicer:
    def __init__(self, sources: Sequence[Marked]) -> None:
        self._share = _EVEN_ROWS / (_EVEN_ROWS + len(sources))
        self._has_requests = any(source.requested for source in sources)
        self._places: dict[str | None, dict[Labels, list[tuple[Marked, Mark]]]] = defaultdict(lambda: defaultdict(list))
        """Where each slot has a value, by the row's intent, so that a spliced row keeps its own."""
        for source in sources:
            for mark in source.standalone_marks():
                self._places[source.label][mark.labels].append((source, mark))

    def varied(self, source: Marked, random: Random) -> Marked:
        """Give the row, or at times one that is spliced in its place."""
        if source.is_wording or random.random() >= self._share or not (places := self._places.get(source.label)):
            return source
        if self._has_requests and random.random() < _ANSWER_SHARE:
            return _answer(*random.choice(random.choice(list(places.values()))), random)
        runs = _runs(source)
        ends = [word.end() for word in _WORD_END.finditer(source.text)]
        ends = [end for end in ends if not any(first < end < last for first, last in runs)] or [len(source.text)]
        if not runs and random.random() < _FRAGMENT_SHARE:  # So that a word or two alone are not always a value.
            start, end = sorted(random.sample([0, *ends], 2))
            return Marked(source.text[start:end].lstrip(" ,."), source.requested)
        phrases, filled = [], {mark.labels for mark in source.marks}
        for labels in random.sample(list(places), min(len(places), random.choice(_PHRASES))):
            phrase = _phrase(*random.choice(places[labels]), random.choice(_WORDS_BEFORE))
            if filled.isdisjoint(own := {mark.labels for mark in phrase.marks}):
                phrases.append(phrase)
                filled |= own
        if runs and random.random() < _AFTER_VALUE_SHARE:
            place = random.choice(runs)[1]
        else:
            place = random.choice([0, ends[-1], ends[-1], random.choice(ends)])
        for phrase in phrases:
            source = _inserted(source, phrase, place)
        return source


def _runs(source: Marked) -> list[tuple[int, int]]:
    """Find the stretches of marks that only spaces part, such as a first and a last name. They stay together."""
    runs: list[tuple[int, int]] = []
    for start, end, _ in sorted(source.marks):
        if runs and not source.text[runs[-1][1] : start].strip():
            runs[-1] = runs[-1][0], max(runs[-1][1], end)
        else:
            runs.append((start, end))
    return runs


def _part(source: Marked, start: int, end: int) -> Marked:
    inside = (mark for mark in source.marks if start <= mark.start and mark.end <= end)
    return Marked(source.text[start:end], marks=tuple(_moved(mark, -start) for mark in inside))


def _moved(mark: Mark, shift: int) -> Mark:
    return Mark(mark.start + shift, mark.end + shift, mark.labels)


def _phrase(source: Marked, mark: Mark, words: int) -> Marked:
    """Cut out a mark's run, with up to so many of the unmarked words before it."""
    runs = _runs(source)
    start, end = next(run for run in runs if run[0] <= mark.start < run[1])
    earliest = max((last for _, last in runs if last <= start), default=0)
    starts = [*(word.start() for word in _WORD_START.finditer(source.text, earliest, start)), start]
    return _part(source, starts[max(len(starts) - 1 - words, 0)], end)


def _answer(source: Marked, mark: Mark, random: Random) -> Marked:
    """Make the short reply to a request for a slot. It has no intent to learn."""
    if random.random() < _ALONE_SHARE:
        reply = _part(source, mark.start, mark.end)
    else:
        reply = _phrase(source, mark, random.choice(_WORDS_BEFORE_ANSWER))
    return replace(reply, requested=tuple(slot for own in reply.marks for slot in own.labels))


def _inserted(source: Marked, phrase: Marked, place: int) -> Marked:
    """Put a phrase at the start of a text or after one of its words, which no mark may go on from."""
    words, start = (f" {phrase.text}", place + 1) if place else (f"{phrase.text} ", 0)
    longer = rewritten(source, [Edit(place, place, words)])
    return replace(longer, marks=(*longer.marks, *(_moved(mark, start) for mark in phrase.marks)))
