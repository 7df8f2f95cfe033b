"""Finding and reading a recipe, before it is settled for one kind of task."""

from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from dialoglue.models.family import ModelFamily
from dialoglue.models.plugins import family_names, plugin_named
from dialoglue.registry.documents import Document, read_toml, shipped, validate
from dialoglue.support.errors import unknown
from dialoglue.support.files import StrPath

RECIPE_PACKAGE = "dialoglue._recipes"
Keys = dict[str, Any]


class RecipeFile(Document):
    model: str
    """The name of its family."""
    description: str = ""
    based_on: str | None = None
    """A shipped recipe that gives whatever this one leaves out."""
    options: Keys = {}
    kinds: dict[str, Keys] = {}
    """The kinds that the recipe serves, each with its own options. Without any, all that its family can."""
    transfer: dict[str, Keys] = {}
    """By kind, the options that differ with a target or a source."""

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        served = self.family.kinds
        for kind in (*self.kinds, *self.transfer):
            if kind not in served:
                raise unknown(f"kind for the model {self.model}", kind, served)
        return self

    @property
    def family(self) -> ModelFamily:
        return plugin_named(self.model).family

    @property
    def served(self) -> list[str]:
        return list(self.kinds) or self.family.kinds

    def keys_for(self, kind: str, *, transfer: bool = False) -> Keys:
        layers = self.options, self.kinds.get(kind, {}), self.transfer.get(kind, {}) if transfer else {}
        renamed = self.family.options[kind].renamed
        return {key: value for layer in layers for key, value in renamed(layer).items()}


class FoundRecipe(NamedTuple):
    name: str
    file: RecipeFile


def recipe_names() -> list[str]:
    """A family that no shipped recipe uses is a recipe itself, with its default options."""
    recipes = shipped(RECIPE_PACKAGE)
    used = {read_toml(path).get("model") for path in recipes.values()}
    return sorted({*recipes, *(name for name in family_names() if name not in used)})


def find_recipe(name: StrPath) -> FoundRecipe:
    path = shipped(RECIPE_PACKAGE).get(str(name), Path(name))
    if path.suffix.lower() == ".toml":
        return FoundRecipe(path.stem, _read(path))
    if name not in (known := recipe_names()):
        raise unknown("recipe", str(name), known)
    return FoundRecipe(str(name), RecipeFile(model=str(name), description=plugin_named(str(name)).family.description))


def names_encoder(name: StrPath, kind: str) -> bool:
    """Tell whether a user's recipe file gives the encoder itself, and does not leave it to a shipped recipe."""
    if str(name) in shipped(RECIPE_PACKAGE) or Path(name).suffix.lower() != ".toml":
        return False
    values = read_toml(Path(name))
    tables = [values.get("options", {}), *(values.get(table, {}).get(kind, {}) for table in ("kinds", "transfer"))]
    return any("encoder" in table for table in tables)


def _read(path: Path) -> RecipeFile:
    values = read_toml(path)
    if "based_on" not in values:
        return validate(RecipeFile, values, str(path))
    if str(values["based_on"]) not in (known := recipe_names()):
        raise unknown(f"recipe in based_on of {path}:", str(values["based_on"]), known)
    base = find_recipe(values["based_on"]).file
    own = validate(RecipeFile, {"model": base.model} | values, str(path))
    served = own.kinds or [kind for kind in base.served if kind in own.family.kinds]
    kinds = {kind: (base.keys_for(kind) if kind in base.family.kinds else {}) | own.keys_for(kind) for kind in served}
    transfer = {
        kind: {key: value for key, value in base.transfer.get(kind, {}).items() if key not in own.keys_for(kind)}
        | own.transfer.get(kind, {})
        for kind in kinds
    }
    return own.model_copy(update={"kinds": kinds, "transfer": transfer})
