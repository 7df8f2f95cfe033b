"""What the readers of exports share: gathering rows and entities, placing spans, and the annotators' votes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.marks import FLAG, is_split_flag, parse_flags
from dialoglue.data.formats.offsets import convert_offsets, may_count_otherwise
from dialoglue.data.row import Fault, Row, Vocabulary, plain_name
from dialoglue.support.errors import InputError, counted, first_few, located
from dialoglue.support.notices import inform, warn
from dialoglue.types import Record, plain_words
from dialoglue.types.example import ANY_SLOT, Canonical
from dialoglue.types.spans import Span

T = TypeVar("T")
_adapter = cache(TypeAdapter)


class Part(BaseModel):
    """The keys that we read of some object in an export."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class Export:
    def __init__(self, file_name: object, name: str) -> None:
        """Start an empty export. `name` is what its platform calls it, such as "LUIS app"."""
        self.file_name, self.name = file_name, name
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
        """Add a row. `labels` is None if nobody chose any, and empty if someone chose none."""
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
        """Note that the slot takes the entity's values."""
        self._slots[entity][slot] = None

    def list_values(self, entity: str, values: Iterable[str]) -> None:
        self._lookups[entity] += filter(None, map(str.strip, values))

    def define(self, entity: str, value: str, phrases: Iterable[str]) -> None:
        """Note the phrases that stand for a value. Of two values that claim a phrase, the first keeps it."""
        for phrase in filter(str.strip, phrases):
            if self._synonyms[entity].setdefault(plain_words(phrase), value.strip()) != value.strip():
                self.unused_names["all but the first value given for the synonyms"].append(phrase.strip())

    def add_entry(self, entity: str, value: str, synonyms: Sequence[str]) -> None:
        """Add a value of a list, with the other ways to say it."""
        self.list_values(entity, [value, *synonyms])
        if value.strip():
            self.define(entity, value, [*synonyms, value])

    def finish(self) -> list[Row]:
        self._give_slots_their_values()
        rows = self._annotated_rows()
        parse_flags(self.file_name, rows)
        unused = [f"{plural} ({count:,})" for plural, count in self.unused.items() if count]
        unused += [
            f"{what} {first_few(list(dict.fromkeys(names)), 10)}" for what, names in self.unused_names.items() if names
        ]
        note = f"{self.file_name}: a {self.name}."
        if unused:
            note += f" Not using {'; '.join(unused)}."
        inform(note)
        for reason, places in self.left_out.items():
            warn(f"{self.file_name}: left out {counted(len(places), 'row')} {reason}, first {places[0]}.")
        return rows

    def _give_slots_their_values(self) -> None:
        synonyms, lookups = self.vocabulary.synonyms, self.vocabulary.lookups
        if ANY_SLOT in self._synonyms:
            synonyms[ANY_SLOT] = self._synonyms[ANY_SLOT]
        for entity, values in self._lookups.items():
            table = self._synonyms.get(entity, {})
            has_synonyms = any(table.get(plain_words(value), value) != value for value in values)
            if not values:
                continue
            if entity not in self._slots:
                self.unused_names["the lists that no example is labelled with:"].append(entity)
            for slot in self._slots.get(entity, ()):
                lookups[slot] = list(dict.fromkeys([*lookups.get(slot, ()), *values]))
                if has_synonyms:
                    synonyms[slot] = table | synonyms.get(slot, {})

    def _annotated_rows(self) -> list[Row]:
        """Give the rows that can be learnt from.

        Where texts have intents, one with neither an intent nor a span cannot be learnt from.
        """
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


_LAST_IN_ONE_UNIT = "\uffff"


def span_at(slot: str, text: str, start: int, end: int) -> Record:
    """Make a span without the white space at its edges, which a selection by mouse often takes along."""
    if 0 <= start < end <= len(text) and (words := text[start:end]).strip():
        start, end = start + len(words) - len(words.lstrip()), start + len(words.rstrip())
    return {"slot": slot, "start": start, "end": end}


def joined(pieces: Iterable[tuple[str, str | None]]) -> tuple[str, list[Record]]:
    """Put together a text and its spans, from its pieces with the slot of each."""
    text, spans = "", []
    for words, slot in pieces:
        text += words
        if slot and words.strip():
            spans.append(span_at(slot, text, len(text) - len(words), len(text)))
    return text, spans


def placed_spans(file_name: object, rows: Sequence[Row], keep: Collection[Fault]) -> list[list[Record]]:
    """Give each row's spans by characters, from a tool's offsets and any copy of their words as `text`.

    Where the tools' own habits do not explain the offsets, they are converted or refused like those of any file.
    """
    try:
        usual = list(map(_as_tools_count, rows))
    except InputError:
        usual = None
    if usual is not None and not may_count_otherwise(list(map(_with_spans, rows, usual))):
        return usual
    if not convert_offsets(file_name, rows, trusts="offsets" in keep):
        return list(map(_as_tools_count, rows))
    return [
        [span_at(span["slot"], row.record["text"], span["start"], span["end"]) for span in row.record["spans"]]
        for row in rows
    ]


