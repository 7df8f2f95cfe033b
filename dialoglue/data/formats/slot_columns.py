"""The column of a user's table that holds its slots, whatever it is called: spans, tags, values or marked-up texts.

What a column holds is decided once, from its first cells that are filled.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dialoglue.data.formats.markup import read_any_markup
from dialoglue.data.formats.offsets import may_be_offsets
from dialoglue.data.formats.slot_cells import (
    FORMS,
    MARKUP,
    ONE_SLOT,
    SPANS,
    TAGS,
    TOKENS,
    TURNED,
    VALUES,
    is_filled,
    spans_in,
    values_in,
)
from dialoglue.data.formats.span_forms import (
    as_values,
    number_pairs,
)
from dialoglue.data.formats.tag_forms import offsets_of_tokens, tags_in_cell, tokens_in
from dialoglue.data.formats.tagged import has_prefix
from dialoglue.data.row import parted_name, plain_name
from dialoglue.kinds.replies import structure_in
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import text_key
from dialoglue.types.spans import OUTSIDE

SAMPLE = 200
Values = Callable[[int], Iterable[object]]
"""All that stands in the column at a place."""

_SLOT_NAME = re.compile(r"(.*_)?(slots?|entit(y|ies)|ents|spans?)(_.*)?")
_MAYBE_SLOT_NAME = re.compile(
    r"(.*_)?(tags?|labels|ner|bio|iob2?|annotations?|mentions|values?|param(eter)?s|arguments)(_.*)?"
)
_NO_SLOT_NAME = re.compile(r"(.*_)?(pred[a-z]*|[ux]?pos|chunks?|dep(rel)?s?|lemmas?|requested|mask)(_.*)?")
"""A model's answers, and the grammar that corpora have beside their slots."""
_TOKENS_NAME = re.compile(r"(.*_)?(tokens|words|tokeni[sz]ed)(_.*)?")
_TREE = re.compile(r"\s*\[IN:\S+ .*\]\s*", re.DOTALL)
_ONE_COLUMN = 'Give each row\'s slots one column, as [{"slot": ..., "start": ..., "end": ...}] or {"city": "Oslo"}.'
_NEARLY_ALL = 0.9
_FEWEST_VALUES = 3


@dataclass(frozen=True)
class SlotSearch:
    """A table in which to look for slots, with the places of the columns that its header has told of."""

    file_name: object
    header: Sequence[object]
    values: Values
    text: int
    label: int | None
    """Its column may turn out to have the slots."""
    free: Sequence[int]
    """Those that no field has taken."""


@dataclass(frozen=True)
class _Sample:
    """The first filled cells of a column, each after its row's text."""

    place: int
    name: str
    """As the file spells it."""
    cells: list[tuple[str, Any]]

    @property
    def key(self) -> str:
        return parted_name(self.name)

    def parts(self) -> list["_Sample"]:
        """Give a sample for each key of its objects."""
        objects = [(text, cell) for text, cell in self.cells if isinstance(cell, dict)]
        return [
            _Sample(self.place, f"{self.name}.{key}", [(text, cell[key]) for text, cell in objects if key in cell])
            for key in dict.fromkeys(key for _, cell in objects for key in cell)
        ]

    def share(self, test: Callable[[str, Any], object]) -> float:
        return sum(bool(test(text, cell)) for text, cell in self.cells) / len(self.cells)


