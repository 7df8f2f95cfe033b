"""Rasa's markup in the texts of a table. Left there, the slots' names would give the intents away."""

from collections.abc import Sequence

from dialoglue.data.readers.markup import has_markup, has_markup_apart, read_markup
from dialoglue.data.readers.row import Row
from dialoglue.kinds import Kind
from dialoglue.support.errors import InputError, counted, located
from dialoglue.support.notices import inform, warn

_LEAST_MARKED_SHARE = 0.02
"""Among labelled texts, fewer with brackets are taken for code or links that happen to look like markup."""


def is_marked(rows: Sequence[Row], *, however_few: bool = False, is_data: bool = False) -> bool:
    """Tell whether the texts have markup. A task's data, which a card can speak for, is refused if a few only may."""
    marked = _marked(rows)
    if not marked or however_few or len(marked) >= _LEAST_MARKED_SHARE * sum(map(_is_plain, rows)):
        return bool(marked)
    doubtful = [row for row in marked if has_markup_apart(row.record["text"])]
    if doubtful and is_data:
        raise InputError(
            f"{doubtful[0].where}: markup such as [Paris](city) is in only {counted(len(doubtful), 'row')}. If it is "
            "markup, write a card with options = { markup = true }; if it is what people wrote, with false."
        )
    if doubtful:
        warn(
            f"Markup such as [Paris](city) is left as text, since it is in only {counted(len(doubtful), 'row')}, "
            f"first {doubtful[0].where}."
        )
    return False


def settle_markup(rows: Sequence[Row], kind: Kind, wanted: bool | None = None, *, is_data: bool = False) -> None:
    """`wanted` is what a card says."""
    if wanted is not False and (kind.reads_markup or is_marked(rows, however_few=bool(wanted), is_data=is_data)):
        _take_markup(rows, kind)


def _take_markup(rows: Sequence[Row], kind: Kind) -> None:
    """It becomes spans if the kind has any."""
    has_spans = kind.reads_markup or kind.has_label_lists
    if (marked := _marked(rows)) and not has_spans:
        inform(
            f"Taking markup such as [Paris](city) out of {counted(len(marked), 'text')}, first {marked[0].where}. "
            "If it is part of what people wrote, write a card with options = { markup = false }."
        )
    for row in filter(_is_plain, rows) if has_spans else marked:
        with located(row.where):
            found = read_markup(row.record["text"].strip())
        row.record.update(found if has_spans else {"text": found["text"]})


def _is_plain(row: Row) -> bool:
    """A text with offsets into it has to stay as it is."""
    return isinstance(row.record.get("text"), str) and "spans" not in row.record


def _marked(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if _is_plain(row) and has_markup(row.record["text"])]
