"""Recipes: finding and reading one, and settling its options for one kind of task."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import PositiveInt, model_validator

from dialoglue import migrations
from dialoglue.kinds.intent import INTENTS_ALONE, IntentKind
from dialoglue.leakage.seen import Seen
from dialoglue.models.encoder.hooks import HEAD_VARIABLE, is_hook
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.family import Ability, ModelFamily, family_names, plugin_named
from dialoglue.models.options import STORED, Options
from dialoglue.support.credentials import concealed, is_concealed
from dialoglue.support.documents import Document, Result, read_toml, shipped, validate
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.files import StrPath, digest
from dialoglue.support.notices import warn
from dialoglue.types import Record

RECIPE_PACKAGE = "dialoglue._recipes"
Keys = dict[str, Any]
_TABLES = ("kinds", "transfer", "zero_shot")
_FOR_USUAL_HEAD = ("encoder", "pre", "multi", "self_training_rounds", "example_weight", "shuffle_rate", "whole_words")
"""Whoever sets one of these keeps the recipe's usual head at zero shots."""


class PublicSource(Document):
    """What a recipe trains on, once, for all the tasks of a kind that have no training rows."""

    task: str
    minutes: PositiveInt | None = None
    """About how long that takes on two cores."""
    options: Keys = {}
    """The keys that differ from those of any other transfer."""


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
    zero_shot: dict[str, Keys] = {}
    """By kind, those that differ again where the target has no rows. If they name a head, they go wherever it does."""
    sources: dict[str, PublicSource] = {}
    """By kind."""

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: Any) -> Any:
        return migrations.recipe_file(values)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        served = self.family.kinds
        for kind in (*self.kinds, *self.transfer, *self.zero_shot, *self.sources):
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
        keys = self.options | self.kinds.get(kind, {})
        return _overridden(keys, self.transfer.get(kind, {})) if transfer else keys


def _overridden(keys: Keys, changes: Keys) -> Keys:
    """Change some keys for data of every size, so that the table for small data no longer has a say in them."""
    if isinstance(small := keys.get("small"), dict):
        replaced = {*changes, "min_epoch_steps"} if "batch_size" in changes else changes  # That would shrink it.
        keys = keys | {"small": {key: value for key, value in small.items() if key not in replaced}}
    return keys | changes


def _suits(table: Keys, chosen: Keys, *, zero_shot: bool) -> bool:
    """Tell whether a table for zero shots applies, given the keys that someone has chosen."""
    if "head" not in table:
        return zero_shot
    if "head" in chosen:
        return bool(chosen["head"] == table["head"])
    return zero_shot and not any(chosen.get(key) for key in _FOR_USUAL_HEAD)


class FoundRecipe(NamedTuple):
    name: str
    file: RecipeFile


def recipe_names() -> list[str]:
    """List the shipped recipes, and each family that none of them uses, which is a recipe with its default options."""
    return sorted({*shipped(RECIPE_PACKAGE), *(name for name in family_names() if name not in _used_families())})


@cache
def _used_families() -> set[str | None]:
    return {read_toml(path).get("model") for path in shipped(RECIPE_PACKAGE).values()}


def find_recipe(name: StrPath) -> FoundRecipe:
    path = shipped(RECIPE_PACKAGE).get(str(name), Path(name))
    if path.suffix.lower() == ".toml":
        return FoundRecipe(path.stem, _read(path))
    if name not in (known := recipe_names()):
        raise unknown("recipe", str(name), known)
    return FoundRecipe(str(name), RecipeFile(model=str(name), description=plugin_named(str(name)).family.description))


def _users_file(name: StrPath) -> Keys:
    """Read a user's recipe file as it is written, without what it is based on. Any other recipe gives nothing."""
    if str(name) in shipped(RECIPE_PACKAGE) or Path(name).suffix.lower() != ".toml":
        return {}
    return read_toml(Path(name))


def names_encoder(name: StrPath, kind: str) -> bool:
    """Tell whether a user's recipe file gives the encoder itself, and does not leave it to a shipped recipe."""
    values = _users_file(name)
    tables = [values.get("options", {}), *(values.get(table, {}).get(kind, {}) for table in _TABLES)]
    return any("encoder" in table for table in tables)


