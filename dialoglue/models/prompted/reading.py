"""Finding the answer in a reply, which may be JSON, a line of pairs, or either of them amid prose."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dialoglue.models.prompted.exchange import Reply
from dialoglue.models.prompted.names import Names

NOTHING = "none"
Pair = tuple[str, str]
_THOUGHTS = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_FENCE = re.compile(r"```\w*")
_OPENING = re.compile(r'\{\s*["}]|\[\s*["{]|\A\[\s*\]')
_LEAD = re.compile(r"\A\W*answer\W*:", re.IGNORECASE)
_ANSWER_KEYS = ("label", "labels", "spans", "parse", "changes")
_NEXT_PAIR = re.compile(r",(?=([^,=:]+)[=:])")
_ABBREVIATION = re.compile(r"(\w\.\w|\b(st|rd|ave|blvd|dr|jr|inc|co|ltd))\.\Z", re.IGNORECASE)
_WRAPPED = re.compile(r"""(["'`]|\*\*)((?:(?!\1).)+)\1""")


class Unreadable(Exception):
    """A reply gives no answer of the shape that was asked for."""


class Line(NamedTuple):
    """Such as `book table; time = 7 pm; people = 2`."""

    loose: list[str]
    pairs: list[Pair]

    @property
    def says_nothing(self) -> bool:
        return [part.strip(".").lower() for part in self.loose] in ([NOTHING], ["no changes"])


def content_of(reply: Reply) -> Any:
    """Its JSON value if it has one, and else its text. Of one that did not end, only whole JSON counts."""
    text = _LEAD.sub("", _FENCE.sub("", _THOUGHTS.sub("", reply.text))).strip()
    others = []
    for value in _json_values(text):
        if isinstance(value, Mapping) and field(value, *_ANSWER_KEYS) is not None:
            return value
        others.append(value)  # A model may first repeat the state that it was given.
    if others:
        return others[0]
    if reply.is_cut_off or reply.is_filtered or not text:
        raise Unreadable
    return text


def _json_values(text: str) -> Iterator[Any]:
    end = 0
    while opening := _OPENING.search(text, end):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            if opening.start() == 0 or opening[0].startswith("{"):
                raise Unreadable from None
            return
        yield value


def write_line(loose: str, pairs: Iterable[Pair]) -> str:
    return "; ".join([*filter(None, [loose]), *(f"{name} = {value}" for name, value in pairs)]) or NOTHING


def read_line(text: str, names: Names) -> Line:
    """Before one of the names a comma does for the semicolon, and after it a colon does for the equals sign."""
    line, text = Line([], []), _NEXT_PAIR.sub(lambda comma: ";" if names.find(comma[1]) else ",", text)
    for part in filter(None, (part.strip().lstrip("-* ") for part in re.split(r"[;\n]", text))):
        name, sign, value = part.partition(":")
        if "=" in name or not names.find(name):
            name, sign, value = part.partition("=")
        if sign:
            line.pairs.append((name.strip(), _bare(value.strip())))
        else:
            line.loose.append(part)
    return line


def _bare(value: str) -> str:
    """Without its quotes and the sentence's full stop."""
    value = value if _ABBREVIATION.search(value) else value.removesuffix(".")
    return wrapped[2] if (wrapped := _WRAPPED.fullmatch(value)) else value


def field(content: Mapping[str, Any], *keys: str) -> Any:
    """Under the key that was asked for, or one that models put in its place."""
    lowered = {key.lower(): value for key, value in content.items()}
    return next((lowered[key] for key in keys if key in lowered), None)


def pairs_of(value: Any) -> list[Pair]:
    """From `[{"slot": ..., "value": ...}]` or `{slot: value}`, whose slots may be nested in their domains."""
    if isinstance(value, Mapping):
        pairs = []
        for name, inner in value.items():
            if isinstance(inner, Mapping):
                pairs += [(f"{name}-{slot}", text) for slot, text in pairs_of(inner)]
            else:
                pairs += [(name, _as_text(one)) for one in (inner if isinstance(inner, list) else [inner])]
        return pairs
    if not isinstance(value, list):
        raise Unreadable
    return list(map(_pair, value))


def _pair(entry: Any) -> Pair:
    if not isinstance(entry, Mapping) or not isinstance(slot := field(entry, "slot", "name"), str):
        raise Unreadable
    if entry.keys().isdisjoint(("text", "value")):
        raise Unreadable
    return slot, _as_text(field(entry, "text", "value"))


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping | list):
        raise Unreadable
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
