"""Results as tidy pandas frames, with an observation in each row and a variable in each column."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dialoglue.report.paper_tables import PaperTable
from dialoglue.report.wording import setting_name
from dialoglue.results.differences import SystemComparison
from dialoglue.runs.comparability import notes_of
from dialoglue.runs.result import RunResult
from dialoglue.types import Record

if TYPE_CHECKING:
    from pandas import DataFrame


def runs_frame(runs: Sequence[RunResult]) -> "DataFrame":
    """Make a row for each run and metric. Only the main metric has an interval."""
    return _frame(
        [
            {
                "task": run.task,
                "split": run.split,
                "setting": setting_name(run.setting),
                **{key: getattr(run.setting, key) for key in ("shots", "fraction", "ways", "target", "source")},
                "model": run.model,
                "notes": ", ".join(notes_of([run])),
                "seed": run.seed,
                "metric": metric,
                "is_main": metric == run.main_metric,
                "value": value,
                "low": run.interval[0] if metric == run.main_metric else None,
                "high": run.interval[1] if metric == run.main_metric else None,
                "target_only": run.target_only.metrics.get(metric) if run.target_only else None,
                **_gain_from_source(run, metric),
                "seconds": run.seconds,
                "dir": run.dir,
            }
            for run in runs
            for metric, value in run.metrics.items()
        ]
    )


def _gain_from_source(run: RunResult, metric: str) -> dict[str, float | None]:
    control = run.target_only
    if not (control and control.source_used and metric in control.metrics):
        return dict.fromkeys(("gain", "gain_low", "gain_high"))
    low, high = control.gain_interval if control.gain_interval and metric == run.main_metric else (None, None)
    return {"gain": run.metrics[metric] - control.metrics[metric], "gain_low": low, "gain_high": high}


def tables_frame(tables: Sequence[PaperTable]) -> "DataFrame":
    """Make a row for each score in a paper's tables, without their averages."""
    records = []
    for table in tables:
        for block in table.blocks:
            first = block.entries[0].first
            for row in block.rows:
                for column, cell in row.cells.items():
                    gain, (low, high), p_value = cell.gain or (None, (None, None), None)
                    records.append(
                        {
                            "task": first.task if first.setting.target else column,
                            "split": first.split,
                            "setting": block.name,
                            "target": column if first.setting.target else None,
                            "model": row.model,
                            "notes": ", ".join(cell.notes),
                            "metric": cell.system.first.main_metric if cell.system else table.metrics[column],
                            "seeds": len(cell.seeds),
                            "mean": cell.mean,
                            "std": cell.std,
                            "gain": gain,
                            "gain_low": low,
                            "gain_high": high,
                            "p_value": p_value,
                        }
                    )
    return _frame(records)


def comparison_frame(result: SystemComparison) -> "DataFrame":
    """Make a row for each metric that was compared."""
    return _frame(
        [
            {
                "task": result.task,
                "split": result.split,
                "baseline": one.a.name,
                "candidate": one.b.name,
                "metric": one.metric,
                "baseline_mean": one.a.mean,
                "candidate_mean": one.b.mean,
                "gain": one.gain,
                "gain_low": one.gain_interval[0],
                "gain_high": one.gain_interval[1],
                "p_value": one.p_value,
            }
            for one in result.differences
        ]
    )


def _frame(records: Sequence[Record]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(records)
