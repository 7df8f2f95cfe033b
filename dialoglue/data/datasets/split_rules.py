"""The published rules that hold out validation rows, draw few-shot rows and divide folds.

Each draw repeats DialoGLUE's own: NumPy's legacy generator with seed 0, which never changes. Most draws are with
replacement, so the published splits repeat rows, and so do ours.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from numpy.random import RandomState

from dialoglue.data.automatic_split import hold_out
from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import digest, read_json
from dialoglue.types.states import dialogue_name

FOLDS = range(20)
_IN_ID = re.compile(r"fold(1?[0-9])-.+")


class Regime(NamedTuple):
    """Each run sets its own neighbouring folds against all the others."""

    own_folds: int
    trains_on_own: bool

    @property
    def runs(self) -> int:
        return len(FOLDS) // self.own_folds

    def training_folds(self, run: int) -> set[int]:
        return {fold for fold in FOLDS if (fold // self.own_folds == run) == self.trains_on_own}


REGIMES = {"20-fold": Regime(1, True), "10-fold": Regime(2, True), "large": Regime(2, False)}
FIXED_SPLITS = {"test": FOLDS[:2], "validation": FOLDS[2:4], "train": FOLDS[4:]}
"""Our own division, for the setting `full`. Its test rows are those of the first run of `large`."""


def fold_of(row_id: object) -> int:
    if (match := _IN_ID.fullmatch(str(row_id))) is None:
        raise InputError(f"the id {row_id!r} names no fold. Start each id with one from fold0- to fold19-.")
    return int(match[1])


ReadSplit = Callable[[str], list[Row]]


@dataclass(frozen=True)
class Division:
    train: list[Row]
    held_out: dict[str, list[Row]]
    """The splits that the files lack."""
    subsets: dict[str, list[Row]] = field(default_factory=dict)
    """Few-shot settings by name. Their rows are among `train`."""


@dataclass(frozen=True)
class Rule:
    apply: Callable[..., Division]
    """Takes a function that reads a split's files, and the card's options."""
    subsets: tuple[str, ...] = ()
    needs: tuple[str, ...] = ("train", "validation", "test")
    """The splits that come from the card's files. The rule makes the others."""


def _draw(generator: RandomState, rows: Sequence[Row], count: int, *, replace: bool = True) -> list[Row]:
    if len(rows) < (1 if replace else count):
        raise InputError(f"the split rule draws {count} rows from a group that has only {len(rows)}. Remove the rule.")
    return [rows[index] for index in generator.choice(len(rows), count, replace=replace)]


def _grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.record.get(key, "")].append(row)
    return groups


def _shots(train: Sequence[Row], count: int, last_label: str | None = None) -> list[Row]:
    generator, groups = RandomState(0), _grouped(train, "label")
    labels = sorted(groups, key=lambda label: (label == last_label, label))
    return [row for label in labels for row in _draw(generator, groups[label], count, replace=False)]


def intents(read: ReadSplit, *, last_label: str | None = None) -> Division:
    """Draw ten and five rows a label.

    `last_label` is drawn after the others, so that adding it to a data set leaves their rows as published.
    """
    train = read("train")
    few = _shots(train, 10, last_label)
    return Division(train, {}, {"few": few, "few5": few[::2]})


def intents_and_validation(read: ReadSplit, *, validation_share: float) -> Division:
    """Draw as `intents`, and validation rows in proportion to each label's test rows."""
    plain = intents(read)
    train, subsets = plain.train, plain.subsets
    reserved = {(row.record["text"], row.record["label"]) for row in subsets["few"] + _shots(train, 30)}
    free = _grouped([row for row in train if (row.record["text"], row.record["label"]) not in reserved], "label")
    generator = RandomState(0)
    validation = [
        row
        for label, count in Counter(row.record["label"] for row in read("test")).items()
        for row in _draw(generator, free[label], int(count * validation_share))
    ]
    drawn = set(validation)
    return Division([row for row in train if row not in drawn], {"validation": validation}, subsets)


