"""What the heads share that read a text, or two in one sequence, and give it a few numbers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn

from dialoglue.examples import Example, Record, Schema
from dialoglue.kinds.passage import SECOND_TEXT
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import predict_in_groups
from dialoglue.models.encoder.dropout import Dropout
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.tokenizer import Joined
from dialoglue.support.errors import InputError, first_few

_CONTRASTS = 2
_UNPAIRED, _OWN, _SHARED = range(3)


@dataclass(frozen=True)
class PairItem:
    sequences: list[Joined]
    """One, or one for each choice."""
    example: Example

    def __len__(self) -> int:
        return sum(map(len, self.sequences))


class PairNetwork(Network[PairItem]):
    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.dropout = Dropout(options.dropout)
        width = backbone.vector_width + (0 if self.options.head == "linear" else _CONTRASTS * backbone.width)
        self.output = nn.Linear(width, len(inventory.get("labels", [None])))
        nn.init.normal_(self.output.weight, std=0.02)
        nn.init.zeros_(self.output.bias)
        if self.options.mark_shared:
            self.marks = nn.Embedding(3, backbone.word_width, padding_idx=_UNPAIRED)
            nn.init.zeros_(self.marks.weight)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return {"pairs": all(SECOND_TEXT in row.context for row in train)}

    def items(self, examples: Sequence[Example]) -> list[PairItem]:
        seconds = [row.context.get(SECOND_TEXT) for row in examples]
        if self.inventory["pairs"] and None in seconds:
            raise InputError(
                f"This model reads pairs of texts, and these rows have no {SECOND_TEXT}: "
                f"{first_few([row.id for row in examples if SECOND_TEXT not in row.context])}. "
                f"Give records with text and {SECOND_TEXT}, such as the rows of a file."
            )
        sequences = self.backbone.tokenizer.joined([row.text for row in examples], seconds)
        return [PairItem([sequence], row) for sequence, row in zip(sequences, examples, strict=True)]

    @abstractmethod
    def predict_batch(self, batch: Sequence[PairItem], top: int) -> list[Record]: ...

    @torch.no_grad()
    def predict(self, items: Sequence[PairItem], top: int) -> list[Record]:
        groups = self.backbone.batches([len(item) for item in items])
        return predict_in_groups(items, groups, lambda batch: self.predict_batch(batch, top))

    def outputs(self, batch: Sequence[PairItem], random: Random | None = None) -> Tensor:
        """A row for each sequence. `random` is given in training."""
        sequences = [sequence for item in batch for sequence in item.sequences]
        ids = [sequence.ids if random is None else self.blanked(sequence.ids, random) for sequence in sequences]
        marks = [self.marks(self.backbone.tensor(_sharing(one))) for one in sequences if self.options.mark_shared]
        states = self.backbone(ids, seconds=[one.second for one in sequences], marks=marks).split(list(map(len, ids)))
        if self.options.head == "linear" and self.backbone.pooling.is_declared:
            features = torch.stack([self.backbone.pool(own) for own in states])
        elif self.options.head == "linear":
            features = self.backbone.pool_first(torch.stack([own[0] for own in states]))
        else:
            parts = zip(states, sequences, strict=True)
            features = torch.stack([_contrast(self.backbone, own, one.second) for own, one in parts])
        with torch.autocast(features.device.type, enabled=False):
            return self.output(self.dropout(features))


def _sharing(sequence: Joined) -> list[int]:
    """Whether the other text has each token too, which a small encoder does not learn from a few thousand pairs."""
    if sequence.second == len(sequence):
        return [_UNPAIRED] * len(sequence)
    shared = set(sequence.ids[: sequence.second]).intersection(sequence.ids[sequence.second :])
    return [_SHARED if token in shared else _OWN for token in sequence.ids]


def _contrast(backbone: Backbone, states: Tensor, second: int) -> Tensor:
    """The pooled states, and how the two texts' means differ and agree."""
    if 0 < second < len(states):
        one, other = states[:second].mean(0), states[second:].mean(0)
    else:
        one = other = backbone.pool_as_state(states)
    return torch.cat([backbone.pool(states), (one - other).abs(), one * other])
