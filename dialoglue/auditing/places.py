"""Where a task's rows stand in its files."""

from typing import NamedTuple

from dialoglue.registry.tasks import Task


class Place(NamedTuple):
    split: str
    where: str


def places_of(task: Task) -> list[Place]:
    """In the order of `all_rows`."""
    # As in `check`, the rows of a release that `prepare` has converted are known by their ids.
    read = task.sources.unchecked_rows(task.card.own_splits) if task.own_copy is None else {}
    places = []
    for split in task.card.own_splits:
        if not task.card.hides(split):
            examples, rows = task.split(split), read.get(split, [])
            wheres = [row.where for row in rows] if len(rows) == len(examples) else [row.id for row in examples]
            places += [Place(split, where) for where in wheres]
    return places
