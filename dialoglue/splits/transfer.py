"""The rules of transfer, each of which divides rows between a source and a target.

A new rule for a held-out domain is a subclass of `ByDomain`, and is chosen in `by_domain`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from dialoglue.kinds.state import slot_domains
from dialoglue.registry.cards import COACH_SPLIT
from dialoglue.registry.tasks import Task
from dialoglue.splits.published import SubsetTask
from dialoglue.splits.sampling import within_budget
from dialoglue.splits.setting import Setting
from dialoglue.splits.sources import Source, source_of, state_part
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Example, Record, Schema
from dialoglue.types.row_hashes import text_hash, units_of
from dialoglue.types.states import domain_of

_COACH_HELD_ROWS = 500
_Pool = Callable[[list[Example]], list[Example]]
"""A function that leaves the rows that a sample may be drawn from."""


class Transfer(ABC):
    """A source's rows and a target's. `split` is train, validation or, for the target alone, test."""

    def __init__(self, task: Task, setting: Setting) -> None:
        self._task, self._setting = task, setting
        self.main_metric, self.shot_unit = task.main_metric, task.kind.shot_unit

    @cached_property
    def outside(self) -> Source | None:
        """Open what the setting names as its source. The task's own domains come after it."""
        given, without = self._setting.source, tuple(self._setting.source_without)
        return None if given is None else source_of(self._task, given, without)

    @abstractmethod
    def source(self, split: str) -> list[Example]:
        """Give the rows that come just before the target's."""

    @abstractmethod
    def target(self, split: str) -> list[Example]:
        """Give all of the target's rows, whatever the budget."""

    @property
    @abstractmethod
    def source_schema(self) -> Schema:
        """Give the labels and slots of the source stage."""

    @property
    @abstractmethod
    def target_schema(self) -> Schema:
        """Give the labels and slots that are scored."""

    @abstractmethod
    def check(self) -> None:
        """Refuse a setting that the protocol cannot serve."""

    @property
    def seen_labels(self) -> set[str] | None:
        """Gather the labels and slots that come before the target's, or give None if no label can be new."""
        schemas = [self.source_schema, *([self.outside.schema] if self.outside else [])]
        return {name for schema in schemas for name in (*schema.labels, *schema.slots)}

    @property
    def descriptions(self) -> Mapping[str, str]:
        """Give the intents' descriptions that the task has only in this transfer."""
        return {}

    def tuning_rows(self) -> list[Example]:
        """Give all of the target's validation rows that are not shots."""
        return self.target("validation")

    def scored_part(self, prediction: Record) -> Record:
        """Narrow a prediction to what is scored of the target."""
        return prediction

    def warning(self, split: str) -> str | None:
        """Describe whatever flatters a score on this split of the target."""
        return None


class FromOutside(Transfer):
    """Another task or a stored model first, and then this task under its own setting."""

    outside: Source

    def check(self) -> None:
        self.outside.check(None)

    def source(self, split: str) -> list[Example]:
        return self.outside.rows(split)

    def target(self, split: str) -> list[Example]:
        return self._task.split(split)

    @property
    def source_schema(self) -> Schema:
        return self.outside.schema

    @property
    def target_schema(self) -> Schema:
        return self._task.schema


