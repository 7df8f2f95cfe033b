"""All that a score depends on, in one line that can be quoted beside it."""

from collections.abc import Collection
from typing import Self

from dialoglue.support.results import Result

_CAVEATS = (
    "own_copy",
    "limit",
    "missing",
    "normalize",
    "matched_to_gold",
    "source_seed",
    "multitask",
    "extra_text",
    "leaked",
    "folds",
    "swept",
    "best_of",
    "left_out",
    "seen",
)
"""The fields that keep a score from being the benchmark's plain one."""


class Signature(Result):
    """It is printed from its fields, in their order and without the empty ones, and is never parsed."""

    task: str
    version: int
    own_copy: str | None = None
    split: str
    data: str
    limit: int | None = None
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
        """Each as `key:value`."""
        shown = ((name, _in_text(value)) for name, value in self if name in fields)
        return [f"{KEYS.get(name, name.replace('_', '-'))}:{text}" for name, text in shown if text]

    def caveats(self, *, without: Collection[str] = ()) -> list[str]:
        return self.parts([name for name in _CAVEATS if name not in without])

    def adding(self, **fields: object) -> Self:
        return self.model_validate(dict(self) | fields)


KEYS = {"version": "v", "own_copy": "copy"}
"""Where the text's key is not the field's name."""


def _in_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" * value
    return "+".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
