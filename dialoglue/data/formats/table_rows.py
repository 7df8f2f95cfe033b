"""The rows of a user's table, from the columns that `Columns` finds in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from dialoglue.data import tables
from dialoglue.data.formats import chat_logs
from dialoglue.data.formats.annotations import parse_cells
from dialoglue.data.formats.columns import OWN_ID, Columns
from dialoglue.data.formats.label_sheets import only_labelled
from dialoglue.data.formats.marks import FLAG, named_parts
from dialoglue.data.formats.objects import ENCODED_FIELDS, JSON_FIELDS, decoded, decoded_cell, read_objects
from dialoglue.data.formats.slot_columns import SAMPLE
from dialoglue.data.row import Located, Row, plain_name, split_named
from dialoglue.data.tables import Table, cell_text
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_text
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.notices import inform
from dialoglue.types import Record
from dialoglue.types.calls import MESSAGES, TOOL_CALLS


def read_table(path: Path, columns: Columns) -> Iterable[Row]:
    """Read a table in any format. A file whose name says none is taken for delimited text."""
    if not tables.is_binary_table(path):
        return parse_table(path, read_text(path), columns)
    if (records := tables.read_records(path)) is not None:
        return _from_records(path, records, columns)
    return _from_sheets(path, tables.read_tables(path, columns.rate_header), columns)


def parse_table(path: Path, content: str, columns: Columns) -> list[Row]:
    """Read delimited text."""
    table = tables.parse_table(path, content, columns.rate_header, trusts_quotes="quotes" in columns.keep)
    if not table.header:
        table = _with_header_supplied(path, content, columns, table.first_row)
    return _from_cells(table, columns)


def _with_header_supplied(path: Path, content: str, columns: Columns, first_row: Sequence[str]) -> Table:
    """Name the two columns of a table without a header, where one has texts and the other has labels that recur."""
    if len(first_row) == 2 and columns.labelled and not (columns.text or columns.label or columns.domain):
        table = tables.parse_table(path, content, _rate_first_pair, trusts_quotes="quotes" in columns.keep)
        for text, label in ((0, 1), (1, 0)):
            if table.header_line and _is_row(table, text, label):
                inform(f"{path} has no header, so column {text + 1} is taken for the texts and the other for labels.")
                names = ["text", "label"] if text < label else ["label", "text"]
                return replace(table, header_line=(str(path), names), body=[table.header_line, *table.body])
    raise columns.not_found(path, first_row)


def _rate_first_pair(cells: Sequence[str], above: Sequence[Sequence[str]]) -> tables.Rating:
    return (1,) if len(cells) == 2 and not above else ()


def _is_row(table: Table, text: int, label: int) -> bool:
    """Tell whether the header is a row like the others: its label recurs, among texts that mostly do not."""
    if len(table.header) <= max(text, label) or table.header[label].strip() not in map(str.strip, table.column(label)):
        return False
    texts, labels = (list(islice(table.column(place), SAMPLE)) for place in (text, label))
    has_words = 2 * sum(len(cell.split()) > 1 for cell in texts) > len(texts)
    return has_words and table.header[text] not in texts and len(set(labels)) < len(set(texts))


def _from_sheets(path: Path, sheets: list[Table], columns: Columns) -> list[Row]:
    """Read each sheet that has a header. One that is named as a split must have one."""
    used = [table for table in sheets if table.header]
    others = [table for table in sheets if not table.header]
    if not used:
        raise columns.not_found(path, others[0].first_row if others else [])
    for table in others:
        if split_named(table.sheet):
            raise columns.not_found(table.file_name, table.first_row)
    if others:
        inform(
            f"{path}: not using the sheets that lack the needed columns: {', '.join(table.sheet for table in others)}."
        )
    return named_parts(path, "sheet", {table.sheet: _from_cells(table, columns) for table in used})


def _from_cells(table: Table, columns: Columns) -> list[Row]:
    if columns.labelled and not columns.label:
        table = only_labelled(table)
    header = table.header
    if TOOL_CALLS in header:
        logs = [(where, dict(zip(header, cells, strict=False))) for where, cells in table.rows(len(header))]
        if chat_logs.fits(logs, columns):
            return chat_logs.read(table.file_name, logs, columns)
    places = columns.places(header)
    if columns.text and columns.label and "label" in places and _is_row(table, places["text"][0], places["label"][0]):
        raise InputError(
            f"{table.file_name}: the row with the column names that you gave looks like data, and would be lost as a "
            "header. Add a header above it, such as text,label."
        )
    places |= _record_places(table, places, with_frames=columns.frames or not columns.labelled)
    if "system" in (names := list(map(plain_name, header))) and columns.is_system_turn(names.index("system"), places):
        places["system"] = [names.index("system")]
    places = columns.with_slots(table.file_name, header, places, table.column)
    places = columns.by_content(table.file_name, header, places, table.column)
    columns.announce(table.file_name, header, places)
    places |= columns.own_ids(header, places, table.column)
    needed = 1 + max(
        max(group) for key, group in places.items() if not key.startswith(("verdict", FLAG, OWN_ID, "slots:"))
    )
    # Only a sheet has cells that are more than their text.
    is_plain = not table.sheet and all(len(group) == 1 for group in places.values())
    firsts, is_encoded = [(key, group[0]) for key, group in places.items()], not ENCODED_FIELDS.isdisjoint(places)
    rows = []
    for where, cells in table.rows(needed):
        record = {}
        for key, place in firsts:
            record[key] = cells[place] if is_plain else _joined(where, key, cells, places[key])
        rows.append(row := Row(where, decoded(record) if is_encoded else record))
        if not columns.labelled:
            row.columns = list(zip(header, cells, strict=True))
    return parse_cells(table.file_name, rows, {key: header[group[0]].strip() for key, group in places.items()}, columns)


def _joined(where: str, field: str, cells: Sequence[str], places: Sequence[int]) -> str:
    if field.startswith(OWN_ID):  # It is seldom used, so an error value in it is no fault.
        return str(cells[places[0]])
    return "_".join([cell_text(where, field, cells[place]) for place in places])


def _record_places(table: Table, places: Mapping[str, Sequence[int]], *, with_frames: bool) -> dict[str, list[int]]:
    """Find the columns that hold fields of our own records. A name is not enough: a ticket has a `state` too."""
    used = {place for group in places.values() for place in group}
    free = {name: place for place, name in enumerate(map(plain_name, table.header)) if place not in used}

    def has_shape(name: str) -> bool:
        cells = (cell for cell in table.column(free[name]) if str(cell).strip())
        return isinstance(decoded_cell(name, next(cells, "")), JSON_FIELDS[name])

    found = [name for name in JSON_FIELDS if name in free and has_shape(name)]
    if "dialogue" in places and ("state" in found or "label" not in places):
        found.append("turn")
    if "choices" in found and not places.keys() & {"label", "parse"}:
        found += ["question", "answer"]
    else:
        found = [name for name in found if name not in ("choices", "other_answers")]
    if with_frames and "services" in found:
        found.append("wording")
    else:
        found = [name for name in found if name not in ("services", "intents")]
    return {name: [free[name]] for name in found if name in free}


def _from_records(path: Path, records: Iterator[Located], columns: Columns) -> Iterable[Row]:
    if (first := next(records, None)) is None:
        return []
    names = list(first[1])
    if MESSAGES in names:
        return read_objects(path, chain([first], records), columns)
    if not (places := columns.places(names)):
        return read_objects(path, [first], columns)  # One row is enough for its refusal.
    return read_objects(path, _with_short_texts(chain([first], records), names[places["text"][0]]), columns)


def _with_short_texts(records: Iterable[tuple[str, Record]], key: str) -> Iterator[tuple[str, Record]]:
    """Stop at the first text that is too long. The file may store it once, and repeat it in every row."""
    for where, record in records:
        if isinstance(text := record[key], str) and len(text) > LONGEST_TEXT:
            raise InputError(
                f"{where}: the text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}. Split it."
            )
        yield where, record
