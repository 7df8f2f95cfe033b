"""The header and rows of each table of prompted models."""

from benchmarks.results.tables.cells import Table
from benchmarks.studies.prompted import SCORES
from dialoglue.support.files import read_json
from dialoglue.types import Record


def _by_task(recipe: str) -> dict[str, Record]:
    return {result["task"]: result for result in read_json(SCORES)["results"] if result["model"] == recipe}


def _with_interval(result: Record) -> str:
    low, high = result["interval"]
    return f"{result['accuracy']:.1f} ({low:.1f} to {high:.1f})"


def scores() -> Table:
    rows, alone = [], _by_task("prompted")
    for task, both in _by_task("cascade").items():
        usage, (first, *_, last) = alone[task]["usage"], both["cascade"]
        rows.append(
            [
                f"`{task}`",
                f"{first['accuracy']:.1f}",
                _with_interval(alone[task]),
                f"{usage['tokens_in'] / usage['requests']:.0f}",
                _with_interval(both),
                f"{last['share_sent']:.0f}%",
            ]
        )
    return Table(["Task", "`fast`", "`prompted`", "Its tokens a prompt", "`cascade`", "Its rows sent"], rows)


def cascade() -> Table:
    curves = {task: result["cascade"][1:] for task, result in _by_task("cascade").items()}
    rows = [
        [f"`{task}`", *(f"{point['accuracy']:.1f} ({point['share_sent']:.0f}%)" for point in curve)]
        for task, curve in curves.items()
    ]
    return Table(["Task", *(str(point["sure"]) for point in next(iter(curves.values())))], rows)
