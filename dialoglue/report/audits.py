"""What an audit finds, and its suspects as a table to work through in a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

from dialoglue.data.table_writing import LONGEST_CELL, write_records, write_workbook
from dialoglue.support import processes
from dialoglue.support.documents import Result
from dialoglue.support.errors import counted
from dialoglue.support.escapes import without_controls
from dialoglue.support.notices import warn
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Record


class PlacedRow(Result):
    id: str
    text: str
    label: str
    """Its whole target, in words."""
    where: str


class Neighbour(PlacedRow):
    similarity: float


class Suspect(PlacedRow):
    suggested: str
    score: float
    """A rank from 0.5 to 1, and not a probability. Only a text that is labelled in two ways gets 1."""
    reasons: list[str]
    context: list[str]
    """What else the row says, such as the system's turn or a second text."""
    suggested_fields: Record | None
    """As a record has them. None if they come from a repeat whose offsets do not fit this text."""
    nearest: list[Neighbour]


class ConfusablePair(Result):
    labels: tuple[str, str]
    rows: int
    """How many of either were taken for the other."""
    share: float
    """As a percentage of the rows that have either."""


class ScarceLabel(Result):
    label: str
    rows: int
    texts: int
    """Distinct ones."""
    recall: float


class Audit(Result):
    task: str
    split: str
    model: str
    folds: int
    seed: int
    rows: int
    agreement: float
    """The percentage of the audited rows whose whole target the model predicts."""
    suspect_rows: int
    """How many there are, listed or not."""
    suspects: list[Suspect]
    confusable: list[ConfusablePair]
    needs_examples: list[ScarceLabel]
    warnings: list[str]


TABLE_FORMATS = (".csv", ".tsv", ".xlsx")
_WIDTHS = {
    "id": 14,
    "text": 60,
    "label": 28,
    "suggested": 28,
    "score": 8,
    "where": 36,
    "reasons": 36,
    "context": 20,
    "nearest": 90,
}


@processes.main_only
def write_table(suspects: Sequence[Suspect], path: Path) -> None:
    rows, form = list(map(_cells, suspects)), format_of(path, TABLE_FORMATS)
    too_long = [(row, key) for row in rows for key in row if len(str(row[key])) >= LONGEST_CELL]
    for row, key in too_long:
        row[key] = row[key][: LONGEST_CELL - 1]
    if too_long:
        cut = counted(len(too_long), "cell")
        warn(f"{path}: {cut} cut to {LONGEST_CELL:,} characters, the most that Excel takes.")
    with writing(path, "audit") as draft:
        if form == ".xlsx":
            write_workbook(rows, draft, list(_WIDTHS), "Suspects", list(_WIDTHS.values()))
        else:
            write_records(rows, draft, form, list(_WIDTHS))


def _cells(suspect: Suspect) -> Record:
    values = dict(suspect) | {
        "reasons": "; ".join(suspect.reasons),
        "context": " | ".join(suspect.context),
        "nearest": " | ".join(f"{row.text} [{row.label}]" for row in suspect.nearest),
    }
    return {
        key: values[key] if key == "score" else without_controls(values[key].replace("\r\n", "\n")) for key in _WIDTHS
    }
