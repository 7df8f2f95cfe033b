"""One row from what several people made of a text."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dialoglue.data.assistants.export import Export
from dialoglue.data.assistants.offsets import placed_spans
from dialoglue.data.faults import Fault
from dialoglue.data.readers.columns import Columns
from dialoglue.data.readers.marks import FLAG, is_split_flag
from dialoglue.data.readers.row import Row
from dialoglue.data.split_names import plain_name
from dialoglue.examples import Record
from dialoglue.examples.spans import Span
from dialoglue.support.errors import InputError
from dialoglue.support.notices import inform

Located = tuple[str, Any]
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
    """With its id, split and domain. `text_key` stands in if no key has a usual name."""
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
    """The labels and the spans are each voted on as a whole, and a tie leaves the text out."""
    marked = [(one, annotation) for one in texts for annotation in one.annotations if annotation.spans]
    rows = [Row(one.where, {"text": one.text, "spans": annotation.spans}) for one, annotation in marked]
    for (_, annotation), placed in zip(marked, placed_spans(export.source, rows, keep), strict=True):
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
            f"{export.source}: annotators disagree on {outvoted:,} of the texts, and the most frequent choice is taken."
        )


def _in_order(spans: Iterable[Record]) -> tuple[Span, ...]:
    return tuple(sorted({Span(**span) for span in spans}, key=lambda span: (span.start, span.end, span.slot)))


def _is_tied(votes: Counter[Vote]) -> bool:
    top = votes.most_common(2)
    return len(top) == 2 and top[0][1] == top[1][1]


def _winner(votes: Counter[Vote]) -> Vote | None:
    return votes.most_common(1)[0][0] if votes else None
