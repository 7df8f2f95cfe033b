"""The task and the rows of a comparison: as its caller names them, and otherwise as its runs were scored."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from dialoglue.predictions.records import Reading
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task
from dialoglue.results.sides import Side, rows_of_run
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import fits
from dialoglue.splits import ALL, TARGET_VALIDATION, Selection, Setting
from dialoglue.splits.perturbations.rows import unversioned
from dialoglue.splits.setting import PUBLISHED
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform


class Asked(NamedTuple):
    """What the caller said of the rows. None leaves it to the runs."""

    split: str | None = None
    setting: Setting | None = None
    seed: int | None = None
    limit: int | None = None

    def selection(self, task: Task) -> Selection:
        """Select the rows that it names if no run says more."""
        split = "test" if self.split is None else self.split
        return Selection.of(task, self.setting or Setting(), self.seed or 0, split, self.limit)


def task_of(sides: Sequence[Side]) -> Task:
    """Find the one task that the sides' runs are of."""
    runs = [run for side in sides for run in side.runs]
    names = list(dict.fromkeys(run.task for run in runs))
    if len(names) != 1:
        found = f"The runs are of {first_few(names)}" if names else "Neither system is a run"
        raise InputError(f"{found}. Name the task to compare on, before the two systems.")
    if loaded := [task for side in sides for task in side.tasks if task.name == names[0]]:
        return loaded[0]
    if not all(run.registered for run in runs):
        raise InputError(
            f"A run does not store your data. Give the file or card of {names[0]} first, and then the two systems."
        )
    return load_task(names[0])


def rows_to_compare(
    selection: Selection, sides: Sequence[Side], asked: Asked, reading: Reading, *, may_lack_rows: bool
) -> Selection:
    """Choose the rows to compare on. With `may_lack_rows`, a side need not have them all, so no limit is assumed."""
    if asked.split is None and (every := _all_rows(selection, sides, reading)):
        return every
    runs = [run for side in sides for run in side.runs]

    def is_shared(rows: Selection) -> bool:
        return all(_has(side, rows, reading, may_lack_rows=may_lack_rows) for side in sides)

    if not runs or any(side.model for side in sides) or is_shared(selection):
        return selection
    candidates = dict.fromkeys(rows for run in runs if (rows := _as_scored(selection, run, asked)))
    if not (shared := list(filter(is_shared, candidates))):
        return selection
    if len(places := list(dict.fromkeys(map(_in_words, shared)))) > 1:
        raise InputError(f"Both systems were scored on several sets of rows. Name one: {first_few(places)}.")
    return max(shared, key=lambda rows: rows.limit or math.inf)


def _in_words(rows: Selection) -> str:
    words = [f"`split={rows.split!r}`"]
    if rows.setting.target:
        words.append(f"`target={rows.setting.target!r}`")
    if rows.setting.is_folded:
        words.append(f"`setting={rows.setting.name!r}`")
    return " ".join(words)


def _as_scored(selection: Selection, run: RunResult, asked: Asked) -> Selection | None:
    """Find the plainest selection that has a run's rows. No source changes which rows are scored."""
    stored, split = run.setting, selection.split
    if asked.split is None or (asked.split, run.split) == ("validation", TARGET_VALIDATION):
        split = "validation" if run.split == TARGET_VALIDATION and stored.target is None else run.split
    names = ["full", stored.name] if stored.name in PUBLISHED else ["full"]
    for name, budget in product(names, [(None, None), (stored.shots, stored.fraction)]):
        with suppress(InputError):  # Not every one of these is a setting, or has that split.
            setting = asked.setting or Setting(name, *budget, stored.target)
            seed = run.seed if asked.seed is None and (setting.is_folded or any(budget)) else selection.seed
            rows = replace(selection, setting=setting, split=split, seed=seed, limit=asked.limit or run.limit)
            rows = replace(rows, perturbation=run.signature.perturb and unversioned(run.signature.perturb))
            if rows_of_run(run, rows):
                return rows
    return None


def _has(side: Side, rows: Selection, reading: Reading, *, may_lack_rows: bool) -> bool:
    """Tell whether a side has predictions for these rows."""
    if side.predictions is not None:
        return fits(rows, side.predictions, replace(reading, allow_missing=may_lack_rows))
    whole = [run for run in side.runs if may_lack_rows or (run.limit or math.inf) >= (rows.limit or math.inf)]
    return any(rows_of_run(run, rows) for run in whole)


def _all_rows(selection: Selection, sides: Sequence[Side], reading: Reading) -> Selection | None:
    """Take all the rows, if a side was cross-validated on them and the other can follow."""
    if selection.setting.target is not None or not any(run.fold_count for one in sides for run in one.runs):
        return None
    every = replace(selection, split=ALL)
    has_all = [
        side.is_relabelled(every) or any(run.split == ALL and rows_of_run(run, every) for run in side.runs)
        for side in sides
    ]
    others = [side for side, has in zip(sides, has_all, strict=True) if not has]
    if not any(has_all) or any(_is_tied_to(selection, side, reading) for side in others):
        return None
    inform(f"A run with `folds=` has predicted every row, so this compares on `split={ALL!r}`.")
    return every


def _is_tied_to(selection: Selection, side: Side, reading: Reading) -> bool:
    """Tell whether a side has predictions for these rows, and not for all."""
    if side.predictions is None:
        return any(rows_of_run(run, selection) for run in side.runs)
    return not fits(replace(selection, split=ALL), side.predictions, reading)
