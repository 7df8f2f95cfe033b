"""`fit` and `run`, as Python calls them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dialoglue.models.choosing import ModelChoice
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.names import listed
from dialoglue.registry.tasks import TaskLike
from dialoglue.runs.checks import check_effects, check_job, check_trainable, warn_of_idle_keys, warn_of_single_examples
from dialoglue.runs.experiment import Experiment
from dialoglue.runs.job import Files, Job, log_paths, logs_for
from dialoglue.runs.leaks import report_leaks
from dialoglue.runs.readability import EncoderChoice
from dialoglue.runs.runner import conduct
from dialoglue.runs.training import Fitter
from dialoglue.splits import Selection, Setting, as_setting
from dialoglue.support.files import StrPath
from dialoglue.types import Record


def fit(
    task: TaskLike,
    model: Any = "fast",
    *,
    setting: Setting | str = "full",
    seed: int = 0,
    unlabelled: bool = False,
    unlabelled_file: Files = (),
    unlabelled_column: str | None = None,
    encoder: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
) -> TrainedModel:
    """Train one model in memory, without scoring or storing it.

    Args:
        task: A task's name, the path of its card or its data, or a `Task`.
        model: A recipe's name or file, or your own model as `run` takes it.
        setting: Which rows to train on.
        seed: The seed of sampling and training.
        unlabelled: Also give the model the text of the training rows that the setting leaves out.
        unlabelled_file: Also give it the texts of this file of logs, or of several: text, a table or JSON Lines.
        unlabelled_column: The column of those files that holds the texts.
        encoder: A Hub id or folder to replace the recipe's encoder.
        options: Changes to the recipe's keys.

    Examples:
        >>> model = dialoglue.fit("demo-intents", "tfidf", options={"inverse_penalty": 10})
        >>> model.predict("Where can I park?")[0]["label"]
        'find_dock'
    """
    selection = Selection.of(task, setting, seed)
    check_trainable(selection.task)
    selection.drawn_from.refuse_conflicts("train")
    recipe = ModelChoice(model, encoder, options).recipe_for(selection)
    logs = logs_for(selection.task, log_paths(unlabelled, unlabelled_file, unlabelled_column), unlabelled_column)
    (job,) = EncoderChoice().applied([Job(selection, recipe, reads_unlabelled=unlabelled, logs=logs)])
    check_job(job)
    check_effects([job])
    warn_of_idle_keys([job])
    warn_of_single_examples(selection.drawn_from)
    report_leaks(job)
    return Fitter().fit(job)


def run(
    tasks: TaskLike | Iterable[TaskLike],
    model: Any = "fast",
    *,
    setting: Setting | str | Iterable[Setting | str] = "full",
    seed: int = 0,
    seeds: int = 1,
    source_seed: int | None = None,
    split: str = "test",
    limit: int | None = None,
    folds: int | None = None,
    unlabelled: bool = False,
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
) -> Record:
    """Train, score and store each task in each setting with each seed, skipping finished runs and resuming the others.

    Args:
        tasks: Names of tasks or suites, paths of cards or data, or `Task`s; or one of these.
        model: A recipe's name or file, "module:object", or such an object. For diagnostics, a folder of runs.
        setting: Which rows to train on, or a list of settings.
        seed: The first seed of sampling and training.
        seeds: How many seeds to run.
        source_seed: In transfer, let all seeds share the source model of this one.
        split: What to score: `test`, or `validation` while you tune.
        limit: Score a fixed sample of this many rows or dialogues.
        folds: Cross-validate in this many folds, so that every labelled row is scored.
        unlabelled: Also give the model the text of the training rows that the setting leaves out.
        unlabelled_file: Also give it the texts of this file of logs, or of several: text, a table or JSON Lines.
        unlabelled_column: The column of those files that holds the texts.
        refit: After scoring, store a model trained on all rows.
        multitask: Train one encoder with a head for each task.
        shard: "I/N", to do the I-th of N parts of the work.
        encoder: A Hub id or folder to replace the recipe's encoder.
        options: Changes to the recipe's keys, or keyword arguments for your own class.
        sweep: Values to try for some keys. Each combination is scored on validation rows, and only the best on `split`.
        track: `tensorboard`, `mlflow` or `wandb`, or several, to log each run to.
        out: Where runs are stored.

    Returns:
        What `dialoglue run` prints as JSON: `runs`, `summary`, `suites`, `transfer` and `sweep`.

    Examples:
        >>> outcome = dialoglue.run("demo-intents", "tfidf", sweep={"inverse_penalty": [1, 30]})
        >>> len(outcome["sweep"]), len(outcome["runs"])
        (2, 1)
    """
    experiment = Experiment(
        tasks=listed(tasks),
        model=model,
        settings=list(
            map(as_setting, [setting] if isinstance(setting, str) or not isinstance(setting, Iterable) else setting)
        ),
        seed=seed,
        seeds=seeds,
        source_seed=source_seed,
        split=split,
        limit=limit,
        folds=folds,
        unlabelled=unlabelled,
        unlabelled_files=log_paths(unlabelled, unlabelled_file, unlabelled_column),
        unlabelled_column=unlabelled_column,
        refit=refit,
        multitask=multitask,
        shard=shard,
        encoder=encoder,
        options=options or {},
        sweep=sweep or {},
        track=[track] if isinstance(track, str) else list(track),
        out=Path(out),
    )
    return conduct(experiment).to_json()
