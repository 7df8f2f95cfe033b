"""Whether predictions follow from the replies, rankings or scores beside them. A copy of the gold does not."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from dialoglue.examples import Example
from dialoglue.kinds.forms.base import Field
from dialoglue.kinds.forms.label import LabelField
from dialoglue.kinds.forms.spelling import folded
from dialoglue.kinds.forms.text import structure_in
from dialoglue.kinds.measures import finite_number
from dialoglue.scoring.column import Column, is_blank
from dialoglue.scoring.column_names import key_of
from dialoglue.support.errors import InputError


def contradicts(replies: Column, chosen: Column, field: Field) -> bool:
    """Tell whether a reply names other things than its row's prediction, or one code stands for two predictions.

    Prose that names no label or slot, such as what a system said next, contradicts nothing.
    """
    values = chosen.read(field, normalize=True)
    if replies.is_ranking:
        tops = map(_top_of, replies.values, values)
        rows = list(zip(tops, values, chosen.rows, strict=True))
        is_of_labels = isinstance(field, LabelField)
        return is_of_labels and not all(_says(*own, field) for own in rows if field.is_mentioned(own[0]))
    rows = [own for own in zip(replies.values, values, chosen.rows, strict=True) if not is_blank(own[0])]
    if replies.mentions(field) > 0.5:
        return not all(_says(reply, value, row, field) for reply, value, row in rows if field.is_mentioned(reply))
    codes = {(str(reply), str(value)) for reply, value, _ in rows}
    distinct = {code for code, _ in codes}
    is_code = not replies.is_numeric and all(len(code.split()) == 1 for code in distinct)
    return is_code and 1 < len(distinct) < len(codes)


def follows_from(chosen: Column, columns: Sequence[Column], field: Field) -> list[Column]:
    """Find the columns that give the chosen one in every row: replies, rankings, class numbers and class scores."""
    values = chosen.read(field, normalize=True)
    found = []
    for column in columns:
        said = list(map(_top_of, column.values, values)) if column.is_ranking else column.values
        is_telling = column.is_ranking or (column.mentions(field) > 0.5 and not column.likeness(field))
        if is_telling and not column.has_markup:
            follows = all(_says(*own, field) for own in zip(said, values, chosen.rows, strict=True))
        else:
            may_be_code = isinstance(field, LabelField) and not column.likeness(field)
            follows = may_be_code and _is_code_for(list(map(structure_in, column.values)), values)
        if follows:
            found.append(column)
    return found


def gathered_scores(columns: Sequence[Column], field: Field) -> list[Column]:
    """Join the columns that have a number for one label each, such as `prob_rent`, into one of lists."""
    labels = set(map(key_of, field.labels))
    own = [c for c in columns if {key_of(c.name), key_of(c.name).partition("_")[2]} & labels and c.is_numeric]
    if len(own) < 2:
        return list(columns)
    lists = [list(scores) for scores in zip(*(column.values for column in own), strict=True)]
    return [*(column for column in columns if column not in own), Column(own[0].name, own[0].rows, lists)]


def _says(reply: Any, value: Any, row: Example, field: Field) -> bool:
    text = folded(str(reply))
    return all(folded(word) in text for word in _words(value, row, field))


def _words(value: Any, row: Example, field: Field) -> Iterator[str]:
    """Give what a reply has to say for this to be parsed from it. Anything else becomes out of scope, or no label."""
    if isinstance(value, Mapping) and all(isinstance(value.get(key), int) for key in ("start", "end")):
        yield row.text[value["start"] : value["end"]]
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _words(part, row, field)
    elif isinstance(value, str) and value != field.schema.out_of_scope and (field.slots or value in field.labels):
        yield value


def _top_of(ranking: Any, value: Any) -> Any:
    """Give as many of the best entries as there are predicted labels. A row without a ranking has only those."""
    entries = structure_in(ranking)
    entries = list(entries.items()) if isinstance(entries, Mapping) else entries
    if not isinstance(entries, list) or not entries:
        return value
    count = len(value) if isinstance(value, list) else 1
    return value if count > len(entries) else sorted(entries, key=_score_in, reverse=True)[:count]


def _score_in(entry: Any) -> float:
    parts = entry.values() if isinstance(entry, Mapping) else entry if isinstance(entry, list | tuple) else ()
    return next((part for part in parts if isinstance(part, float)), 0.0)


def _is_code_for(cells: Sequence[Any], values: Sequence[Any]) -> bool:
    """Tell whether the cells stand for the labels one to one: as they are, or by their best or their high scores."""
    labels = [str(sorted(value, key=str) if isinstance(value, list) else value) for value in values]
    codings: list[Sequence[Hashable]] = []
    if all(isinstance(cell, list | dict) and cell for cell in cells):
        lists = ([cell[key] for key in sorted(cell, key=str)] if isinstance(cell, dict) else cell for cell in cells)
        scores = [[finite_number(part) or float(str(part).lower() == "true") for part in own] for own in lists]
        codings.append([own.index(max(own)) for own in scores])
        codings.append([tuple(score >= 0.5 for score in own) for own in scores])
        codings.append([tuple(score > 0 for score in own) for own in scores])
    elif len(set(labels)) < len(labels):  # Any distinct cells would stand for distinct labels.
        codings.append(list(map(str, cells)))
    return any(len(set(labels)) == len(set(own)) == len(set(zip(labels, own, strict=True))) for own in codings)


def check_not_a_ranking(source: str, chosen: Column, labels: Sequence[Any], beside: Sequence[Column]) -> None:
    """Refuse lists of labels with low scores beside them. A zero-shot pipeline lists all that it was offered."""
    lists = {place: own for place, own in enumerate(labels) if isinstance(own, list)}
    for column in beside if any(len(own) > 1 for own in lists.values()) else ():
        scores = [structure_in(column.values[place]) for place in lists]
        if all(map(_are_scores_of, scores, lists.values())) and any(score < 0.5 for own in scores for score in own):
            raise InputError(
                f"{source}: every label in {chosen.name!r} would count as predicted, however low it is in "
                f"{column.name!r}. Keep only the labels above your threshold. If they all are, name their column with "
                "`prediction_column=`."
            )


def _are_scores_of(scores: Any, labels: Sequence[Any]) -> bool:
    return isinstance(scores, list) and len(scores) == len(labels) and all(isinstance(x, int | float) for x in scores)
