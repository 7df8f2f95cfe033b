"""The tables of recipes that train and are scored on one task."""

from statistics import fmean

from benchmarks.results.stored import figures_of
from benchmarks.results.tables.cells import Runs, Table, code, grouped, metric_cell, score_and_time, time_cell
from dialoglue.registry.names import load_tasks
from dialoglue.scoring.official.entries import leaderboard_metrics

_SUITE, _SETTINGS = "dialoglue-trade", ("few", "full")
_INTENT_TASKS = "banking", "hwu", "clinc"
_BERT_RECIPES = "bert", "bert-pre", "bert-multi", "bert-pre-multi"
_IN_THE_PAPER = {
    "bert": {"banking": "79.87", "hwu": "81.69", "clinc": "89.52"},
    "bert-pre": {"banking": "80.72", "hwu": "83.05", "clinc": "89.73"},
}
_OTHER_TASKS = {
    ("atis", "full"): ("accuracy", "micro_f1", "frame_accuracy"),
    ("snips-joint", "full"): ("accuracy", "micro_f1", "frame_accuracy"),
    ("nlupp-banking", "20-fold"): ("micro_f1", "slot_f1"),
    ("nlupp-hotels", "20-fold"): ("micro_f1", "slot_f1"),
    ("clinc-oos", "few"): ("in_scope_accuracy", "out_of_scope_recall"),
    ("woz", "full"): ("joint_goal_accuracy",),
}


def headline_runs() -> dict[str, list[Runs]]:
    """Gather the runs of each cell of the README's table, by task."""
    return {task.name: [grouped()[task.name, setting, "fast"] for setting in _SETTINGS] for task in load_tasks(_SUITE)}


def headline() -> Table:
    rows = []
    for task, cells in headline_runs().items():
        metric = cells[0][0].main_metric
        rows.append([code(task), code(metric), *(score_and_time(runs, metric) for runs in cells)])
    return Table(["Task", "Metric", *map(code, _SETTINGS)], rows)


def benchmark() -> Table:
    """Add the official metrics to the README's table, where they give other figures, and their average."""
    rows, means, runs_of = [], [], headline_runs()
    for task, row in zip(load_tasks(_SUITE), headline().rows, strict=True):
        (metric,) = leaderboard_metrics(task)
        cells = runs_of[task.name]
        rows.append(row)
        if any(run.metrics[metric] != run.value for runs in cells for run in runs):
            rows.append(["", code(metric), *(metric_cell(runs, metric) for runs in cells)])
        means.append([fmean(run.metrics[metric] for run in runs) for runs in cells])
    average = ["Average", "official", *(f"{fmean(column):.2f}" for column in zip(*means, strict=True))]
    return Table(headline().header, [*rows, average])


def recipes() -> Table:
    def cell(task: str, recipe: str) -> str:
        runs = grouped().get((task, "few", recipe))
        return score_and_time(runs, "accuracy") if runs else ""

    rows = [[code(recipe), *(cell(task, recipe) for task in _INTENT_TASKS)] for recipe in ("tfidf", "probe", "strong")]
    return Table(["Recipe", *map(code, _INTENT_TASKS)], rows)


def bert() -> Table:
    """Show the paper's BERT baselines by the official metrics, with the paper's figures in brackets."""
    rows = []
    for task in load_tasks(_SUITE):
        (metric,) = leaderboard_metrics(task)
        cells = []
        for recipe in _BERT_RECIPES:
            runs, published = grouped().get((task.name, "few", recipe)), _IN_THE_PAPER.get(recipe, {}).get(task.name)
            cells.append((metric_cell(runs, metric) if runs else "") + (f" ({published})" if published else ""))
        if any(cells):
            rows.append([code(task.name), *cells, time_cell(grouped()[task.name, "few", "bert"])])
    return Table(["Task", *map(code, _BERT_RECIPES), "Time of `bert`"], rows)


def other_tasks() -> Table:
    glue = {(task.name, "full"): task.card.metrics for task in load_tasks(["glue", "superglue"])}
    rows = [
        [
            code(task),
            code(setting),
            ", ".join(f"`{metric}` {metric_cell(runs, metric)}" for metric in metrics),
            time_cell(runs),
        ]
        for (task, setting), metrics in (_OTHER_TASKS | glue).items()
        if (runs := grouped().get((task, setting, "fast")))
    ]
    return Table(["Task", "Setting", "Scores", "Time"], rows)


def hint3() -> Table:
    """Set `fast` beside the five platforms, with a figure for each of the three tasks in a cell."""
    metrics = "best_mcc_in_hindsight", "out_of_scope_auroc", "in_scope_accuracy", "out_of_scope_recall"
    tasks = figures_of("hint3-platforms")["tasks"]
    for task, systems in tasks.items():
        (run,) = grouped()[task, "full", "fast"]
        systems["`fast`"] = run.metrics
    rows = [
        [system, *(", ".join(f"{tasks[task][system][name]:.1f}" for task in tasks) for name in metrics)]
        for system in next(iter(tasks.values()))
    ]
    return Table(["System", *map(code, metrics)], rows)