def slot_places(table: SlotSearch, named: Collection[str]) -> dict[str, list[int]]:
    """Find the slots among the free columns and the label's, and refuse any that would be dropped.

    `named` are the plain names of the columns that a card gives as those of the slots.
    """
    file_name, label, samples = table.file_name, table.label, []
    for place in [*table.free, *([] if label is None else [label])]:
        pairs = zip(table.values(table.text), table.values(place), strict=False)
        filled = (pair for pair in pairs if is_filled(pair[1]))
        cells = [(_joined(words), structure_in(cell)) for words, cell in islice(filled, SAMPLE)]
        samples.append(_Sample(place, str(table.header[place]).strip(), cells))
    tokens = [sample.place for sample in samples if _TOKENS_NAME.fullmatch(sample.key) and _are_tokens(sample)]
    found: list[tuple[str, _Sample]] = []
    places, quoting = {}, []
    for sample in samples:
        is_named, is_label = plain_name(sample.name) in named, sample.place == label
        if not sample.cells or sample.place in tokens:
            continue
        if not (is_named or is_label) and (named or _NO_SLOT_NAME.fullmatch(sample.key)):
            continue
        if form := _form_of(file_name, sample, is_named=is_named, is_label=is_label):
            found.append((form, sample))
        elif is_named:
            places[ONE_SLOT + sample.name] = [sample.place]
        elif not is_label and _quotes_texts(sample):
            quoting.append(sample)
    if found:
        form, chosen = _only(file_name, found)
        places[form] = [chosen.place]
        if form == TAGS and tokens:
            places[TOKENS] = tokens[:1]
    elif not places and (apart := _parts_of_a_span(samples)):
        raise _refusal(
            file_name, apart[0], "seems to be one of several columns that together hold a span", _ONE_COLUMN, apart
        )
    elif quoting:
        _check_quoting(file_name, quoting)
    return places


def _joined(text: object) -> str:
    words = structure_in(text)
    return " ".join(map(str, words)) if isinstance(words, list) else str(text or "")


def _are_tokens(sample: _Sample) -> bool:
    def spell_text(text: str, cell: Any) -> bool:
        return isinstance(cell, list | str) and offsets_of_tokens(text, tokens_in(cell)) is not None

    return bool(sample.cells) and sample.share(spell_text) > 0.5


def _form_of(file_name: object, sample: _Sample, *, is_named: bool, is_label: bool) -> str | None:
    """Tell in which form a column holds slots, if it does. One without a telling name has to fit the texts."""
    is_sure = is_named or bool(_SLOT_NAME.fullmatch(sample.key))
    is_likely = is_sure or is_label or bool(_MAYBE_SLOT_NAME.fullmatch(sample.key))

    def has_spans(text: str, cell: Any) -> bool:
        spans = spans_in(cell) or []
        fits = [isinstance(span.get("slot"), str) and (is_likely or span["end"] <= len(text) + 1) for span in spans]
        return bool(fits) and all(fits)

    def has_whole_words(text: str, cell: Any) -> bool:
        return any(may_be_offsets(text, int(span["start"]), int(span["end"])) for span in spans_in(cell) or ())

    if sample.share(has_spans) > (0 if is_sure else 0.5):
        if not is_likely and sample.share(has_whole_words) <= 0.5:  # They may be times.
            raise _refusal(
                file_name,
                sample,
                "may hold spans, though their offsets miss the edges of words",
                _advice_to_name([sample]),
            )
        return SPANS
    if _are_tags(file_name, sample, is_likely=is_likely, is_label=is_label):
        return TAGS
    if sample.share(lambda _, cell: isinstance(cell, str) and _TREE.fullmatch(cell)) > 0.5:
        raise _refusal(file_name, sample, "holds trees", "Rename the column to `parse` to train on the trees.")
    if sample.share(_marked_copy) > (0 if is_likely else 0.1):
        return MARKUP
    may_be_names = not is_sure and sample.share(_has_names) == 1
    if may_be_names and is_label:
        return None
    said = {
        form: [_is_said(value, text) for text, cell in sample.cells for _, value in values_in(form, cell) or ()]
        for form in (VALUES, TURNED)
    }
    is_each_word = sample.share(lambda text, cell: isinstance(cell, list) and len(cell) >= len(text.split())) > 0.5
    form = TURNED if sum(said[TURNED]) > sum(said[VALUES]) and not is_each_word else VALUES
    found = said[form]
    if found and (is_sure or (is_likely and not may_be_names and 2 * sum(found) > len(found))):
        return form
    if len(found) >= _FEWEST_VALUES and sum(found) >= _NEARLY_ALL * len(found):
        raise _refusal(file_name, sample, "seems to hold the values of slots", _advice_to_name([sample]))
    is_hidden = not is_label and (any(map(_holds_slots, sample.parts())) or _has_offsets(sample))
    if is_hidden or (is_sure and sample.share(_is_unread) > 0.5):
        raise _refusal(file_name, sample, "seems to hold slots, in a form that cannot be read", _ONE_COLUMN)
    return None


