"""The texts that predictions repeat: finding their column, matching rows by them, and checking them."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dialoglue.kinds.replies import structure_in
from dialoglue.predictions.column_names import is_index, is_predicted, is_text, key_of, may_be_id
from dialoglue.predictions.table import Table, Wanted
from dialoglue.predictions.values import has_marks
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, text_key
from dialoglue.types.same_text import text_keys

T = TypeVar("T")
_ROWS_TO_TELL_BY = 40
_SHORTEST_TELLING_PART = 10
_OF_OTHER_ROWS = ("history", "context", "system")
_SECOND_TEXTS = ("text_pair", "question")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def with_repeats(table: Table, wanted: Wanted) -> Table:
    """Repeat the prediction of each input that the task repeats, in a file without ids that has each text once."""
    if len(table.rows) >= len(wanted.gold) or not table.rows or any(map(may_be_id, table.columns)):
        return table
    inputs = {(spaced(row.text), str(row.context)) for row in wanted.gold}
    if len(inputs) != len(table.rows) or not (name := text_column(table, wanted)):
        return table
    texts, own = input_keys(table, name, wanted, spaced)
    by_text = dict(zip(texts, table.rows, strict=True))
    if len(by_text) < len(inputs) or by_text.keys() != set(own):
        return table
    return replace(table, rows=[by_text[text] for text in own])


def turn_column(table: Table, wanted: Wanted) -> str | None:
    """Find the column `system`, if it has the turns before the gold's texts and not, say, the name of a model."""
    if not wanted.kind.takes_system or not (name := table.column("system")):
        return None
    given, known = set(map(_turn, table.values(name))) - {""}, {_turn(row.system) for row in wanted.gold}
    return name if 2 * len(given & known) > len(given) else None


def input_keys(table: Table, name: str, wanted: Wanted, spelling: Callable[[Any], str]) -> tuple[list[str], list[str]]:
    """Spell the texts in a column and those of the gold, each with the system's turn if the table has those."""
    texts, own = list(map(spelling, table.values(name))), [spelling(row.text) for row in wanted.gold]
    if turns := turn_column(table, wanted):
        texts = [f"{text}\n{_turn(turn)}" for text, turn in zip(texts, table.values(turns), strict=True)]
        own = [f"{text}\n{_turn(row.system)}" for text, row in zip(own, wanted.gold, strict=True)]
    return texts, own


def _turn(cell: Any) -> str:
    return text_key(cell) if isinstance(cell, str) else ""


def ids_of_repeats(table: Table, texts: Sequence[str], own: Sequence[str], wanted: Wanted) -> list[str] | None:
    """Match by texts that repeat, where no choice changes the score: their predictions agree, or their gold does."""
    if Counter(texts) != Counter(own):
        return None
    rows, predictions = defaultdict(list), defaultdict(list)
    for text, row in zip(own, wanted.gold, strict=True):
        rows[text].append(row)
    compared = [name for name in table.columns if not is_index(name)]
    for text, (_, record) in zip(texts, table.rows, strict=True):
        predictions[text].append([record.get(name) for name in compared])
    for text, (first, *others) in rows.items():
        is_one_gold = all(
            (row.text, row.context, row.target) == (first.text, first.context, first.target) for row in others
        )
        if (wanted.is_blind or not is_one_gold) and any(one != predictions[text][0] for one in predictions[text]):
            return None
    return [rows[text].pop(0).id for text in texts]


def ids_by_text(given: Sequence[str], own: Sequence[str], gold: Sequence[Example]) -> list[str] | None:
    """Give the id of each text's row, or None unless every text has one. `own` has the gold's texts, spelt alike.

    Rows that share a text and differ in their context can be told apart only if all rows come in their order.
    """
    if given == own:
        return [row.id for row in gold]
    free = defaultdict(list)
    for text, row in zip(reversed(own), reversed(gold), strict=True):
        free[text].append(row)
    ids = []
    for text in given:
        if not (rows := free[text]) or any(row.context != rows[0].context for row in rows):
            return None
        ids.append(rows.pop().id)
    return ids


def present_ids(file_name: str, ids: Sequence[str], texts: Sequence[Any], gold: Sequence[Example]) -> Sequence[str]:
    """Give the ids as they are, unless the predictions' own texts show that they are for other rows."""
    if texts == [row.text for row in gold] and ids == [row.id for row in gold]:
        return ids
    own = {row.id: row.text for row in gold}
    odd = [
        (place, text_key(text))
        for place, (name, text) in enumerate(zip(ids, texts, strict=True))
        if isinstance(text, str) and text != own.get(name) and text_key(text) != text_key(own.get(name, ""))
    ]
    if not (misnamed := [(place, text) for place, text in odd if ids[place] in own]):
        return _with_moved_rows(file_name, ids, texts, gold)
    known = set(map(text_key, own.values()))
    if 2 * sum(text in known for _, text in misnamed) <= len(misnamed):
        return ids
    settled = set(ids) - {ids[place] for place, _ in odd}
    free = defaultdict(list)
    for row in (row for row in reversed(gold) if row.id not in settled):
        free[text_key(row.text)].append(row)
    found = f"{file_name} has {counted(len(misnamed), 'prediction')} with the id of one row and the text of another"
    examples, moved = first_few([ids[place] for place, _ in misnamed]), list(ids)
    for place, text in odd:
        if not (rows := free[text]) or any(row.context != rows[0].context for row in rows):
            raise InputError(
                f"{found}: {examples}. If the data has changed since, predict its rows again, as `export` writes them."
            )
        moved[place] = rows.pop().id
    warn(f"{found}, so they are matched by their texts: {examples}.")
    return moved


