"""A run's folder: its name, its lock and its files. It is finished once it has a result.json, which is written last."""

import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from zipfile import BadZipFile

from filelock import FileLock, Timeout

from dialoglue import migrations
from dialoglue.kinds.base import Kind
from dialoglue.leakage.encoders import name_run
from dialoglue.metrics.stored import StoredMeasure, read_measure, write_measure
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.saved import MODEL_FOLDER
from dialoglue.models.trained import TrainedModel
from dialoglue.predictions.rows import PREDICTIONS_FILE
from dialoglue.registry.destinations import check_folder
from dialoglue.registry.tasks import Task
from dialoglue.runs.job import Job
from dialoglue.runs.result import Identity, RunResult, UnscoredRun
from dialoglue.scoring.analysis import Analysis
from dialoglue.scoring.evaluator import Assessment
from dialoglue.splits import UNLABELLED, Setting, Stage
from dialoglue.splits.sampling import about_so_many
from dialoglue.splits.setting import without_in_words
from dialoglue.support import processes
from dialoglue.support.documents import validate
from dialoglue.support.errors import InputError, located
from dialoglue.support.files import atomic, read_json, read_json_lines, remove_abandoned, write_json, write_json_lines
from dialoglue.support.model_folders import KEY_FILE, RESULT_FILE, UNSCORED_FILE
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record

SCRATCH_FOLDER = "unfinished"
TARGET_ONLY_FILE = "target-only.jsonl"
TEST_PREDICTIONS_FILE = "test-predictions.jsonl"
ANALYSIS_FILE = "analysis.json"
MEASURE_FILE = "measure.npz"
TARGET_ONLY_MEASURE_FILE = "target-only-measure.npz"
VALIDATION_FILE = "validation-rows.jsonl.gz"
_MOST_ROWS_KEPT = 3_000
_FRESH = re.compile(r"-fresh-(\d+)$")
"""The end of the name of a folder that `fresh=True` made, beside that of the same run."""


class RunFolder:
    """The files of one run. Of several processes that train together, only the main one writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / SCRATCH_FOLDER

    def result(self) -> RunResult | None:
        """Read the result, or give None if the run is yet to be done."""
        return processes.from_main(self._result)

    def _result(self) -> RunResult | None:
        try:
            return RunResult.read(self.path / RESULT_FILE) if (self.path / RESULT_FILE).exists() else None
        except InputError as error:
            inform(f"{str(error).rstrip('.')}. That run counts as unfinished.")
            return None

    def unscored(self) -> UnscoredRun | None:
        """Read what a run without a score has in place of a result, or give None if it is yet to be done."""
        return processes.from_main(self._unscored)

    def _unscored(self) -> UnscoredRun | None:
        with suppress(InputError):  # It is missing or damaged, and costs little to make again.
            run = validate(UnscoredRun, read_json(self.path / UNSCORED_FILE), UNSCORED_FILE)
            return run if (self.path / MODEL_FOLDER).exists() else None
        return None

    def analysis(self) -> Analysis | None:
        """Read the analysis of errors, or warn and give None if it is damaged."""
        if not (path := self.path / ANALYSIS_FILE).exists():
            return None
        try:
            return validate(Analysis, migrations.analysis(read_json(path)), f"{path} is damaged")
        except InputError as error:
            warn(f"{str(error).rstrip('.')}. That run's errors are left out.")
            return None

    def measure(self, name: str = MEASURE_FILE) -> StoredMeasure | None:
        """Read the main metric's statistics, or warn and give None if they are damaged."""
        path = self.path / name
        try:
            return read_measure(path) if path.exists() else None
        except (OSError, EOFError, ValueError, LookupError, BadZipFile, zlib.error):
            warn(f"{path} is damaged, so that run has no paired test.")
            return None

    @processes.main_only
    def begin(self) -> None:
        """Clear away any model of an earlier attempt, and keep its checkpoints."""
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
    def store_measure(self, assessment: Assessment, name: str = MEASURE_FILE) -> None:
        with atomic(self.path / name) as partial:
            write_measure(assessment.comparison.measures[assessment.score.main_metric], partial)

    @processes.main_only
    def store_model(self, model: TrainedModel, *, same_as: Path | None = None) -> None:
        """Save the model, or copy it from `same_as`, another run folder that has it."""
        if same_as is None:
            model.save(self.scratch / MODEL_FOLDER)
            name_run(self.scratch / MODEL_FOLDER / ENCODER_FOLDER, "/".join(self.path.parts[-3:]))
        else:
            shutil.copytree(same_as / MODEL_FOLDER, self.scratch / MODEL_FOLDER, copy_function=_share)
        (self.scratch / MODEL_FOLDER).rename(self.path / MODEL_FOLDER)

    @processes.main_only
    def store_validation_rows(self, task: Task, rows: Sequence[Example]) -> None:
        """Store some validation rows, on which `package` checks itself wherever the task's files are by then."""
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
    def finish_unscored(self, run: UnscoredRun) -> None:
        write_json(self.path / UNSCORED_FILE, run.to_json())
        self.tidy()

    @processes.main_only
    def tidy(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)


