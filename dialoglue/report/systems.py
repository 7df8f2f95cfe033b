"""A leaderboard's rows with the runs behind them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from dialoglue.metrics.paired import ROUNDING
from dialoglue.report.wording import setting_name
from dialoglue.results.leaderboard import Leaderboard, LeaderboardRow
from dialoglue.runs.comparability import Group, conditions_of, contest_key, grouped, seeds_key, training_notes
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import has_trained_control
from dialoglue.support.escapes import without_controls
from dialoglue.support.files import digest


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
        """What tells it from the others in its setting."""
        return without_controls(", ".join([self.row.model, *self.row.notes]))

    @property
    def setting(self) -> str:
        return setting_name(self.row.setting)

    @property
    def repeat(self) -> str:
        """What its runs differ in."""
        return "seed" if self.first.signature.fold is None else "fold"

    @property
    def interval(self) -> tuple[float, float]:
        """The mean of its runs' limits. That is the luck of the scored rows, and leaves out that of the seeds."""
        return fmean(run.interval[0] for run in self.runs), fmean(run.interval[1] for run in self.runs)

    @property
    def has_own_control(self) -> bool:
        """Tell whether its control is neither the trivial baseline nor the very same model."""
        return any(has_trained_control(run) and not _ignored_its_source(run) for run in self.runs)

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


def _ignored_its_source(run: RunResult) -> bool:
    control = run.target_only
    return control is not None and control.steps is None and control.metrics == run.metrics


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
