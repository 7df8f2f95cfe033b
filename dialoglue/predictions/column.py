"""Which column is the model's. A file that keeps the gold beside it must never score 100 by a guess.

1. A column that the user names wins.
2. Ids, inputs, our own record keys, bookkeeping and columns named for the gold are set aside.
3. Of the rest, the one that is marked as a prediction is taken; or else the only one that could hold
   predictions; or else `label` or `output`, if all the others copy the gold.
4. Anything else is refused. So is an unmarked column beside raw replies, and one that equals the gold while another,
   unexplained one varies.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from dialoglue.kinds import Kind
from dialoglue.kinds.base import UNREADABLE
from dialoglue.kinds.call_targets import CALLS
from dialoglue.kinds.fields import Field
from dialoglue.metrics.confidence import LABEL_CONFIDENCE
from dialoglue.predictions.column_names import (
    BOOKKEEPING,
    NOTE,
    REPLY,
    SAYS_RIGHT,
    SAYS_WRONG,
    gold_among,
    has_word,
    is_gold,
    is_index,
    is_marked,
    is_predicted,
    is_text,
    key_of,
    may_be_id,
    name_words,
    speaks_of,
)
from dialoglue.predictions.values import Column
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import warn

_RANKINGS = ("ranking", "intent_ranking")
_RECORD_KEYS = ("id", "domain", "other_answers", "history", "response_selector", CALLS, UNREADABLE)
"""Those of our records, and of Rasa's, that never hold the prediction."""
_CASCADE_KEYS = ("first.label", "first.confidence")
"""The answer that a cascade's language model was asked to overrule."""

_LEAST_LIKENESS = 0.3
"""The share of its values that have to look like predictions for a column to be taken for them."""
_NEARLY_GOLD = 0.95
"""A copy of the gold may be stale, or have lost something on its way into the file."""


class Choice(NamedTuple):
    chosen: dict[str, Column]
    """By the name of the field."""
    extras: list[Column]
    """Those that hold no target, such as a confidence."""
    unused: Sequence[Column] = ()
    """Those that are not scored, and are more than ids, inputs and bookkeeping."""

    def only(self, kept: Sequence[bool]) -> "Choice":
        chosen = {name: column.only(kept) for name, column in self.chosen.items()}
        return Choice(chosen, [c.only(kept) for c in self.extras], [c.only(kept) for c in self.unused])


