"""Everything that decides a run's output. A stored run is reused only if all of it matches."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import Field

from dialoglue.models.custom.model import OUTSIDE
from dialoglue.models.recipes import StoredRecipe
from dialoglue.predictions.origin import Fingerprint
from dialoglue.registry.tasks import Task
from dialoglue.runs.job import LOGS, Job, numbered
from dialoglue.runs.leaks import leakage_of
from dialoglue.splits import UNLABELLED, DescribedSetting, Selection, Setting, Stage
from dialoglue.splits.stored_models import StoredModel
from dialoglue.support.documents import Result
from dialoglue.support.files import digest, file_digest
from dialoglue.support.hub import encoder_revision
from dialoglue.support.version import VERSION
from dialoglue.types import Example
from dialoglue.types.synonyms import with_learnt_synonyms

_LIBRARIES = ("numpy", "scikit-learn", "tokenizers", "torch", "transformers")


def versions() -> dict[str, str]:
    return {"dialoglue": VERSION, "code": _code_digest(), **{name: version(name) for name in _LIBRARIES}}


@cache
def _code_digest() -> str:
    """The source that trains and scores. An edited checkout keeps its version number, but not its results."""
    package = Path(__file__).parent.parent
    files = [file for file in package.rglob("*.py") if file.parent.name not in ("cli", "report")]
    return digest({file.relative_to(package).as_posix(): file_digest(file) for file in files})


class StageIdentity(Result):
    seed: int
    data: dict[str, Fingerprint]
    schema_digest: str = Field(alias="schema")


class Identity(Result):
    """A default is what another system's stored score lacks, or an older result."""

    task: str
    task_version: int
    registered: bool = True
    split: str
    limit: int | None
    model: str
    setting: DescribedSetting
    seed: int
    recipe: StoredRecipe
    changes: list[str] = Field(default_factory=list)
    recipe_key: str | None = None
    encoder_revision: str | None = None
    extra_text: list[str] = Field(default_factory=list)
    leaked_rows: int | None = None
    """The scored rows that were also in training, and were left out of that or of the score."""
    left_out_of_training: int | None = None
    """The rows and texts that were not trained on, for being copies of held-out rows."""
    left_out_ids: list[str] = Field(default_factory=list)
    """The rows of the split that are not scored."""
    data: dict[str, Fingerprint]
    fold_count: int | None = None
    best_of: int | None = None
    swept: int | None = None
    fold_changes: list[list[str]] = Field(default_factory=list)
    """The options that each fold chose in a sweep, as KEY=VALUE."""
    refit: Fingerprint | None = None
    schema_digest: str | None = Field(default=None, alias="schema")
    source_model: StoredModel | None = None
    outside_stage: StageIdentity | None = None
    """Another task's, where the `source_stage` that follows has the task's own other domains."""
    source_stage: StageIdentity | None = None
    multitask: dict[str, tuple[str, StageIdentity]] = Field(default_factory=dict)
    """Each task of a joint training, with its recipe's key."""
    versions: dict[str, str] = Field(default_factory=dict)

    @property
    def key(self) -> str:
        """`recipe_key` stands for the options, of which it leaves out those that change no output.

        A sweep's winner is the trial that won, so `best_of` only signs it.
        """
        return digest(self.model_dump(include=set(Identity.model_fields) - {"recipe", "changes", "best_of"}))

    @property
    def source_keys(self) -> list[str]:
        """That of the model after each source stage. None depends on the task that comes after it."""
        start = self.model_dump(include={"recipe_key", "encoder_revision", "source_model", "versions"})
        stages = [stage.to_json() for stage in (self.outside_stage, self.source_stage) if stage]
        return [digest([start, *stages[: count + 1]]) for count in range(len(stages))]


def identify(job: Job) -> Identity:
    leakage = leakage_of(job)
    task, selection, recipe = job.task, job.scored, job.recipe
    others = {"scored": selection.chosen, **selection.pools()}
    others |= {"predicted": job.unscored} if job.predicts_test else {}
    others |= {LOGS: numbered(job.logs.rows)} if job.logs else {}
    own = _of_stage(task, job.stage)
    return Identity(
        **_of_selection(selection),
        model=recipe.name,
        recipe=recipe.stored(),
        changes=list(recipe.changes),
        recipe_key=recipe.key,
        # A stored source has its encoder in it, and the one that it started from may be gone.
        encoder_revision=None if selection.source_model else recipe.encoder and encoder_revision(recipe.encoder),
        extra_text=leakage.extra_text,
        leaked_rows=leakage.leaked_rows,
        left_out_of_training=leakage.left_out_of_training,
        data=own.data | _fingerprints(task, others),
        fold_count=selection.folds,
        best_of=job.best_of,
        swept=job.swept,
        fold_changes=[list(chosen.changes) for chosen in job.fold_recipes],
        refit=_fingerprint(task, job.final_stage.train) if job.refit else None,
        schema=own.schema_digest,
        source_model=selection.source_model.stored if selection.source_model else None,
        outside_stage=_of_stage(task, job.outside_stage) if job.outside_stage else None,
        source_stage=_of_stage(task, job.source_stage) if job.source_stage else None,
        multitask={one.task.name: (one.recipe.key, _of_stage(one.task, one.stage)) for one in job.members},
        versions=versions(),
    )


def identify_outside(selection: Selection, name: str) -> Identity:
    """Of another system, which is known only by its name."""
    rows = {"scored": selection.chosen}
    if selection.setting != Setting():  # Scoring `full` has to work without the training file.
        rows |= {"train": selection.rows("train"), **selection.pools()}
    recipe = StoredRecipe(name=name, model=OUTSIDE, options={})
    return Identity(**_of_selection(selection), model=name, recipe=recipe, data=_fingerprints(selection.task, rows))


def _of_selection(selection: Selection) -> dict[str, Any]:
    task = selection.task
    return {
        "task": task.name,
        "task_version": task.card.version,
        "registered": task.is_shipped,
        "split": selection.split,
        "limit": selection.limit,
        "setting": selection.described_setting,
        "seed": selection.seed,
        "left_out_ids": sorted(selection.excluded),
    }


def _of_stage(task: Task, stage: Stage) -> StageIdentity:
    parts = {"train": stage.train, "validation": stage.validation}
    parts |= {UNLABELLED: stage.unlabelled} if stage.unlabelled else {}
    schema = with_learnt_synonyms(stage.schema, stage.train)
    return StageIdentity(seed=stage.seed, data=_fingerprints(task, parts), schema=digest(schema.to_json()))


def _fingerprints(task: Task, parts: Mapping[str, Sequence[Example]]) -> dict[str, Fingerprint]:
    return {name: _fingerprint(task, rows) for name, rows in parts.items()}


def _fingerprint(task: Task, rows: Sequence[Example]) -> Fingerprint:
    return Fingerprint(rows=len(rows), sha256=task.fingerprint(rows))
