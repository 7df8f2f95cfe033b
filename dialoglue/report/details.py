"""What the page shows of one system once it is opened: its runs' tables, curves and errors."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import zip_longest

from dialoglue.kinds import KINDS, Kind, kind_of
from dialoglue.kinds.base import Dialogues, unit_name
from dialoglue.kinds.explanation import Line, explain
from dialoglue.kinds.faults import Fault, Piece
from dialoglue.report.curves import coverage_charts, training_charts
from dialoglue.report.paths import ShortPaths, without_folders
from dialoglue.report.systems import System
from dialoglue.report.wording import title_of
from dialoglue.runs.folder import ANALYSIS_FILE, RunFolder
from dialoglue.runs.result import RunResult
from dialoglue.scoring.analysis import Analysis, Error, Turn
from dialoglue.support.notices import warn
from dialoglue.types import Record

_OF_LABELS = ("labels", "slots", "tools")
"""The score's tables that stand among those of the analysis."""


def details_of(system: System, reword: Callable[[str], str], paths: ShortPaths) -> Record:
    """Gather a system's curves, tables and errors. `reword` puts a warning in the reader's terms."""
    return {
        "coverage": paths.shortened([asdict(chart) for chart in coverage_charts(system)]),
        "training": paths.shortened([asdict(chart) for chart in training_charts(system)]),
        "runs": [_run(run, reword, paths) for run in system.runs],
    }


def _run(run: RunResult, reword: Callable[[str], str], paths: ShortPaths) -> Record:
    return {
        **run.model_dump(include={"seed", "metrics", "interval", "floor", "folds", "limit"}),
        "is_within_limit": run.limit is not None and run.rows < run.limit and not run.left_out_ids,
        "signature": paths.shortened(str(run.signature)),
        "options": paths.shortened(run.recipe.options),
        "warnings": [without_folders(paths.shortened(reword(warning))) for warning in run.warnings],
        "tables": [_table(run, name, rows) for name, rows in run.tables.items() if rows and name not in _OF_LABELS],
        "analysis": _readable_analysis(run),
    }


def _table(run: RunResult, name: str, rows: Sequence[Record]) -> Record:
    """Describe one of a score's tables. Each of the two with thresholds says what its own are on."""
    columns = {key: title_of(key) for key in rows[0] if key != "rejected_by"}
    if name == "coverage":
        columns["threshold"] = "Confidence at least"
    if name == "rejection":
        columns["threshold"] = f"Rejected if {rows[0].get('rejected_by', 'confidence')} is below"
        if (threshold := run.training.get("out_of_scope_threshold")) is not None:
            in_use = rows[0] | {key: run.metrics.get(key) for key in columns} | {"threshold": threshold, "in_use": True}
            rows = sorted([*rows, in_use], key=lambda row: row["threshold"])
    counts = [key for key in columns if all(isinstance(row[key], int) for row in rows)]
    return {"name": name, "title": title_of(name), "columns": columns, "counts": counts, "rows": rows}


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
    errors = [_error(kind, error) for error in analysis.errors]
    return {
        "unit": unit_name(kind),
        "parts": [{"part": part, "rows": rows} for part, rows in by_part.items() if rows],
        **{key: stored[key] for key in ("scored_count", "error_count", "has_every_turn")},
        "confusions": _confusions(analysis, errors),
        "errors": errors,
    }


def _confusions(analysis: Analysis, errors: Sequence[Record]) -> list[Record]:
    """List every confused pair that a run has counted or has an error for. Either list may be cut short."""
    faults = (fault for error in errors for turn in error["turns"] for fault in turn["faults"])
    pairs = Counter({(pair.gold, pair.predicted): pair.rows for pair in analysis.confusions})
    pairs |= Counter((fault["lacks"], fault["adds"]) for fault in faults if fault.get("is_confusion"))
    return [{"gold": gold, "predicted": predicted, "rows": rows} for (gold, predicted), rows in pairs.most_common()]


def _error(kind: Kind, error: Error) -> Record:
    """Describe a wrong row, or a dialogue with all its turns. Each turn has only the faults that begin in it."""
    turns: list[Record] = []
    labels, known = set[str](), set[Fault]()
    for row in (error, *error.later):
        found = explain(kind, row.gold, row.predicted, row.wrong)
        turn = {
            "turn": row.gold.get("turn"),
            "said": found.said,
            "given": found.given,
            "faults": _compact([fault for fault in found.faults if fault not in known]),
            "sides": list(map(_compact, found.sides)),
            "groups": [":".join(group) for group in found.groups],
            "confidence": row.confidence,
            "is_absent": row.predicted is None,
            "outcome": "new" if turns else "first",
        }
        turns.append(turn)
        known.update(found.faults)
        labels.update(filter(None, (fault.lacks for fault in found.faults)) if row.wrong is None else row.wrong)
    if kind.dialogues:
        turns = sorted([*turns, *map(_other_turn, error.other_turns)], key=lambda turn: turn["turn"])
    name = error.gold.get("dialogue", error.gold["id"]) if kind.dialogues else error.gold["id"]
    return {"id": name, "place": error.place, "labels": sorted(labels), "turns": turns}


def _other_turn(turn: Turn) -> Record:
    """Describe a turn in which no fault begins. One that is still wrong counts against its line of the turns' table."""
    said = zip_longest(Dialogues.speakers, turn.utterances, fillvalue="")
    return {
        "turn": turn.turn,
        "said": [Line(*line) for line in said if line[1]],
        "given": [],
        "faults": [],
        "sides": [],
        "groups": [f"turn:{turn.turn}"] if turn.is_right is False else [],
        "outcome": {True: "right", False: "carried", None: "unknown"}[turn.is_right],
    }


def _compact(entries: Sequence[Fault] | Sequence[Piece]) -> list[Record]:
    return [{key: value for key, value in entry._asdict().items() if value not in (None, False)} for entry in entries]
