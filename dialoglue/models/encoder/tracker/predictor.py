"""What the tracker does before and after its network: it follows each dialogue from its own predictions."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.kinds.state import dialogues_of
from dialoglue.models.encoder.decoding.base import Engine, Predictor, in_words
from dialoglue.models.encoder.options import StateOptions
from dialoglue.models.encoder.passages import Passage, starts_of
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.models.encoder.tracker.catalogue import INTENT, Catalogue, View, intent_slot
from dialoglue.models.encoder.tracker.choices import KEEP, OFFER, STATE, Choices, Facts, TurnFacts
from dialoglue.models.encoder.tracker.thresholds import Change, Thresholds
from dialoglue.models.encoder.tracker.turns import Memory, Turn, tokenise_turns
from dialoglue.models.estimator import Previous
from dialoglue.support.errors import first_few
from dialoglue.support.notices import track, warn
from dialoglue.types import Example, Record
from dialoglue.types.states import NO_INTENT, State, domain_of


class StatePredictor(Predictor[Turn]):
    @abstractmethod
    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        """Predict each turn, and give what the next turn starts from."""

    def items(self, examples: Sequence[Example]) -> list[Turn]:
        return tokenise_turns(self.tokenizer, examples)

    def predict(self, engine: Engine, items: Sequence[Turn], top: int) -> list[Record]:
        """Advance the dialogues together, each from the state that was predicted for it."""
        dialogues = dialogues_of([turn.example for turn in items])
        memories = [Memory()] * len(dialogues)
        predictions: dict[int, Record] = {}
        with track("Predicting", len(items)) as update:
            for positions in zip_longest(*dialogues):
                going = [(number, position) for number, position in enumerate(positions) if position is not None]
                for group in engine.batches([len(items[position]) for _, position in going], slack=0.5):
                    members = [going[index] for index in group]
                    turns = [replace(items[position], memory=memories[number]) for number, position in members]
                    for (number, position), followed in zip(members, self.follow(engine, turns), strict=True):
                        predictions[position], memories[number] = followed
                    update(len(predictions), "")
        return [self._spoken(predictions[position]) for position in range(len(items))]

    def advance(self, engine: Engine, memory: Memory | None, example: Example) -> tuple[Record, Memory]:
        ((prediction, after),) = self.follow(engine, [replace(self.items([example])[0], memory=memory or Memory())])
        return self._spoken(prediction), after

    def memory_of(self, previous: Previous) -> Memory:
        """Make a memory of a given state. When its slots changed is not known, so none counts as just changed."""
        return Memory(previous.state, dict.fromkeys(previous.state, 1))

    def _spoken(self, prediction: Record) -> Record:
        """Leave out the slots that are tracked silently for a source, and the intents of its services."""
        silent = set(self.inventory.get("silent", ()))
        spoken: Record = {"state": {slot: value for slot, value in prediction["state"].items() if slot not in silent}}
        if silent and "intents" in prediction:
            hidden = set(map(domain_of, silent)) - set(map(domain_of, self.inventory["slots"].keys() - silent))
            spoken["intents"] = {name: intent for name, intent in prediction["intents"].items() if name not in hidden}
            spoken["requested"] = [slot for slot in prediction["requested"] if slot not in silent]
        return prediction | spoken

    def ids_of(self, texts: Sequence[str]) -> list[Ids]:
        """Tokenise each text as it would stand inside a sentence, after a space."""
        return self.tokenizer.encode([f" {text}".rstrip() for text in texts]).ids


SURELY_KEPT = 0.98
"""A slot that is this likely to keep its value needs no closer look."""
_CHOICES_WEIGHED = 12


def value_chances(
    chances: NDArray[np.float32],
    value_of: Callable[[int], str | None],
    current: str | None,
    may_take: Callable[[str | None], bool] = lambda _: True,
) -> dict[str | None, float]:
    """Give the chances of the current value and of the likeliest others. Choices that give one value count together."""
    totals: dict[str | None, float] = defaultdict(float, {current: 0.0})
    for choice in np.argsort(-chances, kind="stable")[:_CHOICES_WEIGHED].tolist():
        if chances[choice] > 0 and may_take(value := value_of(choice)):
            totals[value] += float(chances[choice])
    return totals


_OFFER_THRESHOLD = 0.15
"""Low, since an offer changes nothing until the user accepts it, and training knows only some of them."""


_Changes = dict[tuple[int, int], Change]
"""By the slot's place in the view, and the output."""


def one_slot_a_name(changes: _Changes, turn: Turn, catalogue: Catalogue) -> _Changes:
    """Give a name that the user says once to the likeliest of a domain's slots that want it, with all their shares.

    From few names, a tracker learns sooner that words are a name than whose it is.
    """
    kept: _Changes = {}
    owners: dict[tuple[str, int], tuple[int, int]] = {}  # By domain and word.
    for (place, output), change in sorted(changes.items(), key=lambda pair: -pair[1].share):
        takes_names = output == STATE and catalogue.takes_names[catalogue.numbers[change.slot]]
        spans = turn.said_by_user(change.value) if takes_names and change.value else []
        if len(spans) == 1:
            ((first, last),) = spans
            words = [(domain_of(change.slot), word) for word in range(first, last + 1)]
            if owner := next(filter(None, map(owners.get, words)), None):
                kept[owner] = kept[owner]._replace(share=min(kept[owner].share + change.share, 1.0))
                continue
            owners |= dict.fromkeys(words, (place, output))
        kept[place, output] = change
    return kept


