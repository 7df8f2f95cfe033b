"""Finding a task and getting its rows."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from dialoglue.data.published import RULES
from dialoglue.errors import InputError, unknown
from dialoglue.examples import Example, Record, Schema
from dialoglue.files import StrPath, cache_home, digest, read_json_lines, write_json_lines
from dialoglue.kinds import KINDS
from dialoglue.notices import warn
from dialoglue.registry.cards import SPLITS, Card, Suite
from dialoglue.registry.documents import find, read_toml, shipped, validate
from dialoglue.registry.own_copy import OwnCopy
from dialoglue.registry.schemas import declared_schema
from dialoglue.registry.sources import Sources

TASK_PACKAGE = "dialoglue._tasks"


class Task:
    """A card and its rows, which are downloaded and converted when first needed. Get one from `load_task`."""

    def __init__(self, card: Card, path: Path) -> None:
        self.name = path.stem
        self.location = path.resolve()
        self.card = card
        self.kind = KINDS[card.kind]
        self.subsets = RULES[card.rule.name].subsets if card.rule else ()
        self.sources = Sources(card, path)
        self.forget_rows()

    def forget_rows(self, *, pinned: bool = False) -> None:
        """Look for the rows afresh: in the user's own release if there is one, unless the `pinned` ones are wanted."""
        self._loaded: dict[str, list[Example]] = {}
        self.own_copy: Record | None = OwnCopy(self.name).origin() if self.card.release and not pinned else None

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.kind.name}>"

    def split(self, name: str) -> list[Example]:
        """The rows of `train`, `validation`, `test`, or a published few-shot subset such as `few`."""
        if name not in (*SPLITS, *self.subsets, *self.card.splits):
            raise unknown(f"split of {self.name}", name, (*SPLITS, *self.subsets))
        if name not in self._loaded:
            if self.own_copy is not None:
                if not self._loaded:
                    warn(
                        f"{self.name} is your own copy, and may differ from the benchmark's: {self.own_copy['from']}. "
                        f"`dialoglue prepare {self.name} --reset` goes back to the pinned files."
                    )
                self._load(name, OwnCopy(self.name).path(name))
            elif self._is_cacheable and self._cached(name).exists():
                self._load(name, self._cached(name))
            else:
                self._convert(name)
        return list(self._loaded[name])

    @cached_property
    def schema(self) -> Schema:
        """The labels and slots of the card and of the whole training set."""
        found = self.kind.schema([] if self.card.slots_file else self.split("train"))
        outside = self.card.out_of_scope
        if outside not in (None, *found.labels) and all(row.target != outside for row in self.split("validation")):
            raise InputError(
                f"{self.sources.card_path}: no training or validation row has the out_of_scope label {outside!r}. "
                "Check its spelling, or add such rows."
            )
        return declared_schema(self.sources, found)

    def fingerprint(self, examples: Sequence[Example]) -> str:
        return digest([self.kind.write(example) for example in examples])

    def _load(self, name: str, path: Path) -> None:
        self._loaded[name] = [self.kind.read(record) for _, record in read_json_lines(path)]

    def _convert(self, name: str) -> None:
        for built, examples in self.sources.build(name).items():
            self._loaded[built] = examples
            if self._is_cacheable:
                write_json_lines(self._cached(built), map(self.kind.write, examples))

    @property
    def _is_cacheable(self) -> bool:
        """Files beside the card may be edited at any time, so only checksummed ones are converted once."""
        patterns = [pattern.partition("#")[0] for source in self.card.splits.values() for pattern in source.files]
        return all(any(fnmatchcase(name, pattern) for name in self.card.checksums) for pattern in patterns)

    def _cached(self, split: str) -> Path:
        return cache_home() / "prepared" / f"{self.name}-{digest(self.card.model_dump_json())[:12]}" / f"{split}.jsonl"


TaskLike = Task | StrPath


def read_entry(path: Path) -> Card | Suite:
    values = read_toml(path)
    if "tasks" in values:
        return validate(Suite, values, str(path))
    return validate(Card, values, str(path))


def listed(names: TaskLike | Iterable[TaskLike]) -> list[TaskLike]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def suites_among(names: Sequence[TaskLike]) -> dict[str, list[Task]]:
    """The tasks of each suite that is in the registry or among these names."""
    named = [find("task", name, TASK_PACKAGE) for name in names if not isinstance(name, Task)]
    paths = [path for path in (*shipped(TASK_PACKAGE).values(), *named) if "tasks" in read_toml(path)]
    return {path.stem: load_tasks(path) for path in paths}


def load_tasks(names: TaskLike | Iterable[TaskLike]) -> list[Task]:
    """The tasks behind names of tasks and suites, each once."""
    tasks: dict[Path, Task] = {}
    for name in listed(names):
        for task in _expand(name):
            tasks.setdefault(task.location, task)
    return list(tasks.values())


def _expand(name: TaskLike) -> list[Task]:
    if isinstance(name, Task):
        return [name]
    path = find("task", name, TASK_PACKAGE)
    entry = read_entry(path)
    return [Task(entry, path)] if isinstance(entry, Card) else [load_task(member) for member in entry.tasks]


def load_task(name: TaskLike) -> Task:
    """The task with this registry name, or with its card at this path."""
    if isinstance(name, Task):
        return name
    path = find("task", name, TASK_PACKAGE)
    entry = read_entry(path)
    if isinstance(entry, Suite):
        raise InputError(f"{name} is a suite. Name one of its tasks: {', '.join(entry.tasks)}.")
    return Task(entry, path)
