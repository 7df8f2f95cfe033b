"""Scores, runs and leaderboards for the terminal, which verbs of several groups show."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.text import Text

from dialoglue.cli.output import plain
from dialoglue.cli.tables import Table
from dialoglue.kinds import KINDS
from dialoglue.report.tables import HEADER, TransferTable, leaderboard_cells, transfer_tables, transfer_title
from dialoglue.report.wording import THRESHOLD_TABLES, episodes_source, gain_in_figures
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.folder import TEST_PREDICTIONS_FILE
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import Mean, Summary, TransferMean, has_trained_control
from dialoglue.scoring.score import Score
from dialoglue.support.errors import counted
from dialoglue.types import Record

_TITLES = {"floor": "trivial baseline"}


def score_view(score: Score, *, tables: bool = True) -> Iterator[RenderableType]:
    main, (low, high) = score.main_metric, score.interval
    episodes = isinstance(score, RunResult) and score.setting.episodes
    size = counted(episodes, "episode") if episodes else counted(score.rows, "row")
    yield plain(
        f"{score.task} {score.split} {main}: {score.value:.2f} (95% interval {low:.2f} to {high:.2f}, {size})",
        "bold",
    )
    if others := [f"{name} {value:.2f}" for name, value in score.metrics.items() if name != main]:
        yield plain("  " + ", ".join(others))
    if score.invented_slots:
        yield plain(f"  {counted(score.invented_slots, 'invented slot type')}")
    if score.floor is not None and score.kind:
        yield plain(f"  the trivial baseline, {KINDS[score.kind].trivial_baseline}, scores {score.floor:.2f}")
    if isinstance(score, RunResult):
        yield from _run_details(score)
    else:
        yield plain(f"  {score.signature}", "dim")
    if tables:
        for name, rows in score.tables.items():
            if rows:
                yield ""
                yield Table([_TITLES.get(key, key) for key in rows[0]], [list(map(row.get, rows[0])) for row in rows])
                if name in THRESHOLD_TABLES:
                    yield plain(THRESHOLD_TABLES[name], "dim")


def _run_details(run: RunResult) -> Iterator[RenderableType]:
    if run.episodes and run.episodes.source_used:
        yield plain(f"  each episode started from {episodes_source(run.episodes)}")
    elif run.episodes:
        yield plain("  each episode learnt from its own rows alone, without a source")
    if (control := run.target_only) and not control.source_used:
        yield plain("  source not used")
    elif control and has_trained_control(run):
        alone = control.metrics[run.main_metric]
        gain = gain_in_figures(run.value - alone, control.gain_interval)
        yield plain(f"  without the source, the same model scores {alone:.2f}: a gain of {gain}")
    if run.left_out_of_training:
        yield plain(f"  left out of training, as copies of held-out rows: {counted(run.left_out_of_training, 'row')}")
    if run.left_out_ids:
        yield plain(f"  left out of the score: {counted(len(run.left_out_ids), 'row')}")
    if run.folds:
        yield plain(f"  by fold: {', '.join(f'{score:.2f}' for score in run.folds)}")
    if run.fold_changes:
        yield plain(f"  the folds chose: {'; '.join(' '.join(changes) or 'no change' for changes in run.fold_changes)}")
    yield plain(f"  {run.signature}", "dim")
    seconds = "" if run.seconds is None else f"{run.seconds:.0f} s, "
    yield plain(f"  {seconds}stored in {run.dir}")
    if "predicted" in run.data:
        yield plain(f"  the test labels are hidden; that folder's {TEST_PREDICTIONS_FILE} has the test predictions")
    if run.refit:
        yield plain(f"  the stored model was then trained afresh on all {run.refit.rows:,} rows")
    elif run.fold_count:
        yield plain("  no model is stored: a run with --folds keeps one only with --refit")


def leaderboard_view(board: Leaderboard) -> Iterator[RenderableType]:
    yield Table(HEADER, leaderboard_cells(board))
    yield from transfers_view(board.rows, board.transfer)


def transfers_view(summary: Sequence[Summary], means: Sequence[TransferMean]) -> Iterator[RenderableType]:
    """Show transfers that have the same columns in one table, and then explain the columns once."""
    transfers = transfer_tables(summary, means)
    by_columns: dict[object, list[TransferTable]] = defaultdict(list)
    for transfer in transfers:
        by_columns[transfer.uses_source, *transfer.budgets].append(transfer)
    for alike in by_columns.values():
        yield from _alike_transfers_view(alike)
    if any(transfer.uses_source for transfer in transfers):
        yield ""
        yield plain("target only: the same model without the source, or the trivial baseline if it needs one", "dim")
        yield plain("gain: the score minus target only, with its paired 95% interval", "dim")


def _alike_transfers_view(transfers: Sequence[TransferTable]) -> Iterator[RenderableType]:
    """Put what the transfers share in the title, and give what differs, such as the model, a column."""
    first = transfers[0]
    differing = [name for name in first.details if len({one.details[name] for one in transfers}) > 1]
    shared = {name: value for name, value in first.details.items() if name not in differing}
    named_rows = [
        ([target, *(one.details[name] or None for name in differing)], cells)
        for one in transfers
        for target, cells in one.rows.items()
    ]
    yield ""
    yield plain((transfer_title(shared) or "Transfer") + ("" if first.uses_source else " (source not used)"), "bold")
    columns = 2 if first.uses_source else 1
    rows = [
        [*names, next(filter(None, cells)).floor, *(part for cell in cells for part in _with_control(cell)[:columns])]
        for names, cells in named_rows
    ]
    budgets = [title for budget in first.budgets for title in (budget, "target only")[:columns]]
    yield Table(["target", *differing, "trivial baseline", *budgets], rows)
    if not first.uses_source:
        return
    yield ""
    gains = [
        [*names, *(cell and gain_in_figures(cell.gain, cell.gain_interval) for cell in cells)]
        for names, cells in named_rows
    ]
    yield Table(["gain on", *differing, *first.budgets], gains)


def _with_control(cell: Mean | None) -> tuple[object, object]:
    if cell is None:
        return None, None
    spread = cell.std if isinstance(cell, Summary) else None
    return cell.mean if spread is None else f"{cell.mean:.2f} ± {spread:.2f}", cell.target_only


def submission_view(scores: Record) -> Iterator[RenderableType]:
    yield Table(["task", "score"], scores["tasks"].items())
    yield average_line(
        scores["suite"], scores["tasks"], scores["average"], scores.get("split"), scores.get("notes", ())
    )


def average_line(
    suite: str, tasks: Mapping[str, float], average: float, split: str | None, notes: Sequence[str]
) -> Text:
    """Show a suite's average, with whatever keeps it from being the benchmark's own figure."""
    if split == "validation":
        notes = ["split:validation", *notes]
    title = f"{suite}, average of {counted(len(tasks), 'task')}"
    return plain(f"{title}: {average:.2f}" + (f" ({', '.join(notes)})" if notes else ""), "bold")
