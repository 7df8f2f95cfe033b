"""Nothing leaks between the stages of a transfer."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.leakage.screening import scored_rows
from dialoglue.splits import Selection, each_target
from helpers.toy_tasks import write_card

STAGES = ("source", "source-validation", "train", "validation", "unlabelled")
load_task = cache(dialoglue.load_task)


def select(task, split, setting, seed):
    return scored_rows(Selection(task, setting, seed, split))


def check_no_leak(task, setting, seed):
    rows = {split: select(task, split, setting, seed) for split in (*STAGES, "test")}
    units = {split: {task.kind.unit(row) for row in part} for split, part in rows.items()}
    assert units["test"] and units["source"]
    assert all(units["test"].isdisjoint(units[split]) for split in STAGES)
    assert (units["source"] | units["train"]).isdisjoint(units["validation"] | units["source-validation"])
    assert units["train"].isdisjoint(units["unlabelled"])
    assert units["train"].isdisjoint(map(task.kind.unit, select(task, "target-validation", setting, seed)))
    assert all(row.target is None and row.domain is None for row in rows["unlabelled"])

    def domains(*splits):
        if task.kind.name == "state":
            return {slot.partition("-")[0] for split in splits for row in rows[split] for slot in row.target}
        return {row.domain for split in splits for row in rows[split]}

    assert setting.target not in domains("source", "source-validation")
    assert domains("train", "test") == {setting.target}
    if setting.shots == 0:
        assert not rows["train"] and setting.target not in domains("validation")
    return units


@st.composite
def tasks_with_domains(draw):
    """Each split has every domain, and any more rows or dialogues of random ones."""
    kind = draw(st.sampled_from(["intent", "state"]))
    splits = []
    for split in ("train", "validation", "test"):
        units = [{"a"}, {"b"}, {"c"}] * 2 + draw(st.lists(st.sets(st.sampled_from("abc"), min_size=1), max_size=12))
        if kind == "intent":
            rows = [{"text": "hi", "label": f"{min(d)}{n // 3 % 2}", "domain": min(d)} for n, d in enumerate(units)]
        else:
            rows = [
                {
                    "dialogue": f"{split}{n}",
                    "text": "hi",
                    "state": {f"{name}-day": "monday" for name in sorted(d)[:end]},
                }
                for n, d in enumerate(units)
                for end in range(len(d) + 1)
            ]
        splits.append(rows)
    return kind, *splits


@given(tasks_with_domains(), st.sampled_from("abc"), st.integers(0, 3), st.integers(0, 99))
def test_nothing_leaks_and_budgets_nest(tmp_path_factory, content, target, shots, seed):
    task = dialoglue.load_task(write_card(tmp_path_factory.mktemp("task"), *content, extra="published = true"))
    small, large = (check_no_leak(task, Setting(shots=k, target=target), seed) for k in (shots, shots + 1))
    assert small["train"] <= large["train"] and large["train"]
    assert (small["source"], small["test"]) == (large["source"], large["test"])
    if task.kind.name == "state":  # Dialogues stay whole.
        kept = select(task, "test", Setting(target=target), seed)
        assert len(kept) == sum(task.kind.unit(row) in small["test"] for row in task.split("test"))


@pytest.mark.parametrize(
    ("name", "setting", "targets"),
    [
        ("clinc", Setting(shots=5, target="all"), 10),
        ("hwu", Setting(shots=0, target="all"), 15),
        ("dstc8", Setting(shots=20, target="all"), 4),
        ("snips", Setting(shots=50, target="all"), 7),
        ("topv2", Setting(shots=25, target="all"), 2),
        ("multiwoz-trade", Setting("few", shots=10, target="all"), 5),
    ],
)
def test_nothing_leaks_in_the_real_tasks(mirror, name, setting, targets):
    task = load_task(name)
    settings = each_target(task, setting)
    assert len(settings) == targets
    check_no_leak(task, settings[-1], 0)


def test_coach_takes_the_shots_from_the_start_of_the_file(mirror):
    (path,) = mirror.rglob("RateBook.txt")
    texts = [line.rpartition("\t")[0] for line in path.read_text(encoding="utf-8").splitlines()]
    rows = {
        split: [row.text for row in select(load_task("snips"), split, Setting(shots=20, target="ratebook"), 5)]
        for split in ("train", "validation", "test")
    }
    assert rows == {"train": texts[:20], "validation": texts[20:500], "test": texts[500:]}


def test_topv2_has_its_published_budgets_and_six_sources(mirror):
    task = load_task("topv2")
    sizes = [
        len(select(task, "train", Setting(shots=shots, target=target), 0))
        for target in ("reminder", "weather")
        for shots in (25, 500)
    ]
    assert sizes == [493, 4788, 176, 2372]
    assert len({row.domain for row in select(task, "source", Setting(target="weather"), 0)}) == 6
    with pytest.raises(InputError, match="25 and 500"):
        select(task, "train", Setting(shots=10, target="weather"), 0)


@pytest.mark.parametrize(
    ("target", "floor", "dialogues"),
    [
        ("attraction", 22.40, 394),
        ("hotel", 19.51, 394),
        ("restaurant", 15.81, 437),
        ("taxi", 59.35, 195),
        ("train", 22.21, 487),
    ],
)
def test_the_multiwoz_floors_are_those_of_trades_protocol(mirror, target, floor, dialogues):
    task, setting = load_task("multiwoz-trade"), Setting("few", target=target)
    rows = dialoglue.export(task, setting=setting)
    result = dialoglue.score(task, [row | {"state": {}} for row in rows], setting=setting)
    assert result["floor"] == result["metrics"]["joint_goal_accuracy"] == pytest.approx(floor, abs=0.005)
    assert len({row["dialogue"] for row in rows}) == dialogues


def test_few_shrinks_the_source_and_not_the_target(mirror):
    task, setting = load_task("clinc"), Setting("few", shots=20, target="travel")
    assert [len(select(task, split, setting, 0)) for split in ("source", "train", "test")] == [1350, 300, 450]