class Chooser:
    """The rule, for the columns of one file."""

    def __init__(
        self, file_name: str, columns: Sequence[Column], kind: Kind, fields: Sequence[Field], *, has_gold: bool
    ) -> None:
        """Take the fields that the gold has, with the needed one first. Values are only tried out on them."""
        self._file_name, self._columns, self._kind, self._fields = file_name, columns, kind, fields
        self._usual = {name for field in fields for name in field.column_names}
        self._inputs = {*_RECORD_KEYS, *kind.write_context(fields[0].gold[0])}
        if any("system" in row.context for row in fields[0].gold):
            self._inputs.add("system")
        self._is_cascade = set(_CASCADE_KEYS) <= {column.name for column in columns}
        self._has_gold = has_gold
        self._likeness = cache(Column.likeness)
        self._agreement = cache(lambda column, field: column.agreement(field, kind) if has_gold else 0.0)

    def choose(self, names: Sequence[str], *, customary: str, is_for_handout: bool) -> Choice:
        """Find a column for each field that has one. `customary` is the model's by custom, beside the gold."""
        named = self._named(names)

        rest = [column for column in self._columns if column not in named.values()]
        extras = [column for column in rest if self._is_extra(column)]
        others = [column for column in rest if column not in extras]
        gold = gold_among([column.name for column in others])
        left = [column for column in others if column.name not in gold]

        chosen = dict(named)
        for field in self._fields:
            own = [c for c in left if c not in chosen.values() and self._field_of(c) in (field, None)]
            if field not in named and (column := self._column_for(field, own, customary)):
                chosen[field] = column

        if named or any(key_of(column.name) not in self._usual for column in chosen.values()):
            chosen = self._without_gold_parts(chosen, named, left)
        elif not is_for_handout:
            self._check_no_part_was_kept(chosen)
        unchosen = [column for column in rest if column not in chosen.values()]
        for field, column in chosen.items():
            if field not in named and not self._is_marked(column) and not self._leads_ranking(column, field):
                self._check_unmarked(field, chosen, unchosen, left)
        unused = [column for column in others if column in unchosen]
        return Choice({field.name: column for field, column in chosen.items()}, extras, unused)

    # 1. The columns that the user names.

    def _named(self, names: Sequence[str]) -> dict[Field, Column]:
        named: dict[Field, Column] = {}
        for name in names:
            parts = [c for c in self._columns if c.holder != c.name and key_of(c.holder) == key_of(name)]
            if parts:  # A column of whole records gives every field that it has.
                for part in parts:
                    key = key_of(part.name.removeprefix(part.holder))
                    named |= {field: part for field in self._fields if key in field.column_names}
                continue
            column = self._column_called(name)
            field = self._field_of(column) or self._fields[0]
            if field in named:
                raise InputError(
                    f"`prediction_column=` names {named[field].name!r} and {name!r} for the {field.name}. Give one."
                )
            named[field] = column
        return named

    def _column_called(self, name: str) -> Column:
        found = (
            [column for column in self._columns if column.name == name]
            or [column for column in self._columns if key_of(column.name) == key_of(name)]
            or [part for column in self._columns for part in column.inner() if part.name.casefold() == name.casefold()]
        )
        if len(found) == 1:
            return found[0]
        parts = [column.name for column in self._columns if column.name.casefold().startswith(f"{name.casefold()}.")]
        if not found and (advice := gathering_advice(parts, self._fields[0])):
            raise InputError(f"{self._file_name} has no column {name!r}.{advice}")
        raise InputError(
            f"{self._file_name} has {'several columns like' if found else 'no column'} {name!r}. Give "
            f"`prediction_column=` one of {first_few([repr(column.name) for column in self._columns], 20)}."
        )

    # 2. The columns that are set aside.

    def _is_extra(self, column: Column) -> bool:
        name, key = column.name, key_of(column.name)
        if key in self._usual:
            return False
        if self._is_input(column) or is_text(name) or NOTE.fullmatch(key):
            return True
        if self._is_ranking(column) or (key in _RANKINGS and column.is_empty):
            return True
        if may_be_id(name) and not speaks_of(name, self._usual):
            return True
        is_bookkeeping = any(BOOKKEEPING.fullmatch(word) for word in name_words(name) if word not in self._usual)
        return is_bookkeeping and column.is_numeric and not self._has_spans(column)

    def _is_input(self, column: Column) -> bool:
        """Tell whether it is a part of what the model was given, or a key of ours that is no prediction."""
        name = column.name
        if key_of(name) in self._inputs or is_index(name) or (self._is_cascade and name in _CASCADE_KEYS):
            return True
        if key_of(name) in ("pred", "preds", "predicted", "prediction", "predictions"):
            return False
        return column.repeats_input and not any(self._likeness(column, field) > 0.5 for field in self._fields)

    def _is_ranking(self, column: Column) -> bool:
        return key_of(column.name) in _RANKINGS and column.best_entries is not None

    def _has_spans(self, column: Column) -> bool:
        """Tell whether its numbers are the offsets of spans."""
        return any(field.takes_tags and self._likeness(column, field) for field in self._fields)

    # 3. The column that is taken.

    def _column_for(self, field: Field, columns: Sequence[Column], customary: str) -> Column | None:
        alike = [column for column in columns if self._could_hold(column, field)]
        predicted = [column for column in columns if is_predicted(column.name) and self._may_be_for(column, field)]
        if marked := list(filter(self._is_marked, predicted)):
            return self._only([column for column in marked if column in alike] or marked)
        plain = [column for column in columns if key_of(column.name) == field.name]
        if plain and not predicted and self._leads_ranking(plain[0], field):
            return self._only(plain)

        left = [column for column in columns if column in (*alike, *predicted, *plain)]
        if not left:  # None can be read, and the message about that should show the likeliest.
            names = {*field.column_names, key_of(customary)} if self._is_needed(field) else self._usual
            left = [column for column in columns if key_of(column.name) in names]
        if len(left) < 2:
            return next(iter(left), None)

        spellings = [column.read(field, normalize=True) for column in left]
        if plain and all(values == spellings[0] for values in spellings):  # As raw replies beside their labels.
            return plain[0]
        own = [column for column in left if self._agreement(column, field) < 1]
        if (
            len(own) == 1
            and own[0] in alike
            and (own[0] in (*predicted, *plain) or key_of(own[0].name) == key_of(customary))
        ):
            return own[0]
        return self._only(left)

    def _is_marked(self, column: Column) -> bool:
        return is_marked(column.name, self._usual)

    def _leads_ranking(self, column: Column, field: Field) -> bool:
        """Tell whether each row's ranking starts with its label, which marks the records of `predict` and Rasa."""
        ranking = next(filter(self._is_ranking, self._columns), None)
        if ranking is None or field.name not in ("label", "labels"):
            return False
        overruled = [c.values for c in self._columns if self._is_cascade and c.name == _CASCADE_KEYS[0]]
        for place, (best, row) in enumerate(zip(ranking.best_entries or (), column.rows, strict=True)):
            given = field.read(column.values[place], row)
            is_rejected = not given or not field.fits(given, row) or given == field.schema.out_of_scope
            if best is None or is_rejected or (overruled and overruled[0][place]):
                continue
            if best not in (given if isinstance(given, list) else [given]):
                return False
        return True

    def _could_hold(self, column: Column, field: Field) -> bool:
        """Tell whether its values look like predictions. Only [] or {} is what a model gives that finds nothing."""
        if column.is_empty:
            return any(field.fits(field.read(value, column.rows[0]), column.rows[0]) for value in column.values)
        return self._likeness(column, field) >= _LEAST_LIKENESS

    def _field_of(self, column: Column) -> Field | None:
        """Go by its values, or else by its name. In one joint file `labels` are tags, and in another intents."""
        likest = max(self._fields, key=lambda field: self._likeness(column, field))
        if self._likeness(column, likest) >= _LEAST_LIKENESS:
            return likest
        return next((field for field in self._fields if speaks_of(column.name, field.column_names)), None)

    def _may_be_for(self, column: Column, field: Field) -> bool:
        """Rule out a name that speaks only of a part that is not scored, as `pred_intent` does without intents."""
        if self._field_of(column) is field:
            return True
        speaks_of_a_part = any(speaks_of(column.name, part.column_names) for part in self._kind.fields)
        return field is self._fields[0] and not speaks_of_a_part

    def _is_needed(self, field: Field) -> bool:
        """Tell whether every file needs it. In a joint task, either part may come without the other."""
        is_joint = self._kind.name == "slots" and len(self._fields) > 1
        return field is self._fields[0] and not is_joint

    # 4. The refusals.

    def _only(self, rivals: Sequence[Column]) -> Column:
        if any(column.values != rivals[0].values for column in rivals[1:]):
            raise self._undecided(rivals)
        return rivals[0]

    def _undecided(self, rivals: Sequence[Column], reason: str = "") -> InputError:
        names = [repr(column.name) for column in rivals]
        return InputError(
            f"{self._file_name}: are the predictions in {first_few(names[:-1], 12)} or {names[-1]}?{reason} "
            "Name the model's column with `prediction_column=`."
        )

    def _check_unmarked(
        self, field: Field, chosen: Mapping[Field, Column], unchosen: Sequence[Column], left: Sequence[Column]
    ) -> None:
        """Refuse a column beside a model's raw replies, and one that equals the gold beside anything unexplained."""
        column = chosen[field]
        beside = [c for c in unchosen if not self._is_input(c) and self._field_of(c) in (field, None)]
        if beside and self._agreement(column, field) >= _NEARLY_GOLD:
            is_perfect = all(self._agreement(part, its_field) == 1 for its_field, part in chosen.items())
            if is_perfect and (verdicts := next(filter(_calls_some_wrong, beside), None)):
                raise InputError(
                    f"{self._file_name}: {column.name!r} equals the gold in every row, but {verdicts.name!r} says that "
                    "some predictions are wrong. Add the model's predictions, and name their column with "
                    "`prediction_column=`."
                )
            if rivals := [rival for other in beside if (rival := self._unexplained(other, column, field))]:
                advice = gathering_advice((other.name for other in beside), field)
                raise self._undecided([column, *rivals], f" {column.name!r} looks like a copy of the gold.{advice}")
        rankings = [c for c in beside if self._is_ranking(c) and field.name in ("label", "labels")]
        if replies := [c for c in beside if c in left and self._is_raw_reply(c, field)] + rankings:
            raise self._undecided([column, *replies])

    def _is_raw_reply(self, column: Column, field: Field) -> bool:
        """Tell whether it is named as a reply, or mostly names labels or slots, and cannot be read as it is."""
        if self._could_hold(column, field):
            return False
        return has_word(column.name, REPLY) or column.mentions(field) > 0.5

    def _unexplained(self, other: Column, chosen: Column, field: Field) -> Column | None:
        """Find worse predictions in it, under any name; or else give it back, if it varies for no known reason."""
        agreement = self._agreement(chosen, field)
        if self._agreement(other, field) >= agreement or self._is_ranking(other):
            return None
        for part in (other, *other.inner()):
            is_alike = self._could_hold(part, field)
            if is_alike and not self._is_figure(part) and self._agreement(part, field) < agreement:
                return part
        if other.has_class_scores or (other.is_numeric and field.is_mentioned(other.name)):  # As `logits`, `prob_rent`.
            return other
        return None if other.is_constant or self._is_extra(other) or is_gold(other.name) else other

    def _is_figure(self, column: Column) -> bool:
        """Tell whether it counts or sets something, though its numbers may look like classes or predicted scores."""
        if not column.is_numeric or column.is_empty or self._has_spans(column):
            return False
        return column.is_constant or has_word(column.name, BOOKKEEPING)

    def _without_gold_parts(
        self, chosen: Mapping[Field, Column], named: Mapping[Field, Column], left: Sequence[Column]
    ) -> dict[Field, Column]:
        """Leave out or refuse a part such as `tags` that equals the gold, beside one such as `pred_intent`."""
        models = {f: c for f, c in chosen.items() if f in named or key_of(c.name) not in self._usual}
        keeps_gold = any(key_of(column.name) in self._usual and column not in chosen.values() for column in left)
        kept = dict(chosen)
        for field, column in chosen.items():
            if field in models or self._agreement(column, field) < _NEARLY_GOLD:
                continue
            if not keeps_gold and (column.is_empty or all(self._agreement(c, f) == 1 for f, c in models.items())):
                continue
            marked = next(iter(models.values()))
            doubt = f"{column.name!r} looks like the gold, beside the predictions in {marked.name!r}"
            remedy = f"If it holds the predicted {field.name}, name both columns with `prediction_column=`."
            if self._is_needed(field) or not (keeps_gold or named):
                raise InputError(f"{self._file_name}: {doubt}. {remedy} If not, remove it.")
            warn(f"{doubt}, so it is not scored. {remedy}")
            del kept[field]
        return kept

    def _is_perfect(self, column: Column, field: Field) -> bool:
        return self._has_gold and not column.errs_early(field, self._kind) and self._agreement(column, field) == 1

    def _check_no_part_was_kept(self, chosen: Mapping[Field, Column]) -> None:
        """Refuse an export in which only some parts were overwritten.

        A file without the texts is no export, and confidences come from a model.
        """
        if len(chosen) < 2:
            return
        perfect = [column for field, column in chosen.items() if self._is_perfect(column, field)]
        others = [column for column in chosen.values() if column not in perfect]
        copied = next((column for column in perfect if not column.is_empty), None)
        keys = {key_of(column.name) for column in self._columns}
        if copied is None or not others or keys & {LABEL_CONFIDENCE, UNREADABLE}:
            return
        has_texts = any(is_text(column.name) and None not in column.values for column in self._columns)
        if "confidence" in keys or not has_texts:
            warn(
                f"{copied.name!r} is scored, and equals the gold in every row. "
                "Check that it holds the model's predictions, and not a copy of the gold."
            )
            return
        raise InputError(
            f"{self._file_name}: {copied.name!r} equals the gold in every row and {others[0].name!r} does not, so it "
            "may be gold that was left over from `export`. Name the model's columns with `prediction_column=`, or "
            f"remove {copied.name!r}."
        )


def _calls_some_wrong(column: Column) -> bool:
    """Tell whether it is a verdict on each row and some are against the model, as False is in `correct`."""
    values = {str(value).lower() for value in column.values}
    if has_word(column.name, SAYS_WRONG):
        return not values.isdisjoint(("true", "yes", "1", "1.0"))
    return has_word(column.name, SAYS_RIGHT) and not values.isdisjoint(("false", "no", "0", "0.0"))


def gathering_advice(names: Iterable[str], field: Field) -> str:
    """Say what to do with a column for each slot, such as `state.hotel-area`. A lone `time` is about the run."""
    ends = tuple(f"_{key_of(slot)}" for slot in field.slots)
    found = [repr(name) for name in names if f"_{key_of(name)}".endswith(ends)]
    if not found or len(found) < min(2, len(ends)):
        return ""
    return (
        f" A column for each slot ({first_few(found)}) is not read: gather the slots in one column, as "
        f"{field.expected_form}."
    )
