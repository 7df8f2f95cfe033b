"""Predictions that are chat messages with `tool_calls`: finding them in a file, and reading them as the task's targets.

A file without any is told by its first rows, and costs nothing more.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from dialoglue.kinds.call_targets import CALLS, CallReader, Tracked
from dialoglue.kinds.fields import Located
from dialoglue.kinds.replies import structure_in
from dialoglue.kinds.state import dialogues_of
from dialoglue.kinds.tools import KINDS_WITH_TOOLS
from dialoglue.metrics.measures import finite_number
from dialoglue.predictions.column_names import gold_among, is_predicted, key_of
from dialoglue.predictions.table import Table, Wanted
from dialoglue.predictions.values import is_blank
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record
from dialoglue.types.calls import (
    INVALID_CALLS,
    MESSAGES,
    TOOL_CALLS,
    Call,
    calls_in,
    is_cut_off,
    listed_calls,
    log_name,
    scored_turns,
    turns_of,
    write_calls,
)

_WHOLE_RECORD = "role"
"""The column that stands for the record, where that is itself a message."""
_OF_A_MESSAGE = ("content", TOOL_CALLS, "function_call", INVALID_CALLS)
_BESIDE_CALLS = ("function_call", INVALID_CALLS, "additional_kwargs")
_INPUTS = ("history", "context", "prompt", "input", "request")
_SERVERS_ID = re.compile(r"(chatcmpl-|gen-|msg_|resp_|run-|lc_run-).*")
_OTHER_CALLS = re.compile(r"\b(tool(Calls?|Use|-call)|functionCall)\b")
"""Keys of calls in forms that are not read, such as Bedrock's."""
_ROWS_TO_LOOK_AT, _VALUES_TO_TELL_BY = 1_000, 10


class _Found(list[Call]):
    """The calls of one prediction, once they have been found."""


def with_calls_found(table: Table, wanted: Wanted) -> Table:
    """Put each record's calls under `tool_calls`, if the predictions are such. A log gives a record for each turn."""
    if wanted.kind.name == "calls" and "error" in table.columns:
        table = replace(table, rows=[(where, _without_blank_calls(record)) for where, record in table.rows])
    if wanted.kind.name not in KINDS_WITH_TOOLS or not (holders := _holders(table, wanted)):
        return table
    found = {name: [_calls_of(name, record) for _, record in table.rows] for name in holders}
    (name, calls), *others = found.items()
    if any(own != calls for _, own in others):
        raise InputError(
            f"{table.file_name}: which of {first_few(list(map(repr, found)))} has the model's calls? "
            "Name it with `prediction_column=`."
        )
    if not any(calls):
        if _has_other_answers(table, name, wanted):
            return table
        if mark := _OTHER_CALLS.search(str([record for _, record in table.rows[:_ROWS_TO_LOOK_AT]])):
            raise InputError(
                f"{table.file_name}: its calls under {mark[0]!r} cannot be read. Give each message its {TOOL_CALLS!r}, "
                'as [{"name": ..., "arguments": {...}}].'
            )
        warn(f"{table.file_name}: no message has a tool call, so no intent or slot value is predicted.")
    elif name not in (_WHOLE_RECORD, TOOL_CALLS):
        inform(f"{table.file_name}: taking the tool calls from {name!r}.")
    elif (target := wanted.fields[0].name) in table.columns and target != TOOL_CALLS:
        inform(f"{table.file_name}: taking the tool calls, and not using {target!r}.")
    calls, is_one_each = _without_false_silence(table, name, calls), len(table.rows) == len(wanted.gold)
    rows = [
        turn
        for located, own in zip(table.rows, calls, strict=True)
        for turn in _turns(located, name, own, wanted, is_one_each=is_one_each)
    ]
    has_lost_ids = "id" in table.columns and not any("id" in record for _, record in rows)
    return replace(table, rows=rows, is_in_order=table.is_in_order or has_lost_ids)


def _without_blank_calls(record: Record) -> Record:
    """Take a record with an error and no call for one without a prediction."""
    has_failed = record.get("error") and is_blank(record.get(TOOL_CALLS))
    return {key: value for key, value in record.items() if key != TOOL_CALLS} if has_failed else record


