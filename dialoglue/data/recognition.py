"""From a user's rows to a task's kind and splits. Every assumption is said."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialoglue.data.assistants.vocabulary import conform
from dialoglue.data.automatic_split import HELD_OUT_SHARE, by_split, ids_by_place, split_automatically
from dialoglue.data.folders import read_location
from dialoglue.data.formats import chat_logs
from dialoglue.data.formats.columns import USUAL_NAMES, Columns
from dialoglue.data.formats.label_lists import LIST_FIELD, label_columns, parse_label_lists
from dialoglue.data.formats.marks import with_inferred_split
from dialoglue.data.formats.markup import is_marked, parse_markup
from dialoglue.data.formats.text_shapes import refuse_structures
from dialoglue.data.memory import InMemory
from dialoglue.data.row import Row, card_to_keep, fields_in, one_of_each, split_marked
from dialoglue.kinds import KINDS, KINDS_WITH_SPANS, Kind, fitting_kind
from dialoglue.kinds.base import SECOND_TEXT
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform, warn
from dialoglue.types.calls import TOOL_CALLS

_MARKUP_GIVES = "spans"


class Recognised(NamedTuple):
    kind: str
    splits: dict[str, list[Row]]
    held_out: tuple[str, ...]
    """The splits that the data lacked, and that were taken from its training rows."""
    rows: list[Row]
    """Those of all the splits, in the order in which they were given."""


_takes_all_rows: ContextVar[bool] = ContextVar("takes_all_rows", default=False)


@contextmanager
def taking_all_rows(takes_all: bool) -> Iterator[None]:
    """Say nothing of an automatic split inside, if the caller is going to pool the rows again."""
    token = _takes_all_rows.set(takes_all)
    try:
        yield
    finally:
        _takes_all_rows.reset(token)


def recognise(
    path: Path | InMemory,
    columns: Columns,
    kind_name: str | None = None,
    separator: str = "",
    markup: bool | None = None,
) -> Recognised:
    declared = None if kind_name is None else KINDS[kind_name]
    named = label_columns(replace(columns, has_slots=kind_name in (None, *KINDS_WITH_SPANS)), declared)
    rows = path.read(named) if isinstance(path, InMemory) else list(read_location(path, named))
    if not rows:
        raise InputError(f"{path} has no rows.")
    if columns.language and not any(row.vocabulary and row.vocabulary.language for row in rows):
        raise InputError(f"{path} is not a Dialogflow agent, so the option language has no effect. Leave it out.")
    if TOOL_CALLS in rows[0].record:  # Brackets in a chat are links, and no markup.
        if columns.labelled:
            chat_logs.refuse_without_calls(path, rows)
        rows, markup = chat_logs.as_kind(path, rows, declared), False
    of_each_split = one_of_each(rows, "split")
    if "-1" in map(_class_of, of_each_split):
        rows = _without_hidden_labels(path, rows)
    if "minus_one" not in columns.keep:
        _refuse_minus_one(rows)
    conform(path, rows, declared, separator)
    if "structures" not in columns.keep:
        refuse_structures(path, rows)
    are_lists_inferred = parse_label_lists(path, rows, declared, separator)
    fields = fields_in(rows)
    kind, markup = (declared, markup) if declared else _kind_of(path, rows, fields, markup)
    parse_markup(rows, kind, markup, is_data=True)
    _tidy(rows, fields, kind)
    inferred = with_inferred_split(rows, of_each_split)
    splits = by_split(rows)
    labelled = {name for name, part in splits.items() if any(_has_label(row) for row in part)}
    if labelled and (bare := [name for name in splits if name not in labelled]):
        raise InputError(
            f"{splits[bare[0]][0].where}: the {bare[0]} rows have no labels. "
            "Move them to a file of their own, which `predict` can label."
        )
    if "id" in fields:
        _drop_unusable_ids(path, splits)
    given = {*splits, *(path.empty_splits if isinstance(path, InMemory) else ())}
    wanted = [split for split in ("validation", "test") if split not in given and "train" in splits]
    if inferred or (are_lists_inferred and wanted):
        _number_by_place(kind, rows, splits, inferred)
    if wanted:
        splits |= split_automatically(kind, splits["train"], wanted, [*splits.get("few", ()), *splits.get("few5", ())])
    if wanted and not _takes_all_rows.get():
        for_each = " for each" if len(wanted) > 1 else ""
        together = "Dialogues" if "dialogue" in fields and "dialogue" in fields_in(rows) else "Repeats of a text"
        inform(
            f"{path} has no {' or '.join(wanted)} split, so {HELD_OUT_SHARE:.0%} of each label is held out{for_each}, "
            f"the same on every run. {together} are never divided between splits."
        )
    splits = {split: splits.get(split, []) for split in ("train", "validation", "test", *splits)}
    joint = " with intents" if labelled and kind.name == "slots" else ""
    sizes = ", ".join(f"{len(part):,} {name}" for name, part in splits.items()) + " rows"
    if wanted and _takes_all_rows.get():
        sizes = counted(sum(len(splits[name]) for name in ("train", "validation", "test")), "row")
    inform(f"{path}: kind {kind.name}{joint}; {sizes}.")
    return Recognised(kind.name, splits, tuple(wanted), rows)


def _has_label(row: Row) -> bool:
    return "label" in row.record or LIST_FIELD in row.record


def _class_of(row: Row) -> str:
    return str(row.record.get("label", row.record.get("score"))).strip().removesuffix(".0")


def _without_hidden_labels(path: object, rows: list[Row]) -> list[Row]:
    """Leave out a split in which every label is -1. Among other labels, -1 may be one, as it is beside 0 and 1."""
    values = defaultdict(set)
    for row in rows:
        values[split_marked(row.record.get("split"))].add(_class_of(row))
    hidden = {split for split, found in values.items() if found == {"-1"} and split not in (None, "train")}
    for split in sorted(map(str, hidden)):
        warn(f"{path}: left out the {split} rows, since they all have -1 for no label.")
    return [row for row in rows if split_marked(row.record.get("split")) not in hidden]


def _refuse_minus_one(rows: list[Row]) -> None:
    """Refuse a -1 that may stand for no label. On a scale, as beside 0 and 1 or from -2 to 2, it is one."""
    firsts = {_class_of(row): row for row in reversed(one_of_each(rows, "label")) if "label" in row.record}
    if "-1" in firsts and "-2" not in firsts and not firsts.keys() <= {"-1", "0", "1"}:
        raise InputError(
            f"{firsts['-1'].where}: -1 often stands for no label. If it does, remove those rows; "
            f"if it is a label like the others, {card_to_keep('minus_one')}."
        )


def _kind_of(path: object, rows: Sequence[Row], fields: set[str], markup: bool | None) -> tuple[Kind, bool | None]:
    """Find the kind that fits the rows, and whether the texts have markup, if the kind hangs on that."""
    kind = fitting_kind(fields)
    if markup is not False and (kind is None or kind.name in ("intent", "regression")):
        markup = is_marked(rows, however_few=kind is None or bool(markup), is_data=True)
        kind = fitting_kind(fields | {_MARKUP_GIVES}) if markup else kind
    if kind is None:
        raise InputError(
            f"{path} has texts but no labels. Give the column of labels a usual name "
            f"({', '.join(USUAL_NAMES['label'][:3])}), or name it with `label_column=`. For a column of 1 and 0 for "
            'each label, write a card with kind = "multilabel" and those columns as options.label = ["a", "b"].'
        )
    if kind.name == "classification":
        _refuse_fractions(rows)
    return kind, markup


def _refuse_fractions(rows: Sequence[Row]) -> None:
    """Refuse rows that were taken for a classification, but may well be of a regression."""
    for row in one_of_each(rows, "label"):
        if re.fullmatch(r"-?\d*\.\d*[1-9]0*", str(row.record.get("label"))):
            raise InputError(
                f"{row.where}: the label {row.record['label']} looks like a number to predict. "
                'Call its column score, or write a card with kind = "classification".'
            )


def _tidy(rows: Sequence[Row], fields: set[str], kind: Kind) -> None:
    """Strip the rows' cells, which have these `fields`.

    An empty cell of an optional column is no value. Spaces around a text count only if offsets do.
    """
    records = [row.record for row in rows]
    for key in (fields & {"domain", "id", "dialogue", "label"}) - {kind.target_field}:
        for record in records:
            if isinstance(record.get(key), str) and (value := record.pop(key).strip()):
                record[key] = value
    for record in records if SECOND_TEXT in fields else ():
        if isinstance(second := record.get(SECOND_TEXT), str):
            record[SECOND_TEXT] = second.strip()
    for record in records:
        if isinstance(text := record.get("text"), str) and "spans" not in record:
            record["text"] = text.strip()


def _number_by_place(kind: Kind, rows: list[Row], splits: dict[str, list[Row]], inferred: set[Row]) -> None:
    """Give ids such as `row-7` in the splits that hang on an inference, which a card can undo.

    With `test-7`, one id of the same file would name two rows, and predictions could be scored against the wrong one.
    """
    ids = ids_by_place(kind, rows)
    for split, part in splits.items():
        if split == "train" or not inferred.isdisjoint(part):
            for row in ids.keys() & part:
                row.record["id"] = ids[row]


def _drop_unusable_ids(path: object, splits: dict[str, list[Row]]) -> None:
    """Take the ids from each split in which some are repeated or missing. The other splits keep theirs."""
    for split, rows in splits.items():
        if 0 < len({str(row.record["id"]) for row in rows if "id" in row.record}) < len(rows):
            inform(f"{path}: some ids are repeated or missing, so the {split} rows are numbered instead.")
            for row in rows:
                row.record.pop("id", None)
