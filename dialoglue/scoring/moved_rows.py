"""Ids that name other rows, as they do when a corrected label changes the split of a user's file, or none at all."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dialoglue.examples import Example, text_key
from dialoglue.scoring.row_texts import spaced
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import warn


def ids_by_text(texts: Sequence[Any], gold: Sequence[Example]) -> list[str] | None:
    """Give the id of each text's row, or None unless every text has one.

    Rows that share a text and differ in their context can be told apart only if all rows come in their order.
    """
    given = list(map(spaced, texts))
    if given == [spaced(row.text) for row in gold]:
        return [row.id for row in gold]
    free = defaultdict(list)
    for row in reversed(gold):
        free[spaced(row.text)].append(row)
    ids = []
    for text in given:
        if not (rows := free[text]) or any(row.context != rows[0].context for row in rows):
            return None
        ids.append(rows.pop().id)
    return ids


def present_ids(source: str, ids: Sequence[str], texts: Sequence[Any], gold: Sequence[Example]) -> Sequence[str]:
    """The ids as they are, unless the predictions' own texts show that they are for other rows."""
    own = {row.id: row.text for row in gold}
    odd = [
        (place, text_key(text))
        for place, (name, text) in enumerate(zip(ids, texts, strict=True))
        if isinstance(text, str) and text != own.get(name) and text_key(text) != text_key(own.get(name, ""))
    ]
    if not (misnamed := [(place, text) for place, text in odd if ids[place] in own]):
        return ids
    known = set(map(text_key, own.values()))
    if 2 * sum(text in known for _, text in misnamed) <= len(misnamed):
        return ids
    settled = set(ids) - {ids[place] for place, _ in odd}
    free = defaultdict(list)
    for row in (row for row in reversed(gold) if row.id not in settled):
        free[text_key(row.text)].append(row)
    found = f"{source} has {counted(len(misnamed), 'prediction')} with the id of one row and the text of another"
    examples, moved = first_few([ids[place] for place, _ in misnamed]), list(ids)
    for place, text in odd:
        if not (rows := free[text]) or any(row.context != rows[0].context for row in rows):
            raise InputError(
                f"{found}: {examples}. If the data has changed since, predict its rows again, as `export` writes them."
            )
        moved[place] = rows.pop().id
    warn(f"{found}, so they are matched by their texts: {examples}.")
    return moved
