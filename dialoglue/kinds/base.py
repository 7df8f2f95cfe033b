"""What every kind of task provides."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from dialoglue.kinds.corrections import Correction, Disputes, of_whole
from dialoglue.kinds.explanation import Explanation, Fault, Line, Wrong, label_fault, verdict_of
from dialoglue.metrics.confidence import LABEL_CONFIDENCE, label_confidence
from dialoglue.metrics.label_counts import Counts, LabelCounts
from dialoglue.metrics.measures import Measure
from dialoglue.support.errors import InputError
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.types import Example, Record, Schema
from dialoglue.types.synonyms import read_span_values, write_span_values

if TYPE_CHECKING:
    from dialoglue.kinds.forms.base import Form

UNREADABLE = "unreadable"
"""In a prediction, a language model's reply that had no answer. Its null is then wrong, and never an empty target."""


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
        """Without the nameless stand-in for malformed predictions."""
        return {label: found for label, found in self.counts.by_label.items() if label} if self.counts else {}


class Kind(ABC):
    """All that one shape of target implies. It knows nothing of heads or tokenizers."""

    name: ClassVar[str]
    main_metric: ClassVar[str]
    target_field: ClassVar[str]
    """The field that every prediction needs besides its id."""
    shot_unit: ClassVar[str] = "rows"
    unit_name: ClassVar[str] = "row"
    """What is sampled, split and resampled as one."""
    label_noun: ClassVar[str] = "label"
    """What a comparison's `counts` are of, and so the `part` of the faults that lower them."""
    speakers: ClassVar[tuple[str, ...]] = ()
    """In a dialogue, who says each of a row's `utterances`."""
    is_sequential: ClassVar[bool] = False
    """Whether a row's target depends on the rows before it in its unit, so that no split may part them."""
    trivial_baseline: ClassVar[str] = "the most frequent label"
    """What it predicts, in words."""
    card_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of a card that not every kind takes, and this one does."""
    part_metric: ClassVar[str | None] = None
    """The name of F1 over `counts`, which transfer reports for seen and unseen labels, and `compare` to break a tie."""
    also_compared: ClassVar[tuple[str, ...]] = ()
    """Metrics of a part of the target that the main one ignores. `compare` adds them where the task has them."""
    optional_parts: ClassVar[Mapping[str, str]] = {}
    """The fields that are scored only if the predictions have them, each with its metric."""
    target_parts: ClassVar[Mapping[str, Any]] = {}
    """The fields of a target that some models do not predict, each with its empty value."""
    has_intents: ClassVar[bool] = False
    """Whether a schema's labels are intents, whose predictions get `in_scope` and a calibrated confidence."""
    intent_metric: ClassVar[str | None] = None
    """Where the main metric ignores the intent, the one that judges a model of intents alone."""
    has_labels: ClassVar[bool] = True
    """Whether targets come from a set that all rows share."""
    card_metrics: ClassVar[tuple[str, ...]] = ()
    """Those that a card can name as its official ones."""
    precedence: ClassVar[int] = 4
    """Of the kinds that fit a user's records, the one with the highest is taken."""
    yields_to_markup: ClassVar[bool] = False
    """Whether texts such as `fly to [Paris](city)` show that the records are about spans instead."""
    reads_markup: ClassVar[bool] = False
    """Whether such markup, or a tag for each word, gives its target."""
    has_frames: ClassVar[bool] = False
    """Whether a prediction can be told as an intent with spans."""
    has_label_lists: ClassVar[bool] = False
    """Whether a row has any number of labels, which users' cells spell in several ways."""

    def fits(self, fields: Collection[str]) -> bool:
        """Whether records with these fields may be of this kind."""
        return self.target_field in fields

    def check_fit(self, record: Mapping[str, Any]) -> None:
        """Refuse a record that `fits`, but may well be of another kind."""
        return

    @property
    def form(self) -> "Form":
        """How other systems write its predictions, and how leaderboards take them."""
        from dialoglue.kinds.forms import FORMS  # The forms are built on the kinds' modules.

        return FORMS[self.target_field]

    def leading_metric(self, schema: Schema) -> str:
        """Name the task's own main metric, or else the kind's."""
        return next(iter(schema.metrics), self.main_metric)

    def telling_metric(self, metric: str, gold: Sequence[Example], schema: Schema) -> str:
        """Name the metric that leads on these rows. An F1 cannot if they have nothing to find, as it is then 0."""
        return metric

    def can_lead(self, metric: str) -> bool:
        """Whether one of the `card_metrics` can be a task's main one."""
        return True

    def widened(self, record: Record, found: Schema, wanted: Schema) -> Record | None:
        """A record that was taken for a simpler kind, as one of this kind for a model of the `wanted` schema."""
        return None

    def numbered(self, records: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[Record]:
        """The records, with an id for any that lacks one. `prefix` names their split, and is empty for new inputs."""
        return ({"id": f"{prefix}{position}", **record} for position, record in enumerate(records))

    def read(self, record: Mapping[str, Any], *, labelled: bool = True) -> Example:
        """Validate a record. The caller adds the file and row to any error."""
        text = read_string(record, "text")
        conversation = None if self.is_sequential else record.get("dialogue")
        return Example(
            id=str(record.get("id", "")),
            text=text,
            context=self.read_context(record),
            domain=None if record.get("domain") is None else read_string(record, "domain"),
            target=(target := self.read_target(record, text) if labelled else None),
            span_values=read_span_values(record, target),
            conversation=None if conversation in (None, "") else str(conversation),
        )

    def write(self, example: Example) -> Record:
        record: Record = {"id": example.id, "text": example.text, **self.write_context(example)}
        if example.target is not None:
            record |= self.write_target(example.target)
            write_span_values(record, example)
        if example.domain is not None:
            record["domain"] = example.domain
        return record

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        return {}

    def write_context(self, example: Example) -> Record:
        return {}

    def anonymous(self, example: Example, alias: Callable[[str], str]) -> Example:
        """The input alone, with an alias for every name that might hint at the target."""
        return replace(example.without_answers(), id=alias(example.id))

    def with_stand_in_targets(self, examples: Sequence[Example], schema: Schema) -> list[Example]:
        """Targets of the right shape that say nothing of the true ones, to read predictions without the gold."""
        fitted = self.fit_trivial_baseline([], schema)
        records = (self.write_context(row) | self.trivial_prediction(fitted, row) for row in examples)
        return [
            replace(row, target=self.read_target(one, row.text)) for row, one in zip(examples, records, strict=True)
        ]

    def utterances(self, example: Example) -> Sequence[str]:
        """All that is said in a row, for language modelling."""
        return [example.text]

    def unit(self, example: Example) -> str:
        """Rows of one unit are sampled together."""
        return example.id

    def shot_group(self, example: Example) -> str:
        """K shots are K units of each group."""
        return ""

    def shot_groups(self, example: Example) -> Sequence[str]:
        """All the groups that a row counts for, where it may be in several."""
        return [self.shot_group(example)]

    def meaning(self, example: Example) -> Hashable:
        """Equal for two rows of one text that are labelled alike."""
        return example.target

    def intents(self, target: Any) -> Iterable[str]:
        """Those of the `labels` that are intents beside slots. One may be spelt like a slot."""
        return ()

    def intent(self, target: Any) -> str | None:
        """A row's one intent, in a kind whose rows may have one."""
        return None

    def teaches_intents(self, target: Any) -> bool:
        """Whether a row says what its intents are, be it that it has none."""
        return self.intent(target) is not None

    def predicts_intents(self, prediction: Record) -> bool:
        return "label" in prediction

    def topic(self, target: Any) -> str | None:
        """The group of texts that a row is in when `in_scope` is measured. A row without an intent is in none."""
        return self.intent(target)

    def from_intent(self, prediction: Record) -> Record:
        """A whole prediction, from that of a model of intents alone."""
        return prediction

    def is_label_right(self, target: Any, prediction: Record) -> bool:
        """The event that a label's confidence is the chance of."""
        return bool(prediction.get("label") == self.intent(target))

    def flaws(self, example: Example) -> Iterable[str]:
        """What is odd in a valid target."""
        return ()

    def slot_domains(self, schema: Schema) -> list[str]:
        """The domains, if slots have them and not rows. A row then belongs to each domain that it has a slot of."""
        return []

    def with_services(self, found: Schema, declared: Schema) -> Schema:
        """The training rows' labels and slots, with the descriptions that schemas in SGD's format have for them."""
        intents = {
            name: words for one in reversed(list(declared.services.values())) for name, words in one.intents.items()
        }
        return replace(
            found,
            slots={slot: declared.slots.get(slot, "") for slot in found.slots},
            descriptions={label: intents[label] for label in found.labels if label in intents},
        )

    def describe_slot(self, name: str, schema: Schema) -> Record:
        return {"name": name, "description": schema.slots[name]}

    def for_table(self, records: list[Record], schema: Schema) -> list[Record]:
        """The records in a form whose fields have one type in all rows."""
        return records

    def predicted_part(self, record: Record) -> Record:
        """A prediction without the input that it may repeat."""
        return {key: record[key] for key in (self.target_field, "label", "confidence") if key in record}

    def as_frame(self, prediction: Record) -> Record:
        """With at most one `label`, and any `spans`."""
        return prediction

    def for_blank_text(self, prediction: Record) -> Record:
        """What stands in for a model's prediction where nothing was said."""
        return prediction

    def abstaining(self, prediction: Record, threshold: float) -> Record:
        """A label is judged by its own confidence, and not by a span's."""
        is_unsure = label_confidence(prediction) < threshold
        return prediction | {"abstained": is_unsure} | ({"label": None} if is_unsure and "label" in prediction else {})

    def corrections(self, disputes: Disputes) -> list[list[Correction]]:
        """For each row, the changes to its target that the prediction argues for."""
        return disputes.each(of_whole)

    def without(self, parts: Collection[str], example: Example) -> Example:
        """With these of the `target_parts` emptied."""
        if not parts:
            return example
        fields = self.write_target(example.target) | {part: self.target_parts[part] for part in parts}
        return replace(example, target=self.read_target(fields, example.text), span_values=())

    def single_label(self, fields: Record) -> str | None:
        """Of a target's or a prediction's fields, the label that was chosen among others, if there is one."""
        return fields.get("label")

    def relabelled(self, fields: Record, label: str | None) -> Record:
        """With another `single_label`. None leaves it as it is."""
        return fields if label is None else fields | {"label": label}

    def in_words(self, record: Record | None, text: str) -> str:
        """A gold record's target or a prediction, however malformed, on one line."""
        return "(no prediction)" if record is None else ", ".join(self.phrases(record, text)) or "(nothing)"

    def phrases(self, record: Record, text: str) -> list[str]:
        return [str(record[self.target_field])]

    def explain(self, gold: Record, predicted: Record | None, wrong: Wrong = None) -> Explanation:
        """What is amiss in a wrong prediction. This default is for a target that is one value."""
        field, text = self.target_field, gold["text"]
        if self.has_labels:
            fault = label_fault(self.label_noun, gold[field], predicted.get(field) if predicted else None)
        else:
            truth, given = (self.in_words(side, text) if side else None for side in (gold, predicted))
            fault = Fault(verdict_of(truth, given), field, truth, given)
        return Explanation([Line("", text)], [fault])

    @abstractmethod
    def labels(self, target: Any) -> Iterable[str]:
        """The labels and slots that a target uses."""

    @abstractmethod
    def read_target(self, record: Mapping[str, Any], text: str) -> Any: ...

    @abstractmethod
    def write_target(self, target: Any) -> Record: ...

    def right_prediction(self, target: Any) -> Record:
        """What a model that made no error would predict."""
        return self.write_target(target)

    @abstractmethod
    def schema(self, examples: Sequence[Example]) -> Schema:
        """The labels and slots that occur in the examples."""

    @abstractmethod
    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        """Score predictions that are in the gold's order. A malformed one is wrong, and so is None."""

    @abstractmethod
    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        """What the trivial baseline learns, as JSON. There may be no rows."""

    def trivial_prediction(self, fitted: Record, example: Example) -> Record:
        """The trivial baseline's prediction."""
        return deepcopy(fitted)


def unranked(prediction: Record) -> Record:
    """The prediction with no belief in any label, and no field that it did not have."""
    nothing: Record = {"confidence": 0.0, LABEL_CONFIDENCE: 0.0, "in_scope": 0.0, "ranking": []}
    return prediction | {key: value for key, value in nothing.items() if key in prediction}


def read_string(record: Mapping[str, Any], key: str) -> str:
    if key not in record:
        raise InputError(f"the field {key!r} is missing (found: {', '.join(map(str, record)) or 'none'}).")
    value = record[key]
    if not isinstance(value, str):
        raise InputError(f"the field {key!r} must be a string in quotes, not {value!r:.60}.")
    if len(value) > LONGEST_TEXT and key in ("text", "system", "text_pair", "question"):
        raise InputError(f"the {key} has {len(value):,} characters, and the limit is {LONGEST_TEXT:,}. Split it.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"the field {key!r} is not valid Unicode. Supply it as UTF-8.") from None
    return value


def whole_number(value: object) -> int | None:
    """Data frames turn whole numbers into 3.0 or NumPy integers."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return int(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else None


def label_text(value: Any) -> Any:
    """Labels are text, but JSON and data frames hold some as numbers, and a missing one as NaN."""
    if isinstance(value, bool | float | int | np.integer):
        number = whole_number(value)
        return None if value != value else json.dumps(value if number is None else number)
    return value


def percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0


def f1_row(hits: int, predicted: int, gold: int) -> Record:
    return {
        "precision": percent(hits, predicted),
        "recall": percent(hits, gold),
        "f1": percent(2 * hits, predicted + gold),
        "gold": gold,
        "predicted": predicted,
    }


def confusions_of(pairs: Iterable[tuple[str | None, object]]) -> Counter[tuple[str, str]]:
    return Counter((gold, given) for gold, given in pairs if gold and isinstance(given, str) and given != gold)
