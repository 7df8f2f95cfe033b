"""`--fail-under`, which exits with 1 where bad input exits with 2."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated

from typer import Exit, Option

from dialoglue.cli.output import show_failure
from dialoglue.registry.tasks import Task
from dialoglue.report.wording import setting_name
from dialoglue.runs.comparability import Group
from dialoglue.runs.runner import Outcome
from dialoglue.runs.summary import mean_metrics
from dialoglue.scoring.gates import Gate, metric_names
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced

FAILED_GATE = 1
FailUnder = Annotated[
    list[str] | None,
    Option("--fail-under", metavar="METRIC=VALUE", help="Exit with 1 if the metric is lower. May be repeated."),
]


def gates_of(texts: list[str] | None) -> list[Gate]:
    gates = []
    for text in texts or []:
        metric, _, written = text.partition("=")
        try:
            least = float(written.strip().removesuffix("%"))
        except ValueError:
            least = math.nan
        if not math.isfinite(least):
            raise InputError(f"--fail-under takes METRIC=VALUE, such as --fail-under accuracy=90, not {text!r}.")
        gates.append(Gate(metric.strip().lower(), least))
    return gates


def enforce(gates: Sequence[Gate], scores: Mapping[str, Mapping[str, float]]) -> None:
    """Exit if any of the scores, which are metrics by title, fails a gate or lacks its metric."""
    _exit_on([gate.failure(title, metrics) for gate in gates for title, metrics in scores.items()])


def enforce_on_runs(gates: Sequence[Gate], outcome: Outcome) -> None:
    """Apply each gate to the means over seeds, of the tasks that have its metric, or of all if none has."""
    groups, failures = _by_title(outcome), []
    for gate in gates:
        fitting = {title: group for title, group in groups.items() if _applies(gate, group, outcome.tasks)} or groups
        failures += [gate.failure(title, mean_metrics(group)) for title, group in fitting.items()]
    _exit_on(failures)


def _applies(gate: Gate, group: Group, tasks: Sequence[Task]) -> bool:
    """Ask the rows too, so that a model does not get past a gate by leaving out the part that it measures."""
    first = group[0]
    if any(gate.metric in run.metrics for run in group):
        return True
    if first.setting.target is not None:
        return False
    selections = (Selection(task, split=first.split, limit=first.limit) for task in tasks if task.name == first.task)
    with silenced(), suppress(InputError):  # A split that only the run's own setting has.
        return all(gate.metric in metric_names(selection) for selection in selections)
    return False


def _by_title(outcome: Outcome) -> dict[str, Group]:
    """Name each group of seeds. Two tasks may have one name, and are then told apart by a folder."""
    groups: dict[str, Group] = {}
    for group in outcome.groups():
        title = f"{group[0].task}, {group[0].model}, {setting_name(group[0].setting)}"
        groups[f"{title} ({group[0].dir})" if title in groups else title] = group
    return groups


def _exit_on(failures: Sequence[str | None]) -> None:
    for failure in filter(None, failures):
        show_failure(failure)
    if any(failures):
        raise Exit(FAILED_GATE)
