"""The keys that a recipe gives to a family's models."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from dialoglue.support.credentials import without_secrets
from dialoglue.support.documents import Document
from dialoglue.types import Record


class Options(Document):
    """A pydantic model with a field for each key of a family. Recipes, `options=` and `sweep=` are checked against it.

    Its methods say how the keys change between the trainings of a run. By default, they do not.

    Examples:
        >>> class NeighbourOptions(dialoglue.Options):
        ...     neighbours: int = 3
        >>> NeighbourOptions(neighbours="5").neighbours
        5
    """

    former_names: ClassVar[Mapping[str, str]] = {}
    """Each renamed key's earlier name, which stays accepted and stays in JSON."""
    settled_by_training: ClassVar[tuple[str, ...]] = ()
    """The keys that shape the weights. A run that goes on from a stored model takes them from it."""
    settled_if_on: ClassVar[tuple[str, ...]] = ()
    """Those that add weights, which a later run can turn on but not off."""

    def identity(self) -> Record:
        """What decides a model's output. A finished run is reused only if this is the same."""
        return {self.former_names.get(key, key): value for key, value in self.model_dump(mode="json").items()}

    def for_source(self) -> Self:
        """In the source stage of a transfer."""
        return self

    def for_control(self, steps: int) -> Self:
        """Without the source, where the transferred model took this many steps on the target."""
        return self

    def for_refit(self, training: Record) -> Self:
        """On all rows, so with none to validate on. `training` is that of the model which was scored."""
        return self

    @property
    def chooses_by_validation(self) -> bool:
        """If not, a source stage saves itself the time of validating."""
        return True

    def idle_keys(self, *, rows: int, is_transfer: bool, has_slots: bool) -> dict[str, str]:
        """Those that the other keys leave without effect on so many training rows, each with the reason."""
        return {}

    def to_json(self) -> Record:
        """Give the keys as they are stored and shown, with a digest in place of each secret."""
        return self.with_former_names(without_secrets(self.model_dump(mode="json")))

    @classmethod
    def with_former_names(cls, values: Mapping[str, Any]) -> Record:
        """Under both names, for programs that read the earlier ones."""
        named = cls.renamed(values)
        return named | {former: named[key] for key, former in cls.former_names.items() if key in named}

    @classmethod
    def renamed(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Under today's names."""
        names = {former: key for key, former in cls.former_names.items()}
        return {names.get(key, key): value for key, value in values.items()}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        return cls.refuse_unknown(cls.renamed(values) if isinstance(values, Mapping) else values)
