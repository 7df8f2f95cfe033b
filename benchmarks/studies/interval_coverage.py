"""How often the 95% interval holds the population's score, and how wide it is.

python -m benchmarks interval_coverage writes results/interval-coverage.json. It takes about six minutes on one core.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from benchmarks.results.stored import store_figures
from dialoglue.metrics.intervals import confidence_interval
from dialoglue.metrics.label_counts import LabelCounts, single_label
from dialoglue.metrics.measures import Correlation, Measure, Share
from dialoglue.types import Record

ROWS = (20, 100, 1000)
SAMPLES = 1000
RESAMPLES = 1000
"""A tenth of what `score` draws, which only adds noise to the limits."""
_SLOT_RATES = np.array([0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.01])
"""The share of rows that have each slot."""


class Population(NamedTuple):
    metric: str
    name: str
    score: float
    sample: Callable[[RandomState, int], Measure]


def _accuracy(level: float, random: RandomState, rows: int) -> Measure:
    return Share(random.random_sample(rows) < level)


def _slots(recall: np.ndarray, random: RandomState, rows: int, *, declared: bool) -> Measure:
    """Simulate slots, each predicted where it is absent half as often as it is missed. Training rows declare them."""
    names = np.array([f"slot{number}" for number in range(len(_SLOT_RATES))])
    gold, luck = random.random_sample((rows, len(names))) < _SLOT_RATES, random.random_sample((rows, len(names)))
    predicted = np.where(gold, luck < recall, luck < _SLOT_RATES * (1 - recall) / 2 / (1 - _SLOT_RATES))
    sides = ([names[row].tolist() for row in side] for side in (gold & predicted, predicted, gold))
    return LabelCounts(zip(*sides, strict=True), names.tolist() if declared else ()).macro_f1(open_ended=True)


def _turns(level: float, random: RandomState, rows: int) -> Measure:
    """Simulate dialogues of 2 to 12 turns, in which every turn after the first error is wrong."""
    lengths = random.randint(2, 13, rows)
    lengths = lengths[: np.searchsorted(lengths.cumsum(), rows) + 1]
    first_errors = random.geometric(1 - level, len(lengths)) - 1
    right = np.concatenate([np.arange(length) < first for length, first in zip(lengths, first_errors, strict=True)])
    return Share(right, units=np.repeat(np.arange(len(lengths)), lengths).tolist())


def _two_labels(level: float, random: RandomState, rows: int) -> Measure:
    truth = random.random_sample(rows) < 0.3
    predicted = truth == (random.random_sample(rows) < level)
    return LabelCounts(map(single_label, map(str, truth), map(str, predicted)), ("False", "True")).matthews()


def _numbers(level: float, random: RandomState, rows: int) -> Measure:
    truth, noise = random.standard_normal((2, rows))
    return Correlation(truth, level * truth + np.sqrt(1 - level**2) * noise)


def populations() -> Iterator[Population]:
    for level in (0.5, 0.8, 0.95, 0.99):
        yield Population("accuracy", "rows", 100 * level, partial(_accuracy, level))
    falling = {"even": (0.5, 0.5), "falling": (0.9, 0.4), "high": (0.9, 0.9), "near perfect": (0.99, 0.97)}
    recalls = {name: np.linspace(*ends, len(_SLOT_RATES)) for name, ends in falling.items()}
    recalls["rare ones fail"] = np.where(_SLOT_RATES > 0.02, 0.95, 0.2)
    for name, declared in (*((name, True) for name in recalls), ("falling", False), ("rare ones fail", False)):
        recall = recalls[name]
        score = float(np.mean(200 * recall / (1 + recall + (1 - recall) / 2)))
        title = f"8 slots, {name}" + ", no training rows" * (not declared)
        yield Population("f1", title, score, partial(_slots, recall, declared=declared))
    for level in (0.7, 0.88, 0.97, 0.995):
        score = 100 * sum(level**turn for length in range(2, 13) for turn in range(1, length + 1)) / sum(range(2, 13))
        yield Population("joint_goal_accuracy", "dialogues", score, partial(_turns, level))
    for level in (0.7, 0.97):
        positive = 0.3 * level + 0.7 * (1 - level)
        score = 100 * (2 * level - 1) * (0.21 / (positive * (1 - positive))) ** 0.5
        yield Population("matthews", "rows", score, partial(_two_labels, level))
    for level in (0.3, 0.9):
        yield Population("pearson", "rows", 100 * level, partial(_numbers, level))


def simulate(population: Population, rows: int, samples: int = SAMPLES) -> Record:
    """Measure the intervals of many samples. `needed_width` is that of the middle 95% of their scores."""
    random = RandomState(rows)
    measures = (population.sample(random, rows) for _ in range(samples))
    scores, lows, highs = np.array([(one.value, *confidence_interval(one, RESAMPLES)) for one in measures]).T
    return {
        "metric": population.metric,
        "population": population.name,
        "score": round(population.score, 2),
        "rows": rows,
        "samples": samples,
        "coverage": round(100 * float(np.mean((lows <= population.score) & (population.score <= highs))), 1),
        "width": round(float(np.mean(highs - lows)), 2),
        "needed_width": round(float(np.ptp(np.percentile(scores, [2.5, 97.5]))), 2),
    }


if __name__ == "__main__":
    results = [simulate(population, rows) for population in populations() for rows in ROWS]
    store_figures("interval-coverage", {"cells": results})
