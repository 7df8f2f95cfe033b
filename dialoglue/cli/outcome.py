"""What `run` shows when it ends: any sweep, the scores, and one next step."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import RenderableType

from dialoglue.cli.output import plain
from dialoglue.cli.tables import Table
from dialoglue.cli.views import average_line, score_view, transfers_view
from dialoglue.kinds.base import PassageKind
from dialoglue.report.wording import setting_name, source_name
from dialoglue.runs.comparability import Group
from dialoglue.runs.folder import TARGET_ONLY_FILE
from dialoglue.runs.result import RunResult, UnscoredRun
from dialoglue.runs.runner import Outcome
from dialoglue.runs.summary import Summary, has_trained_control
from dialoglue.runs.sweep import SweepRow
from dialoglue.support.escapes import command_line
from dialoglue.support.model_folders import MODEL_FOLDER, RESULT_FILE
from dialoglue.types import Record


def outcome_view(outcome: Outcome) -> Iterator[RenderableType]:
    """Show one run in full, or several as tables. A score's own tables are left to `evaluate` and the report."""
    if outcome.sweep:
        yield from _titled_table("Sweep, best first", list(map(_trial_cells, outcome.sweep)))
        yield ""
    if len(outcome.runs) == 1:
        yield from score_view(outcome.runs[0], tables=False)
    elif outcome.runs:
        yield from _runs_view(outcome)
    yield from unscored_view(outcome.unscored)
    for suite in outcome.suites:
        yield ""
        title = f"{suite.suite}, {suite.model}, {setting_name(suite.setting)}"
        is_alone = [one.suite for one in outcome.suites].count(suite.suite) == 1
        yield average_line(suite.suite if is_alone else title, suite.tasks, suite.average, suite.split, suite.notes)


def _runs_view(outcome: Outcome) -> Iterator[RenderableType]:
    groups = zip(outcome.groups(), outcome.summary, strict=True)
    yield from _titled_table("Runs", [_run_cells(run, row) for group, row in groups for run in group])
    means = [row for row in outcome.summary if row.target_only is None]
    if any(len(row.seeds) > 1 for row in means):
        yield ""
        yield Table(["task", "model", "setting", "seeds", "metric", "mean", "std", "notes"], map(_mean_cells, means))
    yield from transfers_view(outcome.summary, outcome.transfer)


_MAY_BE_SHARED = ("task", "model", "setting", "fold", "seed", "split", "metric", "notes")


def _titled_table(title: str, rows: Sequence[Record]) -> Iterator[RenderableType]:
    """Show a table without its empty columns, under a title that says what all its rows have in common."""
    keys = dict.fromkeys(key for row in rows for key in row)
    filled = [key for key in keys if any(row.get(key) not in (None, "") for row in rows)]
    shared = [key for key in filled if key in _MAY_BE_SHARED and len({row.get(key) for row in rows}) == 1]
    columns = [key for key in filled if key not in shared]
    in_common = ", ".join(f"{key} {rows[0][key]}" for key in shared)
    yield plain(f"{title}: {in_common}" if shared else title, "bold")
    yield Table(columns, ([row.get(key) for key in columns] for row in rows))


def _trial_cells(row: SweepRow) -> Record:
    return {
        "task": row.task,
        "model": row.model,
        "setting": setting_name(row.setting),
        "fold": row.fold,
        **{key: str(value) for key, value in row.options.items()},
        row.split: "diverged" if row.validation is None else row.validation,
    }


def _run_cells(run: RunResult, summary: Summary) -> Record:
    low, high = run.interval
    return {
        "task": run.task,
        "model": run.model,
        "setting": setting_name(run.setting),
        "seed": str(run.seed),
        "split": run.split,
        "metric": run.main_metric,
        "score": run.value,
        "95% interval": f"{low:.2f} to {high:.2f}",
        "official score": next((value for name, value in run.metrics.items() if name.startswith("official_")), None),
        "notes": " ".join(summary.notes),
        "stored in": run.dir,
    }


def _mean_cells(row: Summary) -> list[object]:
    system = row.task, row.model, setting_name(row.setting)
    return [*system, len(row.seeds), row.main_metric, row.mean, row.std, " ".join(row.notes)]


def unscored_view(runs: Sequence[UnscoredRun]) -> Iterator[RenderableType]:
    for run in runs:
        origin = " ".join(filter(None, ["from its schema", source_name(run.setting).replace("from", "and", 1)]))
        yield plain(f"{run.task}: a {run.model} model {origin}. It has no score, since there are no rows.", "bold")
        yield plain(f"  {run.seconds:.0f} s, stored in {run.dir}")


def next_step_view(outcome: Outcome, out: Path, task_arguments: Sequence[str] | None) -> Iterator[RenderableType]:
    """Suggest one command, which works as it is printed. A shard that had nothing to score gets none.

    `task_arguments` name the run's task to `compare`, and are None if no arguments could.
    """
    if outcome.runs or outcome.unscored:
        purpose, *arguments = _next_step(outcome, out, task_arguments)
        yield ""
        yield plain(f"Next, {purpose}:")
        yield plain(f"  {command_line('dialoglue', *arguments)}")


def _next_step(outcome: Outcome, out: Path, task_arguments: Sequence[str] | None) -> tuple[str | Path, ...]:
    """Give the purpose of the step, and then its arguments."""
    if not outcome.runs:
        return _trying(Path(str(outcome.unscored[0].dir)))
    run, task = outcome.runs[0], outcome.tasks[0]
    is_alone = len(outcome.runs) == 1 and not outcome.unscored
    report: list[str | Path] = ["report", out, "--html", out / "report.html"]
    if all("cascade" in one.tables for one in outcome.runs):
        return "write a web page with the accuracy against the share of rows sent", *report
    if task_arguments is not None and not task.card.diagnostic:
        compare = ["compare", *([] if run.registered else task_arguments)]
        if pair := _two_models(outcome.groups()):
            return "test whether the two models differ", *compare, *pair
        if is_alone and _has_control_to_compare(run):
            return "see the rows that the source helped or hurt", *compare, run.folder / TARGET_ONLY_FILE, run.folder
    reads_one_text = not isinstance(task.kind, PassageKind) and not task.schema.services
    if is_alone and reads_one_text and (run.folder / MODEL_FOLDER).is_dir():
        return _trying(run.folder)
    shown = "scores" if run.episodes else "scores and errors"
    return f"write a web page with the {shown}", *report


def _trying(folder: Path) -> tuple[str | Path, ...]:
    return "try the model on a text of your own", "predict", folder, "A text to try"


def _has_control_to_compare(run: RunResult) -> bool:
    is_used = run.target_only is not None and run.target_only.source_used
    return is_used and has_trained_control(run) and (run.folder / TARGET_ONLY_FILE).is_file()


def _two_models(groups: Sequence[Group]) -> list[Path]:
    """Name the folders of two models that were run on the same rows, or give none."""
    if len(groups) != 2 or len({(group[0].task, group[0].setting, len(group)) for group in groups}) != 1:
        return []
    if len(groups[0]) == 1:
        return [group[0].folder for group in groups]
    folders = [group[0].folder.parent for group in groups]
    holds_others = any(len(list(folder.glob(f"*/{RESULT_FILE}"))) != len(groups[0]) for folder in folders)
    return [] if holds_others else folders
