"""What a prediction keeps of its file's other columns, such as a confidence, and saying which were taken."""

import re
from collections.abc import Sequence

from dialoglue.metrics.confidence import LABEL_CONFIDENCE
from dialoglue.metrics.measures import finite_number
from dialoglue.predictions.column import Choice
from dialoglue.predictions.column_names import is_index, key_of
from dialoglue.predictions.table import Wanted
from dialoglue.predictions.values import Column, is_blank
from dialoglue.support.errors import counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record

_NUMBERS = ("confidence", LABEL_CONFIDENCE, "in_scope")


def records_with_extras(file_name: str, rows: Sequence[Example], choice: Choice, wanted: Wanted) -> list[Record]:
    """Start each row's record with all but its targets, such as its confidence."""
    records: list[Record] = [{"id": row.id} for row in rows]
    for column in choice.extras:
        _keep(column, records)
    confidence = _confidence_by_another_name(choice) if wanted.kind.intents else None
    _announce(file_name, choice, wanted, confidence=confidence)
    if confidence:
        inform(f"{file_name}: taking the confidence from {confidence.name!r}.")
        for record, value in zip(records, _numbers(confidence), strict=True):
            record["confidence"] = value
    return records


def _announce(file_name: str, choice: Choice, wanted: Wanted, *, confidence: Column | None) -> None:
    """Say which columns are taken, unless there was nothing to choose or the user chose it all."""
    used = (*_NUMBERS, "split", confidence and key_of(confidence.name))
    unused = [repr(column.name) for column in choice.unused if key_of(column.name) not in used]
    is_plain = not unused and all(column.name == name for name, column in choice.chosen.items())
    if not is_plain and len(wanted.named) < len(choice.chosen):
        taken = ", ".join(f"{name} from {column.name!r}" for name, column in choice.chosen.items())
        if unused:
            taken += f"; not using {first_few(unused, 12)}"
        inform(f"{file_name}: taking {taken}.")


def _keep(column: Column, records: list[Record]) -> None:
    key = key_of(column.name)
    if key == "id" or is_index(key):
        return
    name, values = (key, _numbers(column)) if key in _NUMBERS else (column.name, column.values)
    for record, value in zip(records, values, strict=True):
        if value is not None:
            record[name] = value


def _numbers(column: Column) -> list[float | None]:
    """Read a column of shares, in which a comma is a decimal one."""
    numbers = [finite_number(value.replace(",", ".") if isinstance(value, str) else value) for value in column.values]
    cells = zip(column.rows, column.values, numbers, strict=True)
    if faulty := [row.id for row, value, number in cells if number is None and not is_blank(value)]:
        warn(
            f"Left out {counted(len(faulty), 'value')} in {column.name!r} that cannot be read as a number: "
            f"{first_few(faulty)}."
        )
    return numbers


def _confidence_by_another_name(choice: Choice) -> Column | None:
    """Find the confidence under a name such as `probability`.

    A bare `score` may be a judge's verdict, so it has to be named after the predicted label's column.
    """
    if "label" not in choice.chosen or any(key_of(c.name) in ("confidence", LABEL_CONFIDENCE) for c in choice.extras):
        return None
    own = key_of(choice.chosen["label"].name)
    name = re.compile(rf"((pred|predicted|intent|{own})_)?(conf|confidence|prob|proba|probability)|{own}_score")
    beside = (*choice.extras, *choice.chosen["label"].inner(1))  # Rasa has it within the intent.
    found = [column for column in beside if name.fullmatch(key_of(column.name))]
    return found[0] if len(found) == 1 else None