def rows_to_keep(task: Task, rows: Sequence[Example]) -> list[Example]:
    return about_so_many(task.kind, rows, _MOST_ROWS_KEPT)


def _share(source: str, destination: str) -> None:
    """Copy a file, but link an encoder's weights where the file system can, so that they take their room once."""
    if Path(source).parent.name == ENCODER_FOLDER and Path(source).name.startswith("model"):
        with suppress(OSError):
            return os.link(source, destination)
    shutil.copy(source, destination)
    return None


def finished_runs(root: Path, *, skip_damaged: bool = False) -> list[RunResult]:
    """Read the result of each run under a folder. Of a run that `fresh=True` has repeated, only the latest counts."""
    results, paths = [], sorted(root.rglob(RESULT_FILE))
    repeats = [path.parent for path in paths if _attempt(path.parent)]
    for path in paths:
        if any(_repeats(repeat, path.parent) for repeat in repeats):
            continue
        try:
            results.append(RunResult.read(path))
        except InputError as error:
            if not skip_damaged:
                raise
            warn(f"{str(error).rstrip('.')}. That run is left out.")
    return results


def _repeats(later: Path, earlier: Path) -> bool:
    if later.parent != earlier.parent or _attempt(later) <= _attempt(earlier) or not (later / KEY_FILE).is_file():
        return False
    return _is_for(earlier, (later / KEY_FILE).read_text())


def _attempt(folder: Path) -> int:
    """Count how often `fresh=True` had repeated a run when it made this folder."""
    return int(match[1]) if (match := _FRESH.search(folder.name)) else 0


def lock_job_folder(
    out: Path, job: Job, identity: Identity, *, fresh: bool = False
) -> AbstractContextManager[RunFolder]:
    return lock_run_folder(out, job.task.name, _name_parts(job), job.selection.seed, identity.key, fresh=fresh)


def usual_folder(out: Path, job: Job) -> Path:
    """Name the folder that the job gets unless another run had that name first."""
    return _parent(out, job.task.name, _name_parts(job)) / f"seed-{job.selection.seed}"


def find_folder(out: Path, job: Job, identity: Identity) -> RunFolder | None:
    """Find the folder that some process has taken for the job, without waiting for its lock."""
    path = processes.from_main(lambda: _known_folder(usual_folder(out, job), identity.key))
    return None if path is None else RunFolder(path)


def lock_source_folder(
    out: Path, job: Job, stage: Stage, key: str, *, is_other_task: bool, fresh: bool
) -> AbstractContextManager[RunFolder]:
    """Lock the folder of a source model.

    Another task's model lies under that task's name, where every task that starts from it finds it.
    """
    setting = job.selection.setting
    if is_other_task:
        origin = without_in_words(stage.without)
    elif job.task.card.transfer.targets or job.selection.protocol.keeps_labels:  # No target is another's source.
        other_task = Setting(source=setting.source).origin
        origin = [other_task, setting.name] if other_task else [setting.name]
    else:
        origin = [setting.origin]
    parts = [job.recipe.name, *origin]
    if stage.unlabelled:
        parts.append(UNLABELLED)
    return lock_run_folder(out, stage.task or job.task.name, [*parts, "source"], stage.seed, key, fresh=fresh)


@contextmanager
def lock_run_folder(
    out: Path, task: str, name_parts: Sequence[str], seed: int, key: str, *, fresh: bool = False
) -> Iterator[RunFolder]:
    """Lock the folder of the work with this key against other jobs' processes. A `fresh` one is empty."""
    parent = _parent(out, task, name_parts)
    check_folder(out, "out")
    with _held(parent, key, lambda: _folder_for(parent / f"seed-{seed}", key, fresh=fresh)) as path:
        folder = RunFolder(path)
        yield folder
        if (path / RESULT_FILE).exists():  # An earlier process may have been killed between finishing and tidying.
            folder.tidy()


