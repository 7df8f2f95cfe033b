"""Descriptions of the registry's tasks, suites and recipes."""

from pathlib import Path

from dialoglue.errors import unknown
from dialoglue.examples import Record
from dialoglue.registry.cards import SPLITS, Suite
from dialoglue.registry.documents import read_toml, shipped
from dialoglue.registry.recipes import RECIPE_PACKAGE, read_recipe, resolve_recipe
from dialoglue.registry.tasks import TASK_PACKAGE, Task, read_entry


def describe(name: str | None = None) -> Record:
    """Every task, suite and recipe in brief, or the named one in detail. A task's details need its data."""
    cards, recipes = shipped(TASK_PACKAGE), shipped(RECIPE_PACKAGE)
    if name is None:
        entries = [_entry(path, detailed=False) for path in cards.values()]
        return {
            "tasks": [entry for entry in entries if entry["type"] == "task"],
            "suites": [entry for entry in entries if entry["type"] == "suite"],
            "recipes": [_recipe(path, detailed=False) for path in recipes.values()],
        }
    path = (cards | recipes).get(name, Path(name))
    if path.suffix.lower() != ".toml":
        raise unknown("task, suite or recipe", name, cards | recipes)
    return _recipe(path, detailed=True) if "model" in read_toml(path) else _entry(path, detailed=True)


def _entry(path: Path, *, detailed: bool) -> Record:
    entry = read_entry(path)
    if isinstance(entry, Suite):
        return {"name": path.stem, "type": "suite", "description": entry.description, "tasks": entry.tasks}
    task = Task(entry, path)
    brief = {
        "name": task.name,
        "type": "task",
        "description": entry.description,
        "kind": entry.kind,
        "version": entry.version,
        "main_metric": task.kind.main_metric,
        "settings": ["full", *task.subsets],
        "licence": entry.licence,
        "citation": entry.citation,
    }
    if not detailed:
        return brief
    return brief | {
        "rows": {split: len(task.split(split)) for split in (*SPLITS, *task.subsets)},
        "domains": sorted({row.domain for row in task.split("train") if row.domain is not None}),
        "labels": list(task.schema.labels),
        "out_of_scope": task.schema.out_of_scope,
        "slots": [{"name": slot, "description": description} for slot, description in task.schema.slots.items()],
    }


def _recipe(path: Path, *, detailed: bool) -> Record:
    file = read_recipe(path)
    kinds = file.served
    brief = {"name": path.stem, "type": "recipe", "description": file.description, "kinds": kinds}
    if not detailed:
        return brief
    return brief | {"options": {kind: resolve_recipe(path, kind).options.model_dump() for kind in kinds}}
