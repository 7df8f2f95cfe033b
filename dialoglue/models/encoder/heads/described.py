"""Slot filling by the slots' descriptions. No weight belongs to a slot, so it can fill those of any schema."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.decoding.names import in_words
from dialoglue.models.encoder.decoding.spans import Spans
from dialoglue.models.encoder.heads.slots import SlotFiller
from dialoglue.models.encoder.heads.span_scorer import HIDDEN, RARE
from dialoglue.models.encoder.reading import Reading
from dialoglue.models.encoder.running_sums import running_sums
from dialoglue.models.encoder.tokenizer import Ids

_SCALE = 15.0
_WORDING_WEIGHT = 8.0


class _Wordings(NamedTuple):
    slots: Tensor
    labels: Tensor
    words: Tensor
    """The embeddings of each class's wording, and then of each one's example values. Zero where it has none."""


class DescribedSlotFiller(SlotFiller):
    """First whether a span is a value at all, and then which slot's description it is closest to."""

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        found = super().inventory_of(train, schema)
        classes = sorted({*map(tuple, found["classes"]), *((slot,) for slot in schema.slots)})
        return found | {
            "labels": sorted({*found["labels"], *schema.labels}),
            "classes": list(map(list, classes)),
            "descriptions": dict(schema.slots),
        }

    def add_outputs(self) -> None:
        self.is_value = nn.Linear(HIDDEN, 1)
        self.role = nn.Linear(HIDDEN, self.backbone.width, bias=False)
        # It starts from the encoder's own sense of which words go with a description.
        nn.init.zeros_(self.role.weight)
        nn.init.constant_(self.is_value.bias, RARE)
        wordings = [" and ".join(map(self._wording, slots)) for slots in self.classes[1:]]
        # Without the encoder's prompt and pooling: they are compared with the mean states of spans.
        self._class_ids = self._ids(wordings, prompted=False)
        examples = [" ".join(map(self._examples, slots)) for slots in self.classes[1:]]
        self._example_ids = self.backbone.tokenizer.encode(examples).ids if examples else []
        self._label_ids = self._ids(list(map(in_words, self.inventory["labels"])), prompted=True)

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return {}

    def constants(self) -> _Wordings:
        texts, pad_id = [*self._class_ids, *self._example_ids], self.backbone.tokenizer.pad_id
        longest = max([1, *map(len, texts)])
        # Repeating a text's tokens changes no maximum.
        grid = self.backbone.tensor([token for ids in texts for token in ((ids or [pad_id]) * longest)[:longest]])
        words = normalize(self.backbone.word_embeddings(grid)).unflatten(0, (len(texts), longest))
        return _Wordings(
            slots=self._directions(self._class_ids, self.backbone.mean_states),
            labels=self._directions(self._label_ids, self.backbone.pooled),
            words=words * self.backbone.tensor([bool(ids) for ids in texts])[:, None, None],
        )

    def class_logits(self, hidden: Tensor, spans: Spans, reading: Reading, constants: _Wordings) -> Tensor:
        def summed(rows: Tensor) -> Tensor:
            sums = running_sums(rows)
            return sums.index_select(0, spans.last + 1) - sums.index_select(0, spans.first)

        if len(self.classes) == 1:
            return self.is_value(hidden) * 0
        words = normalize(summed(reading.states))
        cosines = normalize(words + self.role(hidden) * HIDDEN**-0.5) @ constants.slots.T
        # Fine-tuning makes the states forget the words that no source slot needs. Embeddings keep them.
        nearest = torch.einsum("te,cwe->tcw", normalize(reading.embeddings), constants.words).amax(2)
        to_wording, to_examples = (summed(nearest) / (spans.last - spans.first + 1)[:, None]).chunk(2, dim=1)
        slots = (_SCALE * cosines + _WORDING_WEIGHT * to_wording).log_softmax(1)
        return pad(self.is_value(hidden) + slots + self.options.example_weight * to_examples.square(), (1, 0))

    def intent_logits(self, pooled: Tensor, constants: _Wordings) -> Tensor:
        return _SCALE * normalize(pooled) @ constants.labels.T

    def _examples(self, slot: str) -> str:
        """The values that a description gives after "such as"."""
        given = self.inventory["descriptions"].get(slot, "").partition("such as")[2]
        return " ".join(re.split(r",| or ", given))

    def _wording(self, slot: str) -> str:
        return ": ".join(filter(None, [in_words(slot) or slot, self.inventory["descriptions"].get(slot)]))

    def _ids(self, texts: Sequence[str], *, prompted: bool) -> list[Ids]:
        rows = [Example(text, text) for text in texts]
        return self.backbone.tokenizer.truncated(rows, prompted=prompted) if rows else []

    def _directions(self, sequences: Sequence[Ids], pool: Callable[[Sequence[Ids]], Tensor]) -> Tensor:
        if not sequences:
            return torch.zeros(0, self.backbone.width, device=self.backbone.device)
        return normalize(pool(sequences))
