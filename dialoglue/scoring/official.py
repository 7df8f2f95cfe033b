"""The metrics that papers report for DialoGLUE's slot and parsing tasks."""

from collections.abc import Sequence

from dialoglue.errors import InputError
from dialoglue.examples import Example, Record
from dialoglue.files import read_text
from dialoglue.kinds.base import percent
from dialoglue.kinds.parse import predicted_tree
from dialoglue.kinds.slots import predicted_spans
from dialoglue.notices import warn
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official_slots import Pieces, official_f1, official_spans
from dialoglue.scoring.official_top import official_tags
from dialoglue.scoring.pieces import bert_pieces


def official_metrics(task: Task, gold: Sequence[Example], predictions: Sequence[Record]) -> dict[str, float]:
    """The card's official metric. It alone needs BERT's vocabulary, so it is left out if that cannot be had."""
    official = task.card.official
    if official is None:
        return {}
    try:
        pieces = bert_pieces()
        known_tags = set(read_text(task.sources.path(official.tags_file)).split()) if official.tags_file else set()
    except InputError as error:
        warn(f"{official.metric} is left out, since the vocabulary that it needs is missing. {str(error).rstrip('.')}.")
        return {}
    if official.metric == "official_f1":
        return {official.metric: _slot_f1(gold, predictions, pieces)}
    return {official.metric: _exact_match(gold, predictions, pieces, known_tags)}


def _slot_f1(gold: Sequence[Example], predictions: Sequence[Record], pieces: Pieces) -> float:
    expected = [official_spans(row, row.target.spans, pieces) for row in gold]
    given = []
    for row, prediction in zip(gold, predictions, strict=True):
        spans, faulty = predicted_spans(prediction, row.text)
        # A malformed span matches nothing, and so still costs its slot some precision.
        given.append(official_spans(row, spans, pieces) + [f"{span.slot}:0-0" for span in faulty])
    return official_f1(expected, given)


def _exact_match(gold: Sequence[Example], predictions: Sequence[Record], pieces: Pieces, known_tags: set[str]) -> float:
    right = 0
    for row, tree in zip(gold, map(predicted_tree, predictions), strict=True):
        # Tags say nothing of the words, which the original's tagger could not change.
        if tree is not None and tree.words == row.target.words:
            right += official_tags(tree, pieces, known_tags) == official_tags(row.target, pieces, known_tags)
    return percent(right, len(gold))
