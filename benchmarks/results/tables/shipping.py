"""The tables of packages and of the server."""

from statistics import fmean

from benchmarks.results.stored import RESULTS
from benchmarks.results.tables.cells import Table
from benchmarks.speed.racing import spread
from dialoglue.support.files import read_json


def sizes() -> Table:
    figures = read_json(RESULTS / "package-sizes.json")
    rows = [["The run", "", "", f"{figures['accuracy']:.2f}", ""]]
    for name in ("fp32", "int8"):
        own = figures[name]
        megabytes = f"{own['megabytes']:.0f}", f"{figures['environment_megabytes']:.0f}"
        rows.append([f"Package, {name}", *megabytes, f"{own['accuracy']:.2f}", f"{own['check']['agreement']:.2f}%"])
    return Table(["Model", "MB", "Its environment, MB", "Test accuracy", "Agreement on validation rows"], rows)


def speed() -> Table:
    rounds = read_json(RESULTS / "package-speed.json")["rounds"]
    rows = [
        [system, *(spread([one[key] for one in measured]) for key in ("rate", "latency_ms", "start_seconds"))]
        for system, measured in rounds.items()
    ]
    return Table(["System", "Rows a second", "One utterance, ms", "From start to the first answer, s"], rows)


def serving() -> Table:
    rounds = read_json(RESULTS / "serve-speed.json")["rounds"]
    row = [
        *(f"{sum(one[key] for one in rounds):,}" for key in ("requests", "failures")),
        *(spread([one[key] for one in rounds]) for key in ("served", "in_process")),
        f"{fmean(one['served'] / one['in_process'] for one in rounds):.0%}",
        f"{rounds[0]['megabytes']:.0f} to {rounds[-1]['megabytes']:.0f}",
    ]
    return Table(["Requests", "Failed", "Served a second", "In process", "Share", "MB, first to last round"], [row])
