"""How strongly the evidence speaks against each row's target, and for which other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.auditing.corrections import corrections_of
from dialoglue.auditing.evidence import RANKED, Neighbours, OutOfFold
from dialoglue.kinds import Kind
from dialoglue.metrics.measures import finite_number
from dialoglue.models.estimator import Embeddings
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.row_hashes import row_hashes, units_of
from dialoglue.types.spellings import relabelled

Floats = NDArray[np.float64]
LEAST_PROBABILITY = 5e-7
"""Predictions are rounded to six places."""
_MOST_DISCOUNT = 10
"""On few rows, wrong labels pass for overconfidence, and would otherwise hide each other."""
_NOISE = 0.05
_NOISE_BOUNDS = 0.02, 0.15
"""Without the upper one, a weak model would pass for a good one on bad labels."""


def fit_weights(
    features: Floats, offsets: Floats, outcomes: int, prior: Sequence[tuple[float, float]], *, least: Sequence[float]
) -> Floats:
    """Fit the weights of a softmax over each row's candidates, under which its first one is likeliest.

    `features` is rows x candidates x weights, and `offsets` is added to the logits. A share of the rows is taken to
    have any other of the `outcomes` by chance. `prior` has each weight's mean and deviation, which decide on few rows.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    means, deviations = np.array(prior).T

    def loss(values: Floats) -> tuple[float, Floats]:
        weights, noise = values[:-1], values[-1]
        chances = softmax(features @ weights + offsets, axis=1)
        first, stray = chances[:, 0], 1 / max(outcomes - 1, 1)
        likelihood = (1 - noise) * first + noise * stray * (1 - first)
        surprise = features[:, 0] - np.einsum("rc,rcw->rw", chances, features)
        pull = (weights - means) / deviations
        slopes = pull / deviations - ((1 - noise - noise * stray) * first / likelihood) @ surprise
        noise_slope = ((first - stray * (1 - first)) / likelihood).sum()
        return float(pull @ pull / 2 - np.log(likelihood).sum()), np.append(slopes, noise_slope)

    bounds = [*((low, None) for low in least), _NOISE_BOUNDS]
    return minimize(loss, np.append(means, _NOISE), jac=True, bounds=bounds, method="L-BFGS-B").x[:-1]


def odds_of(probability: float) -> float:
    return max(probability, LEAST_PROBABILITY) / max(1 - probability, LEAST_PROBABILITY)


def calibrated_odds(confidences: Sequence[float], right: Sequence[bool]) -> Callable[[float], float]:
    """Fit a function from a confidence to the odds that such a prediction is right."""
    own = np.column_stack([np.log([odds_of(confidence) for confidence in confidences]), np.ones(len(confidences))])
    features = np.stack([own * np.where(right, 1, -1)[:, None], np.zeros_like(own)], axis=1)
    slope, shift = fit_weights(features, np.zeros(features.shape[:2]), 2, [(1, 0.5), (0, 2)], least=[0, -np.inf])

    def calibrated(confidence: float) -> float:
        odds = odds_of(confidence)
        return max(float(np.exp(slope * np.log(odds) + shift)), odds / _MOST_DISCOUNT)

    return calibrated


_PRIOR = (1.0, 0.5), (5.0, 10.0)
"""Of the weights of the model's log probability, and of the similarity."""
_ASSUMED_CONFIDENCE = 0.9
_ALIKE_NAMES = 0.85
_TYPICAL_FROM = 0.25
"""The quantile of similarity from which a row is like others of a label."""


class LabelVerdict(NamedTuple):
    label: str
    """The likeliest, which may be the row's own."""
    odds: float
    """Of that against the row's own."""
    is_lone: bool
    """Whether no row that the model saw has the row's label."""


