"""Correcting a text before a model reads it, and putting the prediction back on the text as it was typed."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from string import ascii_lowercase
from typing import Self

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.coverage import HasTokenizer
from dialoglue.models.estimator import Estimator
from dialoglue.models.spelling.counts import (
    EDGE,
    NAME,
    WITHHELD,
    WORD,
    Counts,
    count_words,
    folded,
    listed_names,
    name_hash,
    words_in,
)
from dialoglue.models.spelling.slips import NearWords, one_slip_from, slip_chance
from dialoglue.models.spelling.vocabulary import Spellings, Vocabulary, spelling_chance
from dialoglue.types import Example, Record, Schema
from dialoglue.types.edits import AS_READ, Edit, Rewrite, cased_like
from dialoglue.types.trees import parse_tree

_SLIP_RATE = 0.03
"""The share of words that are taken to be mistyped, before a text is seen."""
_WORD_SLIP_RATE = 0.003
"""The same for a word of the vocabulary, which may be just what tells a text from those in training."""
_BACKOFF = 2
"""What each distinct word that has followed another adds to the weight of the words that have not."""
_SHORTEST, _LONGEST = 3, 30
_MOST_LETTERS = 100
_MOST_REMEMBERED = 100_000
_SENTENCE_END = re.compile(r"[.!?\n]")

Readings = list[tuple[str, float]]
"""The words that may have been meant, each with the chance that it is then typed so."""


class Corrector:
    """A word that the training texts lack is read as the likeliest one, given its neighbours and the kind of slip.

    It competes as itself too: as a word of the encoder's vocabulary, as a new word with such letters, or as a name.

    These stay as typed: capitalised words inside a sentence, codes and addresses, words that the system has just used,
    and whole texts that are unlike those of training.
    """

    def __init__(self, counts: Counts, vocabulary: Vocabulary, schema: Schema) -> None:
        self.counts, self._vocabulary, self._schema = counts, vocabulary, schema
        self._listed_names = listed_names(schema)
        self._known = self._listed_names.union(counts.words) - {NAME, WITHHELD}
        self._has_names = NAME in counts.words or bool(self._listed_names)
        once = [word for word, count in counts.words.items() if count == 1 and word != WITHHELD]
        rare = len(once) + counts.words[WITHHELD]
        self._total = counts.words.total() + 1
        self._new_share = min((rare + 1) / self._total, 0.5)
        """Of the words in a new text, those that training lacks, by Good and Turing's estimate."""
        self._unlisted_share = (rare - sum(word in vocabulary.ranks for word in once) + 1) / (rare + 2)
        """Of those, the ones that the vocabulary lacks too."""
        self._readings: dict[str, Readings] = {}
        self._spelling_chances: dict[str, float] = {}

    @classmethod
    def of(cls, counts: Counts, estimator: Estimator) -> Self:
        """Make the one for a trained estimator."""
        vocabulary = estimator.tokenizer.vocabulary if isinstance(estimator, HasTokenizer) else Vocabulary()
        return cls(counts, vocabulary, estimator.schema)

    def extended(self, rows: Sequence[Example], schema: Schema) -> "Corrector":
        """Make one that knows the words of these labelled rows, and of their schema, too.

        A name leaves a hash only if a word could be read as it, or it as another word. Any other leaves no trace.
        """
        counts, names = count_words(rows, schema, self._vocabulary)
        unaware = Corrector(self.counts + counts, self._vocabulary, self._schema)
        names -= unaware._known
        confusable = (name for name in names if name in self._vocabulary.ranks or unaware._readings_of(name))
        hashes = Counts(name_hashes=frozenset(map(name_hash, confusable)))
        return Corrector(unaware.counts + hashes, self._vocabulary, self._schema)

    def corrected(self, row: Example) -> Example:
        """Give a row as the estimator is to read it."""
        return self._as_read(row, self.rewrite(row))

    def predict(self, rows: Sequence[Example], by_model: Callable[[Sequence[Example]], list[Record]]) -> list[Record]:
        """Predict the corrected rows, and put the predictions on the texts as they were typed."""
        rewrites = list(map(self.rewrite, rows))
        predictions = by_model(list(map(self._as_read, rows, rewrites)))
        return [_as_typed(one, own) if own else one for one, own in zip(predictions, rewrites, strict=True)]

    def _as_read(self, row: Example, rewrite: Rewrite | None) -> Example:
        """Replace a row's text. A tracker copies values from that, so only its encoder gets the corrected one."""
        if rewrite is None:
            return row
        if KINDS[self._schema.kind].dialogues:
            return replace(row, context={**row.context, AS_READ: rewrite})
        return replace(row, text=rewrite.new)

    def rewrite(self, row: Example) -> Rewrite | None:
        """Correct a row's text, if anything in it is a slip."""
        doubted = {word for word in words_in(row.text) if word not in self._known and self._readings_of(word)}
        if not doubted or not (doubted := doubted.difference(words_in(row.system))):
            return None
        found = list(WORD.finditer(row.text))
        words = [EDGE, *(folded(match[0]) for match in found), EDGE]
        is_shouted = row.text.isupper()
        edits = []
        for place, match in enumerate(found, 1):
            if (typed := words[place]) not in doubted:
                continue
            opens = place == 1 or _SENTENCE_END.search(row.text, found[place - 2].end(), match.start())
            if not is_shouted and not (match[0][2:] if opens else match[0]).islower():
                continue  # A name or an abbreviation.
            words[place] = self._likeliest(words[place - 1], typed, words[place + 1], has_capital=match[0][0].isupper())
            if words[place] != typed:
                edits.append(Edit(*match.span(), cased_like(words[place], match[0])))
        if not edits or sum(map(self._familiarity, words_in(row.text), words[1:-1])) <= 0:
            return None
        return Rewrite(row.text, edits)

    def _familiarity(self, typed: str, read: str) -> float:
        """Weigh how far a word shows that its text is like those of training, and not of another language or topic."""
        if read in self.counts.words:
            return 1 if read == typed else 0.5
        return 0 if read != typed or self._is_name(read) or self._vocabulary.is_common(read) else -1

    def _likeliest(self, before: str, typed: str, after: str, *, has_capital: bool) -> str:
        before, after = (NAME if self._is_name(word) else word for word in (before, after))

        def fit(word: str) -> float:
            return self._chance_after(before, word) * self._chance_after(word, after)

        best, most = typed, fit(typed)
        if NAME in self.counts.words:
            most += fit(NAME) * (self._vocabulary.chance(typed) + self._spelling_chance(typed))
        rate = _WORD_SLIP_RATE if typed in self._vocabulary.ranks else _SLIP_RATE
        for word, chance in self._readings_of(typed):
            if has_capital and self._has_names and word not in self.counts.words:
                continue  # It may be a name, and the vocabulary has many that are like it.
            if (own := rate * chance * fit(word)) > most:
                best, most = word, own
        return best

    def _is_name(self, word: str) -> bool:
        if word in self.counts.words or word == EDGE:
            return False
        return word in self._listed_names or name_hash(word) in self.counts.name_hashes

    def _readings_of(self, typed: str) -> Readings:
        """List what a word may be a slip of. A name is not among them, since a new one may be just one letter off."""
        if (readings := self._readings.get(typed)) is not None:
            return readings
        if not _SHORTEST <= len(typed) <= _LONGEST or not {*self._letters, "'"}.issuperset(typed):
            return []
        if self._is_name(typed):
            return []
        near, listed = self._near_words.of(typed), self._vocabulary.ranks
        if listed and typed not in listed and "'" not in typed:
            near |= listed.keys() & one_slip_from(typed, self._letters)
        chances = ((word, slip_chance(typed, word)) for word in sorted(near) if not self._is_name(word))
        if len(self._readings) > _MOST_REMEMBERED:
            self._readings, self._spelling_chances = {}, {}
        self._readings[typed] = readings = [(word, chance) for word, chance in chances if chance]
        return readings

    def _chance_after(self, before: str, word: str) -> float:
        """Estimate a word's chance after another, with Witten and Bell's smoothing."""
        uses, backoffs = self._contexts
        if before not in uses:
            return self._chance(word)
        seen = self.counts.pairs[f"{before} {word}"]
        return (seen + backoffs[before] * self._chance(word)) / (uses[before] + backoffs[before])

    def _chance(self, word: str) -> float:
        if word == EDGE:
            return 0.1
        if count := self.counts.words[word]:
            return (1 - self._new_share) * count / self._total
        stem, apostrophe, _ = word.partition("'")
        if apostrophe:
            return 0.05 * self._chance(stem)
        listed = (1 - self._unlisted_share) * self._vocabulary.chance(word)
        return self._new_share * (listed or self._unlisted_share * self._spelling_chance(word))

    def _spelling_chance(self, word: str) -> float:
        if (chance := self._spelling_chances.get(word := word[:_LONGEST])) is None:
            chance = spelling_chance(word, [self._spellings, self._vocabulary.spellings])
            self._spelling_chances[word] = chance
        return chance

    @cached_property
    def _contexts(self) -> tuple[Counter[str], Counter[str]]:
        """Count each word's pairs that are spelt out, and weigh the chance that some other word follows it."""
        uses, backoffs = Counter[str](), Counter[str]()
        for pair, count in self.counts.pairs.items():
            before, after = pair.split()
            if after == WITHHELD:  # Most of those were seen once, and any word may have been among them.
                backoffs[before] += (1 + _BACKOFF) * count
            else:
                uses[before] += count
                backoffs[before] += _BACKOFF
        return uses, backoffs

    @cached_property
    def _near_words(self) -> NearWords:
        return NearWords(word for word in self.counts.words if _SHORTEST <= len(word) <= _LONGEST)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._known)

    @cached_property
    def _letters(self) -> str:
        """List the letters of the training texts' language. A word with any other is no slip, but of another."""
        uses = Counter("".join(sorted(self._known)) + ascii_lowercase)
        return "".join(letter for letter, _ in uses.most_common(_MOST_LETTERS) if letter.isalpha())


def _as_typed(prediction: Record, rewrite: Rewrite) -> Record:
    """Give a prediction for the corrected text the offsets and the words of the typed one."""
    moved = dict(prediction)
    if "spans" in prediction:
        places = (rewrite.back(span["start"], span["end"]) for span in prediction["spans"])
        moved["spans"] = [
            span | {"start": start, "end": end, "text": rewrite.old[start:end]}
            for span, (start, end) in zip(prediction["spans"], places, strict=True)
            if start < end
        ]
    if "parse" in prediction:
        moved["parse"] = str(replace(parse_tree(prediction["parse"]), words=tuple(rewrite.old.split())))
    return moved
