"""A choice of training rows, apart from any task."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from dialoglue.data.datasets.split_rules import REGIMES
from dialoglue.registry.names import is_in_memory, load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.splits.sources import source_name
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, expect, unknown
from dialoglue.types import Record

PUBLISHED = ("full", "few", "few5", *REGIMES)
MOST_EPISODES = 100_000
_MOST_NAMED = 3


@dataclass(frozen=True)
class Setting:
    """The choice of training rows: a published subset, a seeded sample, or a transfer.

    Args:
        name: `full`, or a published few-shot split: `few` or `few5`. With a `target`, it chooses the source's rows.
            For published folds, `20-fold`, `10-fold` or `large`, where the seed picks the fold.
        shots: Sample this many rows of each label, or for other kinds this many rows or dialogues. With a `target`, the
            default is 0. Without a `target` or a `source`, 0 gives a model from the task's schema alone.
        fraction: Sample this share of the rows.
        target: The domain to hold out, adapt to and test on.
        source: Another task or its data, whose training rows come first, or the folder of a run or a model to go on
            from. With a `target`, the task's other domains come between the two.
        source_without: The source's domains or services to leave out. `Restaurants` stands for `Restaurants_1` and
            `Restaurants_2`.
        ways: In each of several `episodes`, draw this many intents, and `shots` rows of each. With a `target`, they are
            that domain's intents.
        episodes: The number of episodes. A run's score is their mean.

    Examples:
        >>> str(dialoglue.Setting(shots=5, target="riding"))
        'target-riding-shots-5'
    """

    name: str = "full"
    shots: int | None = None
    fraction: float | None = None
    target: str | None = None
    source: TaskLike | None = None
    source_without: Sequence[str] = field(default=(), kw_only=True)
    ways: int | None = field(default=None, kw_only=True)
    episodes: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        expect(Integral, "a whole number", shots=self.shots, ways=self.ways, episodes=self.episodes)
        self._check_episodes()
        expect(Real, "a number", fraction=self.fraction)
        expect(str, "a name", setting=self.name, target=self.target)
        if self.name not in PUBLISHED:
            raise unknown("setting", self.name, PUBLISHED)
        if is_in_memory(self.source):
            object.__setattr__(self, "source", load_task(self.source))
        expect(str | os.PathLike | Task, "a name, a path or data", source=self.source)
        object.__setattr__(self, "source_without", _names(self.source_without))
        if self.source_without and self.source is None:
            raise InputError("`source_without=` leaves domains out of another task. Name that task with `source=`.")
        if self.target is not None and self.is_folded:
            raise InputError(f"`target=` and the setting {self.name} each choose the test rows. Give only one.")
        budgets = [self.name != "full" and self.target is None, self.shots is not None, self.fraction is not None]
        if budgets.count(True) > 1:
            raise InputError("`setting=`, `shots=` and `fraction=` each choose the training rows. Give only one.")
        if self.shots is not None and self.shots < 0:
            raise InputError(f"`shots=` must be 0 or more, not {self.shots}.")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise InputError(f"`fraction=` must be above 0 and at most 1 (0.1 is a tenth), not {self.fraction}.")
        if self.target is not None and not self.is_sampled:
            object.__setattr__(self, "shots", 0)
        if isinstance(self.source, os.PathLike):
            object.__setattr__(self, "source", os.fspath(self.source))

    def to_json(self) -> Record:
        """Write its fields, with the name of a source that is in memory."""
        return vars(self) | {"source": self.source.name if isinstance(self.source, Task) else self.source}

    def _check_episodes(self) -> None:
        if self.ways is None and self.episodes is None:
            return
        if self.ways is None or self.shots is None or self.episodes is None:
            raise InputError(
                "Episodes need `ways=`, `shots=` and `episodes=`, such as `ways=5` `shots=1` `episodes=600`."
            )
        if self.ways < 2 or self.shots < 1:
            raise InputError("An episode needs `ways=` of 2 or more, and `shots=` of 1 or more.")
        if not 1 <= self.episodes <= MOST_EPISODES:
            raise InputError(f"`episodes=` must be from 1 to {MOST_EPISODES:,}, not {self.episodes}.")

    @property
    def is_sampled(self) -> bool:
        return self.shots is not None or self.fraction is not None

    @property
    def is_folded(self) -> bool:
        """Tell whether the seed picks a published fold, and so the test rows too."""
        return self.name in REGIMES

    @property
    def is_transfer(self) -> bool:
        return self.target is not None or self.source is not None

    @property
    def budget(self) -> str:
        """Name the rows that it takes of the task itself, or of its target domain."""
        if self.episodes:
            return f"shots-{self.shots}-ways-{self.ways}-episodes-{self.episodes}"
        if self.shots is not None:
            return f"shots-{self.shots}"
        return self.name if self.fraction is None else f"fraction-{self.fraction:g}"

    @property
    def origin(self) -> str:
        """Name what is trained on first, if anything."""
        parts = [] if self.source is None else ["source", source_name(self.source)]
        parts += without_in_words(self.source_without)
        if self.target is not None:
            if self.name != "full":
                parts.append(self.name)
            parts += ["target", self.target]
        return "-".join(parts)

    def __str__(self) -> str:
        return f"{self.origin}-{self.budget}".removeprefix("-")


def _names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    expect(Iterable, "a name or a list of names", source_without=given)
    texts = [given] if isinstance(given, str) else list(given or ())
    names = {name.strip() for text in texts for name in (text.split(",") if isinstance(text, str) else [""])}
    if "" in names:
        raise InputError(f"`source_without=` takes the names of domains, not {', '.join(map(repr, texts)):.60}.")
    return tuple(sorted(names))


def without_in_words(domains: Sequence[str]) -> list[str]:
    """Name the domains that are left out, as parts of a folder's name."""
    if not domains:
        return []
    return ["without", *domains] if len(domains) <= _MOST_NAMED else ["without", str(len(domains))]


class DescribedSetting(Result):
    """A setting as it came out on a task, which is how results record it."""

    optional_keys = ("source_without", "ways", "episodes")

    name: str
    shots: int | None
    unit: str | None
    fraction: float | None
    target: str | None = None
    source: str | None = None
    source_without: tuple[str, ...] | None = None
    ways: int | None = None
    episodes: int | None = None


def as_setting(setting: Setting | str, *, takes_episodes: bool = False) -> Setting:
    """Parse the `setting=` of a public function, of which most work on one model or one set of rows."""
    parsed = setting if isinstance(setting, Setting) else Setting(setting)
    if parsed.episodes and not takes_episodes:
        raise InputError("Each episode has a model and rows of its own, so only `run` takes `episodes=`.")
    return parsed
