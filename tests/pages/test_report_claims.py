"""What a report says of its runs is true, and its search and its links lead where they should."""

import json
from pathlib import Path

import pytest
from scipy.stats import ttest_rel

import dialoglue
from dialoglue import Setting
from dialoglue.report import chance
from dialoglue.report.paths import without_folders
from helpers.pages import Reader, blocks_of, complaints_on_any_screen, overview_of
from helpers.toy_tasks import dialogue, slot_row, write_card

pytestmark = pytest.mark.slow

TEXTS = ["Rainy day", "the train", "I don\u2019t want rain", "don't stop", "want no rain", "明天下雨吗"]
RIDING = Setting(shots=1, target="riding")
EPISODES = Setting(ways=2, shots=1, episodes=4, target="riding")


class Guesser:
    """It is right on fewer rows, the lower its seed, and on more once it has been fitted twice."""

    def __init__(self, skill=2, lexicon=None):
        self.skill, self.gold = skill, {row["text"]: row["label"] for row in dialoglue.export("demo-intents")}

    def fit(self, train, validation, *, schema, unlabelled, seed):
        self.skill, self.fallback = self.skill + 1 + 3 * seed, schema.labels[0]

    def predict(self, examples):
        return [
            {"label": self.gold[row.text] if n % 8 < self.skill else self.fallback} for n, row in enumerate(examples)
        ]


class Rival(Guesser):
    zero_shot = False


class ByLength(Guesser):
    """Which rows it gets right depends on their texts, and so differs between episodes."""

    def predict(self, examples):
        return [{"label": self.gold[row.text] if len(row.text) % 4 < self.skill - 2 else None} for row in examples]


def store(task, predictions, name, out, **arguments):
    given = [{"id": row["id"], **own} for row, own in zip(dialoglue.export(task), predictions, strict=True)]
    dialoglue.store_score(task, given, name=name, out=out, **arguments)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Jo Bloggs")
    out = folder / "runs"
    texts = [*TEXTS, *(f"filler {n}" for n in range(144))]
    rows = [{"text": text, "label": f"label_{n % 30}"} for n, text in enumerate(texts)]
    wrong = [{"label": None if n == 0 else f"label_{(n + 1) % 30}"} for n in range(150)]
    store(write_card(folder, "intent", rows, name="weather"), wrong, "shifted", out)

    rows = [slot_row(f"to New York at {n}", ("city", "New York"), ("time", str(n))) for n in range(12)]
    spans = write_card(folder, "slots", rows, name="spans")
    invented = {"slot": "time", "start": 0, "end": 11}
    store(spans, [{"spans": [*row["spans"], *[invented] * (n < 2)]} for n, row in enumerate(rows)], "eager", out)
    store(spans, [{"spans": row["spans"][: n % 3]} for n, row in enumerate(rows)], "lazy", out)

    states = write_card(folder, "state", dialogue("d", {}, {"day": "monday"}, {"day": "monday"}, {}), name="days")
    store(states, [{"state": {}}] * 4, "empty", out)

    dialoglue.run("demo-intents", Guesser, seeds=2, options={"lexicon": str(folder / "words" / "mine.txt")}, out=out)
    dialoglue.run("demo-intents", Rival, options={"skill": 4}, out=out)
    dialoglue.run("demo-intents", Guesser, setting=RIDING, out=out)
    dialoglue.run("demo-intents", "majority", limit=1000, out=out)
    dialoglue.run("demo-intents", "tfidf", setting=Setting(ways=2, shots=1, episodes=3), out=out)

    train = dialoglue.export("demo-intents", split="train")
    test = [*dialoglue.export("demo-intents"), {"id": "x", "text": "Who won the match?", "label": "other"}]
    validation = dialoglue.export("demo-intents", split="validation")
    scoped = write_card(folder, "intent", train, validation, test, 'out_of_scope = "other"', "scoped")
    dialoglue.run(scoped, "tfidf", out=out)

    whole = [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(20)]
    dialoglue.run(
        write_card(folder, "intent", whole, name="sizes"),
        "majority",
        setting=[Setting(shots=2), Setting(shots=10), "full"],
        out=out,
    )
    audit = dialoglue.audit(folder / "scoped-train.jsonl", model="majority", folds=2)
    dialoglue.write_report(out, folder / "report.html", audits=[audit])
    return out


@pytest.fixture
def reader(tab, runs):
    return Reader(tab, runs.parent / "report.html")


def gain_as_shown(tested):
    """B's gain and the limits of its interval, from what `compare` gives for A less B."""
    values = tested["difference"], *reversed(tested["interval"])
    return [f"{-value:+.2f}".replace("-", "\u2212") for value in values]


