"""The network above the encoder. No weight belongs to a slot or a value, so it can score those of any schema."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dialoglue.models.encoder.first_tracker.choices import KEEP, MENTION_TYPES, OPERATIONS, SLOT_FACTS, WORD_FACTS
from dialoglue.models.encoder.tracker.layers import HIDDEN, SlotLayer
from dialoglue.models.encoder.tracker.lexicon import LONGEST_SPAN
from dialoglue.models.encoder.training.dropout import Dropout

_LAYERS = 2
_NAME_PARTS = 2
_FACTS = len(WORD_FACTS) + _NAME_PARTS


@dataclass(frozen=True)
class Inputs:
    """Sizes are turns (B), slots (S), words (T), mentions (M), listed values (V), states (D) and embeddings (E)."""

    words: Tensor
    """B x T x D"""
    exchanges: Tensor
    """B x D"""
    speakers: Tensor
    """B x T"""
    word_facts: Tensor
    """B x S x T x facts: those of `Choices`, then the word's likeness to the slot's domain and to its own name."""
    slots: Tensor
    """S x 3 x E, or that for each turn: the slot's domain, own name and description."""
    slot_facts: Tensor
    """B x S x facts"""
    kinship: Tensor
    """S x S x 2: how alike two slots' domains are, and their own names."""
    values: Tensor
    """S x V x E"""
    mention_words: Tensor
    """B x M x 2"""
    mention_types: Tensor
    """B x S x M"""


class Scorer(nn.Module):
    def __init__(self, width: int, word_width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.word = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, HIDDEN))
        self.exchange = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, HIDDEN))
        self.slot, self.value = nn.Linear(3 * word_width, HIDDEN), nn.Linear(word_width, HIDDEN)
        self.speaker = nn.Parameter(0.3 * torch.randn(3, HIDDEN))
        self.slot_facts = nn.ParameterList(0.3 * torch.randn(classes, HIDDEN) for classes in SLOT_FACTS)
        self.evidence = nn.Linear(2 * _FACTS, HIDDEN)
        self.layers = nn.ModuleList(SlotLayer(_FACTS, _NAME_PARTS, dropout) for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(HIDDEN)
        self.slot_roles, self.word_roles = nn.Linear(HIDDEN, 5 * HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN)
        self.biases = nn.Linear(HIDDEN, len(OPERATIONS) + 2 + MENTION_TYPES + LONGEST_SPAN)
        self.kinship = nn.Parameter(torch.tensor([-1.0, 2.0]))
        with torch.no_grad():  # Nearly every slot keeps its value, and a random span is seldom one.
            self.biases.weight.mul_(0.1)
            self.biases.bias[KEEP] = 5.0
            self.biases.bias[-LONGEST_SPAN:] = -4.0 - 0.5 * torch.arange(LONGEST_SPAN)

    def forward(self, inputs: Inputs) -> Tensor:
        """The score of each of the `Choices` (B x S x choices)."""
        words = self.word(self.dropout(inputs.words)) + nn.functional.embedding(inputs.speakers, self.speaker)
        slots = self._slots_before_reading(inputs)
        kinship = inputs.kinship.expand(slots.shape[0], -1, -1, -1)
        for layer in self.layers:
            slots = layer(slots, words, inputs.word_facts, kinship, inputs.speakers > 0, None)
        slots = self.norm(slots)
        opens, closes, wants, asks, offers = (self.slot_roles(slots) * HIDDEN**-0.25).chunk(5, dim=2)
        openings, closings = (self.word_roles(words) * HIDDEN**-0.25).chunk(2, dim=2)
        starts, ends = (opens @ openings.mT).float(), (closes @ closings.mT).float()
        sizes = [len(OPERATIONS), 1, 1, MENTION_TYPES, LONGEST_SPAN]
        operations, listing, copying, types, lengths = self.biases(slots).float().split(sizes, dim=2)
        first, last = inputs.mention_words[:, None].expand(-1, slots.shape[1], -1, -1).unbind(3)
        spans = starts[..., None] + pad(ends, (0, LONGEST_SPAN - 1)).unfold(2, LONGEST_SPAN, 1) + lengths[:, :, None]
        parts = [
            operations,
            listing + torch.einsum("bsd,svd->bsv", wants, self.value(inputs.values) * HIDDEN**-0.25),
            copying + asks @ offers.mT + inputs.kinship @ self.kinship,
            starts.gather(2, first) + ends.gather(2, last) + types.gather(2, inputs.mention_types),
            spans.flatten(2),
        ]
        return torch.cat(parts, dim=2)

    def _slots_before_reading(self, inputs: Inputs) -> Tensor:
        said = [(inputs.word_facts * (inputs.speakers == who)[:, None, :, None]).amax(2) for who in (1, 2)]
        facts = zip(inputs.slot_facts.unbind(2), self.slot_facts, strict=True)
        return (
            self.slot(inputs.slots.flatten(-2))
            + self.exchange(self.dropout(inputs.exchanges))[:, None]
            + 2 * self.evidence(torch.cat(said, dim=2))
            + sum(nn.functional.embedding(classes, vectors) for classes, vectors in facts)
        )
