"""A hosted task: the one place that holds its labels, and decides what is told of a score."""

import json
from collections.abc import Mapping, Sequence

from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.metrics.measures import Share
from dialoglue.registry.tasks import Task
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.server.hosting.blind_rows import BlindRows
from dialoglue.server.hosting.store import PublicScore
from dialoglue.splits import Selection
from dialoglue.support.errors import counted
from dialoglue.support.files import digest
from dialoglue.support.notices import silenced, warn
from dialoglue.support.version import VERSION
from dialoglue.types import Record

_DECIMALS = 2
_SCORING_RULES = 2
"""Raise it when a metric comes to give another value under its name, so that stored submissions are scored again."""


class PrivateTask:
    def __init__(self, task: Task, split: str, secret: bytes, largest_upload: int) -> None:
        """A task that cannot be scored fails here, and all that scoring loads is loaded before any thread needs it."""
        self.task, self._evaluator = task, Evaluator(Selection(task, split=split))
        self.rows = BlindRows(task, self._evaluator.gold, secret, largest_upload)
        self.download = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows.records).encode()
        official = [task.card.official.metric] if task.card.official else []
        self._shown = dict.fromkeys([task.main_metric, *task.card.metrics, *official, *task.kind.also_compared])
        trial = self._score(self._evaluator.trivial_predictions(self.rows.schema))
        rules = [list(trial.metrics), _SCORING_RULES, VERSION]
        self.scoring = digest([self._evaluator.fingerprint, task.schema.to_json(), rules])
        if official and official[0] not in trial.metrics:
            warn(f"{task.name} has no {official[0]}, which needs BERT's vocabulary, so its suites have no average.")
        self._warn_of_exposure()

    def score(self, records: Mapping[str, Record]) -> PublicScore:
        try:
            return self._score([records[row.id] for row in self._evaluator.gold])
        except ValueError as error:  # An InputError would reach the team, and this one has seen the labels.
            raise RuntimeError(f"An upload for {self.task.name} was read, but could not be scored.") from error

    def _score(self, records: Sequence[Record]) -> PublicScore:
        """A count of right rows is exact. The last digits of any other figure could spell out many labels at once."""
        with silenced():
            score, _, comparison = self._evaluator.assess(records)

        def told(value: float, metric: str) -> float:
            measure = comparison.measures.get(metric)
            return value if isinstance(measure, Share) and measure.is_binomial else round(value, _DECIMALS)

        low, high = (told(limit, score.main_metric) for limit in score.interval)
        metrics = {name: told(score.metrics[name], name) for name in self._shown if name in score.metrics}
        return PublicScore(metrics=metrics, interval=(low, high))

    def _warn_of_exposure(self) -> None:
        name, gold = self.task.name, self._evaluator.gold
        if self.task.is_shipped:
            warn(f"The labels of {name} are published, so any team can look them up.")
        elif len(gold) < FEWEST_TRUSTED:
            warn(f"{name} has only {counted(len(gold), 'row')} to score, so a few scores reveal much of its labels.")
