"""A Dialogflow CX agent as a JSON package, and its intents as they are exported alone, in CSV or JSON.

A package has intents/NAME/NAME.json with trainingPhrases/LANGUAGE.json, and entityTypes/NAME/ likewise.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from pydantic import Field

from dialoglue.data.assistants.dialogflow import AGENT, Entity, Entry, add_entries
from dialoglue.data.assistants.export import Export, Part, joined
from dialoglue.data.assistants.files import Files
from dialoglue.data.formats.markup import DIALOGFLOW_MARKUP
from dialoglue.data.row import Located, Row, plain_name
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Record

_NAME = "Dialogflow CX agent"
_PHRASES = "trainingPhrases"
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]+)*")
_NEGATIVE_INTENT = "Default Negative Intent"
_INTENT, _LANGUAGE, _PHRASE = _COLUMNS = ("intent_display_name", "language", "phrase")


class _Agent(Part):
    language: str = Field("", alias="defaultLanguageCode")


class _Piece(Part):
    text: str = ""
    parameter: str | None = Field(None, alias="parameterId")


class _Phrase(Part):
    parts: list[_Piece]
    language: str = Field("", alias="languageCode")


class _Phrases(Part):
    phrases: Sequence[_Phrase] = Field((), alias="trainingPhrases")


class _Parameter(Part):
    id: str
    entity: str = Field("", alias="entityType")


class _Intent(_Phrases):
    name: str = Field(alias="displayName")
    parameters: Sequence[_Parameter] = ()
    is_fallback: bool = Field(False, alias="isFallback")


class _EntityType(Part):
    name: str = Field(alias="displayName")
    kind: str = ""


class _Entries(Part):
    entities: Sequence[Entry] = ()


def read(files: Files, language: str = "") -> list[Row] | None:
    """Read a JSON package, or give None for other files."""
    phrases = [name for name in files.names if name.parts[0] == "intents" and name.parent.name == _PHRASES]
    if not phrases:
        return None
    export = Export(files.path, _NAME)
    default = export.checked(_Agent, files.json(AGENT), files.where(AGENT)).language if AGENT in files.names else ""
    language = _language(export, [name.stem for name in phrases], language, default)
    for definition, name in _with_language(files, export, "intents", language):
        intent = export.checked(_Intent, files.json(definition), files.where(definition))
        given = export.checked(_Phrases, files.json(name), files.where(name)).phrases
        _add_intent(export, files.where(name), intent, given)
    for definition, name in _with_language(files, export, "entityTypes", language):
        kind = export.checked(_EntityType, files.json(definition), files.where(definition))
        entries = export.checked(_Entries, files.json(name), files.where(name)).entities
        add_entries(export, Entity(name=kind.name, isRegexp=kind.kind == "KIND_REGEXP", entries=entries))
    export.unused_names["the folders"] = sorted(
        {name.parts[0] for name in files.names if len(name.parts) > 1} - {"intents", "entityTypes"}
    )
    return export.finish()


def _with_language(
    files: Files, export: Export, folder: str, language: str
) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
    """Give each definition, and the file of its phrases or entries in the language."""
    definitions = {name.parent: name for name in files.names if len(name.parts) == 3 and name.suffix == ".json"}
    for name in files.names:
        is_listed = name.parts[0] == folder and name.parent.name in (_PHRASES, "entities") and len(name.parts) == 4
        if is_listed and name.stem.lower() == language:
            if name.parents[1] not in definitions:
                raise export.damaged(files.where(name), f"{name.parts[1]}.json is missing from the folder above it")
            yield definitions[name.parents[1]], name


def _language(export: Export, given: Iterable[str], wanted: str, default: str = "") -> str:
    """Choose the language that is wanted, or else the agent's default, or else the first."""
    found = list(dict.fromkeys(code.lower() for code in given))
    if wanted and wanted.lower() not in found:
        raise unknown(f"language of {export.file_name}", wanted, found)
    chosen = (wanted or default).lower()
    chosen = export.vocabulary.language = chosen if chosen in found else next(iter(found), "")
    export.unused_names[f"the languages other than {chosen}:"] = [other for other in found if other != chosen]
    return chosen


def _add_intent(export: Export, where: str, intent: _Intent, phrases: Iterable[_Phrase]) -> None:
    for parameter in intent.parameters:
        export.link(parameter.entity.rpartition("/")[2].removeprefix("@"), parameter.id)
    for number, phrase in enumerate(phrases, 1):
        text, spans = joined((piece.text, piece.parameter) for piece in phrase.parts)
        export.add(f"{where}, phrase {number}", text, [intent.name], spans)
    if intent.is_fallback or intent.name == _NEGATIVE_INTENT:
        export.vocabulary.fallback = intent.name


def fits(content: Record) -> bool:
    """Tell whether this is the JSON of exported intents."""
    intents = content.get("intents")
    return isinstance(intents, list) and any(
        isinstance(one, dict) and "displayName" in one and _PHRASES in one for one in intents
    )


def read_intents(file_name: str, content: Record, language: str) -> list[Row]:
    export = Export(file_name, _NAME)
    intents = export.checked(list[_Intent], content["intents"], file_name)
    language = _language(export, (phrase.language for intent in intents for phrase in intent.phrases), language)
    for intent in intents:
        phrases = (phrase for phrase in intent.phrases if phrase.language.lower() == language)
        _add_intent(export, f"{file_name}, {intent.name}", intent, phrases)
    return export.finish()


def fits_table(names: Collection[str]) -> bool:
    return set(map(plain_name, names)) >= set(_COLUMNS)


def read_table(file_name: object, records: Iterable[Located], language: str) -> list[Row]:
    """Read the CSV of exported intents. An intent and a language hold for the rows below, until another is named."""
    export = Export(file_name, _NAME)
    phrases, intent, code = [], "", ""
    for where, given in records:
        record = {plain_name(name): cell.strip() for name, cell in given.items()}
        intent, code = record[_INTENT] or intent, record[_LANGUAGE] or code
        if not intent:
            raise InputError(f"{where}: this phrase has no intent, and no row above names one. Fill it in.")
        if code and not _LANGUAGE_CODE.fullmatch(code):
            raise InputError(f"{where}: {code!r:.60} is not a language code. Write one such as en or pt-br.")
        phrases.append((where, intent, code.lower(), record[_PHRASE]))
    language = _language(export, (code for _, _, code, _ in phrases), language)
    for where, intent, code, phrase in phrases:
        if code == language and not phrase:
            export.unused_names["the rows without a phrase, in the intents"].append(intent)
        elif code == language:
            text, spans = joined(_pieces(phrase))
            export.add(where, text, [intent], spans)
    export.vocabulary.fallback = _NEGATIVE_INTENT
    return export.finish()


def _pieces(phrase: str) -> Iterator[tuple[str, str | None]]:
    """Part a phrase at its annotations, such as (Oslo)[@sys.geo-city, city]."""
    read = 0
    for match in DIALOGFLOW_MARKUP.finditer(phrase):
        yield phrase[read : match.start()], None
        yield match["words"], match["slot"]
        read = match.end()
    yield phrase[read:], None
