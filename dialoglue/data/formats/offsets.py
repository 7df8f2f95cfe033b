"""Offsets that count in other ways than ours, in a user's data and in predictions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

import regex

from dialoglue.data.formats.span_forms import as_spans
from dialoglue.data.row import Row, card_to_keep
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record, plain_words
from dialoglue.types.spans import Offsets, word_offsets

_LEAST_EVIDENCE = 3
"""So many spans must be whole words only in another way of counting, before a file is converted to it."""
ROWS_TO_TELL_BY = 300
_MOST_CUT = 4
"""A way of counting is ruled out if it cuts more words than this for each one that it makes whole."""
_LEAST_DISPLACED = 10
"""With fewer spans, one of the many possible shifts fits them all by chance."""
_WITHIN_A_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]{2}")
_Places = tuple[dict[int, int], dict[int, int]]
"""The character offset of each start, and of each exclusive end."""


def _by_width(width: Callable[[str], int]) -> Callable[[str], _Places]:
    def places(text: str) -> _Places:
        found = {offset: place for place, offset in enumerate(accumulate(map(width, text), initial=0))}
        return found, found

    return places


def _by_word(text: str) -> _Places:
    words = word_offsets(text)
    return {n: start for n, (start, _) in enumerate(words)}, {n: end for n, (_, end) in enumerate(words, 1)}


_UNITS = {
    "characters": _by_width(lambda _: 1),
    "UTF-16 code units": _by_width(lambda character: 1 + (character > "\uffff")),
    "UTF-8 bytes": _by_width(lambda character: len(character.encode(errors="replace"))),
    "words": _by_word,
}


class _Counting(NamedTuple):
    unit: str
    first: int
    is_inclusive: bool

    def __str__(self) -> str:
        return f"{self.unit} from {self.first}, with an {'inclusive' if self.is_inclusive else 'exclusive'} end"

    def offsets(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record, Offsets | None]]:
        """Yield where each span lies in its text if it counts in this way."""
        for row in rows:
            text = row.record["text"]
            is_plain = self.unit == "characters" or (self.unit != "words" and text.isascii())
            places = None if is_plain else _UNITS[self.unit](text)
            for span in row.record["spans"]:
                start, end = int(span["start"]) - self.first, int(span["end"]) - self.first + self.is_inclusive
                if places:
                    start, end = places[0].get(start, -1), places[1].get(end, -1)
                yield row, span, (start, end) if 0 <= start < end <= len(text) else None


_OURS, *_OTHERS = (_Counting(unit, first, last) for first in (0, 1) for unit in _UNITS for last in (False, True))


def convert_offsets(file_name: object, rows: Sequence[Row], *, trusts: bool) -> bool:
    """Make one file's offsets count characters where its spans show that they do not, and tell whether it did.

    The spans' own texts prove it. The edges of words are only evidence, which is not heeded if one `trusts` the file.
    """
    spanned = []
    for row in rows:
        if isinstance(row.record.get("text"), str) and (spans := as_spans(row.record.get("spans"))):
            row.record["spans"] = spans
            spanned.append(row)
    if not trusts and _take_spaces_along(spanned):
        inform(
            f"{file_name}: trimming the space at an edge of the spans. To keep the spaces, {card_to_keep('offsets')}."
        )
        _trim(spanned)
    agreeing = [_quotes(*placed) for placed in _OURS.offsets(spanned) if _stated_text(placed[1]) is not None]
    is_converted = not all(agreeing) and _recount(file_name, spanned)
    if not trusts:
        is_converted = is_converted or _recount_by_edges(file_name, spanned)
        if not all(agreeing):
            _refuse_values_elsewhere(spanned)
    return is_converted


def _take_spaces_along(rows: Sequence[Row]) -> bool:
    """Tell whether most spans are whole words with a space at an edge, as the offsets of some tokenizers are."""
    placed = [(row, offsets) for row, _, offsets in _OURS.offsets(_sample(rows))]
    trimmed = [(row, _trimmed(row, offsets), offsets) for row, offsets in placed if offsets]
    padded = sum(new != old and not _cuts_a_word(row, new) for row, new, old in trimmed)
    could_be = len(placed) - sum(new == old and old[0] == 0 for _, new, old in trimmed)
    return 2 * padded > could_be and padded >= min(_LEAST_EVIDENCE, max(could_be, 2))


def _sample(rows: Sequence[Row]) -> Sequence[Row]:
    return rows[:: 1 + len(rows) // ROWS_TO_TELL_BY]


def _trimmed(row: Row, offsets: Offsets) -> Offsets:
    words, start = _covered(row, offsets), offsets[0]
    return (start + len(words) - len(words.lstrip()), start + len(words.rstrip())) if words.strip() else offsets


def _trim(rows: Sequence[Row]) -> None:
    _convert([(row, span, _trimmed(row, offsets)) for row, span, offsets in _OURS.offsets(rows) if offsets])


def _stated_text(span: Record) -> str | None:
    """Give the words that a span says it covers.

    A `value` may also be a canonical form, such as "electric" for "e-bike".
    """
    if isinstance(text := span.get("text"), str):
        return text
    return value if isinstance(value := span.get("value"), str) else None


def _covered(row: Row, offsets: Offsets | None) -> str:
    return row.record["text"][slice(*offsets)] if offsets else ""


def _quotes(row: Row, span: Record, offsets: Offsets | None) -> bool:
    return _covered(row, offsets).casefold() == (_stated_text(span) or "\0").casefold()


def _recount(file_name: object, rows: Sequence[Row]) -> bool:
    """Convert the offsets if the spans' own texts show another way of counting, and tell whether they did."""
    agreement = {way: [_quotes(*placed) for placed in way.offsets(rows)] for way in (_OURS, *_OTHERS)}
    # Another way has to keep every span that agrees already: a chance match with a canonical value decides nothing.
    sound = [way for way, hits in agreement.items() if all(map(bool.__ge__, hits, agreement[_OURS]))]
    best = max(sound, key=lambda way: sum(agreement[way]))
    placed = list(best.offsets(rows))
    wrong = [
        (row, span, _covered(row, offsets))
        for position, (row, span, offsets) in enumerate(placed)
        if (best != _OURS and offsets is None)
        or _is_misplaced(row, span, offsets, any(hits[position] for hits in agreement.values()))
    ]
    if wrong:
        row, span, covered = wrong[0]
        raise InputError(
            f"{row.where}: the span {span['start']}-{span['end']} says that its text is "
            f"{_stated_text(span)!r:.60}, but its offsets cover {covered!r:.60} "
            f"(a mismatch in {counted(len(wrong), 'span')} of the file). "
            "Correct them: offsets count characters from 0, and end is exclusive."
        )
    if best != _OURS:
        inform(f"{file_name}: the texts given with the spans show that their offsets count {best}. They are converted.")
        _convert(placed)
    return best != _OURS


