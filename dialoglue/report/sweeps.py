"""Sweeps, as their stored runs show them: one model under several options, scored on rows other than the test's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from dialoglue.report.systems import System
from dialoglue.runs.comparability import Group, grouped, scoring_of
from dialoglue.types import Record


class Trial(NamedTuple):
    system: System
    options: Record
    """Those in which the trials differ."""
    score: float
    tested: System | None
    """The same options on the test rows."""


class StoredSweep(NamedTuple):
    trials: list[Trial]
    """Best first."""
    fold: int | None

    @property
    def stepping_stones(self) -> list[System]:
        """The trials that only led to a result, and so are no results themselves."""
        is_tested = any(trial.tested for trial in self.trials)
        return [trial.system for trial in self.trials] if is_tested else self.losers

    @property
    def losers(self) -> list[System]:
        """Of a sweep whose winner is reported on the rows that chose it."""
        trials = [trial.system for trial in self.trials]
        winners = [system for system in trials if any(run.best_of for run in system.runs)]
        return [system for system in trials if system not in winners] if winners else []


def sweeps_among(systems: Sequence[System]) -> Iterator[StoredSweep]:
    for kin in grouped(systems, lambda system: (system.row.task, system.row.model, system.row.setting)).values():
        # Where test labels are hidden, the winner predicts them and is scored on the validation rows.
        tests = [system for system in kin if system.row.split == "test" or "predicted" in system.first.data]
        others = (system for system in kin if system not in tests)
        for tried in grouped(others, lambda system: scoring_of(system.first)).values():
            by_fold: dict[int | None, dict[System, Group]] = defaultdict(lambda: defaultdict(list))
            for system in tried:
                for run in system.runs:
                    by_fold[run.signature.fold][system].append(run)
            for fold, entries in by_fold.items():
                if trials := _trials(entries, [one for one in tests if fold in (r.signature.fold for r in one.runs)]):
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
