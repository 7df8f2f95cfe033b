"""Run a recipe and store each seed's result under benchmarks/results/.

Each run is a fresh `dialoglue run`, so its time and memory include start-up. Use an idle machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import dialoglue
from benchmarks.machine import clean_origin, gigabytes
from benchmarks.results.stored import store
from dialoglue.splits import each_target
from dialoglue.types import Record

DIALOGLUE = (sys.executable, "-m", "dialoglue")


def _busy_seconds() -> float:
    spent = psutil.cpu_times()
    return float(spent.user + spent.nice + spent.system)


def cost_of(command: list[str]) -> tuple[bytes, Record]:
    """Run the command, and give what it printed and what it cost."""
    started, busy = time.monotonic(), _busy_seconds()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        printed = run.stdout.read() if run.stdout else b""
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    seconds = time.monotonic() - started
    others = _busy_seconds() - busy - usage.ru_utime - usage.ru_stime
    return printed, {
        "wall_seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "other_cores_busy": round(max(others, 0) / seconds, 2),
        "peak_gb": gigabytes(usage),
    }


def measure(command: list[str]) -> tuple[bytes, Record]:
    """Run a command of this checkout, and add its commit and the machine to its cost."""
    origin = clean_origin()
    printed, cost = cost_of(command)
    return printed, cost | origin


def record(arguments: list[str], out: Path) -> None:
    """Run one command and store its runs, each with the cost of them all."""
    printed, measured = measure([*DIALOGLUE, "run", *arguments, "--out", str(out), "--json"])
    for result in json.loads(printed)["runs"]:
        path = store(Path(result["dir"]), measured)
        shutil.rmtree(result["dir"])
        print(result["task"], path.stem, {name: round(value, 2) for name, value in result["metrics"].items()})
    print(measured, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `run`.", allow_abbrev=False)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument(
        "--target", help="Domains between commas, or all. A domain is one command; languages share one."
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1)
    chosen, flags = parser.parse_known_args()
    with suppress(dialoglue.InputError):  # The run may not need the split that cannot be had.
        dialoglue.prepare(chosen.tasks)
    if chosen.target and all(dialoglue.load_task(task).card.languages for task in chosen.tasks):
        starts = [[task, "--target", chosen.target] for task in chosen.tasks]
        commands = [[*start, "--seed", str(chosen.seed + more)] for start in starts for more in range(chosen.seeds)]
    elif chosen.target:
        seeds = ["--seed", str(chosen.seed), "--seeds", str(chosen.seeds), "--source-seed", "0"]
        commands = [
            [task, "--target", str(setting.target), *seeds]
            for task in chosen.tasks
            for setting in each_target(dialoglue.load_task(task), dialoglue.Setting(target=chosen.target))
        ]
    else:
        commands = [[task, "--seed", str(chosen.seed + more)] for task in chosen.tasks for more in range(chosen.seeds)]
    with tempfile.TemporaryDirectory() as out:
        for command in commands:
            record([*command, *flags], Path(out))


if __name__ == "__main__":
    main()