def _read(path: Path) -> RecipeFile:
    values = read_toml(path)
    if "based_on" not in values:
        return validate(RecipeFile, values, str(path))
    if str(values["based_on"]) not in (known := recipe_names()):
        raise unknown(f"recipe in based_on of {path}:", str(values["based_on"]), known)
    base = find_recipe(values["based_on"]).file
    file = validate(RecipeFile, {"model": base.model} | values, str(path))
    served = file.kinds or [kind for kind in base.served if kind in file.family.kinds]
    kinds = {
        kind: _overridden(base.keys_for(kind) if kind in base.family.kinds else {}, file.keys_for(kind))
        for kind in served
    }
    transfer = {
        kind: {key: value for key, value in base.transfer.get(kind, {}).items() if key not in file.keys_for(kind)}
        | file.transfer.get(kind, {})
        for kind in kinds
    }
    sources = {kind: _inherited(one, file.keys_for(kind, transfer=True)) for kind, one in base.sources.items()}
    zero_shot = dict(file.zero_shot)
    for kind, table in base.zero_shot.items():
        own = file.keys_for(kind, transfer=True)
        if kind in zero_shot or _suits(table, own, zero_shot=True):
            zero_shot[kind] = {key: own.get(key, value) for key, value in table.items()} | zero_shot.get(kind, {})
    tables = {"kinds": kinds, "transfer": transfer, "zero_shot": zero_shot, "sources": sources | file.sources}
    return file.model_copy(update=tables)


def _inherited(source: PublicSource, own: Keys) -> PublicSource:
    """Take over a base recipe's source, under a recipe's own keys. Those may change how long it trains."""
    options = {key: value for key, value in source.options.items() if key not in own}
    return PublicSource(task=source.task, minutes=None if own else source.minutes, options=options)


class StoredRecipe(Result):
    optional_keys = ("revision",)

    name: str
    model: str
    options: Record
    revision: str | None = None
    """Of another package's code."""

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: Any) -> Any:
        return migrations.stored_recipe(values)

    @property
    def answers_questions(self) -> bool:
        """Tell whether it has the one head of slots that serves beside several intents too."""
        return self.model == "encoder" and self.options.get("head") == "questions"


@dataclass(frozen=True)
class Recipe:
    name: str
    family: ModelFamily
    options: Options = field(hash=False)
    revision: str | None = None
    """What pins the family's code, if that is not dialoglue's."""
    changes: tuple[str, ...] = field(default=(), compare=False)
    """What the caller changed in the recipe's options, each as KEY=VALUE."""
    seen: Seen | None = field(default=None, compare=False)
    """The rows that its weights have trained on already, if it stands for a trained model."""
    names_encoder: bool = field(default=False, compare=False)
    """Whether the user chose its encoder, so that no other may take its place."""
    source: PublicSource | None = field(default=None, compare=False)
    """What it starts from on a task that has no training rows."""
    usual: "Recipe | None" = field(default=None, compare=False)
    """The same without its keys for zero shots, for texts that their encoder cannot read."""

    @property
    def key(self) -> str:
        return digest([self.family.name, self.options.identity(), *filter(None, [self.revision])])

    @property
    def encoder(self) -> str | None:
        """Give the Hub id or folder in the option `encoder`, whose weights then enter a run's identity."""
        return getattr(self.options, "encoder", None) if "encoder" in type(self.options).model_fields else None

    @property
    def encoder_folder(self) -> Path | None:
        """Give the folder of the encoder that it starts from, which a user's class may get as a keyword too."""
        name = self.options.to_json().get("encoder")
        return Path(name) if isinstance(name, str) and name and Path(name).is_dir() else None

    @property
    def is_fine_tuned(self) -> bool:
        """Tell whether it trains a head on an encoder, which finds no slot before it has met some."""
        return isinstance(self.options, EncoderOptions)

    @property
    def is_zero_shot(self) -> bool:
        return self._can(self.family.zero_shot)

    @property
    def reads_unlabelled(self) -> bool:
        return self._can(self.family.reads_unlabelled)

    @property
    def self_trains(self) -> bool:
        return self._can(self.family.self_trains)

    @property
    def needs_first_stage(self) -> bool:
        return self._can(self.family.needs_first_stage)

    @property
    def corrects_typos(self) -> bool:
        return self._can(self.family.corrects_typos)

    def with_options(self, options: Options) -> Self:
        return replace(self, options=options)

    def check_trainable(self, name: str) -> None:
        """Refuse a stored model's options if they name what can no longer be trained."""
        validate(type(self.options), dict(self.options), name)

    def stored(self) -> StoredRecipe:
        revision = self.revision if self.family.saves else None
        return StoredRecipe(name=self.name, model=self.family.name, options=self.options.to_json(), revision=revision)

    @classmethod
    def from_stored(cls, stored: StoredRecipe, kind: str) -> Self:
        family, package, revision = plugin_named(stored.model)
        if stored.revision not in (None, revision):
            warn(f"The code of {package} has changed since this model was trained, so it may not predict as it did.")
        shape = family.options["slots" if kind == "multilabel" and stored.answers_questions else kind]
        options = validate(shape, _with_secrets(shape, stored.options), "The stored recipe", STORED)
        return cls(stored.name, family, options, revision)

    def _can(self, ability: Ability) -> bool:
        return bool(ability(self.options)) if callable(ability) else ability


