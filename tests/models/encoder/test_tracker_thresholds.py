"""The thresholds that a tracker takes from validation dialogues."""

import dialoglue
from dialoglue import Schema
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.tracker import head
from dialoglue.models.encoder.tracker.thresholds import Change, Recorder, best_thresholds
from helpers.tiny_encoders import QUICK


def test_each_sort_of_change_gets_the_threshold_that_leaves_most_turns_right():
    recorder, gold = Recorder(), []
    for number in range(100):
        state = {"day": "monday"} | ({"inn": "acorn"} if number % 2 else {})
        gold += [KINDS["state"].read({"dialogue": number, "turn": n, "text": "", "state": state}) for n in range(3)]
        offered = Change(f"{number}:0", "inn", "acorn", "unsaid", 0.9 if number % 2 else 0.68)
        assert not recorder.allow(Change(offered.row, "day", "monday", "said", 0.52))
        assert recorder.allow(offered) == bool(number % 2)
    chosen = best_thresholds(recorder, gold, Schema("state"), 0.6)
    assert chosen["said"] < 0.52 and 0.68 < chosen["unsaid"] < 0.9
    assert chosen["dontcare"] == chosen["removed"] == 0.6


def test_chosen_thresholds_are_stored_applied_and_handed_to_a_refit(tiny_encoder, monkeypatch, tmp_path):
    never = dict.fromkeys(("said", "unsaid", "dontcare", "removed"), 1.0)
    monkeypatch.setattr(head, "_LEAST_TRIED", 1)
    monkeypatch.setattr(head, "best_thresholds", lambda *given: best_thresholds(*given) | never)
    options = QUICK | {"change_threshold": 0.0, "max_steps": 2}
    model = dialoglue.fit("demo-state", encoder=tiny_encoder(), options=options)
    model.save(tmp_path)
    assert dialoglue.load(tmp_path).update("", "I need a bike from Mill Road.") == {}
    assert model.recipe.options.for_refit(model.training).change_thresholds == never

    given = dialoglue.fit("demo-state", encoder=tiny_encoder(), options=options | {"change_thresholds": {"said": 0.0}})
    assert given.update("", "I need a bike from Mill Road.")
