"""Finding the fields of a record among the columns of a user's table."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

from dialoglue.data.formats.marks import FLAG, count_marks, holds_verdicts, split_columns
from dialoglue.data.formats.slot_columns import SAMPLE, SlotSearch, Values, slot_places
from dialoglue.data.formats.text_shapes import WORD_NAMES, word_places
from dialoglue.data.row import Fault, parted_name, plain_name
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import inform

Places = dict[str, list[int]]
_PAIRS = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"))
"""Either name alone may mean anything, such as a speech recogniser's hypothesis."""
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "text": ("text", "premise", "utterance", "query", "sentence", "message", "question", "utt", "tokens"),
    "label": ("label", "intent", "category", "class", "topic", "labels", "intent_name"),
    "parse": ("parse", "semantic_parse", "seqlogical"),
    "dialogue": ("dialogue", "dialogue_id", "conversation_id"),
    **{name: (name,) for name in ("text_pair", "score", "id", "domain", "split")},
}


_LABEL_NAMES = ("label_text", "label_name", "intent_text", "intent_str")
_TARGETS = ("label", "parse", "score", "split")
_OTHER_TARGETS = ("label", "parse", "score", "state")
_NO_OTHER_SLOTS = ("spans", "annot_utt", "parse", "text_pair", "choices")
"""Beside these fields, no column is looked at for slots."""
OWN_ID = "id:"
"""Before a column's name, the field of its values, by which a file of predictions may know the rows."""
_ID_NAME = re.compile(r"(.*_)?(id|idx|uid|uuid|guid|key|index|no|nr|number|ref)")
_MOST_OWN_IDS = 3
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")


class NoColumns(InputError):
    """Columns were named for data whose format has none."""


