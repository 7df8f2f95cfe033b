"""Which split a user's row is in: the one that it names, or a seeded and stratified choice.

An id such as `test-7` is a row's place in the plain split, which goes by words and labels as they are written.
Predictions are stored under these ids, so the plain split must never change: other rules move rows from there.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from dialoglue.data.row import Row, split_marked
from dialoglue.kinds import Kind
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
Splits = dict[str, list[Row]]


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


def hold_out(train: list[Row], wanted: list[str], kept: list[Row], name_of: Callable[[str], str] = label_key) -> Splits:
    """Hold out a share of each label's texts for each wanted split. A hash ranks them, so their order does not matter.

    The held-out rows stay in that rank, where their places say nothing of their labels. No text of `kept` is held out.
    """
    groups = _ranked(_groups([*_units(train), *_units(kept)], _words), kept)
    sides: dict[str, str] = {}
    for keys in _strata(train, groups, name_of):
        remaining = iter(keys)
        for split in sorted(wanted):
            sides |= {next(remaining): split for _ in range(_share(split, len(keys)))}
    return _divided(train, groups, sides, wanted)


def split_automatically(kind: Kind, train: list[Row], wanted: list[str], kept: list[Row]) -> Splits:
    """Hold out rows so that copies stay on one side, and a label's spellings count as one."""
    plain = splits = hold_out(train, wanted, kept, name_of=str)
    labels = {label for row in train for label in _listed_labels(row) or [_stratum(row, len)]}
    if len(set(map(label_key, labels))) < len(labels):
        splits = hold_out(train, wanted, kept)
    splits = _with_copies_together(splits, train, wanted, kept)
    ids: dict[Row, object] = {}
    for split, rows in splits.items():
        if rows != plain[split]:  # A row that has moved here is numbered after all those of the plain split.
            numbers = _ids(kind, list(dict.fromkeys([*plain[split], *rows])), f"{split}-")
            ids |= {row: numbers[row] for row in rows if row in numbers}
    for row, row_id in ids.items():
        row.record["id"] = row_id
    return splits


def ids_by_place(kind: Kind, rows: list[Row]) -> dict[Row, object]:
    """Give each row's own id, or else one such as `row-7`, for splits that have no plain one to be numbered by."""
    return _ids(kind, rows, "row-")


def _ids(kind: Kind, rows: list[Row], prefix: str) -> dict[Row, object]:
    records = kind.numbered((row.record for row in rows), prefix)
    return {row: record["id"] for row, record in zip(rows, records, strict=True) if "id" in record}


def _with_copies_together(splits: Splits, train: list[Row], wanted: list[str], kept: list[Row]) -> Splits:
    """Bring parted copies to one side: to a held-out one that they have a row in, while their label is short there.

    Other rows move only if a label would have none in a split.
    """
    units = [*_units(train), *_units(kept)]
    copies = [rows for rows in (*_groups(units, _same_input).values(), *_copied_dialogues(units)) if len(rows) > 1]
    before = {row: split for split in wanted for row in splits[split]}
    if all(len({before.get(row) for row in rows}) == 1 for rows in copies):
        return splits
    groups = _ranked(_joined(_groups(units, _words), copies), kept)
    found = {key: {before.get(row, "train") for row in rows} for key, rows in groups.items()}
    sides = {key: split for key in groups for split in wanted if found[key] == {split}}
    for keys in _strata(train, groups, label_key):
        for split in sorted(wanted):
            share, present = _share(split, len(keys)), sum(sides.get(key) == split for key in keys)
            free = [key for key in keys if key not in sides]
            candidates = [key for key in free if split in found[key]]
            if not present and not candidates:
                candidates = free[:1]
            sides |= dict.fromkeys(candidates[: max(0, share - present)], split)
    return _divided(train, groups, sides, wanted)


def _ranked(groups: Mapping[str, Group], kept: list[Row]) -> dict[str, Group]:
    """Give the groups that may be held out, in the order of their hashes."""
    stays = set(kept)
    free = (key for key, rows in groups.items() if stays.isdisjoint(rows))
    ranked = sorted(free, key=lambda key: hashlib.sha256(key.encode(errors="replace")).digest())
    return {key: groups[key] for key in ranked}


def _strata(train: list[Row], groups: Mapping[str, Group], name_of: Callable[[str], str]) -> Iterable[list[str]]:
    """Gather the keys of each label's groups."""
    name = cache(name_of)
    uses = Counter(name(label) for row in train for label in _listed_labels(row))
    strata = defaultdict(list)
    for key, rows in groups.items():
        strata[name(min(_stratum(row, lambda label: uses[name(label)]) for row in rows))].append(key)
    return strata.values()


def _share(split: str, texts: int) -> int:
    return max(1, round(HELD_OUT_SHARE * texts)) if texts >= _LEAST_TEXTS[split] else 0


def _divided(train: list[Row], groups: Mapping[str, Group], sides: Mapping[str, str], wanted: list[str]) -> Splits:
    parts = {split: [row for key in groups if sides.get(key) == split for row in groups[key]] for split in wanted}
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
