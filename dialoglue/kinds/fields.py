"""The parts of a prediction, as other systems write them. Each kind lists its own in `Kind.fields`."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

from dialoglue.kinds.replies import folded
from dialoglue.types import Example, Record, Schema

T = TypeVar("T")
Located = tuple[str, Record]
"""A record after its place for messages."""


class Flaw(NamedTuple):
    """Something amiss in how a prediction is written, in words."""

    what: str
    outcome: str
    """How such a row is scored."""
    remedy: str


class Field(ABC):
    """One part of a prediction, as other systems write it. An instance reads one set of predictions."""

    name: ClassVar[str]
    column_names: ClassVar[tuple[str, ...]]
    """They say what a column holds, and not whether that is the gold or a prediction."""
    expected_form: ClassVar[str]
    """In words, for a file in which none can be read."""
    takes_tags: ClassVar[bool] = False
    """Whether a tag for each word can stand for it."""
    is_number: ClassVar[bool] = False
    """Whether a sheet's cell stands for its exact value, and not for what it shows."""
    may_be_blank: ClassVar[bool] = False
    """Whether a blank line can be a prediction."""

    def __init__(self, gold: Sequence[Example], schema: Schema, scored: Schema) -> None:
        """Prepare to read. `scored` has the labels and slots of the gold rows, which the training rows may lack."""
        self.gold, self.schema = gold, schema
        self.labels, self.slots = {*schema.labels, *scored.labels}, {*schema.slots, *scored.slots}
        self.changes = 0
        """How many values `normalised` has changed."""
        self.guessed: list[str] = []
        """The ids of the rows with a value that could mean several things."""
        self.flaws: dict[Flaw, list[str]] = defaultdict(list)
        """Each with the ids of its rows."""

    @property
    def is_scored(self) -> bool:
        """Tell whether the gold has this part. It always has the first of a kind's fields."""
        return True

    def read(self, given: Any, row: Example) -> Any:
        """Undo what a file format did to a value. This forgives nothing and counts nothing."""
        return given

    def resolved(self, value: Any, row: Example) -> Any:
        """Put what was read in the one form that the kind compares."""
        return value

    @abstractmethod
    def fits(self, value: Any, row: Example) -> bool:
        """Tell whether what was read is a possible prediction, right or wrong."""

    def is_readable(self, value: Any, row: Example) -> bool:
        """Tell whether a value could be scored as it stands. A file needs one such value."""
        return self.fits(value, row)

    @abstractmethod
    def normalised(self, value: Any, row: Example) -> Any:
        """Forgive how a resolved value is written. A right one stays right, and a different one stays wrong."""

    def is_mentioned(self, given: Any) -> bool:
        """Tell whether a value names a label or slot somewhere, as a language model's raw reply does."""
        text = folded(str(given))
        return any(name in text for name in self._telling_names)

    @cached_property
    def _telling_names(self) -> list[str]:
        return [name for name in map(folded, self.labels | self.slots) if len(name) > 2 and not name.isdigit()]

    def noted(self, before: object, after: T) -> T:
        self.changes += before != after
        return after


def is_strings(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(part, str) for part in value)
