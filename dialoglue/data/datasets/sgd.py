"""SGD's format: the services of its schema.json, dialogues as states, spans and intents, and a user's folder of them.

Such a folder has files of dialogues, with a schema.json beside them or in the folder above.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, TypeAdapter, ValidationError

from dialoglue.data.row import Row, split_named
from dialoglue.kinds.frames import WORDING_MARK
from dialoglue.metrics.frames import BY_TURN
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json
from dialoglue.support.notices import inform
from dialoglue.types import Record, Schema
from dialoglue.types.states import NO_INTENT, Service


class _Named(BaseModel, defer_build=True):
    name: str
    description: str = ""


class _Slot(_Named):
    is_categorical: bool = False
    possible_values: list[str] = []


class _Intent(_Named):
    required_slots: list[str] = []
    optional_slots: dict[str, Any] | list[str] = []


class _Service(BaseModel, defer_build=True):
    service_name: str
    description: str = ""
    slots: list[_Slot]
    intents: list[_Intent] = []


def slot_name(service: str, slot: str) -> str:
    """Put the service before a slot's name. MultiWOZ 2.2 has the service in its slots' names already."""
    return f"{service}-{slot.removeprefix(f'{service}-')}"


def _services_in(path: Path) -> list[_Service]:
    try:
        return TypeAdapter(list[_Service]).validate_python(read_json(path))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top"
        raise InputError(f"{path} is not a list of services in SGD's format. At {place}: {problem['msg']}.") from None


def service_names(paths: Iterable[Path]) -> set[str]:
    return {service.service_name for path in paths for service in _services_in(path)}


def read_schema(paths: Iterable[Path], kind: str, seen: set[str]) -> Schema:
    """Read all the files' services, slots and categorical values."""
    services: dict[str, _Service] = {}
    for path in paths:
        for service in _services_in(path):
            if services.setdefault(service.service_name, service) != service:
                raise InputError(
                    f"{path}: the service {service.service_name} is defined twice, in different ways. "
                    "Rename one of the two."
                )
    slots = {slot_name(name, slot.name): slot for name, service in services.items() for slot in service.slots}
    return Schema(
        kind,
        slots={name: slot.description for name, slot in slots.items()},
        values={name: slot.possible_values for name, slot in slots.items() if slot.is_categorical},
        services={name: _described(one, is_seen=name in seen) for name, one in sorted(services.items())},
    )


def _described(service: _Service, *, is_seen: bool) -> Service:
    arguments = {
        intent.name: {
            slot_name(service.service_name, slot): slot in intent.required_slots
            for slot in (*intent.required_slots, *intent.optional_slots)
        }
        for intent in service.intents
    }
    intents = {intent.name: intent.description for intent in service.intents}
    return Service(service.description, intents, is_seen, arguments)


class Renaming:
    """From a schema's names to those of a rewording of it. Any name that it lacks stays."""

    def __init__(self, pairs: Sequence[tuple[_Service, _Service]] = ()) -> None:
        self._services = {old.service_name: new.service_name for old, new in pairs}
        self._slots, self._intents = (
            {
                (old.service_name, one.name): other.name
                for old, new in pairs
                for one, other in zip(getattr(old, part), getattr(new, part), strict=True)
            }
            for part in ("slots", "intents")
        )

    @classmethod
    def between(cls, original: Path, reworded: Path) -> Self:
        """Pair the names of two schemas by position, since a new name can be another slot's old one."""
        try:
            return cls(list(zip(_services_in(original), _services_in(reworded), strict=True)))
        except InputError:
            raise
        except ValueError:
            raise InputError(f"{reworded} does not have as many services, slots and intents as {original}.") from None

    def service(self, name: str) -> str:
        return self._services.get(name, name)

    def slot(self, service: str, name: str) -> str:
        return slot_name(self.service(service), self._slots.get((service, name), name))

    def intent(self, service: str, name: str) -> str:
        return self._intents.get((service, name), name)


LISTED_SERVICES = "listed_services"
"""In a first turn's record, those that its dialogue names, with a frame or without. They are only checked."""


class _Span(BaseModel, defer_build=True):
    slot: str
    start: int | None = None
    """MultiWOZ 2.2 has none for a value that is copied from another slot."""
    exclusive_end: int | None = None


