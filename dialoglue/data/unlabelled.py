"""Users' texts without labels: the input of `predict`, logs, and text to pretrain on."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dialoglue.data.assistants.vocabulary import conform
from dialoglue.data.files import read_file
from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.label_lists import parse_label_lists
from dialoglue.data.formats.markup import is_marked, parse_markup
from dialoglue.data.formats.objects import read_objects
from dialoglue.data.formats.unread import refuse_unread
from dialoglue.data.memory import InMemory
from dialoglue.data.row import Row
from dialoglue.data.tables import TABLE_SUFFIXES, suffix_of
from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.base import label_text
from dialoglue.kinds.state import dialogues_of
from dialoglue.support.errors import InputError, counted, located
from dialoglue.support.files import JSON_LINES, digest, numbered_lines, parse_json_lines, read_text, stream_lines
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, text_key

Cells = Sequence[tuple[str, Any]]
"""A row of the user's, with the name of each column."""
_STRUCTURED = {*TABLE_SUFFIXES, ".json", ".yml", ".yaml", ".zip"}
"""Files that are read like a task's data, and never as one text a line."""
_JSON_OBJECT = re.compile(r'\s*\{\s*"')


def read_with_columns(path: Path, kind: Kind, text_column: str | None = None) -> tuple[list[Example], list[Cells]]:
    """Read JSON Lines, a table, or one text a line, and give the inputs and also all the columns of each.

    Rows without ids are numbered from 0. Blank lines are no rows.
    """
    rows = [] if text_column else _our_records(path)
    rows = rows or input_rows(path, kind, text_column)
    columns = [row.columns or list(row.record.items()) for row in rows]
    return _examples(path, rows, kind, labelled=False), columns


def input_rows(path: Path | InMemory, kind: Kind, text_column: str | None) -> list[Row]:
    """Read rows as inputs, whatever else their columns hold, and without any markup in their texts."""
    rows = typed_rows(path, text_column)
    if is_marked(rows):
        parse_markup(rows, kind, wanted=True)
    return rows


def typed_rows(path: Path | InMemory, text_column: str | None) -> list[Row]:
    """Read rows as inputs, with their texts as they stand."""
    return list(_rows(path, Columns(text_column or "", labelled=False)))


def _our_records(path: Path) -> list[Row]:
    """Read JSON Lines in which every record has a `text`, with all their keys as they are. Other files give none."""
    if suffix_of(path) in _STRUCTURED:
        return []
    refuse_unread(path)
    content = read_text(path)
    if not _JSON_OBJECT.match(content):
        return []
    rows = [Row(*located_record) for located_record in parse_json_lines(content, str(path))]
    return rows if all(isinstance(row.record.get("text"), str) for row in rows) else []


def read_labelled(path: Path, kind: Kind) -> list[Example]:
    return _examples(path, labelled_rows(path, kind), kind, labelled=True)


def labelled_rows(path: Path | InMemory, kind: Kind, separator: str = "", *, markup: bool | None = None) -> list[Row]:
    """Read rows as those of a task of this kind. `separator` and `markup` are what its card may say."""
    rows = path.read(Columns()) if isinstance(path, InMemory) else list(read_file(path, Columns()))
    conform(path, rows, kind)
    parse_label_lists(path, rows, kind, separator)
    parse_markup(rows, kind, markup)
    return rows


def _examples(path: Path | InMemory, rows: list[Row], kind: Kind, *, labelled: bool) -> list[Example]:
    if not rows:
        raise InputError(f"{path} has no texts.")
    examples = []
    for row, record in zip(rows, kind.numbered(row.record for row in rows), strict=True):
        with located(row.where):
            examples.append(kind.read(record, labelled=labelled))
    return examples


_DELIMITER = re.compile(r"[,;\t|]")
_COLUMN_ARGUMENTS = re.compile(r"(the columns |them )?with `text_column=` and `label_column=`")


def read_logs(path: Path | InMemory, kind: Kind, column: str = "") -> list[Example]:
    """Read one text a line, a table or JSON Lines. A row's id is its place in the file, and a missing text is blank."""
    try:
        rows = input_rows(path, kind, column)
    except InputError as error:
        raise InputError(with_column_argument(str(error), "unlabelled_column")) from None
    if kind.dialogues:
        return _logged_dialogues(path, rows, kind)
    examples = []
    for row in rows:
        with located(row.where):
            record = row.record | {"id": row.where, "text": logged_text(row.record)}
            examples.append(kind.read(record | {"domain": None}, labelled=False))
    if not any(example.text for example in examples):
        raise InputError(f"{path} has no texts.")
    return examples


