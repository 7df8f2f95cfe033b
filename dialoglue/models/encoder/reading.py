"""The encoder's states for passages, as the heads read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import torch
from torch import Tensor

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.passages import Passage, Windows


@dataclass(frozen=True)
class Reading:
    states: Tensor
    """For each passage: the state before its text, one for each token, and the state after it."""
    embeddings: Tensor
    """The word embedding at each of those places."""
    sizes: Sequence[int]
    """How many of the states each passage has."""
    firsts: Tensor
    """The state of each passage's very first token, such as [CLS]."""
    pooled: Tensor
    """For each passage, the encoder's own pooling of its text's states."""
    middle_means: Tensor | None = None
    """Of the middle layer's states, where they were asked for."""

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        states: Tensor,
        embeddings: Tensor,
        places: Tensor,
        firsts: Sequence[int],
        sizes: Sequence[int],
    ) -> Self:
        """From the states and embeddings of all the tokens of `Windows`. States of double width end in the middle's."""
        last, halfway = (states, None) if states.shape[1] == backbone.width else states.chunk(2, dim=1)
        own = last.index_select(0, places)
        parts = list(by_passage(own, sizes))
        if not backbone.pooling.is_plain_mean:  # Then the first tokens count, and not the one next to the text.
            leading = len(backbone.tokenizer.lead([]))
            parts = [torch.cat([last[at : at + leading], part[1:]]) for at, part in zip(firsts, parts, strict=True)]
        return cls(
            states=own,
            embeddings=embeddings.index_select(0, places),
            sizes=sizes,
            firsts=last.index_select(0, backbone.tensor(firsts)),
            pooled=torch.stack([backbone.pool(part) for part in parts]),
            middle_means=None if halfway is None else _means(halfway.index_select(0, places), sizes),
        )

    def linear_input(self, backbone: Backbone) -> Tensor:
        """What the linear heads read: a sentence encoder's own vector, and otherwise BERT's pooled output."""
        return self.pooled if backbone.pooling.is_declared else backbone.pool_first(self.firsts)


def read(backbone: Backbone, passages: Sequence[Passage], *, middle: bool = False) -> Reading:
    windows = Windows.of(backbone.tokenizer, passages)
    states = backbone(windows.sequences, middle=middle)
    windows.share(states)
    embeddings = backbone.word_embeddings(backbone.tensor(list(chain.from_iterable(windows.sequences))))
    sizes = [passage.places for passage in passages]
    return Reading.of(backbone, states, embeddings, backbone.tensor(windows.places), windows.firsts, sizes)


def by_passage(rows: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
    """A trace has one passage, and is plainer without a split."""
    return [rows] if len(sizes) == 1 else rows.split(list(sizes))


def _means(states: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.stack([part.mean(0) for part in by_passage(states, sizes)])
