"""Episodes of N ways and K shots: each has N intents, K training rows of each, and no validation rows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from dialoglue.kinds import Kind
from dialoglue.kinds.base import intent_of
from dialoglue.splits.protocols import Protocol, Screen, TargetDomain
from dialoglue.splits.stage import Stage
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example

T = TypeVar("T")


class Episodes(Protocol):
    """Episodes over the task's intents, after any `source=`. The first one's stage stands for the others."""

    def check(self) -> None:
        super().check()
        if self.task.kind.name not in ("intent", "slots") or not self.task.schema.labels:
            raise InputError(
                f"Episodes draw intents, so they need one intent in each row, which {self.task.name} does not have. "
                "Leave out `ways=` and `episodes=`; `shots=` alone samples the task's training rows."
            )

    def stages(self, screen: Screen) -> Iterator[Stage]:
        """Draw each episode's stage. It follows from the seed and its number, whatever the model and the source."""
        pools, schema, ways = self._pools(screen), self._schema(), self.setting.ways or 0
        if len(pools) < ways:
            raise InputError(
                f"`ways={ways}` needs {ways} intents, and {self._domain or self.task.name} has only {len(pools):,} "
                f"with at least {counted(self.setting.shots or 0, 'training row')} and a row to score. Ask for fewer "
                "ways or shots."
            )
        names, slots = sorted(pools), {intent: self.task.kind.schema(rows).slots for intent, rows in pools.items()}
        for number in range(self.setting.episodes or 0):
            key = f"{self.seed}:{number}"
            intents = sorted(_drawn(names, ways, key))
            train = [row for name in intents for row in _drawn(pools[name], self.setting.shots or 0, f"{key}:{name}")]
            own = schema.narrowed(intents, {slot for name in intents for slot in slots[name]})
            yield Stage(train, [], [], own, self.seed, task=self.task.name, target=self._domain)

    def stage(self, screen: Screen, *, unlabelled: bool = False) -> Stage:
        return next(self.stages(screen))

    @property
    def withholds_validation(self) -> bool:
        return True

    def shortfalls(self, screen: Screen) -> list[str]:
        schema = self._schema()
        if not (undrawn := sorted({*schema.labels} - {*self._pools(screen), schema.out_of_scope})):
            return []
        return [
            f"The episodes leave out {counted(len(undrawn), 'intent')} with fewer than "
            f"{counted(self.setting.shots or 0, 'training row')}, or with no row to score: {first_few(undrawn)}."
        ]

    def _task_rows(self, split: str, screen: Screen) -> list[Example]:
        return list(self.stage(screen).train) if split == "train" else self._unsampled(split)

    def _unsampled(self, split: str) -> list[Example]:
        return self.whole(split)

    @property
    def _domain(self) -> str | None:
        return None

    def _pools(self, screen: Screen) -> dict[str, list[Example]]:
        """Gather the training rows of each intent that can be drawn. The out-of-scope label is no intent."""
        kind, shots = self.task.kind, self.setting.shots or 0
        scored = by_intent(kind, self.rows(self.scored_split)).keys() - {self.task.schema.out_of_scope}
        pools = by_intent(kind, screen("train", self._unsampled("train")))
        return {intent: rows for intent, rows in pools.items() if intent in scored and len(rows) >= shots}


class TargetEpisodes(Episodes, TargetDomain):
    """Episodes over the intents of a held-out domain, after the task's other ones."""

    def _unsampled(self, split: str) -> list[Example]:
        return self.transfer.target(split)

    @property
    def _domain(self) -> str:
        return self.transfer.domain


def by_intent(kind: Kind, rows: Sequence[Example]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for row in rows:
        if intent := intent_of(kind, row.target):
            groups[intent].append(row)
    return dict(groups)


def _drawn(items: Sequence[T], count: int, key: str) -> list[T]:
    """Draw without replacement by a hash, so that smaller draws nest in larger ones under any library's version."""
    left = list(items)
    return [
        left.pop(int.from_bytes(hashlib.sha256(f"{key}:{step}".encode()).digest()) % len(left)) for step in range(count)
    ]
