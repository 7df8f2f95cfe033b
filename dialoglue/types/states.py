"""Dialogue states: their values, the ways in which one gets written, and the services of schema-guided dialogues."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

State = dict[str, str]
"""Values by slot name. A slot without a value is absent."""

DONTCARE = "dontcare"
NO_VALUE = ("", "none", "not mentioned")
DONTCARE_SPELLINGS = ("do not care", "don't care", "do n't care", "dont care", "don\u2019t care")
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)}
_CLOCK = re.compile(r"(?<!\S)(\d\d?)(?:[:;.,](\d\d))? ?(?:([ap])\.?m\b\.?)?(?!\w)", re.ASCII)


class Variants(str):
    """A gold value that may be written in several ways. As a string it is the first of them."""

    forms: tuple[str, ...]

    @classmethod
    def of(cls, forms: Iterable[str]) -> Self:
        distinct = tuple(dict.fromkeys(forms))
        value = cls(distinct[0])
        value.forms = distinct
        return value


def variants_of(value: str) -> tuple[str, ...]:
    return value.forms if isinstance(value, Variants) else (value,)


@lru_cache(maxsize=2**16)
def spaced(value: str) -> str:
    """Put a value in the form in which it is compared: "17:15" and "17 : 15" are one value. Case counts."""
    return " ".join(filter(None, map(str.strip, re.split(r"(\W+)", value))))


def clock_times(text: str) -> str:
    """Write the times in a lower-case text as 24-hour HH:MM. A number with neither a separator nor am/pm is no time."""
    return _CLOCK.sub(_clock_time, text)


def _clock_time(match: re.Match[str]) -> str:
    hour, minutes, half = int(match[1]), match[2], match[3]
    if not (minutes or half) or hour > 24 or int(minutes or 0) > 59:
        return match[0]
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    return f"{hour % 24:02}:{minutes or '00'}" + (" " if match[0].endswith(" ") else "")


@lru_cache(maxsize=2**12)
def domain_of(slot: str) -> str:
    """Give the part of a name such as hotel-area before its hyphen, and nothing if it has none."""
    domain, hyphen, _ = slot.partition("-")
    return domain if hyphen else ""


def dialogue_name(given: str) -> str:
    """Spell a dialogue's name in one way. Copies of MultiWOZ differ in its case, and in whether it ends in .json."""
    return given.strip().upper().removesuffix(".JSON")


NO_INTENT = "NONE"


@dataclass(frozen=True)
class Service:
    """Its slots are those of the schema that have its name before their hyphen."""

    description: str = ""
    intents: Mapping[str, str] = field(default_factory=dict)
    """Each one's description by its name."""
    is_seen: bool | None = None
    """Whether the task trains on it. None where that depends on the setting."""
    arguments: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    """By intent, the slots that it takes, and whether it requires each."""


class FramedState(State):
    """The state of a turn's services, with each one's active intent and the slots that the user asks to be told."""

    intents: Mapping[str, str]
    requested: tuple[str, ...]

    @classmethod
    def of(cls, values: State, intents: Mapping[str, str], requested: Iterable[str]) -> Self:
        state = cls(values)
        state.intents, state.requested = dict(intents), tuple(requested)
        return state


def part_of(state: State, is_kept: Callable[[str], bool]) -> State:
    """Keep what a state says of some domains or services."""
    values = {slot: value for slot, value in state.items() if is_kept(domain_of(slot))}
    if not isinstance(state, FramedState):
        return values
    intents = {service: intent for service, intent in state.intents.items() if is_kept(service)}
    return FramedState.of(values, intents, (slot for slot in state.requested if is_kept(domain_of(slot))))


def is_name(value: str) -> bool:
    """Tell whether a value is made of words alone, unlike a time, an amount or a code."""
    return any(map(str.isalpha, value)) and not any(map(str.isdigit, value))
