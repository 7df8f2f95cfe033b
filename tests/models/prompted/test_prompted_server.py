"""A prompted model against a server: the cache, limits, errors, usage and the key."""

import hashlib
import itertools
import json
import re
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

import dialoglue
from benchmarks.mock_server import MODEL, Response, completion, error
from dialoglue import InputError
from helpers.prompting import KEY, ask, knowing, predictions, server, usage  # noqa: F401

ROWS = 40


@pytest.fixture
def closed_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{bound.getsockname()[1]}/v1"


def first_then(failures, respond):
    waiting = iter(failures)
    return lambda body: respond(body) if (failure := next(waiting, "done")) == "done" else failure


def test_a_result_records_what_was_asked_and_what_it_cost(ask, server):
    server.respond = knowing("demo-intents")
    run = ask(options={"price_in": 2, "price_out": 10})
    assert run["metrics"]["accuracy"] == 100
    template = Path(dialoglue.__file__).parent / "models/prompted/templates/prompt.jinja"
    assert run["training"]["template_sha256"] == hashlib.sha256(template.read_bytes()).hexdigest()
    assert run["training"]["name"] == MODEL
    spent = usage(run)
    assert (spent["requests"], spent["cached"], spent["tokens_in"], spent["tokens_out"]) == (ROWS, 0, 4000, 200)
    assert spent["cost"] == pytest.approx(0.01)
    assert 0 < spent["latency_seconds"]["median"] <= spent["latency_seconds"]["p95"]
    shape = server.bodies[0]["response_format"]["json_schema"]
    assert shape["strict"] and shape["schema"]["additionalProperties"] is False
    assert shape["schema"]["properties"]["label"]["enum"] == list(dialoglue.load_task("demo-intents").schema.labels)


def test_a_repeat_sends_nothing_whatever_the_seed_workers_or_folder(ask, server, tmp_path):
    first = ask(limit=6)
    assert ask(limit=6, options={"workers": 2, "timeout": 5, "retries": 0})["dir"] == first["dir"]
    again = ask(limit=6, seed=1, out=tmp_path / "other")
    assert len(server.bodies) == 6
    assert usage(again) == usage(first) | {"cached": 6}
    assert "cost" not in usage(first)


def test_sampling_gives_each_seed_its_own_replies(ask, server):
    ask(limit=2, seeds=2, options={"temperature": 0.7})
    assert sorted(body["seed"] for body in server.bodies) == [0, 0, 1, 1]


def test_an_edited_template_or_another_model_is_another_run(ask, server, tmp_path):
    template, runs = tmp_path / "mine.jinja", []
    for text, name in [("A {{ text }}", MODEL), ("B {{ text }}", MODEL), ("B {{ text }}", "mock-2")]:
        template.write_text(text)
        runs.append(ask(limit=2, options={"template": str(template), "name": name}))
    assert len({run["dir"] for run in runs}) == len({run["signature"] for run in runs}) == 3
    assert [prompt[0] for prompt in server.prompts] == list("AABBBB")
    template.unlink()
    assert dialoglue.evaluate(runs[0]["dir"], "demo-intents", split="validation", limit=1)["rows"] == 1
    assert server.prompts[-1].startswith("A ")


def test_a_template_saved_by_notepad_is_the_same_template(ask, tmp_path):
    (tmp_path / "a.jinja").write_bytes(b"Say\n{{ text }}\n")
    (tmp_path / "b.jinja").write_bytes(b"\xef\xbb\xbfSay\r\n{{ text }}\r\n")
    assert len({ask(limit=1, options={"template": str(tmp_path / f"{name}.jinja")})["dir"] for name in "ab"}) == 1


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("missing.jinja", "is not a file"),
        ("{{ text }}\n{% if %}", "line 2: this is not valid Jinja"),
        ("{{ labels }}", "never shows the row"),
        ("{{ text }} {{ label }}", "'label' is undefined. Its variables are kind, text"),
        ("{{ text.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_faulty_template_is_explained(ask, server, template, message):
    with pytest.raises(InputError, match=message):
        ask(options={"template": template})
    assert not server.bodies


def test_requests_run_side_by_side_up_to_the_workers(ask, server):
    meeting, order, lock, busy = threading.Barrier(4, timeout=20), itertools.count(), threading.Lock(), [0]

    def respond(body):
        with lock:
            busy.append(busy[-1] + 1)
        if next(order):  # The first goes alone.
            meeting.wait()
        with lock:
            busy.append(busy[-1] - 1)
        return "find_dock"

    server.respond = respond
    ask(limit=13, options={"workers": 4, "retries": 0})
    assert max(busy) == 4


def test_passing_failures_are_tried_again(ask, server):
    gateway = Response({"error": {"message": "upstream failed"}})
    failures = [error(429, "slow down"), error(500, "oops"), Response("<h1>Bad gateway</h1>", 502), None, gateway]
    server.respond = first_then([*failures, completion("", "error"), completion(None, None)], knowing("demo-intents"))
    run = ask(limit=3, options={"retries": 7})
    assert (run["metrics"]["accuracy"], usage(run)["requests"], len(server.bodies)) == (100, 3, 10)


def test_it_waits_as_long_as_the_server_asks(ask, server):
    times, respond = [], first_then([error(429, "slow down", retry_after="0.3")], lambda body: "find_dock")
    server.respond = lambda body: times.append(time.monotonic()) or respond(body)
    ask(limit=1)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (error(429, "slow down"), "rate limit.*3 attempts.*workers"),
        (error(429, "tomorrow", retry_after="86400"), "1 attempt. It asks to wait 86,400 s"),
        (error(429, "no money", "insufficient_quota"), "no credit"),
        (error(503, "overloaded"), r"failed on the row \S+ \(status 503: overloaded\)"),
        (None, "sent no chat completion"),
    ],
)
def test_a_lasting_failure_stops_the_run_and_a_repeat_goes_on(ask, server, tmp_path, failure, message):
    right, order = knowing("demo-intents"), itertools.count()
    server.respond = lambda body: right(body) if next(order) < 4 else failure
    with pytest.raises(InputError, match=message + ".*repeat the command"):
        ask(limit=12, options={"retries": 2, "workers": 2})
    assert not list(tmp_path.rglob("result.json"))
    assert len(server.bodies) <= 4 + 2 * 3
    server.respond = right
    run = ask(limit=12)
    assert (run["metrics"]["accuracy"], usage(run)["cached"]) == (100, 4)