def _has_names(_: str, cell: Any) -> bool:
    """Tell whether a cell may be a label such as `topic:refund`, or a list of such."""
    parts = cell if isinstance(cell, list) else [cell]
    return all(isinstance(part, str) and "=" not in part and len(as_values(part) or ()) <= 1 for part in parts)


def _has_offsets(sample: _Sample) -> bool:
    """Tell whether nearly every cell has numbers that mark some words of its text, under whatever keys.

    A tokenizer's ids and offsets do so too, but there are as many of those as words.
    """
    if sample.share(lambda text, cell: len(list(number_pairs(cell))) >= len(text.split()) - 1) > 0.5:
        return False
    found = [
        next(
            (pair for pair in number_pairs(cell) if may_be_offsets(text, *pair) and pair[1] - pair[0] < len(text)), None
        )
        for text, cell in sample.cells
        if " " in text
    ]
    marks = list(filter(None, found))
    return len(set(marks)) >= _FEWEST_VALUES and len(marks) >= _NEARLY_ALL * len(sample.cells)


def _is_unread(text: str, cell: Any) -> bool:
    """Tell whether a cell has an object with something in it, or lists words of the text without their slots."""
    parts = cell if isinstance(cell, list) else [cell]
    if isinstance(cell, list) and all(isinstance(part, str) for part in parts):
        return all(_is_said(part, text) for part in parts)
    return any(is_filled(value) for part in parts if isinstance(part, dict) for value in part.values())


def _holds_slots(part: _Sample) -> bool:
    """Tell whether one key of a column's objects plainly has slots."""

    def has_slots(text: str, cell: Any) -> bool:
        tags = tags_in_cell(cell)
        if len(tags) == len(text.split()) and OUTSIDE in tags and any(map(has_prefix, tags)):
            return True
        is_said = any(_is_said(value, text) for _, value in as_values(cell) or ())
        return bool(_SLOT_NAME.fullmatch(part.key)) and (is_said or bool(spans_in(cell)))

    return not _NO_SLOT_NAME.fullmatch(part.key) and part.share(has_slots) > 0.25


def _parts_of_a_span(samples: Sequence[_Sample]) -> list[_Sample]:
    """Find a slot, its start and its end in a column each, or give none."""
    filled = [sample for sample in samples if sample.cells and not _NO_SLOT_NAME.fullmatch(sample.key)]
    starts, ends = ([one for one in filled if one.key.rpartition("_")[2] == edge] for edge in ("start", "end"))
    slots = [one for one in filled if _SLOT_NAME.fullmatch(one.key) and one not in (*starts, *ends)]
    are_offsets = ends and ends[0].share(lambda text, cell: str(cell).isdecimal() and int(cell) <= len(text)) == 1
    return [*slots, *starts, *ends] if slots and starts and are_offsets else []


def _are_tags(file_name: object, sample: _Sample, *, is_likely: bool, is_label: bool) -> bool:
    """Tell whether a column has a tag for each word. Refuse one whose tags are numbers, or lack an O."""
    rows = [(text.split(), tags_in_cell(cell)) for text, cell in sample.cells]
    has_lists = any(isinstance(cell, list) for _, cell in sample.cells)
    if max(len(tags) for _, tags in rows) < (1 if has_lists and not is_label else 2):
        return False
    counts = Counter(tag for _, tags in rows for tag in tags)
    fitting = sum(len(words) == len(tags) and words != tags for words, tags in rows) / len(rows)
    prefixed = sum(count for tag, count in counts.items() if has_prefix(tag))
    if 2 * (prefixed + counts[OUTSIDE]) > counts.total() and (counts[OUTSIDE] or fitting > 0.5):
        return bool(prefixed) or fitting > 0.5 or set(counts) == {OUTSIDE}
    if fitting > 0.5 and any(OUTSIDE in tags[1:] for _, tags in rows) and 5 * counts[OUTSIDE] > counts.total():
        return True
    if fitting < _NEARLY_ALL or max(len(tags) for _, tags in rows) < 2:
        return False
    are_numbers = all(tag.lstrip("-").isdigit() for tag in counts)
    if not is_likely and not (are_numbers and counts.total() > counts["0"] > counts.total() / 3):
        return False
    if are_numbers and not (is_label and has_lists):  # Those may be ticks.
        fault = "has tags, but the tags are numbers, and the file lacks their names"
        raise _refusal(file_name, sample, fault, "Write O, B-slot, I-slot.")
    if len({len(tags) for _, tags in rows}) >= 3 and 2 * len(counts) < counts.total():
        raise _refusal(file_name, sample, "has a tag for each word, but no O", "Write O, B-slot, I-slot.")
    return False


