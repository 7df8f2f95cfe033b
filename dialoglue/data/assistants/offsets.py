"""Spans from other programs' offsets."""

from collections.abc import Collection, Iterable, Sequence

from dialoglue.data.faults import Fault
from dialoglue.data.offsets import may_count_otherwise, settle_offsets
from dialoglue.data.readers.row import Row
from dialoglue.examples import Record
from dialoglue.support.errors import InputError, located

_LAST_IN_ONE_UNIT = "\uffff"


def span_at(slot: str, text: str, start: int, end: int) -> Record:
    """Without the white space at its edges, which a selection by mouse often takes along."""
    if 0 <= start < end <= len(text) and (words := text[start:end]).strip():
        start, end = start + len(words) - len(words.lstrip()), start + len(words.rstrip())
    return {"slot": slot, "start": start, "end": end}


def joined(pieces: Iterable[tuple[str, str | None]]) -> tuple[str, list[Record]]:
    """A text and its spans, from its pieces with the slot of each."""
    text, spans = "", []
    for words, slot in pieces:
        text += words
        if slot and words.strip():
            spans.append(span_at(slot, text, len(text) - len(words), len(text)))
    return text, spans


def placed_spans(source: object, rows: Sequence[Row], keep: Collection[Fault]) -> list[list[Record]]:
    """Give each row's spans by characters, from a tool's offsets and any copy of their words as `text`.

    Where the tools' own habits do not explain the offsets, they are converted or refused like those of any file.
    """
    try:
        usual = list(map(_as_tools_count, rows))
    except InputError:
        usual = None
    if usual is not None and not may_count_otherwise(list(map(_with_spans, rows, usual))):
        return usual
    if not settle_offsets(source, rows, trusts="offsets" in keep):
        return list(map(_as_tools_count, rows))
    return [
        [span_at(span["slot"], row.record["text"], span["start"], span["end"]) for span in row.record["spans"]]
        for row in rows
    ]


def _with_spans(row: Row, spans: list[Record]) -> Row:
    return Row(row.where, row.record | {"spans": spans})


def _as_tools_count(row: Row) -> list[Record]:
    with located(row.where):
        return [_in_either_unit(row.record["text"], span) for span in row.record["spans"]]


def _in_either_unit(text: str, span: Record) -> Record:
    """JavaScript and .NET count an emoji as two, though some versions of their tools correct for it.

    The span's own copy of its words decides if there is one, and otherwise the edges of words do.
    """
    slot, start, end, quoted = span["slot"], span["start"], span["end"], span.get("text")
    readings = [(start, end)]
    if not text.isascii() and max(text) > _LAST_IN_ONE_UNIT:
        characters, unit = {0: 0}, 0
        for position, character in enumerate(text, 1):
            unit += 1 + (character > _LAST_IN_ONE_UNIT)
            characters[unit] = position
        if start in characters and end in characters:
            readings.insert(0, (characters[start], characters[end]))
    if quoted is not None:
        # Label Studio writes a line break in the copy as a backslash and an n.
        forms = quoted.split(), quoted.replace("\\n", "\n").split()
        if not (readings := [(first, last) for first, last in readings if text[first:last].split() in forms]):
            raise InputError(
                f"the span {slot} {start}-{end} covers {text[start:end]!r:.60}, but says {quoted!r:.60}. "
                "Label it again, or mend its offsets."
            )
    return span_at(slot, text, *max(readings, key=lambda reading: _neatness(text, *reading)))


def _neatness(text: str, start: int, end: int) -> int:
    if not 0 <= start < end <= len(text):
        return -1
    cuts = [text[edge - 1 : edge + 1].isalnum() for edge in (start, end) if 0 < edge < len(text)]
    return 4 - sum(cuts) - text[start].isspace() - text[end - 1].isspace()
