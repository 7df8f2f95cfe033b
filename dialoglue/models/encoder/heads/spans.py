"""The heads that classify every span of a text, for slots and for trees. Spans can thus overlap and nest."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import permutations
from random import Random
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu, pad

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Outputs, in_words
from dialoglue.models.encoder.decoding.marking import (
    FOLLOWS_REQUESTS,
    Labels,
    Marked,
    MarkedItem,
    mark_slots,
    mark_tree,
)
from dialoglue.models.encoder.decoding.spans import (
    BRACKET_BONUS,
    NOTHING,
    READS_SHAPES,
    SHAPES,
    SlotPredictor,
    SpanPredictor,
    Spans,
)
from dialoglue.models.encoder.hardware import is_cuda
from dialoglue.models.encoder.heads.base import Reading, StepOutputs, layer_rows
from dialoglue.models.encoder.heads.marking import IGNORED, MarkingNetwork
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.passages import touched
from dialoglue.models.encoder.training.dropout import Dropout
from dialoglue.models.encoder.training.splicing import Splicer
from dialoglue.models.encoder.training.variation import lower_cased, shuffle_parts
from dialoglue.types import Example, Record, Schema
from dialoglue.types.trees import Tree

_BLOCK = 128


def span_sums(rows: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Sum the rows from each `first` to its `last`, as differences of running sums.

    CUDA's `cumsum` adds floats in any order. Its batches are also so long that single precision would lose a span.
    """
    sums = _by_products(rows.double()) if is_cuda(rows.device) else pad(rows.cumsum(0), (0, 0, 1, 0))
    return (sums.index_select(0, last + 1) - sums.index_select(0, first)).float()


