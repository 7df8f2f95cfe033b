"""What the kinds of GLUE and SuperGLUE share: a row is a text, and often a second one to set against it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dialoglue.kinds.base import Kind, read_string
from dialoglue.types import Example, Record

SECOND_TEXT = "text_pair"


class PassageKind(Kind):
    def numbered(self, records: Iterable[Mapping[str, Any]], prefix: str = "") -> Iterator[Record]:
        """A published `idx` takes the position's place, since the leaderboards know rows by it."""
        return ({"id": f"{prefix}{record.get('idx', position)}", **record} for position, record in enumerate(records))

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        return optional_strings(record, SECOND_TEXT)

    def write_context(self, example: Example) -> Record:
        return dict(example.context)

    def utterances(self, example: Example) -> Sequence[str]:
        return [example.text, example.context[SECOND_TEXT]] if SECOND_TEXT in example.context else [example.text]

    def labels(self, target: Any) -> Iterable[str]:
        return ()


def optional_strings(record: Mapping[str, Any], *keys: str) -> Record:
    return {key: read_string(record, key) for key in keys if record.get(key) is not None}
