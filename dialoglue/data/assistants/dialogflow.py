"""A Dialogflow ES agent: intents/NAME.json with NAME_usersays_LANGUAGE.json, and entities/ likewise."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from dialoglue.data.assistants.export import Export, Part, joined
from dialoglue.data.assistants.files import Files
from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, unknown

AGENT = PurePosixPath("agent.json")
_BY_LANGUAGE = re.compile(r"(?P<owner>.*)_(?:usersays|entries)_(?P<language>[A-Za-z]{2,3}(?:-\w+)?)")
_REFERENCE = re.compile(r"(?<!\w)@[\w.-]+")


class _Agent(Part):
    language: str = ""


class _Piece(Part):
    text: str = ""
    meta: str | None = None
    alias: str | None = None


class _Phrase(Part):
    data: list[_Piece]
    is_template: bool = Field(False, alias="isTemplate")


class _Intent(Part):
    name: str
    contexts: Sequence[Any] = ()
    responses: Sequence[Any] = ()
    priority: int = 0
    is_fallback: bool = Field(False, alias="fallbackIntent")
    phrases: Sequence[_Phrase] = Field((), alias="userSays")
    """Where the oldest exports have them."""


class Entry(Part):
    value: str
    synonyms: Sequence[str] = ()


class Entity(Part):
    name: str
    is_pattern: bool = Field(False, alias="isRegexp")
    entries: Sequence[Entry] = ()


def read(files: Files, language: str = "") -> list[Row] | None:
    intents = [name for name in files.names if name.parts[0] == "intents" and name.suffix == ".json"]
    if any(len(name.parts) == 1 and "_usersays_" in name.stem for name in files.names):
        raise InputError(
            f"{files.path} holds only the intents of a Dialogflow agent. "
            "Name the whole agent's folder, or its zip file."
        )
    if not intents and {AGENT, AGENT.with_stem("package")} <= set(files.names):
        raise InputError(f"{files.path} is a Dialogflow agent without its `intents` folder. Export it again.")
    if not intents or not (AGENT in files.names or any("_usersays_" in name.stem for name in intents)):
        return None
    if any(name.parts[0] == "flows" for name in files.names):
        raise InputError(f"{files.path} is a Dialogflow CX agent without training phrases. Add some to its intents.")
    export = Export(files.path, "Dialogflow ES agent")
    language = export.vocabulary.language = _language(files, export, language)
    fallbacks = []
    for name, phrases_name in _with_language(files, export, "intents", language):
        intent = export.checked(_Intent, files.json(name), files.where(name))
        where, phrases = files.where(phrases_name or name), intent.phrases
        if phrases_name:
            phrases = export.checked(list[_Phrase], files.json(phrases_name), where)
        export.unused["responses"] += len(intent.responses)
        export.unused["input contexts"] += len(intent.contexts)
        if intent.priority < 0:
            export.unused_names["the intents whose priority is Ignore:"].append(intent.name)
        elif not _add_phrases(export, where, intent.name, phrases):
            export.unused_names["the intents without phrases:"].append(intent.name)
        elif intent.is_fallback:
            fallbacks.append(intent)
    if fallbacks:  # One with a context only catches a reply to one question.
        export.vocabulary.fallback = min(fallbacks, key=lambda intent: len(intent.contexts)).name
    for name, entries_name in _with_language(files, export, "entities", language):
        entity = export.checked(Entity, files.json(name), files.where(name))
        if entries_name:
            entity.entries = export.checked(list[Entry], files.json(entries_name), files.where(entries_name))
        add_entries(export, entity)
    return export.finish()


def _language(files: Files, export: Export, wanted: str) -> str:
    named = (_BY_LANGUAGE.fullmatch(name.stem) for name in files.names if name.parts[0] == "intents")
    found = sorted({match["language"].lower() for match in named if match})
    if wanted and wanted.lower() not in found:
        raise unknown(f"language of {files.path}", wanted, found)
    default = export.checked(_Agent, files.json(AGENT), files.where(AGENT)).language if AGENT in files.names else ""
    chosen = (wanted or default).lower()
    if chosen not in found and len(found) > 1:
        raise InputError(
            f"{files.path} has the languages {', '.join(found)}, and no agent.json that names one of them. "
            f'Write a card with options = {{ language = "{found[0]}" }}.'
        )
    chosen = chosen if chosen in found else next(iter(found), chosen)
    export.unused_names[f"the languages other than {chosen}:"] = [other for other in found if other != chosen]
    return chosen


def _with_language(
    files: Files, export: Export, folder: str, language: str
) -> Iterator[tuple[PurePosixPath, PurePosixPath | None]]:
    """Give each definition, and the file of its phrases or entries in the language."""
    names = {name.stem: name for name in files.names if name.parts[0] == folder and name.suffix == ".json"}
    matches = {stem: _BY_LANGUAGE.fullmatch(stem) for stem in names}
    parts = {
        match["owner"]: names[stem]
        for stem, match in matches.items()
        if match and match["language"].lower() == language
    }
    if orphans := sorted(parts.keys() - names.keys()):
        raise export.damaged(files.where(parts[orphans[0]]), f"{orphans[0]}.json is missing beside it")
    return ((name, parts.get(stem)) for stem, name in names.items() if not matches[stem])


def _add_phrases(export: Export, where: str, intent: str, phrases: Sequence[_Phrase]) -> bool:
    export.unused["templates"] += sum(phrase.is_template for phrase in phrases)
    for number, phrase in enumerate(phrases, 1):
        if not phrase.is_template:
            text, spans = joined((piece.text, _slot(export, piece)) for piece in phrase.data)
            export.add(f"{where}, phrase {number}", text, [intent], spans)
    return not all(phrase.is_template for phrase in phrases)


def _slot(export: Export, piece: _Piece) -> str | None:
    """Give the slot of a piece of a phrase, if it has one.

    The alias is the parameter's name, which fulfilment code gets.
    """
    entity = (piece.meta or "").removeprefix("@")
    if entity == "sys.ignore" or not (slot := piece.alias or entity):
        return None
    export.link(entity, slot)
    return slot


def add_entries(export: Export, entity: Entity) -> None:
    for entry in entity.entries:
        if entity.is_pattern:
            export.unused["regular expressions"] += 1
        elif any(map(_REFERENCE.search, (entry.value, *entry.synonyms))):
            export.unused["entries made of other entities"] += 1
        else:
            export.add_entry(entity.name, entry.value, entry.synonyms)