def span_vectors(roles: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Add up what a span's tokens give it. A token has five vectors: before, first in, inside, last in and after it."""
    before, opening, inner, closing, after = (role.contiguous() for role in roles.float().chunk(5, dim=1))
    return (
        before.index_select(0, first - 1)
        + opening.index_select(0, first)
        + span_sums(inner, first, last) / (last - first + 1)[:, None]
        + closing.index_select(0, last)
        + after.index_select(0, last + 1)
    )


def _by_products(rows: Tensor) -> Tensor:
    """Row i is the sum of those before i: within each block by a triangular matrix, and so again over the blocks."""
    count = len(rows) // _BLOCK + 1
    blocks = pad(rows, (0, 0, 0, count * _BLOCK - len(rows))).unflatten(0, (count, _BLOCK))
    sums = rows.new_ones(_BLOCK, _BLOCK).tril(-1) @ blocks
    if count > 1:
        sums = sums + _by_products(blocks[:-1].sum(1))[:, None]
    return sums.flatten(0, 1)[: len(rows) + 1]


HIDDEN = 192
_LENGTHS_TOLD_APART = 16
_SHAPE_SCALE = 4.0
"""So that the shapes' weights, which start at zero, count within a few dozen steps."""
_LOWER_CASE_SHARE = 0.25
RARE = -4.0
"""At the start, about one span in fifty is given a label, and far fewer of those that cut a word."""


def zero_layer(outputs: int) -> nn.Linear:
    """Make a layer on a span's vector that adds nothing at the start."""
    layer = nn.Linear(HIDDEN, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class SpanScorer(MarkingNetwork):
    """Each class is a set of labels seen together on one span."""

    predictor: SpanPredictor
    parts: Tensor

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.classes: list[Labels] = self.predictor.classes
        self._numbers = {self.class_key(labels): number for number, labels in enumerate(self.classes)}
        self.dropout = Dropout(options.dropout)
        self.token_roles = nn.Linear(backbone.width, 5 * HIDDEN)
        self.sentence = nn.Linear(backbone.vector_width, HIDDEN)
        self.length = nn.Parameter(torch.zeros(_LENGTHS_TOLD_APART, HIDDEN))
        if inventory.get(READS_SHAPES):
            self.shapes = nn.Parameter(torch.zeros(SHAPES, HIDDEN))
        self.norm = nn.LayerNorm(HIDDEN)
        self.word_cut = nn.Parameter(torch.tensor(3.0))
        self.add_outputs()

    def add_outputs(self) -> None:
        self._part_names, parts = _parts_of(self.classes)
        self.register_buffer("parts", parts, persistent=False)
        self.part_vectors = nn.Parameter(0.02 * torch.randn(len(self._part_names), HIDDEN))
        rare = RARE - math.log(len(self.classes))
        self.class_bias = nn.Parameter(torch.tensor([0.0] + [rare] * (len(self.classes) - 1)))
        if self.inventory.get(FOLLOWS_REQUESTS):
            self.if_requested = zero_layer(1)
        if self.inventory["labels"]:
            self.intents = nn.Linear(self.backbone.vector_width, len(self.inventory["labels"]))

    def class_logits(self, hidden: Tensor, spans: Spans, reading: Reading, constants: Any) -> Tensor:
        """Compute the classes' logits from the spans' hidden states."""
        logits = hidden @ constants.float().T + self.class_bias
        if spans.requested is None:
            return logits
        return logits + pad(self.if_requested(hidden) * spans.requested.float(), (1, 0))

    def constants(self) -> Any:
        return self.parts @ self.part_vectors

    def constants_for(self, batch: Sequence[MarkedItem]) -> Any:
        """Compute the constants of one training step."""
        return self.constants()

    def intent_logits(self, pooled: Tensor, constants: Any) -> Tensor:
        return self.intents(pooled)

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        by_class = {"part_vectors": self._part_names, "class_bias": list(self._numbers)}
        return {**by_class, **layer_rows("intents", self.inventory["labels"])}

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        """Pass on the classes that the new schema shares, since a few rows seldom show them all."""
        known, own = {*schema.labels, *schema.slots}, {self.class_key(tuple(c)) for c in inventory["classes"]}
        shared = [list(c) for c in self.classes[1:] if known.issuperset(c) and self.class_key(c) not in own]
        return train, inventory | {"classes": sorted(inventory["classes"] + shared)}

    @staticmethod
    def class_key(labels: Labels) -> Labels:
        """Label tuples with one key are one class."""
        return labels

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        sources = [cls.marked(example) for example in train]
        classes: dict[Labels, Labels] = {}
        for labels, _ in Counter(mark.labels for source in sources for mark in source.marks).most_common():
            classes.setdefault(cls.class_key(labels), labels)
        return {
            "labels": sorted({source.label for source in sources if source.label is not None}),
            "classes": [list(labels) for labels in sorted(classes.values())],
        }

    def initialise(self, items: Sequence[MarkedItem]) -> None:
        self.predictor.learn_reach(items)

    def reading_step(self, batch: Sequence[MarkedItem], reading: Reading) -> StepOutputs:
        (extents, spans), constants = self.predictor.spans(batch), self.constants_for(batch)
        gold = {
            (row, *touched(item.passage.units, mark.start, mark.end)): self._numbers[self.class_key(mark.labels)]
            for row, item in enumerate(batch)
            for mark in item.source.marks
        }
        unmarked = [IGNORED if item.source.is_wording else NOTHING for item in batch]
        targets = self.backbone.tensor([gold.get(tuple(extent), unmarked[extent[0]]) for extent in extents.tolist()])
        vectors, logits = self._scored_spans(reading, self.on_device(spans), constants)
        total = cross_entropy(logits, targets, reduction="sum")
        if self.inventory["labels"]:
            total = total + self.intent_loss(self.intent_logits(self.dropout(reading.pooled), constants), batch)
        return StepOutputs(total / len(batch), logits, targets, vectors)

    def outputs(self, reading: Reading, inputs: Spans | None, constants: Any) -> Outputs:
        return (
            super()
            .outputs(reading, inputs, constants)
            ._replace(
                intents=self.intent_logits(reading.pooled, constants) if self.inventory["labels"] else None,
                spans=None if inputs is None else self._scored_spans(reading, inputs, constants)[1].softmax(1),
            )
        )

    def _scored_spans(self, reading: Reading, spans: Spans, constants: Any) -> tuple[Tensor, Tensor]:
        """Compute each span's vector, and its logits."""
        hidden = (
            span_vectors(self.token_roles(self.dropout(reading.states)), spans.first, spans.last)
            + self.sentence(reading.pooled).float().index_select(0, spans.row)
            + self.length.index_select(0, spans.extra_units.clamp(max=_LENGTHS_TOLD_APART - 1))
        )
        with torch.autocast(hidden.device.type, enabled=False):
            if spans.shapes is not None:
                hidden = hidden + spans.shapes @ (_SHAPE_SCALE * self.shapes)
            hidden = gelu(self.norm(hidden))
            scores = self.class_logits(hidden, spans, reading, constants)
        return hidden, scores + pad((self.word_cut * spans.cuts)[:, None], (0, len(self.classes) - 1))


def _parts_of(classes: Sequence[Labels]) -> tuple[list[Labels], Tensor]:
    """Find the parts that each class is the sum of: itself, its labels, and their words.

    A rare class thus borrows from similar ones.
    """
    members = [
        {("class", *labels), *(("label", label) for label in labels)}
        | {("word", word) for label in labels for word in in_words(label).split()}
        for labels in classes
    ]
    parts = sorted(set().union(*members))
    matrix = torch.tensor([[float(part in own) for part in parts] for own in members])
    return parts, nn.functional.normalize(matrix, dim=1)


class SlotFiller(SpanScorer):
    predictor: SlotPredictor
    _splicer: Splicer
    marked = staticmethod(mark_slots)

    @staticmethod
    def class_key(labels: Labels) -> Labels:
        return tuple(sorted(labels))

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        overlapping = {
            (one.slot, other.slot)
            for example in train
            for one, other in permutations(example.target.spans, 2)
            if one.slot != other.slot and one.start < other.end and other.start < one.end
        }
        return super().inventory_of(train, schema) | {
            "overlapping": [list(pair) for pair in sorted(overlapping)],
            READS_SHAPES: True,
            FOLLOWS_REQUESTS: schema.kind == "slots" and any(row.context.get("requested") for row in train),
        }

    def training_items(self, examples: Sequence[Example]) -> list[MarkedItem]:
        items = super().training_items(examples)
        self._splicer = Splicer([item.source for item in items])
        return items

    def initialise(self, items: Sequence[MarkedItem]) -> None:
        super().initialise(items)
        self.predictor.learn_usage([item.source for item in items if not item.source.is_wording], self.lookups)

    def varied(self, source: Marked, random: Random) -> Marked:
        """Also splice rows, shuffle their parts as other languages do, and drop capitals as many users do."""
        options = self.options
        # Labels that a row can have several of may rest on any of its words.
        if options.value_swap and options.kind == "slots":
            source = self._splicer.varied(source, random)
            if source.label is None:
                source = self._values.with_other_words(source, options.value_swap / 2, random)
        if random.random() < options.shuffle_rate:
            source = shuffle_parts(source, random)
        source = super().varied(source, random)
        return lower_cased(source) if random.random() < _LOWER_CASE_SHARE else source


class TreeParser(SpanScorer):
    marked = staticmethod(mark_tree)

    def initialise(self, items: Sequence[MarkedItem]) -> None:
        super().initialise(items)
        self.inventory[BRACKET_BONUS] = self.options.bracket_bonus

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return super().inventory_of(train, schema) | {
            "children": [list(pair) for pair in sorted({pair for row in train for pair in _parent_child(row.target)})],
            "depth": max(bracket.depth for row in train for bracket in row.target.brackets),
        }

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        children = sorted({*map(tuple, inventory["children"]), *map(tuple, self.inventory["children"])})
        grammar = {"children": list(map(list, children)), "depth": max(inventory["depth"], self.inventory["depth"])}
        return super().hand_over(train, inventory | grammar, schema)


def _parent_child(tree: Tree) -> Iterator[tuple[str, str]]:
    path: list[str] = []
    for bracket in tree.brackets:
        path[bracket.depth :] = [bracket.label]
        if bracket.depth:
            yield path[-2], bracket.label
