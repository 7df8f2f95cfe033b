"""BERT's word pieces, in which DialoGLUE's official labels are written."""

from functools import cache
from typing import Any

from dialoglue.errors import InputError
from dialoglue.files import file_digest
from dialoglue.hub import hub_file

BERT = "google-bert/bert-base-uncased"
_VOCABULARY_SHA256 = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"


class WordPieces:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._known: dict[str, list[str]] = {}

    def __call__(self, word: str) -> list[str]:
        if word not in self._known:
            self._known[word] = self._tokenizer.encode(word, add_special_tokens=False).tokens
        return self._known[word]


@cache
def bert_pieces() -> WordPieces:
    """From the vocabulary alone: transformers would import torch."""
    from tokenizers import BertWordPieceTokenizer

    path = hub_file(BERT, "vocab.txt")
    if file_digest(path) != _VOCABULARY_SHA256:
        raise InputError(f"{path} is not the published vocabulary of {BERT}")
    return WordPieces(BertWordPieceTokenizer(str(path), lowercase=True))
