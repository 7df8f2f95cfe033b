"""From every span of a text, each with the chances of its classes, to slots' values or the best well-formed tree."""

import math
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from dialoglue.metrics.confidence import LABEL_CONFIDENCE
from dialoglue.models.encoder.decoding.base import Array, Inputs, Outputs
from dialoglue.models.encoder.decoding.marking import (
    FOLLOWS_REQUESTS,
    Head,
    Labels,
    Marked,
    MarkedItem,
    MarkingPredictor,
    mark_slots,
    mark_tree,
)
from dialoglue.models.encoder.decoding.usage import Usage, count_usage
from dialoglue.models.encoder.packing import Indices
from dialoglue.models.encoder.passages import starts_of, touched
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.types import Record
from dialoglue.types.spans import Span, to_whole_words
from dialoglue.types.trees import MAX_DEPTH, Bracket, Tree

NOTHING = 0
"""The class of a span without a label, which is nearly every span."""
_REACH = "reach"
"""The most units that a predicted span can have."""
_LEAST_REACH = 16
_SPANS_AT_ONCE = 50_000
LEAST_PROBABILITY = 0.005
_CLASSES_KEPT = 3
READS_SHAPES = "reads_shapes"
"""In the inventory of a head that is told a span's capitals and its number of words."""
SHAPES = 8


class Spans(NamedTuple):
    """As a network takes them, with an entry for each."""

    row: Array
    first: Array
    """The place of its first token among the batch's states."""
    last: Array
    extra_units: Array
    """Its length, less one."""
    cuts: Array
    """How many of its two edges lie inside a word."""
    requested: Array
    """Whether its row asks for each class but `NOTHING`. None for a head that does not look."""
    shapes: Array
    """Whether it has each of the `SHAPES`, as 0 or 1. None for a head that does not look."""


class Candidate(NamedTuple):
    """A span from unit `first` to unit `last` that may have these labels."""

    first: int
    last: int
    labels: Labels
    probability: float
    nothing: float
    """The probability that the span has no label at all."""


