"""Training turns: each starts from the gold state before it, and knows which values the system offers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.encoder.tracker.catalogue import INTENT, Catalogue, intent_slot
from dialoglue.models.encoder.tracker.lexicon import Match, Mentions
from dialoglue.models.encoder.tracker.turns import Memory, Turn
from dialoglue.models.encoder.tracker.words import find_value, word_key
from dialoglue.types import Example
from dialoglue.types.states import DONTCARE, NO_INTENT, State, Variants, domain_of, variants_of


def labelled(turns: Sequence[Turn], examples: Sequence[Example], catalogue: Catalogue) -> list[Turn]:
    turns, whole = list(turns), with_one_variant(examples)
    for positions in dialogues_of(examples):
        targets = list(_targets([(examples[at], whole[at]) for at in positions], catalogue))
        memory = Memory()
        for number, (position, target) in enumerate(zip(positions, targets, strict=True)):
            offered = _offered(turns[position], memory, targets[number:], catalogue)
            turns[position] = replace(turns[position], memory=memory, target=target, offered=offered)
            memory = memory.after(turns[position], target, offered)
    return turns


def about_labelled_domains(turns: Sequence[Turn]) -> list[Turn]:
    """Keep the turns that change a slot, or lie between two changes in one domain.

    Any other may be about a held-out domain whose labels are erased, and would teach to leave that domain empty.
    """
    kept: set[int] = set()
    for positions in dialogues_of([turn.example for turn in turns]):
        changes = [(place, domains) for place, at in enumerate(positions) if (domains := _changed_domains(turns[at]))]
        kept.update(positions[place] for place, _ in changes)
        for (first, earlier), (last, later) in pairwise(changes):
            kept.update(positions[first:last] if earlier & later else ())
    return [turns[at] for at in sorted(kept)]


def _changed_domains(turn: Turn) -> set[str]:
    return set(map(domain_of, changed_slots(turn)))


def changed_slots(turn: Turn) -> set[str]:
    """Name the slots that a training turn sets, changes or clears."""
    return {slot for slot, _ in (turn.target or {}).items() ^ turn.memory.state.items()}


def _targets(rows: Sequence[tuple[Example, Example]], catalogue: Catalogue) -> Iterator[State]:
    """Whole states with their intents. A value stands as the tracker writes it, and keeps the gold's other variants."""
    intents: State = {}
    for row, whole in rows:
        active = getattr(row.target, "intents", {})
        intents |= {intent_slot(service): intent for service, intent in active.items()}
        target = {slot: intent for slot, intent in intents.items() if intent != NO_INTENT}
        for slot, value in whole.target.items():
            forms = (value, *variants_of(row.target.get(slot, value)))
            target[slot] = Variants.of(catalogue.lexicon.written(catalogue.numbers[slot], form) for form in forms)
        yield target


def _offered(turn: Turn, memory: Memory, targets: Sequence[State], catalogue: Catalogue) -> State:
    """Infer the system's offers, which states do not label: values that a slot has now or later, or alone knows.

    The second way has to find the offers that are declined, or training would teach that all are accepted.
    """
    keys = [word_key(word) for word in turn.word_texts()[: turn.user_word]]
    if not keys:
        return {}
    topics = _topics(turn, memory, catalogue)
    slots = [slot for slot in catalogue.slots_of(topics) if catalogue.roles[slot] != INTENT]
    offered: State = {}
    taken: set[int] = set()
    for name in map(catalogue.names.__getitem__, slots):
        for form in dict.fromkeys(form for target in targets if name in target for form in variants_of(target[name])):
            if form != DONTCARE and (places := find_value(keys, form)):
                offered.setdefault(name, form)
                taken.update(word for first, last in places for word in range(first, last + 1))
    said = Mentions(turn, catalogue.names, catalogue.lexicon)
    of_system = (mention for mention in said.found if mention.last < turn.user_word)
    for mention in sorted(of_system, key=lambda one: one.first - one.last):
        first, last, entry, match = mention
        owners = [slot for slot in slots if slot in entry.spellings]
        if match == Match.EXACT and len(owners) == 1 and taken.isdisjoint(range(first, last + 1)):
            taken.update(range(first, last + 1))
            is_telling = not entry.is_declared or not (entry.common or "0").isdigit()  # Most numbers count results.
            if is_telling and (value := said.meant(owners[0], mention)):
                offered.setdefault(catalogue.names[owners[0]], value)
    return offered


def _topics(turn: Turn, memory: Memory, catalogue: Catalogue) -> Iterable[str]:
    """Give the services that the turn names, or else the domains that changed last."""
    if catalogue.singles_out(named := catalogue.named_services(turn)):
        return named or ()
    ages = memory.domain_ages()
    return [domain for domain, age in ages.items() if age == min(ages.values())] or catalogue.members
