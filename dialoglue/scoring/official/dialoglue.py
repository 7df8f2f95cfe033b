"""Scoring a file for DialoGLUE's leaderboard against our own gold."""

from pathlib import Path
from statistics import fmean
from typing import Any

from dialoglue.kinds.fields import is_strings
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official.entries import official_score
from dialoglue.support.errors import InputError, counted, first_few, located
from dialoglue.support.files import StrPath, read_json
from dialoglue.support.notices import collect_warnings, warn
from dialoglue.types import Record

SUITES = ("dialoglue", "dialoglue-trade")
FEW_SHOT_RUNS = 5
_ENTRY_FORMS = {
    "intent": "a label in quotes",
    "slots": 'a list of spans such as ["time:1-2"]',
    "parse": "[intent, [tags]]",
}
"""In words, for each kind whose list has one entry for each row in order."""


def leaderboard_tasks(suite: str) -> list[Task]:
    """Load the suite's tasks with their pinned rows, whatever release the user has put in their place."""
    tasks = load_tasks(suite)
    for task in tasks:
        task.forget_rows(pinned=True)
    return tasks


def score_submission(path: StrPath) -> Record:
    """Score a file for DialoGLUE's leaderboard against our own gold.

    Args:
        path: The file: full or few-shot, plain or gzipped.

    Returns:
        The scores of the `tasks`, their `average`, and `suite`, `setting` and `warnings`. In a few-shot file, a task
        scores the mean of its five runs.

    Examples:
        >>> dialoglue.score_submission("few.json")["average"]  # doctest: +SKIP
    """
    if Path(path).suffix.lower() == ".zip":
        raise InputError(
            f"{path}: only the servers of GLUE and SuperGLUE can score their zip files. Give DialoGLUE's JSON file."
        )
    content = read_json(Path(path))
    with located(str(path)):
        return score_content(content)


def score_content(content: Any) -> Record:
    if not isinstance(content, dict):
        raise InputError("a submission is a JSON object with a list for each task.")
    suite = "dialoglue-trade" if "multiwoz-trade" in content and "multiwoz" not in content else "dialoglue"
    tasks = leaderboard_tasks(suite)
    if missing := [task.name for task in tasks if not isinstance(content.get(task.name), list)]:
        raise InputError(f"there is no list for {', '.join(missing)}. A submission needs all {len(tasks)} tasks.")
    # The first task's predictions are labels, so a list among them is a whole run.
    few_shot = any(isinstance(prediction, list) for prediction in content[tasks[0].name][:1])
    with collect_warnings() as warnings:
        if extra := sorted(set(content) - {task.name for task in tasks}):
            warn(f"These keys are not tasks of {suite}, and are not scored: {first_few(extra)}.")
        scores = {task.name: _task_score(task, content[task.name], few_shot=few_shot) for task in tasks}
    return {
        "suite": suite,
        "setting": "few" if few_shot else "full",
        "tasks": scores,
        "average": fmean(scores.values()),
        "warnings": list(dict.fromkeys(warnings)),
    }


def _task_score(task: Task, given: list[Any], *, few_shot: bool) -> float:
    if few_shot and (len(given) != FEW_SHOT_RUNS or not all(isinstance(run, list) for run in given)):
        raise InputError(f"{task.name}: a few-shot file has {FEW_SHOT_RUNS} lists for each task, one for each run.")
    gold, scores = task.split("test"), []
    for number, predictions in enumerate(given if few_shot else [given], 1):
        with located(f"{task.name}, run {number}" if few_shot else task.name):
            if task.kind.name in _ENTRY_FORMS:
                _check(predictions, len(gold), task.kind.name)
            scores.append(official_score(task, gold, predictions))
    return fmean(scores)


def _check(predictions: list[Any], rows: int, kind: str) -> None:
    if len(predictions) != rows:
        raise InputError(f"the list has {counted(len(predictions), 'prediction')}, and the test set has {rows:,} rows.")
    for number, prediction in enumerate(predictions, 1):
        if not _is_entry(prediction, kind):
            raise InputError(f"prediction {number} must be {_ENTRY_FORMS[kind]}, not {prediction!r:.60}.")


def _is_entry(entry: Any, kind: str) -> bool:
    if kind == "slots":
        return is_strings(entry)
    if kind == "parse":
        return isinstance(entry, list) and len(entry) == 2 and is_strings(entry[1])
    return isinstance(entry, str)
