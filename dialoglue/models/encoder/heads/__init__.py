"""The heads that a recipe can put on an encoder, for each kind of task."""

from typing import Any

from dialoglue.errors import unknown
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.heads.intent import CosineClassifier, LinearClassifier

_HEADS: dict[str, dict[str, type[Network[Any]]]] = {
    "intent": {"cosine": CosineClassifier, "linear": LinearClassifier},
}


def head_class(kind: str, name: str) -> type[Network[Any]]:
    if name not in _HEADS[kind]:
        raise unknown(f"{kind} head", name, _HEADS[kind])
    return _HEADS[kind][name]
