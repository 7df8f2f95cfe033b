"""Two systems on the rows that both can be judged on: once, or for each published fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from dialoglue.leakage.seen_rows import SeenRows
from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.predictions.records import Reading
from dialoglue.predictions.rows import PREDICTIONS_FILE
from dialoglue.results.differences import ScoredSystem
from dialoglue.results.sides import Side
from dialoglue.results.systems import System
from dialoglue.runs.comparability import folds_key
from dialoglue.runs.evaluation import has_no_slots, say_if_test_rows_only, warn_of_no_spans
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import warn


@dataclass(frozen=True)
class Rules:
    reading: Reading
    shared_rows: bool = False
    keep_seen: bool = False

    def check(self, sides: Sequence[Side]) -> None:
        reading = self.reading
        if self.shared_rows and reading.allow_missing:
            raise InputError(
                "`shared_rows=True` leaves absent rows out, and `allow_missing=True` counts them. Give one."
            )
        if reading.prediction_column and all(side.predictions is None for side in sides):
            raise InputError(
                "`prediction_column=` is for files of predictions, and neither system is one. Leave it out."
            )
        if (self.shared_rows or reading.allow_missing) and all(side.model for side in sides):
            idle = "`shared_rows=True`" if self.shared_rows else "`allow_missing=True`"
            raise InputError(f"{idle} has no effect, since a model predicts every row. Leave it out.")


class Pair(NamedTuple):
    evaluator: Evaluator
    a: ScoredSystem
    b: ScoredSystem
    left_out: set[str]
    seen: set[str] | None


def pairs_of(selection: Selection, sides: Sequence[Side], rules: Rules) -> list[Pair]:
    if not selection.setting.is_folded or not all(side.holds_seeds for side in sides):
        return [_pair(selection, sides, rules)]
    if selection.seed:
        raise InputError("Two folders of seeds are compared on all their folds. For one `seed=`, name its two runs.")
    by_fold = [_runs_by_fold(side, selection) for side in sides]
    if not (folds := sorted(by_fold[0].keys() & by_fold[1].keys())):
        raise InputError(
            f"{sides[0].name} and {sides[1].name} have no fold in common. Run both with the same `seeds=`."
        )
    if lone := sorted(by_fold[0].keys() ^ by_fold[1].keys()):
        warn(f"Left out {counted(len(lone), 'fold')} that only one system has: {first_few(list(map(str, lone)))}.")
    return [
        _pair(replace(selection, seed=fold), [Side(runs[fold].folder, "") for runs in by_fold], rules) for fold in folds
    ]


def _runs_by_fold(side: Side, selection: Selection) -> dict[int, RunResult]:
    """A sweep may have given each fold its own options."""
    wanted = selection.task.name, selection.split, selection.described_setting
    runs = [run for run in side.runs if (run.task, run.split, run.setting) == wanted]
    if not runs:
        found = dict.fromkeys(f"{run.task} {run.split} in the setting {run.setting.name}" for run in side.runs)
        raise InputError(f"No run in {side.name} is on these rows. It has {first_few(list(found))}.")
    if len({run.seed for run in runs}) < len(runs) or len(set(map(folds_key, runs))) > 1:
        raise InputError(f"{side.name} holds runs of several systems. Give a folder with the seeds of one.")
    return {run.seed: run for run in runs}


def _pair(selection: Selection, sides: Sequence[Side], rules: Rules) -> Pair:
    evaluator = Evaluator(selection)
    systems = [side.system(selection, rules.reading, shared_rows=rules.shared_rows) for side in sides]
    absent = _absent_rows(selection, systems) if rules.shared_rows else set()
    has_model = any(system.is_model for system in systems)
    met = [system.seen() for system in systems] if has_model else []
    seen = _seen_rows(selection, systems, met, keep_seen=rules.keep_seen)
    unscored = _unscored_rows(selection, systems)
    if left_out := absent | unscored if rules.keep_seen else absent | unscored | seen:
        if len(left_out) == len(evaluator.gold):
            raise InputError(_nothing_left(selection, absent))
        selection = replace(selection, excluded=selection.excluded | left_out)
    if seen and not rules.keep_seen and len(selection.chosen) < FEWEST_TRUSTED:
        warn(
            f"Only {counted(len(selection.chosen), 'row')} can be compared on, which is too few to trust. "
            "A run with `folds=` has a fair prediction for every row."
        )
    for system in systems:
        if system.intents_only:
            warn_of_no_spans(system.name, selection.task)
    intents_only = all(system.intents_only for system in systems) or (has_model and has_no_slots(selection))
    evaluator = Evaluator(selection, intents_only=intents_only)
    if lineages := [lineage for system in systems for lineage in system.lineages if lineage is not None]:
        evaluator.count_seen_services(tuple(chain.from_iterable(lineages)))  # Unseen is what both are new to.
    a, b = (ScoredSystem(system, evaluator) for system in systems)
    return Pair(evaluator, a, b, left_out, seen if all(rows.is_known for rows in met) else None)


def _absent_rows(selection: Selection, systems: Sequence[System]) -> set[str]:
    lacking = [system.lacking() for system in systems]
    for system, ids in zip(systems, lacking, strict=True):
        if ids:
            warn(f"Left out {counted(len(ids), 'row')} of {len(selection.chosen):,} that {system.name} lacks.")
    return set().union(*lacking)


def _unscored_rows(selection: Selection, systems: Sequence[System]) -> set[str]:
    """Gather the rows that a run left out of its own score, which the other system then loses too."""
    chosen, unscored = {row.id for row in selection.chosen}, set()
    for system in systems:
        if ids := chosen & system.unscored:
            warn(f"Left out {counted(len(ids), 'row')} of {len(chosen):,} that {system.name} had seen beforehand.")
            unscored |= ids
    return unscored


def _seen_rows(
    selection: Selection, systems: Sequence[System], met: Sequence[SeenRows], *, keep_seen: bool
) -> set[str]:
    """Gather the rows that either side has met. Without a model, each keeps the rows that `score` gives it."""
    for system in systems:
        if system.leaked:
            cause = f"{system.name} had met {counted(system.leaked, 'row')} of those it was scored on"
            if not keep_seen:
                raise InputError(f"{cause}. Run it again, which leaves them out, or give `keep_seen=True`.")
            warn(f"{cause}, so its score is too high.")
    if not met:
        if keep_seen and not any(system.leaked for system in systems):
            raise InputError(
                "`keep_seen=True` has no effect: both systems have predictions for these rows, and none is left out. "
                "To judge a run by its stored model, name the folder model inside it."
            )
        return set()
    for rows in met:
        if not keep_seen:
            selection.check_can_be_new(rows)
        rows.report(len(selection.chosen), keep_seen=keep_seen)
    say_if_test_rows_only(selection)
    return set().union(*(rows.ids for rows in met))


def _nothing_left(selection: Selection, absent: set[str]) -> str:
    rows = counted(len(selection.chosen), "row")
    if len(absent) == len(selection.chosen):
        return f"The systems share none of the {rows}."
    return (
        f"None of the {rows} is new to both systems. Give new data, run with `folds=`, or give `keep_seen=True`. "
        f"If only labels were corrected since a run, name its {PREDICTIONS_FILE}."
    )
