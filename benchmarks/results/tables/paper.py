"""The few-shot table of the DialoGLUE paper's BERT baselines."""

from benchmarks.results.tables.cells import (
    PAPER_RECIPES,
    Table,
    grouped,
    mean_gain,
    memory_cell,
    metric_cell,
    time_cell,
)
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official.entries import leaderboard_metrics

_TASKS = ("banking", "hwu", "clinc", "restaurant8k", "dstc8", "top")
_PUBLISHED = {
    "bert": {"banking": "79.87", "hwu": "81.69", "clinc": "89.52"},
    "bert-pre": {"banking": "80.72", "hwu": "83.05", "clinc": "89.73"},
}


def _rows(task: Task) -> list[list[str]]:
    groups, (metric,) = grouped(), leaderboard_metrics(task)
    plain = groups.get((task.name, "few", "bert"), ())
    return [
        [
            *(f"`{name}`" for name in (task.name, metric, recipe)),
            str(len(results)),
            metric_cell(results, metric),
            f"{mean_gain(results, plain, metric):+.2f}" if len(results) == len(plain) and recipe != "bert" else "",
            _PUBLISHED.get(recipe, {}).get(task.name, ""),
            time_cell(results),
            memory_cell(results),
            ", ".join(dict.fromkeys(run.measured.commit or "not on record" for run in results)),
        ]
        for recipe in PAPER_RECIPES
        if (results := groups.get((task.name, "few", recipe)))
    ]


def baselines() -> Table:
    rows = [row for task in load_tasks(_TASKS) for row in _rows(task)]
    return Table(
        ["Task", "Metric", "Recipe", "Seeds", "Score", "Over `bert`", "Paper", "Time", "Memory", "Commit"], rows
    )
