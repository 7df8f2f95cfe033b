"""The report's page, as a reader uses it in a browser."""

import json
import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dialoglue
from dialoglue import Setting
from helpers.pages import Reader, complaints, overview_of, tab_to
from helpers.schema_guided import write_release
from helpers.toy_tasks import parse_row, slot_row, write_card

pytestmark = pytest.mark.slow

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"> & $x$ \x1b[31m"
LONG_LABEL = "balance_not_updated_after_cheque_or_cash_deposit"


def store(folder, kind, rows, predictions, name="theirs", **card):
    task = write_card(folder, kind, rows, name=card.pop("task", kind), **card)
    given = [{"id": row["id"], **own} for row, own in zip(dialoglue.export(task), predictions, strict=True)]
    dialoglue.store_score(task, given, name=name, out=folder / "runs")


def store_each_kind(folder):
    labels = ["pay", "pay", "pay", "ride", "ride", LONG_LABEL]
    texts = ["pay by card", "pay the ride", f"{HOSTILE} fee", "take me home", "go north", "where is my money"]
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    for name, given in (("old", "ride ride pay ride pay pay"), (HOSTILE, "pay ride ride ride ride pay")):
        sure = zip(given.split(), (0.95, 0.4, 0.9, 0.9, 0.6, 0.2), strict=True)
        store(folder, "intent", rows, [{"label": label, "confidence": c} for label, c in sure], name)

    rows = [
        slot_row("🚲 at two", ("time", "two"), requested=["time"], label="ride"),
        slot_row("to the park", ("place", "the park"), label="ride"),
        slot_row("just pay", label="pay"),
    ]
    given = [
        slot_row("🚲 at two"),
        slot_row("to the park", ("time", "the park")),
        slot_row("just pay", ("time", "just")),
    ]
    store(folder, "slots", rows, [{"spans": one["spans"], "label": "ride"} for one in given])
    store(folder, "multilabel", [{"text": "pay and go", "labels": ["pay", "ride"]}], [{"labels": ["pay", "x", "y"]}])
    store(folder, "parse", [parse_row("[IN:RIDE at [SL:TIME two ] ]")], [{"parse": "[IN:PAY at two ]"}])
    pairs = [{"text": "it rains", "text_pair": word, "label": word, "categories": ["Logic"]} for word in ("wet", "dry")]
    store(folder, "classification", pairs, [{"label": "wet"}] * 2)
    store(folder, "regression", [{"text": "so", "score": n} for n in (1, 2, 5)], [{"score": n} for n in (1, 4, 5)])
    store(folder, "choice", [{"text": "it rains", "choices": ["wet", "dry"], "answer": "wet"}], [{"answer": 1}])

    trips = write_release(folder / "trips")
    turns = [
        row | {"state": {slot: forms[0] for slot, forms in row["state"].items()}} for row in dialoglue.export(trips)
    ]
    turns[1] |= {"requested": []}
    turns[3] |= {"state": {"Ferries_1-pier": "Moon"}}
    dialoglue.store_score(
        trips, turns, prediction_column=["state", "intents", "requested"], name="theirs", out=folder / "runs"
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    out, shots = folder / "runs", [Setting(shots=1), Setting(shots=4)]
    store_each_kind(folder)
    dialoglue.run("demo", "majority", out=out)
    dialoglue.run("demo-intents", "tfidf", setting=shots, seeds=2, out=out)
    dialoglue.run("demo-intents", "tfidf", setting=[Setting(shots=n, target="riding") for n in (1, 2)], out=out)
    dialoglue.run("demo-intents", "tfidf", sweep={"inverse_penalty": [0.001, 30]}, out=out)
    dialoglue.run("demo-intents", "majority", folds=3, out=out)
    dialoglue.write_report(out, folder / "report.html", audits=[dialoglue.audit("demo-intents", model="tfidf")])
    return folder / "report.html"


@pytest.fixture
def reader(tab, report):
    return Reader(tab, report)


def test_the_leaderboard_has_intervals_marks_the_best_and_sorts(reader):
    reader.open(view="task", task="intent")
    (best,) = reader.texts("tr.leader")
    assert best.startswith("</script><img") and "★ best" in best and "50.00 11.81 to 88.19" in best
    assert reader.page.title() == "intent · dialoglue report" and reader.page.locator("img").count() == 0
    reader.open(view="task", task="demo-intents")
    orders = []
    for _ in range(2):
        reader.after(reader.page.locator(".board").get_by_role("button", name="Score").click)
        orders.append(list(map(float, reader.texts(".board .score b"))))
    assert len(set(orders[0])) > 3 and orders[0] == sorted(orders[0], reverse=True) == orders[1][::-1]


def test_a_pair_a_label_and_a_threshold_each_open_their_texts(reader):
    expected = {
        "pay → ride": ["pay by card", "pay the ride"],
        "ride": ["pay by card", "pay the ride", "go north"],
        "0.5": ["pay by card", "go north"],
    }
    for link, texts in expected.items():
        reader.open_model("intent", "old")
        reader.click(link)
        assert reader.texts(".rows .said") == texts
    reader.open_model("intent", "old")
    reader.click("50.00", within="tr:has(th a:text-is('ride'))")
    assert (reader.texts("h1"), reader.texts(".rows .said")) == (["Not found: ride"], ["go north"])


def test_back_gives_the_earlier_model_and_its_place(reader):
    reader.open()
    reader.click("theirs", within=".board:has(h2 :text-is('slots'))")
    reader.click("Leaderboard")
    reader.click("old")
    seen = []
    for _ in range(3):
        reader.after(reader.page.go_back)
        seen += reader.texts("h1")
    assert seen == ["Leaderboard", "theirs on slots", "Leaderboard"]
    assert reader.page.evaluate("[scrollY > 500, document.activeElement.textContent]") == [True, "theirs"]


def test_an_address_reopens_its_view_with_the_seed_and_the_search(reader):
    reader.open_model("demo-intents", "tfidf", setting="1 shot")
    first = reader.texts(".rows > li")
    reader.after(reader.page.get_by_role("link", name="Seed 1").click)
    assert reader.texts(".rows > li") != first
    reader.page.get_by_role("searchbox").fill("bike")
    seen = reader.texts("main")
    reader.page.reload()
    reader.page.wait_for_selector("h1")
    assert reader.texts("main") == seen and reader.page.get_by_role("searchbox").input_value() == "bike"
    for keys in ({"view": "model", "id": "gone"}, {"view": "constructor"}, {"view": "compare"}, {"view": "task"}):
        reader.open(**keys)
        assert reader.texts("h1") == ["This view is not in this report"]


def test_a_search_matches_texts_alone(reader):
    reader.open_model("intent", "old")
    found = {}
    for words in ("RIDE", "card pay", "test-1", "predicted", "confidence"):
        reader.page.get_by_role("searchbox").fill(words)
        found[words] = reader.texts(".rows .said")
    assert {key: texts for key, texts in found.items() if texts} == {
        "RIDE": ["pay the ride"],
        "card pay": ["pay by card"],
    }


def test_missed_wrong_and_invented_spans_are_told_apart(reader):
    reader.open_model("slots")
    assert reader.texts(".key mark") == ["gold", "right", "missed", "wrong", "invented"]
    assert reader.texts(".rows > li")[0].startswith(
        "Gold 🚲 at two time missed Predicted 🚲 at two Requested slots: time"
    )
    marks = [reader.texts(f".rows .marked mark.{mark}") for mark in ("missed", "wrong", "invented")]
    assert marks == [["two time missed"], ["the park time wrong name"], ["just time invented"]]
    assert {"Intents, worst first", "Slots, worst first"} <= set(reader.texts("h2"))
    reader.click("Invented 1")
    assert reader.texts(".rows .fault") == ["Wrong intent Gold pay Predicted ride"]


def test_a_dialogue_has_all_its_turns_and_each_new_fault(reader):
    reader.open_model("trips")
    turns = ["Turn 0: right", "Turn 1: the first error", "Turn 2: right", "Turn 3: a new error"]
    assert reader.texts(".turn > .caption") == turns
    assert reader.texts(".rows .fault") == [
        "Missed request Bikes_1-price Gold requested Predicted nothing",
        "Wrong slot Ferries_1-pier Gold North Pier Predicted Moon",
    ]
    reader.search("two bikes")
    assert reader.texts(".rows .line")[:3] == [
        "User I need two bikes",
        "System Which dock?",
        "User Old Mill. How much?",
    ]
    reader.click("Ferries_1")
    assert reader.texts(".turn.wanted > .caption") == turns[3:]


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("multilabel", "predicted rightly: pay Missed intent Gold ride Predicted nothing Invented intent Gold nothing"),
        ("parse", "Gold [IN:RIDE at [SL:TIME missed two ] ] Predicted [IN:PAY wrong name at two ]"),
        ("classification", "Text it rains Second text dry Wrong label Gold dry Predicted wet"),
        ("regression", "so Wrong score Gold 2.0 Predicted 4.0"),
        ("choice", "it rains Choices: wet | dry Wrong answer Gold wet Predicted dry"),
    ],
)
def test_each_kind_shows_its_errors(reader, task, shown):
    reader.open_model(task)
    (error,) = reader.texts(".rows > li")
    assert shown in error


