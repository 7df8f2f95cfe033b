"""What a card's files hold: its rows as validated examples, and the schema that it declares."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dialoglue.data.archives import unpack
from dialoglue.data.datasets.sgd import LISTED_SERVICES, read_schema, service_names
from dialoglue.data.datasets.split_rules import RULES, Division
from dialoglue.data.downloads import fetch
from dialoglue.data.formats.markup import parse_markup
from dialoglue.data.formats.unread import refuse_unread
from dialoglue.data.readers import READERS
from dialoglue.data.row import FAULTS, Fault, Row, split_marked
from dialoglue.kinds import KINDS, KINDS_WITH_SPANS
from dialoglue.kinds.tools import with_tools
from dialoglue.registry.cards import SPLITS, Card, Slot, SlotFile, SplitRule
from dialoglue.support.documents import Document, read_toml, validate
from dialoglue.support.errors import InputError, counted, located, unknown
from dialoglue.support.files import read_json
from dialoglue.support.notices import track, warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import domain_of, spaced

_OF_PUBLISHED_ROWS: tuple[Fault, ...] = ("conflicts", "empty_texts", "spellings")


class _Kept(Document):
    keep: list[Fault] = []


@dataclass(frozen=True)
class TaskLoader:
    card: Card
    card_path: Path
    downloaded_to: Path | None = None
    """A folder that holds the card's downloads already."""
    given: Mapping[str, list[Row]] | None = None
    """Each split's rows, in place of those in the card's files."""
    is_shipped: bool = False

    @cached_property
    def kept(self) -> frozenset[Fault]:
        """Give the seeming faults that the card vouches for. A benchmark's rows stay as they are published."""
        if self.is_shipped:
            return frozenset(FAULTS)
        given = {"keep": self.card.options.get("keep", [])}
        kept = validate(_Kept, given, f"{self.card_path}: options").keep
        if self.card.kind == "calls":  # A tool's name is exact, and a text's calls depend on what came before.
            kept = [*kept, "conflicts", "spellings"]
        return frozenset([*kept, *_OF_PUBLISHED_ROWS] if self.card.published else kept)

    @property
    def has_training_rows(self) -> bool:
        if self.given is not None:
            return any(rows for split, rows in self.given.items() if split not in ("validation", "test"))
        return self.card.rule is not None or "train" in self.card.splits

    def build(self, split: str) -> dict[str, list[Example]]:
        """Build the split, and any others that the same work yields."""
        rule = self.card.rule
        if split in SPLITS and split not in self.card.main_splits:
            return {split: []}
        if rule is None or (split != "train" and split in self.card.splits):
            return {split: self._examples(split, self._rows(split))}
        division = self._divide(rule)
        train = self._examples("train", division.train)
        by_row = dict(zip(division.train, train, strict=True))
        return {
            "train": train,
            **{name: self._examples(name, rows) for name, rows in division.held_out.items()},
            **{name: list(_distinct([by_row[row] for row in rows])) for name, rows in division.subsets.items()},
        }

    def unchecked_rows(self, splits: Iterable[str]) -> dict[str, list[Row]]:
        division = self.card.rule and self._divide(self.card.rule)
        by_rule = {"train": division.train, **division.held_out} if division else {}
        return {split: by_rule.get(split) or self._rows(split) for split in splits}

    def _divide(self, rule: SplitRule) -> Division:
        apply = RULES[rule.name].apply
        return apply(self._rows, **self._arguments(apply, rule.options))

    def path(self, name: str) -> Path:
        archive, inside, member = name.partition(".zip#")
        if inside:
            return self._unpacked_by_hand(member) or self._unpacked(f"{archive}.zip", member)
        if name not in self.card.checksums:
            return self.card_path.parent / name
        url = name if "://" in name else self.card.base_url + name
        return fetch(url, self.card.checksums[name], self._downloaded_by_hand(name))

    def is_unpacked(self, split: str) -> bool:
        """Tell whether the split's files were taken out of their archive by hand, where no checksum covers them."""
        members = [name.partition(".zip#")[2] for name in self.card.splits[split].files]
        return all(member and self._unpacked_by_hand(member) for member in members)

    def files_at_hand(self) -> list[Path]:
        """List the card's downloads that `downloaded_to` holds, verified and in the cache."""
        paths = {name: self._downloaded_by_hand(name) for name in self.card.checksums}
        return [self.path(name) for name, path in paths.items() if path and path.is_file()]

    def _unpacked(self, archive: str, member: str) -> Path:
        try:
            path = self.path(archive)
        except InputError:
            if (by_hand := self._downloaded_by_hand(archive)) is None or by_hand.exists():
                raise
            raise InputError(
                f"{self.downloaded_to} holds neither the archive {by_hand.name} nor its unpacked file {member}."
            ) from None
        return unpack(path, member)

    def _unpacked_by_hand(self, member: str) -> Path | None:
        """Find an archive's member in `downloaded_to`. That folder holds the archive's own folder, or is it."""
        if (folder := self.downloaded_to) is None:
            return None
        return next(
            (path for path in (folder / member, folder.resolve().parent / member) if _lies_in(folder, path)), None
        )

    def _downloaded_by_hand(self, name: str) -> Path | None:
        if self.downloaded_to is None:
            return None
        if name in self.card.unpacked and (path := self._unpacked_by_hand(self.card.unpacked[name])):
            return path
        path = self.downloaded_to / (name.rpartition("/")[2] if "://" in name else name)
        # The makers' release does not hold the files that DialoGLUE adds to it.
        return path if self.given is None or path.exists() else None

    def _rows(self, split: str) -> list[Row]:
        if self.given is not None:
            if not self.given[split] and self.downloaded_to is not None:
                raise InputError(f"{self.downloaded_to} has no {split} rows. Check that it is a whole release.")
            return self.given[split]
        split_files = self.card.splits[split]
        reader = READERS[split_files.reader or self.card.reader]
        given_options = self.card.options | split_files.options
        given_options.pop("keep", None)
        if "keep" in inspect.signature(reader).parameters:
            given_options["keep"] = self.kept
        if "has_slots" in inspect.signature(reader).parameters:
            given_options["has_slots"] = self.card.kind in KINDS_WITH_SPANS and not self.is_shipped
        # Published files are taken as they are.
        may_be_marked = not self.card.checksums and (split_files.reader or self.card.reader) in ("csv", "jsonl")
        if not isinstance(markup := given_options.pop("markup", None) if may_be_marked else False, bool | None):
            raise InputError(f"{self.card_path}: the option markup is true or false, not {markup!r}.")
        options = self._arguments(reader, given_options)
        names = [
            name
            for pattern in split_files.files
            for name in [known for known in self.card.checksums if fnmatchcase(known, pattern)] or [pattern]
        ]
        rows: list[Row] = []
        with track(f"Fetching {self.card_path.stem} {split}", len(names)) as update:
            for done, name in enumerate(names, 1):
                given = dict.fromkeys(self.card.folder_gives, Path(name).parent.name)
                read = self._of_split(split, name, _read(reader, self.path(name), options))
                rows += [replace(row, record=row.record | given) for row in read] if given else read
                update(done, "")
        if not rows:
            raise InputError(f"{self.card_path}: the {split} split has no rows in {', '.join(names)}.")
        parse_markup(rows, KINDS[self.card.kind], markup, is_data=True)
        if split_files.rows not in (None, len(rows)):
            fault = (
                f"The {split} split of {self.card_path.stem} has {counted(len(rows), 'row')}, not {split_files.rows:,}."
            )
            if not self.is_shipped:
                raise InputError(f"{fault} Check that its files are whole, or correct splits.{split}.rows in the card.")
            warn(fault)  # Only files unpacked by hand escape the checksums, and the signature names that copy.
        return rows

    def _of_split(self, split: str, name: str, rows: list[Row]) -> Iterator[Row]:
        """Yield a file's rows that are this split's. One file may serve several splits, if its rows name theirs."""
        listing = [other for other, split_files in self.card.splits.items() if _lists(split_files.files, name)]
        stated = [split_marked(row.record.get("split")) for row in rows]
        # Held-out rows often keep the name of the split that they were taken from.
        is_stale = split not in SPLITS or (split != "train" and split not in stated and len(listing) == 1)
        for row, marked in zip(rows, stated, strict=True):
            if is_stale or marked == split or (marked is None and (len(listing) == 1 or not any(stated))):
                yield row
            elif marked not in listing:
                raise InputError(
                    f"{row.where}: the card takes this file as {split} rows, but this row's `split` is "
                    f"{row.record.get('split', '')!r}. Correct it, or list the file under that split too."
                )

    def _arguments(self, function: Callable[..., Any], options: Mapping[str, Any]) -> Mapping[str, Any]:
        accepted = dict(list(inspect.signature(function).parameters.items())[1:])
        with located(str(self.card_path)):
            for key in options:
                if key not in accepted:
                    raise unknown("option", key, accepted or ["(there are none)"])
            for key, parameter in accepted.items():
                if parameter.default is parameter.empty and key not in options:
                    raise InputError(f"the option {key!r} is missing. Add it to the options.")
        paths = {key: self.path(value) for key, value in options.items() if key.endswith("_file")}
        lists = {key: list(map(self.path, value)) for key, value in options.items() if key.endswith("_files")}
        return {**options, **paths, **lists}

    def _examples(self, split: str, rows: list[Row]) -> list[Example]:
        kind, domains = KINDS[self.card.kind], self._domains_by_label()
        examples, read = [], self.reader(split)
        for row, record in zip(rows, kind.numbered((row.record for row in rows), f"{split}-"), strict=True):
            if domains:
                record["domain"] = domains.get(record["label"])
            try:
                examples.append(read(record))
            except InputError as error:
                raise InputError(f"{row.where}: {error}") from None
        return examples

    def reader(self, split: str) -> Callable[[Record], Example]:
        """Make a function that validates the split's records in turn, and refuses an id that it has had."""
        kind, labelled, ids = KINDS[self.card.kind], not self.card.hides(split), set[str]()
        declares_names = bool(self.card.labels or self.card.services)

        def read(record: Record) -> Example:
            example = kind.read(record, labelled=labelled)
            if declares_names:
                self._check_names(example, record)
            if example.id in ids:
                raise InputError(f"the id {example.id!r} is repeated. Give each row its own.")
            ids.add(example.id)
            return example

        return read

    def _check_names(self, example: Example, record: Record) -> None:
        if self.card.labels and example.target not in (None, *self.card.labels):
            raise unknown("label", example.target, self.card.labels)
        named = (*example.context.get("services", ()), *record.get(LISTED_SERVICES, ()))
        for service in named:
            if self.card.services and service not in self._services:
                raise unknown("service", service, sorted(self._services))

    @cached_property
    def _services(self) -> set[str]:
        return service_names(map(self.path, self.card.service_files))

    def _domains_by_label(self) -> dict[str, str]:
        domains = read_json(self.path(self.card.domains_file)) if self.card.domains_file else {}
        return {label: domain for domain, labels in domains.items() for label in labels}


