"""A task with the rows that were labelled in `discover`'s sheets. They are for training, and no other row moves."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from dialoglue.data.automatic_split import split_automatically
from dialoglue.data.row import Row
from dialoglue.data.unlabelled import labelled_rows
from dialoglue.registry.cards import SPLITS, TransferRules
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record, text_key
from dialoglue.types.spellings import respellings, respelt, speller

_HELD_OUT = ["validation", "test"]


def held_out_keys(task: Task) -> set[str]:
    """Give the `text_key` of each validation and test row."""
    return {text_key(row.text) for split in _HELD_OUT for row in task.split(split)}


def with_picked(task: Task, sheets: Sequence[Path]) -> Task:
    """Add the sheets' labelled rows to the training rows, and to any published subset of those."""
    if not (rows := _picked_rows(task, sheets)):
        return task
    splits = {split: list(part) for split, part in (task.loader.given or _as_rows(task)).items()}
    origin = task.origin
    if not any(splits.values()):  # The task was only a schema.
        origin = replace(origin, held_out=tuple(_HELD_OUT))
        splits |= split_automatically(task.kind, rows, _HELD_OUT, [])
    else:
        for split in splits.keys() - _HELD_OUT:
            splits[split] += rows
    card = task.card
    if card.data is None:
        transfer = TransferRules() if card.languages else card.transfer
        given: Record = {"data": task.name, "splits": {}, "rule": None, "release": None, "transfer": transfer}
        card = card.model_copy(update=given | {"published": task.is_published, "official": None})
    added = {label for row in rows for label in _labels_of(row)} - {*task.schema.labels}
    card = card.model_copy(update={"labels": [*card.labels, *sorted(added)] if card.labels else []})
    grown = Task(card, task.loader.card_path, splits)
    # A benchmark with further rows is no longer that benchmark.
    grown.name = "+".join([task.name, *(sheet.stem for sheet in sheets)]) if task.is_shipped else task.name
    grown.vocabulary, grown.origin = task.vocabulary, origin
    new = f", with {counted(len(added), 'new intent')}: {first_few(sorted(added), 8)}" if added else ""
    inform(f"Adding {counted(len(rows), 'labelled row')} to the training rows of {task.name}{new}.")
    return grown


def _as_rows(task: Task) -> dict[str, list[Row]]:
    return {
        split: [Row(f"{task.name}, the id {row.id}", task.kind.write(row)) for row in task.split(split)]
        for split in (*SPLITS, *task.subsets)
    }


def _labels_of(row: Row) -> list[str]:
    return list(map(str, row.record["labels"] if "labels" in row.record else [row.record["label"]]))


def _picked_rows(task: Task, sheets: Sequence[Path]) -> list[Row]:
    """Read the labelled rows in the task's spelling, without those that have the text of a held-out row."""
    if not sheets:
        return []
    if not (task.kind.intents and task.schema.labels):
        raise InputError(
            f"{sheets[0]} is a sheet of intent labels, and the task {task.name} has no intents to add them to. "
            "Run the sheet and the task separately."
        )
    rows = [row for sheet in sheets for row in _read(task, sheet)]
    held_out = held_out_keys(task)
    if copies := [row for row in rows if text_key(row.record["text"]) in held_out]:
        warn(f"Left out {counted(len(copies), 'row')} with the text of a held-out row, first {copies[0].where}.")
    label = _speller(task.schema.labels, [name for row in rows for name in _labels_of(row)])
    slot = _speller(task.schema.slots, [span["slot"] for row in rows for span in row.record.get("spans", ())])
    domains = {name: row.domain for row in task.split("train") for name in task.kind.intents.of(row.target)}
    for number, row in enumerate(rows):
        row.record = {**respelt(row.record, label, slot), "id": f"picked-{number}"}
        if domain := domains.get(_labels_of(row)[0]):
            row.record["domain"] = domain
    return [row for row in rows if text_key(row.record["text"]) not in held_out]


def _speller(known: Collection[str], typed: Sequence[str]) -> Callable[[str], str]:
    """Spell names as the task does, and each new one in one way."""
    uses = Counter(name.strip() for name in typed)
    others = respellings(uses + Counter(list(known)), known)
    return speller([*(name for name in uses if name not in others), *known])


def _read(task: Task, sheet: Path) -> list[Row]:
    """Read a sheet. Brackets in it are what a user typed, unless the task has slots to mark."""
    separator = task.card.options.get("label_separator", "")
    rows = labelled_rows(sheet, task.kind, separator, markup=bool(task.schema.slots))
    if task.schema.slots and not any(row.record.get("spans") for row in rows):
        _check_needs_no_marks(task, sheet, rows)
    return rows


def _check_needs_no_marks(task: Task, sheet: Path, rows: Sequence[Row]) -> None:
    """Refuse unmarked rows of an intent whose training rows mostly have values. A new intent may well have none."""
    margins: Counter[str] = Counter()
    for example in task.split("train"):
        for intent in task.kind.intents.of(example.target) if task.kind.intents else ():
            margins[intent] += 1 if example.target.spans else -1
    spelt = speller(task.schema.labels)
    if doubtful := [row for row in rows if all(margins[spelt(name)] > 0 for name in _labels_of(row))]:
        raise InputError(
            f"{task.name} has slots, but no text of {sheet} marks a slot value, so a model would learn to overlook "
            f"them. At {doubtful[0].where}, for example, the intent usually has values. Mark the values in the texts, "
            "as in: fly to [Bern](city)."
        )
    if rows:
        inform(
            f"{sheet}: no text marks a slot value, as in fly to [Bern](city), so its rows are learnt as having no "
            "slots."
        )