class _Action(BaseModel, defer_build=True):
    act: str
    slot: str = ""
    values: list[Any] = []


class _State(BaseModel, defer_build=True):
    active_intent: str = NO_INTENT
    requested_slots: list[str] = []
    slot_values: dict[str, list[str]] = {}


class _Frame(BaseModel, defer_build=True):
    service: str
    slots: list[_Span] = []
    actions: list[_Action] = []
    state: _State | None = None


class _Turn(BaseModel, defer_build=True):
    speaker: Literal["USER", "SYSTEM"]
    utterance: str
    frames: list[_Frame] = []


class _Dialogue(BaseModel, defer_build=True):
    dialogue_id: str | int
    services: list[str] | None = None
    turns: list[_Turn]


class _Exchange(NamedTuple):
    where: str
    dialogue: str
    turn: int
    system: list[_Turn]
    """Those since the user's last turn."""
    text: str
    frames: list[tuple[_Frame, _State]]
    listed_services: list[str]

    def system_acts(self, act: str) -> list[tuple[str, _Action]]:
        frames = (frame for turn in self.system for frame in turn.frames)
        return [(frame.service, action) for frame in frames for action in frame.actions if action.act == act]


def fits(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    turns = first.get("turns") if isinstance(first, dict) and "dialogue_id" in first else None
    return isinstance(turns, list) and any(isinstance(turn, dict) and "frames" in turn for turn in turns)


def _exchanges(path: Path) -> Iterator[_Exchange]:
    if not isinstance(content := read_json(path), list):
        raise InputError(f"{path}: expected a list of dialogues in SGD's format.")
    for number, given in enumerate(content, 1):
        try:
            dialogue = _Dialogue.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise InputError(f"{path}, dialogue {number}: {place}: {problem['msg']}.") from None
        system, count = [], 0
        for turn in dialogue.turns:
            if turn.speaker == "SYSTEM":
                system.append(turn)
                continue
            where = f"{path}, dialogue {dialogue.dialogue_id}, user's turn {count}"
            frames = [(frame, frame.state) for frame in turn.frames if frame.state is not None]
            if len({frame.service for frame, _ in frames}) < max(len(turn.frames), 1):
                raise InputError(f"{where}: expected one frame with a `state` for each of the turn's services.")
            yield _Exchange(
                where, str(dialogue.dialogue_id), count, system, turn.utterance, frames, dialogue.services or []
            )
            system, count = [], count + 1


def read(path: Path, schema_file: Path | None = None, wording_files: Sequence[Path] = ()) -> Iterator[Row]:
    """Read the user's turns with their states.

    With rewordings of the schema, as SGD-X has, each dialogue comes once under each and not under its own.
    """
    exchanges = list(_exchanges(path))
    if not wording_files:
        yield from (Row(exchange.where, _turn(exchange, Renaming())) for exchange in exchanges)
    for number, reworded in enumerate(wording_files, 1):
        if schema_file is None:
            raise InputError(
                "wording_files need the original schema that they reword. Name it as the option schema_file."
            )
        names, wording = Renaming.between(schema_file, reworded), f"v{number}"
        for exchange in exchanges:
            place = {"dialogue": exchange.dialogue + WORDING_MARK + wording, "wording": wording}
            yield Row(exchange.where, _turn(exchange, names) | place)


def _turn(exchange: _Exchange, names: Renaming) -> Record:
    states = sorted(((frame.service, state) for frame, state in exchange.frames), key=lambda pair: pair[0])
    return {
        "dialogue": exchange.dialogue,
        "turn": exchange.turn,
        "system": " ".join(turn.utterance for turn in exchange.system),
        "text": exchange.text,
        "services": [names.service(service) for service, _ in states],
        "state": {names.slot(service, slot): v for service, state in states for slot, v in state.slot_values.items()},
        "intents": {names.service(service): names.intent(service, state.active_intent) for service, state in states},
        "requested": [names.slot(service, slot) for service, state in states for slot in state.requested_slots],
        **({} if exchange.turn else {LISTED_SERVICES: list(map(names.service, exchange.listed_services))}),
    }


def read_spans(path: Path) -> Iterator[Row]:
    """Read the user's turns with their spans. A turn's domain is the service with the most spans in it."""
    for exchange in _exchanges(path):
        frames = sorted((frame for frame, _ in exchange.frames), key=lambda frame: (-len(frame.slots), frame.service))
        spans = [
            {"slot": slot_name(frame.service, span.slot), "start": span.start, "end": span.exclusive_end}
            for frame in frames
            for span in frame.slots
            if span.start is not None
        ]
        requested = [slot_name(service, action.slot) for service, action in exchange.system_acts("REQUEST")]
        row = {"id": f"{exchange.dialogue}:{exchange.turn}", "text": exchange.text, "domain": frames[0].service}
        yield Row(exchange.where, row | {"spans": spans, "requested": requested})


def read_intents(path: Path) -> Iterator[Row]:
    """Read turns with their intents, only where the user brings up one new intent.

    Elsewhere the active one is not in the turn's text.
    """
    active: dict[str, str] = {}
    for exchange in _exchanges(path):
        earlier = active if exchange.turn else {}
        now = {frame.service: state.active_intent for frame, state in exchange.frames}
        offered = [
            (service, name) for service, action in exchange.system_acts("OFFER_INTENT") for name in action.values
        ]
        new = [pair for pair in now.items() if pair[1] not in (NO_INTENT, earlier.get(pair[0]))]
        if len(new) == 1 and new[0] not in offered:
            row = {"id": f"{exchange.dialogue}:{exchange.turn}", "text": exchange.text}
            yield Row(exchange.where, row | {"domain": new[0][0], "label": new[0][1]})
        active = earlier | now


SCHEMA_FILE = "schema.json"
_SCHEMA_IN_ANY_CASE = "".join(f"[{letter}{letter.upper()}]" for letter in SCHEMA_FILE)


def dialogue_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.lower().startswith("dialogues") and _is_json(path))


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.is_file()


