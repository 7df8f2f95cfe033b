"""What marks rows as held out or rejected: the values in a column, or the name of their file, sheet or list."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from dialoglue.data.row import Row, plain_name, split_marked, split_named
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn

VERDICTS = dict.fromkeys(("accept", "accepted"), True) | dict.fromkeys(
    ("reject", "rejected", "ignore", "ignored", "skip", "skipped"), False
)
"""Whether each keeps its row. Prodigy writes accept, reject or ignore under `answer`."""
FLAG = "flag:"
"""Before a column's name, the field that holds it until `parse_flags` has made a split of it."""
_BY_FLAG = "split_by_flag"
_SPLIT_COLUMNS = ("set", "subset", "dataset", "fold", "data_split", "split_name")
_MAYBE_SPLIT_COLUMN = re.compile(r"(.*_)?(split|partition|usage|use|purpose|role)(_.*)?")
_MAYBE_HELD_OUT = re.compile(r".*test.*|te|ts|tst")
"""Beside training rows in a column that is named for splits, as Kaggle's `PublicTest` is."""
_SPLIT_FLAG = re.compile(
    r"(?P<before>(is|in|for|(use|used)_?(for|in|as))_?)?"
    r"(?P<split>train(ing)?|test(ing)?|val(idation)?|dev|eval(uation)?|hold_?out|held_?out)"
    r"(?P<after>_?(set|split|flag|row|data|sample|example|only)\??|\?)?"
)
_VERDICT_FLAG = re.compile(
    r"(is_?)?((?P<keeps>accept(ed)?|approved|keep)|reject(ed)?|ignored?|skip(ped)?|discard(ed)?|excluded?|deleted)"
)
_VERDICT_COLUMN = re.compile(r"(.*_)?(verdict|review|annotation|judge?ment|qa|qc)(_.*)?")
_TRUTH_VALUES = dict.fromkeys(("true", "t", "1", "1.0", "yes", "y", "x"), True) | dict.fromkeys(
    ("false", "f", "0", "0.0", "no", "n", "nan", "none", "null"), False
)
_REJECTIONS = {"discard", "discarded", *(verdict for verdict, keeps in VERDICTS.items() if not keeps)}
_APPROVALS = {
    "accept",
    "accepted",
    "approve",
    "approved",
    "ok",
    "keep",
    "kept",
    "correct",
    "valid",
    "good",
    "submitted",
}
_MOST_MARKS = 10


def count_marks(values: Iterable[object]) -> Counter[str]:
    """Count a column's values. It is empty for a column of free text, which is then read no further."""
    found: Counter[str] = Counter()
    mark_of = cache(plain_name)
    for value in values:
        if value is not None and (mark := mark_of(str(value))):
            found[mark] += 1
        if len(found) > _MOST_MARKS:
            return Counter()
    return found


def is_split_flag(column: str) -> bool:
    """Tell whether a name is that of a flag such as `is_test`, and not that of a split."""
    return bool((match := _SPLIT_FLAG.fullmatch(plain_name(column))) and match["before"])


def holds_verdicts(file_name: object, marks: Counter[str]) -> bool:
    """Tell whether the column `answer` accepts and rejects rows. It may also be the reply to a question."""
    others = [mark for mark in marks if mark not in VERDICTS]
    if others and _REJECTIONS & marks.keys() and 2 * sum(marks[mark] for mark in others) <= marks.total():
        raise InputError(
            f"{file_name}: `answer` accepts and rejects rows, but also has {others[0]!r:.60}. "
            "Write accept, reject or ignore there, or rename the column if it is not a verdict on the labels."
        )
    return bool(marks) and not others


def split_columns(
    file_name: object, columns: Mapping[str, Counter[str]], *, has_split: bool, warns: bool = True
) -> dict[str, str]:
    """Give the columns that say which split a row is in, by their fields. Refuse those that only may mark rows.

    `columns` has the marks of each column that is not used otherwise, by its plain name.
    """
    found: dict[str, str] = {}
    if not has_split and (named := [name for name, marks in columns.items() if _names_splits(name, marks)]):
        found["split"] = named[0]
    for name, marks in columns.items():
        if _SPLIT_FLAG.fullmatch(name) and marks and marks.keys() <= _TRUTH_VALUES.keys():
            found[FLAG + name] = name
    for name, marks in columns.items():
        if name in found.values():
            continue
        _check_rejections(file_name, name, marks, warns=warns)
        if not has_split and not found:
            _check_held_out(file_name, name, marks, warns=warns)
    return found


