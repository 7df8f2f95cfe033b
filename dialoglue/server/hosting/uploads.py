"""Test rows as teams get them, and the reading of uploads against those, within limits.

A refused upload costs no submission, so neither the refusal nor its wording may depend on a label or on a row's own
id. The process that reads an upload is given neither.
"""

import gzip
import hmac
import json
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.data.formats.delimited import DELIMITERS
from dialoglue.data.tables import DELIMITED, format_beginning, suffix_of
from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.base import UNREADABLE
from dialoglue.kinds.call_targets import CALLS
from dialoglue.predictions.records import Reading, read_predictions
from dialoglue.predictions.rows import WrongIds
from dialoglue.registry.cards import Card
from dialoglue.registry.tasks import Task
from dialoglue.server.hosting.requirements import check_names, check_usable, instructions_for
from dialoglue.server.hosting.worker import TooCostly, call_within
from dialoglue.splits.handout import ALIAS_LENGTH, disguised
from dialoglue.support.errors import InputError
from dialoglue.support.files import JSON_LINES
from dialoglue.support.limits import MEGABYTE, TableLimits
from dialoglue.types import Example, Record, Schema
from dialoglue.types.calls import TOOL_CALLS
from dialoglue.types.states import FramedState

_OTHER_ARGUMENT = re.compile(r"`(?!prediction_column=)[a-z_]+=")


class BlindRows:
    def __init__(self, task: Task, rows: Sequence[Example], secret: bytes, largest_upload: int) -> None:
        """Give the rows aliases, in whose order they are served, since ids and order may follow the labels."""
        kind, inputs = task.kind, [row.without_answers() for row in rows]
        self.digest = task.fingerprint(inputs)

        def alias(name: str) -> str:
            """Make an id's alias. Its first letter keeps a spreadsheet from taking it for a number."""
            return "r" + hmac.new(secret, f"{self.digest}{name}".encode(), "sha256").hexdigest()[:ALIAS_LENGTH]

        own, served = zip(*disguised(kind, inputs, alias), strict=True)
        self._own_ids = [row.id for row in own]
        self.records = [kind.write(row) for row in served]
        found, told = kind.schema(rows), task.public_schema
        self.schema = _with_names(told, sorted(found.labels), sorted(found.slots))
        """Without training rows a task knows no label or slot, so it takes their names from the scored rows."""
        public = _with_names(told, _stand_in(found.labels), _stand_in(found.slots))
        words = 0
        if kind.fields[0].takes_tags:
            words = 2 * sum(len(row.text.split()) for row in served)
        limits = limits_for(self.records, public, largest_upload)
        self.instructions = instructions_for(kind, served[0], told, public)
        self._reader = _Reader(task.card, task.location, served, told, public, self.schema, limits, words)

    def read(self, path: Path, given_name: str, columns: Sequence[str]) -> tuple[Path, dict[str, Record]]:
        """Give the upload's unpacked file, and the scored parts of its predictions by the task's own ids."""
        limits, work = self._reader.limits, partial(self._reader.read, path, given_name, columns)
        # Several times what the largest legitimate file takes.
        memory, seconds = 100 * MEGABYTE + 16 * limits.size, 5 + limits.size / MEGABYTE / 2 + limits.rows / 2000
        try:
            path, records = call_within(work, memory=memory, seconds=seconds)
        except TooCostly as error:
            raise InputError(f"The file takes more {error} to read than this task can need. {limits.remedy}") from None
        return path, {name: {"id": name} | record for name, record in zip(self._own_ids, records, strict=True)}


def _stand_in(names: Collection[str]) -> list[str]:
    return ["unnamed"] if names else []


def _with_names(schema: Schema, labels: Sequence[str], slots: Sequence[str]) -> Schema:
    return replace(schema, labels=schema.labels or tuple(labels), slots=schema.slots or dict.fromkeys(slots, ""))


@dataclass(frozen=True)
class _Reader:
    """All that the reading process is given."""

    card: Card
    location: Path
    rows: Sequence[Example]
    told_schema: Schema
    """With the names that teams may know."""
    public_schema: Schema
    """With a stand-in for any names that only the scored rows have."""
    schema: Schema
    limits: TableLimits
    words: int

    def read(self, upload: Path, given_name: str, columns: Sequence[str]) -> tuple[Path, list[Record]]:
        try:
            path = unpacked(upload, given_name, self.limits, words=self.words)
            return path, self._predictions(path, Reading(prediction_column=columns, is_blind=True))
        except WrongIds as error:
            remedy = "Give one prediction for each downloaded row, with the id that it has there."
            raise InputError(f"The file has {error.faults}. {remedy}") from None
        except InputError as error:
            raise InputError(_for_teams(str(error), upload)) from None
        except RecursionError:
            raise InputError("The file is nested too deeply. Give one flat record for each row.") from None

    def _predictions(self, path: Path, reading: Reading) -> list[Record]:
        # Only a reading without private names may refuse, or teams could ask which occur. It has to take any for one.
        has_private_names = self.schema != self.public_schema
        records = self._read_with(self.public_schema, path, replace(reading, is_own=has_private_names))
        kind = KINDS[self.schema.kind]
        if _are_made_of_calls(kind, records):
            check_names(records, self.told_schema)
        else:
            rows = _with_stand_in_targets(kind, self.rows, self.public_schema)
            check_usable(kind, rows, _scored_parts(kind, records), self.told_schema)
        if has_private_names:
            with suppress(InputError):
                records = self._read_with(self.schema, path, reading)
        return _scored_parts(kind, records)

    def _read_with(self, schema: Schema, path: Path, reading: Reading) -> list[Record]:
        task = Task(self.card, self.location)
        task.schema = schema
        records = read_predictions(task, _with_stand_in_targets(task.kind, self.rows, schema), path, reading).records
        return [record or {} for record in records]


