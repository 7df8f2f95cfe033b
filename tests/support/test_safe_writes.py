"""Damaged checkpoints, full disks and file modes."""

import errno
import os
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from transformers import PreTrainedTokenizerFast

import dialoglue
from dialoglue.models.encoder.training.loop import CHECKPOINT_FILE, TrainingState
from dialoglue.models.trained import TrainedModel

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and limits")
BRIEF = {"max_steps": 2, "min_steps": 0, "validations": 1, "checkpoint_seconds": 0}


@pytest.fixture(scope="module")
def verbs(tiny_encoder):
    """Each does its work under a folder, and gives the folder of the weights."""

    def run(out):
        (result,) = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=BRIEF, limit=4, out=out)["runs"]
        return Path(result["dir"]) / "model/encoder"

    def pretrain(out):
        keys = BRIEF | {"mlm_head_steps": 1, "batch_size": 4}
        return Path(dialoglue.pretrain("demo-intents", encoder=tiny_encoder(), options=keys, out=out / "it")["dir"])

    return {"run": run, "pretrain": pretrain}


@pytest.fixture(scope="module")
def unbroken(verbs, tmp_path_factory):
    return {name: weights_in(verb(tmp_path_factory.mktemp(name))) for name, verb in verbs.items()}


def weights_in(folder):
    return (folder / "model.safetensors").read_bytes()


def zeroed_data(content):
    start = 8 + int.from_bytes(content[:8], "little")
    return content[:start] + bytes(len(content) - start)


DAMAGES = {
    "zeroed data": zeroed_data,
    "one bit": lambda content: content[:-99] + bytes([content[-99] ^ 1]) + content[-98:],
    "another step": lambda content: content.replace(rb"\"task\": 1", rb"\"task\": 2"),
    "no metadata": lambda content: content.replace(b"position", b"xxxxxxxx", 1).replace(b"checksum", b"yyyyyyyy"),
    "cut short": lambda content: content[:-99],
    "all zeros": lambda content: bytes(len(content)),
    "empty": lambda content: b"",
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_checkpoint_is_named_and_not_resumed(verbs, unbroken, tmp_path, monkeypatch, caplog, damage):
    save = TrainingState.save

    def save_and_stop(state, folder):
        save(state, folder)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingState, "save", save_and_stop)
        verbs["run"](tmp_path)
    (checkpoint,) = tmp_path.rglob(CHECKPOINT_FILE)
    checkpoint.write_bytes(DAMAGES[damage](checkpoint.read_bytes()))
    folder = verbs["run"](tmp_path)
    assert weights_in(folder) == unbroken["run"]
    assert f"The checkpoint {checkpoint} is damaged" in (folder.parents[1] / "result.json").read_text()


@pytest.mark.parametrize("verb", ["run", "pretrain"])
def test_a_disk_that_fills_at_any_write_leaves_work_that_resumes(verbs, unbroken, tmp_path, monkeypatch, verb):
    """Every file is flushed, which is where a network file system reports that it is full."""
    fsync, calls, full_at = os.fsync, [], 0

    def flush(descriptor):
        calls.append(descriptor)
        if len(calls) == full_at:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", flush)
    verbs[verb](tmp_path / "counted")
    writes = len(calls)
    assert writes >= 8
    for full_at in range(1, writes + 1):
        calls.clear()
        with pytest.raises(OSError, match=r"No space left on device\. Free some space and repeat") as caught:
            verbs[verb](tmp_path / str(full_at))
        assert caught.value.filename.startswith(str(tmp_path))
        assert weights_in(verbs[verb](tmp_path / str(full_at))) == unbroken[verb]


@contextmanager
def files_of_at_most(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("owner", "name"), [(TrainingState, "save"), (TrainedModel, "save"), (PreTrainedTokenizerFast, "save_pretrained")]
)
def test_a_write_that_fails_inside_a_library_gets_a_message(cli, tiny_encoder, monkeypatch, owner, name):
    write = getattr(owner, name)

    def limited(*arguments):
        with files_of_at_most(3000):
            write(*arguments)

    command = ["run", "demo-intents", "--encoder", tiny_encoder(), *(f"--set={k}={v}" for k, v in BRIEF.items())]
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, limited)
        failed = cli(*command)
    assert failed.code == 2 and "unfinished" in failed.err and "Free some space" in " ".join(failed.err.split())
    again = cli(*command)
    assert again.code == 0 and ("Resuming from step 2" in again.err) == (owner is not TrainingState)


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_every_file_follows_the_umask(verbs, tiny_encoder, tmp_path, monkeypatch, umask):
    monkeypatch.setattr("dialoglue.runs.folder.RunFolder.tidy", lambda folder: None)
    earlier = os.umask(umask)
    try:
        for verb in verbs.values():
            verb(tmp_path)
        dialoglue.fit("demo-intents", "probe", encoder=tiny_encoder()).save(tmp_path / "probe")
    finally:
        os.umask(earlier)
    paths = list(tmp_path.rglob("*"))
    assert {CHECKPOINT_FILE, "head.safetensors", "linear.safetensors"} <= {path.name for path in paths}
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in paths}
    assert modes == {path: (0o777 if path.is_dir() else 0o666) & ~umask for path in paths}


def test_saving_leaves_the_modes_of_other_files(tmp_path):
    (tmp_path / "private").touch(0o600)
    dialoglue.fit("demo-intents", "tfidf").save(tmp_path)
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600
