"""The files that `predict` takes."""

from pathlib import Path

from dialoglue.data.readers import delimited, json_lines
from dialoglue.data.readers.row import Row
from dialoglue.errors import InputError, located
from dialoglue.examples import Example
from dialoglue.files import numbered_lines, parse_json_lines, read_text
from dialoglue.kinds import Kind

_TABLES = {".csv", ".tsv", ".xls", ".xlsx", ".parquet"}


def read_inputs(path: Path, kind: Kind) -> list[Example]:
    """JSON Lines, or one text a line. Rows without ids are numbered from 0; blank lines are no rows."""
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if suffixes & _TABLES:
        raise InputError(f"{path} is a table. Save its text column as a .txt file, one text a line, or as JSON Lines.")
    content = read_text(path)
    if suffixes & {".json", ".jsonl"} or content.lstrip().startswith('{"'):
        rows = [Row(*located_record) for located_record in parse_json_lines(content, str(path))]
    else:
        rows = [Row(f"{path}, line {number}", {"text": line.strip()}) for number, line in numbered_lines(content)]
    return _examples(path, rows, kind, labelled=False)


def read_labelled(path: Path, kind: Kind) -> list[Example]:
    """JSON Lines, or a table with the columns text and label."""
    reader = delimited.read if path.suffix.lower() in _TABLES else json_lines.read
    return _examples(path, list(reader(path)), kind, labelled=True)


def _examples(path: Path, rows: list[Row], kind: Kind, *, labelled: bool) -> list[Example]:
    if not rows:
        raise InputError(f"{path} has no texts.")
    examples = []
    for row, record in zip(rows, kind.numbered(row.record for row in rows), strict=True):
        with located(row.where):
            examples.append(kind.read(record, labelled=labelled))
    return examples
