"""Gathering one export's rows and entities, and saying what was not used."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from dialoglue.data.readers.marks import settle_flags
from dialoglue.data.readers.row import Row
from dialoglue.data.vocabulary import Vocabulary
from dialoglue.examples import Record, plain_words
from dialoglue.examples.example import ANY_SLOT, Canonical
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn

T = TypeVar("T")
_adapter = cache(TypeAdapter)


class Part(BaseModel):
    """The keys that we read of some object in an export."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class Export:
    def __init__(self, source: object, name: str) -> None:
        """`name` is what its platform calls it, such as "LUIS app"."""
        self.source, self.name = source, name
        self.vocabulary = Vocabulary()
        self.unused: Counter[str] = Counter()
        """How many there are of each thing, by its name in the plural."""
        self.unused_names: dict[str, list[str]] = defaultdict(list)
        self.left_out: dict[str, list[str]] = defaultdict(list)
        """The places of rows, by the reason."""
        self._rows: list[Row] = []
        self._slots: dict[str, dict[str, None]] = defaultdict(dict)
        self._synonyms: dict[str, dict[str, Canonical]] = defaultdict(dict)
        self._lookups: dict[str, list[str]] = defaultdict(list)

    def checked(self, shape: type[T], content: Any, where: object) -> T:
        try:
            return _adapter(shape).validate_python(content)  # type: ignore[arg-type]
        except ValidationError as error:
            fault = error.errors()[0]
            place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"]).lstrip(".")
            cause = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
            raise self.damaged(where, f"{place or 'at the top'}: {cause}") from None

    def damaged(self, where: object, cause: str) -> InputError:
        return InputError(f"{where}: this {self.name} is damaged ({cause:.200}). Mend it, or export it again.")

    def add(self, where: str, text: str, labels: Sequence[str] | None, spans: Sequence[Record], **fields: Any) -> None:
        """`labels` is None if nobody chose any, and empty if someone chose none."""
        if not text.strip():
            self.left_out["with no text"].append(where)
            return
        record: Record = {"text": text, **fields}
        if labels is not None:
            record |= {"label": labels[0]} if len(labels) == 1 else {"labels": list(labels)}
        if spans:
            record["spans"] = list(spans)
        self._rows.append(Row(where, record, vocabulary=self.vocabulary))

    def link(self, entity: str, slot: str) -> None:
        """The slot takes the entity's values."""
        self._slots[entity][slot] = None

    def list_values(self, entity: str, values: Iterable[str]) -> None:
        self._lookups[entity] += filter(None, map(str.strip, values))

    def define(self, entity: str, value: str, phrases: Iterable[str]) -> None:
        """Of two values that claim a phrase, the first keeps it."""
        for phrase in filter(str.strip, phrases):
            if self._synonyms[entity].setdefault(plain_words(phrase), value.strip()) != value.strip():
                self.unused_names["the later values of the synonyms"].append(phrase.strip())

    def add_entry(self, entity: str, value: str, synonyms: Sequence[str]) -> None:
        """A value of a list, with the other ways to say it."""
        self.list_values(entity, [value, *synonyms])
        if value.strip():
            self.define(entity, value, [*synonyms, value])

    def finish(self) -> list[Row]:
        self._give_slots_their_values()
        rows = self._annotated_rows()
        settle_flags(self.source, rows)
        unused = [f"{plural} ({count:,})" for plural, count in self.unused.items() if count]
        unused += [
            f"{what} {first_few(list(dict.fromkeys(names)), 10)}" for what, names in self.unused_names.items() if names
        ]
        inform(f"{self.source}: a {self.name}." + f" Not using {'; '.join(unused)}." * bool(unused))
        for reason, places in self.left_out.items():
            warn(f"{self.source}: left out {counted(len(places), 'row')} {reason}, first {places[0]}.")
        return rows

    def _give_slots_their_values(self) -> None:
        synonyms, lookups = self.vocabulary.synonyms, self.vocabulary.lookups
        if ANY_SLOT in self._synonyms:
            synonyms[ANY_SLOT] = self._synonyms[ANY_SLOT]
        for entity, values in self._lookups.items():
            table = self._synonyms.get(entity, {})
            has_synonyms = any(table.get(plain_words(value), value) != value for value in values)
            if values and entity not in self._slots:
                self.unused_names["the lists that no example is labelled with:"].append(entity)
            for slot in self._slots.get(entity, ()) if values else ():
                lookups[slot] = list(dict.fromkeys([*lookups.get(slot, ()), *values]))
                if has_synonyms:
                    synonyms[slot] = table | synonyms.get(slot, {})

    def _annotated_rows(self) -> list[Row]:
        """Where texts have intents, one with neither an intent nor a span cannot be learnt from."""
        records = [row.record for row in self._rows]
        if not any(record.get("labels") for record in records):
            for record in records:
                record.pop("labels", None)
        if not any(record.keys() & {"label", "labels"} for record in records):
            return self._rows
        needed = {"label", "labels"} if any("labels" in record for record in records) else {"label", "spans"}
        for row in self._rows:
            if not row.record.keys() & needed:
                self.left_out["with no label"].append(row.where)
        return [row for row in self._rows if row.record.keys() & needed]
