"""Which split a user's row is in: the one that it names, or a seeded and stratified choice."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from dialoglue.data.row import Row, split_marked
from dialoglue.support.errors import InputError
from dialoglue.types import plain_words, text_key
from dialoglue.types.row_hashes import Trace, copy_marks, is_telling, trace_of
from dialoglue.types.spellings import label_key

HELD_OUT_SHARE = 0.1
_LEAST_TEXTS = {"test": 3, "validation": 4}
"""A label with fewer distinct texts gives none to that split."""
_INPUT_FIELDS = ("text", "text_pair", "question", "choices")
_CONTEXT_FIELDS = ("system", "requested")
Group = list[Row]


def by_split(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Group the rows by the split that they name. Rows are for training if none names a split."""
    named: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        named[str(row.record.pop("split", "")).strip()].append(row)
    splits: dict[str, list[Row]] = defaultdict(list)
    for name, part in named.items():
        split = "train" if list(named) == [""] else split_marked(name)
        if split is None:
            fault = f"the split is {name!r}" if name else "this row has no split, unlike others"
            raise InputError(f"{part[0].where}: {fault}. Write train, validation or test.")
        splits[split] += part
    return dict(splits)


def hold_out(
    train: list[Row], wanted: list[str], kept: list[Row], *, joins_copies: bool = True
) -> dict[str, list[Row]]:
    """Hold out a share of each label's texts for each wanted split. A hash ranks them, so their order does not matter.

    The held-out rows stay in that rank, where their places say nothing of their labels. No text of `kept` is held out.
    With `joins_copies`, texts that are the same by `text_key` stay on one side. Joining them changes the counts, so it
    is done only if some would be parted: a split without a leak does not move.
    """
    units, stays = [*_units(train), *_units(kept)], set(kept)
    groups = _groups(units, _words)
    parts = _held_out(train, groups, stays, wanted)
    if not joins_copies:
        return parts
    copies = [rows for rows in (*_groups(units, _same_input).values(), *_copied_dialogues(units)) if len(rows) > 1]
    sides = {row: split for split in wanted for row in parts[split]}
    if all(len({sides.get(row) for row in rows}) == 1 for rows in copies):
        return parts
    return _held_out(train, _joined(groups, copies), stays, wanted)


def _held_out(train: list[Row], groups: Mapping[str, Group], kept: set[Row], wanted: list[str]) -> dict[str, list[Row]]:
    free = (key for key, rows in groups.items() if kept.isdisjoint(rows))
    ranked = sorted(free, key=lambda key: hashlib.sha256(key.encode(errors="replace")).digest())
    name_of = cache(label_key)
    uses = Counter(name_of(label) for row in train for label in _listed_labels(row))
    strata = defaultdict(list)
    for key in ranked:
        strata[name_of(min(_stratum(row, lambda label: uses[name_of(label)]) for row in groups[key]))].append(key)
    sides: dict[str, str] = {}
    for keys in strata.values():
        remaining = iter(keys)
        for split in sorted(wanted):
            if len(keys) >= _LEAST_TEXTS[split]:
                count = max(1, round(HELD_OUT_SHARE * len(keys)))
                sides |= {next(remaining): split for _ in range(count)}
    parts = {split: [row for key in ranked if sides.get(key) == split for row in groups[key]] for split in wanted}
    held_out = {row for rows in parts.values() for row in rows}
    return {"train": [row for row in train if row not in held_out], **parts}


def _units(rows: list[Row]) -> Iterator[Group]:
    """Give each whole dialogue, and each row that is in none."""
    for dialogue, members in groupby(sorted(rows, key=_dialogue), key=_dialogue):
        unit = list(members)
        if dialogue:
            yield unit
        else:
            yield from ([row] for row in unit)


def _groups(units: Iterable[Group], key: Callable[[Group], str]) -> dict[str, Group]:
    groups: dict[str, Group] = defaultdict(list)
    for unit in units:
        groups[key(unit)] += unit
    return groups


def _words(unit: Group) -> str:
    return "\n".join(plain_words(str(row.record.get("text"))) for row in unit)


def _same_input(unit: Group) -> str:
    """Give a key that is equal for units which are the same. Context tells only short replies apart."""
    said = []
    for row in unit:
        context = () if is_telling(str(row.record.get("text"))) else _CONTEXT_FIELDS
        for field in (*_INPUT_FIELDS, *context):
            if given := row.record.get(field):
                said += [field, *map(text_key, map(str, given if isinstance(given, list) else [given]))]
    return "\n".join(said)


def _copied_dialogues(units: Iterable[Group]) -> Iterable[Group]:
    """Gather the first turns of each dialogue and of its copies."""
    dialogues = [unit for unit in units if any("state" in row.record for row in unit)]
    turns = ([(str(row.record.get("system") or ""), str(row.record.get("text"))) for row in one] for one in dialogues)
    traces = list(map(trace_of, turns))
    marks, groups = copy_marks(traces), defaultdict[Trace, Group](list)
    for unit, trace in zip(dialogues, traces, strict=True):
        for mark in marks[trace]:
            groups[mark].append(unit[0])
    return groups.values()


def _joined(groups: Mapping[str, Group], copies: Collection[Group]) -> dict[str, Group]:
    """Join the groups that hold copies of one another, under the first of their keys in alphabetical order."""
    from scipy.cluster.hierarchy import DisjointSet

    keys = {row: key for key, rows in groups.items() for row in rows}
    sets = DisjointSet(keys[row] for rows in copies for row in rows)
    for first, *others in copies:
        for row in others:
            sets.merge(keys[first], keys[row])
    joined = {min(alike): [row for key in sorted(alike) for row in groups[key]] for alike in sets.subsets()}
    return {key: rows for key, rows in groups.items() if key not in sets} | joined


def _dialogue(row: Row) -> str:
    return str(row.record.get("dialogue", ""))


def _listed_labels(row: Row) -> set[str]:
    return set(map(str, labels)) if isinstance(labels := row.record.get("labels"), list) else set()


def _stratum(row: Row, uses: Callable[[str], int]) -> str:
    """Give the intent, which is a tree's first label or the rarest of several, or else the domain."""
    if labels := _listed_labels(row):
        return min(labels, key=lambda label: (uses(label), label))
    record = row.record
    return str(
        record.get("label") or str(record.get("parse", "")).partition(" ")[0] or record.get("domain", "")
    ).strip()
