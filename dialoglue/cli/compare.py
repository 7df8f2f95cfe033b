from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Exit, Option

from dialoglue.cli import flags
from dialoglue.cli.gating import FAILED_GATE
from dialoglue.cli.output import show, show_failure, show_json, show_text
from dialoglue.cli.terminal import plain, table, with_flags
from dialoglue.report.summaries import (
    change_sections,
    comparison_in_markdown,
    in_figures,
    loss,
    scores_section,
    verdict,
)
from dialoglue.results.compare import SystemComparison, comparison_of
from dialoglue.splits import Setting
from dialoglue.support.notices import inform


def command(
    task: flags.Task,
    a: Annotated[
        Path, Argument(metavar="A", help="The baseline: predictions, or the folder of a run, seeds or a model.")
    ],
    b: Annotated[Path, Argument(metavar="B", help="The same for the candidate.")],
    metric: Annotated[str | None, Option("--metric", metavar="NAME", help="Instead of the task's main one.")] = None,
    fail_if_worse: Annotated[bool, Option("--fail-if-worse", help="Exit with 1 if B scores worse than A.")] = False,
    shared_rows: Annotated[bool, Option("--shared-rows", help="Leave out the rows that either lacks.")] = False,
    keep_seen: Annotated[bool, Option("--keep-seen", help="Keep the rows that a model has trained on.")] = False,
    split: Annotated[
        str | None, Option("--split", metavar="SPLIT", help="Default: test, or all for runs with --folds.")
    ] = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    allow_missing: flags.AllowMissing = False,
    normalize: Annotated[bool, Option("--normalize", help="Forgive case, 5pm, yes, null and the like.")] = False,
    prediction_column: flags.PredictionColumn = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Test whether two systems differ, and list the rows where they do."""
    form, named = flags.output_format(form, as_json), flags.with_columns(task, text_column, label_column)
    result = comparison_of(
        named,
        a,
        b,
        split=split,
        setting=Setting(setting, shots, fraction, target, source, source_without=source_without or ()),
        seed=seed,
        limit=limit,
        allow_missing=allow_missing,
        metric=metric,
        normalize=normalize,
        prediction_column=prediction_column,
        shared_rows=shared_rows,
        keep_seen=keep_seen,
    )
    if form == "json":
        show_json(result)
    elif form == "markdown":
        show_text(comparison_in_markdown(result, with_flags))
    else:
        show(comparison_view(result))
    if fail_if_worse:
        _enforce(result, one_metric=metric is not None)


def comparison_view(result: SystemComparison) -> Iterator[RenderableType]:
    scores = scores_section(result)
    yield plain(scores.title)
    yield table(scores.header, scores.rows)
    for difference in result.differences:
        yield plain(verdict(difference), "bold")
        yield plain(f"  {in_figures(difference, result.rows)}")
    for metric in result.b_lacks:
        yield plain(loss(metric), "bold")
    for section in change_sections(result):
        yield ""
        yield plain(section.title)
        if section.rows:
            yield table(section.header, section.rows)


def _enforce(result: SystemComparison, *, one_metric: bool) -> None:
    """Fail on any loss that the comparison reports, or only on that in the metric which the user named."""
    roles = f"The candidate B is {result.b.name}, and the baseline A is {result.a.name}."
    watched = [result] if one_metric else result.differences
    losses = [verdict(difference) for difference in watched if difference.b_is_worse]
    if not one_metric:
        losses += map(loss, result.b_lacks)
        if result.breaks_more_rows and not losses:
            losses.append("B breaks more rows than it mends (to go by one metric alone, name it with --metric)")
    if losses:
        show_failure(f"{'; '.join(losses)}. {roles}")
        raise Exit(FAILED_GATE)
    scope = f" in {result.metric}, which alone is gated" if one_metric else ""
    inform(f"Passed: B is no worse than A{scope}. {roles}")