def test_a_search_finds_the_starts_of_words_and_phrases_and_marks_them(reader):
    reader.open_model("weather")
    expected = {
        "rain": ["Rain", "rain", "rain"],
        "don't": ["don\u2019t", "don't"],
        "DON\u2019T want": ["don\u2019t", "want"],
        '"want rain"': ["want rain"],
        "下雨": ["下雨"],
        "(": [],
    }
    for query, marked in expected.items():
        reader.search(query)
        assert reader.texts("mark.found") == marked
    reader.search("rain")
    assert reader.texts(".rows .said") == [TEXTS[0], TEXTS[2], TEXTS[4]]
    assert reader.texts(".choice") == ["All 3", "Missed 1", "Wrong 2"]

    reader.open_model("spans", "lazy")
    reader.search('"york at 0"')
    assert reader.texts(".marked:first-child mark.found") == ["York", "at", "0"]
    assert complaints_on_any_screen(reader.page) == []


def test_show_all_shows_all(reader):
    reader.open_model("weather")
    reader.page.get_by_role("button", name="Show all 150").click()
    assert reader.page.locator(".rows > li").count() == 150
    confused = reader.page.locator(".card:has([aria-label='Most confused'])")
    reader.after(confused.get_by_role("button", name="Show all 30").click)
    assert confused.locator("tbody tr").count() == 30


def test_a_shared_link_to_a_search_opens_at_it(reader):
    reader.page.goto("about:blank")
    for query in ("filler", "filler 1"):  # The second is pasted into the tab that has the first.
        reader.page.evaluate("scrollTo(0, 0)")
        reader.open(view="model", id=reader.system("weather")["id"], q=query)
        assert 0 < reader.page.get_by_role("searchbox").bounding_box()["y"] < 200 < reader.page.evaluate("scrollY")


def test_a_transfer_has_its_gain_with_the_interval_of_compare(reader, runs):
    (run,) = runs.glob("demo-intents/Guesser-*riding*/seed-0/target-only.jsonl")
    tested = dialoglue.compare("demo-intents", run, run.parent, setting=RIDING)
    gain, low, high = gain_as_shown(tested)
    reader.open(view="transfer")
    assert reader.texts("td.heat")[0].endswith(f"gain {gain} ({low} to {high})") and gain != "0.00"
    assert reader.texts("dt") == ["Score", "Target only", "Gain", "Trivial baseline"]


@pytest.mark.parametrize(("a", "b", "winner"), [("eager", "lazy", "A"), ("lazy", "eager", "B")])
def test_two_models_side_by_side_have_the_test_of_compare(reader, runs, a, b, winner):
    tested = dialoglue.compare(runs.parent / "spans.toml", runs / f"spans/{a}-full", runs / f"spans/{b}-full")
    gain, low, high = gain_as_shown(tested)
    reader.open(view="compare", a=reader.system("spans", a)["id"], b=reader.system("spans", b)["id"])
    (verdict,) = reader.texts(".verdict-card")
    assert verdict.startswith(f"{winner} is ahead by {gain[1:]}, which is unlikely to be chance")
    assert f"gain is {gain}, with a 95% interval of {low} to {high} (p = {tested['p_value']:.4f})" in verdict


def test_episodes_have_the_test_of_compare_and_the_interval_of_a_gain(tab, tmp_path):
    outcome = dialoglue.run("demo-intents", ["majority", ByLength], setting=EPISODES, out=tmp_path / "runs")
    dialoglue.write_report(tmp_path / "runs", tmp_path / "report.html")
    reader, tested = Reader(tab, tmp_path / "report.html"), dialoglue.compare(outcome)
    baseline, guesser = (reader.system("demo-intents", name) for name in ("majority", "ByLength"))
    reader.open(view="compare", a=baseline["id"], b=guesser["id"])
    (verdict,) = reader.texts(".verdict-card")
    assert "gain is {}, with a 95% interval of {} to {}".format(*gain_as_shown(tested)) in verdict
    assert "luck of the sampled episodes" in verdict
    lines = (Path(outcome["runs"][1]["dir"]) / "episodes.jsonl").read_text().splitlines()
    scores = ([json.loads(line)[key]["accuracy"] for line in lines] for key in ("metrics", "target_only"))
    assert guesser["gain_interval"] == pytest.approx(list(ttest_rel(*scores).confidence_interval()))


