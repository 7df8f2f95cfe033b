"""From a model's predictions for unlabelled texts to rows that it can train on."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.kinds import Kind
from dialoglue.metrics.confidence import label_confidence
from dialoglue.models.in_scope import Scope, Vectors, unit_rows
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record
from dialoglue.types.row_hashes import passages_of
from dialoglue.types.spellings import relabelled

Matrix = NDArray[np.float32]
_NEIGHBOURS = 10
_TEMPERATURE = 0.1
_MIDDLE_SHARE = 0.4
"""Of a cosine. The middle layer has not learnt the model's errors, so it is a second opinion."""
_FROM_NEIGHBOURS = 0.9
_STEPS = 10
_PASSES = 2
_BALANCE = 0.5
"""1 would force the labelled rows' proportions on the texts, which real traffic does not have."""
_BALANCING_STEPS = 5
_WALK_STEPS = 20
_USUAL_LINKS = 0.1
"""The weight of all labels' usual distance in that of one label, in links to labelled rows."""
_ROWS_AT_ONCE = 1_000
_TINY = 1e-12
LABELLED_WEIGHT = 2
"""A labelled row is drawn this many times as often as a pseudo-labelled one of its label."""
_REMOTE = 1.5, 2.25
"""The remoteness at which a text begins to count as remote, and that at which it counts in full."""
_DOUBTFUL = 1.45, 2.0
"""The same for doubt. It begins sooner, since a model grows surest of the new intents that are nearest to its own."""
_PRIOR_REMOTE, _PRIOR_ROWS = 0.08, 50
"""The usual share of remote texts among those of known intents, and as how many validation rows that counts."""
_REMOTE_DEVIATION = 0.25
"""Of how much one text counts. An excess within one standard error is put down to chance."""


class Guess(NamedTuple):
    row: Example
    prediction: Record
    vectors: Vectors | None
    """Of this one text, from a model with intents."""
    doubt: float = 0.0
    """How likely it is taken to be of an intent that the model does not know."""


class PseudoLabel(NamedTuple):
    row: Example
    sureness: tuple[float, ...]


def with_doubts(guesses: Sequence[Guess], validation: Sequence[Guess], scope: Scope | None) -> list[Guess]:
    """Doubt the texts that lie together, away from the labelled rows, as far as there are too many of them.

    Some texts of known intents are remote too, and a model gains most from those. The `validation` rows, which are
    all of known intents, tell how many to expect.
    """
    if scope is None or not guesses:
        return list(guesses)
    together = [*guesses, *validation]
    in_scope = np.array([guess.prediction["in_scope"] for guess in together])
    _, labels = np.unique([guess.prediction["ranking"][0]["label"] for guess in together], return_inverse=True)
    distances = remoteness(scope.references[0], _vectors(together), in_scope, labels)
    in_log, in_validation = np.split(np.interp(distances, _REMOTE, (0, 1)), [len(guesses)])
    rows = len(validation) + _PRIOR_ROWS
    expected = (in_validation.sum() + _PRIOR_ROWS * _PRIOR_REMOTE) / rows
    expected += _REMOTE_DEVIATION * math.sqrt(1 / rows + 1 / len(guesses))
    excess = 1 - expected / max(in_log.mean(), expected)
    doubts = excess * np.interp(distances[: len(guesses)], _DOUBTFUL, (0, 1))
    return [guess._replace(doubt=doubt) for guess, doubt in zip(guesses, doubts.tolist(), strict=True)]


