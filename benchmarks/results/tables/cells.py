"""Stored runs in groups, and the cells that several tables make of a group."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

from benchmarks.results.stored import StoredResult, result_files, setting_of
from benchmarks.speed.racing import spread

Runs = Sequence[StoredResult]
_MOST_OTHER_WORK = 0.1
"""In cores. The time of a run that shared the machine with more is only an upper bound, as is its CPU time."""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in (self.header, ["---"] * len(self.header), *self.rows))


@cache
def all_results() -> list[StoredResult]:
    return list(map(StoredResult.read, result_files()))


@cache
def grouped() -> dict[tuple[str, str, str], list[StoredResult]]:
    """Gather the seeds of each task, setting and recipe. The tables show default options only."""
    groups = defaultdict(list)
    for result in all_results():
        if result.changes or result.multitask:
            raise ValueError(f"The tables have no place for a result with changed options: {result.signature}")
        groups[result.task, str(setting_of(result)), result.model].append(result)
    return dict(groups)


def code(name: str) -> str:
    return f"`{name}`"


def metric_cell(runs: Runs, name: str) -> str:
    return spread([run.metrics[name] for run in runs])


def seconds_alone(runs: Runs) -> list[float]:
    """Give the wall times of the runs that had the machine to themselves, and used more than one core."""
    alone = (run.measured for run in runs if run.measured.other_cores_busy <= _MOST_OTHER_WORK)
    return [cost.wall_seconds for cost in alone if cost.cpu_seconds > cost.wall_seconds]


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def time_cell(runs: Runs) -> str:
    if alone := seconds_alone(runs):
        return duration(fmean(alone))
    return "≤ " + duration(fmean(min(run.measured.wall_seconds, run.measured.cpu_seconds) for run in runs))


def score_and_time(runs: Runs, metric: str) -> str:
    return f"{metric_cell(runs, metric)} in {time_cell(runs)}"
