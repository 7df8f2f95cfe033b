"""Slot filling by the slots' descriptions. No weight belongs to a slot, so it can fill those of any schema."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.heads.base import in_words
from dialoglue.models.encoder.heads.slots import SlotFiller
from dialoglue.models.encoder.heads.span_scorer import HIDDEN, RARE, Classify
from dialoglue.models.encoder.passages import Reading
from dialoglue.models.encoder.tokenizer import Ids

_SCALE = 15.0


class DescribedSlotFiller(SlotFiller):
    """First whether a stretch is a value at all, and then which slot's description it is closest to."""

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
        self._class_ids = self._ids([" and ".join(map(self._wording, slots)) for slots in self.classes[1:]])
        self._label_ids = self._ids(list(map(in_words, self.inventory["labels"])))

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return {}

    def classifier(self, reading: Reading) -> Classify:
        descriptions, sums = self._directions(self._class_ids), pad(reading.states.cumsum(0), (0, 0, 1, 0))

        def logits(hidden: Tensor, first: Tensor, last: Tensor) -> Tensor:
            words = normalize(sums.index_select(0, last + 1) - sums.index_select(0, first))
            cosines = normalize(words + self.role(hidden) * HIDDEN**-0.5) @ descriptions.T
            return pad(self.is_value(hidden) + (_SCALE * cosines).log_softmax(1), (1, 0))

        return logits

    def intent_logits(self, means: Tensor) -> Tensor:
        return _SCALE * normalize(means) @ self._directions(self._label_ids).T

    def _wording(self, slot: str) -> str:
        return ": ".join(filter(None, [in_words(slot) or slot, self.inventory["descriptions"].get(slot)]))

    def _ids(self, texts: Sequence[str]) -> list[Ids]:
        return self.backbone.tokenizer.truncated([Example(text, text) for text in texts]) if texts else []

    def _directions(self, sequences: Sequence[Ids]) -> Tensor:
        if not sequences:
            return torch.zeros(0, self.backbone.width, device=self.backbone.device)
        return normalize(self.backbone.mean_states(sequences))