def test_a_time_out_is_tried_again_and_then_stops_the_run(ask, server):
    released = threading.Event()
    server.respond = lambda body: released.wait(20) and "find_dock"
    with pytest.raises(InputError, match=r"no reply within 0.05 s, in 2 attempts. Raise `options\['timeout'\]`"):
        ask(options={"timeout": 0.05, "retries": 1})
    released.set()


def test_a_damaged_reply_in_the_cache_is_asked_for_again(ask, tmp_path):
    ask(limit=3)
    next((tmp_path / "home" / "replies").rglob("*.json")).write_text('{"text": ')
    assert usage(ask(limit=3, out=tmp_path / "other"))["cached"] == 2


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_server_without_structured_output_is_read_as_free_text(ask, server, status):
    right = knowing("demo-intents")

    def respond(body):
        if "response_format" in body:
            return error(status, "response_format is not supported")
        return f"I think that it is **{json.loads(right(body))['label']}**."

    server.respond = respond
    run = ask(limit=5)
    assert (run["metrics"]["accuracy"], usage(run)["structured"], len(server.bodies)) == (100, 0, 6)


@pytest.mark.parametrize("place", [0, 2])
def test_a_stray_refusal_does_not_end_structured_output(ask, server, place):
    server.respond = first_then(["find_dock"] * place + [error(400, "Bad request")], lambda body: "find_dock")
    assert usage(ask(limit=5))["structured"] == 5


def test_a_server_that_refuses_structured_output_without_saying_so_is_read_as_free_text(ask, server):
    server.respond = lambda body: error(400, "Bad request") if "response_format" in body else "find_dock"
    run = ask(limit=5)
    assert (usage(run)["structured"], len(server.bodies)) == (0, 7)
    assert any("refuses structured output" in warning for warning in run["warnings"])


@pytest.mark.parametrize("verdict", [completion("find_dock", "content_filter"), error(400, "No", "content_filter")])
def test_a_filtered_reply_is_counted_as_such(ask, server, verdict):
    server.respond = first_then([verdict], lambda body: "find_dock")
    assert any("content filter withheld 1" in warning for warning in ask(limit=2)["warnings"])


def test_a_placeholder_key_may_be_an_answer(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "find_dock")
    assert predictions(ask(limit=1))[0]["label"] == "find_dock"


def test_a_model_that_wants_max_completion_tokens_gets_it(ask, server):
    refusal = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.respond = lambda body: refusal if "max_tokens" in body else "find_dock"
    assert usage(ask(limit=3, options={"reply_tokens": 9}))["structured"] == 3
    assert [body.get("max_completion_tokens") for body in server.bodies] == [None, 9, 9, 9]


def test_tokens_are_estimated_if_the_server_counts_none(ask, server):
    server.respond = lambda body: Response(completion("find_dock").body | {"usage": None})
    spent = usage(ask(limit=1))
    assert spent["estimated"] == 1
    assert spent["tokens_in"] == pytest.approx(len(server.prompts[0]) / 4, abs=1)


