"""`list`, which shows the registry."""

from collections.abc import Iterator
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json, show_text
from dialoglue.cli.terminal import plain, table
from dialoglue.registry.citations import bibliography
from dialoglue.report.catalogue import describe
from dialoglue.support.errors import InputError
from dialoglue.types import Record

_COLUMNS = {
    "tasks": ("task", "kind", "settings", "description"),
    "suites": ("suite", "tasks", "description"),
    "recipes": ("recipe", "kinds", "description"),
    "families": ("model family", "package", "description"),
}


def overview(registry: Record) -> Iterator[RenderableType]:
    for position, (group, (title, *columns)) in enumerate(_COLUMNS.items()):
        if position:
            yield ""
        entries = registry[group]
        yield table([title, *columns], [[_joined(entry[key]) for key in ("name", *columns)] for entry in entries])


def details(entry: Record) -> Iterator[RenderableType]:
    yield plain(f"{entry['name']} ({entry['type']}): {entry['description']}", "bold")
    shown_apart = ("name", "type", "description", "options", "slots", "transfer", "renamed", "services")
    yield table(["", ""], [[key, _joined(value)] for key, value in entry.items() if value and key not in shown_apart])
    if services := entry.get("services"):
        yield ""
        rows = [[name, one["description"], ", ".join(one["intents"])] for name, one in services.items()]
        yield table(["service", "description", "intents"], rows)
    if entry.get("slots"):
        yield ""
        columns = [key for key in ("description", "values") if key in entry["slots"][0]]
        yield table(["slot", *columns], [[_joined(slot[key]) for key in ("name", *columns)] for slot in entry["slots"]])
    options, renamed = entry.get("options", {}), entry.get("renamed", {})
    if keys := dict.fromkeys(key for values in options.values() for key in values if key not in renamed):
        yield ""
        yield table(
            ["key", *options], [[key, *(_joined(values.get(key, "-")) for values in options.values())] for key in keys]
        )
    for kind, changes in entry.get("transfer", {}).items():
        if shown := [f"{key}={value}" for key, value in changes.items() if key not in renamed]:
            yield plain(f"In transfer, {kind}: {', '.join(shown)}")


def _joined(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_counted(count)}" for key, count in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _counted(count: object) -> str:
    return "unavailable" if count is None else f"{count:,}" if isinstance(count, int) else str(count)


def command(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A task, suite or recipe.")] = None,
    bibtex: Annotated[bool, Option("--bibtex", help="Print the citations of a task's or a suite's data.")] = False,
    as_json: flags.Json = False,
) -> None:
    """List the tasks, suites, recipes and model families, or show one in detail."""
    if bibtex:
        if name is None or as_json:
            raise InputError("--bibtex prints BibTeX for one task or suite. Name that, and give no --json.")
        show_text(f"{bibliography(name)}\n")
        return
    description = describe(name)
    if as_json:
        show_json(description)
    else:
        show(overview(description) if name is None else details(description))
