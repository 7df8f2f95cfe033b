"""What the heads that label spans of text share in training: varied rows, alignment to tokens, and the joint intent."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

from dialoglue.models.encoder.decoding.base import Inputs, Outputs
from dialoglue.models.encoder.decoding.marking import Marked, MarkedItem, MarkingPredictor
from dialoglue.models.encoder.heads.base import PortableNetwork, Reading, StepOutputs, read
from dialoglue.models.encoder.passages import touched
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.training.invention import nearest_tokens
from dialoglue.models.encoder.training.variation import ValueSwapper, misspell
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example

IGNORED = -100
"""The target that cross-entropy skips."""
_SYSTEM_DROPPED, _SYSTEM_ADDED = 0.15, 0.5
"""The chances that a training row loses the system's turn, and that one without any gets another row's."""


class MarkingNetwork(PortableNetwork[MarkedItem]):
    predictor: MarkingPredictor
    _systems: Sequence[str] = ()
    _values: ValueSwapper

    @staticmethod
    @abstractmethod
    def marked(example: Example) -> Marked: ...

    @abstractmethod
    def reading_step(self, batch: Sequence[MarkedItem], reading: Reading) -> StepOutputs: ...

    def step(self, batch: Sequence[MarkedItem], random: Random) -> StepOutputs:
        batch = self.augmented(self._after_other_turns(batch, random), random)
        return self.reading_step(batch, read(self.backbone, [item.passage for item in batch]))

    def outputs(self, reading: Reading, inputs: Inputs, constants: Any) -> Outputs:
        return Outputs(reading.pooled, reading.middle_means)

    def training_items(self, examples: Sequence[Example]) -> list[MarkedItem]:
        items = self.items(examples) if examples else []
        self._systems = [row.system for row in examples if row.system]
        if self.options.value_swap:
            self._values = ValueSwapper(self.backbone, [item.source for item in items], self.lookups)
        if self.options.neighbour_swap:
            self._neighbours = nearest_tokens(self.backbone, {token for item in items for token in item.passage.ids})
        return items

    def count_values(self, item: MarkedItem) -> int:
        return len(item.source.marks) + (item.source.label is not None)

    def training_warnings(self, examples: Sequence[Example], items: Sequence[MarkedItem]) -> list[str]:
        items = items[len(items) - len(examples) :]
        warnings = self.warnings(examples, items) + _misaligned(examples, items)
        if self.lookups and not self.options.value_swap:
            warnings.append(
                "The lookup lists are not trained on. "
                "To put their values into training texts, add `options={'value_swap': 0.3}`."
            )
        return warnings

    def _after_other_turns(self, batch: Sequence[MarkedItem], random: Random) -> Sequence[MarkedItem]:
        """Vary what was said before, so that a text which needs no context is right after any turn, or none."""
        if not self._systems:
            return batch

        def varied(system: str) -> str:
            if system:
                return "" if random.random() < _SYSTEM_DROPPED else system
            return random.choice(self._systems) if random.random() < _SYSTEM_ADDED else ""

        return self.predictor.tokenised([replace(item.source, system=varied(item.source.system)) for item in batch])

    def varied(self, source: Marked, random: Random) -> Marked:
        """Swap values, so that the head relies on the words around a value as well as on the value."""
        if self.options.value_swap:
            source = self._values.swapped(source, self.options.value_swap, random)
        if self.options.misspelling_rate:
            source = misspell(source, self.options.misspelling_rate, random)
        return source

    def augmented(self, batch: Sequence[MarkedItem], random: Random) -> Sequence[MarkedItem]:
        """Vary the texts, and then swap and hide tokens."""
        options, sources = self.options, [self.varied(item.source, random) for item in batch]
        if any(source is not item.source for source, item in zip(sources, batch, strict=True)):
            batch = self.predictor.tokenised(sources)
        if options.neighbour_swap:
            batch = [replace(i, passage=replace(i.passage, ids=self._swapped(i.passage.ids, random))) for i in batch]
        if options.word_dropout:
            batch = [replace(i, passage=replace(i.passage, ids=self.blanked(i.passage.ids, random))) for i in batch]
        return batch

    def _swapped(self, ids: Ids, random: Random) -> Ids:
        rate = self.options.neighbour_swap
        return [
            random.choice(self._neighbours.get(token, [token])) if random.random() < rate else token for token in ids
        ]

    def intent_loss(self, logits: Tensor, batch: Sequence[MarkedItem]) -> Tensor:
        """Sum the loss over the rows that have an intent."""
        numbers = {label: number for number, label in enumerate(self.inventory["labels"])}
        targets = self.backbone.tensor([numbers.get(item.source.label, IGNORED) for item in batch])
        return cross_entropy(logits.float(), targets, reduction="sum")


def _misaligned(examples: Sequence[Example], items: Sequence[MarkedItem]) -> list[str]:
    """Describe the training spans that do not fall on token edges."""
    outcomes = defaultdict(list)
    for example, item in zip(examples, items, strict=True):
        units = item.passage.units
        extents = [touched(units, mark.start, mark.end) for mark in item.source.marks]
        for position, (mark, (first, last)) in enumerate(zip(item.source.marks, extents, strict=True)):
            if first > last:
                outcome = "with no token in it, which cannot be learnt"
            elif (first, last) in extents[position + 1 :]:
                outcome = "on the same tokens as a later span, which is learnt instead"
            elif (units[first].start, units[last].end) != (mark.start, mark.end):
                outcome = "starting or ending inside a token, widened to whole tokens"
            else:
                continue
            outcomes[outcome].append(f"{example.id} ({mark.labels[0]} {example.text[mark.start : mark.end]!r})")
    return [
        f"{counted(len(rows), 'training span')} {outcome}: {first_few(rows, len(rows))}."
        for outcome, rows in outcomes.items()
    ]
