"""The score of one set of predictions, and its signature: all that it depends on, in one line."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import FiniteFloat, computed_field, field_serializer, model_validator

from dialoglue.support.documents import Result
from dialoglue.types import Record


class Signature(Result):
    """It is printed from its fields, in their order and without the empty ones, and is never parsed.

    A field that keeps a score from being the benchmark's plain one is also listed in `runs/comparability.py`.
    """

    task: str
    version: int
    own_copy: str | None = None
    split: str
    data: str
    limit: int | None = None
    perturb: str | None = None
    """The noise in the rows, with its version."""
    setting: str | None = None
    source_without: tuple[str, ...] = ()
    fold: int | None = None
    sample: int | None = None
    missing: int | None = None
    normalize: bool = False
    matched_to_gold: int | None = None
    """Spans given by a value that occurs several times in the text, and put where the gold's is."""
    dialoglue: str

    model: str | None = None
    recipe: str | None = None
    encoder: str | None = None
    """Its name, if it is not the recipe's own."""
    seed: int | None = None
    source_seed: int | None = None
    descriptions: bool = False
    """Whether the model was given descriptions of intents that the task's other settings lack."""
    labels: str | None = None
    """The split whose gold was all that the model knew of the labels and slots."""
    multitask: tuple[str, ...] = ()
    extra_text: tuple[str, ...] = ()
    leaked: int | None = None
    folds: int | None = None
    swept: int | None = None
    """Among how many trials each fold chose its options, on its own training side."""
    best_of: int | None = None
    left_out: int | None = None
    seen: int | str | None = None

    def __str__(self) -> str:
        return "|".join(self.parts(type(self).model_fields))

    def parts(self, fields: Collection[str]) -> list[str]:
        """Write each of these fields that is not empty as `key:value`."""
        shown = ((name, _in_text(value)) for name, value in self if name in fields)
        return [f"{key_in_signature(name)}:{text}" for name, text in shown if text]

    def adding(self, **fields: object) -> Self:
        return self.model_validate(dict(self) | fields)


KEYS = {"version": "v", "own_copy": "copy"}
"""Where the text's key is not the field's name."""


def key_in_signature(field: str) -> str:
    """Give the key under which a signature prints a field."""
    return KEYS.get(field, field.replace("_", "-"))


def _in_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, tuple):
        return "+".join(value)
    return "" if value is None else str(value)


Interval = tuple[FiniteFloat, FiniteFloat]
METRICS_VERSION = 2
"""In version 1, the F1 and frame metrics of a user's task let some false or unreadable predictions go free."""


class Score(Result):
    """Only an `Evaluator` makes one. A default is what an older stored result lacks."""

    task: str
    kind: str | None = None
    split: str
    rows: int
    main_metric: str
    metrics_version: int = 1
    metrics: dict[str, FiniteFloat]
    interval: Interval
    floor: FiniteFloat | None = None
    """The main metric of the trivial baseline."""
    invented_slots: int | None = None
    """How many predicted slot types the task does not have, in a slot task."""
    missing: int = 0
    normalized: int | None = None
    signature: Signature
    tables: dict[str, list[Record]]
    warnings: list[str]

    @property
    def value(self) -> float:
        return self.metrics[self.main_metric]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def signature_fields(self) -> dict[str, Any]:
        return self.signature.to_json()

    @field_serializer("signature")
    def _as_text(self, signature: Signature) -> str:
        return str(signature)

    @model_validator(mode="after")
    def _has_main_metric(self) -> Self:
        if self.main_metric not in self.metrics:
            raise ValueError(f"metrics lacks the main one, {self.main_metric}")
        return self
