"""What is known of words outside the training texts: an encoder's vocabulary, and how words are spelt."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u03ce\u0400-\u04ff"
"""Latin, Greek and Cyrillic. In most other scripts a slip is not one letter, or a word not a run of letters."""
_IS_WORD = re.compile(f"[{LETTER}]{{2,}}").fullmatch
_ORDER = 3
_WORDS_SPELT = 6_000
_COMMON = 500


class Spellings:
    """How often each letter follows each two others, in some distinct words."""

    def __init__(self, words: Iterable[str]) -> None:
        text = "".join(f"  {word} " for word in words)
        self.counts: Counter[str] = Counter()
        """Of runs of one to three letters, and of the same with * for their last. A space marks a word's edge."""
        for gram, count in Counter(text[at : at + _ORDER] for at in range(len(text))).items():
            if len(gram) == _ORDER and not gram.endswith("  ") and (gram[1] != " " or gram[0] == " "):
                for start in range(_ORDER):
                    self.counts[gram[start:]] += count
                    self.counts[f"{gram[start:-1]}*"] += count


def spelling_chance(word: str, spellings: Sequence[Spellings]) -> float:
    """Estimate the chance that a new word has these letters."""
    text, chance = f"  {word} ", 1.0
    for end in range(_ORDER, len(text) + 1):
        letter = 1 / 30
        for start in range(end - 1, end - _ORDER - 1, -1):
            seen = sum(one.counts[text[start:end]] for one in spellings)
            chances = sum(one.counts[f"{text[start : end - 1]}*"] for one in spellings)
            letter = (seen + 5 * letter) / (chances + 5)
        chance *= letter
    return chance


class Vocabulary:
    """An encoder's whole words. Tokenizers number them roughly from the most frequent down."""

    def __init__(self, tokens: Iterable[str] = ()) -> None:
        words = dict.fromkeys(map(str.lower, filter(_IS_WORD, tokens)))
        self.ranks = {word: rank for rank, word in enumerate(words)}

    def is_common(self, word: str) -> bool:
        return self.ranks.get(word, _COMMON) < _COMMON

    def chance(self, word: str) -> float:
        """Estimate a word's share by Zipf's law, among those that the training texts lack."""
        return 0.2 / (self.ranks[word] + 300) if word in self.ranks else 0

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(islice(self.ranks, _WORDS_SPELT))
