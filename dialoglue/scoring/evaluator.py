"""The rows of one selection, and the rules by which predictions for them are scored."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dialoglue.kinds.base import Comparison
from dialoglue.kinds.call_targets import with_call_counts
from dialoglue.kinds.slots import INTENT_METRIC
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.leakage.stored_runs import history_of_run, left_out_by_run
from dialoglue.metrics.intervals import confidence_interval, interval_of_mean
from dialoglue.metrics.label_counts import LabelCounts
from dialoglue.metrics.measures import Measure
from dialoglue.predictions.origin import check_origin, main_metric_of
from dialoglue.predictions.records import OWN, Reading, ReadPredictions, SeenInTraining, read_predictions
from dialoglue.predictions.rows import OtherPerturbation, Predictions
from dialoglue.scoring.official.entries import official_metrics
from dialoglue.scoring.score import METRICS_VERSION, Score, Signature
from dialoglue.splits import ALL, TARGET_VALIDATION, UNLABELLED, Selection, Setting
from dialoglue.splits.history import History
from dialoglue.splits.names import INNER_ADVICE, OUTSIDE_SPLITS
from dialoglue.splits.perturbations.rows import versioned
from dialoglue.support.errors import InputError
from dialoglue.support.garbage import collector_paused
from dialoglue.support.notices import collect_warnings, inform, silenced, warn
from dialoglue.support.version import VERSION
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import Service


class Assessment(NamedTuple):
    score: Score
    predictions: list[Record | None]
    """One for each gold row."""
    comparison: Comparison


class Evaluator:
    def __init__(self, selection: Selection, *, intents_only: bool = False) -> None:
        """Find the rows, schema and main metric.

        With `intents_only`, a joint task leads with the metric of its intents, since that of its spans is 0.
        """
        task, split, setting, transfer = selection.task, selection.split, selection.setting, selection.transfer
        if split == UNLABELLED:
            raise InputError("The unlabelled rows have no labels to score against. Choose another `split=`.")
        if task.card.hides(split):
            instead = TARGET_VALIDATION if setting.is_transfer else "validation"
            raise InputError(
                f"The test labels of {task.name} are hidden. Score with `split={instead!r}`. For the leaderboard, "
                "`run` predicts the test rows with any model, and a submission is written from those runs."
            )
        self.selection, self.task, self.gold = selection, task, scored_rows(selection)
        if split == "validation" and setting.is_folded:
            raise InputError(f"The setting {setting} has no validation rows. {INNER_ADVICE}")
        if not self.gold and not task.has_training_rows and not task.card.diagnostic:
            raise InputError(
                f"{task.name} has no {split} rows to score. Put a file of such rows in a folder with its schema, and "
                "give that folder."
            )
        if not self.gold and split in task.origin.held_out and setting == Setting():
            raise InputError(
                f"{task.name} has too few rows to hold any out as a {split} split. "
                f"To score all of its rows, give `split={ALL!r}`."
            )
        if not self.gold:
            raise InputError(f"The {split} split of {task.name} has no rows under the setting {setting}.")
        self.schema, self.main_metric, self._transfer = task.schema, task.main_metric, transfer
        if transfer is not None:
            self.schema, self.main_metric = transfer.target_schema, transfer.main_metric
            if selection.is_in_source:
                self.schema, self._transfer = transfer.source_schema, None
            if split in OUTSIDE_SPLITS and transfer.outside:
                self.schema = transfer.outside.schema
        kind = task.kind
        if self.schema.is_user_task and setting.target is None:  # A mean over targets needs one metric for all.
            self.main_metric = _telling_metric(self.main_metric, self.gold, self.schema)
        if intents_only and kind.name == "slots" and any(row.target.label for row in self.gold):
            self.main_metric = INTENT_METRIC

    @cached_property
    def fingerprint(self) -> str:
        return self.task.fingerprint(self.gold)

    def seen_or_unseen_services(self) -> dict[str, Service]:
        """List the scored services that the schema calls seen or unseen, but for those that a rewording has renamed."""
        rows = (row for row in self.gold if "wording" not in row.context)
        scored = {name for row in rows for name in row.context.get("services", ())}
        return {name: one for name, one in self.schema.services.items() if name in scored and one.is_seen is not None}

    def count_seen_services(self, history: History | None) -> None:
        """Let a service of a user's task be seen just if the model has trained on it. A benchmark says which are."""
        if history is None or not self.schema.is_user_task or not self.schema.services:
            return
        trained = {domain for stage in history for domain in stage.domains}
        services = dict(self.schema.services)
        for name, service in self.seen_or_unseen_services().items():
            services[name] = replace(service, is_seen=name in trained)
        self.schema = replace(self.schema, services=services)

    def assess(self, predictions: Predictions, reading: Reading | None = None) -> Assessment:
        main = self.main_metric
        with collect_warnings() as warnings:
            read = self.read(predictions, reading or OWN)
            if read.intents_only or self._is_run_of_intents(predictions):
                main = Evaluator(self.selection, intents_only=True).main_metric
                warn(f"The predictions have intents and no spans, so F1 for slots is 0. Judge them by {main}.")
            comparison = self.compare(read.records)
            for message in comparison.warnings:
                warn(message)
            if self._transfer and (warning := self._transfer.warning(self.selection.split)):
                warn(warning)
            is_whole_task = self.selection.setting.target is None and not self.selection.is_in_source
            is_official = is_whole_task and self.selection.perturbation is None
            official = official_metrics(self.task, self.gold, read.records) if is_official else {}
        score = Score(
            task=self.task.name,
            kind=self.task.kind.name,
            split=self.selection.split,
            rows=len(self.gold),
            main_metric=main,
            metrics_version=METRICS_VERSION,
            metrics={main: comparison.metrics[main]} | official | comparison.metrics,
            interval=confidence_interval(comparison.measures[main]),
            invented_slots=comparison.invented_slots,
            floor=comparison.trivial_score,
            missing=read.missing,
            normalized=read.normalized,
            signature=self._signature().adding(
                missing=read.missing or None,
                normalize=read.normalized is not None,
                matched_to_gold=read.matched_to_gold or None,
            ),
            tables=comparison.tables,
            warnings=warnings,
        )
        return Assessment(score, read.records, comparison)

    def episode_metrics(
        self, gold: Sequence[Example], predictions: Sequence[Record], schema: Schema
    ) -> dict[str, float]:
        """Score a model's predictions for some of the rows, as a task with this schema."""
        comparison = self.task.kind.compare(gold, read_predictions(self.task, gold, predictions, OWN).records, schema)
        for message in comparison.warnings:
            warn(message)
        return comparison.metrics

    def mean_over_episodes(self, scores: Mapping[str, Sequence[float]], *, rows: int, floor: float | None) -> Score:
        """Make a score of each metric's values in the episodes, which together have so many of the rows."""
        main = self.main_metric
        return Score(
            task=self.task.name,
            kind=self.task.kind.name,
            split=self.selection.split,
            rows=rows,
            main_metric=main,
            metrics_version=METRICS_VERSION,
            metrics={name: fmean(scores[name]) for name in (main, *scores)},
            interval=interval_of_mean(scores[main]),
            floor=floor,
            signature=self._signature(),
            tables={},
            warnings=[],
        )

    def _is_run_of_intents(self, predictions: Predictions) -> bool:
        """Ask a run's result, since its stored predictions have empty spans like those of a model that found none."""
        return self.task.kind.name == "slots" and main_metric_of(predictions) == INTENT_METRIC

    def read(self, predictions: Predictions, reading: Reading, *, in_any_setting: bool = False) -> ReadPredictions:
        asked = None if in_any_setting else self.selection
        check_origin(predictions, asked, self.task, self.gold, lambda: self.fingerprint)
        return read_predictions(self.task, self.gold, predictions, reading, self.selection)

    def trivial_predictions(self, schema: Schema | None = None) -> list[Record]:
        """Predict as the trivial baseline.

        In transfer, it knows all of the target's training rows, whatever the budget.
        """
        kind = self.task.kind
        fitted = kind.fit_trivial_baseline(
            self._transfer.target("train") if self._transfer else [], schema or self.schema
        )
        return [{"id": row.id, **kind.trivial_prediction(fitted, row)} for row in self.gold]

    def compare(self, predictions: Sequence[Record | None]) -> Comparison:
        kind, transfer = self.task.kind, self._transfer
        if transfer is not None:
            predictions = [prediction and transfer.scored_part(prediction) for prediction in predictions]
        comparison = with_call_counts(
            kind.compare(self.gold, predictions, self.schema), self.gold, predictions, self.schema
        )
        if transfer is None:
            return comparison
        trivial = kind.compare(self.gold, self.trivial_predictions(), self.schema)
        charges = self.schema.is_user_task
        parts = _seen_and_unseen(kind.part_metric, comparison.counts, transfer.seen_labels, charges_others=charges)
        measures = comparison.measures | parts
        return replace(comparison, measures=measures, trivial_score=trivial.measures[self.main_metric].value)

    def _signature(self) -> Signature:
        task, selection, setting = self.task, self.selection, self.selection.setting
        return Signature(
            task=task.name,
            version=task.card.version,
            own_copy=task.user_copy["sha256"][:8] if task.user_copy else None,
            split=selection.split,
            data=self.fingerprint[:8],
            limit=selection.limit,
            perturb=selection.perturbation and versioned(selection.perturbation),
            setting=None if setting == Setting() else str(replace(setting, source_without=())),
            source_without=selection.outside.without if selection.outside else (),
            fold=selection.seed if setting.is_folded else None,
            sample=selection.seed if setting.is_sampled else None,
            dialoglue=VERSION,
            left_out=len(selection.excluded) or None,
        )


