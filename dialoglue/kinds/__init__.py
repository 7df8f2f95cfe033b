"""One module per shape of target."""

from dialoglue.kinds.base import Kind
from dialoglue.kinds.intent import IntentKind
from dialoglue.kinds.parse import ParseKind
from dialoglue.kinds.slots import SlotsKind
from dialoglue.kinds.state import StateKind

__all__ = ["KINDS", "Kind"]

KINDS: dict[str, Kind] = {kind.name: kind for kind in (IntentKind(), SlotsKind(), ParseKind(), StateKind())}
