"""Heads that give a text any number of labels, and fill its slots where the task has some."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from dialoglue.kinds.multilabel import with_spans_alone
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Inputs, Outputs
from dialoglue.models.encoder.decoding.label_sets import mark_label_set
from dialoglue.models.encoder.decoding.marking import MarkedItem
from dialoglue.models.encoder.heads.base import Reading, StepOutputs, by_passage, layer_rows
from dialoglue.models.encoder.heads.marking import MarkingNetwork
from dialoglue.models.encoder.heads.spans import SlotFiller
from dialoglue.models.encoder.heads.taggers import SlotTagger
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.wordings import name_of
from dialoglue.types import Example, Record, Schema

_SCALE = 15.0
_NEUTRAL_COSINE = 0.48
"""A token that is this near to a label's wording gives it even odds at the start."""
_TEMPLATE_SHARE = 0.1


class LabelSetNetwork(MarkingNetwork):
    """A yes or no for each label, on top of a slot filler that shares the encoder's pass."""

    marked = staticmethod(mark_label_set)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        intents = sorted({*schema.labels, *(label for row in train for label in row.target.labels)})
        slots: Record = super().inventory_of(list(map(with_spans_alone, train)), schema)
        has_slots = bool(schema.slots) or any(row.target.spans for row in train)
        return slots | {"intents": intents, "descriptions": dict(schema.descriptions), "has_slots": has_slots}

    @abstractmethod
    def label_logits(self, reading: Reading) -> Tensor: ...

    def reading_step(self, batch: Sequence[Any], reading: Reading) -> StepOutputs:
        logits = self.label_logits(reading)
        wanted = [[label in item.source.labels for label in self.inventory["intents"]] for item in batch]
        labels = logits.new_tensor(wanted)
        loss = binary_cross_entropy_with_logits(logits, labels, reduction="sum") / len(batch)
        if self.inventory["has_slots"]:
            slots = super().reading_step(batch, reading)  # type: ignore[safe-super]
            loss = loss + self.options.slot_weight * slots.loss
        return StepOutputs(loss, logits, labels, reading.pooled)

    def outputs(self, reading: Reading, inputs: Inputs, constants: Any) -> Outputs:
        return super().outputs(reading, inputs, constants)._replace(labels=self.label_logits(reading))


class TokenMatcher(LabelSetNetwork, SlotFiller):
    """Each label takes its best-matching token, so that the labels of one text do not compete for one vector.

    A label has two vectors, which start from its name and from its description.
    """

    reads_descriptions = True

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.wordings = nn.Parameter(torch.zeros(len(inventory["intents"]), 2, backbone.width))
        self.label_bias = nn.Parameter(torch.zeros(len(inventory["intents"])))
        self._inherited: set[str] = set()

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        intents: Sequence[Hashable] = self.inventory["intents"]
        return super().row_names() | {"wordings": intents, "label_bias": intents}

    def inherit(self, earlier: Self) -> None:
        super().inherit(earlier)
        self._inherited = set(earlier.inventory["intents"])

    @torch.no_grad()
    def initialise(self, items: Sequence[MarkedItem]) -> None:
        super().initialise(items)
        labels, described = self.inventory["intents"], _telling_words(self.inventory["descriptions"])
        if not (new := [row for row, label in enumerate(labels) if label not in self._inherited]):
            return
        texts = [text or name_of(label) for label in labels for text in ("", described.get(label))]
        vectors = normalize(self.backbone.embed_as_states(texts))
        # What all wordings share tells no label from another. A few labels say less about what that is.
        shared = vectors.sum(0) / (len(vectors) + 4)
        self.wordings[new] = normalize(vectors - shared).unflatten(0, (-1, 2))[new]

    def label_logits(self, reading: Reading) -> Tensor:
        # bf16 cannot tell close cosines apart.
        with torch.autocast(reading.states.device.type, enabled=False):
            cosines = torch.einsum("tw,lkw->tlk", normalize(reading.states), normalize(self.wordings, dim=2)).amax(2)
        matches = _SCALE * (cosines + self.label_bias - _NEUTRAL_COSINE)
        # A soft maximum, so that the runners-up learn too.
        return torch.stack([part.logsumexp(0) for part in by_passage(matches, reading.sizes)])


class LinearLabeller(LabelSetNetwork, SlotTagger):
    """The plain head: a linear layer on the pooled output, beside a tagger."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.labeller = nn.Linear(backbone.vector_width, len(inventory["intents"]))
        # Most labels are absent from most rows, which would otherwise take the first epochs to learn.
        nn.init.constant_(self.labeller.bias, -torch.tensor(max(len(inventory["intents"]), 1)).log().item())

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return super().row_names() | layer_rows("labeller", self.inventory["intents"])

    def label_logits(self, reading: Reading) -> Tensor:
        return self.labeller(self.dropout(reading.linear_input(self.backbone))).float()


def _telling_words(descriptions: Mapping[str, str]) -> dict[str, str]:
    """Strip each description of the words that many share, such as "is the intent to ask about"."""
    words = {label: re.findall(r"[\w'\u2019]+", text.lower()) for label, text in descriptions.items()}
    uses = Counter(word for own in words.values() for word in set(own))
    most = max(2, _TEMPLATE_SHARE * len(words))
    return {label: " ".join(word for word in own if uses[word] <= most) for label, own in words.items()}
