"""A predicted label."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from dialoglue.kinds.base import label_text
from dialoglue.kinds.forms.base import Field, Form
from dialoglue.kinds.replies import Names, structure_in, unquoted, unwrapped
from dialoglue.types import Example, Schema


class LabelField(Field):
    name = "label"
    column_names = ("label", "intent", "category", "class", "topic", "labels", "intent_name")
    expected_form = "one of the task's labels"

    @property
    def is_scored(self) -> bool:
        return bool(self.labels)

    def read(self, given: Any, row: Example) -> Any:
        return self.spelt(named_in(given))

    def fits(self, value: Any, row: Example) -> bool:
        return self.is_known(value)

    def normalised(self, value: Any, row: Example) -> Any:
        return self.noted(value, self.forgiven(value))

    def is_known(self, label: Any) -> bool:
        return isinstance(label, str) and label in self.known

    def spelt(self, given: Any) -> Any:
        label = label_text(given)
        if not isinstance(label, str) or label in self.known:
            return label
        return self._by_typed_value.get(_typed_value(label), label)

    def forgiven(self, given: Any) -> Any:
        if self.is_known(given):
            return given
        inner = unwrapped(given, self.column_names)
        inner = label_text(inner[0] if isinstance(inner, list) and len(inner) == 1 else inner)
        texts = (given, inner, unquoted(inner.removesuffix("."))) if isinstance(inner, str) else (given,)
        return next(filter(self.is_known, (self._names.respelt(self.spelt(text)) for text in texts)), given)

    @cached_property
    def known(self) -> set[str]:
        variants = (other for label in self.labels for other in self.schema.variants.get(label, ()))
        return {*self.labels, *variants, *filter(None, [self.schema.out_of_scope])}

    @cached_property
    def _names(self) -> Names:
        return Names(self.known)

    @cached_property
    def _by_typed_value(self) -> dict[str, str]:
        """Not where a task tells 1 from 1.0."""
        values = [_typed_value(label) for label in self.known]
        repeated = {value for value in values if values.count(value) > 1} if len(set(values)) < len(values) else set()
        return {value: label for value, label in zip(values, self.known, strict=True) if value not in repeated}


def named_in(given: Any) -> Any:
    """Rasa gives an intent as {"name": ..., "confidence": ...}."""
    intent = structure_in(given)
    return intent["name"] if isinstance(intent, Mapping) and {"name", "confidence"} <= intent.keys() else given


def _typed_value(label: str) -> str:
    """Data frames and spreadsheets write 1 as 1.0, and true as True or TRUE."""
    return label.lower() if label.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0+$", r"\1", label)


class LabelForm(Form):
    fields = (LabelField,)
    entry_form = "a label in quotes"

    def is_entry(self, entry: Any) -> bool:
        return isinstance(entry, str)

    def glue_entry(self, value: Any, row: Example, schema: Schema) -> str | None:
        return schema.label_for(value)