def _are_made_of_calls(kind: Kind, records: Sequence[Record]) -> bool:
    return kind.name != "calls" and all({TOOL_CALLS, CALLS} <= record.keys() for record in records)


def _scored_parts(kind: Kind, records: Sequence[Record]) -> list[Record]:
    parts = [*(field.name for field in kind.fields), UNREADABLE]
    if _are_made_of_calls(kind, records):
        parts = [TOOL_CALLS]  # Only the gold can tell in which words a typed argument is right.
    return [{part: record[part] for part in parts if part in record} for record in records]


def _with_stand_in_targets(kind: Kind, rows: Sequence[Example], schema: Schema) -> list[Example]:
    """Give rows targets of the right shape that say nothing of the true ones, to read predictions without the gold."""
    if kind.name == "state":
        return [replace(row, target=FramedState.of({}, {}, ()) if "services" in row.context else {}) for row in rows]
    fitted = kind.fit_trivial_baseline([], schema)
    records = (kind.write_context(row) | kind.trivial_prediction(fitted, row) for row in rows)
    return [replace(row, target=kind.read_target(one, row.text)) for row, one in zip(rows, records, strict=True)]


def _for_teams(refusal: str, upload: Path) -> str:
    """Take the server's path out of a message, and the remedies that only `score` has."""
    refusal = refusal.replace("`normalize=True` reads them.", "Write them as the page shows them: case counts.")
    sentences = re.split(r"(?<=\.) ", re.sub(rf"{re.escape(str(upload))}(\.[a-z]+)?", "The file", refusal))
    kept = (part for place, part in enumerate(sentences) if not place or not _OTHER_ARGUMENT.search(part))
    return " ".join(kept).replace("`export`", "the downloaded rows")


_TEXT_SUFFIXES = (*DELIMITED.suffixes, ".json", *JSON_LINES, ".txt")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{`]")
_JSON_LINE = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')
_FILLED_LINE = re.compile(r"[^\s,;|].*")
_UNINDENTED_LINE = re.compile(r"^\S", re.MULTILINE)
_NOT_SPACE = re.compile(r"\S")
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
        raise InputError("The file is empty. Send one that has a prediction for each row.")
    limits.check(path, size=path.stat().st_size)
    if _is_plain_zip(path):
        raise InputError("The file is a zip archive. Unpack it, and send the file of predictions that is in it.")
    form = format_beginning(beginning)
    path = path.rename(path.with_suffix(form.suffixes[0] if form else _text_suffix(beginning, given_name)))
    if form and form.check:
        form.check(path, limits)
    else:
        _check_text(path, limits, words)
    return path


def _is_plain_zip(path: Path) -> bool:
    """Tell a zip archive from a workbook, which is one with a list of its parts."""
    if not _beginning(path).startswith(b"PK"):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # A damaged one is its reader's to name.
        return {"[Content_Types].xml", "META-INF/manifest.xml"}.isdisjoint(archive.namelist())
    return False


def _text_suffix(beginning: bytes, given_name: str) -> str:
    """Choose a suffix by the file's name if it has one, or else by its first bytes. A request's body has no name."""
    stated = suffix_of(Path(given_name))
    if stated in _TEXT_SUFFIXES:
        return stated
    return ".txt" if _JSON.match(beginning) else ".csv"


def _beginning(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def _check_text(path: Path, limits: TableLimits, words: int) -> None:
    """Count what the text holds, more cheaply than by reading it. Any other fault is the reader's to name."""
    content = path.read_text(encoding="utf-8-sig", errors="replace")
    limits.check(path, values=max(sum(map(content.count, marks)) for marks in (DELIMITERS, "\n", "[{")))
    if path.suffix not in DELIMITED.suffixes and (opening := _JSON_LINE.search(content)):
        _check_json(path, content[opening.start() :], limits, words)
        return
    lines = [line[0] for line in islice(_FILLED_LINE.finditer(_QUOTED.sub('"', content)), limits.rows + words + 1)]
    limits.check(path, rows=len(lines) - words, columns=1 + max(map(lines[0].count, DELIMITERS)) if lines else 0)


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
