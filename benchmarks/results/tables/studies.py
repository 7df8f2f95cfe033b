"""The tables of the scripts that each store one file of figures."""

from statistics import fmean
from typing import Any

from benchmarks.results.stored import RESULTS
from benchmarks.results.tables.cells import Table
from benchmarks.speed.racing import OURS, ratios, spread
from dialoglue.support.files import read_json

_FIGURES = {
    "rate": "Examples a second",
    "latency_ms": "One utterance, ms",
    "peak_gb": "Peak GB",
}


def speed(name: str, *figures: str) -> Table:
    """Show each system's figures over the rounds, and how many times faster than it we are."""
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
    return Table(["System", *(_FIGURES[key] for key in figures), "Our speed against it"], rows)


def setfit_iterations() -> Table:
    accuracies = read_json(RESULTS / "setfit-iterations.json")["validation_accuracy"]
    return Table(["`num_iterations`", *accuracies], [["Accuracy", *(f"{one:.2f}" for one in accuracies.values())]])


def unseen_values() -> Table:
    cases = {"written": "As written", "lower": "Lower case"}
    rows = [
        [cases[run["trained_on"]], cases[run["scored_on"]], f"{run['recall']:.1f}", f"{run['joint_goal_accuracy']:.1f}"]
        for run in read_json(RESULTS / "unseen-values.json")
    ]
    return Table(["Training text", "Test text", "Recall of new values", "`joint_goal_accuracy`"], rows)


def schema_variants() -> Table:
    run = read_json(RESULTS / "schema-variants.json")
    parts = {"Joint goal": "", "Seen": "seen_", "Unseen": "unseen_"} | {f"v{n}": f"v{n}_" for n in range(1, 6)}
    metrics = [*(f"{part}joint_goal_accuracy" for part in parts.values()), "schema_sensitivity"]
    row = [f"{run['max_steps']:,}", str(run["dialogues"]), *(f"{run['metrics'][name]:.1f}" for name in metrics)]
    return Table(["Steps", "Dialogues", *parts, "Sensitivity"], [row])


def pretraining_effect() -> Table:
    rows = [
        [
            f"`{row['task']}`",
            f"`{row['main_metric']}`",
            ", ".join(f"`{key}`" for key in row["set"]),
            spread(row["scores"]),
        ]
        for row in read_json(RESULTS / "pretraining-effect.json")
    ]
    return Table(["Task", "Metric", "`--set`", "Validation score"], rows)


def held_out_intents() -> Table:
    tasks = read_json(RESULTS / "held-out-intents.json")
    rows = [[name, *(f"{tasks[task][name]:.1f}" for task in tasks)] for name in next(iter(tasks.values()))]
    return Table(["Score", *(f"`{task}`" for task in tasks)], rows)


def unknown_intents() -> Table:
    runs, rows = read_json(RESULTS / "unknown-intents.json"), []
    for run in sorted(runs, key=lambda run: -run["texts"]):
        figures = ("accuracy", "sure_of_known", "sure_of_unknown")
        cells = [f"{run['fast'][name]:.1f} / {run['fast-self'][name]:.1f}" for name in figures]
        rows.append([f"{run['texts']:,}", f"{run['validation_rows']:,}", str(run["seed"]), *cells])
    return Table(["Log", "Validation rows", "Seed", "Accuracy", "Sure, known intents", "Sure, unknown intents"], rows)


def typing_errors() -> Table:
    def cells(result: dict[str, Any]) -> list[str]:
        sides = result["without"], result["with"]
        losses = (" / ".join(f"{side[form]['loss']:.1f}" for side in sides) for form in ("typos", "misspellings"))
        names = (f"`{result[key]}`" for key in ("task", "setting", "recipe", "metric"))
        return [*names, f"{result['rows']:,}", " / ".join(f"{side['clean']['score']:.1f}" for side in sides), *losses]

    rows = [cells(result) for results in read_json(RESULTS / "typing-errors.json").values() for result in results]
    header = ["Task", "Setting", "Recipe", "Metric", "Rows", "Clean", "Loss by `typos`", "Loss by misspellings"]
    return Table(header, rows)


def threshold_cost() -> Table:
    runs, rows = read_json(RESULTS / "threshold-cost.json"), []
    for recipe in dict.fromkeys(run["recipe"] for run in runs):
        costs, recalls = ([run[name] for run in runs if run["recipe"] == recipe] for name in ("cost", "recall"))
        rows.append(
            [f"`{recipe}`", str(len(costs)), f"{fmean(costs):.1f}", f"{max(costs):.1f}", f"{fmean(recalls):.1f}"]
        )
    return Table(["Recipe", "Runs", "Mean cost", "Highest cost", "`out_of_scope_recall`"], rows)


def large_data() -> Table:
    rows = [
        [row["work"], f"{row['rows']:,}", f"{row['wall_seconds']:.1f} s", f"{row['peak_gb']:.2f} GB"]
        for row in sorted(read_json(RESULTS / "large-data.json"), key=lambda row: row["work"])
    ]
    return Table(["Work", "Rows", "Time", "Memory"], rows)


def interval_coverage() -> Table:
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
    return Table(["Metric", "Populations", *(f"{size:,} rows" for size in sizes)], rows)