def _names_splits(column: str, marks: Counter[str]) -> bool:
    """Tell whether a column says which split a row is in. A partition may be a message queue's, and train a domain."""
    found = set(map(split_marked, marks))
    if column == "partition" or column in _SPLIT_COLUMNS:
        return found >= {"train", "test"} or (any(found) and (column == "partition" or all(found)))
    return all(found) and len(found) > 1 and "train" in found


def _unused_advice(column: str) -> str:
    return f'If not, write a card with options = {{ unused = ["{column}"] }}.'


def _check_held_out(file_name: object, column: str, marks: Counter[str], *, warns: bool) -> None:
    """Refuse or warn of an unused column that may mark held-out rows.

    Alone among other words, as in a column of environments or courses, `test` is only a word.
    """
    splits = set(map(split_marked, marks))
    held_out = sum(count for mark, count in marks.items() if split_marked(mark) == "test")
    is_flag = bool(marks) and is_split_flag(column)
    if _SPLIT_FLAG.fullmatch(column) and len(marks) <= 3 and marks.keys() & _TRUTH_VALUES:
        is_flag = True
    is_named = bool(_MAYBE_SPLIT_COLUMN.fullmatch(column)) or column in _SPLIT_COLUMNS
    if is_named and ("train" in splits or marks.keys() & {"tr", "trn"}):
        held_out += sum(count for mark, count in marks.items() if _MAYBE_HELD_OUT.fullmatch(mark))
    remedy = "If it does, call it `split`, and write train, validation or test in each row."
    if is_flag or (held_out and (is_named or "train" in splits or (None not in splits and held_out > 1))):
        raise InputError(
            f"{file_name}: the column {column!r} seems to mark held-out rows, which would be trained on. "
            f"{remedy} {_unused_advice(column)}"
        )
    if held_out and warns:
        warn(
            f"{file_name}: the column {column!r} is not taken to mark held-out rows, though it has the value `test`. "
            f"{remedy}"
        )


def _check_rejections(file_name: object, column: str, marks: Counter[str], *, warns: bool) -> None:
    """Refuse or warn of an unused column that may reject rows.

    A rejected loan is a good example, so nothing is left out on a guess. Among other states, it is a ticket's.
    """
    if all(mark.startswith("[") for mark in marks):  # Argilla lists the status of each annotator's response.
        marks = sum((Counter(dict.fromkeys(re.findall("[a-z]+", mark), n)) for mark, n in marks.items()), Counter())
    rejected = sum(marks[mark] for mark in _REJECTIONS)
    is_verdict = marks.keys() <= _REJECTIONS | _APPROVALS or bool(_VERDICT_COLUMN.fullmatch(column))
    if (flag := _VERDICT_FLAG.fullmatch(column)) and marks.keys() <= _TRUTH_VALUES.keys():
        rejected = sum(count for mark, count in marks.items() if _TRUTH_VALUES[mark] != bool(flag["keeps"]))
        is_verdict = True
    remedy = "If it is a verdict on their labels, call it `answer`, and write accept or reject in it."
    if rejected and is_verdict:
        raise InputError(
            f"{file_name}: the column {column!r} seems to reject {counted(rejected, 'row')}"
            f"{''.join(f', as {mark}' for mark in sorted(_REJECTIONS & marks.keys())[:1])}. "
            f"{remedy} {_unused_advice(column)}"
        )
    if rejected and warns:
        warn(f"{file_name}: the column {column!r} may mark rejected rows, but all the rows are used. {remedy}")


