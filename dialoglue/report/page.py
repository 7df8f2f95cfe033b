"""The report as one HTML file that needs no network.

Its overview has the leaderboard and all that is made of several systems. Each system's details are packed apart.
"""

import base64
import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from importlib.resources import files
from itertools import zip_longest
from statistics import fmean

from dialoglue.kinds import KINDS, Kind, kind_of
from dialoglue.kinds.base import unit_name
from dialoglue.kinds.explanation import Fault, Line, Piece, explain
from dialoglue.report.audits import Audit
from dialoglue.report.curves import COLOURS, coverage_charts, few_shot_charts, training_charts, transfer_charts
from dialoglue.report.systems import StoredSweep, System, best_of_each_contest, sweeps_among, systems_of
from dialoglue.report.tables import TransferTable, transfer_tables
from dialoglue.report.wording import THRESHOLD_TABLES, meaning_of, setting_name, title_of
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.comparability import NOTES, Group, grouped, notes_of, scoring_of
from dialoglue.runs.folder import ANALYSIS_FILE, RunFolder
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import Mean, SuiteAverage
from dialoglue.scoring.analysis import Analysis, Error
from dialoglue.scoring.gates import LOWER_IS_BETTER
from dialoglue.support.files import digest, plain_value
from dialoglue.support.notices import warn
from dialoglue.support.version import VERSION
from dialoglue.types import Record

PAGE_FORMATS = (".html", ".htm")


_SCRIPTS = ("elements", "table", "chart", "leaderboard", "studies", "errors", "model", "compare", "audit", "router")


_OF_LABELS = ("labels", "slots")
"""The score's tables that stand among those of the analysis."""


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
    """Compress a block of data, so that the file stays small and a system costs nothing until it is opened."""
    return base64.b64encode(gzip.compress(_json(value).encode(), compresslevel=6, mtime=0)).decode()


def _source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def details_of(system: System, reword: Callable[[str], str]) -> Record:
    """Gather a system's curves, tables and errors. `reword` puts a warning in the reader's terms."""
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
        "unit": unit_name(kind),
        "parts": [{"part": part, "rows": rows} for part, rows in by_part.items() if rows],
        **{key: stored[key] for key in ("confusions", "scored_count", "error_count")},
        "errors": [_error(kind, error) for error in analysis.errors],
    }


def _error(kind: Kind, error: Error) -> Record:
    """Describe a wrong row or dialogue. Each turn has only the faults that begin in it."""
    turns, labels, known = [], set[str](), set[Fault]()
    speakers = kind.dialogues.speakers if kind.dialogues else ()
    for row in (error, *error.later):
        found = explain(kind, row.gold, row.predicted, row.wrong)
        before = (zip_longest(speakers, texts, fillvalue="") for texts in row.before)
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
    name = error.gold.get("dialogue", error.gold["id"]) if kind.dialogues else error.gold["id"]
    return {"id": name, "place": error.place, "labels": sorted(labels), "turns": turns}


def _compact(entries: Sequence[Fault] | Sequence[Piece]) -> list[Record]:
    return [{key: value for key, value in entry._asdict().items() if value not in (None, False)} for entry in entries]


def overview_of(systems: Sequence[System], board: Leaderboard, audits: Sequence[Audit]) -> Record:
    """Gather what the page needs at once."""
    sweeps = list(sweeps_among(systems))
    trials = {system for sweep in sweeps for system in sweep.stepping_stones}
    leaders = best_of_each_contest(system for system in systems if system not in trials)
    metrics = dict.fromkeys(name for system in systems for run in system.runs for name in run.metrics)
    return {
        "version": VERSION,
        "colours": COLOURS,
        "metrics": {
            name: {"title": title_of(name), "meaning": meaning_of(name), "lower_is_better": name in LOWER_IS_BETTER}
            for name in metrics
        },
        "notes": NOTES,
        "captions": THRESHOLD_TABLES,
        "tasks": list(map(_task, grouped(systems, lambda system: system.row.task).values())),
        "systems": [_system(system, leaders.get(system), is_trial=system in trials) for system in systems],
        "suites": [_suite(suite, systems) for suite in board.suites],
        "curves": [asdict(chart) for chart in few_shot_charts(systems)],
        "transfer": [_transfer(table, systems) for table in transfer_tables(board.rows, board.transfer)],
        "sweeps": list(map(_sweep, sweeps)),
        "diagnostics": list(_diagnostics(systems)),
        "audits": [{"task": audit.task, "model": audit.model, "split": audit.split} for audit in audits],
    }


def _task(systems: Sequence[System]) -> Record:
    lowest = min(system.interval[0] for system in systems)
    return {"name": systems[0].row.task, "ticks": list(range(-100, 101, 50) if lowest < 0 else range(0, 101, 25))}


def _system(system: System, leader: System | None, *, is_trial: bool) -> Record:
    row = system.row
    return {
        **row.model_dump(include={"task", "split", "model", "notes", "mean", "std", "seconds", "target_only"}),
        "id": system.id,
        "setting": system.setting,
        "target": row.setting.target,
        "metric": row.main_metric,
        "interval": system.interval,
        "training_rows": system.training_rows,
        "contest": system.contest[:10],
        "leader": leader and leader.id,
        "is_trial": is_trial,
        "repeat": system.repeat,
        "runs": [
            {"seed": run.seed, "score": run.value, "rows": run.rows, "data": run.data["scored"].sha256[:16]}
            for run in system.runs
        ],
    }


def _suite(suite: SuiteAverage, systems: Sequence[System]) -> Record:
    """Describe a suite's average, with its contest. Two averages compare if their scores do on every task."""
    setting = setting_name(suite.setting)
    contests = {
        one.contest
        for one in systems
        if (one.row.model, one.row.split, one.setting) == (suite.model, suite.split, setting)
        and one.row.task in suite.tasks
        and set(notes_of(one.runs)) <= set(suite.notes)
    }
    return suite.to_json() | {"setting": setting, "contest": digest([suite.suite, sorted(contests)])[:10]}


def _transfer(table: TransferTable, systems: Sequence[System]) -> Record:
    ids = {id(system.row): system.id for system in systems}

    def cell(mean: Mean) -> Record:
        return mean.model_dump(include={"mean", "std", "target_only", "floor"}) | {"system": ids.get(id(mean))}

    return {
        "task": next(mean.task for means in table.rows.values() for mean in means if mean),
        "title": table.title,
        "budgets": table.budgets,
        "rows": [{"target": name, "cells": [mean and cell(mean) for mean in row]} for name, row in table.rows.items()],
        "charts": [asdict(chart) for chart in transfer_charts(table, systems)],
    }


def _sweep(sweep: StoredSweep) -> Record:
    return {
        "task": sweep.trials[0].system.row.task,
        "fold": sweep.fold,
        "trials": [
            trial._asdict() | {"system": trial.system.id, "tested": trial.tested and trial.tested.id}
            for trial in sweep.trials
        ],
    }


def _diagnostics(systems: Sequence[System]) -> Iterator[Record]:
    """Tabulate categories by models, for each set of rows that has any."""
    diagnosed = (system for system in systems if system.first.tables.get("categories"))
    for members in grouped(diagnosed, lambda system: scoring_of(system.first)).values():
        columns = [[run.tables["categories"] for run in system.runs] for system in members]
        yield {
            "task": members[0].row.task,
            "systems": [system.id for system in members],
            "rows": [
                entry | {"scores": [fmean(table[place]["matthews"] for table in tables) for tables in columns]}
                for place, entry in enumerate(columns[0][0])
            ],
        }
