"""Finished runs as rows of means."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from os import PathLike
from statistics import fmean

from dialoglue.registry.names import suites_among
from dialoglue.runs.groups import Group, data_of, earlier_metrics, groups_under, mean_metrics
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import SuiteAverage, Summary, TransferMean, suite_averages, summarise, transfer_means
from dialoglue.support.documents import Result
from dialoglue.support.files import StrPath
from dialoglue.types import Record


class LeaderboardRow(Summary):
    metrics: dict[str, float]
    seconds: float | None
    data: str
    dirs: list[str]


class Leaderboard(Result):
    rows: list[LeaderboardRow]
    suites: list[SuiteAverage]
    transfer: list[TransferMean]


def leaderboard(runs: StrPath | Iterable[StrPath]) -> Record:
    """The mean and spread over seeds of finished runs. A damaged one is left out, with a warning.

    Args:
        runs: One folder or several, which hold runs at any depth.

    Returns:
        What `dialoglue report` prints as JSON: `rows`, `suites` and `transfer`.

    Examples:
        >>> _ = dialoglue.run("demo-intents", "majority", seeds=2, out="two-seeds")
        >>> dialoglue.leaderboard("two-seeds")["rows"][0]["seeds"]
        [0, 1]
    """
    return leaderboard_of(ranked_groups(runs)).to_json()


def ranked_groups(runs: StrPath | Iterable[StrPath]) -> list[Group]:
    """Sort by task and setting, with the best first. Scores of another metric, or of its earlier rules, follow."""

    def place(group: Group) -> tuple[object, ...]:
        first, setting = group[0], group[0].setting
        trained = first.data["train"].rows if "train" in first.data else 0
        rows = trained if setting.name != "full" or setting.target else math.inf
        source = setting.source or "", setting.source_without or ()
        where = first.task, first.split, source, setting.target or "", data_of(first).data
        metric = first.leads_with_intents, earlier_metrics(group), first.main_metric
        return *where, rows, metric, -summarise(group).mean

    return sorted(groups_under([runs] if isinstance(runs, str | PathLike) else runs, skip_damaged=True), key=place)


def leaderboard_of(groups: Sequence[Group]) -> Leaderboard:
    rows = list(map(_row, groups))
    _tell_apart(groups, rows)
    return Leaderboard(rows=rows, suites=suite_averages(groups, suites_among([])), transfer=transfer_means(rows))


def _row(group: Group) -> LeaderboardRow:
    first, seconds = group[0], [run.seconds for run in group if run.seconds is not None]
    return LeaderboardRow(
        **dict(summarise(group)),
        metrics=mean_metrics(group),
        seconds=fmean(seconds) if seconds else None,
        data=data_of(first).data[:8],
        dirs=[str(run.dir) for run in group],
    )


def _tell_apart(groups: Sequence[Group], rows: Sequence[LeaderboardRow]) -> None:
    """Note whatever differs between rows that would otherwise look comparable."""

    def note(alike: Callable[[RunResult], Hashable], facts: Callable[[RunResult], Record]) -> None:
        kin = defaultdict(list)
        for group, row in zip(groups, rows, strict=True):
            kin[alike(group[0])].append((facts(group[0]), row))
        for members in kin.values():
            for own, row in members:
                differing = [key for key in own if any(other.get(key, own[key]) != own[key] for other, _ in members)]
                row.notes.extend([text for key in differing if (text := f"{key}{own[key]}") not in row.notes])

    def hashes(result: RunResult, *names: str) -> Record:
        return {f"{name}:": value[:8] for name in names if (value := getattr(data_of(result), name))}

    def setting(result: RunResult) -> Hashable:
        return result.task, result.split, result.setting

    note(lambda run: (run.task, run.split, run.setting.target), lambda run: hashes(run, "data"))
    note(setting, lambda run: hashes(run, "train", "validation", "source"))
    note(
        lambda run: (setting(run), run.model),
        lambda run: {f"{key}=": value for key, value in run.recipe.options.items()},
    )
    twins = defaultdict(list)
    for group, row in zip(groups, rows, strict=True):
        twins[setting(group[0]), row.model, *row.notes].append(row)
    for members in twins.values():
        for row in members if len(members) > 1 else ():
            row.notes.append(row.dirs[0])
