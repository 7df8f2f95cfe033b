"""The hosted leaderboard, as a student who has only a token uses it."""

import io
import json
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from dialoglue.server.hosting import app as routes
from dialoglue.server.hosting.competition import PrivateTask
from helpers.hosting import Board, as_lines
from helpers.pages import complaints_on_any_screen, tab_to, texts
from helpers.toy_tasks import slot_row, write_lines

pytestmark = pytest.mark.slow

INTENTS = [{"text": f"text {n}", "label": ("pay", "ride")[n % 2]} for n in range(40)]
SLOTS = [slot_row(f"at {n} or so", ("time", str(n))) for n in range(40)]
NOTE = 'a "first" <b>try</b>'


class Student:
    def __init__(self, tab, board, address):
        self.tab, self.board, self.address = tab, board, address
        tab.goto(address)

    def predictions(self, right=40, wrong="pay"):
        """For the task tickets, with the label `wrong` in all but so many rows."""
        given = [row if n < right else row | {"label": wrong} for n, row in enumerate(INTENTS)]
        return as_lines(self.board.served(given, "tickets"))

    def fill(self, content, name="mine.jsonl", token=None):
        self.tab.get_by_label("token").fill(token or self.board.token("Night Owls"))
        self.tab.get_by_label("Task", exact=True).select_option("tickets")
        self.tab.get_by_label("Note").fill(NOTE)
        self.tab.locator("#file").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def press(self, name="Submit"):
        self.after(self.tab.get_by_role("button", name=name, exact=True).click)

    def after(self, action):
        """Does what brings another page, and waits for that."""
        self.tab.evaluate("document.body.classList.add('old')")
        action()
        self.tab.wait_for_selector("body:not(.old) footer")
        self.tab.wait_for_load_state()

    @property
    def refusal(self):
        return texts(self.tab, "#submit [role=alert]")[0]

    @property
    def fields(self):
        return [self.tab.locator(f"#{name}").input_value() for name in ("token", "task", "note")]


@pytest.fixture
def opening(tab, serving, tmp_path):
    for name, rows in (("bookings", SLOTS), ("tickets", INTENTS)):
        (folder := tmp_path / "course" / name).mkdir(parents=True)
        for split in ("train", "validation", "test"):
            write_lines(
                folder / f"{split}.jsonl", rows if split == "test" else [r | {"text": r["text"] + split} for r in rows]
            )

    def open_board(**rules):
        board = Board(tmp_path / "store", tmp_path / "course", **rules)
        return Student(tab, board, serving(board.client.app))

    return open_board


def test_the_page_says_what_to_send(opening, tab):
    student = opening()
    slots, intents = texts(tab, ".instructions")
    assert "from 0, and the end is exclusive" in slots and slots.endswith("Slots (1) time")
    assert "case counts" in intents and intents.endswith("Labels (2) pay ride")
    assert json.loads(texts(tab, ".instructions pre")[1]) == {
        "id": student.board.rows("tickets")[0]["id"],
        "label": "pay",
    }


def test_a_refusal_is_free_stands_beside_the_form_and_keeps_it(opening, tab):
    student = opening(per_day=1)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("mine.jsonl", student.predictions())
    two = [{"id": row["id"], "pred_a": "pay", "pred_b": "ride"} for row in student.board.rows("tickets")]
    refusals = [
        (student.predictions(5, "refund"), "35 of the 40 predictions that have labels use ones that are not"),
        (student.predictions(5, "Pay"), "Case counts: write 'pay', and not 'Pay'."),
        (student.predictions(0, "Pay"), "is 'Pay'. Write them as the page shows them: case counts."),
        (student.predictions(5, ""), "35 of the 40 predictions are blank."),
        (archive.getvalue(), "The file is a zip archive. Unpack it"),
        (b"", "The file is empty."),
        (as_lines(student.board.rows("tickets")), "'label' is missing"),
        (as_lines(two), "the field \u201cColumn\u201d"),
    ]
    tab.set_viewport_size({"width": 390, "height": 800})
    for content, cause in refusals:
        student.fill(content)
        student.press()
        assert cause in student.refusal and "prediction_column" not in student.refusal
        assert student.fields == [student.board.token("Night Owls"), "tickets", NOTE]
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    assert complaints_on_any_screen(tab) == []

    student.fill(student.predictions(), token="mistyped")
    student.press()
    assert "No team has this token" in student.refusal and student.fields == ["mistyped", "tickets", NOTE]
    for _ in range(2):
        student.fill(student.predictions())
        student.press()
    assert "has used today's 1 submission" in student.refusal and student.fields[1:] == ["tickets", NOTE]
    assert len(student.board.store.submissions()) == 1


