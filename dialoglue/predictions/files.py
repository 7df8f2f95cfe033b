"""The files in which other systems write their predictions."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.data import tables
from dialoglue.data.formats import tagged
from dialoglue.data.formats.unread import is_unread, refuse_unread
from dialoglue.data.row import Shown
from dialoglue.data.tables import cell_text, suffix_of
from dialoglue.kinds.replies import structure_in
from dialoglue.predictions.column_names import may_be_id
from dialoglue.predictions.table import Table, Wanted, distinct_names, from_document, table_of, without_nulls
from dialoglue.predictions.values import is_tags
from dialoglue.support.errors import InputError, counted, first_few, located
from dialoglue.support.files import (
    JSON_LINES,
    numbered_lines,
    parse_json,
    parse_json_lines,
    read_text,
    without_repeated_keys,
)
from dialoglue.support.notices import inform
from dialoglue.types import Record


def _delimited_table(path: Path, content: str, wanted: Wanted) -> Table:
    table = tables.parse_table(path, content, partial(_rate_header, wanted=wanted), with_empty=True)
    if not table.header:
        raise _no_header(str(path), table.first_row)
    return _from_cells(table, wanted)


def _sheet_table(path: Path, wanted: Wanted) -> Table:
    sheets = tables.read_tables(path, partial(_rate_header, wanted=wanted), with_empty=True)
    headed = [table for table in sheets if table.header]
    if not headed:
        raise _no_header(str(path), sheets[0].first_row if sheets else [])
    found = [table for table in headed if any(map(wanted.is_heading, distinct_names(table.header)))] or headed
    if len(found) > 1:
        names = first_few([table.sheet for table in found])
        raise InputError(f"{path} has predictions on several sheets: {names}. Save one of them by itself.")
    if len(sheets) > 1:
        inform(f"{path}: reading the sheet {found[0].sheet}.")
    return _from_cells(found[0], wanted)


def _from_cells(table: tables.Table, wanted: Wanted) -> Table:
    names = distinct_names(table.header)
    # In a table of one column an empty row is an empty prediction, where that gives each row one.
    if len(names) > 1 or len(table.body) != len(wanted.gold):
        table = table.without_blank_rows()
    rows = []
    for where, cells in table.rows(len(names)):
        if table.sheet:
            cells = [cell_text(where, name, _meant(cell, wanted)) for name, cell in zip(names, cells, strict=True)]
        record = {}
        for place, name in enumerate(names):
            record[name] = cells[place].strip()
        rows.append((where, record))
    return Table(table.file_name, rows)


def _rate_header(row: Sequence[str], above: Sequence[Sequence[str]], wanted: Wanted) -> tables.Rating:
    """Rate a row by its names of columns. One under a title needs such a name, and more cells than the title."""
    cells = _filled(row)
    if any(len(_filled(title)) >= len(cells) for title in above) or _is_data(cells, wanted):
        return ()
    headings = sum(map(wanted.is_heading, cells))
    if above and not headings:
        return ()
    return headings, len(cells)


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _is_data(cells: Sequence[str], wanted: Wanted) -> bool:
    """Tell whether a row holds predictions. A header may have labels too, over their probabilities."""
    cells = re.split("[,;\t|]", cells[0]) if len(cells) == 1 else cells  # Under the wrong delimiter, a row is one cell.
    has_heading = any(map(wanted.is_heading, cells))
    return any(map(wanted.is_id, cells)) or (any(map(wanted.is_content, cells)) and not has_heading)


def _meant(cell: str, wanted: Wanted) -> str:
    """Give what a cell stands for.

    A sheet may show a score rounded, and an id or a label with decimals or separators.
    """
    if not isinstance(cell, Shown) or wanted.is_id(cell):
        return cell
    return cell.exact if wanted.fields[0].is_number or not wanted.is_content(cell) else cell


def _no_header(file_name: str, first_row: Sequence[str]) -> InputError:
    shown = first_few([repr(str(cell)) for cell in first_row], 12) if first_row else "missing"
    return InputError(f"{file_name} has no header: its first row is {shown}. Add one, such as id,prediction.")


_LINES_TO_TELL_BY = 30
_FENCED = re.compile(r"^```[\w+-]*[ \t]*\n(.*?)^```[ \t]*$", re.DOTALL | re.MULTILINE)
_SEPARATOR = re.compile("[,;\t|]")


def read_file(path: Path, wanted: Wanted) -> Table:
    file_name, suffix = str(path), suffix_of(path)
    if is_unread(path):
        refuse_unread(path)
    if (rows := tables.read_records(path)) is not None:
        return table_of(file_name, ((where, _without_inner_nulls(row)) for where, row in rows))
    if tables.is_binary_table(path):
        return _sheet_table(path, wanted)
    content = _unfenced(path, read_text(path))
    decode = json.JSONDecoder(object_pairs_hook=_with_one_value_a_key).decode
    if isinstance(_as_json(content), list | dict):
        with located(file_name):
            document = decode(content)
        return from_document(file_name, document, wanted)
    if suffix in (".json", *JSON_LINES) or re.match(r'\s*\{\s*"', content):
        first = content.lstrip().partition("\n")[0]
        if re.match(r"\[|\{\s*$", first) and _as_json(first) is None:  # One document, whose fault has a line.
            parse_json(content, file_name)
        records = table_of(file_name, parse_json_lines(content, file_name, decode))
        # Records that bear a name of their own, as the answers to a batch do, may come in any order.
        return replace(records, is_in_order=False) if _has_names(records) else records
    if wanted.fields[0].takes_tags and suffix != ".csv" and is_conll(content):
        return conll_table(path, content, wanted)
    if wanted.fields[0].may_be_blank and (table := _lines_with_blanks(path, content, wanted)):
        return table
    if _has_header(content, wanted, is_table=suffix in tables.DELIMITED.suffixes):
        return _delimited_table(path, content, wanted)
    return _bare_lines(path, content, wanted)


def _has_names(table: Table) -> bool:
    return any(may_be_id(str(key)) for _, record in table.rows[:1] for key in record)


def _without_inner_nulls(record: Record) -> Record:
    if {dict, list}.isdisjoint(map(type, record.values())):
        return record
    return {key: without_nulls(value) for key, value in record.items()}


def _unfenced(path: Path, content: str) -> str:
    """Take the content out of a chat's reply that was saved whole. A table's cells may have fences of their own."""
    if "```" not in content or (
        suffix_of(path) in tables.DELIMITED.suffixes and not content.lstrip().startswith("```")
    ):
        return content
    blocks = list(_FENCED.finditer(content))
    if len(blocks) == 1:
        inform(f"{path}: reading only what is inside its code fence.")
        return "\n" * content.count("\n", 0, blocks[0].start(1)) + blocks[0][1]
    if blocks or re.match(r"\s*```[\w+-]*[ \t]*\n", content):
        fault = "several code fences" if blocks else "a code fence that never closes"
        raise InputError(f"{path} has {fault}. Keep only the predictions, without the lines of ```.")
    return content


def _as_json(content: str) -> Any:
    with suppress(ValueError, RecursionError):  # JSON Lines fail at their second line.
        return json.loads(content)
    return None


def _with_one_value_a_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(last := dict(pairs)) < len(pairs):
        without_repeated_keys([*last.items(), *(pair for pair in pairs if pair[1] != last[pair[0]])])
    return last


def _has_header(content: str, wanted: Wanted, *, is_table: bool) -> bool:
    first = _unquoted(next((line.strip() for _, line in numbered_lines(content)), ""))
    cells = _SEPARATOR.split(first)
    headings = sum(wanted.is_heading(cell.strip('" ')) for cell in cells)
    # Labels between commas are a prediction, unless an `id` or the like is among them.
    if not first or (wanted.is_content(first) and not (headings and structure_in(first) is first)):
        return False
    if not is_table:
        return headings > 1
    if wanted.is_heading(first) or _SEPARATOR.search(first):
        return True
    is_one_a_line = sum(1 for _ in numbered_lines(content)) == len(wanted.gold)
    return not (is_one_a_line or (wanted.fields[0].takes_tags and is_tags(first)))


def _bare_lines(path: Path, content: str, wanted: Wanted) -> Table:
    lines = [(f"{path}, line {number}", _unquoted(line.strip())) for number, line in numbered_lines(content)]
    name, gold = wanted.fields[0].name, wanted.gold
    if lines and len(lines) != len(gold) and wanted.is_heading(lines[0][1]):
        _, name = lines.pop(0)
    # A text without words has no tags, and so no line.
    if wanted.fields[0].takes_tags and len(lines) == sum(bool(row.text.split()) for row in gold):
        given = iter(lines)
        lines = [next(given) if row.text.split() else (str(path), "") for row in gold]
    return Table(str(path), [(where, {name: line}) for where, line in lines])


def _lines_with_blanks(path: Path, content: str, wanted: Wanted) -> Table | None:
    """Blank lines count only where that gives each row a line. A table of one column writes them as two quotes."""
    lines = list(enumerate((_unquoted(line.strip()) for line in content.removesuffix("\n").split("\n")), 1))
    name = lines.pop(0)[1] if lines[0][1] and wanted.is_heading(lines[0][1]) else wanted.fields[0].name
    blanks = sum(not line for _, line in lines)
    first = next((line for _, line in lines if line), "")
    if not blanks or len(lines) != len(wanted.gold) or _has_header(first, wanted, is_table=False):
        return None
    inform(f"{path} has {counted(blanks, 'blank line')}, and a blank line is taken as an empty prediction.")
    return Table(str(path), [(f"{path}, line {number}", {name: line}) for number, line in lines])


def _unquoted(line: str) -> str:
    is_one_cell = len(line) > 1 and line[0] == line[-1] == '"' and '"' not in line[1:-1].replace('""', "")
    return line[1:-1].replace('""', '"') if is_one_cell else line


def _cells(content: str) -> Iterator[list[str]]:
    lines = (line.strip() for _, line in numbered_lines(content) if not tagged.is_conll_comment(line))
    return (line.split("\t") if "\t" in line else line.split() for line in lines)


def is_conll(content: str) -> bool:
    """Tell whether its lines start with words and end with one tag. Those of tag sequences start with tags."""
    top = list(islice(_cells(content), _LINES_TO_TELL_BY))
    if not all(len(cells) > 1 and len(cells[-1].split()) == 1 for cells in top):
        return False
    return 2 * sum(not is_tags(cells[0]) and is_tags(cells[-1]) for cells in top) > len(top)


def conll_table(path: Path, content: str, wanted: Wanted) -> Table:
    """Read CoNLL columns under the names of a header line, or else under their numbers from 1."""
    header, width = next(_cells(content)), min(map(len, _cells(content)))
    if has_header := not any(map(is_tags, header)) and any(map(wanted.is_heading, header)):
        content = content.replace(next(line for _, line in numbered_lines(content) if header[-1] in line), "", 1)
    names = distinct_names(header) if has_header else [str(number + 1) for number in range(width)]
    sentences = tagged.conll_sentences(path, content)
    records: list[Record] = [dict(row.record) for row, _ in sentences]
    for back in range(min(width, len(names)) - 1, 1, -1):
        if 2 * sum(is_tags(cells[-back]) for cells in _cells(content)) > sum(len(tags) for _, tags in sentences):
            column = (cells[-back] for cells in _cells(content))
            for record, (_, tags) in zip(records, sentences, strict=True):
                record[names[-back]] = list(islice(column, len(tags)))
    is_alone = not (has_header or wanted.named or any(record.keys() & names[:-1] for record in records))
    last = wanted.fields[0].name if is_alone else names[-1]
    rows = [(row.where, record | {last: tags}) for (row, tags), record in zip(sentences, records, strict=True)]
    return Table(str(path), rows, customary=names[-1])  # conlleval reads the word, the gold and the prediction.