class ByDomain(Transfer):
    """A held-out domain, by each row's `domain`. A dialogue that touches the target belongs to it whole."""

    def __init__(self, task: Task, setting: Setting) -> None:
        super().__init__(task, setting)
        self.main_metric = task.card.transfer.metric or self.main_metric
        self._splits: dict[str, list[tuple[Example, set[str]]]] = {}

    def domains_of(self, row: Example) -> set[str]:
        return {row.domain} if row.domain else set()

    @cached_property
    def targets(self) -> list[str]:
        """List the domains that can be held out.

        One with a single intent leaves nothing to choose, and one without test rows nothing to score.
        """
        task = self._task
        if task.card.transfer.targets:
            return task.card.transfer.targets
        groups: dict[str, set[str]] = defaultdict(set)
        for row in task.split("train"):
            for domain in self.domains_of(row):
                groups[domain].update(task.kind.shot_groups(row))
        if len(groups) < 2:
            raise InputError(
                f"{task.name} has {'only one domain' if groups else 'no domains'}, so none can be held out. "
                "Give its rows a `domain`, or use `source=` for transfer from another task."
            )
        tested = self._domains_in("test")
        if found := sorted(name for name in tested & groups.keys() if len(groups[name]) > 1 or "" in groups[name]):
            return found
        raise InputError(f"No domain of {task.name} has both test rows and two or more labels to choose from.")

    @cached_property
    def domain(self) -> str:
        """Give the setting's target as the task spells it."""
        asked = self._setting.target or ""
        if asked in self.targets:
            return asked
        for name in self.targets:
            if name.casefold() == asked.casefold():
                return name
        if asked == "all" or "," in asked:
            raise InputError(
                f"Only `run` takes several targets, as in `target={asked!r}`. Name one of: {', '.join(self.targets)}."
            )
        if asked in self._domains_in("test") and asked not in self._domains_in("train"):
            raise InputError(
                f"{self._task.name} has no training rows of {asked}, so there are none to hold out or to take shots "
                "from. A run without `target=` scores its test rows with the others."
            )
        raise unknown(f"target domain of {self._task.name}", asked, self.targets)

    def _domains_in(self, split: str) -> set[str]:
        return {domain for row in self._task.split(split) for domain in self.domains_of(row)}

    def check(self) -> None:
        if self.outside:
            self.outside.check(self.domain)
        self._check_descriptions()
        if not self.source("train"):
            raise InputError(f"{self._task.name} has no training rows outside the domain {self.domain}.")

    @cached_property
    def held_out(self) -> set[str]:
        """Name the domains that the source lacks. None of a card's targets is ever a source."""
        return {self.domain, *self._task.card.transfer.targets}

    def source(self, split: str) -> list[Example]:
        return [row for row, domains in self._with_domains(self._source_split(split)) if not domains & self.held_out]

    def target(self, split: str) -> list[Example]:
        return [row for row, domains in self._with_domains(split) if self.domain in domains]

    def budget(self, split: str, seed: int, screen: _Pool = list) -> list[Example]:
        """Give the target's training or validation rows that the setting's shots or fraction take."""
        return within_budget(self._task, screen(self.target(split)), self._setting, seed)

    @property
    def draws_shots(self) -> bool:
        """Tell whether the budget is a seeded sample, which may fall short, and not a published choice of rows."""
        return True

    def left_out(self, seed: int, screen: _Pool) -> list[Example]:
        """Give the target's training rows that the budget does not take."""
        labelled = {row.id for row in self.budget("train", seed, screen)}
        return [row for row in self.target("train") if row.id not in labelled]

    @cached_property
    def source_schema(self) -> Schema:
        return self._schema_of(self.source("train"))

    @cached_property
    def target_schema(self) -> Schema:
        return self._schema_of(self.target("train"))

    @property
    def descriptions(self) -> Mapping[str, str]:
        """Give the card's descriptions for transfer, but not in episodes, whose published results have none."""
        return {} if self._setting.episodes else self._task.card.transfer.descriptions

    def _check_descriptions(self) -> None:
        if self.descriptions and (strays := sorted(self.descriptions.keys() - set(self._task.schema.labels))):
            raise unknown(f"intent in transfer.descriptions of {self._task.name}:", strays[0], self._task.schema.labels)

    def _described_schema(self) -> Schema:
        return replace(self._task.schema, descriptions={**self._task.schema.descriptions, **self.descriptions})

    def _source_split(self, split: str) -> str:
        return self._setting.name if split == "train" and self._setting.name != "full" else split

    def _with_domains(self, split: str) -> list[tuple[Example, set[str]]]:
        """Give a split's rows, each with the domains of its unit. A job asks for them many times."""
        if split not in self._splits:
            rows, unit, domains = self._task.split(split), self._task.kind.unit, defaultdict(set)
            for row in rows:
                domains[unit(row)].update(self.domains_of(row))
            self._splits[split] = [(row, domains[unit(row)]) for row in rows]
        return self._splits[split]

    def _schema_of(self, rows: Sequence[Example]) -> Schema:
        found = self._task.kind.schema(rows)
        return self._described_schema().narrowed(found.labels, found.slots)


class Coach(ByDomain):
    """The target's first 500 rows, in its file's order, give the shots and the validation rows. The rest is test.

    The shots are the first rows, whatever the seed. Coach validates on the target even at zero shots, and we do not.
    """

    def check(self) -> None:
        super().check()
        if (self._setting.shots or 0) > _COACH_HELD_ROWS:
            raise InputError(
                f"All but {_COACH_HELD_ROWS} rows of a domain are for testing, so `shots=` can be at most "
                f"{_COACH_HELD_ROWS}."
            )

    def target(self, split: str) -> list[Example]:
        rows = super().target(COACH_SPLIT)
        return rows[_COACH_HELD_ROWS:] if split == "test" else rows[:_COACH_HELD_ROWS]

    def budget(self, split: str, seed: int, screen: _Pool = list) -> list[Example]:
        rows, fraction = self.target(split), self._setting.fraction
        shots = self._setting.shots if fraction is None else max(1, round(fraction * len(rows)))
        return rows[:shots] if split == "train" else rows[shots:]

    @property
    def draws_shots(self) -> bool:
        return False

    def tuning_rows(self) -> list[Example]:
        return self.budget("validation", 0)

    @cached_property
    def target_schema(self) -> Schema:
        return self._schema_of(super().target("train"))


