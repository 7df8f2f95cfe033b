"""Running an experiment: plan its jobs, skip those that are done, and train, predict, score and store the others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import Field, InstanceOf

from dialoglue.leakage.screening import scored_rows
from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.metrics.paired import paired_test
from dialoglue.models.families import ENCODER
from dialoglue.models.sharing import sharing
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.names import suites_among
from dialoglue.registry.tasks import Task
from dialoglue.runs.comparability import Group
from dialoglue.runs.episodes import EpisodeRun
from dialoglue.runs.evaluation import (
    diagnose,
    flattered,
    names_folder_of_runs,
    warn_of_no_spans,
    warn_of_seen_services,
    with_family_tables,
)
from dialoglue.runs.experiment import Case, Experiment, Plan
from dialoglue.runs.folder import (
    TARGET_ONLY_FILE,
    TARGET_ONLY_MEASURE_FILE,
    TEST_PREDICTIONS_FILE,
    RunFolder,
    lock_job_folder,
)
from dialoglue.runs.from_schema import announce_schema, run_unscored, with_public_source
from dialoglue.runs.job import Job
from dialoglue.runs.model_list import for_each_model, models_in
from dialoglue.runs.result import Control, Identity, RunResult, UnscoredRun, identify
from dialoglue.runs.summary import SuiteAverage, Summary, TransferMean, suite_averages, summarise, transfer_means
from dialoglue.runs.sweep import SweepRow, checked_sweep
from dialoglue.runs.tracking import check_trackers, log_run
from dialoglue.runs.training import (
    ControlPredicted,
    Trainer,
    cross_validate,
    predict_control,
    predictions_of,
    refit,
    train_and_predict,
    uses_source,
)
from dialoglue.scoring.analysis import analyse
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.splits import Selection
from dialoglue.support import processes
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import collect_warnings, each_message_once, inform, warn
from dialoglue.types import Record

_WIDEST_TRUSTED = 10
"""In points of the 95% interval."""


class Outcome(Result):
    """All that one call of `run` comes to."""

    runs: list[RunResult]
    summary: list[Summary]
    suites: list[SuiteAverage]
    transfer: list[TransferMean]
    sweep: list[SweepRow]
    tasks: list[InstanceOf[Task]] = Field(exclude=True)
    """The loaded tasks, which tell the metrics that a gate applies to."""
    unscored: list[UnscoredRun] = Field(default_factory=list, exclude=True)

    def to_json(self) -> Record:
        """Give it as JSON, where the runs that have no score follow the others."""
        record = super().to_json()
        return record | {"runs": [*record["runs"], *(run.to_json() for run in self.unscored)]}

    def groups(self) -> list[list[RunResult]]:
        """Give the runs of each row of the summary."""
        runs = iter(self.runs)
        return [list(islice(runs, len(row.seeds))) for row in self.summary]


@each_message_once()
def outcome_of(*, gates: Sequence[Gate] = (), **arguments: Any) -> Outcome:
    """Do what `run` does with these arguments, and give the typed outcome.

    The gates are checked to be of metrics that there will be, and are left to the caller to apply.
    """
    experiment = Experiment.of(**arguments)
    check_trackers(experiment.track)
    if all(map(names_folder_of_runs, models_in(experiment))):
        return _diagnostics(experiment, gates)
    with sharing() if _meets_texts_again(experiment) else nullcontext():
        return _run_models(experiment, gates)


def _meets_texts_again(experiment: Experiment) -> bool:
    """Tell whether several models train on one task, and so gain by sharing what a frozen encoder has computed."""
    if experiment.folds or experiment.sweep or any(setting.episodes for setting in experiment.settings):
        return True
    return len(models_in(experiment)) * len(experiment.seeds) * len(experiment.cases) > len(experiment.loaded_tasks)


def _run_models(experiment: Experiment, gates: Sequence[Gate]) -> Outcome:
    trainer = Trainer(experiment.out, fresh=experiment.fresh)
    run_job = partial(_run_job, experiment=experiment, trainer=trainer)
    # Every model's jobs are checked before any trains. A sweep's plan is known only after its trials.
    planned = [
        checked_sweep(part, gates, run_job, trainer) if part.sweep else part.plan(gates)
        for part in for_each_model(experiment)
    ]
    groups: dict[tuple[int, Case], Group] = defaultdict(list)
    trials, unscored, is_whole = [], [], True
    for place, entry in enumerate(planned):
        plan, rows = (entry, []) if isinstance(entry, Plan) else entry()
        for job in plan.jobs:
            if job.is_scored:
                groups[place, (job.task, job.selection.setting)].append(run_job(job))
            else:
                unscored.append(run_unscored(job, experiment.out, trainer))
        trials += rows
        is_whole &= plan.is_whole
    _say_if_too_small({case: group for (_, case), group in groups.items()})
    outcome = _outcome(experiment, list(groups.values()), trials, is_whole=is_whole)
    return outcome.model_copy(update={"unscored": unscored})


def _run_job(job: Job, experiment: Experiment, trainer: Trainer) -> RunResult:
    """Do the job under its folder's lock, unless that holds its result already."""
    job = with_public_source(job)
    with collect_warnings() as warnings:
        identity = identify(job)
        job.leakage.notes.show()
        with lock_job_folder(experiment.out, job, identity, fresh=trainer.renews(identity.key)) as folder:
            if finished := folder.result():
                inform(f"{job}: already finished.")
                result = _brought_up_to_date(job, folder, finished)
                for message in result.warnings:
                    if message not in warnings:
                        warn(message)
            else:
                _announce(job)
                result = _train_and_score(job, identity, folder, trainer, warnings)
    result = result.model_copy(update={"dir": str(folder.path)})
    log_run(result, experiment.track, experiment.out)
    return result


