"""One module per shape of target."""

from dialoglue.kinds.base import Kind
from dialoglue.kinds.choice import ChoiceKind
from dialoglue.kinds.classification import ClassificationKind
from dialoglue.kinds.intent import IntentKind
from dialoglue.kinds.multilabel import MultilabelKind
from dialoglue.kinds.parse import ParseKind
from dialoglue.kinds.regression import RegressionKind
from dialoglue.kinds.slots import SlotsKind
from dialoglue.kinds.state import StateKind
from dialoglue.types import Record

__all__ = ["KINDS", "Kind", "kind_of"]

_ALL = (
    IntentKind(),
    SlotsKind(),
    ParseKind(),
    StateKind(),
    ClassificationKind(),
    RegressionKind(),
    ChoiceKind(),
    MultilabelKind(),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _ALL}


def kind_of(gold: Record) -> Kind:
    """A kind that can show a stored gold record. One target may come with another, as a label with spans."""
    fitting = [kind for kind in KINDS.values() if kind.target_field in gold]
    return max(fitting, key=lambda kind: (kind.target_field != "label", kind.precedence))
