"""A leaderboard's rows with the runs behind them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from dialoglue.metrics.paired import ROUNDING
from dialoglue.report.wording import setting_name
from dialoglue.results.leaderboard import Leaderboard, LeaderboardRow
from dialoglue.runs.groups import Group, data_of, notes_of
from dialoglue.runs.result import RunResult
from dialoglue.support.escapes import without_controls
from dialoglue.support.files import digest

_CONDITIONS = ("limit", "normalize", "multitask", "extra_text", "folds")
"""The fields of a signature that change the rules, as a setting does."""
_HARMLESS = ("missing", "source_seed")
"""Missing rows count as wrong, so they flatter no score."""


@dataclass(frozen=True, eq=False)
class System:
    """One model in one setting of one task."""

    runs: Group
    row: LeaderboardRow
    id: str
    """It is part of the page's addresses, so it stays the same when other runs join."""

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
        """Else its control is the trivial baseline, or the very same model, which took nothing from the source."""
        return any(
            run.target_only.steps is not None or (run.setting.shots != 0 and run.target_only.metrics != run.metrics)
            for run in self.runs
            if run.target_only
        )

    @property
    def training_rows(self) -> int | None:
        sizes = [run.data["train"].rows for run in self.runs if "train" in run.data]
        return round(fmean(sizes)) if sizes else None

    @property
    def changes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change for run in self.runs for change in run.changes))

    @property
    def conditions(self) -> list[str]:
        return self.first.signature.parts(_CONDITIONS)

    @property
    def caveats(self) -> list[str]:
        """The notes that may flatter its score, which then compares only with those that have the same."""
        fair = {*self.changes, *(part for run in self.runs for part in run.signature.parts(_CONDITIONS + _HARMLESS))}
        return [note for note in notes_of(self.runs) if note not in fair]

    @property
    def contest(self) -> str:
        """The same for those that are scored alike on the same rows, after the same budget."""
        row, rules = self.row, sorted([*self.conditions, *self.caveats])
        return digest([row.task, row.split, row.setting.to_json(), row.data, row.main_metric, rules])


def systems_of(groups: Sequence[Group], board: Leaderboard) -> list[System]:
    """One that was run again with another score is told from the first by its folder."""
    identities = [_identity(group[0]) for group in groups]
    uses = Counter(identities)
    return [
        System(group, row, (identity if uses[identity] == 1 else digest([identity, row.dirs]))[:10])
        for group, row, identity in zip(groups, board.rows, identities, strict=True)
    ]


def _identity(run: RunResult) -> str:
    system = run.model, run.recipe_key, run.encoder_revision, run.signature.caveats(without=["missing", "leaked"])
    return digest([run.task, run.split, run.setting.to_json(), system, data_of(run)])


def alike(systems: Iterable[System], key: Callable[[System], Hashable]) -> list[list[System]]:
    found = defaultdict(list)
    for system in systems:
        found[key(system)].append(system)
    return list(found.values())


def best_of_each_contest(systems: Iterable[System]) -> dict[System, System]:
    """For each system that has a rival. One that ties with the best is its own."""
    leaders = {}
    for rivals in alike(systems, lambda system: system.contest):
        best = max(rivals, key=lambda system: system.row.mean)
        for system in rivals if rivals[1:] else ():
            leaders[system] = system if best.row.mean - system.row.mean <= ROUNDING else best
    return leaders
