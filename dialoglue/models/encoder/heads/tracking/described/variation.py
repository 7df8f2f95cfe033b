"""Training turns are varied, so that a tracker goes by a value's context and not by the values that it has seen."""

import re
from dataclasses import replace
from random import Random

from dialoglue.examples.values import DONTCARE, State, variants_of
from dialoglue.models.encoder.heads.tracking.described.catalogue import Catalogue
from dialoglue.models.encoder.heads.tracking.turns import Turn, tokenise_turns
from dialoglue.models.encoder.heads.tracking.words import find_value, word_key
from dialoglue.models.encoder.tokenizer import Tokenizer

_INVENTED_SHARE = 0.6
_JOINED_SHARE = 0.4
_FORGOTTEN_SHARE = 0.15
_TRIES = 20


class Variation:
    def __init__(self, catalogue: Catalogue, tokenizer: Tokenizer, swap_share: float) -> None:
        self._catalogue, self._tokenizer, self._swap_share = catalogue, tokenizer, swap_share

    def __call__(self, turn: Turn, random: Random) -> Turn:
        return _with_slip(self._swapped(turn, random), random)

    def _swapped(self, turn: Turn, random: Random) -> Turn:
        catalogue, target, example = self._catalogue, turn.target or {}, turn.example
        system, text = example.context["system"], example.text
        new = [(slot, value) for slot, value in target.items() if value != turn.memory.state.get(slot)]
        swaps: State = {}
        for slot, value in [*new, *turn.offered.items()]:
            number = catalogue.numbers[slot]
            is_fixed = value in (DONTCARE, *swaps, *catalogue.lexicon.choices[number]) or not catalogue.is_open[number]
            said = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.IGNORECASE)
            if is_fixed or random.random() >= self._swap_share or not (found := said.search(f"{system}\n{text}")):
                continue
            other = self._other(number, found[0], random)
            swaps[value], template = catalogue.lexicon.written(number, other), other.replace("\\", r"\\")
            system, text = said.sub(template, system), said.sub(template, text)
        if not swaps:
            return turn

        def swap(value: str) -> str:
            return next((swaps[form] for form in variants_of(value) if form in swaps), value)

        target, offered, state = (
            {slot: swap(value) for slot, value in own.items()} for own in (target, turn.offered, turn.memory.state)
        )
        offers = {slot: offer._replace(value=swap(offer.value)) for slot, offer in turn.memory.offers.items()}
        reworded = replace(example, text=text, context={**example.context, "system": system})
        (fresh,) = tokenise_turns(self._tokenizer, [reworded])
        return replace(fresh, memory=replace(turn.memory, state=state, offers=offers), target=target, offered=offered)

    def _other(self, slot: int, said: str, random: Random) -> str:
        """Another of the slot's values or, in place of a name, words drawn from the encoder's vocabulary."""
        known = [value for value in self._catalogue.known_values(slot) if value != DONTCARE] or [said]
        sample = random.choices(known, k=3)
        if any(map(str.isdigit, "".join([said, *sample]))) or random.random() >= _INVENTED_SHARE:
            return sample[0]
        words = [self._word(random) for _ in range(max(len(sample[0].split()) + random.choice((-1, 0, 0, 1)), 1))]
        if len(words) > 2 and random.random() < _JOINED_SHARE:  # Titles have common words inside, too.
            words[-2] = random.choice(sample[1].split())
        return " ".join(word.lower() if said.islower() else word.capitalize() for word in words).strip() or said

    def _word(self, random: Random) -> str:
        drawn = (self._tokenizer.letters_of(random.randrange(self._tokenizer.size)) for _ in range(_TRIES))
        pieces = filter(lambda letters: len(letters) > 1, drawn)
        return next(pieces, "") + (next(pieces, "")[-3:] if random.random() < _JOINED_SHARE else "")


def _with_slip(turn: Turn, random: Random) -> Turn:
    """Its own states will have gaps, which it should fill when a value comes up again."""
    state = turn.memory.state
    if not state or random.random() >= _FORGOTTEN_SHARE:
        return turn
    keys = list(map(word_key, turn.word_texts()))
    if not (repeated := [slot for slot in sorted(state) if find_value(keys, state[slot])]):
        return turn
    lost = random.choice(repeated)
    ages = {slot: age for slot, age in turn.memory.ages.items() if slot != lost}
    return replace(
        turn, memory=replace(turn.memory, state={slot: state[slot] for slot in state if slot != lost}, ages=ages)
    )
