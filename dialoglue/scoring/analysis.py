"""Where a model fails, stored with its run so that a report needs no data."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from pydantic import Field, field_validator

from dialoglue.kinds.base import intent_of
from dialoglue.kinds.explanation import explain
from dialoglue.kinds.faults import Fault
from dialoglue.kinds.slots import INTENT_METRIC
from dialoglue.metrics.confidence import label_confidence
from dialoglue.metrics.label_counts import Counts, LabelCounts, f1_row, single_label
from dialoglue.metrics.measures import finite_number
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.support.documents import Result
from dialoglue.types import Record
from dialoglue.types.spellings import relabelled

MOST_ERRORS_KEPT = 5_000


class LabelScores(Result):
    label: str
    precision: float
    recall: float
    f1: float
    gold: int
    predicted: int


class Confusion(Result):
    gold: str
    predicted: str
    rows: int


class WrongRow(Result):
    """A default is what an older run lacks."""

    optional_keys = ("wrong", "confidence")

    gold: Record
    predicted: Record | None
    wrong: list[str] | None = None
    """The labels and slots that the scorer held against it, where the kind names them."""
    confidence: float | None = None
    """In its label, if it has one."""

    @field_validator("gold")
    @classmethod
    def _is_a_row(cls, gold: Record) -> Record:
        if not {"id", "text"} < gold.keys():
            raise ValueError("it is not a labelled row")
        return gold


class Turn(Result):
    turn: int
    utterances: list[str]
    is_right: bool | None
    """None where an older run did not store it."""


class Error(WrongRow):
    """A wrong row, or the first wrong turn of a dialogue."""

    place: int | None = None
    """Among the scored rows or dialogues."""
    later: list[WrongRow] = Field(default_factory=list)
    """The dialogue's further turns in which something new goes wrong."""
    other_turns: list[Turn] = Field(default_factory=list)
    """The rest of the dialogue. Such a turn is right, or has only faults that began earlier."""


class Analysis(Result):
    labels: list[LabelScores]
    intents: list[LabelScores] = Field(default_factory=list)
    """In a joint task, whose `labels` are its slots."""
    confusions: list[Confusion]
    scored_count: int | None = None
    error_count: int
    """Each counts rows, or whole dialogues."""
    errors: list[Error]
    has_every_turn: bool = True
    """False where an older run stored a dialogue only as far as its last new fault."""


def analyse(evaluator: Evaluator, assessment: Assessment) -> Analysis:
    gold, comparison = evaluator.gold, assessment.comparison
    units = defaultdict(list)
    for position, row in enumerate(gold):
        units[row.context.get("dialogue", position)].append(position)
    wrong = [(place, unit) for place, unit in enumerate(units.values()) if not all(comparison.right[n] for n in unit)]
    errors = []
    for place, unit in islice(wrong, MOST_ERRORS_KEPT):
        unit.sort(key=lambda position: gold[position].context.get("turn", 0))
        kept = dict(_wrong_rows(evaluator, assessment, unit))
        first, *later = kept.values()
        others = [_turn(evaluator, assessment, position) for position in unit if position not in kept]
        errors.append(Error(**dict(first), place=place, later=later, other_turns=others))
    return Analysis(
        labels=_label_scores(comparison.by_label),
        intents=_label_scores(_intent_counts(evaluator, assessment)),
        confusions=[
            Confusion(gold=truth, predicted=given, rows=count)
            for (truth, given), count in comparison.confusions.most_common(MOST_ERRORS_KEPT)
        ],
        scored_count=len(units),
        error_count=len(wrong),
        errors=errors,
    )


def _wrong_rows(evaluator: Evaluator, assessment: Assessment, unit: Sequence[int]) -> Iterator[tuple[int, WrongRow]]:
    """List the rows in which something new goes wrong, by position. A state carries its faults into later turns."""
    kind, comparison = evaluator.task.kind, assessment.comparison
    known: set[Fault] | None = None
    for position in unit:
        row, prediction = evaluator.gold[position], assessment.predictions[position]
        if comparison.right[position]:
            continue
        gold, predicted = kind.write(row), prediction and kind.predicted_part(prediction)
        if predicted and evaluator.schema.variants:  # It is shown as the label that it counts as.
            predicted = relabelled(predicted, evaluator.schema.label_for(predicted.get("label")))
        wrong = None if comparison.wrong_labels is None else sorted(comparison.wrong_labels[position])
        faults = set(explain(kind, gold, predicted, wrong).faults) if len(unit) > 1 else set()
        if known is not None and faults <= known:
            continue
        confidence = finite_number(label_confidence(prediction or {}))
        yield position, WrongRow(gold=gold, predicted=predicted, wrong=wrong, confidence=confidence)
        known = faults | (known or set())


def _turn(evaluator: Evaluator, assessment: Assessment, position: int) -> Turn:
    row, is_right = evaluator.gold[position], bool(assessment.comparison.right[position])
    return Turn(turn=row.context["turn"], utterances=list(evaluator.task.kind.utterances(row)), is_right=is_right)


def _intent_counts(evaluator: Evaluator, assessment: Assessment) -> Mapping[str, Counts]:
    kind = evaluator.task.kind
    if kind.name != "slots" or INTENT_METRIC not in assessment.comparison.measures:
        return {}
    pairs = zip((intent_of(kind, row.target) for row in evaluator.gold), assessment.predictions, strict=True)
    return LabelCounts(single_label(truth, (given or {}).get("label")) for truth, given in pairs if truth).by_label


def _label_scores(counts: Mapping[str, Counts]) -> list[LabelScores]:
    return [LabelScores(label=label, **f1_row(*found)) for label, found in counts.items()]
