"""Which split a user's row is in: the one that it names, or a seeded and stratified choice.

An id such as `test-7` is a row's place in the plain split, which goes by words and labels as they are written.
Predictions are stored under these ids, so the plain split must never change: other rules move rows from there.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, reduce
from itertools import chain, compress, groupby, islice
from operator import itemgetter, not_

from dialoglue.data.row import Row, split_marked
from dialoglue.kinds import Kind
from dialoglue.support.errors import InputError
from dialoglue.types import Record, plain_words, text_key
from dialoglue.types.calls import TOOL_CALLS
from dialoglue.types.row_hashes import Trace, copy_marks, is_telling, trace_of
from dialoglue.types.same_text import may_repeat, text_keys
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


class _Texts:
    """The rows that may be held out, grouped by a key: a row's words, or those of its whole dialogue."""

    def __init__(self, train: list[Row], kept: list[Row]) -> None:
        self.train, self.kept = train, kept
        self.rows, self.keys = _keyed(train)
        """With each dialogue's turns together, and a key for each row."""
        self.kept_rows, self.kept_keys = _keyed(kept)
        self._uses = Counter(chain.from_iterable([_listed_labels(row) for row in train if "labels" in row.record]))
        self.labels = set(self._uses)
        """As they are written. It has all of them once `strata` has been called."""

    def join(self, copies: Iterable[Group]) -> None:
        """Join the groups that hold copies of one another, under the first of their keys in alphabetical order."""
        from scipy.cluster.hierarchy import DisjointSet

        keys = dict(zip(self.rows + self.kept_rows, self.keys + self.kept_keys, strict=True))
        sets = DisjointSet()
        for rows in copies:
            for row in rows:
                sets.add(keys[row])
                sets.merge(keys[rows[0]], keys[row])
        firsts = {key: first for alike in sets.subsets() for first in [min(alike)] for key in alike if key != first}
        moved = sorted((row for row in self.rows if keys[row] in firsts), key=keys.__getitem__)
        self.rows = [row for row in self.rows if keys[row] not in firsts] + moved
        self.keys = [firsts.get(key, key) for key in map(keys.__getitem__, self.rows)]
        self.kept_keys = [firsts.get(key, key) for key in self.kept_keys]

    def strata(self, name_of: Callable[[str], str]) -> dict[str, list[str]]:
        """Gather the keys of each label's groups, in the order of their hashes."""
        name = cache(name_of)
        uses: Counter[str] = Counter()
        for label, count in self._uses.items():
            uses[name(label)] += count
        rarity = {label: (uses[name(label)], label) for label in self._uses}
        of_rows = [_stratum(row, rarity) for row in self.rows]
        self.labels.update(of_rows)
        shared: dict[str, str] = {}  # A group of several rows has the first of their labels.
        for place in may_repeat(self.keys):
            key, label = self.keys[place], of_rows[place]
            shared[key] = min(label, shared.get(key, label))
        strata, kept = defaultdict(list), set(self.kept_keys)
        alone = (pair for pair in zip(self.keys, of_rows, strict=True) if pair[0] not in shared)
        for key, label in chain(alone, shared.items()):
            if key not in kept:
                strata[name(label)].append(key)
        return {label: sorted(keys, key=_rank) for label, keys in strata.items()}

    def hold_out(self, wanted: list[str], name_of: Callable[[str], str]) -> Splits:
        sides: dict[str, str] = {}
        for keys in self.strata(name_of).values():
            remaining = iter(keys)
            for split in sorted(wanted):
                sides |= dict.fromkeys(islice(remaining, _share(split, len(keys))), split)
        return self.divided(sides, wanted)

    def divided(self, sides: Mapping[str, str], wanted: list[str]) -> Splits:
        """Put the groups in the splits that `sides` names, in the order of their hashes, and train on the rest."""
        parts: dict[str, list[tuple[bytes, Row]]] = {split: [] for split in wanted}
        is_held_out = list(map(sides.__contains__, self.keys))
        for key, row in compress(zip(self.keys, self.rows, strict=True), is_held_out):
            parts[sides[key]].append((_rank(key), row))
        ranked = {split: [row for _, row in sorted(part, key=itemgetter(0))] for split, part in parts.items()}
        if self.rows is self.train:
            return {"train": list(compress(self.rows, map(not_, is_held_out))), **ranked}
        held_out = set(compress(self.rows, is_held_out))
        return {"train": [row for row in self.train if row not in held_out], **ranked}


def hold_out(train: list[Row], wanted: list[str], kept: list[Row], name_of: Callable[[str], str] = label_key) -> Splits:
    """Hold out a share of each label's texts for each wanted split. A hash ranks them, so their order does not matter.

    The held-out rows stay in that rank, where their places say nothing of their labels. No text of `kept` is held out.
    """
    return _Texts(train, kept).hold_out(wanted, name_of)


