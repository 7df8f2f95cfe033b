"""Text to token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from dialoglue.models.spelling.vocabulary import Vocabulary
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import warn

Ids = list[int]


@dataclass(frozen=True)
class Joined:
    """One text, or two in one sequence."""

    ids: Ids
    second: int
    """Where the second text starts, or without one, the length."""

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class SpecialIds:
    pad: int | None
    mask: int | None
    unknown: int | None


class Encoded(NamedTuple):
    ids: list[Ids]
    offsets: list[list[tuple[int, int]]]


class Tokenizer:
    def __init__(
        self, backend: Any, special: SpecialIds, window: int, prompt: str = "", *, reads_whole: bool = True
    ) -> None:
        """Wrap a `Tokenizer` of the library tokenizers, which a packaged model opens without transformers."""
        backend.no_padding()
        backend.no_truncation()
        self.backend, self.special = backend, special
        self.window = window
        """The most tokens that the encoder takes at once, special ones included."""
        self.reads_whole = reads_whole
        """False in a stored model that was trained on the first window of each text, and so predicts from that."""
        self.pad_id, self.mask_id = special.pad or 0, special.mask
        self.size: int = backend.get_vocab_size()
        self.blank_id = special.mask or special.unknown or self.pad_id
        """Stands in for a token that is hidden or absent."""
        probe = backend.encode("a")
        plain = [position for position, is_special in enumerate(probe.special_tokens_mask) if not is_special]
        self.opening: Ids = probe.ids[: plain[0]]
        self.closing: Ids = probe.ids[plain[-1] + 1 :]
        pair = backend.encode("a", "a")
        parts = pair.sequence_ids
        self.between: Ids = pair.ids[len(self.opening) + parts.count(0) : parts.index(1)] or self.closing
        self.marks_second: bool = pair.type_ids[-1] == 1
        """Whether the second text of a pair has a token type of its own."""
        self.prompt = prompt
        self._prompt_ids: Ids = self.encode([prompt.rstrip()]).ids[0] if prompt else []
        self.prompt_gap = prompt[len(prompt.rstrip()) :]
        """The space that ends the prompt, which some tokenizers join to the next word."""
        self.prompt_tokens = len(self.opening) + len(self._prompt_ids) if prompt else 0
        """How many tokens stand before a prompted text, special ones included. 0 without a prompt."""
        if self.prompt_tokens > window // 2:
            raise InputError(f"its prompt takes {self.prompt_tokens} tokens. Set a higher `options['max_tokens']`")

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Encode texts without special tokens. A literal "[SEP]" in a text stays text."""
        self.backend.encode_special_tokens = True  # A copy of the backend forgets it.
        encodings = self.backend.encode_batch(list(texts), add_special_tokens=False)
        return Encoded([one.ids for one in encodings], [one.offsets for one in encodings])

    def lead(self, context: Ids) -> Ids:
        """Make what stands before a text that is read in windows. The prompt and a context may fill half of each."""
        room = self.window // 2 - len(self._prompt_ids)
        return self.opening + self._prompt_ids + (context[:room] + self.closing if context else [])

    def is_word(self, word: str) -> bool:
        """Tell whether the vocabulary has the word whole, as it has the common words and names of its languages."""
        spellings = self.encode([f" {word}", f" {word.capitalize()}"]).ids
        return any(len(ids) == 1 for ids in spellings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """List the tokens that open a word, without the mark that some tokenizers give those."""
        mark = "".join(self.backend.encode(" a", add_special_tokens=False).tokens).removesuffix("a")[-1:]
        tokens = map(self.backend.id_to_token, range(self.size))
        return Vocabulary(token[len(mark) :] for token in tokens if token and token.startswith(mark))

    def letters_of(self, token: int) -> str:
        """Spell a token that is a word or a piece of one. Any other has no letters."""
        text = self.backend.decode([token], skip_special_tokens=False).strip().removeprefix("##")
        return text if text.isalpha() else ""

    def sequences(self, texts: Sequence[str], *, prompted: bool = True) -> list[Ids]:
        """Make each text one sequence. The encoder reads one that is longer than its window in several."""
        prompt = self.prompt if prompted else ""
        encoded = self.encode([prompt + text for text in texts]).ids
        if not self.reads_whole:
            room = self.window - len(self.opening) - len(self.closing)
            self._warn_of_cuts(sum(len(ids) > room for ids in encoded))
            encoded = [ids[:room] for ids in encoded]
        return [self.opening + ids + self.closing or [self.pad_id] for ids in encoded]

    def joined(self, firsts: Sequence[str], seconds: Sequence[str | None]) -> list[Joined]:
        """Make each pair of texts one sequence."""
        firsts = [self.prompt + text for text in firsts]
        distinct = list(dict.fromkeys([*firsts, *(text or "" for text in seconds)]))
        tokens = dict(zip(distinct, self.encode(distinct).ids, strict=True))
        sequences, cuts = [], 0
        for first, second in zip(firsts, seconds, strict=True):
            one, other, between = tokens[first], tokens[second or ""], [] if second is None else self.between
            room = self.window - len(self.opening) - len(between) - len(self.closing)
            if not self.reads_whole and len(one) + len(other) > room:
                cuts += 1
                other = other[: max(room // 2, room - len(one))]
                one = one[: room - len(other)]
            start = self.opening + one + between
            ids = start + other + self.closing or [self.pad_id]
            sequences.append(Joined(ids, len(ids) if second is None else len(start)))
        self._warn_of_cuts(cuts)
        return sequences

    def _warn_of_cuts(self, count: int) -> None:
        if count:
            warn(
                f"{counted(count, 'text')} truncated to {self.window} tokens, as when this model was trained. "
                "To read whole texts, train the model again with this version of dialoglue."
            )

    def windows(self, texts: Sequence[Sequence[str]]) -> list[Ids]:
        """Join each text's utterances with separators, in as many sequences as that takes."""
        room = self.window - len(self.opening) - len(self.closing)
        utterances = iter(self.encode([utterance for text in texts for utterance in text]).ids)
        sequences = []
        for text in texts:
            ids: Ids = []
            for tokens in filter(None, islice(utterances, len(text))):
                ids += self.closing + tokens if ids else tokens
            sequences += [self.opening + ids[at : at + room] + self.closing for at in range(0, len(ids), room)]
        return sequences
