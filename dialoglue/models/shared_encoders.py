"""Letting several models on one frozen encoder open it once and embed each text once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.types import Example

Embeddings = NDArray[np.float32]


@dataclass
class SharedEncoder:
    backbone: Any
    by_text: dict[str, Embeddings] = field(default_factory=dict)

    def vectors(self, examples: Sequence[Example], embed: Callable[[Sequence[Example]], Embeddings]) -> Embeddings:
        if new := {row.text: row for row in examples if row.text not in self.by_text}:
            self.by_text.update(zip(new, embed(list(new.values())), strict=True))
        return np.stack([self.by_text[row.text] for row in examples])


_opened: ContextVar[dict[Hashable, SharedEncoder] | None] = ContextVar("shared_encoders", default=None)


@contextmanager
def sharing_encoders() -> Iterator[dict[Hashable, SharedEncoder]]:
    """Share frozen encoders among the models inside. An inner block shares those of an outer one."""
    opened = {} if (outer := _opened.get()) is None else outer
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


def shared_encoder(key: Hashable, open_backbone: Callable[[], Any]) -> SharedEncoder | None:
    """Find or open a shared encoder. Outside `sharing_encoders` there is none, and a model keeps no vectors."""
    if (opened := _opened.get()) is None:
        return None
    if key not in opened:
        opened[key] = SharedEncoder(open_backbone())
    return opened[key]
