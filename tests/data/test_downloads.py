"""Downloads are verified, cached, and taken from a mirror."""

import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import dialoglue
from dialoglue.data.downloads import fetch
from helpers.downloads import CONTENT, SHA256, card_for


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if "absent" in self.path:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT[:10])
        if "slow" in self.path:
            time.sleep(1)
        if "cut" not in self.path:
            self.wfile.write(CONTENT[10:].upper() if "changed" in self.path else CONTENT[10:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DIALOGLUE_MIRROR", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server):
    assert [fetch(f"{server.url}/a.csv", SHA256).read_bytes() for _ in range(2)] == [CONTENT] * 2
    assert server.paths == ["/a.csv"]


def test_a_damaged_cached_file_is_downloaded_again(server):
    fetch(f"{server.url}/a.csv", SHA256).write_text("damaged")
    assert fetch(f"{server.url}/a.csv", SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "cause"), [("absent", "404"), ("cut", "connection failed"), ("changed", "SHA-256")])
def test_a_failed_download_names_the_address_and_leaves_nothing(server, tmp_path, cli, name, cause):
    outcome = cli("prepare", card_for(tmp_path, f"{server.url}/{name}"))
    assert outcome.code == 2
    assert all(part in outcome.err for part in (f"{server.url}/{name}/rows.csv", "DIALOGLUE_MIRROR", cause))
    left = [file for file in (tmp_path / "home").rglob("*") if file.is_file() and file.parent.name != "outputs"]
    assert [file for file in left if file.suffix != ".lock"] == []


def test_a_mirror_url_replaces_the_host(server, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_MIRROR", f"{server.url}/mirror/")
    fetch(f"{server.url}/a.csv", SHA256)
    assert server.paths == [f"/mirror/127.0.0.1:{server.server_port}/a.csv"]


def test_a_mirror_folder_replaces_the_network(server, tmp_path, monkeypatch):
    host = tmp_path / "mirror" / server.url.removeprefix("http://")
    host.mkdir(parents=True)
    (host / "a.csv").write_bytes(CONTENT)
    monkeypatch.setenv("DIALOGLUE_MIRROR", str(tmp_path / "mirror"))
    assert fetch(f"{server.url}/a.csv", SHA256).read_bytes() == CONTENT
    with pytest.raises(dialoglue.InputError, match="No such file"):
        fetch(f"{server.url}/b.csv", SHA256)
    assert server.paths == []


def test_prepare_takes_files_downloaded_by_hand(server, tmp_path, cli):
    (tmp_path / "rows.csv").write_bytes(CONTENT)
    prepared = cli("prepare", card_for(tmp_path, server.url), "--from", tmp_path, "--json").json
    assert prepared["tasks"] == [{"task": "remote", "rows": {"train": 2, "validation": 2, "test": 2}}]
    assert server.paths == []


def test_a_folder_that_prepare_does_not_use_is_an_error(server, tmp_path, cli):
    card, folder = card_for(tmp_path, server.url), tmp_path / "by-hand"
    folder.mkdir()
    assert cli("prepare", card).code == 0
    for task, cause in [(card, "holds none of rows.csv"), ("demo-intents", "nothing to download")]:
        outcome = cli("prepare", task, "--from", folder)
        assert outcome.code == 2 and "--from has no effect" in outcome.err and cause in outcome.err
    (folder / "rows.csv").write_bytes(CONTENT + b"more,rows\n")
    assert "does not have the expected SHA-256" in cli("prepare", card, "--from", folder).err
    (folder / "rows.csv").write_bytes(CONTENT)
    assert cli("prepare", card, "demo-intents", "--from", folder).code == 0


def test_two_processes_share_one_download(server, tmp_path):
    command = [sys.executable, "-m", "dialoglue", "export", str(card_for(tmp_path, f"{server.url}/slow"))]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [process.communicate(timeout=60)[0] for process in processes]
    assert [output.count("\n") for output in outputs] == [2, 2]
    assert server.paths == ["/slow/rows.csv"]
