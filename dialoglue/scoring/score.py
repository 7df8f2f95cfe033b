"""Scoring one set of predictions."""

from dialoglue.errors import InputError, counted
from dialoglue.examples import Record
from dialoglue.notices import collect_warnings, inform, warn
from dialoglue.registry.tasks import TaskLike, load_task
from dialoglue.scoring.interval import bootstrap_interval
from dialoglue.scoring.normalise import Normaliser
from dialoglue.scoring.official import official_metrics
from dialoglue.scoring.predictions import Predictions, align, check_origin
from dialoglue.settings import UNLABELLED, Setting, as_setting, describe_setting, select
from dialoglue.version import VERSION


def score(
    task: TaskLike,
    predictions: Predictions,
    *,
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    allow_missing: bool = False,
    normalize: bool = False,
) -> Record:
    """Score records, a JSON Lines file or a run folder. Returns what `dialoglue score --json` prints."""
    task, setting = load_task(task), as_setting(setting)
    if split == UNLABELLED:
        raise InputError("The unlabelled rows have no answers to score against. Choose another --split.")
    gold = select(task, split, setting, seed, limit)
    claimed = {} if setting == Setting() else {"setting": describe_setting(setting, task)}
    check_origin(predictions, {"task": task.name, "split": split, "limit": limit, **claimed})
    with collect_warnings() as warnings:
        answers = align(task, gold, predictions, allow_missing=allow_missing)
        missing, changes = answers.count(None), None
        if normalize:
            normaliser = Normaliser(gold, task.schema, task.kind.schema(gold))
            answers, changes = normaliser.apply(answers), normaliser.changes
            inform(f"--normalize changed {counted(changes, 'value')}.")
        comparison = task.kind.compare(gold, answers, task.schema)
        for message in comparison.warnings:
            warn(message)
        official = official_metrics(task, gold, answers)
    main = task.kind.main_metric
    signature = {
        "task": task.name,
        "v": task.card.version,
        "copy": task.own_copy and task.own_copy["sha256"][:8],
        "split": split,
        "data": task.fingerprint(gold)[:8],
        "limit": limit,
        "setting": None if setting == Setting() else setting,
        "sample": seed if limit is not None or setting.is_sampled else None,
        "missing": missing or None,
        "normalize": "yes" if normalize else None,
        "dialoglue": VERSION,
    }
    return {
        "task": task.name,
        "split": split,
        "rows": len(gold),
        "main_metric": main,
        "metrics": {main: comparison.metrics[main]} | official | comparison.metrics,
        "interval": list(bootstrap_interval(comparison)),
        "floor": comparison.floor,
        "missing": missing,
        "normalized": changes,
        "signature": "|".join(f"{key}:{value}" for key, value in signature.items() if value is not None),
        "tables": comparison.tables,
        "warnings": warnings,
    }
