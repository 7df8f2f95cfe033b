"""The entries and the metric of each task as its leaderboard has them."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any

from dialoglue.kinds.parse import predicted_tree
from dialoglue.kinds.slots import predicted_spans
from dialoglue.metrics.measures import percent
from dialoglue.registry.tasks import Task
from dialoglue.scoring.official.states import official_joint_accuracy, official_states
from dialoglue.scoring.official.word_pieces import Pieces, official_f1, official_spans, official_tags
from dialoglue.support.errors import InputError
from dialoglue.support.files import file_digest, read_text
from dialoglue.support.hub import hub_file
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record

BERT = "google-bert/bert-base-uncased"
_VOCABULARY_SHA256 = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"


@cache
def bert_pieces() -> Pieces:
    """Build BERT's splitter from the vocabulary alone, since transformers would import torch."""
    from tokenizers import BertWordPieceTokenizer

    path = hub_file(BERT, "vocab.txt")
    if file_digest(path) != _VOCABULARY_SHA256:
        raise InputError(f"{path} is not the published vocabulary of {BERT}")
    tokenizer = BertWordPieceTokenizer(str(path), lowercase=True)
    return cache(lambda word: tokenizer.encode(word, add_special_tokens=False).tokens)


def leaderboard_metrics(task: Task) -> Sequence[str]:
    if task.card.metrics:
        return task.card.metrics
    return [task.main_metric if task.card.official is None else task.card.official.metric]


def leaderboard_score(task: Task, metrics: Mapping[str, float]) -> float | None:
    """Compute a task's share of its suite's score, unless a metric for it is missing."""
    names = leaderboard_metrics(task)
    return fmean(metrics[name] for name in names) if all(name in metrics for name in names) else None


def official_metrics(task: Task, gold: Sequence[Example], predictions: Sequence[Record | None]) -> dict[str, float]:
    """Compute the card's official metric. It alone needs BERT's vocabulary, so it is left out if that cannot be had."""
    if task.card.official is None:
        return {}
    metric = task.card.official.metric
    try:
        return {metric: official_score(task, gold, official_entries(task, gold, predictions))}
    except InputError as error:
        warn(f"{metric} is left out, since the vocabulary that it needs is missing. {str(error).rstrip('.')}.")
        return {}


def official_entries(task: Task, gold: Sequence[Example], predictions: Sequence[Record | None]) -> list[Any]:
    """Write the predictions as DialoGLUE's leaderboard has them."""
    pairs = zip(gold, predictions, strict=True)
    if task.kind.name == "slots":
        return [_span_entry(row, prediction) for row, prediction in pairs]
    if task.kind.name == "parse":
        known_tags = _known_tags(task)
        return [_tree_entry(row, prediction, known_tags) for row, prediction in pairs]
    values: list[Any] = [prediction and prediction[task.kind.target_field] for prediction in predictions]
    if task.kind.name == "state":
        return official_states(gold, values, task.schema)
    return values


def official_score(task: Task, gold: Sequence[Example], entries: Sequence[Any]) -> float:
    """Score the entries as DialoGLUE's leaderboard does."""
    if task.kind.name == "slots":
        return official_f1([official_spans(row, row.target.spans, bert_pieces()) for row in gold], entries)
    if task.kind.name == "state":
        return official_joint_accuracy(gold, entries, task.schema)
    expected = [row.target for row in gold]
    if task.kind.name == "parse":
        known_tags = _known_tags(task)
        expected = [official_tags(tree, bert_pieces(), known_tags) for tree in expected]
    return percent(sum(one == entry for one, entry in zip(expected, entries, strict=True)), len(gold))


def _span_entry(row: Example, prediction: Record | None) -> list[str]:
    spans, faulty = predicted_spans(prediction, row.text)
    # A malformed span matches nothing, and so still costs its slot some precision.
    return official_spans(row, spans, bert_pieces()) + [f"{span.slot}:0-0" for span in faulty]


def _tree_entry(row: Example, prediction: Record | None, known_tags: set[str]) -> list[str | list[str]]:
    tree = predicted_tree(prediction)
    # Tags say nothing of the words, which the original's tagger could not change.
    if tree is None or tree.words != row.target.words:
        return ["", []]
    return official_tags(tree, bert_pieces(), known_tags)


def _known_tags(task: Task) -> set[str]:
    name = task.card.official and task.card.official.tags_file
    return set(read_text(task.loader.path(name)).split()) if name else set()
