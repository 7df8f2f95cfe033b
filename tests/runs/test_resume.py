"""Real signals to real processes."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import dialoglue
from dialoglue.models.encoder.training.loop import CHECKPOINT_FILE, TrainingState

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# Dies with half of its third checkpoint on disk. A signal from outside would hit that moment only by luck.
KILLED_WHILE_SAVING = """
import os, signal
from dialoglue.cli import main
from dialoglue.models.encoder.training import loop

save_file, calls = loop.save_file, []

def save_half(tensors, path, metadata):
    save_file(tensors, path, metadata)
    calls.append(path)
    if len(calls) == 3:
        os.truncate(path, path.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

loop.save_file = save_half
main()
"""


def signal_after_progress(command, folder, number):
    """Send the signal once the process has written a few checkpoints of its own."""
    checkpoint, versions = folder / "unfinished" / CHECKPOINT_FILE, set()
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    deadline = time.monotonic() + 180
    while len(versions) < 12 and process.poll() is None and time.monotonic() < deadline:
        if checkpoint.exists():
            versions.add(checkpoint.stat().st_mtime_ns)
        time.sleep(0.002)
    process.send_signal(number)
    return process.communicate(timeout=60)[1], process.returncode


def killed_while_saving(task, encoder, epochs):
    """The arguments of a run that has been killed, and its folder."""
    options = {
        "epochs": epochs,
        "min_steps": 0,
        "validations": epochs // 2,
        "checkpoint_seconds": 0,
        "learning_rate": 2e-3,
    }
    arguments = ["run", task, "--encoder", encoder, *(f"--set={key}={value}" for key, value in options.items())]
    folder = Path("runs", task, "fast-full", "seed-0")
    died = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *arguments], capture_output=True, check=False)
    assert died.returncode == -signal.SIGKILL
    assert sorted(path.suffix for path in (folder / "unfinished").iterdir()) == [".lock", ".partial", ".safetensors"]
    return arguments, folder


def assert_ends_as_an_unbroken_run(cli, arguments, folder, epochs):
    resumed = cli(*arguments, "--json")
    unbroken = cli(*arguments, "--json", "--out", "unbroken").json["runs"][0]
    assert "Resuming from step" in resumed.err
    assert resumed.json["runs"][0]["training"]["curve"] == unbroken["training"]["curve"]
    for name in ("predictions.jsonl", "model/head.safetensors", "model/encoder/model.safetensors"):
        assert (folder / name).read_bytes() == Path(unbroken["dir"], name).read_bytes()
    assert not (folder / "unfinished").exists()
    assert len(json.loads((folder / "result.json").read_text())["training"]["curve"]) == epochs


def test_a_tracker_that_was_killed_ends_as_an_unbroken_one(cli, tiny_encoder):
    assert_ends_as_an_unbroken_run(cli, *killed_while_saving("demo-state", tiny_encoder(), 4), 4)


def test_a_run_survives_kills_and_ends_as_an_unbroken_one(cli, tiny_encoder):
    arguments, folder = killed_while_saving("demo-slots", tiny_encoder(), 16)
    command = [sys.executable, "-m", "dialoglue", *arguments]

    messages, code = signal_after_progress(command, folder, signal.SIGKILL)
    assert code == -signal.SIGKILL and "Resuming from step 2 " in messages

    messages, code = signal_after_progress(command, folder, signal.SIGINT)
    assert code == 130 and "Repeat the command" in messages and "Traceback" not in messages
    assert not (folder / "result.json").exists()
    assert cli("predict", folder, "hello").code == 2
    assert_ends_as_an_unbroken_run(cli, arguments, folder, 16)


def test_pretraining_survives_a_kill(cli, tiny_encoder, tmp_path):
    keys = ["--set=checkpoint_seconds=0", "--set=mlm_head_steps=2", "--set=batch_size=4", "--set=epochs=1"]
    arguments = ["pretrain", "demo", "--encoder", tiny_encoder(), *keys, "--json"]
    command = [sys.executable, "-m", "dialoglue", *arguments, "--out", "killed"]
    assert signal_after_progress(command, tmp_path / "killed", signal.SIGKILL)[1] == -signal.SIGKILL
    assert cli("run", "demo-intents", "--encoder", "killed").code == 2
    resumed, unbroken = (cli(*arguments, "--out", name) for name in ("killed", "unbroken"))
    assert "Resuming from step" in resumed.err and resumed.json["perplexity"] == unbroken.json["perplexity"]
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("killed", "unbroken")}) == 1


@pytest.mark.parametrize("head", ["cosine", "examples"])
def test_stopping_after_every_step_of_every_phase_changes_nothing(tiny_encoder, tmp_path, monkeypatch, head):
    keys = {"pre": True, "multi": True, "pre_epochs": 1, "mlm_head_steps": 2, "epochs": 3, "min_steps": 0}
    keys |= {"head": head, "batch_size": 44, "checkpoint_seconds": 0}

    def run(out):
        return dialoglue.run("demo-intents", encoder=tiny_encoder(), options=keys, out=tmp_path / out)["runs"][0]

    unbroken, save, stopped_in = run("unbroken"), TrainingState.save, []

    def save_and_stop(state, folder):
        save(state, folder)
        stopped_in.append(len(state.position.steps))
        raise KeyboardInterrupt

    monkeypatch.setattr(TrainingState, "save", save_and_stop)
    for _ in range(14):
        with pytest.raises(KeyboardInterrupt):
            run("broken")
    broken = run("broken")
    assert set(stopped_in) == {1, 2, 3, 4}
    assert all(broken["training"][curve] == unbroken["training"][curve] for curve in ("curve", "mlm_curve"))
    for name in ("predictions.jsonl", "model/head.safetensors", "model/encoder/model.safetensors"):
        assert len({(tmp_path / result["dir"] / name).read_bytes() for result in (broken, unbroken)}) == 1
