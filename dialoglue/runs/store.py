"""The files of a run folder. It is finished once it has a result.json, which is written last."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dialoglue.examples import Example, Record
from dialoglue.kinds.base import Kind
from dialoglue.leakage.encoders import name_run
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.saved import MODEL_FOLDER
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.documents import validate
from dialoglue.registry.tasks import Task
from dialoglue.runs.result import RunResult
from dialoglue.scoring.analysis import Analysis
from dialoglue.scoring.origin import RESULT_FILE
from dialoglue.scoring.predictions import PREDICTIONS_FILE
from dialoglue.settings.sampling import about_so_many
from dialoglue.support import processes
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import read_json, read_json_lines, write_json, write_json_lines
from dialoglue.support.notices import inform, warn

SCRATCH_FOLDER = "unfinished"
TARGET_ONLY_FILE = "target-only.jsonl"
TEST_PREDICTIONS_FILE = "test-predictions.jsonl"
ANALYSIS_FILE = "analysis.json"
VALIDATION_FILE = "validation-rows.jsonl.gz"
_MOST_ROWS_KEPT = 3_000


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / SCRATCH_FOLDER

    def result(self) -> RunResult | None:
        """None if the run is yet to be done."""
        return processes.from_main(self._result)

    def _result(self) -> RunResult | None:
        try:
            return RunResult.read(self.path / RESULT_FILE) if (self.path / RESULT_FILE).exists() else None
        except InputError as error:
            inform(f"{str(error).rstrip('.')}. So that run counts as unfinished.")
            return None

    def analysis(self) -> Analysis | None:
        """None, with a warning, if it is damaged."""
        path = self.path / ANALYSIS_FILE
        try:
            return validate(Analysis, read_json(path), f"{path} is damaged") if path.exists() else None
        except InputError as error:
            warn(f"{str(error).rstrip('.')}. That run's errors are left out.")
            return None

    @processes.main_only
    def begin(self) -> None:
        for leftover in (self.path / MODEL_FOLDER, self.scratch / MODEL_FOLDER):
            shutil.rmtree(leftover, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def has_model(self) -> bool:
        return processes.from_main((self.path / MODEL_FOLDER).exists)

    @processes.main_only
    def store_predictions(self, predictions: Sequence[Record], name: str = PREDICTIONS_FILE) -> None:
        write_json_lines(self.path / name, predictions)

    @processes.main_only
    def store_analysis(self, analysis: Analysis) -> None:
        write_json(self.path / ANALYSIS_FILE, analysis.to_json())

    @processes.main_only
    def store_model(self, model: TrainedModel, *, same_as: Path | None = None) -> None:
        """`same_as` is another run folder that has this model."""
        if same_as is None:
            model.save(self.scratch / MODEL_FOLDER)
            name_run(self.scratch / MODEL_FOLDER / ENCODER_FOLDER, "/".join(self.path.parts[-3:]))
        else:
            shutil.copytree(same_as / MODEL_FOLDER, self.scratch / MODEL_FOLDER, copy_function=_share)
        (self.scratch / MODEL_FOLDER).rename(self.path / MODEL_FOLDER)

    @processes.main_only
    def store_validation_rows(self, task: Task, rows: Sequence[Example]) -> None:
        """`package` checks itself on them, wherever the task's files are by then."""
        write_json_lines(self.path / VALIDATION_FILE, map(task.kind.write, rows_to_keep(task, rows)))

    def validation_rows(self, kind: Kind) -> list[Example] | None:
        if not (path := self.path / VALIDATION_FILE).exists():
            return None
        rows = []
        for where, record in read_json_lines(path):
            with located(where):
                rows.append(kind.read(record))
        return rows

    @processes.main_only
    def finish(self, result: RunResult) -> None:
        result.write(self.path / RESULT_FILE)
        self.tidy()

    @processes.main_only
    def tidy(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)


def rows_to_keep(task: Task, rows: Sequence[Example]) -> list[Example]:
    return about_so_many(task.kind, rows, _MOST_ROWS_KEPT)


def _share(source: str, destination: str) -> None:
    """An encoder's weights take their room on the disk once, where the file system has hard links."""
    if Path(source).parent.name == ENCODER_FOLDER and Path(source).name.startswith("model"):
        with suppress(OSError):
            return os.link(source, destination)
    shutil.copy(source, destination)
    return None


def finished_runs(root: Path, *, skip_damaged: bool = False) -> list[RunResult]:
    """The result of each run under a folder."""
    results = []
    for path in sorted(root.rglob(RESULT_FILE)):
        try:
            results.append(RunResult.read(path))
        except InputError as error:
            if not skip_damaged:
                raise
            warn(f"{str(error).rstrip('.')}. That run is left out.")
    return results
