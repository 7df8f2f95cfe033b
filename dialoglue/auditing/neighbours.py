"""How alike rows are, by their spelling and, if the model has a frozen encoder, by their meaning."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from dialoglue.kinds import Kind
from dialoglue.models.shared_encoders import Embeddings
from dialoglue.types import Example, plain_words, text_key

_SPELLING_SHARE = 0.3
_SPELLING_WIDTH = 768
_NEAREST = 3
_MOST_CELLS = 10_000_000


class Neighbours:
    """Rows are known by their places."""

    def __init__(self, kind: Kind, rows: Sequence[Example], meanings: Mapping[str, Embeddings]) -> None:
        texts = [" ".join(kind.utterances(row)) for row in rows]
        self._texts = list(map(text_key, texts))
        self._vectors = _spellings(list(map(plain_words, texts)))
        if all(row.text in meanings for row in rows):
            parts = np.stack([meanings[row.text] for row in rows]), self._vectors
            self._vectors = np.hstack([parts[0] * (1 - _SPELLING_SHARE) ** 0.5, parts[1] * _SPELLING_SHARE**0.5])

    def nearest(self, places: Sequence[int], labels: Sequence[str]) -> Iterator[list[tuple[int, float]]]:
        """For each, the other rows that are most like it, and how much. Repeats that are labelled alike count once."""
        pool = list(
            {pair: place for place, pair in reversed(list(enumerate(zip(self._texts, labels, strict=True))))}.values()
        )
        rows = (row for block in self._similarities(places, pool) for row in block)
        for place, similarities in zip(places, rows, strict=True):
            best = np.argsort(-similarities, kind="stable")[: _NEAREST + 1]
            own = self._texts[place], labels[place]
            found = [(pool[at], float(similarities[at])) for at in best]
            yield [pair for pair in found if (self._texts[pair[0]], labels[pair[0]]) != own][:_NEAREST]

    def by_label(self, places: Sequence[int], labelled: Mapping[int, int], count: int) -> Iterator[Embeddings]:
        """For each, its mean similarity to the nearest few `labelled` rows of each label. NaN where there are none."""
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
    """TF-IDF weights of character n-grams. They are projected, since sparse products of all pairs are slow."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize
    from sklearn.random_projection import SparseRandomProjection

    if not any(texts):
        return np.zeros((len(texts), 1), np.float32)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32)
    weights = vectorizer.fit_transform(texts)
    if weights.shape[1] <= _SPELLING_WIDTH:
        return weights.toarray()
    projection = SparseRandomProjection(_SPELLING_WIDTH, density=0.02, dense_output=True, random_state=0)
    return normalize(projection.fit_transform(weights))