class SpanPredictor(MarkingPredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        self.classes: list[Labels] = [(), *map(tuple, inventory["classes"])]
        self.arrays[_REACH] = np.array(_LEAST_REACH, dtype=np.int64)

    @abstractmethod
    def decode(self, item: MarkedItem, candidates: list[Candidate], intent: Record) -> Record: ...

    def learn_reach(self, items: Sequence[MarkedItem]) -> None:
        extents = [touched(item.passage.units, mark.start, mark.end) for item in items for mark in item.source.marks]
        self.arrays[_REACH].fill(max([_LEAST_REACH, *(2 * (last - first + 1) for first, last in extents)]))

    def spans(self, batch: Sequence[MarkedItem]) -> tuple[Indices, Spans]:
        """List every span within reach: its row, first unit and last unit, and what the network needs of it."""
        counts, blocks = [len(item.passage.units) for item in batch], []
        for row, count in enumerate(counts):
            lengths = np.arange(min(int(self.arrays[_REACH]), count))
            first, extra = np.nonzero(np.arange(count)[:, None] + lengths < count)
            blocks.append(np.column_stack([np.full_like(first, row), first, first + extra]))
        units = np.array(
            [
                (start + unit.first, start + unit.last, _cuts_word(item, unit.start), _cuts_word(item, unit.end))
                for start, item in zip(starts_of([item.passage for item in batch]), batch, strict=True)
                for unit in item.passage.units
            ],
            dtype=np.int64,
        ).reshape(-1, 4)
        extents, first_units = np.concatenate(blocks), np.cumsum([0, *counts])
        rows, firsts, lasts = extents.T
        opening, closing = units[first_units[rows] + firsts], units[first_units[rows] + lasts]
        requested = self._requested(batch)[rows] if self.inventory.get(FOLLOWS_REQUESTS) else None
        cuts = opening[:, 2] + closing[:, 3]
        shapes = None
        if self.inventory.get(READS_SHAPES):
            shapes = _shapes(extents, first_units, units[:, 2] == 0, self._capitals(batch))
        return extents, Spans(rows, opening[:, 0], closing[:, 1], lasts - firsts, cuts, requested, shapes)

    @cached_property
    def _is_uncased(self) -> bool:
        upper, lower = self.tokenizer.encode(["A", "a"]).ids
        return upper == lower

    def _capitals(self, batch: Sequence[MarkedItem]) -> Array:
        """Tell which units start with a capital, unless the encoder sees that for itself."""
        capitals = [item.source.text[unit.start].isupper() for item in batch for unit in item.passage.units]
        return np.array(capitals, dtype=bool) & self._is_uncased

    def _requested(self, batch: Sequence[MarkedItem]) -> Array:
        asked = (set(item.source.requested) for item in batch)
        return np.array([[not own.isdisjoint(slots) for slots in self.classes[1:]] for own in asked], dtype=bool)

    def empty_inputs(self, batch: Sequence[MarkedItem]) -> Inputs:
        return _some_of(self.spans(batch[:1])[1], 0, 0)

    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        found: list[list[Candidate]] = [[] for _ in batch]
        extents, spans = self.spans(batch)
        for offset in range(0, max(len(extents), 1), _SPANS_AT_ONCE):
            outputs = head(_some_of(spans, offset, _SPANS_AT_ONCE))
            for index in np.flatnonzero(outputs.spans[:, 1:].max(axis=1, initial=0) >= LEAST_PROBABILITY):
                (row, first, last), chances = extents[offset + index].tolist(), outputs.spans[index]
                found[row] += [
                    Candidate(first, last, self.classes[number], float(chances[number]), float(chances[NOTHING]))
                    for number in 1 + np.argsort(-chances[1:], kind="stable")[:_CLASSES_KEPT]
                    if chances[number] >= LEAST_PROBABILITY
                ]
        return [self.decode(*parts) for parts in zip(batch, found, self.intents(outputs, top), strict=True)], outputs


def _some_of(spans: Spans, offset: int, count: int) -> Spans:
    return Spans._make(None if part is None else part[offset : offset + count] for part in spans)


def _shapes(extents: Indices, first_units: Indices, opens_word: Array, capitals: Array) -> Array:
    """Describe each span by its words and their capitals. The last two arguments have an entry for each unit."""
    rows, firsts, lasts = extents.T
    start, end = first_units[rows], first_units[rows + 1]
    first, last = start + firsts, start + lasts
    opens_word[first_units[first_units < len(opens_word)]] = True
    words = np.cumsum(opens_word) - 1
    capital = capitals[opens_word][words]
    so_far = np.concatenate([[0], np.cumsum(capital)])
    shapes = [
        capital[first],
        capital[last],
        so_far[last + 1] - so_far[first] > last - first,  # All of its words have one.
        capital[first - 1] & (firsts > 1),  # The word before it, unless that opens the text.
        capital[np.minimum(last + 1, end - 1)] & (last + 1 < end),
        so_far[end] > so_far[start],  # Any of the text's: only then does the lack of one say something.
        words[last] == words[first],
        words[last] == words[first] + 1,
    ]
    return np.column_stack(shapes).astype(np.float32)


def _cuts_word(item: MarkedItem, position: int) -> bool:
    pair = item.source.text[max(position - 1, 0) : position + 1]
    return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())


_USAGE = "usage"
"""Its counts are in the inventory, and its values among the arrays."""
_SURE = 0.9
"""A span that is so likely a value is kept, whatever `Usage` says."""
_REPEAT_COST = 3.0
"""In log odds, of a second value for a slot that has one in a row."""
_LEAST_NOTHING = 0.01


