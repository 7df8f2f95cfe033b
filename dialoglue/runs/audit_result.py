"""What an audit finds."""

from dialoglue.support.documents import Result
from dialoglue.types import Record


class PlacedRow(Result):
    id: str
    text: str
    label: str
    """Its whole target, in words."""
    where: str


class Neighbour(PlacedRow):
    similarity: float


class Suspect(PlacedRow):
    suggested: str
    score: float
    """From 0.5 to 1, which is kept for a text that is labelled in two ways."""
    reasons: list[str]
    context: list[str]
    """What else the row says, such as the system's turn or a second text."""
    suggested_fields: Record | None
    """As a record has them. None if they come from a repeat whose offsets do not fit this text."""
    nearest: list[Neighbour]


class ConfusablePair(Result):
    labels: tuple[str, str]
    rows: int
    """How many of either were taken for the other."""
    share: float
    """As a percentage of the rows that have either."""


class ScarceLabel(Result):
    label: str
    rows: int
    texts: int
    """Distinct ones."""
    recall: float


class Audit(Result):
    task: str
    split: str
    model: str
    folds: int
    seed: int
    rows: int
    agreement: float
    """The percentage of the audited rows whose whole target the model predicts."""
    suspect_rows: int
    """How many there are, listed or not."""
    suspects: list[Suspect]
    confusable: list[ConfusablePair]
    needs_examples: list[ScarceLabel]
    warnings: list[str]
