"""What keeps a model from being made of a schema alone."""

from collections.abc import Callable, Iterator, Mapping

from dialoglue.support.errors import first_few
from dialoglue.types import Schema, plain_words
from dialoglue.types.spellings import label_key


def schema_faults(schema: Schema) -> list[str]:
    """Describe each fault of a schema that is all a model will know, with its remedy."""
    intents = [label for label in schema.labels if label != schema.out_of_scope]
    if not intents and not schema.slots:
        return ["it names no intent and no slot. Add [descriptions] or [slots] to a card, or give it training rows."]
    faults = []
    if len(intents) == 1 and not schema.slots and schema.kind in ("intent", "slots"):
        faults.append(
            f"its only intent is {intents[0]}, which would be the answer to every text. "
            "Add the other intents, with their descriptions."
        )
    if schema.slots and schema.kind == "intent":
        faults.append('it has slots, which a model of intents does not find. Write kind = "slots", or remove them.')
    if mute := [label for label in intents if not any(map(str.isalpha, label + schema.descriptions.get(label, "")))]:
        faults.append(
            f"these intents have no words in their names or descriptions: {first_few(mute)}. "
            "Give each a description in a card."
        )
    for intent, own in schema.intent_slots.items():
        strays = [name for name in own if name not in schema.slots] if intent in schema.labels else [intent]
        faults += [f"intent_slots names {name}, which is not in the schema. Add it, or correct it." for name in strays]
    faults += _alike("intents", {label: schema.descriptions.get(label, "") for label in schema.labels})
    described = ((label, schema.descriptions.get(label, "")) for label in schema.labels)
    faults += _alike("intents", {label: words for label, words in described if words}, _without_numbers)
    # Slots of different intents are never taken for each other.
    groups = [schema.intent_slots.get(label, schema.slots) for label in intents] if schema.intent_slots else []
    for slots in groups or [schema.slots]:
        faults += _alike("slots", {slot: schema.slots.get(slot, "") for slot in slots})
    return list(dict.fromkeys(faults))


def _without_numbers(name: str) -> str:
    return "".join(filter(str.isalpha, label_key(name)))


def _alike(what: str, descriptions: Mapping[str, str], key: Callable[[str], str] = label_key) -> Iterator[str]:
    """Describe the names that have the same key and the same description."""
    firsts: dict[tuple[str, str], str] = {}
    for name, description in descriptions.items():
        if (first := firsts.setdefault((key(name), plain_words(description)), name)) != name:
            yield (
                f"the {what} {first} and {name} have nearly the same name, and no description tells them apart. "
                "Describe each, or remove one."
            )