def pseudo_labels(kind: Kind, guesses: Sequence[Guess], scope: Scope | None, seed: int = 0) -> list[PseudoLabel]:
    """Label each text as the model predicts it, but settle its one intent with its neighbours.

    A text gets a random intent with the chance of its doubt, which teaches the model to be unsure of such texts. To
    leave them out is not enough, since it grows surer of all texts. One with a set of labels is left out instead.
    """
    random = Random(seed)
    predictions = [guess.prediction for guess in guesses]
    sureness: list[tuple[float, ...]] = [(prediction["confidence"],) for prediction in predictions]
    if scope is not None and guesses and all(one.get("label") for one in predictions):
        labels, chances = zip(*_by_neighbours(guesses, scope), strict=True)
        # Doubt of a span counts first. The model's own doubt of the intent no longer holds.
        rests = (one["confidence"] / label_confidence(one) for one in predictions)
        sureness = list(zip(rests, chances, strict=True))
        intents = scope.intents
        for place, (guess, label) in enumerate(zip(guesses, labels, strict=True)):
            is_drawn = label in intents and random.random() < guess.doubt
            predictions[place] = relabelled(guess.prediction, random.choice(intents) if is_drawn else label)
    found, unreadable = [], set()
    for guess, prediction, sure in zip(guesses, predictions, sureness, strict=True):
        if kind.name == "multilabel" and random.random() < guess.doubt:
            continue
        try:
            found.append(PseudoLabel(kind.read(kind.write(guess.row) | kind.predicted_part(prediction)), sure))
        except InputError:  # A text such as "a ] b" has no tree that can be read back.
            unreadable.add(kind.unit(guess.row))
    return [one for one in found if kind.unit(one.row) not in unreadable]


def _by_neighbours(guesses: Sequence[Guess], scope: Scope) -> Iterator[tuple[str, float]]:
    known, known_labels = scope.references
    rankings = [guess.prediction["ranking"] for guess in guesses]
    labels = sorted({entry["label"] for ranking in rankings for entry in ranking})
    numbers = {label: number for number, label in enumerate(dict.fromkeys([*labels, *known_labels]))}
    chances = np.zeros((len(guesses), len(numbers)), np.float32)
    for row, ranking in zip(chances, rankings, strict=True):
        row[[numbers[entry["label"]] for entry in ranking]] = [entry["score"] for entry in ranking]
    chances = propagated(known, np.array([numbers[label] for label in known_labels]), _vectors(guesses), chances)
    names = list(numbers)
    return ((names[row.argmax()], float(row.max())) for row in chances)


def _vectors(guesses: Sequence[Guess]) -> Vectors:
    return Vectors(*map(np.stack, zip(*(guess.vectors or () for guess in guesses), strict=True)))


def surest(kind: Kind, found: Sequence[PseudoLabel], labelled: Sequence[Example], share: float) -> list[Example]:
    """Keep the surest share of each label's rows, since one threshold for all would keep only the easy labels.

    A dialogue is kept or left whole. It has the labels of its last turn, and is as sure as its least sure turn, whose
    error the later states would inherit.
    """
    sureness = {id(one.row): one.sureness for one in found}
    passages, kept = passages_of(kind, (one.row for one in found)), []
    for places in _by_rarest_label(kind, [rows[-1] for rows in passages], labelled).values():
        places.sort(key=lambda place: min(sureness[id(row)] for row in passages[place]), reverse=True)
        kept += places[: math.ceil(share * len(places))]
    return [row for place in sorted(kept) for row in passages[place]]


def drawn(kind: Kind, labelled: Sequence[Example], pseudo: Sequence[Example], count: int, seed: int) -> list[int]:
    """Draw about `count` places among all the rows, with labels in the proportions that the labelled ones have.

    Otherwise the model would learn which labels are frequent in the logs, and lose the rare ones.
    """
    groups = _by_rarest_label(kind, [*labelled, *pseudo], labelled)
    labelled_places = {label: [place for place in places if place < len(labelled)] for label, places in groups.items()}
    total, random, chosen = sum(max(len(places), 1) for places in labelled_places.values()), Random(seed), list[int]()
    for label, places in groups.items():
        members = places + labelled_places[label] * (LABELLED_WEIGHT - 1)
        chosen += islice(_reshuffled(members, random), math.ceil(count * max(len(labelled_places[label]), 1) / total))
    return chosen


def _reshuffled(members: Sequence[int], random: Random) -> Iterator[int]:
    while True:
        yield from random.sample(members, len(members))


def _by_rarest_label(kind: Kind, rows: Sequence[Example], labelled: Sequence[Example]) -> dict[str, list[int]]:
    """Group the rows' places by their rarest label. Those without any label or slot are a group too."""
    uses, groups = Counter(label for row in labelled for label in set(kind.labels(row.target))), defaultdict(list)
    for place, row in enumerate(rows):
        groups[min(kind.labels(row.target), key=lambda label: (uses[label], label), default="")].append(place)
    return groups


