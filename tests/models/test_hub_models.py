"""Pushing models to, and loading them from, a small Hub on this machine."""

import base64
import hashlib
import json
import logging
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from huggingface_hub import constants

import dialoglue
from dialoglue import InputError
from helpers.hub_client import use_hub

NAME, TOKEN, TEXTS = "lab/bikes", "token-of-the-test", ["Where can I park?", "My chain is broken"]
BRIEF = {"max_steps": 1, "min_steps": 0, "validations": 1}


@dataclass
class Repository:
    private: bool = False
    gated: bool = False
    files: dict[str, bytes] = field(default_factory=dict)
    commits: dict[str, dict[str, bytes]] = field(default_factory=dict)

    def commit(self):
        self.commits[f"{len(self.commits):040x}"] = dict(self.files)
        return list(self.commits)[-1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        name, action, revision, file = re.match(r"(?:/api/models)?/([^/]*/?[^/]*)/?(\w*)/?(\w*)/?(.*)", path).groups()
        found = self.server.repositories.get(name)
        if found is None or (found.private and not self.is_owner()):
            return self.answer({}, 401, {"X-Error-Code": "RepoNotFound"})
        commit = revision if revision in found.commits else list(found.commits)[-1]
        files = found.commits[commit]
        if action == "tree":
            return self.answer([{"type": "file", "path": one, "size": len(files[one]), "oid": "0"} for one in files])
        if action != "resolve":
            siblings = [{"rfilename": one} for one in files]
            return self.answer({"id": name, "sha": commit, "private": found.private, "siblings": siblings})
        if found.gated:
            return self.answer({}, 403, {"X-Error-Code": "GatedRepo"})
        if file not in files:
            return self.answer({}, 404, {"X-Error-Code": "EntryNotFound"})
        return self.answer(files[file], 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[file]).hexdigest()})

    do_HEAD = do_GET

    def do_POST(self):
        lines = list(map(json.loads, self.rfile.read(int(self.headers["Content-Length"])).splitlines()))
        repositories, body = self.server.repositories, lines[0]
        if not self.is_owner():
            return self.answer({}, 401)
        if self.path == "/api/repos/create":
            name = f"{body['organization']}/{body['name']}"
            repositories[name] = Repository(private=body.get("private") or body.get("visibility") == "private")
            repositories[name].commit()
            return self.answer({"url": f"{constants.ENDPOINT}/{name}"})
        if "/preupload/" in self.path:
            modes = [{"path": one["path"], "uploadMode": "regular", "shouldIgnore": False} for one in body["files"]]
            return self.answer({"files": modes})
        if "/commit/" not in self.path:
            return self.answer({})
        found = repositories[name := self.path.removeprefix("/api/models/").partition("/commit/")[0]]
        for line in lines:
            if line["key"] == "file":
                found.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del found.files[line["value"]["path"]]
        commit = found.commit()
        return self.answer({"commitOid": commit, "commitUrl": f"{constants.ENDPOINT}/{name}/commit/{commit}"})

    def is_owner(self):
        return self.headers["Authorization"] == f"Bearer {TOKEN}"

    def answer(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories, server.requests = {}, []
        use_hub(server, tmp_path / "cache", monkeypatch)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def tfidf():
    return dialoglue.fit("demo-intents", "tfidf")


def add(hub, name, **keys):
    hub.repositories[name] = Repository(**keys)
    hub.repositories[name].commit()


def test_a_pushed_model_is_private_and_every_verb_opens_it(hub, tfidf, cli, monkeypatch):
    scores = dialoglue.evaluate(tfidf, "demo-intents")
    assert f"/{NAME}/commit/" in tfidf.push_to_hub(NAME, scores=scores)
    assert hub.repositories[NAME].private
    _, header, card = hub.repositories[NAME].files["README.md"].decode().split("---\n", 2)
    assert yaml.safe_load(header)["pipeline_tag"] == "text-classification"
    assert scores["signature"] in card and f'load("{NAME}")' in card and "the words of each text" in card
    assert dialoglue.evaluate(NAME, "demo-intents") == scores
    assert json.loads(cli("predict", NAME, TEXTS[0]).out) == tfidf.predict(TEXTS[0])[0]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert dialoglue.load(NAME).predict(TEXTS) == tfidf.predict(TEXTS)


def test_a_new_model_replaces_all_of_the_last_and_a_revision_opens_that(hub, tfidf):
    first = tfidf.push_to_hub(NAME).rpartition("/")[2]
    dialoglue.load(NAME)
    hub.repositories[NAME].files["LICENSE"] = b"mine"
    earlier = {"LICENSE", "terms.json", "words.json", "scope.safetensors"}
    assert earlier <= hub.repositories[NAME].files.keys()
    dialoglue.fit("demo-intents", "majority").push_to_hub(NAME)
    assert earlier & hub.repositories[NAME].files.keys() == {"LICENSE"}
    assert [dialoglue.load(name).recipe.name for name in (NAME, f"{NAME}@{first}")] == ["majority", "tfidf"]


def test_no_path_is_pushed_and_a_model_on_the_hub_can_be_packaged(hub, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)  # Or pytest slows the export.
    rows = dialoglue.export("demo-intents", "train")
    (data := tmp_path / "trips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (run,) = dialoglue.run(data, encoder=tiny_encoder(), options=BRIEF, out=tmp_path / "runs")["runs"]
    dialoglue.load(run["dir"]).push_to_hub(NAME, scores=run)
    assert dialoglue.load(NAME).predict(TEXTS) == dialoglue.load(run["dir"]).predict(TEXTS)
    dialoglue.package(NAME, "package")
    dialoglue.load("package").push_to_hub("lab/package")
    assert dialoglue.load("lab/package").predict(TEXTS) == dialoglue.load("package").predict(TEXTS)
    assert b"onnxruntime" in hub.repositories["lab/package"].files["requirements.txt"]
    private = [str(tmp_path), str(Path(tiny_encoder()).parent), rows[0]["text"]]
    for name, content in (file for found in hub.repositories.values() for file in found.files.items()):
        assert not any(text.encode() in content for text in private), name


def test_a_runs_scores_are_not_shown_for_a_model_that_has_changed(hub, tiny_encoder, tmp_path):
    (run,) = dialoglue.run("demo-intents", "probe", encoder=tiny_encoder(), out=tmp_path / "runs")["runs"]
    model = dialoglue.load(run["dir"])
    model.add_examples([{"text": "a zebra", "label": "zoo"}])
    with pytest.raises(InputError, match="have changed since"):
        model.push_to_hub(NAME, scores=run)
    model.push_to_hub(NAME, scores=dialoglue.evaluate(model, "demo-intents"))
    assert b"1 more example" in hub.repositories[NAME].files["README.md"]


def test_a_public_repository_must_be_asked_for(hub, tfidf, caplog):
    add(hub, NAME)
    with pytest.raises(InputError, match=r"is public.*private=False"):
        tfidf.push_to_hub(NAME)
    assert not hub.repositories[NAME].files
    tfidf.push_to_hub(NAME, private=False)
    assert "model.json" in hub.repositories[NAME].files and "the words of each text" in caplog.text


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("bikes", {}, "as owner/name"),
        (NAME, {"private": None}, "True or False"),
        (NAME, {"scores": {"accuracy": 90}}, "must come from evaluate"),
        (NAME, {"token": "another"}, "a token that may write"),
        ("lab/other", {}, "files that are not a dialoglue model"),
    ],
)
def test_a_push_that_cannot_be_right_is_refused(hub, tfidf, name, arguments, cause):
    add(hub, "lab/other", private=True, files={"model.safetensors": b"theirs"})
    with pytest.raises(InputError, match=cause):
        tfidf.push_to_hub(name, **arguments)
    assert [found.files for found in hub.repositories.values()] == [{"model.safetensors": b"theirs"}]


