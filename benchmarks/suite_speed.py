"""The few-shot suite with `fast`, today's code against release 0.1.0, task by task and in turn.

It needs the git history and an idle machine. Today's runs are also stored as `benchmarks.record` stores them.
"""

import argparse
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.machine import clean_origin
from benchmarks.record import measure
from benchmarks.revisions import RELEASE, call, install
from benchmarks.stored import RESULTS, store
from dialoglue.examples import Record
from dialoglue.registry.finding import load_tasks
from dialoglue.support.files import write_json

SUITE = "dialoglue-trade"
_REVISIONS = {"release": RELEASE, "today": "HEAD"}


def _command(folder: Path) -> list[str]:
    """Each version has its own data folder, since they need not prepare a task alike."""
    return ["env", f"PYTHONPATH={folder}", f"DIALOGLUE_HOME={folder / 'home'}", sys.executable, "-m", "dialoglue"]


def _run(version: str, task: str, seed: int) -> Record:
    command = _command(Path(version).absolute())
    call(*command, "prepare", task)
    flags = ["--setting", "few", "--seed", str(seed), "--out", f"{version}-runs", "--json"]
    printed, measured = measure([*command, "run", task, *flags])
    (run,) = json.loads(printed)["runs"]
    if version == "today":
        store(Path(run["dir"]), measured)
    figures = {key: value for key, value in measured.items() if key not in ("machine", "commit")}
    return {"seed": seed, "score": round(run["metrics"][run["main_metric"]], 2), **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="Each has the next seed.")
    rounds, origin = parser.parse_args().rounds, clean_origin()
    tasks: dict[str, dict[str, list[Record]]] = {task.name: {} for task in load_tasks(SUITE)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for version, revision in _REVISIONS.items():
            install(sys.executable, revision, Path(folder), "--target", version)
        for seed in range(rounds):
            for task, runs in tasks.items():
                for version in _REVISIONS:
                    runs.setdefault(version, []).append(_run(version, task, seed))
                    print(task, version, runs[version][-1], flush=True)
            write_json(RESULTS / "suite-speed.json", {**origin, "tasks": tasks})


if __name__ == "__main__":
    main()
