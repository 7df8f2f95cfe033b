"""The order of predictions without ids, where the task has two: its own, and that of its handout."""

from collections.abc import Callable, Sequence
from random import Random

from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced
from dialoglue.types import Example, Record

_ROWS_TO_TELL_BY = 200
_SHUFFLES = 200

Records = Sequence[Record | None]
Judge = Callable[[Sequence[Example], Records], tuple[float, bool]]
"""It gives the score of predictions for some rows, and whether all are right."""


class OrderInDoubt(InputError):
    """The predictions have only their order to go by, and that may be either of the two."""


class OutOfOrder(InputError):
    """The file itself shows that its predictions are not in the order that was tried."""


def plain_order(
    orders: Sequence[Sequence[Example]], read: Callable[[Sequence[Example]], Records], judge: Judge
) -> Sequence[Example] | None:
    """Find the one order that the file does not refute, or else in which its predictions are plainly no chance."""
    possible: list[tuple[Sequence[Example], Records]] = []
    errors: list[InputError] = []
    for rows in orders:
        try:
            with silenced():
                possible.append((rows, read(rows)))
        except InputError as error:
            errors.append(error)
    faults = [error for error in errors if not isinstance(error, OutOfOrder)]
    if not possible:
        raise (faults or errors)[0]
    by_id = [dict(zip((row.id for row in rows), records, strict=True)) for rows, records in possible]
    if not faults and all(own == by_id[0] for own in by_id):
        return possible[0][0]
    scores = [judge(rows, records)[0] for rows, records in possible]
    rows, records = possible[scores.index(max(scores))]
    if scores.count(max(scores)) == 1 and _beats_chance(rows, records, judge):
        return rows
    if faults:
        raise faults[0]
    return None


def _beats_chance(rows: Sequence[Example], records: Records, judge: Judge) -> bool:
    """In a wrong order, predictions score as in any shuffled one."""
    random = Random(0)
    sample = random.sample(range(len(rows)), min(len(rows), _ROWS_TO_TELL_BY))
    rows, shuffled = [rows[place] for place in sample], [records[place] for place in sample]
    score, is_perfect = judge(rows, shuffled)
    if is_perfect:
        return True
    for _ in range(_SHUFFLES):
        random.shuffle(shuffled)
        if judge(rows, shuffled)[0] >= score:
            return False
    return True
