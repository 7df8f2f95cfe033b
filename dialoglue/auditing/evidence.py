"""What an audit knows of each row: its neighbours, and a prediction by a model that never saw it or its repeats."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dialoglue.auditing.corrections import TARGET_PARTS
from dialoglue.kinds import Kind
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.models.estimator import Embeddings
from dialoglue.models.families import PROBE
from dialoglue.models.recipes import Recipe, resolve_recipe
from dialoglue.models.sharing import sharing
from dialoglue.models.trained import TrainedModel
from dialoglue.splits import Selection
from dialoglue.support import processes
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record, plain_words, text_key
from dialoglue.types.row_hashes import units_of

RANKED = 10
"""How many of a ranking's labels are kept, besides the row's own."""
_LONGEST_RANKING = 200
_AT_ONCE = 2_000


@dataclass(frozen=True)
class OutOfFold:
    """The lists are in the order of `rows`."""

    rows: list[Example]
    predictions: list[Record]
    folds: list[int]
    vectors: dict[str, Embeddings]
    """By text, if the model has a frozen encoder."""
    unjudged: Sequence[str] = ()
    """The parts of the target that the model does not predict."""


def predict_out_of_fold(selection: Selection, recipe: Recipe) -> OutOfFold:
    kind, count, rows = selection.task.kind, selection.folds or 0, scored_rows(selection)
    predictions, folds, vectors = {}, {}, dict[str, Embeddings]()
    with sharing():
        for fold in range(count):
            part = replace(selection, fold=fold)
            inform(f"Fold {fold + 1} of {count}: {recipe.name} predicts {counted(len(scored_rows(part)), 'row')}.")
            model = _fitted(part, recipe)
            for batch in _batches(kind, scored_rows(part)):
                with processes.in_step():
                    found = model.predict_unmarked([row.without_answers() for row in batch], top=_LONGEST_RANKING)
                if recipe.family is PROBE and not recipe.options.to_json()["pre"]:  # All folds have one encoder.
                    texts = [row.text for row in batch]
                    vectors.update(zip(texts, model.encode(texts), strict=True))
                for row, prediction in zip(batch, found, strict=True):
                    if kind.target_field not in prediction:
                        raise InputError(f"{recipe.name} must predict the field {kind.target_field!r} of each row.")
                    predictions[row.id], folds[row.id] = _shortened(kind, row, prediction), fold
    given = {field for prediction in predictions.values() for field in prediction}
    if recipe.family.intents_only and kind.name == "slots":  # Its empty lists are no verdict on the rows' spans.
        field = kind.target_field
        given.remove(field)
        for row in rows:
            predictions[row.id][field] = kind.write_target(row.target)[field]
    used = {field for row in rows for field, value in kind.write_target(row.target).items() if value}
    unjudged = [part for part in TARGET_PARTS.get(kind.name, ()) if part in used - given]
    for name in unjudged:
        warn(f"{recipe.name} predicts no {name}, so the audit judges only the rest of each row. Try `model='fast'`.")
    return OutOfFold(rows, [predictions[row.id] for row in rows], [folds[row.id] for row in rows], vectors, unjudged)


def _fitted(selection: Selection, recipe: Recipe) -> TrainedModel:
    """Train a fold's model, on its validation rows as well, since the audit calibrates by itself."""
    kind, stage = selection.task.kind, screening_of(selection).stage()
    train = [*stage.train, *stage.validation]
    # All other labels are in this fold, and a classifier needs two.
    if not stage.schema.slots and len({kind.meaning(row) for row in train}) == 1:
        recipe = resolve_recipe("majority", kind.name)
    return TrainedModel.fitted(recipe, replace(stage, train=train, validation=[]))


def _batches(kind: Kind, rows: Sequence[Example]) -> Iterator[list[Example]]:
    """Divide the rows into batches, since whole rankings of all would fill the memory."""
    units = units_of(kind, rows)
    for start in range(0, len(units), _AT_ONCE):
        yield [row for unit in units[start : start + _AT_ONCE] for row in unit]


