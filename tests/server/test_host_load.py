"""What an upload may cost the hosted leaderboard."""

import gzip
import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from types import SimpleNamespace

import pandas
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from dialoglue.server.hosting import app
from dialoglue.server.hosting.competition import PrivateTask
from dialoglue.server.hosting.worker import TooCostly, call_within
from helpers.hosting import Board, as_lines
from helpers.toy_tasks import slot_row, write_card

ROWS = [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(10)]
MANY = range(2_500)


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path / "store", write_card(tmp_path, "intent", ROWS), largest_upload=50_000_000)


def parquet(columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def workbook(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def repeated(text, count):
    return pyarrow.DictionaryArray.from_arrays([0] * count, [text])


TOO_MUCH = {
    "gzip of spaces": (lambda: gzip.compress(b" " * 3_000_000), "MB once unpacked"),
    "gzip of blank lines": (lambda: gzip.compress(b"\n" * 1_000_000), "more values"),
    "CSV rows": (lambda: b"id,label\n" + b"x,a\n" * len(MANY), "more rows"),
    "CSV columns": (lambda: b"id" + b",a" * len(MANY), "more columns"),
    "JSON Lines": (lambda: b"{}\n" * len(MANY), "more rows"),
    "broken JSON Lines": (lambda: b"{\n" * len(MANY), "more rows"),
    "JSON keys": (lambda: as_lines({f"{row}-{n}": 0 for n in range(300)} for row in range(10)), "more columns"),
    "JSON list": (lambda: json.dumps(list(MANY)).encode(), "more rows"),
    "JSON by id": (lambda: json.dumps(dict.fromkeys(MANY, "a")).encode(), "more rows"),
    "JSON by column": (lambda: json.dumps({"id": list(MANY)}).encode(), "more rows"),
    "fenced JSON": (lambda: b"```json\n" + b"{}\n" * len(MANY) + b"```", "more rows"),
    "Parquet run": (lambda: parquet({"id": pyarrow.nulls(1_000_000, pyarrow.int8())}), "more rows"),
    "Parquet columns": (lambda: parquet({str(n): [0] for n in MANY}), "more columns"),
    "Parquet list": (lambda: parquet({"id": [[0] * 50_000]}), "more values"),
    "Parquet dictionary": (lambda: parquet({"id": repeated("x" * 500_000, 1_000)}), "MB once unpacked"),
    "sheet rows": (lambda: workbook([n] for n in MANY), "more rows"),
    "sheet columns": (lambda: workbook([list(MANY)]), "more columns"),
    "sheet bytes": (lambda: workbook([f"{n:30000}"] for n in range(100)), "MB once unpacked"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_more_than_the_task_can_need_is_refused(board, name):
    content, cause = TOO_MUCH[name]
    answer = board.submit(content())
    assert answer.status_code == 400 and cause in answer.text and "10 downloaded rows" in answer.text
    assert answer.json()["detail"].startswith("The file")


def test_replies_and_embeddings_beside_the_predictions_are_not_too_much(board):
    rows = [row | {"reasoning": 'So, "a".\n' * 200, "embedding": [0.123456] * 1536} for row in board.served(ROWS)]
    frame = pandas.DataFrame(rows)
    frame.astype(str).to_excel(sheet := io.BytesIO(), index=False)
    texts = [json.dumps(rows, indent=0), frame.to_csv(index=False), frame.to_json()]
    for content in (rows, frame.to_parquet(), sheet.getvalue(), *map(str.encode, texts)):
        assert board.submit(content).json()["metrics"] == {"accuracy": 100}


def test_a_file_of_tags_may_have_a_line_for_each_word(tmp_path):
    card = write_card(
        tmp_path, "slots", [slot_row(f"at{n} " + "[ so " * 300 + "end", ("time", f"at{n}")) for n in (0, 1)]
    )
    board = Board(tmp_path / "store", card)
    tags = ["B-time", *["O"] * 601]
    sentences = ["".join(map("{} {}\n".format, row["text"].split(), tags)) for row in board.rows()]
    headers = {"Authorization": f"Bearer {board.token()}"}
    answer = board.client.post("/submissions/toy", files={"file": ("p.txt", "\n".join(sentences))}, headers=headers)
    assert set(answer.json()["metrics"].values()) == {100}


def test_work_that_takes_too_much_is_ended_and_the_next_is_done():
    with pytest.raises(TooCostly, match="time"):
        call_within(partial(sum, range(10**10)), memory=10**8, seconds=0.1)
    with pytest.raises(TooCostly, match="memory"):
        call_within(partial(set, range(10**7)), memory=0, seconds=60)
    assert call_within(os.getpid, memory=10**8, seconds=60) != os.getpid()


def test_refusals_are_limited_for_each_team_within_an_hour(board, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(app, "time", clock)
    with board.client, ThreadPoolExecutor(8) as pool:
        board.token()
        statuses = [answer.status_code for answer in pool.map(board.submit, [b"?"] * 36)]
    assert sorted(statuses) == [400] * 30 + [429] * 6
    right = board.served(ROWS)
    assert board.submit(right).headers["Retry-After"] == "3600" and board.submit(right, "b").status_code == 200
    clock.monotonic = lambda: 3600
    assert board.submit(right).headers["X-Submissions-Left"] == "99"


def test_a_team_cannot_queue_uploads_without_end(board, monkeypatch):
    go_on, score, right = threading.Event(), PrivateTask.score, board.served(ROWS)
    monkeypatch.setattr(app, "_MOST_AT_ONCE", 2)
    monkeypatch.setattr(PrivateTask, "score", lambda *arguments: (go_on.wait(60), score(*arguments))[1])
    board.token()
    with board.client, ThreadPoolExecutor(3) as pool:
        uploads = [pool.submit(board.submit, right) for _ in range(3)]
        assert "2 uploads under way" in next(as_completed(uploads)).result().text
        go_on.set()
    assert sorted(upload.result().status_code for upload in uploads) == [200, 200, 429]
