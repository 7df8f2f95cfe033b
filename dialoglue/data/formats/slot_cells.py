"""The cells of a column of slots, in whichever form it was found to have, and the spans that they give."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from dialoglue.data.formats.markup import read_any_markup, slot_name
from dialoglue.data.formats.span_forms import (
    SlotValue,
    as_spans,
    as_turned_values,
    as_values,
    spans_in_text,
)
from dialoglue.data.formats.tag_forms import offsets_of_tokens, tags_in_cell, tokens_in
from dialoglue.data.formats.tagged import tagged_rows
from dialoglue.data.row import Row
from dialoglue.kinds.placing import first_free, places_of
from dialoglue.kinds.replies import structure_in
from dialoglue.kinds.slots import ANYWHERE
from dialoglue.support.errors import InputError
from dialoglue.types import Record
from dialoglue.types.spans import Offsets

FORMS = ("slots:spans", "slots:tags", "slots:markup", "slots:values", "slots:turned values")
"""The fields that hold a column until `parse_slots` has made spans of it. Of two columns, the earlier form is read."""
SPANS, TAGS, MARKUP, VALUES, TURNED = FORMS
ONE_SLOT = "slots:column:"
"""Before a slot's name, the field of a column that has that slot's values alone."""
TOKENS = "tokens"


def is_filled(cell: object) -> bool:
    return cell not in (None, "", "[]", "{}", [], {})


def spans_in(cell: Any) -> list[Record] | None:
    return spans_in_text(cell) if isinstance(cell, str) else as_spans(cell)


def values_in(form: str, cell: Any) -> list[SlotValue] | None:
    return as_turned_values(cell) if form == TURNED else as_values(cell)


def slot_fields(fields: Iterable[str]) -> list[str]:
    """List those of the fields that hold a column of slots."""
    return sorted(field for field in fields if field in FORMS or field.startswith(ONE_SLOT))


def parse_slots(rows: Sequence[Row], held: Sequence[str]) -> None:
    """Give the rows spans in place of their `slot_fields`."""
    tagged, tokens = [], {}
    for row in rows:
        record = row.record
        cells = {field: structure_in(record.pop(field)) for field in held if field in record}
        text, words = str(record.get("text", "")), structure_in(record.pop(TOKENS, None))
        if is_filled(cells.get(TAGS)):
            tagged.append((row, tags_in_cell(cells[TAGS])))
            if words and (offsets := offsets_of_tokens(text, tokens_in(words))):
                tokens[row] = offsets
        elif cells:
            filled = (item for item in cells.items() if is_filled(item[1]))
            spans = [span for field, cell in filled for span in _read(row.where, text, field, cell)]
            record["spans"] = spans if SPANS in cells else sorted(spans, key=itemgetter("start", "end", "slot"))
    for (row, _), read in zip(tagged, tagged_rows(tagged, tokens), strict=True):
        row.record["spans"] = read.record["spans"]


def _read(where: str, text: str, field: str, cell: Any) -> list[Record]:
    if field == MARKUP:
        read = read_any_markup(str(cell)) or {"text": text, "spans": []}
        said = [(span["slot"], read["text"][span["start"] : span["end"]]) for span in read["spans"]]
        return list(read["spans"]) if read["text"] == text else _placed(where, text, said)
    if field == SPANS and (spans := spans_in(cell)) is not None:
        return [span | {"slot": slot_name(span)} if _has_role(span) else span for span in spans]
    values = values_in(field, {field.removeprefix(ONE_SLOT): cell} if field.startswith(ONE_SLOT) else cell)
    if values is None:
        raise InputError(
            f"{where}: the slots {cell!r:.60} cannot be read. Write them as in the other rows, and [] for none."
        )
    return _placed(where, text, values)


def _has_role(span: Record) -> bool:
    return isinstance(span.get("entity"), str) and isinstance(span.get("role"), str)


def _placed(where: str, text: str, values: Sequence[SlotValue]) -> list[Record]:
    """Find each value in the text, as those of predictions are found."""
    spans: list[Record] = []
    taken: list[Offsets] = []
    for slot, value in values:
        if not (found := places_of(value, text, forgives=True)):
            raise InputError(
                f"{where}: the value {value!r:.60} of the slot {slot!r} is not in the text, {text!r:.80}. "
                "Write it as it is said, or give its start and end. For the intents alone, write a card with "
                'kind = "intent". A dialogue\'s state goes in a column `state`.'
            )
        taken.append(first_free(found, taken))
        spans.append({"slot": slot, "start": taken[-1][0], "end": taken[-1][1], ANYWHERE: len(found) > 1})
    return spans
