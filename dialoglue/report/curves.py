"""The curves that finished runs give, for the page and as files for a paper or a talk."""

import math
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dialoglue.registry.destinations import check_folder
from dialoglue.report.systems import System
from dialoglue.report.tables import TransferTable, transfer_tables
from dialoglue.report.wording import budget_name, source_name, title_of
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.comparability import grouped, scoring_of
from dialoglue.support.errors import InputError, counted
from dialoglue.support.escapes import without_controls
from dialoglue.support.notices import warn
from dialoglue.support.outputs import check_replaceable, writing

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
    """Lay out a chart of lines. Without `ticks`, the horizontal axis gets round numbers."""
    points = [point for line in series for point in line.points]
    if ticks is None:
        ticks = {x: [f"{x:g}"] for x in _round_numbers([point.x for point in points], least_step=1)}
    return Chart(
        task,
        without_controls(title),
        caption,
        *axes,
        [Tick(x, lines) for x, lines in sorted(ticks.items())],
        _round_numbers([y for point in points for y in (point.y, *(point.interval or ()))]),
        [line._replace(name=without_controls(line.name), points=sorted(line.points, key=_place)) for line in series],
    )


def _place(point: Point) -> float:
    return point.x


def _round_numbers(values: Sequence[float], least_step: float = 0) -> list[float]:
    """Choose evenly spaced ticks, from below the least value to above the greatest."""
    low, high = min(values), max(values)
    least_step = max((high - low or 1) / (_MOST_TICKS - 1), least_step)
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    last = math.ceil(high / step) or 1
    return [round(number * step, 10) for number in range(min(math.floor(low / step), last - 1), last + 1)]


_BARS = "A bar is the mean of the seeds' 95% intervals."


def every_chart(systems: Sequence[System], board: Leaderboard) -> Iterator[Chart]:
    yield from few_shot_charts(systems)
    for table in transfer_tables(board.rows, board.transfer):
        yield from transfer_charts(table, systems)
    for system in systems:
        yield from coverage_charts(system)
        yield from training_charts(system)


def few_shot_charts(systems: Sequence[System]) -> Iterator[Chart]:
    sized = [system for system in systems if system.training_rows is not None and not system.row.setting.target]
    # A model looks the same in every chart.
    styles = {name: style for style, (name, _) in enumerate(Counter(map(_line_name, sized)).most_common())}
    for members in grouped(sized, lambda system: scoring_of(system.first)).values():
        by_name = grouped(members, _line_name)
        if all(len({system.training_rows for system in line}) == 1 for line in by_name.values()):
            continue
        places, ticks = _budgets_on_axis(set(map(_budget, members)))
        lines = []
        for name, line in by_name.items():
            points = []
            for system in line:
                size, budget = _budget(system)
                at = f"{budget}, {counted(size, 'row')}"
                points.append(Point(places[size, budget], system.row.mean, at, system.interval, system.id))
            lines.append(Series(name, points, styles[name]))
        row = members[0].row
        caption = f"Each point is a mean over seeds. {_BARS}"
        if len(ticks) < len(places):
            caption += " Settings of about one size are set side by side."
        yield line_chart(
            row.task,
            f"{row.task} {row.split}: score by training rows",
            lines,
            axes=("Setting and training rows (log scale)", title_of(row.main_metric)),
            caption=caption,
            ticks=ticks,
        )


Budget = tuple[int, str]
"""A setting's training rows, and its name."""
_LEAST_POINT_GAP = 0.04
"""As a share of the axis."""


def _budget(system: System) -> Budget:
    return system.training_rows or 0, budget_name(system.row.setting)


def _budgets_on_axis(budgets: set[Budget]) -> tuple[dict[Budget, float], dict[float, list[str]]]:
    """Place budgets by the logarithm of their size. Those that would cover each other move apart, around one tick."""
    logarithms = {budget: math.log1p(budget[0]) for budget in sorted(budgets)}
    gap = _LEAST_POINT_GAP * (max(logarithms.values()) - min(logarithms.values()))
    clusters: list[list[Budget]] = []
    for budget, x in logarithms.items():
        if not clusters or x - logarithms[clusters[-1][0]] >= gap:
            clusters.append([])
        clusters[-1].append(budget)
    places: dict[Budget, float] = {}
    ticks = {}
    for cluster in clusters:
        middle = fmean(logarithms[budget] for budget in cluster)
        places |= {budget: middle + gap * (place - (len(cluster) - 1) / 2) for place, budget in enumerate(cluster)}
        sizes = dict.fromkeys(f"{size:,}" for size, _ in cluster)
        ticks[middle] = [*dict.fromkeys(name for _, name in cluster), ", ".join(sizes)]
    return places, ticks


def _line_name(system: System) -> str:
    return ", ".join(filter(None, [system.name, source_name(system.row.setting)]))


def transfer_charts(table: TransferTable, systems: Sequence[System]) -> Iterator[Chart]:
    """Chart a table's last row, which is the mean where there are several targets."""
    *_, (target, cells) = table.rows.items()
    found = [(place, table.budgets[place], cell) for place, cell in enumerate(cells) if cell]
    if len(found) < 2:
        return
    own = {id(system.row): system for system in systems}
    carried = []
    for place, budget, cell in found:
        if system := own.get(id(cell)):
            carried.append(Point(place, cell.mean, budget, system.interval, system.id))
        else:
            carried.append(Point(place, cell.mean, budget))
    first = found[0][2]
    lines = [
        Series("with the source", carried, 0),
        Series("target only", [Point(x, cell.target_only or 0, at) for x, at, cell in found], 1, is_control=True),
    ]
    caption = "The gap between the lines is the gain from the source."
    if not table.uses_source:
        lines, caption = [Series("target only", carried, 0)], "This model does not use the source."
    if id(first) in own:
        caption += f" {_BARS}"
    yield line_chart(
        first.task,
        f"{table.title}, {target}",
        lines,
        axes=("Training rows of the target", title_of(first.main_metric)),
        caption=caption,
        ticks={place: [budget] for place, budget, _ in found},
    )