class SlotPredictor(SpanPredictor):
    by_word = False
    marked = staticmethod(mark_slots)

    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        if _USAGE in inventory:
            self.arrays[_USAGE] = np.zeros(0, np.int64)

    def learn_usage(self, sources: Sequence[Marked], lookups: Mapping[str, Sequence[str]]) -> None:
        if any(source.marks for source in sources):
            self.inventory[_USAGE], self.arrays[_USAGE] = count_usage(sources, lookups)

    @cached_property
    def _usage(self) -> Usage | None:
        return Usage(self.inventory[_USAGE], self.arrays[_USAGE]) if _USAGE in self.inventory else None

    def learnt_labels(self) -> Collection[str] | None:
        return set(self.inventory["labels"]).union(*self.inventory["classes"])

    def decode(self, item: MarkedItem, candidates: list[Candidate], intent: Record) -> Record:
        """Choose the values that best fit the slots' usage, and then any others, the likeliest first.

        They overlap only if their slots have overlapped in training.
        """
        threshold = self.options.span_threshold
        if self.options.whole_words:
            candidates = [_in_whole_words(item, candidate) for candidate in candidates]
        chosen = self._best_by_usage(self._usage, item, candidates, intent.get("label")) if self._usage else []
        covering = {position: [one] for one in chosen for position in range(one.first, one.last + 1)}
        doubt = 0.0
        for candidate in sorted(candidates, key=lambda candidate: (candidate.nothing, -candidate.probability)):
            positions = range(candidate.first, candidate.last + 1)
            others = [other for position in positions for other in covering.get(position, ())]
            if any(self._clash(candidate, other) for other in others):
                continue
            chance = 1 - candidate.nothing
            if chance < threshold or (self._usage and not others and chance < _SURE):
                doubt = max(doubt, chance)
                continue
            chosen.append(candidate)
            for position in positions:
                covering.setdefault(position, []).append(candidate)
        units = item.passage.units
        spans = [
            (Span(slot, units[found.first].start, units[found.last].end), found.probability)
            for found in sorted(chosen)
            for slot in found.labels
        ]
        return slots_prediction(item.source.text, spans, intent, 1 - doubt)

    def _best_by_usage(
        self, usage: Usage, item: MarkedItem, candidates: list[Candidate], intent: str | None
    ) -> list[Candidate]:
        """Choose values that lie apart, for the highest sum of their log odds beyond the threshold's."""
        text, units, threshold = item.source.text, item.passage.units, self.options.span_threshold
        least, gains = math.log((threshold + _TINY) / (1 - threshold)), {}
        for one in candidates:
            evidence = usage.evidence(one.labels, text[units[one.first].start : units[one.last].end], intent)
            if (gain := math.log(one.probability / (one.nothing + _LEAST_NOTHING)) + evidence - least) > 0:
                gains[one] = gain
        total, chosen = _best_apart(gains)
        strongest = {one.labels: one for one in sorted(chosen, key=gains.__getitem__)}
        repeats = {one for one in chosen if one != strongest[one.labels] and usage.is_single(one.labels)}
        if not repeats:
            return chosen
        other_total, others = _best_apart({one: gain for one, gain in gains.items() if one not in repeats})
        return others if other_total > total - _REPEAT_COST * len(repeats) else chosen

    def _clash(self, one: Candidate, other: Candidate) -> bool:
        if (one.first, one.last) == (other.first, other.last):
            return True
        return any([a, b] not in self.inventory["overlapping"] for a in one.labels for b in other.labels)


def _best_apart(gains: Mapping[Candidate, float]) -> tuple[float, list[Candidate]]:
    """Find the highest total gain of candidates that do not overlap, and those, by weighted interval scheduling."""
    ordered = sorted(gains, key=lambda candidate: candidate.last)
    lasts = [candidate.last for candidate in ordered]
    before, totals = [bisect_left(lasts, candidate.first) for candidate in ordered], [0.0]
    for candidate, count in zip(ordered, before, strict=True):
        totals.append(max(totals[-1], totals[count] + gains[candidate]))
    chosen, count = [], len(ordered)
    while count:
        count -= 1
        if totals[count + 1] > totals[count]:
            chosen.append(ordered[count])
            count = before[count]
    return totals[-1], chosen


def _in_whole_words(item: MarkedItem, candidate: Candidate) -> Candidate:
    """Widen a span to whole words.

    A head that has trained on short English words stops halfway through the long ones of other languages.
    """
    units = item.passage.units
    start, end = to_whole_words(item.source.text, units[candidate.first].start, units[candidate.last].end)
    first, last = touched(units, start, end)
    return candidate._replace(first=first, last=last)


