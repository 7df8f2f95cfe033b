"""A Snips NLU data set in JSON or YAML, and the files of Snips' 2017 benchmark."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from pydantic import Field

from dialoglue.data.assistants.export import Export, Part, joined
from dialoglue.data.assistants.files import parsing_yaml
from dialoglue.data.row import Row
from dialoglue.types import Record

YAML_DOCUMENT = re.compile(r"^type:\s*(intent|entity)\b", re.MULTILINE)
_NAME = "Snips data set"
_SLOT = re.compile(r"\[([^\[\]:]+)(?::([^\[\]]+))?\](?:\(([^()]*)\))?")
"""The other way round from Rasa's: [slot:entity](words)."""


class _Piece(Part):
    text: str
    entity: str | None = None
    slot_name: str | None = None


class _Utterance(Part):
    data: list[_Piece]


class _Intent(Part):
    utterances: list[_Utterance]


class _Entry(Part):
    value: str
    synonyms: Sequence[str] = ()


class _Entity(Part):
    data: Sequence[_Entry] = ()
    use_synonyms: bool = True


class _DataSet(Part):
    intents: dict[str, _Intent]
    entities: dict[str, _Entity] = Field(default_factory=dict)


class _Slot(Part):
    name: str
    entity: str


class _Document(Part):
    type: str
    name: str
    slots: Sequence[_Slot] = ()
    utterances: Sequence[str] = ()
    values: Sequence[str | list[str]] = ()
    use_synonyms: bool = True


def fits(content: Record) -> bool:
    intents = content.get("intents")
    if isinstance(intents, dict):
        return "entities" in content or any(isinstance(one, dict) and "utterances" in one for one in intents.values())
    return bool(content) and all(map(_is_benchmark_intent, content.values()))


def _is_benchmark_intent(rows: Any) -> bool:
    first = rows[0] if isinstance(rows, list) and rows else None
    return isinstance(first, dict) and list(first) == ["data"] and isinstance(first["data"], list)


def read(file_name: str, content: Record) -> list[Row]:
    if not isinstance(content.get("intents"), dict):
        content = {"intents": {intent: {"utterances": rows} for intent, rows in content.items()}}
    export = Export(file_name, _NAME)
    data = export.checked(_DataSet, content, file_name)
    for name, intent in data.intents.items():
        if not intent.utterances:
            export.unused_names["the intents without utterances:"].append(name)
        for number, utterance in enumerate(intent.utterances, 1):
            _add(export, f"{file_name}, utterance {number} of {name}", name, utterance.data)
    for name, entity in data.entities.items():
        for entry in entity.data:
            _add_entry(export, name, [entry.value, *entry.synonyms], entity.use_synonyms)
    return export.finish()


def read_yaml(file_name: object, contents: Mapping[str, str]) -> list[Row]:
    """Read several YAML files as one data set.

    An intent's entities are often in other files. A slot without words takes its entity's values in turn.
    """
    export = Export(file_name, _NAME)
    documents = [(where, one) for where, content in contents.items() for one in _documents(export, where, content)]
    utterances = [
        (f"{where}, utterance {number} of {document.name}", document.name, pieces)
        for where, document in documents
        for number, pieces in enumerate(_utterances(document), 1)
    ]
    known: dict[str | None, list[str]] = defaultdict(list)
    for _, document in documents:
        for entry in filter(None, document.values):
            forms = [entry] if isinstance(entry, str) else entry
            _add_entry(export, document.name, forms, document.use_synonyms)
            known[document.name].append(forms[0])
    for piece in (piece for *_, pieces in utterances for piece in pieces if piece.entity and piece.text):
        known[piece.entity].append(piece.text)
    turns = {entity: cycle(dict.fromkeys(values)) for entity, values in known.items()}
    for where, intent, pieces in utterances:
        bare = [piece for piece in pieces if piece.entity and not piece.text]
        if all(piece.entity in turns for piece in bare):
            for piece in bare:
                piece.text = next(turns[piece.entity])
            _add(export, where, intent, pieces)
        else:
            export.left_out["with a slot that has neither words nor a listed value"].append(where)
    return export.finish()


def _documents(export: Export, where: str, content: str) -> list[_Document]:
    import yaml

    with parsing_yaml(where):
        loaded = list(filter(None, yaml.load_all(content, yaml.BaseLoader)))
    return export.checked(list[_Document], loaded, where)


def _utterances(document: _Document) -> Iterator[list[_Piece]]:
    """Yield the pieces of each utterance. A slot's entity needs to be named only once in an intent."""
    named = {slot: entity for marked in document.utterances for slot, entity, _ in _SLOT.findall(marked) if entity}
    entities = named | {slot.name: slot.entity for slot in document.slots}
    for marked in document.utterances:
        parts = _SLOT.split(marked.strip())
        pieces = [_Piece(text=parts[0])]
        for slot, entity, words, rest in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
            entity = entity or entities.get(slot, slot)
            pieces += [_Piece(text=words or "", entity=entity, slot_name=slot), _Piece(text=rest)]
        yield pieces


def _add(export: Export, where: str, intent: str, pieces: list[_Piece]) -> None:
    for piece in pieces:
        if piece.entity:
            export.link(piece.entity, piece.slot_name or piece.entity)
    text, spans = joined((piece.text, piece.slot_name or piece.entity) for piece in pieces)
    export.add(where, text, [intent], spans)


def _add_entry(export: Export, entity: str, forms: list[str], use_synonyms: bool) -> None:
    value, *synonyms = forms
    export.add_entry(entity, value, synonyms if use_synonyms else [])
    if not use_synonyms:
        export.unused["synonyms that are switched off"] += len(synonyms)