def without_schema(entries: Sequence[Path]) -> list[Path]:
    """Leave the schema out of a folder's files and folders, if it is that of dialogues there."""
    others = [entry for entry in entries if entry.name.lower() != SCHEMA_FILE]
    has_dialogues = (is_folder(one) if one.is_dir() else _is_json(one) and _holds_dialogues(one) for one in others)
    return others if len(others) < len(entries) and any(has_dialogues) else list(entries)


def _holds_dialogues(path: Path) -> bool:
    with suppress(InputError):  # JSON Lines may be named .json.
        return fits(read_json(path))
    return False


def _schema_for(folder: Path) -> Path | None:
    places = folder.resolve(), folder.resolve().parent
    paths = (path for place in places for path in sorted(place.glob(_SCHEMA_IN_ANY_CASE)))
    return next(filter(Path.is_file, paths), None)


def is_folder(folder: Path) -> bool:
    files = dialogue_files(folder)
    return bool(files) and (_schema_for(folder) is not None or files[0].stem[-1].isdigit())


def read_folder(folder: Path) -> Iterator[Row]:
    files = dialogue_files(folder)
    used = [*files, *folder.glob(_SCHEMA_IN_ANY_CASE)]
    if unused := sorted(path.name for path in folder.iterdir() if _is_json(path) and path not in used):
        inform(
            f"{folder}: not using {', '.join(unused)}. "
            "Dialogues are read only from files whose names begin with `dialogues`."
        )
    for path in files:
        yield from read(path)


def card_keys(data: Path, splits: Mapping[str, Sequence[Row]]) -> Record:
    """Give what a card would say of such dialogues. It is empty for any other data."""
    rows = [row for part in splits.values() for row in part]
    if not data.exists() or not all(row.record.get("services") and "state" in row.record for row in rows):
        return {}
    top = data if data.is_dir() else data.parent
    folders = {split_named(folder.name): folder for folder in sorted(top.iterdir()) if folder.is_dir() and data == top}
    schemas = {split: _schema_for(folder) for split, folder in folders.items() if split} or {"": _schema_for(top)}
    files = sorted({str(path) for path in schemas.values() if path})
    of_train = schemas.get("train")
    seen = [str(of_train)] if of_train and of_train.parent == folders["train"].resolve() else []
    keys: Record = {"services": {"files": files, "seen_files": seen}} if files else {}
    if len(services := {tuple(row.record["services"]) for row in rows}) == 1 and len(services.pop()) > 1:
        inform(f"{data}: every turn has a frame for every service, so the main metric is {BY_TURN}.")
        keys["metrics"] = [BY_TURN]
    return keys
