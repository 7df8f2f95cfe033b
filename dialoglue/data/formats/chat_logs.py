"""An agent's logs as gold: `messages` with `tool_calls`, of which each turn of the user is a row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dialoglue.data.formats.columns import Columns
from dialoglue.data.row import Located, Row, Vocabulary
from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.call_targets import slot_arguments, state_arguments
from dialoglue.kinds.placing import placed_arguments
from dialoglue.kinds.replies import structure_in
from dialoglue.kinds.tools import functions_in
from dialoglue.support.errors import InputError, counted, located
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record
from dialoglue.types.calls import MESSAGES, TOOL_CALLS, Call, log_name, scored_turns, turns_of, write_calls
from dialoglue.types.typed_values import as_text

_RECORDS_SAMPLED = 200
_EXCHANGES_KEPT = 10
"""Of a row's history, so that a long log does not grow with its square."""
_NO_CALL = "out_of_scope"
_KEPT = ("split", "domain")


def fits(records: Sequence[Located], columns: Columns) -> bool:
    """Tell whether the records are logs or texts with their calls, and have no other text and label to go by."""
    sample = [record for _, record in records[:_RECORDS_SAMPLED]]
    if not any(TOOL_CALLS in record or isinstance(structure_in(record.get(MESSAGES)), list) for record in sample):
        return False
    if columns.label in (TOOL_CALLS, MESSAGES):
        return True
    places = columns.places(list(sample[0]))
    if not columns.labelled:
        return not places
    return not columns.label and not places.keys() & {"label", "parse"} and not {"spans", "state"} & sample[0].keys()


def read(file_name: object, records: Sequence[Located], columns: Columns) -> list[Row]:
    vocabulary, rows, unanswered = Vocabulary(), [], []
    for where, given in records:
        for key in ("tools", "functions"):
            if isinstance(tools := structure_in(given.get(key)), list):
                vocabulary.tools |= functions_in(tools)
        if TOOL_CALLS in given and (text := _with_text(given, columns)):
            rows.append(Row(where, text, vocabulary=vocabulary))
            continue
        if not isinstance(messages := structure_in(given.get(MESSAGES)), list) or not (turns := turns_of(messages)):
            raise InputError(
                f"{where}: expected {MESSAGES!r} with a message of the role user, or a text with its {TOOL_CALLS!r}. "
                "Write [] for a text with no call."
            )
        name = log_name(given)
        ids = scored_turns(turns, name)
        if turns[-1].calls is None and columns.labelled:
            unanswered.append(where)
        elif turns[-1].calls is None:  # It asks for the next reply.
            ids = {len(turns) - 1: None if name is None else str(name)}
        for number, row_id in ids.items():
            turn, earlier = turns[number], turns[max(number - _EXCHANGES_KEPT, 0) : number]
            record = {key: given[key] for key in _KEPT if given.get(key) is not None}
            record |= {"text": turn.text, "system": turn.system, TOOL_CALLS: write_calls(turn.calls or ())}
            record["history"] = [{"system": one.system, "text": one.text} for one in earlier]
            record |= {"dialogue": where if name is None else str(name), "turn": number}
            record |= {} if row_id is None else {"id": row_id}
            place = f"{where}, turn {number}" if len(turns) > 1 else where
            rows.append(Row(place, record if len(turns) > 1 else _alone(record), vocabulary=vocabulary))
    if unanswered:
        warn(f"{file_name}: left out {counted(len(unanswered), 'last turn')} with no reply, first {unanswered[0]}.")
    return rows


def _alone(record: Record) -> Record:
    """Take a row out of its conversation, which has no other."""
    return {key: value for key, value in record.items() if key not in ("dialogue", "turn")}


