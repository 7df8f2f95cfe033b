"""What annotation leaves in a user's records: verdicts, MASSIVE's markup, and spans in other forms."""

import re
from collections.abc import Collection, Iterable, Mapping

from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.marks import FLAG, VERDICTS, parse_flags
from dialoglue.data.formats.offsets import convert_offsets
from dialoglue.data.formats.slot_cells import TAGS, parse_slots, slot_fields
from dialoglue.data.formats.span_forms import as_spans
from dialoglue.data.formats.text_shapes import WORD_TAG, join_words, parse_text_lists
from dialoglue.data.row import NO_LABEL, Fault, Row, card_to_keep, fields_in, one_of_each, plain_name
from dialoglue.kinds.replies import structure_in
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import warn
from dialoglue.types import Record

_NO_NAME = ("", "_1", "_", "none", "unlabeled", "unlabelled", "unknown")
_SPREADSHEET_ERROR = re.compile(
    r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!"
    r"|NV|BEZUG!|WERT!|ZAHL!|N/D|VALEUR!|NOM\?|¡?VALOR!|¡REF!|¿NOMBRE\?|NOME\?|RIF!|VALORE!)|Err:5\d\d"
)
"""Those of Excel in some of its languages, and of LibreOffice."""
_FORMULA = re.compile(r"=\$?[A-Z]{1,3}\$?\d+|(?P<call>=[A-Z.]+\(.*\))")
_CELL_SIGNS = ("#", "Err:", "=")
"""How those error values and formulas begin."""
_MASSIVE_SPAN = re.compile(r"\[\s*([^\[\]:]+?)\s*:\s*([^\[\]]+?)\s*\]")


def parse_cells(file_name: object, rows: list[Row], names: Mapping[str, object], columns: Columns) -> list[Row]:
    """Turn the rows of a user's table into our records. `names` has the name of each field's column."""
    if WORD_TAG in names:
        rows = join_words(rows)
    keeps = "structures" in columns.keep
    rows = parse_text_lists(file_name, rows, str(names.get("text")), has_tags=TAGS in names, keeps=keeps)
    return parse_annotations(file_name, rows, columns.keep) if columns.labelled else rows


def parse_annotations(file_name: object, rows: Iterable[Row], keep: Collection[Fault]) -> list[Row]:
    """Turn one file's rows into our records."""
    kept = list(rows)
    fields = fields_in(kept)
    if "verdict" in fields:
        kept = _accepted(file_name, kept)
    labelled = one_of_each(kept, "label")
    if "label_text" in fields or any(row.record.get("label") == NO_LABEL for row in labelled):
        kept = _with_labels(file_name, kept)
        labelled = one_of_each(kept, "label")
    if held := slot_fields(fields):
        parse_slots(kept, held)
        fields.add("spans")
    if any(_spans_in(row.record.get("label")) for row in labelled):
        _move_spans(kept)
        fields, labelled = fields_in(kept), one_of_each(kept, "label")
    for row in kept if "annot_utt" in fields else ():
        if "annot_utt" in row.record:
            marked, text = str(row.record.pop("annot_utt")), row.record.get("text")
            row.record.update(_read_massive(row.where, marked, None if text == marked else text))
    if any(field.startswith(FLAG) for field in fields):
        parse_flags(file_name, kept)
    if fields & {"spans", "annot_utt"}:
        convert_offsets(file_name, kept, trusts="offsets" in keep)
    _refuse_error_labels(labelled)
    if "formulas" not in keep:
        _refuse_formulas(kept, labelled)
    return kept


def _accepted(file_name: object, rows: list[Row]) -> list[Row]:
    kept: list[Row] = []
    others: list[Row] = []
    for row in rows:
        verdict = row.record.pop("verdict", None)
        (kept if verdict is None or VERDICTS.get(plain_name(verdict), True) else others).append(row)
    if others:
        warn(
            f"{file_name}: left out {counted(len(others), 'row')} whose `answer` is not accept, "
            f"first {others[0].where}."
        )
    return kept


