"""Options named like keys, tokens or passwords are stored and shown only as a digest."""

import json
import sys
from pathlib import Path

import pytest

import dialoglue
from dialoglue.support.credentials import concealed, without_secrets

SECRET = "hunter2-very-private"
CLIENT = f"""
class Client:
    def __init__(self, api_key, headers=None, size: int = 1, password: int = 0):
        assert api_key.startswith({SECRET[:7]!r})

    def predict(self, rows):
        return [{{"label": "find_dock"}} for _ in rows]
"""
RUN = ("run", "demo-intents", "--model", "client:Client")


@pytest.fixture
def client(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("client.py").write_text(CLIENT)
    yield
    sys.modules.pop("client", None)


def stored_text():
    return "".join(path.read_text(errors="replace") for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "name",
    [
        "api_key",
        "apiKey",
        "OPENAI_API_KEY",
        "key",
        "hf_token",
        "db_password",
        "passwd",
        "X-Api-Key",
        "openaiapikey",
        "secret2",
    ],
)
@pytest.mark.parametrize("value", [SECRET, 123456, [SECRET]])
def test_a_secret_becomes_a_digest_that_tells_values_apart(name, value):
    shown = concealed(name, value)
    assert shown.startswith("sha256:")
    assert shown == concealed(name, shown) != concealed(name, "another")


def test_secrets_inside_tables_and_addresses_go_too():
    options = {
        "headers": {"Authorization": SECRET, "Accept": "text"},
        "lines": [f"Authorization: Bearer {SECRET}"],
        "servers": [f"https://me:{SECRET}@example.org/v1", f"https://example.org/?page=2&access_token={SECRET}"],
    }
    shown = json.dumps(without_secrets(options))
    assert (SECRET in shown, '"Accept": "text"' in shown, "example.org/?page=2&" in shown) == (False, True, True)


def test_other_options_stay_as_they_are():
    options = {"max_tokens": 128, "tokenizer": "bert", "keywords": ["a"], "mask_token": "[MASK]", "token_dropout": 0.1}
    options |= {"use_token": True, "monkey": "see", "api_key": None, "url": "http://127.0.0.1:8000/v1"}
    options |= {"token_pattern": r"\w+", "sort_key": "length", "max_token": "auto"}
    assert without_secrets(options) == options


def test_a_class_gets_its_key_and_no_file_or_output_does(cli, client):
    headers = json.dumps({"Authorization": f"Bearer {SECRET}"})
    outcomes = [
        cli(*RUN, "--set", f"api_key={SECRET}", "--set", f"headers={headers}", "--sweep", "size=1,2", "--json"),
        cli(*RUN, "--sweep", f"api_key={SECRET}-a,{SECRET}-b"),
        cli("report", "runs", "--html", "report.html"),
    ]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0]
    refused = cli(*RUN, "--set", f"api_key={SECRET}", "--set", f"password={SECRET}")
    assert (refused.code, "password" in refused.err) == (2, True)
    assert SECRET not in stored_text() + "".join(outcome.out + outcome.err for outcome in [*outcomes, refused])


def test_an_object_that_holds_a_key_is_only_named(cli, client):
    class Session:
        def __repr__(self):
            return f"Session({SECRET})"

    (run,) = dialoglue.run("demo-intents", "client:Client", options={"api_key": SECRET, "headers": Session()})["runs"]
    assert run["recipe"]["options"]["headers"].endswith("Session>")
    assert SECRET not in stored_text()


def test_a_secret_that_an_earlier_run_stored_is_not_shown(cli, client):
    (run,) = cli(*RUN, "--set", f"api_key={SECRET}", "--json").json["runs"]
    result = Path(run["dir"], "result.json")
    result.write_text(result.read_text().replace(concealed("api_key", SECRET), SECRET))
    outcome = cli("report", "runs", "--html", "report.html", "--json")
    assert (outcome.code, SECRET in outcome.out + Path("report.html").read_text()) == (0, False)
