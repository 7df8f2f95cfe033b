"""What is shown of a gold target and a prediction that differ."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dialoglue.kinds.base import SECOND_TEXT, Dialogues, Kind, PassageKind
from dialoglue.kinds.calls import predicted_calls
from dialoglue.kinds.choice import chosen
from dialoglue.kinds.faults import Fault, Piece, mark_spans, mark_trees, verdict_of
from dialoglue.kinds.multilabel import predicted_labels, spans_alone
from dialoglue.kinds.parse import predicted_tree
from dialoglue.kinds.slots import gold_as_matched, predicted_spans
from dialoglue.metrics.calls import judge_arguments, judge_calls
from dialoglue.metrics.measures import finite_number
from dialoglue.types import Record
from dialoglue.types.states import NO_VALUE, domain_of, part_of, spaced
from dialoglue.types.trees import parse_tree

Wrong = Collection[str] | None
"""The labels and slots that the scorer held against a row. Older runs did not store them."""


class Line(NamedTuple):
    caption: str
    text: str


@dataclass(frozen=True, slots=True)
class Explanation:
    said: Sequence[Line]
    """The row's own texts, each with its speaker or role if it has one."""
    faults: Sequence[Fault]
    sides: Sequence[Sequence[Piece]] = ()
    """The gold and the prediction as marks on the text, where they have places in it."""
    given: Sequence[Line] = ()
    """The rest of the input, such as the slots that the system had asked for."""
    groups: Sequence[tuple[str, str]] = ()
    """The lines of a score's tables that it counts for, each as the first column's title and value."""


def explain(kind: Kind, gold: Record, predicted: Record | None, wrong: Wrong = None) -> Explanation:
    """Say what is amiss in a wrong prediction."""
    found = _explain_target(kind, gold, predicted, wrong)
    if kind.takes_system and gold.get("system"):
        return replace(found, given=[Line("The system had said", gold["system"]), *found.given])
    return found


def _explain_target(kind: Kind, gold: Record, predicted: Record | None, wrong: Wrong) -> Explanation:
    if kind.name == "slots":
        return _explain_slots(gold, predicted, wrong)
    if kind.name == "multilabel":
        return _explain_label_set(gold, predicted, wrong)
    if kind.name == "parse":
        return _explain_parse(gold, predicted)
    if kind.name == "state":
        return _explain_state(gold, predicted, wrong)
    if kind.name == "calls":
        return _explain_calls(gold, predicted)
    faults = [_value_fault(kind, gold, predicted)]
    if not isinstance(kind, PassageKind):
        return Explanation([Line("", gold["text"])], faults)
    roles = {"text": "Text", SECOND_TEXT: "Second text", "question": "Question"}
    said = [Line(role, gold[key]) for key, role in roles.items() if key in gold]
    return Explanation(
        said if len(said) > 1 else [Line("", gold["text"])],
        faults,
        given=[Line("Choices", " | ".join(gold["choices"]))] if "choices" in gold else [],
        groups=[("category", name) for name in gold.get("categories", ())],
    )


def target_in_words(kind: Kind, record: Record | None, text: str) -> str:
    """Put a gold record's target or a prediction, however malformed, on one line."""
    if record is None:
        return "(no prediction)"
    return ", ".join(target_phrases(kind, record, text)) or "(nothing)"


def target_phrases(kind: Kind, record: Record, text: str) -> list[str]:
    """Put each label, span or value of a target or a prediction in words."""
    if kind.name == "slots":
        label = [str(record["label"])] if "label" in record else []
        return label + [_span_in_words(span, text) for span in _listed(record["spans"])]
    if kind.name == "multilabel":
        labels = record["labels"] if isinstance(record["labels"], list | tuple) else [record["labels"]]
        return sorted(map(str, labels)) + [_span_in_words(span, text) for span in _listed(record.get("spans") or [])]
    if kind.name == "state":
        state = record["state"]
        return [f"{slot}={_shown(value)}" for slot, value in state.items()] if isinstance(state, dict) else []
    if kind.name == "calls":
        return list(map(str, predicted_calls(record)))
    return [str(record[kind.target_field])]


