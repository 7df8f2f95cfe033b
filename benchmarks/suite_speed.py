"""The few-shot suite with `fast`, today's code against release 0.1.0, task by task and in turn.

It needs the git history and an idle machine, and each version downloads the tasks anew, or takes them from
DIALOGLUE_MIRROR. Today's runs are also stored as `benchmarks.record` stores them.
"""

import argparse
import json
import sys
import tempfile
from contextlib import chdir
from itertools import cycle, permutations, product
from pathlib import Path

from benchmarks.machine import clean_origin
from benchmarks.record import cost_of
from benchmarks.revisions import RELEASE, call, install
from benchmarks.stored import RESULTS, store
from dialoglue.registry.finding import load_tasks
from dialoglue.support.files import write_json
from dialoglue.types import Record

SUITE = "dialoglue-trade"


def _command(folder: Path) -> list[str]:
    """Each version has its own data folder, since they need not prepare a task alike."""
    return ["env", f"PYTHONPATH={folder}", f"DIALOGLUE_HOME={folder / 'home'}", sys.executable, "-m", "dialoglue"]


def _run(version: str, task: str, seed: int, origin: dict[str, str]) -> Record:
    command = _command(Path(version).absolute())
    call(*command, "prepare", task)
    flags = ["--setting", "few", "--seed", str(seed), "--out", f"{version}-runs", "--json"]
    printed, cost = cost_of([*command, "run", task, *flags])
    (run,) = json.loads(printed)["runs"]
    if version == "today":
        store(Path(run["dir"]), cost | origin)
    return {"seed": seed, "score": round(run["metrics"][run["main_metric"]], 2), **cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="Each has the next seed.")
    rounds, origin = parser.parse_args().rounds, clean_origin()
    revisions = {"release": RELEASE, "today": origin["commit"]}
    orders = cycle(permutations(revisions))  # Neither always meets the cold caches.
    names = [task.name for task in load_tasks(SUITE)]
    runs: dict[str, dict[str, list[Record]]] = {task: {version: [] for version in revisions} for task in names}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for version, revision in revisions.items():
            install(sys.executable, revision, Path(folder), "--target", version)
        for seed, task in product(range(rounds), names):
            for version in next(orders):
                runs[task][version].append(_run(version, task, seed, origin))
                print(task, version, runs[task][version][-1], flush=True)
            write_json(RESULTS / "suite-speed.json", {**origin, "tasks": runs})


if __name__ == "__main__":
    main()
