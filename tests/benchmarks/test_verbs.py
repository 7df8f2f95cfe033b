"""The benchmark of every verb."""

import pytest

import dialoglue
from benchmarks.speed.verbs.calls import CALLS
from benchmarks.speed.verbs.inputs import ROWS, Inputs
from benchmarks.speed.verbs.summary import by_verb, gaps
from dialoglue.cli.verbs import GROUPS
from dialoglue.kinds import KINDS


def test_every_verb_and_kind_is_timed():
    assert set(CALLS) == {verb for verbs in GROUPS.values() for verb in verbs}
    assert set(ROWS) == set(KINDS)


@pytest.mark.parametrize("kind", ROWS)
def test_a_made_up_task_is_of_its_kind(kind, tmp_path):
    task = dialoglue.load_task(Inputs(tmp_path, kind, 120).task)
    assert (task.kind.name, len(task.split("test"))) == (kind, 48)


def test_the_tables_show_cost_growth_and_start_up():
    linear = {"verb": "check", "kind": "intent", "rows": [100, 1_100], "command": [1, 2], "function": [0.1, 1.1]}
    steep = linear | {"kind": "state", "command": [1, 12], "function": [0.1, 11.1]}
    (row,) = by_verb([linear, steep]).rows
    assert row == ["`check`", "1.00 / 7.00", "0.10 / 6.10", "90%", "6,000", "11,000 (state)", "10.1"]
    assert [row[2] for row in gaps([linear, steep]).rows if row[0] == "Growth"] == ["state", "intent"]
