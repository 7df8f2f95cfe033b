"""Training and scoring over a grid of tasks, settings and seeds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dialoglue.errors import InputError, counted, unknown
from dialoglue.examples import Record
from dialoglue.files import StrPath
from dialoglue.models.base import Baseline
from dialoglue.models.outside import OutsideModel, is_outside
from dialoglue.notices import inform
from dialoglue.registry.checking import check_examples, summary_line
from dialoglue.registry.finding import listed, load_task, load_tasks, suites_among
from dialoglue.registry.recipes import Recipe, resolve_recipe
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.execution import run_job
from dialoglue.runs.fitting import Fitter
from dialoglue.runs.job import Job
from dialoglue.runs.shards import own_share
from dialoglue.runs.summary import suite_averages, summarise, transfer_means
from dialoglue.settings import TARGET_VALIDATION, Setting, as_setting, each_target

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
    task, setting = load_task(task), as_setting(setting)
    recipe = resolve_recipe(model, task.kind.name, encoder, options, transfer=setting.is_transfer)
    job = Job(task, recipe, setting, seed, reads_unlabelled=unlabelled)
    job.check()
    return Fitter().fit(job)


def run(
    tasks: TaskLike | Iterable[TaskLike],
    model: Any = "fast",
    *,
    setting: Setting | str | Iterable[Setting | str] = "full",
    seed: int = 0,
    seeds: int = 1,
    source_seed: int | None = None,
    split: str = "test",
    limit: int | None = None,
    unlabelled: bool = False,
    refit: bool = False,
    shard: str | None = None,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    out: StrPath = "runs",
) -> Record:
    """Train, score and store each task in each setting with each seed, skipping finished runs and resuming the others.

    `model` is a recipe's name or file, "module:object", or such an object. Returns what `dialoglue run --json` prints.
    """
    settings = list(map(as_setting, [setting] if isinstance(setting, Setting | str) else setting))
    if split not in SCORED_SPLITS:
        raise unknown("split to score", split, SCORED_SPLITS)
    if seeds < 1:
        raise InputError(f"--seeds is the number of runs and must be 1 or more, not {seeds}.")
    if source_seed is not None and not all(chosen.is_transfer for chosen in settings):
        raise InputError("--source-seed applies only to transfer. Add --target or --source, or leave it out.")
    outside = OutsideModel(model) if is_outside(model) else None
    if outside is not None and (encoder is not None or options):
        raise InputError(f"--encoder and --set change a recipe, and {outside.name} is your own model. Leave them out.")

    names = listed(tasks)
    cells: dict[object, list[Job]] = defaultdict(list)  # The jobs of one cell share a source model.
    for task in load_tasks(names):
        for chosen in dict.fromkeys(each for given in settings for each in each_target(task, given)):
            recipe: Recipe | OutsideModel = outside or resolve_recipe(
                model, task.kind.name, encoder, options, transfer=chosen.is_transfer
            )
            scored = TARGET_VALIDATION if chosen.is_transfer and split == "validation" else split
            for number in range(seed, seed + seeds):
                job = Job(task, recipe, chosen, number, scored, limit, unlabelled, source_seed, refit)
                cells[task, chosen.origin or chosen, number if source_seed is None else source_seed].append(job)
            job.check()  # A mistake in the last task should not wait for the first to train.
    jobs = [job for cell in own_share(list(cells.values()), shard) for job in cell]
    if not jobs:
        inform(f"Shard {shard} has nothing to do, since the grid has {counted(len(cells), 'part')}.")
    for task in dict.fromkeys(job.task for job in jobs):  # Nor should a download that fails.
        _look_over(task, split)

    results: dict[tuple[Task, Setting], list[Record]] = defaultdict(list)
    fitter, is_whole = Fitter(Path(out)), len(jobs) == sum(map(len, cells.values()))
    for job in jobs:
        results[job.task, job.setting].append(run_job(job, Path(out), fitter))
    summary = list(map(summarise, results.values()))
    has_suites = is_whole and len(settings) == 1 and not settings[0].is_transfer
    by_task = {task: runs for (task, _), runs in results.items()}
    return {
        "runs": [result for group in results.values() for result in group],
        "summary": summary,
        "suites": suite_averages(by_task, suites_among(names)) if has_suites else [],
        "transfer": transfer_means(summary) if is_whole else [],
    }


def _look_over(task: Task, split: str) -> None:
    _ = task.schema  # It refuses too many labels.
    if empty := [name for name in ("train", split) if not task.split(name)]:
        raise InputError(
            f"{task.name} has no {empty[0]} rows. A label needs four distinct texts to have one in each split."
        )
    report = check_examples(task, dict.fromkeys(("train", "validation", split)))
    advice = " `dialoglue check` lists them." if report["problems"] else ""
    inform(f"{task.name}: {summary_line(report)} in the data.{advice}")
