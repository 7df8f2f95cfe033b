"""Logistic regression on TF-IDF weights of word and character n-grams."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from dialoglue.models.in_scope import Vectors
from dialoglue.models.linear import LinearModel
from dialoglue.splits import Stage
from dialoglue.support.files import read_json, write_json
from dialoglue.types import Example, Record

TERMS_FILE = "terms.json"
_ANALYSES: dict[str, Record] = {
    "words": {"analyzer": "word", "ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"},
    "characters": {"analyzer": "char_wb", "ngram_range": (2, 4)},
}


class NgramWeights:
    """What scikit-learn's `TfidfVectorizer` gives, for "words" or for "characters"."""

    def __init__(self, analysis: str, stored: Record | None = None) -> None:
        self._counter = CountVectorizer(**_ANALYSES[analysis], vocabulary=stored and stored["terms"], dtype=np.float32)
        self._weigher = TfidfTransformer(sublinear_tf=True)
        if stored:
            self._weigher.idf_ = np.array(stored["idf"], dtype=np.float32)

    def fit_transform(self, texts: Sequence[str]) -> Any:
        return self._weigher.fit_transform(self._counts(self._counter.fit_transform, texts))

    def transform(self, texts: Sequence[str]) -> Any:
        return self._weigher.transform(self._counts(self._counter.transform, texts))

    def to_json(self) -> Record:
        return {"terms": self._counter.get_feature_names_out().tolist(), "idf": self._weigher.idf_.tolist()}

    def _counts(self, count: Any, texts: Sequence[str]) -> Any:
        """Count n-grams. Those of characters never cross white space, so each distinct word is cut up only once."""
        if self._counter.analyzer == "word" or not any(map(str.split, texts)):
            return count(texts)
        words = CountVectorizer(analyzer=str.split, dtype=np.float32)
        return (words.fit_transform(texts) @ count(words.get_feature_names_out())).sorted_indices()


class Tfidf(LinearModel):
    def fit(self, stage: Stage) -> None:
        self._ngrams = {name: NgramWeights(name) for name in _ANALYSES}
        texts = [example.text for example in (*stage.train, *self._wordings(stage))]
        texts += dict.fromkeys(example.system for example in stage.train if example.system)
        for ngrams in self._ngrams.values():
            ngrams.fit_transform(texts)
        super().fit(stage)

    def _vectors(self, examples: Sequence[Example]) -> Vectors:
        texts = [row.text for row in examples]
        return Vectors(hstack([ngrams.transform(texts) for ngrams in self._ngrams.values()], format="csr"))

    def save(self, folder: Path) -> Record:
        write_json(folder / TERMS_FILE, {name: ngrams.to_json() for name, ngrams in self._ngrams.items()})
        return super().save(folder)

    def load(self, folder: Path, state: Record) -> None:
        self._ngrams = {name: NgramWeights(name, stored) for name, stored in read_json(folder / TERMS_FILE).items()}
        super().load(folder, state)
