from collections import defaultdict
from collections.abc import Iterator

import typer
from rich.console import RenderableType

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.cli.terminal import plain
from dialoglue.registry.check import CheckReport, check_files
from dialoglue.registry.names import load_task
from dialoglue.support.errors import counted

_SHOWN_OF_EACH = 20


def command(
    task: flags.Task,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """List the problems in a task's data, by file and row. Exits with 1 if any is an error."""
    report = check_files(load_task(flags.with_columns(task, text_column, label_column)))
    if as_json:
        show_json(report)
    else:
        show(check_view(report))
    if report.errors:
        raise typer.Exit(1)


def check_view(report: CheckReport) -> Iterator[RenderableType]:
    by_problem = defaultdict(list)
    for problem in report.problems:
        by_problem[problem.problem].append(problem)
    for problems in by_problem.values():
        for problem in problems[:_SHOWN_OF_EACH]:
            style = "red" if problem.severity == "error" else ""
            yield plain(f"{problem.where}: {problem.severity}: {problem.detail}", style)
        if len(problems) > _SHOWN_OF_EACH:
            yield plain(f"  and {len(problems) - _SHOWN_OF_EACH:,} more like this, which --json lists", "dim")
    totals = f"{counted(report.errors, 'error')} and {counted(report.warnings, 'warning')}"
    rows = counted(sum(report.rows.values()), "row")
    yield plain(f"{report.task}: {totals} in {rows} ({report.summary})", "bold")
