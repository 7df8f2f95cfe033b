"""Runs that have no training rows: the recipe's public source, and a run that has no score."""

import time
from dataclasses import replace
from pathlib import Path

from dialoglue.models.recipes import PublicSource, Recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.runs.folder import RunFolder, lock_job_folder, lock_run_folder
from dialoglue.runs.job import Job
from dialoglue.runs.result import UnscoredRun, identify
from dialoglue.runs.training import Trainer, store_source
from dialoglue.splits import TARGET_VALIDATION, Setting, Stage
from dialoglue.splits.sources import SourceTask
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import cache_home, digest
from dialoglue.support.hub import encoder_revision
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.support.version import VERSION


def with_public_source(job: Job) -> Job:
    """Let the job go on from its recipe's public source, if it needs one. That is then a stored source as any other."""
    if (public := job.public_source) is None:
        return job
    seed = job.source_seed or 0
    with located(f"The source {public.task} of {job.recipe.name}"):
        folder = _cached_source(job, public, seed)
    selection = job.selection
    split = TARGET_VALIDATION if selection.split == "validation" else selection.split
    selection = replace(selection, setting=Setting(shots=0, source=folder), split=split, has_public_source=True)
    return replace(job, selection=selection, source_seed=seed)


def _cached_source(job: Job, public: PublicSource, seed: int) -> Path:
    """Train the source unless the cache has it, and give its folder. Nothing of the job's schema enters its key."""
    recipe = job.recipe.with_options(job.recipe.options.for_source())
    source = SourceTask(job.task, (), public.task)
    source.check(None, is_stored=True)
    key = digest([recipe.key, recipe.encoder and encoder_revision(recipe.encoder), source.data_key, seed, VERSION])
    with lock_run_folder(cache_home() / "sources", source.name, [key[:12]], seed, key) as folder:
        if not folder.has_model():
            inform(
                f"First {recipe.name} learns to find slot values on the public data set {source.name}, "
                f"{_duration(public, recipe)}. This happens once: that model is kept in {folder.path}."
            )
            stage = _stage_of(source, recipe, seed)
            store_source(folder, lambda scratch: TrainedModel.fitted(recipe, stage, scratch))
    return folder.path


def _duration(public: PublicSource, recipe: Recipe) -> str:
    if public.minutes is None:
        return "which can take many minutes"
    keys = " with the recipe's default options" if recipe.changes else ""
    return f"which takes about {public.minutes} min on two cores{keys}, after any download"


def _stage_of(source: SourceTask, recipe: Recipe, seed: int) -> Stage:
    try:
        train, schema = source.rows("train"), source.schema
        validation = source.rows("validation") if recipe.options.chooses_by_validation else []
    except InputError as error:
        raise InputError(f"{error} Or name another task or a stored model as `source=`.") from None
    return Stage(train, validation, [], schema, seed, task=source.name, without=source.without, role="source")


def run_unscored(job: Job, out: Path, trainer: Trainer) -> UnscoredRun:
    """Store the model of a job that has no rows to score, unless its folder has it already."""
    job = with_public_source(job)
    identity = identify(job)
    with lock_job_folder(out, job, identity, fresh=trainer.renews(identity.key)) as folder:
        if run := folder.unscored():
            inform(f"{job}: already finished.")
            for message in run.warnings:
                warn(message)
        else:
            run = _make_and_store(job, UnscoredRun.model_validate(dict(identity)), folder, trainer)
    return run.model_copy(update={"dir": str(folder.path)})


def _make_and_store(job: Job, planned: UnscoredRun, folder: RunFolder, trainer: Trainer) -> UnscoredRun:
    started = time.monotonic()
    with collect_warnings() as warnings:
        job.leakage.notes.show()
        announce_schema(job)
        folder.begin()
        model = trainer.train(job, planned.source_keys, folder.scratch)
        folder.store_model(model)
    seconds = round(time.monotonic() - started, 1)
    run = planned.model_copy(update={"seconds": seconds, "training": model.training, "warnings": warnings})
    folder.finish_unscored(run)
    return run


def announce_schema(job: Job) -> None:
    """Say that a model is made of the schema, and what it will lack."""
    inform(f"{job}: with no training rows, the model is made from the schema.")
    schema, family = job.task.schema, job.recipe.family
    if schema.is_of_test_rows:
        warn(
            f"{job.task.name} has no training rows and no schema, so the model chooses only among the labels and "
            "slots of the test rows, which flatters its score. List all labels and slots in a card beside those rows."
        )
    if schema.out_of_scope is not None and family.gives_confidence:
        warn(
            f"Without rows, {job.recipe.name} learns no threshold for {schema.out_of_scope}. "
            "To reject off-topic texts, give `threshold=` to `predict`."
        )
