"""Scoring the models of finished runs on the diagnostic sets."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dialoglue.models.recipes import recipe_names
from dialoglue.models.saved import MODEL_FOLDER
from dialoglue.models.trained import TrainedModel, load
from dialoglue.registry.tasks import Task
from dialoglue.runs.folder import finished_runs
from dialoglue.runs.groups import Group
from dialoglue.runs.outside import store_as_run
from dialoglue.runs.result import RunResult
from dialoglue.runs.training import predictions_of
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform


def is_run_folder(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and Path(model).is_dir() and model not in recipe_names()


def diagnose(tasks: Sequence[Task], folder: Path, out: Path, limit: int | None) -> list[Group]:
    """Each model under the folder on each task, stored as a run that is named after the model and its training."""
    if others := [task.name for task in tasks if not task.card.diagnostic]:
        raise InputError(
            f"A run's folder is a `model=` only for diagnostics such as ax, and not for {first_few(others)}. "
            "Give a recipe, or apply the stored model with `dialoglue predict`."
        )
    groups: dict[tuple[Task, str], Group] = defaultdict(list)
    trained = [run for run in finished_runs(folder) if (run.folder / MODEL_FOLDER).is_dir()]
    for run in trained:
        model, name = load(run.folder), _name(run)
        for task in tasks:
            if not _fits(model, task):
                inform(f"{run.dir} has other labels than {task.name}, and is left out.")
                continue
            selection = Selection(task, seed=run.seed, limit=limit)
            seen = selection.seen_by(str(run.dir), [model.seen])
            if len(seen.ids) == len(selection.chosen):
                raise InputError(f"{run.dir} has trained on every row of {task.name}. Give a run that has not.")
            seen.report(len(selection.chosen))
            selection = replace(selection, excluded=seen.ids)
            groups[task, name].append(store_as_run(selection, predictions_of(model, selection.chosen), name, out))
    if unanswered := [task for task in tasks if all(task is not answered for answered, _ in groups)]:
        raise InputError(
            f"No run in {folder} has a stored model that predicts {', '.join(unanswered[0].schema.labels)}, as "
            f"{unanswered[0].name} needs. Use one of mnli or cb, or for ax-b and ax-g also one of rte."
        )
    return list(groups.values())


def _fits(model: TrainedModel, task: Task) -> bool:
    """It has to know every label of the task, or others that count as it, and no more."""
    return set(map(task.schema.label_for, model.schema.labels)) == set(task.schema.labels)


def _name(run: RunResult) -> str:
    details = [run.signature.setting, *run.changes, *run.signature.caveats(without=["own_copy"])]
    return " ".join([run.model, "on", run.task, *filter(None, details), *["refit"] * bool(run.refit)])
