"""Whether one system is better than another on the same rows: once, or for each published fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from dialoglue.data.recognition import taking_all_rows
from dialoglue.leakage.screening import scored_rows
from dialoglue.leakage.seen_rows import SeenRows, check_can_be_new
from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.metrics.paired import ROUNDING
from dialoglue.predictions.records import Reading
from dialoglue.predictions.rows import PREDICTIONS_FILE
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TaskLike
from dialoglue.results.compare_episodes import compare_episodes
from dialoglue.results.compared_rows import Asked, rows_to_compare, task_of
from dialoglue.results.differences import (
    Difference,
    Scored,
    ScoredSystem,
    SystemComparison,
    call_counts,
    difference_in,
    differing_rows,
    label_changes,
)
from dialoglue.results.sides import Given, Side
from dialoglue.results.systems import System
from dialoglue.runs.comparability import folds_key, share_shots
from dialoglue.runs.evaluation import has_no_slots, say_if_test_rows_only, warn_of_no_spans
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.scoring.gold import task_to_score
from dialoglue.splits import ALL, Selection, Setting, as_setting
from dialoglue.support.errors import InputError, counted, first_few, unknown
from dialoglue.support.notices import collect_warnings, warn


@dataclass(frozen=True)
class Rules:
    """How the predictions are read, and which rows are left out."""

    reading: Reading
    shared_rows: bool = False
    keep_seen: bool = False

    def check(self, sides: Sequence[Side]) -> None:
        """Refuse arguments that contradict each other, or have no effect on these sides."""
        reading = self.reading
        if self.shared_rows and reading.allow_missing:
            raise InputError(
                "`shared_rows=True` leaves out the rows without a prediction, and `allow_missing=True` counts them "
                "as wrong. Give only one."
            )
        if reading.prediction_column and all(side.predictions is None for side in sides):
            raise InputError(
                "`prediction_column=` is for files of predictions, and neither system is such a file. Leave it out."
            )
        if (self.shared_rows or reading.allow_missing) and all(side.model for side in sides):
            unused = "`shared_rows=True`" if self.shared_rows else "`allow_missing=True`"
            raise InputError(f"{unused} has no effect, since a model predicts every row. Leave it out.")


class Pair(NamedTuple):
    """Both systems, scored on the rows that both can be judged on."""

    evaluator: Evaluator
    a: ScoredSystem
    b: ScoredSystem
    left_out: set[str]
    seen: set[str] | None


def comparison_of(
    task: TaskLike | None,
    a: Given,
    b: Given,
    *,
    split: str | None,
    setting: Setting | str | None,
    seed: int | None,
    limit: int | None,
    allow_missing: bool,
    metric: str | None,
    normalize: bool,
    prediction_column: str | Sequence[str] | None,
    shared_rows: bool,
    keep_seen: bool,
) -> SystemComparison:
    """Do what `compare` does, with a typed result."""
    asked = Asked(split, None if setting is None else as_setting(setting, takes_episodes=True), seed, limit)
    rules = Rules(Reading(allow_missing, normalize, prediction_column), shared_rows, keep_seen)
    sides = Side(a, "A"), Side(b, "B")
    rules.check(sides)
    if any(side.runs and all(run.episodes for run in side.runs) for side in sides):
        if limit is not None or rules != Rules(Reading()):
            raise InputError(
                "Episodes are compared by their stored scores. Leave out `limit=`, `shared_rows=True`, "
                "`keep_seen=True`, `allow_missing=True` and `normalize=True`."
            )
        return compare_episodes(None if task is None else load_task(task).name, sides, asked, metric)
    are_cross_validated = all(side.runs and all(run.fold_count for run in side.runs) for side in sides)
    with taking_all_rows(split == ALL or (split is None and are_cross_validated)):
        if task is not None and not any(side.runs for side in sides):  # A run has the rows of its own split.
            given = [side.predictions for side in sides if side.predictions is not None]
            task = task_to_score(task, split or "test", given, rules.reading)
        selection = asked.selection(task_of(sides) if task is None else load_task(task))
    with collect_warnings() as warnings:
        for side in sides:
            selection = replace(selection, task=side.task_for(selection.task))
        selection = rows_to_compare(selection, sides, asked, rules.reading, may_lack_rows=shared_rows or allow_missing)
        pairs = _pairs(selection, sides, rules, seed)
        if lost := _lost_metrics(pairs):
            warn(
                f"{sides[1].name} does not predict all that {sides[0].name} does, and so has no {' or '.join(lost)}. "
                "A row counts as wrong for it wherever the gold has the missing part."
            )
    return _result(selection, [side.name for side in sides], pairs, metric, normalize=normalize, warnings=warnings)


def _result(
    selection: Selection,
    names: Sequence[str],
    pairs: Sequence[Pair],
    metric: str | None,
    *,
    normalize: bool,
    warnings: Sequence[str],
) -> SystemComparison:
    """Test the differences between the scored systems, and list the labels and rows behind them."""
    scored = [(pair.a, pair.b.with_empty(_parts_of_only(pair.a, pair.b))) for pair in pairs]
    first, *further = (difference_in(name, names, scored) for name in _metrics(metric, pairs))
    if metric is None:
        further += _hidden_loss(first, names, scored)
    alike = [(baseline, candidate.without(_parts_of_only(candidate, baseline))) for baseline, candidate in scored]
    seen = [pair.seen for pair in pairs]
    baseline, candidate = [run for pair in pairs for run in pair.a.runs], [run for pair in pairs for run in pair.b.runs]
    is_folded = selection.setting.is_folded and len(pairs) > 1
    return SystemComparison(
        **dict(first),
        task=selection.task.name,
        split=selection.split,
        target=selection.described_setting.target,
        limit=selection.limit,
        rows=len({row.id for pair in pairs for row in pair.evaluator.gold}),
        left_out=len(set().union(*(pair.left_out for pair in pairs))),
        seen_rows=None if None in seen else len(set().union(*filter(None, seen))),
        folds=[pair.evaluator.selection.seed for pair in pairs] if is_folded else None,
        paired_seeds=[run.seed for run in baseline] if share_shots(baseline, candidate) and not is_folded else None,
        main_metric=pairs[0].evaluator.main_metric,
        normalize=normalize,
        also=further,
        b_lacks=_lost_metrics(pairs),
        calls=call_counts(scored) or None,
        by_label=label_changes(alike),
        differing=differing_rows(alike),
        warnings=list(dict.fromkeys(warnings)),
    )


def _hidden_loss(main: Difference, names: Sequence[str], scored: Sequence[Scored]) -> list[Difference]:
    """Break a tie by the F1 of all spans, labels or brackets, which sees more false ones in rows that were wrong."""
    metric = scored[0][0].kind.part_metric
    if metric in (None, main.metric) or abs(main.difference) > ROUNDING:
        return []
    finer = difference_in(str(metric), names, scored)
    return [finer] if finer.b_is_worse else []


def _lost_metrics(pairs: Sequence[Pair]) -> list[str]:
    return list(dict.fromkeys(metric for pair in pairs for metric in _parts_of_only(pair.a, pair.b).values()))


def _parts_of_only(one: ScoredSystem, other: ScoredSystem) -> dict[str, str]:
    """Find the fields that one system predicts and the other does not, each with its metric."""
    parts = one.kind.optional_parts.items()
    return {field: metric for field, metric in parts if metric in one.metrics and metric not in other.metrics}


def _metrics(asked: str | None, pairs: Sequence[Pair]) -> list[str]:
    """List the metric to compare in, and those that go beside it."""
    evaluator, systems = pairs[0].evaluator, [system for pair in pairs for system in (pair.a, pair.b)]
    task, known = evaluator.task, list(dict.fromkeys(name for system in systems for name in system.metrics))
    shared = [name for name in known if all(name in system.metrics for system in systems)]
    wanted = evaluator.main_metric if asked is None else asked
    wanted = next((name for name in known if name.lower() == wanted.lower()), wanted)
    if wanted in shared:
        return list(dict.fromkeys([wanted, *(name for name in task.kind.optional_parts.values() if name in shared)]))
    if wanted in known:
        lacking = next(system for system in systems if wanted not in system.metrics)
        raise InputError(f"The predictions of {lacking.name} give no {wanted}. Choose from: {', '.join(shared)}.")
    figures = {name for system in systems for seed in system.comparisons for name in seed.figures}
    if wanted in figures or (task.card.official and wanted == task.card.official.metric):
        raise InputError(f"{wanted} has no paired test. Choose from: {', '.join(shared)}.")
    raise unknown("metric", wanted, shared)


def _pairs(selection: Selection, sides: Sequence[Side], rules: Rules, seed: int | None) -> list[Pair]:
    """Pair the sides once, or else for each seed that they share, where a seed picks a fold or samples the rows."""
    setting = selection.setting
    is_sample = seed is None and selection.split == "validation" and setting.is_sampled and not setting.is_transfer
    if not (setting.is_folded or is_sample) or not all(side.holds_seeds for side in sides):
        return [_pair(selection, sides, rules)]
    if seed:
        raise InputError(
            "Two folders of seeds are compared on all their folds. Leave out `seed=`, or name that seed's two run "
            "folders."
        )
    by_seed, noun = [_runs_by_seed(side, selection) for side in sides], "fold" if setting.is_folded else "seed"
    if not (shared := sorted(by_seed[0].keys() & by_seed[1].keys())):
        raise InputError(
            f"{sides[0].name} and {sides[1].name} have no {noun} in common. Run both with the same `seeds=`."
        )
    if lone := sorted(by_seed[0].keys() ^ by_seed[1].keys()):
        warn(f"Left out {counted(len(lone), noun)} that only one system has: {first_few(list(map(str, lone)))}.")
    return [
        _pair(replace(selection, seed=one), [Side(runs[one].folder, "") for runs in by_seed], rules) for one in shared
    ]


def _runs_by_seed(side: Side, selection: Selection) -> dict[int, RunResult]:
    """Find a side's run with each seed, and refuse a folder that has several models'."""
    wanted = selection.task.name, selection.split, selection.described_setting
    runs = [run for run in side.runs if (run.task, run.split, run.setting) == wanted]
    if not runs:
        found = dict.fromkeys(f"{run.task} {run.split} in the setting {run.setting.name}" for run in side.runs)
        raise InputError(f"No run in {side.name} is on these rows. It has {first_few(list(found))}.")
    if len({run.seed for run in runs}) < len(runs) or len(set(map(folds_key, runs))) > 1:
        raise InputError(f"{side.name} holds runs of several systems. Give the folder of one system's seeds.")
    return {run.seed: run for run in runs}


def _pair(selection: Selection, sides: Sequence[Side], rules: Rules) -> Pair:
    """Score both sides, without the rows that either lacks or has seen."""
    evaluator = Evaluator(selection)
    systems = [side.system(selection, rules.reading, shared_rows=rules.shared_rows) for side in sides]
    absent = _absent_rows(selection, systems) if rules.shared_rows else set()
    has_model = any(system.is_model for system in systems)
    met = [system.seen() for system in systems] if has_model else []
    seen = _seen_rows(selection, systems, met, keep_seen=rules.keep_seen)
    unscored = _unscored_rows(selection, systems)
    left_out = absent | unscored
    if not rules.keep_seen:
        left_out |= seen
    if left_out:
        if len(left_out) == len(evaluator.gold):
            raise InputError(_nothing_left(selection, absent))
        selection = replace(selection, excluded=selection.excluded | left_out)
    if seen and not rules.keep_seen and len(scored_rows(selection)) < FEWEST_TRUSTED:
        warn(
            f"Only {counted(len(scored_rows(selection)), 'row')} can be compared on, which is too few to trust. "
            "Run both models with `folds=` to compare on every row."
        )
    for system in systems:
        if system.intents_only:
            warn_of_no_spans(system.name, selection.task)
    intents_only = all(system.intents_only for system in systems) or (has_model and has_no_slots(selection))
    evaluator = Evaluator(selection, intents_only=intents_only)
    if histories := [history for system in systems for history in system.histories if history is not None]:
        evaluator.count_seen_services(tuple(chain.from_iterable(histories)))  # Unseen is what both are new to.
    a, b = (ScoredSystem(system, evaluator) for system in systems)
    return Pair(evaluator, a, b, left_out, seen if all(rows.is_known for rows in met) else None)


def _absent_rows(selection: Selection, systems: Sequence[System]) -> set[str]:
    lacking = [system.lacking() for system in systems]
    for system, ids in zip(systems, lacking, strict=True):
        if ids:
            warn(f"Left out {counted(len(ids), 'row')} of {len(scored_rows(selection)):,} that {system.name} lacks.")
    return set().union(*lacking)


def _unscored_rows(selection: Selection, systems: Sequence[System]) -> set[str]:
    """Gather the rows that a run left out of its own score, which the other system then loses too."""
    chosen, unscored = {row.id for row in scored_rows(selection)}, set()
    for system in systems:
        if ids := chosen & system.unscored:
            warn(f"Left out {counted(len(ids), 'row')} of {len(chosen):,} that {system.name} had seen in training.")
            unscored |= ids
    return unscored


def _seen_rows(
    selection: Selection, systems: Sequence[System], met: Sequence[SeenRows], *, keep_seen: bool
) -> set[str]:
    """Gather the rows that either side has met. Without a model, each keeps the rows that `score` gives it."""
    for system in systems:
        if system.leaked:
            cause = f"{system.name} had trained on {counted(system.leaked, 'row')} of those it was scored on"
            if not keep_seen:
                raise InputError(f"{cause}. Run it again, which leaves them out, or give `keep_seen=True`.")
            warn(f"{cause}, so its score is too high.")
    if not met:
        if keep_seen and not any(system.leaked for system in systems):
            raise InputError(
                "`keep_seen=True` has no effect: both systems have predictions for these rows, and none is left out. "
                "To let a run's stored model predict the rows, name the folder `model` inside the run's folder."
            )
        return set()
    for rows in met:
        if not keep_seen:
            check_can_be_new(selection, rows)
        rows.report(len(scored_rows(selection)), keep_seen=keep_seen)
    say_if_test_rows_only(selection)
    return set().union(*(rows.ids for rows in met))


def _nothing_left(selection: Selection, absent: set[str]) -> str:
    rows = counted(len(scored_rows(selection)), "row")
    if len(absent) == len(scored_rows(selection)):
        return f"The systems share none of the {rows}."
    return (
        f"None of the {rows} is new to both systems. Give new data, run with `folds=`, or give `keep_seen=True`. "
        f"If only labels were corrected since a run, give that run's {PREDICTIONS_FILE}."
    )
