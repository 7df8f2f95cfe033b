"""From a question for each slot to the slots' values: the wording, the layout of the reading, and the choice.

The lowest layer reads each question and each text alone. In the others a text's tokens attend to a question's, but not
the other way round. So one copy of a question serves many texts, which halves the work and cost nothing in trials.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dialoglue.models.context import question_in
from dialoglue.models.encoder.decoding.base import Array, Outputs
from dialoglue.models.encoder.decoding.marking import Head, Marked, MarkedItem
from dialoglue.models.encoder.decoding.spans import LEAST_PROBABILITY, Candidate, SlotPredictor, Spans
from dialoglue.models.encoder.packing import Indices, pack
from dialoglue.models.encoder.passages import Unit, plan_windows, starts_of, tokenise, touched
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.types import Example, Record
from dialoglue.types.example import plain_words
from dialoglue.types.spans import token_offsets

ASKED_SLOTS = "asked_slots"
"""In a row's context: the only slots to ask about."""
WORDING = "What is the {name}, {description}?"
_STAND_IN = "What is the value of the slot that is asked about?"
"""Stands before a text in the lowest layer, where the encoder has learnt to expect a question."""
_DESCRIPTION_WORDS, _SYSTEM_WORDS = 24, 16
_STRETCH_TOKENS, _TOKENS_A_QUESTION, _QUESTIONS_AT_ONCE = 96, 160, 16
_IF_REQUESTED = 3.0
"""Added to the log odds of the answers for a slot that the system has asked for."""
_IF_EXAMPLE = 9.0
"""The same for a span that the slot's description gives as an example."""
_DAMPING, _NEW_SLOT = 0.5, 3.0
"""The encoder is far surer of some questions than of others, and too doubtful of all new ones. So a share of a
question's log odds of having any answer is taken off its answers', and then the second number is added."""


class Asking(NamedTuple):
    """The inputs of one call to the network."""

    places: Array
    """Of the stretches' tokens, among the batch's states."""
    first: Array
    """Each span's first token, among those `places`."""
    last: Array
    sources: Array
    """A grid of the tokens to read, numbered through the passages' first ones, the `places` and the questions'."""
    questions: Array
    """For each cell, the number of the question that it is of or attends to. -1 for padding."""
    texts: Array
    """For each cell, a number that tells its stretch from the others of that question. 0 for the question's own."""


class Stretch(NamedTuple):
    """A text, or a window of a long one, with the spans that are scored in it."""

    row: int
    places: Indices
    """Of its tokens among the batch's states, with the one before and the one after."""
    spans: Indices
    """Their numbers in the batch."""
    first: Indices
    """Each one's first token, among the `places`."""
    last: Indices


class Question(NamedTuple):
    slot: str
    tokens: range
    """Among those of all the questions."""
    stretches: Sequence[int]
    """The numbers of those that it is put to."""


@dataclass(frozen=True)
class AskedItem(MarkedItem):
    slots: Collection[str] | None = field(default=None, kw_only=True)
    """Those to ask about, if not all."""


def stretches_of(batch: Sequence[MarkedItem], spans: Spans) -> Iterator[Stretch]:
    """Cut the texts into overlapping stretches. A span goes to the one in which its first token has most context."""
    for row, (item, origin) in enumerate(zip(batch, starts_of([item.passage for item in batch]), strict=True)):
        length = len(item.passage.ids)
        for start, keep_from, keep_to in plan_windows(length, _STRETCH_TOKENS):
            places = origin + np.arange(start - 1, min(start + _STRETCH_TOKENS, length) + 1)
            own = np.arange(*np.searchsorted(spans.first, [origin + keep_from, origin + keep_to]))
            if len(own := own[spans.last[own] < places[-1]]):
                yield Stretch(row, places, own, spans.first[own] - places[0], spans.last[own] - places[0])


def token_ranges(sequences: Sequence[Ids]) -> list[range]:
    """Give the places of each sequence's tokens, when all stand end to end."""
    return [range(end - len(ids), end) for ids, end in zip(sequences, accumulate(map(len, sequences)), strict=True)]


