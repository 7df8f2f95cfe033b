"""Intent classification: the target is one label."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dialoglue.kinds.base import UNREADABLE, Comparison, Kind, confusions_of, read_string, unranked
from dialoglue.metrics.confidence import ConfidenceScores
from dialoglue.metrics.label_counts import LabelCounts, single_label
from dialoglue.metrics.measures import Measure, Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema

INTENTS_ALONE = 'For the intents of a joint task alone, give its data a card with kind = "intent".'


class IntentKind(Kind):
    name = "intent"
    has_frames = True
    main_metric = "accuracy"
    target_field = "label"
    label_noun = "intent"
    precedence = 1
    has_intents = True
    yields_to_markup = True
    shot_unit = "per label"
    card_keys = ("out_of_scope",)

    def read_target(self, record: Mapping[str, Any], text: str) -> str:
        return read_label(record)

    def write_target(self, target: str) -> Record:
        return {"label": target}

    def labels(self, target: str) -> Iterable[str]:
        return [target]

    def intent(self, target: str) -> str:
        return target

    def shot_group(self, example: Example) -> str:
        return example.target

    def for_blank_text(self, prediction: Record) -> Record:
        return unranked(prediction) | {"label": None}

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name, labels=tuple(sorted({example.target for example in examples})))

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        return compare_intents([example.target for example in gold], predictions, schema)

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return frequency_ranking([example.target for example in train] or schema.labels)


def compare_intents(truth: Sequence[str], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
    given = [prediction and prediction.get("label") for prediction in predictions]
    right = [predicted == label for predicted, label in zip(given, truth, strict=True)]
    counts = LabelCounts(map(single_label, truth, given), schema.labels)
    measures: dict[str, Measure] = {"accuracy": Share(right), "macro_f1": counts.macro_f1()}
    # A missing or malformed prediction is one more label: left out, it would raise the correlation.
    named = [label if isinstance(label, str) else "" for label in given]
    if len(set(truth)) > 1:
        measures["mcc"] = LabelCounts(map(single_label, truth, named), schema.labels).matthews()
    sureness = ConfidenceScores(predictions, right)
    if schema.out_of_scope is not None:
        sureness.add_rejection(truth, named, schema.out_of_scope)
        for name, outside in (("in_scope_accuracy", False), ("out_of_scope_recall", True)):
            if any(is_counted := [(label == schema.out_of_scope) == outside for label in truth]):
                measures[name] = Share(right, is_counted)
    known = {*schema.labels, *truth, *filter(None, [schema.out_of_scope])}
    return Comparison(
        measures,
        right,
        tables=sureness.tables,
        warnings=foreign_label_warnings(filter(None, predictions), known) + sureness.warnings,
        counts=counts,
        confusions=confusions_of(zip(truth, given, strict=True)),
        figures=sureness.figures,
    )


def read_label(record: Mapping[str, Any]) -> str:
    label = read_string(record, "label").strip()
    if not label:
        raise InputError("the label is empty. Give the row a label or remove it.")
    return label


def ranked_answer(ranking: Sequence[tuple[str, float]]) -> Record:
    """The fields of a predicted label, from labels and their probabilities, best first."""
    return {
        "label": ranking[0][0],
        "confidence": ranking[0][1],
        "ranking": [{"label": label, "score": score} for label, score in ranking],
    }


def frequency_ranking(labels: Sequence[str]) -> Record:
    counts = Counter(sorted(labels))
    return ranked_answer([(label, count / len(labels)) for label, count in counts.most_common()])


def foreign_label_warnings(predictions: Iterable[Record], known: set[str]) -> list[str]:
    labels = (prediction.get("label") for prediction in predictions if UNREADABLE not in prediction)
    foreign = [repr(label) for label in labels if not isinstance(label, str) or label not in known]
    if not foreign:
        return []
    return [
        f"{counted(len(foreign), 'prediction')} with a label that the task does not have, counted as wrong: "
        f"{first_few(list(dict.fromkeys(foreign)))}."
    ]
