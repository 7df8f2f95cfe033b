"""What `source=` names: another task, less any domains that are left out, or a stored model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.state import slot_domains
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import TASK_PACKAGE, Task, TaskLike
from dialoglue.splits.history import History, read_history
from dialoglue.support.documents import Result, shipped, validate
from dialoglue.support.errors import InputError, first_few, unknown
from dialoglue.support.files import digest, file_digest, read_json
from dialoglue.support.model_folders import KEY_FILE, MODEL_FILE, MODEL_FOLDER, RESULT_FILE, find_saved
from dialoglue.types import Example, Schema
from dialoglue.types.states import NO_INTENT, FramedState, domain_of, part_of


def _touched(kind: Kind, row: Example) -> set[str]:
    """Find a row's domains.

    A turn about two services has one as its `domain`, and may show the other only in a slot's name.
    """
    intents = row.target.intents if isinstance(row.target, FramedState) else {}
    active = (service for service, intent in intents.items() if intent != NO_INTENT)
    slots = (*kind.labels(row.target), *row.context.get("requested", ()))
    return {row.domain or "", *active, *map(domain_of, slots)} - {""}


def domains_in(rows: Sequence[Example], schema: Schema) -> list[str]:
    """List the domains that the rows are of, or whose slots they touch."""
    kind = KINDS[schema.kind]
    of_slots = set(slot_domains(schema))
    touched = {domain for row in rows for domain in _touched(kind, row)} if of_slots else set()
    return sorted({row.domain for row in rows if row.domain} | (touched & of_slots))


def family_of(domain: str) -> str:
    """Name a service's family, which Restaurants_1 and Restaurants_2 share."""
    return re.sub(r"_\d+$", "", domain).casefold()


def named_by(name: str, domains: Iterable[str]) -> list[str]:
    """List the domains that a name stands for: the one that has it, or all the services of its family."""
    return [domain for domain in domains if name.casefold() in (domain.casefold(), family_of(domain))]


def state_part(row: Example, is_kept: Callable[[str], bool]) -> Example:
    """Narrow a turn's state and services to some domains."""
    services = {"services": tuple(filter(is_kept, row.context["services"]))} if "services" in row.context else {}
    return replace(row, target=part_of(row.target, is_kept), context={**row.context, **services})


def rows_without(rows: Sequence[Example], schema: Schema, domains: Collection[str]) -> list[Example]:
    """Leave out whole each dialogue that touches one of the domains. The others lose their empty frames for it."""
    kind = KINDS[schema.kind]
    dropped = {kind.unit(row) for row in rows if not _touched(kind, row).isdisjoint(domains)}
    kept = [row for row in rows if kind.unit(row) not in dropped]
    return [state_part(row, lambda domain: domain not in domains) for row in kept] if kind.dialogues else kept


class Source(ABC):
    """A source from outside the task."""

    name: str
    is_published = False

    def __init__(self, task: Task, asked: Collection[str]) -> None:
        self._task, self._asked = task, asked

    @abstractmethod
    def rows(self, split: str) -> list[Example]:
        """Give its training or validation rows, without the domains that are left out."""

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """Give the labels and slots that it teaches."""

    @property
    @abstractmethod
    def domains(self) -> list[str]:
        """List the domains that it teaches."""

    @property
    @abstractmethod
    def without(self) -> tuple[str, ...]:
        """List the domains that it has been kept from."""

    @abstractmethod
    def check(self, target: str | None) -> None:
        """Refuse one that cannot serve the task, or its held-out domain."""

    def _named(self, domains: Collection[str]) -> set[str]:
        """Pick the domains that the caller or the task's card leaves out. Only the caller's have to be there."""
        for name in self._asked:
            if not domains:
                raise InputError(f"The source {self.name} has no domains. Leave out `source_without=`.")
            if not named_by(name, domains):
                raise unknown(f"domain of the source {self.name}:", name, domains)
        names = (*self._asked, *self._task.card.transfer.source_without)
        return {domain for name in names for domain in named_by(name, domains)}

    def _check_kind(self, what: str, kind: str, *, is_stored: bool) -> None:
        """Refuse another kind. A stored model of slots may find those beside multi-label intents."""
        if kind != self._task.kind.name and not (is_stored and (kind, self._task.kind.name) == ("slots", "multilabel")):
            raise InputError(
                f"The source {what} of kind {kind}, and {self._task.name} of kind {self._task.kind.name}. "
                "Choose a source of the same kind."
            )