def _logged_dialogues(path: Path | InMemory, rows: Sequence[Row], kind: Kind) -> list[Example]:
    """Read turns without their states. A dialogue's name includes its file's, since several files may use the same."""
    records = []
    for row in rows:
        if (name := label_text(row.record.get("dialogue"))) in (None, ""):
            raise InputError(
                f"{row.where} names no `dialogue`, and a state tracker learns from whole dialogues. Give each turn its "
                "`dialogue`, `system` and `text`, in JSON Lines or a table. For single texts, give the file to "
                "`pretrain` as `text=`, and the folder that it writes to `encoder=`."
            )
        changes = {"id": "", "dialogue": f"{path}, dialogue {name}", "text": logged_text(row.record), "domain": None}
        records.append(replace(row, record=row.record | changes))
    turns = _examples(path, records, kind, labelled=False)
    dialogues_of(turns)  # It refuses a repeated turn, which would otherwise stop the run after its first training.
    return turns


def with_column_argument(message: str, argument: str) -> str:
    """Reword a reader's refusal for a log, whose one column is named by this argument."""
    reworded = _COLUMN_ARGUMENTS.sub(f"the texts' column with `{argument}=`", message)
    return reworded.replace("`text_column=`", f"`{argument}=`")


def logged_text(record: Mapping[str, Any]) -> Any:
    """Give a logged message's text. A data frame writes the reply "2" as a number, and an empty one as NaN or null."""
    text = record.get("text")
    if text is None or text != text:
        return ""
    return str(text).strip() if isinstance(text, str | int | float) else text


def _rows(path: Path | InMemory, columns: Columns) -> Iterable[Row]:
    """Read the rows of any file of texts, for `predict` and for logs alike."""
    if isinstance(path, InMemory):
        return path.read(columns)
    if suffix_of(path) in (*_STRUCTURED, *JSON_LINES):
        return read_file(path, columns)
    refuse_unread(path)
    content = read_text(path)
    if _JSON_OBJECT.match(content):
        return read_objects(path, parse_json_lines(content, str(path)), columns)
    lines = list(numbered_lines(content))
    header = _DELIMITER.split(lines[0][1]) if lines else []
    if columns.text or (len(header) > 1 and columns.places([cell.strip('" ') for cell in header])):
        return read_file(path, columns)
    if 2 * sum("\t" in line.strip() for _, line in lines) > len(lines):
        raise InputError(
            f"{path} has tabs in most lines, so it may be a table whose other columns are no part of the texts. "
            "Give it a header, and name the texts' column with `text_column=`. Or save one text a line."
        )
    return [Row(f"{path}, line {number}", {"text": line.strip()}) for number, line in lines]


_NOT_PLAIN = {*_STRUCTURED, *JSON_LINES, ".toml"}
_MOST_HELD_OUT_SHARE = 0.05


class TextFile:
    """Text to pretrain on. A file is read again for each use, and never kept."""

    def __init__(self, path: Path | InMemory, held_out_lines: int, has_test_text: Callable[[str], bool]) -> None:
        """Count the lines, leaving out each one that `has_test_text`."""
        self._name = path.name if isinstance(path, Path) else "texts in memory"
        self._numbered_lines, self._has_test_text = _lines_of(path), has_test_text
        self._lines, self._content, tests, first_test = 0, "", 0, 0
        for number, line in self._numbered_lines():
            if self._has_test_text(line):
                tests, first_test = tests + 1, first_test or number
            else:
                self._lines, self._content = self._lines + 1, digest([self._content, line.strip()])
        if tests:
            warn(f"{path}: left out {counted(tests, 'line')} with the text of a test row, first line {first_test}.")
        if not self._lines:
            raise InputError(f"{path} has no text to pretrain on.")
        self._held_out_share = min(_MOST_HELD_OUT_SHARE, held_out_lines / self._lines)

    def describe(self) -> Record:
        return {"file": self._name, "rows": self._lines, "sha256": self._content}

    def texts(self, *, held_out: bool) -> Iterator[tuple[str, ...]]:
        """Yield the turns of each held-out line, or of each other one.

        The side of a line follows from its words, so that no repeat of a held-out line is trained on.
        """
        for _, line in self._numbered_lines():
            is_held_out = zlib.crc32(text_key(line).encode()) < self._held_out_share * 2**32
            if is_held_out == held_out and not self._has_test_text(line):
                yield tuple(turn.strip() for turn in line.split("\t"))


def _lines_of(path: Path | InMemory) -> Callable[[], Iterable[tuple[int, str]]]:
    """Give a function that reads the lines which are not blank, each with its number."""
    if isinstance(path, InMemory):
        lines = [(number, row.text) for number, row in enumerate(read_logs(path, KINDS["intent"]), 1) if row.text]
        return lambda: lines
    refuse_unread(path)
    if _NOT_PLAIN.intersection(suffix.lower() for suffix in path.suffixes):
        raise InputError(f"{path} is not plain text. Save its texts as a .txt file, one a line.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file, and `text=` has to be read more than once. Name a file.")
    return partial(stream_lines, path, LONGEST_TEXT)