def _convert(placed: Sequence[tuple[Row, Record, Offsets | None]]) -> None:
    for _, span, offsets in placed:
        span["start"], span["end"] = offsets or (0, 0)


def _refuse_values_elsewhere(rows: Sequence[Row]) -> None:
    """Refuse a span that seems to miss its value, unless another row shows that its words are a synonym of that."""
    elsewhere, synonyms = [], set()
    for row, span, offsets in _OURS.offsets(rows):
        pair = plain_words(_covered(row, offsets)), plain_words(_stated_text(span) or "")
        if _is_elsewhere(row, span, offsets):
            elsewhere.append((row, pair))
        else:
            synonyms.add(pair)
    if wrong := [(row, pair) for row, pair in elsewhere if pair not in synonyms]:
        row, (covered, value) = wrong[0]
        raise InputError(
            f"{row.where}: a span covers {covered!r:.60}, but its value {value!r:.60} stands elsewhere in the text "
            f"(a mismatch in {counted(len(wrong), 'span')} of the file). Correct its offsets; if they are right, "
            f"{card_to_keep('offsets')}."
        )


def _is_misplaced(row: Row, span: Record, offsets: Offsets | None, fits_another_way: bool) -> bool:
    stated = _stated_text(span)
    if stated is None or plain_words(stated) == plain_words(_covered(row, offsets)):
        return False
    is_off_nearby = (fits_another_way or stated in row.record["text"]) and _cuts_a_word(row, offsets)
    return isinstance(span.get("text"), str) or is_off_nearby


