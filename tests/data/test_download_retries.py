"""Downloads outlast a busy server, and can be shared."""

import os
import stat
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.data import downloads
from dialoglue.support import retries
from helpers.downloads import CONTENT, SHA256, card_for


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, wait = self.server.failures.pop(0) if self.server.failures else (200, None)
        self.send_response(status)
        if wait is not None:
            self.send_header("Retry-After", wait)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DIALOGLUE_MIRROR", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failures, server.waits, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(retries, "sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_busy_server_is_asked_again_when_it_says(server, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr(retries, "time", lambda: now)
    server.failures += [(429, "7"), (503, formatdate(now + 30, usegmt=True)), (500, None), (502, "soon")]
    assert downloads.fetch(f"{server.url}/a.csv", SHA256).read_bytes() == CONTENT
    assert server.waits == [7, 30, 4, 8]


@pytest.mark.parametrize(
    ("failures", "waits", "cause"),
    [([(503, None)] * 5, [1, 2, 4, 8], "503"), ([(403, None)], [], "403"), ([(429, "3600")], [], "Retry-After: 3600")],
)
def test_it_gives_up_in_time(server, failures, waits, cause):
    server.failures += failures
    with pytest.raises(InputError, match=cause):
        downloads.fetch(f"{server.url}/a.csv", SHA256)
    assert server.waits == waits


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize(("umask", "by_hand"), [(0o002, False), (0o027, True)])
def test_everything_in_the_cache_follows_the_umask(server, tmp_path, umask, by_hand):
    (tmp_path / "rows.csv").write_bytes(CONTENT)
    before = os.umask(umask)
    try:
        dialoglue.prepare(card_for(tmp_path, server.url), from_folder=tmp_path if by_hand else None)
    finally:
        os.umask(before)
    files = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert len(files) >= 4 and {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o666 & ~umask}
