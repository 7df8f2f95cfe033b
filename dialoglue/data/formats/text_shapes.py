"""Cells that would pass for texts or labels and are something else: lists, one word a row, paths and objects."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby, islice

from dialoglue.data.formats.slot_cells import TAGS
from dialoglue.data.formats.slot_columns import SAMPLE, SlotSearch
from dialoglue.data.formats.tag_forms import inline_tags
from dialoglue.data.formats.tagged import TAG, has_prefix
from dialoglue.data.row import Row, card_to_keep, plain_name
from dialoglue.kinds.replies import structure_in
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform
from dialoglue.types.spans import OUTSIDE

WORD_NAMES = ("words", "word", "token")
"""Columns that hold the text only if no other does."""
WORD_TAG, WORD_GROUP = "slots:word", "sentence:word"
"""The fields of a word's tag and of what tells its text from the next, until `join_words` has made rows of texts."""
_GROUP_NAME = re.compile(r"(.*_)?(sent(ence)?|utt(erance)?|text|doc(ument)?|query|example|seq(uence)?|id)(_.*|id)?")
_PATH = re.compile(
    r"[a-z][a-z\d+.-]*://\S+"
    r"|([A-Za-z]:|~|\.{1,2})?[/\\][^\s/\\]+[/\\]\S*"
    r"|(\S*|([A-Za-z]:)?[/\\].*)\.(txt|json|xml|html?|md|pdf|docx?|eml|wav|mp3|flac|ogg|m4a|png|jpe?g)",
    re.IGNORECASE,
)
_BYTES = re.compile(r"""b'.*'|b".*\"""", re.DOTALL)
_TREE_OR_NUMBERS = re.compile(r"\[IN:\S+ .*\]|\d+( \d+){3,}", re.DOTALL)
_CALL = re.compile(r"[\w.-]+ ?\( ?[\w.-]+ ?=.*\)", re.DOTALL)
_MOST = 0.8


def word_places(table: SlotSearch) -> dict[str, list[int]]:
    """Find the tags of a table that has a word in each row, and the column that tells its texts apart."""
    header, text, label = table.header, table.text, table.label

    def first(place: int) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in islice(table.values(place), SAMPLE)]

    if not (words := first(text)) or sum(len(word.split()) <= 1 for word in words) < _MOST * len(words):
        return {}
    candidates = [*([] if label is None else [label]), *table.free]
    tags = [place for place in candidates if _are_word_tags(first(place))]
    if not tags:
        return {}
    tag = label if label in tags else tags[-1]  # In CoNLL's order, chunks come before entities.
    assert tag is not None
    groups = [place for place in range(len(header)) if place not in (text, tag) and _numbers_texts(first(place))]
    named = [place for place in groups if _GROUP_NAME.fullmatch(plain_name(header[place]))]
    if not groups:
        raise InputError(
            f"{table.file_name} has one word in each row, with its tag in {str(header[tag])!r}, and no column that "
            "tells one text from the next. Add a column `sentence_id`, or save it as CoNLL: no header, a tab before "
            "each tag, and a blank line after each text. If each word is a text with its intent, write a card with "
            'kind = "intent".'
        )
    group = max(named or groups, key=lambda place: len(set(first(place))))
    return {WORD_TAG: [tag], WORD_GROUP: [group]}


def _are_word_tags(cells: Sequence[str]) -> bool:
    counts = Counter(cells)
    if OUTSIDE not in counts or any(len(cell.split()) > 1 for cell in counts):
        return False
    others = counts.keys() - {OUTSIDE, ""}
    return all(map(has_prefix, others)) or 2 * counts[OUTSIDE] > len(cells)


def _numbers_texts(cells: Sequence[str]) -> bool:
    """Tell whether each value stands for one run of rows. It may be written in the first of them alone."""
    runs = [value for value, _ in groupby(filter(None, cells))]
    return bool(cells[0]) and 1 < len(runs) == len(set(runs)) and 3 * len(runs) <= 2 * len(cells)


def join_words(rows: Sequence[Row]) -> list[Row]:
    """Make a row of each text's words, with their tags. Its other fields are those of its first word."""
    texts: list[tuple[Row, list[str], list[str]]] = []
    current = None
    for row in rows:
        group, tag = (str(row.record.pop(field, "")).strip() for field in (WORD_GROUP, WORD_TAG))
        word = str(row.record.get("text", "")).strip()
        if group not in ("", current) or not texts:
            current = group
            texts.append((row, [], []))
        if len(word.split()) != 1 and (word or tag not in ("", OUTSIDE)):
            raise InputError(f"{row.where}: {word!r:.60} is not one word. Give each word its own row and tag.")
        if word:
            texts[-1][1].append(word)
            texts[-1][2].append(tag)
    return [Row(row.where, row.record | {"text": " ".join(words), TAGS: tags}) for row, words, tags in texts]


