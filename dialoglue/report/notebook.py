"""`run`, `compare` and `table` as Python calls them. Their results show as tables, and turn into frames and LaTeX."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dialoglue.data.memory import Data
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.report.frames import comparison_frame, runs_frame, tables_frame
from dialoglue.report.paper_formats import for_a_notebook, for_a_paper
from dialoglue.report.paper_tables import PaperTable, Row
from dialoglue.report.report import report_of
from dialoglue.report.summaries import comparison_in_html, comparison_in_latex
from dialoglue.results.compare import comparison_of
from dialoglue.results.differences import SystemComparison
from dialoglue.results.leaderboard import Finished, is_returned, runs_in
from dialoglue.results.sides import Given
from dialoglue.runs.comparability import grouped
from dialoglue.runs.job import Files
from dialoglue.runs.result import RunResult
from dialoglue.runs.runner import outcome_of
from dialoglue.splits import Setting
from dialoglue.support.errors import InputError, counted, expect, first_few, unknown
from dialoglue.support.files import StrPath

if TYPE_CHECKING:
    from pandas import DataFrame


class Runs(dict[str, Any]):
    """What `run` returns: a dict of its JSON, which a notebook shows as a table."""

    def __init__(self, record: Mapping[str, Any], tasks: Sequence[Task] = ()) -> None:
        super().__init__(record)
        self.tasks = tasks

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the tasks' rows out of a copy or a pickle."""
        return type(self), (dict(self),)

    def to_frame(self) -> "DataFrame":
        """Give a pandas frame with a row for each run and metric."""
        return runs_frame(runs_in(self))

    def to_latex(self, *, baseline: str | None = None, names: Mapping[str, str] | None = None) -> str:
        """Write the runs as `table` does."""
        return table(self, baseline=baseline, names=names).to_latex()

    def _repr_html_(self) -> str | None:
        return table(self)._repr_html_() if self["summary"] else None


class Comparison(dict[str, Any]):
    """What `compare` returns: a dict of its JSON, which a notebook shows as a table."""

    def to_frame(self) -> "DataFrame":
        """Give a pandas frame with a row for each metric."""
        return comparison_frame(SystemComparison.model_validate(self))

    def to_latex(self, a: str | None = None, b: str | None = None) -> str:
        """Write both scores, the candidate's gain and its test as a `tabular`. `a` and `b` name the systems."""
        result = SystemComparison.model_validate(self)
        return comparison_in_latex(result, a or result.a.name, b or result.b.name)

    def _repr_html_(self) -> str:
        return comparison_in_html(SystemComparison.model_validate(self))


class Table:
    """What `table` returns: a paper's tables, with models down and tasks across."""

    def __init__(self, tables: Sequence[PaperTable]) -> None:
        self._tables = tables

    def to_frame(self) -> "DataFrame":
        """Give a pandas frame with a row for each score, and its gain over any baseline."""
        return tables_frame(self._tables)

    def to_latex(self) -> str:
        """Write the tables, with their captions, in LaTeX that needs no package."""
        return for_a_paper(self._tables, "latex")

    def to_markdown(self) -> str:
        """Write the tables, with their captions, in Markdown."""
        return for_a_paper(self._tables, "markdown")

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return for_a_notebook(self._tables)


