"""Regenerate the tables in the docs from benchmarks/results/."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

from benchmarks import prompted_tables, shipping_tables
from benchmarks.racing import OURS, ratios, spread
from benchmarks.stored import RESULTS, VALIDATION_RESULTS, StoredResult, result_files, setting_of
from dialoglue.registry.finding import load_tasks
from dialoglue.registry.tasks import Task
from dialoglue.report.wording import source_name
from dialoglue.runs.summary import mean_leaderboard_score, summarise
from dialoglue.support.files import read_json

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "scoring.md")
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
_XSID_PAPER = ("ar", "da", "de", "de-st", "id", "it", "ja", "kk", "nl", "sr", "tr", "zh")
_MOST_OTHER_WORK = 0.1
"""In cores. The time of a run that shared the machine with more is only an upper bound, as is its CPU time."""

_USUAL_MACHINE = "AMD EPYC, 2 cores"
"""A time from any other, or from one that trains in fp32, is marked."""

_FIGURES = {
    "rate": "Examples a second",
    "latency_ms": "One utterance, ms",
    "wall_seconds": "Seconds",
    "accuracy": "Accuracy",
    "peak_gb": "Peak GB",
}


@cache
def _results() -> list[StoredResult]:
    return list(map(StoredResult.read, result_files()))


def _groups(*, multitask: bool = False) -> dict[tuple[str, str, str], list[StoredResult]]:
    groups = defaultdict(list)
    for result in _results():
        if bool(result.multitask) == multitask:
            task, setting = _task_as_run(result) if result.setting.target else result.task, setting_of(result)
            groups[task, str(setting), _recipe([result]) if setting.is_folded else result.model].append(result)
    if mixed := [key for key, runs in groups.items() if len({_recipe([run]) for run in runs}) > 1]:
        raise ValueError(f"These results differ in their options, and have no mean: {mixed}")
    return groups


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _recipe(results: Sequence[StoredResult]) -> str:
    return f"`{' --set '.join([results[0].model, *results[0].changes])}`"


def _metric(results: Sequence[StoredResult], name: str) -> str:
    return spread([result.metrics[name] for result in results]) if name in results[0].metrics else ""


def _time(results: Sequence[StoredResult]) -> str:
    measured = [result.measured for result in results]
    alone = [run.wall_seconds for run in measured if run.other_cores_busy <= _MOST_OTHER_WORK]
    bounds = [min(run.wall_seconds, run.cpu_seconds or run.wall_seconds) for run in measured]
    seconds = fmean(alone or bounds)
    shown = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min"
    is_usual = all(
        one.measured.machine == _USUAL_MACHINE and one.training.get("precision") != "fp32" for one in results
    )
    return ("" if alone else "≤ ") + shown + ("" if is_usual else " †")


def _scores(tasks: Sequence[str], metrics: Sequence[str]) -> str:
    groups = _groups()
    rows = [
        [
            *(f"`{name}`" for name in (task, setting)),
            _recipe(results),
            str(len(results)),
            *(_metric(results, name) for name in metrics),
            _time(results),
            f"{max(result.measured.peak_gb for result in results):.1f} GB",
        ]
        for task in tasks
        for setting in _SETTINGS
        for recipe in _RECIPES
        if (results := groups.get((task, setting, recipe)))
    ]
    return _markdown(["Task", "Setting", "Recipe", "Seeds", *(f"`{name}`" for name in metrics), "Time", "Memory"], rows)


def _published_folds() -> str:
    metrics = "micro_f1", "macro_f1", "exact_match", "slot_f1"
    rows = [
        [
            *(f"`{name}`" for name in (task, setting)),
            _recipe(results),
            ", ".join(str(result.seed) for result in results),
            *(_metric(results, name) for name in metrics),
            f"{fmean(result.measured.cpu_seconds or 0 for result in results):.0f} s",
        ]
        for (task, setting, _), results in sorted(_groups().items())
        if setting_of(results[0]).is_folded
    ]
    return _markdown(["Task", "Setting", "Recipe", "Folds", *(f"`{name}`" for name in metrics), "CPU time"], rows)


def _headline() -> str:
    groups = _groups()
    metrics = dict.fromkeys(("banking", "hwu", "clinc"), "accuracy") | {"restaurant8k": "f1", "dstc8": "f1"}
    rows = []
    metrics |= {"top": "exact_match"} | dict.fromkeys(("multiwoz-trade", "woz"), "joint_goal_accuracy")
    for task, metric in metrics.items():
        cells = [groups.get((task, setting, "fast")) for setting in ("few", "full")]
        rows.append([f"`{task}`", f"`{metric}`", *(f"{_metric(c, metric)} in {_time(c)}" if c else "" for c in cells)])
    return _markdown(["Task", "Metric", "`few`", "`full`"], rows)


def _task_as_run(result: StoredResult) -> str:
    """Version 1 of snips had the descriptions that snips-examples has now."""
    return "snips-examples" if (result.task, result.task_version) == ("snips", 1) else result.task


def _languages() -> str:
    """The mean is over the paper's languages, within each seed."""
    groups = {results[0].setting.target: results for (task, *_), results in _groups().items() if task == "xsid"}
    metrics = "accuracy", "micro_f1"
    rows = [[f"`{name}`", *(_metric(groups[name], metric) for metric in metrics)] for name in _XSID_PAPER]
    seeds = list(zip(*(groups[name] for name in _XSID_PAPER), strict=True))
    means = [spread([fmean(run.metrics[metric] for run in runs) for runs in seeds]) for metric in metrics]
    return _markdown(["Language", *(f"`{metric}`" for metric in metrics)], [*rows, [f"Mean of {len(rows)}", *means]])


