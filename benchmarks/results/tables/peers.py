"""The table and the plot of whole runs against other libraries."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.results.stored import figures_of
from benchmarks.results.tables.cells import Table, duration, grouped, seconds_alone
from benchmarks.speed.peers import IN_FP32, PEERS, RECIPES, SETTING, TASK
from benchmarks.speed.racing import spread

_OUR_COLOUR, _PEERS_COLOUR = "#0b62a4", "#b3541e"


class Point(NamedTuple):
    """A system's means over its rounds."""

    name: str
    seconds: float
    accuracy: float

    @property
    def label(self) -> str:
        return f"{self.name}: {self.accuracy:.1f} in {duration(self.seconds)}"


def points() -> dict[str, Point]:
    found = {}
    for recipe in RECIPES:
        runs = grouped()[TASK, SETTING, recipe]
        found[recipe] = Point(recipe, fmean(seconds_alone(runs)), fmean(run.value for run in runs))
    for peer in PEERS:
        found[peer] = Point(peer, _mean(peer, "wall_seconds"), _mean(peer, "score"))
    return found


def _mean(system: str, figure: str) -> float:
    return fmean(one[figure] for one in figures_of("peers")[system])


def against_fast() -> Table:
    fast, rows = points()["fast"], []
    for name in PEERS:
        peer, scores = points()[name], [one["score"] for one in figures_of("peers")[name]]
        rows.append(
            [
                name,
                f"{spread(scores)} in {duration(peer.seconds)}",
                f"{fast.accuracy - peer.accuracy:+.1f}",
                f"{peer.seconds / fast.seconds:.1f}",
                f"{peer.seconds / _mean(IN_FP32, 'wall_seconds'):.1f}",
            ]
        )
    return Table(["Library", "Accuracy", "Lead of `fast`", "Times sooner", "The same in fp32"], rows)


def draw(path: Path) -> None:
    """Plot accuracy against seconds, as an SVG file whose labels are text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes, found = figure.subplots(), points()
    for names, legend, colour, marker in (
        (RECIPES, "dialoglue's recipes", _OUR_COLOUR, "o"),
        (PEERS, "Other libraries", _PEERS_COLOUR, "s"),
    ):
        shown = [found[name] for name in names]
        axes.scatter(
            [one.seconds for one in shown], [one.accuracy for one in shown], c=colour, marker=marker, label=legend
        )
        for one in shown:
            is_default = one.name == "fast"
            axes.annotate(
                one.label,
                (one.seconds, one.accuracy),
                xytext=(0, 8 if is_default else -15),
                textcoords="offset points",
                horizontalalignment="center",
                color=colour,
                weight="bold" if is_default else "normal",
            )
    axes.set(xlabel="Seconds from start to score, on two CPU cores", ylabel="Test accuracy")
    axes.set_title("HWU64 with ten examples of each intent", loc="left")
    axes.margins(0.17)
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= axes.get_xlim()[1]])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
