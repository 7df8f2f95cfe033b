"""The sides of a comparison: from what a caller names to a system, and to the rows that it asks for."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dialoglue.leakage.screening import scored_rows
from dialoglue.models.saved import MODEL_FILE, MODEL_FOLDER, SavedModel, find_saved
from dialoglue.models.trained import TrainedModel
from dialoglue.predictions.records import OWN, Reading
from dialoglue.predictions.rows import PREDICTIONS_FILE, Predictions
from dialoglue.registry.names import may_be_widened, widened_for
from dialoglue.registry.tasks import Task
from dialoglue.results.leaderboard import Finished, groups_under, is_returned
from dialoglue.results.systems import SHARED_ROWS_ADVICE, GivenPredictions, RunOnRows, StoredModels, StoredRuns, System
from dialoglue.runs.comparability import Group, attempt_key
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator, fits
from dialoglue.splits import ALL, Selection
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import read_json_lines
from dialoglue.support.model_folders import RESULT_FILE, UNSCORED_FILE
from dialoglue.support.notices import inform, warn

Given = Predictions | TrainedModel | Finished | Sequence[Finished]


class Side:
    """What a caller gave as A or B. Just one of `predictions`, `model` and `groups` is filled."""

    def __init__(self, given: Any, role: str) -> None:
        self.name = os.fspath(given) if isinstance(given, str | os.PathLike) else role
        self.predictions: Predictions | None = None
        self.model: Path | TrainedModel | None = None
        self.groups: list[Group] = []
        self.holds_seeds = False
        self.tasks: Sequence[Task] = ()
        """Those that `run` had loaded, if it is what that returned."""
        path = Path(self.name)
        if isinstance(given, TrainedModel):
            self.model = given
        elif is_returned(given):
            self.groups, self.tasks = groups_under(given), getattr(given, "tasks", ())
            self.name = " ".join([self.runs[0].model, *self.runs[0].changes])
            self.holds_seeds = len(self.runs) > 1
        elif not isinstance(given, str | os.PathLike) or not path.is_dir():
            self.predictions = list(given) if isinstance(given, Iterator) else given
        elif (path / RESULT_FILE).exists():
            self.groups = [[RunResult.read(path / RESULT_FILE)]]
        elif (path / MODEL_FILE).exists() or (path / MODEL_FOLDER / MODEL_FILE).exists():
            self.model = find_saved(path)
        elif (path / PREDICTIONS_FILE).exists():
            self.predictions = given
        elif any(path.rglob(UNSCORED_FILE)) and not any(path.rglob(RESULT_FILE)):
            self.model = find_saved(path)
        else:
            self.groups, self.holds_seeds = groups_under(path), True

    @property
    def runs(self) -> list[RunResult]:
        return [run for group in self.groups for run in group]

    def task_for(self, task: Task) -> Task:
        """Read the task as the kind of this side's models, if its data has no card and may be read so."""
        if not may_be_widened(task) or any(run.kind in (None, task.kind.name) for run in self.runs):
            return task
        model = self.model or next((run.folder / MODEL_FOLDER for run in self.runs if _has_model(run)), None)
        if model is None:
            return task
        return widened_for(task, (SavedModel.read(model) if isinstance(model, Path) else model).schema)

    def is_relabelled(self, selection: Selection) -> bool:
        """Tell whether it is one run on these very texts, of which some labels have been corrected since."""
        if len(self.runs) != 1:
            return False
        (run,) = self.runs
        if rows_of_run(run, selection) or run.rows != len(scored_rows(selection)):
            return False
        if not (path := run.folder / PREDICTIONS_FILE).is_file():
            return False
        texts = Counter(record.get("text") for _, record in read_json_lines(path))
        return texts == Counter(row.text for row in scored_rows(selection)) and fits(selection, path, OWN)

    def system(self, selection: Selection, reading: Reading, *, shared_rows: bool) -> System:
        """Make the system to judge: a run's stored predictions if they are for these rows, and else its model."""
        if self.predictions is not None:
            return GivenPredictions(self.name, selection, self.predictions, reading, shared_rows=shared_rows)
        if self.is_relabelled(selection):
            inform(
                f"{self.name} was scored on these texts before their labels changed, and is scored against today's "
                "labels."
            )
            path = self.runs[0].folder / PREDICTIONS_FILE
            return GivenPredictions(self.name, selection, path, OWN, shared_rows=False)
        if self.model is not None:
            return StoredModels(self.name, selection, [self.model], reading)
        whole = Evaluator(selection)
        on_rows = {run.dir: RunOnRows(run, rows) for run in self.runs if (rows := rows_of_run(run, selection))}
        shares = {folder: len(one.names_for(selection)) / len(whole.gold) for folder, one in on_rows.items()}
        group = (
            self._group(selection, lambda run: run.data["scored"].sha256 == _fingerprint(_as_run(selection, run)))
            or self._group(selection, lambda run: shares.get(run.dir) == 1)
            or self._group(selection, lambda run: shared_rows and run.dir in on_rows)
        )
        if group:
            runs = [on_rows[run.dir] for run in group]
            return StoredRuns(self.name, selection, runs, reading, shared_rows=shared_rows)
        scored = f"No run in {self.name} is on these rows. It has {first_few(_scored_on(self.runs))}."
        if on_rows:
            raise InputError(f"{scored} Ask for those rows, or else {SHARED_ROWS_ADVICE}")
        if self.holds_seeds and selection.setting.is_folded:
            raise InputError(f"{scored} Give that `setting=`.")
        kind = selection.task.kind.name
        group = self._group(selection, lambda run: _has_model(run) and run.kind in (None, kind))
        if not group:
            group = [run for run in self.runs if _has_model(run)]
        if not group:
            raise InputError(
                f"{scored} Ask for those rows, with the run's `target=` or `source=`. It has no stored model to "
                "predict other rows: a run with `folds=` stores one only with `refit=True`. If only labels were "
                f"corrected since the run, give its {PREDICTIONS_FILE}."
            )
        return StoredModels(self.name, selection, [run.folder / MODEL_FOLDER for run in group], reading)

    def _group(self, selection: Selection, is_wanted: Callable[[RunResult], bool]) -> Group:
        """Find the one group that has wanted runs, and keep only those. Several groups are refused."""
        groups = [own for group in self.groups if (own := list(filter(is_wanted, group)))]
        if len(groups) > 1:
            raise InputError(
                f"{self.name} holds runs of several systems, or on several sets of rows: "
                f"{first_few([group[0].folder for group in groups])}. Give the folder of one system's seeds."
            )
        if not groups:
            return []
        used, attempt = {run.seed for run in groups[0]}, attempt_key(groups[0][0])
        others = [run.folder for run in self.runs if attempt_key(run) == attempt and run.seed not in used]
        if others and not selection.setting.is_folded:
            warn(f"Left out {counted(len(others), 'seed')} of {self.name}, run on other rows: {first_few(others)}.")
        return groups[0]


