"""`hwu --setting few` from start-up to its score: `fast` against SetFit on the same encoder. Run `make peers` first.

SetFit's time grows with its iterations, so it gets the fewest that come within a point of its best score on the
validation rows. They are searched for once, and again with --search.
"""

import argparse
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import dialoglue
from benchmarks.machine import ROOT, describe_origin
from benchmarks.results.record import DIALOGLUE, measure
from benchmarks.results.stored import RESULTS
from benchmarks.speed.racing import OURS, ratios, spread
from dialoglue.models.recipes import resolve_recipe
from dialoglue.support.files import read_json, write_json, write_json_lines
from dialoglue.types import Record

_HERE = Path(__file__).resolve().parent
_SEARCH = RESULTS / "setfit-iterations.json"
_ITERATIONS = (1, 2, 5, 10, 20)
"""The last is the number in SetFit's paper."""
_NEAR_ENOUGH = 1.0
"""In points of accuracy, which is about a standard error of the validation rows."""
_ALIKE = "dialoglue, like SetFit in fp32 and with no checkpoint chosen"


def _figures(accuracy: float, measured: Record) -> Record:
    return {"rate": 1 / measured["wall_seconds"], "accuracy": round(accuracy, 2), **measured}


def ours(seed: int, *flags: str) -> Record:
    printed, measured = measure([*DIALOGLUE, "run", "hwu", "--setting", "few", "--seed", str(seed), "--json", *flags])
    return _figures(json.loads(printed)["summary"][0]["mean"], measured)


def setfit(python: Path, seed: int, iterations: int, split: str = "test") -> Record:
    for name in ("train", split):
        write_json_lines(Path(name), dialoglue.export("hwu", name, setting="few"))
    arguments = (resolve_recipe("fast", "intent").encoder, seed, iterations, "train", split)
    printed, measured = measure([str(python), str(_HERE / "setfit_peer.py"), *map(str, arguments)])
    score = dialoglue.score("hwu", map(json.loads, printed.splitlines()), split=split)
    return _figures(score["metrics"]["accuracy"], measured)


def search(python: Path) -> None:
    accuracies = {str(count): setfit(python, 0, count, "validation")["accuracy"] for count in _ITERATIONS}
    write_json(_SEARCH, {**describe_origin(), "validation_accuracy": accuracies})


def fewest_iterations() -> int:
    accuracies = read_json(_SEARCH)["validation_accuracy"]
    return min(int(count) for count, own in accuracies.items() if own >= max(accuracies.values()) - _NEAR_ENOUGH)


def race(python: Path, count: int) -> None:
    iterations = fewest_iterations()
    peer = f"SetFit, `num_iterations={iterations}`"
    rounds: dict[str, list[Record]] = {OURS: [], _ALIKE: [], peer: []}
    for seed in range(count):
        rounds[OURS].append(ours(seed))
        rounds[_ALIKE].append(ours(seed, "--set", "precision=fp32", "--set", "validations=1"))
        rounds[peer].append(setfit(python, seed, iterations))
        write_json(RESULTS / "few-shot-speed.json", {**describe_origin(), "rounds": {"default": rounds}})
        print(f"{spread(ratios(rounds, peer))} times sooner than {peer}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--search", action="store_true", help="Search for SetFit's iterations again.")
    parser.add_argument("--python", type=Path, default=ROOT / ".peers" / "bin" / "python")
    arguments = parser.parse_args()
    if not (python := arguments.python.absolute()).exists():
        sys.exit("SetFit has an environment of its own. Run `make peers`, or give its --python.")
    dialoglue.prepare("hwu")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if arguments.search or not _SEARCH.exists():
            search(python)
        race(python, arguments.rounds)


if __name__ == "__main__":
    main()
