"""The tokens that are nearest to a token among the word embeddings. In a multilingual encoder, many translate it."""

from collections.abc import Collection

import torch
from torch.nn.functional import normalize

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tokenizer import Ids

_NEIGHBOURS = 20
_TOKENS_AT_ONCE = 256


def nearest_tokens(backbone: Backbone, tokens: Collection[int]) -> dict[int, Ids]:
    tokenizer, ordered = backbone.tokenizer, sorted(tokens)
    vectors = backbone.word_embeddings(torch.arange(tokenizer.size, device=backbone.device))
    vectors = normalize(vectors - vectors.mean(0))
    special = [tokenizer.pad_id, tokenizer.blank_id, *tokenizer.opening, *tokenizer.closing]
    found: list[Ids] = []
    for block in backbone.tensor(ordered).split(_TOKENS_AT_ONCE):
        cosines = (vectors[block] @ vectors.T).scatter_(1, block[:, None], -1.0)
        cosines[:, special] = -1
        found += cosines.topk(min(_NEIGHBOURS, tokenizer.size)).indices.tolist()
    return dict(zip(ordered, found, strict=True))
