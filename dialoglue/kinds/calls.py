"""Tool calling: the target is any number of calls, whose arguments are values that the text need not have."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from dialoglue.kinds.base import UNREADABLE, Comparison, Kind, optional_strings, read_string
from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import Names, structure_in
from dialoglue.metrics.calls import CALLS_TABLE, CallCounts, is_same_call, judge_arguments, judge_calls, verdicts
from dialoglue.metrics.label_counts import Found, LabelCounts, f1_row
from dialoglue.metrics.measures import Measure, Share, percent
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.calls import TOOL_CALLS, Call, calls_in, listed_calls, write_calls
from dialoglue.types.typed_values import same_value

Calls = tuple[Call, ...]
NO_CALL = "(no call)"


class CallsField(Field):
    name = TOOL_CALLS
    column_names = (TOOL_CALLS,)
    expected_form = "a chat message, or its list of tool_calls"

    def read(self, given: Any, row: Example) -> Any:
        calls = calls_in(value := structure_in(given))
        return write_calls(listed_calls(value) if calls is None else calls)

    def fits(self, value: Any, row: Example) -> bool:
        return isinstance(value, list) and (not value or any(call.name for call in listed_calls(value)))

    def normalised(self, value: Any, row: Example) -> Any:
        return [self.noted(call, self._forgiven(call, row.target)).to_json() for call in listed_calls(value)]

    def _forgiven(self, call: Call, gold: Calls) -> Call:
        """Spell a call's names as the task does, and a value as the gold does where they differ only in form."""
        name = self._names.respelt(call.name)
        if call.is_malformed:
            return call._replace(name=name)
        right = [pair for one in gold if one.name == name for pair in one.given]
        names, arguments = Names(key for key, _ in right), {}
        for written, value in call.arguments.items():
            key = names.respelt(written)
            own = [truth for other, truth in right if other == key]
            if not any(same_value(truth, value) for truth in own):
                value = next((truth for truth in own if same_value(truth, value, forgives=True)), value)
            arguments[written if key in arguments or key in call.arguments else key] = value
        return Call(name, arguments)

    @cached_property
    def _names(self) -> Names:
        return Names(self.labels)


