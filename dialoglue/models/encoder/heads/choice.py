"""The head that scores each of a row's choices against its text."""

from collections.abc import Sequence
from itertools import islice
from random import Random

import torch
from torch import Tensor

from dialoglue.examples import Example, Record
from dialoglue.kinds.choice import PLACEHOLDER
from dialoglue.models.encoder.heads.pairs import PairItem, PairNetwork

_WRONG_CHOICES_A_STEP = 4
"""Each costs a pass over the text, and a news article has dozens of entities."""


class Chooser(PairNetwork):
    def items(self, examples: Sequence[Example]) -> list[PairItem]:
        pairs = [(row.text, _worded(row, choice)) for row in examples for choice in row.context["choices"]]
        sequences = iter(self.backbone.tokenizer.joined(*zip(*pairs, strict=True)))
        return [PairItem(list(islice(sequences, len(row.context["choices"]))), row) for row in examples]

    def loss(self, batch: Sequence[PairItem], random: Random) -> Tensor:
        """All the right choices count together."""
        sampled, rights = [], []
        for item in batch:
            marks = [choice in item.example.target for choice in item.example.context["choices"]]
            right, wrong = ([s for s, mark in zip(item.sequences, marks, strict=True) if mark == m] for m in (1, 0))
            sampled.append(PairItem(right + random.sample(wrong, min(len(wrong), _WRONG_CHOICES_A_STEP)), item.example))
            rights.append(len(right))
        chances = _log_chances(self.outputs(sampled, random), sampled)
        return -torch.stack([own[:count].logsumexp(0) for own, count in zip(chances, rights, strict=True)]).mean()

    def predict_batch(self, batch: Sequence[PairItem], top: int) -> list[Record]:
        return [
            {"answer": item.example.context["choices"][own.argmax()], "confidence": round(own.max().exp().item(), 6)}
            for item, own in zip(batch, _log_chances(self.outputs(batch).cpu(), batch), strict=True)
        ]


def _log_chances(outputs: Tensor, batch: Sequence[PairItem]) -> list[Tensor]:
    return [own.log_softmax(0) for own in outputs[:, 0].split([len(item.sequences) for item in batch])]


def _worded(row: Example, choice: str) -> str:
    question = row.context.get("question", "")
    return question.replace(PLACEHOLDER, choice) if PLACEHOLDER in question else f"{question} {choice}".strip()
