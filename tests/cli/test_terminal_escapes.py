"""No character of users' text is obeyed by the terminal."""

import io
from pathlib import Path

import pytest
from rich.console import Console

from dialoglue.cli import output
from dialoglue.support.notices import warn
from helpers.toy_tasks import write_lines

CONTROLS = "\x1b\x7f\x85\x9b\u061c\u200f\u202e\u2066"


@pytest.fixture
def task(cli):
    rows = [{"text": f"{word} {n} {CONTROLS}x", "label": f"{word}{CONTROLS}x"} for word in "ab" for n in range(12)]
    rows[0]["label"] = rows[-1]["label"]
    return write_lines(Path("mine.jsonl"), rows)


def test_every_verb_escapes_them(cli, task):
    write_lines(Path("gold.jsonl"), cli("export", task).records)
    name = f"system{CONTROLS}x"
    printed = ""
    for command in (
        ["export", task],
        ["check", task],
        ["list", task],
        ["run", task, "--model", "tfidf"],
        ["predict", "runs", CONTROLS],
        ["audit", task, "--model", "tfidf"],
        ["audit", task, "--model", "tfidf", "--json"],
        ["score", task, "gold.jsonl", "--name", name],
        ["score", task, "gold.jsonl", "--format", "markdown"],
        *(["report", "runs", "--format", form] for form in ("table", "markdown", "latex", "csv", "json")),
        ["check", f"{name}.csv"],
        ["check", task, name],
        ["check", f"--{name}"],
        [f"--{name}"],
        [name],
    ):
        outcome = cli(*command)
        assert outcome.out or outcome.err
        assert set(outcome.out + outcome.err).isdisjoint(CONTROLS), command
        printed += outcome.out
    assert "\\u202e" in printed and "\\x9b" in printed


def test_json_lines_read_back_unchanged(cli, task):
    assert all(CONTROLS in record["text"] for record in cli("export", task).records)


def test_a_progress_bar_escapes_them(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(output, "_stderr", Console(file=screen, force_terminal=True, width=200, _environ={}))
    with output._bar("task\u202e", 2) as update:
        update(1, "status\x9b")
    assert "task\\u202e" in screen.getvalue() and "status\\x9b" in screen.getvalue()


def test_a_warning_to_a_python_program_escapes_them(caplog):
    warn(f"the label {CONTROLS} is rare")
    assert "\\u202e" in caplog.text and set(caplog.text).isdisjoint(CONTROLS)