def _without_false_silence(table: Table, holder: str, calls: list[list[Call] | None]) -> list[list[Call] | None]:
    """Keep a request that failed, and a reply that was cut off, from passing for a decision to call nothing."""
    told, cut = list(calls), []
    for place, (where, record) in enumerate(table.rows):
        if calls[place] == [] and record.get("error"):
            told[place] = None
        elif calls[place] == [] and (is_cut_off(record) or is_cut_off(structure_in(record.get(holder)))):
            told[place] = [Call("", "cut off")]
            cut.append(where)
    if cut:
        warn(
            f"{counted(len(cut), 'row')} whose reply was cut off before any tool call, counted as wrong: "
            f"{first_few(cut)}."
        )
    return told


def _holders(table: Table, wanted: Wanted) -> list[str]:
    """List the columns that may have the model's messages. Any other that is marked as its prediction comes first."""
    holders = [name for name in table.columns if name != CALLS and _holds_calls(name, table)]
    if _WHOLE_RECORD in holders:
        holders = [name for name in holders if name not in _OF_A_MESSAGE]
    elif TOOL_CALLS in holders:
        holders = [name for name in holders if name not in _BESIDE_CALLS]
    if wanted.named:
        return [name for name in holders if any(_leads_to_calls(path, name) for path in wanted.named)]
    holders = [name for name in holders if name not in gold_among(table.columns) and key_of(name) not in _INPUTS]
    marked = [name for name in table.columns if holders and is_predicted(name) and not _is_numeric(name, table)]
    if marked:
        return [name for name in holders if name in marked]
    if wanted.kind.name == "calls" and holders == [TOOL_CALLS] and INVALID_CALLS not in table.columns:
        return []  # It may be the gold of an export, which the rule for the model's column looks out for.
    kept = (MESSAGES, TOOL_CALLS) if wanted.kind.name == "calls" and "history" in table.columns else (MESSAGES,)
    return [name for name in holders if name not in kept] or holders


def _first_values(name: str, table: Table) -> Iterator[Any]:
    values = (record.get(name) for _, record in islice(table.rows, _ROWS_TO_LOOK_AT))
    return islice((value for value in values if not is_blank(value)), _VALUES_TO_TELL_BY)


def _holds_calls(name: str, table: Table) -> bool:
    if name == _WHOLE_RECORD:
        return "assistant" in _first_values(name, table) and any(key in table.columns for key in _OF_A_MESSAGE)
    if _lists_calls(name):
        return not _is_numeric(name, table)
    return any(calls_in(structure_in(value)) is not None for value in _first_values(name, table))


def _lists_calls(name: str) -> bool:
    return key_of(name).endswith((TOOL_CALLS, "function_call"))


def _is_numeric(name: str, table: Table) -> bool:
    return any(finite_number(value) is not None for value in _first_values(name, table))


def _leads_to_calls(path: str, holder: str) -> bool:
    """Tell whether a named column is the holder's calls. The name of the first stands for all, so that each counts."""
    first, _, rest = path.partition(".")
    if key_of(first) != key_of(holder) and not (holder == _WHOLE_RECORD and first == TOOL_CALLS):
        return False
    return not rest or bool(re.search(rf"(message|{TOOL_CALLS}(\.\d+(\.function)?(\.name)?)?)$", path))


def _calls_of(name: str, record: Record) -> list[Call] | None:
    """Read a record's calls, or give None if it has no reply, as after a request that failed."""
    value = structure_in(record.get(name))
    if name == _WHOLE_RECORD:
        parts = {key: structure_in(record.get(key)) for key in _OF_A_MESSAGE}
        return calls_in(parts) if value else None
    if not _lists_calls(name):
        return calls_in({name: value} if name == "choices" else value)
    has_failed = not {name, "content"} & record.keys()
    return None if has_failed else listed_calls(value) + listed_calls(structure_in(record.get(INVALID_CALLS)))


def _has_other_answers(table: Table, holder: str, wanted: Wanted) -> bool:
    """Tell whether messages without any call answer in words, or stand beside the predictions."""
    if wanted.kind.name == "calls":
        return False
    field, row = wanted.fields[0], wanted.gold[0]
    values = _first_values("content" if holder in (_WHOLE_RECORD, TOOL_CALLS) else holder, table)
    answers = (field.normalised(field.read(words, row), row) for value in values for words in _contents(value))
    if any(field.fits(answer, row) and not is_blank(answer) for answer in answers):
        return True
    targets = [] if wanted.named else [name for name in table.columns if key_of(name) in field.column_names]
    if targets and table.column("text"):  # It may be an export that has kept its gold.
        raise InputError(
            f"{table.file_name}: are the predictions in {targets[0]!r}, or in {holder!r}, which has no tool call? "
            "Name the model's column with `prediction_column=`."
        )
    return bool(targets)


