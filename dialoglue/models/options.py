"""The keys that a recipe gives to a family's models."""

from typing import ClassVar, Self

from dialoglue.support.credentials import without_secrets
from dialoglue.support.documents import Document
from dialoglue.types import Record

CHANGES_NO_OUTPUT = "changes no output"
"""In a field's `Annotated` type, it keeps the key out of a run's identity."""
STORED = "stored"
"""The context in which a stored model's options are validated, which may name what can no longer be trained."""


class Options(Document):
    """A pydantic model with a field for each key of a family. Recipes, `options=` and `sweep=` are checked against it.

    Override its methods to change the keys between the stages of a run. List in the class variable
    `settled_by_training` the keys that must stay as they are when a stored model is trained further.

    A key that holds a secret, such as `api_key`, is stored only as a digest. A stored model reads it from the
    environment, in this case from `DIALOGLUE_API_KEY`.

    Examples:
        >>> class NeighbourOptions(dialoglue.Options):
        ...     neighbours: int = 3
        >>> NeighbourOptions(neighbours="5").neighbours
        5
    """

    settled_by_training: ClassVar[tuple[str, ...]] = ()
    """The keys that shape the weights. A run that goes on from a stored model takes them from it."""
    settled_if_on: ClassVar[tuple[str, ...]] = ()
    """Those that add weights, which a later run can turn on but not off."""

    def identity(self) -> Record:
        """Give the keys and values that affect a model's output. A finished run is reused only if this is the same."""
        ignored = {key for key, field in type(self).model_fields.items() if CHANGES_NO_OUTPUT in field.metadata}
        return self.model_dump(mode="json", exclude=ignored)

    def for_source(self) -> Self:
        """Give the options for the source stage of a transfer."""
        return self

    def for_control(self, steps: int) -> Self:
        """Give the options for training without the source, where the transfer took this many steps on the target."""
        return self

    def for_refit(self, training: Record) -> Self:
        """Give the options for training on all rows, with none to validate on. `training` is the scored model's."""
        return self

    @property
    def chooses_by_validation(self) -> bool:
        """Tell whether validation chooses the weights. If not, a source stage saves itself the time."""
        return True

    def to_json(self) -> Record:
        """Give the keys as they are stored and shown, with a digest in place of each secret."""
        return without_secrets(self.model_dump(mode="json"))


class TypedTextOptions(Options):
    """For the kinds whose texts are what users type."""

    correct_typos: bool = True
    """[Correct typing errors](../guides/test-on-noisy-text.md) in a text before predicting."""