@dataclass(frozen=True)
class Columns:
    """The names that the user gave. The other fields are found by their usual names, the earlier of them first."""

    usual: ClassVar[Mapping[str, tuple[str, ...]]] = USUAL_NAMES
    text: str = ""
    label: str | Sequence[str] = ""
    """Several columns are joined by underscores."""
    domain: str = ""
    labelled: bool = True
    """If not, the rows are only inputs, whatever else their columns hold."""
    language: str = ""
    """Of an export that has its texts in several."""
    frames: bool = False
    """Whether the rows are schema-guided turns. Other dialogues may have `services` and `intents` in another sense."""
    unused: Collection[str] = ()
    """Columns and files that hold no annotation, whatever they seem to say."""
    slots: str | Sequence[str] = ()
    """The column of the slots, or those that each have the values of one."""
    has_slots: bool = True
    """False where a card names a kind without any."""
    keep: Collection[Fault] = ()

    @property
    def _named(self) -> dict[str, list[str]]:
        given = {"text": self.text, "label": self.label, "domain": self.domain}
        return {key: [names] if isinstance(names, str) else list(names) for key, names in given.items() if names}

    @property
    def _slot_names(self) -> list[str]:
        return list(map(plain_name, [self.slots] if isinstance(self.slots, str) else self.slots))

    def refuse_named(self, file_name: object, what: str) -> None:
        """Refuse any column's name that was given, for a format whose layout says where everything is."""
        if named := list(self._named):
            flags = " and ".join(f"`{key}_column=`" for key in named if key in ("text", "label"))
            card = f"a card's options.{named[0]}"
            remedy = f"{flags}, or {card}" if flags else card
            raise NoColumns(f"{file_name} is {what}, which has no columns to name. Leave out {remedy}.")

    def places(self, header: Sequence[object]) -> Places:
        """Find each field's columns. There are none unless the header has the text, and every column that was named."""
        names, wanted = list(map(plain_name, header)), self._named
        if not all(plain_name(name) in names for group in wanted.values() for name in group):
            return {}
        places = {key: [names.index(plain_name(name)) for name in group] for key, group in wanted.items()}
        if "text" not in (*places, *names):
            for first, second in _PAIRS:
                if first in names and second in names:
                    places |= {"text": [names.index(first)], "text_pair": [names.index(second)]}
        free = set(names) - {names[place] for group in places.values() for place in group}
        free -= set(map(plain_name, self.unused))
        for key, usual in self.usual.items():
            if key not in places and (found := [name for name in usual if name in free]):
                places[key] = [names.index(found[0])]
        if "text" not in places and (found := [name for name in WORD_NAMES if name in free]):
            places["text"] = [names.index(found[0])]
        # Dialogue states have `intents` too, for their services.
        if "intents" in free and not self.label and {*places, *free}.isdisjoint(_OTHER_TARGETS):
            places["label"] = [names.index("intents")]
        if places.keys() & {"label", "parse"}:  # Beside an answer, a score is someone's confidence in it.
            places.pop("score", None)
        if self.labelled and "annot_utt" in names:  # MASSIVE.
            places |= {"annot_utt": [names.index("annot_utt")]}
            places.setdefault("text", places["annot_utt"])
        if self.labelled and "scenario" in free and not free.isdisjoint(("utt", "annot_utt")):
            places.setdefault("domain", [names.index("scenario")])
        if not self.labelled:
            places = {key: group for key, group in places.items() if key not in _TARGETS}
        return places if "text" in places else {}

    def by_content(
        self, file_name: object, header: Sequence[object], places: Places, values: Values, *, warns: bool = True
    ) -> Places:
        """Add the places of the columns whose names alone do not say what they are."""
        if not self.labelled:
            return places
        places, used = dict(places), {place for group in places.values() for place in group}

        def are_numbers(place: int) -> bool:
            return all(
                _WHOLE_NUMBER.fullmatch(str(value).strip()) for value in values(place) if value not in (None, "")
            )

        others, names = {}, list(map(plain_name, header))
        for place, name in enumerate(names):
            if place in used or name in map(plain_name, self.unused):
                continue
            marks = count_marks(values(place))
            is_filled = name in _LABEL_NAMES and any(str(value).strip() for value in values(place) if value is not None)
            if is_filled and not self.label and "label_text" not in places:
                if "label" not in places:
                    places["label"] = [place]
                    places.pop("score", None)
                elif are_numbers(places["label"][0]):
                    places["label_text"] = [place]
            elif name == "answer" and holds_verdicts(file_name, marks):
                places["verdict"] = [place]
            elif not name.startswith("pred") and name not in self.usual.get("label", ()):
                others[name] = marks
        for field, name in split_columns(file_name, others, has_split="split" in places, warns=warns).items():
            places[field] = [names.index(name)]
        return places

    def _free(self, header: Sequence[object], places: Places) -> list[int]:
        used, unused = {place for group in places.values() for place in group}, {"", *map(plain_name, self.unused)}
        return [place for place, name in enumerate(header) if place not in used and plain_name(name) not in unused]

    def with_slots(self, file_name: object, header: Sequence[object], places: Places, values: Values) -> Places:
        """Add the column of the slots. If that was taken for the label's, look for another that has the intents.

        `values` has to give a cell for every row, so that each stands beside its text.
        """
        if (
            not (self.labelled and self.has_slots)
            or places.keys() & _NO_OTHER_SLOTS
            or places.keys() >= {"dialogue", "state"}
        ):
            return dict(places)
        label = places["label"][0] if len(places.get("label", ())) == 1 else None
        table = SlotSearch(file_name, header, values, places["text"][0], label, self._free(header, places))
        found = word_places(table) or slot_places(table, self._slot_names)
        if label is None or [label] not in found.values():
            return places | found
        others = replace(self, label="", unused=[*self.unused, str(header[label])]).places(header)
        intents = {"label": others["label"]} if "label" in others else {}
        return {key: group for key, group in places.items() if key != "label"} | intents | found

    def own_ids(self, header: Sequence[object], places: Places, values: Values) -> Places:
        """Find the columns whose first values tell the rows apart: those named like ids, or else the first of codes."""
        found = {}
        for place in self._free(header, places) if self.labelled else ():
            cells = [str(cell).strip() for cell in islice(values(place), SAMPLE) if isinstance(cell, str | int)]
            if len(set(cells)) == len(cells) > 1 and all(len(cell.split()) == 1 for cell in cells):
                found[place] = parted_name(header[place])
        named = [place for place, name in found.items() if _ID_NAME.fullmatch(name)][:_MOST_OWN_IDS]
        if not named and "id" not in places:
            named = list(found)[:1]
        return {OWN_ID + str(header[place]).strip(): [place] for place in named}

    def is_system_turn(self, place: int, places: Mapping[str, Sequence[int]]) -> bool:
        """Tell whether the column `system` is the turn before each text: a card may give it another use, or none."""
        others = (*map(plain_name, self.unused), *self._slot_names)
        return "system" not in others and not any(place in group for group in places.values())

    def announce(self, file_name: object, header: Sequence[object], places: Places) -> None:
        """Say which columns were taken, unless there was nothing to choose."""
        names, used = list(map(plain_name, header)), sorted({place for group in places.values() for place in group})
        if repeated := [str(header[place]) for place in used if names.count(names[place]) > 1]:
            raise InputError(f"{file_name}: two columns are named {repeated[0]!r}. Rename one.")
        chosen = {key: str(header[place]).strip() for key, (place, *_) in places.items() if key not in self._named}
        others = [repr(str(name).strip()) for place, name in enumerate(header) if place not in used and names[place]]
        if chosen and (others or any(plain_name(name) != key for key, name in chosen.items())):
            fields = {key: "split" if key.startswith(FLAG) else key.partition(":")[0] for key in chosen}
            taken = ", ".join(f"{fields[key]} from {chosen[key]!r}" for key in chosen)
            inform(f"{file_name}: taking {taken}" + (f"; not using {first_few(others, 12)}." if others else "."))

    def not_found(self, file_name: object, first_row: Sequence[object]) -> InputError:
        if not first_row:
            return InputError(f"{file_name} has no rows.")
        wanted = [repr(name) for group in self._named.values() for name in group]
        if not self.text:
            wanted.append(f"a column for the text ({', '.join(self.usual['text'])})")
        return InputError(
            f"{file_name}: no header has {' and '.join(wanted)}. The first row is "
            f"{first_few([repr(str(cell)) for cell in first_row], 12)}. "
            "Add a header, or if that row is one, name the columns with `text_column=` and `label_column=`."
        )

    def rate_header(self, cells: Sequence[str], _above: object) -> tuple[int, ...]:
        """Rate a row by the number of fields that it names, whatever is above it."""
        places = self.places(cells)
        return (len(places),) if places else ()
