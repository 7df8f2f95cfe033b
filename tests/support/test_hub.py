"""Against a small Hub on this machine."""

import hashlib
import json
import os
import shutil
import socket
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModel

import dialoglue
from dialoglue import InputError
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.scoring.official import entries
from dialoglue.support import retries
from helpers.hub_client import use_hub

NAME, COMMIT = "someone/tiny", "c" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = "listing" if "/tree/" in path else path.partition("/resolve/")[2].partition("/")[2]
        hub.requests.append((self.command, name))
        files = {file.relative_to(hub.folder).as_posix(): file for file in hub.folder.rglob("*") if file.is_file()}
        listing = json.dumps([{"type": "file", "path": one, "size": 1, "oid": "0"} for one in files]).encode()
        body = listing if name == "listing" else files[name].read_bytes() if name in files else b""
        status = next(hub.failures.get((self.command, name), iter(())), 200 if body else 404)
        body = body if status == 200 else b""
        self.send_response(status)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
        if status == 404:
            headers["X-Error-Code"] = "EntryNotFound"
            headers = {key: value for key, value in headers.items() if key not in hub.unsaid}
        if status == 429:
            headers["Retry-After"] = 7
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_encoder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests, server.failures = shutil.copytree(tiny_encoder(), tmp_path / "hub"), [], {}
        use_hub(server, tmp_path / "cache", monkeypatch)
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        server.waits, server.unsaid = [], ()
        monkeypatch.setattr(retries, "sleep", server.waits.append)
        monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unplug(hub, monkeypatch):
    """From the call on, every request to the Hub and every attempt to reach any host is in the list it returns."""

    def note(*arguments, **_):
        hub.requests.append(arguments)
        raise OSError("unplugged")

    def start():
        hub.requests.clear()
        monkeypatch.setattr(socket.socket, "connect", note)
        monkeypatch.setattr(socket, "getaddrinfo", note)
        return hub.requests

    return start


@pytest.mark.parametrize("has_listing", [True, False])
def test_a_cached_encoder_trains_without_any_request(hub, unplug, tmp_path, has_listing):
    hub.failures = {} if has_listing else {("GET", "listing"): iter([404])}
    Backbone.open(NAME, 64)
    attempts = unplug()
    keys = {"max_steps": 1, "min_steps": 0, "validations": 1, "pre": True, "pre_epochs": 1, "mlm_head_steps": 1}
    (run,) = dialoglue.run("demo-intents", encoder=NAME, options=keys, out=tmp_path / "runs")["runs"]
    assert attempts == [] and run["encoder_revision"] == COMMIT


@pytest.mark.parametrize("unsaid", [["X-Repo-Commit"], ["X-Repo-Commit", "X-Error-Code"]])
def test_an_encoder_from_a_mirror_with_bare_refusals_opens_without_any_request(hub, unplug, unsaid):
    hub.unsaid = unsaid
    Backbone.open(NAME, 64)
    attempts = unplug()
    assert Backbone.open(NAME, 64).width == 32 and attempts == []


def test_it_waits_as_long_as_the_hub_asks(hub):
    hub.failures = {("GET", "model.safetensors"): iter([429] * 7)}
    Backbone.open(NAME, 64)
    assert hub.waits[0] == 7


def test_berts_cached_vocabulary_needs_no_request(hub, unplug, monkeypatch):
    (hub.folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nbike\n##s\n")
    monkeypatch.setattr(entries, "_VOCABULARY_SHA256", entries.file_digest(hub.folder / "vocab.txt"))
    entries.bert_pieces.__wrapped__()
    attempts = unplug()
    assert entries.bert_pieces.__wrapped__()("bikes") == ["bike", "##s"] and attempts == []


def test_shards_and_pooling_are_fetched_and_other_formats_are_not(hub, unplug):
    model = AutoModel.from_pretrained(shutil.copytree(hub.folder, hub.folder.with_name("whole")))
    (hub.folder / "model.safetensors").rename(hub.folder / "pytorch_model.bin")
    model.save_pretrained(hub.folder, max_shard_size="60KB")
    (hub.folder / "1_Pooling").mkdir()
    (hub.folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    (hub.folder / "modules.json").write_text('[{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]')
    Backbone.open(NAME, 64)
    assert ("GET", "pytorch_model.bin") not in hub.requests
    attempts = unplug()
    assert Backbone.open(NAME, 64).pooling.modes == ("cls",) and attempts == []


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_a_cache_that_another_library_filled_gets_its_pooling_and_layers(hub, unplug, tmp_path, weights):
    Backbone.open(NAME, 64)
    shutil.rmtree(tmp_path / "cache/models--someone--tiny/.no_exist")
    configs = {"1_Pooling": {"pooling_mode": "cls"}, "2_Dense": {"in_features": 32, "out_features": 5, "bias": False}}
    for path, config in configs.items():
        (hub.folder / path).mkdir()
        (hub.folder / path / "config.json").write_text(json.dumps(config))
    save = save_file if weights == "model.safetensors" else torch.save
    save({"linear.weight": torch.ones(5, 32)}, hub.folder / "2_Dense" / weights)
    (hub.folder / "modules.json").write_text(json.dumps([{"type": path[2:], "path": path} for path in configs]))
    Backbone.open(NAME, 64)
    attempts = unplug()
    backbone = Backbone.open(NAME, 64)
    assert (backbone.pooling.modes, backbone.vector_width, attempts) == (("cls",), 5, [])


def test_a_cache_that_may_lack_the_pooling_is_refused_without_the_hub(hub, unplug, tmp_path):
    Backbone.open(NAME, 64)
    shutil.rmtree(tmp_path / "cache/models--someone--tiny/.no_exist")
    unplug()
    with pytest.raises(InputError, match="cached without the files that say how to pool its vectors"):
        Backbone.open(NAME, 64)


@pytest.mark.parametrize("status", [429, 500, 503])
def test_every_request_of_a_download_is_retried(hub, status):
    files = ("config.json", "tokenizer_config.json", "model.safetensors")
    requests = [("GET", "listing"), *((method, name) for method in ("HEAD", "GET") for name in files)]
    hub.failures = {request: iter([status] * 2) for request in requests}
    assert Backbone.open(NAME, 64).width == 32
    assert all(hub.requests.count(request) >= 3 for request in requests)


def test_a_download_that_keeps_failing_is_named_and_goes_on_later(hub):
    hub.failures = {("GET", "tokenizer_config.json"): iter([503] * 99)}
    with pytest.raises(InputError, match=r"Cannot get tokenizer_config\.json .*503"):
        Backbone.open(NAME, 64)
    hub.failures = {}
    assert Backbone.open(NAME, 64).tokenizer.mask_id is not None


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_the_cache_follows_the_umask(hub, tmp_path):
    earlier = os.umask(0o002)
    try:
        Backbone.open(NAME, 64)
    finally:
        os.umask(earlier)
    files = [path for path in (tmp_path / "cache/models--someone--tiny").rglob("*") if path.is_file()]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o664}


def test_a_decoder_is_refused_before_its_weights_are_fetched(hub):
    (hub.folder / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match=f"{NAME}: it is a decoder-only model"):
        dialoglue.fit("demo-intents", encoder=NAME)
    assert {name for _, name in hub.requests} == {"config.json"}
