"""Paired tests of two systems' finished runs, from what those have stored and without their task's data."""

from dialoglue.metrics.paired import PairedTest, across_episodes, across_folds, paired_test
from dialoglue.predictions.rows import PREDICTIONS_FILE
from dialoglue.runs.comparability import Group, episodes_key, grouped, share_shots
from dialoglue.runs.folder import MEASURE_FILE, TARGET_ONLY_MEASURE_FILE, RunFolder
from dialoglue.runs.result import RunResult
from dialoglue.support.files import read_json_lines


def stored_test(one: Group, other: Group) -> PairedTest | None:
    """Test the first system's main metric less the other's, as `compare` does. Give None if they cannot be paired."""
    if one[0].main_metric != other[0].main_metric:
        return None
    if one[0].episodes or other[0].episodes:
        are_paired = list(map(episodes_key, one)) == list(map(episodes_key, other))
        return episodes_test(one, other, one[0].main_metric) if are_paired else None
    return _of_measures(one, other)


def control_test(runs: Group) -> PairedTest | None:
    """Test a transfer's control less the transfer itself. Give None if the runs have not stored enough."""
    if not runs[0].episodes:
        return _of_measures(runs, runs, first_file=TARGET_ONLY_MEASURE_FILE)
    differences = [
        _less(run.episodes.target_only, run.episodes.scores[run.main_metric])
        for run in runs
        if run.episodes and run.episodes.target_only
    ]
    if len(differences) < len(runs):
        return None
    return across_episodes(differences, seeds_have_sources=any(map(_has_own_source, runs)))


def _of_measures(one: Group, other: Group, first_file: str = MEASURE_FILE) -> PairedTest | None:
    first, second = (grouped(runs, lambda run: run.data["scored"].sha256) for runs in (one, other))
    if first.keys() != second.keys():
        return None
    tests = [test for rows in first if (test := _on_same_rows(first[rows], second[rows], first_file))]
    if len(tests) < len(first):
        return None
    return tests[0] if len(tests) == 1 else across_folds(tests, [_scored_ids(runs[0]) for runs in first.values()])


def _on_same_rows(one: Group, other: Group, first_file: str) -> PairedTest | None:
    sides = (one, first_file), (other, MEASURE_FILE)
    stored = [found for runs, file in sides for run in runs if (found := RunFolder(run.folder).measure(file))]
    if len(stored) < len(one) + len(other) or any(found.layout != stored[0].layout for found in stored):
        return None
    measures = [found.measure for found in stored]
    return paired_test(measures[: len(one)], measures[len(one) :], pairs_seeds=share_shots(one, other))


def _scored_ids(run: RunResult) -> set[str]:
    return {str(record.get("id")) for _, record in read_json_lines(run.folder / PREDICTIONS_FILE)}


def episodes_test(one: Group, other: Group, metric: str) -> PairedTest:
    """Test the first system's metric less the other's, over the episodes that both have met in the same order."""
    differences = [
        _less(a.episodes.scores[metric], b.episodes.scores[metric])
        for a, b in zip(one, other, strict=True)
        if a.episodes and b.episodes
    ]
    return across_episodes(differences, seeds_have_sources=any(map(_has_own_source, (*one, *other))))


def _less(one: list[float], other: list[float]) -> list[float]:
    return [first - second for first, second in zip(one, other, strict=True)]


def _has_own_source(run: RunResult) -> bool:
    """Tell whether a run's episodes started from a source model that was trained with its seed."""
    is_used = run.episodes is not None and run.episodes.source_used
    return is_used and run.source_stage is not None and run.signature.source_seed is None
