"""One module per shape of target."""

from dialoglue.kinds.base import Kind
from dialoglue.kinds.choice import ChoiceKind
from dialoglue.kinds.classification import ClassificationKind
from dialoglue.kinds.intent import IntentKind
from dialoglue.kinds.parse import ParseKind
from dialoglue.kinds.regression import RegressionKind
from dialoglue.kinds.slots import SlotsKind
from dialoglue.kinds.state import StateKind

__all__ = ["KINDS", "Kind"]

_ALL = (IntentKind(), SlotsKind(), ParseKind(), StateKind(), ClassificationKind(), RegressionKind(), ChoiceKind())
KINDS: dict[str, Kind] = {kind.name: kind for kind in _ALL}