class PublishedBudgets(ByDomain):
    """K shots name the card's splits train-K and validation-K."""

    def __init__(self, task: Task, setting: Setting) -> None:
        super().__init__(task, setting)
        self.shot_unit = "per intent and slot"

    def check(self) -> None:
        super().check()
        budgets = [name.removeprefix("train-") for name in self._task.card.splits if name.startswith("train-")]
        if self._setting.shots and str(self._setting.shots) not in budgets:
            raise InputError(f"{self._task.name} has published rows for `shots=` of {' and '.join(budgets)} only.")

    def budget(self, split: str, seed: int, screen: _Pool = list) -> list[Example]:
        if self._setting.shots:
            return self.target(f"{split}-{self._setting.shots}")
        return super().budget(split, seed, screen)

    @property
    def draws_shots(self) -> bool:
        return not self._setting.shots

    def left_out(self, seed: int, screen: _Pool) -> list[Example]:
        labelled = {row.text for row in self.budget("train", seed, screen)}
        return [row for row in self.target("train") if row.text not in labelled]


class Trade(ByDomain):
    """Domains are the prefixes of slots. Each side keeps every dialogue that it has a part in, on its own slots."""

    def domains_of(self, row: Example) -> set[str]:
        return set(filter(None, map(domain_of, row.target)))

    def source(self, split: str) -> list[Example]:
        rows = self._with_domains(self._source_split(split))
        return [
            state_part(row, lambda domain: domain not in self.held_out)
            for row, domains in rows
            if not domains or domains - self.held_out
        ]

    def target(self, split: str) -> list[Example]:
        return [state_part(row, lambda domain: domain == self.domain) for row in super().target(split)]

    @cached_property
    def source_schema(self) -> Schema:
        return self._task.schema.narrowed((), [s for s in self._task.schema.slots if domain_of(s) not in self.held_out])

    @cached_property
    def target_schema(self) -> Schema:
        return self._task.schema.narrowed((), [s for s in self._task.schema.slots if domain_of(s) == self.domain])

    def scored_part(self, prediction: Record) -> Record:
        """Drop the slots of the other domains, which a model may go on tracking."""
        if not isinstance(state := prediction["state"], dict):
            return prediction
        others = self._task.schema.slots.keys() - self.target_schema.slots.keys()
        return prediction | {"state": {slot: state[slot] for slot in state if slot not in others}}


class Languages(ByDomain):
    """The task's usual splits are the source, and a language has test-NAME, and may have train- and validation-NAME.

    Without training rows, every other validation text of it stands in for them. xSID's Norwegian has eleven
    translations of each sentence, so its remaining validation rows paraphrase its shots.
    """

    @cached_property
    def targets(self) -> list[str]:
        return self._task.card.languages

    def check(self) -> None:
        """Refuse shots of a language that has only test rows. It reads no source row, since scoring needs none."""
        if self.outside:
            self.outside.check(self.domain)
        self._check_descriptions()
        if self._setting.shots != 0 and not self.target("train"):
            raise InputError(f"{self._task.name} has only test rows in {self.domain}. Give no `shots=` or `fraction=`.")

    def source(self, split: str) -> list[Example]:
        return self._task.split(split)

    def target(self, split: str) -> list[Example]:
        if split == "test" or self._rows("train"):
            return self._rows(split)
        # Translation makes some texts the same, and they stay on one side.
        alike: dict[int, list[Example]] = defaultdict(list)
        for unit in units_of(self._task.kind, self._rows("validation")):
            alike[text_hash(*(row.text for row in unit))] += unit
        first = 1 if split == "validation" else 0
        return [row for rows in list(alike.values())[first::2] for row in rows]

    @cached_property
    def target_schema(self) -> Schema:
        return self._described_schema()

    @property
    def seen_labels(self) -> None:
        return None

    def warning(self, split: str) -> str | None:
        if split == "test" or not isinstance(self._task, SubsetTask) or self.source("validation"):
            return None
        return (
            f"This setting trains on the validation rows of {self._task.name}. "
            f"If the scored rows in {self.domain} are translations of them, as in xSID, the score is too high."
        )

    def _rows(self, split: str) -> list[Example]:
        name = f"{split}-{self.domain}"
        return self._task.split(name) if name in self._task.card.splits else []


def by_domain(task: Task, setting: Setting) -> ByDomain:
    """Choose the rule by which a task holds out a domain."""
    if task.card.transfer.protocol == "languages":
        return Languages(task, setting)
    if len(slot_domains(task.schema)) > 1:
        return Trade(task, setting)
    protocols = {"domains": ByDomain, "coach": Coach, "published-budgets": PublishedBudgets}
    return protocols[task.card.transfer.protocol](task, setting)


def each_target(task: Task, setting: Setting) -> list[Setting]:
    """Make a setting for each domain that its target names: one, several between commas, or all."""
    if setting.target is None:
        return [setting]
    known = by_domain(task, setting).targets
    if setting.target in known:
        names = [setting.target]
    elif setting.target == "all":
        names = known
    else:
        names = setting.target.split(",")
    return [replace(setting, target=by_domain(task, replace(setting, target=name.strip())).domain) for name in names]