def _is_elsewhere(row: Row, span: Record, offsets: Offsets | None) -> bool:
    """Tell whether a span's value stands elsewhere in its text.

    A canonical value is seldom said in the same text, unless it is part of the span or holds it.
    """
    stated, covered = plain_words(_stated_text(span) or ""), plain_words(_covered(row, offsets))
    return stated not in covered and covered not in stated and f" {stated} " in f" {plain_words(row.record['text'])} "


def _cuts_a_word(row: Row, offsets: Offsets | None) -> bool:
    return offsets is None or not _is_whole(row.record["text"], *offsets)


def _is_whole(text: str, start: int, end: int) -> bool:
    """Tell whether a span begins and ends with a word.

    Words of scripts that are written without spaces have no edges to cut.
    """
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    opens = not start or not _is_within_a_word(text[start - 1 : start + 1])
    return opens and not _is_within_a_word(text[end - 1 : end + 1])


def may_be_offsets(text: str, start: int, end: int) -> bool:
    """Tell whether two numbers mark whole words of a text, in one of the usual ways of counting characters."""
    return any(
        _is_whole(text, start + early, end + late) for early, late in ((0, 0), (0, 1), (1, 0), (-1, 0), (-1, -1))
    )


def _refuse_displaced(file_name: object, rows: Sequence[Row], remedy: str = "") -> None:
    """Refuse spans that mostly cut words, and would nearly all be whole if they were shifted or their end a length."""
    spans = [(row.record["text"], int(one["start"]), int(one["end"])) for row in rows for one in row.record["spans"]]
    if len(spans) < _LEAST_DISPLACED or 2 * sum(_is_whole(*span) for span in spans) > len(spans):
        return
    fitting: Counter[str] = Counter()
    for text, start, end in spans:
        fitting["their `end` is a length"] += _is_whole(text, start, start + end)
        firsts = (first for first, _ in word_offsets(text) if _is_whole(text, first, first + end - start))
        fitting.update(f"they are all off by {start - first:+}, as if counted in another text" for first in firsts)
    ((fault, count),) = fitting.most_common(1)
    if 10 * count >= 9 * len(spans):
        raise InputError(
            f"{file_name}: the offsets miss the edges of words, and it seems that {fault}. "
            f"Count the characters of the row's own text from 0, with an exclusive end{remedy}."
        )


@lru_cache(maxsize=2**14)
def _is_within_a_word(pair: str) -> bool:
    return bool(_WITHIN_A_WORD.fullmatch(pair)) and max(pair) < "\u0e00"


def may_count_otherwise(rows: Sequence[Row]) -> bool:
    """Tell whether the edges of words speak for another way of counting."""
    return bool(_likelier_ways(rows))


def _likelier_ways(rows: Sequence[Row]) -> dict[_Counting, tuple[int, int]]:
    """Find the ways of counting that would mend cut words, each with how many it mends and how many it spoils.

    A few spans inside words, as in `7pm`, are usual. Any other way of counting then cuts far more.
    """
    cutting = list(dict.fromkeys(_cutting(rows)))
    tallies: dict[_Counting, tuple[int, int]] = {}
    if not cutting:
        return tallies
    for way in _OTHERS:
        mended = sum(before and not after for before, after in _cuts_either_way(way, cutting))
        broken = (1 for before, after in _cuts_either_way(way, rows) if after and not before)
        spoilt = sum(islice(broken, _MOST_CUT * mended + 1)) if mended else 0
        if mended > spoilt or (mended >= _LEAST_EVIDENCE and spoilt <= _MOST_CUT * mended):
            tallies[way] = mended, spoilt
    return tallies


def _cutting(rows: Sequence[Row]) -> list[Row]:
    """Give the row of each span that cuts a word."""
    return [row for row, _, offsets in _OURS.offsets(rows) if _cuts_a_word(row, offsets)]