def _value_fault(kind: Kind, gold: Record, predicted: Record | None) -> Fault:
    """Describe the fault in a target that is one value. A choice is shown by its text, and a number is rounded."""
    field = kind.target_field
    if kind.has_labels:
        return _label_fault(kind.label_noun, gold[field], predicted.get(field) if predicted else None)
    truth = target_in_words(kind, gold, gold["text"])
    if not predicted:
        return Fault("missed", field, truth, None)
    value = predicted[field]
    if kind.name == "choice" and (answer := chosen(value, gold["choices"])) is not None:
        value = answer
    if kind.name == "regression" and (number := finite_number(value)) is not None:
        value = float(f"{number:.5g}")
    return Fault("wrong", field, truth, target_in_words(kind, {field: value}, gold["text"]))


def _explain_slots(gold: Record, predicted: Record | None, wrong: Wrong) -> Explanation:
    text, label, record = gold["text"], gold.get("label"), predicted or {"spans": []}
    spans = predicted_spans(record, text)[0]
    faults, sides = mark_spans(text, gold_as_matched(gold["spans"], spans, text), spans)
    for span in _listed(record["spans"]):
        for faulty in predicted_spans({"spans": [span]}, text)[1]:
            words = f"{_span_in_words(span, text)}, which is not a span of the text"
            faults.append(Fault("invented", "slot", None, words, adds=faulty.slot))
    given = [Line("Requested slots", ", ".join(gold["requested"]))] if gold.get("requested") else []
    if label and label == record.get("label"):
        given.append(Line("Intent, predicted rightly", label))
    elif label and ("label" in record or label in (wrong or ())):
        faults.insert(0, _label_fault("intent", label, record.get("label")))
    return Explanation([Line("", text)], faults, sides, given)


def _explain_label_set(gold: Record, predicted: Record | None, wrong: Wrong) -> Explanation:
    truth, (given, malformed) = set(gold["labels"]), predicted_labels(predicted)
    lacking, added = sorted(truth - given), sorted(given - truth)
    if len(lacking) == len(added) == 1:
        faults = [_label_fault("intent", lacking[0], added[0])]
    else:
        faults = [_label_fault("intent", label, None) for label in lacking]
        faults += [_label_fault("intent", None, label) for label in added]
    if malformed and predicted:
        faults.append(_label_fault("intent", None, {"labels": predicted["labels"]}))
    right = [Line("Intents, predicted rightly", ", ".join(sorted(truth & given)))] if truth & given else []
    row = {"text": gold["text"], "spans": gold.get("spans") or []}
    spans = _explain_slots(row, spans_alone(predicted), wrong)
    if wrong is None:
        is_scored = "spans" in (predicted or {})
    else:
        is_scored = any({fault.lacks, fault.adds} & set(wrong) for fault in spans.faults)
    if is_scored and spans.faults:
        return replace(spans, faults=[*faults, *spans.faults], given=right)
    return Explanation(spans.said, faults, given=right)


def _explain_parse(gold: Record, predicted: Record | None) -> Explanation:
    tree = predicted_tree(predicted)
    faults, sides = mark_trees(parse_tree(gold["parse"]), tree)
    if predicted is not None and tree is None:
        faults.insert(0, Fault("wrong", "tree", "a well-formed tree", _in_plain_text(predicted["parse"])))
    return Explanation([Line("", gold["text"])], faults, sides)


