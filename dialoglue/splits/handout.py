"""Rows for someone who must not learn their labels, under ids and in an order that tell nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from dialoglue.kinds import Kind
from dialoglue.kinds.base import SECOND_TEXT, optional_strings
from dialoglue.splits.names import TRAINING_SPLITS
from dialoglue.splits.perturbations.rows import mark_of
from dialoglue.splits.selection import Selection
from dialoglue.support.files import digest
from dialoglue.types import Example

ALIAS_LENGTH = 16
_ALIAS = re.compile(f"h[0-9a-f]{{{ALIAS_LENGTH}}}")


def disguised(kind: Kind, rows: Sequence[Example], alias: Callable[[str], str]) -> list[tuple[Example, Example]]:
    """Pair each row with its input under aliases, in the order of those. A dialogue's turns keep their order."""
    pairs = [(row, _anonymous(kind, row, alias)) for row in rows]
    return sorted(pairs, key=lambda pair: kind.unit(pair[1]) if kind.dialogues else pair[1].id)


def _anonymous(kind: Kind, row: Example, alias: Callable[[str], str]) -> Example:
    """Give the input alone, with an alias for every name that might hint at the target."""
    if kind.dialogues:
        unit = kind.unit(row)
        dialogue = alias(unit) + row.context["dialogue"].removeprefix(unit)
        return Example(f"{dialogue}:{row.context['turn']}", row.text, {**row.context, "dialogue": dialogue})
    context = row.context
    if kind.name == "classification":  # A subset or a category is a note on the row, and no input.
        context = optional_strings(row.context, SECOND_TEXT)
        if "group" in row.context:
            context["group"] = alias(row.context["group"])
    return replace(row.without_answers(), id=alias(row.id), context=context)


def has_handout(selection: Selection) -> bool:
    """Tell whether a split has labels to hide when it is handed out."""
    if selection.task.is_shipped or selection.task.origin.is_only_scored or selection.split in TRAINING_SPLITS:
        return False
    return any(row.target is not None for row in selection.protocol.rows(selection.split))


def may_be_alias(name: str) -> bool:
    """Tell by its form whether a name could be a handout's, which is quicker than making one."""
    return bool(_ALIAS.match(name))


def may_have_alias(names: Iterable[str]) -> bool:
    return any(map(_ALIAS.match, names))


def handout_of(selection: Selection) -> dict[str, Example]:
    """Give all the split's rows as they are handed out, by their own ids. It is empty if there is nothing to hide.

    An alias is a digest of the input that it stands beside, and of nothing else. So it tells no more than that input,
    needs no stored secret, and outlasts a limit or a corrected label.
    """
    if not has_handout(selection):
        return {}
    kind, rows = selection.task.kind, selection.perturbed(selection.protocol.rows(selection.split))
    if kind.dialogues:
        rows = sorted(rows, key=lambda row: (row.context["dialogue"], row.context["turn"]))
    # A row may have the name of its group, and must not get that one's alias.
    apart = [replace(row, id=f"\0{row.id}") for row in rows]
    aliases, mark = _aliases(kind, apart), mark_of(selection.perturbation)
    pairs = disguised(kind, apart, lambda name: aliases[name] + mark)
    return {own.id.removeprefix("\0"): public for own, public in pairs}


def _aliases(kind: Kind, rows: Sequence[Example]) -> dict[str, str]:
    """Name each unit and each row. Those with equal inputs are numbered, in an order that cannot be guessed."""
    inputs = [(digest(kind.write(_anonymous(kind, row, lambda _: ""))), row) for row in rows]
    uses = Counter(shown for shown, _ in inputs)
    inputs.sort(key=lambda pair: digest(kind.write(pair[1])) if uses[pair[0]] > 1 else "")
    units = defaultdict(list)
    for shown, row in inputs:
        units[kind.unit(row)].append((shown, row.id))
    aliases, copies = {}, Counter[str]()
    for unit, members in units.items():
        members.sort(key=lambda member: member[0])
        # The first letter keeps a spreadsheet from taking it for a number.
        name = "h" + digest([shown for shown, _ in members])[:ALIAS_LENGTH]
        copies[name] += 1
        alias = name if copies[name] == 1 else f"{name}-{copies[name]}"
        for place, (_, row_id) in enumerate(members):
            aliases[row_id] = f"{alias}.{place}"
        aliases[unit] = alias
    return aliases
