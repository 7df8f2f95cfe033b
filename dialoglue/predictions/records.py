"""From predictions as they were given to one record for each gold row."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

from dialoglue.kinds import leading_metric
from dialoglue.kinds.base import UNREADABLE
from dialoglue.kinds.fields import Field, Flaw
from dialoglue.leakage.held_out import CHANCE_OVERLAP
from dialoglue.leakage.screening import screening_of
from dialoglue.leakage.seen import SeenTexts
from dialoglue.leakage.seen_rows import SEEN_KEY
from dialoglue.predictions.column import Choice, Chooser, gathering_advice
from dialoglue.predictions.column_names import gold_among
from dialoglue.predictions.extras import records_with_extras
from dialoglue.predictions.gold_file import file_ids, in_file_order
from dialoglue.predictions.memory import in_plain_form
from dialoglue.predictions.messages import converted
from dialoglue.predictions.order import OrderInDoubt, plain_order
from dialoglue.predictions.origin import easing_of, is_run_folder
from dialoglue.predictions.refusals import check_habits, check_not_a_ranking, check_readable, must_be_readable
from dialoglue.predictions.rows import Predictions, aligned, is_seen_mark, missing_field
from dialoglue.predictions.spans import with_plain_spans
from dialoglue.predictions.table import Table, Wanted, columns_of
from dialoglue.predictions.values import Column
from dialoglue.registry.tasks import Task
from dialoglue.splits import ALL, Selection
from dialoglue.splits.handout import handout_of, has_handout
from dialoglue.splits.perturbations.rows import perturbation_in, unmarked
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record, text_key

_OWN_ORDER = "`export`"
_FILE_ORDER = "the task's own file"
_HANDOUT_ORDER = "`export` without labels"
_FEWEST_FOR_AN_ORDER = 30


@dataclass(frozen=True)
class Reading:
    """How a caller wants predictions read."""

    allow_missing: bool = False
    normalize: bool = False
    prediction_column: str | Sequence[str] | None = None
    """The column or key that holds the predictions. A task with both spans and intents may have two."""
    is_own: bool = False
    """Whether a model made them here. It never saw the gold, and is scored whatever it predicts."""
    is_blind: bool = False
    """Whether the rows have stand-ins for their targets, and another order than that of `export`."""
    skips_seen: bool = False
    """Whether the predictions that `predict` has marked as seen are passed over, since their rows are not scored."""


OWN = Reading(is_own=True)


class ReadPredictions(NamedTuple):
    records: list[Record | None]
    missing: int
    normalized: int | None
    """How many values were changed, if that was asked for."""
    matched_to_gold: int
    """How many spans of a stored run had been given by value, and put where the gold's is."""
    intents_only: bool
    """Whether they are for a joint task, and came without spans."""
    unanswered: set[str]
    """The ids of the missing rows that have a record, such as an error, but no prediction."""


class SeenInTraining(InputError):
    """`predict` has marked some of the rows as ones that its model has trained on."""

    ids: frozenset[str]
    has_others: bool
    """Whether any prediction is without the mark."""

    def left_out_of(self, selection: Selection, reading: Reading) -> tuple[Selection, Reading]:
        """Give the selection and the reading without those rows, or refuse if no others were predicted."""
        if selection.perturbation:
            raise InputError(
                f"{self} More such rows may be among the perturbed texts, where they cannot be recognised. "
                "Use `evaluate` with `perturb=`, which leaves them all out."
            ) from None
        if not self.has_others:
            raise NothingUnseen(
                f"{self} Score the model on new data, or use `evaluate` with `keep_seen=True`."
            ) from None
        return replace(selection, excluded=selection.excluded | self.ids), replace(reading, skips_seen=True)


class NothingUnseen(InputError):
    """The model has trained on every row that it has predicted."""


def _without_marks(task: Task, table: Table, rows: Sequence[Example]) -> Table:
    """Take off the marks of `predict`, and refuse any but those of a benchmark's own repeats."""
    if SEEN_KEY not in table.columns:
        return table
    marks = zip(rows, table.values(SEEN_KEY), strict=True)
    ids = frozenset(row.id for row, mark in marks if is_seen_mark(mark))
    # Noise hides most of the rows that a model has seen, so there a few stand for many.
    allowed = CHANCE_OVERLAP * len(rows) if task.is_published and not any(map(perturbation_in, ids)) else 0
    if len(ids) > allowed and not (task.is_published and ids <= _repeats_of_training(task, rows)):
        error = SeenInTraining(
            f"{table.file_name}: the model that made these predictions has trained on {counted(len(ids), 'row')} of "
            f"{len(rows):,}."
        )
        error.ids, error.has_others = ids, len(ids) < len(rows)
        raise error
    records = [(where, {key: own[key] for key in own if key != SEEN_KEY}) for where, own in table.rows]
    return replace(table, rows=records)