def _marked_copy(text: str, cell: Any) -> bool:
    """Tell whether a cell is the text with markup in it."""
    read = read_any_markup(cell) if isinstance(cell, str) else None
    return read is not None and text_key(read["text"]) == text_key(text) != text_key(cell)


def _is_said(value: str, text: str) -> bool:
    """Tell whether a value is some of the text's words, and not all of them."""
    is_part = len(value) < len(text.strip()) and value.casefold() in text.casefold()
    return is_part and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE) is not None


def _quotes_texts(sample: _Sample) -> bool:
    """Tell whether a column has parts of the texts, as one slot's values are. A subject line only opens its text."""
    words = [(text, cell.strip()) for text, cell in sample.cells if isinstance(cell, str)]
    if len(words) < len(sample.cells) or len({cell for _, cell in words if not cell.isdigit()}) < _FEWEST_VALUES:
        return False
    is_short = 2 * sum(len(cell) for _, cell in words) < sum(len(text) for text, _ in words)
    opens = all(text.startswith(cell) for text, cell in words)
    return is_short and not opens and sample.share(lambda text, cell: _is_said(cell.strip(), text)) >= _NEARLY_ALL


def _check_quoting(file_name: object, samples: Sequence[_Sample]) -> None:
    """Refuse columns that each seem to hold one slot's values. A single one may well be a keyword."""
    first, advice = samples[0], _advice_to_name(samples)
    if len(samples) > 1 or _SLOT_NAME.fullmatch(first.key):
        raise _refusal(file_name, first, "seems to hold the values of a slot", advice, samples)
    warn(f"{file_name}: the column {first.name!r} repeats words of the texts, but is not read as a slot. {advice}")


def _only(file_name: object, found: Sequence[tuple[str, _Sample]]) -> tuple[str, _Sample]:
    """Choose among columns of slots. Those in other forms say the same again, unless they name other slots."""
    # SLURP's spans list their tokens, which look like two ends where there are two.
    whole = [(form, one) for form, one in found if form != SPANS or one.share(lambda _, cell: spans_in(cell)) == 1]
    (form, chosen), *others = sorted(whole or found, key=lambda entry: FORMS.index(entry[0]))
    slots = _slots_in(form, chosen)
    for other_form, other in others:
        own = _slots_in(other_form, other)
        if other.cells != chosen.cells if other_form == form else own and own.isdisjoint(slots):
            raise InputError(
                f"{file_name}: the columns {chosen.name!r} and {other.name!r} both hold slots. "
                f'Write a card that names the one to read, as options = {{ slots = "{chosen.name}" }}.'
            )
    return form, chosen


def _slots_in(form: str, sample: _Sample) -> set[str]:
    cells = [cell for _, cell in sample.cells]
    if form == TAGS:
        return {tag[2:] if has_prefix(tag) else tag for cell in cells for tag in tags_in_cell(cell)} - {OUTSIDE}
    if form in (VALUES, TURNED):
        return {slot for cell in cells for slot, _ in values_in(form, cell) or ()}
    spans = (spans_in(cell) if form == SPANS else (read_any_markup(str(cell)) or {}).get("spans") for cell in cells)
    return {str(span.get("slot")) for own in spans for span in own or ()}


def _listed(samples: Sequence[_Sample]) -> str:
    return "[" + ", ".join(f'"{sample.name}"' for sample in samples) + "]"


def _advice_to_name(samples: Sequence[_Sample]) -> str:
    return f"To read such values, write a card with options = {{ slots = {_listed(samples)} }}."


def _refusal(file_name: object, sample: _Sample, fault: str, remedy: str, alike: Sequence[_Sample] = ()) -> InputError:
    return InputError(
        f"{file_name}: the column {sample.name!r} {fault}, such as {sample.cells[0][1]!r:.60}. "
        f"{remedy} To ignore such data, write a card with options = {{ unused = {_listed(alike or [sample])} }}."
    )