def decode(
    choices: Choices,
    row: int,
    chances: NDArray[np.float32],
    is_requested: NDArray[np.bool_],
    options: StateOptions,
    thresholds: Thresholds,
) -> tuple[Record, Memory]:
    """Turn one turn's chances (slots x outputs x choices) into its prediction and the next memory."""
    turn, slots, catalogue = choices.turns[row], choices.views[row].slots, choices.catalogue
    found: list[State] = [dict(turn.memory.state), {}]
    confidences = chances[: len(slots), :, KEEP].copy()
    totals, changes = {}, {}
    for place, output in np.argwhere(confidences < SURELY_KEPT).tolist():
        name, value_of = catalogue.names[slots[place]], partial(choices.value, row, place, output)
        totals[place, output] = own = value_chances(chances[place, output], value_of, current := value_of(KEEP))
        confidences[place, output] = own[current]
        if rivals := [value for value in own if value != current]:
            rival = max(rivals, key=own.__getitem__)
            changes[place, output] = Change.of(turn, name, rival, own[rival] / (own[rival] + own[current]))
    if catalogue.one_slot_a_name:
        changes = one_slot_a_name(changes, turn, catalogue)
    for (place, output), change in changes.items():
        is_trained = catalogue.is_taught[slots[place]] and catalogue.domains[slots[place]] in catalogue.trained
        if output == STATE and is_trained:
            is_made = thresholds.allow(change)
        else:
            is_made = change.share > (options.unseen_slot_threshold if output == STATE else _OFFER_THRESHOLD)
        if is_made:
            confidences[place, output] = totals[place, output][change.value]
            found[output].pop(change.slot, None)
            found[output] |= {} if change.value is None else {change.slot: change.value}

    state, named = found[STATE], catalogue.named_services(turn)
    values = {
        name: value
        for name, value in sorted(state.items())
        if catalogue.roles[catalogue.numbers[name]] != INTENT and (named is None or domain_of(name) in named)
    }
    prediction: Record = {"state": values}
    if catalogue.services:
        active = (
            [service for service in catalogue.services if intent_slot(service) in state] if named is None else named
        )
        prediction["intents"] = {service: state.get(intent_slot(service), NO_INTENT) for service in active}
        prediction["requested"] = [
            catalogue.names[slot]
            for slot, is_asked in zip(slots, is_requested, strict=False)
            if is_asked and catalogue.roles[slot] != INTENT
        ]
    prediction["confidence"] = round(float(confidences[:, STATE].min(initial=1.0)), 6)
    return prediction, turn.memory.after(turn, state, found[OFFER])


SIMILARITY = "kinship"
"""The array of how alike any two slots of the catalogue are, under the name that stored heads have."""


class DescribedPredictor(StatePredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        self.catalogue = Catalogue(inventory, tokenizer.is_word)
        self.thresholds = Thresholds(inventory.get("thresholds") or options.change_thresholds, options.change_threshold)
        names = self.catalogue.names
        self._name_ids = dict(zip(names, self.ids_of(list(map(in_words, names))), strict=True))
        self.arrays[SIMILARITY] = np.zeros((len(names), len(names)), np.float32)

    def items(self, examples: Sequence[Example]) -> list[Turn]:
        turns = super().items(examples)
        if strange := sorted({name for turn in turns for name in self.catalogue.unknown_services(turn)}):
            self.catalogue.check_known(strange)
            warn(f"No training row or schema has the services {first_few(strange)}, so their frames stay empty.")
        return turns

    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        choices = Choices(batch, [View.of(turn, self.catalogue) for turn in batch], self.catalogue, None)
        passages, facts = self.inputs(batch, choices)
        outputs = engine.read(passages, middle=False)(facts)
        return [
            decode(choices, row, outputs.choices[row], outputs.requested[row] > 0, self.options, self.thresholds)
            for row in range(len(batch))
        ]

    def memory_of(self, previous: Previous) -> Memory:
        active = {intent_slot(service): name for service, name in previous.intents.items() if name != NO_INTENT}
        return super().memory_of(Previous(previous.state | active, {}))

    def inputs(self, batch: Sequence[Turn], choices: Choices) -> tuple[list[Passage], TurnFacts]:
        """Make the network's inputs.

        A turn that does not name its services is reminded of what the dialogue is about.
        """
        passages = [
            Passage(
                self.tokenizer.lead([] if view.is_named else turn.memory.recollection(self._name_ids)), turn.ids, []
            )
            for turn, view in zip(batch, choices.views, strict=True)
        ]
        return passages, Facts(choices, self.arrays[SIMILARITY]).for_network(starts_of(passages))
