"""The verbs that train: `run` and `pretrain`."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.outcome import next_step_view, outcome_view, unscored_view
from dialoglue.cli.output import dry_run_shown, exit_if_failed, plain, resumable, show, show_json, show_markdown
from dialoglue.cli.tables import Table
from dialoglue.data.recognition import taking_all_rows
from dialoglue.leakage.encoders import TextOrigin
from dialoglue.report.gates import failures_of_runs
from dialoglue.runs.pretraining import pretrain
from dialoglue.runs.runner import outcome_of
from dialoglue.splits import Setting
from dialoglue.support.errors import InputError, counted
from dialoglue.types import Record


def run_command(
    tasks: flags.Tasks,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="RECIPE,...",
            help=(
                "The recipes to train (see `list`), or your class as module:object. Default: fast. For a diagnostic "
                "task such as ax, a run folder."
            ),
        ),
    ] = None,
    encoder: flags.Encoder = None,
    setting: flags.SettingName = "full",
    shots: Annotated[
        str | None,
        Option(
            "--shots", metavar="K,...", help="Train on K rows of each intent, or in other tasks on K rows or dialogues."
        ),
    ] = None,
    fraction: Annotated[
        str | None, Option("--fraction", metavar="F,...", help="Sample this share of the training rows.")
    ] = None,
    ways: Annotated[
        str | None, Option("--ways", metavar="N,...", help="Draw N intents in each episode, with --shots rows each.")
    ] = None,
    episodes: Annotated[int | None, Option("--episodes", metavar="E", help="Score the mean over E episodes.")] = None,
    target: Annotated[
        str | None, Option("--target", metavar="DOMAIN,...", help="Hold out each of these domains in turn, or all.")
    ] = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    seeds: Annotated[
        str, Option("--seeds", metavar="N|S,...", help="Run N seeds, counting from --seed, or a list such as 1,2,3.")
    ] = "1",
    source_seed: Annotated[
        int | None, Option("--source-seed", metavar="S", help="Train one source model, with this seed, for all seeds.")
    ] = None,
    split: Annotated[
        str | None, Option("--split", metavar="SPLIT", help="What to score: test (default), or validation to tune.")
    ] = None,
    limit: flags.Limit = None,
    folds: Annotated[
        int | None, Option("--folds", metavar="K", help="Cross-validate, so that every labelled row is scored.")
    ] = None,
    unlabelled: flags.Unlabelled = False,
    unlabelled_files: Annotated[
        list[Path] | None,
        Option("--unlabelled-file", metavar="FILE", help="Also learn from these logs: text, a table or JSON Lines."),
    ] = None,
    unlabelled_column: Annotated[
        str | None, Option("--unlabelled-column", metavar="NAME", help="The column of the logs that holds the texts.")
    ] = None,
    shard: Annotated[
        str | None, Option("--shard", metavar="I/N", help="Do the I-th of N parts of the runs, for a job array.")
    ] = None,
    assignments: flags.Assignments = None,
    sweeps: Annotated[
        list[str] | None,
        Option("--sweep", metavar="KEY=V1,V2", help="Try these values on validation rows, and score only the best."),
    ] = None,
    track: Annotated[
        list[str] | None, Option("--track", metavar="NAME", help="Log each run to tensorboard, mlflow or wandb.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    refit: Annotated[bool, Option("--refit", help="After scoring, store a model trained on all rows.")] = False,
    multitask: Annotated[bool, Option("--multitask", help="Train one encoder with a head for each task.")] = False,
    out: Annotated[Path, Option("--out", metavar="DIR", file_okay=False, help="Where runs are stored.")] = Path("runs"),
    fresh: Annotated[
        bool, Option("--fresh", help="Train again, into new folders, even if the runs are stored.")
    ] = False,
    fail_under: flags.FailUnder = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Train and score a model. Repeating the command skips finished runs and resumes the others."""
    form, gates = flags.output_format(form, as_json), flags.gates_of(fail_under)
    budgets = product(flags.numbers("--shots", shots, int), flags.numbers("--fraction", fraction, float))
    if folds is not None and split is not None:
        raise InputError("--folds scores every row, whatever its split. Leave out --split.")
    settings = [
        Setting(setting, *budget, target, source, source_without=source_without or (), ways=count, episodes=episodes)
        for budget, count in product(budgets, flags.numbers("--ways", ways, int))
    ]
    listed_seeds = flags.numbers("--seeds", seeds, int)
    pools_rows = folds is not None and source is None  # A source keeps its split, which the user should hear of.
    with resumable(), dry_run_shown(as_json=form == "json"), taking_all_rows(pools_rows):
        outcome = outcome_of(
            tasks=[flags.with_columns(task, text_column, label_column) for task in tasks],
            model=[name for given in models or ["fast"] for name in _model_names(given)],
            setting=settings,
            seed=seed,
            seeds=listed_seeds if len(listed_seeds) > 1 else listed_seeds[0],
            source_seed=source_seed,
            split="test" if split is None else split,
            limit=limit,
            folds=folds,
            unlabelled=unlabelled,
            unlabelled_file=unlabelled_files or (),
            unlabelled_column=unlabelled_column,
            refit=refit,
            multitask=multitask,
            shard=shard,
            encoder=encoder,
            options=flags.assigned(assignments),
            sweep=flags.swept(sweeps),
            track=track or (),
            out=out,
            fresh=fresh,
            gates=gates,
        )
    if form == "json":
        show_json(outcome)
    elif form == "markdown":
        show_markdown(outcome.runs)
        show(unscored_view(outcome.unscored))
    else:
        show(outcome_view(outcome))
        is_one_task = len(tasks) == len(outcome.tasks) == 1
        named = [*tasks, *flags.column_arguments(text_column, label_column)] if is_one_task else None
        show(next_step_view(outcome, out, named))
    exit_if_failed(failures_of_runs(gates, outcome))


