"""Other programs' schemas as the keys of a card: OpenAI's tools.json, Rasa's domain.yml and SGD's schema.json."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from dialoglue.data.assistants.files import parsing_yaml
from dialoglue.kinds import KINDS, KINDS_WITH_SPANS
from dialoglue.kinds.parameters import Parameter, parameters_of
from dialoglue.kinds.tools import KINDS_WITH_TOOLS, PARAMETER_KEYS, functions_in
from dialoglue.support.errors import InputError, first_few, located
from dialoglue.support.files import parse_json, read_text
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record
from dialoglue.types.typed_values import as_text

_NAMES = ("tools.json", "domain.yml", "domain.yaml", "schema.json")
"""By these a schema is found in a folder. One that is named directly is known by its content."""
_LARGEST = 10_000_000
_YAML = (".yml", ".yaml")
_JSON_MARK = re.compile(r'"(function|parameters|input_?[sS]chema|function_?[dD]eclarations|service_name)"')
_RASA_KEY = re.compile(r"""^["']?(intents|entities|nlu)["']?[ \t]*:""", re.MULTILINE)
_MOST_DESCRIPTIONS = 3
_FIRST_ENTRIES = 100
_GROUPS = ("function_declarations", "functionDeclarations")
"""Under these, one of Gemini's tools lists its functions."""


def schema_in(folder: Path) -> Path | None:
    """Find the schema among a folder's files."""
    files = sorted(path for path in folder.iterdir() if path.name.lower() in _NAMES) if folder.is_dir() else []
    found = list(filter(is_schema, files))
    if len(found) > 1:
        raise InputError(f"{folder} has the schemas {first_few([path.name for path in found])}. Keep one there.")
    return next(iter(found), None)


def is_schema(path: Path) -> bool:
    """Tell a schema from a file of rows. What cannot be read is left to the readers of rows to explain."""
    if path.suffix.lower() not in (".json", *_YAML) or not path.is_file() or path.stat().st_size > _LARGEST:
        return False
    with suppress(InputError, RecursionError):
        text = read_text(path)
        if path.suffix.lower() in _YAML:
            keys = set(_RASA_KEY.findall(text))
            return bool(keys) and "nlu" not in keys
        entries = _entries(parse_json(text, str(path))) if _JSON_MARK.search(text) else []
        return any(map(_is_tool, entries)) or any(map(_is_service, entries))
    return False


def card_keys(path: Path, kind: str | None) -> Record:
    """Give what a card of this kind would say of a schema. Without a kind, it is the one that holds most of it."""
    _check_kind(str(path), kind)
    text = read_text(path)
    if path.suffix.lower() in _YAML:
        return _of_domain(path, text, kind)
    try:
        entries = _entries(parse_json(text, str(path)))
    except RecursionError:
        raise InputError(f"{path}: this JSON is nested too deeply to be a schema.") from None
    if any(map(_is_service, entries)):
        return {"kind": kind or "state", "services": {"files": [str(path.resolve())]}}
    return _of_tools(str(path), entries, kind)


def are_tools(given: object) -> bool:
    """Tell a list of tools in memory, or a request with one, from rows."""
    return any(map(_is_tool, _entries(given)[:_FIRST_ENTRIES]))


def keys_of_tools(given: object, kind: str | None) -> Record:
    """Give what a card of this kind would say of tools in memory."""
    _check_kind("The list of tools", kind)
    try:
        entries = json.loads(json.dumps(_entries(given)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The tools cannot be written as JSON: {error}.") from None
    return _of_tools("The list of tools", entries, kind)


def _check_kind(where: str, kind: str | None) -> None:
    if kind is not None and kind not in KINDS_WITH_TOOLS:
        raise InputError(f"{where} has intents and slots, which cannot be read as a task of the kind {kind}.")


def _entries(content: Any) -> list[Any]:
    """List the tools or the services, which may be under the key that a request has for them."""
    if isinstance(content, dict) and not _is_chat_log(content):
        lists = (content[key] for key in ("tools", "functions") if isinstance(content.get(key), list))
        content = next(lists, [content])
    return list(content) if isinstance(content, list | tuple) else []


def _is_chat_log(content: Record) -> bool:
    """Tell a log, whose replies are gold, from a request that only asks."""
    messages = content.get("messages", [])
    roles = [one.get("role") for one in messages if isinstance(one, dict)] if isinstance(messages, list) else [None]
    return any(role not in ("system", "developer", "user") for role in roles)


def _is_service(entry: Any) -> bool:
    return isinstance(entry, dict) and {"service_name", "slots"} <= entry.keys()


def _is_tool(entry: Any) -> bool:
    if not isinstance(entry, dict) or "text" in entry:
        return False
    if entry.get("type") in ("function", "namespace"):
        return bool(entry.keys() & {"name", "function", "parameters"})
    if isinstance(entry.get("function"), dict) or any(isinstance(entry.get(key), list) for key in _GROUPS):
        return True
    return "name" in entry and any(isinstance(entry.get(key), dict) for key in PARAMETER_KEYS)


def _keys(kind: str, descriptions: Mapping[str, str], slots: Mapping[str, Record]) -> Record:
    """Write intents and slots as the keys that a kind has for them."""
    keys: Record = {"kind": kind}
    if "descriptions" in KINDS[kind].card_keys:
        keys["descriptions"] = descriptions
    if kind in (*KINDS_WITH_SPANS, "state"):
        keys["slots"] = slots
    return keys


# OpenAI's tools


def _of_tools(where: str, entries: Sequence[Any], kind: str | None) -> Record:
    parameters: dict[str, list[Parameter]] = {}
    with located(where):
        functions = _functions(where, entries)
        if kind not in ("intent", "calls"):
            parameters = {name: _fillable(where, function) for name, function in functions.items()}
    kind = kind or ("slots" if any(parameters.values()) else "intent")
    alike = defaultdict(list)
    for name, own in parameters.items():
        for parameter in own:
            alike[f"{name}-{parameter.slot}" if kind == "state" else parameter.slot].append(parameter)
    descriptions = {name: str(function["description"]).strip() for name, function in functions.items()}
    keys = _keys(kind, descriptions, {slot: _slot_of(same, kind) for slot, same in alike.items()})
    if kind == "state":
        return keys
    intent_slots = {name: [parameter.slot for parameter in own] for name, own in parameters.items()}
    return keys | {"tools": functions, "intent_slots": intent_slots if keys.get("slots") else {}}


def _functions(where: str, entries: Sequence[Any]) -> dict[str, Record]:
    """Read the functions, in a namespace too. A tool that the provider runs, such as web_search, is none."""
    named: list[tuple[str, Record]] = []
    others = []
    for number, entry in enumerate(_unwrapped(entries), 1):
        if isinstance(entry, dict) and entry.get("type") not in (None, "function") and not _is_tool(entry):
            others.append(str(entry.get("name") or entry["type"]))
        elif (function := functions_in([entry])) and all(map(str.strip, function)):
            named += function.items()
        else:
            raise InputError(f"tool {number} has no name.")
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise InputError(f"two tools have the name {repeated[0]}. Rename one of them.")
    if not named:
        raise InputError("none of its tools is a function.")
    if others:
        inform(f"{where}: not using the tools that are not functions: {first_few(others)}.")
    return dict(named)


def _unwrapped(entries: Sequence[Any]) -> Iterator[Any]:
    for entry in entries:
        own = entry if isinstance(entry, dict) else {}
        keys = ("tools",) if own.get("type") == "namespace" else _GROUPS
        yield from next((own[key] for key in keys if isinstance(own.get(key), list)), [entry])


def _fillable(where: str, function: Record) -> list[Parameter]:
    """List the parameters that slots can stand for. Refuse a function whose every call would lack one."""
    parameters = parameters_of(function)
    for parameter in filter(lambda one: one.fault, parameters):
        cause = f"the parameter {parameter.slot} of {function['name']} {parameter.fault}, so no slot can stand for it"
        if parameter.is_required:
            raise InputError(
                f'{cause}. Make it optional, or name the file as schema_file in a card: with kind = "intent" a model '
                'only chooses the tool, and with kind = "calls" the recipe `prompted` fills in the parameter.'
            )
        warn(f"{where}: {cause}. It is optional, and is left out.")
    return [parameter for parameter in parameters if not parameter.fault]


def _slot_of(parameters: Sequence[Parameter], kind: str) -> Record:
    """Describe the one slot of all the tools' parameters that have its name."""
    descriptions = list(dict.fromkeys(parameter.description for parameter in parameters if parameter.description))
    choices = [parameter.choices for parameter in parameters]
    values = [as_text(choice) for own in choices for choice in own] if all(choices) else []
    if kind == "state" and parameters[0].types == {"boolean"}:
        values = ["True", "False"]
    return {"description": "; ".join(descriptions[:_MOST_DESCRIPTIONS]), "values": list(dict.fromkeys(values))}


# Rasa's domain


def _by_name(given: Any) -> Any:
    """Turn a section into a table. An entry of a list is a name, or a name with its settings."""
    if not isinstance(given, list | dict):
        return given or {}
    table: Record = {}
    for entry in given if isinstance(given, list) else [given]:
        table |= entry if isinstance(entry, dict) else {entry if isinstance(entry, str) else "": {}}
    return {name: settings or {} for name, settings in table.items() if name}


class _Entity(BaseModel, defer_build=True):
    roles: list[str] = []


class _Mapping(BaseModel, defer_build=True):
    entity: str = ""
    role: str = ""


class _Slot(BaseModel, defer_build=True):
    values: list[str] = []
    mappings: list[_Mapping] = []


class _Domain(BaseModel, defer_build=True):
    intents: Annotated[dict[str, Any], BeforeValidator(_by_name)] = {}
    entities: Annotated[dict[str, _Entity], BeforeValidator(_by_name)] = {}
    slots: Annotated[dict[str, _Slot], BeforeValidator(_by_name)] = {}


def _of_domain(path: Path, text: str, kind: str | None) -> Record:
    """Read the intents, and the entities as slots. Each has the choices and the name of the Rasa slot that it fills."""
    import yaml

    with parsing_yaml(str(path)):
        content = yaml.load(text, yaml.BaseLoader)  # It keeps a name such as 007 or no as it was typed.
    try:
        domain = _Domain.model_validate(content)
    except ValidationError as error:  # The value is not shown, since aliases can make it endless.
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top"
        raise InputError(f"{path} is not a Rasa domain. At {place}: {problem['msg']}.") from None
    if not domain.intents and not domain.entities:
        raise InputError(f"{path} lists no intents and no entities.")
    slots: dict[str, Record] = {}
    for entity, settings in domain.entities.items():
        slots |= {slot: {} for slot in [f"{entity}.{role}" for role in settings.roles] or [entity]}
    for name, slot in domain.slots.items():
        # Before Rasa 3, an entity filled the slot of its own name.
        for mapping in slot.mappings or [_Mapping(entity=name)]:
            for filled in slots:
                entity, _, role = filled.partition(".")
                if mapping.entity in (entity, filled) and mapping.role in ("", role):
                    description = "" if name == entity else name.replace("_", " ")
                    slots[filled] = slots[filled] or {"description": description, "values": slot.values}
    intents = [intent for intent in domain.intents if intent != "nlu_fallback"]  # Rasa's pipeline gives that one.
    keys = _keys(kind or ("slots" if slots else "intent"), dict.fromkeys(intents, ""), slots)
    if "out_of_scope" in intents and "out_of_scope" in KINDS[keys["kind"]].card_keys:
        keys["out_of_scope"] = "out_of_scope"
    return keys
