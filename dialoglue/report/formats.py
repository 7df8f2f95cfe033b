"""The leaderboard as text for other programs. In each format, users' text stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from dialoglue.data.table_writing import with_formula_guard
from dialoglue.report.wording import setting_name
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.summary import SuiteAverage, Summary
from dialoglue.support import escapes
from dialoglue.support.escapes import without_controls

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
            ", ".join(row.notes),
        ]
        for row in board.rows
    ]
    return rows + [
        [*start(row, row.suite), "average", row.average, None, None, None, ", ".join(row.notes)] for row in board.suites
    ]


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def _written(rows: Sequence[Cells], escape: Callable[[str], str], header: Cells = HEADER) -> list[list[str]]:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return escape(" ".join(without_controls(value).split()))
        return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    return [list(map(cell, row)) for row in (header, *rows)]


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(without_controls(text).split()))


def as_markdown(rows: Sequence[Cells], header: Cells = HEADER) -> str:
    titles, *body = _written(rows, markdown_text, header)
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ["---"] * len(titles), *body))


def as_csv(rows: Sequence[Cells]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_written(rows, with_formula_guard))
    return text.getvalue()


def latex_text(text: str) -> str:
    return escapes.escaped(without_controls(text))


def as_latex(rows: Sequence[Cells]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in _written(rows, latex_text))
    return "\n".join(
        [r"\begin{tabular}{lllllrrrrl}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}