def _with_labels(file_name: object, rows: list[Row]) -> list[Row]:
    """Put names in place of class numbers, and leave out rows without a label.

    The Hub's convention for a hidden or undecided label is -1.
    """
    kept: list[Row] = []
    others: list[Row] = []
    for row in rows:
        record = row.record
        is_bare = record.get("label") == NO_LABEL
        if "label_text" in record:
            name = str(record.pop("label_text") or "")
            is_bare |= str(record.get("label")).strip() in ("-1", "-1.0") and plain_name(name) in _NO_NAME
            record["label"] = name
        (others if is_bare else kept).append(row)
    if others:
        warn(f"{file_name}: left out {counted(len(others), 'row')} with -1 for no label, first {others[0].where}.")
    return kept


def _spans_in(label: object) -> list[Record] | None:
    """Read a label as spans. A table's cell has them as JSON or as Python writes them, and is empty for none."""
    if isinstance(label, str) and label.lstrip().startswith(("[", "{")):
        label = structure_in(label)
    return [] if label == "" else as_spans(label)


def _move_spans(rows: list[Row]) -> None:
    for row in rows:
        if not row.record.get("spans") and (spans := _spans_in(row.record.get("label"))) is not None:
            row.record["spans"] = spans
            del row.record["label"]


def _read_massive(where: str, marked: str, given: object) -> Record:
    """Read markup such as `wake me at [time : six]`.

    It is spaced differently from the utterance in scripts that need no spaces.
    """
    text = given if isinstance(given, str) else _MASSIVE_SPAN.sub(r"\2", marked)
    places = [place for place, character in enumerate(text) if not character.isspace()]
    letters, spans, read = "", [], 0
    for match in _MASSIVE_SPAN.finditer(marked):
        letters += "".join(marked[read : match.start()].split())
        start, letters, read = len(letters), letters + "".join(match[2].split()), match.end()
        spans.append((match[1], start, len(letters) - 1))
    letters += "".join(marked[read:].split())
    if len(letters) != len(places) or letters.lower() != "".join(text.split()).lower():
        if not marked.strip():
            raise InputError(f"{where}: annot_utt is empty. A row without slots repeats its text there.")
        warn(f"{where}: the words of annot_utt differ from the text {text!r:.60}, and are used in place of that text.")
        return _read_massive(where, marked, None)
    found = [{"slot": slot, "start": places[a], "end": places[b] + 1} for slot, a, b in spans if a <= b]
    return {"text": text, "spans": found}


def _refuse_error_labels(rows: list[Row]) -> None:
    """Refuse a label such as #N/A. A sheet that is saved as text keeps its error values."""
    for row in rows:
        if isinstance(label := row.record.get("label"), str) and _SPREADSHEET_ERROR.fullmatch(label.strip()):
            raise InputError(
                f"{row.where}: the label {label.strip()} is a spreadsheet's error value. Correct the cell."
            )


def _refuse_formulas(rows: list[Row], labelled: list[Row]) -> None:
    """Refuse cells that stand for a value which is lost. Someone may well send a formula, so a few texts can be one.

    `labelled` has a row with each label.
    """
    suspects = rows
    if not any(_FORMULA.fullmatch(str(row.record.get("label")).strip()) for row in labelled):
        suspects = [row for row in rows if str(row.record.get("text")).lstrip().startswith(_CELL_SIGNS)]
    faults: list[str] = []
    sent: list[str] = []
    for row in suspects:
        text, label = str(row.record.get("text")).strip(), str(row.record.get("label")).strip()
        if _FORMULA.fullmatch(label):
            faults.append(f"{row.where}: the label {label!r:.60} is a spreadsheet's formula, without its result")
        elif _SPREADSHEET_ERROR.fullmatch(text):
            faults.append(f"{row.where}: the text {text} is a spreadsheet's error value")
        elif formula := _FORMULA.fullmatch(text):
            fault = f"{row.where}: the text {text!r:.60} is a spreadsheet's formula, without its result"
            (sent if formula["call"] else faults).append(fault)
    if 2 * len(sent) > len(rows):
        faults += sent
    if faults:
        raise InputError(
            f"{faults[0]} (in {counted(len(faults), 'row')} of the file). Correct the cell; if it is meant as it is "
            f"written, {card_to_keep('formulas')}."
        )
