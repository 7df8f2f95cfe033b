"""Variations of a training text that keep its marks right: other values, new ones, typing errors and another order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from random import Random

import regex

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.marking import Labels, Mark, Marked
from dialoglue.models.encoder.decoding.usage import novelty
from dialoglue.models.encoder.training.invention import Inventor, in_place_of
from dialoglue.types.edits import Edit, Rewrite
from dialoglue.types.states import is_name

_WORD = regex.compile(r"\d+|\p{L}[\p{L}\p{M}]*")
_LISTED_PER_SAID = 3
_CROSSED_SHARE = 0.3
"""Of the new values, those that start as one known value and end as another."""
_RARE_WORD_SHARE = 0.7
"""In the other new values, the share of the rare words that are replaced."""
_EVEN_WORDS = 100
"""With so many rare words, a slot takes a new word as often from those as from the encoder's vocabulary."""
_NAME_SHARE = 0.8
_FOR_NAME, _FOR_OTHER = 100, 8
"""Among how many neighbours a word is replaced. Only the very nearest of a month are months."""
_CUTS = 3
_MISSPELT_WORD = regex.compile(r"[a-zA-Z]{3,}")
_WRONG_LETTERS = "aeiouaeioubcdfghklmnprstvwz"
"""Dialects differ most in their vowels."""


def rewritten(source: Marked, edits: Iterable[Edit]) -> Marked:
    """Edit a text, and move its marks with it."""
    rewrite = Rewrite(source.text, edits)
    marks = tuple(Mark(*rewrite.forward(start, end), labels) for start, end, labels in source.marks)
    return replace(source, text=rewrite.new, marks=marks)


def _rare_words(texts: Iterable[str]) -> dict[str, None]:
    """List the words that the distinct texts have once. They stand for the words that training never shows."""
    counts = Counter(word for text in dict.fromkeys(map(str.lower, texts)) for word in _WORD.findall(text))
    return dict.fromkeys(word for word, count in counts.items() if count == 1 and len(word) > 2 and not word.isdigit())


class _Slot:
    def __init__(self, said: list[str], listed: list[str]) -> None:
        # However long the list, values that people really said keep a share of the swaps.
        self.values = said * max(1, len(listed) // (_LISTED_PER_SAID * len(said))) + listed
        self.novelty = novelty(said)
        self.has_names = sum(map(is_name, said)) >= _NAME_SHARE * len(said)
        self.rare = _rare_words(said) if self.novelty else {}
        self.words = list(self.rare)


class ValueSwapper:
    """Replaces values by others of their slot, which are new as often as that slot's are in training.

    A head thus goes by the words around a name, and still learns a closed set such as weekdays by heart. This helps
    with few rows, and showed no gain with the full training sets of ATIS and SNIPS.
    """

    def __init__(self, backbone: Backbone, sources: Sequence[Marked], lookups: Mapping[str, Sequence[str]]) -> None:
        said = defaultdict(list)
        for source in sources:
            for mark in source.standalone_marks():
                said[mark.labels].append(source.text[mark.start : mark.end])
        self._slots = {
            labels: _Slot(own, [value for label in labels for value in lookups.get(label, ())])
            for labels, own in said.items()
        }
        self._rare = _rare_words(source.text for source in sources)
        # A slot with more rare words than these seldom needs an invented one.
        words = (word for slot in self._slots.values() for word in islice(slot.rare, 2 * _EVEN_WORDS))
        self._inventor = Inventor(backbone, words)

    def swapped(self, source: Marked, rate: float, random: Random) -> Marked:
        marks = [mark for mark in source.standalone_marks() if random.random() < rate]
        return rewritten(source, [Edit(mark.start, mark.end, self._draw(mark.labels, random)) for mark in marks])

    def with_other_words(self, source: Marked, rate: float, random: Random) -> Marked:
        """Replace rare words outside the values too, or a head would learn that every unfamiliar word is a name.

        Scripts without letter case are left alone, since a run of their letters may be a whole sentence.
        """
        edits = [
            Edit(word.start(), word.end(), in_place_of(self._inventor.unlike(random), word[0]))
            for word in _WORD.finditer(source.text)
            if word[0].lower() in self._rare
            and word[0].lower() != word[0].upper()
            and not any(mark.start < word.end() and word.start() < mark.end for mark in source.marks)
            and random.random() < rate
        ]
        return rewritten(source, edits)

    def _draw(self, labels: Labels, random: Random) -> str:
        slot = self._slots[labels]
        value = random.choice(slot.values)
        if random.random() >= slot.novelty:
            return value
        opening, closing = random.choice(slot.values).split(), value.split()
        if opening and closing and random.random() < _CROSSED_SHARE:
            return " ".join(opening[: random.randrange(len(opening))] + closing[random.randrange(len(closing)) :])
        return _WORD.sub(lambda word: self._word_for(word[0], slot, random, is_whole=word[0] == value), value)

    def _word_for(self, word: str, slot: _Slot, random: Random, *, is_whole: bool) -> str:
        if word.isdigit():
            return _number_like(word, random)
        if word.lower() not in slot.rare or not (is_whole or random.random() < _RARE_WORD_SHARE):
            return word
        if slot.has_names and random.random() < len(slot.words) / (len(slot.words) + _EVEN_WORDS):
            return in_place_of(random.choice(slot.words), word)
        if not slot.has_names and not self._inventor.is_token(word.lower()):
            return word
        letters = self._inventor.near(word.lower(), random, _FOR_NAME if slot.has_names else _FOR_OTHER)
        return in_place_of(letters, word)


def _number_like(digits: str, random: Random) -> str:
    """Draw a number of about the same size, so that an hour mostly stays an hour and a year a year."""
    if not digits.isascii():
        return digits
    if len(digits) > 2:
        return digits[:2] + "".join(random.choices("0123456789", k=len(digits) - 2))
    number = random.randint(max(1, int(digits) // 2), int(digits) + 3)
    return f"{number:02}" if digits.startswith("0") and len(digits) > 1 else str(number)


def lower_cased(source: Marked) -> Marked:
    """Take the capitals off a text, unless that changes its length, as it does for a dotted I."""
    lower = source.text.lower()
    return replace(source, text=lower) if len(lower) == len(source.text) else source


def misspell(source: Marked, rate: float, random: Random) -> Marked:
    """Replace one letter in some words of Latin letters, so that the marks stay in place."""
    letters = list(source.text)
    for word in _MISSPELT_WORD.finditer(source.text):
        if random.random() < rate:
            letters[random.randrange(*word.span())] = random.choice(_WRONG_LETTERS)
    return replace(source, text="".join(letters))


def shuffle_parts(source: Marked, random: Random) -> Marked:
    """Cut the text at a few spaces outside its marks, and put the parts in a random order."""
    text = source.text + " "
    gaps = [
        place + 1
        for place, character in enumerate(source.text)
        if character == " " and not any(mark.start <= place < mark.end for mark in source.marks)
    ]
    parts = list(pairwise([0, *sorted(random.sample(gaps, min(len(gaps), _CUTS))), len(text)]))
    random.shuffle(parts)
    shuffled, marks = "", []
    for start, end in parts:
        shift = len(shuffled) - start
        marks += [Mark(m.start + shift, m.end + shift, m.labels) for m in source.marks if start <= m.start < end]
        shuffled += text[start:end]
    return replace(source, text=shuffled[:-1], marks=tuple(marks))
