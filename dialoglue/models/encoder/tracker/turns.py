"""A tokenised exchange, and what the tracker carries from one turn to the next."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.models.encoder.tracker.words import Case, cases_of, find_value, find_words, word_key
from dialoglue.types import Example
from dialoglue.types.edits import AS_READ, Rewrite
from dialoglue.types.states import State, domain_of

START, END, FIRST_TOKEN, LAST_TOKEN = range(4)
LEAST_SIZE = 2
"""Of a padded axis of a head's inputs. A trace would take an axis of 1 to be always that."""
AGE_CLASSES = 5
"""0, 1 or 2 turns ago, earlier, and never."""
_SLOTS_RECALLED = 2
_TOKENS_RECALLED = 20
_TEXTS_AT_ONCE = 1_000


class Offer(NamedTuple):
    """The value that the system last said for a slot, which the user may yet accept."""

    value: str
    age: int


@dataclass(frozen=True, slots=True)
class Memory:
    state: State = field(default_factory=dict)
    ages: Mapping[str, int] = field(default_factory=dict)
    """For each slot that has changed: the turns since, 0 if it changed in the last one."""
    user_ids: Sequence[int] = ()
    """The user's last words."""
    offers: Mapping[str, Offer] = field(default_factory=dict)

    def after(self, turn: "Turn", state: State, offered: State | None = None) -> Self:
        changed = sorted(slot for slot in {*self.state, *state} if self.state.get(slot) != state.get(slot))
        ages = {slot: age + 1 for slot, age in self.ages.items()} | dict.fromkeys(changed, 0)
        offers = {slot: Offer(value, age + 1) for slot, (value, age) in self.offers.items()}
        offers |= {slot: Offer(value, 0) for slot, value in (offered or {}).items()}
        return type(self)(state, ages, turn.ids[turn.user_token :], offers)

    def domain_ages(self) -> dict[str, int]:
        """Count, for each domain, the turns since any of its slots changed."""
        oldest_first = sorted(self.ages, key=self.ages.__getitem__, reverse=True)
        return {domain_of(slot): self.ages[slot] for slot in oldest_first}

    def recollection(self, name_ids: Mapping[str, Ids]) -> Ids:
        """Recall the dialogue's topic: the slots that changed last and any words that the user has said since."""
        age = min(self.ages.values(), default=1)
        latest = [slot for slot in sorted(self.ages) if self.ages[slot] == age][: 1 if age else _SLOTS_RECALLED]
        ids = [token for slot in latest for token in name_ids[slot]]
        return ids + list(self.user_ids[: _TOKENS_RECALLED if age else 0])


def age_class(age: int | None) -> int:
    return AGE_CLASSES - 1 if age is None else min(age, AGE_CLASSES - 2)


@dataclass(frozen=True, slots=True)
class Turn:
    example: Example
    ids: Ids
    """The system's tokens, a separator, and the user's."""
    user_token: int
    words: NDArray[np.int32]
    """For each word: its characters in its speaker's text, and its first and last token in `ids`."""
    user_word: int
    memory: Memory = field(default_factory=Memory)
    target: State | None = None
    offered: State = field(default_factory=dict)
    """In training, the values in the system's words that are known to be meant for a slot."""

    def __len__(self) -> int:
        return len(self.ids)

    def text_of(self, first: int, last: int) -> str:
        text = self.example.system if first < self.user_word else self.example.text
        return text[self.words[first, START] : self.words[last, END]]

    def text_around(self, first: int, last: int, value: str) -> str:
        """Give the words with as much around them as spells the value, such as its article or its full stop."""
        text = self.example.system if first < self.user_word else self.example.text
        start, end = self.words[first, START], self.words[last, END]
        places = re.finditer(re.escape(value), text, re.IGNORECASE)
        return next((one[0] for one in places if one.start() <= start and end <= one.end()), text[start:end])

    def text_after(self, last: int) -> str:
        text = self.example.system if last < self.user_word else self.example.text
        return text[self.words[last, END] :]

    def word_texts(self) -> list[str]:
        texts = (self.example.system, self.example.text)
        places = self.words[:, [START, END]].tolist()
        return [texts[position >= self.user_word][start:end] for position, (start, end) in enumerate(places)]

    def said_by_user(self, value: str) -> list[tuple[int, int]]:
        """Find the first and last of the user's words at each place where they spell the value."""
        return find_value(list(map(word_key, self.word_texts()[self.user_word :])), value)

    def word_cases(self) -> list[Case]:
        words = self.word_texts()
        return [*cases_of(words[: self.user_word]), *cases_of(words[self.user_word :])]


def tokenise_turns(tokenizer: Tokenizer, examples: Sequence[Example]) -> list[Turn]:
    systems = _tokenised(tokenizer, [Rewrite(row.system, ()) for row in examples])
    users = _tokenised(tokenizer, [row.context.get(AS_READ) or Rewrite(row.text, ()) for row in examples])
    turns = []
    for example, (system_ids, system_words), (user_ids, user_words) in zip(examples, systems, users, strict=True):
        before = system_ids + (tokenizer.closing or [tokenizer.blank_id])
        user_words[:, FIRST_TOKEN:] += len(before)
        words = np.concatenate([system_words, user_words])
        turns.append(Turn(example, before + user_ids, len(before), words, len(system_words)))
    return turns


def _tokenised(tokenizer: Tokenizer, texts: Sequence[Rewrite]) -> Iterator[tuple[Ids, NDArray[np.int32]]]:
    """Give the tokens of each text as it is read, and its words as they were typed."""
    for offset in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts[offset : offset + _TEXTS_AT_ONCE]
        encoded = tokenizer.encode([text.new for text in part])
        for text, ids, offsets in zip(part, encoded.ids, encoded.offsets, strict=True):
            places = [text.back(*place) for place in offsets] if text.edits else offsets, find_words(text.old)
            tokens, words = (np.array(pairs, dtype=np.int32).reshape(-1, 2) for pairs in places)
            # A word that the tokenizer erases borrows a neighbour's token.
            first = np.searchsorted(tokens[:, END], words[:, START], side="right").clip(max=max(len(ids) - 1, 0))
            last = np.maximum(np.searchsorted(tokens[:, START], words[:, END]) - 1, first)
            yield ids, np.column_stack([words, first, last]).astype(np.int32)
