"""The hosted tasks, their store and their rules, apart from HTTP."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dialoglue.data.own.locations import task_folders
from dialoglue.registry.destinations import check_folder
from dialoglue.registry.finding import load_tasks, suites_among
from dialoglue.registry.tasks import Task
from dialoglue.server.hosting import store as storage
from dialoglue.server.hosting.private_task import PrivateTask
from dialoglue.server.hosting.standings import Standings, standings_of
from dialoglue.server.hosting.store import LimitReached, Store, Submission
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform, warn

LONGEST_NOTE = 200


@dataclass(frozen=True)
class Rules:
    per_day: int
    """For each team and task, from midnight UTC."""
    largest_upload: int
    split: str = "test"


class Upload(NamedTuple):
    path: Path
    name: str = ""
    note: str = ""
    columns: Sequence[str] = ()


class Competition:
    def __init__(self, names: Sequence[str], folder: Path, rules: Rules) -> None:
        tasks = load_tasks(names)
        check_folder(folder, "store", tasks=tasks)
        store = Store(folder)
        self.store, self.rules = store, rules
        for name, count in Counter(task.name for task in tasks).items():
            if count > 1:
                raise InputError(f"{count} of the tasks are called {name}, and need an address each. Rename one.")
        self.tasks = {task.name: PrivateTask(task, rules.split, store.secret, rules.largest_upload) for task in tasks}
        self.suites = _whole_suites(names, tasks)
        self._score_again()
        self.left_out = Counter(one.task for one in store.submissions() if one.task in self.tasks)
        self.left_out -= Counter(one.task for one in self.submissions())
        for name, count in self.left_out.items():
            warn(f"The rows of {name} changed, so the page leaves out {counted(count, 'earlier submission')}.")
        if guessable := sum(one.has_own_ids for one in self.submissions()):
            warn(
                f"{counted(guessable, 'earlier submission')} came under a task's own ids, which could be guessed. "
                "The page marks each score that rests on one."
            )

    def left_today(self, team: str, task: str) -> int:
        return max(self.rules.per_day - self.store.used_today(team, task), 0)

    def submit(self, team: str, task: str, upload: Upload) -> Submission:
        """Nobody sees a score that the store has not counted."""
        hosted, note = self.tasks[task], " ".join(upload.note.split())
        if not self.left_today(team, task):
            raise LimitReached
        if len(note) > LONGEST_NOTE:
            raise InputError(f"The note has {len(note):,} characters, and the limit is {LONGEST_NOTE}. Shorten it.")
        path, predictions = hosted.rows.read(upload.path, upload.name, upload.columns)
        score = hosted.score(predictions)
        submission = Submission(
            team=team,
            task=task,
            upload=secrets.token_hex(16) + path.suffix,
            note=note,
            time=storage.now().isoformat(timespec="seconds"),
            inputs=hosted.rows.digest,
            scoring=hosted.scoring,
            has_own_ids=False,
            score=score,
        )
        self.store.add(submission, path, predictions, self.rules.per_day)
        return submission

    def submissions(self) -> list[Submission]:
        """Those whose scores compare."""
        scorings = {name: hosted.scoring for name, hosted in self.tasks.items()}
        return [one for one in self.store.submissions() if one.scoring == scorings.get(one.task)]

    def standings(self) -> Standings:
        return standings_of(self.submissions(), [hosted.task for hosted in self.tasks.values()], self.suites)

    def _score_again(self) -> None:
        """Follow corrected labels and changed metrics. Predictions for other rows stay stored, and off the page."""
        stored = self.store.submissions()
        for name, hosted in self.tasks.items():
            stale = [one for one in stored if one.task == name and one.scoring != hosted.scoring]
            if fitting := [one for one in stale if one.inputs == hosted.rows.digest]:
                inform(f"The labels or the scoring of {name} changed. Scoring {counted(len(fitting), 'upload')} again.")
            for one in fitting:
                try:
                    score = hosted.score(self.store.predictions(one.upload))
                except RuntimeError as error:
                    warn(f"The upload {one.upload} of {one.team!r} is left out. {error.__cause__}")
                else:
                    self.store.replace_score(one.upload, hosted.scoring, score)


def _whole_suites(names: Sequence[str], tasks: Sequence[Task]) -> dict[str, list[Task]]:
    """Those of which every task is hosted. A folder of tasks is one too."""
    hosted = {task.location: task for task in tasks}
    folders = {Path(name).resolve().name: load_tasks(name) for name in names if len(task_folders(Path(name))) > 1}
    return {
        name: [hosted[task.location] for task in members]
        for name, members in (suites_among(names) | folders).items()
        if all(task.location in hosted for task in members)
    }
