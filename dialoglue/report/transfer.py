"""Transfer results as a table of domains by budgets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dialoglue.examples import Record
from dialoglue.report.wording import budget_name


@dataclass(frozen=True)
class TransferTable:
    title: str
    budgets: list[str]
    rows: dict[str, list[Record | None]]
    """For each target, the summary row of each budget."""


def transfer_tables(summary: Sequence[Record], means: Sequence[Record]) -> list[TransferTable]:
    cells: dict[str, dict[tuple[str, str], Record]] = defaultdict(dict)
    for row in (*(row for row in summary if "target_only" in row), *means):
        setting = row["setting"]
        origin = f"from {setting['source']}" if setting["source"] else f"from the other domains ({setting['name']})"
        target = f"mean of {len(row['targets'])}" if "targets" in row else setting["target"] or row["task"]
        details = [row["task"], row["model"], origin, *{row["split"]} - {"test"}, *row["notes"]]
        cells[f"{', '.join(details)}: {row['main_metric']}"][target, budget_name(setting)] = row
    tables = []
    for title, found in cells.items():
        by_size = sorted(found.items(), key=lambda cell: _size(cell[1]["setting"]))
        budgets = list(dict.fromkeys(budget for (_, budget), _ in by_size))
        rows = {target: [found.get((target, budget)) for budget in budgets] for target, _ in found}
        tables.append(TransferTable(title, budgets, rows))
    return tables


def _size(setting: Record) -> tuple[bool, float]:
    return setting["shots"] is None, setting["shots"] or setting["fraction"] or 0
