"""Rasa's inline markup: [Paris](city), [NYC](city:New York), and [Paris]{"entity": "city", "role": "from"}."""

import json
import re

from dialoglue.examples import Record
from dialoglue.examples.example import Canonical
from dialoglue.support.errors import InputError

# A link in Markdown looks much the same, but has an address where the slot would be.
_WORDS, _NO_ADDRESS = r"\[(?P<words>[^\[\]\n]+)\]", r"(?!https?:|mailto:|www\.)"
_ENTITY = r"\{[^{}\n]*entity[^{}\n]*\}"
_MARKUP = re.compile(
    rf"{_WORDS}(?:\({_NO_ADDRESS}(?![^\s():]*/[^\s():]*\.)(?P<slot>[^\W\d][^\s():,\[\]]*)(?::(?P<value>[^()\n]*))?\)"
    rf"|(?P<json>{_ENTITY}|\[(?:\s*{_ENTITY},?)+\s*\]))"
)
"""In a table, where brackets may also be code."""
_ENDS_A_NAME = re.compile(r"[\w)\]]", re.ASCII)
_OBJECT = r'\{(?:"(?:[^"\\\n]|\\.)*+"|[^{}"\n])*+\}'
RASA_MARKUP = re.compile(
    rf"{_WORDS}(?:\({_NO_ADDRESS}(?P<slot>[^():\n]+)(?::(?P<value>(?:[^()\n]|\([^()\n]*\))*+))?\)"
    rf'|(?P<json>{_OBJECT}|\[(?:\s*{_OBJECT}\s*,?)+\s*\]|\[?\{{\s*"[^\n]*))'
)
"""In Rasa's own files, where an entity can have any name. The last form is an annotation that was cut short."""


def has_markup(text: object) -> bool:
    return isinstance(text, str) and "]" in text and _MARKUP.search(text) is not None


def has_markup_apart(text: str) -> bool:
    """Tell whether some markup stands apart from the word before it, unlike the brackets of code: `handlers[0](x)`."""
    return any(not _ENDS_A_NAME.match(text, match.start() - 1) or not match.start() for match in _MARKUP.finditer(text))


def read_markup(marked: str) -> Record:
    """The bare text and its spans."""
    text, entities = read_entities(marked, _MARKUP)
    spans = [
        {"slot": slot_name(entity), "start": entity["start"], "end": entity["end"]}
        | ({"value": entity["value"]} if isinstance(entity.get("value"), Canonical) and entity["value"] != "" else {})
        for entity in entities
    ]
    return {"text": text, "spans": spans}


def read_entities(marked: str, markup: re.Pattern[str]) -> tuple[str, list[Record]]:
    """The bare text, and its entities as Rasa's JSON has them."""
    text, entities, read = "", [], 0
    for match in markup.finditer(marked):
        text += marked[read : match.start()]
        place = {"start": len(text), "end": len(text) + len(match["words"])}
        inline = match["slot"] and {"entity": match["slot"].strip(), "value": match["value"] and match["value"].strip()}
        entities += [entity | place for entity in ([inline] if inline else _annotated(match["json"]))]
        text, read = text + match["words"], match.end()
    return text + marked[read:], entities


def slot_name(entity: Record) -> str:
    """A role is part of it: city.from."""
    return ".".join(filter(None, [entity["entity"], entity.get("role")]))


def _annotated(annotation: str) -> list[Record]:
    try:
        entities = json.loads(annotation)
        entities = entities if isinstance(entities, list) else [entities]
        if all(entity["entity"] and slot_name(entity) for entity in entities):
            return entities
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f'{annotation!r:.80} is not an annotation. Write {{"entity": "city"}}.')