def rows_of_run(run: RunResult, selection: Selection) -> Selection | None:
    """Find the rows that a run was scored on, if they are the selection's but for a limit, or all of its task's."""
    selection = _as_run(selection, run)
    if _fingerprint(selection) == run.data["scored"].sha256:
        return selection
    if run.split == ALL and selection.setting.target is None:
        selection = replace(selection, split=ALL)
    selection = replace(selection, limit=run.limit)
    return selection if _fingerprint(selection) == run.data["scored"].sha256 else None


def _as_run(selection: Selection, run: RunResult) -> Selection:
    return replace(selection, excluded=selection.excluded | frozenset(run.left_out_ids))


@lru_cache(maxsize=8)
def _fingerprint(selection: Selection) -> str | None:
    with suppress(InputError):
        return Evaluator(selection).fingerprint
    return None


def _has_model(run: RunResult) -> bool:
    return (run.folder / MODEL_FOLDER / MODEL_FILE).is_file()


def _scored_on(runs: Sequence[RunResult]) -> list[str]:
    """Say which rows the runs were scored on, in the arguments that would ask for them."""
    found = []
    for run in runs:
        words = run.task
        if run.signature.fold is not None:
            words += f" in the setting {run.setting.name}"
        words += f" with `split={run.split!r}`"
        if run.limit:
            words += f" and `limit={run.limit}`"
        found.append(words)
    return list(dict.fromkeys(found))
