"""Users' unlabelled text: one utterance or dialogue a line, with tabs between a dialogue's turns."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from dialoglue.data.unread import refuse_unread
from dialoglue.examples import Record, text_key
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import digest, stream_lines
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.notices import warn

_NOT_PLAIN = {".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".toml", ".yml", ".yaml"}
_MOST_HELD_OUT_SHARE = 0.05


class TextFile:
    """It is read again for each use, and never kept."""

    def __init__(self, path: Path, held_out_lines: int, has_test_text: Callable[[str], bool]) -> None:
        """Count the lines, leaving out each one that `has_test_text`."""
        refuse_unread(path)
        if _NOT_PLAIN.intersection(suffix.lower() for suffix in path.suffixes):
            raise InputError(f"{path} is not plain text. Save its texts as a .txt file, one a line.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file, and `text=` has to be read more than once. Name a file.")
        self._path, self._has_test_text = path, has_test_text
        self._lines, self._content, tests, first_test = 0, "", 0, 0
        for number, line in stream_lines(path, LONGEST_TEXT):
            if self._has_test_text(line):
                tests, first_test = tests + 1, first_test or number
            else:
                self._lines, self._content = self._lines + 1, digest([self._content, line.strip()])
        if tests:
            warn(f"{path}: left out {counted(tests, 'line')} with the text of a test row, first line {first_test}.")
        if not self._lines:
            raise InputError(f"{path} has no text to pretrain on.")
        self._held_out_share = min(_MOST_HELD_OUT_SHARE, held_out_lines / self._lines)

    def describe(self) -> Record:
        return {"file": self._path.name, "rows": self._lines, "sha256": self._content}

    def texts(self, *, held_out: bool) -> Iterator[tuple[str, ...]]:
        """The side of a line follows from its words, so that no repeat of a held-out line is trained on."""
        for _, line in stream_lines(self._path, LONGEST_TEXT):
            is_held_out = zlib.crc32(text_key(line).encode()) < self._held_out_share * 2**32
            if is_held_out == held_out and not self._has_test_text(line):
                yield tuple(turn.strip() for turn in line.split("\t"))