def _with_spans(row: Row, spans: list[Record]) -> Row:
    return Row(row.where, row.record | {"spans": spans})


def _as_tools_count(row: Row) -> list[Record]:
    with located(row.where):
        return [_in_either_unit(row.record["text"], span) for span in row.record["spans"]]


def _in_either_unit(text: str, span: Record) -> Record:
    """Place a span whose offsets may count characters or UTF-16 code units.

    JavaScript and .NET count an emoji as two, though some versions of their tools correct for it.

    The span's own copy of its words decides if there is one, and otherwise the edges of words do.
    """
    slot, start, end, quoted = span["slot"], span["start"], span["end"], span.get("text")
    readings = [(start, end)]
    if not text.isascii() and max(text) > _LAST_IN_ONE_UNIT:
        characters, unit = {0: 0}, 0
        for position, character in enumerate(text, 1):
            unit += 1 + (character > _LAST_IN_ONE_UNIT)
            characters[unit] = position
        if start in characters and end in characters:
            readings.insert(0, (characters[start], characters[end]))
    if quoted is not None:
        # Label Studio writes a line break in the copy as a backslash and an n.
        forms = quoted.split(), quoted.replace("\\n", "\n").split()
        if not (readings := [(first, last) for first, last in readings if text[first:last].split() in forms]):
            raise InputError(
                f"the span {slot} {start}-{end} covers {text[start:end]!r:.60}, but says {quoted!r:.60}. "
                "Label it again, or mend its offsets."
            )
    return span_at(slot, text, *max(readings, key=lambda reading: _neatness(text, *reading)))


def _neatness(text: str, start: int, end: int) -> int:
    if not 0 <= start < end <= len(text):
        return -1
    cuts = [text[edge - 1 : edge + 1].isalnum() for edge in (start, end) if 0 < edge < len(text)]
    return 4 - sum(cuts) - text[start].isspace() - text[end - 1].isspace()


Vote = TypeVar("Vote", bound=Hashable)


@dataclass
class Annotation:
    """A part is None if the annotator was not asked about it."""

    labels: Sequence[str] | None = None
    spans: Sequence[Record] | None = None
    """With the tool's own offsets, until `add_agreed` places them."""


@dataclass
class AnnotatedText:
    where: str
    text: str
    fields: Record
    annotations: list[Annotation] = field(default_factory=list)


def text_of(where: str, record: Record, columns: Columns, text_key: str | None = None) -> AnnotatedText:
    """Find a record's text, with its id, split and domain. `text_key` stands in if no key has a usual name."""
    keys = list(record)
    places = Columns(text=columns.text, domain=columns.domain).places(keys)
    if not places and text_key and not columns.text:
        places = Columns(text=text_key, domain=columns.domain).places(keys)
    if not keys or (places and not isinstance(record[keys[places["text"][0]]], str)):
        raise InputError(f"{where}: this row has no text. Remove it, or export the project again.")
    if not places:
        raise InputError(
            f"{where}: it is not clear which of {', '.join(map(repr, keys))} is the text. Name it with `text_column=`."
        )
    fields: Record = {key: record[keys[places[key][0]]] for key in ("id", "split", "domain") if key in places}
    fields |= {FLAG + plain_name(key): record[key] for key in keys if is_split_flag(key)}
    return AnnotatedText(
        where, record[keys[places["text"][0]]], {key: value for key, value in fields.items() if value is not None}
    )


def add_agreed(export: Export, texts: Collection[AnnotatedText], keep: Collection[Fault]) -> None:
    """Add each text with what most of its annotators chose.

    The labels and the spans are each voted on as a whole, and a tie leaves the text out.
    """
    marked = [(one, annotation) for one in texts for annotation in one.annotations if annotation.spans]
    rows = [Row(one.where, {"text": one.text, "spans": annotation.spans}) for one, annotation in marked]
    for (_, annotation), placed in zip(marked, placed_spans(export.file_name, rows, keep), strict=True):
        annotation.spans = placed
    outvoted = 0
    for one in texts:
        labels = Counter(tuple(sorted(set(a.labels))) for a in one.annotations if a.labels is not None)
        spans = Counter(_in_order(a.spans) for a in one.annotations if a.spans is not None)
        if _is_tied(labels) or _is_tied(spans):
            export.left_out["on which the annotators are evenly divided"].append(one.where)
            continue
        outvoted += len(labels) > 1 or len(spans) > 1
        chosen = [span._asdict() for span in _winner(spans) or ()]
        export.add(one.where, one.text, _winner(labels), chosen, **one.fields)
    if outvoted:
        inform(
            f"{export.file_name}: annotators disagree on {outvoted:,} of the texts, and the most "
            f"frequent choice is taken."
        )


def _in_order(spans: Iterable[Record]) -> tuple[Span, ...]:
    return tuple(sorted({Span(**span) for span in spans}, key=lambda span: (span.start, span.end, span.slot)))


def _is_tied(votes: Counter[Vote]) -> bool:
    top = votes.most_common(2)
    return len(top) == 2 and top[0][1] == top[1][1]


def _winner(votes: Counter[Vote]) -> Vote | None:
    return votes.most_common(1)[0][0] if votes else None
