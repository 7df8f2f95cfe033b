"""Each team's best submissions, ranked."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from dialoglue.registry.tasks import Task
from dialoglue.scoring.official import leaderboard_score
from dialoglue.scoring.score import Interval
from dialoglue.server.hosting.store import Submission
from dialoglue.support.results import Result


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
    """Of equal scores, the earlier comes first."""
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
    """Only teams with a score on every task have an average."""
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
