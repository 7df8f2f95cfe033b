"""The dialogues of MultiWOZ, as DialoGLUE and as TRADE prepare them, and of WOZ 2.0."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dialoglue.data.row import Row
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import numbered_lines, read_json, read_text
from dialoglue.support.notices import warn
from dialoglue.types.states import DONTCARE, DONTCARE_SPELLINGS, NO_VALUE, State, clock_times, dialogue_name

_DOMAINS = ("taxi", "restaurant", "hotel", "attraction", "train")
_TIMES = ("leaveAt", "arriveBy", "book_time")
_YES_OR_NO = {"yes": "true", "free": "true", "no": "false"}
_AS_TRUTH = {
    "hotel-parking": _YES_OR_NO,
    "hotel-internet": _YES_OR_NO,
    "hotel-type": {"hotel": "true", "guest house": "false"},
}
_LISTS = {"validation": "valListFile", "test": "testListFile"}


def read_multiwoz(path: Path) -> Iterator[Row]:
    """Read the user's turns, labelled by DialoGLUE's rules.

    A turn's state comes from the next system turn's `metadata`, where the first `booked` entry wins. A slot that had a
    value keeps it, and times with a separator or am/pm become HH:MM.
    """
    dialogues = read_json(path)
    if not isinstance(dialogues, dict):
        raise InputError(f"{path}: expected an object of dialogues by id.")
    for name, dialogue in dialogues.items():
        try:
            yield from _turns(f"{path}, dialogue {name}", dialogue_name(name), dialogue["log"])
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{path}, dialogue {name}: expected a log of turns with text and metadata.") from None


def read_release(folder: Path) -> dict[str, list[Row]] | None:
    """Read the splits of the makers' own data.json, or give None if the folder has no such file."""
    if not (folder / "data.json").is_file():
        return None
    listed = {split: _listed(folder, stem) for split, stem in _LISTS.items()}
    if both := sorted(listed["validation"] & listed["test"]):
        raise InputError(
            f"{folder}: valListFile and testListFile both name {first_few(both)}. Keep each dialogue in one list."
        )
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "test": []}
    for row in read_multiwoz(folder / "data.json"):
        splits[next((split for split, names in listed.items() if row.record["dialogue"] in names), "train")].append(row)
    for split, names in listed.items():
        if absent := sorted(names - {row.record["dialogue"] for row in splits[split]}):
            warn(f"data.json lacks {counted(len(absent), 'dialogue')} of {_LISTS[split]}: {first_few(absent)}.")
    return splits


def _listed(folder: Path, stem: str) -> set[str]:
    """Read one id a line, also in the releases that name the file .json."""
    for path in (folder / f"{stem}.txt", folder / f"{stem}.json"):
        if path.is_file():
            return set(map(dialogue_name, read_text(path).split()))
    raise InputError(f"{folder} has data.json, but no {stem}.txt or {stem}.json. Copy it from the same release.")


def _turns(where: str, name: str, log: list[Any]) -> Iterator[Row]:
    if len(log) % 2:
        warn(f"{where} ends with a user's turn, which has no state and is left out.")
    state: State = {}
    system = ""
    for turn, (user, reply) in enumerate(zip(log[::2], log[1::2], strict=False)):
        state = state | _values(reply["metadata"])
        yield Row(where, {"dialogue": name, "turn": turn, "system": system, "text": user["text"], "state": state})
        system = reply["text"]


def _values(metadata: Mapping[str, Any]) -> State:
    state = {}
    for domain in filter(metadata.__contains__, _DOMAINS):
        book = dict(metadata[domain]["book"])
        booked: State = next(iter(book.pop("booked", ())), {})
        for prefix, part in (("book_", book), ("", metadata[domain]["semi"])):
            for key, value in part.items():
                slot = f"{domain}-{prefix}{key}"
                value = _normalised(f"{domain}-{key}", booked[key]) if key in booked else _normalised(slot, value)
                if value not in NO_VALUE:
                    state[slot] = value
    return state


def _normalised(slot: str, value: str) -> str:
    if value in DONTCARE_SPELLINGS:
        return DONTCARE
    if slot.endswith(_TIMES):
        return clock_times(value)
    value = value.replace("guesthouse", "guest house")
    return _AS_TRUTH.get(slot, {}).get(value, value)


_BEFORE_SLOTS = 5


def read_trade(path: Path) -> Iterator[Row]:
    """Read TRADE's tab-separated turns. Quotes are not escaped in these files, so they are no CSV."""
    lines = numbered_lines(read_text(path))
    slots = [_multiwoz_name(name) for name in next(lines, (0, ""))[1].rstrip().split("\t")[_BEFORE_SLOTS:]]
    for number, line in lines:
        where, cells = f"{path}, line {number}", line.rstrip().split("\t")
        if len(cells) != _BEFORE_SLOTS + len(slots) or not cells[1].isdecimal():
            raise InputError(f"{where}: expected an id, a turn number, a flag, two texts and {len(slots)} values.")
        name, turn, _, system, text, *values = cells
        state = {
            slot: DONTCARE if value in DONTCARE_SPELLINGS else value
            for slot, value in zip(slots, values, strict=True)
            if value not in NO_VALUE
        }
        record = {"dialogue": dialogue_name(name), "turn": int(turn), "system": system, "text": text, "state": state}
        yield Row(where, record)


def _multiwoz_name(slot: str) -> str:
    return slot.replace("book ", "book_").replace("leaveat", "leaveAt").replace("arriveby", "arriveBy")


def read_woz(path: Path) -> Iterator[Row]:
    for number, dialogue in enumerate(read_json(path), 1):
        where = f"{path}, dialogue {number}"
        try:
            for turn in dialogue["dialogue"]:
                # What the user asks to be told is no part of the state.
                informed = [pair for act in turn["belief_state"] if act["act"] == "inform" for pair in act["slots"]]
                place = {"dialogue": dialogue["dialogue_idx"], "turn": turn["turn_idx"]}
                texts = {"system": turn["system_transcript"], "text": turn["transcript"]}
                yield Row(where, place | texts | {"state": dict(informed)})
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{where}: expected turns with transcripts and a belief_state.") from None
