"""Which columns are the model's. A file that keeps the gold beside them must never score 100 by a guess.

1. A column that the user names wins.
2. Ids, inputs, bookkeeping and columns named for the gold are set aside.
3. Of the rest, the one that is marked as a prediction is taken; or else the one that could hold predictions; or else
   `label` or `output`, if all the others copy the gold.
4. Anything else is refused. So is an unmarked column that equals the gold while another, unexplained one varies.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from dialoglue.kinds import Kind
from dialoglue.kinds.base import UNREADABLE
from dialoglue.kinds.forms.base import Field
from dialoglue.kinds.forms.label import LabelField
from dialoglue.kinds.replies import folded, structure_in
from dialoglue.metrics.confidence import LABEL_CONFIDENCE
from dialoglue.metrics.measures import finite_number
from dialoglue.predictions import column_names
from dialoglue.predictions.column import Column, is_blank
from dialoglue.predictions.column_names import key_of
from dialoglue.predictions.table import Table, Wanted
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import warn
from dialoglue.types import Example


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


_LEAST_LIKENESS = 0.3
_NEARLY_GOLD = 0.95
"""A copy of the gold may be stale, or have lost something on its way into the file."""
_NEVER_PREDICTIONS = ("id", "domain", "other_answers", "history", "response_selector", UNREADABLE)
"""They hold ids, topics, other right answers, earlier turns, Rasa's own records or replies without an answer."""
_BEFORE_CASCADE = {"first_label", "first_confidence", "ranking"}
"""In the records of our cascade, they have the answers that its language model overruled."""


class Choice(NamedTuple):
    chosen: dict[str, Column]
    """By the name of the field."""
    asides: list[Column]
    """Those that hold no target, such as a confidence."""
    unused: Sequence[Column] = ()
    """Those that are not scored, and are more than ids, inputs and bookkeeping."""

    def only(self, kept: Sequence[bool]) -> "Choice":
        chosen = {name: column.only(kept) for name, column in self.chosen.items()}
        return Choice(chosen, [c.only(kept) for c in self.asides], [c.only(kept) for c in self.unused])


