from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.splits.sampling import about_so_many

TASK = dialoglue.load_task("demo-intents")


def ids(split="train", **keywords):
    return [row["id"] for row in dialoglue.export(TASK, split, **keywords)]


@given(st.integers(-5, 2**70), st.integers(1, 9), st.floats(0.02, 0.5))
def test_smaller_budgets_nest_in_larger_ones(seed, shots, fraction):
    for small, large in [
        (Setting(shots=shots), Setting(shots=shots + 1)),
        (Setting(fraction=fraction), Setting(fraction=fraction * 2)),
    ]:
        assert set(ids(setting=small, seed=seed)) < set(ids(setting=large, seed=seed))


def test_shots_count_per_label_and_cut_validation_but_not_test():
    for split, expected in {"train": 2, "validation": 2, "test": 5}.items():
        labels = Counter(row["label"] for row in dialoglue.export(TASK, split, setting=Setting(shots=2)))
        assert list(labels.values()) == [expected] * 8


def test_shots_of_a_slot_task_are_rows():
    assert len(dialoglue.export("demo-slots", "train", setting=Setting(shots=7))) == 7


def test_the_seed_picks_the_sample():
    samples = [ids(setting=Setting(fraction=0.25), seed=seed) for seed in (0, 0, 1)]
    assert samples[0] == samples[1] != samples[2]
    assert len(samples[0]) == 20


def test_too_many_shots_and_lost_labels_are_said(caplog):
    assert len(ids(setting=Setting(shots=11))) == 80
    assert "ask_price has 10" in caplog.text
    ids(setting=Setting(fraction=0.01))
    assert "leaves 7 labels without a training row" in caplog.text


def test_a_limit_shows_in_the_signature():
    result = dialoglue.score(TASK, dialoglue.export(TASK, limit=9, seed=3), limit=9, seed=3)
    assert result["rows"] == 9
    assert "limit:9|dialoglue" in result["signature"]


@pytest.mark.parametrize(
    "keywords",
    [{"shots": -1}, {"fraction": 10}, {"fraction": float("nan")}, {"name": "few", "shots": 3}, {"name": "fwe"}],
)
def test_impossible_settings_are_refused(keywords):
    with pytest.raises(InputError):
        Setting(**keywords)


def test_a_sample_of_validation_rows_has_whole_dialogues():
    task = dialoglue.load_task("demo-state")
    rows = task.split("train")
    sample = about_so_many(task.kind, rows, 20)
    assert sample == [row for row in rows if task.kind.unit(row) in set(map(task.kind.unit, sample))]
    assert 10 < len(sample) < 30 and about_so_many(task.kind, rows, 1000) == rows
