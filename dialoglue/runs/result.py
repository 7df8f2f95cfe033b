"""A run's result.json."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, FiniteFloat, TypeAdapter, field_validator, model_validator

from dialoglue.kinds import KINDS
from dialoglue.migrations import signature_fields
from dialoglue.runs.identity import Identity
from dialoglue.scoring.score import Interval, Score
from dialoglue.support.credentials import without_secrets
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json, write_json
from dialoglue.types import Record

RESULT_FORMAT = 1


class Control(Result):
    """The same model without the source."""

    metrics: dict[str, FiniteFloat]
    interval: Interval
    steps: int | None


class CurvePoint(Result):
    epoch: int
    step: int | None = None
    loss: float | None = None
    validation: float | None = None


class RunResult(Identity, Score):
    model_config = ConfigDict(extra="allow")
    optional_keys = ("target_only", "folds", "dir")

    format: Literal[1] = 1
    target_only: Control | None = None
    folds: list[FiniteFloat] | None = None
    """Each fold's main metric."""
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
        warnings: list[str] | None = None,
    ) -> Self:
        """The one place where a result is made."""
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
        own = {
            "signature": signature,
            "warnings": list(dict.fromkeys(score.warnings if warnings is None else warnings)),
            "seconds": seconds and round(seconds, 1),
            "training": training or {},
            "target_only": control,
            "folds": folds,
        }
        return validate(cls, dict(score) | dict(identity) | own, f"The result of {identity.model}")

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_json(path)
        if not isinstance(stored, dict):
            raise InputError(f"{path} is damaged: it holds no result.")
        if stored.get("format") != RESULT_FORMAT:
            raise InputError(f"{path} is not in result format {RESULT_FORMAT}. Move it, or try a newer dialoglue.")
        if "signature" in stored:
            stored["signature"] = stored.pop("signature_fields", None) or signature_fields(stored["signature"])
        return validate(cls, stored | {"dir": str(path.parent)}, f"{path} is damaged")._without_secrets()

    def _without_secrets(self) -> Self:
        """Conceal the secret options that an earlier release stored as they were."""
        options, changes = without_secrets(self.recipe.options), []
        for change in self.changes:
            key = change.partition("=")[0]
            changes.append(f"{key}={options[key]}" if options.get(key) != self.recipe.options.get(key) else change)
        recipe = self.recipe.model_copy(update={"options": options})
        return self.model_copy(update={"recipe": recipe, "changes": changes})

    def write(self, path: Path) -> None:
        write_json(path, {"format": self.format} | self.model_copy(update={"dir": None}).to_json())

    @property
    def folder(self) -> Path:
        return Path(self.dir or "")

    @property
    def leads_with_intents(self) -> bool:
        """As a model of intents alone does on a joint task."""
        return self.kind in KINDS and self.main_metric == KINDS[self.kind].intent_metric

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
        return self


_CURVE = TypeAdapter(list[CurvePoint], config=ConfigDict(defer_build=True))


def _curve(training: Record) -> list[CurvePoint]:
    return _CURVE.validate_python(training.get("curve", []))
