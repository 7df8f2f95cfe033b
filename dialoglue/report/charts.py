"""The geometry of the page's line charts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Point = tuple[float, float]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 440, 240, 46, 420, 12, 200
_MOST_TICKS = 6


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    x_ticks: list[Point]
    """Each is a value and its place."""
    y_ticks: list[Point]
    lines: dict[str, list[tuple[Point, Point]]]
    """By name, each point's values and its place."""


def line_chart(title: str, x_title: str, lines: Mapping[str, Sequence[Point]], *, log_x: bool = False) -> Chart:
    xs = sorted({x for points in lines.values() for x, _ in points})
    ys = _round_numbers([y for points in lines.values() for _, y in points])
    stretch = math.log1p if log_x else float

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (stretch(x) - stretch(xs[0])) / (stretch(xs[-1]) - stretch(xs[0]) or 1), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - ys[0]) / (ys[-1] - ys[0]), 1)

    x_ticks: list[Point] = []
    for x in xs:
        if not x_ticks or across(x) - x_ticks[-1][1] >= (RIGHT - LEFT) / (2 * _MOST_TICKS):
            x_ticks.append((x, across(x)))
    placed = {name: [((x, y), (across(x), up(y))) for x, y in sorted(points)] for name, points in lines.items()}
    return Chart(title, x_title, x_ticks, [(y, up(y)) for y in ys], placed)


def _round_numbers(values: Sequence[float]) -> list[float]:
    """Evenly spaced, from below the least value to above the greatest."""
    least_step = (max(values) - min(values) or 1) / (_MOST_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    last = math.ceil(max(values) / step) or 1
    return [round(number * step, 10) for number in range(min(math.floor(min(values) / step), last - 1), last + 1)]
