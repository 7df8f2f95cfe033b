"""Whether one system is better than another on the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from math import fsum

from dialoglue.metrics.paired import ROUNDING
from dialoglue.predictions.records import Reading
from dialoglue.registry.tasks import TaskLike
from dialoglue.results.differences import (
    Difference,
    DifferingRow,
    LabelChange,
    Scored,
    ScoredSystem,
    difference_in,
    differing_rows,
    label_changes,
)
from dialoglue.results.pairing import Pair, Rules, pairs_of
from dialoglue.results.sides import Given, Side, rows_asked_for
from dialoglue.splits import Selection, Setting
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.notices import collect_warnings, warn
from dialoglue.types import Record


class SystemComparison(Difference):
    """A is the baseline and B the candidate."""

    optional_keys = ("folds",)

    task: str
    split: str
    rows: int
    left_out: int
    """The rows that a system lacks or has trained on."""
    seen_rows: int | None
    """Where a model is compared, those that a system had trained on, kept or not. None if a model cannot tell."""
    folds: list[int] | None
    """The published ones, if the scores are means over several."""
    main_metric: str
    """The task's, or its intents' for two models of intents alone, which `metric` is unless another was asked for."""
    normalize: bool
    also: list[Difference]
    """In the parts of the target that the main metric ignores, and in any loss that a tie in it hides."""
    b_lacks: list[str]
    """The metrics of the parts of a target that A predicts and B does not."""
    by_label: list[LabelChange]
    differing: list[DifferingRow]
    warnings: list[str]

    @property
    def differences(self) -> list[Difference]:
        return [self, *self.also]

    @property
    def breaks_more_rows(self) -> bool:
        """Whether B has fewer rows wholly right than A, on average over their seeds."""
        return fsum(row.a_right - row.b_right for row in self.differing) > ROUNDING


def compare(
    task: TaskLike,
    a: Given,
    b: Given,
    *,
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    allow_missing: bool = False,
    metric: str | None = None,
    normalize: bool = False,
    prediction_column: str | Sequence[str] | None = None,
    shared_rows: bool = False,
    keep_seen: bool = False,
) -> Record:
    """A's score less B's, with its interval and a paired test, and what B broke and mended.

    Args:
        task: A task's name, the path of its card or its data, or a `Task`.
        a: The baseline: predictions, a run folder, a folder of seeds, a saved model's folder, or a model.
        b: The same for the candidate.
        split: The rows to compare on. For runs with `folds`, which have no test rows of their own, `test` means `all`.
        setting: The setting that the rows were exported with.
        seed: The seed of the setting's sample.
        limit: Compare on a fixed sample of this many rows or dialogues.
        allow_missing: Count rows without a prediction as wrong, instead of refusing.
        metric: The one to compare in, instead of the task's main one.
        normalize: Forgive how a prediction is written, such as its case.
        prediction_column: The column or key that holds the predictions, in each system that is given as predictions.
        shared_rows: Leave out the rows that either system lacks, instead of refusing.
        keep_seen: Keep the rows that a stored model has trained or validated on.

    Returns:
        What `dialoglue compare` prints as JSON, with `difference`, `interval`, `p_value` and `by_label`.

    Examples:
        >>> gold = dialoglue.export("demo-intents")
        >>> dialoglue.compare("demo-intents", gold, gold)["difference"]
        0.0
    """
    selection = Selection.of(task, setting, seed, split, limit)
    rules = Rules(Reading(allow_missing, normalize, prediction_column), shared_rows, keep_seen)
    return comparison_of(selection, a, b, rules, metric=metric, any_split=split == "test").to_json()


def comparison_of(
    selection: Selection, a: Given, b: Given, rules: Rules, *, metric: str | None = None, any_split: bool = False
) -> SystemComparison:
    """`any_split` says that the selection's split is only the default."""
    sides = Side(a, "A"), Side(b, "B")
    rules.check(sides)
    with collect_warnings() as warnings:
        for side in sides:
            selection = replace(selection, task=side.task_for(selection.task))
        selection = rows_asked_for(selection, sides, rules.reading, any_split=any_split)
        pairs = pairs_of(selection, sides, rules)
        if lost := _lost_metrics(pairs):
            warn(
                f"{sides[1].name} lacks a part that {sides[0].name} predicts, and so has no {' or '.join(lost)}. "
                "Its rows count as wrong where the gold has that part."
            )
    scored = [(pair.a, pair.b.with_empty(_parts_of_only(pair.a, pair.b))) for pair in pairs]
    names = [side.name for side in sides]
    first, *further = (difference_in(name, names, scored) for name in _metrics(metric, pairs))
    if metric is None:
        further += _hidden_loss(first, names, scored)
    alike = [(baseline, candidate.without(_parts_of_only(candidate, baseline))) for baseline, candidate in scored]
    seen = [pair.seen for pair in pairs]
    return SystemComparison(
        **dict(first),
        task=selection.task.name,
        split=selection.split,
        rows=len({row.id for pair in pairs for row in pair.evaluator.gold}),
        left_out=len(set().union(*(pair.left_out for pair in pairs))),
        seen_rows=None if None in seen else len(set().union(*filter(None, seen))),
        folds=[pair.evaluator.selection.seed for pair in pairs] if len(pairs) > 1 else None,
        main_metric=pairs[0].evaluator.main_metric,
        normalize=rules.reading.normalize,
        also=further,
        b_lacks=lost,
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
    """The one to compare in, and those that go beside it."""
    evaluator, systems = pairs[0].evaluator, [system for pair in pairs for system in (pair.a, pair.b)]
    task, known = evaluator.task, list(dict.fromkeys(name for system in systems for name in system.metrics))
    shared = [name for name in known if all(name in system.metrics for system in systems)]
    wanted = evaluator.main_metric if asked is None else asked
    wanted = next((name for name in known if name.lower() == wanted.lower()), wanted)
    if wanted in shared:
        return list(dict.fromkeys([wanted, *(name for name in task.kind.also_compared if name in shared)]))
    if wanted in known:
        lacking = next(system for system in systems if wanted not in system.metrics)
        raise InputError(f"The predictions of {lacking.name} give no {wanted}. Choose from: {', '.join(shared)}.")
    figures = {name for system in systems for seed in system.comparisons for name in seed.figures}
    if wanted in figures or (task.card.official and wanted == task.card.official.metric):
        raise InputError(f"{wanted} has no paired test. Choose from: {', '.join(shared)}.")
    raise unknown("metric", wanted, shared)
