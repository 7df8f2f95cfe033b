"""The table of what pretraining and self-training gain from unlabelled text."""

from scipy.stats import ttest_rel

from benchmarks.results.stored import figures_of
from benchmarks.results.tables.cells import Runs, Table, code, duration, metric_cell
from benchmarks.studies.unlabelled_text import CONTROL, PLAIN, PRETRAINING, SELF_TRAINING, methods_for, stored_runs

_METHODS = {
    PLAIN: "`fast`",
    PRETRAINING: "Pretraining",
    SELF_TRAINING: "Self-training",
    CONTROL: "`fast-self` without self-training",
}


def gains() -> Table:
    """Show each method's gain over plain `fast`.

    The interval and the first p-value count the luck of both the seeds and the test rows. The second p-value is that
    of a paired t-test over the seeds, which takes the test rows as given.
    """
    rows = []
    for task, tests in figures_of("unlabelled-text")["tests"].items():
        plain = list(stored_runs(task, PLAIN).values())
        metric = plain[0].main_metric
        for method in methods_for(task):
            runs, names, tested = list(stored_runs(task, method).values()), ["", ""], ["", "", ""]
            if method == PLAIN:
                names = [code(task), code(metric)]
            else:
                test, (low, high) = tests[method], tests[method]["interval"]
                over_seeds = ttest_rel(_scores(runs), _scores(plain)).pvalue
                tested = [f"{test['difference']:+.2f} ({low:+.2f} to {high:+.2f})", _p(test["p_value"]), _p(over_seeds)]
            seconds = runs[0].measured.cpu_seconds / len(runs)  # The seeds were one command.
            if method == PRETRAINING:
                seconds += figures_of(f"pretrained-{task}")["cpu_seconds"]
            rows.append([*names, _METHODS[method], metric_cell(runs, metric), *tested, duration(seconds)])
    return Table(["Task", "Metric", "Method", "Score", "Gain (95% interval)", "p", "p, seeds only", "CPU time"], rows)


def _scores(runs: Runs) -> list[float]:
    return [run.metrics[run.main_metric] for run in runs]


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.2g}"
