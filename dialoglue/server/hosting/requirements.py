"""What a hosted task asks of predictions: the words for teams, and the refusal of a file that mostly ignores them.

Both are free, so both go by the names in the training rows and the card alone, and never by those of the gold.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from dialoglue.kinds import Kind
from dialoglue.kinds.call_targets import CALLS
from dialoglue.kinds.intent import LabelField
from dialoglue.kinds.parse import predicted_tree
from dialoglue.support.errors import InputError, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.calls import TOOL_CALLS, Call, listed_calls
from dialoglue.types.spans import Offsets, word_offsets
from dialoglue.types.states import NO_INTENT

_RULES = {
    "label": "is one label. Spell it exactly as the task does: case counts.",
    "labels": "is a list of labels, which may be empty. Spell them exactly as the task does: case counts.",
    "spans": (
        "is a list, which may be empty. Offsets count the text's characters from 0, and the end is exclusive, as in "
        "Python's text[start:end]. Case counts in a slot's name."
    ),
    "parse": "is a tree that has all the text's words, with a space before each closing bracket. Case counts.",
    "state": (
        "has every slot that has a value after this turn, also from earlier turns. Case counts in names and in "
        "values, and spaces around punctuation do not."
    ),
    "intents": f"has the active intent of each of the turn's services, or {NO_INTENT}.",
    "requested": "lists the slots whose values the user asks for.",
    "answer": "is one of the row's choices, exactly as it is written there, or its index, counted from 0.",
    "score": "is a number.",
    TOOL_CALLS: "lists the calls in OpenAI's form, in any order. Every call is scored, and the list may be empty.",
}
_FEWEST_REFUSED = 3
_MOST_NAMED = 8


class Instructions(NamedTuple):
    example: str
    """A line of a file, for the first row. It is made up, and says nothing of that row's gold."""
    rules: dict[str, str]
    """By the key of a prediction."""
    names: dict[str, list[str]]
    """Under their titles. A list is empty if the task keeps those names private."""


def instructions_for(kind: Kind, first: Example, told: Schema, public: Schema) -> Instructions:
    """Say what to send. `told` has the names that teams may know, and `public` a stand-in for any others."""
    parts = {"label": public.labels, "spans": public.slots} | dict.fromkeys(
        ("intents", "requested"), first.context.get("services")
    )
    keys = [kind.target_field, *(key for key in kind.optional_parts if parts[key])]
    names = {}
    if public.labels:
        names["Tools" if kind.name == "calls" else "Labels"] = list(
            dict.fromkeys([*told.labels, *filter(None, [told.out_of_scope])])
        )
    if public.slots:
        names["Slots"] = [
            f"{slot} ({', '.join(told.values[slot])})" if told.values.get(slot) else slot for slot in told.slots
        ]
    if intents := [f"{intent} ({name})" for name, service in told.services.items() for intent in service.intents]:
        names["Intents"] = intents
    values = _made_up(first, told)
    example = json.dumps({"id": first.id} | {key: values[key] for key in keys}, ensure_ascii=False)
    return Instructions(example, {key: _RULES[key] for key in keys}, names)


def _made_up(row: Example, told: Schema) -> Record:
    """Give a well-formed value for every part that a prediction of any kind may have."""
    label, slot = next(iter(told.labels), "LABEL"), next(iter(told.slots), "SLOT")
    return {
        "label": label,
        "labels": [label],
        "spans": [{"slot": slot, "start": start, "end": end} for start, end in word_offsets(row.text)[:1]],
        "parse": f"[{label} {' '.join(row.text.split())} ]",
        "state": {slot: next(iter(told.values.get(slot, ())), "a value")},
        "intents": dict.fromkeys(row.context.get("services", ()), NO_INTENT),
        "requested": [],
        "answer": 0,
        "score": 2.5,
        TOOL_CALLS: [Call(label, {}).to_json()],
    }