class SourceTask(Source):
    """Another task, whose rows a source stage trains on."""

    def __init__(self, task: Task, asked: Collection[str], given: TaskLike) -> None:
        super().__init__(task, asked)
        self._other = load_task(given)
        self.name = Path(given).stem if isinstance(given, str) else self._other.name
        self.is_published, self._is_checked = self._other.is_published, False
        self._rows: dict[str, list[Example]] = {}

    def check(self, target: str | None, *, is_stored: bool = False) -> None:
        """Refuse one that cannot serve the task. If its model `is_stored` first, the job meets none of its rows."""
        task, other = self._task, self._other
        self._check_kind(f"{other.name} is a task", other.kind.name, is_stored=is_stored)
        if not other.has_training_rows:
            raise InputError(f"The source {other.name} has no training rows. Choose a task with training rows.")
        if other.location == task.location:
            raise InputError(
                f"{task.name} cannot be its own source. "
                "Choose another task, or use `target=` alone to transfer between its domains."
            )
        if self.without and not self.rows("train"):
            raise InputError(f"Without {first_few(self.without)}, the source {other.name} has no training rows.")
        if not self._is_checked:  # Every call for a split's rows comes here.
            other.refuse_conflicts("train")
            self._is_checked = True

    def rows(self, split: str) -> list[Example]:
        if not self.without:
            return self._other.split(split)
        if split not in self._rows:
            self._rows[split] = rows_without(self._other.split(split), self._other.schema, self.without)
        return list(self._rows[split])

    @property
    def data_key(self) -> str:
        """Digest what it teaches. A card's checksums stand for its rows, which are then not read."""
        other = self._other
        if other.is_pinned:
            data: object = other.card.model_dump_json()
        else:
            data = [other.schema.to_json(), *(other.fingerprint(other.split(name)) for name in ("train", "validation"))]
        return digest([data, sorted(self._asked), self._task.card.transfer.source_without])

    @cached_property
    def schema(self) -> Schema:
        kind, whole = self._other.kind, self._other.schema
        if not self.without:
            return whole
        if slot_domains(whole):
            return whole.narrowed((), [slot for slot in whole.slots if domain_of(slot) not in self.without])
        found = kind.schema(self.rows("train"))
        return whole.narrowed(found.labels, found.slots)

    @cached_property
    def domains(self) -> list[str]:
        return domains_in(self.rows("train"), self.schema)

    @cached_property
    def without(self) -> tuple[str, ...]:
        if not self._asked and not self._task.card.transfer.source_without:
            return ()
        other = self._other
        of_rows = (row.domain for split in ("train", "validation") for row in other.split(split) if row.domain)
        return tuple(sorted(self._named({*slot_domains(other.schema), *of_rows})))


class _ModelFile(Result):
    model_schema: Schema


class StoredModel(Result):
    """A stored model as a run's identity has it: known by its files' content, wherever they are moved."""

    sha256: str
    trained_on: History | None

    @property
    def name(self) -> str:
        """Name it by the last task that it trained on, and its digest."""
        tasks = [stage.task for stage in self.trained_on or () if stage.task]
        return f"{(tasks or ['model'])[-1].replace('.', '_')}@{self.sha256[:8]}"


def model_folder(source: str) -> Path | None:
    """Find the stored model that a source names, or give None if it is a task.

    A task's folder may have a model.json or a result.json of another program.
    """
    given = Path(source)
    if source in shipped(TASK_PACKAGE) or not given.is_dir():
        return None
    if (given / "config.json").is_file() and any(given.glob("*.safetensors")):
        whole = f", or {given.parent} as the source" if given.parent.name == MODEL_FOLDER else ""
        raise InputError(f"{source} is an encoder alone, and not a saved model. Give it as `encoder=`{whole}.")
    marks = (path for name in (MODEL_FILE, RESULT_FILE) for path in given.rglob(name))
    return find_saved(given) if (given / KEY_FILE).is_file() or any(map(_is_ours, marks)) else None


