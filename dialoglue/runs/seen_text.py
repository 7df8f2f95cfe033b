"""The record of the text that a pretrained folder has seen, and whether a run's setting allows that much."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from dialoglue.errors import InputError
from dialoglue.examples import Example, Record
from dialoglue.files import read_json
from dialoglue.registry.tasks import Task
from dialoglue.settings import SOURCE, UNLABELLED, Setting, select

PRETRAINING_FILE = "pretraining.json"
PRETRAINING_FORMAT = 1


def pretraining_rows(task: Task, setting: Setting, seed: int, *, unlabelled: bool) -> list[Example]:
    splits = [*[SOURCE] * setting.is_transfer, "train", *[UNLABELLED] * unlabelled]
    return [row.without_answers() for split in splits for row in select(task, split, setting, seed)]


def describe_rows(task: Task, setting: Setting, seed: int, *, unlabelled: bool) -> Record:
    rows = pretraining_rows(task, setting, seed, unlabelled=unlabelled)
    chosen = {"setting": asdict(setting), "seed": seed, "unlabelled": unlabelled}
    return {"task": task.name, **chosen, "rows": len(rows), "sha256": task.fingerprint(rows)}


def read_pretraining(folder: Path) -> Record | None:
    if not (folder / PRETRAINING_FILE).is_file():
        return None
    record = read_json(folder / PRETRAINING_FILE)
    if not isinstance(record, dict) or record.get("format") != PRETRAINING_FORMAT:
        raise InputError(f"{folder / PRETRAINING_FILE} is not in format {PRETRAINING_FORMAT}. Try a newer dialoglue.")
    return record


def seen_by(encoder: str) -> list[Record]:
    """Empty unless `pretrain` made the encoder."""
    record = read_pretraining(Path(encoder))
    return record["seen"] if record else []


def seen_beyond(encoder: str, task: Task, allowed: Sequence[Example]) -> list[str]:
    """The names of the tasks and files that gave the encoder any text besides these rows'."""
    texts = {tuple(task.kind.utterances(row)) for row in allowed}

    def is_allowed(entry: Record) -> bool:
        if entry.get("task") != task.name:
            return False
        rows = pretraining_rows(task, Setting(**entry["setting"]), entry["seed"], unlabelled=entry["unlabelled"])
        return task.fingerprint(rows) == entry["sha256"] and all(
            tuple(task.kind.utterances(row)) in texts for row in rows
        )

    return [entry.get("task") or entry["file"] for entry in seen_by(encoder) if not is_allowed(entry)]
