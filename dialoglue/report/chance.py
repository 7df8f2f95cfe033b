"""Whether a gap on the page may be chance: `compare`'s paired test, on the statistics that each run has stored."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product

from dialoglue.metrics.intervals import TAIL
from dialoglue.metrics.paired import PairedTest
from dialoglue.report.systems import System
from dialoglue.runs.comparability import grouped
from dialoglue.runs.folder import RunFolder
from dialoglue.runs.result import RunResult
from dialoglue.runs.stored_tests import stored_test
from dialoglue.types import Record

_MOST_WORK = 10_000
"""Pairs grow with the square of the runs. A test's work is the distinct rows that it draws weights for."""
_LEAST_WORK = 10


def pair_tests(systems: Sequence[System], leaders: dict[System, System]) -> Record:
    """Test the second run's gain over the first, for the runs that can stand side by side, as far as the work allows.

    A key names both runs by their systems and seeds. Two runs that cannot be tested have None.
    """

    @cache
    def work_of(system: System, place: int) -> int | None:
        """Give a run's part of a test's work, or None if it has not stored what a test needs."""
        if system.runs[place].episodes:
            return 0
        stored = RunFolder(system.runs[place].folder).measure()
        return stored.measure.statistics.patterns.shape[0] if stored else None

    def urgency(pair: tuple[System, int, System, int]) -> tuple[bool, bool, int]:
        one, place, other, other_place = pair
        has_leader = leaders.get(one) is other or leaders.get(other) is one
        return not has_leader, one.contest != other.contest, max(place, other_place)

    tests: Record = {}
    work = 0
    for one, place, other, other_place in sorted(_pairs(systems), key=urgency):
        a, b = one.runs[place], other.runs[other_place]
        key = f"{one.id}:{a.seed}:{other.id}:{b.seed}"
        work_of_a, work_of_b = work_of(one, place), work_of(other, other_place)
        if work_of_a is None or work_of_b is None:
            tests[key] = None
        elif work < _MOST_WORK:
            test = stored_test([a], [b])
            tests[key] = test and _as_gain(test)
            work += _LEAST_WORK + work_of_a + work_of_b
    return tests


def _as_gain(test: PairedTest) -> Record:
    gain, interval, p_value = test.reversed()
    return {"gain": gain, "interval": interval, "p_value": p_value, "may_be_chance": p_value >= 2 * TAIL}


def _pairs(systems: Sequence[System]) -> Iterator[tuple[System, int, System, int]]:
    """List the runs on the same rows, by their places. A run goes with that of its own seed, or else with the first."""
    for namesakes in grouped(systems, lambda system: system.row.task).values():
        for one, other in combinations(namesakes, 2):
            for (place, a), (other_place, b) in product(enumerate(one.runs), enumerate(other.runs)):
                if _partner(a, other) is b or _partner(b, one) is a:
                    yield one, place, other, other_place


def _partner(run: RunResult, system: System) -> RunResult | None:
    alike = [other for other in system.runs if _scored_rows(other) == _scored_rows(run)]
    return min(alike, key=lambda other: other.seed != run.seed, default=None)


def _scored_rows(run: RunResult) -> str:
    return run.data["scored"].sha256