def test_a_swap_keeps_the_two_runs(reader):
    guesser, rival = (reader.system("demo-intents", name, setting="full")["id"] for name in ("Guesser", "Rival"))
    reader.open(view="compare", a=guesser, b=rival)
    assert reader.texts(".verdict-card h2")[0].startswith("B is ahead")
    reader.after(reader.page.get_by_role("link", name="Seed 1", exact=True).click)
    scores, (verdict,) = reader.texts(".card .figure"), reader.texts(".verdict-card h2")
    assert verdict.startswith("A is ahead") and verdict.endswith("may be chance")
    reader.click("Swap A and B")
    assert (reader.texts(".card .figure"), reader.texts(".verdict-card h2")) == (scores[::-1], [f"B{verdict[1:]}"])
    reader.click("Swap A and B")
    assert reader.texts(".card .figure") == scores


def test_a_gap_without_a_test_says_why(tab, runs, tmp_path, monkeypatch):
    monkeypatch.setattr(chance, "_MOST_WORK", 0)
    dialoglue.write_report(runs / "spans", tmp_path / "crowded.html")
    monkeypatch.setattr(chance.RunFolder, "measure", lambda folder: None)
    dialoglue.write_report(runs / "spans", tmp_path / "bare.html")
    for name, cause in (("crowded", "too many pairs"), ("bare", "has not stored")):
        reader = Reader(tab, tmp_path / f"{name}.html")
        reader.open(view="compare", a=reader.systems[0]["id"], b=reader.systems[1]["id"])
        assert cause in reader.texts(".verdict-card")[0]


def test_the_threshold_in_use_is_marked_and_each_is_named(reader, runs):
    run = json.loads(next(runs.glob("scoped/*/*/result.json")).read_text())
    reader.open_model("scoped")
    threshold, accuracy = run["training"]["out_of_scope_threshold"], run["metrics"]["accuracy"]
    (marked,) = reader.texts("[aria-label=Rejection] tr.leader")
    assert marked.startswith(f"{round(threshold, 3):g} in use {accuracy:.2f}")
    titles = reader.texts("table:is([aria-label=Coverage], [aria-label=Rejection]) thead th:first-child")
    assert titles == ["Confidence at least", "Rejected if in_scope is below"]
    assert "in_scope says from 0 to 1 how much" in reader.texts(".card:has([aria-label=Rejection])")[0]
    assert complaints_on_any_screen(reader.page) == []


def test_a_limit_that_covered_every_row_is_not_called_a_sample(reader):
    reader.open_model("demo-intents", "majority")
    assert reader.texts(".terms:has(.note) dd")[0].endswith("Here, every row was scored.")


def test_episodes_say_what_their_interval_is_over_and_what_they_began_from(reader):
    reader.open_model("demo-intents", "tfidf")
    interval, source, *_ = reader.texts(".facts > div")
    assert interval.startswith("95% interval over episodes") and source == "Episodes began from no source"


def test_a_turn_that_only_carries_a_fault_opens_its_whole_dialogue(reader):
    reader.open_model("days")
    assert reader.texts("[aria-label=Turns] tbody tr")[2] == "2 0.00 1"
    reader.click("2", within="[aria-label=Turns]")
    turns = ["Turn 0: right", "Turn 1: the first error", "Turn 2: still wrong, from an earlier error", "Turn 3: right"]
    assert (reader.texts(".turn > .caption"), reader.texts(".turn.wanted > .caption")) == (turns, turns[2:3])


def test_a_right_span_under_an_invented_one_is_shown_as_right(reader):
    reader.open_model("spans", "eager")
    predicted = ".rows > li:first-child .marked:nth-child(2)"
    assert reader.texts(f"{predicted} mark.right") == ["New York city", "0 time"]
    assert reader.texts(f"{predicted} mark.invented") == ["to New York time invented"]


def test_two_settings_of_one_size_are_both_seen_on_a_curve(reader):
    reader.open(view="task", task="sizes")
    _, one, other = (point.bounding_box() for point in reader.page.locator("svg a").all())
    assert one["x"] + one["width"] <= other["x"]
    assert {"10 shots", "full"} <= set(reader.page.locator("svg text").all_text_contents())


def test_no_folder_of_the_author_is_in_the_file(reader, runs):
    everything = json.dumps([overview_of(reader.report), blocks_of(reader.report)])
    assert "Bloggs" not in everything and Path(runs.parts[1]).name + "/" not in everything
    assert "lexicon=mine.txt" in everything and "scoped-train.jsonl" in everything


@pytest.mark.parametrize("folder", ["/home/Jo Bloggs/My data/", "C:\\Users\\Jo Bloggs\\", "~/data/"])
def test_a_warning_loses_its_folders_and_keeps_its_words(folder):
    assert without_folders(f"{folder}a.csv has 3/4 of {folder}b.csv.") == "a.csv has 3/4 of b.csv."
