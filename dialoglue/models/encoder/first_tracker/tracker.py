"""The head that updates a dialogue state from one exchange."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize

from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Outputs, in_words
from dialoglue.models.encoder.first_tracker.predictor import EXPECTS_UNSEEN, ReleasedPredictor, TurnFacts
from dialoglue.models.encoder.first_tracker.scorer import Inputs, Scorer
from dialoglue.models.encoder.first_tracker.unseen import DOMAIN
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.reading import Reading, read
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.tracker.head import StateTracker, check_has_values
from dialoglue.models.encoder.tracker.inventory import with_respellings
from dialoglue.models.encoder.tracker.layers import IMPOSSIBLE, loss_of_choices
from dialoglue.models.encoder.tracker.lexicon import collect_slots
from dialoglue.models.encoder.tracker.turns import Memory, Turn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import domain_of

_UNSEEN_SCORER = "stranger_scorer"
"""The weights' prefix, as stored models have it."""


class _Meanings(NamedTuple):
    slots: Tensor
    values: Tensor


class Tracker(StateTracker):
    predictor: ReleasedPredictor

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.scorer = Scorer(backbone.width, backbone.word_width, options.dropout)
        if inventory[EXPECTS_UNSEEN]:
            self.add_module(_UNSEEN_SCORER, Scorer(backbone.width, backbone.word_width, options.dropout))
        slots: dict[str, Record] = inventory["slots"]
        self._slots, self._lexicon = self.predictor.slots, self.predictor.lexicon
        self._slot_ids = self.predictor.ids_of([part for name, slot in slots.items() for part in _wording(name, slot)])
        most = max(1, *map(len, self._lexicon.choices))
        self._value_ids = self.predictor.ids_of(
            [
                " ".join(slot["spoken"].get(value, [value]))
                for slot, values in zip(slots.values(), self._lexicon.choices, strict=True)
                for value in (*values, *[""] * (most - len(values)))
            ]
        )

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        check_has_values(train)
        train = with_one_variant(train)
        return {"slots": with_respellings(collect_slots(train, schema), train)}

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        kept = self.inventory["slots"].keys() - inventory["slots"].keys()
        expects = {EXPECTS_UNSEEN: self.inventory[EXPECTS_UNSEEN]}
        return self.with_own_values(train, kept), self.with_own_slots(inventory, kept) | expects

    def training_items(self, examples: Sequence[Example]) -> list[Turn]:
        """Only here does a turn start from the gold state of the one before."""
        turns, examples = self.items(examples), with_one_variant(examples)
        for positions in dialogues_of(examples):
            memory = Memory()
            for position in positions:
                gold = examples[position].target
                target = {name: self._lexicon.written(self._slots.index(name), gold[name]) for name in gold}
                turns[position] = replace(turns[position], memory=memory, target=target)
                memory = memory.after(turns[position], target)
        return turns

    def loss(self, batch: Sequence[Turn], random: Random) -> Tensor:
        choices = self.predictor.choices(batch, random)
        blanked = [replace(turn, ids=self.blanked(turn.ids, random)) for turn in batch]
        passages, facts = self.predictor.inputs(blanked, choices)
        scores = self._scores(read(self.backbone, passages), self.on_device(facts), self.constants())
        right = choices.right()
        # A slot without a training value stays out, or it would learn never to change.
        right[:, [not slot["seen"] for slot in self.inventory["slots"].values()]] = False
        return loss_of_choices(scores, torch.as_tensor(right, device=scores.device))

    def constants(self) -> _Meanings:
        return _Meanings(
            *(self._meanings(ids).unflatten(0, (len(self._slots), -1)) for ids in (self._slot_ids, self._value_ids))
        )

    def outputs(self, reading: Reading, inputs: TurnFacts, constants: _Meanings) -> Outputs:
        return Outputs(choices=self._scores(reading, inputs, constants).softmax(2))

    def _scores(self, reading: Reading, facts: TurnFacts, meanings: _Meanings) -> Tensor:
        names, shown = meanings.slots[:, :2], facts.shown
        words = normalize(embedding(facts.first_places, reading.embeddings), dim=2)
        likeness = torch.einsum("btd,spd->bstp", words, names).float().clamp(min=0)
        if shown is not None:
            to_domain, to_name = likeness.unbind(3)
            likeness = torch.stack([to_domain * shown[:, :, None, DOMAIN], to_name], dim=3)
        # Unit vectors have small entries, and a linear layer expects entries near 1.
        gain = self.backbone.word_width**0.5
        inputs = Inputs(
            words=embedding(facts.places, reading.states).mean(2),
            exchanges=reading.firsts,
            speakers=facts.speakers,
            word_facts=torch.cat([facts.word_facts, likeness], dim=3),
            slots=gain * meanings.slots,
            slot_facts=facts.slot_facts,
            kinship=torch.einsum("spd,rpd->srp", names, names).float().square(),
            values=gain * meanings.values,
            mention_words=facts.mention_words,
            mention_types=facts.mention_types,
        )
        scores = self.scorer(inputs)
        if shown is not None:
            disguised = replace(inputs, slots=inputs.slots[self.predictor.unseen.namesakes] * shown[..., None])
            scores = torch.where(shown[:, :, DOMAIN, None], scores, self.get_submodule(_UNSEEN_SCORER)(disguised))
        return scores.masked_fill(~facts.allowed, IMPOSSIBLE)

    def _meanings(self, texts: Sequence[Ids]) -> Tensor:
        """The direction of each text's word embeddings, which costs no pass of the encoder. Zero for no text."""
        ids = self.backbone.tensor([token for text in texts for token in text])
        offsets = self.backbone.tensor([0, *map(len, texts[:-1])]).cumsum(0)
        embeddings = self.backbone.encoder.get_input_embeddings().weight.detach()
        return normalize(embedding_bag(ids, embeddings, offsets, mode="sum"), dim=1)


def _wording(name: str, slot: Record) -> tuple[str, str, str]:
    domain = domain_of(name)
    return in_words(domain), in_words(name.removeprefix(domain)), slot["description"] or in_words(name)