def _train_and_score(
    job: Job, identity: Identity, folder: RunFolder, trainer: Trainer, warnings: list[str]
) -> RunResult:
    """Train, predict, score and store. `warnings` fills meanwhile, and is stored with the result."""
    if job.selection.setting.episodes:
        return EpisodeRun(job, identity, folder, trainer).finish(warnings)
    evaluator = Evaluator(job.scored, intents_only=job.recipe.family.intents_only)
    folder.begin()
    if job.selection.folds:
        predicted, control, model = cross_validate(job, identity.source_keys, folder.scratch, trainer)
    else:
        predicted, model = train_and_predict(job, identity.source_keys, folder.scratch, trainer)
        control = None

    evaluator.count_seen_services(model.history)
    warn_of_seen_services(job.recipe.name, model.history, evaluator)
    assessment = evaluator.assess(predicted.predictions)
    folder.store_predictions(predicted.predictions)
    folder.store_analysis(analyse(evaluator, assessment))
    folder.store_measure(assessment)

    if job.refit:
        model = refit(job, model, folder.scratch / "refit")
    _store_model(job, model, folder, trainer)
    if job.predicts_test:
        folder.store_predictions(predictions_of(model, job.unscored), TEST_PREDICTIONS_FILE)
    del model  # The control needs its memory.

    control = control or predict_control(job, folder.scratch, predicted)
    result = RunResult.of(
        job.marked(with_family_tables(job.recipe, evaluator, assessment)),
        identity,
        source_seed=job.source_seed,
        seconds=predicted.seconds,
        training=predicted.training,
        control=_scored_control(job, evaluator, folder, control, assessment) if control else None,
        folds=_fold_scores(job, assessment) if job.selection.folds else None,
        warnings=warnings,
    )
    folder.finish(result)
    return result


def _announce(job: Job) -> None:
    """Say what is about to train, and what will limit its score."""
    if job.selection.is_from_schema:
        announce_schema(job)
    elif job.selection.folds:
        inform(
            f"{job}: {job.selection.folds}-fold cross-validation on {counted(len(scored_rows(job.selection)), 'row')}."
        )
    else:
        each = " in each episode" if job.selection.setting.episodes else ""
        inform(f"{job}: {job.use_of_rows()}{each}.")
    if job.recipe.family.intents_only:
        warn_of_no_spans(job.recipe.name, job.task)
    if job.best_of:
        warn(flattered(job.recipe.name))


def _store_model(job: Job, model: TrainedModel, folder: RunFolder, trainer: Trainer) -> None:
    """Store the model, unless it is only a fold's, or a source model that was scored to choose options."""
    is_of_one_fold = job.selection.folds and not job.refit
    if not job.recipe.family.saves or job.scores_source or is_of_one_fold:
        return
    folder.store_model(model, same_as=trainer.folder_of(model))
    trainer.note_stored(job, folder.path)
    if job.recipe.family is ENCODER:
        folder.store_validation_rows(job.task, job.stage.validation)