def parse_flags(file_name: object, rows: Sequence[Row]) -> None:
    """Give the rows the `split` that their columns such as `is_test` say, if those hold any row out."""
    fields = sorted({field for row in rows for field in row.record if field.startswith(FLAG)})
    flags = {field: match for field in fields if (match := _SPLIT_FLAG.fullmatch(field.removeprefix(FLAG)))}
    if not flags:
        return
    splits = {field: split_marked(match["split"]) for field, match in flags.items()}
    # A row without a tick is for training, unless training has a column of its own.
    rest = next((split for split in ("train", "test", "validation") if split not in splits.values()), None)
    found = {}
    for row in rows:
        marks = {field: plain_name(row.record.pop(field, "")) or "no" for field in flags}
        if odd := [field for field in flags if marks[field] not in _TRUTH_VALUES]:
            raise InputError(f"{row.where}: {_listed(odd[:1])} is {marks[odd[0]]!r:.60}. Write true or false.")
        ticked = {splits[field] for field in flags if _TRUTH_VALUES[marks[field]]}
        if len(ticked) > 1 or not (ticked or rest):
            raise InputError(
                f"{row.where}: the columns {_listed(flags)} must put this row in one split. "
                "Set exactly one of them to true."
            )
        found[row] = ticked.pop() if ticked else rest
    if set(found.values()) == {"train"}:
        return
    first = next(iter(flags.values()))
    if "test" not in splits.values() and not any(match["before"] or match["after"] for match in flags.values()):
        raise InputError(
            f"{file_name}: does the column {first[0]!r} say which split a row is in? If it does, call it "
            f"is_{first[0]}. {_unused_advice(first[0])}"
        )
    for row, split in found.items():
        if not (stated := _stated_split(row)):
            row.record.update({"split": split, _BY_FLAG: True})
        elif split_marked(stated) == "train" and split != "train":
            raise InputError(
                f"{row.where}: its split is {stated!r}, but {_listed(flags)} marks it as held out. "
                f'Make the columns agree, or write a card with options = {{ unused = ["{first[0]}"] }}.'
            )
    held_out = sum(split != "train" for split in found.values())
    inform(f"{file_name}: holding out {counted(held_out, 'row')}, as marked by {_listed(flags)}.")


def with_inferred_split(rows: Sequence[Row], of_each_split: Iterable[Row]) -> set[Row]:
    """Find the rows that have their split from a flag or a word such as `holdout`, and not from the split's name."""
    words = {word for word in map(_stated_split, of_each_split) if word and split_named(word) is None}
    return {row for row in rows if _BY_FLAG in row.record or (words and _stated_split(row) in words)}


def _stated_split(row: Row) -> str:
    return str(row.record.get("split", "")).strip()


def _listed(fields: Iterable[str]) -> str:
    return " and ".join(repr(field.removeprefix(FLAG)) for field in fields)


def named_parts(file_name: object, what: str, parts: Mapping[str, list[Row]]) -> list[Row]:
    """Join the rows of a file's sheets or lists, which have to be named as splits if there are several."""
    if len(parts) == 1 and split_named(*parts) in (None, "train"):
        return next(iter(parts.values()))
    if not all(map(split_named, parts)):
        raise InputError(
            f"{file_name} has rows in more than one {what}: {first_few(list(parts), 12)}. "
            "Keep one, or name them train, validation and test."
        )
    return [row for name, rows in parts.items() for row in with_split(rows, name, parts)]


def with_split(rows: Iterable[Row], name: str, beside: Collection[str] = ()) -> list[Row]:
    """Give the rows of a file, sheet or list the split that it is named after. Those `beside` it have theirs.

    A row that names another split goes there. If that split has rows of its own, either could be out of date.
    """
    rows, named, others = list(rows), split_named(name), set(map(split_named, beside))
    stated = {row: value for row in rows if "split" in row.record and (value := _stated_split(row))}
    if not stated:
        for row in rows:
            row.record["split"] = name
        return rows
    splits = set(map(split_marked, stated.values()))
    # Held-out rows often keep the name of the split that they were taken from.
    is_stale = splits == {None} or (named != "train" and named not in splits and len(stated) == len(rows))
    if is_stale and named not in ("few", "few5"):
        row, value = next(iter(stated.items()))
        warn(f"{row.where}: its `split` is {value!r}. That column is not used here, and the rows are taken as {named}.")
    for row in rows:
        split = split_marked(stated.get(row, name))
        if not is_stale and split not in (named, None) and split in others:
            raise InputError(
                f"{row.where}: this row is among the {named} rows, but its `split` is {stated[row]!r}, and that split "
                "is given separately. Move the row to that split, or remove the column that names the split."
            )
        if is_stale or split == named:
            row.record["split"] = name
            row.record.pop(_BY_FLAG, None)
        else:
            row.record["split"] = stated.get(row, name)
    return rows
