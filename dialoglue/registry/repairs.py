"""What `check` calls an error in a user's valid rows: it is mended where there is one way to, and otherwise refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dialoglue.data.row import card_to_keep
from dialoglue.kinds import Kind
from dialoglue.kinds.base import SECOND_TEXT
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example, Record, Schema, plain_words, text_key
from dialoglue.types.example import is_blank
from dialoglue.types.row_hashes import is_telling, turn_key, units_of
from dialoglue.types.same_text import may_repeat
from dialoglue.types.spellings import label_key, respellings, respelt

NOISE_SHARE = 0.005
"""The share of a split that may be outvoted by other copies of its texts. Published data sets have up to 0.2%."""
_NOISE_ROWS, _MOST_NOISE_SHARE = 3, 0.2
"""So many may be outvoted in a small split too, up to this share of it."""
_BRACKETS = re.compile(r"(\[\S+|\])")


@dataclass(frozen=True)
class Spellings:
    """The name that stands for each other spelling. An intent may be spelt like a slot, so they are kept apart."""

    labels: Mapping[str, str] = field(default_factory=dict)
    slots: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: Kind, rows: Sequence[Example], declared: Schema) -> "Spellings":
        """Find those of the rows. The names of `declared` stay as they are."""
        found = kind.schema(rows)

        def going_by(uses: Counter[str]) -> "Spellings":
            return cls(
                respellings({label: uses[label] for label in found.labels}, declared.labels),
                respellings({slot: uses[slot] for slot in found.slots}, declared.slots),
            )

        # The uses only choose among spellings, so they are counted only if there are several.
        return going_by(Counter()) and going_by(Counter(label for row in rows for label in kind.labels(row.target)))

    def __bool__(self) -> bool:
        return bool(self.labels or self.slots)

    def __or__(self, other: "Spellings") -> "Spellings":
        return Spellings({**self.labels, **other.labels}, {**self.slots, **other.slots})

    def in_record(self, record: Record) -> Record:
        return respelt(record, lambda name: self.labels.get(name, name), lambda name: self.slots.get(name, name))

    def in_rows(self, kind: Kind, rows: Sequence[Example]) -> list[Example]:
        others = {*self.labels, *self.slots}
        mended = []
        for row in rows:
            if not others.isdisjoint(kind.labels(row.target)):
                row = replace(row, target=kind.read_target(self.in_record(kind.write(row)), row.text))
            mended.append(row)
        return mended

    def announce(self, where: str) -> None:
        changes = [f"{name!r} as {best!r}" for name, best in sorted([*self.labels.items(), *self.slots.items()])]
        inform(f"{where}: reading {first_few(changes)}. If they are different labels, {card_to_keep('spellings')}.")


def empty_fields(row: Example) -> list[str]:
    fields = ["text"] if is_blank(row.text) else []
    if (second := row.context.get(SECOND_TEXT)) is not None and is_blank(second):
        fields.append(SECOND_TEXT)
    return fields


def with_empty_fields(rows: Iterable[Example]) -> list[Example]:
    """Find those rows. A text that begins with a letter is not empty, which is quick to see."""
    return [row for row in rows if (SECOND_TEXT in row.context or not row.text[:1].isalnum()) and empty_fields(row)]


def empty_rows(where: str, kind: Kind, rows: Sequence[Example]) -> set[str]:
    """Give the ids of the rows to leave out, in which nothing is said. Refuse a row that lacks only a part.

    A silent turn stays in its dialogue.
    """
    empty = [] if kind.dialogues else with_empty_fields(rows)
    for row in empty:
        if not all(map(is_blank, kind.utterances(row))):
            raise InputError(
                f"{where}: the {empty_fields(row)[0]} of the row {row.id} is empty. `dialoglue check` lists such rows. "
                f"Fill it in or remove the row; if it is meant to be empty, {card_to_keep('empty_texts')}."
            )
    if empty and len(empty) == len(rows):
        raise InputError(f"{where}: no row has a text. Check which column holds them, or name it with `text_column=`.")
    if empty:
        warn(f"{where}: left out {counted(len(empty), 'row')} with no text. `dialoglue check` lists them.")
    return {row.id for row in empty}


def input_key(kind: Kind, unit: Sequence[Example], replies: Container[str] = ()) -> str:
    """Give a key that is equal for rows, or whole dialogues, which are the same. It is empty if nothing is said."""
    row = unit[0]
    if is_telling(" ".join(kind.utterances(row))) and text_key(row.text) not in replies:
        return _key(kind, unit, text_key, [])
    context = [*sorted(row.context.get("requested", ())), row.conversation or "", turn_key(kind, row)]
    return _key(kind, unit, text_key, context)


def conflict_key(kind: Kind, unit: Sequence[Example]) -> str:
    """Give a key that is equal for copies which must be labelled alike.

    Punctuation can explain two labels, and so can the question that they answer.
    """
    return _key(kind, unit, plain_words, [*unit[0].context.get("requested", ()), turn_key(kind, unit[0])])


def _key(kind: Kind, unit: Sequence[Example], key: Callable[[str], str], context: Sequence[str]) -> str:
    said = [key(text) for row in unit for text in kind.utterances(row)]
    return "\n".join([*said, *context]) if any(said) else ""


def labelling(kind: Kind, unit: Sequence[Example]) -> Hashable:
    """Give what is equal for copies that are labelled alike, however their labels are spelt and their words typed."""
    found: list[Hashable] = []
    for row in unit:
        record = respelt(kind.write(row), label_key, label_key)
        if "parse" in record:
            parts = (part if _BRACKETS.fullmatch(part) else text_key(part) for part in _BRACKETS.split(record["parse"]))
            found.append(tuple(parts))
            continue
        spans = record.get("spans", ())
        values = frozenset((span["slot"], text_key(row.text[span["start"] : span["end"]])) for span in spans)
        found.append((values, kind.meaning(replace(row, target=kind.read_target(record | {"spans": []}, row.text)))))
    return tuple(found)


def conflicts_beyond_noise(kind: Kind, *splits: Iterable[Example]) -> list[tuple[Example, Example]]:
    """Give two rows that disagree for each text with several labellings, if more are outvoted than noise explains.

    Fewer are scored as they are labelled, like any other wrong label: to leave them out would raise the score.
    Splits that are taken together may have as many as they could have apart.
    """
    said, noise = [], 0.0
    for rows in splits:
        own = [unit for unit in units_of(kind, rows) if unit[0].text.strip() or conflict_key(kind, unit)]
        noise += max(NOISE_SHARE * len(own), min(_NOISE_ROWS, _MOST_NOISE_SHARE * len(own)))
        said += own
    copies = defaultdict(list)
    for place in may_repeat([plain_words(unit[0].text) for unit in said]):
        copies[conflict_key(kind, said[place])].append(said[place])
    disputed, outvoted = [], 0
    for units in copies.values():
        if len(units) > 1 and len({tuple(map(kind.meaning, unit)) for unit in units}) > 1:
            votes = Counter(labelling(kind, unit) for unit in units)
            if len(votes) > 1:
                other = next(unit for unit in units if labelling(kind, unit) != labelling(kind, units[0]))
                disputed.append((units[0][0], other[0]))
                outvoted += votes.total() - max(votes.values())
    return disputed if outvoted > noise else []


def refuse_conflicts(
    where: str, kind: Kind, splits: Sequence[Sequence[Example]], place_of: Callable[[Example], str]
) -> None:
    if disputed := conflicts_beyond_noise(kind, *splits):
        one, other = (f"{row.text!r:.60} ({place_of(row)})" for row in disputed[0])
        may_be_reply = kind.takes_system and not any(row.system for rows in splits for row in rows)
        or_turn = (
            " If the label depends on the system's previous turn, give that turn as the column `system`."
            if may_be_reply
            else ""
        )
        raise InputError(
            f"{where}: conflicting labels for {counted(len(disputed), 'text')}, first {one} and {other}. "
            "`dialoglue check` lists them. Label all copies of a text alike; if they truly differ, "
            f"{card_to_keep('conflicts')}.{or_turn}"
        )
