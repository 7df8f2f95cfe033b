"""The rules that carve DialoGLUE's validation and few-shot rows out of a data set's files.

Each draw repeats the benchmark's own: NumPy's legacy generator with seed 0, which never changes. Most draws are with
replacement, so the published splits repeat rows, and so do ours.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from numpy.random import RandomState

from dialoglue.data.readers.row import Row

ReadSplit = Callable[[str], list[Row]]


@dataclass(frozen=True)
class Carving:
    train: list[Row]
    validation: list[Row]
    subsets: dict[str, list[Row]] = field(default_factory=dict)
    """Few-shot settings by name. Their rows are among `train`."""


@dataclass(frozen=True)
class Rule:
    carve: Callable[..., Carving]
    """Takes a function that reads a split's files, and the card's options."""
    subsets: tuple[str, ...]


def _draw(generator: RandomState, rows: Sequence[Row], count: int, *, replace: bool = True) -> list[Row]:
    return [rows[index] for index in generator.choice(len(rows), count, replace=replace)]


def _by_label(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.record["label"]].append(row)
    return groups


def _shots(train: Sequence[Row], count: int, last_label: str | None = None) -> list[Row]:
    generator, groups = RandomState(0), _by_label(train)
    labels = sorted(groups, key=lambda label: (label == last_label, label))
    return [row for label in labels for row in _draw(generator, groups[label], count, replace=False)]


def intents(read: ReadSplit, *, validation_share: float | None = None, last_label: str | None = None) -> Carving:
    """Ten and five rows a label, and validation rows in proportion to the test set where the files have none.

    `last_label` is drawn after the others, so that adding it to a data set leaves their rows as published.
    """
    train = read("train")
    few = _shots(train, 10, last_label)
    subsets = {"few": few, "few5": few[::2]}
    if validation_share is None:
        return Carving(train, read("validation"), subsets)

    reserved = {(row.record["text"], row.record["label"]) for row in few + _shots(train, 30)}
    free = _by_label([row for row in train if (row.record["text"], row.record["label"]) not in reserved])
    generator = RandomState(0)
    validation = [
        row
        for label, count in Counter(row.record["label"] for row in read("test")).items()
        for row in _draw(generator, free[label], int(count * validation_share))
    ]
    drawn = set(validation)
    return Carving([row for row in train if row not in drawn], validation, subsets)


RULES = {"dialoglue-intents": Rule(intents, ("few", "few5"))}
