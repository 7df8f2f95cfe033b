"""The report as one HTML file that needs no network.

Its overview has the leaderboard and all that is made of several systems. Each system's details are packed apart.
"""

import base64
import gzip
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

from dialoglue.report.audits import Audit
from dialoglue.report.chance import pair_tests
from dialoglue.report.curves import COLOURS, few_shot_charts, transfer_charts
from dialoglue.report.details import details_of
from dialoglue.report.discoveries import Discovery
from dialoglue.report.paths import ShortPaths, audit_without_folders, without_folders
from dialoglue.report.systems import StoredSweep, System, best_of_each_contest, sweeps_among, systems_of
from dialoglue.report.tables import TransferTable, transfer_tables
from dialoglue.report.wording import THRESHOLD_TABLES, episodes_source, meaning_of, setting_name, title_of
from dialoglue.results.leaderboard import Leaderboard
from dialoglue.runs.comparability import NOTES, Group, grouped, notes_of, scoring_of
from dialoglue.runs.summary import Mean, SuiteAverage
from dialoglue.scoring.gates import LOWER_IS_BETTER
from dialoglue.support.files import digest
from dialoglue.support.pages import json_for_browsers, render_page
from dialoglue.types import Record

PAGE_FORMATS = (".html", ".htm")
_SCRIPTS = (
    "parts.js", "search.js", "table.js", "chart.js", "leaderboard.js", "studies.js", "errors.js", "model.js",
    "compare.js", "audit.js", "discovery.js", "router.js",
)  # fmt: skip


def page_of(
    groups: Sequence[Group],
    board: Leaderboard,
    audits: Sequence[Audit] = (),
    discoveries: Sequence[Discovery] = (),
    reword: Callable[[str], str] = str,
) -> str:
    """Give the page, which the browser draws from its data. `reword` puts a warning in the reader's terms."""
    systems, paths = systems_of(groups, board), ShortPaths(run for group in groups for run in group)
    blocks = {system.id: _packed(details_of(system, reword, paths)) for system in systems}
    for number, audit in enumerate(audits):
        blocks[f"audit-{number}"] = _packed(audit_without_folders(audit, list(map(reword, audit.warnings))))
    for number, found in enumerate(discoveries):
        blocks[f"discovery-{number}"] = _packed(_discovery(found, reword))
    overview = paths.shortened(overview_of(systems, board, audits, discoveries))
    return render_page(__package__, _SCRIPTS, overview=overview, blocks=blocks)


def audit_page(audit: Audit) -> str:
    return page_of([], Leaderboard(rows=[], suites=[], transfer=[]), [audit])


def discovery_page(found: Discovery) -> str:
    return page_of([], Leaderboard(rows=[], suites=[], transfer=[]), discoveries=[found])


def _discovery(found: Discovery, reword: Callable[[str], str]) -> Record:
    """Give a discovery with counts in place of its lists of ids, and without the folders of its author's machine."""
    return found.model_dump(exclude={"encoder", "groups", "picked", "strays"}) | {
        "groups": [dict(group) | {"rows": len(group.rows)} for group in found.groups],
        "strays": len(found.strays),
        "warnings": [without_folders(reword(warning)) for warning in found.warnings],
    }


def _packed(value: Record) -> str:
    """Compress a block of data, so that the file stays small and a system costs nothing until it is opened."""
    return base64.b64encode(gzip.compress(json_for_browsers(value).encode(), compresslevel=6, mtime=0)).decode()


def overview_of(
    systems: Sequence[System], board: Leaderboard, audits: Sequence[Audit], discoveries: Sequence[Discovery]
) -> Record:
    """Gather what the page needs at once."""
    sweeps = list(sweeps_among(systems))
    trials = {system for sweep in sweeps for system in sweep.stepping_stones}
    leaders = best_of_each_contest(system for system in systems if system not in trials)
    metrics = dict.fromkeys(name for system in systems for run in system.runs for name in run.metrics)
    return {
        "colours": COLOURS,
        "metrics": {
            name: {"title": title_of(name), "meaning": meaning_of(name), "lower_is_better": name in LOWER_IS_BETTER}
            for name in metrics
        },
        "notes": NOTES,
        "captions": THRESHOLD_TABLES,
        "tasks": list(map(_task, grouped(systems, lambda system: system.row.task).values())),
        "systems": [_system(one, leaders.get(one), is_trial=one in trials) for one in systems],
        "tests": pair_tests(systems, leaders),
        "suites": [_suite(suite, systems) for suite in board.suites],
        "curves": [asdict(chart) for chart in few_shot_charts(systems)],
        "transfer": [_transfer(table, systems) for table in transfer_tables(board.rows, board.transfer)],
        "sweeps": list(map(_sweep, sweeps)),
        "diagnostics": list(_diagnostics(systems)),
        "audits": [{"task": audit.task, "model": audit.model, "split": audit.split} for audit in audits],
        "discoveries": [{"task": found.task, "log": found.log, "groups": len(found.groups)} for found in discoveries],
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
        "gain_interval": row.gain_interval,
        "ignores_source": row.source_used is False,
        "episodes_source": system.first.episodes and episodes_source(system.first.episodes),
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
    by_row = {id(system.row): system for system in systems}

    def cell(mean: Mean) -> Record:
        """Describe one target's score, or the mean of some in the same budget."""
        system = by_row.get(id(mean))
        return mean.model_dump(include={"mean", "std", "target_only", "floor"}) | {
            "system": system and system.id,
            "gain_interval": mean.gain_interval,
            "ignores_source": not mean.source_used,
        }

    rows = {name: [mean and cell(mean) for mean in row] for name, row in table.rows.items()}
    return {
        "task": next(mean.task for means in table.rows.values() for mean in means if mean),
        "title": table.title,
        "budgets": table.budgets,
        "rows": [{"target": name, "cells": cells} for name, cells in rows.items()],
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
