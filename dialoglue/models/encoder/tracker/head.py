"""The head that updates a dialogue state from one exchange."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.heads.base import PortableNetwork, Reading, StepOutputs, read
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.tracker.catalogue import ASSUMES_ARGUMENTS, UNDECLARED, take_inventory, training_views
from dialoglue.models.encoder.tracker.choices import OFFER, STATE, Choices, TurnFacts
from dialoglue.models.encoder.tracker.labels import about_labelled_domains, changed_slots, labelled
from dialoglue.models.encoder.tracker.predictor import SIMILARITY, DescribedPredictor
from dialoglue.models.encoder.tracker.scorer import WORDINGS, Meanings, Scorer, loss_of_choices
from dialoglue.models.encoder.tracker.thresholds import Recorder, Thresholds, best_thresholds
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.models.encoder.tracker.variation import Variation
from dialoglue.models.encoder.tracker.words import Case
from dialoglue.splits import Stage
from dialoglue.splits.sampling import about_so_many
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import State, domain_of


class StateTracker(PortableNetwork[Turn]):
    def with_earlier_slots(self, inventory: Record, kept: Collection[str]) -> Record:
        """Add the `kept` slots of the earlier task to an inventory.

        They are tracked silently: they claim other domains' values, and new slots copy from them.
        """
        earlier: dict[str, Record] = self.inventory["slots"]
        slots = dict(sorted(({name: earlier[name] for name in kept} | inventory["slots"]).items()))
        for name in earlier.keys() & inventory["slots"].keys():
            seen = Counter(earlier[name]["seen"]) + Counter(slots[name]["seen"])
            respellings = earlier[name].get("respellings", {}) | slots[name]["respellings"]
            slots[name] = slots[name] | {"seen": dict(seen.most_common()), "respellings": respellings}
        return inventory | {"slots": slots, "silent": sorted(kept)}


_OFFER_WEIGHT = 0.5
_UNCASED_SHARE = 0.25
_TRAINED_PER_TRIED = 5
_LEAST_TRIED = 2_000


class DescribedTracker(StateTracker):
    predictor: DescribedPredictor
    _varied: Variation
    """Made with the training items."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, {"reader": options.encoder} | inventory)
        self._catalogue = catalogue = self.predictor.catalogue
        wordings = self.predictor.ids_of([text for wording in catalogue.wordings() for text in wording[:WORDINGS]])
        self.meanings = Meanings(catalogue, wordings, backbone.width)
        reads_case = self.options.letter_case or inventory.get("reads_case", False)
        self.scorer = Scorer(backbone.width, options.dropout, reads_case=reads_case)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        if train and not any(example.target for example in train):
            raise InputError("No training turn has a value in its state, so there is nothing to learn.")
        inventory = take_inventory(train, schema)
        return inventory | {"reads_case": inventory["name_scarcity"] > 0}

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        """Pass on the slots that belong to a domain, if both tasks name their turns' services or neither does."""
        earlier, has_services = self.inventory, bool(inventory["services"])
        kept: set[str] = set()
        if has_services == bool(earlier["services"]):
            kept = set(filter(domain_of, earlier["slots"].keys() - inventory["slots"].keys()))
        merged = self.with_earlier_slots(inventory, kept) | {"reader": earlier["reader"]}
        for name in earlier["slots"].keys() & inventory["slots"].keys():
            merged["slots"][name]["implied"] = sorted(
                {*earlier["slots"][name]["implied"], *merged["slots"][name]["implied"]}
            )
        merged["services"] = {
            name: earlier["services"][name] for name in sorted(set(map(domain_of, kept)) & set(earlier["services"]))
        } | inventory["services"]
        if not train:  # The weights stay, and so does the decoding that suits them.
            merged |= {key: earlier[key] for key in ("one_slot_a_name", "thresholds") if key in earlier}
            merged[ASSUMES_ARGUMENTS] = UNDECLARED not in self._catalogue.roles
        merged["reads_case"] = inventory["reads_case"] or self.scorer.case is not None
        merged["is_verbatim"] = inventory["is_verbatim"] or (earlier["is_verbatim"] and inventory["is_said"])
        return train if has_services else self._with_predicted_values(train, kept), merged

    def _with_predicted_values(self, train: Sequence[Example], kept: Collection[str]) -> Sequence[Example]:
        """Fill in the `kept` slots with this tracker's predictions, since new rows have no labels for them."""
        if not kept:
            return train
        states: list[State] = [prediction["state"] for prediction in self.predict(self.items(train), 1)]
        return [
            replace(row, target={name: value for name, value in state.items() if name in kept} | row.target)
            for row, state in zip(train, states, strict=True)
        ]

    def training_items(self, examples: Sequence[Example]) -> list[Turn]:
        catalogue = self._catalogue
        turns = labelled(self.items(examples), examples, catalogue)
        self._varied = Variation(catalogue, self.backbone, turns, self.options.value_swap)
        expects_other_domains = self.options.domain_dropout and any(catalogue.trained) and not catalogue.services
        return about_labelled_domains(turns) if expects_other_domains else turns

    def count_values(self, item: Turn) -> int:
        return len(changed_slots(item))

    def initialise(self, items: Sequence[Turn]) -> None:
        if not self.meanings.slots.any():
            self.meanings.read(self._reader())
            self.predictor.arrays[SIMILARITY] = self.meanings.similarity()

    def _reader(self) -> Backbone:
        name = self.inventory["reader"]
        try:
            return Backbone.open(name, self.options.max_tokens)
        except InputError as error:
            raise InputError(
                f"A tracker reads a new schema with the encoder that it started from, which is {name}. {error}"
            ) from None

    def step(self, batch: Sequence[Turn], random: Random) -> StepOutputs:
        catalogue, device = self._catalogue, self.backbone.device
        turns = [self._varied(turn, random) for turn in batch]
        hidden = self.options.domain_dropout
        if catalogue.services:
            hidden = max(hidden, self.options.service_dropout)
        views = training_views(turns, catalogue, hidden, random)
        choices = Choices(turns, views, catalogue, random)
        blanked = [replace(turn, ids=self.blanked(turn.ids, random)) for turn in turns]
        passages, facts = self.predictor.inputs(blanked, choices)
        if self.scorer.case is not None:  # Many users type no capitals.
            facts.cases[[random.random() < _UNCASED_SHARE for _ in turns]] = Case.UNTOLD
        reading = read(self.backbone, passages)
        scores = self.scorer(reading, self.on_device(facts), self.meanings, self.constants())
        right = choices.right()
        requested, is_framed = np.zeros((2, *right.shape[:2]), dtype=np.float32)
        for row, (turn, view) in enumerate(zip(turns, views, strict=True)):
            right[row, : len(view.slots)] &= catalogue.is_taught[view.slots, None, None]
            if (asked := getattr(turn.example.target, "requested", None)) is not None:
                requested[row, : len(view.slots)] = [catalogue.names[slot] in asked for slot in view.slots]
                is_framed[row, : len(view.slots)] = 1
        wanted, asked, weights = (torch.as_tensor(array, device=device) for array in (right, requested, is_framed))
        losses = loss_of_choices(scores.choices, wanted)
        requests = binary_cross_entropy_with_logits(scores.requested, asked, weights, reduction="sum") / len(batch)
        loss = losses[STATE] + _OFFER_WEIGHT * losses[OFFER] + requests
        return StepOutputs(loss, scores.choices[:, :, STATE], wanted[:, :, STATE], reading.pooled)

    def choose_thresholds(self, stage: Stage) -> Record:
        """Choose them on a fifth as many rows as training had, where those are enough to tell.

        With services, the slots that count are mostly new ones. Silent slots have no labels.
        """
        options, count = self.options, min(len(stage.train) // _TRAINED_PER_TRIED, len(stage.validation))
        if (
            count < _LEAST_TRIED
            or options.change_thresholds
            or self._catalogue.services
            or self.inventory.get("silent")
        ):
            return {}
        rows = about_so_many(KINDS[stage.schema.kind], stage.validation, count)
        self.predictor.thresholds = recorder = Recorder()
        self.predict(self.items([row.without_answers() for row in rows]), 1)
        self.inventory["thresholds"] = chosen = best_thresholds(recorder, rows, stage.schema, options.change_threshold)
        self.predictor.thresholds = Thresholds(chosen, options.change_threshold)
        return {"change_thresholds": chosen}

    def constants(self) -> Tensor:
        return self.backbone.word_embeddings(self.meanings.vocabulary)

    def outputs(self, reading: Reading, inputs: TurnFacts, constants: Tensor) -> Outputs:
        scores = self.scorer(reading, inputs, self.meanings, constants)
        return Outputs(choices=scores.choices.softmax(3), requested=scores.requested)
