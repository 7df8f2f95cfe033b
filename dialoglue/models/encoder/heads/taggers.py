"""The paper's heads: a linear layer on each token, and one on the pooled output where there is an intent."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Inputs, Outputs
from dialoglue.models.encoder.decoding.marking import Marked, MarkedItem, mark_slots, mark_tree
from dialoglue.models.encoder.decoding.tags import TagPredictor
from dialoglue.models.encoder.heads.base import Reading, StepOutputs, layer_rows
from dialoglue.models.encoder.heads.marking import IGNORED, MarkingNetwork
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.passages import starts_of
from dialoglue.models.encoder.training.dropout import Dropout
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.spans import Span, spans_to_tags, word_offsets
from dialoglue.types.trees import WordTag


class Tagger(MarkingNetwork):
    predictor: TagPredictor

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.tags = self.predictor.tags
        self._numbers = {tag: number for number, tag in enumerate(self.tags)}
        self.dropout = Dropout(options.dropout)
        self.output = nn.Linear(backbone.width, len(self.tags))
        self.intents = nn.Linear(backbone.vector_width, len(inventory["labels"])) if inventory["labels"] else None

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return layer_rows("output", self.tags) | layer_rows("intents", self.inventory["labels"])

    @abstractmethod
    def gold_tags(self, item: MarkedItem) -> Sequence[tuple[Hashable, Hashable]]:
        """Give, for each unit, the tag of its first token and that of any others."""

    def reading_step(self, batch: Sequence[MarkedItem], reading: Reading) -> StepOutputs:
        targets = np.full(len(reading.states), IGNORED)
        for start, item in zip(starts_of([item.passage for item in batch]), batch, strict=True):
            if item.source.is_wording:
                continue
            for unit, (first, later) in zip(item.passage.units, self.gold_tags(item), strict=True):
                targets[start + unit.first : start + unit.last + 1] = self._numbers[later]
                targets[start + unit.first] = self._numbers[first]
        logits = self.output(self.dropout(reading.states)).float()
        labels = self.backbone.tensor(targets)
        loss = cross_entropy(logits, labels, reduction="sum") / max((targets != IGNORED).sum(), 1)
        if (intents := self._intent_logits(reading)) is not None:
            loss = loss + self.intent_loss(intents, batch) / len(batch)
        return StepOutputs(loss, logits, labels, reading.states)

    def outputs(self, reading: Reading, inputs: Inputs, constants: Any) -> Outputs:
        tags = self.output(reading.states).float().softmax(1)
        return super().outputs(reading, inputs, constants)._replace(tags=tags, intents=self._intent_logits(reading))

    def _intent_logits(self, reading: Reading) -> Tensor | None:
        if self.intents is None:
            return None
        return self.intents(self.dropout(reading.linear_input(self.backbone))).float()


class SlotTagger(Tagger):
    marked = staticmethod(mark_slots)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return {
            "labels": sorted({row.target.label for row in train} - {None}),
            "slots": sorted({span.slot for row in train for span in row.target.spans}),
        }

    def training_warnings(self, examples: Sequence[Example], items: Sequence[MarkedItem]) -> list[str]:
        warnings = []
        if overlapping := [row.id for row in examples if _overlap(row.target.spans)]:
            warnings.append(
                f"A tagger gives a token one slot, so it learns only the later of the overlapping spans in "
                f"{counted(len(overlapping), 'training row')}: {first_few(overlapping)}."
            )
        return warnings + super().training_warnings(examples, items)

    def gold_tags(self, item: MarkedItem) -> list[tuple[str, str]]:
        spans = [Span(slot, mark.start, mark.end) for mark in item.source.marks for slot in mark.labels]
        return [(tag, tag.replace("B-", "I-", tag.startswith("B-"))) for tag in spans_to_tags(spans, item.offsets)]


class TreeTagger(Tagger):
    marked = staticmethod(mark_tree)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        paths = {tag.path for row in train for tag in _word_tags(mark_tree(row))} - {()}
        return {"labels": sorted({row.target.root for row in train}), "paths": [list(path) for path in sorted(paths)]}

    def gold_tags(self, item: MarkedItem) -> list[tuple[WordTag, WordTag]]:
        return [(tag, tag._replace(opens=False)) for tag in _word_tags(item.source)]


def _overlap(spans: Sequence[Span]) -> bool:
    ordered = sorted(set(spans), key=lambda span: span.start)
    return any(later.start < earlier.end for earlier, later in pairwise(ordered))


def _word_tags(source: Marked) -> list[WordTag]:
    tags = []
    for start, _ in word_offsets(source.text):
        around = [mark for mark in source.marks if mark.start <= start < mark.end]
        path = tuple(label for mark in around for label in mark.labels)
        tags.append(WordTag(any(mark.start == start for mark in around), path))
    return tags
