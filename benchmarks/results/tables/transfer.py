"""The tables of transfer to other domains and languages."""

from collections import defaultdict
from statistics import fmean

from benchmarks.results.stored import StoredResult
from benchmarks.results.tables.cells import (
    Table,
    all_results,
    grouped,
    metric_cell,
    recipe_cell,
    time_cell,
)
from benchmarks.speed.racing import spread
from dialoglue.report.wording import gain_in_figures, source_name
from dialoglue.runs.summary import mean_over_targets, summarise

_XSID_PAPER = ("ar", "da", "de", "de-st", "id", "it", "ja", "kk", "nl", "sr", "tr", "zh")


def domains() -> Table:
    """Show the unweighted means over the targets, each of which is a mean over its seeds."""
    cells: dict[tuple[str, str, int, str], dict[str, list[StoredResult]]] = defaultdict(lambda: defaultdict(list))
    for result in all_results():
        setting = result.setting
        if result.task != "xsid" and (setting.target or (setting.source and setting.shots is not None)):
            source, recipe = source_name(setting).removeprefix("from "), recipe_cell([result])
            cells[result.task, source, setting.shots or 0, recipe][setting.target or ""].append(result)
    rows = []
    for (task, source, shots, recipe), by_target in sorted(cells.items()):
        summary = [summarise(list(runs)) for runs in by_target.values()]
        mean = mean_over_targets([runs[0] for runs in by_target.values()], summary)
        rows.append(
            [
                *(f"`{name}`" for name in (task, summary[0].main_metric)),
                recipe,
                source,
                str(shots),
                str(len(summary[0].seeds)),
                f"{mean.mean:.2f}",
                f"{mean.target_only:.2f}",
                gain_in_figures(mean.gain, mean.gain_interval),
                f"{mean.floor:.2f}",
                ", ".join(f"{row.setting.target} {row.mean:.1f}" for row in summary if row.setting.target),
                time_cell([runs[0] for runs in by_target.values()]),
            ]
        )
    header = [
        "Task",
        "Metric",
        "Recipe",
        "Outside source",
        "Shots",
        "Seeds",
        "Mean",
        "Target only",
        "Gain",
        "Trivial baseline",
        "By target",
        "Time a target",
    ]
    return Table(header, rows)


def languages() -> Table:
    """Show each language, and the mean over the paper's languages within each seed."""
    groups = {results[0].setting.target: results for (task, *_), results in grouped().items() if task == "xsid"}
    metrics = "accuracy", "micro_f1"
    rows = [[f"`{name}`", *(metric_cell(groups[name], metric) for metric in metrics)] for name in _XSID_PAPER]
    seeds = list(zip(*(groups[name] for name in _XSID_PAPER), strict=True))
    means = [spread([fmean(run.metrics[metric] for run in runs) for runs in seeds]) for metric in metrics]
    return Table(["Language", *(f"`{metric}`" for metric in metrics)], [*rows, [f"Mean of {len(rows)}", *means]])
