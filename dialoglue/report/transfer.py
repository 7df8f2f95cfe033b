"""Transfer results as a table of domains by budgets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dialoglue.report.wording import budget_name, source_name
from dialoglue.runs.summary import Mean, Summary, TransferMean
from dialoglue.splits import DescribedSetting


@dataclass(frozen=True)
class TransferTable:
    title: str
    budgets: list[str]
    rows: dict[str, list[Mean | None]]
    """For each target, the mean of each budget."""


def transfer_tables(summary: Sequence[Summary], means: Sequence[TransferMean]) -> list[TransferTable]:
    cells: dict[str, dict[tuple[str, str], Mean]] = defaultdict(dict)
    named: list[tuple[str, Mean]] = [(row.setting.target or row.task, row) for row in summary]
    named += [(_mean_name(row, means), row) for row in means]
    for target, row in named:
        if row.target_only is not None:
            setting = row.setting
            is_by_domain = setting.target is not None or isinstance(row, TransferMean)
            domains = f"from the other domains ({setting.name})" * is_by_domain
            origin = " and then ".join(filter(None, [source_name(setting), domains]))
            details = [row.task, row.model, origin, *{row.split} - {"test"}, *row.notes]
            cells[f"{', '.join(details)}: {row.main_metric}"][target, budget_name(setting)] = row
    tables = []
    for title, found in cells.items():
        by_size = sorted(found.items(), key=lambda cell: _size(cell[1].setting))
        budgets = list(dict.fromkeys(budget for (_, budget), _ in by_size))
        rows = {target: [found.get((target, budget)) for budget in budgets] for target, _ in found}
        tables.append(TransferTable(title, budgets, rows))
    return tables


def _mean_name(mean: TransferMean, means: Sequence[TransferMean]) -> str:
    """Means over different targets must not share a row."""
    namesakes = (one for one in means if one.task == mean.task and len(one.targets) == len(mean.targets))
    is_ambiguous = any(set(one.targets) != set(mean.targets) for one in namesakes)
    return f"mean of {' + '.join(sorted(mean.targets)) if is_ambiguous else len(mean.targets)}"


def _size(setting: DescribedSetting) -> tuple[bool, float]:
    return setting.shots is None, setting.shots or setting.fraction or 0
