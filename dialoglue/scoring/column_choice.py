"""Which columns are the model's. A file that keeps the gold beside them must never score 100 by a guess."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dialoglue.kinds import Kind
from dialoglue.kinds.forms.base import Field
from dialoglue.scoring import column_names
from dialoglue.scoring.column import Column
from dialoglue.scoring.column_names import key_of
from dialoglue.scoring.gold_guard import NEARLY_GOLD, RIVAL_LIKENESS, GoldGuard
from dialoglue.scoring.prediction_table import Table, Wanted
from dialoglue.scoring.slot_columns import gathering_advice
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import warn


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
        self._inputs = {"domain", *kind.write_context(wanted.gold[0])}
        self._usual = {name for field in wanted.fields for name in field.column_names}
        self._needed = None if kind.intent_metric and len(wanted.fields) > 1 else wanted.fields[0]
        """In a joint task, either part may come without the other."""
        self._guard = GoldGuard(table.source, kind, wanted)
        self._likeness, self._agreement = self._guard.likeness, self._guard.agreement

    def choose(self) -> Choice:
        fields, named = self._wanted.fields, self._named()
        asides = [column for column in self._columns if column not in named.values() and self._is_aside(column)]
        others = [column for column in self._columns if column not in (*named.values(), *asides)]
        is_plain = not named and len(others) == 1 and key_of(others[0].name) == fields[0].name
        if is_plain and (self._needed or self._field_of(others[0]) is fields[0]):
            self._guard.check_set_aside(fields[0], others[0], asides)
            self._guard.check_verdicts({fields[0]: others[0]}, asides)
            return Choice({fields[0].name: others[0]}, asides, list(filter(self._guard.is_open, asides)))
        gold = column_names.gold_among([column.name for column in others])
        free = [column for column in others if column.name not in gold]
        chosen = {}
        for field in fields:
            own = [column for column in free if self._field_of(column) in (field, None)]
            if column := named.get(field) or self._column_for(field, own):
                chosen[field] = column
        self._drop_gold_parts(chosen, named, free)
        for field, column in chosen.items():
            if field not in named and not self._is_plainly_marked(column):
                self._guard.check_set_aside(
                    field, column, [c for c in self._columns if c not in (*free, *named.values())]
                )
        if not named and not any(map(self._is_plainly_marked, chosen.values())):
            self._guard.check_verdicts(chosen, [c for c in self._columns if c not in chosen.values()])
        unused = [c for c in self._columns if c not in chosen.values() and (c in others or self._guard.is_open(c))]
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

    def _field_of(self, column: Column) -> Field | None:
        """By its values, or else by its name. In one joint file `labels` are tags, and in another intents."""
        likeness, field = max(((self._likeness(column, f), f) for f in self._wanted.fields), key=lambda pair: pair[0])
        spoken_of = (field for field in self._wanted.fields if column_names.speaks_of(column.name, field.column_names))
        return field if likeness >= RIVAL_LIKENESS else next(spoken_of, None)

    def _column_for(self, field: Field, columns: Sequence[Column]) -> Column | None:
        alike = [column for column in columns if self._likeness(column, field) >= RIVAL_LIKENESS]
        usual = [column for column in columns if key_of(column.name) in field.column_names]
        # A `category` that holds no labels is about something else, unless there is nothing better.
        usual = [c for c in usual if c in alike or c.is_empty or key_of(c.name) == field.name] or usual * (not alike)
        is_needed = field is self._wanted.fields[0]
        marked = [c for c in columns if column_names.is_predicted(c.name) and self._may_be_for(c, field, is_needed)]
        if plain := [column for column in marked if column in alike or column.is_empty]:
            chosen = self._only([column for column in plain if column in alike] or plain)
            if not self._is_plainly_marked(chosen):
                others = [column for column in columns if column.values != chosen.values and not column.is_blank]
                if own := [c for c in others if c in usual and c in alike and self._agreement(c, field) < NEARLY_GOLD]:
                    raise self._guard.undecided([*own, chosen])
                self._guard.check_rest(field, chosen, others)
            return chosen
        rivals = [column for column in columns if column in (*marked, *alike, *usual)]
        if not rivals and is_needed:
            rivals = [c for c in columns if key_of(c.name) == key_of(self._table.customary) or c.is_empty]
        if not rivals:
            return None
        chosen = self._by_custom(field, rivals) or self._only(rivals)
        self._guard.check_rest(field, chosen, [c for c in columns if c not in rivals and not c.is_blank])
        return chosen

    def _is_plainly_marked(self, column: Column) -> bool:
        return column_names.is_plainly_predicted(column.name, self._usual)

    def _may_be_for(self, column: Column, field: Field, is_needed: bool) -> bool:
        """Not if its name speaks only of a part that is not scored, as `pred_intent` in a task without intents."""
        if self._field_of(column) is field:
            return True
        return is_needed and not any(
            column_names.speaks_of(column.name, f.column_names) for f in self._wanted.form.fields
        )

    def _by_custom(self, field: Field, rivals: Sequence[Column]) -> Column | None:
        """The column that custom points to, if it is not the gold and all its rivals are."""
        for column in rivals if len(rivals) > 1 else ():
            is_customary = key_of(column.name) in (key_of(self._table.customary), field.name)
            others = (other for other in rivals if other is not column)
            if (
                is_customary
                and self._agreement(column, field) < 1
                and all(self._agreement(c, field) == 1 for c in others)
            ):
                return column if self._likeness(column, field) >= RIVAL_LIKENESS or column.is_empty else None
        return None

    def _only(self, rivals: Sequence[Column]) -> Column:
        if any(column.values != rivals[0].values for column in rivals[1:]):
            raise self._guard.undecided(rivals)
        return rivals[0]

    def _drop_gold_parts(
        self, chosen: dict[Field, Column], named: Mapping[Field, Column], free: Sequence[Column]
    ) -> None:
        """Where one part's gold has a usual name such as `tags`, the other part's `intent` is no prediction either."""
        marked = [
            column for field, column in chosen.items() if field in named or key_of(column.name) not in self._usual
        ]
        usual = [column for column in free if key_of(column.name) in self._usual and column not in chosen.values()]
        if self._needed in chosen and not marked and self._agreement(chosen[self._needed], self._needed) < 1:
            for field, column in chosen.items():  # An export in which only the first part was overwritten.
                if not column.is_empty and self._agreement(column, field) == 1:
                    warn(f"{column.name!r} is scored, and equals the gold in every row. Check that it is the model's.")
        for field, column in list(chosen.items()) if marked else ():
            if column in marked or self._agreement(column, field) < NEARLY_GOLD:
                continue
            doubt = f"{column.name!r} looks like the gold, beside the predictions in {marked[0].name!r}"
            remedy = f"If it has the predicted {field.name}, name it too with `prediction_column=`."
            if not usual:
                warn(f"{column.name!r} is scored, and nearly or wholly equals the gold. Check that it is the model's.")
            elif field is self._needed:
                raise InputError(f"{self._table.source}: {doubt}. {remedy}")
            else:
                warn(f"{doubt}, so it is not scored. {remedy}")
                del chosen[field]
