"""Means over seeds, over domains, and over the tasks of a suite."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean, stdev

from dialoglue.kinds import KINDS
from dialoglue.metrics.intervals import interval_of_mean
from dialoglue.registry.tasks import Task
from dialoglue.runs.comparability import Group, average_key, data_of, grouped, notes_of
from dialoglue.runs.result import RunResult
from dialoglue.runs.stored_tests import control_test
from dialoglue.scoring.official.entries import leaderboard_score
from dialoglue.scoring.score import Interval
from dialoglue.splits import DescribedSetting
from dialoglue.support.documents import Result


class Mean(Result):
    optional_keys = ("floor", "target_only", "source_used", "gain", "gain_interval", "interval")

    task: str
    model: str
    setting: DescribedSetting
    split: str
    main_metric: str
    mean: float
    floor: float | None = None
    target_only: float | None = None
    """This and the trivial baseline's `floor` are the controls of a transfer."""
    source_used: bool | None = None
    gain: float | None = None
    """The mean less `target_only`, if the source was used."""
    gain_interval: Interval | None = None
    notes: list[str]


class Summary(Mean):
    """Over seeds."""

    seeds: list[int]
    std: float | None
    interval: Interval | None = None
    """Over the episodes of all the seeds, if they have any."""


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


def mean_metrics(group: Group) -> dict[str, float]:
    """Average each metric that all the runs have."""
    shared = [name for name in group[0].metrics if all(name in run.metrics for run in group)]
    return {name: fmean(run.metrics[name] for run in group) for name in shared}


def controls_of(group: Group) -> list[float]:
    """List each run's score without the source, if it is a transfer."""
    return [run.target_only.metrics[run.main_metric] for run in group if run.target_only]


def has_trained_control(run: RunResult) -> bool:
    """Tell whether a run has a control other than the trivial baseline, which most models are at zero shots."""
    if run.target_only is None:
        return False
    return run.setting.shots != 0 or run.target_only.steps is not None


def mean_interval(intervals: Sequence[Interval]) -> Interval:
    """Average the limits, which holds for the mean even where the intervals come from the same rows."""
    return fmean(low for low, _ in intervals), fmean(high for _, high in intervals)


def _gain_interval(group: Group) -> Interval | None:
    """Give the paired interval of the seeds' mean gain. Without their folders, average their own intervals."""
    own = [run.target_only.gain_interval for run in group if run.target_only and run.target_only.gain_interval]
    if len(own) == len(group) == 1:
        return own[0]
    if test := control_test(group):
        return test.reversed().interval
    return mean_interval(own) if len(own) == len(group) else None


def summarise(results: Group) -> Summary:
    """Give the mean and spread of a group's seeds, with its controls and notes."""
    first, values = results[0], [result.value for result in results]
    controls = controls_of(results)
    is_used = any(run.target_only and run.target_only.source_used for run in results)
    episodes = [score for run in results if run.episodes for score in run.episodes.scores[run.main_metric]]
    return Summary(
        task=first.task,
        model=first.model,
        setting=first.setting,
        split=first.split,
        seeds=[result.seed for result in results],
        main_metric=first.main_metric,
        mean=fmean(values),
        std=stdev(values) if len(values) > 1 else None,
        interval=interval_of_mean(episodes) if episodes else None,
        floor=fmean(result.floor or 0 for result in results) if controls else None,
        target_only=fmean(controls) if controls else None,
        source_used=is_used if controls else None,
        gain=fmean(values) - fmean(controls) if is_used else None,
        gain_interval=_gain_interval(results) if is_used else None,
        notes=notes_of(results),
    )


def transfer_means(groups: Sequence[Group], summaries: Sequence[Summary]) -> list[TransferMean]:
    """Average over target domains, for each model and budget that has several, each once and with the same notes.

    `summaries` has one for each group.
    """
    alike: dict[Hashable, list[tuple[RunResult, Summary]]] = defaultdict(list)
    for group, row in zip(groups, summaries, strict=True):
        if row.setting.target is not None and row.target_only is not None:
            alike[average_key(group[0]), row.task, row.main_metric, tuple(row.notes)].append((group[0], row))
    means = []
    for members in alike.values():
        runs, rows = zip(*members, strict=True)
        if len({row.setting.target for row in rows}) == len(rows) > 1:
            means.append(mean_over_targets(runs, rows))
    return means


def mean_over_targets(runs: Sequence[RunResult], rows: Sequence[Summary]) -> TransferMean:
    """Average the targets' summaries. `runs` has one of each target."""
    first, is_used = rows[0], any(row.source_used for row in rows)
    return TransferMean(
        task=first.task,
        model=first.model,
        setting=first.setting.model_copy(update={"target": None}),
        split=first.split,
        main_metric=first.main_metric,
        targets=[str(row.setting.target) for row in rows],
        mean=fmean(row.mean for row in rows),
        floor=fmean(row.floor or 0 for row in rows),
        target_only=fmean(row.target_only or 0 for row in rows),
        source_used=is_used,
        gain=fmean(row.gain or 0 for row in rows) if is_used else None,
        gain_interval=_interval_over_targets(runs, rows),
        notes=list(first.notes),
    )


def _interval_over_targets(runs: Sequence[RunResult], rows: Sequence[Summary]) -> Interval | None:
    """Give the interval of the targets' mean gain, in which their luck partly cancels.

    It may not where they share a source, as languages do, or where a dialogue may belong to several.
    """
    intervals = [row.gain_interval for row in rows if row.gain_interval]
    if len(intervals) < len(rows):
        return None
    kind = runs[0].kind
    if kind is None or KINDS[kind].dialogues or len({data_of(run).source for run in runs}) < len(runs):
        return mean_interval(intervals)
    gains = [row.gain or 0 for row in rows]
    below, above = (math.dist(gains, limits) / len(rows) for limits in zip(*intervals, strict=True))
    return fmean(gains) - below, fmean(gains) + above


def suite_averages(groups: Sequence[Group], suites: Mapping[str, Sequence[Task]]) -> list[SuiteAverage]:
    """Average the official scores, unweighted, for each model with exactly one group on each of a suite's tasks."""
    plain = [group for group in groups if not group[0].setting.target and not group[0].setting.source]
    models = grouped(plain, lambda group: average_key(group[0]))
    averages = []
    for suite, tasks in suites.items():
        for members in models.values():
            by_task = grouped(members, lambda group: (group[0].task, group[0].registered))
            found = {task: by_task.get((task.name, task.is_shipped), []) for task in tasks}
            if average := _average(suite, found):
                averages.append(average)
    return averages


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
    """Average the score that the task's leaderboard ranks by, if all the runs have it."""
    scores = [score for run in runs if (score := leaderboard_score(task, run.metrics)) is not None]
    return fmean(scores) if len(scores) == len(runs) else None
