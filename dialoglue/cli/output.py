"""Text for the terminal, with arguments as flags. Results go to stdout, and all else to stderr."""

import io
import json
import logging
import re
import sys
import time
from ast import literal_eval
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text
from typer import Exit

from dialoglue.report.summaries import scores_in_markdown
from dialoglue.scoring.score import Score
from dialoglue.support import notices, processes
from dialoglue.support.documents import Result
from dialoglue.support.errors import DryRun
from dialoglue.support.escapes import json_line, without_controls
from dialoglue.support.notices import inform, logger
from dialoglue.types import Record


def plain(text: object, style: str = "") -> Text:
    return Text(without_controls(text), style)


_LONGEST_LINE = 300


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


_ARGUMENT = re.compile(r"`([a-z_]+)(?:=([^`]*)|\['(\w+)'\])`")
"""As the library writes one: `shots=`, `shots=5`, `options={'pre': True}` or `options['epochs']`."""
_OTHER_FLAGS = {
    "options": "--set",
    "path": "-o",
    "from_folder": "--from",
    "audits": "--audit",
    "discoveries": "--discovery",
}


def with_flags(message: str) -> str:
    return _ARGUMENT.sub(lambda match: _flag(*match.groups("")), message)


def _flag(argument: str, written: str, key: str) -> str:
    flag = _OTHER_FLAGS.get(argument, f"--{argument.replace('_', '-')}")
    try:
        value = literal_eval(written)
    except (ValueError, SyntaxError):  # Nothing, or a placeholder such as FILE.
        value = written or key
    if isinstance(value, bool):
        return flag if value else flag.replace("--", "--no-")
    if isinstance(value, dict):
        return " ".join(f"{flag} {key}={_typed(entry)}" for key, entry in value.items())
    return f"{flag} {value}".strip()


def _typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


FAILED_GATE = 1
"""Bad input exits with 2."""
_LOG_INTERVAL_SECONDS = 15
_PIPE_WIDTH = 140
_stderr = Console(stderr=True)


def write_utf8() -> None:
    """Make the streams write UTF-8.

    On Windows, a redirected stream would be in the system's code page, which lacks most scripts.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@processes.main_only
def show(view: Iterable[RenderableType]) -> None:
    """Print a view. A long line is left to the terminal to wrap, so that a command or a path in it can be copied."""
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    for part in view:
        console.print(part, soft_wrap=True)


@processes.main_only
def show_json(value: object) -> None:
    print(json.dumps(value.to_json() if isinstance(value, Result) else value, indent=2))


@processes.main_only
def show_markdown(scores: Sequence[Score]) -> None:
    show_text(scores_in_markdown(scores, with_flags))


def show_text(text: str) -> None:
    print(without_controls(text), end="")


def show_records(records: Iterable[Record]) -> None:
    for record in records:
        print(json_line(record))


def show_error(message: str) -> None:
    _stderr.print(plain(f"Error: {with_flags(message)}", "red"), soft_wrap=True)


def exit_if_failed(failures: Iterable[str | None]) -> None:
    """Show why each gate has failed, and exit if any has."""
    messages = list(filter(None, failures))
    if processes.is_main():
        for message in messages:
            _stderr.print(plain(f"Failed: {message}", "red"), soft_wrap=True)
    if messages:
        raise Exit(FAILED_GATE)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        inform("Interrupted. Repeat the command to go on.")
        raise


@contextmanager
def dry_run_shown(*, as_json: bool = False) -> Iterator[None]:
    """Show a dry run's account and end the command, since it is no error."""
    try:
        yield
    except DryRun as account:
        if as_json:
            show_json({"dry_run": account.figures})
        else:
            show(map(plain, str(account).split("\n")))
        sys.exit(0)


class _Notices(logging.Handler):
    @processes.main_only
    def emit(self, record: logging.LogRecord) -> None:
        message = with_flags(record.getMessage())
        text = plain(f"Warning: {message}", "yellow") if record.levelno >= logging.WARNING else plain(message)
        _stderr.print(text, soft_wrap=True)


@contextmanager
def _bar(description: str, total: int) -> Iterator[notices.Update]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=_stderr, transient=True, redirect_stdout=False, refresh_per_second=4) as bars:
        task = bars.add_task(without_controls(description), total=total, status="")
        yield lambda done, status: bars.update(task, completed=done, status=without_controls(status))


@contextmanager
def _log_lines(description: str, total: int) -> Iterator[notices.Update]:
    """Show progress as a line now and then. In a log file, a bar would be noise and silence would look like a hang."""
    last = time.monotonic()

    def update(done: int, status: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_INTERVAL_SECONDS:
            last = time.monotonic()
            _stderr.print(plain(f"{description} {done / total:.0%} {status}".strip()), soft_wrap=True)

    yield update


@contextmanager
def showing_progress() -> Iterator[None]:
    handler, level = _Notices(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    display = _bar if _stderr.is_terminal else _log_lines
    token = notices.display.set(display if processes.is_main() else notices.display.get())
    try:
        yield
    finally:
        notices.display.reset(token)
        logger.removeHandler(handler)
        logger.setLevel(level)
