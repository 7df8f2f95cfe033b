"""The perturbations by name, the rows that each gives, and the mark in their ids."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from dialoglue.kinds import Kind
from dialoglue.kinds.state import dialogues_of
from dialoglue.registry.tasks import Task
from dialoglue.splits.perturbations.noise import case, disfluency, typos
from dialoglue.splits.perturbations.speech import speech
from dialoglue.splits.perturbations.targets import carried, carried_states, harmless, spans_of
from dialoglue.splits.perturbations.values import OtherValues
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Example
from dialoglue.types.edits import Edit, Rewrite
from dialoglue.types.spans import Offsets

VERSIONS = {"typos": 1, "speech": 1, "disfluency": 1, "case": 1, "values": 1}
Names = str | Sequence[str] | None
"""As a caller gives them: one, several between commas, or a list."""
Noise = Callable[[str, Random, Sequence[Offsets]], list[Edit]]
"""From a text and the places of its values to the changes in it."""
_NOISES: dict[str, Noise] = {"typos": typos, "speech": speech, "disfluency": disfluency, "case": case}
_KINDS = ("intent", "multilabel", "slots", "parse", "state", "calls")
_MARK = re.compile(rf"~((?:{'|'.join(VERSIONS)})-v\d+)")


def perturbation_names(given: Names) -> list[str]:
    """Read a caller's names, each once."""
    lists = [given] if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name.strip().lower() for listed in lists for name in str(listed).split(",")))


def check_perturbation(name: str, task: Task) -> None:
    """Refuse a perturbation that is unknown, or after which the task's gold might be wrong."""
    if name not in VERSIONS:
        raise unknown("perturbation", name, VERSIONS)
    if task.kind.name not in _KINDS:
        raise InputError(
            f"`perturb=` is for what users say to an assistant, in tasks of the kinds {', '.join(_KINDS)}. "
            f"{task.name} is of the kind {task.kind.name}, in which changing the words may change the right answer."
        )
    if name == "values" and (task.kind.name == "calls" or not task.schema.slots):
        raise InputError(f"`perturb='values'` replaces the values of slots, and {task.name} has none. Leave it out.")


def versioned(name: str) -> str:
    """Name today's version of a perturbation, as signatures and ids have it."""
    return f"{name}-v{VERSIONS[name]}"


def unversioned(name: str) -> str:
    return name.partition("-")[0]


def mark_of(name: str | None) -> str:
    """Give what a perturbed row has in its id, so that its prediction is never taken for the clean row's."""
    return f"~{versioned(name)}" if name else ""


def perturbation_in(row_id: str) -> str | None:
    """Find the versioned perturbation that an id is marked with."""
    found = _MARK.findall(row_id) if "~" in row_id else ()
    return found[-1] if found else None


def unmarked(row_id: str) -> str:
    return _MARK.sub("", row_id)


def marked(kind: Kind, row: Example, name: str) -> Example:
    """Mark a row's id. That of a turn is made of its dialogue's name, which gets the mark."""
    if not kind.dialogues:
        return replace(row, id=row.id + mark_of(name))
    unit = kind.unit(row)
    dialogue = unit + mark_of(name) + row.context["dialogue"].removeprefix(unit)
    return replace(row, id=f"{dialogue}:{row.context['turn']}", context={**row.context, "dialogue": dialogue})


def perturbed(task: Task, rows: Sequence[Example], name: str, split: Sequence[Example]) -> list[Example]:
    """Perturb some rows of a split, in their order and under their own ids. Other values come from all of the split."""
    seed = versioned(name)
    if name in _NOISES:
        return with_noise(task, rows, _NOISES[name], seed)
    others = OtherValues(task.kind, task.schema, split)
    if task.kind.dialogues:
        return _by_dialogue(rows, lambda turns: others.in_dialogue(turns, _random(seed, *turns)))
    return [others.in_row(row, _random(seed, row)) for row in rows]


def with_noise(task: Task, rows: Sequence[Example], noise: Noise, seed: str) -> list[Example]:
    """Put noise in the user's words, and carry the gold along. A row's noise follows from the seed and its text."""

    def rewrite(row: Example) -> Rewrite:
        return harmless(row, noise(row.text, _random(seed, row), [span[1:] for span in spans_of(row)]))

    if task.kind.dialogues:
        return _by_dialogue(rows, lambda turns: carried_states(turns, list(map(rewrite, turns)), task.schema))
    return [carried(row, rewrite(row)) for row in rows]


def _random(seed: str, *rows: Example) -> Random:
    return Random("\n".join([seed, *(row.text for row in rows)]))


def _by_dialogue(rows: Sequence[Example], change: Callable[[list[Example]], list[Example]]) -> list[Example]:
    changed: dict[int, Example] = {}
    for places in dialogues_of(rows):
        changed.update(zip(places, change([rows[place] for place in places]), strict=True))
    return [changed[place] for place in range(len(rows))]