def test_unreadable_and_cut_off_replies_are_wrong_and_counted(ask, server):
    right, order = knowing("demo-intents"), itertools.count()

    def respond(body):
        label = json.loads(right(body))["label"]
        faulty = [completion("No idea."), completion(None), completion(label, "length"), '{"label": "other"}']
        return faulty[place] if (place := next(order)) < len(faulty) else completion(right(body) + "\nAs", "length")

    server.respond = respond
    run = ask(limit=8)
    assert (run["metrics"]["accuracy"], usage(run)["unreadable"], usage(run)["cut_off"]) == (50, 4, 5)
    assert any("4 of 8 replies could not be read" in text and "1 of them" in text for text in run["warnings"])
    assert "No idea." in [record.get("unreadable") for record in predictions(run)]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (error(401, f"Incorrect API key provided: {KEY[:12]}***"), "refused the key .status 401.. Set OPENAI_API_KEY"),
        (error(404, "The model `x` does not exist", "model_not_found"), "--set name. The server offers: mock-1"),
        (Response({"detail": "Server is pinned to 'y'; requested 'x'."}, 400), "does not know the model"),
        (error(400, "Too much", "context_length_exceeded"), "over the context length.*Lower --set examples"),
        (error(400, "the request exceeds the available context size"), "over the context length"),
        (error(400, "Unsupported value: 'temperature' does not support 0"), "--set temperature=1"),
        (Response("<html>Chat</html>"), "sent no chat completion.*--set url"),
    ],
)
def test_bad_input_is_explained_on_the_first_request(cli, server, failure, message):
    server.respond = lambda body: failure
    keys = "--set", f"url={server.url}", "--set", "name=x", "--set", "examples=0"
    outcome = cli("run", "demo-intents", "--model", "prompted", *keys)
    assert (outcome.code, len(server.bodies)) == (2, 1)
    assert re.search(message, outcome.err), outcome.err
    assert KEY[:12] not in outcome.err


def test_a_wrong_address_is_explained(ask, server, closed_url):
    with pytest.raises(InputError, match=r"Cannot reach the server.*Start it"):
        ask(options={"url": closed_url})
    with pytest.raises(InputError, match="usually ends in /v1"):
        ask(options={"url": server.url.removesuffix("/v1")})
    with pytest.raises(InputError, match="write the full URL"):
        ask(options={"url": server.url.removeprefix("http://")})
    for url in (server.url.replace("//", f"//me:{KEY}@"), f"{server.url}?key={KEY}"):
        with pytest.raises(InputError, match="no user, password or query") as refusal:
            ask(options={"url": url})
        assert KEY not in str(refusal.value)


def test_nothing_is_sent_unless_a_server_and_a_model_are_named(cli, ask, server, monkeypatch):
    outcome = cli("run", "demo-intents", "--model", "prompted")
    assert outcome.code == 2 and "--set name=google/flan-t5-base" in outcome.err
    with pytest.raises(InputError, match=r"Name the model.*offers: mock-1"):
        ask(options={"name": ""})
    assert not server.bodies
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    model = dialoglue.fit("demo-intents", "prompted", options={"name": MODEL, "examples": 0})
    assert model.predict("Where can I park?")[0]["label"] == "find_dock"


def test_someone_elses_model_sends_nothing_until_its_server_is_named(ask, server, tmp_path, monkeypatch):
    folder = ask(limit=1)["dir"]
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "another-user"))
    with pytest.raises(InputError, match="set OPENAI_BASE_URL"):
        dialoglue.load(folder).predict("Where can I park?")
    assert len(server.bodies) == 1
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert dialoglue.load(folder).predict("Where can I park?")[0]["label"] == "find_dock"


def test_the_key_reaches_the_server_and_nothing_else(ask, server, tmp_path, monkeypatch, caplog):
    server.respond = lambda body: f"Your key is {KEY}"
    ask(limit=2)
    assert server.keys == {KEY}
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {"result.json", "model.json"} <= {file.name for file in files}
    assert not [file for file in files if KEY.encode() in file.read_bytes()]
    server.respond = lambda body: error(500, f"Cannot parse Bearer {KEY}")
    for key in (KEY, f"{KEY}\nmore"):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        with pytest.raises(InputError) as refusal:
            ask(limit=5, options={"retries": 0})
        assert KEY not in str(refusal.value) + caplog.text


def test_the_missing_client_is_named(ask, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(InputError, match='pip install "openai>='):
        ask()


def test_a_dry_run_prints_a_prompt_and_sends_and_stores_nothing(cli, ask, server, tmp_path):
    keys = [f"url={server.url}", f"name={MODEL}", "examples=0", "dry_run=true", "price_in=1"]
    command = "run", "demo-intents", "--model", "prompted", "--limit", 3, *(f"--set={key}" for key in keys)
    outcome, figures = cli(*command), cli(*command, "--json").json["dry_run"]
    assert outcome.code == 0 and figures["prompt"] in outcome.out
    assert f"about {figures['tokens_in']:,} tokens in" in outcome.out
    assert not server.bodies and not list(tmp_path.rglob("result.json"))
    ask(limit=3)
    assert figures["prompt"] in server.prompts
    assert figures["tokens_in"] == pytest.approx(sum(map(len, server.prompts)) / 4, abs=3)
    with pytest.raises(dialoglue.DryRun) as account:
        ask(limit=3, options={"dry_run": True})
    assert account.value.figures["cached"] == 3
