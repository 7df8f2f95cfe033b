"""Run a recipe on the test set and store each seed's result under benchmarks/results/.

Each run is a fresh `dialoglue run`, so its time and memory include start-up. Use an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import dialoglue
from benchmarks.machine import describe_machine
from benchmarks.stored import store
from dialoglue.examples import Record


def _busy_seconds() -> float:
    spent = psutil.cpu_times()
    return float(spent.user + spent.nice + spent.system)


def measure(arguments: list[str]) -> tuple[bytes, Record]:
    """What the command printed, and what it cost."""
    started, busy = time.monotonic(), _busy_seconds()
    with subprocess.Popen([sys.executable, "-m", "dialoglue", *arguments], stdout=subprocess.PIPE) as run:
        printed = run.stdout.read() if run.stdout else b""
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"dialoglue {' '.join(arguments)} failed.")
    seconds = time.monotonic() - started
    others = _busy_seconds() - busy - usage.ru_utime - usage.ru_stime
    return printed, {
        "wall_seconds": round(seconds, 1),
        "other_cores_busy": round(max(others, 0) / seconds, 2),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "machine": describe_machine(),
    }


def record(task: str, model: str, setting: str, seed: int, changes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--model", model, "--setting", setting, "--seed", str(seed), "--out", out, "--json"]
        printed, measured = measure(["run", task, *flags, *(f"--set={change}" for change in changes)])
        (result,) = json.loads(printed)["runs"]
        path = store(Path(result["dir"]), measured)
    print(task, path.stem, {name: round(value, 2) for name, value in result["metrics"].items()}, measured, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--setting", default="full")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    dialoglue.prepare(arguments.tasks)
    for task in arguments.tasks:
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            record(task, arguments.model, arguments.setting, seed, arguments.set)


if __name__ == "__main__":
    main()
