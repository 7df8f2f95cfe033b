"""The writing systems of texts, and an encoder for them."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache

LATIN = "Latin"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MULTILINGUAL_SCRIPTS = (
    "Arabic Armenian Bengali Chinese Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Hangul Hebrew "
    "Hiragana Kannada Katakana Khmer Lao Latin Malayalam Myanmar Oriya Sinhala Tamil Telugu Thai"
)
_MOST_TEXTS, _MOST_CHARACTERS = 2_000, 300
_LEAST_SHARE = 0.05
_FEWEST_TEXTS = 3
_EMOJI_BLOCKS = range(0x1F000, 0x1FB00)
"""They also hold the emoji that are newer than Python's Unicode tables."""


@cache
def script_of(character: str) -> str | None:
    """Name the script of a letter or a vowel sign, whose Unicode name starts with it."""
    plain = unicodedata.normalize("NFKC", character)[0]
    if unicodedata.category(plain) not in ("Lu", "Ll", "Lo", "Mn", "Mc"):
        return None
    name = unicodedata.name(plain, "").partition(" ")[0].title()
    return None if name in ("", "Combining", "Variation") else {"Cjk": "Chinese"}.get(name, name)


def sampled(texts: Sequence[str]) -> list[str]:
    """Sample texts evenly, and only their beginnings, so that any data is quick to look at."""
    return [text[:_MOST_CHARACTERS] for text in texts[:: 1 + len(texts) // _MOST_TEXTS]]


def main_scripts(texts: Sequence[str]) -> list[str]:
    """Name the scripts that have a twentieth of the letters, or most letters of a twentieth of the texts."""
    counts = [Counter(filter(None, map(script_of, text))) for text in texts]
    letters: Counter[str] = Counter()
    for count in counts:
        letters.update(count)
    leads = Counter(count.most_common(1)[0][0] for count in counts if count)
    return [
        script
        for script, number in letters.most_common()
        if number >= _LEAST_SHARE * letters.total() or leads[script] >= _LEAST_SHARE * len(texts)
    ]


def is_emoji(character: str) -> bool:
    """Tell whether a character is an emoji or another sign with a meaning of its own, unlike a skin tone."""
    category = unicodedata.category(character)
    return category == "So" or (ord(character) in _EMOJI_BLOCKS and category != "Sk")


def told_by_emoji(texts: Sequence[str]) -> list[str]:
    """Find the texts that only their emoji tell apart, if they are a twentieth of all."""
    groups: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)
    for text in texts:
        if not text.isascii() and (emoji := frozenset(filter(is_emoji, text))):
            groups["".join(filter(str.isalnum, text.casefold()))][text] = emoji
    alike = {text for group in groups.values() if len(set(group.values())) > 1 for text in group}
    found = [text for text in texts if text in alike]
    return found if len(found) >= max(_FEWEST_TEXTS, _LEAST_SHARE * len(texts)) else []


def encoder_advice(scripts: Collection[str]) -> str:
    if others := [script for script in scripts if script not in _MULTILINGUAL_SCRIPTS.split()]:
        return f"Give `encoder=` an encoder that was trained on {' and '.join(others)} text."
    return f"Try `encoder='{MULTILINGUAL_ENCODER}'`."
