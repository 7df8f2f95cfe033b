"""A leaderboard's rows with the runs behind them, their contests, and the sweeps among them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from dialoglue.metrics.paired import ROUNDING
from dialoglue.report.wording import setting_name
from dialoglue.results.leaderboard import Leaderboard, LeaderboardRow
from dialoglue.runs.comparability import (
    Group,
    conditions_of,
    contest_key,
    grouped,
    scoring_of,
    seeds_key,
    training_notes,
)
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import has_trained_control, mean_interval
from dialoglue.scoring.score import Interval
from dialoglue.support.escapes import without_controls
from dialoglue.support.files import digest
from dialoglue.types import Record


@dataclass(frozen=True, eq=False)
class System:
    """One model in one setting of one task."""

    runs: Group
    row: LeaderboardRow
    id: str
    """It is part of the page's addresses, so it stays the same when other runs join."""
    contest: str
    """The same for those that may be ranked against each other."""

    @property
    def first(self) -> RunResult:
        return self.runs[0]

    @property
    def name(self) -> str:
        """Name it by what tells it from the others in its setting."""
        return without_controls(", ".join([self.row.model, *self.row.notes]))

    @property
    def setting(self) -> str:
        return setting_name(self.row.setting)

    @property
    def repeat(self) -> str:
        """Say what its runs differ in."""
        return "seed" if self.first.signature.fold is None else "fold"

    @property
    def interval(self) -> Interval:
        """Average its runs' limits. That is the luck of the scored rows, and leaves out that of the seeds."""
        return mean_interval([run.interval for run in self.runs])

    @property
    def has_own_control(self) -> bool:
        """Tell whether its control is neither the trivial baseline nor the very same model."""
        return bool(self.row.source_used) and any(map(has_trained_control, self.runs))

    @property
    def training_rows(self) -> int | None:
        sizes = [run.data["train"].rows for run in self.runs if "train" in run.data]
        return round(fmean(sizes)) if sizes else None

    @property
    def changes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change for run in self.runs for change in run.changes))

    @property
    def conditions(self) -> tuple[str, ...]:
        return conditions_of(self.first)


def systems_of(groups: Sequence[Group], board: Leaderboard) -> list[System]:
    """Join each row to its runs. One that was run again with another score is told from the first by its folder."""
    firsts = [group[0] for group in groups]
    keys = list(map(seeds_key, firsts))
    uses = Counter(keys)
    systems = []
    for group, row, key in zip(groups, board.rows, keys, strict=True):
        address = key if uses[key] == 1 else digest([key, row.dirs])
        systems.append(System(group, row, address[:10], contest_key(group, training_notes(group[0], firsts))))
    return systems


def best_of_each_contest(systems: Iterable[System]) -> dict[System, System]:
    """Find the leader of each system that has a rival. One that ties with the best is its own."""
    leaders = {}
    for rivals in grouped(systems, lambda system: system.contest).values():
        if len(rivals) == 1:
            continue
        best = max(rivals, key=lambda system: system.row.mean)
        for system in rivals:
            leaders[system] = system if best.row.mean - system.row.mean <= ROUNDING else best
    return leaders


class Trial(NamedTuple):
    system: System
    options: Record
    """Those in which the trials differ."""
    score: float
    tested: System | None
    """The same options on the test rows."""


class StoredSweep(NamedTuple):
    """One model under several options, scored on rows other than the test's."""

    trials: list[Trial]
    """Best first."""
    fold: int | None

    @property
    def stepping_stones(self) -> list[System]:
        """List the trials that only led to a result, and so are no results themselves."""
        is_tested = any(trial.tested for trial in self.trials)
        return [trial.system for trial in self.trials] if is_tested else self.losers

    @property
    def losers(self) -> list[System]:
        """List the other trials of a sweep whose winner is reported on the rows that chose it."""
        trials = [trial.system for trial in self.trials]
        winners = [system for system in trials if any(run.best_of for run in system.runs)]
        return [system for system in trials if system not in winners] if winners else []


def sweeps_among(systems: Sequence[System]) -> Iterator[StoredSweep]:
    """Find the sweeps that the stored runs show, with one for each published fold."""
    for namesakes in grouped(systems, lambda system: (system.row.task, system.row.model, system.row.setting)).values():
        # Where test labels are hidden, the winner predicts them and is scored on the validation rows.
        tests = [system for system in namesakes if system.row.split == "test" or "predicted" in system.first.data]
        others = (system for system in namesakes if system not in tests)
        for tried in grouped(others, lambda system: scoring_of(system.first)).values():
            by_fold: dict[int | None, dict[System, Group]] = defaultdict(lambda: defaultdict(list))
            for system in tried:
                for run in system.runs:
                    by_fold[run.signature.fold][system].append(run)
            for fold, entries in by_fold.items():
                tested = [system for system in tests if any(run.signature.fold == fold for run in system.runs)]
                if trials := _trials(entries, tested):
                    yield StoredSweep(trials, fold)


def _trials(entries: dict[System, Group], tests: Sequence[System]) -> list[Trial]:
    first, *others = (system.first.recipe.options for system in entries)
    keys = [key for key in sorted(set(first).union(*others)) if any(one.get(key) != first.get(key) for one in others)]
    trials = [
        Trial(
            system,
            {key: system.first.recipe.options.get(key) for key in keys},
            fmean(run.value for run in runs),
            next((test for test in tests if test.first.recipe_key == system.first.recipe_key), None),
        )
        for system, runs in entries.items()
    ]
    return sorted(trials, key=lambda trial: (-trial.score, trial.tested is None)) if keys else []
