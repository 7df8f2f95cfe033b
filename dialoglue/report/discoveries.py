"""What `discover` finds in a log."""

from dialoglue.support.documents import Result


class MessageGroup(Result):
    rows: list[str]
    """The ids of its messages."""
    intent: str | None
    """The known intent that it is, if any."""
    share: float
    """As a percentage of the log's messages."""
    words: list[str]
    examples: list[str]
    nearest: str | None
    """The known intent that it is most like."""


class Bubble(Result):
    """A group or a known intent on the map, which is the unit square."""

    group: int | None
    """Its place among the groups, from 0."""
    intent: str | None
    messages: int
    x: float
    y: float


class Discovery(Result):
    task: str | None
    log: str
    encoder: str
    seed: int
    messages: int
    texts: int
    """Distinct ones."""
    groups: list[MessageGroup]
    known: dict[str, int]
    """How many messages each known intent has, the largest first."""
    strays: list[str]
    picked: list[str]
    map: list[Bubble]
    warnings: list[str]
