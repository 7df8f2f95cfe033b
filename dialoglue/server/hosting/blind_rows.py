"""Test rows as teams get them, and the reading of uploads against those.

A refused upload costs no submission, so neither the refusal nor its wording may depend on a label or on a row's own
id. The process that reads an upload is given neither.
"""

import hmac
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dialoglue.kinds.base import UNREADABLE
from dialoglue.predictions.records import Reading, read_predictions
from dialoglue.predictions.rows import WrongIds
from dialoglue.registry.cards import Card
from dialoglue.registry.tasks import Task
from dialoglue.server.hosting.uploads import limits_for, unpacked
from dialoglue.server.hosting.worker import TooCostly, call_within
from dialoglue.splits.handout import ALIAS_LENGTH, disguised
from dialoglue.support.errors import InputError
from dialoglue.support.limits import MEGABYTE, TableLimits
from dialoglue.types import Example, Record, Schema

_OTHER_ARGUMENT = re.compile(r"`(?!prediction_column=)[a-z_]+=")


class BlindRows:
    def __init__(self, task: Task, rows: Sequence[Example], secret: bytes, largest_upload: int) -> None:
        """Ids and order may follow the labels, so the rows get aliases, in whose order they are served."""
        kind, inputs = task.kind, [row.without_answers() for row in rows]
        self.digest = task.fingerprint(inputs)

        def alias(name: str) -> str:
            """Its first letter keeps a spreadsheet from taking it for a number."""
            return "r" + hmac.new(secret, f"{self.digest}{name}".encode(), "sha256").hexdigest()[:ALIAS_LENGTH]

        own, served = zip(*disguised(kind, inputs, alias), strict=True)
        self._own_ids = [row.id for row in own]
        self.records = [kind.write(row) for row in served]
        found = kind.schema(rows)
        self.schema = _with_names(task.schema, sorted(found.labels), sorted(found.slots))
        """Without training rows a task knows no label or slot, so it takes their names from the scored rows."""
        public = _with_names(task.schema, _stand_in(found.labels), _stand_in(found.slots))
        words = 0
        if kind.form.fields[0].takes_tags:
            words = 2 * sum(len(row.text.split()) for row in served)
        limits = limits_for(self.records, public, largest_upload)
        self._reader = _Reader(task.card, task.location, served, public, self.schema, limits, words)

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
        if self.schema == self.public_schema:
            return self._read_with(self.schema, path, reading)
        # Only a reading without the names may refuse, or teams could ask which occur. It has to take any for one.
        records = self._read_with(self.public_schema, path, replace(reading, is_own=True))
        with suppress(InputError):
            records = self._read_with(self.schema, path, reading)
        return records

    def _read_with(self, schema: Schema, path: Path, reading: Reading) -> list[Record]:
        task = Task(self.card, self.location)
        task.schema = schema
        records = read_predictions(task, task.kind.with_stand_in_targets(self.rows, schema), path, reading).records
        parts = [*(field.name for field in task.kind.form.fields), UNREADABLE]
        return [{part: record[part] for part in parts if record and part in record} for record in records]


def _for_teams(refusal: str, upload: Path) -> str:
    """Take the server's path out of a message, and the remedies that only `score` has."""
    sentences = re.split(r"(?<=\.) ", re.sub(rf"{re.escape(str(upload))}(\.[a-z]+)?", "The file", refusal))
    kept = (part for place, part in enumerate(sentences) if not place or not _OTHER_ARGUMENT.search(part))
    return " ".join(kept).replace("`export`", "the downloaded rows")