def _shortened(kind: Kind, row: Example, prediction: Record) -> Record:
    if not prediction.get("ranking"):
        return prediction
    own, ranking = set(kind.labels(row.target)), prediction["ranking"]
    return prediction | {"ranking": ranking[:RANKED] + [entry for entry in ranking[RANKED:] if entry["label"] in own]}


_SPELLING_SHARE = 0.3
_SPELLING_WIDTH = 768
_NEAREST = 3
_MOST_CELLS = 10_000_000


class Neighbours:
    """How alike rows are, by their spelling and, if the model has a frozen encoder, by their meaning.

    Rows are known by their places.
    """

    def __init__(self, kind: Kind, rows: Sequence[Example], meanings: Mapping[str, Embeddings]) -> None:
        texts = [" ".join(kind.utterances(row)) for row in rows]
        self._texts = list(map(text_key, texts))
        self._vectors = _spellings(list(map(plain_words, texts)))
        if all(row.text in meanings for row in rows):
            parts = np.stack([meanings[row.text] for row in rows]), self._vectors
            self._vectors = np.hstack([parts[0] * (1 - _SPELLING_SHARE) ** 0.5, parts[1] * _SPELLING_SHARE**0.5])

    def nearest(self, places: Sequence[int], labels: Sequence[str]) -> Iterator[list[tuple[int, float]]]:
        """Find the rows that are most like each of these, and how much. Repeats that are labelled alike count once."""
        first_places = {(self._texts[place], labels[place]): place for place in reversed(range(len(labels)))}
        pool = list(first_places.values())
        rows = (row for block in self._similarities(places, pool) for row in block)
        for place, similarities in zip(places, rows, strict=True):
            best = np.argsort(-similarities, kind="stable")[: _NEAREST + 1]
            own = self._texts[place], labels[place]
            found = [(pool[at], float(similarities[at])) for at in best]
            yield [pair for pair in found if (self._texts[pair[0]], labels[pair[0]]) != own][:_NEAREST]

    def by_label(self, places: Sequence[int], labelled: Mapping[int, int], count: int) -> Iterator[Embeddings]:
        """Give each row's mean similarity to the nearest few `labelled` rows of each label, or NaN without any."""
        distinct = {(label, self._texts[place]): place for place, label in labelled.items()}
        keys = sorted(distinct)
        edges = np.searchsorted([label for label, _ in keys], np.arange(count + 1))
        for block in self._similarities(places, [distinct[key] for key in keys]):
            means = np.full((len(block), count), np.nan, np.float32)
            for label, (start, end) in enumerate(pairwise(edges)):
                if few := min(end - start, _NEAREST):
                    means[:, label] = np.partition(block[:, start:end], -few, axis=1)[:, -few:].mean(1)
            yield from means

    def _similarities(self, places: Sequence[int], others: Sequence[int]) -> Iterator[Embeddings]:
        against, step = self._vectors[list(others)].T, max(_MOST_CELLS // max(len(others), 1), 1)
        for start in range(0, len(places), step):
            yield self._vectors[list(places[start : start + step])] @ against


def _spellings(texts: Sequence[str]) -> Embeddings:
    """Embed texts by the TF-IDF weights of their character n-grams.

    These are projected, since sparse products of all pairs are slow.
    """
    from sklearn.preprocessing import normalize
    from sklearn.random_projection import SparseRandomProjection

    from dialoglue.models.tfidf import NgramWeights

    if not any(texts):
        return np.zeros((len(texts), 1), np.float32)
    weights = NgramWeights("characters").fit_transform(texts)
    if weights.shape[1] <= _SPELLING_WIDTH:
        return weights.toarray()
    projection = SparseRandomProjection(_SPELLING_WIDTH, density=0.02, dense_output=True, random_state=0)
    return normalize(projection.fit_transform(weights))
