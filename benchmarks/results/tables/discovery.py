"""The tables of `discover`."""

from benchmarks.results.stored import RESULTS
from benchmarks.results.tables.cells import Table
from benchmarks.speed.racing import spread
from dialoglue.support.files import read_json
from dialoglue.types import Record


def _runs(part: str) -> list[Record]:
    return read_json(RESULTS / "discovery.json")[part]["runs"]


def clustering() -> Table:
    runs, rows = _runs("clustering"), []
    for task, known in dict.fromkeys((run["task"], run["known"]) for run in runs):
        own = [run for run in runs if (run["task"], run["known"]) == (task, known)]
        scores = (spread([run[name] for run in own]) for name in ("accuracy", "nmi", "ari"))
        seconds = f"{own[0]['cpu_seconds']:.0f} s" if "cpu_seconds" in own[0] else ""
        rows.append([f"`{task}`", f"{known:.0%}", *scores, seconds])
    return Table(["Task", "Intents known", "Accuracy", "NMI", "ARI", "CPU time"], rows)


def withheld_intents() -> Table:
    rows = [
        [
            str(run["seed"]),
            f"{run['found']} of {run['withheld']}",
            *(str(run[name]) for name in ("groups", "groups_of_known")),
            *(f"{run[name]['accuracy']:.2f}" for name in ("picked", "random")),
        ]
        for run in _runs("withheld_intents")
    ]
    return Table(["Seed", "Found", "Groups", "Mostly of known intents", "100 picked rows", "200 random rows"], rows)


def large_logs() -> Table:
    rows = [
        [f"{run['messages']:,}", f"{run['cpu_seconds']:.0f} s", f"{run['peak_gb']:.2f} GB"]
        for run in _runs("large_logs")
    ]
    return Table(["Distinct messages", "CPU time", "Memory"], rows)
