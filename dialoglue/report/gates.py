"""Why runs fail `fail_under=`, and a comparison fails `fail_if_worse=`, in words."""

from collections.abc import Sequence
from contextlib import suppress

from dialoglue.registry.tasks import Task
from dialoglue.report.summaries import loss, verdict
from dialoglue.report.wording import setting_name
from dialoglue.results.differences import SystemComparison
from dialoglue.runs.comparability import Group
from dialoglue.runs.runner import Outcome
from dialoglue.runs.summary import mean_metrics
from dialoglue.scoring.gates import Gate, metric_names
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError


def failures_of_runs(gates: Sequence[Gate], outcome: Outcome) -> list[str]:
    """Apply each gate to the means over seeds, of the tasks that have its metric, or of all if none has."""
    groups, failures = _by_title(outcome), []
    for gate in gates:
        fitting = {title: group for title, group in groups.items() if _applies(gate, group, outcome.tasks)}
        for title, group in (fitting or groups).items():
            if failure := gate.failure(title, mean_metrics(group)):
                failures.append(failure)
    return failures


def _applies(gate: Gate, group: Group, tasks: Sequence[Task]) -> bool:
    """Ask the rows too, so that a model does not get past a gate by leaving out the part that it measures."""
    first = group[0]
    if any(gate.metric in run.metrics for run in group):
        return True
    if first.setting.target is not None:
        return False
    selections = (Selection(task, split=first.split, limit=first.limit) for task in tasks if task.name == first.task)
    with suppress(InputError):  # A split that only the run's own setting has.
        return all(gate.metric in metric_names(selection) for selection in selections)
    return False


def _by_title(outcome: Outcome) -> dict[str, Group]:
    """Name each group of seeds. Two tasks may have one name, and are then told apart by a folder."""
    groups: dict[str, Group] = {}
    for group in outcome.groups():
        title = f"{group[0].task}, {group[0].model}, {setting_name(group[0].setting)}"
        groups[f"{title} ({group[0].dir})" if title in groups else title] = group
    return groups


def losses_of(result: SystemComparison, *, one_metric: bool) -> list[str]:
    """List every loss that the comparison reports, or only that in the metric which the user named."""
    watched = [result] if one_metric else result.differences
    losses = [verdict(difference) for difference in watched if difference.b_is_worse]
    if not one_metric:
        losses += map(loss, result.b_lacks)
        if result.breaks_more_rows and not losses:
            losses.append("B breaks more rows than it mends (to judge by one metric alone, name it with `metric=`)")
    return losses