def run(
    tasks: TaskLike | Iterable[TaskLike],
    model: Any = "fast",
    *,
    setting: Setting | str | Iterable[Setting | str] = "full",
    seed: int = 0,
    seeds: int | Iterable[int] = 1,
    source_seed: int | None = None,
    split: str = "test",
    limit: int | None = None,
    folds: int | None = None,
    unlabelled: bool | Data = False,
    unlabelled_file: Files = (),
    unlabelled_column: str | None = None,
    refit: bool = False,
    multitask: bool = False,
    shard: str | None = None,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    track: str | Iterable[str] = (),
    out: StrPath = "runs",
    fresh: bool = False,
) -> Runs:
    """Train, score and store each task in each setting with each seed, skipping finished runs and resuming the others.

    Args:
        tasks: Names of tasks or suites, paths of cards or data, data in memory, or `Task`s; or one of these.
        model: A recipe's name or file, your own class or "module:object", or a list of these. Each gets only the
            arguments that it can use. For GLUE's diagnostics, give a folder of runs.
        setting: Which rows to train on, or a list of settings.
        seed: The first seed of sampling and training.
        seeds: How many seeds to run, or a list of them.
        source_seed: In transfer, train the source model once with this seed, and share it among all seeds.
        split: What to score: `test`, or `validation` while you tune.
        limit: Score a fixed sample of this many rows or dialogues.
        folds: Cross-validate in this many folds, so that every labelled row is scored.
        unlabelled: Unlabelled texts to learn from. True takes those of the training rows that the setting leaves out.
        unlabelled_file: One or more files of unlabelled texts: plain text, a table or JSON Lines.
        unlabelled_column: The column of those files that holds the texts.
        refit: After scoring, store a model trained on all rows.
        multitask: Train one encoder with a head for each task.
        shard: "I/N", to do the I-th of N parts of the work.
        encoder: A Hub id or folder to replace the recipe's encoder.
        options: Changes to the recipe's keys, or keyword arguments for your own class.
        sweep: Values to try for some keys. Each combination is scored on validation rows, and only the best on `split`.
        track: `tensorboard`, `mlflow` or `wandb`, or several, to log each run to.
        out: Where runs are stored.
        fresh: Train again, into new folders, even if the runs are stored. The new ones count from then on.

    Returns:
        What `dialoglue run` prints as JSON: `runs`, `summary`, `suites`, `transfer` and `sweep`. A schema with no rows
        gives a run whose `dir` has the model, and whose `metrics` are empty.

        A run is its `result.json` and its `dir`. It has the keys of `score`, and `model`, `setting`, `seed`, `recipe`,
        `seconds`, `extra_text`, `source_model` and the counts of leaks. `target_only` has a transfer's control,
        `folds` each fold's score, and `episodes` each episode's `scores`. `training` has the learning `curve`, and
        any `mlm_curve`, `self_training` rounds or `usage` of a language model.

        A row of `summary` has `task`, `model`, `setting`, `split`, `seeds`, `main_metric`, `mean`, `std` and `notes`.
        A transfer adds `floor`, `target_only`, `source_used`, `gain` and `gain_interval`, and `transfer` averages
        such rows over the targets. Each of `suites` has its `suite`, its `tasks` and their `average`. `sweep` lists
        the trials, best first, with their `options`, `validation` score and `dirs`.

    Examples:
        >>> outcome = dialoglue.run("demo-intents", "tfidf", sweep={"inverse_penalty": [1, 30]})
        >>> len(outcome["sweep"]), len(outcome["runs"])
        (2, 1)
    """
    outcome = outcome_of(**locals())  # Every argument, by its name.
    return Runs(outcome.to_json(), outcome.tasks)


def compare(
    task: TaskLike | Given | None = None,
    a: Given | None = None,
    b: Given | None = None,
    *,
    split: str | None = None,
    setting: Setting | str | None = None,
    seed: int | None = None,
    limit: int | None = None,
    allow_missing: bool = False,
    metric: str | None = None,
    normalize: bool = False,
    prediction_column: str | Sequence[str] | None = None,
    shared_rows: bool = False,
    keep_seen: bool = False,
) -> Comparison:
    """Measure the candidate B's gain over the baseline A with a paired test, and list the rows where they differ.

    Args:
        task: A task as `run` takes it. Leave it out for runs: write `compare(a, b)`, or `compare(runs)` for the result
            of one `run` of two models.
        a: The baseline: what `run` returned, predictions, a folder of a run, of seeds or of a saved model, or a model.
        b: The candidate, in any of those forms.
        split: The rows to compare on. `split`, `setting`, `seed` and `limit` default to those that the runs were scored
            with, and otherwise to all the test rows.
        setting: The setting that the rows were exported with.
        seed: The seed of the setting's sample.
        limit: Compare on a fixed sample of this many rows or dialogues.
        allow_missing: Count rows without a prediction as wrong, instead of refusing.
        metric: The metric to compare, instead of the task's main one.
        normalize: Forgive how a prediction is written, such as its case.
        prediction_column: The column or key that holds the predictions, in each system that is given as predictions.
        shared_rows: Leave out the rows that either system lacks, instead of refusing.
        keep_seen: Keep the rows that a stored model has trained or validated on.

    Returns:
        What `dialoglue compare` prints as JSON: the `metric`, the scores `a` and `b`, and B's `gain` with its
        `gain_interval` and `p_value`. `difference` and `interval` are A's score minus B's. `also` repeats these keys
        for further metrics, and `b_lacks` names those that only A can be scored by. `by_label` counts the rows that B
        `broke` and `mended`, and `differing` lists them. `rows`, `left_out`, `seen_rows`, `paired_seeds` and `episodes`
        say what was compared.

    Examples:
        >>> dialoglue.compare(dialoglue.run("demo-intents", ["majority", "tfidf"]))["gain"] > 0
        True
    """
    result = comparison_of(
        *_task_and_systems(task, a, b),
        split=split,
        setting=setting,
        seed=seed,
        limit=limit,
        allow_missing=allow_missing,
        metric=metric,
        normalize=normalize,
        prediction_column=prediction_column,
        shared_rows=shared_rows,
        keep_seen=keep_seen,
    )
    return Comparison(result.to_json())


