"""Every verb and its Python function, on a small and a large made-up task of each kind.

Times are CPU seconds on one thread, so the kinds run side by side. The model is `tfidf` where that serves, and else
`majority`.
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.speed.package_speed import ONE_THREAD
from benchmarks.speed.verbs.calls import CALLS, OF_NO_SIZE, WITH_AN_ENCODER
from benchmarks.speed.verbs.inputs import ROWS
from benchmarks.speed.verbs.summary import by_verb, gaps
from benchmarks.speed.verbs.timing import measure
from dialoglue.support.processes import cores

_SIZES = [600, 6_000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbs", nargs="+", choices=list(CALLS), default=list(CALLS))
    parser.add_argument("--kinds", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--rows", nargs=2, type=int, default=_SIZES, metavar=("SMALL", "LARGE"))
    parser.add_argument("--workers", type=int, default=cores())
    arguments = parser.parse_args()
    once = [verb for verb in arguments.verbs if verb in (*OF_NO_SIZE, *WITH_AN_ENCODER)]
    each = [verb for verb in arguments.verbs if verb not in once]
    jobs = [(arguments.kinds[0], once), *((kind, each) for kind in arguments.kinds)]
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        os.environ.update(ONE_THREAD)
        futures = [
            pool.submit(measure, Path(folder, str(number)), kind, verbs, arguments.rows)
            for number, (kind, verbs) in enumerate(jobs)
            if verbs
        ]
        timings = [timing for future in futures for timing in future.result()]
    print(by_verb(timings).markdown(), gaps(timings).markdown(), sep="\n")


if __name__ == "__main__":
    main()