def split_automatically(kind: Kind, train: list[Row], wanted: list[str], kept: list[Row]) -> Splits:
    """Hold out rows so that copies stay on one side, and a label's spellings count as one."""
    texts = _Texts(train, kept)
    plain = splits = texts.hold_out(wanted, str)
    if len(set(map(label_key, texts.labels))) < len(texts.labels):
        splits = texts.hold_out(wanted, label_key)
    splits = _with_copies_together(splits, texts, wanted)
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


def _with_copies_together(splits: Splits, texts: _Texts, wanted: list[str]) -> Splits:
    """Bring parted copies to one side: to a held-out one that they have a row in, while their label is short there.

    Other rows move only if a label would have none in a split.
    """
    copies = _copies(texts.train, texts.kept)
    before = {row: split for split in wanted for row in splits[split]} if copies else {}
    if all(len({before.get(row) for row in rows}) == 1 for rows in copies):
        return splits
    texts.join(copies)
    found: dict[str, set[str]] = {split: set() for split in splits}
    for key, row in zip(texts.keys, texts.rows, strict=True):
        found[before.get(row, "train")].add(key)
    sides: dict[str, str] = {}
    for split in wanted:
        others = (keys for other, keys in found.items() if other != split)
        sides |= dict.fromkeys(reduce(set.difference, others, found[split]).difference(texts.kept_keys), split)
    for keys in texts.strata(label_key).values():
        for split in sorted(wanted):
            taken = list(map(sides.get, keys))
            share, present = _share(split, len(keys)), taken.count(split)
            free = [key for key, side in zip(keys, taken, strict=True) if side is None]
            candidates = [key for key in free if key in found[split]]
            if not present and not candidates:
                candidates = free[:1]
            sides |= dict.fromkeys(candidates[: max(0, share - present)], split)
    return texts.divided(sides, wanted)


def _rank(key: str) -> bytes:
    return hashlib.sha256(key.encode("utf-8", "replace")).digest()


def _share(split: str, texts: int) -> int:
    return max(1, round(HELD_OUT_SHARE * texts)) if texts >= _LEAST_TEXTS[split] else 0


def _units(rows: list[Row]) -> Iterator[Group]:
    """Give each row that is in no dialogue, and then each whole dialogue."""
    for dialogue, members in groupby(sorted(rows, key=_dialogue), key=_dialogue):
        unit = list(members)
        if dialogue:
            yield unit
        else:
            yield from ([row] for row in unit)


def _has_dialogues(rows: list[Row]) -> bool:
    return any("dialogue" in row.record for row in rows)


def _keyed(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Give the rows in the order of their units, and for each the words of its unit."""
    if not _has_dialogues(rows):
        return rows, _words(rows)
    units = list(_units(rows))
    return list(chain.from_iterable(units)), [key for unit in units for key in ["\n".join(_words(unit))] * len(unit)]


def _words(rows: list[Row]) -> list[str]:
    records = (row.record for row in rows)
    return [_with_turn(record) if "system" in record else plain_words(str(record.get("text"))) for record in records]


def _with_turn(record: Record) -> str:
    """Give a row's words, with those of the system's turn if it is a short reply that stands by itself."""
    text, turn = str(record.get("text")), plain_words(str(record["system"] or ""))
    is_reply = turn and not is_telling(text) and record.keys().isdisjoint(("dialogue", "state", TOOL_CALLS))
    return f"{plain_words(text)}\n{turn}" if is_reply else plain_words(text)


def _copies(train: list[Row], kept: list[Row]) -> list[Group]:
    """Gather the rows that are copies of one another."""
    if _has_dialogues(rows := train + kept):
        units = [*_units(train), *_units(kept)]
    else:
        keys = text_keys([str(row.record.get("text") or "") for row in rows])
        units = [[rows[place]] for place in may_repeat(keys)]
    same: dict[str, Group] = defaultdict(list)
    for unit in units:
        same[_same_input(unit)] += unit
    return [rows for rows in (*same.values(), *_copied_dialogues(units)) if len(rows) > 1]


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


def _dialogue(row: Row) -> str:
    return str(row.record.get("dialogue", ""))


def _listed_labels(row: Row) -> set[str]:
    return set(map(str, labels)) if isinstance(labels := row.record.get("labels"), list) else set()


def _stratum(row: Row, rarity: Mapping[str, tuple[int, str]]) -> str:
    """Give the intent, which is a tree's first label or the rarest of several, or else the domain."""
    record = row.record
    if "labels" in record and (labels := _listed_labels(row)):
        return min(labels, key=rarity.__getitem__)
    return str(
        record.get("label") or str(record.get("parse", "")).partition(" ")[0] or record.get("domain", "")
    ).strip()