def _model_names(given: str) -> list[str]:
    """Split a value of --model at its commas, unless it is a path that has one."""
    return [given] if Path(given).exists() else [name.strip() for name in given.split(",")]


def pretrain_command(
    out: Annotated[Path, Option("--out", metavar="DIR", file_okay=False, help="The folder for the new encoder.")],
    tasks: Annotated[
        list[str] | None, Argument(metavar="[TASK...]", help="Tasks or suites whose training text to use.")
    ] = None,
    text: Annotated[
        list[Path] | None, Option("--text", metavar="FILE", help="A file with one text on each line. May be repeated.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            "--encoder", metavar="ID", help="A Hub id or folder to start from. Default: the encoder of the recipe fast."
        ),
    ] = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    unlabelled: flags.Unlabelled = False,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change an option, such as epochs or max_steps.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """Adapt an encoder to text by masked language modelling. Repeating the command resumes it."""
    if (text_column or label_column) and not tasks:
        raise InputError("--text-column and --label-column name a task's columns, and --text has none. Leave them out.")
    with resumable():
        record = pretrain(
            [flags.with_columns(task, text_column, label_column) for task in tasks or []],
            out=out,
            text=text or [],
            encoder=encoder,
            setting=Setting(setting, shots, fraction, target, source, source_without=source_without or ()),
            seed=seed,
            unlabelled=unlabelled,
            options=flags.assigned(assignments),
        )
    if as_json:
        show_json(record)
    else:
        show(pretraining_view(record))


def pretraining_view(record: Record) -> Iterator[RenderableType]:
    yield Table(["text", "rows"], [[one.name, one.rows] for one in map(TextOrigin.model_validate, record["seen"])])
    perplexity = record["perplexity"]
    if perplexity["after"] is not None:
        yield plain(
            f"held-out perplexity: {perplexity['before']:.2f} before, {perplexity['after']:.2f} after "
            f"({counted(perplexity['texts'], 'text')})",
            "bold",
        )
    yield plain(f"  {record['seconds']:.0f} s. Use it with --encoder {record['dir']}")