def _repeats_of_training(task: Task, rows: Sequence[Example]) -> set[str]:
    """Find the rows that copy a training row, and are none themselves."""
    train = task.split("train")
    own = {(row.id, text_key(row.text)) for row in train}
    copies = SeenTexts.of(task.kind, train).rows_among(task.kind, rows)
    return {row.id for row in copies if (unmarked(row.id), text_key(row.text)) not in own}


def read_predictions(
    task: Task, gold: Sequence[Example], predictions: Predictions, reading: Reading, selection: Selection | None = None
) -> ReadPredictions:
    """Read a record for each gold row. With the `selection` that the rows are of, its handout's ids are known too."""
    if is_run_folder(predictions):
        reading = replace(reading, is_own=True)
    if not reading.is_own:
        predictions = in_plain_form(predictions, task)
    unscored = selection.excluded | screening_of(selection).copies if selection else frozenset()
    if selection is None or reading.is_own or reading.is_blind or not has_handout(selection):
        return _read(task, gold, predictions, reading, dict, _OWN_ORDER, unscored)
    handout = cache(partial(handout_of, selection))
    try:
        return _read(task, gold, predictions, reading, handout, None, unscored)
    except OrderInDoubt as error:
        doubt = error

    def records_for(rows: Sequence[Example]) -> list[Record | None]:
        return _read(task, rows, predictions, reading, handout, _OWN_ORDER, unscored).records

    by_id = {row.id: row for row in gold}
    handed_out = [by_id[name] for name in handout() if name in by_id]
    as_given = in_file_order(task, gold)
    rows = plain_order([gold, handed_out, *filter(None, [as_given])], records_for, partial(_judged, task))
    if task.origin.is_in_memory and selection.split not in (ALL, *task.origin.held_out):
        # They are in the order of the rows as those were given, unless they plainly follow a handout.
        rows = None if rows is handed_out and len(gold) >= _FEWEST_FOR_AN_ORDER else gold
    if rows is None:
        raise doubt
    order = _FILE_ORDER if rows is as_given else _HANDOUT_ORDER if rows is handed_out else _OWN_ORDER
    read = _read(task, rows, predictions, reading, handout, order, unscored)
    records = dict(zip((row.id for row in rows), read.records, strict=True))
    return read._replace(records=[records[row.id] for row in gold])


def _judged(task: Task, rows: Sequence[Example], records: Sequence[Record | None]) -> tuple[float, bool]:
    """Add up the metrics that `compare` goes by, since either part of a joint task may come alone."""
    comparison = task.kind.compare(rows, records, task.schema)
    names = (leading_metric(task.schema), *task.kind.optional_parts.values())
    return sum(comparison.measures[name].value for name in names if name in comparison.measures), all(comparison.right)


def _read(
    task: Task,
    gold: Sequence[Example],
    predictions: Predictions,
    reading: Reading,
    handout: Callable[[], Mapping[str, Example]],
    order: str | None,
    unscored: frozenset[str],
) -> ReadPredictions:
    named = [reading.prediction_column] if isinstance(reading.prediction_column, str) else reading.prediction_column
    scored, is_own = task.kind.schema(gold), reading.is_own
    fields, trials = ([field(gold, task.schema, scored) for field in task.kind.fields] for _ in range(2))
    parts = [trials[0], *(field for field in trials[1:] if field.is_scored)]
    wanted = Wanted(
        task.kind, gold, task.schema, parts, named or (), reading.normalize, reading.is_blind, handout, order
    )
    if not (is_own or reading.is_blind):
        wanted = replace(wanted, file_ids=partial(file_ids, task, gold))
    is_file = not is_own and (isinstance(predictions, str | os.PathLike) or hasattr(predictions, "columns"))

    ids_may_move = not reading.is_blind and not task.is_shipped
    table, rows = aligned(
        predictions,
        wanted,
        allow_missing=reading.allow_missing,
        ids_may_move=ids_may_move,
        skips_seen=reading.skips_seen,
        left_out=task.left_out | unscored,
    )
    if is_file and not rows:
        raise InputError(f"{table.file_name} has no predictions.")
    table = _without_marks(task, table, rows)
    if of_calls := converted(table, rows, wanted):  # They are now in the task's own form.
        table, wanted, is_own, is_file = of_calls.table, replace(wanted, named=()), True, False
        fields[0].changes += of_calls.normalized
        fields[0].guessed += of_calls.guessed
    choice = _choose(table, rows, task, wanted, is_own=is_own) if rows else Choice({}, [])
    if unanswered := _unanswered(table, rows, choice, wanted, reading):
        kept = [row.id not in unanswered for row in rows]
        choice, rows = choice.only(kept), list(compress(rows, kept))
    intents_only = bool(rows) and fields[0].name not in choice.chosen
    records = records_with_extras(table.file_name, rows, choice, wanted)
    for field in fields:
        column = choice.chosen.get(field.name)
        is_needed = field is fields[0] or intents_only
        if column is None or (is_file and column.is_blank and not is_needed):
            continue  # The kind warns that this part is left out.
        if field.takes_tags and not is_own:
            column = with_plain_spans(
                table.file_name, column, field, trusts="offsets" in task.kept and not task.is_shipped
            )
        values = column.read(field, normalize=reading.normalize)
        warnings = [_of_flaw(flaw, ids) for flaw, ids in field.flaws.items()]
        if not is_own:
            check_habits(table.file_name, column, field)
            if must_be_readable(column, is_file=is_file, is_needed=is_needed):
                check_readable(table.file_name, column, values, field, " ".join(warnings), normalize=reading.normalize)
            if task.kind.name == "multilabel" and field is fields[0] and not named:
                check_not_a_ranking(table.file_name, column, values, [*choice.extras, *choice.unused])
        for message in warnings:
            warn(message)
        for record, given, value in zip(records, column.values, values, strict=True):
            record[field.name] = None if given is None and UNREADABLE in record else value
    if intents_only:
        for record in records:
            record[fields[0].name] = []

    changes = sum(field.changes for field in fields) if reading.normalize else None
    if changes is not None:
        inform(f"{table.file_name}: `normalize=True` changed {counted(changes, 'value')}.")
    if guessed := list(dict.fromkeys(row_id for field in fields for row_id in field.guessed)):
        warn(
            f"{counted(len(guessed), 'row')} with a predicted value that occurs several times in the text, matched to "
            f"its first unused occurrence: {first_few(guessed)}. List the values in the order of the text, or give "
            "start and end."
        )
    earlier = easing_of(predictions)
    changes = changes if earlier.normalized is None else earlier.normalized + (changes or 0)
    matched = earlier.signature_fields.matched_to_gold or 0
    in_order = task.respelt(_with_gaps(records, gold), by_model=reading.is_own)
    return ReadPredictions(in_order, len(gold) - len(rows), changes, matched, intents_only, unanswered)


