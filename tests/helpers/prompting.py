"""What the tests of prompted models share. Every server is a mock on loopback."""

import json
import re
from pathlib import Path

import pytest

import dialoglue
from benchmarks.mock_server import MODEL, MockServer

KEY = "sk-test-5ecret0123456789"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr("dialoglue.support.retries.FIRST_WAIT", 0.002)
    with MockServer(lambda body: "find_dock") as mock:
        yield mock


@pytest.fixture
def ask(server, tmp_path, tiny_encoder):
    """Gives the first run. It shows no examples unless it is told to, which spares opening an encoder."""

    def run(task="demo-intents", options=None, model="prompted", **more):
        options = {"url": server.url, "name": MODEL, "examples": 0, **(options or {})}
        more = {"encoder": tiny_encoder(), "out": tmp_path / "runs", **more}
        return dialoglue.run(task, model, options=options, **more)["runs"][0]

    return run


def prompt_of(body):
    return body["messages"][-1]["content"]


def asked_text(prompt):
    return re.findall(r"(?m)^(?:Text|User): (.*)$", prompt)[-1]


def predictions(run):
    return [json.loads(line) for line in (Path(run["dir"]) / "predictions.jsonl").read_text().splitlines()]


def usage(run):
    return run["training"]["usage"]


def knowing(task, split="test"):
    """Answers with each row's gold label."""
    labels = {row["text"]: row["label"] for row in dialoglue.export(task, split)}
    return lambda body: json.dumps({"label": labels[asked_text(prompt_of(body))]})
