"""Splitting a grid of runs among the jobs of a scheduler's array."""

import re
from collections.abc import Sequence
from typing import TypeVar

from dialoglue.errors import InputError

T = TypeVar("T")


def own_share(cells: Sequence[T], shard: str | None) -> Sequence[T]:
    """Shard 0 is shard N, so an array may count from 0 or from 1."""
    if shard is None:
        return cells
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", shard.replace(" ", ""))
    if match is None or int(match[1]) > int(match[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, or from 0 to N-1, such as 2/8. It got {shard!r}.")
    return cells[(int(match[1]) - 1) % int(match[2]) :: int(match[2])]
