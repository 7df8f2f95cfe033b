"""`hwu --setting few` from start-up to its score: `fast` against SetFit on the same encoder. Run `make peers` first."""

import argparse
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import dialoglue
from benchmarks.machine import describe_origin
from benchmarks.racing import OURS, ratios, spread
from benchmarks.record import DIALOGLUE, measure
from benchmarks.stored import RESULTS
from dialoglue.examples import Record
from dialoglue.models.recipes import resolve_recipe
from dialoglue.support.files import write_json, write_json_lines

_HERE = Path(__file__).resolve().parent
_PEER = "SetFit, 20 iterations"
_ALIKE = "dialoglue, like SetFit in fp32 and with no checkpoint chosen"


def _figures(accuracy: float, measured: Record) -> Record:
    return {"rate": 1 / measured["wall_seconds"], "accuracy": round(accuracy, 2), **measured}


def ours(seed: int, *flags: str) -> Record:
    printed, measured = measure([*DIALOGLUE, "run", "hwu", "--setting", "few", "--seed", str(seed), "--json", *flags])
    return _figures(json.loads(printed)["summary"][0]["mean"], measured)


def setfit(seed: int, python: str) -> Record:
    for split in ("train", "test"):
        write_json_lines(Path(split), dialoglue.export("hwu", split, setting="few"))
    encoder = str(resolve_recipe("fast", "intent").encoder)
    printed, measured = measure([python, str(_HERE / "setfit_peer.py"), encoder, str(seed), "train", "test"])
    return _figures(dialoglue.score("hwu", map(json.loads, printed.splitlines()))["metrics"]["accuracy"], measured)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--python", type=Path, default=_HERE.parent / ".peers" / "bin" / "python")
    arguments = parser.parse_args()
    if not (python := arguments.python.absolute()).exists():
        sys.exit("SetFit has an environment of its own. Run `make peers`, or give its --python.")
    dialoglue.prepare("hwu")
    rounds: dict[str, list[Record]] = {OURS: [], _ALIKE: [], _PEER: []}
    for seed in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rounds[OURS].append(ours(seed))
            rounds[_ALIKE].append(ours(seed, "--set", "precision=fp32", "--set", "validations=1"))
            rounds[_PEER].append(setfit(seed, str(python)))
        write_json(RESULTS / "few-shot-speed.json", {**describe_origin(), "rounds": {"default": rounds}})
    print(rounds, f"{spread(ratios(rounds, _PEER))} times sooner", sep="\n")


if __name__ == "__main__":
    main()
