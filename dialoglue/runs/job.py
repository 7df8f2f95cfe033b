"""One task, recipe, setting and seed: its rows, and everything that decides its output."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from dialoglue.errors import InputError, first_few
from dialoglue.examples import Example, Record
from dialoglue.files import digest
from dialoglue.hub import encoder_revision
from dialoglue.models.base import Baseline
from dialoglue.models.factory import create
from dialoglue.notices import warn
from dialoglue.registry.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.runs.seen_text import seen_beyond
from dialoglue.runs.versions import versions
from dialoglue.settings import UNLABELLED, Setting, describe_setting, select


@dataclass(frozen=True)
class Job:
    task: Task
    recipe: Recipe
    setting: Setting
    seed: int
    split: str = "test"
    limit: int | None = None
    reads_unlabelled: bool = False

    def __post_init__(self) -> None:
        if self.reads_unlabelled and not self.recipe.reads_unlabelled_text:
            raise InputError(
                f"The recipe {self.recipe.name} would not read the --unlabelled text. "
                "Add --set pre=true to a recipe with an encoder."
            )

    @cached_property
    def train(self) -> list[Example]:
        return select(self.task, "train", self.setting, self.seed)

    @cached_property
    def validation(self) -> list[Example]:
        return select(self.task, "validation", self.setting, self.seed)

    @cached_property
    def unlabelled(self) -> list[Example]:
        return select(self.task, UNLABELLED, self.setting, self.seed) if self.reads_unlabelled else []

    @cached_property
    def extra_text(self) -> list[str]:
        """How the model comes to have seen more text than the setting's training rows."""
        encoder = getattr(self.recipe.options, "encoder", None)
        if beyond := encoder and seen_beyond(encoder, self.task, self.train):
            warn(f"The encoder was pretrained on more text than this setting allows: {first_few(beyond)}.")
        return ["encoder"] * bool(beyond) + [UNLABELLED] * bool(self.unlabelled)

    @cached_property
    def scored(self) -> list[Example]:
        return select(self.task, self.split, self.setting, self.seed, self.limit)

    def fit(self, scratch: Path | None = None) -> Baseline:
        model = create(self.recipe, scratch)
        train, validation = ([row.without_domain() for row in rows] for rows in (self.train, self.validation))
        model.fit(train, validation, schema=self.task.schema, unlabelled=self.unlabelled, seed=self.seed)
        return model

    @cached_property
    def identity(self) -> Record:
        """A stored run is reused only if all of this matches."""
        encoder = getattr(self.recipe.options, "encoder", None)
        stages = {"train": self.train, "validation": self.validation, "scored": self.scored}
        stages |= {UNLABELLED: self.unlabelled} if self.unlabelled else {}
        return {
            "task": self.task.name,
            "task_version": self.task.card.version,
            "split": self.split,
            "limit": self.limit,
            "model": self.recipe.name,
            "setting": describe_setting(self.setting, self.task),
            "seed": self.seed,
            "recipe": self.recipe.to_json(),
            "encoder_revision": encoder and encoder_revision(encoder),
            "extra_text": self.extra_text,
            "data": {name: {"rows": len(rows), "sha256": self.task.fingerprint(rows)} for name, rows in stages.items()},
            "schema": digest(asdict(self.task.schema)),
            "versions": versions(),
        }

    @property
    def signature(self) -> str:
        """What a run adds to the signature of its score."""
        extra = f"|extra-text:{'+'.join(self.extra_text)}" if self.extra_text else ""
        return f"model:{self.recipe.name}|recipe:{self.recipe_key[:8]}|seed:{self.seed}{extra}"

    @property
    def recipe_key(self) -> str:
        """How often checkpoints are written changes nothing in the output."""
        return digest([self.recipe.model, self.recipe.options.model_dump(exclude={"checkpoint_seconds"})])

    @property
    def key(self) -> str:
        return digest(self.identity | {"recipe": self.recipe_key})
