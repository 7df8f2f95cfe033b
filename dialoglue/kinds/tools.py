"""Between a task's schema and OpenAI's tools, in both directions.

An intent is a tool, whose parameters are its slots. A state has one for each domain, or for each intent of a service.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dialoglue.kinds.replies import NO_ANSWER, Names
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema
from dialoglue.types.spans import Span
from dialoglue.types.states import DONTCARE, domain_of
from dialoglue.types.trees import Tree

PARAMETER_KEYS = ("parameters", "input_schema", "inputSchema")
"""Those of OpenAI, Anthropic and MCP."""
KINDS_WITH_TOOLS = ("intent", "slots", "multilabel", "parse", "state", "calls")
_LONGEST_NAME = 64
"""OpenAI allows so many letters, digits, underscores and hyphens."""
_CHANGES = (
    f"Give only the values that the user has just set or changed: {DONTCARE} if any will do, "
    f"and {NO_ANSWER} to take one back."
)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


@dataclass(frozen=True)
class Tool:
    intent: str | None
    """None where the task has no intents, and a tool only sets slots."""
    domain: str = ""
    """Of a state, the domain or service whose slots it sets."""
    description: str = ""


class Toolbox:
    """A schema's tools, by the names that they are called with."""

    def __init__(self, schema: Schema) -> None:
        if schema.kind not in KINDS_WITH_TOOLS:
            raise InputError(f"A task of the kind {schema.kind} has no intents or slots to make tools of.")
        self.schema = schema
        tools = dict(_state_tools(schema) if schema.kind == "state" else _intent_tools(schema))
        self.tools = {name: tools[own] for own, name in _valid_names(tools, schema).items()}
        self._by_own_name = tools
        self._parameters = _valid_names(schema.slots, schema)
        self._slots = {name: slot for slot, name in self._parameters.items()}

    def name_of(self, intent: str | None, domain: str = "") -> str | None:
        """Name the tool of an intent, or else the first of a domain. An out-of-scope label has none."""
        own = [name for name, tool in self.tools.items() if tool.domain == domain]
        return next((name for name in own if self.tools[name].intent == intent), own[0] if domain and own else None)

    def find(self, name: str, services: Collection[str] = (), *, forgives: bool = False) -> Tool | None:
        """Find a tool by its name, or by the task's name for its intent or domain. `services` are the turn's."""
        name = self._names.respelt(name) if forgives else name
        if tool := self.tools.get(name) or self._by_own_name.get(name):
            return tool
        if name in self.schema.services:
            return Tool(None, name)
        alike = [tool for tool in self.tools.values() if tool.domain and tool.intent == name]
        return next((tool for tool in alike if tool.domain in services), alike[0] if alike else None)

    def parameter(self, slot: str, domain: str = "") -> str:
        """Name a slot as a parameter of one of its domain's tools."""
        return self._parameters.get(slot, slot).removeprefix(f"{domain}-" if domain else "")

    def slot(self, parameter: str, domain: str = "", *, forgives: bool = False) -> str:
        """Give the slot that a parameter stands for. In a state, a slot's whole name does for any tool."""
        own = f"{domain}-{parameter}" if domain else parameter
        forms = [own, parameter, parameter.replace("_", "-", 1)] if self.schema.kind == "state" else [own]
        for form in map(self._slot_names.respelt, forms) if forgives else forms:
            if form in self.schema.slots or form in self._slots:
                return self._slots.get(form, form)
        return own

    def definitions(self, rows: Sequence[Example]) -> list[Record]:
        """Write the tools as a request has them. The labelled `rows` show which slots go with an intent."""
        found = _Usage(self.schema, rows)
        return [
            {"type": "function", "function": self.schema.tools.get(name) or self._function(name, tool, found)}
            for name, tool in self.tools.items()
        ]

    def _function(self, name: str, tool: Tool, found: "_Usage") -> Record:
        if self.schema.kind == "calls":
            properties = found.arguments[name]
        else:
            properties = {self.parameter(slot, tool.domain): self._property(slot, found) for slot in found.slots(tool)}
        parameters = {"type": "object", "properties": properties, "additionalProperties": False}
        return {"name": name, "description": tool.description, "parameters": parameters}

    def _property(self, slot: str, found: "_Usage") -> Record:
        value: Record = {"type": "string"}
        if self.schema.kind == "state" and slot in self.schema.values:
            value["enum"] = list(dict.fromkeys([*self.schema.values[slot], DONTCARE, NO_ANSWER]))
        if slot in found.repeated:
            value = {"type": "array", "items": value}
        name = "" if self._parameters[slot] == slot else slot
        return value | ({"description": words} if (words := self.schema.slots[slot] or name) else {})

    @cached_property
    def _names(self) -> Names:
        return Names(self.tools)

    @cached_property
    def _slot_names(self) -> Names:
        return Names(self._slots)


def _intent_tools(schema: Schema) -> Iterator[tuple[str, Tool]]:
    if not schema.labels and schema.slots:
        yield "fill_slots", Tool(None, description="Record the values that the user gives, in the user's own words.")
    names = Names(schema.labels)
    for label in schema.labels:
        if label != schema.out_of_scope:
            yield label, Tool(label, description=schema.descriptions.get(label) or names.in_words(label))


