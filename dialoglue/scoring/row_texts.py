"""The rows' own texts among the predictions, under whatever name and however they were cleaned."""

import unicodedata
from collections.abc import Sequence
from typing import Any, TypeVar

from dialoglue.examples import Example, text_key
from dialoglue.kinds.forms.text import structure_in
from dialoglue.scoring import column_names
from dialoglue.scoring.column_names import key_of
from dialoglue.scoring.marked_predictions import has_marks
from dialoglue.scoring.prediction_table import Table, Wanted
from dialoglue.support.errors import InputError, counted, first_few

T = TypeVar("T")
_ROWS_TO_TELL_BY = 40
_SHORTEST_TELLING_PART = 10
_OF_OTHER_ROWS = ("history", "context", "system")
_SECOND_TEXTS = ("text_pair", "question")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def spaced(text: Any) -> str:
    return " ".join(str(text).split())


def letters(text: Any) -> str:
    """Give the `text_key` of a text or of its list of words, without the accents that uncased tokenizers drop."""
    words = structure_in(text)
    whole = " ".join(words) if isinstance(words, list) and words and _is_words(words) else str(text)
    return text_key(unicodedata.normalize("NFD", whole).translate(_ACCENTS))


def input_columns(table: Table, wanted: Wanted) -> list[str]:
    """Those that are named neither for a target nor for a row's context, which may have other rows' texts."""
    usual = {name for field in wanted.fields for name in field.column_names}
    others = {*usual, *map(key_of, wanted.named), *wanted.gold[0].context, *_OF_OTHER_ROWS}
    return [name for name in table.columns if key_of(name) not in others and not column_names.is_predicted(name)]


def text_column(table: Table, wanted: Wanted) -> str | None:
    """The one that mostly has the gold's texts."""
    rows = _sample(table.rows)
    samples = {name: [record.get(name) for _, record in rows] for name in input_columns(table, wanted)}
    if not (samples := {name: own for name, own in samples.items() if any(map(_is_words, own))}):
        return None
    texts = [letters(row.text) for row in wanted.gold]
    known, expected = set(texts), min(len(set(_sample(texts))), len(rows))
    found = {name: len(known.intersection(map(letters, own))) for name, own in samples.items()}
    best = max(found, key=lambda name: (found[name], column_names.is_text(name)))
    return best if 2 * found[best] > expected else None


def named_text_column(table: Table, wanted: Wanted) -> str | None:
    """Find the one that by its name has the texts. A `message` may be an error's or a model's."""
    names = [name for name in input_columns(table, wanted) if column_names.is_text(name)]
    return next((name for name in names if key_of(name) not in ("message", "tokens")), None)


def check_texts(table: Table, rows: Sequence[Example], texts_in: str | None) -> None:
    """Refuse predictions that repeat another input than that of their row."""
    # Marks show that the model wrote the column, and it may have changed the text.
    is_input = texts_in and (column_names.is_text(texts_in) or not any(map(has_marks, table.values(texts_in), rows)))
    inputs = {texts_in: [row.text for row in rows]} if texts_in and is_input else {}
    for key in _SECOND_TEXTS:
        if (name := table.column(key)) and any(key in row.context for row in rows):
            inputs[name] = [row.context.get(key, "") for row in rows]
    for name, texts in inputs.items():
        cells = zip(table.values(name), texts, rows, strict=True)
        if foreign := [(given, text, row) for given, text, row in cells if _is_other_text(given, text)]:
            given, text, _ = foreign[0]
            raise InputError(
                f"{table.source} has {counted(len(foreign), 'prediction')} with another text than that of its row: "
                f"{first_few([row.id for *_, row in foreign])}. The first has {given!r:.60} for {text!r:.60}. Give the "
                f"task and `split=` that they were made for, or predict these rows again. If the model was meant to "
                f"read other texts, such as translations, remove the column {name!r}."
            )


def _is_other_text(given: Any, text: str) -> bool:
    """A text may have been cleaned, cut short, or put into a prompt."""
    if given == text or not given or not _is_words(given):
        return False
    given, own = letters(given), letters(text)
    return own not in given and not (len(given) >= _SHORTEST_TELLING_PART and given in own)


def quotes_other_rows(values: Sequence[Any], wanted: Wanted) -> bool:
    """Whether most are cut from, or are prompts around, another text than that of the row in their place."""
    texts, strays = [letters(row.text) for row in wanted.gold], set()
    pairs = _sample(list(zip(values, texts, strict=True)))
    for value, own in pairs:
        if (
            not isinstance(value, str)
            or wanted.is_content(value)
            or len(given := letters(value)) < _SHORTEST_TELLING_PART
        ):
            continue
        others = (text for text in texts if len(text) >= _SHORTEST_TELLING_PART)
        if own not in given and given not in own and any(text in given or text.startswith(given) for text in others):
            strays.add(given)
    return 2 * len(strays) > len(pairs)


def _is_words(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(word, str) for word in value))


def _sample(values: Sequence[T]) -> Sequence[T]:
    return values[:: len(values) // _ROWS_TO_TELL_BY + 1]
