from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json, show_text
from dialoglue.cli.registry_views import details, overview
from dialoglue.registry.citations import bibliography
from dialoglue.report.catalogue import describe
from dialoglue.support.errors import InputError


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