def _telling_metric(metric: str, gold: Sequence[Example], schema: Schema) -> str:
    """Name the metric that leads on these rows. An F1 cannot if they have nothing to find, as it is then 0."""
    if schema.kind == "slots" and not any(row.target.spans for row in gold):
        return "exact_match"
    if schema.kind == "multilabel" and not any(row.target.labels for row in gold):
        return "exact_match"
    if schema.kind == "classification" and metric == "f1" and all(row.target != schema.positive for row in gold):
        return "accuracy"
    return metric


@collector_paused()
def assessed(selection: Selection, predictions: Predictions, reading: Reading | None) -> tuple[Evaluator, Assessment]:
    """Score given predictions on the rows that they were made for, and that were new to their model."""
    predictions = list(predictions) if isinstance(predictions, Iterator) else predictions
    try:
        return _assessed(selection, predictions, reading)
    except OtherPerturbation as other:
        if selection.perturbation or other.name is None:
            raise
        inform(f"By their ids, the predictions are for rows with `perturb={other.name!r}`, and are scored on those.")
        return _assessed(replace(selection, perturbation=other.name), predictions, reading)


def _assessed(selection: Selection, predictions: Predictions, reading: Reading | None) -> tuple[Evaluator, Assessment]:
    screening_of(selection).check_is_scorable()
    history = None
    if isinstance(predictions, str | os.PathLike):
        selection = replace(selection, excluded=selection.excluded | left_out_by_run(Path(predictions)))
        history = history_of_run(Path(predictions))

    def on(rows: Selection, reading: Reading | None) -> tuple[Evaluator, Assessment]:
        evaluator = Evaluator(rows)
        evaluator.count_seen_services(history)
        return evaluator, evaluator.assess(predictions, reading)

    with collect_warnings() as warnings:
        for note in screening_of(selection).notes_on_scored():
            warn(note)
        try:
            evaluator, assessment = on(selection, reading)
        except SeenInTraining as seen:
            evaluator, assessment = on(*seen.left_out_of(selection, reading or OWN))
            warn(f"{seen} Those are left out of the score.")
    return evaluator, assessment._replace(score=assessment.score.model_copy(update={"warnings": warnings}))


def fits(selection: Selection, predictions: Predictions, reading: Reading) -> bool:
    """Tell whether the predictions are for these rows. It is only a trial, so its warnings are not shown."""
    try:
        with silenced():
            Evaluator(selection).read(predictions, reading, in_any_setting=True)
    except InputError as error:
        return isinstance(error, SeenInTraining | OtherPerturbation)
    return True


def _seen_and_unseen(
    metric: str | None, counts: LabelCounts | None, seen: set[str] | None, *, charges_others: bool
) -> dict[str, Measure]:
    """Give F1 over the labels that the source has, and over the others, where the gold has any.

    With `charges_others`, no false prediction is free: an invented label counts in both, and a lone part counts all.
    """
    if metric is None or counts is None or seen is None:
        return {}
    gold = {label for label, found in counts.by_label.items() if found.gold}
    met = set(counts.by_label)
    parts = {"seen": met & seen, "unseen": met - seen}
    parts = {name: labels for name, labels in parts.items() if labels & gold}
    if charges_others:
        others = met if len(parts) == 1 else met - seen - set(counts.labels)
        parts = {name: labels | others for name, labels in parts.items()}
    return {f"{name}_{metric}": counts.micro_f1(labels.__contains__) for name, labels in parts.items()}
