"""The time that every verb takes, and where it is worst."""

from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.results.tables.cells import Table
from dialoglue.types import Record

_GAPS_SHOWN = 5
_LEAST_SECONDS = 0.2
"""Below this on the large task, a ratio says little."""


def _work(timing: Record) -> list[float]:
    """Give the function's times, or for a server, which has none, the command's."""
    return timing["function"] or timing["command"]


def _per_row(timing: Record) -> float:
    """Give the microseconds that each further row takes."""
    (small, large), (few, many) = _work(timing), timing["rows"]
    return 1e6 * max(large - small, 0) / (many - few)


def _growth(timing: Record) -> float:
    """Give the time for a row of the large task over that for one of the small. Above 1, it grows too fast."""
    (small, large), (few, many) = _work(timing), timing["rows"]
    return large / many / (max(small, 0.001) / few)


def _start_up(timing: Record) -> float:
    """Give the percentage of the command's time on the small task that its function does not take."""
    return 100 * max(1 - timing["function"][0] / timing["command"][0], 0)


def by_verb(timings: Sequence[Record]) -> Table:
    """Give each verb's median over the kinds, and the kind that is slowest."""
    rows = []
    for verb in dict.fromkeys(timing["verb"] for timing in timings):
        own = [timing for timing in timings if timing["verb"] == verb]
        row = [f"`{verb}`"]
        for way in ("command", "function"):
            sizes = zip(*(timing[way] for timing in own), strict=True)
            row.append(" / ".join(f"{median(seconds):.2f}" for seconds in sizes))
        row.append(f"{median(map(_start_up, own)):.0f}%" if own[0]["function"] else "")
        if "rows" in own[0]:
            worst = max(own, key=_per_row)
            row += [f"{median(map(_per_row, own)):,.0f}", f"{_per_row(worst):,.0f} ({worst['kind']})"]
            row.append(f"{max(map(_growth, own)):.1f}")
        rows.append(row + [""] * (7 - len(row)))
    header = ["Verb", "Command, s", "Function, s", "Start-up", "µs a row", "At worst", "Growth, at worst"]
    return Table(header, rows)


def gaps(timings: Sequence[Record]) -> Table:
    """Rank the verbs on each kind by each measure."""
    sized = [timing for timing in timings if "rows" in timing and _work(timing)[-1] >= _LEAST_SECONDS]
    measures: dict[str, tuple[Sequence[Record], Callable[[Record], float]]] = {
        "µs a row": (sized, _per_row),
        "Growth": (sized, _growth),
        "Start-up, s": ([one for one in timings if one["function"]], lambda t: t["command"][0] - t["function"][0]),
    }
    rows = [
        [name, f"`{timing['verb']}`", timing.get("kind", ""), f"{measure(timing):,.1f}"]
        for name, (among, measure) in measures.items()
        for timing in sorted(among, key=measure, reverse=True)[:_GAPS_SHOWN]
    ]
    return Table(["Measure", "Verb", "Kind", "Value"], rows)
