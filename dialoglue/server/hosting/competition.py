"""The hosted tasks, which alone hold the labels, and their standings and rules, apart from HTTP."""

import hmac
import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dialoglue.data.folders import task_folders
from dialoglue.metrics.intervals import FEWEST_TRUSTED
from dialoglue.metrics.measures import Share
from dialoglue.registry.destinations import check_folder
from dialoglue.registry.names import load_tasks, suites_among
from dialoglue.registry.tasks import Task
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.scoring.official.entries import leaderboard_score
from dialoglue.scoring.score import Interval
from dialoglue.server.hosting import store as storage
from dialoglue.server.hosting.requirements import check_names
from dialoglue.server.hosting.store import LimitReached, PublicScore, Store, Submission
from dialoglue.server.hosting.uploads import BlindRows
from dialoglue.splits import Selection
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import digest, file_digest
from dialoglue.support.notices import inform, silenced, warn
from dialoglue.support.version import VERSION
from dialoglue.types import Record

_DECIMALS = 2
_SCORING_RULES = 2
"""Raise it when a metric comes to give another value under its name, so that stored submissions are scored again."""


class PrivateTask:
    """A hosted task: the one place that holds its labels, and decides what is told of a score."""

    def __init__(self, task: Task, split: str, secret: bytes, largest_upload: int) -> None:
        """Load the task and score a trial.

        A task that cannot be scored fails here, and all that scoring loads is loaded before any thread needs it.
        """
        self.task, self._evaluator = task, Evaluator(Selection(task, split=split))
        self.rows = BlindRows(task, self._evaluator.gold, secret, largest_upload)
        self.download = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in self.rows.records).encode()
        official = [task.card.official.metric] if task.card.official else []
        self._shown = dict.fromkeys(
            [task.main_metric, *task.card.metrics, *official, *task.kind.optional_parts.values()]
        )
        trial = self._score(self._evaluator.trivial_predictions(self.rows.schema))
        rules = [list(trial.metrics), _SCORING_RULES, VERSION]
        self.scoring = digest([self._evaluator.fingerprint, task.schema.to_json(), rules])
        if official and official[0] not in trial.metrics:
            warn(
                f"{task.name} has no {official[0]}, since BERT's vocabulary could not be downloaded, so its suites "
                "have no average."
            )
        self._warn_if_labels_are_known()
        self._warn_if_the_gold_would_be_refused()

    def score(self, records: Mapping[str, Record]) -> PublicScore:
        try:
            return self._score([records[row.id] for row in self._evaluator.gold])
        except ValueError as error:  # An InputError would reach the team, and this one has seen the labels.
            raise RuntimeError(f"An upload for {self.task.name} was read, but could not be scored.") from error

    def _score(self, records: Sequence[Record]) -> PublicScore:
        """Score the records, and round all but counts of right rows.

        The last digits of any other figure could spell out many labels at once.
        """
        with silenced():  # Warnings about a team's predictions are not for the organiser's log.
            score, _, comparison = self._evaluator.assess(records)

        def told(value: float, metric: str) -> float:
            measure = comparison.measures.get(metric)
            return value if isinstance(measure, Share) and measure.is_binomial else round(value, _DECIMALS)

        low, high = (told(limit, score.main_metric) for limit in score.interval)
        metrics = {name: told(score.metrics[name], name) for name in self._shown if name in score.metrics}
        return PublicScore(metrics=metrics, interval=(low, high))

    def _warn_if_labels_are_known(self) -> None:
        name, gold = self.task.name, self._evaluator.gold
        if self.task.is_shipped:
            warn(f"The labels of {name} are published, so any team can look them up.")
        elif len(gold) < FEWEST_TRUSTED:
            warn(f"{name} has only {counted(len(gold), 'row')} to score, so a few scores reveal much of its labels.")

    def _warn_if_the_gold_would_be_refused(self) -> None:
        """Warn the organiser, since a refusal itself may not go by the gold."""
        try:
            check_names(list(map(self.task.kind.write, self._evaluator.gold)), self.task.schema)
        except InputError:
            warn(
                f"Most scored rows of {self.task.name} have labels or slots that no training row has, so even right "
                "predictions would be refused. Add a training row for each, and the page will list them."
            )


class TaskStanding(Result):
    rank: int
    team: str
    task: str
    metric: str
    score: float
    interval: Interval
    metrics: dict[str, float]
    note: str
    time: str
    submissions: int
    has_own_ids: bool
    """Whether this score's predictions came under the task's own ids, which could be guessed."""


class SuiteStanding(Result):
    rank: int
    team: str
    suite: str
    average: float
    tasks: dict[str, float]
    """Each one's official score."""
    has_own_ids: bool
    """Whether those of any of its scores did."""


class Standings(Result):
    rows: list[TaskStanding]
    suites: list[SuiteStanding]


def standings_of(
    submissions: Sequence[Submission], tasks: Sequence[Task], suites: Mapping[str, Sequence[Task]]
) -> Standings:
    rows = [row for task in tasks for row in _on_task(task, [one for one in submissions if one.task == task.name])]
    return Standings(rows=rows, suites=[row for name, own in suites.items() for row in _on_suite(name, own, rows)])