def test_two_models_stand_side_by_side(reader):
    reader.open(view="task", task="intent")
    reader.click("Compare with best")
    assert reader.texts(".choice") == ["Only A is right 2", "Only B is right 1", "Both are wrong 2"]
    assert reader.texts(".rows .said") == ["pay by card", "go north"]
    assert "Both are right on 1 of 6 rows." in reader.texts(".aside")
    assert reader.texts("[aria-label='Where they differ'] tbody tr") == ["ride 1 0 \u22121", "pay 1 1 0"]
    reader.click("1", within="tr:has(th:text-is('ride'))")
    assert reader.texts(".rows .said") == ["go north"]


def test_rows_beyond_a_cut_list_are_not_taken_for_right(reader):
    def analysis(count, *places):
        return {"error_count": count, "scored_count": 10, "errors": [{"id": str(n), "place": n} for n in places]}

    reader.open(view="curves")
    paired = reader.page.evaluate("([a, b]) => pairedErrors(a, b)", [analysis(5, 1, 3), analysis(2, 2, 7)])
    assert ([list(row) for row in paired["rows"]], paired["compared"]) == ([["a"], ["b"], ["a"]], 4)


def test_transfer_sweeps_folds_diagnostics_and_audits_explain_their_numbers(reader):
    reader.open(view="transfer")
    one = reader.system("demo-intents", setting="to riding, 1 shot")
    assert reader.texts("dt") == ["Source not used", "Trivial baseline"]
    assert reader.texts("td.heat")[0] == f"{one['mean']:.2f} Source not used"
    assert reader.texts(".legend li") == ["target only"] and reader.texts(".gain") == []

    reader.click("Sweeps", within="header")
    winner, loser = reader.texts("tbody tr")
    tested = reader.system("demo-intents", "tfidf", setting="full", split="test")
    assert "★ best" in winner and winner.endswith(f"{tested['mean']:.2f}") and loser.endswith("\u2013")
    assert [one["split"] for one in reader.systems if one["is_trial"]] == ["validation"] * 2

    reader.open_model("demo-intents", split="all")
    assert len(reader.texts("[aria-label=Folds] tbody tr")) == 3

    reader.click("Diagnostics", within="header")
    reader.click("0.00")
    assert (reader.texts("h1"), len(reader.texts(".rows > li"))) == (["Errors in category Logic"], 1)

    reader.open_model("demo-intents", "tfidf", setting="full", split="test")
    doubted = reader.texts(".rows > li:has-text('An audit doubts') .said")[0]
    reader.click("An audit doubts the gold")
    assert reader.texts(".rows .said") == [doubted] and reader.texts("h1") == ["Audit of demo-intents"]


