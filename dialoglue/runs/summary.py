"""Means over seeds, and over the tasks of a suite."""

import statistics
from collections.abc import Mapping, Sequence

from dialoglue.examples import Record
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official import leaderboard_metric


def summarise(results: Sequence[Record]) -> Record:
    first = results[0]
    values = [result["metrics"][first["main_metric"]] for result in results]
    return {
        **{key: first[key] for key in ("task", "model", "setting")},
        "seeds": [result["seed"] for result in results],
        "main_metric": first["main_metric"],
        "mean": statistics.fmean(values),
        "std": statistics.stdev(values) if len(values) > 1 else None,
    }


def suite_averages(results: Mapping[Task, Sequence[Record]], suites: Mapping[str, Sequence[Task]]) -> list[Record]:
    """The unweighted mean of the official scores, for each suite that has one for every task."""
    scores = {
        task.sources.card_path.resolve(): statistics.fmean(run["metrics"][leaderboard_metric(task)] for run in runs)
        for task, runs in results.items()
        if all(leaderboard_metric(task) in run["metrics"] for run in runs)
    }
    averages = []
    for suite, tasks in suites.items():
        if all(task.sources.card_path.resolve() in scores for task in tasks):
            parts = {task.name: scores[task.sources.card_path.resolve()] for task in tasks}
            averages.append({"suite": suite, "tasks": parts, "average": statistics.fmean(parts.values())})
    return averages