def _with_text(given: Mapping[str, Any], columns: Columns) -> Record | None:
    """Read a record that has its text and its calls side by side, as `export` writes it. A prompt may have the text."""
    keys = list(given)
    places = Columns(text=columns.text, domain=columns.domain).places(keys)
    record = {key: given[keys[places[key][0]]] for key in ("text", "id", "dialogue", *_KEPT) if key in places}
    if not places and (turns := turns_of(given.get(MESSAGES) or ())):
        given = {**given, "system": turns[-1].system}  # Beside messages, `system` has a chat's instructions.
        record = {key: given[key] for key in ("id", *_KEPT) if key in given} | {"text": turns[-1].text}
    if "text" not in record:
        return None
    record |= {key: structure_in(given[key]) for key in (TOOL_CALLS, "history") if key in given}
    record |= {"system": given["system"]} if "system" in given else {}
    return {key: value for key, value in record.items() if value is not None or key == TOOL_CALLS}


def refuse_without_calls(file_name: object, rows: Sequence[Row]) -> None:
    """Refuse logs that show no sign of a tool, on which an agent that does nothing would score 100."""
    if not any(row.record.get(TOOL_CALLS) or (row.vocabulary and row.vocabulary.tools) for row in rows):
        raise InputError(
            f"{file_name} has no tool call, so there is nothing to score. If the assistant's replies are labels, save "
            "each with its text, as the columns `text` and `label`. If every turn is meant to have no call, list the "
            "available `tools` in at least one row."
        )


def as_kind(file_name: object, rows: Sequence[Row], kind: Kind | None) -> list[Row]:
    """Give rows of calls the targets of a card's kind, on which a model can be trained."""
    if kind is None or kind.name == "calls":
        return list(rows)
    if kind.name not in ("intent", "slots", "multilabel", "state"):
        raise InputError(
            f"{file_name} has tool calls, which cannot be read as a task of the kind {kind.name}. Leave out `kind`."
        )
    calls = []
    for row in rows:
        with located(row.where):
            calls.append(KINDS["calls"].read_target(row.record, ""))
    if kind.name == "state":
        return list(_with_states(rows, calls))
    if not any(call.given for own in calls for call in own) and kind.name == "slots":
        raise InputError(
            f'{file_name}: its calls have no arguments to make slots of. Write kind = "intent" in the card.'
        )
    converted, unplaced = [], 0
    for row, own in zip(rows, calls, strict=True):
        record = {key: value for key, value in row.record.items() if key not in (TOOL_CALLS, "history", "turn")}
        record |= _intents(row, own, kind)
        if kind.name != "intent":
            values = {str(pair): pair for call in own for pair in slot_arguments(call)}  # Calls may share one.
            spans = placed_arguments(values.values(), str(record["text"]), forgives=True)
            record["spans"] = [span.to_json() for span in spans if span.offsets]
            unplaced += len(spans) - len(record["spans"])
        converted.append(replace(row, record=record))
    if unplaced:
        inform(f"{file_name}: not using {counted(unplaced, 'argument')} whose value is not in the user's words.")
    return converted


def _intents(row: Row, calls: Sequence[Call], kind: Kind) -> Record:
    names = list(dict.fromkeys(call.name for call in calls))
    if kind.name == "multilabel":
        return {"labels": names}
    if len(names) > 1:
        raise InputError(f'{row.where}: this turn calls several tools. Write kind = "multilabel" in the card.')
    if not names and row.vocabulary:
        row.vocabulary.fallback = _NO_CALL
    return {"label": names[0] if names else _NO_CALL}


def _with_states(rows: Sequence[Row], calls: Sequence[Sequence[Call]]) -> Iterator[Row]:
    """Add up each conversation's arguments to its states, whose slots are named tool-argument."""
    states: dict[str, dict[str, str]] = {}
    for row, own in zip(rows, calls, strict=True):
        dialogue = str(row.record.get("dialogue", row.record.get("id", row.where)))
        state = states[dialogue] = dict(states.get(dialogue, {}))
        state |= {f"{call.name}-{name}": as_text(value) for call in own for name, value in state_arguments(call)}
        record = {key: value for key, value in row.record.items() if key not in (TOOL_CALLS, "history", "id")}
        yield replace(row, record=record | {"dialogue": dialogue, "state": state})
