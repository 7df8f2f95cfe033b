"""Finished runs as rows of means."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

from dialoglue.registry.names import suites_among
from dialoglue.runs.comparability import Group, data_notes, data_of, earlier_metrics, grouped, seeds_key, training_notes
from dialoglue.runs.folder import finished_runs
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import (
    SuiteAverage,
    Summary,
    TransferMean,
    mean_metrics,
    suite_averages,
    summarise,
    transfer_means,
)
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.model_folders import RESULT_FILE, UNSCORED_FILE
from dialoglue.support.notices import inform
from dialoglue.types import Record

Finished = StrPath | Mapping[str, Any] | RunResult
"""A folder that holds runs at any depth, what `run` returned, or one of its runs."""


class LeaderboardRow(Summary):
    metrics: dict[str, float]
    seconds: float | None
    data: str
    dirs: list[str]


class Leaderboard(Result):
    rows: list[LeaderboardRow]
    suites: list[SuiteAverage]
    transfer: list[TransferMean]


def leaderboard(runs: Finished | Iterable[Finished]) -> Record:
    """Give the mean and spread over seeds of finished runs. A damaged one is left out, with a warning.

    Args:
        runs: A folder that holds runs at any depth, or what `run` returned; or several of these.

    Returns:
        What `dialoglue report` prints as JSON: `rows`, `suites` and `transfer`. A row has the keys of a `summary` row
        of `run`, the means of all `metrics` and of `seconds`, the fingerprint of its `data`, and its `dirs`. A run's
        `seconds` leave out start-up, any control and any refit.

    Examples:
        >>> _ = dialoglue.run("demo-intents", "majority", seeds=2, out="two-seeds")
        >>> dialoglue.leaderboard("two-seeds")["rows"][0]["seeds"]
        [0, 1]
    """
    return leaderboard_of(ranked_groups(runs)).to_json()


def is_returned(given: object) -> bool:
    """Tell whether it is what `run` returned, one of its runs, or a list of those."""
    if isinstance(given, list | tuple):
        return bool(given) and all(map(is_returned, given))
    if isinstance(given, Mapping):
        return {"runs", "summary"} <= given.keys() or {"recipe", "metrics", "dir"} <= given.keys()
    return isinstance(given, RunResult)


def runs_in(given: Finished | Iterable[Finished], *, skip_damaged: bool = False) -> list[RunResult]:
    """List the finished runs in folders, and in what `run` returned."""
    if isinstance(given, RunResult):
        return [given]
    if isinstance(given, str | PathLike):
        folder = Path(given)
        runs = finished_runs(folder, skip_damaged=skip_damaged)
        _say_if_unscored([path.parent for path in sorted(folder.rglob(UNSCORED_FILE))], has_others=bool(runs))
        if not runs and not (skip_damaged and any(folder.rglob(RESULT_FILE))):
            raise InputError(
                f"{folder} holds no finished run. Give the folder that `run` stored its runs in, such as runs."
            )
        return runs
    if isinstance(given, Mapping) and is_returned(given):
        returned = given.get("runs", [given])
        scored = [run for run in returned if run.get("metrics") != {}]
        _say_if_unscored([Path(run["dir"]) for run in returned if run.get("metrics") == {}], has_others=bool(scored))
        return [RunResult.from_json(run, "A run's result is damaged") for run in scored]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f"Expected a folder of runs, or what `run` returned, and not {given!r:.60}.")
    return [run for one in given for run in runs_in(one, skip_damaged=skip_damaged)]


def _say_if_unscored(folders: Sequence[Path], *, has_others: bool) -> None:
    """Name the runs that have a model and no score, and refuse if there are no others."""
    if folders and not has_others:
        raise InputError(
            f"No run has a score, since these models were made from a schema with no rows: {first_few(folders)}. "
            "Give such a folder and some labelled rows to `evaluate` or `compare`, or give the task test rows."
        )
    if folders:
        inform(f"Leaving out the models from a schema, which have no score: {first_few(folders)}.")


def groups_under(given: Finished | Iterable[Finished], *, skip_damaged: bool = False) -> list[Group]:
    """Gather the finished runs that differ only in their seed.

    A seed counts once in a group. If it recurs with another score, that starts another group.
    """
    groups: dict[tuple[str, int], dict[int, RunResult]] = defaultdict(dict)
    for run in runs_in(given, skip_damaged=skip_damaged):
        key, variant = seeds_key(run), 0
        while groups[key, variant].setdefault(run.seed, run).metrics != run.metrics:
            variant += 1
    if not groups:
        raise InputError("No result can be read. Repeat the commands that made them.")
    return [[group[seed] for seed in sorted(group)] for group in groups.values()]


def ranked_groups(runs: Finished | Iterable[Finished]) -> list[Group]:
    """Sort by task and setting, with the best first. Scores of another metric, or of its earlier rules, follow."""
    return sorted(groups_under(runs, skip_damaged=True), key=_place)


def _place(group: Group) -> tuple[object, ...]:
    first, setting = group[0], group[0].setting
    training_rows: float = first.data["train"].rows if "train" in first.data else 0
    if setting.name == "full" and not setting.target:
        training_rows = math.inf
    source = setting.source or "", setting.source_without or ()
    where = first.task, first.split, source, setting.target or "", data_of(first).data
    metric = first.leads_with_intents, earlier_metrics(group), first.main_metric
    return *where, setting.ways or 0, training_rows, metric, -fmean(run.value for run in group)


def leaderboard_of(groups: Sequence[Group]) -> Leaderboard:
    """Make a row of each group, and the means over suites and target domains."""
    rows = list(map(_row, groups))
    _tell_apart([group[0] for group in groups], rows)
    suites = suite_averages(groups, suites_among([]))
    return Leaderboard(rows=rows, suites=suites, transfer=transfer_means(groups, rows))


def _row(group: Group) -> LeaderboardRow:
    first, seconds = group[0], [run.seconds for run in group if run.seconds is not None]
    return LeaderboardRow(
        **dict(summarise(group)),
        metrics=mean_metrics(group),
        seconds=fmean(seconds) if seconds else None,
        data=data_of(first).data[:8],
        dirs=[str(run.dir) for run in group],
    )


def _tell_apart(runs: Sequence[RunResult], rows: Sequence[LeaderboardRow]) -> None:
    """Note whatever differs between rows that would otherwise look comparable. `runs` has one of each row."""
    by_task = grouped(runs, lambda run: (run.task, run.split, run.setting.target))
    for run, row in zip(runs, rows, strict=True):
        others = by_task[run.task, run.split, run.setting.target]
        notes = [*data_notes(run, others, ["data"]), *training_notes(run, others), *_option_notes(run, others)]
        row.notes.extend([note for note in notes if note not in row.notes])
    for twins in grouped(rows, lambda row: (row.task, row.split, row.setting, row.model, *row.notes)).values():
        if len(twins) > 1:
            for row in twins:
                row.notes.append(row.dirs[0])


def _option_notes(run: RunResult, others: Sequence[RunResult]) -> list[str]:
    """Note each option that the same recipe had another value for in the same setting."""
    namesakes = [other.recipe.options for other in others if (other.setting, other.model) == (run.setting, run.model)]
    return [
        f"{key}={value}"
        for key, value in run.recipe.options.items()
        if any(options.get(key, value) != value for options in namesakes)
    ]
