"""What format an upload is in, and whether it holds more than its task can need. A request's body has no file name."""

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.data.formats.arrow import measure_parquet
from dialoglue.data.formats.excel import sheet_lines
from dialoglue.support.errors import InputError
from dialoglue.support.limits import MEGABYTE, TableLimits
from dialoglue.types import Record, Schema

_BY_BEGINNING = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet"}
_TABLE_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = (*_TABLE_SUFFIXES, ".json", ".jsonl", ".txt")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{`]")
_JSON_LINE = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')
_FILLED_LINE = re.compile(r"[^\s,;|].*")
_UNINDENTED_LINE = re.compile(r"^\S", re.MULTILINE)
_NOT_SPACE = re.compile(r"\S")
_DELIMITERS = ",;\t|"
_SPARE_ROWS = 1_000
_SPARE_COLUMNS = 2_000
_SPARE_BYTES = 32_000
"""In each row. With the spare columns, there is room for a language model's whole reply or for an embedding."""


def limits_for(rows: Sequence[Record], schema: Schema, largest_upload: int) -> TableLimits:
    """Work out the most that predictions for these rows can need, with their inputs and a score for every label."""
    names, inputs = len(schema.labels) + len(schema.slots), len(json.dumps(rows))
    columns = _SPARE_COLUMNS + 4 * names
    return TableLimits(
        rows=2 * len(rows) + names + _SPARE_ROWS,
        columns=columns,
        values=len(rows) * columns + 4 * inputs,
        size=min(MEGABYTE + len(rows) * (_SPARE_BYTES + 200 * names) + 20 * inputs, largest_upload),
        remedy=f"Send one prediction for each of the {len(rows):,} downloaded rows, with only the columns needed.",
    )


def unpacked(path: Path, given_name: str, limits: TableLimits, *, words: int) -> Path:
    """Unzip the file, name it by its format, and refuse it if it is past the limits.

    A file of tags may have a line for each of the rows' `words`.
    """
    if _beginning(path).startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file:
                content = file.read(limits.size + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError("The file is a damaged gzip archive. Pack it again.") from None
        path.write_bytes(content)
    if not (beginning := _beginning(path)):
        raise InputError("The file is empty. Send the predictions as the request's body.")
    limits.check(path, size=path.stat().st_size)
    stated = Path(given_name.lower().removesuffix(".gz")).suffix
    suffix = stated if stated in _TEXT_SUFFIXES else ".txt" if _JSON.match(beginning) else ".csv"
    suffix = next((own for mark, own in _BY_BEGINNING.items() if beginning.startswith(mark)), suffix)
    path = path.rename(path.with_suffix(suffix))
    if suffix == ".parquet":
        measure_parquet(path, limits)
    elif suffix == ".xlsx":
        sheet_lines(path, limits=limits)
    else:
        _check_text(path, limits, words)
    return path


def _beginning(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def _check_text(path: Path, limits: TableLimits, words: int) -> None:
    """Count what the text holds, more cheaply than by reading it. Any other fault is the reader's to name."""
    content = path.read_text(encoding="utf-8-sig", errors="replace")
    limits.check(path, values=max(sum(map(content.count, marks)) for marks in (_DELIMITERS, "\n", "[{")))
    if path.suffix not in _TABLE_SUFFIXES and (opening := _JSON_LINE.search(content)):
        _check_json(path, content[opening.start() :], limits, words)
        return
    lines = [line[0] for line in islice(_FILLED_LINE.finditer(_QUOTED.sub('"', content)), limits.rows + words + 1)]
    limits.check(path, rows=len(lines) - words, columns=1 + max(map(lines[0].count, _DELIMITERS)) if lines else 0)


def _check_json(path: Path, content: str, limits: TableLimits, words: int) -> None:
    documents: list[Any] = []
    decoder, position = json.JSONDecoder(), 0
    with suppress(ValueError, RecursionError):
        while opening := _NOT_SPACE.search(content, position):
            document, position = decoder.raw_decode(content, opening.start())
            documents.append(document)
            if len(documents) > limits.rows:
                break
    unparsed = list(islice(_UNINDENTED_LINE.finditer(content, position), limits.rows + words + 1))
    limits.check(path, rows=len(documents) + max(len(unparsed) - words, 0))  # A word may be a bracket.
    whole = documents[0] if len(documents) == 1 else documents
    if isinstance(whole, dict):  # It has the rows by their ids, or in one list, or a column under each key.
        limits.check(path, rows=max(len(part) for part in (whole, *whole.values()) if isinstance(part, list | dict)))
    else:
        keys = {key for record in whole if isinstance(record, dict) for key in record}
        limits.check(path, rows=len(whole), columns=len(keys))
