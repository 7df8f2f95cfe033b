"""Scores, runs and leaderboards for the terminal, which verbs of several groups show."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from rich.console import RenderableType
from rich.text import Text

from dialoglue.cli.output import plain, table
from dialoglue.kinds import KINDS
from dialoglue.report.tables import HEADER, TransferTable, leaderboard_cells, transfer_tables
from dialoglue.report.wording import THRESHOLD_TABLES, episodes_source, gain_in_figures, setting_name, source_name
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.folder import TEST_PREDICTIONS_FILE
from dialoglue.runs.result import RunResult, UnscoredRun
from dialoglue.runs.runner import Outcome
from dialoglue.runs.summary import Mean, Summary, has_trained_control
from dialoglue.runs.sweep import SweepRow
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
                yield table([_TITLES.get(key, key) for key in rows[0]], [list(row.values()) for row in rows])
                if name in THRESHOLD_TABLES:
                    yield plain(THRESHOLD_TABLES[name], "dim")


def _run_details(run: RunResult) -> Iterator[RenderableType]:
    if run.episodes:
        yield plain(f"  each episode started from {episodes_source(run.episodes)}")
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
        yield plain(f"  the test labels are hidden; the predictions for those rows are in {TEST_PREDICTIONS_FILE}")
    if run.refit:
        yield plain(f"  the stored model was then trained afresh on all {run.refit.rows:,} rows")


def runs_view(outcome: Outcome) -> Iterator[RenderableType]:
    yield from _sweep_view(outcome.sweep)
    several = len(outcome.runs) > 1
    for result in outcome.runs:
        if len({row.model for row in outcome.summary}) > 1:
            yield plain(f"{result.model}, {setting_name(result.setting)}, seed {result.seed}")
        yield from score_view(result, tables=not several)
    yield from unscored_view(outcome.unscored)
    for transfer in transfer_tables(outcome.summary, outcome.transfer):
        yield from _transfer_view(transfer)
    if several and (summary := [row for row in outcome.summary if row.target_only is None]):
        yield ""
        yield table(["task", "model", "setting", "seeds", "metric", "mean", "std", "notes"], map(_cells, summary))
    for suite in outcome.suites:
        yield ""
        yield _average(suite.suite, suite.tasks, suite.average, suite.split, suite.notes)


def unscored_view(runs: Sequence[UnscoredRun]) -> Iterator[RenderableType]:
    for run in runs:
        origin = " ".join(filter(None, ["from its schema", source_name(run.setting).replace("from", "and", 1)]))
        yield plain(f"{run.task}: a {run.model} model {origin}. It has no score, since there are no rows.", "bold")
        yield plain(f"  {run.seconds:.0f} s, stored in {run.dir}")


def _cells(row: Summary) -> list[object]:
    system = row.task, row.model, setting_name(row.setting)
    return [*system, len(row.seeds), row.main_metric, row.mean, row.std, " ".join(row.notes)]


def _sweep_view(sweep: Sequence[SweepRow]) -> Iterator[RenderableType]:
    contest, several = attrgetter("task", "model", "setting", "fold", "split"), len({row.model for row in sweep}) > 1
    for (task, model, setting, fold, split), members in groupby(sweep, key=contest):
        rows, own = list(members), "" if fold is None else f", fold {fold}"
        yield plain(
            f"Sweep of {f'{model} on ' if several else ''}{task}, {setting_name(setting)}{own}, best first", "bold"
        )
        yield table(
            [*rows[0].options, split],
            [
                [*map(str, row.options.values()), "diverged" if row.validation is None else row.validation]
                for row in rows
            ],
        )
        yield ""


def leaderboard_view(board: Leaderboard) -> Iterator[RenderableType]:
    yield table(HEADER, leaderboard_cells(board))
    for transfer in transfer_tables(board.rows, board.transfer):
        yield from _transfer_view(transfer)


def _transfer_view(transfer: TransferTable) -> Iterator[RenderableType]:
    yield ""
    yield plain(transfer.title, "bold")
    columns = 2 if transfer.uses_source else 1
    rows = [
        [target, next(filter(None, cells)).floor, *(part for cell in cells for part in _with_control(cell)[:columns])]
        for target, cells in transfer.rows.items()
    ]
    budgets = [title for budget in transfer.budgets for title in (budget, "target only")[:columns]]
    yield table(["target", "trivial baseline", *budgets], rows)
    if not transfer.uses_source:
        yield plain("source not used: this model learns from the target alone", "dim")
        return
    yield plain("target only: the same model without the source, or the trivial baseline if it needs one", "dim")
    yield ""
    gains = [
        [target, *(cell and gain_in_figures(cell.gain, cell.gain_interval) for cell in cells)]
        for target, cells in transfer.rows.items()
    ]
    yield table(["gain on", *transfer.budgets], gains)
    yield plain("gain: the score less target only, with its paired 95% interval", "dim")


def _with_control(cell: Mean | None) -> tuple[object, object]:
    if cell is None:
        return None, None
    spread = cell.std if isinstance(cell, Summary) else None
    return cell.mean if spread is None else f"{cell.mean:.2f} ± {spread:.2f}", cell.target_only


def submission_view(scores: Record) -> Iterator[RenderableType]:
    yield table(["task", "score"], scores["tasks"].items())
    yield _average(scores["suite"], scores["tasks"], scores["average"], scores.get("split"), scores.get("notes", ()))


def _average(suite: str, tasks: Mapping[str, float], average: float, split: str | None, notes: Sequence[str]) -> Text:
    """Show a suite's average, with whatever keeps it from being the benchmark's own figure."""
    if split == "validation":
        notes = ["split:validation", *notes]
    title = f"{suite}, average of {counted(len(tasks), 'task')}"
    return plain(f"{title}: {average:.2f}" + (f" ({', '.join(notes)})" if notes else ""), "bold")
