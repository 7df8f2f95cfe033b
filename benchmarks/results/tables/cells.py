"""Stored runs in groups, and the cells that several tables make of a group."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

from benchmarks.results.stored import StoredResult, result_files, setting_of
from benchmarks.speed.racing import spread
from dialoglue.registry.tasks import Task
from dialoglue.runs.summary import mean_leaderboard_score

PAPER_RECIPES = ("bert", "bert-pre", "bert-multi", "bert-pre-multi")
RECIPES = ("majority", "tfidf", "probe", *PAPER_RECIPES, "bert-example", "fast", "strong")
_MOST_OTHER_WORK = 0.1
"""In cores. The time of a run that shared the machine with more is only an upper bound, as is its CPU time."""
_USUAL_MACHINE = "AMD EPYC, 2 cores"
"""A time from any other, or from one that trains in fp32, is marked."""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in (self.header, ["---"] * len(self.header), *self.rows))


@cache
def all_results() -> list[StoredResult]:
    return list(map(StoredResult.read, result_files()))


def grouped() -> dict[tuple[str, str, str], list[StoredResult]]:
    groups = defaultdict(list)
    for result in all_results():
        if not result.multitask:
            task, setting = result.task, setting_of(result)
            groups[task, str(setting), recipe_cell([result]) if setting.is_folded else result.model].append(result)
    if mixed := [key for key, runs in groups.items() if len({recipe_cell([run]) for run in runs}) > 1]:
        raise ValueError(f"These results differ in their options, and have no mean: {mixed}")
    return groups


def recipe_cell(results: Sequence[StoredResult]) -> str:
    return f"`{' --set '.join([results[0].model, *results[0].changes])}`"


def metric_cell(results: Sequence[StoredResult], name: str) -> str:
    return spread([result.metrics[name] for result in results]) if name in results[0].metrics else ""


def mean_gain(results: Sequence[StoredResult], plain: Sequence[StoredResult], name: str) -> float:
    """Average the gain over the seeds that both have."""
    before = {run.seed: run.metrics[name] for run in plain}
    return fmean(run.metrics[name] - before[run.seed] for run in results if run.seed in before)


def time_cell(results: Sequence[StoredResult]) -> str:
    measured = [result.measured for result in results]
    alone = [run.wall_seconds for run in measured if run.other_cores_busy <= _MOST_OTHER_WORK]
    bounds = [min(run.wall_seconds, run.cpu_seconds or run.wall_seconds) for run in measured]
    seconds = fmean(alone or bounds)
    shown = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min"
    is_usual = all(
        one.measured.machine == _USUAL_MACHINE and one.training.get("precision") != "fp32" for one in results
    )
    return ("" if alone else "≤ ") + shown + ("" if is_usual else " †")


def memory_cell(results: Sequence[StoredResult]) -> str:
    return f"{max(result.measured.peak_gb for result in results):.1f} GB"


def official_score(task: Task, results: Sequence[StoredResult]) -> float:
    if (score := mean_leaderboard_score(task, results)) is None:
        raise ValueError(f"A result of {task.name} lacks its official metric.")
    return score