def _task_and_systems(*arguments: Any) -> tuple[Any, Given, Given]:
    """Tell the task from the two systems, which may both be in what one `run` returned."""
    given = [argument for argument in arguments if argument is not None]
    if 0 < len(given) < 3 and is_returned(last := given[-1]) and not is_returned(given[:-1]):
        systems = grouped(runs_in(last), lambda run: run.model)
        if len(systems) == 2:
            records = ({"runs": [run.to_json() for run in runs], "summary": []} for runs in systems.values())
            given[-1:] = [Runs(record, getattr(last, "tasks", ())) for record in records]
        elif len(given) == 1:
            raise InputError(
                f"These runs are of {counted(len(systems), 'model')}, and `compare` takes two. "
                "To test more, use `dialoglue.table` with `baseline=`."
            )
    if len(given) < 2:
        raise InputError("Give the baseline and the candidate, or what one `run` of two models returned.")
    return given[0] if len(given) == 3 else None, given[-2], given[-1]


def table(
    runs: Finished | Iterable[Finished], *, baseline: str | None = None, names: Mapping[str, str] | None = None
) -> Table:
    """Arrange finished runs as a paper does, with models down and tasks across.

    Args:
        runs: What `run` returned, a folder of runs, or a list of these. In a dict, each key names its value's row.
        baseline: The name of the row to test the others against. Scores that differ from it by a paired test get a
            mark.
        names: What to call models, such as `{"tfidf": "TF-IDF"}`.

    Returns:
        A table with `to_latex()`, `to_markdown()` and `to_frame()`.

    Examples:
        >>> runs = dialoglue.run("demo-intents", ["majority", "tfidf"])
        >>> dialoglue.table(runs, baseline="majority", names={"tfidf": "TF-IDF"}).to_frame()["model"].tolist()
        ['majority', 'TF-IDF']
    """
    expect(Mapping, "a dict from models to their names", names=names)
    names = names or {}
    if isinstance(runs, Mapping) and not is_returned(runs):
        found = [run for name, own in runs.items() for run in _as_one_row(str(name), runs_in(own, skip_damaged=True))]
    else:
        found = runs_in(runs, skip_damaged=True)
    models = {run.model for run in found}
    if absent := [model for model in names if model not in models]:
        raise unknown("model to name", absent[0], models)
    found = [run.model_copy(update={"model": str(names.get(run.model, run.model))}) for run in found]
    tables = report_of(found).tables(None if baseline is None else names.get(baseline, baseline))
    return Table(_in_order(tables, list(dict.fromkeys(run.model for run in found))))


def _as_one_row(name: str, runs: Sequence[RunResult]) -> list[RunResult]:
    """Give one model's runs a name, which then stands for the options that all of them have changed."""
    if len(models := list(dict.fromkeys(run.model for run in runs))) > 1:
        raise InputError(
            f"{name!r} would name several models: {first_few(models)}. Give each model a name, in the dict `names`."
        )
    shared = {change for run in runs for change in run.changes if all(change in other.changes for other in runs)}
    return [
        run.model_copy(update={"model": name, "changes": [change for change in run.changes if change not in shared]})
        for run in runs
    ]


def _in_order(tables: Sequence[PaperTable], models: Sequence[str]) -> list[PaperTable]:
    """Put the rows in the order in which their models were given. A control's name begins with its model's."""

    def place(row: Row) -> int:
        return models.index(max((model for model in models if row.model.startswith(model)), key=len))

    return [
        one._replace(blocks=[block._replace(rows=sorted(block.rows, key=place)) for block in one.blocks])
        for one in tables
    ]