def test_spans_that_mostly_end_past_their_texts_are_refused_for_free(opening, tab):
    student, beyond = opening(per_day=1), {"spans": [{"slot": "time", "start": 3, "end": 200}]}
    refusals = []
    for faulty in (21, 20):
        rows = [row | beyond for row in SLOTS[:faulty]] + SLOTS[faulty:]
        student.fill(as_lines(student.board.served(rows, "bookings")))
        tab.get_by_label("Task", exact=True).select_option("bookings")
        student.press()
        refusals.append(student.refusal)
    assert "21 of the 40 predictions that have offsets use ones that are not in their row's text" in refusals[0]
    assert refusals[1] == "" and "Scored." in texts(tab, ".receipt")[0]


def test_too_large_a_file_or_none_gets_the_page_with_or_without_its_script(opening, tab):
    student = opening()
    student.fill(student.predictions())
    student.press()
    assert texts(tab, "pre")[-1].endswith("/submissions/tickets")
    student.fill(b" " * 300_000)
    tab.get_by_role("button", name="Submit").click()
    by_script = student.refusal
    assert texts(tab, ".receipt") == []
    assert by_script.endswith("the limit is 0.1 MB. Send only the ids and the predictions.")
    for cause in (by_script, "No file was chosen"):
        student.after(lambda: tab.evaluate("document.forms[0].submit()"))  # This passes by the script's checks.
        assert cause in student.refusal and student.fields == [student.board.token("Night Owls"), "tickets", NOTE]


def test_a_second_click_on_a_slow_line_spends_nothing(opening, tab, monkeypatch):
    student, score = opening(per_day=1), PrivateTask.score
    app, posts, scoring, again = student.board.client.app, [], threading.Event(), threading.Event()

    def slowly(*arguments):
        scoring.set()
        assert again.wait(60)
        return score(*arguments)

    def counted(request):
        posts.append(request)
        if len(posts) == 2:
            again.set()
        return is_multipart(request)

    is_multipart = routes._is_multipart
    monkeypatch.setattr(routes, "_is_multipart", counted)
    monkeypatch.setattr(PrivateTask, "score", slowly)
    app.get("/until-scoring")(lambda: scoring.wait(60))
    student.fill(student.predictions())
    twice = """() => {
      const button = document.querySelector(".primary");
      button.click();
      setTimeout(() => fetch("until-scoring").finally(() => button.click()), 200);
    }"""
    student.after(lambda: tab.evaluate(twice))
    assert (student.refusal, len(posts), len(student.board.store.submissions())) == ("", 2, 1)
    assert "Scored." in texts(tab, ".receipt")[0]


def test_a_receipt_has_the_rank_and_the_keyboard_leads_to_earlier_submissions(opening, tab):
    student = opening()
    student.board.submit(student.predictions(), "Larks", "tickets")
    receipts = []
    for right in (20, 0):
        student.fill(student.predictions(right))
        tab.get_by_label("token").focus()
        tab_to(tab, "Submit")
        student.after(lambda: tab.keyboard.press("Enter"))
        receipts += texts(tab, ".receipt")
    assert (
        "75.00 Accuracy, with a 95% interval" in receipts[0]
        and "Rank 2 of 2. Submissions left today: 99." in receipts[0]
    )
    assert (
        "50.00 Accuracy, with a 95% interval" in receipts[1]
        and "Rank 2 of 2, by your team's best score of 75.00." in receipts[1]
    )
    assert complaints_on_any_screen(tab) == []

    tab_to(tab, "Show earlier scores")
    student.after(lambda: tab.keyboard.press("Enter"))
    times = [one.time[:16].replace("T", " ") for one in student.board.store.submissions("Night Owls")]
    assert texts(tab, "#submit tbody tr") == [f"tickets {NOTE} {times[1]} 50.00", f"tickets {NOTE} {times[0]} 75.00"]


def test_a_closed_leaderboard_has_no_upload_and_fits_a_phone(opening, tab):
    student = opening()
    for task, rows in (("tickets", INTENTS), ("bookings", SLOTS)):
        student.board.submit(student.board.served(rows, task), "The Night Owls of Room 101", task, note=NOTE * 8)
    student = opening(per_day=0)
    assert texts(tab, "h1") == ["Leaderboard Closed"] and texts(tab, "form button") == ["Show earlier scores"]
    assert tab.locator("[type=file]").count() == 0
    tab.get_by_label("token").fill(student.board.token("The Night Owls of Room 101"))
    student.press("Show earlier scores")
    assert texts(tab, "td b") == ["100.00"] * 5 and complaints_on_any_screen(tab) == []
