"""The tables of the scripts that each store one file of figures."""

from statistics import fmean

from benchmarks.results.stored import figures_of
from benchmarks.results.tables.cells import Table, code
from benchmarks.speed.racing import OURS, ratios, spread
from dialoglue.types import Record


def schema_variants() -> Table:
    metrics = figures_of("schema-variants")["metrics"]
    names = "joint_goal_accuracy", "seen_joint_goal_accuracy", "unseen_joint_goal_accuracy", "schema_sensitivity"
    return Table(list(map(code, names)), [[f"{metrics[name]:.1f}" for name in names]])


def unseen_values() -> Table:
    cases = {"written": "As written", "lower": "Lower case"}
    rows = [
        [cases[run["trained_on"]], cases[run["scored_on"]], f"{run['recall']:.1f}", f"{run['joint_goal_accuracy']:.1f}"]
        for run in figures_of("unseen-values")
    ]
    return Table(["Training text", "Test text", "Recall of new values", "`joint_goal_accuracy`"], rows)


def prompted() -> Table:
    alone, cascade = figures_of("prompted")["results"]
    first, *_, last = cascade["cascade"]
    cells = f"{first['accuracy']:.1f}", f"{alone['accuracy']:.1f}", f"{cascade['accuracy']:.1f}"
    return Table(["`fast`", "`prompted`", "`cascade`", "Rows that it sends"], [[*cells, f"{last['share_sent']:.0f}%"]])


def threshold_cost() -> Table:
    runs, rows = figures_of("threshold-cost")["runs"], []
    for recipe in dict.fromkeys(run["recipe"] for run in runs):
        costs, recalls = ([run[name] for run in runs if run["recipe"] == recipe] for name in ("cost", "recall"))
        rows.append([code(recipe), f"{fmean(costs):.1f}", f"{max(costs):.1f}", f"{fmean(recalls):.1f}"])
    return Table(["Recipe", "Mean cost", "Highest cost", "`out_of_scope_recall`"], rows)


def typing_errors() -> Table:
    """Show the points that `fast` loses to each noise, without and with its correction."""

    def row(result: Record) -> list[str]:
        sides = result["without"], result["with"]
        losses = (" → ".join(f"{side[noise]['loss']:.1f}" for side in sides) for noise in ("typos", "misspellings"))
        return [code(result["task"]), code(result["metric"]), *losses]

    results = [result for results in figures_of("typing-errors").values() for result in results]
    rows = [row(result) for result in results if result["recipe"] == "fast"]
    return Table(["Task", "Metric", "Loss by `typos`", "Loss by misspellings"], rows)


def discovery() -> Table:
    runs, rows = figures_of("discovery")["clustering"]["runs"], []
    for task, known in dict.fromkeys((run["task"], run["known"]) for run in runs):
        seeds = [run for run in runs if (run["task"], run["known"]) == (task, known)]
        scores = (spread([run[name] for run in seeds]) for name in ("accuracy", "nmi", "ari"))
        rows.append([code(task), f"{known:.0%}", *scores])
    return Table(["Task", "Intents known", "Accuracy", "NMI", "ARI"], rows)


def withheld_intents() -> Table:
    runs = figures_of("discovery")["withheld_intents"]["runs"]
    found = f"{fmean(run['found'] / run['withheld'] for run in runs):.0%}"
    accuracies = (spread([run[name]["accuracy"] for run in runs]) for name in ("picked", "random"))
    return Table(["Intents found", "Accuracy with 100 picked rows", "With 200 random rows"], [[found, *accuracies]])


def label_swaps() -> Table:
    runs, rows = figures_of("label-swaps")["runs"], []
    for system in runs[0]["systems"]:
        counts = [run["systems"][system] | {"swaps": run["swaps"]} for run in runs]
        top, listed = (fmean(one[name] / one["swaps"] for one in counts) for name in ("among_top", "among_listed"))
        rows.append([system, f"{top:.0%}", f"{fmean(one['listed'] for one in counts):.0f}", f"{listed:.0%}"])
    return Table(["System", "Swaps found in its top 5%", "Rows listed", "Swaps found in its list"], rows)


def interval_coverage() -> Table:
    """Show the coverage of the population for which it is lowest."""
    cells = figures_of("interval-coverage")["cells"]
    sizes, rows = sorted({cell["rows"] for cell in cells}), []
    for metric in dict.fromkeys(cell["metric"] for cell in cells):
        by_size = ([one["coverage"] for one in cells if (one["metric"], one["rows"]) == (metric, n)] for n in sizes)
        rows.append([code(metric), *(f"{min(coverages):.1f}" for coverages in by_size)])
    return Table(["Metric", *(f"{size:,} rows" for size in sizes)], rows)


def races() -> Table:
    """Show our rate against each of the other systems, in training and in prediction."""
    rows = []
    for work in ("training", "prediction"):
        rounds = figures_of(f"{work}-speed")["rounds"]["fp32"]
        for system, measured in rounds.items():
            ratio = "" if system == OURS else f"{fmean(ratios(rounds, system)):.2f}"
            rows.append([work.title(), system, spread([one["rate"] for one in measured]), ratio])
    return Table(["Work", "System", "Examples a second", "Our speed against it"], rows)


def large_data() -> Table:
    rows = [
        [row["work"], f"{row['rows']:,}", f"{row['wall_seconds']:.1f} s", f"{row['peak_gb']:.1f} GB"]
        for row in sorted(figures_of("large-data"), key=lambda row: row["work"])
    ]
    return Table(["Work", "Rows", "Time", "Memory"], rows)


def packages() -> Table:
    figures, rows = figures_of("packages"), []
    for name, system in {"int8": "package, int8", "fp32": "package, fp32", "The run": "its run"}.items():
        rate, latency, start = (
            fmean(one[key] for one in figures["rounds"][system]) for key in ("rate", "latency_ms", "start_seconds")
        )
        size = change = ""
        if package := figures.get(name):
            size, change = f"{package['megabytes']:.0f}", f"{package['accuracy'] - figures['accuracy']:+.2f}"
        rows.append([name, size, change, f"{rate:,.0f}", f"{latency:.1f} ms", f"{start:.1f} s"])
    return Table(["Model", "MB", "Change of accuracy", "Rows a second", "One text", "Start-up"], rows)
