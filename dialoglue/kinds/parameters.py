"""A tool's parameters as slots, and a prediction's spans as the arguments of a call.

Parameters are a JSON Schema. One inside an object is a slot such as `address.city`, and a list of plain values is a
slot that may have several spans.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from dialoglue.support.errors import InputError, located
from dialoglue.types import Record, Schema
from dialoglue.types.calls import TOOL_CALLS, Call, write_calls
from dialoglue.types.example import Canonical
from dialoglue.types.synonyms import words_of
from dialoglue.types.typed_values import number_in, same_value

_MOST_NODES, _DEEPEST = 5_000, 20
"""Of one tool's JSON Schema. A few references to one another can stand for any number."""


class Parameter(NamedTuple):
    path: tuple[str, ...]
    """Its name, after those of the objects around it."""
    is_required: bool
    description: str = ""
    types: frozenset[str] = frozenset()
    choices: tuple[Canonical, ...] = ()
    is_list: bool = False
    fault: str = ""
    """Why no slot can stand for it, if none can."""

    @property
    def slot(self) -> str:
        return ".".join(self.path)

    def value_of(self, said: Canonical) -> Canonical | None:
        """Give what was said as a value of the parameter's type, or None if it is none."""
        if self.choices:
            return next((choice for choice in self.choices if same_value(choice, said, forgives=True)), None)
        if not self.types or "string" in self.types:
            return said if isinstance(said, str) else str(said)
        number = number_in(str(said)) if self.types & {"integer", "number"} else None
        if isinstance(number, int) or (number is not None and "number" in self.types):
            return number
        truths = (True, False) if "boolean" in self.types else ()
        return next((truth for truth in truths if same_value(truth, said)), None)


class _Unfillable(Exception):
    """No slot can stand for a parameter, for the reason given."""


def parameters_of(function: Record) -> list[Parameter]:
    """List a function's parameters, with those of any nested object in its place."""
    root = function["parameters"]
    with located(f"the tool {function['name']}"):
        if not isinstance(root, Mapping):
            raise InputError(f"its parameters must be a JSON Schema, not {root!r:.60}.")
        return list(_Walk(root).parameters(root, (), ("#",), is_required=True))


class _Walk:
    """A walk through one JSON Schema. `route` has the references that led to a node."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root, self._nodes = root, 0

    def parameters(
        self, given: Any, path: tuple[str, ...], route: tuple[str, ...], *, is_required: bool
    ) -> Iterator[Parameter]:
        is_required = is_required and not _may_be_null(given)  # A strict tool marks its optional ones so.
        try:
            node, route = self._resolved(given, route, len(path))
            if not path or node.get("properties"):
                yield from self._members(node, path, route, is_required=is_required)
            else:
                yield self._plain(node, path, route, is_required=is_required)
        except _Unfillable as fault:
            yield Parameter(path or ("parameters",), is_required, fault=str(fault))

    def _members(
        self, node: Record, path: tuple[str, ...], route: tuple[str, ...], *, is_required: bool
    ) -> Iterator[Parameter]:
        properties, required = node.get("properties") or {}, _listed(node.get("required"))
        if not isinstance(properties, Mapping):
            raise _Unfillable("has `properties` that are not a JSON object")
        for name, member in properties.items():
            yield from self.parameters(member, (*path, name), route, is_required=is_required and name in required)

    def _plain(self, node: Record, path: tuple[str, ...], route: tuple[str, ...], *, is_required: bool) -> Parameter:
        is_list = "array" in _types(node) and not _types(node) - {"array", "null"}
        value = self._resolved(node.get("items", {}), route, len(path))[0] if is_list else node
        if not _is_plain(value):
            raise _Unfillable("is a list of objects or lists" if is_list else "is an object with no named properties")
        description = str(node.get("description") or value.get("description") or "").strip()
        return Parameter(path, is_required, description, _types(value) - {"null"}, _choices(value), is_list)

    def _resolved(self, given: Any, route: tuple[str, ...], depth: int) -> tuple[Record, tuple[str, ...]]:
        """Make one node of a node's reference, parts and alternatives."""
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise InputError(f"its parameters have over {_MOST_NODES:,} parts. Split it into several tools.")
        if depth > _DEEPEST:
            raise _Unfillable(f"is nested over {_DEEPEST} deep")
        if not isinstance(given, Mapping | bool):
            raise _Unfillable("is not a JSON Schema")
        node = dict(given) if isinstance(given, Mapping) else {}
        parts = _listed(node.pop("allOf", None))
        if (reference := node.pop("$ref", None)) is not None:
            if reference in route:
                raise _Unfillable("is recursive")
            parts, route = [self._target(str(reference)), *parts], (*route, reference)
        whole: Record = {}
        for part in parts:
            inner, route = self._resolved(part, route, depth + 1)
            whole = _merged(whole, inner)
        if alternatives := _listed(node.pop("anyOf", None) or node.pop("oneOf", None)):
            inner, route = self._either(alternatives, route, depth + 1)
            whole = _merged(whole, inner)
        return _merged(whole, node), route

    def _either(
        self, alternatives: Sequence[Any], route: tuple[str, ...], depth: int
    ) -> tuple[Record, tuple[str, ...]]:
        """Join the alternatives that are plain values, or else take the only one that is not null."""
        others = [one for one in alternatives if not (isinstance(one, Mapping) and _types(one) == {"null"})]
        if len(others) == 1:
            return self._resolved(others[0], route, depth)
        plain = [node for one in others for node, _ in [self._resolved(one, route, depth)] if _is_plain(node)]
        if not plain:
            raise _Unfillable("is one of several kinds of object")
        choices = [choice for node in plain for choice in _choices(node)] if all(map(_choices, plain)) else []
        return {"type": [name for node in plain for name in _types(node)], "enum": choices}, route

    def _target(self, reference: str) -> Any:
        node: Any = self._root if reference.startswith("#") else None
        for key in reference.split("/")[1:]:
            node = node.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(node, Mapping) else None
        if node is None:
            raise _Unfillable(f"refers to {reference}, which is not among the tool's parameters")
        return node


