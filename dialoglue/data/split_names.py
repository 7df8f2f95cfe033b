"""The names that people give to splits."""

import re
from functools import lru_cache

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    "train_10": "few",
    "train_5": "few5",
}
_OTHER_MARKS = {"holdout": "test", "heldout": "test", "evaluation": "validation"}


def plain_name(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def split_named(name: object) -> str | None:
    return _SPLITS.get(plain_name(name))


def split_marked(value: object) -> str | None:
    """Give the split that a cell names. It has more ways to than a file's name, such as `test set` and `holdout`."""
    return _split_marked(str(value))


@lru_cache(maxsize=64)
def _split_marked(value: str) -> str | None:
    name = re.sub(r"_?(set|split|data)$", "", plain_name(value))
    return _SPLITS.get(name) or _OTHER_MARKS.get(name.replace("_", ""))
