"""The tables of recipes that train and are scored on one task."""

from collections.abc import Sequence
from statistics import fmean

from benchmarks.results.stored import RESULTS, VALIDATION_RESULTS, StoredResult, result_files, setting_of
from benchmarks.results.tables.cells import (
    PAPER_RECIPES,
    RECIPES,
    Table,
    all_results,
    grouped,
    mean_gain,
    memory_cell,
    metric_cell,
    official_score,
    recipe_cell,
    time_cell,
)
from dialoglue.registry.names import load_tasks
from dialoglue.support.files import read_json

_SETTINGS = ("few5", "few", "full")
_HEADLINE_METRICS = {
    **dict.fromkeys(("banking", "hwu", "clinc"), "accuracy"),
    **dict.fromkeys(("restaurant8k", "dstc8"), "f1"),
    "top": "exact_match",
    "multiwoz-trade": "joint_goal_accuracy",
}
_HEADLINE_FULL = ("banking", "hwu", "clinc")
"""The tasks whose `full` run takes minutes, and so is repeated with the rest of the README's table."""


def by_task(tasks: Sequence[str], metrics: Sequence[str]) -> Table:
    groups = grouped()
    rows = [
        [
            *(f"`{name}`" for name in (task, setting)),
            recipe_cell(results),
            str(len(results)),
            *(metric_cell(results, name) for name in metrics),
            time_cell(results),
            memory_cell(results),
        ]
        for task in tasks
        for setting in _SETTINGS
        for recipe in RECIPES
        if recipe not in PAPER_RECIPES and (results := groups.get((task, setting, recipe)))
    ]
    return Table(["Task", "Setting", "Recipe", "Seeds", *(f"`{name}`" for name in metrics), "Time", "Memory"], rows)


def published_folds() -> Table:
    metrics = "micro_f1", "macro_f1", "exact_match", "slot_f1"
    rows = [
        [
            *(f"`{name}`" for name in (task, setting)),
            recipe_cell(results),
            ", ".join(str(result.seed) for result in results),
            *(metric_cell(results, name) for name in metrics),
            f"{fmean(result.measured.cpu_seconds or 0 for result in results):.0f} s",
        ]
        for (task, setting, _), results in sorted(grouped().items())
        if setting_of(results[0]).is_folded
    ]
    return Table(["Task", "Setting", "Recipe", "Folds", *(f"`{name}`" for name in metrics), "CPU time"], rows)


def headline_runs() -> dict[str, list[list[StoredResult]]]:
    """Gather the runs of each cell of the README's table, by task."""
    groups = grouped()
    return {
        task: [groups.get((task, "few", "fast"), []), groups[task, "full", "fast"] if task in _HEADLINE_FULL else []]
        for task in _HEADLINE_METRICS
    }


def headline() -> Table:
    cells = headline_runs()
    rows = [
        [
            *(f"`{name}`" for name in (task, metric)),
            *(f"{metric_cell(runs, metric)} in {time_cell(runs)}" if runs else "" for runs in cells[task]),
        ]
        for task, metric in _HEADLINE_METRICS.items()
    ]
    return Table(["Task", "Metric", "`few`", "`full`"], rows)


def benchmark() -> Table:
    groups, tasks = grouped(), load_tasks("dialoglue-trade")
    rows = []
    for setting in ("few", "full"):
        for recipe in RECIPES:
            if all((task.name, setting, recipe) in groups for task in tasks):
                scores = [official_score(task, groups[task.name, setting, recipe]) for task in tasks]
                rows.append([f"`{setting}`", f"`{recipe}`", *(f"{score:.2f}" for score in (*scores, fmean(scores)))])
    return Table(["Setting", "Recipe", *(f"`{task.name}`" for task in tasks), "Average"], rows)


def sgd() -> Table:
    metrics = [f"{part}joint_goal_accuracy" for part in ("", "seen_", "unseen_", "strict_")]
    metrics += ["active_intent_accuracy", "requested_slots_f1"]
    rows = [
        [
            f"`{result.task}`",
            split,
            recipe_cell([result]),
            *(f"{scores[name]:.2f}" for name in metrics),
            time_cell([result]),
        ]
        for result in [*all_results(), *map(StoredResult.read, result_files(VALIDATION_RESULTS))]
        if result.task.startswith("sgd")
        for split, scores in (("validation", result.validation_metrics), (result.split, result.metrics))
        if scores
    ]
    return Table(
        ["Task", "Split", "Recipe", "Joint goal", "Seen", "Unseen", "Strict", "Intent", "Requested", "Time"], rows
    )


def glue() -> Table:
    groups, rows = grouped(), []
    for task in load_tasks(["glue", "superglue"]):
        trivial = groups.get((task.name, "full", "majority"), [])
        for recipe in RECIPES[1:]:
            if results := groups.get((task.name, "full", recipe)):
                rows.append(
                    [
                        f"`{task.name}`",
                        " / ".join(f"`{name}`" for name in task.card.metrics),
                        recipe_cell(results),
                        str(len(results)),
                        *(
                            " / ".join(metric_cell(part, name) for name in task.card.metrics)
                            for part in (results, trivial)
                        ),
                        time_cell(results),
                    ]
                )
    return Table(["Task", "Metrics", "Recipe", "Seeds", "Score", "`majority`", "Time"], rows)


def self_training() -> Table:
    """Set self-training against `fast` with the same seeds."""
    groups, rows, gains = grouped(), [], []
    for task in ("banking", "hwu", "clinc"):
        own = groups[task, "few", "fast-self"]
        plain = [run for run in groups[task, "few", "fast"] if run.seed in {one.seed for one in own}]
        gains.append(mean_gain(own, plain, "accuracy"))
        rows.append(
            [
                f"`{task}`",
                str(len(own)),
                metric_cell(plain, "accuracy"),
                metric_cell(own, "accuracy"),
                f"{gains[-1]:+.2f}",
                time_cell(own),
            ]
        )
    return Table(
        ["Task", "Seeds", "`fast`", "`fast-self`", "Gain", "Time"],
        [*rows, ["Mean", "", "", "", f"{fmean(gains):+.2f}", ""]],
    )


def hint3() -> Table:
    metrics = "best_mcc_in_hindsight", "out_of_scope_auroc", "mcc", "in_scope_accuracy", "out_of_scope_recall"
    groups, platforms = grouped(), read_json(RESULTS / "hint3-platforms.json")
    rows = [
        [system, *(" / ".join(f"{platforms[task][system][name]:.1f}" for task in platforms) for name in metrics)]
        for system in next(iter(platforms.values()))
    ]
    for recipe in RECIPES:
        if all(ours := [groups.get((task, "full", recipe), []) for task in platforms]):
            means = ([fmean(run.metrics[name] for run in runs) for runs in ours] for name in metrics)
            rows.append([recipe_cell(ours[0]), *(" / ".join(f"{mean:.1f}" for mean in cell) for cell in means)])
    return Table(["System", *(f"`{name}`" for name in metrics)], rows)