def test_a_curve_has_titles_shots_and_intervals_and_is_saved_as_svg(reader, browser):
    reader.open(view="curves")
    assert re.fullmatch(r"tfidf, 1 shot, 8 rows: \S+ \(\S+ to \S+\)", reader.page.locator("svg a").first.text_content())
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright is not told of this download in a stock Firefox")
    with reader.page.expect_download() as download:
        reader.page.get_by_role("button", name="Save as SVG").click()
    assert download.value.suggested_filename == "demo-intents-test-score-by-training-rows.svg"
    saved = Path(download.value.path()).read_text(encoding="utf-8")
    words = set(ElementTree.fromstring(saved).itertext())
    assert {"1 shot", "4 shots", "Accuracy", "Setting and training rows (log scale)", "tfidf"} <= words
    assert "var(" not in saved and "95%" in saved


def test_models_in_one_setting_stand_apart_on_a_curve(reader):
    reader.open(view="curves")
    places = [point.bounding_box()["x"] for point in reader.page.locator("svg a[aria-label*=', full,']").all()]
    assert len(places) > 1 and all(right - left > 3 for left, right in pairwise(sorted(places)))


def test_the_keyboard_leads_from_the_leaderboard_to_the_texts(reader):
    def enter():
        reader.after(lambda: reader.page.keyboard.press("Enter"))
        return reader.page.evaluate("document.activeElement.textContent")

    reader.open(view="curves")
    reader.open()
    tile = reader.page.locator(".tile[href$='=intent']").text_content()
    for words, then in ((tile, "intent"), ("Score", "Score"), ("old", "old on intent")):
        tab_to(reader.page, words)
        assert enter() == then
    tab_to(reader.page, "pay → ride")
    assert enter() == "pay taken for ride"
    tab_to(reader.page, "Search the texts")
    reader.page.keyboard.type("card")
    assert reader.texts(".rows .said") == ["pay by card"]