def parse_text_lists(file_name: object, rows: list[Row], column: str, *, has_tags: bool, keeps: bool) -> list[Row]:
    """Join the texts that are lists of words, and make a row of each text in a label's list.

    A table's cells may have lists as JSON or Python prints them, unless a card `keeps` those as texts.
    """
    first = [text for row in rows[:SAMPLE] if isinstance(text := row.record.get("text"), str) and text]
    if not keeps and first and sum(isinstance(structure_in(text), list) for text in first) >= _MOST * len(first):
        for row in rows:
            row.record["text"] = _printed_list(row)
    listed = [row for row in rows if type(row.record.get("text")) is list]
    listed = [row for row in listed if all(isinstance(part, str) for part in row.record["text"])]
    if not listed:
        return rows
    parts = [part for row in listed[:SAMPLE] for part in row.record["text"]]
    labels = [label for row in rows if isinstance(label := row.record.get("label"), str)]
    is_by_label = len(set(labels)) == len(rows) > 1
    are_words = has_tags or plain_name(column) in ("tokens", *WORD_NAMES)
    if are_words or not (is_by_label or 5 * sum(len(part.split()) > 1 for part in parts) > len(parts)):
        for row in listed:
            row.record["text"] = _joined_tokens(row)
        return rows
    if all(len(row.record["text"]) == 1 for row in listed):
        for row in listed:
            (row.record["text"],) = row.record["text"]
        return rows
    if not is_by_label:
        raise InputError(
            f"{listed[0].where}: {column!r} is a list of {counted(len(listed[0].record['text']), 'text')}. If they are "
            "examples, give each its own row. If they are the turns of one dialogue, join them into one text."
        )
    inform(
        f"{file_name}: {column!r} lists the texts of each label, so each text becomes a row. "
        "If it lists the words of one text, rename it to `tokens`."
    )
    return [one for row in rows for one in _row_for_each(row)]


def _printed_list(row: Row) -> object:
    """Read a cell of a column of lists. One that was cut short must not pass for a text."""
    cell = row.record.get("text")
    found = structure_in(" ".join(cell.split())) if isinstance(cell, str) else cell
    if isinstance(found, str) and found.startswith("["):
        raise InputError(
            f"{row.where}: {cell!r:.60} cannot be read as a list, though the column's other cells can. "
            "Correct the cell."
        )
    return found


def _row_for_each(row: Row) -> list[Row]:
    if not isinstance(texts := row.record.get("text"), list):
        return [row]
    shared = {key: value for key, value in row.record.items() if key != "id"}
    return [Row(f"{row.where}, text {number}", shared | {"text": text}) for number, text in enumerate(texts, 1)]


def _joined_tokens(row: Row) -> str:
    words = row.record["text"]
    text = " ".join(words)
    # An empty token and one with a space would cancel out, and move the tags between them.
    if len(text.split()) == len(words) and (odd := [word for word in words if len(word.split()) != 1]):
        raise InputError(f"{row.where}: the token {odd[0]!r:.60} is not one word. Give each word its own token.")
    return text


def refuse_structures(path: object, rows: Sequence[Row]) -> None:
    """Refuse a task in which most texts only stand for texts, or most labels are objects."""
    sample = rows[:: 1 + len(rows) // SAMPLE]
    faults: list[tuple[str, Callable[[str], object], str]] = [
        ("text", _PATH.fullmatch, "paths or URLs. Replace each with the text that it points to"),
        ("text", _BYTES.fullmatch, "bytes as Python prints them. Decode them before you save them"),
        ("text", _are_tagged_words, "tags, or words with their tags. Give the words and the tags a column each"),
        ("text", _TREE_OR_NUMBERS.fullmatch, "trees or numbers. Name the column of the words with `text_column=`"),
        ("text", _is_object, "objects. Give the words alone a column, and name it with `text_column=`"),
        ("label", _is_object, "objects. Give their names alone a column, and name it with `label_column=`"),
        (
            "label",
            _CALL.fullmatch,
            'dialogue acts with slot values. Move the values to a column `slots`, as {"city": "Oslo"}',
        ),
    ]
    for field, test, fault in faults:
        found = [cell for row in sample if isinstance(cell := row.record.get(field), str) and test(cell.strip())]
        if len(found) >= _MOST * len(sample):
            raise InputError(
                f"{path}: its {field}s, such as {found[0]!r:.60}, are {fault}. "
                f"If they are meant as they are, {card_to_keep('structures')}."
            )


def _are_tagged_words(cell: str) -> bool:
    tags = inline_tags(cell) or cell.split()
    return len(tags) > 1 and all(map(TAG.fullmatch, tags))


def _is_object(cell: str) -> bool:
    return isinstance(structure_in(cell), dict)
