"""Tables for the terminal. Every cell is plain text: markup and escape codes in users' data are never obeyed."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from dialoglue.errors import counted
from dialoglue.examples import Record
from dialoglue.report.transfer import TransferTable, transfer_tables

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text)), style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Numbers go to the right, scores with two decimals. A narrow terminal folds cells and never cuts them."""
    rows = list(rows)
    result = Table(box=None, pad_edge=False, show_header=any(header))
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        result.add_column(plain(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(plain(_cell(value)) for value in row))
    return result


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else value


def score_view(result: Record, *, tables: bool = True) -> Iterator[RenderableType]:
    main, (low, high) = result["main_metric"], result["interval"]
    yield plain(
        f"{result['task']} {result['split']} {main}: {result['metrics'][main]:.2f} "
        f"(95% interval {low:.2f} to {high:.2f}, {counted(result['rows'], 'row')})",
        "bold",
    )
    yield plain("  " + ", ".join(f"{name} {value:.2f}" for name, value in result["metrics"].items() if name != main))
    if result.get("floor") is not None:
        has_majority = result["main_metric"] in ("accuracy", "exact_match")
        yield plain(f"  {'the majority label' if has_majority else 'predicting nothing'} scores {result['floor']:.2f}")
    if "target_only" in result:
        yield plain(f"  without the source, the same model scores {result['target_only']['metrics'][main]:.2f}")
    yield plain(f"  {result['signature']}", "dim")
    if "dir" in result:
        yield plain(f"  {result['seconds']:.0f} s, stored in {result['dir']}")
    if tables:
        for rows in filter(None, result["tables"].values()):
            yield ""
            yield table(list(rows[0]), [list(row.values()) for row in rows])


def runs_view(outcome: Record) -> Iterator[RenderableType]:
    several = len(outcome["runs"]) > 1
    for result in outcome["runs"]:
        yield from score_view(result, tables=not several)
    for transfer in transfer_tables(outcome["summary"], outcome["transfer"]):
        yield from transfer_view(transfer)
    if several and (summary := [row for row in outcome["summary"] if "target_only" not in row]):
        yield ""
        yield table(
            ["task", "model", "setting", "seeds", "metric", "mean", "std"],
            [
                [
                    row["task"],
                    row["model"],
                    _setting(row["setting"]),
                    len(row["seeds"]),
                    row["main_metric"],
                    row["mean"],
                    row["std"],
                ]
                for row in summary
            ],
        )
    for suite in outcome["suites"]:
        yield ""
        yield _average(suite, outcome["runs"])


def transfer_view(transfer: TransferTable) -> Iterator[RenderableType]:
    yield ""
    yield plain(transfer.title, "bold")
    rows = []
    for target, cells in transfer.rows.items():
        floor = next(filter(None, cells))["floor"]
        rows.append([target, floor, *(part for cell in cells for part in _with_control(cell))])
    yield table(["target", "floor", *(title for budget in transfer.budgets for title in (budget, "alone"))], rows)
    yield plain("alone: the same model without the source, trained on the target's rows only", "dim")


def _with_control(cell: Record | None) -> tuple[object, object]:
    if cell is None:
        return None, None
    spread = "" if cell.get("std") is None else f" ± {cell['std']:.2f}"
    return f"{cell['mean']:.2f}{spread}" if spread else cell["mean"], cell["target_only"]


def pretraining_view(record: Record) -> Iterator[RenderableType]:
    yield table(["text", "rows"], [[entry.get("task") or entry["file"], entry["rows"]] for entry in record["seen"]])
    perplexity = record["perplexity"]
    if perplexity["after"] is not None:
        yield plain(
            f"held-out perplexity: {perplexity['before']:.2f} before, {perplexity['after']:.2f} after "
            f"({counted(perplexity['texts'], 'text')})",
            "bold",
        )
    yield plain(f"  {record['seconds']:.0f} s. Use it with --encoder {record['dir']}")


def submission_view(scores: Record) -> Iterator[RenderableType]:
    yield table(["task", "score"], scores["tasks"].items())
    yield _average(scores)


def _average(suite: Record, runs: Sequence[Record] = ()) -> Text:
    """With whatever keeps it from being the benchmark's own figure."""
    parts = {part for run in runs if run["task"] in suite["tasks"] for part in run["signature"].split("|")}
    caveats = sorted(part for part in parts if part.startswith(("split:validation", "limit:", "copy:", "extra-text:")))
    title = f"{suite['suite']}, average of {counted(len(suite['tasks']), 'task')}"
    return plain(f"{title}: {suite['average']:.2f}" + (f" ({', '.join(caveats)})" if caveats else ""), "bold")


def _setting(setting: Record) -> str:
    budget = setting["shots"] or setting["fraction"]
    return f"{setting['name']} {budget}" if budget else setting["name"]
