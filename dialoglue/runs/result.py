"""A run's result.json: its identity, which decides whether a stored run is reused, and its score."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, FiniteFloat, TypeAdapter, field_validator, model_validator

from dialoglue import migrations
from dialoglue.kinds.slots import INTENT_METRIC
from dialoglue.leakage.logs import numbered
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.leakage.stored_runs import Fingerprint
from dialoglue.models.custom.model import OUTSIDE
from dialoglue.models.recipes import StoredRecipe
from dialoglue.registry.tasks import Task
from dialoglue.runs.job import LOGS, Job
from dialoglue.scoring.score import Interval, Score
from dialoglue.splits import UNLABELLED, DescribedSetting, Selection, Setting, Stage
from dialoglue.splits.history import TrainedOn
from dialoglue.splits.sources import StoredModel
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError
from dialoglue.support.files import digest, file_digest, read_json, write_json
from dialoglue.support.hub import encoder_revision
from dialoglue.support.version import VERSION
from dialoglue.types import Example, Record
from dialoglue.types.synonyms import with_learnt_synonyms

RESULT_FORMAT = 1
_PACKAGES_ABOVE_RUNS = ("auditing", "cli", "discovery", "integrations", "packaging", "report", "results", "server")
"""No run imports these, so a change to them leaves stored runs valid."""
_LIBRARIES = ("numpy", "scikit-learn", "tokenizers", "torch", "transformers")


def versions() -> dict[str, str]:
    return {"dialoglue": VERSION, "code": _code_digest(), **{name: version(name) for name in _LIBRARIES}}


@cache
def _code_digest() -> str:
    """Hash the code that trains and scores. An edited checkout keeps its version number, but not its results."""
    package = Path(__file__).parent.parent
    paths = [file.relative_to(package) for file in package.rglob("*.py")]
    kept = [path for path in paths if path.parts[0] not in _PACKAGES_ABOVE_RUNS]
    return digest({path.as_posix(): file_digest(package / path) for path in kept})


class StageIdentity(Result):
    seed: int
    data: dict[str, Fingerprint]
    schema_digest: str = Field(alias="schema")


class Identity(Result):
    """Everything that decides a run's output. A stored run is reused only if all of it matches.

    A default is what another system's stored score lacks, or an older result.
    """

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
        """Hash all that decides the run's output.

        `recipe_key` stands for the options, of which it leaves out those that change no output. A sweep's winner is the
        trial that won, so `best_of` only enters the signature.
        """
        return digest(self.model_dump(include=set(Identity.model_fields) - {"recipe", "changes", "best_of"}))

    @property
    def source_keys(self) -> list[str]:
        """Give the key of the model after each source stage. None depends on the task that comes after it."""
        start = self.model_dump(include={"recipe_key", "encoder_revision", "source_model", "versions"})
        stages = [stage.to_json() for stage in (self.outside_stage, self.source_stage) if stage]
        return [digest([start, *stages[: count + 1]]) for count in range(len(stages))]


def identify(job: Job) -> Identity:
    """Describe all that decides the job's output."""
    leakage = job.leakage
    task, selection, recipe = job.task, job.scored, job.recipe
    others = {"scored": scored_rows(selection), **selection.protocol.pools()}
    if job.predicts_test:
        others["predicted"] = job.unscored
    if job.logs:
        others[LOGS] = numbered(job.logs.rows)
    stage = _of_stage(task, job.stage)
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
        data=stage.data | _fingerprints(task, others),
        fold_count=selection.folds,
        best_of=job.best_of,
        swept=job.swept,
        fold_changes=[list(chosen.changes) for chosen in job.fold_recipes],
        refit=_fingerprint(task, job.stages.final.train) if job.refit else None,
        schema=stage.schema_digest,
        source_model=selection.source_model.stored if selection.source_model else None,
        outside_stage=_of_stage(task, job.stages.outside) if job.stages.outside else None,
        source_stage=_of_stage(task, job.stages.source) if job.stages.source else None,
        multitask={one.task.name: (one.recipe.key, _of_stage(one.task, one.stage)) for one in job.members},
        versions=versions(),
    )


def identify_other_system(selection: Selection, name: str) -> Identity:
    """Identify another system's score, of which only the name and the rows are known."""
    rows = {"scored": scored_rows(selection)}
    if selection.setting != Setting():  # Scoring `full` has to work without the training file.
        rows |= {"train": screening_of(selection).for_training("train"), **selection.protocol.pools()}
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
    if stage.unlabelled:
        parts[UNLABELLED] = stage.unlabelled
    schema = with_learnt_synonyms(stage.schema, stage.train)
    return StageIdentity(seed=stage.seed, data=_fingerprints(task, parts), schema=digest(schema.to_json()))


def _fingerprints(task: Task, parts: Mapping[str, Sequence[Example]]) -> dict[str, Fingerprint]:
    return {name: _fingerprint(task, rows) for name, rows in parts.items()}


def _fingerprint(task: Task, rows: Sequence[Example]) -> Fingerprint:
    return Fingerprint(rows=len(rows), sha256=task.fingerprint(rows))


