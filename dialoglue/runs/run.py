"""Training and scoring over a grid of tasks and seeds."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from dialoglue import processes
from dialoglue.errors import InputError, counted, unknown
from dialoglue.examples import Record
from dialoglue.files import StrPath
from dialoglue.models.base import Baseline
from dialoglue.notices import collect_warnings, inform, warn
from dialoglue.registry.recipes import resolve_recipe
from dialoglue.registry.tasks import Task, TaskLike, listed, load_task, load_tasks, suites_among
from dialoglue.runs.job import Job
from dialoglue.runs.shards import own_share
from dialoglue.runs.store import RESULT_FORMAT, RunFolder, claim
from dialoglue.runs.summary import suite_averages, summarise
from dialoglue.scoring.score import score
from dialoglue.settings import Setting, as_setting, check_setting

SCORED_SPLITS = ("test", "validation")


def fit(
    task: TaskLike,
    model: StrPath = "fast",
    *,
    setting: Setting | str = "full",
    seed: int = 0,
    unlabelled: bool = False,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
) -> Baseline:
    """Train a recipe in memory and return the model. `options` overrides the recipe's keys, as `--set` does."""
    task = load_task(task)
    recipe = resolve_recipe(model, task.kind.name, encoder, options)
    return Job(task, recipe, as_setting(setting), seed, reads_unlabelled=unlabelled).fit()


def run(
    tasks: TaskLike | Iterable[TaskLike],
    model: StrPath = "fast",
    *,
    setting: Setting | str = "full",
    seed: int = 0,
    seeds: int = 1,
    split: str = "test",
    limit: int | None = None,
    unlabelled: bool = False,
    shard: str | None = None,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    out: StrPath = "runs",
) -> Record:
    """Train, score and store each task with each seed, skipping finished runs and resuming interrupted ones.

    Returns what `dialoglue run --json` prints.
    """
    setting = as_setting(setting)
    if split not in SCORED_SPLITS:
        raise unknown("split to score", split, SCORED_SPLITS)
    if seeds < 1:
        raise InputError(f"--seeds is the number of runs and must be 1 or more, not {seeds}.")
    names, grid = listed(tasks), []
    for task in load_tasks(names):  # A mistake in the last task should not wait for the first to train.
        check_setting(task, setting)
        recipe = resolve_recipe(model, task.kind.name, encoder, options)
        grid += [Job(task, recipe, setting, number, split, limit, unlabelled) for number in range(seed, seed + seeds)]
    jobs = own_share(grid, shard)
    if not jobs:
        inform(f"Shard {shard} has nothing to do, since the grid has {counted(len(grid), 'run')}.")
    for job in jobs:  # Nor should a download that fails.
        job.task.split("train")
    results: dict[Task, list[Record]] = {}
    for job in jobs:
        results.setdefault(job.task, []).append(_run_job(job, Path(out)))
    return {
        "runs": [result for group in results.values() for result in group],
        "summary": list(map(summarise, results.values())),
        "suites": suite_averages(results, suites_among(names)) if len(jobs) == len(grid) else [],
    }


def _run_job(job: Job, out: Path) -> Record:
    title = f"{job.task.name}, {job.recipe.name}, {job.setting}, seed {job.seed}"
    with collect_warnings() as warnings, claim(out, job) as folder:
        result = folder.result()
        if result is None:
            inform(f"{title}: training on {counted(len(job.train), 'row')}.")
            result = _execute(job, folder, warnings)
        else:
            inform(f"{title}: already finished.")
            result = processes.from_main(partial(_with_official_metric, job, folder, result))
            for message in result["warnings"]:
                if message not in warnings:
                    warn(message)
    return result | {"dir": str(folder.path)}


def _execute(job: Job, folder: RunFolder, warnings: list[str]) -> Record:
    started = time.monotonic()
    folder.begin()
    model = job.fit(folder.scratch)
    with processes.in_step():
        predictions = model.predict([row.without_answers() for row in job.scored])
    scores = score(job.task, predictions, split=job.split, setting=job.setting, seed=job.seed, limit=job.limit)
    folder.store_outputs(model, predictions)
    result = {
        "format": RESULT_FORMAT,
        **scores,
        "signature": f"{scores['signature']}|{job.signature}",
        "warnings": list(dict.fromkeys(warnings)),
        "seconds": round(time.monotonic() - started + model.training.get("resumed_seconds", 0), 1),
        **job.identity,
        "training": model.training,
    }
    folder.finish(result)
    return result


def _with_official_metric(job: Job, folder: RunFolder, result: Record) -> Record:
    """Score again a run that finished while BERT's vocabulary could not be had."""
    official = job.task.card.official
    if official is None or official.metric in result["metrics"]:
        return result
    scores = score(job.task, folder.path, split=job.split, setting=job.setting, seed=job.seed, limit=job.limit)
    earlier = [message for message in result["warnings"] if not message.startswith(official.metric)]
    result = result | {"metrics": scores["metrics"], "warnings": list(dict.fromkeys(earlier + scores["warnings"]))}
    folder.finish(result)
    return result