def _scored_control(
    job: Job, evaluator: Evaluator, folder: RunFolder, control: ControlPredicted, transfer: Assessment
) -> Control:
    """Score and store the control's predictions, and test the transfer's gain over them."""
    assessment = evaluator.assess(control.predictions)
    folder.store_predictions(control.predictions, TARGET_ONLY_FILE)
    folder.store_measure(assessment, TARGET_ONLY_MEASURE_FILE)
    score, is_used = assessment.score, uses_source(job)
    ours, theirs = (one.comparison.measures[score.main_metric] for one in (transfer, assessment))
    return Control(
        metrics=score.metrics,
        interval=score.interval,
        steps=control.steps,
        source_used=is_used,
        gain_interval=paired_test([ours], [theirs]).interval if is_used else None,
    )


def _fold_scores(job: Job, assessment: Assessment) -> list[float]:
    by_id = dict(zip((row.id for row in scored_rows(job.scored)), assessment.predictions, strict=True))
    folds = (job.in_fold(fold).selection for fold in range(job.selection.folds or 0))
    parts = (Evaluator(fold) for fold in folds if scored_rows(fold))
    main = assessment.score.main_metric  # A fold of a joint task may have no row with an intent.
    return [part.compare([by_id[row.id] for row in part.gold]).metrics.get(main, 0.0) for part in parts]


def _brought_up_to_date(job: Job, folder: RunFolder, result: RunResult) -> RunResult:
    """Add to a finished run what could not be known when it finished."""
    result = processes.from_main(partial(_with_official_metric, job, folder, result))
    if job.best_of not in (None, result.best_of):  # It was one of the trials, and has since won.
        signature = result.signature.adding(best_of=job.best_of)
        warnings = list(dict.fromkeys([*result.warnings, flattered(job.recipe.name)]))
        result = result.model_copy(update={"best_of": job.best_of, "signature": signature, "warnings": warnings})
        folder.finish(result)
    return result


def _with_official_metric(job: Job, folder: RunFolder, result: RunResult) -> RunResult:
    """Score again a run that finished while BERT's vocabulary could not be had."""
    official = job.task.card.official
    is_of_a_part = job.selection.setting.target or job.scores_source or result.episodes
    if official is None or official.metric in result.metrics or is_of_a_part:
        return result
    score = Evaluator(job.scored).assess(folder.path).score
    earlier = [message for message in result.warnings if not message.startswith(official.metric)]
    warnings = list(dict.fromkeys(earlier + score.warnings))
    result = result.model_copy(update={"metrics": score.metrics, "warnings": warnings})
    folder.finish(result)
    return result


def _say_if_too_small(groups: Mapping[Case, Group]) -> None:
    """Suggest folds where a user's test split is small. A benchmark's is what it is."""
    latest = {task: group[0] for (task, setting), group in groups.items() if not (setting.target or setting.episodes)}
    small = []
    for task, run in latest.items():
        low, high = run.interval
        is_small = high - low > _WIDEST_TRUSTED or run.rows < FEWEST_TRUSTED
        may_be_folded = run.setting.shots != 0 and not task.card.checksums
        if is_small and run.split == "test" and run.limit is None and may_be_folded:
            small.append(f"{task.name} ({counted(run.rows, 'row')})")
    if small:
        inform(f"The test split is too small for a precise score in {first_few(small)}. `folds=5` scores every row.")


def _diagnostics(experiment: Experiment, gates: Sequence[Gate]) -> Outcome:
    """Score the models in a folder of runs on diagnostic sets, which have nothing to train on."""
    check_gates(gates, (Selection(task) for task in experiment.loaded_tasks))
    kept = {key: getattr(experiment, key) for key in ("tasks", "model", "limit", "track", "out")}
    if experiment != Experiment(**kept):
        raise InputError(
            f"{experiment.model} holds trained models, so nothing is trained. "
            "Beside the tasks, give only `limit=`, `track=` or `out=`."
        )
    tasks, folders = experiment.loaded_tasks, map(Path, models_in(experiment))
    groups = [group for folder in folders for group in diagnose(tasks, folder, experiment.out, experiment.limit)]
    for group in groups:
        for result in group:
            log_run(result, experiment.track, experiment.out)
    return _outcome(experiment, groups, [], is_whole=False)


def _outcome(experiment: Experiment, groups: Sequence[Group], trials: list[SweepRow], *, is_whole: bool) -> Outcome:
    """Sum up the runs. Means over a suite or over targets are only for a whole experiment, and not for a shard."""
    summary = list(map(summarise, groups))
    return Outcome(
        runs=[result for group in groups for result in group],
        summary=summary,
        suites=suite_averages(groups, suites_among(experiment.tasks)) if is_whole else [],
        transfer=transfer_means(groups, summary) if is_whole else [],
        sweep=trials,
        tasks=experiment.loaded_tasks,
    )
