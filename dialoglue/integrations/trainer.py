"""Our metrics as the `compute_metrics` of a `transformers.Trainer`."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.predictions.dataset import class_names, tags_of, tokenizer_for
from dialoglue.predictions.export import export
from dialoglue.predictions.records import Reading
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import ALL, Selection, Setting, as_setting
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced
from dialoglue.types import Record
from dialoglue.types.spans import OUTSIDE

_IGNORED = -100
"""In transformers, the label of a token that counts for nothing."""


def compute_metrics(
    task: TaskLike, *, setting: Setting | str = "full", seed: int = 0, names: Sequence[str] | None = None
) -> Callable[[Any], dict[str, float]]:
    """Make the function that gives a transformers `Trainer` the metrics of `score`, for labels or for tags.

    It finds the evaluated rows by their gold, so it serves any split. For tags, label one token of each of the
    `tokens` from `to_datasets`, and give the others -100.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        setting: The setting that `to_datasets` was given.
        seed: The seed of the setting's sample.
        names: The labels or tags in the order of their numbers, if that is not the order of `to_datasets`.

    Examples:
        >>> gold = list(dialoglue.to_datasets("demo-intents")["validation"]["label"])
        >>> dialoglue.compute_metrics("demo-intents")((gold, gold))["accuracy"]
        100.0
    """
    return _Metrics(load_task(task), as_setting(setting), seed, names)


class _Metrics:
    def __init__(self, task: Task, setting: Setting, seed: int, names: Sequence[str] | None) -> None:
        self._task, self._setting, self._seed = task, setting, seed
        with silenced():  # `to_datasets` has given these notes.
            self._splits = {split: export(task, split, setting=setting, seed=seed) for split in SPLITS}
        records = [record for rows in self._splits.values() for record in rows]
        self._names = class_names(task, records)
        if not self._names:
            raise InputError(
                f"{task.name} is of the kind {task.kind.name}, which has no labels or tags to number. Use `score`."
            )
        if names is not None:
            self._names = {field: list(map(str, names)) for field in self._names}
        self._tokenize = tokenizer_for(records)

    def __call__(self, evaluated: Any) -> dict[str, float]:
        """Score an `EvalPrediction`. A joint model gives a tuple of logits, in the order of its labels."""
        outputs, targets = (part if isinstance(part, tuple) else (part,) for part in (evaluated[0], evaluated[1]))
        gold: list[Record] = [{} for _ in targets[0]]
        predictions: list[Record] = [{} for _ in targets[0]]
        for output, target in zip(map(np.asarray, outputs), map(np.asarray, targets), strict=False):
            for records, fields in zip((gold, predictions), self._decoded(output, target), strict=True):
                for record, own in zip(records, fields, strict=True):
                    record |= own
        split, rows = self._rows_of(gold)
        for prediction, row in zip(predictions, rows, strict=True):
            prediction["id"] = row["id"]
            if "tags" in prediction:  # The tokens that were cut off are in no span.
                prediction["tags"] += [OUTSIDE] * (len(self._tokenize(row["text"])) - len(prediction["tags"]))
        others = frozenset(row["id"] for row in self._records(split)) - {row["id"] for row in rows}
        # An untrained tagger's tags are mostly malformed, for which a file would be refused.
        reading = Reading(prediction_column=list(gold[0]), is_own="tags" in gold[0])
        with silenced():
            evaluator = Evaluator(Selection(self._task, self._setting, self._seed, split, excluded=others))
            return evaluator.assess(predictions, reading).score.metrics

    def _decoded(self, output: NDArray[Any], target: NDArray[Any]) -> tuple[list[Record], list[Record]]:
        """Give the gold and the predictions by name, from logits or from the classes that those were reduced to."""
        gold: list[Record]
        predictions: list[Record]
        if "labels" in self._names and output.shape == target.shape and _IGNORED not in target:
            gold, predictions = (
                [{"labels": self._named("labels", np.flatnonzero(row > 0))} for row in part]
                for part in (target, output)
            )
            return gold, predictions
        chosen = output.argmax(-1) if output.ndim > target.ndim else output
        if target.ndim > 1:
            kept = target != _IGNORED
            gold, predictions = (
                [{"tags": self._named("tags", row[own])} for row, own in zip(part, kept, strict=True)]
                for part in (target, chosen)
            )
            return gold, predictions
        gold, predictions = ([{"label": name} for name in self._named("label", part)] for part in (target, chosen))
        if output.ndim > target.ndim:
            shifted = output.astype(float) - output.max(-1, keepdims=True)
            for prediction, confidence in zip(predictions, (1 / np.exp(shifted).sum(-1)).tolist(), strict=True):
                prediction["confidence"] = confidence
        return gold, predictions

    def _named(self, field: str, numbers: NDArray[Any]) -> list[str]:
        names = self._names.get(field, [])
        if odd := [number for number in numbers.tolist() if number not in range(len(names))]:
            raise InputError(
                f"{self._task.name} has {len(names)} classes for {field}, and the Trainer gave the number {odd[0]}. "
                "Use the numbers of `to_datasets`, or list your own as `names`."
            )
        return [names[int(number)] for number in numbers.tolist()]

    def _records(self, split: str) -> list[Record]:
        if split not in self._splits:
            with silenced():
                self._splits[split] = export(self._task, split, setting=self._setting, seed=self._seed)
        return self._splits[split]

    def _rows_of(self, gold: Sequence[Record]) -> tuple[str, list[Record]]:
        """Find the rows that have this gold: a whole split in its order, or else any of its rows in any order.

        A Trainer does not say which rows it evaluates, and may group them by length.
        """
        fields = list(gold[0])

        @cache
        def targets(split: str) -> list[Record]:
            if "tags" not in fields:
                return self._records(split)
            return [row | {"tags": tags_of(row, self._tokenize)} for row in self._records(split)]

        whole = [split for split in reversed(SPLITS) if len(self._records(split)) == len(gold)]
        for split in whole:
            if all(
                _key(given, fields) == _key(row, fields, len(given.get("tags", ())))
                for given, row in zip(gold, targets(split), strict=True)
            ):
                return split, self._records(split)
        for split in (*whole, "validation", "test", ALL if self._setting.target is None else "train"):
            free: dict[Hashable, deque[Record]] = defaultdict(deque)
            for row in targets(split):
                free[_key(row, fields)].append(row)
            rows = [alike.popleft() for given in gold if (alike := free[_key(given, fields)])]
            if len(rows) == len(gold):
                return split, rows
        raise InputError(
            f"The Trainer's labels match no split of {self._task.name}. Give `compute_metrics` the same task and "
            "setting as `to_datasets`. For tags, label only the first token of each word, and give the other tokens "
            "-100."
        )


def _key(record: Record, fields: Sequence[str], tokens: int | None = None) -> Hashable:
    """Give what is equal for rows with the same gold, in any scheme of tags and up to so many tokens."""
    parts: list[Hashable] = []
    if "tags" in fields:
        pairs = pairwise([OUTSIDE, *record["tags"][:tokens]])
        parts += [(tag[2:], tag[0] in "BSU" or tag[2:] != before[2:]) for before, tag in pairs]
    if "labels" in fields:
        parts.append(frozenset(record.get("labels", ())))
    if "label" in fields:
        parts.append(record.get("label"))
    return tuple(parts)
