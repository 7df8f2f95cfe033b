"""Running an experiment: plan its jobs, skip those that are done, then train, predict, score and store."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.models.choosing import ModelChoice
from dialoglue.models.families import ENCODER
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.names import listed, suites_among
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.checks import (
    check_data,
    check_effects,
    check_job,
    check_trainable,
    refuse_idle_sweep,
    warn_of_idle_keys,
    warn_of_single_examples,
)
from dialoglue.runs.comparability import Group
from dialoglue.runs.evaluation import (
    diagnose,
    flattered,
    is_run_folder,
    warn_of_no_spans,
    warn_of_seen_services,
    with_family_tables,
)
from dialoglue.runs.experiment import Case, Cell, Experiment, own_share
from dialoglue.runs.folder import TARGET_ONLY_FILE, TEST_PREDICTIONS_FILE, RunFolder, claim
from dialoglue.runs.job import Files, Job, log_paths, logs_for
from dialoglue.runs.leaks import report_leaks
from dialoglue.runs.readability import EncoderChoice
from dialoglue.runs.result import Control, Identity, RunResult, identify
from dialoglue.runs.summary import SuiteAverage, Summary, TransferMean, suite_averages, summarise, transfer_means
from dialoglue.runs.sweep import Sweep, SweepRow, separate_sweeps
from dialoglue.runs.tracking import check_trackers, log_run
from dialoglue.runs.training import (
    ControlPredicted,
    Fitter,
    cross_validate,
    predict_without_source,
    predictions_of,
    refit,
    train_and_predict,
)
from dialoglue.scoring.analysis import analyse
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.splits import ALL, Selection, Setting, as_setting
from dialoglue.support import processes
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import StrPath
from dialoglue.support.notices import collect_warnings, inform, warn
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


def run_job(job: Job, out: Path, fitter: Fitter) -> RunResult:
    with collect_warnings() as warnings, claim(out, job, identity := identify(job)) as folder:
        result = folder.result()
        if result is None:
            folds, rows = job.selection.folds, job.selection.chosen if job.selection.folds else job.stage.train
            inform(f"{job}: {f'{folds} folds of' if folds else 'training on'} {counted(len(rows), 'row')}.")
            result = _execute(job, identity, folder, fitter, warnings)
        else:
            inform(f"{job}: already finished.")
            result = processes.from_main(partial(_with_official_metric, job, folder, result))
            result = _as_winner(job, folder, result)
            for message in result.warnings:
                if message not in warnings:
                    warn(message)
    return result.model_copy(update={"dir": str(folder.path)})


def _execute(job: Job, identity: Identity, folder: RunFolder, fitter: Fitter, warnings: list[str]) -> RunResult:
    intents_only, is_folded, control = job.recipe.family.intents_only, bool(job.selection.folds), None
    evaluator = Evaluator(job.scored, intents_only=intents_only)
    if intents_only:
        warn_of_no_spans(job.recipe.name, job.task)
    if job.best_of:
        warn(flattered(job.recipe.name))
    folder.begin()
    if is_folded:
        own, control, model = cross_validate(job, identity.source_keys, folder.scratch, fitter)
    else:
        own, model = train_and_predict(job, identity.source_keys, folder.scratch, fitter)
    evaluator.count_seen_services(model.lineage)
    warn_of_seen_services(job.recipe.name, model.lineage, evaluator)
    assessment = evaluator.assess(own.predictions)
    folder.store_predictions(own.predictions)
    folder.store_analysis(analyse(evaluator, assessment))
    model = refit(job, model, folder.scratch / "refit") if job.refit else model
    if job.recipe.family.saves and not job.scores_source and (job.refit or not is_folded):
        folder.store_model(model, same_as=fitter.folder_of(model))
        if job.recipe.family is ENCODER:
            folder.store_validation_rows(job.task, job.stage.validation)
    if job.predicts_test:
        folder.store_predictions(predictions_of(model, job.unscored), TEST_PREDICTIONS_FILE)
    del model
    control = control or predict_without_source(job, folder.scratch, own)
    score = with_family_tables(job.recipe, evaluator, assessment)
    if not job.seen.is_known:
        score = score.model_copy(update={"signature": score.signature.adding(seen="unknown")})
    result = RunResult.of(
        score,
        identity,
        source_seed=job.source_seed,
        seconds=own.seconds,
        training=own.training,
        control=_scored_control(evaluator, folder, control) if control else None,
        folds=_fold_scores(job, assessment) if is_folded else None,
        warnings=warnings,
    )
    folder.finish(result)
    return result


def _as_winner(job: Job, folder: RunFolder, result: RunResult) -> RunResult:
    if job.best_of in (None, result.best_of):
        return result
    signature = result.signature.adding(best_of=job.best_of)
    warnings = list(dict.fromkeys([*result.warnings, flattered(job.recipe.name)]))
    folder.finish(
        result := result.model_copy(update={"best_of": job.best_of, "signature": signature, "warnings": warnings})
    )
    return result


def _scored_control(evaluator: Evaluator, folder: RunFolder, control: ControlPredicted) -> Control:
    score = evaluator.assess(control.predictions).score
    folder.store_predictions(control.predictions, TARGET_ONLY_FILE)
    return Control(metrics=score.metrics, interval=score.interval, steps=control.steps)


def _fold_scores(job: Job, assessment: Assessment) -> list[float]:
    by_id = dict(zip((row.id for row in job.scored.chosen), assessment.predictions, strict=True))
    folds = (job.in_fold(fold).selection for fold in range(job.selection.folds or 0))
    parts = (Evaluator(fold) for fold in folds if fold.chosen)
    main = assessment.score.main_metric  # A fold of a joint task may have no row with an intent.
    return [part.compare([by_id[row.id] for row in part.gold]).metrics.get(main, 0.0) for part in parts]


def _with_official_metric(job: Job, folder: RunFolder, result: RunResult) -> RunResult:
    """Score again a run that finished while BERT's vocabulary could not be had."""
    official = job.task.card.official
    if official is None or official.metric in result.metrics or job.selection.setting.target or job.scores_source:
        return result
    score = Evaluator(job.scored).assess(folder.path).score
    earlier = [message for message in result.warnings if not message.startswith(official.metric)]
    warnings = list(dict.fromkeys(earlier + score.warnings))
    result = result.model_copy(update={"metrics": score.metrics, "warnings": warnings})
    folder.finish(result)
    return result