def _transfer() -> str:
    """A cell is the unweighted mean over the targets, each of which is a mean over its seeds."""
    cells: dict[tuple[str, str, int, str], dict[str, list[StoredResult]]] = defaultdict(lambda: defaultdict(list))
    for result in _results():
        setting = result.setting
        if result.task != "xsid" and (setting.target or (setting.source and setting.shots is not None)):
            source = source_name(setting).removeprefix("from ")
            cells[_task_as_run(result), source, setting.shots or 0, result.model][setting.target or ""].append(result)
    rows = []
    for (task, source, shots, recipe), by_target in sorted(cells.items()):
        summary = [summarise(list(runs)) for runs in by_target.values()]
        rows.append(
            [
                *(f"`{name}`" for name in (task, summary[0].main_metric, recipe)),
                source,
                str(shots),
                str(len(summary[0].seeds)),
                *(f"{fmean(getattr(row, key) for row in summary):.2f}" for key in ("mean", "target_only", "floor")),
                ", ".join(f"{row.setting.target} {row.mean:.1f}" for row in summary if row.setting.target),
                _time([runs[0] for runs in by_target.values()]),
            ]
        )
    header = [
        "Task",
        "Metric",
        "Recipe",
        "Outside source",
        "Shots",
        "Seeds",
        "Mean",
        "Target only",
        "Trivial baseline",
        "By target",
        "Time a target",
    ]
    return _markdown(header, rows)


def _sgd() -> str:
    metrics = [f"{part}joint_goal_accuracy" for part in ("", "seen_", "unseen_", "strict_")]
    metrics += ["active_intent_accuracy", "requested_slots_f1"]
    rows = [
        [f"`{result.task}`", split, _recipe([result]), *(f"{scores[name]:.2f}" for name in metrics), _time([result])]
        for result in [*_results(), *map(StoredResult.read, result_files(VALIDATION_RESULTS))]
        if result.task.startswith("sgd")
        for split, scores in (("validation", result.validation_metrics), (result.split, result.metrics))
        if scores
    ]
    return _markdown(
        ["Task", "Split", "Recipe", "Joint goal", "Seen", "Unseen", "Strict", "Intent", "Requested", "Time"], rows
    )


def _unseen_values() -> str:
    rows = [
        [
            ", ".join(f"`{change}`" for change in run["changes"]),
            run["source"] and f"`{run['source']}`",
            *(f"{run[name]:.1f}" for name in ("recall", "joint_goal_accuracy")),
        ]
        for run in read_json(RESULTS / "unseen-values.json")
    ]
    return _markdown(["`--set`", "Source", "Recall of new values", "`joint_goal_accuracy`"], rows)


