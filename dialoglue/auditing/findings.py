"""From out-of-fold predictions to suspects and weak labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from dialoglue.auditing.corrections import predicted_target
from dialoglue.auditing.doubts import HEAD_START, Doubt, conflicts, label_verdicts, model_doubts
from dialoglue.auditing.evidence import Neighbours, OutOfFold
from dialoglue.kinds import Kind
from dialoglue.kinds.explanation import target_in_words
from dialoglue.report.audits import ConfusablePair, Neighbour, PlacedRow, ScarceLabel, Suspect
from dialoglue.types import Example, Record, Schema
from dialoglue.types.row_hashes import text_hash
from dialoglue.types.spellings import relabelled


class Findings:
    """Rows are known by their places in `found`."""

    def __init__(self, kind: Kind, schema: Schema, found: OutOfFold, wheres: Sequence[str]) -> None:
        self._kind, self._rows, self._wheres = kind, found.rows, wheres
        self._neighbours = Neighbours(kind, found.rows, found.vectors)
        targets = [kind.write_target(row.target) for row in found.rows]
        self._in_words = [
            target_in_words(kind, target, row.text) for target, row in zip(targets, found.rows, strict=True)
        ]
        given = {place: label for place, target in enumerate(targets) if (label := target.get("label"))}
        predicts_labels = any(one.get("label") for one in found.predictions)
        verdicts = label_verdicts(found, given, self._neighbours, schema.out_of_scope) if predicts_labels else {}
        self.predictions = [
            relabelled(prediction, verdicts[place].label) if place in verdicts else prediction
            for place, prediction in enumerate(found.predictions)
        ]
        """With the label that the model and the neighbours together prefer."""
        self.comparison = kind.compare(found.rows, self.predictions, schema)
        doubts = model_doubts(kind, schema, found.rows, self.predictions, verdicts)
        self._doubts = doubts | conflicts(kind, found.rows, doubts)

    def suspected(self, among: Collection[int]) -> list[int]:
        """List the places of the suspects, the likeliest first."""
        doubts = {place: doubt for place, doubt in self._doubts.items() if place in among and doubt.odds >= HEAD_START}
        return sorted(doubts, key=lambda place: (-doubts[place].score, -doubts[place].odds, place))

    def described(self, places: Sequence[int]) -> Iterator[Suspect]:
        for place, nearest in zip(places, self._neighbours.nearest(places, self._in_words), strict=True):
            row, doubt = self._rows[place], self._doubts[place]
            repeat = [] if doubt.repeat is None else [f"labelled differently at {self._wheres[doubt.repeat]}"]
            context = list(filter(None, self._kind.exchange(row)))
            if row.text in context:
                context.remove(row.text)
            yield Suspect(
                **dict(self._placed(place)),
                suggested=target_in_words(
                    self._kind, doubt.fields, self._rows[place if doubt.source is None else doubt.source].text
                ),
                score=doubt.score,
                reasons=repeat + doubt.reasons,
                context=context,
                suggested_fields=doubt.fields if self._fits(doubt, place) else None,
                nearest=[
                    Neighbour(**dict(self._placed(other)), similarity=round(alike, 3)) for other, alike in nearest
                ],
            )

    def _placed(self, place: int) -> PlacedRow:
        row = self._rows[place]
        return PlacedRow(id=row.id, text=row.text, label=self._in_words[place], where=self._wheres[place])

    def _fits(self, doubt: Doubt, place: int) -> bool:
        """Tell whether a suggestion's fields fit the row.

        They may be a repeat's, which may differ in case and spaces, and so in its offsets or its tree's words.
        """
        if doubt.source is None:
            return True
        row, kind = self._rows[place], self._kind
        target = predicted_target(kind, row, doubt.fields)
        return target is not None and kind.meaning(replace(row, target=target)) == kind.meaning(
            self._rows[doubt.source]
        )


_LEAST_CONFUSIONS = 3
_LEAST_CONFUSED_PERCENT = 5
_ALWAYS_TOO_FEW = 5
_ENOUGH_TEXTS = 50
"""A label with as many, and a low recall, needs a clearer meaning rather than more rows."""
_LOW_RECALL = 75


def confusable_pairs(
    kind: Kind, rows: Sequence[Example], confusions: Mapping[tuple[str, str], int]
) -> list[ConfusablePair]:
    """List the pairs of labels that are often taken for each other, with the largest share of their rows first."""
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
    """List the labels that need more examples, with the lowest recall first."""
    hits, texts = defaultdict(list), defaultdict(set)
    for row, prediction in zip(rows, predictions, strict=True):
        target = predicted_target(kind, row, prediction)
        predicted = set() if target is None else set(kind.labels(target))
        for label in set(kind.labels(row.target)):
            hits[label].append(label in predicted)
            texts[label].add(text_hash(*kind.exchange(row)))
    labels = [
        ScarceLabel(label=label, rows=len(found), texts=len(texts[label]), recall=100 * sum(found) / len(found))
        for label, found in hits.items()
    ]
    scarce = [one for one in labels if one.texts < (_ENOUGH_TEXTS if one.recall < _LOW_RECALL else _ALWAYS_TOO_FEW)]
    return sorted(scarce, key=lambda one: (one.recall, one.texts, one.label))
