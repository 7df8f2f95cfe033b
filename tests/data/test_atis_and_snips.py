"""ATIS and SNIPS in Goo et al.'s splits, against their published counts."""

import pytest

import dialoglue


@pytest.mark.parametrize(
    ("name", "rows", "intents", "slots"),
    [("atis", [4478, 500, 893], 21, 79), ("snips-joint", [13084, 700, 700], 7, 39)],
)
def test_the_counts_are_the_published_ones(mirror, name, rows, intents, slots):
    task = dialoglue.load_task(name)
    assert [len(task.split(split)) for split in ("train", "validation", "test")] == rows
    assert (len(task.schema.labels), len(task.schema.slots)) == (intents, slots)
    score = dialoglue.score(task, dialoglue.export(task))
    assert score["main_metric"] == "micro_f1"
    assert [score["metrics"][metric] for metric in ("micro_f1", "accuracy", "frame_accuracy")] == [100] * 3


def test_atis_keeps_joined_intents_and_those_that_training_lacks(mirror):
    task = dialoglue.load_task("atis")
    labels = {split: [row.target.label for row in task.split(split)] for split in ("train", "validation", "test")}
    assert [sum("#" in label for label in part) for part in labels.values()] == [23, 3, 15]
    assert sum(label not in task.schema.labels for label in labels["test"]) == 5
