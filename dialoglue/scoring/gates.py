"""Least scores that a pipeline demands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError, unknown

LOWER_IS_BETTER = ("calibration_error", "schema_sensitivity")


@dataclass(frozen=True)
class Gate:
    metric: str
    least: float

    def __post_init__(self) -> None:
        """Refuse what reads as a share of 1, since nearly any score would pass it."""
        if 0 < abs(self.least) <= 1:
            raise InputError(
                f"Scores are on a scale up to 100, so nearly any would pass the gate {self.metric}={self.least:g}. "
                f"For {100 * self.least:g}%, write {self.metric}={100 * self.least:g}."
            )

    def failure(self, title: str, metrics: Mapping[str, float]) -> str | None:
        if self.metric not in metrics:
            return f"{title} has no {self.metric}, which must be at least {self.least:g}."
        value = metrics[self.metric]
        if value >= self.least - 1e-9:
            return None
        shown = f"{value:.2f}" if round(value, 2) < self.least else f"{value:.6f}"
        return f"{title}: {self.metric} is {shown}, under {self.least:g}."


def metric_names(selection: Selection) -> set[str]:
    """Find the metrics that a model could get on these rows, by scoring the gold as a confident prediction."""
    evaluator, official = Evaluator(selection), selection.task.card.official
    perfect = [selection.task.kind.write(row) | {"confidence": 1.0, "in_scope": 1.0} for row in evaluator.gold]
    is_official = official is not None and selection.setting.target is None
    return {*evaluator.compare(perfect).metrics, *([official.metric] if official and is_official else [])}


def check_gates(gates: Sequence[Gate], selections: Iterable[Selection]) -> None:
    """Refuse a gate on a metric that no task has, or that is better when lower.

    Among several tasks, a gate applies to those that have its metric.
    """
    known = {name for selection in selections for name in metric_names(selection)} if gates else set()
    for gate in gates:
        if gate.metric not in known:
            raise unknown("metric in `fail_under=`", gate.metric, known)
        if gate.metric in LOWER_IS_BETTER:
            raise InputError(
                f"A lower {gate.metric} is better, so `fail_under=` cannot check it. Choose another metric."
            )
