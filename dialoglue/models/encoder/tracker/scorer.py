"""The network above the encoder. No weight belongs to a slot or a value, so it can score those of any schema."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding, linear, normalize, pad

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.heads.base import Reading
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.tracker.catalogue import Catalogue
from dialoglue.models.encoder.tracker.choices import (
    KEEP,
    MENTION_TYPES,
    OPERATIONS,
    OUTPUTS,
    SLOT_FACTS,
    SOURCE_TYPES,
    WORD_FACTS,
    TurnFacts,
)
from dialoglue.models.encoder.tracker.lexicon import LONGEST_SPAN
from dialoglue.models.encoder.tracker.words import Case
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
    def __init__(self, word_facts: int, similarity_facts: int, dropout: float) -> None:
        super().__init__()
        self.to_words, self.to_slots = _Attention(word_facts), _Attention(similarity_facts)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN), nn.GELU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )
        self.dropout = Dropout(dropout)

    def forward(
        self,
        slots: Tensor,
        words: Tensor,
        word_facts: Tensor,
        similarity: Tensor,
        is_word: Tensor,
        is_slot: Tensor | None,
    ) -> Tensor:
        """Let the slots attend to the words and to each other. `is_word` and `is_slot` are false for padding."""
        word_mask, slot_mask = (
            0.0 if real is None else ~real[:, None, None] * IMPOSSIBLE for real in (is_word, is_slot)
        )
        slots = slots + self.dropout(self.to_words(slots, words, word_facts, word_mask))
        slots = slots + self.dropout(self.to_slots(slots, None, similarity, slot_mask))
        return slots + self.dropout(self.feed_forward(slots))


def loss_of_choices(scores: Tensor, right: Tensor) -> Tensor:
    """Compute the loss, summed over the slots (axis 1) and averaged over the turns.

    The choices that give the right value count together. A slot that has none is left out.
    """
    # Few choices are right for any slot, and `logsumexp` is slow on masked ones.
    is_needed = right.flatten(0, -2).any(0)
    is_needed[0] = True  # An empty sum would be infinite.
    columns = is_needed.nonzero().squeeze(1)
    chances, right = scores.log_softmax(-1).index_select(-1, columns), right.index_select(-1, columns)
    return -(chances.masked_fill(~right, IMPOSSIBLE).logsumexp(-1) * right.any(-1)).sum(1).mean(0)


VECTORS = NAME, DESCRIPTION, ROLE, DOMAIN = range(4)
"""A slot's role is what sets its name and description apart from those of the others in its domain."""
WORDINGS = 3
"""A slot's name, description and domain, whose words are also matched one by one."""
_TOKENS_MATCHED = 12
_SHARED_PART = 0.8
"""Less than all, so that the only slot of a domain still has a role."""


class Meanings(nn.Module):
    slots: Tensor
    values: Tensor
    vocabulary: Tensor
    tokens: Tensor
    """Each slot's wordings, as places in `vocabulary` that count from 1."""
    domains: Tensor

    def __init__(self, catalogue: Catalogue, wording_ids: Sequence[Ids], width: int) -> None:
        super().__init__()
        self._catalogue = catalogue
        count = len(catalogue.names)
        self.register_buffer("slots", torch.zeros(count, len(VECTORS), width))
        self.register_buffer("values", torch.zeros(1 + int(catalogue.first_values[-1]), width))
        used = sorted({0, *(token for ids in wording_ids for token in ids)})
        places = {token: place for place, token in enumerate(used, 1)}
        padded = [[*map(places.__getitem__, ids), *[0] * _TOKENS_MATCHED][:_TOKENS_MATCHED] for ids in wording_ids]
        self.register_buffer("vocabulary", torch.tensor(used), persistent=False)
        self.register_buffer("tokens", torch.tensor(padded).view(count, -1), persistent=False)
        self.register_buffer("domains", torch.as_tensor(catalogue.domain_numbers), persistent=False)

    @torch.no_grad()
    def read(self, reader: Backbone) -> None:
        """Embed the schema before any fine-tuning, which would move seen and unseen descriptions apart."""
        slots = [(name, description, about) for name, description, _, about in self._catalogue.wordings()]
        values = self._catalogue.value_wordings()
        texts = list(dict.fromkeys([*(text for slot in slots for text in slot), *values]))
        embedded = normalize(reader.embed_as_states(texts), dim=1)
        vectors = {text: vector if text else vector * 0 for text, vector in zip(texts, embedded, strict=True)}
        names, descriptions, domains = (
            torch.stack([vectors[text] for text in part]) for part in zip(*slots, strict=True)
        )
        roles = names + descriptions
        for members in self._catalogue.members.values():
            roles[members] -= _SHARED_PART * roles[members].mean(0)
        self.slots.copy_(torch.stack([names, descriptions, normalize(roles, dim=1), domains], dim=1))
        for number, text in enumerate(values, 1):
            self.values[number] = vectors[text]

    def similarity(self) -> NDArray[np.float32]:
        """Measure how alike any two slots are, from 0 to 1."""
        both = self.slots[:, [NAME, ROLE]].flatten(1).cpu()
        return (both @ both.T / 2).clamp(min=0).numpy()