def _explain_state(gold: Record, predicted: Record | None, wrong: Wrong) -> Explanation:
    """Show only the slots that differ. The scorer knows the task's variants, so its word on them counts."""
    state, truth = predicted["state"] if predicted else {}, gold["state"]
    faults = [] if isinstance(state, dict) else [Fault("wrong", "state", "slots with values", _in_plain_text(state))]
    given = {} if faults else {slot: value for slot, value in state.items() if value not in NO_VALUE}
    if wrong is None:
        given = part_of(given, gold["services"].__contains__) if "services" in gold else given
        wrong = [
            slot
            for slot in {*truth, *given}
            if spaced(str(given.get(slot))) not in (spaced(str(form)) for form in _listed(truth.get(slot)))
        ]
    for slot in sorted(wrong):
        values = [_shown(side[slot]) if slot in side else None for side in (truth, given)]
        lacks, adds = (None if value is None else slot for value in values)
        faults.append(Fault(verdict_of(*values), "slot", values[0], values[1], lacks, adds, slot))
    faults += _frame_faults(gold, predicted or {})
    said = map(Line, Dialogues.speakers, (gold.get("system", ""), gold["text"]))
    domains = sorted({domain_of(fault.name) or fault.name for fault in faults})
    groups = [("turn", str(gold["turn"])), *(("domain", domain) for domain in domains)]
    return Explanation([line for line in said if line.text], faults, groups=groups)


def _frame_faults(gold: Record, predicted: Record) -> list[Fault]:
    """List the faults in the active intents and the requested slots, where the prediction has those parts."""
    faults = []
    if "intents" in gold and "intents" in predicted:
        intents = predicted["intents"] if isinstance(predicted["intents"], Mapping) else {}
        for service, intent in gold["intents"].items():
            if (given := intents.get(service)) != intent:
                words = None if given is None else _in_plain_text(given)
                faults.append(Fault(verdict_of(intent, given), "active intent", intent, words, name=service))
    if "services" in gold and "requested" in predicted:
        listed = predicted["requested"]
        if not isinstance(listed, list) or not all(isinstance(slot, str) for slot in listed):
            return [*faults, Fault("wrong", "requested slots", "a list of slots", _in_plain_text(listed))]
        truth: Counter[str] = Counter(gold["requested"])
        asked = Counter(slot for slot in listed if domain_of(slot) in gold["services"])
        faults += [Fault("missed", "request", "requested", None, name=slot) for slot in truth - asked]
        faults += [Fault("invented", "request", None, "requested", name=slot) for slot in asked - truth]
    return faults


def _explain_calls(gold: Record, predicted: Record | None) -> Explanation:
    faults = []
    for verdict, truth, call in judge_calls(predicted_calls(gold), predicted_calls(predicted)):
        if verdict == "right" and truth and call and not call.is_malformed:
            for outcome, *sides in judge_arguments(truth.given, call.given):
                values = [side and _in_plain_text(side[1]) for side in sides]
                name = f"{truth.name}: {next(side[0] for side in sides if side)}"
                if outcome != "right":
                    faults.append(Fault(verdict_of(*values), "argument", values[0], values[1], name=name))
        else:
            words = truth and str(truth), call and str(call)
            names = (truth and truth.name, call and call.name) if verdict != "right" else (None, None)
            faults.append(Fault(verdict_of(*words), "tool", *words, *names, is_confusion=verdict == "wrong"))
    said = (
        map(Line, Dialogues.speakers, (gold["system"], gold["text"]))
        if gold.get("system")
        else [Line("", gold["text"])]
    )
    return Explanation(list(said), faults)


def _in_plain_text(value: object) -> str:
    """Write any part of a prediction as text, however malformed."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _label_fault(part: str, gold: str | None, predicted: object) -> Fault:
    words = None if predicted is None else _in_plain_text(predicted)
    adds = predicted if isinstance(predicted, str) else None
    return Fault(verdict_of(gold, predicted), part, gold, words, gold, adds, is_confusion=None not in (gold, adds))


def _span_in_words(span: Record, text: str) -> str:
    if _has_offsets(span, text):
        return f"{span.get('slot')}={text[span['start'] : span['end']]}"
    return json.dumps(span, ensure_ascii=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _shown(value: Any) -> str:
    return " | ".join(map(str, _listed(value))) or str(value)


def _has_offsets(span: object, text: str) -> bool:
    if not isinstance(span, dict) or not all(isinstance(span.get(key), int) for key in ("start", "end")):
        return False
    return bool(0 <= span["start"] < span["end"] <= len(text))
