"""One task, recipe, setting and seed: its rows, and everything that decides its output."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from dialoglue.examples import Example, Record
from dialoglue.files import digest, file_digest
from dialoglue.hub import encoder_revision
from dialoglue.models.base import Baseline
from dialoglue.models.factory import create
from dialoglue.registry.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.settings import Setting, describe_setting, select
from dialoglue.version import VERSION

_LIBRARIES = ("numpy", "scikit-learn", "tokenizers", "torch", "transformers")


@cache
def _code_digest() -> str:
    """The source that trains and scores. An edited checkout keeps its version number, but not its results."""
    package = Path(__file__).parent.parent
    files = [file for file in package.rglob("*.py") if file.parent.name not in ("cli", "report")]
    return digest({file.relative_to(package).as_posix(): file_digest(file) for file in files})


@dataclass(frozen=True)
class Job:
    task: Task
    recipe: Recipe
    setting: Setting
    seed: int
    split: str = "test"
    limit: int | None = None

    @cached_property
    def train(self) -> list[Example]:
        return select(self.task, "train", self.setting, self.seed)

    @cached_property
    def validation(self) -> list[Example]:
        return select(self.task, "validation", self.setting, self.seed)

    @cached_property
    def scored(self) -> list[Example]:
        return select(self.task, self.split, self.setting, self.seed, self.limit)

    def fit(self, scratch: Path | None = None) -> Baseline:
        model = create(self.recipe, scratch)
        train, validation = ([row.without_domain() for row in rows] for rows in (self.train, self.validation))
        model.fit(train, validation, schema=self.task.schema, seed=self.seed)
        return model

    @cached_property
    def identity(self) -> Record:
        """A stored run is reused only if all of this matches."""
        encoder = getattr(self.recipe.options, "encoder", None)
        stages = {"train": self.train, "validation": self.validation, "scored": self.scored}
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
            "data": {name: {"rows": len(rows), "sha256": self.task.fingerprint(rows)} for name, rows in stages.items()},
            "schema": digest(asdict(self.task.schema)),
            "versions": {"dialoglue": VERSION, "code": _code_digest(), **{name: version(name) for name in _LIBRARIES}},
        }

    @property
    def recipe_key(self) -> str:
        """How often checkpoints are written changes nothing in the output."""
        return digest([self.recipe.model, self.recipe.options.model_dump(exclude={"checkpoint_seconds"})])

    @property
    def key(self) -> str:
        return digest(self.identity | {"recipe": self.recipe_key})
