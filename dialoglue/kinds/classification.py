"""Classifying a text or a pair of texts, where the labels mean nothing by their names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dialoglue.kinds.base import SECOND_TEXT, Comparison, PassageKind, label_text, optional_strings
from dialoglue.kinds.intent import LabelField, foreign_label_warnings, frequency_ranking, read_label
from dialoglue.metrics.glue import GROUP_METRICS, category_table, group_measures, positive_f1
from dialoglue.metrics.label_counts import LabelCounts, confusions_of
from dialoglue.metrics.measures import Measure, Share
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema

_DATA_FRAME_SPELLINGS = {"0.0": "0", "1.0": "1", "False": "false", "True": "true", "FALSE": "false", "TRUE": "true"}


class ClassificationKind(PassageKind):
    name = "classification"
    main_metric = "accuracy"
    target_field = "label"
    fields = (LabelField,)
    shot_unit = "per label"
    card_keys = ("labels", "variants", "positive", "diagnostic")
    card_metrics = ("accuracy", "macro_f1", "matthews", "f1", "exact_match", "gender_parity", "*_accuracy")

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        context = optional_strings(record, SECOND_TEXT, "group", "subset")
        if categories := record.get("categories"):
            if not isinstance(categories, list) or not all(isinstance(name, str) for name in categories):
                raise InputError(f"the field 'categories' must be a list of names, not {categories!r:.60}.")
            context["categories"] = list(categories)
        return context

    def read_target(self, record: Mapping[str, Any], text: str) -> str:
        is_text = isinstance(record.get("label", ""), str)
        return read_label(record if is_text else {"label": label_text(record["label"])})

    def write_target(self, target: str) -> Record:
        return {"label": target}

    def labels(self, target: str) -> Iterable[str]:
        return [target]

    def unit(self, example: Example) -> str:
        return example.context.get("group", example.id)

    def shot_groups(self, example: Example) -> Sequence[str]:
        return ["" if "group" in example.context else example.target]

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name, labels=tuple(sorted({example.target for example in examples})))

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        truth = [row.target for row in gold]
        labels = sorted({*schema.labels, *truth, *filter(None, [schema.positive])})
        meanings = {other: label for label, others in schema.variants.items() for other in others}
        meanings |= {spelt: label for spelt, label in _DATA_FRAME_SPELLINGS.items() if label in labels}
        meanings |= {label: label for label in labels}
        given = [prediction and prediction["label"] for prediction in predictions]
        predicted = [meanings.get(label) if isinstance(label, str) else None for label in given]
        right = [one == other for one, other in zip(predicted, truth, strict=True)]
        groups = [self.unit(row) for row in gold]
        units = groups if len(set(groups)) < len(groups) else None
        filled = _without_gaps(predicted, truth, labels)
        counts = LabelCounts.of_single_labels(truth, filled, labels, units)

        measures: dict[str, Measure] = {"accuracy": Share(right, units=units)}
        measures |= {"macro_f1": counts.macro_f1(), "matthews": counts.matthews()}
        if schema.positive is not None:
            measures["f1"] = positive_f1(truth, predicted, schema.positive, units)
        for name in sorted({row.context["subset"] for row in gold if "subset" in row.context}):
            measures[f"{name}_accuracy"] = Share(right, [row.context.get("subset") == name for row in gold], units)
        if not set(GROUP_METRICS).isdisjoint(schema.metrics):
            shares = group_measures(groups, predicted, right)
            measures |= {name: share for name, share in shares.items() if name in schema.metrics}
        if schema.metrics and schema.metrics[0] not in measures:
            raise InputError(
                f"None of the scored rows is in the subset that the metric {schema.metrics[0]} measures. "
                "Score more rows."
            )
        return Comparison(
            {name: measures[name] for name in (*schema.metrics, *measures) if name in measures},
            right,
            tables={"categories": category_table(gold, filled, labels)},
            warnings=foreign_label_warnings(filter(None, predictions), set(meanings)),
            counts=counts if filled == predicted else LabelCounts.of_single_labels(truth, predicted, labels, units),
            confusions=confusions_of(zip(truth, predicted, strict=True)),
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return frequency_ranking([example.target for example in train] or schema.labels)


def _without_gaps(predicted: Sequence[str | None], truth: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Take an invalid prediction as the wrong one of two labels. F1 and correlation would reward abstaining."""
    opposite = dict(zip(labels, reversed(labels), strict=True)) if len(labels) == 2 else {}
    return [opposite.get(label, "") if given is None else given for given, label in zip(predicted, truth, strict=True)]
