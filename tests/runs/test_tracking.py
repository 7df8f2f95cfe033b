from pathlib import Path

import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dialoglue.runs import tracking


def test_tensorboard_gets_the_curves_the_settings_and_the_scores_once(cli, tiny_encoder):
    command = "run", "demo-intents", "--encoder", tiny_encoder(), "--set=epochs=3", "--set=validations=3", "--json"
    for _ in range(2):
        (run,) = cli(*command, "--track", "tensorboard").json["runs"]
    events = EventAccumulator(str(folder := Path("runs/tensorboard/demo-intents/fast-full/seed-0"))).Reload()
    logged = {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    curve = run["training"]["curve"]
    assert logged["training/loss"] == [(point["step"], pytest.approx(point["loss"])) for point in curve]
    assert len(logged["training/validation_accuracy"]) == len(curve) == 3
    assert logged["test/accuracy"] == [(curve[-1]["step"], pytest.approx(run["metrics"]["accuracy"]))]
    (settings,) = (yaml.safe_load(path.read_text()) for path in folder.rglob("hparams.yml"))
    assert (settings["options.epochs"], settings["signature"]) == (3, run["signature"])


def test_a_tracker_that_fails_costs_no_run_and_is_tried_again(cli, monkeypatch):
    command = "run", "demo-intents", "--model", "majority", "--track", "tensorboard"
    with monkeypatch.context() as patch:
        patch.setitem(tracking._TRACKERS, "tensorboard", lambda *_: 1 / 0)
        outcome = cli(*command)
    assert (outcome.code, "is not logged to tensorboard" in outcome.err) == (0, True)
    assert "seed-0 to tensorboard." in cli(*command).err


def test_an_unknown_or_absent_tracker_is_refused_before_any_training(cli, monkeypatch):
    assert "Did you mean 'wandb'" in cli("run", "demo-intents", "--track", "wand").err
    monkeypatch.setattr(tracking, "find_spec", lambda name: None)
    assert "pip install mlflow" in cli("run", "demo-intents", "--track", "mlflow").err
    assert not Path("runs").exists()
