"""The tables of transfer to other domains and languages."""

from collections import defaultdict
from statistics import fmean

from benchmarks.results.stored import StoredResult
from benchmarks.results.tables.cells import Table, all_results, code, time_cell
from dialoglue.report.wording import gain_in_figures
from dialoglue.runs.summary import mean_over_targets, summarise

_XSID = "xsid"


def domains() -> Table:
    """Show the unweighted means over the targets, each of which is a mean over its seeds."""
    cells: dict[tuple[str, int], dict[str, list[StoredResult]]] = defaultdict(lambda: defaultdict(list))
    for result in all_results():
        setting = result.setting
        if result.task != _XSID and (setting.target or setting.source):
            cells[result.task, setting.shots or 0][setting.target or ""].append(result)
    rows = []
    for (task, shots), by_target in sorted(cells.items()):
        firsts = [runs[0] for runs in by_target.values()]
        summary = [summarise(list(runs)) for runs in by_target.values()]
        mean = mean_over_targets(firsts, summary)
        rows.append(
            [
                code(task),
                code(mean.main_metric),
                str(shots),
                str(len(summary[0].seeds)),
                f"{mean.mean:.2f}",
                f"{mean.target_only:.2f}",
                gain_in_figures(mean.gain, mean.gain_interval),
                time_cell(firsts),
            ]
        )
    return Table(["Task", "Metric", "Shots", "Seeds", "Score", "Control", "Gain", "Time a target"], rows)


def languages() -> Table:
    runs = [result for result in all_results() if result.task == _XSID]
    rows = []
    for metric in ("accuracy", "micro_f1"):
        scores = {f"`{run.setting.target}`": run.metrics[metric] for run in runs}
        ends = (pick(scores, key=scores.__getitem__) for pick in (min, max))
        rows.append([code(metric), f"{fmean(scores.values()):.2f}", *(f"{scores[end]:.1f} ({end})" for end in ends)])
    return Table(["Metric", f"Mean of {len(runs)} languages", "Lowest", "Highest"], rows)
