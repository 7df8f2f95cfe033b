"""The shape of a task card and of a suite."""

import re
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dialoglue.data.datasets.split_rules import RULES
from dialoglue.data.readers import READERS, RELEASES
from dialoglue.kinds import KINDS
from dialoglue.support.documents import Document
from dialoglue.support.errors import InputError, unknown

SPLITS = ("train", "validation", "test")
COACH_SPLIT = "whole"
FEW = "few"


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


References = Annotated[list[str], BeforeValidator(_as_list), Field(exclude=True)]
"""BibTeX entries, or keys in references.bib. They are no part of the digest by which a card's rows are cached."""


class SplitFiles(Document):
    """The files of one split."""

    files: list[str] = Field(min_length=1)
    """Names in the card's checksums, where `*` matches several, or paths beside the card; `a.zip#b` is inside a."""
    reader: str | None = None
    options: dict[str, Any] = {}
    rows: int | None = None
    """The official count, which the files are checked against."""
    hidden: bool = False
    """Whether only a leaderboard has the labels."""


class SplitRule(Document):
    name: str
    options: dict[str, Any] = {}


class Official(Document):
    """The metric that DialoGLUE's leaderboard uses, where it differs from ours."""

    metric: Literal["official_f1", "official_exact_match"]
    tags_file: str | None = None


class TransferRules(Document):
    """How a transfer divides the rows."""

    protocol: Literal["domains", "coach", "published-budgets", "languages"] = "domains"
    targets: list[str] = []
    """The only domains that are held out, none of which is then ever a source."""
    metric: Literal["micro_f1"] | None = None
    source_without: list[str] = []
    """The domains or services that are left out of any other task that is its source."""
    descriptions: dict[str, str] = Field(default={}, exclude=True)
    """Of intents, for held-out domains alone. A benchmark's other settings then still compare with papers."""

    def reads(self, split: str) -> bool:
        """Tell whether a split besides the usual three is one of the protocol's."""
        pattern = {
            "coach": COACH_SPLIT,
            "published-budgets": r"(train|validation)-\d+",
            "languages": rf"{FEW}|(train|validation|test)-[\w-]+",
        }.get(self.protocol)
        return bool(pattern and re.fullmatch(pattern, split))


class Slot(Document):
    description: str = ""
    values: list[str] = []
    """The choices, if the slot is categorical."""
    spoken: dict[str, list[str]] = {}
    """The words for any value that people do not say as it is written."""


def _as_slot(given: object) -> object:
    return {"description": given} if isinstance(given, str) else given


def _by_name(given: object) -> object:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        return dict.fromkeys(given, "")
    return given


Slots = Annotated[dict[str, Annotated[Slot, BeforeValidator(_as_slot)]], BeforeValidator(_by_name)]
"""By name: a table, or the description alone. Or a list of the names."""


class SlotFile(Document):
    slots: Slots


class ServiceFiles(Document):
    """Schemas in SGD's format."""

    files: list[str] = []
    seen_files: list[str] = []
    """Their services count as seen. Without them, those of the training rows do."""