def _read(reader: Callable[..., Iterable[Row]], path: Path, options: Mapping[str, Any]) -> list[Row]:
    try:
        return list(reader(path, **options))
    except InputError:
        refuse_unread(path)
        raise


def _lists(patterns: Iterable[str], name: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _lies_in(folder: Path, path: Path) -> bool:
    return path.is_file() and (path.is_relative_to(folder) or path.is_relative_to(folder.resolve()))


def _distinct(examples: list[Example]) -> Iterator[Example]:
    """Give a row that was drawn again its id with a suffix: train-7, train-7.2."""
    seen: Counter[str] = Counter()
    for example in examples:
        seen[example.id] += 1
        yield example if seen[example.id] == 1 else replace(example, id=f"{example.id}.{seen[example.id]}")


class _VariantsFile(BaseModel, defer_build=True):
    label_maps: dict[str, list[str]]


class _Described(BaseModel, defer_build=True):
    description: str


class _Ontology(BaseModel, defer_build=True):
    intents: dict[str, _Described] = {}
    slots: dict[str, _Described] = {}


def declared_schema(loader: TaskLoader, found: Schema) -> Schema:
    """Complete `found` with the card's descriptions, values and variants."""
    card = loader.card
    found = _with_services(loader, found)
    if card.tools:
        found = replace(with_tools(found, card.tools), tools={**found.tools, **card.tools})
    given = {
        name: Slot(description=words, values=list(found.values.get(name, ()))) for name, words in found.slots.items()
    }
    descriptions = dict(found.descriptions)
    if card.ontology_file is not None:
        path = loader.path(card.ontology_file)
        ontology = validate(_Ontology, read_json(path), str(path))
        if not loader.has_training_rows:
            found, given = replace(found, labels=tuple(ontology.intents)), dict.fromkeys(ontology.slots, Slot())
        given |= {name: Slot(description=slot.description) for name, slot in ontology.slots.items() if name in given}
        descriptions = {name: intent.description for name, intent in ontology.intents.items() if name in found.labels}
    if card.slots_file is not None:
        path = loader.path(card.slots_file)
        given |= validate(SlotFile, read_toml(path), str(path)).slots
    slots = dict(sorted((given | card.slots).items()))
    return replace(
        found,
        labels=tuple(sorted(card.labels)) or tuple(sorted({*found.labels, *card.descriptions})),
        descriptions=dict(sorted((descriptions | card.descriptions).items())),
        metrics=tuple(card.metrics),
        positive=card.positive,
        slots={name: slot.description for name, slot in slots.items()},
        values={name: slot.values for name, slot in slots.items() if slot.values},
        spoken={name: slot.spoken for name, slot in slots.items() if slot.spoken},
        variants=_variants(loader),
        out_of_scope=card.out_of_scope,
        intent_slots={**found.intent_slots, **card.intent_slots},
    )


def _with_services(loader: TaskLoader, found: Schema) -> Schema:
    if (files := loader.card.services) is None:
        return found
    seen = service_names(map(loader.path, files.seen_files)) or set(map(domain_of, found.slots))
    declared = read_schema(map(loader.path, loader.card.service_files), found.kind, seen)
    if not loader.has_training_rows:
        found = _with_every_name(found, declared)
    return _described(found, declared)


def _with_every_name(found: Schema, declared: Schema) -> Schema:
    """Take all the services' intents as the labels, and their slots if the kind has spans."""
    takes: dict[str, list[str]] = {}
    for service in declared.services.values():
        for intent, slots in service.arguments.items():
            takes.setdefault(intent, []).extend(slots)
    found = replace(found, labels=tuple(takes))
    if found.kind not in KINDS_WITH_SPANS:
        return found
    return replace(found, slots=declared.slots, values=declared.values, intent_slots=takes)


def _described(found: Schema, declared: Schema) -> Schema:
    """Give the training rows' labels and slots the descriptions that schemas in SGD's format have for them."""
    if found.kind == "state":  # A tracker is to follow the services that no training row has, too.
        return declared
    intents = {name: words for one in reversed(list(declared.services.values())) for name, words in one.intents.items()}
    return replace(
        found,
        slots={slot: declared.slots.get(slot, "") for slot in found.slots},
        descriptions={label: intents[label] for label in found.labels if label in intents},
    )


def _variants(loader: TaskLoader) -> Mapping[str, list[str]]:
    if loader.card.variants_file is None:
        return loader.card.variants
    path = loader.path(loader.card.variants_file)
    table = validate(_VariantsFile, read_json(path), str(path)).label_maps
    return {spaced(value): list(map(spaced, variants)) for value, variants in table.items()}
