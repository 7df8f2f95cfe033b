"""Gathering the runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dialoglue.data.datasets.split_rules import REGIMES
from dialoglue.metrics.frames import BY_TURN
from dialoglue.registry.tasks import TASK_PACKAGE
from dialoglue.runs.folder import finished_runs
from dialoglue.runs.job import LOGS
from dialoglue.runs.result import RunResult
from dialoglue.scoring.score import METRICS_VERSION
from dialoglue.support.documents import read_toml, shipped
from dialoglue.support.errors import InputError
from dialoglue.support.files import StrPath, digest
from dialoglue.support.model_folders import RESULT_FILE

Group = list[RunResult]


class DataDigests(NamedTuple):
    """The rows that were scored, and those that training drew on. Samples of one pool differ by seed on purpose."""

    data: str
    train: str | None
    validation: str | None
    source: str | None


def mean_metrics(group: Group) -> dict[str, float]:
    """Average each metric that all the runs have."""
    shared = [name for name in group[0].metrics if all(name in run.metrics for run in group)]
    return {name: fmean(run.metrics[name] for run in group) for name in shared}


def notes_of(group: Group) -> list[str]:
    """The folds of one sweep may each have their own changes."""
    caveats = (part for run in group for part in run.signature.caveats())
    changes = (change for run in group for change in run.changes)
    return list(
        dict.fromkeys([*_other_version(group[0]), *earlier_metrics(group), *caveats, *_some_folds(group), *changes])
    )


def _other_version(run: RunResult) -> list[str]:
    """Its task had other rows or descriptions than it has today."""
    is_other = run.registered and _todays_version(run.task) not in (None, run.task_version)
    return [f"v:{run.task_version}"] * is_other


def earlier_metrics(group: Group) -> list[str]:
    """Note runs whose stored scores may have let predictions go free that today's metrics charge for.

    A positive label's F1 and a plain state's did so only with missing or faulty predictions, which were warned of.
    """
    first = group[0]
    if not _has_earlier_metrics(first):
        return []
    had_faults = any(run.missing or run.warnings for run in group)
    if had_faults or "micro_f1" in first.metrics or BY_TURN in first.metrics:
        return [f"metrics:{first.metrics_version}"]
    return []


def _has_earlier_metrics(run: RunResult) -> bool:
    is_built_in = run.registered and _todays_version(run.task) is not None
    if is_built_in or run.metrics_version == METRICS_VERSION or run.leads_with_intents:
        return False
    return any(name in run.metrics for name in ("f1", "micro_f1", "slot_f1", BY_TURN))


@cache
def _todays_version(task: str) -> int | None:
    path = shipped(TASK_PACKAGE).get(task)
    return read_toml(path).get("version", 1) if path else None


def _some_folds(group: Group) -> list[str]:
    """A mean over some folds is on other rows than one over all. `folds:` is the count of a cross-validation."""
    folds = [str(run.signature.fold) for run in group if run.signature.fold is not None]
    return [f"fold:{'+'.join(folds)}"] if folds and len(folds) < REGIMES[group[0].setting.name].runs else []


def data_of(result: RunResult) -> DataDigests:
    data = {name: part.sha256 for name, part in result.data.items()}
    sources = [stage.data["train"].sha256 for stage in (result.outside_stage, result.source_stage) if stage]
    source = digest(sources) if len(sources) > 1 else next(iter(sources), None)
    if "fold_pool" in data:  # Each setting tests on its own share of the pool, and each seed on its own rows.
        return DataDigests(digest([data["fold_pool"], result.setting.name]), None, None, source)
    is_sample = "validation_pool" in data and result.split == "validation" and result.limit is None
    return DataDigests(
        data["validation_pool"] if is_sample else data["scored"],
        data.get("train_pool") or data.get("train"),
        data.get("validation_pool") or data.get("validation"),
        source,
    )


def groups_under(folders: Iterable[StrPath], *, skip_damaged: bool = False) -> list[Group]:
    """A seed counts once in a group. If it recurs with another score, that starts another group."""
    groups: dict[tuple[str, int], dict[int, RunResult]] = defaultdict(dict)
    for folder in map(Path, folders):
        if not (results := finished_runs(folder, skip_damaged=skip_damaged)):
            if skip_damaged and any(folder.rglob(RESULT_FILE)):
                continue
            raise InputError(f"{folder} holds no finished run. Give the `out=` folder of `run`.")
        for result in results:
            system = result.model, result.recipe_key, result.encoder_revision
            logs = result.data[LOGS].sha256 if LOGS in result.data else None
            # At zero shots, a schema's wording is all that a model learns of the target.
            wording = result.task_version, result.schema_digest if result.setting.shots == 0 else None
            rules = result.split, result.setting.to_json(), result.main_metric, _has_earlier_metrics(result)
            alike = result.task, rules, system, logs, wording
            key, variant = digest([alike, result.signature.caveats(without=["missing", "leaked"]), data_of(result)]), 0
            while groups[key, variant].setdefault(result.seed, result).metrics != result.metrics:
                variant += 1
    if not groups:
        raise InputError("No result can be read. Repeat the commands that made them.")
    return [[group[seed] for seed in sorted(group)] for group in groups.values()]