def check_usable(kind: Kind, rows: Sequence[Example], records: Sequence[Record], told: Schema) -> None:
    """Refuse predictions of which most are blank or malformed, or use names or offsets that the task does not have.

    That comes from how the file was written, and its score would say nothing of the model. The rows have no gold.
    """
    check_names(records, told)
    _check_offsets(rows, records)
    field = kind.fields[0](rows, told, told)
    values = [record.get(field.name) for record in records]
    if not field.may_be_blank and _are_most(blank := sum(map(_is_blank, values)), len(values)):
        raise InputError(f"{blank:,} of the {len(values):,} predictions are blank. Each must be {field.expected_form}.")
    needed_names = {"label": told.labels, "labels": told.labels, "state": told.slots}.get(field.name, True)
    unfit = [value for value, row in zip(values, rows, strict=True) if not field.fits(value, row)]
    if needed_names and _are_most(len(unfit), len(values)):
        raise InputError(
            f"{len(unfit):,} of the {len(values):,} predictions are not {field.expected_form}: {_listed(unfit)}. "
            "Correct them."
        )


def check_names(records: Sequence[Record], told: Schema) -> None:
    """Refuse predictions of which most use labels or slots that teams were not told of."""
    if told.labels:
        labels = {*LabelField([], told, told).known, *(told.slots if told.kind == "parse" else ())}
        _check_among("labels", [list(_labels_in(record)) for record in records], labels)
    if told.slots:
        _check_among("slots", [list(_slots_in(record)) for record in records], told.slots)


def _check_among(noun: str, by_row: Sequence[Sequence[str]], known: Collection[str]) -> None:
    """Refuse if most of the rows that have names have mostly unknown ones. A few that ramble are a model's errors."""
    named = [names for names in by_row if names]
    faulty = [names for names in named if 2 * sum(name not in known for name in names) > len(names)]
    if not _are_most(len(faulty), len(named)):
        return
    strange = [name for names in faulty for name in names if name not in known]
    by_lower_case = {name.casefold(): name for name in known}
    remedy = f"Use the {noun} that the leaderboard's page lists."
    if miscased := next((name for name in strange if name.casefold() in by_lower_case), None):
        remedy = f"Case counts: write {by_lower_case[miscased.casefold()]!r}, and not {miscased!r}."
    raise InputError(
        f"{len(faulty):,} of the {len(named):,} predictions that have {noun} use ones that are not the task's: "
        f"{_listed(strange)}. {remedy}"
    )


def _check_offsets(rows: Sequence[Example], records: Sequence[Record]) -> None:
    """Refuse if most of the rows that have offsets have some that are not in their text."""
    by_row = [(row, own) for row, record in zip(rows, records, strict=True) if (own := list(_offsets_in(record)))]
    outside = [row.id for row, own in by_row if not all(0 <= start <= end <= len(row.text) for start, end in own)]
    if _are_most(len(outside), len(by_row)):
        raise InputError(
            f"{len(outside):,} of the {len(by_row):,} predictions that have offsets use ones that are not in their "
            f"row's text: {first_few(outside)}. Count that text's characters from 0, with an exclusive end."
        )


def _offsets_in(record: Record) -> Iterator[Offsets]:
    for span in _spans_in(record):
        if isinstance(span.get("start"), int) and isinstance(span.get("end"), int):
            yield span["start"], span["end"]


def _spans_in(record: Record) -> list[Record]:
    spans = record.get("spans")
    return [span for span in spans if isinstance(span, dict)] if isinstance(spans, list) else []


def _labels_in(record: Record) -> Iterator[str]:
    if CALLS in record:  # Its `tool_calls` are still under the tools' names.
        record = {TOOL_CALLS: record[CALLS]}
    if "parse" in record and (tree := predicted_tree(record)):
        yield from (bracket.label for bracket in tree.brackets)
    yield from (call.name for call in listed_calls(record.get(TOOL_CALLS)) if call.name)
    labels = record.get("labels", record.get("label"))
    yield from (str(label) for label in (labels if isinstance(labels, list) else [labels]) if not _is_blank(label))


def _slots_in(record: Record) -> Iterator[str]:
    yield from (str(span["slot"]) for span in _spans_in(record) if "slot" in span)
    if isinstance(state := record.get("state"), dict):
        yield from map(str, state)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _are_most(part: int, whole: int) -> bool:
    return part >= _FEWEST_REFUSED and 2 * part > whole


def _listed(values: Sequence[Any]) -> str:
    """Name the most frequent values."""
    shown = Counter("(blank)" if _is_blank(value) else f"{value!r:.60}" for value in values)
    return first_few([words for words, _ in shown.most_common()], _MOST_NAMED)
