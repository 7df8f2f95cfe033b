"""The shorter training of small data: which keys it takes, and how it draws its rows."""

from collections import Counter

import pytest

from dialoglue.models.encoder.decoding.spans import Candidate, Grammar
from dialoglue.models.encoder.training.plan import MixedPlan, Plan, WeightedPlan
from dialoglue.models.recipes import resolve_recipe
from dialoglue.support.errors import InputError


def options_of(kind="state", recipe="fast", transfer=False, **overrides):
    return resolve_recipe(recipe, kind, overrides=overrides, transfer=transfer).options


@pytest.mark.parametrize("kind", ["multilabel", "parse", "state"])
def test_only_small_data_trains_for_fewer_steps(kind):
    options = options_of(kind)
    assert options.for_rows(options.small_rows + 1) == options
    assert Plan(200, options.for_rows(200), 0).steps <= Plan(200, options, 0).steps / 2
    for other in options_of(kind, "strong"), options_of(kind, "multilingual"):
        assert other.for_rows(200) == other


@pytest.mark.parametrize("kind", ["intent", "multilabel", "parse", "state"])
def test_the_control_of_a_transfer_trains_for_no_fewer_steps_than_the_plain_recipe(kind):
    plain, control = (options_of(kind, transfer=transfer).for_rows(200) for transfer in (False, True))
    assert Plan(200, control, 0).steps >= Plan(200, plain, 0).steps


def test_a_key_that_is_set_holds_at_every_size(tmp_path):
    usual = options_of().learning_rate
    recipe = resolve_recipe("fast", "state", overrides={"learning_rate": usual})
    assert recipe.changes == (f"learning_rate={usual}",)
    path = tmp_path / "mine.toml"
    path.write_text(f'based_on = "fast"\n[kinds.state]\nlearning_rate = {usual}\n')
    for options in recipe.options, options_of(recipe=path), options_of(source_learning_rate=usual).for_source():
        small = options.for_rows(50)
        assert small.learning_rate == usual != options_of().for_rows(50).learning_rate
        assert small.min_steps < options.min_steps
    assert options_of(batch_size=25).for_rows(50).epoch_steps(50) == 2 < options_of().for_rows(50).epoch_steps(50)


@pytest.mark.parametrize(
    ("small", "message"), [({"span_threshold": 0.1}, "span_threshold"), ({"min_steps": -1}, "greater than or equal")]
)
def test_a_faulty_table_is_refused(small, message):
    with pytest.raises(InputError, match=message):
        options_of(small=small)


@pytest.mark.parametrize(("rows", "steps"), [(3, 1), (20, 5), (60, 8), (400, 25)])
def test_few_rows_get_smaller_batches(rows, steps):
    plan = Plan(rows, options_of(batch_size=16, min_epoch_steps=8), 0)
    assert plan.epoch_steps == steps
    assert sorted(row for step in range(steps) for row in plan.batch(step)) == list(range(rows))


def weighted(seed=0):
    return WeightedPlan(40, options_of(batch_size=8, epochs=1, min_steps=98), seed, [0] * 30 + [2] * 10, 0.5)


def test_rows_are_drawn_by_their_values():
    plan = weighted()
    assert plan.steps == 98
    draws = Counter(row for step in range(95) for row in plan.batch(step))
    assert len(draws) == 40
    assert sum(draws[row] for row in range(30, 40)) / draws.total() == pytest.approx(0.5 + 0.5 / 4, abs=0.03)


def test_a_steps_draws_follow_from_the_seed_alone():
    plan = weighted()
    assert [plan.batch(step) for step in range(20)][17] == weighted().batch(17) != weighted(seed=1).batch(17)


def test_a_partner_can_draw_it_for_more_epochs_than_its_own():
    partner = Plan(8, options_of(batch_size=8, epochs=30, min_steps=0), 0)
    plan = MixedPlan(48, partner.options, 0, (weighted(), partner))
    assert {row for step in range(plan.steps) for row in plan.batch(step)} == set(range(48))


def test_the_bonus_keeps_a_bracket_whose_edges_are_in_doubt():
    found = [Candidate(0, 1, ("SL:GENRE",), 0.4, 0.6), Candidate(0, 0, ("SL:GENRE",), 0.35, 0.65)]
    plain, generous = (
        str(Grammar({("IN:FIND", "SL:GENRE")}, 3, bonus).best_tree(("folk", "songs"), {"IN:FIND": 1.0}, found)[0])
        for bonus in (0.0, 1.2)
    )
    assert (plain, generous) == ("[IN:FIND folk songs ]", "[IN:FIND [SL:GENRE folk songs ] ]")