def _glue() -> str:
    groups, rows = _groups(), []
    for task in load_tasks(["glue", "superglue"]):
        trivial = groups.get((task.name, "full", "majority"), [])
        for recipe in _RECIPES[1:]:
            if results := groups.get((task.name, "full", recipe)):
                rows.append(
                    [
                        f"`{task.name}`",
                        " / ".join(f"`{name}`" for name in task.card.metrics),
                        _recipe(results),
                        str(len(results)),
                        *(" / ".join(_metric(part, name) for name in task.card.metrics) for part in (results, trivial)),
                        _time(results),
                    ]
                )
    return _markdown(["Task", "Metrics", "Recipe", "Seeds", "Score", "`majority`", "Time"], rows)


def _multitask() -> str:
    alone, rows = _groups(), []
    for key, joint in _groups(multitask=True).items():
        metric = joint[0].main_metric
        cells = [cell for runs in (alone[key], joint) for cell in (_metric(runs, metric), str(len(runs)))]
        rows.append([f"`{key[0]}`", f"`{metric}`", *cells, _time(joint)])
    return _markdown(["Task", "Metric", "Alone", "Seeds", "Together", "Seeds", "Time of all"], rows)


def _self_training() -> str:
    """Against `fast` with the same seeds."""
    groups, rows, gains = _groups(), [], []
    for task in ("banking", "hwu", "clinc"):
        own = groups[task, "few", "fast-self"]
        plain = [run for run in groups[task, "few", "fast"] if run.seed in {one.seed for one in own}]
        gains.append(fmean(run.value for run in own) - fmean(run.value for run in plain))
        rows.append(
            [
                f"`{task}`",
                str(len(own)),
                _metric(plain, "accuracy"),
                _metric(own, "accuracy"),
                f"{gains[-1]:+.2f}",
                _time(own),
            ]
        )
    return _markdown(
        ["Task", "Seeds", "`fast`", "`fast-self`", "Gain", "Time"],
        [*rows, ["Mean", "", "", "", f"{fmean(gains):+.2f}", ""]],
    )


def _official(task: Task, results: Sequence[StoredResult]) -> float:
    if (score := mean_leaderboard_score(task, results)) is None:
        raise ValueError(f"A result of {task.name} lacks its official metric.")
    return score


def _benchmark() -> str:
    groups, tasks = _groups(), load_tasks("dialoglue-trade")
    rows = []
    for setting in ("few", "full"):
        for recipe in _RECIPES:
            if all((task.name, setting, recipe) in groups for task in tasks):
                scores = [_official(task, groups[task.name, setting, recipe]) for task in tasks]
                rows.append([f"`{setting}`", f"`{recipe}`", *(f"{score:.2f}" for score in (*scores, fmean(scores)))])
    return _markdown(["Setting", "Recipe", *(f"`{task.name}`" for task in tasks), "Average"], rows)


def _speed(name: str, *figures: str) -> str:
    """Each system's figures over the rounds, and how many times faster than it we are."""
    precisions = read_json(RESULTS / f"{name}-speed.json")["rounds"]
    rows = [
        [
            f"{system} ({precision})" if len(precisions) > 1 else system,
            *(spread([one[key] for one in measured]) if key in measured[0] else "" for key in figures),
            "" if system == OURS else spread(ratios(rounds, system)),
        ]
        for precision, rounds in precisions.items()
        for system, measured in rounds.items()
    ]
    return _markdown(["System", *(_FIGURES[key] for key in figures), "Our speed against it"], rows)


def _pretraining_effect() -> str:
    rows = [
        [
            f"`{row['task']}`",
            f"`{row['main_metric']}`",
            ", ".join(f"`{key}`" for key in row["set"]),
            spread(row["scores"]),
        ]
        for row in read_json(RESULTS / "pretraining-effect.json")
    ]
    return _markdown(["Task", "Metric", "`--set`", "Validation score"], rows)


