"""The uncertainty that comes from the choice of test rows."""

from collections.abc import Sequence

import numpy as np

from dialoglue.kinds.base import Comparison, Floats

RESAMPLES = 10_000
_CELLS_AT_ONCE = 5_000_000


def resampled_scores(comparisons: Sequence[Comparison]) -> Floats:
    """The main metric of each (resamples x comparisons), all on the same resamples of rows or whole dialogues.

    Those with equal statistics are interchangeable, so a resample is one multinomial draw over the distinct ones.
    """
    tables = [comparison.statistics for comparison in comparisons]
    joint = np.zeros(len(tables[0].members), dtype=np.int64)
    for patterns, members in tables:
        _, firsts, joint, counts = np.unique(
            joint * patterns.shape[0] + members, return_index=True, return_inverse=True, return_counts=True
        )
    distinct = [patterns[members[firsts]] for patterns, members in tables]
    random, step, scores = np.random.RandomState(0), max(_CELLS_AT_ONCE // max(distinct[0].shape), 1), []
    for done in range(0, RESAMPLES, step):
        draws = random.multinomial(counts.sum(), counts / counts.sum(), size=min(step, RESAMPLES - done))
        pairs = zip(comparisons, distinct, strict=True)
        scores.append(np.column_stack([comparison.aggregate(draws @ table) for comparison, table in pairs]))
    return np.concatenate(scores)


def percentile_interval(scores: Floats) -> list[float]:
    return np.percentile(scores, [2.5, 97.5]).tolist()