def _with_moved_rows(
    file_name: str, ids: Sequence[str], texts: Sequence[Any], gold: Sequence[Example]
) -> Sequence[str]:
    """Match unknown ids by their texts, if those are just the texts of the rows that lack a prediction."""
    known = {row.id for row in gold}
    if not (places := [place for place, name in enumerate(ids) if name not in known]):
        return ids
    given = set(ids)
    lacking = [row for row in gold if row.id not in given]
    strays, own = [spaced(texts[place]) for place in places], [spaced(row.text) for row in lacking]
    if len(places) != len(lacking) or not (matched := ids_by_text(strays, own, lacking)):
        return ids
    inform(
        f"{file_name} has {counted(len(places), 'prediction')} with an id that the task does not have, matched by text "
        "instead."
    )
    moved = dict(zip(places, matched, strict=True))
    return [moved.get(place, name) for place, name in enumerate(ids)]


def spaced(text: Any) -> str:
    return " ".join(str(text).split())


def letters(text: Any) -> str:
    """Give the `text_key` of a text or of its list of words, without the accents that uncased tokenizers drop."""
    words = structure_in(text)
    whole = " ".join(words) if isinstance(words, list) and words and _is_words(words) else str(text)
    return text_key(unicodedata.normalize("NFD", whole).translate(_ACCENTS))


def letters_of(rows: Sequence[Example]) -> list[str]:
    """Give the `letters` of the rows' texts, and those of plain ASCII all at once."""
    texts = [row.text for row in rows]
    pairs = zip(text_keys(texts), texts, strict=True)
    return [key if text.isascii() and structure_in(text) is text else letters(text) for key, text in pairs]


def input_columns(table: Table, wanted: Wanted) -> list[str]:
    """List the columns that are named neither for a target nor for a context, which may have other rows' texts."""
    usual = {name for field in wanted.fields for name in field.column_names}
    others = {*usual, *map(key_of, wanted.named), *wanted.gold[0].context, *_OF_OTHER_ROWS}
    return [name for name in table.columns if key_of(name) not in others and not is_predicted(name)]


def text_column(table: Table, wanted: Wanted) -> str | None:
    """Find the column that mostly has the gold's texts."""
    rows = _sample(table.rows)
    samples = {name: [record.get(name) for _, record in rows] for name in input_columns(table, wanted)}
    samples = {name: own for name, own in samples.items() if any(map(_is_words, own))}
    if (name := table.column("id")) and _are_ids(samples.get(name, ()), wanted):
        del samples[name]
    if not samples:
        return None
    texts = letters_of(wanted.gold)
    known, expected = set(texts), min(len(set(_sample(texts))), len(rows))
    found = {name: len(known.intersection(map(letters, own))) for name, own in samples.items()}
    best = max(found, key=lambda name: (found[name], is_text(name)))
    return best if 2 * found[best] > expected else None


def _are_ids(sample: Sequence[Any], wanted: Wanted) -> bool:
    if not sample:
        return False
    return sample == _sample(wanted.ids) or all(isinstance(value, str) and wanted.is_id(value) for value in sample)


def named_text_column(table: Table, wanted: Wanted) -> str | None:
    """Find the one that by its name has the texts. A `message` may be an error's or a model's."""
    names = [name for name in input_columns(table, wanted) if is_text(name)]
    return next((name for name in names if key_of(name) not in ("message", "tokens")), None)


def check_texts(table: Table, rows: Sequence[Example], texts_in: str | None, turns_in: str | None) -> None:
    """Refuse predictions that repeat another input than that of their row."""
    # Marks show that the model wrote the column, and it may have changed the text.
    is_input = texts_in and (is_text(texts_in) or not any(map(has_marks, table.values(texts_in), rows)))
    inputs = {texts_in: [row.text for row in rows]} if texts_in and is_input else {}
    if turns_in:
        inputs[turns_in] = [row.system for row in rows]
    for key in _SECOND_TEXTS:
        if (name := table.column(key)) and any(key in row.context for row in rows):
            inputs[name] = [row.context.get(key, "") for row in rows]
    for name, texts in inputs.items():
        cells = zip(table.values(name), texts, rows, strict=True)
        if foreign := [(given, text, row) for given, text, row in cells if _is_other_text(given, text)]:
            given, text, _ = foreign[0]
            raise InputError(
                f"{table.file_name} has {counted(len(foreign), 'prediction')} whose text differs from that of the "
                f"task's row: {first_few([row.id for *_, row in foreign])}. The first has {given!r:.60} where the task "
                f"has {text!r:.60}. Give the task, `split=` and any `perturb=` that they were made for, or predict "
                "these rows again. If the model was meant to read other texts, such as translations, remove the column "
                f"{name!r}."
            )


def _is_other_text(given: Any, text: str) -> bool:
    """Tell whether it is not this text, even cleaned, cut short, or put into a prompt."""
    if given == text or not given or not _is_words(given):
        return False
    given, own = letters(given), letters(text)
    return own not in given and not (len(given) >= _SHORTEST_TELLING_PART and given in own)


def quotes_other_rows(values: Sequence[Any], wanted: Wanted) -> bool:
    """Tell whether most are cut from, or are prompts around, another text than that of the row in their place."""
    texts, strays = letters_of(wanted.gold), set()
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
