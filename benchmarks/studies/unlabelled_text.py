"""Whether pretraining and self-training help when labels are few and the rest of a task's text is unlabelled.

Each seed draws its labelled rows and its validation rows, and every method gets the same ones. A method's seeds are one
command on one thread, so each of its results has the cost of them all.

Pretraining is the paper's: `pretrain` with its defaults, on all the training text. `--set pre=true` would leave alone
the layers that `fast` freezes, and would repeat the work for each seed. The seeds thus share one pretrained encoder.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import dialoglue
from benchmarks.results.record import DIALOGLUE, measure
from benchmarks.results.stored import (
    UNLABELLED_RESULTS,
    StoredResult,
    predictions_of,
    result_files,
    store,
    store_figures,
)
from dialoglue.metrics.measures import Measure
from dialoglue.metrics.paired import paired_test
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Selection
from dialoglue.types import Record

SHOTS = {"hwu": 5, "dstc8": 64, "woz": 30}
SEEDS = 5
PLAIN, PRETRAINING, SELF_TRAINING, CONTROL = "plain", "pretraining", "self-training", "control"
_ENCODER = "pretrained"
FLAGS = {
    PLAIN: ["--model", "fast"],
    PRETRAINING: ["--model", "fast", "--encoder", _ENCODER],
    SELF_TRAINING: ["--model", "fast-self", "--unlabelled"],
    CONTROL: ["--model", "fast-self", "--set", "self_training_rounds=0"],
}


def methods_for(task: str) -> list[str]:
    """List a task's methods. Only for intents does `fast-self` start otherwise than `fast`, and need a control."""
    return [method for method in FLAGS if method != CONTROL or task == "hwu"]


def pretrain(task: str) -> None:
    printed, measured = measure([*DIALOGLUE, "pretrain", task, "--set", "validations=1", "--out", _ENCODER, "--json"])
    figures = {"perplexity": json.loads(printed)["perplexity"], "cpu_seconds": measured["cpu_seconds"]}
    store_figures(f"pretrained-{task}", figures)


def run(task: str, method: str) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # The results then name the encoder by no local path.
        if method == PRETRAINING:
            pretrain(task)
        flags = [*FLAGS[method], "--shots", str(SHOTS[task]), "--seeds", str(SEEDS), "--json"]
        printed, measured = measure([*DIALOGLUE, "run", task, *flags])
        for result in json.loads(printed)["runs"]:
            path = store(Path(result["dir"]), measured, folder=UNLABELLED_RESULTS)
            print(task, path.stem, f"{result['metrics'][result['main_metric']]:.2f}", flush=True)


def stored_runs(task: str, method: str) -> dict[Path, StoredResult]:
    """Find a method's results, in the order of their seeds."""
    runs = {path: StoredResult.read(path) for path in result_files(UNLABELLED_RESULTS) if path.parent.name == task}
    return {path: result for path, result in runs.items() if _method_of(result) == method}


def _method_of(result: StoredResult) -> str:
    if result.model == "fast":
        return PRETRAINING if result.extra_text else PLAIN
    return SELF_TRAINING if result.extra_text else CONTROL


def paired_tests(task: str) -> dict[str, Record]:
    """Test each method against plain `fast` as `compare` does, with the luck of the seeds and of the test rows."""
    evaluator = Evaluator(Selection(dialoglue.load_task(task)))

    def measures(method: str) -> Sequence[Measure]:
        seeds = (evaluator.assess(predictions_of(path, evaluator.gold)) for path in stored_runs(task, method))
        return [seed.comparison.measures[evaluator.main_metric] for seed in seeds]

    plain, *others = methods_for(task)
    baseline = measures(plain)
    return {method: paired_test(measures(method), baseline, pairs_seeds=True)._asdict() for method in others}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=SHOTS, default=list(SHOTS))
    parser.add_argument("--methods", nargs="*", choices=FLAGS, default=list(FLAGS), help="With none, only test again.")
    chosen = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    for task in chosen.tasks:
        for method in methods_for(task):
            if method in chosen.methods:
                run(task, method)
    if all(stored_runs(task, method) for task in SHOTS for method in methods_for(task)):
        store_figures("unlabelled-text", {"tests": {task: paired_tests(task) for task in SHOTS}})


if __name__ == "__main__":
    main()
