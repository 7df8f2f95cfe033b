"""Doing one job, unless its folder shows that it is done."""

from functools import partial
from pathlib import Path

from dialoglue.models.families import ENCODER
from dialoglue.runs.caveats import flattered, warn_of_no_spans, warn_of_seen_services
from dialoglue.runs.family_tables import with_family_tables
from dialoglue.runs.fitting import Fitter, predictions_of, refit
from dialoglue.runs.identity import Identity, identify
from dialoglue.runs.job import Job
from dialoglue.runs.places import claim
from dialoglue.runs.predicting import ControlPredicted, cross_validate, predict_without_source, train_and_predict
from dialoglue.runs.result import Control, RunResult
from dialoglue.runs.store import TARGET_ONLY_FILE, TEST_PREDICTIONS_FILE, RunFolder
from dialoglue.scoring.analysis import analyse
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.support import processes
from dialoglue.support.errors import counted
from dialoglue.support.notices import collect_warnings, inform, warn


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
