"""The writing systems of texts, and an encoder for them."""

import unicodedata
from collections import Counter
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


def encoder_advice(scripts: Collection[str]) -> str:
    if others := [script for script in scripts if script not in _MULTILINGUAL_SCRIPTS.split()]:
        return f"Give `encoder=` one that was trained on {' and '.join(others)} text."
    return f"One that can is `encoder='{MULTILINGUAL_ENCODER}'`."