def _contents(value: Any) -> Iterator[str]:
    """Yield the texts of a message, wherever a completion has them."""
    if isinstance(inner := structure_in(value), list):
        yield from (text for part in inner[-1:] for text in _contents(part))
    elif isinstance(inner, Mapping) and (keys := {"content", "message", "choices", "body", "response"} & inner.keys()):
        yield from (text for key in keys for text in _contents(inner[key]))
    elif isinstance(value, str):
        yield value


def _turns(
    located: Located, holder: str, calls: list[Call] | None, wanted: Wanted, *, is_one_each: bool
) -> Iterator[Located]:
    """Give a record's prediction, or one for each turn of a log that is not known to be for one row."""
    where, given = located
    record = {key: value for key, value in given.items() if key not in (holder, TOOL_CALLS)}
    if "custom_id" in record:  # OpenAI's Batch API has an id of its own beside it.
        record["id"] = record.pop("custom_id")
    elif _SERVERS_ID.fullmatch(name := str(record.get("id"))) and not wanted.is_id(name):
        del record["id"]
    log, own = structure_in(given.get(holder)), log_name(record)
    turns = turns_of(log) if isinstance(log, list) else []
    if calls is None and not turns:
        yield where, record
    elif not turns or wanted.is_id(str(record.get("id", own))) or (is_one_each and "turn" in record):
        yield where, record | ({} if calls is None else {TOOL_CALLS: _Found(calls)})
    else:
        ids = scored_turns(turns, own, is_dialogue=wanted.kind.dialogues is not None)
        for number, row_id in list(ids.items())[-1 if is_one_each and own is None else 0 :]:
            turn = {"text": turns[number].text, TOOL_CALLS: _Found(turns[number].calls or ())}
            yield where, record | turn | ({} if row_id is None else {"id": row_id})


class Converted(NamedTuple):
    table: Table
    """With the task's own fields. A row that has no reply has none of them."""
    normalized: int
    guessed: list[str]
    """The ids of the rows whose text has several places for a value."""


def converted(table: Table, rows: Sequence[Example], wanted: Wanted) -> Converted | None:
    """Turn the calls that were found into predictions for these rows, or give None if there are none."""
    if TOOL_CALLS not in table.columns or not any(isinstance(own, _Found) for own in table.values(TOOL_CALLS)):
        return None
    calls = table.values(TOOL_CALLS)
    changes, guessed = 0, list[str]()
    if wanted.kind.name == "calls":
        targets = [None if own is None else {TOOL_CALLS: write_calls(own)} for own in calls]
    else:
        targets, guessed = _targets(calls, rows, wanted, forgives=False)
        if wanted.normalize:
            strict, (targets, guessed) = targets, _targets(calls, rows, wanted, forgives=True)
            changes = sum(one != other for one, other in zip(strict, targets, strict=True))
    records = []
    for (where, given), own, target in zip(table.rows, calls, targets, strict=True):
        record = {key: given[key] for key in ("id", "confidence", "error") if key in given} | (target or {})
        if wanted.is_blind and target:  # Whoever has the gold reads them again.
            record[TOOL_CALLS] = write_calls(own)
        records.append((where, record))
    return Converted(replace(table, rows=records), changes, guessed)


def _targets(
    calls: Sequence[list[Call] | None], rows: Sequence[Example], wanted: Wanted, *, forgives: bool
) -> tuple[list[Record | None], list[str]]:
    """Read each row's calls, with those of a dialogue in the order of its turns. List the rows with a guess."""
    schema, field = wanted.schema, wanted.fields[0]
    labels, slots = (*schema.labels, *sorted(field.labels - {*schema.labels})), dict.fromkeys(sorted(field.slots), "")
    reader = CallReader(replace(schema, labels=labels, slots={**schema.slots, **slots}), forgives=forgives)
    targets: list[Record | None] = [None] * len(rows)
    for unit in dialogues_of(rows) if wanted.kind.dialogues else [list(range(len(rows)))]:
        tracked = Tracked()
        for place in unit:
            if (own := calls[place]) is not None:
                targets[place] = reader.record(own, rows[place], tracked)
    return targets, reader.guessed
