"""A predicted score."""

import re
from typing import Any

from dialoglue.kinds.forms.base import Field, Form
from dialoglue.kinds.replies import unwrapped
from dialoglue.metrics.measures import finite_number
from dialoglue.types import Example, Schema

_SIMILARITIES = 0.0, 5.0
"""GLUE's server refuses a score outside them."""
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?!\d{3}$)\d+)")
"""1,234 may be a thousand, and stays unread."""


class NumberField(Field):
    name = "score"
    column_names = ("score", "label", "similarity")
    expected_form = "a number"
    is_number = True

    def read(self, given: Any, row: Example) -> Any:
        return given.replace(",", ".") if isinstance(given, str) and _DECIMAL_COMMA.fullmatch(given) else given

    def fits(self, value: Any, row: Example) -> bool:
        return finite_number(value) is not None

    def normalised(self, value: Any, row: Example) -> Any:
        inner = self.read(unwrapped(value, self.column_names), row)
        return self.noted(value, inner) if self.fits(inner, row) and not self.fits(value, row) else value


class NumberForm(Form):
    fields = (NumberField,)

    def glue_entry(self, value: Any, row: Example, schema: Schema) -> str | None:
        number = finite_number(value)
        return None if number is None else f"{min(max(number, _SIMILARITIES[0]), _SIMILARITIES[1]):.3f}"
