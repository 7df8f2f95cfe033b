"""A task and its rows."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from dialoglue.data.assistants.vocabulary import assistant_intents
from dialoglue.data.datasets.split_rules import RULES
from dialoglue.data.memory import Data
from dialoglue.data.row import Fault, Row, Vocabulary
from dialoglue.kinds import KINDS
from dialoglue.kinds.tools import with_tools
from dialoglue.registry.cards import FEW, SPLITS, Card
from dialoglue.registry.loader import TaskLoader, declared_schema
from dialoglue.registry.repairs import Spellings, empty_rows, refuse_conflicts
from dialoglue.support.documents import shipped
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.files import (
    StrPath,
    cache_home,
    digest,
    list_digest,
    read_json,
    read_json_lines,
    write_json,
    write_json_lines,
)
from dialoglue.support.garbage import collector_paused
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.example import Canonical
from dialoglue.types.spellings import respelt, speller

MOST_LABELS = 20_000
"""docs/reference/data.md states it."""
_ORIGIN_FILE = "origin.json"


class UserCopy:
    def __init__(self, task: str) -> None:
        self.folder = cache_home() / "own" / task

    def origin(self) -> Record | None:
        """Give the folder that it came from and a fingerprint of its rows, if there is a copy."""
        return read_json(self.folder / _ORIGIN_FILE) if (self.folder / _ORIGIN_FILE).exists() else None

    def path(self, split: str) -> Path:
        return self.folder / f"{split}.jsonl"

    def has(self, split: str) -> bool:
        return (self.folder / _ORIGIN_FILE).exists() and self.path(split).exists()

    def store(self, folder: Path, splits: Mapping[str, Iterable[Record]]) -> None:
        self.remove()
        fingerprints = []
        for name, rows in splits.items():
            records = list(rows)
            write_json_lines(self.path(name), records)
            fingerprints.append(digest(records))
        write_json(self.folder / _ORIGIN_FILE, {"from": str(folder.resolve()), "sha256": digest(fingerprints)})

    def remove(self) -> None:
        (self.folder / _ORIGIN_FILE).unlink(missing_ok=True)  # First, so that half a copy never counts as one.
        shutil.rmtree(self.folder, ignore_errors=True)


TASK_PACKAGE = "dialoglue._tasks"
_READERS_VERSION = 4
"""Raised whenever a reader converts or refuses more in users' files. A benchmark's card has its own `version`."""


@dataclass(frozen=True)
class Origin:
    """How a user's rows were given, beyond what they hold."""

    held_out: tuple[str, ...] = ()
    """The splits that the data lacked, and that were taken from its training rows."""
    rows: Sequence[Row] = field(default=(), repr=False)
    """Those of all the splits, in the order in which they were given."""
    is_in_memory: bool = False
    is_only_scored: bool = False
    """Whether the rows came with their predictions, so that nobody can have exported them."""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the numbers stand for, under `label` and `tags`, if a Dataset declared that."""
    index: Sequence[object] = field(default=(), repr=False)
    """That of the data frame or Series that held the rows."""


class Task:
    """A card and its rows, which are downloaded and converted when first needed. Get one from `load_task`.

    Attributes:
        name: Its name in the registry, or that of its file or folder.
        schema: Its labels and slots.

    Examples:
        >>> dialoglue.load_task("demo-slots").schema.kind
        'slots'
    """

    def __init__(self, card: Card, path: Path, rows: dict[str, list[Row]] | None = None) -> None:
        self.name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
        self.location = path.resolve()
        self.card = card
        self.kind = KINDS[card.kind]
        self.main_metric = next(iter(card.metrics), self.kind.main_metric)
        given = [name for name in rows or () if name not in SPLITS]
        if FEW in card.splits:
            given.append(FEW)
        self.subsets = RULES[card.rule.name].subsets if card.rule else tuple(given)
        self.schema_split = FEW if FEW in card.splits else "train"
        """Few-shot rows with files of their own spare scoring the download of the training set."""
        self.vocabulary, self.origin = Vocabulary(), Origin()
        self.loader = TaskLoader(card, path, given=rows, is_shipped=self.is_shipped)
        self.kept = self.loader.kept
        if not self.has_training_rows and not card.declares_schema:
            self.schema_split = "test"  # Only the names in those rows count, as a schema would give them.
        self.forget_rows()

    def forget_rows(self, *, pinned: bool = False) -> None:
        """Look for the rows afresh: in the user's own release if there is one, unless the `pinned` ones are wanted."""
        self._loaded: dict[str, list[Example]] = {}
        self._respelt: dict[str, list[Example]] = {}
        self._spellings = Spellings()
        self._accepted: dict[str, list[Example]] = {}
        self.left_out: set[str] = set()
        """The ids of the rows without a text, in the splits that have been read."""
        self.user_copy: Record | None = UserCopy(self.name).origin() if self.can_be_replaced and not pinned else None

    @property
    def can_be_replaced(self) -> bool:
        """Tell whether the makers' own release, or the files of its archive, can stand in for the pinned files."""
        is_archived = any(".zip#" in name for listed in self.card.splits.values() for name in listed.files)
        return bool(self.card.release) or (is_archived and self.is_shipped)

    @property
    def is_shipped(self) -> bool:
        """Tell whether this is a task of the registry. A user's file can have the name of one."""
        return self.name in (known := shipped(TASK_PACKAGE)) and known[self.name].resolve() == self.location

    @property
    def is_published(self) -> bool:
        """Tell whether its splits are a benchmark's. Those stay as they are, and what they repeat is no leak."""
        return self.is_shipped or self.card.published

    @property
    def has_training_rows(self) -> bool:
        """Tell whether there is more to learn from than its schema. It reads no file."""
        return self.loader.has_training_rows

    @property
    def is_pinned(self) -> bool:
        """Tell whether its card alone decides its rows."""
        return self._is_cacheable and self.user_copy is None

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.kind.name}>"

    def split(self, name: str) -> list[Example]:
        """Give the rows of a split.

        In your own data, a label has one spelling, and a row without a text is left out.

        Args:
            name: `train`, `validation`, `test`, or a published few-shot subset such as `few`.

        Examples:
            >>> dialoglue.load_task("demo-intents").split("train")[0].id
            'train-0'
        """
        if name not in self._accepted:
            rows, where = self._in_one_spelling(name), f"{self.name}, {name} rows"
            if "empty_texts" not in self.kept and (empty := empty_rows(where, self.kind, rows)):
                self.left_out |= empty
                rows = [row for row in rows if row.id not in empty]
            self._accepted[name] = rows
        return list(self._accepted[name])

    def refuse_conflicts(self, *splits: str) -> None:
        """Refuse to train where these splits, taken together, give many of their texts more than one labelling."""
        if "conflicts" not in self.kept:
            rows = [self.split(split) for split in splits if not self.card.hides(split)]
            refuse_conflicts(f"{self.name}, {' and '.join(splits)} rows", self.kind, rows, partial(self._place, splits))

    def _place(self, splits: Sequence[str], example: Example) -> str:
        """Find the file and line of a row of these splits, or else give its id."""
        for split, rows in self.loader.unchecked_rows(name for name in splits if name in self.card.main_splits).items():
            for row, record in zip(rows, self.kind.numbered((row.record for row in rows), f"{split}-"), strict=True):
                if (str(record.get("id")), record.get("text")) == (example.id, example.text):
                    return row.where
        return f"the id {example.id}"

    def keeping(self, *faults: Fault) -> Self:
        """Give the same task, whose splits keep these faults so that they can be shown."""
        task = copy(self)
        task.kept, task._accepted, task.left_out = self.kept | {*faults}, {}, set()
        return task

    def respelt(self, predictions: Sequence[Record | None], *, by_model: bool) -> list[Record | None]:
        """Put predicted labels in the task's spelling, from any other that its files have.

        A model may have learnt any spelling from other data, so for its predictions all of them count.
        """
        if by_model and "spellings" not in self.kept:
            read = self.kind.schema([row for rows in self._respelt.values() for row in rows])
            label = speller([*self.schema.labels, *read.labels, *filter(None, [self.card.out_of_scope])])
            slot = speller([*self.schema.slots, *read.slots])
            predictions = [record and respelt(record, label, slot) for record in predictions]
        if self._spellings:
            return [record and self._spellings.in_record(record) for record in predictions]
        return list(predictions)

    def _in_one_spelling(self, name: str) -> list[Example]:
        """Give a split's rows with their labels spelt as in the card, or else as in the training rows."""
        rows = self.as_written(name)
        if "spellings" in self.kept or not self.kind.has_labels or self.card.hides(name):
            return rows
        if name not in self._respelt:
            is_first = name == self.schema_split or not self.schema_needs_rows
            earlier = self.kind.schema([] if is_first else self._in_one_spelling(self.schema_split))
            declared = declared_schema(self.loader, earlier)
            labels = (*declared.labels, *filter(None, [self.card.out_of_scope]))
            if found := Spellings.of(self.kind, rows, replace(declared, labels=labels)):
                if self._spellings | found != self._spellings:
                    found.announce(self.name)
                self._spellings |= found
                rows = found.in_rows(self.kind, rows)
            self._respelt[name] = rows
        return self._respelt[name]

    @collector_paused()
    def as_written(self, name: str) -> list[Example]:
        """Give a split's valid rows, with nothing mended."""
        if name not in (*SPLITS, *self.subsets, *self.card.splits):
            raise unknown(f"split of {self.name}", name, (*SPLITS, *self.subsets))
        if name not in self._loaded:
            if self.user_copy is not None and UserCopy(self.name).has(name):
                if not self._loaded:
                    warn(
                        f"{self.name} is your own copy, and may differ from the benchmark's: {self.user_copy['from']}. "
                        f"`prepare` with `reset=True` goes back to the pinned files."
                    )
                self._load(name, UserCopy(self.name).path(name))
            elif self._is_cacheable and self._cached(name).exists():
                self._load(name, self._cached(name))
            else:
                self._convert(name)
        return self._loaded[name]

    @property
    def schema_needs_rows(self) -> bool:
        card = self.card
        has_services = self.kind.dialogues is not None and card.services is not None and bool(card.services.seen_files)
        return self.kind.has_labels and not (card.slots_file or card.labels or has_services)

    @cached_property
    def schema(self) -> Schema:
        """Gather the labels and slots of the card and of the whole training set."""
        return self._schema_with(self._in_one_spelling(self.schema_split) if self.schema_needs_rows else [])

    @property
    def public_schema(self) -> Schema:
        """Give the schema without the names that only the test rows have told."""
        return self._schema_with([]) if self.schema.is_of_test_rows else self.schema

    def _schema_with(self, rows: Sequence[Example]) -> Schema:
        found = self.kind.schema(rows)
        if (labels := len(found.labels) + len(found.slots)) > MOST_LABELS:
            raise InputError(
                f"{self.name} has {labels:,} labels, and the limit is {MOST_LABELS:,}. Check which column holds them."
            )
        outside = self.card.out_of_scope
        held_out = (
            row.target for split in SPLITS[1:] for row in self._in_one_spelling(split) if row.target is not None
        )
        is_known = outside in (None, *found.labels) or (self.card.declares_schema and not self.has_training_rows)
        if not is_known and all(outside not in {*self.kind.labels(one)} for one in held_out):
            raise InputError(
                f"{self.loader.card_path}: no training, validation or test row has the out_of_scope label {outside!r}. "
                "Check its spelling, or add such rows."
            )
        if found.slots:
            synonyms: dict[str, Mapping[str, Canonical]] = {}
            lookups: dict[str, list[str]] = {}
            for slot, table in self.vocabulary.synonyms.items():
                slot = self._spellings.slots.get(slot, slot)
                synonyms[slot] = {**table, **synonyms.get(slot, {})}
            for slot, values in self.vocabulary.lookups.items():
                lookups.setdefault(self._spellings.slots.get(slot, slot), []).extend(values)
            found = replace(found, synonyms=synonyms, lookups=lookups)
        if self.kind.intents and self.schema_needs_rows and not self.is_shipped:
            found = replace(found, assistant_intents=assistant_intents(self.vocabulary, self.kind, rows))
        if described := {name: words for name, words in self.vocabulary.descriptions.items() if name in found.labels}:
            found = replace(found, descriptions=described)
        found = with_tools(found, self.vocabulary.tools) if self.vocabulary.tools else found
        is_bare = not (self.has_training_rows or self.card.diagnostic)
        found = replace(found, is_of_test_rows=is_bare and not self.card.declares_schema)
        return replace(declared_schema(self.loader, found), is_user_task=not self.is_shipped, is_bare=is_bare)

    def fingerprint(self, examples: Sequence[Example]) -> str:
        """Digest these rows, without their canonical values, which change no score."""
        return list_digest(
            self.kind.write(replace(row, span_values=()) if row.span_values else row) for row in examples
        )

    def _load(self, name: str, path: Path) -> None:
        self._loaded[name] = list(map(self.loader.reader(name), (record for _, record in read_json_lines(path))))

    def _convert(self, name: str) -> None:
        for built, examples in self.loader.build(name).items():
            self._loaded[built] = examples
            if self._is_cacheable:
                write_json_lines(self._cached(built), map(self.kind.write, examples))

    @property
    def _is_cacheable(self) -> bool:
        """Tell whether the converted rows may be kept.

        Files beside the card may be edited at any time, so only checksummed ones are converted once.
        """
        patterns = [pattern.partition("#")[0] for listed in self.card.splits.values() for pattern in listed.files]
        return bool(patterns) and all(
            any(fnmatchcase(name, pattern) for name in self.card.checksums) for pattern in patterns
        )

    def _cached(self, split: str) -> Path:
        card = self.card.model_dump_json()
        version = digest(card if self.is_shipped else [card, _READERS_VERSION])
        return cache_home() / "prepared" / f"{self.name}-{version[:12]}" / f"{split}.jsonl"


TaskLike = Task | StrPath | Data
