"""The suspects as a table to work through in a spreadsheet, or as a page. In both, users' text stays text."""

from collections.abc import Sequence
from pathlib import Path

from dialoglue.data.table_writing import LONGEST_CELL, write_records, write_workbook
from dialoglue.registry.destinations import check_file
from dialoglue.registry.tasks import Task
from dialoglue.report.page import PAGE_FORMATS, audit_page
from dialoglue.runs.audit_result import Audit, Suspect
from dialoglue.support import processes
from dialoglue.support.errors import counted
from dialoglue.support.escapes import without_controls
from dialoglue.support.notices import warn
from dialoglue.support.outputs import format_of, write_output, writing
from dialoglue.types import Record

_FORMATS = (".csv", ".tsv", ".xlsx", *PAGE_FORMATS)
_WIDTHS = {
    "id": 14,
    "text": 60,
    "label": 28,
    "suggested": 28,
    "score": 8,
    "where": 36,
    "reasons": 36,
    "context": 20,
    "nearest": 90,
}


def check_destination(path: Path, task: Task) -> None:
    format_of(path, _FORMATS)
    check_file(path, "audit", tasks=[task])


def is_page(path: Path) -> bool:
    return format_of(path, _FORMATS) in PAGE_FORMATS


@processes.main_only
def write_page(audit: Audit, path: Path) -> None:
    write_output(path, audit_page(audit), "audit")


@processes.main_only
def write_table(suspects: Sequence[Suspect], path: Path) -> None:
    rows, form = list(map(_cells, suspects)), format_of(path, _FORMATS)
    too_long = [(row, key) for row in rows for key in row if len(str(row[key])) >= LONGEST_CELL]
    for row, key in too_long:
        row[key] = row[key][: LONGEST_CELL - 1]
    if too_long:
        cut = counted(len(too_long), "cell")
        warn(f"{path}: {cut} cut to {LONGEST_CELL:,} characters, the most that Excel takes.")
    with writing(path, "audit") as draft:
        if form == ".xlsx":
            write_workbook(rows, draft, list(_WIDTHS), "Suspects", list(_WIDTHS.values()))
        else:
            write_records(rows, draft, form, list(_WIDTHS))


def _cells(suspect: Suspect) -> Record:
    values = dict(suspect) | {
        "reasons": "; ".join(suspect.reasons),
        "context": " | ".join(suspect.context),
        "nearest": " | ".join(f"{row.text} [{row.label}]" for row in suspect.nearest),
    }
    return {
        key: values[key] if key == "score" else without_controls(values[key].replace("\r\n", "\n")) for key in _WIDTHS
    }