class Control(Result):
    """The same model without the source."""

    optional_keys = ("gain_interval",)

    metrics: dict[str, FiniteFloat]
    interval: Interval
    steps: int | None
    source_used: bool = True
    """If not, the transfer's model is this very one, and has no gain."""
    gain_interval: Interval | None = None
    """Of the transfer's main metric less this one's, by a paired test on the same rows."""


class EpisodeScores(Result):
    """What a run's episodes scored, and what they started from."""

    optional_keys = ("target_only",)

    scores: dict[str, list[FiniteFloat]]
    """Each metric, in each episode."""
    target_only: list[FiniteFloat] | None = None
    """In a transfer, the control's main metric in each episode."""
    source_used: bool
    source: list[TrainedOn]
    """The tasks and domains that the source model trained on, as far as they are known."""


class CurvePoint(Result):
    epoch: int
    step: int | None = None
    loss: float | None = None
    validation: float | None = None


class RunResult(Identity, Score):
    """What result.json holds."""

    model_config = ConfigDict(extra="allow")
    optional_keys = ("target_only", "folds", "episodes", "dir")

    format: Literal[1] = 1
    target_only: Control | None = None
    folds: list[FiniteFloat] | None = None
    """Each fold's main metric."""
    episodes: EpisodeScores | None = None
    seconds: FiniteFloat | None
    training: Record
    """As the model's family words it."""
    dir: str | None = None
    """Where it was found. A folder may be moved, so this is not stored."""

    @classmethod
    def of(
        cls,
        score: Score,
        identity: Identity,
        *,
        source_seed: int | None = None,
        seconds: float | None = None,
        training: Record | None = None,
        control: Control | None = None,
        folds: list[float] | None = None,
        episodes: EpisodeScores | None = None,
        warnings: list[str] | None = None,
    ) -> Self:
        """Join a score and an identity into a result. Every result is made here."""
        encoders = [change.removeprefix("encoder=") for change in identity.changes if change.startswith("encoder=")]
        signature = score.signature.adding(
            model=identity.model,
            recipe=identity.recipe_key and identity.recipe_key[:8],
            encoder=Path(encoders[0]).name if encoders else None,
            seed=identity.seed,
            source_seed=source_seed,
            multitask=tuple(identity.multitask),
            extra_text=identity.extra_text,
            folds=identity.fold_count,
            swept=identity.swept,
            best_of=identity.best_of,
        )
        added = {
            "signature": signature,
            "warnings": list(dict.fromkeys(score.warnings if warnings is None else warnings)),
            "seconds": seconds and round(seconds, 1),
            "training": training or {},
            "target_only": control,
            "folds": folds,
            "episodes": episodes,
        }
        return validate(cls, dict(score) | dict(identity) | added, f"The result of {identity.model}")

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_json(path)
        if not isinstance(stored, dict):
            raise InputError(f"{path} is damaged: it holds no result.")
        if stored.get("format") != RESULT_FORMAT:
            raise InputError(f"{path} is not in result format {RESULT_FORMAT}. Move it, or try a newer dialoglue.")
        return cls.from_json(migrations.run_result(stored) | {"dir": str(path.parent)}, f"{path} is damaged")

    @classmethod
    def from_json(cls, record: Mapping[str, Any], where: str) -> Self:
        values = dict(record)
        if "signature_fields" in values:
            values["signature"] = values.pop("signature_fields")
        return validate(cls, values, where)

    def write(self, path: Path) -> None:
        write_json(path, {"format": self.format} | self.model_copy(update={"dir": None}).to_json())

    @property
    def folder(self) -> Path:
        return Path(self.dir or "")

    @property
    def leads_with_intents(self) -> bool:
        """Tell whether the main metric is that of the intents, as for a model of intents alone on a joint task."""
        return self.kind == "slots" and self.main_metric == INTENT_METRIC

    @property
    def curve(self) -> list[CurvePoint]:
        return _curve(self.training)

    @field_validator("training")
    @classmethod
    def _has_a_sound_curve(cls, training: Record) -> Record:
        _curve(training)
        return training

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if "scored" not in self.data:
            raise ValueError("data lacks the scored rows")
        for name in ("outside_stage", "source_stage"):
            if (stage := getattr(self, name)) and "train" not in stage.data:
                raise ValueError(f"{name} lacks its training rows")
        if self.target_only and (self.floor is None or self.main_metric not in self.target_only.metrics):
            raise ValueError("the controls lack their scores")
        scores = self.episodes.scores if self.episodes else {}
        if {len(scores.get(name, ())) for name in (self.main_metric, *scores)} != {self.setting.episodes or 0}:
            raise ValueError("the episodes lack their scores")
        return self


class UnscoredRun(Identity):
    """What unscored.json holds: a run that made a model from a schema, and had no rows to score it on."""

    optional_keys = ("dir",)

    metrics: dict[str, float] = Field(default_factory=dict, max_length=0)
    seconds: FiniteFloat = 0
    training: Record = Field(default_factory=dict)
    warnings: list[str] = Field(default_factory=list)
    dir: str | None = None


_CURVE = TypeAdapter(list[CurvePoint], config=ConfigDict(defer_build=True))


def _curve(training: Record) -> list[CurvePoint]:
    return _CURVE.validate_python(training.get("curve", []))
