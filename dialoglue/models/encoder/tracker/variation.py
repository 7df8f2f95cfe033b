"""What training changes in a turn, to prepare for values, wordings and states that its dialogues do not have."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tracker.catalogue import Catalogue
from dialoglue.models.encoder.tracker.labels import changed_slots
from dialoglue.models.encoder.tracker.turns import FIRST_TOKEN, LAST_TOKEN, Turn, tokenise_turns
from dialoglue.models.encoder.tracker.words import find_value, word_key
from dialoglue.models.encoder.training.invention import Inventor, in_place_of, nearest_tokens
from dialoglue.types.states import DONTCARE, State, is_name, variants_of

_INVENTED_SHARE = 0.6
_INDEFINITE_SHARE = 0.3
_PLAIN_SHARE = 0.15
_FORGOTTEN_SHARE = 0.15
_MOST_REWORDED = 0.9
_REWORDINGS = (2, 5, 3)
"""How often a token gives way to a blank, to a neighbour, and to a function word."""
_FUNCTION_WORDS, _FREQUENT_WORDS = 90, 1_500
"""Vocabularies list their words by frequency, so about so many of the first are of each sort."""
_NEIGHBOURS = 60
_FILLED_SHARE = 0.4


class Variation:
    def __init__(self, catalogue: Catalogue, backbone: Backbone, turns: Sequence[Turn], swap_share: float) -> None:
        """Prepare to vary the training turns, and the more so the fewer names they have."""
        self._catalogue, self._tokenizer, self._swap_share = catalogue, backbone.tokenizer, swap_share
        self._scarcity = catalogue.name_scarcity if swap_share else 0.0
        self._known = [
            [value for value in catalogue.known_values(slot) if value != DONTCARE] if is_open and swap_share else []
            for slot, is_open in enumerate(catalogue.is_open)
        ]
        self._inventor = Inventor(backbone, (value for values in self._known for value in values))
        tokens = {token for turn in turns for token in turn.ids} if self._scarcity else set()
        self._neighbours = nearest_tokens(backbone, set(filter(self._tokenizer.letters_of, tokens)), _NEIGHBOURS)
        words = (token for token in range(self._tokenizer.size) if len(self._tokenizer.letters_of(token)) > 1)
        frequent = list(islice(words, _FREQUENT_WORDS)) or [self._tokenizer.blank_id]
        self._function_words, self._content_words = frequent[:_FUNCTION_WORDS], frequent[_FUNCTION_WORDS:] or frequent

    def __call__(self, turn: Turn, random: Random) -> Turn:
        return _with_slip(self._reworded(self._swapped(turn, random), random), random)

    def _swapped(self, turn: Turn, random: Random) -> Turn:
        catalogue, target, example = self._catalogue, turn.target or {}, turn.example
        system, text = example.system, example.text
        new = [(slot, value) for slot, value in target.items() if value != turn.memory.state.get(slot)]
        swaps: State = {}
        for slot, value in [*new, *turn.offered.items()]:
            number = catalogue.numbers[slot]
            is_fixed = value in (DONTCARE, *swaps, *catalogue.lexicon.choices[number]) or not catalogue.is_open[number]
            said = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.IGNORECASE)
            share = self._raised(self._swap_share, number)
            if is_fixed or random.random() >= share or not (found := said.search(f"{system}\n{text}")):
                continue
            other = self._other(number, found[0], random)
            swaps[value], template = catalogue.lexicon.written(number, other), other.replace("\\", r"\\")
            around = " ".join([*self._fillers(number, random), template, *self._fillers(number, random)])
            system, text = said.sub(template, system), said.sub(around, text)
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

    def _raised(self, share: float, slot: int) -> float:
        """Bring a share nearer to 1 for a slot of names, as far as names are scarce."""
        return share + (1 - share) * self._scarcity * self._catalogue.takes_names[slot]

    def _other(self, slot: int, said: str, random: Random) -> str:
        """Draw another of the slot's values or, in place of a name, an invented one."""
        known = self._known[slot] or [said]
        if not is_name(said) or random.random() >= self._raised(_INVENTED_SHARE, slot):
            return random.choice(known)
        invented = self._inventor.like(known, random)
        if self._scarcity and is_name(invented):
            invented = self._with_plain_words(invented, random)
        if said.islower():
            return invented.lower()
        return invented.title() if invented.islower() else invented

    def _with_plain_words(self, name: str, random: Random) -> str:
        """Put everyday words in a name of several, at times. Few names have too few to show that they can."""
        words = name.split()
        for place, word in enumerate(words if len(words) > 1 else ()):
            if place == 0 and word.lower() == "the":
                words[place] = in_place_of("a", word) if random.random() < _INDEFINITE_SHARE else word
            elif len(word) > len("the") and random.random() < _PLAIN_SHARE:
                words[place] = in_place_of(self._tokenizer.letters_of(random.choice(self._content_words)), word)
        return " ".join(words)

    def _fillers(self, slot: int, random: Random) -> list[str]:
        """Draw words to stand beside a name, so that its edges have to be told from the words and not their places."""
        if not (share := self._raised(0, slot)) or random.random() >= _FILLED_SHARE * share:
            return []
        tokens = random.choices(self._function_words, k=random.choice((1, 1, 2)))
        return list(filter(word_key, map(self._tokenizer.letters_of, tokens)))

    def _reworded(self, turn: Turn, random: Random) -> Turn:
        """Hide or replace some of the tokens around the names, or else any strange word would pass for one.

        A turn that sets anything but names is left alone, since one word may decide its label.
        """
        catalogue, target, changed = self._catalogue, turn.target or {}, changed_slots(turn)
        if not self._scarcity or not all(
            catalogue.takes_names[catalogue.numbers[slot]] and target.get(slot, DONTCARE) != DONTCARE
            for slot in changed
        ):
            return turn
        keys = list(map(word_key, turn.word_texts()))
        places = [place for slot in changed for place in find_value(keys, target[slot])]
        spans = [range(turn.words[first, FIRST_TOKEN], turn.words[last, LAST_TOKEN] + 1) for first, last in places]
        share, ids = self._scarcity * random.uniform(0, _MOST_REWORDED), list(turn.ids)
        for place, token in enumerate(ids):
            if token in self._neighbours and random.random() < share and not any(place in span for span in spans):
                sorts = [self._tokenizer.blank_id], self._neighbours[token], self._function_words
                ids[place] = random.choice(random.choices(sorts, _REWORDINGS)[0])
        return replace(turn, ids=ids)


def _with_slip(turn: Turn, random: Random) -> Turn:
    """Drop a slot from the turn's earlier state, at times.

    The tracker's own states will have gaps, which it should fill when a value comes up again.
    """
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
