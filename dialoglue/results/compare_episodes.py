"""Whether one system is better than another in the same episodes."""

from collections.abc import Sequence
from statistics import fmean

from dialoglue.results.compared_rows import Asked
from dialoglue.results.differences import Difference, SystemComparison, SystemScores
from dialoglue.results.sides import Side
from dialoglue.runs.comparability import Group, episodes_key
from dialoglue.runs.evaluation import flattered
from dialoglue.runs.result import RunResult
from dialoglue.runs.stored_tests import episodes_test
from dialoglue.support.errors import InputError, counted, first_few, unknown
from dialoglue.support.notices import collect_warnings, warn


def compare_episodes(task: str | None, sides: Sequence[Side], asked: Asked, metric: str | None) -> SystemComparison:
    """Pair two systems' runs by seed and by episode, and test the differences that they have stored."""
    with collect_warnings() as warnings:
        baseline, candidate = _paired(sides, [_runs_of(side, task, asked) for side in sides])
    first = baseline[0]
    stored = [run.episodes.scores for run in (*baseline, *candidate) if run.episodes]
    known = [name for name in stored[0] if all(name in scores for scores in stored)]
    wanted = first.main_metric if metric is None else metric.lower()
    if wanted not in known:
        raise unknown("metric", wanted, known)
    scores = ([run.metrics[wanted] for run in runs] for runs in (baseline, candidate))
    a, b = (SystemScores(name=side.name, scores=own, mean=fmean(own)) for side, own in zip(sides, scores, strict=True))
    return SystemComparison(
        **dict(Difference(metric=wanted, a=a, b=b, **episodes_test(baseline, candidate, wanted)._asdict())),
        task=first.task,
        split=first.split,
        target=first.setting.target,
        rows=max(run.rows for run in baseline),
        left_out=len(first.left_out_ids),
        paired_seeds=[run.seed for run in baseline],
        episodes=len(baseline) * len(stored[0][wanted]),
        main_metric=first.main_metric,
        warnings=warnings,
    )


def _runs_of(side: Side, task: str | None, asked: Asked) -> Group:
    """Find the side's one system of episodes among those that the caller's arguments allow."""

    wanted = {key: getattr(asked.setting, key, None) for key in ("target", "shots", "ways", "episodes")}

    def is_wanted(run: RunResult) -> bool:
        is_in_setting = all(getattr(run.setting, key) == value for key, value in wanted.items() if value)
        is_on_rows = task in (None, run.task) and run.split.endswith(asked.split or "")
        return bool(run.episodes) and is_in_setting and is_on_rows and asked.seed in (None, run.seed)

    groups = [own for group in side.groups if (own := list(filter(is_wanted, group)))]
    if not groups:
        raise InputError(
            f"{side.name} has no run of episodes on these rows. Episodes compare only with the same episodes."
        )
    if len(groups) > 1:
        raise InputError(
            f"{side.name} holds episodes of several systems or settings: "
            f"{first_few([group[0].folder for group in groups])}. Give the folder of one system's seeds."
        )
    if any(run.best_of for run in groups[0]):
        warn(flattered(side.name))
    return groups[0]


def _paired(sides: Sequence[Side], groups: Sequence[Group]) -> list[Group]:
    shared = set.intersection(*(set(map(episodes_key, runs)) for runs in groups))
    if not shared:
        raise InputError(
            f"{sides[0].name} and {sides[1].name} were run on different episodes. Run both on the same data, with the "
            "same `ways=`, `shots=`, `episodes=`, `target=` and `seed=`."
        )
    if lone := [str(run.seed) for runs in groups for run in runs if episodes_key(run) not in shared]:
        warn(f"Left out {counted(len(lone), 'seed')} that only one system has: {first_few(lone)}.")
    return [[run for run in runs if episodes_key(run) in shared] for runs in groups]
