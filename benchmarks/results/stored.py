"""Results as they are committed: scores, ids and predictions, but none of the data sets' text."""

import gzip
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dialoglue
from benchmarks.machine import describe_origin
from dialoglue.runs.result import RunResult
from dialoglue.splits.setting import PUBLISHED
from dialoglue.support.documents import Result
from dialoglue.support.files import read_json, read_json_lines, write_json
from dialoglue.types import Record
from dialoglue.types.trees import parse_tree

RESULTS = Path(__file__).parent
UNLABELLED_RESULTS = RESULTS / "unlabelled-text"
"""The runs of the study `unlabelled_text`, which only its table shows."""

_PLACEHOLDER = "_"
_ANSWER_KEYS = ("id", "label", "labels", "state", "intents", "requested", "score")


class Measured(Result):
    """What a command cost."""

    wall_seconds: float
    cpu_seconds: float
    other_cores_busy: float
    peak_gb: float
    machine: str
    commit: str


class StoredResult(RunResult):
    measured: Measured


def result_files(folder: Path = RESULTS) -> list[Path]:
    return sorted(folder.glob("*/*.json"))


def store(run_folder: Path, measured: Record, *, folder: Path = RESULTS) -> Path:
    result = RunResult.read(run_folder / "result.json")
    if result.limit:
        raise ValueError("Only scores on a whole split are stored.")
    # In a task whose test labels are hidden, the validation rows stand in for the test set.
    if result.split != "test" and "predicted" not in result.data:
        raise ValueError("Only test scores are stored.")
    # What follows the colon lists rows, and may quote them.
    warnings = [message.partition(":")[0] for message in result.warnings]
    path = folder / result.task / f"{_name(result)}.json"
    result.model_copy(update={"warnings": warnings, "measured": measured}).write(path)
    is_sure = "calibration_error" in result.metrics
    records = [
        _without_text(record) | (_sureness(record) if is_sure else {})
        for _, record in read_json_lines(run_folder / "predictions.jsonl")
    ]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    return path


def store_figures(name: str, figures: Record) -> None:
    """Store a study's figures as results/NAME.json, with the commit and the machine."""
    write_json(RESULTS / f"{name}.json", describe_origin() | figures)


def figures_of(name: str) -> Any:
    return read_json(RESULTS / f"{name}.json")


def setting_of(result: RunResult) -> dialoglue.Setting:
    given = result.setting
    name = given.name if given.name in PUBLISHED else "full"
    return dialoglue.Setting(
        name, given.shots, given.fraction, given.target, given.source, source_without=given.source_without or ()
    )


def rows_of(result: RunResult) -> dialoglue.Setting:
    """Give a setting with the same scored rows, which needs no source from outside the task."""
    setting = setting_of(result)
    return (
        replace(setting, source=None, source_without=())
        if setting.target or not setting.source
        else dialoglue.Setting()
    )


def _name(result: RunResult) -> str:
    changes = [re.sub(r"[^\w.=-]+", "-", change) for change in result.changes]
    parts = [result.model, *changes, str(setting_of(result))]
    if result.task_version > 1:
        parts.append(f"v{result.task_version}")
    return "-".join([*parts, f"seed{result.seed}"])


def _without_text(record: Record) -> Record:
    kept: Record = {key: record[key] for key in _ANSWER_KEYS if key in record}
    if "choices" in record:
        kept["answer"] = record["choices"].index(record["answer"])
    if "spans" in record:
        kept["spans"] = [{key: span[key] for key in ("slot", "start", "end")} for span in record["spans"]]
    if "parse" in record:
        tree = parse_tree(record["parse"])
        if list(tree.words) != record["text"].split():
            raise ValueError(f"{record['id']}: blanking the words would hide that the tree changed them")
        kept["parse"] = str(replace(tree, words=(_PLACEHOLDER,) * len(tree.words)))
    return kept


def _sureness(record: Record) -> Record:
    """Keep a record's confidences, and the label that a rejected prediction would have had."""
    kept = {key: record[key] for key in ("confidence", "label_confidence", "in_scope") if key in record}
    top = record.get("ranking", [])[:1]
    return kept | ({"ranking": top} if top and record.get("label", top[0]["label"]) != top[0]["label"] else {})


def predictions_of(path: Path, rows: Sequence[dialoglue.Example]) -> list[Record]:
    """Read the stored predictions, and put back the words of each tree."""
    texts = {row.id: row.text for row in rows}
    records = [record for _, record in read_json_lines(path.with_suffix(".jsonl.gz"))]
    for record in records:
        if "parse" in record:
            record["parse"] = str(replace(parse_tree(record["parse"]), words=tuple(texts[record["id"]].split())))
    return records
