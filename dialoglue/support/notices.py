"""Messages and progress for the user. The library never prints: they go to the `dialoglue` logger and a display."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from dialoglue.support.escapes import without_controls

logger = logging.getLogger("dialoglue")
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_is_silenced: ContextVar[bool] = ContextVar("is_silenced", default=False)
_held_back: ContextVar[list[str] | None] = ContextVar("held_back", default=None)


def inform(message: str) -> None:
    if not _is_silenced.get() and _held_back.get() is None:
        logger.info("%s", without_controls(message))


def warn(message: str) -> None:
    if _is_silenced.get():
        return
    if (held := _held_back.get()) is not None:
        held.append(message)
        return
    logger.warning("%s", without_controls(message))
    for collector in _collectors.get():
        collector.append(message)


_MOST_REMEMBERED = 10_000
"""A server runs for months, and its messages may quote its clients."""


@contextmanager
def each_message_once() -> Iterator[None]:
    """Show no message a second time, however many seeds, folds or trials give it. Results still store each one's."""
    said: set[int] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if (key := hash(record.getMessage())) in said:
            return False
        if len(said) >= _MOST_REMEMBERED:
            said.clear()
        said.add(key)
        return True

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather the warnings given inside, whatever the logging level, to store them with a result."""
    collector: list[str] = []
    token = _collectors.set((*_collectors.get(), collector))
    try:
        yield collector
    finally:
        _collectors.reset(token)


@contextmanager
def held_back() -> Iterator[list[str]]:
    """Show nothing of a step that is one of very many, and gather its warnings for the caller to sum up."""
    collector: list[str] = []
    token, shown = _held_back.set(collector), display.set(_silent)
    try:
        yield collector
    finally:
        display.reset(shown)
        _held_back.reset(token)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the messages of a trial or a second pass, which would be repeats or would not hold."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


Update = Callable[[int, str], None]
"""Takes the number of units done so far and a short status."""
Display = Callable[[str, int], AbstractContextManager[Update]]


@contextmanager
def _silent(description: str, total: int) -> Iterator[Update]:
    yield lambda done, status: None


display: ContextVar[Display] = ContextVar("display", default=_silent)


def track(description: str, total: int) -> AbstractContextManager[Update]:
    return display.get()(description, total)