def _on_task(task: Task, submissions: Sequence[Submission]) -> list[TaskStanding]:
    """Rank the teams on a task by their best scores. Of equal scores, the earlier comes first."""
    by_team: dict[str, list[Submission]] = {}
    for submission in sorted(submissions, key=lambda one: -one.score.metrics[task.main_metric]):
        by_team.setdefault(submission.team, []).append(submission)
    scores = [own[0].score.metrics[task.main_metric] for own in by_team.values()]
    return [
        TaskStanding(
            rank=scores.index(score) + 1,
            team=best.team,
            task=task.name,
            metric=task.main_metric,
            score=score,
            interval=best.score.interval,
            metrics=best.score.metrics,
            note=best.note,
            time=best.time,
            submissions=1 + len(others),
            has_own_ids=best.has_own_ids,
        )
        for score, (best, *others) in zip(scores, by_team.values(), strict=True)
    ]


def _on_suite(suite: str, tasks: Sequence[Task], rows: Sequence[TaskStanding]) -> list[SuiteStanding]:
    """Rank the teams by their averages. Only teams with a score on every task have one."""
    shares: dict[str, dict[str, float]] = {}
    marked = set()
    for task in tasks:
        for row in rows:
            if row.task == task.name and (share := leaderboard_score(task, row.metrics)) is not None:
                shares.setdefault(row.team, {})[task.name] = share
                if row.has_own_ids:
                    marked.add(row.team)
    averages = {team: fmean(own.values()) for team, own in shares.items() if len(own) == len(tasks)}
    ranked = sorted(averages.items(), key=lambda pair: -pair[1])
    scores = [round(average, 9) for _, average in ranked]
    return [
        SuiteStanding(
            rank=scores.index(score) + 1,
            team=team,
            suite=suite,
            average=average,
            tasks=shares[team],
            has_own_ids=team in marked,
        )
        for score, (team, average) in zip(scores, ranked, strict=True)
    ]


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
    form_id: str | None = None
    """Of the page's form that it came from, if any. The same upload from the same form counts once."""


class Competition:
    def __init__(self, names: Sequence[str], folder: Path, rules: Rules) -> None:
        tasks = load_tasks(names)
        check_folder(folder, "store", tasks=tasks)
        store = Store(folder)
        self.store, self.rules = store, rules
        for name, count in Counter(task.name for task in tasks).items():
            if count > 1:
                raise InputError(
                    f"{count} of the tasks are called {name}, and each needs a name of its own in the URL. Rename one."
                )
        self.tasks = {task.name: PrivateTask(task, rules.split, store.secret, rules.largest_upload) for task in tasks}
        self.suites = _whole_suites(names, tasks)
        self._score_again()
        self.left_out = Counter(one.task for one in store.submissions() if one.task in self.tasks)
        self.left_out -= Counter(one.task for one in self.submissions())
        for name, count in self.left_out.items():
            warn(f"The rows of {name} changed, so the page leaves out {counted(count, 'earlier submission')}.")
        if guessable := sum(one.has_own_ids for one in self.submissions()):
            warn(
                f"{counted(guessable, 'earlier submission')} used the task's original row ids, which can give labels "
                "away. The page marks their scores."
            )

    def left_today(self, team: str, task: str) -> int:
        return max(self.rules.per_day - self.store.used_today(team, task), 0)

    def submit(self, team: str, task: str, upload: Upload) -> Submission:
        """Score an upload and store it. Nobody sees a score that the store has not counted."""
        hosted, note = self.tasks[task], " ".join(upload.note.split())
        name = self._name_of(team, task, upload)
        if earlier := next((one for one in self.submissions(team) if one.upload.startswith(name)), None):
            return earlier
        if not self.left_today(team, task):
            raise LimitReached
        if len(note) > LONGEST_NOTE:
            raise InputError(f"The note has {len(note):,} characters, and the limit is {LONGEST_NOTE}. Shorten it.")
        path, predictions = hosted.rows.read(upload.path, upload.name, upload.columns)
        score = hosted.score(predictions)
        submission = Submission(
            team=team,
            task=task,
            upload=name + path.suffix,
            note=note,
            time=storage.now().isoformat(timespec="seconds"),
            inputs=hosted.rows.digest,
            scoring=hosted.scoring,
            has_own_ids=False,
            score=score,
        )
        self.store.add(submission, path, predictions, self.rules.per_day)
        return submission

    def _name_of(self, team: str, task: str, upload: Upload) -> str:
        """Give an upload a name that nobody can guess, and that is the same if a form is sent twice."""
        if upload.form_id is None:
            return secrets.token_hex(16)
        sent = [team, self.tasks[task].scoring, task, upload.form_id, upload.note, upload.columns]
        return hmac.new(self.store.secret, digest([sent, file_digest(upload.path)]).encode(), "sha256").hexdigest()[:32]

    def submissions(self, team: str | None = None) -> list[Submission]:
        """List the submissions whose scores compare, of one team or of all, the oldest first."""
        scorings = {name: hosted.scoring for name, hosted in self.tasks.items()}
        return [one for one in self.store.submissions(team) if one.scoring == scorings.get(one.task)]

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
    """Find the suites of which every task is hosted. A folder of tasks is one too."""
    hosted = {task.location: task for task in tasks}
    folders = {Path(name).resolve().name: load_tasks(name) for name in names if len(task_folders(Path(name))) > 1}
    return {
        name: [hosted[task.location] for task in members]
        for name, members in (suites_among(names) | folders).items()
        if all(task.location in hosted for task in members)
    }
