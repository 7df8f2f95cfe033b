"""Intervals hold their score and the truth, and p-values are those of the exact tests."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, pearsonr, spearmanr
from sklearn.metrics import f1_score

import dialoglue
from benchmarks.results.stored import figures_of
from benchmarks.studies import interval_coverage
from dialoglue.metrics.intervals import confidence_interval
from dialoglue.metrics.label_counts import LabelCounts, single_label
from dialoglue.metrics.measures import Correlation, Share, measured
from dialoglue.metrics.paired import paired_test
from helpers.toy_tasks import slot_row, write_lines


@pytest.mark.parametrize(("right", "rows"), [(8, 8), (0, 8), (1, 1), (24, 25), (870, 1000)])
def test_the_interval_of_an_accuracy_is_the_exact_one(right, rows):
    expected = [100 * limit for limit in binomtest(right, rows).proportion_ci(method="exact")]
    assert confidence_interval(Share(np.arange(rows) < right)) == pytest.approx(expected)


@pytest.mark.parametrize("found", [0, 1, 6])
def test_an_interval_holds_its_score_where_every_slot_is_rare(make_card, found):
    card = make_card("slots", [slot_row(f"at {n}", (f"slot{n}", str(n))) for n in range(6)])
    given = [row | {"spans": row["spans"] * (n < found)} for n, row in enumerate(dialoglue.export(card))]
    result = dialoglue.score(card, given)
    low, high = result["interval"]
    assert result["metrics"]["f1"] == pytest.approx(100 * found / 6)
    assert low <= result["metrics"]["f1"] <= high and high - low > 10


def test_the_stored_coverage_is_the_simulations_and_meets_its_target():
    stored = figures_of("interval-coverage")["cells"]
    assert min(row["coverage"] for row in stored) >= 93
    cells = dict(zip(product(interval_coverage.populations(), interval_coverage.ROWS), stored, strict=True))
    for metric in ("accuracy", "f1", "joint_goal_accuracy"):
        cell = next(cell for cell in cells if cell[0].metric == metric)
        assert interval_coverage.simulate(*cell) == pytest.approx(cells[cell], abs=0.11)


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (6, 0), (8, 1), (3, 3), (2, 9), (30, 15)])
def test_right_or_wrong_rows_get_mcnemars_exact_test(wins, losses):
    one, other = [1] * wins + [0] * losses + [1] * 5, [0] * wins + [1] * losses + [1] * 5
    _, (low, high), p_value = paired_test([Share(one)], [Share(other)])
    assert p_value == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert (low <= 0 <= high) == (p_value >= 0.05)


def test_the_two_orders_of_a_pair_mirror_each_other():
    one, other = [Share([1, 1, 2, 0, 2, 1], [2] * 6)], [Share([0, 1, 1, 1, 0, 1], [2] * 6)]
    assert paired_test(one, other, 200) == paired_test(other, one, 200).reversed()


def exact_p_value(score, one, other):
    """Over every way to swap the units' predictions."""
    gaps = [
        abs(score(np.where(swaps, other, one)) - score(np.where(swaps, one, other)))
        for swaps in product([False, True], repeat=len(one))
    ]
    return np.mean(np.array(gaps) >= gaps[0] - 1e-12)


def test_macro_f1_gets_the_exact_permutation_test():
    gold, one, other = map(list, ("aabbc", "aabbc", "bcacb"))
    measures = ([LabelCounts(map(single_label, gold, side)).macro_f1()] for side in (one, other))
    expected = exact_p_value(lambda side: f1_score(gold, side, average="macro"), one, other)
    assert paired_test(*measures).p_value == pytest.approx(expected)


@pytest.mark.parametrize(("reference", "of_ranks"), [(pearsonr, False), (spearmanr, True)])
@pytest.mark.parametrize("changed", [1, 3])
def test_a_few_changed_numbers_get_the_exact_test_though_they_move_the_scale(reference, of_ranks, changed):
    truth = np.linspace(0, 5, 30)
    one = truth + np.random.RandomState(0).normal(0, 0.3, 30)
    other = np.where(np.arange(30) < changed, 5, one)
    _, (low, high), p_value = paired_test(*([Correlation(truth, side, of_ranks=of_ranks)] for side in (one, other)))
    expected = exact_p_value(lambda head: reference(truth, [*head, *one[changed:]])[0], one[:changed], other[:changed])
    assert p_value == pytest.approx(expected) and low <= 0 < high


def test_a_systems_scale_makes_no_difference_to_a_correlation():
    truth, one, other = np.arange(20) + np.random.RandomState(0).normal(0, [[0], [1], [9]], (3, 20))
    plain, scaled = (paired_test([Correlation(truth, one)], [Correlation(truth, by * other)]) for by in (1, 50))
    assert plain.p_value == pytest.approx(scaled.p_value) and plain.p_value < 0.05


def test_dialogues_are_swapped_whole():
    turns, one, other = [5, 3, 8, 2, 6, 4], [5, 3, 6, 2, 1, 4], [1, 0, 2, 2, 3, 3]
    assert paired_test([Share(one, turns)], [Share(other, turns)]).p_value == exact_p_value(sum, one, other)


def test_invented_slot_types_are_counted_beside_f1(cli, make_card, tmp_path):
    card = make_card("slots", [slot_row(f"at {n}", ("time", str(n))) for n in range(4)])
    more = [{"slot": slot, "start": 0, "end": 2} for slot in ("mood", "colour")]
    given = write_lines(tmp_path / "a.jsonl", [row | {"spans": row["spans"] + more} for row in dialoglue.export(card)])
    result = cli("score", card, given, "--json").json
    assert (result["metrics"], result["invented_slots"]) == ({"f1": 50, "micro_f1": 50}, 2)
    assert "2 invented slot types\n" in cli("score", card, given).out
    rows = [row | {"spans": row["spans"] + more} for row in dialoglue.export("demo-slots")]
    given = write_lines(tmp_path / "b.jsonl", rows)
    for command in (("score", "demo-slots", given), ("compare", "demo-slots", given, given)):
        assert "micro_f1 counts as wrong and" in cli(*command, "--format", "markdown").out


def test_units_with_the_same_numbers_share_a_pattern_in_sorted_order():
    values = np.random.RandomState(0).randint(-2, 3, (200, 3)) / 2
    patterns, members = measured(values)
    assert np.array_equal(patterns, np.unique(values, axis=0))
    assert np.array_equal(patterns[members], values)
