"""The hosted leaderboard's teams, limits, store and page."""

import gzip
import html
import io
import json
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import httpx
import pandas
import pytest

from dialoglue.server.hosting import store
from dialoglue.server.hosting.competition import PrivateTask
from dialoglue.support import requirements
from helpers.hosting import Board, as_lines
from helpers.toy_tasks import write_card, write_lines

ROWS = [{"id": f"row{n}", "text": f"text {n}", "label": "ab"[n % 2]} for n in range(10)]
HOSTILE = "<script>alert(1)</script> \"'&{{7*7}}"


def with_right(count, rows):
    """Predictions for the downloaded rows, of which so many are right."""
    return [{"id": row["id"], "label": "ab"[(int(row["text"][-1]) + (n >= count)) % 2]} for n, row in enumerate(rows)]


@pytest.fixture
def card(tmp_path):
    return write_card(tmp_path, "intent", ROWS)


@pytest.fixture
def board(tmp_path, card):
    return Board(tmp_path / "store", card, per_day=3)


def test_each_teams_best_is_ranked_and_a_folder_of_tasks_has_an_average(tmp_path):
    for name in ("one", "twö 2"):
        (folder := tmp_path / "course" / name).mkdir(parents=True)
        for split in ("train", "validation", "test"):
            write_lines(folder / f"{split}.jsonl", ROWS)
    board = Board(tmp_path / "store", tmp_path / "course")
    for team, right in (("a", 4), ("b", 8), ("a", 8), ("a", 2), ("c", 1)):
        board.submit(with_right(right, board.rows()), team, "one", note=f"{right} right")
    board.submit(with_right(3, board.rows("twö 2")), "c", "twö 2")
    ranked = [
        (row["rank"], row["team"], row["score"], row["note"], row["submissions"]) for row in board.standings["rows"]
    ]
    assert ranked[:3] == [(1, "b", 80, "8 right", 1), (1, "a", 80, "8 right", 3), (3, "c", 10, "1 right", 1)]
    assert [(row["suite"], row["team"], row["average"]) for row in board.standings["suites"]] == [("course", "c", 20)]
    page = board.client.get("/").text
    assert "44.39 to 97.48" in page and "20.00" in page
    assert [board.client.get(link).status_code for link in re.findall(r'href="([^#"]+)"', page)] == [200] * 3


def test_teams_get_tokens_that_are_stored_hashed_and_can_be_replaced(cli, tmp_path, board):
    first = cli("host", "--store", "store", "--add-team", "Zoë").out.strip()
    assert (
        board.store.team_of(first) == "Zoë" and first.encode() not in (tmp_path / "store" / store.DATABASE).read_bytes()
    )
    second = cli("host", "--store", "store", "--new-token", "Zoë").out.strip()
    for header, status in ((f"Bearer {first}", 401), (second, 401), ("", 401), (f"bearer {second}", 200)):
        answer = board.client.post(
            "/submissions/toy", content=as_lines(board.served(ROWS)), headers={"Authorization": header}
        )
        assert answer.status_code == status
    assert "Did you mean 'toy'" in board.submit(ROWS, task="toys").text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--add-team", " A "], "exists"),
        (["--add-team", "\x1b[31m"], "control"),
        (["--add-team", "\u200b"], "characters"),
        (["--new-token", "b"], "Unknown team"),
        (["toy.toml", "--add-team", "b"], "one of these"),
        ([], "one of these"),
        (["cola", "--port", "0"], "hidden"),
    ],
)
def test_bad_commands_are_refused(cli, board, arguments, cause):
    board.token("a")
    outcome = cli("host", "--store", "store", *arguments)
    assert outcome.code == 2 and cause in outcome.err


