"""The verbs that score and compare: `score`, `evaluate` and `compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import exit_if_failed, plain, show, show_json, show_markdown, show_text, with_flags
from dialoglue.cli.tables import Table
from dialoglue.cli.views import score_view, submission_view
from dialoglue.data.recognition import taking_all_rows
from dialoglue.predictions.records import Reading
from dialoglue.report.gates import losses_of
from dialoglue.report.summaries import (
    Section,
    change_sections,
    comparison_in_markdown,
    in_figures,
    loss,
    robustness_sections,
    scores_section,
    section_in_markdown,
    verdict,
)
from dialoglue.results.compare import comparison_of
from dialoglue.results.differences import SystemComparison
from dialoglue.runs.evaluation import evaluation_of
from dialoglue.runs.score import score_of
from dialoglue.scoring.gates import Gate
from dialoglue.scoring.official.dialoglue import score_submission
from dialoglue.scoring.score import Score
from dialoglue.splits import ALL, Setting
from dialoglue.support.errors import InputError
from dialoglue.support.garbage import lasting
from dialoglue.support.notices import inform


@lasting()
def score_command(
    task: Annotated[
        str | None, Argument(metavar="TASK", help="A task's name, or the path of its card or its data.")
    ] = None,
    predictions: Annotated[
        Path | None, Argument(metavar="PREDICTIONS", help="JSON, CSV, Excel, Parquet, lines, or a run folder.")
    ] = None,
    split: flags.Split = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    allow_missing: flags.AllowMissing = False,
    normalize: flags.Normalize = False,
    prediction_column: flags.PredictionColumn = None,
    perturb: flags.Perturb = None,
    submission: Annotated[
        Path | None, Option("--submission", metavar="FILE", help="Score a file for DialoGLUE's leaderboard instead.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Store the score as a run of the system with this name.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", file_okay=False, help="Where --name stores it. Default: runs.")
    ] = None,
    fail_under: flags.FailUnder = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Score any model's predictions, matched to the rows by id."""
    chosen = Setting(setting, shots, fraction, target, source, source_without=source_without or ())
    gates = flags.gates_of(fail_under)
    form = flags.output_format(form, as_json)
    if submission is not None:
        given = task, name, out, allow_missing, normalize, seed, text_column, label_column, gates, form == "markdown"
        if any(given) or prediction_column or perturb or (split, chosen, limit) != ("test", Setting(), None):
            raise InputError(
                "--submission scores every task as the leaderboard does. Give no TASK, and no flag but --json."
            )
        scores = score_submission(submission)
        if form == "json":
            show_json(scores)
        else:
            show(submission_view(scores))
        return
    if task is None or predictions is None:
        raise InputError("Give a TASK and its PREDICTIONS, or --submission FILE.")
    if out is not None and name is None:
        raise InputError("--out stores the score under a system's name. Add --name NAME.")
    with taking_all_rows(split == ALL):
        result = score_of(
            flags.with_columns(task, text_column, label_column),
            predictions,
            Reading(allow_missing, normalize, prediction_column),
            split=split,
            setting=chosen,
            seed=seed,
            limit=limit,
            name=name,
            out=out or "runs",
            gates=gates,
            perturb=perturb,
        )
    _show_score(result, form)
    _enforce_gates(gates, result)