_WIDEST_TRUSTED = 10
"""In points of the 95% interval."""


class Outcome(Result):
    runs: list[RunResult]
    summary: list[Summary]
    suites: list[SuiteAverage]
    transfer: list[TransferMean]
    sweep: list[SweepRow] = Field(default_factory=list)

    def groups(self) -> list[list[RunResult]]:
        """The runs of each row of the summary."""
        runs = iter(self.runs)
        return [list(islice(runs, len(row.seeds))) for row in self.summary]


class _Work(NamedTuple):
    jobs: list[Job]
    is_whole: bool
    """Whether no other shard has any of them."""
    trials: list[SweepRow]


def conduct(experiment: Experiment, gates: Sequence[Gate] = ()) -> Outcome:
    """The gates are checked to be of metrics that there will be, and are left to the caller to apply."""
    check_trackers(experiment.track)
    if is_run_folder(experiment.model):
        check_gates(gates, (Selection(task) for task in experiment.loaded_tasks))
        return _diagnose(experiment)
    fitter = Fitter(experiment.out)

    def run(job: Job) -> RunResult:
        result = run_job(job, experiment.out, fitter)
        log_run(result, experiment.track, experiment.out)
        return result

    if experiment.sweep:
        jobs, is_whole, trials = _after_sweeps(experiment, gates, run, fitter)
    else:
        jobs, is_whole, trials = _own_jobs(experiment, gates)
    groups = defaultdict(list)
    for job in jobs:
        groups[job.task, job.selection.setting].append(run(job))
    _say_if_too_small(groups)
    suites = suites_among(experiment.tasks) if is_whole else {}
    return _outcome(list(groups.values()), suites, is_whole=is_whole).model_copy(update={"sweep": trials})


