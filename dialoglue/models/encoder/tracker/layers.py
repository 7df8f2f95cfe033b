"""The layers in which slots attend to the words of an exchange and to each other."""

import torch
from torch import Tensor, nn

from dialoglue.models.encoder.training.dropout import Dropout

HIDDEN = 256
IMPOSSIBLE = -1e9
_HEADS = 4


class _Attention(nn.Module):
    """Attention that facts about each pair can steer, and that passes on the facts it attends to."""

    def __init__(self, facts: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(HIDDEN)
        self.query, self.key_value = nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN)
        self.steering = nn.Parameter(2 * torch.rand(facts, _HEADS))
        self.output = nn.Linear(HIDDEN + _HEADS * facts, HIDDEN)

    def forward(self, slots: Tensor, others: Tensor | None, facts: Tensor, mask: Tensor | float = 0.0) -> Tensor:
        slots = self.norm(slots)
        query = self.query(slots).unflatten(2, (_HEADS, -1))
        key, value = self.key_value(slots if others is None else others).unflatten(2, (2, _HEADS, -1)).unbind(2)
        scores = torch.einsum("bshd,bthd->bsht", query * query.shape[-1] ** -0.5, key)
        weights = (scores.float() + (facts @ (2 * self.steering)).mT + mask).softmax(3).to(value.dtype)
        attended = torch.einsum("bsht,bthd->bshd", weights, value).flatten(2)
        return self.output(torch.cat([attended, (weights @ facts).flatten(2)], dim=2))


class SlotLayer(nn.Module):
    def __init__(self, word_facts: int, kinship_facts: int, dropout: float) -> None:
        super().__init__()
        self.to_words, self.to_slots = _Attention(word_facts), _Attention(kinship_facts)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN), nn.GELU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )
        self.dropout = Dropout(dropout)

    def forward(
        self, slots: Tensor, words: Tensor, word_facts: Tensor, kinship: Tensor, is_word: Tensor, is_slot: Tensor | None
    ) -> Tensor:
        """`is_word` and `is_slot` are false for padding."""
        word_mask, slot_mask = (
            0.0 if real is None else ~real[:, None, None] * IMPOSSIBLE for real in (is_word, is_slot)
        )
        slots = slots + self.dropout(self.to_words(slots, words, word_facts, word_mask))
        slots = slots + self.dropout(self.to_slots(slots, None, kinship, slot_mask))
        return slots + self.dropout(self.feed_forward(slots))


def loss_of_choices(scores: Tensor, right: Tensor) -> Tensor:
    """Summed over the slots (axis 1) and averaged over the turns. The choices that give the right value count together.

    A slot that has none is left out.
    """
    # Few choices are right for any slot, and `logsumexp` is slow on masked ones.
    is_needed = right.flatten(0, -2).any(0)
    is_needed[0] = True  # An empty sum would be infinite.
    columns = is_needed.nonzero().squeeze(1)
    chances, right = scores.log_softmax(-1).index_select(-1, columns), right.index_select(-1, columns)
    return -(chances.masked_fill(~right, IMPOSSIBLE).logsumexp(-1) * right.any(-1)).sum(1).mean(0)
