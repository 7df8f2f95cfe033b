"""The labels that the data cannot tell apart, and those that it has too little of."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from dialoglue.examples import Example, Record
from dialoglue.kinds import Kind
from dialoglue.kinds.corrections import predicted_target
from dialoglue.leakage.hashes import text_hash
from dialoglue.runs.audit_result import ConfusablePair, ScarceLabel

_LEAST_CONFUSIONS = 3
_LEAST_CONFUSED_PERCENT = 5
_ALWAYS_TOO_FEW = 5
_ENOUGH_TEXTS = 50
"""A label with as many, and a low recall, needs a clearer meaning rather than more rows."""
_LOW_RECALL = 75


def confusable_pairs(
    kind: Kind, rows: Sequence[Example], confusions: Mapping[tuple[str, str], int]
) -> list[ConfusablePair]:
    uses = Counter(label for row in rows for label in set(kind.labels(row.target)))
    both_ways: Counter[tuple[str, str]] = Counter()
    for pair, count in confusions.items():
        both_ways[min(pair), max(pair)] += count
    pairs = [
        ConfusablePair(labels=labels, rows=count, share=100 * count / (uses[labels[0]] + uses[labels[1]]))
        for labels, count in both_ways.items()
        if count >= _LEAST_CONFUSIONS and all(uses[label] for label in labels)
    ]
    frequent = [pair for pair in pairs if pair.share >= _LEAST_CONFUSED_PERCENT]
    return sorted(frequent, key=lambda pair: (-pair.share, pair.labels))


def scarce_labels(kind: Kind, rows: Sequence[Example], predictions: Sequence[Record]) -> list[ScarceLabel]:
    """The lowest recall first."""
    hits, texts = defaultdict(list), defaultdict(set)
    for row, prediction in zip(rows, predictions, strict=True):
        target = predicted_target(kind, row, prediction)
        predicted = set() if target is None else set(kind.labels(target))
        for label in set(kind.labels(row.target)):
            hits[label].append(label in predicted)
            texts[label].add(text_hash(*kind.utterances(row)))
    labels = [
        ScarceLabel(label=label, rows=len(found), texts=len(texts[label]), recall=100 * sum(found) / len(found))
        for label, found in hits.items()
    ]
    scarce = [one for one in labels if one.texts < (_ENOUGH_TEXTS if one.recall < _LOW_RECALL else _ALWAYS_TOO_FEW)]
    return sorted(scarce, key=lambda one: (one.recall, one.texts, one.label))
