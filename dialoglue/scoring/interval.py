"""The uncertainty that comes from the choice of test rows."""

import numpy as np

from dialoglue.kinds.base import Comparison

RESAMPLES = 10_000


def bootstrap_interval(comparison: Comparison) -> tuple[float, float]:
    """The 95% percentile interval of the main metric, resampling rows or whole dialogues.

    Those with equal statistics are interchangeable, so a resample is one multinomial draw over the distinct ones.
    """
    distinct, counts = np.unique(comparison.statistics, axis=0, return_counts=True)
    draws = np.random.RandomState(0).multinomial(counts.sum(), counts / counts.sum(), size=RESAMPLES)
    low, high = np.percentile(comparison.aggregate(draws @ distinct), [2.5, 97.5])
    return float(low), float(high)
