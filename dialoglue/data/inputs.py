"""Unlabelled texts to predict."""

from pathlib import Path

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
        rows = list(parse_json_lines(content, str(path)))
    else:
        rows = [(f"{path}, line {number}", {"text": line.strip()}) for number, line in numbered_lines(content)]
    if not rows:
        raise InputError(f"{path} has no texts.")
    examples = []
    for (where, _), record in zip(rows, kind.numbered(record for _, record in rows), strict=True):
        with located(where):
            examples.append(kind.read(record, labelled=False))
    return examples