def _own_jobs(experiment: Experiment, gates: Sequence[Gate]) -> _Work:
    grid = experiment.grid({case: {} for case in experiment.cases})
    jobs = _jobs(own_share(grid, experiment.shard))
    _check(grid, jobs, experiment, gates)
    warn_of_idle_keys(jobs)
    if not jobs:
        inform(f"Shard {experiment.shard} has nothing to do, since the grid has {counted(len(grid), 'part')}.")
    return _Work(jobs, len(jobs) == len(_jobs(grid)), [])


def _after_sweeps(
    experiment: Experiment, gates: Sequence[Gate], run: Callable[[Job], RunResult], fitter: Fitter
) -> _Work:
    """It runs the trials, and gives the winners' jobs."""
    sweeps = [(part, Sweep(part)) for part in separate_sweeps(experiment)]
    for part, sweep in sweeps:
        _check(sweep.final_grid, sweep.own_jobs(), part, gates, sweep.all_jobs())
        refuse_idle_sweep(part.sweep, sweep.all_jobs())
        warn_of_idle_keys(sweep.all_jobs())
    rows, jobs, is_whole = [], [], True
    for part, sweep in sweeps:
        sweep.run(sweep.own_jobs(), run, fitter)
        trials, winners = sweep.verdict()
        rows += trials
        jobs += _jobs(sweep.grid_of(winners))
        is_whole &= len(winners) == len(part.cases)
    return _Work(jobs, is_whole, rows)


def _jobs(cells: Sequence[Cell]) -> list[Job]:
    return [job for cell in cells for job in cell]


def _check(
    grid: Sequence[Cell], own: Sequence[Job], experiment: Experiment, gates: Sequence[Gate], trials: Sequence[Job] = ()
) -> None:
    for task, drawn_from in {job.task: job.selection.drawn_from for job in own}.items():
        settings = [job.selection.setting for job in own if job.task is task]
        check_data(drawn_from, ALL if experiment.folds else experiment.split, settings)
    cases = list({(job.task, job.selection.setting): job for job in _jobs(grid)}.values())
    check_gates(gates, (job.selection for job in cases))
    check_effects([*cases, *trials])


def _say_if_too_small(groups: Mapping[Case, Group]) -> None:
    """A benchmark's test set is what it is, and a user's is a matter of choice."""
    latest = {task: group[0] for (task, setting), group in groups.items() if setting.target is None}
    for task, run in latest.items():
        low, high = run.interval
        is_small = high - low > _WIDEST_TRUSTED or run.rows < FEWEST_TRUSTED
        if is_small and run.split == "test" and run.limit is None and not task.card.checksums:
            inform(
                f"The test split of {task.name}, with {counted(run.rows, 'row')}, is too small to trust: its interval "
                f"spans {high - low:.0f} points. `folds=5` scores every row."
            )


def _diagnose(experiment: Experiment) -> Outcome:
    kept = {key: getattr(experiment, key) for key in ("tasks", "model", "limit", "track", "out")}
    if replace(experiment, settings=tuple(experiment.settings)) != Experiment(**kept):
        raise InputError(
            f"{experiment.model} holds models that are already trained. Leave out all that is for training."
        )
    groups = diagnose(experiment.loaded_tasks, Path(experiment.model), experiment.out, experiment.limit)
    for result in (result for group in groups for result in group):
        log_run(result, experiment.track, experiment.out)
    return _outcome(groups, {}, is_whole=True)


def _outcome(groups: Sequence[Group], suites: Mapping[str, Sequence[Task]], *, is_whole: bool) -> Outcome:
    summary = list(map(summarise, groups))
    return Outcome(
        runs=[result for group in groups for result in group],
        summary=summary,
        suites=suite_averages(groups, suites),
        transfer=transfer_means(groups, summary) if is_whole else [],
    )
