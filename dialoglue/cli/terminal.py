"""Text for the terminal: plain tables, and the library's arguments as flags."""

import re
from ast import literal_eval
from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from dialoglue.support.escapes import without_controls


def plain(text: object, style: str = "") -> Text:
    return Text(without_controls(text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Make a table with numbers to the right, and scores with two decimals.

    A narrow terminal folds cells and never cuts them.
    """
    rows = list(rows)
    result = Table(box=None, pad_edge=False, show_header=any(header))
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        result.add_column(plain(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(plain(_cell(value)) for value in row))
    return result


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else value


_ARGUMENT = re.compile(r"`([a-z_]+)(?:=([^`]*)|\['(\w+)'\])`")
"""As the library writes one: `shots=`, `shots=5`, `options={'pre': True}` or `options['epochs']`."""
_OTHER_FLAGS = {"options": "--set", "path": "-o", "from_folder": "--from", "audits": "--audit"}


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