class Reader:
    """Lays out questions and stretches for the network, and makes the spans' scores of what that gives."""

    def __init__(
        self, batch: Sequence[MarkedItem], stretches: Sequence[Stretch], questions: Sequence[Question]
    ) -> None:
        self._batch, self._stretches, self._questions = batch, stretches, questions
        starts = [0, *accumulate(len(stretch.places) for stretch in stretches)]
        # A stretch opens with its passage's first token, whose logits stand for no answer.
        tokens = [
            np.array([stretch.row, *range(len(batch) + start + 1, len(batch) + end)])
            for stretch, start, end in zip(stretches, starts, starts[1:], strict=False)
        ]
        # A block is a question followed by its stretches. Blocks are packed into rows as sequences are.
        blocks = [
            [len(batch) + starts[-1] + np.array(one.tokens), *(tokens[number] for number in one.stretches)]
            for one in questions
        ]
        layout = pack([sum(map(len, parts)) for parts in blocks])
        texts = np.concatenate([np.repeat(np.arange(len(parts)), list(map(len, parts))) for parts in blocks])
        # The cell at which each stretch of each block opens.
        self._openings = layout.cells[(np.diff(texts, prepend=0) != 0) & (texts > 0)].tolist()
        self.inputs = Asking(
            places=np.concatenate([stretch.places for stretch in stretches]),
            first=np.concatenate([start + stretch.first for start, stretch in zip(starts, stretches, strict=False)]),
            last=np.concatenate([start + stretch.last for start, stretch in zip(starts, stretches, strict=False)]),
            sources=layout.fill(np.concatenate([part for parts in blocks for part in parts]), 0),
            questions=layout.fill(layout.owners, -1),
            texts=layout.fill(texts, 0),
        )

    def answers(self, logits: Array) -> Iterator[tuple[int, str, Array]]:
        """Yield a stretch's number, a slot, and each span's log odds against no answer. Torch's or NumPy's."""
        pairs = [(number, one.slot) for one in self._questions for number in one.stretches]
        for (number, slot), opening in zip(pairs, self._openings, strict=True):
            stretch = self._stretches[number]
            own = logits[opening : opening + len(stretch.places)] - logits[opening]
            is_requested = slot in self._batch[stretch.row].source.requested
            yield number, slot, own[stretch.first, 0] + own[stretch.last, 1] + _IF_REQUESTED * is_requested


