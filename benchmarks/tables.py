"""Regenerate the tables in the docs from benchmarks/results/."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.stored import RESULTS, result_files
from dialoglue.examples import Record
from dialoglue.files import read_json

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_RECIPES = (
    "majority",
    "tfidf",
    "probe",
    "bert",
    "bert-pre",
    "bert-multi",
    "bert-pre-multi",
    "bert-example",
    "fast",
    "strong",
)
_SETTINGS = ("few5", "few", "full")
_MOST_OTHER_WORK = 0.1
"""In cores. The time of a run that shared the machine with more is only an upper bound."""


def _groups() -> dict[tuple[str, str, str], list[Record]]:
    groups = defaultdict(list)
    for result in map(read_json, result_files()):
        groups[result["task"], result["setting"]["name"], result["model"]].append(result)
    return groups


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _spread(values: Sequence[float]) -> str:
    return f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def _metric(results: Sequence[Record], name: str) -> str:
    return _spread([result["metrics"][name] for result in results]) if name in results[0]["metrics"] else ""


def _time(results: Sequence[Record]) -> str:
    measured = [result["measured"] for result in results]
    alone = [run["wall_seconds"] for run in measured if run.get("other_cores_busy", 0) <= _MOST_OTHER_WORK]
    seconds = fmean(alone) if alone else max(run["wall_seconds"] for run in measured)
    return ("" if alone else "≤ ") + (f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min")


def _scores(tasks: Sequence[str], metrics: Sequence[str]) -> str:
    groups = _groups()
    rows = [
        [
            *(f"`{name}`" for name in (task, setting, " --set ".join([recipe, *results[0].get("changes", ())]))),
            str(len(results)),
            *(_metric(results, name) for name in metrics),
            _time(results),
            f"{max(result['measured']['peak_gb'] for result in results):.1f} GB",
        ]
        for task in tasks
        for setting in _SETTINGS
        for recipe in _RECIPES
        if (results := groups.get((task, setting, recipe)))
    ]
    return _markdown(["Task", "Setting", "Recipe", "Seeds", *(f"`{name}`" for name in metrics), "Time", "Memory"], rows)


def _headline() -> str:
    groups = _groups()
    metrics = dict.fromkeys(("banking", "hwu", "clinc"), "accuracy") | {"restaurant8k": "f1", "dstc8": "f1"}
    rows = []
    metrics |= {"top": "exact_match"} | dict.fromkeys(("multiwoz-trade", "woz"), "joint_goal_accuracy")
    for task, metric in metrics.items():
        cells = [groups.get((task, setting, "fast")) for setting in ("few", "full")]
        rows.append([f"`{task}`", f"`{metric}`", *(f"{_metric(c, metric)} in {_time(c)}" if c else "" for c in cells)])
    return _markdown(["Task", "Metric", "`few`", "`full`"], rows)


def _speed(name: str) -> str:
    rows = []
    for precision, rates in read_json(RESULTS / f"{name}-speed.json")["examples_a_second"].items():
        ratios = [ours / theirs for ours, theirs in zip(rates["dialoglue"], rates["trainer"], strict=True)]
        rows.append([precision, _spread(rates["dialoglue"]), _spread(rates["trainer"]), _spread(ratios)])
    return _markdown(["Precision of both", "dialoglue", "`Trainer`", "Ratio"], rows)


def _pretraining_effect() -> str:
    rows = [
        [
            f"`{row['task']}`",
            f"`{row['main_metric']}`",
            ", ".join(f"`{key}`" for key in row["set"]),
            _spread(row["scores"]),
        ]
        for row in read_json(RESULTS / "pretraining-effect.json")
    ]
    return _markdown(["Task", "Metric", "`--set`", "Validation score"], rows)


def _large_data() -> str:
    rows = [
        [row["work"], f"{row['rows']:,}", f"{row['wall_seconds']:.1f} s", f"{row['peak_gb']:.2f} GB"]
        for row in sorted(read_json(RESULTS / "large-data.json"), key=lambda row: row["work"])
    ]
    return _markdown(["Work", "Rows", "Time", "Memory"], rows)


_TABLES: dict[str, Callable[[], str]] = {
    "headline": _headline,
    "intents": lambda: _scores(["banking", "hwu", "clinc"], ["accuracy"]),
    "out-of-scope": lambda: _scores(["clinc-oos"], ["in_scope_accuracy", "out_of_scope_recall"]),
    "slots": lambda: _scores(["restaurant8k", "dstc8", "snips"], ["f1", "official_f1", "micro_f1", "accuracy"]),
    "parsing": lambda: _scores(["top"], ["exact_match", "official_exact_match"]),
    "state": lambda: _scores(["woz", "multiwoz-trade"], ["joint_goal_accuracy", "slot_f1"]),
    "large-data": _large_data,
    "speed": lambda: _speed("training"),
    "pretraining-speed": lambda: _speed("pretraining"),
    "pretraining-effect": _pretraining_effect,
}


def regenerated(page: Path) -> str:
    return _TABLE.sub(lambda match: match[1] + _TABLES[match[2]]() + match[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path), encoding="utf-8")
