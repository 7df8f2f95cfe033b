"""What every kind of task provides."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from dialoglue.kinds.fields import Field
from dialoglue.metrics.label_counts import Counts, LabelCounts
from dialoglue.metrics.measures import Measure
from dialoglue.support.errors import InputError
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.types import Example, Record, Schema
from dialoglue.types.example import is_blank
from dialoglue.types.synonyms import read_span_values, write_span_values

UNREADABLE = "unreadable"
"""In a prediction, a language model's reply that had no answer. Its null is then wrong, and never an empty target."""
SECOND_TEXT = "text_pair"


@dataclass(frozen=True)
class Comparison:
    """Predictions set against the gold."""

    measures: dict[str, Measure]
    """Each metric, with the statistics that its interval and paired tests need."""
    right: Sequence[bool]
    """For each row, whether all of its prediction is."""
    _: KW_ONLY
    tables: dict[str, list[Record]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    trivial_score: float | None = None
    """The main metric of the trivial baseline, where that can earn anything."""
    counts: LabelCounts | None = None
    """Of the labels or slots in the gold and the predictions."""
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often a gold label was taken for another."""
    wrong_labels: Sequence[Collection[str]] | None = None
    """For each row, those that it misses or adds. Without them, a wrong row is wrong on all its gold labels."""
    invented_slots: int | None = None
    """How many predicted slot types the task does not have, in a slot task."""
    figures: dict[str, float] = field(default_factory=dict)
    """Metrics that are no sum over rows, and so have neither an interval nor a paired test."""

    @property
    def metrics(self) -> dict[str, float]:
        return {name: measure.value for name, measure in self.measures.items()} | self.figures

    @property
    def by_label(self) -> dict[str, Counts]:
        """Give each label's counts, without the nameless stand-in for malformed predictions."""
        return {label: found for label, found in self.counts.by_label.items() if label} if self.counts else {}


class Intents(ABC):
    """The intents in a kind's targets. Their predictions get `in_scope` and a calibrated confidence."""

    field: ClassVar[str] = "label"
    """Where a prediction has them."""

    @abstractmethod
    def of(self, target: Any) -> Sequence[str]:
        """List a row's intents. Unlike `Kind.labels` these have no slots, one of which may be spelt like an intent."""

    def single(self, target: Any) -> str | None:
        """Give a row's one intent, in a kind whose rows have at most one."""
        return next(iter(self.of(target)), None)

    def are_taught(self, target: Any) -> bool:
        """Tell whether a row says what its intents are, be it that it has none."""
        return bool(self.of(target))

    def is_right(self, target: Any, prediction: Record) -> bool:
        """Tell whether the intents are predicted rightly, which is what their confidence is the chance of."""
        return bool(prediction.get("label") == self.single(target))


class Dialogues:
    """The turns of dialogues as rows. A target depends on the rows before it, so no split may part a `Kind.unit`."""

    speakers = ("System", "User")
    """Who says each of a row's `Kind.utterances`."""

    def turn_id(self, record: Record) -> str | None:
        """Compose the id that a record's dialogue and turn give, if it has both. Its keys are in lower case."""
        parts = [record.get(name, record.get(f"{name}_id")) for name in ("dialogue", "turn")]
        return None if None in parts else ":".join(str(label_text(part)) for part in parts)


class Kind(ABC):
    """All that one shape of target implies. It knows nothing of heads or tokenizers."""

    name: ClassVar[str]
    main_metric: ClassVar[str]
    target_field: ClassVar[str]
    """The field that every prediction needs besides its id."""
    fields: ClassVar[tuple[type[Field], ...]]
    """The readers of other systems' predictions, the `target_field`'s first."""
    intents: ClassVar[Intents | None] = None
    """Only where a schema's labels are intents."""
    dialogues: ClassVar[Dialogues | None] = None
    """Only where rows are the turns of dialogues."""
    takes_system: ClassVar[bool] = False
    """Whether a row that stands by itself may have the system's turn before it."""
    shot_unit: ClassVar[str] = "rows"
    """What `shots` counts, in words."""
    label_noun: ClassVar[str] = "label"
    """What a comparison's `counts` are of, and so the `part` of the faults that lower them."""
    trivial_baseline: ClassVar[str] = "the most frequent label"
    """What it predicts, in words."""
    card_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of a card that not every kind takes, and this one does."""
    part_metric: ClassVar[str | None] = None
    """The name of F1 over `counts`, which transfer reports for seen and unseen labels, and `compare` to break a tie."""
    optional_parts: ClassVar[Mapping[str, str]] = {}
    """The fields that are scored only if the predictions have them, each with its metric, which `compare` adds."""
    has_labels: ClassVar[bool] = True
    """Whether targets come from a set that all rows share."""
    card_metrics: ClassVar[tuple[str, ...]] = ()
    """Those that a card can name as its official ones."""

    def numbered(self, records: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[Record]:
        """Give an id to each record that lacks one. `prefix` names their split, and is empty for new inputs."""
        return ({"id": f"{prefix}{position}", **record} for position, record in enumerate(records))

    def read(self, record: Mapping[str, Any], *, labelled: bool = True) -> Example:
        """Validate a record. The caller adds the file and row to any error."""
        text = read_string(record, "text")
        conversation = None if self.dialogues else record.get("dialogue")
        context = self.read_context(record)
        domain = None if record.get("domain") is None else read_string(record, "domain")
        target = self.read_target(record, text) if labelled else None
        return Example(
            self.read_id(record, context),
            text,
            context,
            domain,
            target,
            span_values=read_span_values(record, target) if "spans" in record else (),
            conversation=None if conversation is None or conversation == "" else str(conversation),
        )

    def read_id(self, record: Mapping[str, Any], context: Mapping[str, Any]) -> str:
        return str(record.get("id", ""))

    def write(self, example: Example) -> Record:
        record: Record = {"id": example.id, "text": example.text, **self.write_context(example)}
        if example.target is not None:
            record |= self.write_target(example.target)
            if example.span_values:
                write_span_values(record, example)
        if example.domain is not None:
            record["domain"] = example.domain
        return record

    @abstractmethod
    def read_target(self, record: Mapping[str, Any], text: str) -> Any:
        """Validate a record's target."""

    @abstractmethod
    def write_target(self, target: Any) -> Record:
        """Write a target as a record's fields."""

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """Validate the rest of a record's input, besides its text. A row has `system` only if something was said."""
        if (given := record.get("system")) is None:
            return {}
        if not isinstance(system := label_text(given), str | None):
            raise InputError(
                f"'system' is the system's turn before the text, as a string, not {given!r:.60}. "
                "If it holds something else, rename it."
            )
        return {} if system is None or is_blank(system) else {"system": read_string({"system": system}, "system")}

    def write_context(self, example: Example) -> Record:
        return {"system": example.system} if "system" in example.context else {}

    @abstractmethod
    def labels(self, target: Any) -> Iterable[str]:
        """List the labels and slots that a target uses."""

    @abstractmethod
    def schema(self, examples: Sequence[Example]) -> Schema:
        """Gather the labels and slots that occur in the examples."""

    def utterances(self, example: Example) -> Sequence[str]:
        """List all that is said in a row."""
        return [example.text]

    def exchange(self, example: Example) -> Sequence[str]:
        """List a row's `utterances` after the system's turn, if that is only their context."""
        said = self.utterances(example)
        return [example.system, *said] if self.takes_system and example.system else said

    def unit(self, example: Example) -> str:
        """Name the row's unit. The rows of one unit are sampled together."""
        return example.id

    def shot_groups(self, example: Example) -> Sequence[str]:
        """Name the groups that a row counts for. K shots are K units of each group."""
        return [""]

    def meaning(self, example: Example) -> Hashable:
        """Give a value that is equal for two rows of one text that are labelled alike."""
        return example.target

    def predicted_part(self, record: Record) -> Record:
        """Strip a prediction of the input that it may repeat."""
        return {key: record[key] for key in (self.target_field, "label", "confidence") if key in record}

    @abstractmethod
    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        """Score predictions that are in the gold's order. A malformed one is wrong, and so is None."""

    @abstractmethod
    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        """Learn what the trivial baseline needs, as JSON. There may be no rows."""

    def trivial_prediction(self, fitted: Record, example: Example) -> Record:
        """Predict a row as the trivial baseline does."""
        return deepcopy(fitted)


class PassageKind(Kind):
    """What the kinds of GLUE and SuperGLUE share: a row is a text, and often a second one to set against it."""

    def numbered(self, records: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[Record]:
        """Give records their published `idx` as an id if they have one, since the leaderboards know rows by it."""
        return ({"id": f"{prefix}{record.get('idx', position)}", **record} for position, record in enumerate(records))

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        return optional_strings(record, SECOND_TEXT)

    def write_context(self, example: Example) -> Record:
        return dict(example.context)

    def utterances(self, example: Example) -> Sequence[str]:
        return [example.text, example.context[SECOND_TEXT]] if SECOND_TEXT in example.context else [example.text]

    def labels(self, target: Any) -> Iterable[str]:
        return ()


def intent_of(kind: Kind, target: Any) -> str | None:
    """Give a row's one intent, in a task of any kind."""
    return kind.intents.single(target) if kind.intents else None


def unit_name(kind: Kind) -> str:
    """Name what is sampled, split and resampled as one."""
    return "dialogue" if kind.dialogues else "row"


def read_string(record: Mapping[str, Any], key: str) -> str:
    if key not in record:
        raise InputError(f"the field {key!r} is missing (found: {', '.join(map(str, record)) or 'none'}).")
    value = record[key]
    if not isinstance(value, str):
        raise InputError(f"the field {key!r} must be a string in quotes, not {value!r:.60}.")
    if len(value) > LONGEST_TEXT and key in ("text", "system", SECOND_TEXT, "question"):
        raise InputError(f"the {key} has {len(value):,} characters, and the limit is {LONGEST_TEXT:,}. Split it.")
    if value.isascii():
        return value
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"the field {key!r} is not valid Unicode. Supply it as UTF-8.") from None
    return value


def optional_strings(record: Mapping[str, Any], *keys: str) -> Record:
    strings = {}
    for key in keys:
        if record.get(key) is not None:
            strings[key] = read_string(record, key)
    return strings


def whole_number(value: object) -> int | None:
    """Read a whole number, also as data frames hold it: as 3.0 or a NumPy integer."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return int(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else None


def label_text(value: Any) -> Any:
    """Turn a label into text. JSON and data frames hold some as numbers, and a missing one as NaN."""
    if not isinstance(value, str) and isinstance(value, (bool, float, int, np.integer)):
        number = whole_number(value)
        return None if value != value else json.dumps(value if number is None else number)
    return value
