"""A line for each text: its words, a tab, and a BIO tag for each word."""

import re
from collections.abc import Iterator
from pathlib import Path

from dialoglue.data.readers.row import Row
from dialoglue.errors import InputError
from dialoglue.files import numbered_lines, read_text
from dialoglue.spans import tags_to_spans, word_offsets

_TAG = re.compile(r"O|[BI]-.+")


def read(path: Path) -> Iterator[Row]:
    for number, line in numbered_lines(read_text(path)):
        where = f"{path}, line {number}"
        text, _, joined_tags = line.rstrip().rpartition("\t")
        words, tags = word_offsets(text), joined_tags.split()
        if len(words) != len(tags) or not all(map(_TAG.fullmatch, tags)):
            raise InputError(f"{where}: expected the words, a tab, and one tag (O, B-slot or I-slot) for each word.")
        yield Row(where, {"text": text, "spans": [span._asdict() for span in tags_to_spans(tags, words)]})