def _with_secrets(shape: type[Options], stored: Record) -> Record:
    """Fill in the options that are stored as a digest, from the environment or from a default that has that digest."""
    options = dict(stored)
    for key, value in stored.items():
        if key not in shape.model_fields or not is_concealed(value):
            continue
        variable = f"DIALOGLUE_{key.upper()}"
        default = shape.model_fields[key].get_default(call_default_factory=True)
        if variable in os.environ:
            options[key] = os.environ[variable]
        elif concealed(key, default) == value:
            options[key] = default
        else:
            raise InputError(
                f"The model's option {key} is a secret, so only a digest was stored. Set {variable} to its value."
            )
    return options


def with_named_head(stored: Recipe, head: type | str | None) -> Recipe:
    """Give a stored model the class of its own head, if the caller or the environment names one."""
    trained = getattr(stored.options, "head", None)
    if not is_hook(trained):
        if head is not None:
            raise InputError("This model has no head of your own. Leave out `head`.")
        return stored
    if not (head := head or os.environ.get(HEAD_VARIABLE)):
        return stored
    options = validate(type(stored.options), dict(stored.options) | {"head": head}, "The stored recipe")
    if dict(options)["head"] != trained:
        warn(f"The model was trained with the head {trained}. If its code has changed, so may its predictions.")
    return stored.with_options(options)


def describe_change(options: Options, key: str) -> str:
    """Write a key and its value as KEY=VALUE, with a digest for a secret."""
    shown = options.to_json().get(key)
    return f"{key}={shown if is_concealed(shown) else getattr(options, key)}"


def resolve_recipe(
    name: StrPath,
    kind: str,
    encoder: StrPath | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    transfer: bool = False,
    from_schema: bool = False,
    zero_shot: bool = False,
    source_head: str | None = None,
) -> Recipe:
    """Gather a recipe's options for a kind of task, from its file's tables and then the caller's `overrides`.

    `transfer`, `zero_shot` and `from_schema` add, in that order, the tables `transfer`, `zero_shot` and `sources`.
    `source_head` is the head of a stored model to go on from.
    """
    given_name = name
    name, file = find_recipe(given_name)
    if kind not in file.served:
        if kind in file.family.kinds and _users_file(given_name).get("kinds"):
            tables = ", ".join(f"[kinds.{one}]" for one in file.served)
            raise InputError(
                f"{given_name} does not serve {kind} tasks, since a recipe file with {tables} serves only the kinds "
                f"that it names. Add the line [kinds.{kind}] at its end."
            )
        remedy = "Try `model='fast'`."
        if kind == "slots" and IntentKind.name in file.served:
            remedy += f" {INTENTS_ALONE}"
        if kind == "calls":
            remedy = (
                "Try `model='prompted'`. To train on the calls, give the data a card with "
                'kind = "intent", "slots", "multilabel" or "state".'
            )
        raise InputError(f"The recipe {name} serves {', '.join(file.served)} tasks, not {kind}. {remedy}")
    family, _, revision = plugin_named(file.model)
    shape = family.options[kind]
    if encoder is not None and "encoder" not in shape.model_fields:
        raise InputError(f"The recipe {name} uses no encoder. Leave out `encoder=`, or try `model='fast'`.")
    if overrides and not shape.model_fields:
        raise InputError(f"The recipe {name} has no keys to set. Leave out `options=` and `sweep=`.")
    source = file.sources.get(kind) if from_schema else None
    written = file.keys_for(kind, transfer=transfer or source is not None)
    given = dict(overrides or {})
    if encoder is not None:
        given["encoder"] = str(encoder)
    table, chosen = file.zero_shot.get(kind, {}), dict(given)
    if source_head:
        chosen.setdefault("head", source_head)
    elif "head" in table and written.get("head") == table["head"]:
        chosen.setdefault("head", table["head"])
    if _suits(table, chosen, zero_shot=zero_shot):
        written = _overridden(written, table)
    if source is not None:
        written = _overridden(written, source.options)
    for key in given:
        if key not in shape.model_fields and migrations.RENAMED_OPTIONS.get(key) in shape.model_fields:
            raise InputError(f"Unknown key {key!r}. Its name is now {migrations.RENAMED_OPTIONS[key]}.")
    options = validate(shape, _overridden(written, given), f"Recipe {name} for {kind} tasks")
    changed = (key for key in given if getattr(options, key) != written.get(key) or key in written.get("small", ()))
    changes = tuple(describe_change(options, key) for key in changed)
    is_named = "encoder" in given or names_encoder(given_name, kind)
    return Recipe(name, family, options, revision, changes, names_encoder=is_named, source=source)
