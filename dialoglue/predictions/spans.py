"""Predicted spans that come as a tag for each word, or marked within the text."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.data.formats import tagged
from dialoglue.data.formats.markup import has_markup, read_markup
from dialoglue.data.formats.tagged import TAG, as_iob2, is_iob1, read_tags, scheme_of
from dialoglue.kinds.forms.base import Field, Flaw
from dialoglue.kinds.replies import structure_in
from dialoglue.predictions.table import Table, Wanted, distinct_names
from dialoglue.support.errors import InputError
from dialoglue.support.files import numbered_lines
from dialoglue.types import Example, Record, plain_words
from dialoglue.types.spans import word_offsets

_LINES_TO_TELL_BY = 30
_UNEVEN = Flaw(
    "without one tag for each word",
    "They are counted as wrong.",
    "Words are what white space parts. Join the tags of smaller tokens, or give spans with start and end.",
)


def tags_in(given: Any) -> list[str] | None:
    """None for what cannot be tags."""
    given = structure_in(given)
    if isinstance(given, list | tuple):
        return None if any(isinstance(tag, dict | list) for tag in given) else list(map(str, given))
    return given.split() if isinstance(given, str) else None


def is_tags(given: Any) -> bool:
    tags = tags_in(given) or []
    return bool(tags) and 2 * sum(bool(TAG.fullmatch(tag)) for tag in tags) >= len(tags)


def spans_from_tags(rows: Sequence[Example], column: Sequence[Any], field: Field) -> list[Any]:
    """Give the column with spans in place of its tags, one for each word between white space. Flaws go to the field."""
    if not any(map(is_tags, column)):
        return list(column)
    sequences = list(map(tags_in, column))
    if is_iob1(list(filter(None, sequences))):
        sequences = [tags and as_iob2(tags) for tags in sequences]
    scheme, values = scheme_of(filter(None, sequences)), list(column)
    for place, (row, tags) in enumerate(zip(rows, sequences, strict=True)):
        if tags is None:
            continue
        if len(words := word_offsets(row.text)) != len(tags):
            values[place] = " ".join(tags) or "(no tags)"
            field.flaws[_UNEVEN].append(row.id)
            continue
        spans, stray = read_tags(tags, words, scheme)
        values[place] = [span._asdict() for span in spans]
        if stray:
            remedy = "Write them in IOB2, as in O B-city I-city."
            field.flaws[Flaw(f"with tags that form no {scheme} span", "Those mark nothing.", remedy)].append(row.id)
    return values


def _cells(content: str) -> Iterator[list[str]]:
    lines = (line.strip() for _, line in numbered_lines(content) if not tagged.is_conll_comment(line))
    return (line.split("\t") if "\t" in line else line.split() for line in lines)


def is_conll(content: str) -> bool:
    """Its lines start with words and end with one tag. Those of tag sequences start with tags."""
    top = list(islice(_cells(content), _LINES_TO_TELL_BY))
    if not all(len(cells) > 1 and len(cells[-1].split()) == 1 for cells in top):
        return False
    return 2 * sum(not is_tags(cells[0]) and is_tags(cells[-1]) for cells in top) > len(top)


def conll_table(path: Path, content: str, wanted: Wanted) -> Table:
    """Columns have the names of a header line, or else their numbers from 1."""
    header, width = next(_cells(content)), min(map(len, _cells(content)))
    if has_header := not any(map(is_tags, header)) and any(map(wanted.is_heading, header)):
        content = content.replace(next(line for _, line in numbered_lines(content) if header[-1] in line), "", 1)
    names = distinct_names(header) if has_header else [str(number + 1) for number in range(width)]
    sentences = tagged.conll_sentences(path, content)
    records: list[Record] = [dict(row.record) for row, _ in sentences]
    for back in range(min(width, len(names)) - 1, 1, -1):
        if 2 * sum(is_tags(cells[-back]) for cells in _cells(content)) > sum(len(tags) for _, tags in sentences):
            column = (cells[-back] for cells in _cells(content))
            for record, (_, tags) in zip(records, sentences, strict=True):
                record[names[-back]] = list(islice(column, len(tags)))
    is_alone = not (has_header or wanted.named or any(record.keys() & names[:-1] for record in records))
    last = wanted.fields[0].name if is_alone else names[-1]
    rows = [(row.where, record | {last: tags}) for (row, tags), record in zip(sentences, records, strict=True)]
    return Table(str(path), rows, customary=names[-1])  # conlleval reads the word, the gold and the prediction.


_BRACKETS = frozenset("[<{(*|")


def has_marks(value: Any, row: Example) -> bool:
    """Whether it is the row's whole text with marks of any style added."""
    if not isinstance(value, str) or all(value.count(sign) <= row.text.count(sign) for sign in _BRACKETS):
        return False
    rest = iter(value.casefold())
    return all(sign in rest for sign in row.text.casefold() if sign.isalnum())


def is_marked_text(value: Any, row: Example) -> bool:
    """Whether it is the row's text and no more, in the markup that can be read."""
    return value != row.text and (read := _read(value)) is not None and plain_words(read[0]) == plain_words(row.text)


def spans_from_markup(value: Any, row: Example) -> Any:
    """The text alone has none. Where the model changed the text, its offsets mean nothing, so spans go by value."""
    if isinstance(value, str) and plain_words(value) == plain_words(row.text):
        return []
    if (read := _read(value)) is None:
        return value
    text, spans = read
    if text == row.text:
        return spans
    return [{"slot": span["slot"], "value": text[span["start"] : span["end"]]} for span in spans]


def _read(value: Any) -> tuple[str, list[Any]] | None:
    try:
        record = read_markup(value) if has_markup(value) else None
    except InputError:
        return None
    return (record["text"], record["spans"]) if record else None