def label_verdicts(
    found: OutOfFold, given: Mapping[int, str], neighbours: Neighbours, out_of_scope: str | None
) -> dict[int, LabelVerdict]:
    """Find each row's likeliest label, by the model and the neighbours together.

    `given` has the label of each row that has one, by its place.
    """
    from scipy.special import softmax

    labels = sorted(set(given.values()))
    if len(labels) < 2:
        return {}
    numbers = {label: number for number, label in enumerate(labels)}
    places: list[int] = []
    candidates = []
    for fold in sorted(set(found.folds)):
        own = [place for place in given if found.folds[place] == fold]
        others = {place: numbers[label] for place, label in given.items() if found.folds[place] != fold}
        for place, similarities in zip(own, neighbours.by_label(own, others, len(labels)), strict=True):
            candidates.append(_candidates(numbers[given[place]], found.predictions[place], similarities, numbers))
        places += own
    table = np.stack(candidates)
    named, is_known, features = table[..., 0].astype(int), ~np.isnan(table[..., 2]), np.nan_to_num(table[..., 1:])
    offsets, is_lone = np.where(is_known, 0, -1e9), ~is_known[:, 0]
    logits = features @ fit_weights(features[~is_lone], offsets[~is_lone], len(labels), _PRIOR, least=[0, 0]) + offsets
    best, chances = logits.argmax(1), softmax(logits, axis=1)
    agreeing = features[(best == 0) & ~is_lone, 0, 1]
    typical = np.quantile(agreeing, _TYPICAL_FROM) if len(agreeing) else np.inf

    def odds(row: int) -> float:
        own, other = labels[named[row, 0]], labels[named[row, best[row]]]
        is_typical = features[row, best[row], 1] >= typical
        if own == other or (own == out_of_scope and not is_typical):  # Such texts need not resemble each other.
            return 1.0
        if not is_lone[row]:
            return float(np.exp(min(logits[row, best[row]] - logits[row, 0], 100)))
        # The model cannot speak for such a label. It may be a rare one, or a slip of the keyboard.
        is_slip = SequenceMatcher(None, own.casefold(), other.casefold()).ratio() >= _ALIKE_NAMES
        return odds_of(chances[row, best[row]]) if is_typical or is_slip else 1.0

    return {
        place: LabelVerdict(labels[named[row, best[row]]], odds(row), bool(is_lone[row]))
        for row, place in enumerate(places)
    }


def _candidates(own: int, prediction: Record, similarities: Embeddings, numbers: Mapping[str, int]) -> Floats:
    """Tabulate the number, log probability and similarity of a row's label, and then of its likeliest rivals."""
    ranked = {numbers[label]: score for label, score in _ranking(prediction) if label in numbers}
    rest = (1 - sum(ranked.values())) / max(len(numbers) - len(ranked), 1)
    similar = np.argsort(-similarities, kind="stable")[: RANKED + 1].tolist()
    chosen = list(dict.fromkeys([own, *ranked, *similar]))[: RANKED + 1]
    chances = np.maximum([ranked.get(label, rest) for label in chosen], LEAST_PROBABILITY)
    return np.column_stack([chosen, np.log(chances), similarities[chosen]])


def _ranking(prediction: Record) -> Sequence[tuple[str, float]]:
    """List a prediction's labels with their scores. A user's model may give only its best label."""
    if prediction.get("ranking"):
        return [(str(entry["label"]), finite_number(entry["score"]) or 0.0) for entry in prediction["ranking"]]
    return [(str(prediction.get("label")), finite_number(prediction.get("confidence")) or _ASSUMED_CONFIDENCE)]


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
    """Make a doubt for each row that the model disputes, however weakly, by its place.

    A suggestion has only the changes that count.
    """
    targets = [kind.write_target(row.target) for row in rows]
    # The verdicts weigh a row's label, so the kind is asked about the rest.
    rest = [
        relabelled(prediction, target.get("label")) for prediction, target in zip(predictions, targets, strict=True)
    ]
    corrections = corrections_of(kind, rows, rest, schema)
    to_odds = _calibration(predictions, kind.compare(rows, predictions, schema).right) if any(corrections) else odds_of
    if any(correction.confidence is None for found in corrections for correction in found):
        warn(
            "The model gives no confidence, so every row that it gets wrong is a suspect, and the suspects are not "
            "ranked."
        )
    doubts = {}
    for place, (target, found) in enumerate(zip(targets, corrections, strict=True)):
        changes = [
            (HEAD_START if confidence is None else weight * to_odds(confidence), reason, apply)
            for reason, apply, confidence, weight in found
        ]
        if (verdict := verdicts.get(place)) and verdict.label != (own := target.get("label")):
            reason = f"no other text has the label {own}" if verdict.is_lone else "another label is likelier"
            changes.insert(0, (verdict.odds, reason, partial(relabelled, label=verdict.label)))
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
    """Doubt the rows whose text is labelled in two ways.

    Of a text's targets, the one wins that the model prefers, with each repeat counting as one head start.
    """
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
