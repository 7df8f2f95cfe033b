"""The report as one HTML file that needs no network."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.resources import files
from itertools import zip_longest

from dialoglue.kinds import KINDS, Kind, kind_of
from dialoglue.kinds.explanation import Fault, Line, Piece
from dialoglue.report.audits import Audit
from dialoglue.report.curves import coverage_charts, training_charts
from dialoglue.report.overview import overview_of
from dialoglue.report.systems import System, systems_of
from dialoglue.report.wording import title_of
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.comparability import Group
from dialoglue.runs.folder import ANALYSIS_FILE, RunFolder
from dialoglue.runs.result import RunResult
from dialoglue.scoring.analysis import Analysis, Error
from dialoglue.support.files import plain_value
from dialoglue.support.notices import warn
from dialoglue.types import Record

_OF_LABELS = ("labels", "slots")
"""The score's tables that stand among those of the analysis."""


def details_of(system: System, reword: Callable[[str], str]) -> Record:
    """`reword` puts a warning in the reader's terms."""
    return {
        "coverage": [asdict(chart) for chart in coverage_charts(system)],
        "training": [asdict(chart) for chart in training_charts(system)],
        "runs": [_run(run, reword) for run in system.runs],
    }


def _run(run: RunResult, reword: Callable[[str], str]) -> Record:
    return {
        **run.model_dump(include={"seed", "metrics", "interval", "floor", "folds", "dir", "limit", "signature"}),
        "registered": run.registered,
        "options": run.recipe.options,
        "warnings": list(map(reword, run.warnings)),
        "tables": [
            {"name": name, "title": title_of(name), "columns": {key: title_of(key) for key in rows[0]}, "rows": rows}
            for name, rows in run.tables.items()
            if rows and name not in _OF_LABELS
        ],
        "analysis": _readable_analysis(run),
    }


def _readable_analysis(run: RunResult) -> Record | None:
    if (analysis := RunFolder(run.folder).analysis()) is None:
        return None
    try:
        return _analysis(run, analysis)
    except (LookupError, TypeError, ValueError, AttributeError):  # The rows in it are only checked by being used.
        warn(f"{run.folder / ANALYSIS_FILE} is damaged: it has a malformed row. That run's errors are left out.")
        return None


def _analysis(run: RunResult, analysis: Analysis) -> Record:
    kind = KINDS.get(run.kind or "") or kind_of(analysis.errors[0].gold if analysis.errors else {"label": ""})
    slots = [{"label": row["slot"], **row} for row in run.tables.get("slots", ())]
    stored = analysis.model_dump(exclude={"errors"})
    by_part = {"intent": stored["intents"], "slot": slots} | {kind.label_noun: stored["labels"]}
    return {
        "unit": kind.unit_name if kind.is_sequential else "row",
        "parts": [{"part": part, "rows": rows} for part, rows in by_part.items() if rows],
        **{key: stored[key] for key in ("confusions", "scored_count", "error_count")},
        "errors": [_error(kind, error) for error in analysis.errors],
    }


def _error(kind: Kind, error: Error) -> Record:
    """Each turn of a dialogue has only the faults that begin in it."""
    turns, labels, known = [], set[str](), set[Fault]()
    for row in (error, *error.later):
        found = kind.explain(row.gold, row.predicted, row.wrong)
        before = (zip_longest(kind.speakers, texts, fillvalue="") for texts in row.before)
        turn = {
            "turn": row.gold.get("turn"),
            "before": [Line(*line) for lines in before for line in lines if line[1]],
            "said": found.said,
            "given": found.given,
            "faults": _compact([fault for fault in found.faults if fault not in known]),
            "sides": list(map(_compact, found.sides)),
            "groups": [":".join(group) for group in found.groups],
            "confidence": row.confidence,
            "is_absent": row.predicted is None,
        }
        turns.append(turn)
        known.update(found.faults)
        labels.update(filter(None, (fault.lacks for fault in found.faults)) if row.wrong is None else row.wrong)
    name = error.gold.get("dialogue", error.gold["id"]) if kind.is_sequential else error.gold["id"]
    return {"id": name, "place": error.place, "labels": sorted(labels), "turns": turns}


def _compact(entries: Sequence[Fault] | Sequence[Piece]) -> list[Record]:
    return [{key: value for key, value in entry._asdict().items() if value not in (None, False)} for entry in entries]


PAGE_FORMATS = (".html", ".htm")
_SCRIPTS = ("elements", "table", "chart", "leaderboard", "studies", "errors", "model", "compare", "audit", "router")


def page_of(
    groups: Sequence[Group], board: Leaderboard, audits: Sequence[Audit] = (), reword: Callable[[str], str] = str
) -> str:
    """Give the page, which the browser draws from its data. `reword` puts a warning in the reader's terms."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    systems = systems_of(groups, board)
    blocks = {system.id: _packed(details_of(system, reword)) for system in systems}
    for number, audit in enumerate(audits):
        blocks[f"audit-{number}"] = _packed(audit.to_json() | {"warnings": list(map(reword, audit.warnings))})
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(
        # No text can then end the element that holds it.
        overview=_json(overview_of(systems, board, audits)).replace("<", "\\u003c"),
        blocks=blocks,
        style=_source("page.css"),
        script="\n".join(_source(f"{name}.js") for name in _SCRIPTS),
    )


def audit_page(audit: Audit) -> str:
    return page_of([], Leaderboard(rows=[], suites=[], transfer=[]), [audit])


def _json(value: Record) -> str:
    text = json.dumps(value, separators=(",", ":"), default=plain_value)
    if "NaN" in text or "Infinity" in text:  # A model's options may hold these, which a browser would refuse.
        return json.dumps(json.loads(text, parse_constant=str), separators=(",", ":"))
    return text


def _packed(value: Record) -> str:
    """So that the file stays small, and a system costs nothing until it is opened."""
    return base64.b64encode(gzip.compress(_json(value).encode(), compresslevel=6, mtime=0)).decode()


def _source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
