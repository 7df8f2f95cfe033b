"""What the heads that label spans of text share when they predict."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

from dialoglue.models.encoder.decoding.base import Engine, Inputs, Outputs, Predictor, in_words
from dialoglue.models.encoder.passages import Passage, tokenise
from dialoglue.models.estimator import rank_labels
from dialoglue.models.wordings import IS_WORDING
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example, Record
from dialoglue.types.spans import Offsets, word_offsets

Labels = tuple[str, ...]


class Mark(NamedTuple):
    start: int
    end: int
    labels: Labels
    """All the labels of exactly this span: several slots, or brackets that directly hold one another."""


@dataclass(frozen=True)
class Marked:
    text: str
    requested: tuple[str, ...] = ()
    label: str | None = None
    marks: tuple[Mark, ...] = ()
    system: str = field(default="", kw_only=True)
    """The turn before the text. The encoder reads it, and no mark is ever in it."""
    is_wording: bool = field(default=False, kw_only=True)
    """Whether it is an intent's name or description, whose lack of marks teaches nothing."""

    def standalone_marks(self) -> list[Mark]:
        """Find the marks whose text can be replaced: every other mark lies apart from them or holds them whole."""
        return [
            mark
            for mark in self.marks
            if mark.start < mark.end
            and all(
                other.end <= mark.start
                or mark.end <= other.start
                or (other.start <= mark.start and mark.end <= other.end)
                for other in self.marks
            )
        ]


def mark_slots(example: Example) -> Marked:
    requested = tuple(example.context.get("requested", ()))
    if example.target is None:
        return Marked(example.text, requested)
    marks = _merged([(start, end, slot) for slot, start, end in dict.fromkeys(example.target.spans)])
    return Marked(example.text, requested, example.target.label, marks, is_wording=IS_WORDING in example.context)


def mark_tree(example: Example) -> Marked:
    if example.target is None:
        return Marked(example.text)
    words = word_offsets(example.text)
    spans = [
        (words[start][0], words[end - 1][1], label) if start < end else (0, 0, label)
        for label, start, end, _ in example.target.brackets[1:]
    ]
    return Marked(example.text, (), example.target.root, _merged(spans))


def _merged(spans: Sequence[tuple[int, int, str]]) -> tuple[Mark, ...]:
    labels: dict[tuple[int, int], Labels] = {}
    for start, end, label in spans:
        labels[start, end] = (*labels.get((start, end), ()), label)
    return tuple(Mark(start, end, names) for (start, end), names in labels.items())


FOLLOWS_REQUESTS = "follows_requests"
"""In the inventory of a head that is told which slots the system asked for."""
Head = Callable[[Inputs], Outputs]


@dataclass(frozen=True)
class MarkedItem:
    source: Marked
    passage: Passage

    def __len__(self) -> int:
        return len(self.passage.opening) + len(self.passage.ids)

    @property
    def offsets(self) -> list[Offsets]:
        return [(unit.start, unit.end) for unit in self.passage.units]


class MarkingPredictor(Predictor[MarkedItem]):
    by_word: ClassVar[bool]
    """Whether spans are made of white-space words instead of tokens."""

    @staticmethod
    @abstractmethod
    def marked(example: Example) -> Marked: ...

    @abstractmethod
    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        """Give the predictions, and outputs that have the texts' vectors."""

    def predict_batch(self, engine: Engine, batch: Sequence[MarkedItem], top: int) -> list[Record]:
        head = engine.read([item.passage for item in batch], middle=self.scope is not None)
        predictions, outputs = self.predict_with(head, batch, top)
        if self.scope and any(item.source.system for item in batch):
            outputs = self.batch_vectors(engine, batch)
        return self.with_in_scope(predictions, outputs)

    def batch_vectors(self, engine: Engine, batch: Sequence[MarkedItem]) -> Outputs:
        """Compute the vectors of the texts without the system's turn, which would make any reply look familiar."""
        if any(item.source.system for item in batch):
            batch = self.tokenised([replace(item.source, system="") for item in batch])
        return engine.read([item.passage for item in batch], middle=True)(self.empty_inputs(batch))

    def empty_inputs(self, batch: Sequence[MarkedItem]) -> Inputs:
        """Make inputs that ask the head for nothing. A packaged head needs them even for a text's vectors."""
        return None

    def intents(self, outputs: Outputs, top: int) -> list[Record]:
        """Empty records if the task has none."""
        if outputs.intents is None:
            return [{} for _ in outputs.pooled]
        return rank_labels(outputs.intents, self.inventory["labels"], top)

    def items(self, examples: Sequence[Example]) -> list[MarkedItem]:
        sources = ((self.marked(example), example.system) for example in examples)
        return self.tokenised([replace(source, system=system) if system else source for source, system in sources])

    def warnings(self, examples: Sequence[Example], items: Sequence[MarkedItem]) -> list[str]:
        half = self.tokenizer.window // 2
        cut = [row.id for row, item in zip(examples, items, strict=True) if len(item.passage.opening) > half + 1]
        if not cut:
            return []
        return [
            f"The requested slots fill half of the token limit in {counted(len(cut), 'row')}, so further requested "
            f"slots are cut off: {first_few(cut)}. To read them all, train with a higher `options['max_tokens']`."
        ]

    def slot_in_words(self, slot: str) -> str:
        """Put a slot's name in words.

        A head that follows requests across schemas leaves out a numbered service such as Buses_1.
        """
        return in_words(re.sub(r"^[A-Za-z]+_\d+-", "", slot) if self.inventory.get(FOLLOWS_REQUESTS) else slot)

    def tokenised(self, sources: Sequence[Marked]) -> list[MarkedItem]:
        contexts = [", ".join(map(self.slot_in_words, source.requested)) for source in sources]
        texts, systems = [source.text for source in sources], [source.system for source in sources]
        passages = tokenise(self.tokenizer, texts, contexts, by_word=self.by_word, systems=systems)
        return [MarkedItem(source, passage) for source, passage in zip(sources, passages, strict=True)]
