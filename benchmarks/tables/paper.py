"""The few-shot table of the DialoGLUE paper's BERT baselines."""

from collections.abc import Sequence
from statistics import fmean

from benchmarks.stored import StoredResult
from benchmarks.tables.cells import PAPER_RECIPES, Table, grouped, memory_cell, metric_cell, time_cell

_METRICS = dict.fromkeys(("banking", "hwu", "clinc"), "accuracy")
_METRICS |= dict.fromkeys(("restaurant8k", "dstc8"), "official_f1") | {"top": "official_exact_match"}
_PUBLISHED = {
    "bert": {"banking": "79.87", "hwu": "81.69", "clinc": "89.52"},
    "bert-pre": {"banking": "80.72", "hwu": "83.05", "clinc": "89.73"},
}


def _gain(results: Sequence[StoredResult], plain: Sequence[StoredResult], metric: str) -> str:
    """Over the seeds that both have."""
    before = {run.seed: run.metrics[metric] for run in plain}
    gains = [run.metrics[metric] - before[run.seed] for run in results if run.seed in before]
    return f"{fmean(gains):+.2f}" if gains else ""


def baselines() -> Table:
    groups = grouped()
    rows = [
        [
            *(f"`{name}`" for name in (task, metric, recipe)),
            str(len(results)),
            metric_cell(results, metric),
            "" if recipe == "bert" else _gain(results, groups.get((task, "few", "bert"), ()), metric),
            _PUBLISHED.get(recipe, {}).get(task, ""),
            time_cell(results),
            memory_cell(results),
            ", ".join(dict.fromkeys(run.measured.commit or "not on record" for run in results)),
        ]
        for task, metric in _METRICS.items()
        for recipe in PAPER_RECIPES
        if (results := groups.get((task, "few", recipe)))
    ]
    return Table(
        ["Task", "Metric", "Recipe", "Seeds", "Score", "Over `bert`", "Paper", "Time", "Memory", "Commit"], rows
    )
