"""A predicted set of labels, with or without spans."""

import re
from collections.abc import Callable
from typing import Any

from dialoglue.kinds.forms.base import Form
from dialoglue.kinds.forms.label import LabelField, named_in
from dialoglue.kinds.forms.spans import SpansField
from dialoglue.kinds.replies import NOTHING, structure_in, unwrapped
from dialoglue.types import Example

_SEPARATORS = (r"[,;|\n]", ";", r"\|", r"\n", "#", r"\+", "/", "&", r"\s")
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+\.)[ \t]+", re.MULTILINE)
_NAME = re.compile(r"\w[\w.-]*")


class LabelSetField(LabelField):
    name = "labels"
    column_names = ("labels", "intents", "label", "intent", "categories", "classes", "topics")
    expected_form = "a list of the task's labels"
    may_be_blank = True

    def read(self, given: Any, row: Example) -> Any:
        """A cell may have a list as JSON or Python writes it, or names between separators."""
        labels = structure_in(named_in(given))
        if isinstance(labels, str):
            names = list(map(self.spelt, self._parts(labels, self.spelt)))
            # Each invented label costs precision, as it would in a list. Prose is one error.
            are_names = len(names) > 1 and all(map(_NAME.fullmatch, names))
            return names if are_names or self.fits(names, row) else labels
        if isinstance(labels, list):
            return list(map(self.spelt, labels))
        return [label] if self.is_known(label := self.spelt(labels)) else labels

    def fits(self, value: Any, row: Example) -> bool:
        return isinstance(value, list) and (not value or any(map(self.is_known, value)))

    def normalised(self, value: Any, row: Example) -> Any:
        labels = unwrapped(value, self.column_names)
        if isinstance(labels, str):
            is_nothing = labels.casefold().removesuffix(".") in NOTHING and not self.is_known(self.forgiven(labels))
            labels = [] if is_nothing else self._parts(_BULLET.sub("", labels), self.forgiven)
        if not isinstance(labels := [] if labels is None else self.read(labels, row), list):
            return value
        return self.noted(value, list(map(self.forgiven, labels)))

    def _parts(self, text: str, respell: Callable[[str], Any]) -> list[str]:
        """Other signs than the usual ones part a text only where that leaves nothing but labels."""
        if self.is_known(respell(text)):
            return [text]
        ways = [list(filter(None, map(str.strip, re.split(signs, text)))) for signs in _SEPARATORS]
        return next((parts for parts in ways if all(self.is_known(respell(part)) for part in parts)), ways[0])


class LabelSetForm(Form):
    fields = (LabelSetField, SpansField)
