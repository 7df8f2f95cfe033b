"""A leaderboard's file from finished runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from dialoglue.data.table_writing import opened_for_text
from dialoglue.models.saved import MODEL_FOLDER
from dialoglue.models.trained import load
from dialoglue.predictions.records import stored_predictions
from dialoglue.predictions.rows import Predictions
from dialoglue.registry.destinations import check_file
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task
from dialoglue.runs.comparability import notes_of, seeds_key
from dialoglue.runs.folder import TEST_PREDICTIONS_FILE, finished_runs
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import mean_leaderboard_score
from dialoglue.runs.training import predictions_of
from dialoglue.scoring.official.dialoglue import FEW_SHOT_RUNS, SUITES, leaderboard_tasks, score_content
from dialoglue.scoring.official.entries import official_entries
from dialoglue.scoring.official.glue import ZIPPED, write_zip
from dialoglue.support.errors import InputError, counted, first_few, unknown
from dialoglue.support.escapes import json_line
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform, warn
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Record

_RUNS_NEEDED = {"full": 1, "few": FEW_SHOT_RUNS}


def write_submission(
    suite: str, runs: StrPath, path: StrPath, *, model: str | None = None, setting: str | None = None
) -> Record:
    """Write a benchmark's submission file from finished runs, taking the lowest seeds.

    Args:
        suite: `dialoglue`, `dialoglue-trade`, `glue` or `superglue`.
        runs: The folder that holds the runs.
        path: The file to write: JSON for DialoGLUE, and a zip file for the others.
        model: Take the runs of this recipe, if there are several.
        setting: Take the runs of `full` or of `few`, if there are both.

    Returns:
        The file's score. GLUE and SuperGLUE hide their test labels, so theirs is on the validation rows.

    Examples:
        >>> dialoglue.write_submission("dialoglue", "runs", "few.json", setting="few")  # doctest: +SKIP
    """
    if suite not in (*SUITES, *ZIPPED):
        raise unknown("suite with a leaderboard file", suite, (*SUITES, *ZIPPED))
    if suite in ZIPPED and Path(path).suffix.lower() != ".zip":
        raise InputError(f"The leaderboard of {suite} takes a zip file. Give a name such as `path='{suite}.zip'`.")
    form = format_of(Path(path), [".zip"] if suite in ZIPPED else [".json", ".json.gz"])
    check_file(Path(path), "submission")
    settings = ["full"] if suite in ZIPPED else list(_RUNS_NEEDED)
    if setting not in (None, *settings):
        raise unknown("setting of the leaderboard", str(setting), settings)
    tasks = load_tasks(suite) if suite in ZIPPED else leaderboard_tasks(suite)
    everything = finished_runs(Path(runs))
    found = _fitting_runs(runs, everything, tasks, model, [setting] if setting else settings)
    _only([result.model for result in found], "model")
    setting = _only([result.setting.name for result in found], "setting")
    needed = _RUNS_NEEDED[setting]
    _check_are_fair([run for task in tasks for run in _by_seed(task, found)[:needed]])
    chosen = {task: _choose(task, found, needed) for task in tasks}
    if suite in ZIPPED:
        return _write_zipped(suite, {task: run for task, (run,) in chosen.items()}, everything, Path(path))
    return _write_json(suite, chosen, setting, Path(path), form)


def _fitting_runs(
    runs: StrPath, everything: Sequence[RunResult], tasks: Sequence[Task], model: str | None, settings: Sequence[str]
) -> list[RunResult]:
    """Keep the runs that predicted a task's whole test set, and refuse if some task has none."""
    names = {task.name for task in tasks}
    found = [
        result
        for result in everything
        if result.task in names
        and ("predicted" in result.data or result.split == "test")
        and result.limit is None
        and result.signature.perturb is None
        and result.setting.name in settings
        and not result.setting.target
        and model in (None, result.model)
    ]
    if missing := [task.name for task in tasks if all(result.task != task.name for result in found)]:
        raise InputError(
            f"{runs} has no run on the whole test set of {', '.join(missing)}, in a setting of the leaderboard. "
            "Run these first, without `split=` or `limit=`."
        )
    return found


def _check_are_fair(runs: Sequence[RunResult]) -> None:
    """Refuse the runs whose predictions had help from the rows that they are scored on."""
    if eased := [run.folder for run in runs if run.normalized is not None]:
        raise InputError(
            "A leaderboard takes predictions as they are, and these were scored with `normalize=True`: "
            f"{first_few(eased)}. Score them again without it."
        )
    if leaking := [run.folder for run in runs if run.signature.left_out or run.signature.leaked]:
        raise InputError(
            "A leaderboard needs a fair prediction of every row, and the encoder or source of these runs had seen "
            f"some test rows: {first_few(leaking)}. Start from an encoder or source that has not."
        )
    tested = [run for run in runs if run.split == "test"]
    if helped := [run.folder for run in tested if run.signature.best_of or run.signature.matched_to_gold]:
        raise InputError(
            f"The test labels chose the options of these runs, or placed their spans: {first_few(helped)}. "
            "Make them again in a new `out=`."
        )


