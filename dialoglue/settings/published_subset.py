"""A few-shot setting that has files of its own, and is no part of the training split."""

from dialoglue.examples import Example
from dialoglue.registry.tasks import Task


class SubsetTask(Task):
    """A task with those rows as its training split. If they are its validation rows, none are left to validate on."""

    def __init__(self, task: Task, name: str) -> None:
        self.__dict__ |= task.__dict__
        self._whole, self._subset = task, name

    def split(self, name: str) -> list[Example]:
        splits = self.card.splits
        if name == "validation" and splits[name].files == splits[self._subset].files:
            return []
        return self._whole.split(self._subset if name == "train" else name)