def evaluate_command(
    model_dir: Annotated[
        Path, Argument(metavar="MODEL_DIR", help="A run, a saved model, a package, or OWNER/NAME on the Hub.")
    ],
    task: flags.Task,
    split: flags.Split = "test",
    keep_seen: Annotated[
        bool, Option("--keep-seen", help="Also score the rows that the model has trained or validated on.")
    ] = False,
    perturb: flags.Perturb = None,
    fail_under: flags.FailUnder = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Score a stored model on any data of its kind, without the rows that it has trained or validated on."""
    form, gates = flags.output_format(form, as_json), flags.gates_of(fail_under)
    chosen = Setting(setting, shots, fraction, target)
    with taking_all_rows(split == ALL):
        evaluation = evaluation_of(
            model_dir,
            flags.with_columns(task, text_column, label_column),
            split=split,
            setting=chosen,
            seed=seed,
            limit=limit,
            keep_seen=keep_seen,
            gates=gates,
            perturb=perturb,
        )
    _show_score(evaluation, form)
    if form == "markdown":
        for section in robustness_sections(evaluation):
            show_text(f"\n{section_in_markdown(section)}")
    elif form == "table":
        show(_sections_view(robustness_sections(evaluation)))
    noisy = {f"{evaluation.task} with {name}": one.metrics for name, one in (evaluation.perturbed or {}).items()}
    # A benchmark's official metric is only for its own rows.
    checked = [(gate, title, own) for gate in gates for title, own in noisy.items() if gate.metric in own]
    _enforce_gates(gates, evaluation, *(gate.failure(title, own) for gate, title, own in checked))


def _show_score(score: Score, form: str) -> None:
    if form == "json":
        show_json(score)
    elif form == "markdown":
        show_markdown([score])
    else:
        show(score_view(score))


def _enforce_gates(gates: Sequence[Gate], score: Score, *more_failures: str | None) -> None:
    exit_if_failed([*(gate.failure(score.task, score.metrics) for gate in gates), *more_failures])


def compare_command(
    systems: Annotated[
        list[str],
        Argument(
            metavar="[TASK] A B",
            help="The baseline and the candidate: predictions, or the folder of a run, seeds or a model. "
            "Runs of a built-in task need no TASK.",
        ),
    ],
    metric: Annotated[
        str | None, Option("--metric", metavar="NAME", help="The metric to compare. Default: the task's main metric.")
    ] = None,
    fail_if_worse: Annotated[bool, Option("--fail-if-worse", help="Exit with 1 if B scores worse than A.")] = False,
    shared_rows: Annotated[
        bool, Option("--shared-rows", help="Compare only the rows that both systems predicted.")
    ] = False,
    keep_seen: Annotated[bool, Option("--keep-seen", help="Keep the rows that a model has trained on.")] = False,
    split: Annotated[
        str | None,
        Option("--split", metavar="SPLIT", help="The split to compare on. Default: that of the runs, or test."),
    ] = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: Annotated[int | None, Option("--seed", metavar="S", help="The seed of the setting's sample or fold.")] = None,
    limit: flags.Limit = None,
    allow_missing: flags.AllowMissing = False,
    normalize: flags.Normalize = False,
    prediction_column: flags.PredictionColumn = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Test whether two systems differ, and list the rows where they do."""
    form = flags.output_format(form, as_json)
    if len(systems) not in (2, 3):
        raise InputError("Give a TASK, the baseline A and the candidate B. Runs of a built-in task need no TASK.")
    *task, a, b = systems
    if not task and (text_column or label_column):
        raise InputError("--text-column and --label-column name a task's columns. Give the TASK before A and B.")
    chosen = Setting(setting, shots, fraction, target, source, source_without=source_without or ())
    with taking_all_rows(split == ALL):
        result = comparison_of(
            flags.with_columns(task[0], text_column, label_column) if task else None,
            Path(a),
            Path(b),
            split=split,
            setting=None if chosen == Setting() else chosen,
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
        _enforce_no_worse(result, one_metric=metric is not None)


def comparison_view(result: SystemComparison) -> Iterator[RenderableType]:
    scores = scores_section(result)
    yield plain(scores.title)
    yield Table(scores.header, scores.rows)
    for difference in result.differences:
        yield plain(verdict(difference), "bold")
        yield plain(f"  {in_figures(difference, result)}")
    for metric in result.b_lacks:
        yield plain(loss(metric), "bold")
    yield from _sections_view(change_sections(result))


def _sections_view(sections: Sequence[Section]) -> Iterator[RenderableType]:
    for section in sections:
        yield ""
        yield plain(section.title)
        if section.rows:
            yield Table(section.header, section.rows)


def _enforce_no_worse(result: SystemComparison, *, one_metric: bool) -> None:
    """Exit if the candidate is worse, and otherwise say that it has passed."""
    roles = f"The candidate B is {result.b.name}, and the baseline A is {result.a.name}."
    if losses := losses_of(result, one_metric=one_metric):
        exit_if_failed([f"{with_flags('; '.join(losses))}. {roles}"])
    scope = f" in {result.metric}, the only metric checked" if one_metric else ""
    inform(f"Passed: B is no worse than A{scope}. {roles}")
