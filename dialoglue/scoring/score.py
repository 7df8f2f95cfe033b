"""The score of one set of predictions."""

from typing import Any, Self

from pydantic import FiniteFloat, computed_field, field_serializer, model_validator

from dialoglue.examples import Record
from dialoglue.scoring.signature import Signature
from dialoglue.support.results import Result

Interval = tuple[FiniteFloat, FiniteFloat]
METRICS_VERSION = 2
"""In version 1, the F1 and frame metrics of a user's task let some false or unreadable predictions go free."""


class Score(Result):
    """Only `Evaluator.assess` makes one. A default is what an older stored result lacks."""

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
