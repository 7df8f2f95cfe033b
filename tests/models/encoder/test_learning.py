"""The real MiniLM learns, which tiny random encoders cannot show."""

import pytest

import dialoglue

pytestmark = pytest.mark.slow


def test_fast_learns_intents(mirror, tmp_path):
    """With a learning rate of nearly 0 it scores 74, from its examples' mean vectors alone."""
    options = {"min_steps": 0, "epochs": 6, "validations": 1}
    (run,) = dialoglue.run("hwu", setting="few5", split="validation", options=options, out=tmp_path)["runs"]
    assert run["metrics"]["accuracy"] > 77


def test_fast_learns_slots(tmp_path):
    """With a learning rate of nearly 0 it scores 0."""
    (run,) = dialoglue.run("demo-slots", split="validation", options={"min_steps": 60}, out=tmp_path)["runs"]
    assert run["metrics"]["f1"] > 80
