"""The leaderboard as tables: as text for other programs, and transfers as domains by budgets.

In each format, users' text stays text.
"""

import csv
import html
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from dialoglue.data.table_writing import with_formula_guard
from dialoglue.report.wording import budget_name, setting_name, source_name
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.summary import Mean, SuiteAverage, Summary, TransferMean
from dialoglue.splits import DescribedSetting
from dialoglue.support import escapes
from dialoglue.support.escapes import markdown_text, without_controls

Cells = Sequence[object]
HEADER = ("task", "split", "setting", "model", "metric", "mean", "std", "seeds", "seconds", "notes")


def leaderboard_cells(board: Leaderboard) -> list[Cells]:
    def start(row: Summary | SuiteAverage, name: str) -> Cells:
        return name, row.split, setting_name(row.setting), row.model

    rows: list[Cells] = [
        [
            *start(row, row.task),
            row.main_metric,
            row.mean,
            row.std,
            len(row.seeds),
            _whole(row.seconds),
            ", ".join([*row.notes, *_over_episodes(row)]),
        ]
        for row in board.rows
    ]
    return rows + [
        [*start(row, row.suite), "average", row.average, None, None, None, ", ".join(row.notes)] for row in board.suites
    ]


def _over_episodes(row: Summary) -> list[str]:
    return [] if row.interval is None else [f"95% interval {row.interval[0]:.2f} to {row.interval[1]:.2f}"]


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def _written(rows: Sequence[Cells], escape: Callable[[str], str], header: Cells = HEADER) -> list[list[str]]:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return escape(" ".join(without_controls(value).split()))
        if isinstance(value, float):
            return f"{value:.2f}"
        return "" if value is None else str(value)

    return [list(map(cell, row)) for row in (header, *rows)]


def as_markdown(rows: Sequence[Cells], header: Cells = HEADER) -> str:
    titles, *body = _written(rows, markdown_text, header)
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ["---"] * len(titles), *body))


def as_csv(rows: Sequence[Cells]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_written(rows, lambda cell: with_formula_guard(cell, "'")))
    return text.getvalue()


def latex_text(text: str) -> str:
    return escapes.escaped(without_controls(text))


def as_latex(rows: Sequence[Cells], header: Cells = HEADER, columns: str = "lllllrrrrl") -> str:
    titles, *body = (" & ".join(row) + r" \\" for row in _written(rows, latex_text, header))
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", titles, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )


def html_text(text: str) -> str:
    return html.escape(without_controls(text))


def as_html(rows: Sequence[Cells], header: Cells) -> str:
    titles, *body = _written(rows, html_text, header)
    return html_table(
        titles, body, [any(isinstance(cell, int | float) for cell in cells) for cells in zip(*rows, strict=True)]
    )


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]], are_numbers: Sequence[bool]) -> str:
    """Make a table of cells that are HTML already, with the numbers to the right."""

    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ("right" if is_number else "left" for is_number in are_numbers)
        parts = (f'<{tag} style="text-align: {side}">{cell}</{tag}>' for cell, side in zip(cells, sides, strict=True))
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def in_notebook(parts: Iterable[str]) -> str:
    """Wrap HTML so that a notebook takes no text between dollar signs for mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}


@dataclass(frozen=True)
class TransferTable:
    details: dict[str, str]
    """What all its cells share: the task, model, source, split, notes and metric. Some may be empty."""
    budgets: list[str]
    rows: dict[str, list[Mean | None]]
    """For each target, the mean of each budget."""

    @property
    def title(self) -> str:
        return transfer_title(self.details)

    @property
    def uses_source(self) -> bool:
        return any(cell.source_used for cells in self.rows.values() for cell in cells if cell)


def transfer_tables(summary: Sequence[Summary], means: Sequence[TransferMean]) -> list[TransferTable]:
    """Arrange the transfers as target domains by budgets, with a table for each model and source."""
    cells: dict[str, dict[tuple[str, str], Mean]] = defaultdict(dict)
    named: list[tuple[str, Mean]] = [(row.setting.target or row.task, row) for row in summary]
    named += [(_mean_name(row, means), row) for row in means]
    for target, row in named:
        if row.target_only is not None:
            cells[transfer_title(_details(row))][target, budget_name(row.setting)] = row
    tables = []
    for found in cells.values():
        by_size = sorted(found.items(), key=lambda cell: _size(cell[1].setting))
        budgets = list(dict.fromkeys(budget for (_, budget), _ in by_size))
        rows = {target: [found.get((target, budget)) for budget in budgets] for target, _ in found}
        tables.append(TransferTable(_details(next(iter(found.values()))), budgets, rows))
    return tables


def transfer_title(details: Mapping[str, str]) -> str:
    """Make a title of all a table's details, or of those that several tables share."""
    system = ", ".join(value for name, value in details.items() if value and name != "metric")
    return ": ".join(filter(None, [system, details.get("metric")]))


def _details(row: Mean) -> dict[str, str]:
    sources = [source_name(row.setting)]
    if row.setting.target is not None or isinstance(row, TransferMean):
        sources.append(f"from the other domains ({row.setting.name})")
    return {
        "task": row.task,
        "model": row.model,
        "source": " and then ".join(filter(None, sources)),
        "split": "" if row.split == "test" else row.split,
        "notes": ", ".join(row.notes),
        "metric": row.main_metric,
    }


def _mean_name(mean: TransferMean, means: Sequence[TransferMean]) -> str:
    """Name a mean's row, by its targets if their count is not enough to keep other means out of it."""
    namesakes = (one for one in means if one.task == mean.task and len(one.targets) == len(mean.targets))
    is_ambiguous = any(set(one.targets) != set(mean.targets) for one in namesakes)
    return f"mean of {' + '.join(sorted(mean.targets)) if is_ambiguous else len(mean.targets)}"


def _size(setting: DescribedSetting) -> tuple[bool, float]:
    return setting.shots is None, setting.shots or setting.fraction or 0
