"""Invented values, which stand in training for the names that it never shows."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from random import Random

import torch
from torch.nn.functional import normalize

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.types.edits import cased_like
from dialoglue.types.states import is_name

_TOKENS_AT_ONCE = 256


def nearest_tokens(backbone: Backbone, tokens: Collection[int], count: int = 20) -> dict[int, Ids]:
    if not tokens:
        return {}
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


def in_place_of(letters: str, word: str) -> str:
    """Write a token's letters in the case of the word that they replace. Where there are none, the word stays."""
    return cased_like(letters.lower(), word) or word


_LINKS = ("of", "of the", "and", "and the", "in", "in the", "on the", "to", "for", "with", "at", "a")
_SMALL_WORDS = {word for link in _LINKS for word in link.split()}
_NEIGHBOURS = 150
_SORTS = (15, 3, 2)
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
        self._neighbours = nearest_tokens(backbone, tokens, _NEIGHBOURS)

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

    def near(self, word: str, random: Random, among: int = _NEIGHBOURS) -> str:
        """Replace each token of one of the values' words by one of its nearest. Any other word gives no letters."""
        return "".join(self._letters(self._neighbours[token][:among], random) for token in self._ids.get(word, ()))

    def is_token(self, word: str) -> bool:
        """Tell whether one of the values' words is a single token, whose nearest then mean much the same."""
        return len(self._ids.get(word, ())) == 1

    def unlike(self, random: Random) -> str:
        """Draw a word that need not be like any value: a common one, a rare one or a non-word."""
        sort = random.choices(("common", "rare", "none"), (3, 2, 1))[0]
        anywhere = range(self._tokenizer.size)
        letters = self._letters(anywhere[: len(anywhere) // _COMMON_PART] if sort == "common" else anywhere, random)
        return letters + self._letters(anywhere, random)[-3:] if sort == "none" else letters

    def _word_for(self, word: str, random: Random) -> str:
        """Draw a word of like meaning, such a word with a strange ending, or any word.

        Most are alike, since in a new wording only the sort of name may tell its slot.
        """
        sort = random.choices(("near", "strange", "any"), _SORTS)[0]
        anywhere = range(self._tokenizer.size)
        letters = self._letters(anywhere, random) if sort == "any" else self.near(word, random)
        if sort == "strange":
            letters = letters[:5] + self._letters(anywhere, random)[-4:]
        return in_place_of(letters, word)

    def _letters(self, tokens: Sequence[int], random: Random) -> str:
        """Spell one of the tokens that are made of letters. A single letter counts only in a script without case."""
        drawn = (self._tokenizer.letters_of(random.choice(tokens)) for _ in range(_TRIES))
        is_any = isinstance(tokens, range)
        return next((one for one in drawn if len(one) > 1 or (one.lower() == one.upper() != "" and not is_any)), "")
