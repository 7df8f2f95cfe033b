from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dialoglue.data.vocabulary import Vocabulary
from dialoglue.examples import Record


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """A record fresh from a file, not yet validated. Two rows are equal only if they are the same row."""

    where: str
    """The file and line, for messages."""
    record: Record
    original: str = ""
    """The row as published, where a split rule compares more than the record keeps."""
    vocabulary: Vocabulary | None = None
    """That of its export, if it comes from an assistant or an annotation tool."""
    columns: Sequence[tuple[str, Any]] = ()
    """Of a row to predict, every column of its table with its name."""