_FACTS = len(WORD_FACTS) + WORDINGS + len(VECTORS) + 1
_SIMILARITIES = 5
_LAYERS = 2
_NEARBY_WORDS = 9
_WORDING_DROPOUT = 0.2
_VECTOR_DROPOUT = 0.25
_CASE_GAIN = 10
"""The vectors start at zero, and have to grow as large as a word's within a short training."""
_SCALE = HIDDEN**-0.25
_BIASES = (len(OPERATIONS), 1, 4, 1, _SIMILARITIES, MENTION_TYPES, 3, LONGEST_SPAN)
"""What each slot adds to: operations, listed values, their facts, sources, theirs, mentions, speakers and lengths."""


class Scores(NamedTuple):
    choices: Tensor
    """B x S x outputs x choices"""
    requested: Tensor
    """B x S"""


class Scorer(nn.Module):
    def __init__(self, width: int, dropout: float, *, reads_case: bool) -> None:
        super().__init__()
        self.dropout, self.vector_dropout = Dropout(dropout), Dropout(_VECTOR_DROPOUT if dropout else 0.0)
        self.word = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, HIDDEN))
        self.exchange = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, HIDDEN))
        self.slot, self.value = nn.Linear(len(VECTORS) * width, HIDDEN), nn.Linear(width, HIDDEN, bias=False)
        self.speaker = nn.Parameter(0.3 * torch.randn(3, HIDDEN))
        self.slot_facts = nn.ParameterList(0.3 * torch.randn(classes, HIDDEN) for classes in SLOT_FACTS)
        self.source_type = nn.Parameter(0.3 * torch.randn(SOURCE_TYPES, HIDDEN))
        self.evidence = nn.Linear(4 * _FACTS, HIDDEN)
        self.nearby = nn.Sequential(
            nn.Conv1d(_FACTS, 32, _NEARBY_WORDS, padding="same"), nn.GELU(), nn.Conv1d(32, 2, 1)
        )
        self.direct = nn.Parameter(torch.ones(_FACTS, 2) * 0.5)
        self.layers = nn.ModuleList(SlotLayer(_FACTS, _SIMILARITIES, dropout) for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(HIDDEN)
        self.slot_roles, self.word_roles = nn.Linear(HIDDEN, 4 * HIDDEN), nn.Linear(HIDDEN, 2 * HIDDEN)
        self.source = nn.Linear(HIDDEN, HIDDEN)
        self.edges = nn.Sequential(nn.GELU(), nn.Linear(HIDDEN, 3))
        self.biases = nn.Linear(HIDDEN, len(OUTPUTS) * sum(_BIASES))
        self.requested = nn.Linear(HIDDEN, 1)
        # Zeros, so that a source model that never read case is not disturbed.
        self.case = nn.Parameter(torch.zeros(len(Case), HIDDEN)) if reads_case else None
        with torch.no_grad():  # Nearly every slot keeps its value, and a random span is seldom one.
            self.slot.weight.mul_(0.3)  # What training does not reach would be noise to an unseen slot.
            self.biases.weight.mul_(0.1)
            for own in self.biases.bias.view(len(OUTPUTS), -1):
                operations, _, value_facts, _, similarities, _, _, lengths = own.split(_BIASES)
                operations[KEEP] = 5.0
                lengths.copy_(-2.0 - 0.5 * torch.arange(LONGEST_SPAN))
                value_facts.fill_(0.5)
                similarities.fill_(0.3)
            self.requested.bias.fill_(-4.0)

    def forward(self, reading: Reading, inputs: TurnFacts, meanings: Meanings, vocabulary: Tensor) -> Scores:
        """Score every choice of every slot. `vocabulary` has the word embeddings of the tokens in `meanings`."""
        states = embedding(inputs.places, reading.states).mean(2)
        words = self.word(self.dropout(states)) + embedding(inputs.speakers, self.speaker)
        if self.case is not None:
            words = words + _CASE_GAIN * embedding(inputs.cases, self.case, padding_idx=Case.UNTOLD.value)
        vectors, states = meanings.slots[inputs.slots], normalize(states, dim=2)
        facts = _word_facts(inputs, meanings, states, embedding(inputs.first_places, reading.embeddings), vocabulary)
        slots = self._described(vectors, inputs.is_familiar) + self._before_reading(inputs, facts, reading.firsts)
        similarity = _similarity(meanings, inputs.slots, inputs.slots)
        for layer in self.layers:
            slots = layer(slots, words, facts, similarity, inputs.speakers > 0, inputs.is_slot)
        slots = self.norm(slots)
        opens, closes, wants, asks = (self.slot_roles(slots) * _SCALE).chunk(4, dim=2)
        biases = self.biases(slots).float().unflatten(2, (len(OUTPUTS), -1))
        operations, listing, value_weights, copying, kin_weights, types, speakers, lengths = biases.split(
            _BIASES, dim=3
        )

        values, value_facts = self._listed(inputs, meanings, wants, states)
        sources = self._sources(inputs, meanings, asks)
        source_facts = _similarity(meanings, inputs.slots, inputs.source_slots)
        mentions, spans = self._places(inputs, words, facts, opens, closes)
        by_speaker = speakers @ nn.functional.one_hot(inputs.speakers, 3).float().mT[:, None]
        first = inputs.mention_words[:, None, None, :, 0].expand(*biases.shape[:3], -1)
        mention_types = inputs.mention_types[:, :, None].expand_as(first)
        parts = [
            operations,
            listing + values[:, :, None] + 2 * value_weights @ value_facts.mT,
            copying + sources[:, :, None] + 2 * kin_weights @ source_facts.mT,
            mentions[:, :, None] + types.gather(3, mention_types) + by_speaker.gather(3, first),
            (spans[:, :, None] + by_speaker[..., None] + lengths[:, :, :, None]).flatten(3),
        ]
        choices = torch.cat([part.float() for part in parts], dim=3).masked_fill(~inputs.allowed, IMPOSSIBLE)
        return Scores(choices, self.requested(slots).squeeze(2).float())

    def _described(self, vectors: Tensor, is_familiar: Tensor) -> Tensor:
        """Embed each slot by its wordings.

        Only a familiar domain shows which it is, and in training a slot may lose its name or its description.
        """
        shown = torch.ones_like(vectors[..., :1])
        shown[:, :, DOMAIN, 0] = is_familiar
        if self.training and self.dropout.p:
            draws = torch.rand_like(shown[:, :, 0])
            shown[:, :, NAME], shown[:, :, DESCRIPTION] = draws > _WORDING_DROPOUT, draws < 1 - _WORDING_DROPOUT
        shown[:, :, DESCRIPTION] *= 0.5  # It says much of the domain, and the role has the rest of it.
        # Unit vectors have small entries, and a linear layer expects entries near 1.
        return self.slot(self.vector_dropout(vectors * shown).flatten(2) * vectors.shape[-1] ** 0.5 / 2)

    def _before_reading(self, inputs: TurnFacts, facts: Tensor, exchanges: Tensor) -> Tensor:
        """Give each slot its best match in each speaker's words, and its shortfall from any other slot's."""
        said = torch.cat([(facts * (inputs.speakers == who)[:, None, :, None]).amax(2) for who in (1, 2)], dim=2)
        said = said.clamp(min=0)  # As it is wherever a batch has padding.
        evidence = torch.cat([said, said - (said * inputs.is_slot[..., None]).amax(1, keepdim=True)], dim=2)
        classes = zip(inputs.slot_facts.unbind(2), self.slot_facts, strict=True)
        return (
            self.exchange(self.dropout(exchanges))[:, None]
            + 2 * self.evidence(evidence)
            + sum(embedding(own, vectors) for own, vectors in classes)
        )

    def _listed(self, inputs: TurnFacts, meanings: Meanings, wants: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """Score each listed value, and give its facts: whether the slot has it, and how like it the words are."""
        vectors = meanings.values[inputs.values]
        # The slot's wish goes to the values' space, since there are far more values than slots.
        wishes = self.vector_dropout(wants @ self.value.weight) * _SCALE * vectors.shape[-1] ** 0.5
        likeness = torch.einsum("bsvd,btd->bsvt", vectors, states).float() * 2
        system, user = (likeness * (inputs.speakers == who)[:, None, None] for who in (1, 2))
        mean = user.sum(3) / (inputs.speakers == 2).sum(1).clamp(min=1)[:, None, None]
        facts = torch.stack([inputs.is_current, system.amax(3).clamp(min=0), user.amax(3).clamp(min=0), mean], dim=3)
        return torch.einsum("bsd,bsvd->bsv", wishes, vectors), facts

    def _sources(self, inputs: TurnFacts, meanings: Meanings, asks: Tensor) -> Tensor:
        sources = self._described(meanings.slots[inputs.source_slots], torch.zeros_like(inputs.source_slots))
        return asks @ (self.source(sources + embedding(inputs.source_types, self.source_type)) * _SCALE).mT

    def _places(
        self, inputs: TurnFacts, words: Tensor, facts: Tensor, opens: Tensor, closes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Score the mentions (B x S x M) and the spans (B x S x T x lengths).

        Whether words are a value is judged without the slot, and the slots then compete for them. An unseen slot thus
        only has to fit a value better than its neighbours do.
        """
        openings, closings = (self.word_roles(words) * _SCALE).chunk(2, dim=2)
        matches = self._in_context(facts) * 2 + facts @ self.direct
        starts, ends = (opens @ openings.mT + matches[..., 0]).float(), (closes @ closings.mT + matches[..., 1]).float()
        begins, finishes, insides = (self.edges(words).float() * 2)[:, None].unbind(3)
        running = torch.ones(LONGEST_SPAN, LONGEST_SPAN, device=words.device).triu()
        is_value = begins[..., None] + _ahead(finishes) + _ahead(insides) @ running
        first, last = inputs.mention_words[:, None].expand(-1, starts.shape[1], -1, -1).unbind(3)
        mentions = starts.gather(2, first) + ends.gather(2, last)
        is_known_value = begins.gather(2, first[:, :1]) + finishes.gather(2, last[:, :1])
        fits = torch.cat([mentions, (starts[..., None] + _ahead(ends)).flatten(2)], dim=2)
        rivals = fits.masked_fill(~inputs.allowed[:, :, 0, -fits.shape[2] :], IMPOSSIBLE)
        # Less the log of the sum over the slots and a 0, which `log_softmax` finds far sooner than `logsumexp`.
        fits = 1.3 * fits + pad(rivals, (0, 0, 0, 1)).log_softmax(1)[:, -1:]
        mentions, spans = fits.split([first.shape[2], fits.shape[2] - first.shape[2]], dim=2)
        return mentions + is_known_value, spans.unflatten(2, (-1, LONGEST_SPAN)) + is_value

    def _in_context(self, facts: Tensor) -> Tensor:
        """Apply `nearby` along the words. As an image of slots by words, the facts need no copy into another layout."""
        window, activation, output = cast(tuple[nn.Conv1d, nn.GELU, nn.Conv1d], self.nearby)
        image = conv2d(facts.permute(0, 3, 1, 2), window.weight[:, :, None], window.bias, padding="same")
        return linear(activation(image.permute(0, 2, 3, 1)), output.weight[:, :, 0], output.bias)


def _ahead(scores: Tensor) -> Tensor:
    """Gather, for each word, the scores of the words at which a span from it can end."""
    return pad(scores, (0, LONGEST_SPAN - 1)).unfold(2, LONGEST_SPAN, 1)


def _word_facts(inputs: TurnFacts, meanings: Meanings, states: Tensor, said: Tensor, vocabulary: Tensor) -> Tensor:
    """Join the lexicon's facts with each word's likeness to the slot, alone and in context (B x S x T x facts)."""
    described, said = normalize(vocabulary, dim=-1), normalize(said, dim=-1)
    tokens = meanings.tokens[inputs.slots].flatten(1)[:, None].expand(-1, said.shape[1], -1)
    alike = pad(said @ described.T, (1, 0)).gather(2, tokens).unflatten(2, (inputs.slots.shape[1], WORDINGS, -1))
    alike = alike.amax(4).transpose(1, 2).float().clamp(min=0).square()
    in_context = 2 * torch.einsum("bsvd,btd->bstv", meanings.slots[inputs.slots], states).float()
    # A word such as "the" is in most descriptions, and so tells the slots apart no better than one that is in none.
    is_slot = inputs.is_slot[:, :, None]
    usual = (alike[..., DESCRIPTION] * is_slot).sum(1, keepdim=True) / is_slot.sum(1, keepdim=True).clamp(min=1)
    telling = (alike[..., DESCRIPTION] - usual)[..., None]
    return torch.cat([inputs.word_facts, alike, telling, in_context], dim=3) * (inputs.speakers > 0)[:, None, :, None]


def _similarity(meanings: Meanings, slots: Tensor, others: Tensor) -> Tensor:
    """Measure how alike two slots' names, descriptions and roles are, and whether they share a domain or are one."""
    alike = torch.einsum(
        "bsvd,brvd->bsrv", meanings.slots[slots][:, :, : ROLE + 1], meanings.slots[others][:, :, : ROLE + 1]
    )
    same = [
        meanings.domains[slots][:, :, None] == meanings.domains[others][:, None],
        slots[:, :, None] == others[:, None],
    ]
    return torch.cat([alike.float(), torch.stack(same, dim=3).float()], dim=3)