def spans(read: ReadSplit, *, draws: int | None = None, from_last: int | None = None) -> Division:
    """Draw validation rows from the end of each domain's file, then a tenth of the rest.

    Unless told otherwise, it draws a third as many rows as the domain has in test, from the file's last half.
    """
    generator, train = RandomState(0), []
    validation: list[Row] = []
    tests = _grouped(read("test"), "domain")
    for domain, rows in _grouped(read("train"), "domain").items():
        drawn = _draw(generator, rows[-(from_last or (len(rows) + 1) // 2) :], draws or len(tests[domain]) // 3)
        originals = {row.original for row in drawn}
        validation += drawn
        train += [row for row in rows if row.original not in originals]
    return Division(train, {"validation": validation}, {"few": _draw(generator, train, len(train) // 10)})


def tenth(read: ReadSplit) -> Division:
    train = read("train")
    return Division(train, {}, {"few": _draw(RandomState(0), train, len(train) // 10)})


def listed_dialogues(read: ReadSplit, *, list_file: Path) -> Division:
    """Take the training dialogues that a JSON list names as `few`."""
    train, listed = read("train"), set(map(dialogue_name, read_json(list_file)))
    return Division(train, {}, {"few": [row for row in train if row.record.get("dialogue") in listed]})


def per_label_split(read: ReadSplit, *, per_label: int) -> Division:
    """Split data that has no published split: of each label, the test and then the validation rows first by hash.

    Only texts that occur once are held out, so that none of them is also trained on.
    """
    rows = read("train")
    words = {row: row.record["text"].lower().split() for row in rows}
    occurrences = Counter(map(tuple, words.values()))
    unique = sorted((row for row in rows if occurrences[tuple(words[row])] == 1), key=lambda row: digest(words[row]))
    side = {
        row: "test" if rank < per_label else "validation"
        for group in _grouped(unique, "label").values()
        for rank, row in enumerate(group[: 2 * per_label])
    }
    held_out = {name: [row for row in rows if side.get(row) == name] for name in ("validation", "test")}
    train = [row for row in rows if row not in side]
    if not train or not all(held_out.values()):
        raise InputError(
            f"there are too few distinct rows to hold out {per_label} of each label for validation and as many for "
            "test. Lower per_label."
        )
    return Division(train, held_out)


def validation_from_train(read: ReadSplit) -> Division:
    """Hold out a tenth of each label's texts for validation, in data with only training and test rows."""
    parts = hold_out(read("train"), ["validation"], [])
    return Division(parts.pop("train"), parts)


def twenty_folds(read: ReadSplit) -> Division:
    """Divide the rows by the folds that their ids name.

    Under each setting's name stand the training rows of its first run.
    """
    folds = {}
    for row in read("train"):
        with located(row.where):
            folds[row] = fold_of(row.record.get("id"))
    if lacking := set(FOLDS) - set(folds.values()):
        raise InputError(f"no row is in fold {min(lacking)}, and the split rule needs all {len(FOLDS)} folds.")
    wanted = {**FIXED_SPLITS, **{name: regime.training_folds(0) for name, regime in REGIMES.items()}}
    parts = {
        name: [row for row in sorted(folds, key=folds.__getitem__) if folds[row] in numbers]
        for name, numbers in wanted.items()
    }
    return Division(parts.pop("train"), parts)


RULES = {
    "dialoglue-intents": Rule(intents, ("few", "few5")),
    "dialoglue-intents-and-validation": Rule(intents_and_validation, ("few", "few5"), needs=("train", "test")),
    "dialoglue-spans": Rule(spans, ("few",), needs=("train", "test")),
    "dialoglue-tenth": Rule(tenth, ("few",)),
    "listed-dialogues": Rule(listed_dialogues, ("few",)),
    "twenty-folds": Rule(twenty_folds, tuple(REGIMES), needs=("train",)),
    "hold-out": Rule(per_label_split, needs=("train",)),
    "validation-from-train": Rule(validation_from_train, needs=("train", "test")),
}