class QuestionPredictor(SlotPredictor):
    @cached_property
    def questions(self) -> list[Ids]:
        """Word the question for each slot of the inventory."""
        return [self.question(slot, WORDING) for slot in self.inventory["descriptions"]]

    def question(self, slot: str, wording: str) -> Ids:
        """Word a slot's question, with the start of its description's first sentence."""
        name, tokenizer = self.slot_in_words(slot) or slot, self.tokenizer
        sentence = re.split(r"(?<=[a-z]{3})[.?!]\s+(?=[A-Z])", self.inventory["descriptions"].get(slot, ""))[0]
        words = " ".join(sentence.split()[:_DESCRIPTION_WORDS]).rstrip(".?!")
        description = words if words[:2].isupper() else words[:1].lower() + words[1:]
        text = wording.format(name=name, description=description) if description else f"What is the {name}?"
        return tokenizer.opening + tokenizer.encode([text]).ids[0][: tokenizer.window // 2] + tokenizer.between

    def items(self, examples: Sequence[Example]) -> list[MarkedItem]:
        pairs = zip(examples, super().items(examples), strict=True)
        return [AskedItem(item.source, item.passage, slots=row.context.get(ASKED_SLOTS)) for row, item in pairs]

    def tokenised(self, sources: Sequence[Marked]) -> list[MarkedItem]:
        """Make passages that start with what the system asked, and whose units are the words of the text alone."""
        asked = (question_in(source.system).split()[-_SYSTEM_WORDS:] if source.system else [] for source in sources)
        leads = [" ".join(["", *words, ""]) for words in asked]
        texts = [lead + source.text for lead, source in zip(leads, sources, strict=True)]
        passages = tokenise(self.tokenizer, texts, [_STAND_IN] * len(texts), by_word=False)
        return [
            MarkedItem(source, replace(passage, units=_words(source.text, passage.units, len(lead))))
            for source, passage, lead in zip(sources, passages, leads, strict=True)
        ]

    def warnings(self, examples: Sequence[Example], items: Sequence[MarkedItem]) -> list[str]:
        """Give none, since requested slots take no room in a passage."""
        return []

    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        extents, spans = self.spans(batch)
        found: list[list[Candidate]] = [[] for _ in batch]
        for group in _groups(stretches_of(batch, spans)):
            questions = self._questions_for([batch[stretch.row] for stretch in group])
            ends = np.cumsum([len(stretch.spans) for stretch in group])
            for offset in range(0, len(questions), _QUESTIONS_AT_ONCE):
                reader = Reader(batch, group, questions[offset : offset + _QUESTIONS_AT_ONCE])
                outputs = head(reader.inputs)
                is_value = np.split(outputs.spans, ends)
                for number, slot, scores in reader.answers(outputs.tags):
                    stretch = group[number]
                    is_example = self._are_examples(slot, batch[stretch.row], extents[stretch.spans])
                    chances = _chances(scores, is_value[number] + _IF_EXAMPLE * is_example)
                    kept = chances >= LEAST_PROBABILITY
                    own = zip(extents[stretch.spans[kept]].tolist(), chances[kept].tolist(), strict=True)
                    found[stretch.row] += [Candidate(i, j, (slot,), chance, 1 - chance) for (_, i, j), chance in own]
        return [self.decode(item, own, {}) for item, own in zip(batch, found, strict=True)], Outputs()

    def _are_examples(self, slot: str, item: MarkedItem, extents: Indices) -> Array:
        if not (examples := set(map(plain_words, example_values(self.inventory["descriptions"][slot])))):
            return 0
        text, units = item.source.text, item.passage.units
        return np.array([plain_words(text[units[i].start : units[j].end]) in examples for _, i, j in extents.tolist()])

    def _questions_for(self, items: Sequence[MarkedItem]) -> list[Question]:
        """List the questions for the stretches of these items."""
        wanted, questions = [item.slots if isinstance(item, AskedItem) else None for item in items], []
        for slot, tokens in zip(self.inventory["descriptions"], token_ranges(self.questions), strict=True):
            if stretches := [number for number, slots in enumerate(wanted) if slots is None or slot in slots]:
                questions.append(Question(slot, tokens, stretches))
        return questions


def example_values(description: str) -> list[str]:
    """Find the values that a description gives after "such as" or "e.g."."""
    given = re.split(r"such as|e\.g\.", description, maxsplit=1)[1:]
    return [value.strip(" .()'\"") for listed in given for value in re.split(r",| or ", listed)]


def _words(text: str, tokens: Sequence[Unit], shift: int) -> list[Unit]:
    """Make a unit of each word, number and sign, and one of those in a single token, such as 's.

    The tokens' offsets are `shift` characters further on.
    """
    units: list[Unit] = []
    for start, end in token_offsets(text):
        first, last = touched(tokens, start + shift, end + shift)
        if first > last:
            continue
        if units and units[-1].last == tokens[last].last:
            units[-1] = units[-1]._replace(end=end)
        else:
            units.append(Unit(start, end, tokens[first].first, tokens[last].last))
    return units


def _groups(stretches: Iterator[Stretch]) -> list[list[Stretch]]:
    """Group the stretches that share one copy of each question."""
    groups: list[list[Stretch]] = []
    room = 0
    for stretch in stretches:
        if len(stretch.places) > room:
            groups.append([])
            room = _TOKENS_A_QUESTION
        groups[-1].append(stretch)
        room -= len(stretch.places)
    return groups


def _chances(scores: Array, prior: Array) -> Array:
    """Make probabilities of a question's scores for the spans. `prior` is what else speaks for each."""
    scores = scores.astype(np.float64)
    odds = scores - _DAMPING * np.logaddexp.reduce(scores) + prior + _NEW_SLOT
    return np.exp(-np.logaddexp(0, -odds))
