"""How strongly the evidence speaks against each row's target, and for which other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dialoglue.auditing.calibration import calibrated_odds, odds_of
from dialoglue.auditing.label_odds import LabelVerdict
from dialoglue.examples import Example, Record, Schema
from dialoglue.kinds import Kind
from dialoglue.kinds.corrections import corrections_of
from dialoglue.kinds.measures import finite_number
from dialoglue.leakage.hashes import row_hashes, units_of
from dialoglue.support.notices import warn

HEAD_START = 10.0
"""Most labels are right, so a suggestion must be this many times as likely as the row's own target."""
_HIGHEST_SCORE = 0.9999


@dataclass(frozen=True)
class Doubt:
    odds: float
    """Of the suggestion against the row's target."""
    reasons: list[str]
    fields: Record
    """The suggested target."""
    repeat: int | None = None
    """The place of a row with the same text and another target."""
    is_outvoted: bool = False
    """Whether that one is likelier to be right."""
    source: int | None = None
    """The place of the row that `fields` is from, if it is not the model's."""

    @property
    def score(self) -> float:
        return 1.0 if self.is_outvoted else min(round(self.odds / (self.odds + HEAD_START), 4), _HIGHEST_SCORE)


def model_doubts(
    kind: Kind,
    schema: Schema,
    rows: Sequence[Example],
    predictions: Sequence[Record],
    verdicts: Mapping[int, LabelVerdict],
) -> dict[int, Doubt]:
    """By place, for each row that the model disputes, however weakly. A suggestion has only the changes that count."""
    targets = [kind.write_target(row.target) for row in rows]
    # The verdicts weigh a row's label, so the kind is asked about the rest.
    rest = [
        kind.relabelled(prediction, kind.single_label(target))
        for prediction, target in zip(predictions, targets, strict=True)
    ]
    corrections = corrections_of(kind, rows, rest, schema)
    to_odds = _calibration(predictions, kind.compare(rows, predictions, schema).right) if any(corrections) else odds_of
    if any(correction.confidence is None for found in corrections for correction in found):
        warn("The model gives no confidence, so every row that it gets wrong is a suspect, in no order of likelihood.")
    doubts = {}
    for place, (target, found) in enumerate(zip(targets, corrections, strict=True)):
        changes = [
            (HEAD_START if confidence is None else weight * to_odds(confidence), reason, apply)
            for reason, apply, confidence, weight in found
        ]
        if (verdict := verdicts.get(place)) and verdict.label != (own := kind.single_label(target)):
            reason = f"no other text has the label {own}" if verdict.is_lone else "another label is likelier"
            changes.insert(0, (verdict.odds, reason, partial(kind.relabelled, label=verdict.label)))
        if changes:
            strongest = max(odds for odds, _, _ in changes)
            changes = [change for change in changes if change[0] >= min(strongest, HEAD_START)]
            for _, _, apply in changes:
                target = apply(target)
            doubts[place] = Doubt(strongest, [reason for _, reason, _ in changes], target)
    return doubts


def _calibration(predictions: Sequence[Record], right: Sequence[bool]) -> Callable[[float], float]:
    numbers = [finite_number(prediction.get("confidence")) for prediction in predictions]
    known = [(number, hit) for number, hit in zip(numbers, right, strict=True) if number is not None]
    return calibrated_odds([number for number, _ in known], [hit for _, hit in known]) if known else odds_of


def conflicts(kind: Kind, rows: Sequence[Example], doubts: Mapping[int, Doubt]) -> dict[int, Doubt]:
    """Of a text's targets, the one wins that the model prefers, with each repeat counting as one head start."""
    found = {}
    for group in _repeats(kind, rows):
        meanings = {place: kind.meaning(rows[place]) for place in group}
        if len(votes := Counter(meanings.values())) == 1:
            continue
        against = {place: doubts[place].odds if place in doubts else 1.0 for place in group}
        support = {place: HEAD_START ** min(votes[meanings[place]], 100) / max(against[place], 1) for place in group}
        best = max(group, key=support.__getitem__)
        rival = max((place for place in group if meanings[place] != meanings[best]), key=support.__getitem__)
        for place in group:
            is_outvoted = meanings[place] != meanings[best]
            other = best if is_outvoted else rival
            if against[best] >= HEAD_START and place in doubts:  # The model disputes them all.
                found[place] = replace(doubts[place], repeat=other, is_outvoted=is_outvoted)
            elif is_outvoted or support[best] < HEAD_START * support[rival]:
                odds, fields = max(against[place], HEAD_START), kind.write_target(rows[other].target)
                found[place] = Doubt(odds, [], fields, other, is_outvoted, other)
    return found


def _repeats(kind: Kind, rows: Sequence[Example]) -> list[list[int]]:
    places = {row.id: place for place, row in enumerate(rows)}
    groups: dict[int, list[int]] = defaultdict(list)
    for unit in units_of(kind, rows):
        for row, mark in zip(unit, row_hashes(kind, unit), strict=True):
            groups[mark].append(places[row.id])
    return [group for group in groups.values() if len(group) > 1]