class Card(Document):
    kind: str
    version: int = 1
    """Raised whenever the task's rows or descriptions change, by a corrected file or a corrected reader too."""
    description: str = ""
    licence: str = ""
    citation: str = ""
    bibtex: References = []
    reader: str = "jsonl"
    options: dict[str, Any] = {}
    data: str | None = None
    """A file, folder or Hub id whose format, kind and splits are recognised, in place of `reader` and `splits`."""
    splits: dict[str, SplitFiles] = {}
    rule: SplitRule | None = None
    diagnostic: bool = False
    """Whether it has test rows alone, for a model that was trained on another task."""
    labels: list[str] = []
    """All the labels of a classification task, whose schema then needs no training rows."""
    variants: dict[str, list[str]] = {}
    """The other labels that count as each of them."""
    positive: str | None = None
    metrics: list[str] = []
    """The official ones. The first is the main one, and their mean is the task's share of a suite's score."""
    out_of_scope: str | None = None
    published: bool = Field(default=False, exclude=True)
    """Whether the splits are a benchmark's, and stay as they are where training rows repeat a test text."""
    domains_file: str | None = None
    """A JSON file that lists each domain's labels."""
    folder_gives: list[Literal["domain", "label"]] = []
    """The fields that every row takes from the name of its file's folder."""
    slots: Slots = {}
    descriptions: dict[str, str] = {}
    """The wording of labels, which may include some that no training row has."""
    schema_file: str | None = Field(default=None, exclude=True)
    """OpenAI's tools.json, Rasa's domain.yml or SGD's schema.json, which gives whatever the card leaves out."""
    intent_slots: dict[str, list[str]] = Field(default={}, exclude=True)
    """The slots that an intent takes, if not all."""
    tools: dict[str, dict[str, Any]] = Field(default={}, exclude=True)
    """The functions of a tools.json, by their names."""
    ontology_file: str | None = None
    """A JSON file with a `description` for each of the `intents` and `slots`, as NLU++ has."""
    slots_file: str | None = None
    """A TOML file with all the slots of a state task, whose schema then needs no training rows."""
    variants_file: str | None = None
    """A JSON file whose `label_maps` lists the variants that count as right for a gold value."""
    services: ServiceFiles | None = None
    release: str | None = None
    """The reader of the makers' own release, which `prepare` takes in place of the files below."""
    official: Official | None = None
    transfer: TransferRules = TransferRules()
    base_url: str = ""
    checksums: dict[str, str] = {}
    """The SHA-256 of each download, by its full address or its path under `base_url`. Empty if unknown."""
    files_of: str | None = None
    """A task in the registry whose `base_url` and `checksums` this card shares."""
    unpacked: dict[str, str] = {}
    """Where a download is in a folder that `prepare` gets, if not under its own name."""

    @property
    def main_splits(self) -> tuple[str, ...]:
        """List those of the usual splits that it has. A card without training rows may have any, or none."""
        if self.diagnostic:
            return ("test",)
        is_whole = self.data is not None or self.rule or "train" in self.splits or not self.declares_schema
        return SPLITS if is_whole else tuple(split for split in SPLITS if split in self.splits)

    @property
    def declares_schema(self) -> bool:
        """Tell whether it names labels or slots itself, without any row."""
        files = self.slots_file, self.ontology_file, self.services
        return any((self.labels, self.descriptions, self.slots, self.tools, *files))

    @property
    def languages(self) -> list[str]:
        """List the languages that have test rows of their own."""
        return sorted(split.removeprefix("test-") for split in self.splits if split.startswith("test-"))

    def language_of(self, split: str) -> str | None:
        if self.transfer.protocol != "languages":
            return None
        return split.partition("-")[2] or None

    def hides(self, split: str) -> bool:
        return split in self.splits and self.splits[split].hidden

    @property
    def other_files(self) -> list[str]:
        """List what scoring needs besides the rows."""
        names = (self.variants_file, self.ontology_file, self.official.tags_file if self.official else None)
        return [*filter(None, names), *self.service_files]

    @property
    def service_files(self) -> list[str]:
        return list(dict.fromkeys([*self.services.seen_files, *self.services.files])) if self.services else []

    @model_validator(mode="before")
    @classmethod
    def _intents_are_described(cls, values: Any) -> Any:
        """Show how to list intents, where a card does so under a key that users may expect."""
        kind = KINDS.get(str(values.get("kind"))) if isinstance(values, dict) else None
        if kind and "descriptions" in kind.card_keys and (values.get("intents") or values.get("labels")):
            key = "intents" if values.get("intents") else "labels"
            raise InputError(f'in place of {key}, write the table [descriptions], with name = "what it means" or "".')
        return values

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        names = [
            ("kind", self.kind, KINDS),
            *(("split", split, SPLITS) for split in self.splits if not self.transfer.reads(split)),
            *(("reader", listed.reader or self.reader, READERS) for listed in self.splits.values()),
            *([("rule", self.rule.name, RULES)] if self.rule else []),
            *([("release", self.release, RELEASES)] if self.release else []),
        ]
        for split in self.splits:
            if self.transfer.protocol == "domains" and split.startswith("test-"):
                raise InputError(
                    f'splits.{split} is for a language. Add transfer.protocol = "languages", or remove it.'
                )
        for what, name, choices in names:
            if name not in choices:
                raise unknown(what, name, choices)
        if self.data is not None and (self.splits or self.rule or "reader" in self.model_fields_set):
            raise InputError(
                "the key data finds the reader and the splits by itself. "
                "Remove either data, or the keys reader, splits and rule."
            )
        needed = self.main_splits if self.data is None else ()
        if self.rule:
            needed = RULES[self.rule.name].needs
        for split in SPLITS:
            if split in needed and split not in self.splits:
                or_schema = " Or add [descriptions] or [slots], for a zero-shot model." if split == "train" else ""
                raise InputError(f"splits.{split} is missing. Add it, with the files of that split.{or_schema}")
            if split not in needed and split in self.splits:
                cause = "a diagnostic set has no" if self.diagnostic else "the rule already gives the"
                raise InputError(f"{cause} {split} rows. Remove splits.{split}.")
            if split != "test" and self.hides(split):
                raise InputError(f"only test labels can be hidden, and not those of splits.{split}.")
        return self

    @model_validator(mode="after")
    def _fitting_metrics(self) -> Self:
        kind = KINDS[self.kind]
        for metric in self.metrics:
            if not any(fnmatchcase(metric, pattern) for pattern in kind.card_metrics):
                raise unknown(f"metric for {self.kind} tasks", metric, kind.card_metrics or ["(they take none)"])
        if self.metrics and self.metrics[0] == "spearman":  # Ranks change with each resample.
            raise InputError(
                f"{self.metrics[0]} has no confidence interval, so it cannot be the main metric. "
                f"Put {kind.main_metric} first in metrics."
            )
        if "f1" in self.metrics and self.positive not in self.labels:
            raise InputError(
                "the metric f1 is the F1 of one label. "
                "Add the key labels with all their names, and the key positive with that label."
            )
        return self

    @model_validator(mode="after")
    def _fitting_keys(self) -> Self:
        kind = KINDS[self.kind]
        for key in dict.fromkeys(key for other in KINDS.values() for key in other.card_keys):
            if attrgetter(key)(self) and key not in kind.card_keys:
                takers = [other.name for other in KINDS.values() if key in other.card_keys]
                raise InputError(f"{key} applies only to {' and '.join(takers)} tasks. Remove it.")
        named = {*self.variants, *filter(None, [self.positive])}
        if not named <= set(self.labels) or (self.diagnostic and not self.labels):
            raise InputError("the keys variants, positive and diagnostic need the key labels. List every label there.")
        if self.transfer.protocol == "languages" and (self.rule or not self.languages):
            raise InputError(
                'transfer.protocol = "languages" needs a split such as test-de for each target language, and cannot be '
                "used with a rule."
            )
        for split in self.splits:
            if (language := self.language_of(split)) and language not in self.languages:
                raise InputError(
                    f"splits.{split} has no test split in its language. "
                    f"Add splits.test-{language}, in the same letter case."
                )
        if kind.dialogues and self.rule and self.rule.name != "listed-dialogues":
            raise InputError(f"the rule {self.rule.name} would cut dialogues apart. Give the three splits instead.")
        if self.official is not None and self.official.metric != f"official_{kind.main_metric}":
            raise InputError(f"{self.official.metric} does not apply to {self.kind} tasks. Remove it.")
        return self


class Suite(Document):
    description: str = ""
    bibtex: References = []
    tasks: list[str] = Field(min_length=1)
    diagnostics: list[str] = []
    """`prepare` takes them along, and the suite's score leaves them out."""