def _is_ours(path: Path) -> bool:
    with suppress(InputError):
        return isinstance(content := read_json(path), dict) and {"format", "recipe"} <= content.keys()
    return path.parent.name == MODEL_FOLDER


def stored_model(folder: Path) -> StoredModel:
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith("."))
    stats = ((file.relative_to(folder).as_posix(), file.stat()) for file in files)
    stamps = tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ino) for name, stat in stats)
    return StoredModel(sha256=_digest(folder.resolve(), stamps), trained_on=read_history(folder))


@lru_cache(maxsize=8)
def _digest(folder: Path, stamps: tuple[tuple[str, int, int, int], ...]) -> str:
    return digest({name: file_digest(folder / name) for name, *_ in stamps})


def stored_schema(folder: Path) -> Schema:
    content = read_json(path := folder / MODEL_FILE)
    schema = content.get("schema") if isinstance(content, dict) else None
    return validate(_ModelFile, {"model_schema": schema}, f"{path} is damaged").model_schema


def source_name(source: TaskLike) -> str:
    """Name what `source=` gives, for the name of a setting."""
    if not isinstance(source, str):
        return load_task(source).name
    folder = model_folder(source)
    return Path(source).stem if folder is None else stored_model(folder).name


class SourceModel(Source):
    """A stored model. It has trained already, so nothing more can be left out of it."""

    def __init__(self, task: Task, asked: Collection[str], folder: Path) -> None:
        super().__init__(task, asked)
        self.folder, self.stored = folder, stored_model(folder)
        self.name = self.stored.name

    def check(self, target: str | None) -> None:
        task, stages = self._task, self.stored.trained_on or ()
        self._check_kind(f"{self.folder} is a model", self.schema.kind, is_stored=True)
        if seen := sorted(self._named({*self.domains, *self.without}).intersection(self.domains)):
            cause = "`source_without=` names" if any(named_by(n, seen) for n in self._asked) else f"{task.name} is from"
            raise InputError(
                f"The source {self.folder} has trained on {', '.join(seen)}, which {cause}. "
                "Give the model's task as the source instead, so that those domains are left out before training."
            )
        if any(stage.task == task.name and target in stage.domains for stage in stages):
            raise InputError(
                f"The source {self.folder} has trained on the domain {target} of {task.name}, so that domain is not "
                "held out. Choose another `source=` or `target=`."
            )

    def rows(self, split: str) -> list[Example]:
        raise InputError(
            f"The source {self.folder} is a stored model, and has no rows. "
            "To get the rows, give the model's task as `source=`."
        )

    @cached_property
    def schema(self) -> Schema:
        return stored_schema(self.folder)

    @cached_property
    def domains(self) -> list[str]:
        """List the domains of its training history, or without one those that its slots' names tell."""
        if self.stored.trained_on is None:
            return sorted(set(map(domain_of, self.schema.slots)) - {""})
        return sorted({domain for stage in self.stored.trained_on for domain in stage.domains})

    @cached_property
    def without(self) -> tuple[str, ...]:
        left_out = {domain for stage in self.stored.trained_on or () for domain in stage.without}
        return tuple(sorted(left_out.difference(self.domains)))


_shipped_source = lru_cache(maxsize=1)(SourceTask)
"""All the seeds and budgets of a run share its rows. A user's files may change, and are read again."""


def source_of(task: Task, given: TaskLike, without: tuple[str, ...]) -> Source:
    """Open what `source=` names for a task, less the domains of `source_without=`."""
    if not isinstance(given, str):
        return SourceTask(task, without, given)
    if (folder := model_folder(given)) is not None:
        return SourceModel(task, without, folder)
    if given in shipped(TASK_PACKAGE):
        return _shipped_source(task, without, given)
    return SourceTask(task, without, given)