def _write_json(suite: str, chosen: Mapping[Task, Sequence[RunResult]], setting: str, path: Path, form: str) -> Record:
    """Write DialoGLUE's file, once it is known to score what its runs did."""
    lists = {task.name: [_entries(task, result) for result in chosen[task]] for task in chosen}
    content = lists if setting == "few" else {name: entries for name, (entries,) in lists.items()}
    scores = score_content(content)
    for task in chosen:
        _check_against_runs(task, chosen[task], scores["tasks"][task.name])
    if notes := _notes([run for runs in chosen.values() for run in runs]):
        warn(
            f"The file does not show these conditions of its runs, so report them with your score: {', '.join(notes)}."
        )
    with writing(path, "submission") as draft, opened_for_text(draft, form) as file:
        file.write(f"{json_line(content)}\n")
    if form.endswith(".gz"):
        warn(f"DialoGLUE's own scorer reads only plain JSON. Unpack {path} before you submit it.")
    if suite != SUITES[0]:
        inform("This file can be scored here, but the leaderboard takes multiwoz and not multiwoz-trade.")
    return scores


def _write_zipped(suite: str, chosen: Mapping[Task, RunResult], everything: Sequence[RunResult], path: Path) -> Record:
    predictions: dict[Task, Predictions] = {task: run.folder / TEST_PREDICTIONS_FILE for task, run in chosen.items()}
    inference = next(run for run in chosen.values() if run.task == ZIPPED[suite].inference)
    for task in load_tasks(suite, with_diagnostics=True)[len(chosen) :]:
        predictions[task] = _diagnostic_predictions(task, inference, everything)
    with writing(path, "submission") as draft:
        write_zip(suite, predictions, draft)
    scores = {task.name: mean_leaderboard_score(task, [run]) or 0.0 for task, run in chosen.items()}
    notes = _notes(list(chosen.values()))
    return {"suite": suite, "split": "validation", "tasks": scores, "average": fmean(scores.values()), "notes": notes}


def _notes(runs: Sequence[RunResult]) -> list[str]:
    sources = [f"{run.task} from {source}" for run in runs if (source := run.setting.source)]
    return list(dict.fromkeys([*(note for run in runs for note in notes_of([run])), *sources]))


def _diagnostic_predictions(task: Task, inference: RunResult, everything: Sequence[RunResult]) -> Predictions:
    """Predict a diagnostic task with the inference run's model.

    A user's model is not stored, so its predictions have to be.
    """
    if (inference.folder / MODEL_FOLDER).is_dir():
        return predictions_of(load(inference.folder), task.split("test"))
    own = [run for run in everything if (run.task, run.model, run.limit) == (task.name, inference.model, None)]
    if not own:
        raise InputError(
            f"{inference.model} has no stored model to predict {task.name} with. "
            f"Score its predictions for that task with `name={inference.model!r}`."
        )
    return _choose(task, own, 1)[0].folder


def _only(values: Sequence[str], argument: str) -> str:
    if len(set(values)) > 1:
        raise InputError(f"There are runs of {', '.join(sorted(set(values)))}. Choose one with `{argument}=`.")
    return values[0]


def _by_seed(task: Task, found: Sequence[RunResult]) -> list[RunResult]:
    return sorted((run for run in found if run.task == task.name), key=lambda run: run.seed)


def _choose(task: Task, found: Sequence[RunResult], needed: int) -> list[RunResult]:
    """Take the lowest seeds of a task's runs, which must differ in nothing else.

    Taking them by score would be choosing on the test set.
    """
    runs = _by_seed(task, found)
    are_alike = all(seeds_key(run) == seeds_key(runs[0]) and run.recipe == runs[0].recipe for run in runs)
    if not are_alike or len({run.seed for run in runs}) < len(runs):
        raise InputError(
            f"The runs of {task.name} differ in options, data or versions: "
            f"{first_few([run.folder for run in runs])}. Move away those that do not belong in the submission."
        )
    if len(runs) < needed:
        raise InputError(
            f"{task.name} has {counted(len(runs), 'seed')}, and the setting few needs {needed}. Use `seeds={needed}`."
        )
    if len(runs) > needed:
        inform(f"{task.name}: taking seed {', '.join(str(run.seed) for run in runs[:needed])} of {len(runs)} seeds.")
    return runs[:needed]


def _entries(task: Task, result: RunResult) -> list[Any]:
    gold = task.split("test")
    return official_entries(task, gold, stored_predictions(task, gold, result.folder))


def _check_against_runs(task: Task, runs: Sequence[RunResult], written: float) -> None:
    stored = mean_leaderboard_score(task, runs)
    if stored is not None and abs(stored - written) > 1e-6:
        raise InputError(
            f"{task.name} would score {written:.2f} in the file, and scores {stored:.2f} in its runs. They were scored "
            "on other labels, or their predictions have been edited. Make these runs again in a new `out=`."
        )
