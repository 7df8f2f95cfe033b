"""Curves as files for a paper or a talk."""

import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from dialoglue.registry.destinations import check_folder
from dialoglue.report.curves import COLOURS, Chart, Tick
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.support.outputs import check_replaceable, writing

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
        uses[name := chart.file_name] += 1
        path = folder / (f"{name}.{uses[name]}.{form}" if uses[name] > 1 else f"{name}.{form}")
        check_replaceable(path, "report", argument=form)
        files[path] = chart
    if not files:
        raise InputError(
            "These runs have no curve to save. One needs a model under several `shots=` or `fraction=`, "
            "predictions with a confidence, or a fine-tuned encoder."
        )
    return files


def write_figures(files: Mapping[Path, Chart], form: str) -> None:
    for path, chart in files.items():
        with warnings.catch_warnings(record=True, action="always") as caught, writing(path, "report", form) as draft:
            _draw(chart, draft, form)
        if form == "pdf" and any("missing from" in str(warning.message) for warning in caught or ()):
            warn(f"The font of {path} lacks some letters of its names. An SVG uses the reader's own fonts.")


def _draw(chart: Chart, path: Path, form: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Text stays text, with no dollar sign read as mathematics, in the TrueType fonts that publishers ask for.
    with rc_context(
        {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42, "font.size": 9, "svg.hashsalt": "0"}
    ):
        axes = (figure := Figure(figsize=(5, 3))).subplots()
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
        kept += [tick] * (tick.x - kept[-1].x >= gap)
    return kept
