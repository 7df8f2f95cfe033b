"""Measuring us and our peers in turn, round after round, each time in a fresh process."""

import argparse
import multiprocessing
import resource
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean, stdev

from benchmarks.machine import gigabytes
from benchmarks.results.stored import store_figures
from dialoglue.types import Record

OURS = "dialoglue"
Racer = Callable[[str, int], Record]
"""From a precision and the round's number to its figures, with `rate` in examples a second."""


def _measured(racer: Racer, precision: str, seed: int) -> Record:
    import transformers

    transformers.logging.set_verbosity_error()
    figures = racer(precision, seed) | {"peak_gb": gigabytes(resource.getrusage(resource.RUSAGE_SELF))}
    return {name: round(value, 2) for name, value in figures.items()}


def ratios(rounds: Mapping[str, list[Record]], peer: str, system: str = OURS) -> list[float]:
    return [ours["rate"] / theirs["rate"] for ours, theirs in zip(rounds[system], rounds[peer], strict=True)]


def spread(values: list[float]) -> str:
    return f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def race(name: str, racers: Mapping[str, Racer], precisions: list[str], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precisions", nargs="+", default=precisions, choices=precisions)
    arguments = parser.parse_args()
    results: dict[str, dict[str, list[Record]]] = {precision: defaultdict(list) for precision in arguments.precisions}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for seed in range(arguments.rounds):
            for precision, rounds in results.items():
                for system, racer in racers.items():
                    rounds[system].append(pool.submit(_measured, racer, precision, seed).result())
                    print(precision, system, rounds[system][-1], flush=True)
            store_figures(f"{name}-speed", {"rounds": results})
    for precision, rounds in results.items():
        for peer in list(rounds)[1:]:
            print(f"{precision}: {spread(ratios(rounds, peer))} times {peer}")
