"""A task's schema, from what its card declares and what its training rows hold."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel

from dialoglue.data.datasets.sgd import read_schema, service_names
from dialoglue.kinds import KINDS
from dialoglue.registry.cards import Slot, SlotFile
from dialoglue.registry.rows import Sources
from dialoglue.support.documents import read_toml, validate
from dialoglue.support.files import read_json
from dialoglue.types import Schema
from dialoglue.types.states import domain_of, spaced


class _VariantsFile(BaseModel):
    label_maps: dict[str, list[str]]


class _Described(BaseModel):
    description: str


class _Ontology(BaseModel):
    intents: dict[str, _Described] = {}
    slots: dict[str, _Described] = {}


def declared_schema(sources: Sources, found: Schema) -> Schema:
    """`found` with the card's descriptions, values and variants."""
    card = sources.card
    found = _with_services(sources, found)
    given = {
        name: Slot(description=words, values=list(found.values.get(name, ()))) for name, words in found.slots.items()
    }
    descriptions = dict(found.descriptions)
    if card.ontology_file is not None:
        path = sources.path(card.ontology_file)
        ontology = validate(_Ontology, read_json(path), str(path))
        given |= {name: Slot(description=slot.description) for name, slot in ontology.slots.items() if name in given}
        descriptions = {name: intent.description for name, intent in ontology.intents.items() if name in found.labels}
    if card.slots_file is not None:
        path = sources.path(card.slots_file)
        given |= validate(SlotFile, read_toml(path), str(path)).slots
    slots = dict(sorted((given | card.slots).items()))
    return replace(
        found,
        labels=tuple(sorted(card.labels)) or tuple(sorted({*found.labels, *card.descriptions})),
        descriptions=dict(sorted((descriptions | card.descriptions).items())),
        metrics=tuple(card.metrics),
        positive=card.positive,
        slots={name: slot.description for name, slot in slots.items()},
        values={name: slot.values for name, slot in slots.items() if slot.values},
        spoken={name: slot.spoken for name, slot in slots.items() if slot.spoken},
        variants=_variants(sources),
        out_of_scope=card.out_of_scope,
    )


def _with_services(sources: Sources, found: Schema) -> Schema:
    if (files := sources.card.services) is None:
        return found
    seen = service_names(map(sources.path, files.seen_files)) or set(map(domain_of, found.slots))
    declared = read_schema(map(sources.path, sources.card.service_files), found.kind, seen)
    return KINDS[found.kind].with_services(found, declared)


def _variants(sources: Sources) -> Mapping[str, list[str]]:
    if sources.card.variants_file is None:
        return sources.card.variants
    path = sources.path(sources.card.variants_file)
    table = validate(_VariantsFile, read_json(path), str(path)).label_maps
    return {spaced(value): list(map(spaced, variants)) for value, variants in table.items()}
