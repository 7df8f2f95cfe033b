"""The one error that means "the input is at fault", and help with wording it."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import UnionType


class InputError(ValueError):
    """Something that the caller supplied cannot be used. The message gives the cause and the remedy.

    It names arguments as Python writes them, such as `shots=5`. The command line shows its flags in their place.

    Examples:
        >>> try:
        ...     dialoglue.Setting(fraction=2)
        ... except dialoglue.InputError as error:
        ...     print(error)
        `fraction=` must be above 0 and at most 1 (0.1 is a tenth), not 2.
    """


class Diverged(InputError):
    """Training lost its way under these options, which a sweep records as that trial's outcome."""


class DryRun(Exception):
    """Raised by a model to stop a run and report what it would have done. No result is stored.

    Args:
        text: What the command line prints, before it exits with 0.
        figures: The same as JSON, for programs.

    Examples:
        >>> dialoglue.DryRun("It would send 3 requests.", {"requests": 3}).figures
        {'requests': 3}
    """

    def __init__(self, text: str, figures: Mapping[str, object] | None = None) -> None:
        super().__init__(text)
        self.figures = dict(figures or {})


def expect(shape: type | UnionType, in_words: str, **arguments: object) -> None:
    """Refuse any of the arguments that is of another type. None is left to its own meaning."""
    for name, value in arguments.items():
        if value is not None and not isinstance(value, shape):
            raise InputError(f"`{name}=` must be {in_words}, not {value!r:.60}.")


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """Make an error for a name that is not among the choices, suggesting the nearest."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")


def first_few(items: Sequence[str | Path], shown: int = 5) -> str:
    """List the first items, and count the rest.

    A long text loses its middle, since a place ends in its file's name and line. A path may have to be typed, and stays
    whole.
    """
    listed = ", ".join(map(_shortened, items[:shown]))
    return listed if len(items) <= shown else f"{listed} and {len(items) - shown:,} more"


def _shortened(item: str | Path) -> str:
    return str(item) if isinstance(item, Path) or len(item) <= 80 else f"{item[:37]}...{item[-40:]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put the file and row in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
