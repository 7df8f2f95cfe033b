"""Writing the file for DialoGLUE's leaderboard from finished runs."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from dialoglue.errors import InputError, counted, first_few, unknown
from dialoglue.examples import Record
from dialoglue.files import StrPath, write_json_lines
from dialoglue.notices import inform, warn
from dialoglue.registry.tasks import Task
from dialoglue.runs.store import finished_runs
from dialoglue.scoring.official import leaderboard_metric, official_answers
from dialoglue.scoring.predictions import align
from dialoglue.scoring.submission import FEW_SHOT_RUNS, SUITES, leaderboard_tasks, score_content

_RUNS_NEEDED = {"full": 1, "few": FEW_SHOT_RUNS}


def write_submission(
    suite: str, runs: StrPath, path: StrPath, *, model: str | None = None, setting: str | None = None
) -> Record:
    """Write the file from the test runs under a folder, and return its score. It takes the lowest seeds."""
    if suite not in SUITES:
        raise unknown("suite with a leaderboard file", suite, SUITES)
    if setting not in (None, *_RUNS_NEEDED):
        raise unknown("setting of the leaderboard", str(setting), _RUNS_NEEDED)
    tasks = leaderboard_tasks(suite)
    names = {task.name for task in tasks}
    found = [
        result
        for result in finished_runs(Path(runs))
        if result["task"] in names
        and (result["split"], result["limit"]) == ("test", None)
        and result["setting"]["name"] in ([setting] if setting else _RUNS_NEEDED)
        and not result["setting"].get("target")
        and model in (None, result["model"])
    ]
    if missing := [task.name for task in tasks if all(result["task"] != task.name for result in found)]:
        raise InputError(f"{runs} has no fitting run on the whole test set of {', '.join(missing)}. Run these first.")
    _only([result["model"] for result in found], "--model")
    setting = _only([result["setting"]["name"] for result in found], "--setting")
    chosen = {task.name: _choose(task, found, _RUNS_NEEDED[setting]) for task in tasks}
    lists = {task.name: [_answers(task, result) for result in chosen[task.name]] for task in tasks}
    content = lists if setting == "few" else {name: answers for name, (answers,) in lists.items()}
    scores = score_content(content)
    for task in tasks:
        _check_against_runs(task, chosen[task.name], scores["tasks"][task.name])
    write_json_lines(Path(path), [content])
    if suite != SUITES[0]:
        inform("`score --submission` reads this file, but the leaderboard takes multiwoz and not multiwoz-trade.")
    return scores


def _only(values: Sequence[str], flag: str) -> str:
    if len(set(values)) > 1:
        raise InputError(f"There are runs of {', '.join(sorted(set(values)))}. Choose one with {flag}.")
    return values[0]


def _choose(task: Task, found: Sequence[Record], needed: int) -> list[Record]:
    """By seed and never by score, which would be choosing on the test set."""
    runs = sorted((result for result in found if result["task"] == task.name), key=lambda result: result["seed"])
    if len({result["seed"] for result in runs}) < len(runs) or any(run["recipe"] != runs[0]["recipe"] for run in runs):
        raise InputError(
            f"The runs of {task.name} differ in options, data or versions: {first_few([run['dir'] for run in runs])}. "
            "Move away those that do not belong in the submission."
        )
    if len(runs) < needed:
        raise InputError(f"{task.name} has {counted(len(runs), 'seed')}, and few needs {needed}. Use --seeds {needed}.")
    if len(runs) > needed:
        inform(f"{task.name}: taking seed {', '.join(str(run['seed']) for run in runs[:needed])} of {len(runs)} seeds.")
    return runs[:needed]


def _answers(task: Task, result: Record) -> list[Any]:
    gold = task.split("test")
    return official_answers(task, gold, align(task, gold, Path(result["dir"])))


def _check_against_runs(task: Task, runs: Sequence[Record], written: float) -> None:
    stored = [run["metrics"][leaderboard_metric(task)] for run in runs if leaderboard_metric(task) in run["metrics"]]
    if len(stored) == len(runs) and abs(fmean(stored) - written) > 1e-6:
        warn(
            f"{task.name} scores {written:.2f} in the file and {fmean(stored):.2f} in its runs. "
            "They were scored on other labels, or their predictions have been edited."
        )
