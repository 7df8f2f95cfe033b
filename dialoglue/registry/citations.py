"""The BibTeX entries of tasks and suites."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from dialoglue.registry.cards import Suite
from dialoglue.registry.names import load_tasks, open_entry
from dialoglue.registry.tasks import TASK_PACKAGE, Task
from dialoglue.support import escapes
from dialoglue.support.errors import InputError, first_few, located, unknown
from dialoglue.support.notices import warn

_START = re.compile(r"@\w+\s*\{\s*([^\s,{}]+)\s*,")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def bibliography(name: str) -> str:
    """Give the entries of a task; or of a suite and its tasks, with each entry once. No rows are downloaded."""
    found = open_entry(name)
    tasks = [found] if isinstance(found, Task) else load_tasks(name, with_diagnostics=True)
    cited = [(task.name, _cited_by(task)) for task in tasks]
    uncited = [owner for owner, items in cited if not items]
    entries: dict[str, str] = {}
    for owner, items in [(name, found.bibtex), *cited] if isinstance(found, Suite) else cited:
        with located(f"{owner}: bibtex"):
            for key, entry in (pair for item in items for pair in _resolved(item)):
                if entries.setdefault(key.lower(), entry).split() != entry.split():  # BibTeX ignores a key's case.
                    raise InputError(f"two different entries have the key {key!r}. Rename one.")
    if uncited:
        lack = f"There is no citation for {first_few(uncited)}. Give it a card with bibtex = '''ITS ENTRY'''."
        if not entries:
            raise InputError(lack)
        warn(lack)
    return "\n\n".join(entries.values())


def _cited_by(task: Task) -> list[str]:
    """Give a task's entries, or their keys. A citation in prose becomes the note of an entry."""
    card = task.card
    if card.bibtex or not card.citation.strip():
        return card.bibtex
    if _START.match(card.citation.strip()):
        return [card.citation]
    key = re.sub(r"[^\w.-]+", "-", task.name)
    title, note = (escapes.escaped(_CONTROL.sub(" ", re.sub("[{}]", "", text))) for text in (task.name, card.citation))
    return [f"@misc{{{key},\n  key = {{{title}}},\n  title = {{{{{title}}}}},\n  note = {{{note}}},\n}}"]


def _resolved(item: str) -> Iterator[tuple[str, str]]:
    if "@" in item:
        yield from _entries(item)
    elif item in _shipped():
        yield item, _shipped()[item]
    else:
        raise unknown("reference", item, _shipped())


@cache
def _shipped() -> dict[str, str]:
    return dict(_entries(files(TASK_PACKAGE).joinpath("references.bib").read_text(encoding="utf-8")))


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Yield each entry after its key, as it was written. BibTeX counts every brace, escaped or not."""
    if _CONTROL.search(text):
        raise InputError(
            "the entry has a control character, which a backslash can produce in a TOML string with double quotes. "
            "Put the entry between ''' and '''."
        )
    while text := re.sub(r"\A(\s|%.*)+", "", text):
        if not (start := _START.match(text)):
            raise InputError(
                f"{text!r:.60} is not a BibTeX entry. An entry begins like @misc{{key, and ends with a brace."
            )
        depth = 0
        for brace in re.finditer("[{}]", text):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                break
        else:
            raise InputError(f"the entry {start[1]!r} has a brace that never closes. Close it.")
        yield start[1], text[: brace.end()]
        text = text[brace.end() :]
