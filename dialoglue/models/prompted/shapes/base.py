"""What the shapes have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dialoglue.kinds import KINDS
from dialoglue.models.prompted.names import Names
from dialoglue.models.prompted.reading import Unreadable, read_line
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import State

TEXT = {"type": "string"}


@dataclass(frozen=True)
class Memory:
    """What is known of a dialogue before a turn."""

    state: State = field(default_factory=dict)
    intents: Mapping[str, str] = field(default_factory=dict)
    turns: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Question:
    """A row with all else that its prompt may say of it. Only an example's row has a target."""

    row: Example
    memory: Memory = field(default_factory=Memory)
    candidates: tuple[str, ...] = ()
    """The labels to choose from, if not all."""


class Entry(NamedTuple):
    """A label or a slot, as a template gets it."""

    name: str
    description: str = ""
    choices: Sequence[str] = ()


class ServiceEntry(NamedTuple):
    name: str
    description: str
    intents: list[Entry]


class Shape(ABC):
    def __init__(self, schema: Schema, train: Sequence[Example], *, as_json: bool) -> None:
        self.schema, self.train, self.as_json = schema, train, as_json
        self.labels = tuple(dict.fromkeys([*schema.labels, *filter(None, [schema.out_of_scope])]))
        self.label_names, self.slot_names = Names(self.labels), Names(schema.slots)

    @abstractmethod
    def form(self, question: Question) -> str:
        """The pattern of an answer, for the prompt."""

    @abstractmethod
    def json_schema(self, question: Question) -> Record: ...

    @abstractmethod
    def answer(self, question: Question) -> str:
        """The reply that would be right for a labelled row."""

    @abstractmethod
    def read(self, content: Any, question: Question) -> Record:
        """The prediction in a reply's JSON value or text. It raises `Unreadable` if there is none."""

    def unreadable(self, question: Question) -> Record:
        """A prediction that is wrong whatever the gold is, even where that is empty."""
        return {KINDS[self.schema.kind].target_field: None}

    def examples(self, rows: Sequence[Example]) -> list[Question]:
        return [Question(row) for row in rows]

    def names_used(self, example: Question) -> Collection[str]:
        return set(KINDS[self.schema.kind].labels(example.row.target))

    def remember(self, question: Question, prediction: Record) -> Memory:
        return question.memory

    def choices(self, question: Question) -> tuple[str, ...]:
        """All the answers that there are, if they can be listed."""
        return ()

    def shown(self, label: str) -> str:
        return label if self.as_json else self.label_names.in_words(label)

    def label_entries(self, question: Question) -> list[Entry]:
        described = self.schema.descriptions
        return [Entry(self.shown(label), described.get(label, "")) for label in question.candidates or self.labels]

    def slot_entries(self, question: Question) -> list[Entry]:
        return [Entry(slot, description) for slot, description in self.schema.slots.items()]

    def service_entries(self, question: Question) -> list[ServiceEntry]:
        return []

    def state_so_far(self, question: Question) -> str:
        return ""

    def _one_label(self, written: Any, among: Collection[str]) -> str:
        """A label by itself, on the first line, or as the only one that the prose means."""
        if isinstance(written, list) and len(written) == 1:
            written = written[0]
        if not isinstance(written, str | int):
            raise Unreadable
        names, text = self.label_names, _without_lead(str(written))
        first = next(iter(read_line(text, self.slot_names).loose), "")
        found = [label] if (label := names.find(str(written)) or names.find(first)) else names.meant(text, among)
        if len(found) != 1 or found[0] not in among:
            raise Unreadable
        return found[0]


def _without_lead(text: str) -> str:
    lead, colon, rest = text.partition(":")
    return rest if colon and lead.strip("* ").lower() in ("intent", "label") else text


def as_json(value: Record) -> str:
    return json.dumps(value, ensure_ascii=False)


def one_of(names: Iterable[str]) -> Record:
    return {**TEXT, "enum": choices} if (choices := list(names)) else TEXT


def list_of(item: Record) -> Record:
    return {"type": "array", "items": item}


def object_of(**fields: Record) -> Record:
    """Strict structured output wants every field required, and no others allowed."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
