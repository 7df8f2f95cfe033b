"""The entries and the metric of each task as its leaderboard has them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any

from dialoglue.kinds.forms.base import Leaderboard
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import InputError
from dialoglue.support.files import file_digest, read_text
from dialoglue.support.hub import hub_file
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record

BERT = "google-bert/bert-base-uncased"
_VOCABULARY_SHA256 = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"

WordPieces = Callable[[str], list[str]]


@cache
def bert_pieces() -> WordPieces:
    """From the vocabulary alone: transformers would import torch."""
    from tokenizers import BertWordPieceTokenizer

    path = hub_file(BERT, "vocab.txt")
    if file_digest(path) != _VOCABULARY_SHA256:
        raise InputError(f"{path} is not the published vocabulary of {BERT}")
    tokenizer = BertWordPieceTokenizer(str(path), lowercase=True)
    return cache(lambda word: tokenizer.encode(word, add_special_tokens=False).tokens)


def leaderboard_metrics(task: Task) -> Sequence[str]:
    return task.card.metrics or [task.main_metric if task.card.official is None else task.card.official.metric]


def leaderboard_score(task: Task, metrics: Mapping[str, float]) -> float | None:
    """A task's share of its suite's score, unless a metric for it is missing."""
    names = leaderboard_metrics(task)
    return fmean(metrics[name] for name in names) if all(name in metrics for name in names) else None


def official_metrics(task: Task, gold: Sequence[Example], predictions: Sequence[Record | None]) -> dict[str, float]:
    """The card's official metric. It alone needs BERT's vocabulary, so it is left out if that cannot be had."""
    if task.card.official is None:
        return {}
    metric = task.card.official.metric
    try:
        return {metric: official_score(task, gold, official_entries(task, gold, predictions))}
    except InputError as error:
        warn(f"{metric} is left out, since the vocabulary that it needs is missing. {str(error).rstrip('.')}.")
        return {}


def official_entries(task: Task, gold: Sequence[Example], predictions: Sequence[Record | None]) -> list[Any]:
    return task.kind.form.entries(gold, predictions, _leaderboard(task))


def official_score(task: Task, gold: Sequence[Example], entries: Sequence[Any]) -> float:
    return task.kind.form.official_score(gold, entries, _leaderboard(task))


def _leaderboard(task: Task) -> Leaderboard:
    @cache
    def known_tags() -> set[str]:
        name = task.card.official and task.card.official.tags_file
        return set(read_text(task.loader.path(name)).split()) if name else set()

    return Leaderboard(task.schema, bert_pieces, known_tags)
