"""Dialogues in ConvLab's unified format: their states, or where they have none, the user's dialogue acts."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from dialoglue.data.assistants.export import Export, Part
from dialoglue.data.assistants.files import Files
from dialoglue.data.row import Row
from dialoglue.support.notices import inform
from dialoglue.types import Record

_DIALOGUES = ("dialogues.json", "data/dialogues.json")


class _Act(Part):
    intent: str
    domain: str = ""
    slot: str = ""
    start: int | None = None
    end: int | None = None


class _Turn(Part):
    speaker: str
    utterance: str
    state: dict[str, dict[str, str]] | None = None
    acts: dict[str, Sequence[_Act]] = Field({}, alias="dialogue_acts")


class _Dialogue(Part):
    name: str = Field(alias="dialogue_id")
    split: str = Field(alias="data_split")
    turns: list[_Turn]


def fits(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and first.keys() >= {"dialogue_id", "data_split", "turns"}


def read_files(files: Files) -> list[Row] | None:
    """Read the dialogues of a data.zip, or of the folder that it unpacks to. Give None for other files."""
    for name in map(PurePosixPath, _DIALOGUES):
        if name in files.names and name.with_name("ontology.json") in files.names and fits(content := files.json(name)):
            return read(files.where(name), content)
    return None


def read(file_name: str, content: Any) -> list[Row]:
    """Give a row for each turn of the user."""
    dialogues = Export(file_name, "file in ConvLab's unified format").checked(list[_Dialogue], content, file_name)
    states = (state for dialogue in dialogues for turn in dialogue.turns for state in (turn.state or {}).values())
    has_states = any(any(state.values()) for state in states)
    taken = (
        "the states, and not the dialogue acts" if has_states else "the user's dialogue acts, since no turn has a state"
    )
    inform(f"{file_name}: ConvLab's unified format. Taking {taken}.")
    rows = []
    for dialogue in dialogues:
        for number, (system, turn) in enumerate(_exchanges(dialogue)):
            target = {"turn": number, "state": _state(turn)} if has_states else _acts(turn)
            record = {"dialogue": dialogue.name, "system": system, "text": turn.utterance, "split": dialogue.split}
            rows.append(Row(f"{file_name}, {dialogue.name}, turn {number}", record | target))
    return rows


def _exchanges(dialogue: _Dialogue) -> Iterator[tuple[str, _Turn]]:
    """Yield each turn of the user after what the system has said since the last."""
    said: list[str] = []
    for turn in dialogue.turns:
        if turn.speaker == "user":
            yield " ".join(said), turn
            said = []
        else:
            said.append(turn.utterance)


def _state(turn: _Turn) -> Record:
    """Name each slot with its domain. A bar parts the values of which any is right."""
    return {
        f"{domain}-{slot}": value.strip("|").split("|") if "|" in value else value
        for domain, state in (turn.state or {}).items()
        for slot, value in state.items()
        if value
    }


def _acts(turn: _Turn) -> Record:
    """Give a turn's intents as its labels, and as spans the values that have offsets."""
    acts = [act for group in turn.acts.values() for act in group]
    spans = [
        {"slot": _with_domain(act, act.slot), "start": act.start, "end": act.end} for act in acts if act.end is not None
    ]
    return {"label": list(dict.fromkeys(_with_domain(act, act.intent) for act in acts)), "spans": spans}


def _with_domain(act: _Act, name: str) -> str:
    return "-".join(filter(None, [act.domain, name]))
