"""The values of one column: what they look like, and how they are read. Spans may come as tags or as markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

from dialoglue.data.formats.markup import has_markup, read_markup
from dialoglue.data.formats.tagged import TAG, as_iob2, is_iob1, read_tags, respelt_tags, scheme_of
from dialoglue.kinds import Kind
from dialoglue.kinds.fields import Field, Flaw
from dialoglue.kinds.intent import named_in
from dialoglue.kinds.replies import structure_in, unwrapped
from dialoglue.metrics.measures import finite_number
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, plain_words
from dialoglue.types.spans import Offsets, token_offsets, word_offsets

_ROWS_TO_TELL_BY = 300
_DEEPEST = 5
_MOST_KEYS = 30
_BRACKETS = frozenset("[<{(*|")
_UNEVEN = Flaw(
    "without one tag for each word",
    "They are counted as wrong.",
    "Words are separated by white space. Merge the tags of subword tokens, or give spans with start and end.",
)


class Column:
    def __init__(
        self, name: str, rows: Sequence[Example], values: Sequence[Any], *, holder: str = "", unwrappings: int = 0
    ) -> None:
        """Take one value for each of the gold `rows`."""
        self.name, self.rows, self.values = name, rows, values
        self.holder = holder or name
        """The table's own column, if this is one key of the records in that."""
        self.unwrappings = unwrappings
        """How many of those records were taken out of a code fence or quotes."""

    def inner(self, depth: int = _DEEPEST) -> Iterator["Column"]:
        """Give a column for each place within its objects, such as `choices.0.message.content`."""
        first = self.values[:_ROWS_TO_TELL_BY] if depth else []
        keys = dict.fromkeys(key for value in first for key in _by_key(structure_in(value)))
        parts = [_by_key(structure_in(value)) for value in self.values] if keys else []
        for key in keys:
            column = Column(f"{self.name}.{key}", self.rows, [part.get(key) for part in parts], holder=self.holder)
            yield column
            yield from column.inner(depth - 1)

    def only(self, kept: Sequence[bool]) -> "Column":
        rows, values = list(compress(self.rows, kept)), list(compress(self.values, kept))
        return Column(self.name, rows, values, holder=self.holder, unwrappings=self.unwrappings)

    @cached_property
    def _sample(self) -> list[tuple[Example, Any]]:
        filled = [place for place, value in enumerate(self.values) if not is_blank(value)]
        return [(self.rows[place], self.values[place]) for place in filled[:: len(filled) // _ROWS_TO_TELL_BY + 1]]

    @property
    def is_blank(self) -> bool:
        return all(value is None or value == "" for value in self.values)

    @property
    def is_empty(self) -> bool:
        """Tell whether it has only [] or {}, which is what a model predicts that finds nothing."""
        return not self._sample and not self.is_blank

    @property
    def is_constant(self) -> bool:
        return len(self.values) > 1 and all(value == self.values[0] for value in self.values)

    @property
    def is_numeric(self) -> bool:
        """Tell whether it has numbers, truth values, or lists of them with their labels."""
        return all(_is_numeric(structure_in(value)) for _, value in self._sample)

    @property
    def has_class_scores(self) -> bool:
        """Tell whether each value is a list of numbers, as logits are."""
        lists = [structure_in(value) for _, value in self._sample]
        return bool(lists) and all(
            isinstance(own, list) and len(own) > 1 and all(map(_is_numeric, own)) for own in lists
        )

    @cached_property
    def best_entries(self) -> list[Any] | None:
        """Give the best label of each row's list, or None if it has no lists of labels."""
        labels = [_best_label(structure_in(value)) for value in self.values]
        return labels if any(isinstance(label, str) for label in labels) else None

    @cached_property
    def has_markup(self) -> bool:
        return any(map(is_marked_text, self.values, self.rows))

    @cached_property
    def repeats_input(self) -> bool:
        """Tell whether it repeats the rows' ids, texts or context, without a model's marks around spans."""
        repeats = sum(isinstance(value, str) and _is_given(value.strip(), row) for row, value in self._sample)
        if 2 * repeats <= len(self._sample):
            return False
        return not any(map(has_marks, self.values, self.rows))

    def likeness(self, field: Field) -> float:
        """Measure the share of its values that could be predictions, however written. [] and {} tell nothing."""
        if field.takes_tags and self.has_markup:
            return 1.0
        return sum(_is_like(field, value, row) for row, value in self._sample) / max(len(self._sample), 1)

    def mentions(self, field: Field) -> float:
        """Measure the share of its values that name a label or slot."""
        return sum(field.is_mentioned(value) for _, value in self._sample) / max(len(self._sample), 1)

    def read(self, field: Field, *, normalize: bool) -> list[Any]:
        """Give its values as the kind compares them."""
        values = self.values
        field.changes += self.unwrappings
        if field.takes_tags:
            bare = [unwrapped(value, field.column_names) if normalize else value for value in values]
            if any(map(is_marked_text, bare, self.rows)):
                spans = list(map(spans_from_markup, bare, self.rows))
            else:
                spans = spans_from_tags(self.rows, bare, field)
            values = [given if new is old else new for given, old, new in zip(values, bare, spans, strict=True)]
            values = _with_empty_cells_as_lists(values)
        read = [field.resolved(field.read(value, row), row) for row, value in zip(self.rows, values, strict=True)]
        return list(map(field.normalised, read, self.rows)) if normalize else read

    def agreement(self, field: Field, kind: Kind, gold: Sequence[Example] = ()) -> float:
        """Measure the share of the rows in which it has the gold, which is the field's unless given."""
        gold = gold or field.gold
        values = dict(zip((row.id for row in self.rows), self.read(field, normalize=True), strict=True))
        records = [
            _right_prediction(kind, row.target) | {field.name: values[row.id]} if row.id in values else None
            for row in gold
        ]
        return sum(kind.compare(gold, records, field.schema).right) / len(values)

    def errs_early(self, field: Field, kind: Kind) -> bool:
        """Tell whether its first rows show that it is not the gold. Tags cannot, as all rows decide their scheme."""
        first = Column(self.name, self.rows[:_ROWS_TO_TELL_BY], self.values[:_ROWS_TO_TELL_BY])
        values = map(structure_in, first.values)
        if field.takes_tags and not all(isinstance(value, list) and not is_tags(value) for value in values):
            return False
        return len(first.rows) < len(self.rows) and first.agreement(field, kind, first.rows) < 1


def _right_prediction(kind: Kind, target: Any) -> Record:
    """Write what a model that made no error would predict. In a state, that is one of each value's variants."""
    record = kind.write_target(target)
    if kind.name == "state":
        record["state"] = {slot: str(value) for slot, value in target.items()}
    return record


def _best_label(ranking: Any) -> Any:
    """Take the first of a list of labels, or the highest of objects with our keys or Rasa's."""
    if not isinstance(ranking, list) or not ranking:
        return None
    if not all(isinstance(entry, Mapping) for entry in ranking):
        return ranking[0]
    best = max(ranking, key=lambda entry: finite_number(entry.get("score", entry.get("confidence"))) or 0)
    return best.get("label", best.get("name"))


def _with_empty_cells_as_lists(values: Sequence[Any]) -> Sequence[Any]:
    """Read an empty cell as no spans. Where some rows say [], it is something else, such as a call that failed."""
    if "" not in values:
        return values
    lists = [value for value in map(structure_in, values) if isinstance(value, list)]
    return [[] if value == "" else value for value in values] if lists and all(lists) else values


def _is_given(value: str, row: Example) -> bool:
    is_id = value == row.id and not value.isdigit()  # A number may be a class.
    return is_id or value in (row.domain, *row.context.values()) or plain_words(value) == plain_words(row.text)


def _by_key(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return {0: value[0]}
    return value if isinstance(value, Mapping) and len(value) <= _MOST_KEYS else {}


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return value in {"", "[]", "{}"}
    return value is None or (isinstance(value, (list, dict)) and not value)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, Mapping | list):
        return any(map(_is_numeric, value.values() if isinstance(value, Mapping) else value))
    return (
        str(value).lower() in ("true", "false", "yes", "no") or finite_number(str(value).replace(",", ".")) is not None
    )


def _is_like(field: Field, given: Any, row: Example) -> bool:
    if field.takes_tags and named_in(given) is not given:  # An intent, and no values of slots.
        return False
    if field.takes_tags and is_tags(bare := unwrapped(given, field.column_names)):
        slots = {tag[2:] for tag in tags_in(bare) or ()} - {""}
        return not slots or not slots.isdisjoint(field.slots)  # A chunker's tags are no slots.
    if field.fits(value := field.read(given, row), row):
        return True
    is_telling = not isinstance(structure_in(given), Mapping) or field.is_mentioned(given)
    return is_telling and field.fits(field.normalised(value, row), row)


def tags_in(given: Any) -> list[str] | None:
    """List the tags in a value, or give None for what cannot be tags."""
    given = structure_in(given)
    if isinstance(given, list):
        is_nested = (given and isinstance(given[0], dict)) or any(isinstance(tag, (dict, list)) for tag in given)
        return None if is_nested else list(map(str, given))
    return given.split() if isinstance(given, str) else None


def is_tags(given: Any) -> bool:
    tags = tags_in(given) or []
    return bool(tags) and 2 * sum(bool(TAG.fullmatch(tag)) for tag in tags) >= len(tags)


def spans_from_tags(rows: Sequence[Example], column: Sequence[Any], field: Field) -> list[Any]:
    """Give the column with spans in place of its tags, one for each word between white space. Flaws go to the field."""
    if not any(map(is_tags, column)):
        return list(column)
    given = list(map(tags_in, column))
    respelt = iter(respelt_tags(list(filter(None, given))))
    sequences = [tags and list(next(respelt)) for tags in given]
    if is_iob1(list(filter(None, sequences))):
        sequences = [tags and as_iob2(tags) for tags in sequences]
    scheme, values = scheme_of(filter(None, sequences)), list(column)
    offsets = tokens_tagged(rows, sequences)
    for place, (row, tags) in enumerate(zip(rows, sequences, strict=True)):
        if tags is None:
            continue
        if len(words := offsets(row.text)) != len(tags):
            values[place] = " ".join(tags) or "(no tags)"
            field.flaws[_UNEVEN].append(row.id)
            continue
        spans, stray = read_tags(tags, words, scheme)
        values[place] = [span._asdict() for span in spans]
        if stray:
            remedy = "Write them in IOB2, as in O B-city I-city."
            field.flaws[Flaw(f"with tags that form no {scheme} span", "Such tags are ignored.", remedy)].append(row.id)
    return values


def tokens_tagged(rows: Sequence[Example], sequences: Sequence[list[str] | None]) -> Callable[[str], list[Offsets]]:
    """Tell what the tags are for: words, or the smaller tokens of `to_datasets` if every row has a tag for each."""
    pairs = zip(rows, sequences, strict=True)
    are_smaller = all(tags is None or len(tags) == len(token_offsets(row.text)) for row, tags in pairs)
    return token_offsets if are_smaller else word_offsets


def has_marks(value: Any, row: Example) -> bool:
    """Tell whether it is the row's whole text with marks of any style added."""
    if not isinstance(value, str) or value == row.text:
        return False
    if all(value.count(sign) <= row.text.count(sign) for sign in _BRACKETS):
        return False
    rest = iter(value.casefold())
    return all(sign in rest for sign in row.text.casefold() if sign.isalnum())


def is_marked_text(value: Any, row: Example) -> bool:
    """Tell whether it is the row's text and no more, in the markup that can be read."""
    if not has_markup(value) or value == row.text:
        return False
    return (read := _read(value)) is not None and plain_words(read[0]) == plain_words(row.text)


def spans_from_markup(value: Any, row: Example) -> Any:
    """Read the spans that are marked in a text.

    The bare text has none. Where the model changed the text, its offsets mean nothing, so spans go by value.
    """
    if isinstance(value, str) and plain_words(value) == plain_words(row.text):
        return []
    if (read := _read(value)) is None:
        return value
    text, spans = read
    if text == row.text:
        return spans
    return [{"slot": span["slot"], "value": text[span["start"] : span["end"]]} for span in spans]


def _read(value: Any) -> tuple[str, list[Any]] | None:
    try:
        record = read_markup(value) if has_markup(value) else None
    except InputError:
        return None
    return (record["text"], record["spans"]) if record else None
