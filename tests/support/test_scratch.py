"""A killed process's scratch files go at the next run, and a live one's stay."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import dialoglue
from dialoglue.data.downloads import fetch
from dialoglue.support.files import remove_abandoned

WRITER = """
import sys, pathlib
from dialoglue.support.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    print(draft, flush=True)
    sys.stdin.read()
"""


@contextmanager
def killed_while_writing(path):
    """Gives the draft of a process that lives until the block ends."""
    command = [sys.executable, "-c", WRITER, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Path(process.stdout.readline().strip())
        finally:
            process.kill()


def test_a_draft_goes_only_once_its_process_is_dead(cli):
    Path(".mine.partial").write_text("the user's")
    with killed_while_writing("rows.jsonl") as draft:
        assert cli("export", "demo-intents", "-o", "rows.jsonl").code == 0
        remove_abandoned(Path())
        assert draft.read_text() == "half"
    assert draft.exists()
    assert cli("export", "demo-intents", "-o", "rows.jsonl").code == 0
    assert {path.name for path in Path().iterdir()} == {".mine.partial", "rows.jsonl"}


def test_a_run_that_was_killed_as_it_took_its_folder_gets_that_folder(tmp_path):
    folder = tmp_path / "demo-intents" / "majority-full" / "seed-0"
    with killed_while_writing(folder / ".key"):
        pass
    assert dialoglue.run("demo-intents", "majority", out=tmp_path)["runs"][0]["dir"] == str(folder)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_killed_download_goes_at_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path))
    (copy := tmp_path / "rows.csv").write_bytes(b"rows")
    with killed_while_writing(tmp_path / "downloads" / "rows.csv") as draft:
        pass
    assert fetch("https://example.org/rows.csv", hashlib.sha256(b"rows").hexdigest(), copy).read_bytes() == b"rows"
    assert not draft.parent.exists()


def test_a_finished_runs_checkpoint_goes_at_the_next(tmp_path):
    scratch = Path(dialoglue.run("demo-intents", "majority", out=tmp_path)["runs"][0]["dir"], "unfinished")
    scratch.mkdir()
    (scratch / "checkpoint.safetensors").touch()
    dialoglue.run("demo-intents", "majority", out=tmp_path)
    assert not scratch.exists()