def test_a_port_in_use_a_missing_extra_and_a_foreign_store_are_named(cli, tmp_path, board, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("host", "toy.toml", "--store", "store", "--port", taken.getsockname()[1]).err
    monkeypatch.setattr(requirements, "find_spec", lambda name: None)
    assert 'pip install "fastapi>=' in cli("host", "toy.toml", "--store", "store").err
    with closing(sqlite3.connect(tmp_path / "store" / store.DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "not in store format 1" in cli("host", "--store", "store", "--add-team", "b").err
    (tmp_path / "store" / store.DATABASE).write_text("Not a database, but long enough to be read as one.")
    assert "Cannot open" in cli("host", "--store", "store", "--add-team", "b").err


def test_a_store_never_adopts_other_files(cli, tmp_path):
    (tmp_path / "mine" / "uploads").mkdir(parents=True)
    (tmp_path / "mine" / "uploads" / "photo.jpg").touch()
    assert "holds other files" in cli("host", "--store", "mine", "--add-team", "a").err


def test_the_form_scores_once_and_users_text_stays_text(board):
    fields = {"token": board.token(HOSTILE), "task": "toy", "note": f"{HOSTILE}\x1b"}
    refused = board.client.post("/", data=fields, files={"file": ("p.jsonl", as_lines([{"id": HOSTILE}]))})
    scored = board.client.post("/", data=fields, files={"file": ("../p.jsonl", as_lines(with_right(7, board.rows())))})
    assert refused.status_code == 400 and "unknown id" in refused.text
    assert '<p class="figure">70.00</p>' in scored.text and "left today: 2" in board.client.get(scored.url).text
    assert html.unescape(scored.text).count(HOSTILE) == 3 and "\x1b" not in scored.text
    assert "<script>alert" not in refused.text + scored.text and fields["token"] not in scored.text
    assert fields["token"] in refused.text and refused.headers["Cache-Control"] == "no-store"
    assert board.client.post("/", data=fields).status_code == 400
    assert "Shorten" in board.submit(ROWS, note="x" * 201).text


def test_a_team_lists_its_own_submissions_alone(board, monkeypatch):
    monkeypatch.setattr(store, "now", lambda: datetime(2030, 1, 1, tzinfo=UTC))
    for team, right in (("a", 8), ("b", 9), ("a", 2)):
        board.submit(with_right(right, board.rows()), team, note=f"{right} right")
    listed = board.client.get("/submissions", headers={"Authorization": f"Bearer {board.token()}"}).json()
    own = {"task": "toy", "time": "2030-01-01T00:00:00+00:00"}
    assert listed == {"submissions": [own | {"note": f"{n} right", "metrics": {"accuracy": 10 * n}} for n in (8, 2)]}
    assert board.client.get("/submissions").status_code == 401


def test_a_form_counts_once_unless_it_has_another_file_or_was_loaded_again(board):
    for form_id, right in (("one", 7), ("one", 7), ("one", 8), ("two", 8), ("two", 8)):
        fields = {"form_id": form_id, "token": board.token(), "task": "toy"}
        files = {"file": ("p.jsonl", as_lines(with_right(right, board.rows())))}
        assert "Scored." in board.client.post("/", data=fields, files=files).text
    assert [one.score.metrics["accuracy"] for one in board.store.submissions()] == [70, 80, 80]


def test_a_body_may_be_in_any_format_and_name_its_column(tmp_path, card):
    board = Board(tmp_path / "store", card)
    frame = pandas.DataFrame(with_right(7, board.rows()))
    frame.to_excel(sheet := io.BytesIO(), index=False)
    by_id = frame.set_index("id")["label"].to_json().encode()
    table = frame.to_csv(sep=";", index=False).encode("utf-8-sig")
    for content in (table, gzip.compress(table), by_id, sheet.getvalue(), frame.to_parquet()):
        assert board.submit(content).json()["metrics"] == {"accuracy": 70}
    two = [{"id": row["id"], "pred_a": "a", "pred_b": "ab"[int(row["text"][-1]) % 2]} for row in board.rows()]
    assert "prediction_column" in board.submit(two).text
    assert board.submit(two, prediction_column="pred_b").json()["metrics"] == {"accuracy": 100}
    headers = {"Authorization": f"Bearer {board.token()}"}
    assert board.client.post("/submissions/toy", files={"any": ("p.csv", table)}, headers=headers).status_code == 200


def test_an_upload_over_the_limit_is_refused_however_it_comes(board):
    large = b" " * 100_001
    assert board.submit(large).status_code == board.submit(iter([large[:9], large])).status_code == 413
    assert "limit of 0.1 MB" in board.submit(gzip.compress(large)).text
    assert "damaged" in board.submit(gzip.compress(large)[:20]).text
    assert not list(board.store.uploads.iterdir())


def test_the_limit_is_for_each_team_and_begins_again_at_midnight(board, monkeypatch):
    monkeypatch.setattr(store, "now", lambda: datetime(2030, 1, 1, 23, 59, tzinfo=UTC))
    assert [board.submit(board.served(ROWS)).headers["X-Submissions-Left"] for _ in range(3)] == ["2", "1", "0"]
    refused = board.submit(board.served(ROWS))
    assert (refused.status_code, refused.headers["Retry-After"], board.submit(board.served(ROWS), "b").status_code) == (
        429,
        "60",
        200,
    )
    monkeypatch.setattr(store, "now", lambda: datetime(2030, 1, 2, tzinfo=UTC))
    assert board.submit(board.served(ROWS)).status_code == 200


def test_a_closed_leaderboard_says_so(tmp_path, card):
    assert "is closed" in Board(tmp_path / "store", card, per_day=0).submit(ROWS).text


def test_two_servers_that_score_at_once_cannot_both_take_the_last_submission(tmp_path, card, monkeypatch):
    boards = [Board(tmp_path / "store", card, per_day=1) for _ in range(2)]
    boards[1]._tokens["a"] = boards[0].token()
    both, score = threading.Barrier(2), PrivateTask.score
    monkeypatch.setattr(PrivateTask, "score", lambda *arguments: (both.wait(60), score(*arguments))[1])
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(lambda board: board.submit(board.served(ROWS)).status_code, boards)) == [200, 429]
    assert len(list(boards[0].store.uploads.iterdir())) == 1


def test_the_page_answers_while_an_upload_is_scored(board, monkeypatch):
    started, answered, score = threading.Event(), threading.Event(), PrivateTask.score

    def slowly(*arguments):
        started.set()
        assert answered.wait(60)
        return score(*arguments)

    monkeypatch.setattr(PrivateTask, "score", slowly)
    with board.client, ThreadPoolExecutor() as pool:  # Within the client's block, all requests share one event loop.
        upload = pool.submit(board.submit, board.served(ROWS))
        assert started.wait(60) and "No submissions yet" in board.client.get("/").text
        answered.set()
        assert upload.result().status_code == 200


def test_corrected_labels_rescore_and_other_rows_never_share_a_ranking(tmp_path, board):
    board.submit(with_right(10, board.rows()))
    next(board.store.uploads.iterdir()).write_text("A form that this version cannot read")
    corrected = [ROWS[0] | {"label": "b"}, *ROWS[1:]]
    for rows, scores in ((corrected, [90]), (ROWS[1:], []), (ROWS, [100])):
        restarted = Board(tmp_path / "store", write_card(tmp_path, "intent", ROWS, test=rows))
        assert [row["score"] for row in restarted.standings["rows"]] == scores
        assert ("that no longer count: 1" in restarted.client.get("/").text) == (not scores)


def test_a_score_under_other_rules_is_made_again_whatever_ids_it_came_with(tmp_path, card, board):
    board.submit(with_right(6, board.rows()))
    with closing(sqlite3.connect(tmp_path / "store" / store.DATABASE)) as database, database:
        stale = json.dumps({"metrics": {"gone": 100}, "interval": [0, 100]})
        database.execute("UPDATE submissions SET scoring = 'other', score = ?, has_own_ids = 1", [stale])
    assert [row["metrics"] for row in Board(tmp_path / "store", card).standings["rows"]] == [{"accuracy": 60}]


def test_a_score_that_came_under_the_own_ids_is_marked(tmp_path, card, board, caplog):
    board.submit(with_right(6, board.rows()))
    assert board.standings["rows"][0]["has_own_ids"] is False and "guessable" not in board.client.get("/").text
    with closing(sqlite3.connect(tmp_path / "store" / store.DATABASE)) as database, database:
        database.execute("UPDATE submissions SET has_own_ids = 1")
    restarted = Board(tmp_path / "store", card)
    assert restarted.standings["rows"][0]["has_own_ids"] is True
    assert "(guessable ids)" in restarted.client.get("/").text
    assert "1 earlier submission used the task's original row ids" in caplog.text


@contextmanager
def server(card, folder):
    """In a process of its own, which could not import torch, and is killed without warning."""
    program = "import sys; sys.modules['torch'] = None; from dialoglue.cli import main; main()"
    command = [sys.executable, "-c", program, "host", card, "--store", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client
        finally:
            process.kill()
    assert sys.platform == "win32" or process.returncode == -signal.SIGKILL


def test_submissions_and_the_limit_survive_a_kill_and_concurrent_uploads(tmp_path, card):
    headers = {"Authorization": f"Bearer {store.Store(tmp_path / 'store').add_team('a')}"}

    def submit(right):
        rows = map(json.loads, client.get("/rows/toy.jsonl").text.splitlines())
        return client.post("/submissions/toy", content=as_lines(with_right(right, rows)), headers=headers).status_code

    with server(card, tmp_path / "store") as client:
        with socket.create_connection((client.base_url.host, client.base_url.port), 120) as connection:
            connection.sendall(b"POST /submissions/toy HTTP/1.1\r\nHost: a\r\nContent-Length: 50000001\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert [submit(3), submit(9)] == [200, 200]
    with server(card, tmp_path / "store") as client:
        with ThreadPoolExecutor(12) as pool:
            assert sorted(pool.map(submit, [5] * 12)) == [200] * 3 + [429] * 9
        (row,) = client.get("/leaderboard.json").json()["rows"]
    assert (row["team"], row["task"], row["score"], row["submissions"]) == ("a", "toy", 90, 5)
    assert sorted(path.name for path in (tmp_path / "store").iterdir()) == [store.DATABASE, "uploads"]
    assert len(list((tmp_path / "store" / "uploads").iterdir())) == 5