def _with_gaps(records: Sequence[Record], gold: Sequence[Example]) -> Sequence[Record | None]:
    """Put None among records that are in the gold's order, for each row that has none."""
    if len(records) == len(gold):
        return records
    by_id = {record["id"]: record for record in records}
    return [by_id.get(row.id) for row in gold]


def stored_predictions(task: Task, gold: Sequence[Example], predictions: Predictions) -> list[Record | None]:
    """Read a run's predictions, which has one for every row."""
    return read_predictions(task, gold, predictions, OWN).records


def _choose(table: Table, rows: Sequence[Example], task: Task, wanted: Wanted, *, is_own: bool) -> Choice:
    needed = wanted.fields[0].name
    if is_own and needed in table.columns and not wanted.named:
        columns = {name: Column(name, rows, table.values(name)) for name in table.columns}
        choice = Choice(
            {f.name: columns.pop(f.name) for f in wanted.kind.fields if f.name in columns}, [*columns.values()]
        )
    else:
        found = columns_of(table, rows, wanted)
        chooser = Chooser(table.file_name, found, task.kind, wanted.fields, has_gold=not wanted.is_blind)
        choice = chooser.choose(wanted.named, customary=table.customary, is_for_handout=table.is_for_handout)
    if needed not in choice.chosen and not (choice.chosen and task.kind.name == "slots" and not is_own):
        remedy = "" if is_own else _remedy_for_no_column(table.columns, wanted.fields[0])
        raise missing_field(table.rows[0][0], needed, table.columns, wanted, remedy)
    return choice


def _remedy_for_no_column(names: Sequence[str], field: Field) -> str:
    if advice := gathering_advice(names, field):
        return advice
    if gold := gold_among(names):
        return (
            f" The column {gold[0]!r} is named like the gold. "
            "If it holds the predictions, name it with `prediction_column=`."
        )
    return " Or give `prediction_column=`."


def _unanswered(table: Table, rows: Sequence[Example], choice: Choice, wanted: Wanted, reading: Reading) -> set[str]:
    """Find the rows whose record lacks the prediction, as a call that failed may leave one with only an error."""
    name = next((choice.chosen[field.name].holder for field in wanted.fields if field.name in choice.chosen), "")
    lacking = {row.id: own for row, own in zip(rows, table.rows, strict=True) if name not in own[1]}
    if lacking and not reading.allow_missing:
        where, record = next(iter(lacking.values()))
        if reading.is_own:
            raise missing_field(where, name, list(record), wanted)
        raise InputError(
            f"{where}: the field {name!r} is missing (found: {first_few(list(record), 12)}), in "
            f"{counted(len(lacking), 'row')} of {len(rows):,}. `allow_missing=True` counts such rows as wrong."
        )
    if lacking:
        warn(f"{counted(len(lacking), 'row')} without {name!r}, taken as missing: {first_few(list(lacking))}.")
    return set(lacking)


def _of_flaw(flaw: Flaw, ids: Sequence[str]) -> str:
    return f"{counted(len(ids), 'row')} {flaw.what}: {first_few(ids)}. {flaw.outcome}"
