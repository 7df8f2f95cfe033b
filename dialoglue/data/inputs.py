"""The files that `predict` takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialoglue.data.assistants.conforming import conform
from dialoglue.data.own.formats import read_file
from dialoglue.data.own.label_lists import settle_label_lists
from dialoglue.data.own.marked_texts import is_marked, settle_markup
from dialoglue.data.readers.columns import Columns
from dialoglue.data.readers.row import Row
from dialoglue.data.unread import refuse_unread, suffix_of
from dialoglue.examples import Example
from dialoglue.kinds import Kind
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import numbered_lines, parse_json_lines, read_text

Cells = Sequence[tuple[str, Any]]
"""A row of the user's, with the name of each column."""
_TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".json", ".yml", ".yaml", ".zip"}


def read_inputs(path: Path, kind: Kind, text_column: str | None = None) -> list[Example]:
    """Read JSON Lines, a table, or one text a line. Rows without ids are numbered from 0; blank lines are no rows."""
    return read_with_columns(path, kind, text_column)[0]


def read_with_columns(path: Path, kind: Kind, text_column: str | None = None) -> tuple[list[Example], list[Cells]]:
    """Read the inputs, and also all the columns of each."""
    if suffix_of(path) in _TABLES or text_column:
        rows = list(read_file(path, Columns(text_column or "", labelled=False)))
        if is_marked(rows):
            settle_markup(rows, kind, wanted=True)
        columns = [row.columns or list(row.record.items()) for row in rows]
        return _examples(path, rows, kind, labelled=False), columns
    refuse_unread(path)
    content = read_text(path)
    if suffix_of(path) == ".jsonl" or content.lstrip().startswith('{"'):
        rows = [Row(*located_record) for located_record in parse_json_lines(content, str(path))]
    else:
        rows = [Row(f"{path}, line {number}", {"text": line.strip()}) for number, line in numbered_lines(content)]
    return _examples(path, rows, kind, labelled=False), [list(row.record.items()) for row in rows]


def read_labelled(path: Path, kind: Kind) -> list[Example]:
    rows = list(read_file(path, Columns()))
    conform(path, rows, kind)
    settle_label_lists(path, rows, kind, "")
    settle_markup(rows, kind)
    return _examples(path, rows, kind, labelled=True)


def _examples(path: Path, rows: list[Row], kind: Kind, *, labelled: bool) -> list[Example]:
    if not rows:
        raise InputError(f"{path} has no texts.")
    examples = []
    for row, record in zip(rows, kind.numbered(row.record for row in rows), strict=True):
        with located(row.where):
            examples.append(kind.read(record, labelled=labelled))
    return examples