@contextmanager
def lock_named_folder(folder: Path, key: str) -> Iterator[None]:
    """Lock the folder that the user named, and refuse it if other work is in it."""

    def take() -> Path:
        return folder if _is_for(folder, key) else _taken(folder, key)

    check_folder(folder, "out")
    with _held(folder.resolve().parent, key, take):
        yield


@contextmanager
def _held(parent: Path, key: str, take: Callable[[], Path]) -> Iterator[Path]:
    """Let the main process lock and take the folder, and tell the others its path."""
    with _locked(parent, key, take) if processes.is_main() else nullcontext(parent) as path:
        yield processes.from_main(lambda: path)


@contextmanager
def _locked(parent: Path, key: str, take: Callable[[], Path]) -> Iterator[Path]:
    """Lock the work with this key for as long as it lasts, and the parent while `take` names its folder."""
    parent.mkdir(parents=True, exist_ok=True)
    # Locking the job before naming its folder means that whoever waits here finds the folder as it was left.
    working, naming = FileLock(parent / f".{key[:16]}.lock"), FileLock(parent / ".lock")
    try:
        working.acquire(blocking=False)
    except Timeout:
        inform(f"Waiting for another process that is doing the same run in {parent}.")
        working.acquire()
    try:
        with naming:
            path = take()
        try:
            yield path
        finally:
            with naming:
                if _files_in(path) == [KEY_FILE]:  # A run that left nothing frees its name.
                    shutil.rmtree(path)
    finally:
        working.release()


def _folder_for(plain: Path, key: str, *, fresh: bool) -> Path:
    """Take the plain name, or a suffixed one if a different run has that already: no run overwrites another."""
    if known := _known_folder(plain, key):
        if not fresh:
            return known
        path = known.with_name(f"{_FRESH.sub('', known.name)}-fresh-{_attempt(known) + 1}")
        inform(f"{known} stays as it is, and this run goes to {path}.")
        return _taken(path, key)
    suffixed = _suffixed(plain, key)
    if not _files_in(plain):
        return _taken(plain, key)
    inform(f"{plain.parent} holds runs with other options, data or versions, so a new run's folder gets a suffix.")
    return _taken(suffixed, key)


def _known_folder(plain: Path, key: str) -> Path | None:
    """Find the latest folder of the work with this key."""
    candidates = [_suffixed(plain, key), plain, *plain.parent.glob(f"{plain.name}-*fresh-*")]
    return max((path for path in candidates if _is_for(path, key)), key=_attempt, default=None)


def _suffixed(plain: Path, key: str) -> Path:
    return plain.with_name(f"{plain.name}-{key[:8]}")


def _name_parts(job: Job) -> list[str]:
    """List the parts of the name of the folder that holds the job's seeds."""
    selection = job.selection
    parts = [job.recipe.name, str(job.selection.setting)]
    if job.stage.unlabelled:
        parts.append(UNLABELLED)
    if selection.folds:
        parts.append(f"folds-{selection.folds}")
    elif selection.split != "test" and not job.predicts_test:
        parts.append(selection.split)
    if job.refit:
        parts.append("refit")
    if job.group:
        parts.append("multitask")
    return parts


def _parent(out: Path, task: str, name_parts: Sequence[str]) -> Path:
    return out / _safe(task) / _safe("-".join(name_parts))


def _is_for(path: Path, key: str) -> bool:
    return (path / KEY_FILE).is_file() and (path / KEY_FILE).read_text() == key


def _taken(path: Path, key: str) -> Path:
    """Mark an empty folder with the key of its work."""
    if _files_in(path):
        other = "work with other options, data or versions" if (path / KEY_FILE).exists() else "something else"
        raise InputError(f"{path} holds {other}. Move it, or choose another `out=`.")
    with atomic(path / KEY_FILE) as partial:
        partial.write_text(key)
    return path


def _files_in(path: Path) -> list[str]:
    remove_abandoned(path)
    return [file.name for file in path.rglob("*") if file.is_file()]


def _safe(name: str) -> str:
    return re.sub(r"[^\w.@-]+", "_", name)
