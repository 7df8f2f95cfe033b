"""`--normalize`: forgiving how an answer is written. It never turns a right answer into a wrong one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from dialoglue.errors import InputError
from dialoglue.examples import Example, Record, Schema
from dialoglue.kinds.state_scores import accepts
from dialoglue.values import DIGITS, DONTCARE, DONTCARE_SPELLINGS, NO_VALUE, clock_times, spaced

_NOTHING = (*NO_VALUE, "null", "n/a")
T = TypeVar("T")


def folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _respeller(names: Iterable[str]) -> Callable[[Any], Any]:
    """Gives the one name that differs from its argument only in case and separators, or else the argument."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(folded(name), []).append(name)

    def respell(given: Any) -> Any:
        matches = spellings.get(folded(given), ()) if isinstance(given, str) else ()
        return matches[0] if len(matches) == 1 else given

    return respell


def written_form(slot: str, value: str, schema: Schema) -> str:
    """The value as the task writes it, if it is one of the words for a categorical value or for dontcare."""
    if value in DONTCARE_SPELLINGS:
        return DONTCARE
    return next((written for written, words in schema.spoken.get(slot, {}).items() if value in words), value)


class Normaliser:
    def __init__(self, gold: Sequence[Example], schema: Schema, scored: Schema) -> None:
        """`scored` has the labels and slots of the gold rows, which the training rows may lack."""
        if schema.kind == "parse":
            raise InputError("--normalize applies to labels, spans and states, not to trees. Leave it out.")
        self._gold, self._schema = gold, schema
        self._label = _respeller({*schema.labels, *scored.labels})
        self._slot = _respeller({*schema.slots, *scored.slots})
        self.changes = 0

    def apply(self, predictions: Sequence[Record | None]) -> list[Record | None]:
        return [
            None if prediction is None else prediction | self._answer(prediction, row)
            for row, prediction in zip(self._gold, predictions, strict=True)
        ]

    def _noted(self, before: object, after: T) -> T:
        self.changes += before != after
        return after

    def _answer(self, prediction: Record, row: Example) -> Record:
        if self._schema.kind == "state":
            return {"state": self._state(prediction["state"], row.target)}
        answer = {"spans": self._spans(prediction["spans"])} if self._schema.kind == "slots" else {}
        if "label" in prediction:
            answer["label"] = self._noted(prediction["label"], self._label(prediction["label"]))
        return answer

    def _spans(self, spans: Any) -> Any:
        if not isinstance(spans, list):
            return self._noted(spans, [] if spans is None else spans)
        return [
            self._noted(span, {**span, "slot": self._slot(span.get("slot"))}) if isinstance(span, Mapping) else span
            for span in spans
        ]

    def _state(self, given: Any, gold: Mapping[str, str]) -> Any:
        if not isinstance(given, Mapping):
            return self._noted(given, {} if given is None else given)
        state: dict[str, Any] = {}
        for key, content in given.items():
            nested = isinstance(content, Mapping)
            for name, value in ({f"{key}-{k}": v for k, v in content.items()} if nested else {key: content}).items():
                slot = self._slot(name)
                slot, new = self._noted(None if nested else (name, value), (slot, self._value(slot, value, gold)))
                if new not in NO_VALUE:
                    # Two values for one slot are no answer, whichever of them is right.
                    state[slot] = new if state.get(slot, new) == new else [state[slot], new]
        return state

    def _value(self, slot: str, value: Any, gold: Mapping[str, str]) -> Any:
        if isinstance(value, list) and len(value) <= 1:
            value = next(iter(value), None)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, str | int | float):
            return "none" if value is None else value
        if isinstance(value, str) and (value in NO_VALUE or (slot in gold and spaced(value) == spaced(gold[slot]))):
            return value
        plain = self._plain(slot, str(value))
        if slot in gold and plain == self._plain(slot, gold[slot]):
            return gold[slot]  # Some gold values have capitals, or are not in their usual form.
        if isinstance(value, str) and slot in gold and accepts(gold[slot], value, self._schema):
            return value
        return "none" if plain in _NOTHING else plain

    def _plain(self, slot: str, value: str) -> str:
        value = clock_times(" ".join(value.lower().split()))
        return written_form(slot, DIGITS.get(value, value), self._schema)
