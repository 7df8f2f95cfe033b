"""Means over seeds, over domains, and over the tasks of a suite."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean, stdev

from dialoglue.registry.tasks import Task
from dialoglue.runs.groups import Group, notes_of
from dialoglue.runs.result import RunResult
from dialoglue.scoring.official.entries import leaderboard_score
from dialoglue.splits import DescribedSetting
from dialoglue.support.documents import Result


class Mean(Result):
    optional_keys = ("floor", "target_only")

    task: str
    model: str
    setting: DescribedSetting
    split: str
    main_metric: str
    mean: float
    floor: float | None = None
    target_only: float | None = None
    """This and the trivial baseline's `floor` are the controls of a transfer."""
    notes: list[str]


class Summary(Mean):
    """Over seeds."""

    seeds: list[int]
    std: float | None


class TransferMean(Mean):
    """Over target domains, unweighted."""

    targets: list[str]


class SuiteAverage(Result):
    suite: str
    model: str
    split: str
    setting: DescribedSetting
    tasks: dict[str, float]
    average: float
    notes: list[str]


def controls_of(results: Group) -> list[float]:
    """Each run's score without the source, if it is a transfer."""
    return [run.target_only.metrics[run.main_metric] for run in results if run.target_only]


def summarise(results: Group) -> Summary:
    first, values = results[0], [result.value for result in results]
    controls = controls_of(results)
    return Summary(
        task=first.task,
        model=first.model,
        setting=first.setting,
        split=first.split,
        seeds=[result.seed for result in results],
        main_metric=first.main_metric,
        mean=fmean(values),
        std=stdev(values) if len(values) > 1 else None,
        floor=fmean(result.floor or 0 for result in results) if controls else None,
        target_only=fmean(controls) if controls else None,
        notes=notes_of(results),
    )


def transfer_means(summary: Sequence[Summary]) -> list[TransferMean]:
    """For each budget that has several target domains."""
    groups = defaultdict(list)
    for row in summary:
        if row.setting.target is not None and row.target_only is not None:
            budget = row.setting.model_copy(update={"target": None})
            groups[budget, row.task, row.model, row.split, tuple(row.notes)].append(row)
    return [
        TransferMean(
            task=task,
            model=model,
            setting=budget,
            split=split,
            main_metric=rows[0].main_metric,
            targets=[str(row.setting.target) for row in rows],
            mean=fmean(row.mean for row in rows),
            floor=fmean(row.floor or 0 for row in rows),
            target_only=fmean(row.target_only or 0 for row in rows),
            notes=list(notes),
        )
        for (budget, task, model, split, notes), rows in groups.items()
        if len(rows) > 1
    ]


def suite_averages(groups: Sequence[Group], suites: Mapping[str, Sequence[Task]]) -> list[SuiteAverage]:
    """The unweighted mean of the official scores, for each system with exactly one group on each of a suite's tasks."""
    systems: dict[Hashable, dict[tuple[str, bool], list[Group]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        first = group[0]
        if not first.setting.target and not first.setting.source:
            marks = tuple(first.signature.parts(["limit", "extra_text", "multitask", "folds"]))
            encoder, setting = first.recipe.options.get("encoder"), first.setting.model_copy(update={"unit": None})
            systems[first.model, first.split, setting, str(encoder), marks][first.task, first.registered].append(group)
    return [
        average
        for suite, tasks in suites.items()
        for by_task in systems.values()
        if (average := _average(suite, {task: by_task[task.name, task.is_shipped] for task in tasks}))
    ]


def _average(suite: str, found: Mapping[Task, Sequence[Group]]) -> SuiteAverage | None:
    if any(len(groups) != 1 for groups in found.values()):
        return None
    runs = {task: group for task, (group,) in found.items()}
    given = {task.name: mean_leaderboard_score(task, group) for task, group in runs.items()}
    scores = {name: score for name, score in given.items() if score is not None}
    if len(scores) < len(given):
        return None
    first = next(iter(runs.values()))[0]
    return SuiteAverage(
        suite=suite,
        model=first.model,
        split=first.split,
        setting=first.setting,
        tasks=scores,
        average=fmean(scores.values()),
        notes=list(dict.fromkeys(note for group in runs.values() for note in notes_of(group))),
    )


def mean_leaderboard_score(task: Task, runs: Sequence[RunResult]) -> float | None:
    scores = [score for run in runs if (score := leaderboard_score(task, run.metrics)) is not None]
    return fmean(scores) if len(scores) == len(runs) else None
