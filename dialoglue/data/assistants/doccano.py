"""doccano's JSON and JSON Lines: categories, spans, or both. A project's zip file has a file for each annotator."""

from collections.abc import Iterable, Sequence
from typing import Any

from dialoglue.data.assistants.export import AnnotatedText, Annotation, Export, Part, add_agreed, text_of
from dialoglue.data.formats.columns import USUAL_NAMES, Columns
from dialoglue.data.row import Located, Row
from dialoglue.support.errors import InputError
from dialoglue.types import Record

Triple = tuple[int, int, str]


class _Span(Part):
    label: str
    start_offset: int
    end_offset: int


class _Document(Part):
    label: Sequence[Triple | str] = ()
    labels: Sequence[Triple | str] = ()
    cats: Sequence[str] = ()
    entities: Sequence[Triple | _Span] = ()
    relations: Sequence[Any] = ()


def fits(sample: Sequence[Record], *, alone: bool = True) -> bool:
    """Tell whether these records are doccano's.

    A file `alone` whose every row has a label, or triples as one, is also anyone's records.
    """
    first = sample[0]
    lists = {key for key, value in first.items() if isinstance(value, list)}
    if "spans" in first or not isinstance(first.get("text", first.get("data")), str):
        return False
    if {"cats", "entities"} <= lists or {"annotations", "annotation_approver"} <= first.keys():
        return True
    if "label" in lists:
        has_gaps = first.keys() == {"id", "text", "label"} and not all(record.get("label") for record in sample)
        return not alone or has_gaps or bool(first.keys() & {"Comments", "data"})
    if first.keys() & set(USUAL_NAMES["label"]):
        return not alone and "labels" in lists
    entities = (
        record["entities"][0] for record in sample if isinstance(record.get("entities"), list) and record["entities"]
    )
    return {"entities", "relations"} <= lists or any(
        isinstance(one, list) or "start_offset" in str(one) for one in entities
    )


def fits_table(header: Sequence[str], *, alone: bool = True) -> bool:
    """Tell whether a header is doccano's.

    Its CSV has categories only. Older versions call the text `data`, and some leave no mark of their own.
    """
    names = set(header)
    if alone:
        return names >= {"id", "text", "label", "Comments"} or names == {"id", "data", "label"}
    return names >= {"id", "label"} and bool(names & {"text", "data"})


def from_table(record: Record) -> Record:
    """Turn a row of its CSV into a record of its JSON. Labels are joined by #, though C# is one."""
    cell = record["label"].strip()
    labels = cell.split("#")
    if not all(labels):
        labels = [cell] if cell else []
    return record | {"label": labels, "Comments": []}


def read(file_name: object, files: Sequence[Iterable[Located]], columns: Columns) -> list[Row]:
    export = Export(file_name, "doccano export")
    texts: dict[object, AnnotatedText] = {}
    for records in files:
        for where, given in records:
            record = export.checked(Record, given, where)
            if "annotations" in record and "annotation_approver" in record:
                raise InputError(
                    f"{where}: this doccano export has only its labels' numbers. Export it as Text-Labels."
                )
            one = text_of(where, record, columns, "data")
            one = texts.setdefault((str(record.get("id")), one.text) if len(files) > 1 else len(texts), one)
            annotation = _annotation(export, export.checked(_Document, record, where))
            # An annotator's file also lists the texts that they have not come to.
            if annotation.labels or annotation.spans:
                one.annotations.append(annotation)
            elif len(files) == 1 and not record.keys() & {"Comments", "data", "cats"}:
                one.annotations.append(Annotation([]))
    add_agreed(export, texts.values(), columns.keep)
    return export.finish()


def _annotation(export: Export, document: _Document) -> Annotation:
    labels, spans = [], []
    for part in (*document.label, *document.labels, *document.cats, *document.entities):
        if isinstance(part, str):
            labels.append(part)
        else:
            start, end, slot = part if isinstance(part, tuple) else (part.start_offset, part.end_offset, part.label)
            spans.append({"slot": slot, "start": start, "end": end})
    export.unused["relations"] += len(document.relations)
    return Annotation(labels or None, spans)
