"""Widening a span of characters to whole words, in scripts with spaces and without."""

import unicodedata

from dialoglue.examples.spans import Offsets

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
"""How the Unicode names begin in scripts that put no space between words."""
_LONGEST_MEAN_WORD = 4


def to_whole_words(text: str, start: int, end: int) -> Offsets:
    """A word is a run of letters, digits and marks. Chinese and the like have words only if spaces have been put in."""
    is_segmented = len(text) <= (_LONGEST_MEAN_WORD + 1) * text.count(" ")

    def is_inside_word(position: int) -> bool:
        return 0 < position < len(text) and all(
            unicodedata.category(character)[0] in "LMN"
            and (is_segmented or not unicodedata.name(character, "").startswith(_UNSPACED))
            for character in text[position - 1 : position + 1]
        )

    while is_inside_word(start):
        start -= 1
    while is_inside_word(end):
        end += 1
    return start, end
