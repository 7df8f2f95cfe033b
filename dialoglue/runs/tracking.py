"""Logging a finished run's settings, curves and scores to experiment trackers."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dialoglue.runs.result import RunResult
from dialoglue.support import processes
from dialoglue.support.errors import InputError, unknown
from dialoglue.support.notices import inform, warn
from dialoglue.support.requirements import install_command
from dialoglue.types import Record

PROJECT = "dialoglue"


def _tensorboard(name: str, out: Path) -> Any:
    from accelerate.tracking import TensorBoardTracker

    return TensorBoardTracker(name, out / "tensorboard")


def _mlflow(name: str, out: Path) -> Any:
    from accelerate.tracking import MLflowTracker

    return MLflowTracker(PROJECT, run_name=name)


def _wandb(name: str, out: Path) -> Any:
    from accelerate.tracking import WandBTracker

    return WandBTracker(os.environ.get("WANDB_PROJECT", PROJECT), name=name, dir=out)


_TRACKERS: dict[str, Callable[[str, Path], Any]] = {"tensorboard": _tensorboard, "mlflow": _mlflow, "wandb": _wandb}
"""Each has the name of its package."""


def check_trackers(names: Sequence[str]) -> None:
    for name in names:
        if name not in _TRACKERS:
            raise unknown("tracker", name, _TRACKERS)
        # A folder of logs with the package's name would pass for a namespace package.
        if (spec := find_spec(name)) is None or spec.origin is None:
            raise InputError(
                f"`track={name!r}` needs {name}, which is not installed. Run:\n  {install_command([name])}"
            )


@processes.main_only
def log_run(result: RunResult, trackers: Sequence[str], out: Path) -> None:
    """Log the run to each tracker once, however often its command is repeated."""
    for name in trackers:
        if (note := result.folder / f".logged-to-{name}").exists():
            continue
        try:
            with redirect_stdout(sys.stderr):
                _log(_TRACKERS[name](result.folder.relative_to(out).as_posix(), out), result)
        except Exception as error:  # A tracker's server may be down, which must not stop the runs that follow.
            warn(f"{result.dir} is not logged to {name} ({error}). Repeat the command to try again.")
        else:
            note.touch()
            inform(f"Logged {result.dir} to {name}.")


def _log(tracker: Any, result: RunResult) -> None:
    processes.accelerator()  # Its trackers need its state.
    tracker.start()
    try:
        tracker.store_init_configuration(_settings(result))
        step = 0
        for point in result.curve:
            step = point.epoch if point.step is None else point.step
            curves = {"epoch": point.epoch, "loss": point.loss, f"validation_{result.main_metric}": point.validation}
            tracker.log({f"training/{key}": value for key, value in curves.items() if value is not None}, step=step)
        tracker.log(_scores(result), step=step)
    finally:
        tracker.finish()


def _settings(result: RunResult) -> Record:
    """Flatten the run's settings into the types that every tracker takes."""
    values = {key: getattr(result, key) for key in ("task", "model", "split", "seed", "limit")}
    values |= {f"setting.{key}": value for key, value in result.setting}
    values |= {f"options.{key}": value for key, value in result.recipe.options.items()}
    values |= {"signature": str(result.signature)}
    given = {key: value for key, value in values.items() if value is not None}
    return {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in given.items()}


def _scores(result: RunResult) -> Record:
    low, high = result.interval
    scores = result.metrics | {"interval_low": low, "interval_high": high}
    if result.target_only:
        scores[f"target_only_{result.main_metric}"] = result.target_only.metrics[result.main_metric]
    return {f"{result.split}/{name}": value for name, value in scores.items()}