@pytest.mark.parametrize(("width", "scheme"), [(390, "light"), (1280, "dark")])
def test_every_view_fits_the_screen_and_is_accessible(reader, width, scheme):
    reader.page.set_viewport_size({"width": width, "height": 800})
    reader.page.emulate_media(color_scheme=scheme)
    old, new = (reader.system("intent", name)["id"] for name in ("old", HOSTILE))
    models = [reader.system(task)["id"] for task in ("slots", "trips", "parse", "classification")]
    views = [
        {},
        *({"view": view} for view in ("curves", "transfer", "sweeps", "diagnostics", "audits")),
        *({"view": "model", "id": one} for one in (new, *models)),
        {"view": "errors", "id": old, "label": LONG_LABEL},
        {"view": "compare", "a": old, "b": new, "rows": "neither"},
    ]
    for keys in views:
        reader.open(**keys)
        assert complaints(reader.page) == [], keys


def test_the_checks_of_a_page_can_fail(reader):
    reader.open(view="sweeps")
    reader.page.evaluate("document.querySelector('h1').style = 'color: #999; width: 30px; margin-left: 2000px'")
    faulty = "<h4 id=a>x</h4><a id=a href=#></a><input style='border-color: #eee'>"
    reader.page.evaluate("(html) => document.querySelector('main > div').insertAdjacentHTML('beforeend', html)", faulty)
    found = {complaint.split()[0] for complaint in complaints(reader.page)}
    assert found == {"contrast", "broken", "scrolls", "nameless", "faint", "skipped", "repeated"}


def test_an_audit_is_a_page_of_its_own(cli, reader):
    audit = cli("audit", "demo-intents", "--model", "tfidf", "--folds", 2, "-o", "audit.html", "--json").json
    reader.after(lambda: reader.page.goto(Path("audit.html").resolve().as_uri()))
    assert reader.texts(".rows .said") == [suspect["text"] for suspect in audit["suspects"]] != []
    Path("audit.json").write_text(json.dumps(audit))
    runs = reader.report.parent / "runs" / "choice"
    assert cli("report", runs, "--html", "page.html", "--audit", "audit.json").code == 0
    assert [one["task"] for one in overview_of("page.html")["audits"]] == ["demo-intents"]
    Path("other.json").write_text("[]")
    for flags, cause in (
        (["--audit", "audit.json"], "--html"),
        (["--html", "page.html", "--audit", "other.json"], "holds no audit"),
        (["--html", "page.html", "--audit", "audit.html"], "Give the JSON"),
    ):
        refused = cli("report", runs, *flags)
        assert (refused.code, cause in refused.err) == (2, True)
