"""A predicted choice: its text, or its place from 0."""

import re
from typing import Any

from dialoglue.kinds.choice import chosen
from dialoglue.kinds.forms.base import Field, Form
from dialoglue.kinds.replies import unwrapped
from dialoglue.types import Example, Schema, plain_words


class ChoiceField(Field):
    name = "answer"
    column_names = ("answer", "label", "choice")
    expected_form = "one of its row's choices, or that one's place from 0"

    def read(self, given: Any, row: Example) -> Any:
        if isinstance(given, str) and not self.fits(given, row) and re.fullmatch(r"\d+\.0+", given):
            return given.partition(".")[0]
        return given

    def fits(self, value: Any, row: Example) -> bool:
        return chosen(value, row.context["choices"]) in (*row.context["choices"], *(row.target or ()))

    def normalised(self, value: Any, row: Example) -> Any:
        if self.fits(value, row):
            return value
        inner = self.read(unwrapped(value, self.column_names), row)
        if isinstance(inner, str) and not self.fits(inner, row):
            alike = {choice for choice in row.context["choices"] if _plain(choice) == _plain(inner)}
            inner = alike.pop() if len(alike) == 1 else inner
        return self.noted(value, inner) if self.fits(inner, row) else value


def _plain(text: str) -> str:
    return plain_words(text).removesuffix(".")


class ChoiceForm(Form):
    fields = (ChoiceField,)

    def glue_entry(self, value: Any, row: Example, schema: Schema) -> str | None:
        return choice if (choice := chosen(value, row.context["choices"])) in row.context["choices"] else None
