"""From what a caller names to a system, and to the rows that it asks for."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from dialoglue.models.saved import MODEL_FILE, MODEL_FOLDER, SavedModel, find_saved
from dialoglue.models.trained import TrainedModel
from dialoglue.predictions.records import OWN, Reading
from dialoglue.predictions.rows import PREDICTIONS_FILE, Predictions
from dialoglue.registry.names import may_be_widened, widened_for
from dialoglue.registry.tasks import Task
from dialoglue.results.leaderboard import groups_under
from dialoglue.results.systems import SHARED_ROWS_ADVICE, GivenPredictions, PlacedRun, StoredModels, StoredRuns, System
from dialoglue.runs.comparability import Group, attempt_key
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.scoring.other_rows import as_drawn_for, fits
from dialoglue.splits import ALL, Selection
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import read_json_lines
from dialoglue.support.model_folders import RESULT_FILE
from dialoglue.support.notices import inform, silenced, warn

Given = Predictions | TrainedModel


class Side:
    """Just one of `predictions`, `model` and `groups` is filled."""

    def __init__(self, given: Given, role: str) -> None:
        self.name = os.fspath(given) if isinstance(given, str | os.PathLike) else role
        self.predictions: Predictions | None = None
        self.model: Path | TrainedModel | None = None
        self.groups: list[Group] = []
        path = Path(self.name)
        if isinstance(given, TrainedModel):
            self.model = given
        elif not isinstance(given, str | os.PathLike) or not path.is_dir():
            self.predictions = list(given) if isinstance(given, Iterator) else given
        elif (path / RESULT_FILE).exists():
            self.groups = [[RunResult.read(path / RESULT_FILE)]]
        elif (path / MODEL_FILE).exists() or (path / MODEL_FOLDER / MODEL_FILE).exists():
            self.model = find_saved(path)
        elif (path / PREDICTIONS_FILE).exists():
            self.predictions = given
        else:
            self.groups = groups_under([path])

    @property
    def runs(self) -> list[RunResult]:
        return [run for group in self.groups for run in group]

    @property
    def holds_seeds(self) -> bool:
        return bool(self.groups) and not Path(self.name, RESULT_FILE).exists()

    def task_for(self, task: Task) -> Task:
        """As the kind of its models, if the data has no card and may be read so."""
        if not may_be_widened(task) or any(run.kind in (None, task.kind.name) for run in self.runs):
            return task
        model = self.model or next((run.folder / MODEL_FOLDER for run in self.runs if _has_model(run)), None)
        if model is None:
            return task
        return widened_for(task, (SavedModel.read(model) if isinstance(model, Path) else model).schema)

    def is_relabelled(self, selection: Selection) -> bool:
        """Whether it is one run on these very texts, of which some labels have been corrected since."""
        if len(self.runs) != 1 or _rows_of(run := self.runs[0], selection) or run.rows != len(selection.chosen):
            return False
        if not (path := run.folder / PREDICTIONS_FILE).is_file():
            return False
        texts = Counter(record.get("text") for _, record in read_json_lines(path))
        return texts == Counter(row.text for row in selection.chosen) and fits(selection, path, OWN)

    def system(self, selection: Selection, reading: Reading, *, shared_rows: bool) -> System:
        """A run is judged by its stored predictions if they are for these rows, and else by its model."""
        if self.predictions is not None:
            return GivenPredictions(self.name, selection, self.predictions, reading, shared_rows=shared_rows)
        if self.is_relabelled(selection):
            inform(f"{self.name} predicted these texts under other labels, and is judged by today's.")
            path = self.runs[0].folder / PREDICTIONS_FILE
            return GivenPredictions(self.name, selection, path, OWN, shared_rows=False)
        if self.model is not None:
            return StoredModels(self.name, selection, [self.model], reading)
        whole = Evaluator(selection)
        placed = {run.dir: PlacedRun(run, rows) for run in self.runs if (rows := _rows_of(run, selection))}
        shares = {folder: len(one.names_for(selection)) / len(whole.gold) for folder, one in placed.items()}
        group = (
            self._group(selection, lambda run: run.data["scored"].sha256 == _fingerprint(_as_run(selection, run)))
            or self._group(selection, lambda run: shares.get(run.dir) == 1)
            or self._group(selection, lambda run: shared_rows and run.dir in placed)
        )
        if group:
            runs = [placed[run.dir] for run in group]
            return StoredRuns(self.name, selection, runs, reading, shared_rows=shared_rows)
        scored = f"No run in {self.name} is on these rows. It has {first_few(_scored_on(self.runs))}. Give that"
        if placed:
            raise InputError(f"{scored}, or else {SHARED_ROWS_ADVICE}")
        if self.holds_seeds and selection.setting.is_folded:
            raise InputError(f"{scored} `setting=`.")
        kind = selection.task.kind.name
        group = self._group(selection, lambda run: _has_model(run) and run.kind in (None, kind))
        if not (group := group or [run for run in self.runs if _has_model(run)]):
            raise InputError(
                f"{scored}, with its `target=` or `source=`. It has no stored model to predict other rows than those: "
                f"a run with `folds=` stores one only with `refit=True`. If only labels were corrected since, name "
                f"its {PREDICTIONS_FILE}."
            )
        return StoredModels(self.name, selection, [run.folder / MODEL_FOLDER for run in group], reading)

    def _group(self, selection: Selection, is_wanted: Callable[[RunResult], bool]) -> Group:
        groups = [own for group in self.groups if (own := list(filter(is_wanted, group)))]
        if len(groups) > 1:
            raise InputError(
                f"{self.name} holds runs of several systems, or on several sets of rows: "
                f"{first_few([str(group[0].dir) for group in groups])}. Give a folder with the seeds of one."
            )
        if not groups:
            return []
        used, attempt = {run.seed for run in groups[0]}, attempt_key(groups[0][0])
        others = [str(run.dir) for run in self.runs if attempt_key(run) == attempt and run.seed not in used]
        if others and not selection.setting.is_folded:
            warn(f"Left out {counted(len(others), 'seed')} of {self.name}, run on other rows: {first_few(others)}.")
        return groups[0]


def rows_asked_for(selection: Selection, sides: Sequence[Side], reading: Reading, *, any_split: bool) -> Selection:
    """With `any_split`, all rows are taken if a side was cross-validated on them and the other can follow."""
    if any_split and selection.setting.target is None and any(run.fold_count for one in sides for run in one.runs):
        every = replace(selection, split=ALL)
        has_all = [
            side.is_relabelled(every) or any(run.split == ALL and _rows_of(run, every) for run in side.runs)
            for side in sides
        ]
        others = [side for side, has in zip(sides, has_all, strict=True) if not has]
        if any(has_all) and not any(_is_tied_to(selection, side, reading) for side in others):
            inform(f"A run with `folds=` has predicted every row, so this compares on `split={ALL!r}`.")
            return every
    for side in sides:
        own = [run.folder for run in side.runs if run.seed == selection.seed] if side.groups else [side.predictions]
        if own and own[0] is not None:
            own_reading = replace(reading, prediction_column=None) if side.groups else reading
            return replace(as_drawn_for(selection, own[0], own_reading), excluded=selection.excluded)
    return selection


def _is_tied_to(selection: Selection, side: Side, reading: Reading) -> bool:
    """Whether it has predictions for these rows, and not for all."""
    if side.predictions is None:
        return any(_rows_of(run, selection) for run in side.runs)
    return not fits(replace(selection, split=ALL), side.predictions, reading)


def _rows_of(run: RunResult, selection: Selection) -> Selection | None:
    """The rows that the run was scored on, if they are the selection's but for a limit, or all of its task's."""
    selection = _as_run(selection, run)
    if _fingerprint(selection) == run.data["scored"].sha256:
        return selection
    if run.split == ALL and selection.setting.target is None:
        selection = replace(selection, split=ALL)
    # In version 0.1.0, each seed drew its own rows.
    draws = (replace(selection, limit=run.limit, limit_seed=seed) for seed in (0, run.seed if run.limit else 0))
    return next((draw for draw in draws if _fingerprint(draw) == run.data["scored"].sha256), None)


def _as_run(selection: Selection, run: RunResult) -> Selection:
    return replace(selection, excluded=selection.excluded | frozenset(run.left_out_ids))


@lru_cache(maxsize=8)
def _fingerprint(selection: Selection) -> str | None:
    with silenced(), suppress(InputError):
        return Evaluator(selection).fingerprint
    return None


def _has_model(run: RunResult) -> bool:
    return (run.folder / MODEL_FOLDER / MODEL_FILE).is_file()


def _scored_on(runs: Sequence[RunResult]) -> list[str]:
    def in_words(run: RunResult) -> str:
        setting = f" in the setting {run.setting.name}" * (run.signature.fold is not None)
        return f"{run.task}{setting} with `split={run.split!r}`" + f" and `limit={run.limit}`" * bool(run.limit)

    return list(dict.fromkeys(map(in_words, runs)))