def slots_prediction(text: str, spans: Iterable[tuple[Span, float]], intent: Record, rest_confidence: float) -> Record:
    """Write the record.

    Its confidence is that of its least certain part: a span, the intent, or leaving the rest unmarked.
    """
    records = [
        {**span._asdict(), "text": text[span.start : span.end], "confidence": round(probability, 6)}
        for span, probability in spans
    ]
    confidence = min([round(rest_confidence, 6), *(record["confidence"] for record in records)])
    prediction = {"spans": records, "confidence": confidence}
    return with_intent(prediction, intent) if intent else prediction


def with_intent(prediction: Record, intent: Record) -> Record:
    """Add the prediction of an intent to one of spans."""
    confidence = min(prediction["confidence"], intent["confidence"])
    return {"spans": prediction["spans"], **intent, "confidence": confidence, LABEL_CONFIDENCE: intent["confidence"]}


BRACKET_BONUS = "bracket_bonus"
"""In the inventory, since the option may have been the one for small data."""
_ROOTS_TRIED = 3
_TINY = 1e-9


class TreePredictor(SpanPredictor):
    by_word = True
    marked = staticmethod(mark_tree)

    @cached_property
    def _grammar(self) -> "Grammar":
        depth = min(self.inventory["depth"] + 2, MAX_DEPTH - 1)
        allowed = {(parent, child) for parent, child in self.inventory["children"]}
        return Grammar(allowed, depth, self.inventory.get(BRACKET_BONUS, 0.0))

    def intents(self, outputs: Outputs, top: int) -> list[Record]:
        return super().intents(outputs, _ROOTS_TRIED)

    def decode(self, item: MarkedItem, candidates: list[Candidate], intent: Record) -> Record:
        roots = {entry["label"]: entry["score"] for entry in intent["ranking"]}
        tree, confidence = self._grammar.best_tree(tuple(item.source.text.split()), roots, candidates)
        return {"parse": str(tree), "confidence": round(confidence, 6)}


Placed = tuple[tuple[Candidate, int], ...]
"""Candidates in the order in which they open, each with the depth of its outermost bracket."""


class Grammar:
    """A bracket may stand directly inside another only if it did so in training."""

    def __init__(self, allowed: set[tuple[str, str]], depth: int, bonus: float = 0.0) -> None:
        self._allowed, self._depth = allowed, depth
        self._bonus = bonus
        """A bracket whose edges are in doubt has its probability split among spans, and a long one among more."""

    def best_tree(self, words: tuple[str, ...], roots: dict[str, float], found: list[Candidate]) -> tuple[Tree, float]:
        """Build the likeliest tree, and give the probability of its least certain bracket."""
        ending: dict[int, list[Candidate]] = {}
        for candidate in found:
            ending.setdefault(candidate.last, []).append(candidate)

        @cache
        def fill(parent: str, first: int, last: int, depth: int) -> tuple[float, Placed]:
            """Choose a bracket's best children by weighted interval scheduling, and fill each of them in turn."""
            best: list[tuple[float, Placed]] = [(0.0, ())]
            for position in range(first, last + 1):
                best.append(best[-1])
                for child in ending.get(position, ()):
                    below = depth + len(child.labels)
                    # A child as wide as its parent is part of the parent's own class, except under the root.
                    is_same = (child.first, child.last) == (first, last) and depth > 1
                    fits = child.first >= first and below - 1 <= self._depth and not is_same
                    if not fits or (parent, child.labels[0]) not in self._allowed:
                        continue
                    earlier_gain, earlier = best[child.first - first]
                    inner_gain, inner = fill(child.labels[-1], child.first, child.last, below)
                    gain = earlier_gain + inner_gain + math.log(child.probability / (child.nothing + _TINY))
                    gain += self._bonus * math.sqrt(child.last - child.first + 1)
                    if gain > best[-1][0]:
                        best[-1] = gain, (*earlier, (child, depth), *inner)
            return best[-1]

        root = max(roots, key=lambda label: math.log(roots[label] + _TINY) + fill(label, 0, len(words) - 1, 1)[0])
        placed = fill(root, 0, len(words) - 1, 1)[1]
        brackets = [
            Bracket(label, child.first, child.last + 1, depth + level)
            for child, depth in placed
            for level, label in enumerate(child.labels)
        ]
        confidence = min([roots[root], *(child.probability for child, _ in placed)])
        return Tree(words, (Bracket(root, 0, len(words), 0), *brackets)), confidence