def _state_tools(schema: Schema) -> Iterator[tuple[str, Tool]]:
    for domain in dict.fromkeys([*map(domain_of, schema.slots), *schema.services]):
        service = schema.services.get(domain)
        if service is None or not service.intents:
            about = f"Record what the user wants in the domain {domain}." if domain else "Record what the user wants."
            yield domain or "update_state", Tool(None, domain, f"{about} {_CHANGES}")
            continue
        for intent, words in service.intents.items():
            yield f"{domain}_{intent}", Tool(intent, domain, f"{(words or intent).rstrip('.')}. {_CHANGES}")


def _valid_names(names: Collection[str], schema: Schema) -> dict[str, str]:
    """Give each name one that servers take, such as faq_hours for faq/hours. Those of logged calls stay as they are."""
    if schema.kind == "calls":
        return {name: name for name in names}
    valid, taken = {}, set(names)
    for name in names:
        plain = valid[name] = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]
        number = 1
        while valid[name] != name and valid[name] in taken:
            number += 1
            valid[name] = f"{plain[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
        taken.add(valid[name])
    return valid


class _Usage:
    """What labelled rows show of the slots and arguments that each intent takes."""

    def __init__(self, schema: Schema, rows: Sequence[Example]) -> None:
        self._schema = schema
        self._by_intent: dict[str, set[str]] = defaultdict(set)
        self.repeated: set[str] = set()
        """The slots that have several values in some row."""
        self.arguments: dict[str, Record] = defaultdict(dict)
        """By logged tool, the JSON schema of each argument."""
        for row in rows if schema.kind == "calls" else ():
            for call in row.target:
                for name, value in call.given:
                    if self.arguments[call.name].get(name, {}).get("type") != "number":
                        self.arguments[call.name][name] = _type_of(value)
        for row in rows if schema.slots and schema.kind not in ("state", "calls") else ():
            slots = Counter(span.slot for span in spans_of(row))
            self.repeated.update(slot for slot, count in slots.items() if count > 1)
            for intent in intents_of(row):
                self._by_intent[intent].update(slots)

    def slots(self, tool: Tool) -> list[str]:
        """List a tool's slots. One that no row has may go with any intent, and so may any with one that has no row."""
        slots = self._schema.slots
        if self._schema.kind == "state":
            service = self._schema.services.get(tool.domain)
            own = service.arguments.get(tool.intent or "") if service else None
            return [slot for slot in slots if domain_of(slot) == tool.domain and (own is None or slot in own)]
        if tool.intent not in self._by_intent:
            return list(slots)
        used = set().union(*self._by_intent.values())
        return [slot for slot in slots if slot in self._by_intent[tool.intent] or slot not in used]


def _type_of(value: Any) -> Record:
    items = {"items": _type_of(value[0]) if value else {}} if isinstance(value, list) else {}
    return {"type": _JSON_TYPES.get(type(value), "string"), **items}


def intents_of(row: Example) -> list[str]:
    """List the intents of a labelled row that has no state. Of a tree, that is its root."""
    target = row.target
    if isinstance(target, str):
        return [target]
    if hasattr(target, "labels"):
        return list(target.labels)
    return list(filter(None, [target.root if isinstance(target, Tree) else target.label]))


def spans_of(row: Example) -> Sequence[Span]:
    """List a row's spans, if it is labelled with any. Of a tree, they are the brackets just below its root."""
    return row.target.spans_in(row.text, 1) if isinstance(row.target, Tree) else getattr(row.target, "spans", ())


def functions_in(tools: Iterable[Any]) -> dict[str, Record]:
    """Read definitions of tools by their names, with or without OpenAI's wrapping `function`."""
    functions = {}
    for tool in tools:
        function = tool.get("function", tool) if isinstance(tool, Mapping) else None
        if isinstance(function, Mapping) and isinstance(name := function.get("name"), str):
            parameters = next(filter(None, map(function.get, PARAMETER_KEYS)), {"type": "object"})
            functions[name] = {"name": name, "description": function.get("description") or "", "parameters": parameters}
    return functions


def with_tools(schema: Schema, functions: Mapping[str, Record]) -> Schema:
    """Complete a schema with what `functions_in` has read. A task of calls keeps them whole, and each is a label."""
    slots = dict(schema.slots)
    for function in functions.values():
        properties = function["parameters"].get("properties") if isinstance(function["parameters"], Mapping) else None
        for name, one in properties.items() if isinstance(properties, Mapping) else ():
            for slot in {name, f"{function['name']}-{name}"} & slots.keys():
                slots[slot] = slots[slot] or (str(one.get("description") or "") if isinstance(one, Mapping) else "")
    if schema.kind == "calls":
        schema = replace(schema, labels=tuple(sorted({*schema.labels, *functions})), tools=dict(functions))
    described = {name: str(functions[name]["description"]) for name in schema.labels if name in functions}
    descriptions = {name: words for name, words in described.items() if words} | dict(schema.descriptions)
    return replace(schema, slots=slots, descriptions=descriptions)