def _hint3() -> str:
    metrics = "best_mcc_in_hindsight", "out_of_scope_auroc", "mcc", "in_scope_accuracy", "out_of_scope_recall"
    groups, platforms = _groups(), read_json(RESULTS / "hint3-platforms.json")
    rows = [
        [system, *(" / ".join(f"{platforms[task][system][name]:.1f}" for task in platforms) for name in metrics)]
        for system in next(iter(platforms.values()))
    ]
    for recipe in _RECIPES:
        if all(ours := [groups.get((task, "full", recipe), []) for task in platforms]):
            means = ([fmean(run.metrics[name] for run in runs) for runs in ours] for name in metrics)
            rows.append([_recipe(ours[0]), *(" / ".join(f"{mean:.1f}" for mean in cell) for cell in means)])
    return _markdown(["System", *(f"`{name}`" for name in metrics)], rows)


def _held_out_intents() -> str:
    tasks = read_json(RESULTS / "held-out-intents.json")
    rows = [[name, *(f"{tasks[task][name]:.1f}" for task in tasks)] for name in next(iter(tasks.values()))]
    return _markdown(["Score", *(f"`{task}`" for task in tasks)], rows)


def _large_data() -> str:
    rows = [
        [row["work"], f"{row['rows']:,}", f"{row['wall_seconds']:.1f} s", f"{row['peak_gb']:.2f} GB"]
        for row in sorted(read_json(RESULTS / "large-data.json"), key=lambda row: row["work"])
    ]
    return _markdown(["Work", "Rows", "Time", "Memory"], rows)


def _interval_coverage() -> str:
    results = read_json(RESULTS / "interval-coverage.json")
    sizes, rows = sorted({result["rows"] for result in results}), []
    for metric in dict.fromkeys(result["metric"] for result in results):
        cells = [[one for one in results if (one["metric"], one["rows"]) == (metric, size)] for size in sizes]
        shown = (
            f"{min(one['coverage'] for one in cell):.1f} to {max(one['coverage'] for one in cell):.1f} "
            f"({fmean(one['width'] for one in cell):.0f})"
            for cell in cells
        )
        rows.append([f"`{metric}`", str(len(cells[0])), *shown])
    return _markdown(["Metric", "Populations", *(f"{size:,} rows" for size in sizes)], rows)


_TABLES: dict[str, Callable[[], str]] = {
    "headline": _headline,
    "intents": lambda: _scores(["banking", "hwu", "clinc"], ["accuracy"]),
    "out-of-scope": lambda: _scores(
        ["clinc-oos"], ["in_scope_accuracy", "out_of_scope_recall", "out_of_scope_auroc", "calibration_error"]
    ),
    "hint3": _hint3,
    "prompted": lambda: _markdown(*prompted_tables.scores()),
    "cascade": lambda: _markdown(*prompted_tables.cascade()),
    "package-sizes": lambda: _markdown(*shipping_tables.sizes()),
    "package-speed": lambda: _markdown(*shipping_tables.speed()),
    "serve-speed": lambda: _markdown(*shipping_tables.serving()),
    "held-out-intents": _held_out_intents,
    "slots": lambda: _scores(["restaurant8k", "dstc8", "snips"], ["f1", "official_f1", "micro_f1", "accuracy"]),
    "joint": lambda: _scores(["atis", "snips-joint"], ["accuracy", "micro_f1", "frame_accuracy"]),
    "parsing": lambda: _scores(["top"], ["exact_match", "official_exact_match"]),
    "state": lambda: _scores(["woz", "multiwoz-trade"], ["joint_goal_accuracy", "slot_f1"]),
    "sgd": _sgd,
    "unseen-values": _unseen_values,
    "published-folds": _published_folds,
    "large-data": _large_data,
    "interval-coverage": _interval_coverage,
    "benchmark": _benchmark,
    "transfer": _transfer,
    "languages": _languages,
    "self-training": _self_training,
    "glue": _glue,
    "multitask": _multitask,
    "speed": lambda: _speed("training", "rate", "peak_gb"),
    "pretraining-speed": lambda: _speed("pretraining", "rate"),
    "prediction-speed": lambda: _speed("prediction", "rate", "latency_ms", "peak_gb"),
    "few-shot-speed": lambda: _speed("few-shot", "wall_seconds", "accuracy", "peak_gb"),
    "pretraining-effect": _pretraining_effect,
}


def regenerated(page: Path) -> str:
    return _TABLE.sub(lambda match: match[1] + _TABLES[match[2]]() + match[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path), encoding="utf-8")