def _recount_by_edges(file_name: object, rows: Sequence[Row]) -> bool:
    """Convert offsets that cut words, if just one other way of counting makes them whole. Refuse where one only may."""
    if not (tallies := _likelier_ways(rows)):
        _refuse_displaced(file_name, _sample(rows), f"; if the offsets are right, {card_to_keep('offsets')}")
        return False
    best = max(tallies, key=lambda way: tallies[way][0] - tallies[way][1])
    placed, (mended, spoilt) = list(best.offsets(rows)), tallies[best]
    left = sum(_cuts_a_word(row, offsets) for row, _, offsets in placed)
    is_alone = all(list(way.offsets(rows)) == placed for way in tallies if tallies[way] == tallies[best])
    is_whole = not spoilt and 10 * left <= mended and all(offsets for *_, offsets in placed)
    if not (mended >= _LEAST_EVIDENCE and is_whole and is_alone):
        cutting = _cutting(rows)
        raise InputError(
            f"{file_name}: the offsets of {counted(len(cutting), 'span')} miss the edges of words, first "
            f"{cutting[0].where}, and {mended:,} of them would fit if the offsets counted {best}. Count characters "
            "from 0 with an exclusive end, or give each span its `text`; if the offsets are right, "
            f"{card_to_keep('offsets')}."
        )
    inform(
        f"{file_name}: the edges of words show that the offsets count {best}. They are converted. "
        f"If they are right as they are, {card_to_keep('offsets')}."
    )
    _convert(placed)
    return True


def _cuts_either_way(way: _Counting, rows: Sequence[Row]) -> Iterator[tuple[bool, bool]]:
    """Tell for each span whether it cuts a word as it is written, and if it counts in this way.

    One that quotes the words at its offsets is right as it is written.
    """
    for (row, span, ours), (_, _, other) in zip(_OURS.offsets(rows), way.offsets(rows), strict=True):
        if _quotes(row, span, ours):
            yield False, other != ours
        else:
            yield _cuts_a_word(row, ours), _cuts_a_word(row, other)


def predicted_counting(
    file_name: object, rows: Sequence[Row], *, trusts: bool
) -> Callable[[Sequence[Row]], None] | None:
    """Give the conversion of predicted spans that are all off in one way, as a sample of their rows shows. Say so.

    Only the texts are evidence, and never the gold. A model's own errors fit no one way, and stay as they are.
    """
    if not trusts and _take_spaces_along(rows):
        warn(f"{file_name}: most spans have a space at an edge, as some tokenizers give them. The spaces are trimmed.")
        return _trim
    ours = [_is_sound(*placed, trusts=trusts) for placed in _OURS.offsets(rows)]
    least = min(_LEAST_EVIDENCE, max(len(ours), 2))
    if ours.count(False) < least:
        return None
    mending = {}
    for way in _OTHERS:
        placed = list(way.offsets(rows))
        sound = [_is_sound(*one, trusts=False) for one in placed]
        moved = [(old, new) for old, new, a, b in zip(ours, sound, _OURS.offsets(rows), placed, strict=True) if a != b]
        mended, spoilt = moved.count((False, True)), moved.count((True, False))
        if mended >= least and 10 * spoilt <= mended and 4 * sum(not new for _, new in moved) <= mended:
            mending[way] = mended - spoilt, [offsets for *_, offsets in placed]
    if not mending:
        if not trusts:
            _refuse_displaced(file_name, rows)
        return None
    best = max(mending, key=lambda way: mending[way][0])
    if rivals := [way for way in mending if mending[way][0] == mending[best][0] and mending[way] != mending[best]]:
        raise InputError(
            f"{file_name}: the offsets miss the edges of words, and may count {best}, or {rivals[0]}. "
            "Count characters from 0 with an exclusive end, or give each span its `text`."
        )
    warn(f"{file_name}: the spans show that their offsets count {best}. They are converted.")
    return lambda every_row: _convert(list(best.offsets(every_row)))


def _is_sound(row: Row, span: Record, offsets: Offsets | None, *, trusts: bool) -> bool:
    """Tell whether a span covers the words that it quotes from its text, or else whole words."""
    stated = (_stated_text(span) or "").strip().casefold()
    if stated and stated in row.record["text"].casefold():
        return _covered(row, offsets).casefold() == stated
    return trusts or not _cuts_a_word(row, offsets)