class Chooser:
    """Its fields are for trying values out, so what they count means nothing."""

    def __init__(self, table: Table, columns: Sequence[Column], kind: Kind, wanted: Wanted) -> None:
        self._table, self._columns, self._wanted = table, columns, wanted
        self._inputs = {*_NEVER_PREDICTIONS, *kind.write_context(wanted.gold[0])}
        if {"first.label", "first.confidence"} <= {column.name for column in columns}:
            self._inputs |= _BEFORE_CASCADE
        self._usual = {name for field in wanted.fields for name in field.column_names}
        self._needed = None if kind.intent_metric and len(wanted.fields) > 1 else wanted.fields[0]
        """In a joint task, either part may come without the other."""
        self._likeness = cache(Column.likeness)
        # Without the gold, no column is a copy of it.
        self._agreement = cache(
            lambda column, field: 0 if wanted.is_blind else column.agreement(field, kind, wanted.schema)
        )

    def choose(self) -> Choice:
        named = self._named()
        rest = [column for column in self._columns if column not in named.values()]
        asides = [column for column in rest if self._is_aside(column)]
        others = [column for column in rest if column not in asides]
        gold = column_names.gold_among([column.name for column in others])
        free = [column for column in others if column.name not in gold]
        chosen = dict(named)
        for field in self._wanted.fields:
            own = [c for c in free if c not in chosen.values() and self._field_of(c) in (field, None)]
            if field not in named and (column := self._column_for(field, own)):
                chosen[field] = column
        chosen = self._without_gold_parts(chosen, named, free)
        unchosen = [column for column in rest if column not in chosen.values()]
        rankings = [column for column in unchosen if column.is_ranking and not self._is_given(column)]
        for field, column in chosen.items():
            if field not in named and not self._is_marked(column):
                self._check_not_gold(field, chosen, unchosen)
                self._check_replies(field, column, [c for c in unchosen if c in free] + rankings)
        unused = [column for column in others if column in unchosen]
        return Choice({field.name: column for field, column in chosen.items()}, asides, unused)

    def _named(self) -> dict[Field, Column]:
        named: dict[Field, Column] = {}
        for name in self._wanted.named:
            if inner := [c for c in self._columns if c.holder != c.name and key_of(c.holder) == key_of(name)]:
                named |= {
                    f: c
                    for c in inner
                    for f in self._wanted.fields
                    if key_of(c.name[len(c.holder) :]) in f.column_names
                }
                continue
            found = [column for column in self._columns if column.name == name]
            found = found or [column for column in self._columns if key_of(column.name) == key_of(name)]
            found = found or [c for own in self._columns for c in own.inner() if c.name.casefold() == name.casefold()]
            parts = (own for own in self._table.columns if own.casefold().startswith(f"{name.casefold()}."))
            if not found and (advice := gathering_advice(parts, self._wanted.fields[0])):
                raise InputError(f"{self._table.source} has no column {name!r}.{advice}")
            if len(found) != 1:
                raise InputError(
                    f"{self._table.source} has {'several columns like' if found else 'no column'} {name!r}. Give "
                    f"`prediction_column=` one of {first_few([repr(column.name) for column in self._columns], 20)}."
                )
            if (field := self._field_of(found[0]) or self._wanted.fields[0]) in named:
                raise InputError(
                    f"`prediction_column=` names {named[field].name!r} and {name!r} for the {field.name}. Give one."
                )
            named[field] = found[0]
        return named

    def _is_aside(self, column: Column) -> bool:
        name = column.name
        if key_of(name) in self._usual:
            return False
        if key_of(name) in self._inputs or column_names.is_aside(name) or column_names.is_index(name):
            return True
        if column.is_ranking or (column_names.may_be_id(name) and not column_names.speaks_of(name, self._usual)):
            return True
        if column_names.is_measure(name, self._usual) and column.is_numeric:
            return not any(field.takes_tags and self._likeness(column, field) for field in self._wanted.fields)
        return column.is_input and not any(self._likeness(column, field) > 0.5 for field in self._wanted.fields)

    def _is_marked(self, column: Column) -> bool:
        return column_names.is_marked(column.name, self._usual)

    def _could_hold(self, column: Column, field: Field) -> bool:
        """Tell whether its values look like predictions. Only [] or {} is what a model gives that finds nothing."""
        if column.is_empty:
            return any(field.fits(field.read(value, column.rows[0]), column.rows[0]) for value in column.values)
        return self._likeness(column, field) >= _LEAST_LIKENESS

    def _field_of(self, column: Column) -> Field | None:
        """Go by its values, or else by its name. In one joint file `labels` are tags, and in another intents."""
        likeness, field = max(((self._likeness(column, f), f) for f in self._wanted.fields), key=lambda pair: pair[0])
        spoken_of = (field for field in self._wanted.fields if column_names.speaks_of(column.name, field.column_names))
        return field if likeness >= _LEAST_LIKENESS else next(spoken_of, None)

    def _column_for(self, field: Field, columns: Sequence[Column]) -> Column | None:
        alike = [column for column in columns if self._could_hold(column, field)]
        predicted = [c for c in columns if column_names.is_predicted(c.name) and self._may_be_for(c, field)]
        if marked := list(filter(self._is_marked, predicted)):
            return self._only([column for column in marked if column in alike] or marked)
        left = [column for column in columns if column in (*alike, *predicted) or key_of(column.name) == field.name]
        if not left:  # None can be read, and the message about that should show the likeliest.
            names = {*field.column_names, key_of(self._table.customary)} if field is self._needed else self._usual
            left = [column for column in columns if key_of(column.name) in names]
        customary = (field.name, key_of(self._table.customary))
        if len(left) > 1:
            plain = [column for column in left if key_of(column.name) == field.name]
            spellings = [column.read(field, normalize=True) for column in left]
            if plain and all(values == spellings[0] for values in spellings):  # As raw replies beside their labels.
                return plain[0]
            own = [column for column in left if self._agreement(column, field) < 1]
            if len(own) == 1 and own[0] in alike and (own[0] in predicted or key_of(own[0].name) in customary):
                return own[0]
        return self._only(left) if left else None

    def _may_be_for(self, column: Column, field: Field) -> bool:
        """Not if its name speaks only of a part that is not scored, as `pred_intent` in a task without intents."""
        if self._field_of(column) is field:
            return True
        speaks_of_a_part = any(column_names.speaks_of(column.name, f.column_names) for f in self._wanted.form.fields)
        return field is self._wanted.fields[0] and not speaks_of_a_part

    def _only(self, rivals: Sequence[Column]) -> Column:
        if any(column.values != rivals[0].values for column in rivals[1:]):
            raise self._undecided(rivals)
        return rivals[0]

    def _undecided(self, rivals: Sequence[Column], reason: str = "") -> InputError:
        names = [repr(column.name) for column in rivals]
        return InputError(
            f"{self._table.source}: are the predictions in {first_few(names[:-1], 12)} or {names[-1]}?{reason} "
            "Name the model's column with `prediction_column=`."
        )

    def _without_gold_parts(
        self, chosen: Mapping[Field, Column], named: Mapping[Field, Column], free: Sequence[Column]
    ) -> dict[Field, Column]:
        """Leave out or refuse a part such as `tags` that equals the gold, beside one such as `pred_intent`."""
        models = {f: c for f, c in chosen.items() if f in named or key_of(c.name) not in self._usual}
        if not models:
            self._check_perfect_parts(chosen)
            return dict(chosen)
        keeps_gold = any(key_of(column.name) in self._usual and column not in chosen.values() for column in free)
        kept = dict(chosen)
        for field, column in chosen.items():
            if field in models or self._agreement(column, field) < _NEARLY_GOLD:
                continue
            if not keeps_gold and (column.is_empty or all(self._agreement(c, f) == 1 for f, c in models.items())):
                continue
            doubt = (
                f"{column.name!r} looks like the gold, beside the predictions in {next(iter(models.values())).name!r}"
            )
            remedy = f"If it has the predicted {field.name}, name both with `prediction_column=`."
            if field is self._needed or not (keeps_gold or named):
                raise InputError(f"{self._table.source}: {doubt}. {remedy} If not, remove it.")
            warn(f"{doubt}, so it is not scored. {remedy}")
            del kept[field]
        return kept

    def _check_perfect_parts(self, chosen: Mapping[Field, Column]) -> None:
        """Refuse an export in which only some parts were overwritten.

        A file without the texts is no export, a handout has no gold, and confidences come from a model.
        """
        if len(chosen) < 2 or self._table.is_for_handout:
            return
        perfect = [column for field, column in chosen.items() if self._agreement(column, field) == 1]
        others = [column for column in chosen.values() if column not in perfect]
        copied = next((column for column in perfect if not column.is_empty), None)
        keys = {key_of(column.name) for column in self._columns}
        if copied is None or not others or keys & {LABEL_CONFIDENCE, UNREADABLE}:
            return
        has_texts = any(column_names.is_text(column.name) and None not in column.values for column in self._columns)
        if "confidence" in keys or not has_texts:
            warn(f"{copied.name!r} is scored, and equals the gold in every row. Check that it is the model's.")
            return
        raise InputError(
            f"{self._table.source}: {copied.name!r} equals the gold in every row and {others[0].name!r} does not, as "
            "in an export that kept a part of its gold. Name the model's columns with `prediction_column=`, or "
            f"remove {copied.name!r}."
        )

    def _check_replies(self, field: Field, chosen: Column, columns: Sequence[Column]) -> None:
        """Refuse a column that cannot have been parsed from the replies or rankings beside it."""
        for column in columns:
            is_reply = column_names.is_reply(column.name) or column.mentions(field) > 0.5
            is_raw = is_reply and not any(self._could_hold(column, part) for part in self._wanted.fields)
            if (is_raw or column.is_ranking) and contradicts(column, chosen, field):
                raise self._undecided([chosen, column], " They disagree.")

    def _check_not_gold(self, field: Field, chosen: Mapping[Field, Column], columns: Sequence[Column]) -> None:
        """Refuse a column that equals the gold, unless all the others are explained."""
        column = chosen[field]
        columns = [other for other in columns if not self._is_given(other) and self._field_of(other) in (field, None)]
        if not columns or self._agreement(column, field) < _NEARLY_GOLD:
            return
        for other in columns:
            is_verdict = other.is_numeric and column_names.calls_some_wrong(other.name, other.values)
            if is_verdict and all(self._agreement(c, f) == 1 for f, c in chosen.items()):
                raise InputError(
                    f"{self._table.source}: {column.name!r} equals the gold in every row, but {other.name!r} says that "
                    "some predictions are wrong. Add the model's own, and name their column with `prediction_column=`."
                )
        columns = gathered_scores(columns, field)
        followed = follows_from(column, columns, field)
        # A model's own ranking vouches for its labels, whatever else the input had.
        is_vouched_for = any(other.is_ranking for other in followed)
        # If another part is the model's, so may be any column that is no prediction of this one.
        is_vouched_for |= any(self._agreement(c, f) < _NEARLY_GOLD for f, c in chosen.items())
        rivals = []
        for other in columns:
            if other in followed or self._agreement(other, field) >= self._agreement(column, field):
                continue
            if not other.is_ranking and (alike := self._rival_in(other, column, field)):
                rivals.append(alike)
            elif not is_vouched_for and not self._is_explained(other):
                rivals.append(other)
        if rivals:
            advice = gathering_advice((other.name for other in columns), field)
            raise self._undecided([column, *rivals], f" {column.name!r} looks like a copy of the gold.{advice}")

    def _is_given(self, column: Column) -> bool:
        """Tell whether it is part of what the model was given."""
        return key_of(column.name) in self._inputs or column_names.is_index(column.name) or column.is_input

    def _rival_in(self, column: Column, chosen: Column, field: Field) -> Column | None:
        """Find worse predictions than the chosen ones in a column of any name, or at a place within its objects."""
        for part in (column, *column.inner()):
            is_alike = self._could_hold(part, field) or (field.takes_tags and part.has_markup)
            if is_alike and not _is_figure(part) and self._agreement(part, field) < self._agreement(chosen, field):
                return part
        return None

    def _is_explained(self, column: Column) -> bool:
        """Tell whether its name or its one value shows that it holds nothing that a model said."""
        name = column.name
        if column.is_ranking or column.has_class_scores:
            return False
        if column_names.is_reply(name) and not column_names.may_be_id(name) and not _is_figure(column):
            return column_names.is_gold(name)
        return column.is_constant or self._is_aside(column) or column_names.is_gold(name)


def _is_figure(column: Column) -> bool:
    """Tell whether it counts or measures something, though it may look like a class or a predicted score."""
    is_constant = column.is_constant and not column.is_empty and not column_names.is_reply(column.name)
    return column.is_numeric and (is_constant or column_names.is_bookkeeping(column.name))


def gathering_advice(names: Iterable[str], field: Field) -> str:
    """Say what to do with a column for each slot, such as `state.hotel-area`. A lone `time` is about the run."""
    ends = tuple(f"_{key_of(slot)}" for slot in field.slots)
    found = [repr(name) for name in names if f"_{key_of(name)}".endswith(ends)]
    if not found or len(found) < min(2, len(ends)):
        return ""
    return f" A column for each slot ({first_few(found)}) is not read: gather them in one, as {field.expected_form}."
