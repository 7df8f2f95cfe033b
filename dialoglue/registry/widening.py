"""Reading data without a card as a stored model's kind, where its few rows also fit a simpler one."""

from dataclasses import replace

from dialoglue.data.readers.row import Row
from dialoglue.examples import Schema
from dialoglue.kinds import KINDS
from dialoglue.registry.tasks import Task
from dialoglue.support.notices import inform


def may_be_widened(task: Task) -> bool:
    return task.sources.given is not None and task.location.suffix.lower() != ".toml"


def widened_for(task: Task, model: Schema) -> Task:
    """With the same splits. It is the task itself if that has a card, or is no part of the model's kind."""
    kind, given = KINDS[model.kind], task.sources.given or {}
    if kind is task.kind or not may_be_widened(task):
        return task
    every_row = task.kind.schema([row for split in given for row in task.as_written(split)])
    found = replace(every_row, out_of_scope=task.card.out_of_scope)
    splits: dict[str, list[Row]] = {split: [] for split in given}
    for split, rows in given.items():
        for row in rows:
            if (record := kind.widened(row.record, found, model)) is None:
                return task
            splits[split].append(replace(row, record=record))
    outside = found.out_of_scope if "out_of_scope" in kind.card_keys else None
    card = task.card.model_copy(update={"kind": kind.name, "out_of_scope": outside})
    wider = Task(card, task.sources.card_path, splits)
    wider.name, wider.vocabulary = task.name, task.vocabulary
    inform(f"Reading {task.name} as {kind.name}, which is the model's kind.")
    return wider
