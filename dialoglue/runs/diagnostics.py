"""Scoring the models of finished runs on the diagnostic sets."""

import os
from collections.abc import Sequence
from pathlib import Path

from dialoglue.errors import InputError, first_few
from dialoglue.examples import Record
from dialoglue.models.base import Baseline
from dialoglue.models.factory import MODEL_FOLDER, load
from dialoglue.registry.documents import shipped
from dialoglue.registry.recipes import RECIPE_PACKAGE
from dialoglue.registry.tasks import Task
from dialoglue.runs.groups import Group, caveats, groups_under
from dialoglue.runs.outside_scores import store_score
from dialoglue.settings import Setting, select


def is_run_folder(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and model not in shipped(RECIPE_PACKAGE) and Path(model).is_dir()


def diagnose(tasks: Sequence[Task], folder: Path, out: Path, split: str, limit: int | None) -> list[Group]:
    """Each model under the folder on each task, stored as a run that is named after the model and its training."""
    if others := [task.name for task in tasks if not task.card.diagnostic]:
        raise InputError(
            f"A run's folder is a --model only for diagnostics such as ax, and not for {first_few(others)}. "
            "Give a recipe, or apply the stored model with `dialoglue predict`."
        )
    trained = [group for group in groups_under([folder]) if Path(group[0]["dir"], MODEL_FOLDER).is_dir()]
    if not trained:
        raise InputError(f"No run in {folder} has a stored model. Score your own model's answers with `score --name`.")
    groups: dict[tuple[Task, int], Group] = {}
    for number, group in enumerate(trained):
        for run in group:
            model = load(run["dir"])
            for task in tasks:
                answers = answers_of(model, run, task, split, limit)
                scored = store_score(
                    task, answers, name=_name(run), out=out, split=split, seed=run["seed"], limit=limit
                )
                groups.setdefault((task, number), []).append(scored)
    return list(groups.values())


def answers_of(model: Baseline, run: Record, task: Task, split: str = "test", limit: int | None = None) -> list[Record]:
    """The model has to know every label of the task, or others that count as it, and no more."""
    if set(map(task.schema.label_for, model.schema.labels)) != set(task.schema.labels):
        raise InputError(
            f"{task.name} needs a model that answers {', '.join(task.schema.labels)}, and {run['dir']} was trained "
            f"on {run['task']}. Use one of mnli or cb, or for ax-b and ax-g also one of rte."
        )
    return model.predict([row.without_answers() for row in select(task, split, Setting(), run["seed"], limit)])


def _name(run: Record) -> str:
    parts = dict(part.split(":", 1) for part in run["signature"].split("|"))
    details = [parts.get("setting"), *run["changes"], *(part for part in caveats(run) if not part.startswith("copy:"))]
    return " ".join([run["model"], "on", run["task"], *filter(None, details)])
