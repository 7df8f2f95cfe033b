"""The command line: a module for each group of verbs. Only this package prints or exits."""

import sys
import traceback
from typing import Annotated

import typer

from dialoglue.cli.output import dry_run_shown, show_error, showing_progress, write_utf8
from dialoglue.cli.verbs import GROUPS, GroupedVerbs, Verb
from dialoglue.support.errors import InputError
from dialoglue.support.escapes import without_controls
from dialoglue.support.garbage import own_process
from dialoglue.support.notices import each_message_once
from dialoglue.support.requirements import missing_module
from dialoglue.support.version import VERSION

BAD_INPUT = 2
CRASH = 3
"""Python's own 1 would look like a failed gate."""

app = typer.Typer(
    cls=GroupedVerbs,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="For more: dialoglue COMMAND --help",
)
for _verbs in GROUPS.values():
    for _name, _command in _verbs.items():
        app.command(_name, cls=Verb)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dialoglue {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Train and score dialogue language understanding models.

    To start: dialoglue run demo
    """


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        own_process()
    write_utf8()
    try:
        with showing_progress(), each_message_once(), dry_run_shown():
            app(arguments, prog_name="dialoglue")
    except InputError as error:
        show_error(str(error))
        sys.exit(BAD_INPUT)
    except OSError as error:
        show_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(BAD_INPUT)
    except ModuleNotFoundError as error:  # Beside a package, dialoglue is installed without its dependencies.
        message = missing_module(str(error.name))
        if error.name == "torch":
            message = f"An encoder model works without torch only after `dialoglue package`. {message}"
        show_error(message)
        sys.exit(BAD_INPUT)
    except Exception:
        if arguments is not None:  # A program that calls this gets the exception itself.
            raise
        print(without_controls(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(CRASH)
