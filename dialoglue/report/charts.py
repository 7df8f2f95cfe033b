"""Line charts as data, which both the page and the saved figures draw."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dialoglue.support.controls import without_controls

COLOURS = ("#3b6fe0", "#dd6b14", "#12976a", "#c9479f", "#8763e0", "#a38500", "#1597a8", "#7a8194")
"""Each stands out from a white ground and from a dark one."""
_MOST_TICKS = 6
_LONGEST_NAME = 120


class Point(NamedTuple):
    x: float
    """Its place on the axis, which for a logarithmic one is the logarithm."""
    y: float
    at: str
    """The place in words."""
    interval: tuple[float, float] | None = None
    system: str | None = None
    """The id of the one that it stands for."""


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    style: int
    """It picks the colour and the marker."""
    is_control: bool = False
    """It is then dashed."""


class Tick(NamedTuple):
    x: float
    lines: Sequence[str]


@dataclass(frozen=True)
class Chart:
    task: str
    title: str
    file_name: str
    """Without a suffix."""
    caption: str
    x_title: str
    y_title: str
    x_ticks: list[Tick]
    y_ticks: list[float]
    """The first and the last are the axis's ends."""
    series: list[Series]


def line_chart(
    task: str,
    title: str,
    series: Sequence[Series],
    *,
    axes: tuple[str, str],
    caption: str,
    ticks: Mapping[float, Sequence[str]] | None = None,
) -> Chart:
    """Without `ticks`, the horizontal axis gets round numbers."""
    points = [point for line in series for point in line.points]
    if ticks is None:
        ticks = {x: [f"{x:g}"] for x in _round_numbers([point.x for point in points], least_step=1)}
    return Chart(
        task,
        title := without_controls(title),
        re.sub(r"[^\w=+]+", "-", title).strip("-").lower()[:_LONGEST_NAME],
        caption,
        *axes,
        [Tick(x, lines) for x, lines in sorted(ticks.items())],
        _round_numbers([y for point in points for y in (point.y, *(point.interval or ()))]),
        [line._replace(name=without_controls(line.name), points=sorted(line.points, key=_place)) for line in series],
    )


def _place(point: Point) -> float:
    return point.x


def _round_numbers(values: Sequence[float], least_step: float = 0) -> list[float]:
    """Evenly spaced, from below the least value to above the greatest."""
    low, high = min(values), max(values)
    least_step = max((high - low or 1) / (_MOST_TICKS - 1), least_step)
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    last = math.ceil(high / step) or 1
    return [round(number * step, 10) for number in range(min(math.floor(low / step), last - 1), last + 1)]