def _merged(one: Record, other: Record) -> Record:
    joined = one | other
    if isinstance(one.get("properties"), Mapping) and isinstance(other.get("properties"), Mapping):
        joined["properties"] = {**one["properties"], **other["properties"]}
        joined["required"] = [*_listed(one.get("required")), *_listed(other.get("required"))]
    return joined


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list) else []


def _may_be_null(given: Any) -> bool:
    nodes = [given, *_listed(given.get("anyOf") or given.get("oneOf"))] if isinstance(given, Mapping) else []
    return any(isinstance(node, Mapping) and "null" in _types(node) for node in nodes)


def _types(node: Mapping[str, Any]) -> frozenset[str]:
    given = node.get("type")
    return frozenset(str(name).lower() for name in ([given] if isinstance(given, str) else _listed(given)))


def _choices(node: Record) -> tuple[Canonical, ...]:
    listed = [node["const"]] if "const" in node else _listed(node.get("enum"))
    return tuple(choice for choice in listed if isinstance(choice, Canonical) and choice != "")


def _is_plain(node: Record) -> bool:
    types = _types(node) - {"null"}
    return not node.get("properties") and (not types or bool(types - {"object", "array"}))


def with_calls(predictions: list[Record], schema: Schema) -> list[Record]:
    """Write each prediction's intents and spans as `tool_calls` too, if the schema's intents are tools.

    An argument that was not said is left out.
    """
    if not schema.tools or schema.kind == "calls":
        return predictions
    parameters = cache(lambda name: parameters_of(schema.tools[name]))

    def calls_of(prediction: Record) -> Iterator[Call]:
        spans = sorted(prediction.get("spans") or (), key=lambda span: span["start"])
        for name in prediction.get("labels") or [prediction.get("label")]:
            if name in schema.tools:
                yield Call(name, _arguments(parameters(name), spans, prediction["text"]) if spans else {})

    return [one | {TOOL_CALLS: write_calls(list(calls_of(one)))} for one in predictions]


def _arguments(parameters: Sequence[Parameter], spans: Sequence[Record], text: str) -> Record:
    arguments: Record = {}
    for parameter in parameters:
        own = [span for span in spans if span["slot"] == parameter.slot and not parameter.fault]
        if not parameter.is_list:
            own.sort(key=lambda span: -span.get("confidence", 0))
        said = (span.get("value", words_of(span, text)) for span in own)
        if values := [value for one in said if one is not None and (value := parameter.value_of(one)) is not None]:
            holder = arguments
            for name in parameter.path[:-1]:
                holder = holder.setdefault(name, {})
            holder[parameter.path[-1]] = values if parameter.is_list else values[0]
    return arguments


def flattened(arguments: Mapping[str, Any], slots: Mapping[str, str], prefix: str = "") -> Record:
    """Name each argument inside an object as its slot is named, where the task has such slots."""
    flat: Record = {}
    for name, value in arguments.items():
        inner = f"{prefix}{name}."
        is_nested = isinstance(value, Mapping) and any(slot.startswith(inner) for slot in slots)
        flat |= flattened(value, slots, inner) if is_nested else {f"{prefix}{name}": value}
    return flat