def propagated(known: Vectors, labels: NDArray[Any], texts: Vectors, chances: Matrix) -> Matrix:
    """Improve `chances` (texts x labels) by neighbours, given the `known` rows and their labels' numbers."""
    fixed = np.zeros((len(labels), chances.shape[1]), np.float32)
    fixed[np.arange(len(labels)), labels] = 1
    to_known, among_texts = _links(known, texts)
    from_known = to_known @ fixed
    for _ in range(_PASSES):
        spread = chances
        for _ in range(_STEPS):
            spread = _FROM_NEIGHBOURS * (from_known + among_texts @ spread) + (1 - _FROM_NEIGHBOURS) * chances
        spread = _balanced(spread, np.maximum(fixed.sum(0), 1))
        chances = _shares(spread**2)
    return spread


def remoteness(known: Vectors, texts: Vectors, in_scope: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Measure how far each text's neighbourhood is from the `known` rows, where 1 is usual for its predicted label.

    One text of a new intent may look familiar. But its neighbours, and theirs, have no labelled row among them.
    """
    to_known, among_texts = _links(known, texts)
    distance = unfamiliarity = 1 - in_scope
    for _ in range(_WALK_STEPS):
        distance = _FROM_NEIGHBOURS * (among_texts @ distance) + (1 - _FROM_NEIGHBOURS) * unfamiliarity
    # What is usual is told by the texts next to labelled rows, however many others are of new intents.
    links = to_known.sum(1)
    usual = max(links @ distance / max(links.sum(), _TINY), _TINY)
    # An intent that is frequent in the logs has its labelled rows further between.
    weights = np.bincount(labels, links) + _USUAL_LINKS
    by_label = (np.bincount(labels, links * distance) + _USUAL_LINKS * usual) / weights
    return distance / np.maximum(by_label, usual)[labels]


def _links(known: Vectors, texts: Vectors) -> tuple[Any, Any]:
    """Give each text's links to the known rows, and to the other texts."""
    count = len(known.final)
    graph = _neighbour_graph(Vectors(*map(np.concatenate, zip(known, texts, strict=True))))[count:]
    return graph[:, :count], graph[:, count:]


def _neighbour_graph(vectors: Vectors) -> Any:
    """Link each text with its nearest, in both directions, in a sparse matrix whose rows sum to 1."""
    from scipy.sparse import csr_array, diags_array

    middle = unit_rows(vectors.middle - vectors.middle.mean(0, dtype=np.float32))
    points = np.hstack([unit_rows(vectors.final) * (1 - _MIDDLE_SHARE) ** 0.5, middle * _MIDDLE_SHARE**0.5])
    size, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    neighbours, weights = [], []
    for start in range(0, size, _ROWS_AT_ONCE):
        cosines = points[start : start + _ROWS_AT_ONCE] @ points.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        neighbours.append(np.argpartition(cosines, -count, axis=1)[:, -count:].copy())
        nearest = np.take_along_axis(cosines, neighbours[-1], axis=1)
        weights.append(np.exp((nearest - nearest.max(1, keepdims=True)) / _TEMPERATURE))
    links = np.concatenate(weights).ravel(), np.concatenate(neighbours).ravel(), np.arange(size + 1) * count
    graph = csr_array(links, (size, size))
    graph = graph + graph.T
    return csr_array(diags_array(1 / graph.sum(1)) @ graph)


def _balanced(chances: Matrix, counts: Matrix) -> Matrix:
    """Apply Sinkhorn's scaling with a soft constraint, so that a label does not swallow its neighbour's texts."""
    factors = np.ones_like(counts)
    for _ in range(_BALANCING_STEPS):
        # As if each label had one text more, or a label that no text has would be scaled up without bound.
        totals = chances.T @ (1 / np.maximum(chances @ factors, _TINY)) + 1
        factors = (counts / totals) ** _BALANCE
        factors /= factors.mean()
    return _shares(chances * factors)


def _shares(weights: Matrix) -> Matrix:
    return weights / np.maximum(weights.sum(1, keepdims=True), _TINY)
