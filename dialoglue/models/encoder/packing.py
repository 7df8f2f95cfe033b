"""Arranging sequences so that next to no arithmetic goes into padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
SLACK = 0.25
_WIDTHS_TRIED = 12


@dataclass(frozen=True)
class Layout:
    """Sequences laid end to end in a grid, several to a row."""

    rows: int
    width: int
    cells: Indices
    """For each token, in the sequences' order: its place in the flattened grid."""
    owners: Indices
    """For each token: the number of its sequence."""
    positions: Indices
    """For each token: its position in its sequence."""

    def fill(self, values: Indices, padding: int) -> Indices:
        grid = np.full(self.rows * self.width, padding, dtype=np.int64)
        grid[self.cells] = values
        return grid.reshape(self.rows, self.width)


def pack(lengths: Sequence[int]) -> Layout:
    """Pack sequences into the smallest grid among a few widths.

    Wider rows pack tighter, but attention grows with the width.
    """
    longest = max(lengths)
    candidates = [(width, *_first_fit(lengths, width)) for width in range(longest, longest + _WIDTHS_TRIED)]
    width, rows, starts = min(candidates, key=lambda candidate: candidate[0] * candidate[1])
    return _layout(lengths, rows, width, starts)


def pad(lengths: Sequence[int]) -> Layout:
    """Lay out one sequence to a row."""
    width = max(lengths)
    return _layout(lengths, len(lengths), width, [row * width for row in range(len(lengths))])


def _layout(lengths: Sequence[int], rows: int, width: int, starts: Sequence[int]) -> Layout:
    owners = np.repeat(np.arange(len(lengths)), lengths)
    positions = np.concatenate([np.arange(length) for length in lengths])
    return Layout(rows, width, np.array(starts)[owners] + positions, owners, positions)


def _first_fit(lengths: Sequence[int], width: int) -> tuple[int, list[int]]:
    used: list[int] = []
    starts = [0] * len(lengths)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, taken in enumerate(used) if taken + lengths[index] <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[index] = row * width + used[row]
        used[row] += lengths[index]
    return len(used), starts


def group_by_length(lengths: Sequence[int], tokens: int, slack: float) -> list[list[int]]:
    """Group indices, longest first, so that each group is within `tokens` and pads at most `slack` of a row."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        longest = lengths[groups[-1][0]] if groups else 0
        if groups and (len(groups[-1]) + 1) * longest <= tokens and lengths[index] >= longest * (1 - slack):
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups
