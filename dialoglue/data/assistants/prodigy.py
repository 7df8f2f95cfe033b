"""What Prodigy's db-out writes: a record for each question that someone answered."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field

from dialoglue.data.assistants.export import AnnotatedText, Annotation, Export, Part, add_agreed, text_of
from dialoglue.data.formats.columns import Columns
from dialoglue.data.row import Located, Row
from dialoglue.types import Record

_ANSWERS = ("accept", "reject", "ignore")
_OWN_KEYS = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id", "accept", "options"}
_ONE_SPAN_AT_A_TIME = ("ner", "spans")


class _Span(Part):
    start: int
    end: int
    label: str
    text: str | None = None
    answer: str = "accept"
    """Each span has its own once answers of yes and no have been merged."""


class _Option(Part):
    id: int | str
    text: str | None = None


class _Answer(Part):
    answer: Literal["accept", "reject", "ignore"]
    label: str | None = None
    accept: list[int | str] | None = None
    cats: dict[str, float] | None = None
    options: Sequence[_Option] = ()
    spans: list[_Span] | None = None
    relations: Sequence[object] = ()
    input_hash: str | None = Field(None, alias="_input_hash")
    view: str | None = Field(None, alias="_view_id")
    annotator: str | None = Field(None, alias="_annotator_id")
    session: str | None = Field(None, alias="_session_id")


def fits(sample: Sequence[Record]) -> bool:
    return any(
        record.get("answer") in _ANSWERS and not _OWN_KEYS.isdisjoint(record) and "choices" not in record
        for record in sample
    )


def read(file_name: object, records: Iterable[Located], columns: Columns) -> list[Row]:
    export = Export(file_name, "Prodigy export")
    texts: dict[object, tuple[AnnotatedText, dict[str | None, list[_Answer]]]] = {}
    for where, record in records:
        answer = export.checked(_Answer, record, where)
        one, annotator = text_of(where, record, columns), answer.annotator or answer.session
        key = one.text if answer.input_hash or annotator else len(texts)
        texts.setdefault(key, (one, {}))[1].setdefault(annotator, []).append(answer)
        export.unused["rejected answers"] += answer.answer == "reject"
        export.unused["ignored answers"] += answer.answer == "ignore"
        export.unused["rejected spans"] += sum(span.answer != "accept" for span in answer.spans or ())
        export.unused["relations"] += len(answer.relations)
    agreed = []
    for one, by_annotator in texts.values():
        annotations = [_annotation(answers) for answers in by_annotator.values()]
        one.annotations = [annotation for annotation in annotations if annotation is not None]
        if not one.annotations:
            export.left_out["whose answer is reject or ignore"].append(one.where)
        elif _is_contested([answer for answers in by_annotator.values() for answer in answers], one.annotations):
            export.left_out["whose label is rejected as often as it is accepted"].append(one.where)
        else:
            agreed.append(one)
    add_agreed(export, agreed, columns.keep)
    return export.finish()


def _annotation(answers: list[_Answer]) -> Annotation | None:
    """Sum up one person's answers. Those of yes add up, and a later choice or marking replaces an earlier one."""
    accepted = [answer for answer in answers if answer.answer == "accept"]
    annotation = Annotation()
    for answer in accepted:
        if answer.accept is not None:
            names = {option.id: option.text for option in answer.options if isinstance(option.id, int)}
            annotation.labels = [names.get(chosen) or str(chosen) for chosen in answer.accept]  # type: ignore[arg-type]
        elif answer.cats is not None:
            annotation.labels = [name for name, share in answer.cats.items() if share >= 0.5]
        elif answer.label is not None:
            annotation.labels = [*(annotation.labels or ()), answer.label]
        if answer.spans is not None or (answer.view or "").endswith("_manual"):
            kept = [span for span in answer.spans or () if span.answer == "accept"]
            spans = [{"slot": span.label, "start": span.start, "end": span.end, "text": span.text} for span in kept]
            annotation.spans = [*(annotation.spans or ()), *spans] if answer.view in _ONE_SPAN_AT_A_TIME else spans
    return annotation if accepted else None


def _is_contested(answers: list[_Answer], annotations: list[Annotation]) -> bool:
    """Tell whether no label of the text has more answers of yes than of no."""
    labels = [label for annotation in annotations for label in annotation.labels or ()]
    refused = [answer.label for answer in answers if answer.answer == "reject"]
    return bool(labels) and all(labels.count(label) <= refused.count(label) for label in labels)
