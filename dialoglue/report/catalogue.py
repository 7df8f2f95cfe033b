"""Descriptions of the registry's tasks, suites, recipes and model families."""

from os import PathLike, fspath
from pathlib import Path

from dialoglue.kinds.state import slot_domains
from dialoglue.models.family import Plugin, family_names, installed_plugins, plugin_named
from dialoglue.models.options import Options
from dialoglue.models.recipes import find_recipe, recipe_names, resolve_recipe
from dialoglue.registry.cards import SPLITS, Suite
from dialoglue.registry.names import load_task, open_entry
from dialoglue.registry.tasks import TASK_PACKAGE, Task, TaskLike
from dialoglue.support.documents import read_toml, shipped
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.files import StrPath
from dialoglue.support.notices import warn
from dialoglue.types import Record, Schema


def describe(name: TaskLike | None = None) -> Record:
    """Describe every task, suite, recipe and model family in brief, or one of them in detail.

    Args:
        name: A name, the path of a card, a recipe or data, or the data itself. A task's details need its data.

    Returns:
        What `dialoglue list` prints as JSON.

    Examples:
        >>> dialoglue.describe("demo-intents")["kind"]
        'intent'
    """
    cards = shipped(TASK_PACKAGE)
    if name is None:
        entries, plugins = [_entry(path, detailed=False) for path in cards.values()], installed_plugins()
        broken = set(family_names()) - {plugin.family.name for plugin in plugins}
        return {
            "tasks": [entry for entry in entries if entry["type"] == "task"],
            "suites": [entry for entry in entries if entry["type"] == "suite"],
            "recipes": [_recipe(recipe, detailed=False) for recipe in recipe_names() if recipe not in broken],
            "families": list(map(_family, plugins)),
        }
    if not isinstance(name, str | PathLike):
        return _task(load_task(name), detailed=True)
    name = fspath(name)
    if name not in cards and name in recipe_names():
        return _recipe(name, detailed=True)
    path = cards.get(name, Path(name))
    if path.suffix.lower() == ".toml":
        is_recipe = {"model", "based_on"} & read_toml(path).keys()
        return _recipe(path, detailed=True) if is_recipe else _entry(path, detailed=True)
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        if name in family_names():
            return _family(plugin_named(name))
        raise unknown("task, suite or recipe", name, [*cards, *recipe_names()])
    return _entry(path, detailed=True)


def _entry(path: Path, *, detailed: bool) -> Record:
    entry = open_entry(path)
    if isinstance(entry, Suite):
        return {
            "name": path.stem,
            "type": "suite",
            "description": entry.description,
            "tasks": entry.tasks,
            "diagnostics": entry.diagnostics,
        }
    return _task(entry, detailed=detailed)


def _task(task: Task, *, detailed: bool) -> Record:
    card = task.card
    brief = {
        "name": task.name,
        "type": "task",
        "description": card.description,
        "kind": card.kind,
        "version": card.version,
        "main_metric": task.main_metric,
        "settings": ["full", *task.subsets],
        "licence": card.licence,
        "citation": card.citation,
    }
    if not detailed:
        return brief
    rows = _row_counts(task)
    domains = slot_domains(task.schema) or {row.domain or "" for row in (task.split("train") if rows["train"] else ())}
    return brief | {
        "rows": rows,
        "hidden_test": card.hides("test"),
        "domains": card.languages or sorted(filter(None, domains)),
        "labels": list(task.schema.labels),
        "out_of_scope": task.schema.out_of_scope,
        "slots": [_describe_slot(name, task.schema) for name in task.schema.slots],
        **({"services": task.schema.to_json()["services"]} if task.schema.services else {}),
    }


def _describe_slot(name: str, schema: Schema) -> Record:
    slot: Record = {"name": name, "description": schema.slots[name]}
    if schema.kind == "state":
        slot |= {"values": list(schema.values.get(name, ())), "spoken": dict(schema.spoken.get(name, {}))}
    return slot


def _row_counts(task: Task) -> dict[str, int | None]:
    """Count each split's rows. One that cannot be had gets None, if the schema does not depend on it."""
    counts: dict[str, int | None] = dict.fromkeys((*SPLITS, *task.subsets))
    for split in (*SPLITS, *task.subsets):
        try:
            if split in (*SPLITS, *task.card.splits) or counts["train"] is not None:
                counts[split] = len(task.split(split))
        except InputError as error:
            if task.schema_needs_rows and task.schema_split == "train":
                raise
            warn(f"The {split} rows are not counted. {error}")
    return counts


def _recipe(given: StrPath, *, detailed: bool) -> Record:
    name, file = find_recipe(given)
    brief = {"name": name, "type": "recipe", "description": file.description, "kinds": file.served}
    if not detailed:
        return brief
    shapes = {kind: file.family.options[kind] for kind in file.served}
    return brief | {
        "options": {kind: _options(given, kind, shape, file.keys_for(kind)) for kind, shape in shapes.items()},
        "transfer": {kind: keys for kind, keys in file.transfer.items() if kind in shapes},
        "zero_shot": {kind: keys for kind, keys in file.zero_shot.items() if kind in shapes},
    }


def _options(recipe: StrPath, kind: str, shape: type[Options], keys: Record) -> Record:
    """Give a recipe's options for a kind, with None for a key that the caller has yet to give."""
    if all(key in keys or not field.is_required() for key, field in shape.model_fields.items()):
        return resolve_recipe(recipe, kind).options.to_json()
    defaults = shape.model_construct(**keys).model_dump(mode="json", warnings=False)
    return {key: defaults.get(key) for key in shape.model_fields}


def _family(plugin: Plugin) -> Record:
    family = plugin.family
    own = {"description": family.description, "kinds": family.kinds, "package": plugin.package}
    return {"name": family.name, "type": "family", **own}
