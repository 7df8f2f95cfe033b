"""Text to token ids."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.errors import InputError, counted, first_few
from dialoglue.examples import Example
from dialoglue.notices import warn

Ids = list[int]


class Tokenizer:
    def __init__(self, pretrained: Any, window: int) -> None:
        if not pretrained.is_fast or len(pretrained) <= len(pretrained.all_special_ids) + 1:
            raise InputError("its tokenizer has no vocabulary or gives no offsets. Save a tokenizer.json beside it")
        self._pretrained = pretrained
        self.window = window
        """The most tokens that the encoder takes at once, special ones included."""
        self.pad_id: int = pretrained.pad_token_id or 0
        self.size = len(pretrained)
        self.mask_id: int | None = pretrained.mask_token_id
        self.blank_id: int = self.mask_id or pretrained.unk_token_id or self.pad_id
        """Stands in for a token that is hidden or absent."""
        probe = pretrained("a", return_special_tokens_mask=True)
        plain = [position for position, special in enumerate(probe["special_tokens_mask"]) if not special]
        self.opening: Ids = probe["input_ids"][: plain[0]]
        self.closing: Ids = probe["input_ids"][plain[-1] + 1 :]

    def encode(self, texts: Sequence[str]) -> Any:
        """Ids and offsets without special tokens. A literal "[SEP]" in a text stays text."""
        return self._pretrained(
            list(texts), add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )

    def truncated(self, examples: Sequence[Example]) -> list[Ids]:
        """Each text as one sequence for the encoder, with a warning if any had to be cut."""
        room = self.window - len(self.opening) - len(self.closing)
        texts = self.encode([example.text for example in examples])["input_ids"]
        if cut := [example.id for example, ids in zip(examples, texts, strict=True) if len(ids) > room]:
            warn(
                f"{counted(len(cut), 'text')} of {len(examples):,} truncated to {self.window} tokens: "
                f"{first_few(cut)}. To read more, train with a higher --set max_tokens."
            )
        return [self.opening + ids[:room] + self.closing or [self.pad_id] for ids in texts]

    def windows(self, texts: Sequence[Sequence[str]]) -> list[Ids]:
        """Each text's utterances with separators between them, in as many sequences as that takes."""
        room = self.window - len(self.opening) - len(self.closing)
        utterances = iter(self.encode([utterance for text in texts for utterance in text])["input_ids"])
        sequences = []
        for text in texts:
            ids: Ids = []
            for tokens in filter(None, islice(utterances, len(text))):
                ids += self.closing + tokens if ids else tokens
            sequences += [self.opening + ids[at : at + room] + self.closing for at in range(0, len(ids), room)]
        return sequences

    def save(self, folder: Path) -> None:
        self._pretrained.save_pretrained(folder)
