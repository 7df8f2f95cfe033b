"""Work out the stored results' intervals again from their predictions, after a change of method.

python -m benchmarks restate_intervals [TASK...] needs the tasks' data. With DIALOGLUE_GLUE, it reads GLUE's from there.
"""

import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import dialoglue
from benchmarks.results.stored import predictions_of, result_files, setting_of
from dialoglue.metrics.intervals import confidence_interval
from dialoglue.metrics.measures import Share
from dialoglue.predictions.records import OWN
from dialoglue.runs.result import RunResult
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.support.files import read_json, write_json


@cache
def _task(name: str) -> dialoglue.Task:
    task = dialoglue.load_task(name)
    for suite in ("glue", "superglue") if (unpacked := os.environ.get("DIALOGLUE_GLUE", "")) else ():
        if name in dialoglue.describe(suite)["tasks"]:
            task.loader = replace(task.loader, downloaded_to=Path(unpacked, suite))
    return task


def restate(path: Path) -> None:
    """Work out a result's interval again. A control has no stored predictions, so only its score can decide its own."""
    result, stored = RunResult.read(path), read_json(path)
    evaluator = Evaluator(Selection(_task(result.task), setting_of(result), result.seed, result.split))
    records = evaluator.read(predictions_of(path, evaluator.gold), OWN).records
    measure = evaluator.compare(records).measures[result.main_metric]
    if evaluator.fingerprint != result.data["scored"].sha256 or not np.isclose(measure.value, result.value):
        raise ValueError(f"{path} is not what its predictions score on today's rows.")
    stored["interval"] = confidence_interval(measure)
    if result.target_only and isinstance(measure, Share) and measure.is_binomial:
        right = round(result.target_only.metrics[result.main_metric] * result.rows / 100)
        stored["target_only"]["interval"] = confidence_interval(Share(np.arange(result.rows) < right))
    write_json(path, stored)


if __name__ == "__main__":
    for file in result_files():
        if file.parent.name in sys.argv[1:] or not sys.argv[1:]:
            restate(file)