def test_a_prompted_model_is_neither_pushed_nor_opened(hub, tmp_path):
    options = {"url": f"{constants.ENDPOINT}/v1", "name": "any", "examples": 0}
    model = dialoglue.fit("demo-intents", "prompted", options=options)
    with pytest.raises(InputError, match="may hold its training rows"):
        model.push_to_hub(NAME)
    assert not hub.repositories
    model.save(tmp_path / "model")
    add(hub, NAME, files={file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()})
    with pytest.raises(InputError, match="may call a server or run code"):
        dialoglue.load(NAME)


@pytest.mark.parametrize(
    "use",
    [
        lambda: dialoglue.load(NAME),
        lambda: dialoglue.run("demo-intents", encoder=NAME),
        lambda: dialoglue.run("demo-intents", "prompted", options={"name": NAME, "examples": 0}),
    ],
)
def test_a_gated_model_is_not_taken_for_a_wrong_name(hub, use, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(InputError, match=r"Check the (encoder's )?name|Unknown model"):
        use()
    add(hub, NAME, gated=True)
    with pytest.raises(InputError, match="is gated") as refusal:
        use()
    assert not re.search("Check the|Unknown", str(refusal.value))


@pytest.mark.parametrize("path", ["models/mistyped", "runs/banking", "a/b/c", "../up"])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, path):
    Path("models").mkdir()
    with pytest.raises(InputError, match="holds no saved model"):
        dialoglue.load(path)
    assert not hub.requests
