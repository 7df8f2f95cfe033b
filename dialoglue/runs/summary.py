"""Means over seeds, over domains, and over the tasks of a suite."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dialoglue.examples import Record
from dialoglue.files import digest
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official import leaderboard_metric


def summarise(results: Sequence[Record]) -> Record:
    first = results[0]
    metric = first["main_metric"]
    values = [result["metrics"][metric] for result in results]
    controls = {}
    if "target_only" in first:
        controls = {
            "floor": statistics.fmean(result["floor"] for result in results),
            "target_only": statistics.fmean(result["target_only"]["metrics"][metric] for result in results),
        }
    return {
        **{key: first[key] for key in ("task", "model", "setting")},
        "seeds": [result["seed"] for result in results],
        "main_metric": first["main_metric"],
        "mean": statistics.fmean(values),
        "std": statistics.stdev(values) if len(values) > 1 else None,
        **controls,
    }


def transfer_means(summary: Sequence[Record]) -> list[Record]:
    """For each budget, the unweighted mean over its target domains, if there are several."""
    groups = defaultdict(list)
    for row in summary:
        if row["setting"]["target"] is not None and "target_only" in row:
            alike = [row.get(key) for key in ("task", "model", "split", "notes")]
            groups[digest([alike, row["setting"] | {"target": None}])].append(row)
    return [
        {
            **{key: rows[0][key] for key in ("task", "model", "split", "main_metric", "notes") if key in rows[0]},
            "setting": rows[0]["setting"] | {"target": None},
            "targets": [row["setting"]["target"] for row in rows],
            **{key: statistics.fmean(row[key] for row in rows) for key in ("mean", "floor", "target_only")},
        }
        for rows in groups.values()
        if len(rows) > 1
    ]


def suite_averages(results: Mapping[Task, Sequence[Record]], suites: Mapping[str, Sequence[Task]]) -> list[Record]:
    """The unweighted mean of the official scores, for each suite that has one for every task."""
    scores = {
        task.location: statistics.fmean(run["metrics"][leaderboard_metric(task)] for run in runs)
        for task, runs in results.items()
        if all(leaderboard_metric(task) in run["metrics"] for run in runs)
    }
    averages = []
    for suite, tasks in suites.items():
        if all(task.location in scores for task in tasks):
            parts = {task.name: scores[task.location] for task in tasks}
            averages.append({"suite": suite, "tasks": parts, "average": statistics.fmean(parts.values())})
    return averages
