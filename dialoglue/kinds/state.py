"""Dialogue state tracking: the target is each slot's value after a user's turn."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from dialoglue.kinds.base import Comparison, Dialogues, Kind, read_string, whole_number
from dialoglue.kinds.fields import Field, is_strings
from dialoglue.kinds.frames import (
    WORDING_MARK,
    IntentsField,
    RequestedField,
    compare_frames,
    has_intents,
    malformed_warning,
    read_frames,
    read_services,
    with_whole_states,
    write_frames,
)
from dialoglue.kinds.replies import Names, folded, structure_in, unquoted, unwrapped, written_form
from dialoglue.metrics.frames import BY_TURN
from dialoglue.metrics.label_counts import NAMELESS, Found, LabelCounts, f1_row
from dialoglue.metrics.measures import Measure, Share, percent
from dialoglue.metrics.states import Outcome, accepts, domain_table, outcome_of, turn_table
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DIGITS, NO_VALUE, State, Variants, clock_times, domain_of, spaced, variants_of

MOST_TURNS = 1_000
"""docs/reference/data.md states it."""
BARE_TURN = {"system", "text", "turn", "services"}
"""The keys of an input that needs no dialogue's name."""
PREVIOUS_STATE = "previous_state"
"""Only the server reads it. In a file it may well be the gold, which would raise a score."""
_NOTHING = (*NO_VALUE, "null", "n/a")
_WHOLE = re.compile(r"^(\d+)\.0$")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[ -](?=[^\W\d_])")


class StateField(Field):
    name = "state"
    column_names = ("state", "belief_state", "dialogue_state", "belief", "slot_values")
    expected_form = "an object of the task's slots and their values in quotes"

    def read(self, given: Any, row: Example) -> Any:
        return structure_in(given)

    def resolved(self, value: Any, row: Example) -> Any:
        """Take one value from an export's list of variants. A list with any other value in it is a hedge."""
        if not self._listed_slots or not isinstance(value, Mapping):
            return value
        state = dict(value)
        for slot in self._listed_slots.intersection(state):
            if is_strings(state[slot]) and all(accepts(row.target.get(slot, ""), v, self.schema) for v in state[slot]):
                state[slot] = next(iter(state[slot]), "none")
        return state

    def fits(self, value: Any, row: Example) -> bool:
        if has_intents(value, row, self.schema):
            return False
        return isinstance(value, Mapping) and (not value or any(folded(str(key)) in self._keys for key in value))

    def is_readable(self, value: Any, row: Example) -> bool:
        if not isinstance(value, Mapping):
            return False
        return not value or any(slot in self.slots and isinstance(text, str) for slot, text in value.items())

    def normalised(self, value: Any, row: Example) -> Any:
        """Forgive how slots and values are written.

        That covers case, 5pm for 17:00, two for 2, the schema's spoken forms, null for no value, a list of one value,
        and slots that are nested under their domain.
        """
        # A task may have a slot named state.
        given = unwrapped(value, [name for name in self.column_names if folded(name) not in self._keys])
        if given in (None, ""):
            given = {}
        if not isinstance(given, Mapping):
            return value
        self.changes += given is not value
        state: dict[str, Any] = {}
        for key, slot, old in self._names.slot_values(given):
            _, new = self.noted((key, old), (slot, self._value(slot, old, row.target)))
            if new not in NO_VALUE:
                # Two values for one slot are no prediction, whichever of them is right.
                state[slot] = new if state.get(slot, new) == new else [state[slot], new]
        return state

    @cached_property
    def _names(self) -> Names:
        return Names(self.slots)

    @cached_property
    def _keys(self) -> set[str]:
        return {folded(name) for slot in self.slots for name in (slot, domain_of(slot)) if name}

    @cached_property
    def _listed_slots(self) -> set[str]:
        return {slot for row in self.gold for slot, value in row.target.items() if isinstance(value, Variants)}

    def _value(self, slot: str, value: Any, gold: State) -> Any:
        if isinstance(value, list) and len(value) <= 1:
            value = next(iter(value), None)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, str | int | float):
            return "none" if value is None else value
        right = variants_of(gold[slot]) if slot in gold else ()
        if isinstance(value, str) and (value in NO_VALUE or spaced(value) in map(spaced, right)):
            return value
        plain = self._plain(slot, str(value))
        for variant in right:
            if self._is_same(slot, plain, self._plain(slot, variant)):
                return variant  # Some gold values have capitals, or are not in their usual form.
        if isinstance(value, str) and slot in gold and accepts(gold[slot], value, self.schema):
            return value
        if plain in _NOTHING:
            return "none"
        # Where a near miss earns part of a point, rewriting it could lose some.
        return str(value) if self.schema.services and slot not in self.schema.values else plain

    def _plain(self, slot: str, value: str) -> str:
        value = " ".join(unquoted(value).lower().split())
        value = value if re.fullmatch(r"\d+[.,]\d+", value) else clock_times(value)  # 5.30 may be a price.
        return written_form(slot, DIGITS.get(value, value), self.schema)

    def _is_same(self, slot: str, one: str, other: str) -> bool:
        """Tell whether two spellings are one value.

        Spaces count beside a digit, and between two values that the slot's own list tells apart.
        """
        if one != other and {one, other} <= set(map(str.lower, self.schema.values.get(slot, ()))):
            return False
        if _WHOLE.sub(r"\1", one) == _WHOLE.sub(r"\1", other):
            return True
        is_same_time = _as_time(one) == other or _as_time(other) == one
        return is_same_time or _BETWEEN_LETTERS.sub("", one) == _BETWEEN_LETTERS.sub("", other)


