"""Refusing to score a run folder as something that its own result says it is not."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dialoglue.leakage.stored_runs import Fingerprint, read_result_part
from dialoglue.predictions.rows import PREDICTIONS_FILE, Predictions
from dialoglue.registry.tasks import Task
from dialoglue.splits import DescribedSetting, Selection, Setting
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json_lines
from dialoglue.support.model_folders import RESULT_FILE
from dialoglue.support.notices import warn
from dialoglue.types import Example


class _Scored(Result):
    scored: Fingerprint


class _Origin(Result):
    task: str
    task_version: int | None = None
    split: str
    limit: int | None
    seed: int = 0
    setting: DescribedSetting
    data: _Scored


class _Headline(Result):
    main_metric: str | None = None


class _Signature(Result):
    matched_to_gold: int | None = None


class Easing(Result):
    """What was forgiven before a run's predictions were stored, and no longer shows in them."""

    normalized: int | None = None
    signature_fields: _Signature = _Signature()


def easing_of(predictions: Predictions) -> Easing:
    if not is_run_folder(predictions):
        return Easing()
    return read_result_part(Path(str(predictions)), Easing)


def main_metric_of(predictions: Predictions) -> str | None:
    """Name the main metric of the run whose folder this is, if it is one."""
    return read_result_part(Path(str(predictions)), _Headline).main_metric if is_run_folder(predictions) else None


def is_run_folder(predictions: Predictions) -> bool:
    return isinstance(predictions, str | os.PathLike) and Path(predictions, RESULT_FILE).is_file()


def check_origin(
    predictions: Predictions,
    asked: Selection | None,
    task: Task,
    gold: Sequence[Example],
    fingerprint: Callable[[], str],
) -> None:
    """Refuse a run folder that was made for another selection.

    Without a selection, only the rows have to be the same.
    """
    if not is_run_folder(predictions):
        return
    origin = read_result_part(Path(str(predictions)), _Origin)
    if origin.setting.episodes:
        raise InputError(
            f"{predictions} is a run of episodes, which cannot be used here. "
            "Show it with `report`, or give `compare` two such runs."
        )
    for key, value in _wanted(asked).items():
        if (own := origin.to_json()[key]) != value:
            raise InputError(
                f"{predictions} was run with the {key} {own}, not {value}. Give the same {key} as in that run."
            )
    if asked and origin.task_version not in (None, asked.task.card.version):
        warn(
            f"{predictions} was run on version {origin.task_version} of {origin.task}, but the signature shown here "
            f"names the current version, {asked.task.card.version}. Quote the signature in the run's {RESULT_FILE} "
            "instead."
        )
    if origin.data.scored.sha256 == fingerprint():
        return
    if not task.is_shipped and origin.data.scored.sha256 == task.fingerprint(_as_in_run(Path(str(predictions)), gold)):
        return
    message = (
        f"{predictions} was run on other rows than these. Give the same `target=`, setting and `seed=`; if only labels "
        f"were corrected since, give the run's {PREDICTIONS_FILE} in place of its folder."
    )
    if not task.is_shipped:
        message += (
            " If the split has changed, as an automatic one can with the file or with an upgrade, run it again, "
            "or score its model on today's rows with `dialoglue evaluate`."
        )
    if origin.limit and origin.seed:
        message += (
            " If the run was made with version 0.1.0, in which each seed drew its own rows for `limit=`, run it again."
        )
    raise InputError(message)


def _as_in_run(folder: Path, gold: Sequence[Example]) -> list[Example]:
    """Give the rows in the order and under the ids of a run's predictions, or none if those are for other texts.

    All the rows of a cross-validation stay the same when some move to another split, which names and orders them.
    """
    if not (folder / PREDICTIONS_FILE).is_file():
        return []
    free: dict[str, dict[str, Example]] = defaultdict(dict)
    for row in gold:
        free[row.text][row.id] = row
    rows = []
    for _, record in read_json_lines(folder / PREDICTIONS_FILE):
        if not isinstance(record, dict) or not (alike := free[str(record.get("text"))]):
            return []
        row_id = str(record.get("id"))
        rows.append(replace(alike.pop(row_id if row_id in alike else next(iter(alike))), id=row_id))
    return rows if len(rows) == len(gold) else []


def _wanted(asked: Selection | None) -> dict[str, Any]:
    if asked is None:
        return {}
    setting = {} if asked.setting == Setting() else {"setting": asked.described_setting.to_json()}
    return {"task": asked.task.name, "split": asked.split, "limit": asked.limit, **setting}
