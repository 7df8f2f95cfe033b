"""Predicted spans that come as a tag for each word."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dialoglue.data.readers import tagged
from dialoglue.data.tags import TAG, as_iob2, is_iob1, read_tags, scheme_of
from dialoglue.examples import Example, Record
from dialoglue.examples.spans import word_offsets
from dialoglue.kinds.forms.base import Field, Flaw
from dialoglue.kinds.forms.text import structure_in
from dialoglue.scoring.prediction_table import Table, Wanted, distinct_names
from dialoglue.support.files import numbered_lines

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
