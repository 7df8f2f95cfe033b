"""What a reader is shown of groups: their telling words, their typical texts, and their places on a map."""

from collections.abc import Sequence

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.manifold import TSNE

from dialoglue.discovery.space import Floats, Numbers, Points, one_hot

_WORDS, _EXAMPLES = 6, 10
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W{_UNSPACED}]+(?:['\u2019]\w+)?|[^\w\s\p{{C}}]+")
"""A script without spaces is cut into pairs of characters."""
_MINOR_WEIGHT = 0.3
"""Of function words, numbers and signs."""


def telling_words(texts: Sequence[str], groups: Numbers) -> list[list[str]]:
    """List for each group the words that many of its texts have, and few other texts."""
    counter = CountVectorizer(analyzer=lambda text: _WORD.findall(text.casefold()) or [text], binary=True)
    uses = counter.fit_transform(texts)
    words, everywhere = counter.get_feature_names_out(), np.asarray(uses.sum(0))[0]
    members = one_hot(groups).T
    in_groups, found = (members @ uses).tocsr(), []
    for group, size in enumerate(members.sum(1)):
        own = in_groups[[group]]
        inside = own.data / size
        outside = (everywhere[own.indices] - own.data + 0.5) / (len(texts) - size + 1)
        weights = [_MINOR_WEIGHT if _is_minor(word) else 1 for word in words[own.indices]]
        scores = inside * np.log1p(inside / outside) * weights
        found.append(words[own.indices[np.lexsort((own.indices, -scores))[:_WORDS]]].tolist())
    return found


def _is_minor(word: str) -> bool:
    stem = regex.split("['\u2019]", word)[0]
    return stem in ENGLISH_STOP_WORDS or not any(map(str.isalpha, stem))


def typical(points: Points, centre: Floats, messages: Numbers) -> Numbers:
    """Choose the texts of a group that are nearest to its centre, with a bonus for those that are often repeated."""
    return np.argsort(-(points @ centre + 0.05 * np.log(messages)), kind="stable")[:_EXAMPLES]


def laid_out(centres: Points, seed: int) -> Floats:
    """Place centres in the unit square, those that are alike near each other."""
    if len(centres) < 4:
        return np.array([[0.3, 0.35], [0.7, 0.35], [0.5, 0.7]])[: len(centres)]
    perplexity = min(8, (len(centres) - 1) / 2)
    layout = TSNE(perplexity=perplexity, init="random", method="exact", random_state=seed % 2**32)
    places = layout.fit_transform(centres)
    return (places - places.min(0)) / np.ptp(places, axis=0)