def coverage_charts(system: System) -> Iterator[Chart]:
    lines: list[Series] = []
    for run in system.runs:
        steps = {step["coverage"]: step for step in run.tables.get("coverage", ()) if step["accuracy"] is not None}
        points = [Point(x, step["accuracy"], f"confidence {step['threshold']} or more") for x, step in steps.items()]
        if len(points) > 1:
            lines.append(Series(f"{system.repeat} {run.seed}", points, len(lines)))
    if lines:
        yield line_chart(
            system.row.task,
            f"Accuracy by coverage: {_in_full(system)}",
            lines,
            axes=("Coverage: the share of rows kept (%)", "Accuracy on the kept rows"),
            caption="From right to left, the least confident predictions are set aside.",
        )


def training_charts(system: System) -> Iterator[Chart]:
    metric = title_of(system.row.main_metric)
    for key, title, axis in (("loss", "Training loss", "Loss"), ("validation", "Validation score", metric)):
        lines: list[Series] = []
        for run in system.runs:
            values = ((point.epoch, getattr(point, key)) for point in run.curve)
            points = [Point(x, y, f"epoch {x}") for x, y in values if y is not None and math.isfinite(y)]
            if points:
                lines.append(Series(f"{system.repeat} {run.seed}", points, len(lines)))
        if lines:
            yield line_chart(system.row.task, f"{title}: {_in_full(system)}", lines, axes=("Epoch", axis), caption="")


def _in_full(system: System) -> str:
    split = [] if system.row.split == "test" else [system.row.split]
    return ", ".join([system.row.task, *split, system.setting, system.name])


_MARKERS = "os^D"
_MOST_MARKERS = 15
_LEAST_TICK_GAP = 0.12
"""As a share of the axis."""


def figure_files(charts: Iterable[Chart], folder: Path, form: str) -> dict[Path, Chart]:
    """Name an `svg` or `pdf` file for each chart after its title, and refuse any that may not be written."""
    check_folder(folder, form)
    files: dict[Path, Chart] = {}
    uses: Counter[str] = Counter()
    for chart in charts:
        name = re.sub(r"[^\w=+]+", "-", chart.title).strip("-").lower()[:_LONGEST_NAME]
        uses[name] += 1
        path = folder / (f"{name}.{uses[name]}.{form}" if uses[name] > 1 else f"{name}.{form}")
        check_replaceable(path, "report", argument=form)
        files[path] = chart
    if not files:
        raise InputError(
            "These runs have no curve to save. A curve needs runs with several `shots=` or `fraction=`, "
            "predictions with a confidence, or a fine-tuned encoder."
        )
    return files


def write_figures(files: Mapping[Path, Chart], form: str) -> None:
    for path, chart in files.items():
        with warnings.catch_warnings(record=True, action="always") as caught, writing(path, "report", form) as draft:
            _draw(chart, draft, form)
        if form == "pdf" and any("missing from" in str(warning.message) for warning in caught or ()):
            warn(
                f"The font of {path} lacks some letters of the names in it. Save it as SVG, which uses the reader's "
                "fonts."
            )


def _draw(chart: Chart, path: Path, form: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Text stays text, with no dollar sign read as mathematics, in the TrueType fonts that publishers ask for.
    with rc_context(
        {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42, "font.size": 9, "svg.hashsalt": "0"}
    ):
        figure = Figure(figsize=(5, 3))
        axes = figure.subplots()
        handles = []
        for line in chart.series:
            number = line.style
            colour, xs = COLOURS[number % len(COLOURS)], [point.x for point in line.points]
            marker = _MARKERS[(number + number // len(COLOURS)) % len(_MARKERS)] if len(xs) <= _MOST_MARKERS else ""
            style = "--" if line.is_control else "-"
            handles += axes.plot(xs, [point.y for point in line.points], marker + style, color=colour, markersize=4)
            for point in line.points:
                if point.interval:
                    axes.plot([point.x] * 2, point.interval, "_-", color=colour, linewidth=0.9, markersize=5)
        ticks = _spaced(chart.x_ticks)
        axes.set_xticks([tick.x for tick in ticks], ["\n".join(tick.lines) for tick in ticks])
        axes.set_yticks(chart.y_ticks)
        axes.set(xlabel=chart.x_title, ylabel=chart.y_title)
        axes.set_title(textwrap.fill(chart.title, 60), fontsize=10, loc="left")
        axes.grid(axis="y", linewidth=0.5, color="#dddddd")
        axes.spines[["top", "right"]].set_visible(False)
        names = [textwrap.fill(line.name, 28) for line in chart.series]
        axes.legend(handles, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        caption = textwrap.fill(chart.caption, 80)
        axes.annotate(caption, (0, 0), (0, -8), ("axes fraction", axes.xaxis.label), "offset points", va="top", size=8)
        undated = {"Date" if form == "svg" else "CreationDate": None}
        figure.savefig(path, format=form, bbox_inches="tight", metadata=undated)


def _spaced(ticks: list[Tick]) -> list[Tick]:
    kept, gap = ticks[:1], _LEAST_TICK_GAP * (ticks[-1].x - ticks[0].x)
    for tick in ticks[1:]:
        if tick.x - kept[-1].x >= gap:
            kept.append(tick)
    return kept
