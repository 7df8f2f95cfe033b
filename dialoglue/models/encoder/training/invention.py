"""Invented values, which stand in training for the names that it never shows."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from random import Random

import torch
from torch.nn.functional import normalize

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tokenizer import Ids

_TOKENS_AT_ONCE = 256


def nearest_tokens(backbone: Backbone, tokens: Collection[int], count: int = 20) -> dict[int, Ids]:
    tokenizer, ordered = backbone.tokenizer, sorted(tokens)
    vectors = backbone.word_embeddings(torch.arange(tokenizer.size, device=backbone.device))
    vectors = normalize(vectors - vectors.mean(0))
    special = [tokenizer.pad_id, tokenizer.blank_id, *tokenizer.opening, *tokenizer.closing]
    found: list[Ids] = []
    for block in backbone.tensor(ordered).split(_TOKENS_AT_ONCE):
        cosines = (vectors[block] @ vectors.T).scatter_(1, block[:, None], -1.0)
        cosines[:, special] = -1
        found += cosines.topk(min(count, tokenizer.size)).indices.tolist()
    return dict(zip(ordered, found, strict=True))


def is_name(value: str) -> bool:
    """Tell whether a value is made of words alone, unlike a time, an amount or a code."""
    return any(map(str.isalpha, value)) and not any(map(str.isdigit, value))


_LINKS = ("of", "of the", "and", "and the", "in", "in the", "on the", "to", "for", "with", "at", "a")
_SMALL_WORDS = {word for link in _LINKS for word in link.split()}
_NEIGHBOURS = 100
_COMMON_PART = 4
"""Vocabularies list their tokens by frequency, so one that is in the first of so many parts is common."""
_TRIES = 20


class Inventor:
    """Makes up names from the encoder's vocabulary."""

    def __init__(self, backbone: Backbone, values: Iterable[str]) -> None:
        """Prepare to vary these values. Make it before training moves the embeddings, or a resumed run differs."""
        self._tokenizer = tokenizer = backbone.tokenizer
        words = sorted({word for value in filter(is_name, values) for word in value.split()})
        self._ids = dict(zip(words, tokenizer.encode([f" {word}" for word in words]).ids, strict=True))
        tokens = set(chain.from_iterable(self._ids.values()))
        self._neighbours = nearest_tokens(backbone, tokens, _NEIGHBOURS) if tokens else {}

    def like(self, known: Sequence[str], random: Random) -> str:
        """Invent a value in the shape and the letter case of one of a slot's, at times shorter or longer.

        Where the one that is drawn is no name, it is returned as it is.
        """
        model = random.choice(known)
        if not is_name(model):
            return model
        words = model.split()
        change = random.choices(("keep", "shorten", "lengthen", "link"), (11, 3, 3, 3 if len(words) > 1 else 1))[0]
        if change == "shorten":
            words = words[-1:]
        elif change != "keep":
            link = random.choice(_LINKS).split() if change == "link" else []
            words = [*words, *link, random.choice(random.choice(known).split()[-1:] or words)]
        invented = [word if word.lower() in _SMALL_WORDS else self._word_for(word, random) for word in words]
        return " ".join(invented)

    def _word_for(self, word: str, random: Random) -> str:
        """Draw a word of like meaning, a common one, a rare one or a non-word."""
        sort = random.choices(("near", "common", "rare", "none"), (4, 3, 1, 2))[0]
        size = self._tokenizer.size
        if sort == "near":
            letters = "".join(self._letters(self._neighbours[token], random) for token in self._ids.get(word, ()))
        elif sort == "none":
            letters = self._letters(range(size), random) + self._letters(range(size), random)[-3:]
        else:
            letters = self._letters(range(size // _COMMON_PART if sort == "common" else size), random)
        return (letters.capitalize() if word[0].isupper() else letters.lower()) or word

    def _letters(self, tokens: Sequence[int], random: Random) -> str:
        """Spell one of the tokens that are made of letters. A single letter counts only in a script without case."""
        drawn = (self._tokenizer.letters_of(random.choice(tokens)) for _ in range(_TRIES))
        is_any = isinstance(tokens, range)
        return next((one for one in drawn if len(one) > 1 or (one.lower() == one.upper() != "" and not is_any)), "")