def _as_time(value: str) -> str:
    """Write 1800 as 18:00, which it is only beside that time."""
    return f"{value[:-2]:0>2}:{value[-2:]}" if re.fullmatch(r"([01]?\d|2[0-3])[0-5]\d", value) else value


class StateKind(Kind):
    name = "state"
    main_metric = "joint_goal_accuracy"
    target_field = "state"
    fields = (StateField, IntentsField, RequestedField)
    dialogues = Dialogues()
    shot_unit = "dialogues"
    label_noun = "slot"
    trivial_baseline = "an empty state"
    card_keys = ("slots_file", "variants_file")
    card_metrics = (BY_TURN,)
    optional_parts: ClassVar[Mapping[str, str]] = {
        "intents": "active_intent_accuracy",
        "requested": "requested_slots_f1",
    }

    def numbered(self, records: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[Record]:
        """Give each turn that lacks one its number in its dialogue. Bare texts to predict form one dialogue."""
        seen: Counter[str] = Counter()
        for record in records:
            is_bare = not prefix and record.keys() <= BARE_TURN
            named = {"dialogue": "0", **record} if is_bare else record
            dialogue = str(named.get("dialogue"))
            if seen[dialogue] == MOST_TURNS:
                raise InputError(f"The dialogue {dialogue!r} has over {MOST_TURNS:,} turns. Split it into several.")
            yield {"turn": seen[dialogue], **named}
            seen[dialogue] += 1

    def read_id(self, record: Mapping[str, Any], context: Mapping[str, Any]) -> str:
        row_id = f"{context['dialogue']}:{context['turn']}"
        if (given := super().read_id(record, context)) not in ("", row_id):
            raise InputError(f"the id of a turn is dialogue:turn, here {row_id!r}. Correct {given!r} or remove it.")
        return row_id

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        number, turn = whole_number(record.get("dialogue")), whole_number(record.get("turn"))
        dialogue = read_string(record, "dialogue") if number is None else str(number)
        if turn is None or turn < 0:
            raise InputError(f"'turn' must be a whole number from 0, not {record.get('turn')!r:.60}.")
        system = "" if record.get("system") is None else read_string(record, "system")
        return {"dialogue": dialogue, "turn": turn, "system": system} | read_services(record)

    def write_context(self, example: Example) -> Record:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in example.context.items()}

    def read_target(self, record: Mapping[str, Any], text: str) -> State:
        state = record.get("state")
        if not isinstance(state, (dict, Mapping)):
            raise InputError("the field 'state' must be an object of slots and values. Write {} for a turn with none.")
        values = {slot: _read_value(state, slot) for slot in state}
        return read_frames(record, {slot: value for slot, value in values.items() if value not in NO_VALUE})

    def write_target(self, target: State) -> Record:
        state = {slot: list(value.forms) if isinstance(value, Variants) else value for slot, value in target.items()}
        return {"state": state} | write_frames(target)

    def labels(self, target: State) -> Iterable[str]:
        return target

    def meaning(self, example: Example) -> Hashable:
        return frozenset((slot, frozenset(variants_of(value))) for slot, value in example.target.items())

    def utterances(self, example: Example) -> Sequence[str]:
        return [example.context["system"], example.text]

    def unit(self, example: Example) -> str:
        """Name the turn's dialogue. Its repeats under several wordings of its schema are one."""
        dialogue, wording = example.context["dialogue"], example.context.get("wording")
        return dialogue.removesuffix(WORDING_MARK + wording) if wording else dialogue

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name, slots=dict.fromkeys(sorted({slot for row in examples for slot in row.target}), ""))

    def predicted_part(self, record: Record) -> Record:
        return {key: record[key] for key in ("state", "intents", "requested", "confidence") if key in record}

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        if any("services" in row.context for row in gold):
            return compare_frames(gold, predictions, schema, list(map(self.unit, gold)))
        outcomes = [outcome_of(row, prediction, schema) for row, prediction in zip(gold, predictions, strict=True)]
        known = {*schema.slots, *(slot for row in gold for slot in row.target)}
        invented = Counter(slot for outcome in outcomes for slot in outcome.given if slot not in known)
        right, dialogues = [outcome.is_right for outcome in outcomes], [outcome.dialogue for outcome in outcomes]
        counts = LabelCounts((_found(outcome, schema) for outcome in outcomes), known, dialogues)
        measures: dict[str, Measure] = {
            "joint_goal_accuracy": Share(right, units=dialogues),
            "strict_joint_goal_accuracy": Share([outcome.is_exact for outcome in outcomes], units=dialogues),
            "slot_f1": counts.micro_f1(),
        }
        tables = {
            "domains": domain_table(outcomes),
            "slots": [{"slot": slot, **f1_row(*counts.by_label.get(slot, (0, 0, 0)))} for slot in sorted(known)],
            "turns": turn_table(outcomes),
            "invented_slots": [{"invented_slot": slot, "turns": count} for slot, count in invented.most_common()],
        }
        warnings = _warnings(outcomes, invented)
        missed = (row.target.get(slot, "") for row, turn in zip(gold, outcomes, strict=True) for slot in turn.wrong)
        if schema.is_user_task and (barred := [value for value in missed if "|" in value]):
            warnings.append(
                f"{counted(len(barred), 'missed value')} with a | in the gold, which has to be predicted whole: "
                f"{barred[0]!r:.60}. If | separates alternatives, write them as a list in the gold."
            )
        if undeclared := sorted(known - set(schema.slots)):
            warnings.append(f"The gold has slots that are not in the task's schema: {first_few(undeclared)}.")
        return Comparison(
            measures,
            right,
            tables=tables,
            warnings=warnings,
            trivial_score=percent(sum(not row.target for row in gold), len(gold)),
            counts=counts,
            wrong_labels=[outcome.wrong for outcome in outcomes],
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return {"state": {}, "confidence": sum(not example.target for example in train) / max(len(train), 1)}


def _found(turn: Outcome, schema: Schema) -> Found:
    """Count a turn's slots. On a user's task, one with no answer and no value to miss has a false slot."""
    is_free = not turn.is_answered and not turn.expected
    return turn.hits, [NAMELESS] if is_free and schema.is_user_task else turn.given, turn.expected


def _read_value(state: Mapping[str, Any], slot: str) -> str:
    if state[slot] is None:  # Parquet gives every state the slots of all.
        return "none"
    if not isinstance(state[slot], (list, tuple)):
        return read_string(state, slot).strip()
    forms = [read_string({slot: form}, slot).strip() for form in state[slot]]
    if all(form in NO_VALUE for form in forms):
        return "none"
    if any(form in NO_VALUE for form in forms):
        raise InputError(
            f'the variants of {slot!r} mix a value with no value: {forms!r:.60}. Keep either the values or "none".'
        )
    return Variants.of(forms)


def _warnings(outcomes: Sequence[Outcome], invented: Counter[str]) -> list[str]:
    warnings = []
    if malformed := [f"{outcome.dialogue}:{outcome.turn}" for outcome in outcomes if outcome.is_malformed]:
        warnings.append(malformed_warning(malformed))
    if invented:
        turns = sum(not invented.keys().isdisjoint(outcome.given) for outcome in outcomes)
        warnings.append(
            f"{counted(turns, 'turn')} with a slot that the task does not have, counted as wrong: "
            f"{first_few([repr(slot) for slot, _ in invented.most_common()])}."
        )
    return warnings


def dialogues_of(examples: Sequence[Example]) -> list[list[int]]:
    """List the positions of each dialogue's turns, in the order of the turns."""
    dialogues: dict[str, dict[int, int]] = defaultdict(dict)
    for position, example in enumerate(examples):
        if dialogues[example.context["dialogue"]].setdefault(example.context["turn"], position) != position:
            raise InputError(f"The turn {example.id} is repeated. Give each turn of a dialogue its own number.")
    return [[turns[turn] for turn in sorted(turns)] for turns in dialogues.values()]


def with_one_variant(examples: Sequence[Example]) -> Sequence[Example]:
    """Give the rows whole states with one variant of each value, for training.

    That is the one that was said or else the first, for as long as the gold has it.
    """
    if not any("services" in row.context or Variants in map(type, row.target.values()) for row in examples):
        return examples
    rows = list(examples)
    for positions in dialogues_of(examples):
        state: State = {}
        for position, row in zip(positions, with_whole_states([examples[at] for at in positions]), strict=True):
            said = [f" {spaced(text.lower())} " for text in (row.text, row.context["system"])]
            state = {slot: _variant(variants_of(value), state.get(slot), said) for slot, value in row.target.items()}
            rows[position] = replace(row, target=state)
    return rows


def _variant(forms: Sequence[str], earlier: str | None, said: Sequence[str]) -> str:
    if earlier is not None and earlier in forms:
        return earlier
    spoken = (form for text in said for form in forms if f" {spaced(form.lower())} " in text)
    return next(spoken, forms[0])


def slot_domains(schema: Schema) -> list[str]:
    """List the domains of a state task, where slots have them and not rows. Any other task has none.

    A row then belongs to each domain that it has a slot of.
    """
    if schema.kind != StateKind.name:
        return []
    return sorted(set(map(domain_of, schema.slots)) - {""})
