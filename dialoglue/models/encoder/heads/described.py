"""Slot filling by the slots' descriptions. No weight belongs to a slot, so it can fill those of any schema."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dialoglue.models.encoder.decoding.marking import FOLLOWS_REQUESTS, MarkedItem
from dialoglue.models.encoder.decoding.spans import Spans
from dialoglue.models.encoder.heads.base import Reading
from dialoglue.models.encoder.heads.spans import HIDDEN, RARE, SlotFiller, span_sums, zero_layer
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.wordings import full_wording
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import domain_of

_SCALE = 15.0
_WORDING_WEIGHT = 8.0
_MOST_DESCRIBED, _DESCRIBED_A_STEP = 64, 16
"""Of more classes than the first, a training step reads the descriptions of only the second."""
_WORDINGS_AT_ONCE = 64
_LEFT_OUT = -1e4


class _Wordings(NamedTuple):
    classes: Tensor
    """The numbers of those that the others are of, not counting that of no label."""
    slots: Tensor
    labels: Tensor
    words: Tensor
    """The embeddings of each class's wording, and then of each one's example values. Zero where it has none."""


class DescribedSlotFiller(SlotFiller):
    """First whether a span is a value at all, and then which slot's description it is closest to."""

    reads_descriptions = True
    _taught: list[int]
    """The numbers of the classes that the training rows have values of."""

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        found = super().inventory_of(train, schema)
        classes = sorted({*map(tuple, found["classes"]), *((slot,) for slot in schema.slots)})
        return found | {
            "labels": sorted({*found["labels"], *schema.labels}),
            "classes": list(map(list, classes)),
            "descriptions": dict(schema.slots),
            "intent_descriptions": dict(schema.descriptions),
            FOLLOWS_REQUESTS: True,
        }

    def add_outputs(self) -> None:
        self.is_value = nn.Linear(HIDDEN, 1)
        self.role = nn.Linear(HIDDEN, self.backbone.width, bias=False)
        # It starts from the encoder's own sense of which words go with a description.
        nn.init.zeros_(self.role.weight)
        nn.init.constant_(self.is_value.bias, RARE)
        if self.inventory.get(FOLLOWS_REQUESTS):
            self.if_requested = zero_layer(2)
        wordings = [" and ".join(map(self._wording, slots)) for slots in self.classes[1:]]
        # Without the encoder's prompt and pooling: they are compared with the mean states of spans.
        self._class_ids = self._ids(wordings, prompted=False)
        examples = [" ".join(map(self._examples, slots)) for slots in self.classes[1:]]
        self._example_ids = self.backbone.tokenizer.encode(examples).ids if examples else []
        described = self.inventory.get("intent_descriptions", {})
        intents = [full_wording(label, described.get(label)) for label in self.inventory["labels"]]
        self._label_ids = self._ids(intents, prompted=True)

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return {}

    def initialise(self, items: Sequence[MarkedItem]) -> None:
        super().initialise(items)
        shown = {self.class_key(mark.labels) for item in items for mark in item.source.marks}
        self._taught = [number for number, slots in enumerate(self.classes[1:]) if self.class_key(slots) in shown]

    def constants(self) -> _Wordings:
        return self._wordings(list(range(len(self._class_ids))))

    def constants_for(self, batch: Sequence[MarkedItem]) -> _Wordings:
        """Describe a step's classes.

        Those without a training value are left out, or the head would learn that they never occur.
        Of many, take the batch's and then others of their services, which are the ones to tell apart.
        """
        classes = self.classes[1:]
        taught = self._taught or list(range(len(classes)))
        if len(taught) <= _MOST_DESCRIBED:
            return self._wordings(taught)
        needed = {self.class_key(mark.labels) for item in batch for mark in item.source.marks}
        needed |= {(slot,) for item in batch for slot in item.source.requested}
        services = {domain_of(slots[0]) for slots in needed}

        def remoteness(number: int) -> tuple[bool, bool]:
            return self.class_key(classes[number]) not in needed, domain_of(classes[number][0]) not in services

        ranked = sorted((taught[place] for place in torch.randperm(len(taught)).tolist()), key=remoteness)
        return self._wordings(sorted(ranked[: max(_DESCRIBED_A_STEP, len(needed) + _DESCRIBED_A_STEP // 2)]))

    def _wordings(self, classes: list[int]) -> _Wordings:
        class_ids, example_ids = ([own[number] for number in classes] for own in (self._class_ids, self._example_ids))
        texts, pad_id = [*class_ids, *example_ids], self.backbone.tokenizer.pad_id
        longest = max([1, *map(len, texts)])
        # Repeating a text's tokens changes no maximum.
        grid = self.backbone.tensor([token for ids in texts for token in ((ids or [pad_id]) * longest)[:longest]])
        words = normalize(self.backbone.word_embeddings(grid)).unflatten(0, (len(texts), longest))
        return _Wordings(
            classes=self.backbone.tensor(classes),
            slots=self._directions(class_ids, self.backbone.mean_states),
            labels=self._directions(self._label_ids, self.backbone.pooled),
            words=words * self.backbone.tensor([bool(ids) for ids in texts])[:, None, None],
        )

    def class_logits(self, hidden: Tensor, spans: Spans, reading: Reading, constants: _Wordings) -> Tensor:
        if len(self.classes) == 1:
            return self.is_value(hidden) * 0
        words = normalize(span_sums(reading.states, spans.first, spans.last))
        cosines = normalize(words + self.role(hidden) * HIDDEN**-0.5) @ constants.slots.T
        # Fine-tuning makes the states forget the words that no source slot needs. Embeddings keep them.
        said, blocks = normalize(reading.embeddings), constants.words.split(_WORDINGS_AT_ONCE)
        nearest = torch.cat([torch.einsum("te,cwe->tcw", said, block).amax(2) for block in blocks], dim=1)
        to_wording, to_examples = (
            span_sums(nearest, spans.first, spans.last) / (spans.last - spans.first + 1)[:, None]
        ).chunk(2, dim=1)
        slots, is_value = _SCALE * cosines + _WORDING_WEIGHT * to_wording, self.is_value(hidden)
        if spans.requested is not None:  # What follows from a request is the same in any schema.
            requested = spans.requested.float().index_select(1, constants.classes)
            to_slot, to_value = self.if_requested(hidden).chunk(2, dim=1)
            slots, is_value = slots + to_slot * requested, is_value + to_value * requested
        scores = is_value + slots.log_softmax(1) + self.options.example_weight * to_examples.square()
        if len(constants.classes) < len(self._class_ids):
            every = scores.new_full((len(scores), len(self._class_ids)), _LEFT_OUT)
            scores = every.index_copy(1, constants.classes, scores)
        return pad(scores, (1, 0))

    def intent_logits(self, pooled: Tensor, constants: _Wordings) -> Tensor:
        return _SCALE * normalize(pooled) @ constants.labels.T

    def _examples(self, slot: str) -> str:
        """Find the values that a description gives after "such as"."""
        given = self.inventory["descriptions"].get(slot, "").partition("such as")[2]
        return " ".join(re.split(r",| or ", given))

    def _wording(self, slot: str) -> str:
        return ": ".join(
            filter(None, [self.predictor.slot_in_words(slot) or slot, self.inventory["descriptions"].get(slot)])
        )

    def _ids(self, texts: Sequence[str], *, prompted: bool) -> list[Ids]:
        return self.backbone.tokenizer.sequences(texts, prompted=prompted) if texts else []

    def _directions(self, sequences: Sequence[Ids], pool: Callable[[Sequence[Ids]], Tensor]) -> Tensor:
        if not sequences:
            return torch.zeros(0, self.backbone.width, device=self.backbone.device)
        return normalize(pool(sequences))