class CallsKind(Kind):
    name = "calls"
    main_metric = "exact_match"
    target_field = TOOL_CALLS
    fields = (CallsField,)
    label_noun = "tool"
    shot_unit = "per tool"
    trivial_baseline = "no call"
    card_metrics = ("exact_match", "call_f1", "tool_f1", "argument_f1")
    part_metric = "tool_f1"

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """Read what was said before. It has no calls, since those are the gold of other rows."""
        history = record.get("history") or []
        if not isinstance(history, list | tuple) or not all(isinstance(one, Mapping) for one in history):
            raise InputError(f"'history' must be a list of {{system, text}}, not {history!r:.60}.")
        exchanges = tuple((read_string(one, "system"), read_string(one, "text")) for one in history)
        return {"system": "", **optional_strings(record, "system"), "history": exchanges}

    def write_context(self, example: Example) -> Record:
        history = [{"system": system, "text": text} for system, text in example.context.get("history", ())]
        return {"system": example.system, "history": history}

    def read_target(self, record: Mapping[str, Any], text: str) -> Calls:
        if TOOL_CALLS not in record:
            raise InputError(f"the field {TOOL_CALLS!r} is missing. Write [] for a row with no call.")
        calls = tuple(listed_calls(record[TOOL_CALLS]))
        if malformed := [call for call in calls if call.is_malformed]:
            raise InputError(
                f"the call {malformed[0]!s:.100} is malformed. Give it a name, and a JSON object as its arguments."
            )
        return calls

    def write_target(self, target: Calls) -> Record:
        return {TOOL_CALLS: write_calls(target)}

    def labels(self, target: Calls) -> Iterable[str]:
        return [call.name for call in target]

    def shot_groups(self, example: Example) -> Sequence[str]:
        return list(dict.fromkeys(self.labels(example.target))) or [NO_CALL]

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name, labels=tuple(sorted({call.name for row in examples for call in row.target})))

    def meaning(self, example: Example) -> Hashable:
        return frozenset(Counter((call.name, str(sorted(call.given))) for call in example.target).items())

    def predicted_part(self, record: Record) -> Record:
        return {key: record[key] for key in (TOOL_CALLS, UNREADABLE, "confidence") if key in record}

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        tally, right, wrong_labels = CallCounts(), [], []
        tools: list[Found] = []
        calls: list[Found] = []
        arguments: list[Found] = []
        confusions: Counter[tuple[str, str]] = Counter()
        for row, prediction in zip(gold, predictions, strict=True):
            given = predicted_calls(prediction)
            if prediction is None and not row.target:
                given = [Call("", {})]  # With no call to miss, it would cost nothing.
            judged = judge_calls(row.target, given)
            pairs = [(truth, call) for verdict, truth, call in judged if verdict == "right" and truth and call]
            whole = [truth.name for truth, call in pairs if is_same_call(truth, call)]
            values = [one for truth, call in pairs for one in judge_arguments(truth.given, call.given)]
            tally.calls.update(verdicts(judged))
            tally.arguments.update(verdicts(values))
            named, expected = [call.name for call in given], [call.name for call in row.target]
            tools.append(([truth.name for truth, _ in pairs], named, expected))
            calls.append((whole, named, expected))
            hits = [truth[0] for verdict, truth, _ in values if verdict == "right" and truth]
            arguments.append((hits, _argument_names(given), _argument_names(row.target)))
            right.append(len(whole) == len(named) == len(expected))
            wrong_labels.append({*(Counter(named) - Counter(whole)), *(Counter(expected) - Counter(whole))} - {""})
            confusions.update(
                (one.name, other.name) for _, one, other in judged if one and other and one[0] != other[0]
            )

        units = [row.conversation or f"\0{row.id}" for row in gold]
        counts, needs_none = LabelCounts(tools, schema.labels, units), [not row.target for row in gold]
        measures: dict[str, Measure] = {"exact_match": Share(right, units=units)}
        measures["call_f1"] = LabelCounts(calls, units=units).micro_f1()
        measures["tool_f1"] = counts.micro_f1()
        if any(expected for *_, expected in arguments):
            measures["argument_f1"] = LabelCounts(arguments, units=units).micro_f1()
        if any(needs_none):
            measures["out_of_scope_recall"] = Share(right, needs_none, units)
        by_tool = [{"tool": name, **f1_row(*found)} for name, found in counts.by_label.items() if name]
        return Comparison(
            measures,
            right,
            tables={CALLS_TABLE: tally.table(), "tools": by_tool},
            warnings=_warnings(gold, predictions, set(counts.labels)),
            trivial_score=percent(sum(needs_none), len(gold)) if schema.metrics[:1] in ((), ("exact_match",)) else None,
            counts=counts,
            confusions=confusions,
            wrong_labels=wrong_labels,
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return {TOOL_CALLS: [], "confidence": sum(not row.target for row in train) / max(len(train), 1)}


def predicted_calls(prediction: Record | None) -> list[Call]:
    """List a prediction's calls. A reply that could not be read counts as one, which has no name."""
    if prediction is None:
        return []
    if UNREADABLE in prediction:
        return [Call("", str(prediction[UNREADABLE]))]
    return listed_calls(prediction[TOOL_CALLS])


def _argument_names(calls: Iterable[Call]) -> list[str]:
    return [name for call in calls for name, _ in call.given]


def _warnings(gold: Sequence[Example], predictions: Sequence[Record | None], known: set[str]) -> list[str]:
    pairs = [(row, one) for row, one in zip(gold, predictions, strict=True) if one and UNREADABLE not in one]
    calls = [(row, call) for row, one in pairs for call in predicted_calls(one)]
    faults = {
        "without a name, or whose arguments are not a JSON object": [
            row.id for row, call in calls if call.is_malformed
        ],
        "of a tool that the task does not have": [repr(c.name) for _, c in calls if c.name and c.name not in known],
    }
    return [
        f"{counted(len(found), 'call')} {fault}, counted as wrong: {first_few(list(dict.fromkeys(found)))}."
        for fault, found in faults.items()
        if found
    ]
