"""What a prompt shows for each kind and setting, and how replies are read."""

import json
import re

import pytest

import dialoglue
from benchmarks.mock_server import MODEL
from dialoglue import Example, Schema, Setting
from dialoglue.kinds.replies import Unreadable, content_of
from dialoglue.models.prompted.model import SHAPES
from dialoglue.models.prompted.shapes import Memory, Question
from helpers import schema_guided
from helpers.prompting import ask, asked_text, predictions, prompt_of, server, usage  # noqa: F401
from helpers.toy_tasks import slot_row, write_card, write_lines

JOINT = [
    slot_row("book two bikes at noon", ("count", "two"), ("time", "noon"), label="book_ride"),
    slot_row("cancel my ride at ten", ("time", "ten"), label="cancel_ride"),
    slot_row("cancel it", label="cancel_ride"),
]
SETS = [
    slot_row("hello, book one at noon", ("time", "noon"), labels=["greet", "book_ride"]),
    slot_row("hello", labels=["greet"]),
    slot_row("hm", labels=[]),
]


@pytest.fixture
def tasks(tmp_path, parse_card):
    makers = {
        "joint": lambda: write_card(tmp_path, "slots", JOINT),
        "multilabel": lambda: write_card(tmp_path, "multilabel", SETS),
        "parse": lambda: parse_card,
        "services": lambda: schema_guided.write_release(tmp_path / "sgd"),
    }
    return lambda name: dialoglue.load_task(makers[name]() if name in makers else name)


def oracle(task, as_json):
    """Replies to each test row as the prompts' own examples would."""
    shape = SHAPES[task.kind.name](task.schema, [], as_json=as_json)
    answers = {}
    for question in shape.examples(task.split("test")):
        answers[question.row.text, shape.state_so_far(question)] = shape.answer(question)

    def respond(body):
        states = re.findall(r"(?m)^State so far: (.*)$", prompt := prompt_of(body))
        return answers[asked_text(prompt), states[-1] if states else ""]

    return respond


NAMES = ["demo-intents", "demo-slots", "joint", "multilabel", "parse", "demo-state", "services"]


@pytest.mark.parametrize("replies", ["json", "plain"])
@pytest.mark.parametrize("name", NAMES)
def test_answers_in_the_examples_form_get_every_score(ask, server, tasks, name, replies):
    server.respond = oracle(task := tasks(name), replies == "json")
    run = ask(task, {"replies": replies, "examples": 2}, limit=3)
    assert set(run["metrics"].values()) == {100}
    assert all(prompt.count("Answer:") == 3 for prompt in server.prompts)
    assert all(("response_format" in body) == (replies == "json") for body in server.bodies)
    if name == "services":
        assert {"active_intent_accuracy", "requested_slots_f1", "unseen_joint_goal_accuracy"} <= run["metrics"].keys()
        assert all(text in server.prompts[-1] for text in ("The Ferries_1 service", "To FindFerry", "pier: the pier"))
        assert "- Bikes_1-dock" not in server.prompts[-1]


@pytest.mark.parametrize("name", NAMES)
def test_an_unreadable_reply_is_wrong_even_where_the_gold_is_empty(ask, server, tasks, tmp_path, name):
    server.respond = lambda body: "Sorry, that is beyond me."
    run = ask(tasks(name), limit=4)
    assert {value for metric, value in run["metrics"].items() if metric != "mcc"} == {0}
    assert usage(run)["unreadable"] == run["rows"]
    assert dialoglue.score(tasks(name), run["dir"], limit=4, normalize=True)["metrics"] == run["metrics"]
    dialoglue.write_report(tmp_path / "runs", tmp_path / "report.html")


@pytest.mark.parametrize("name", ["demo-intents", "demo-slots", "multilabel", "parse", "demo-state"])
def test_no_prompt_holds_a_test_rows_label(ask, server, tasks, tmp_path, monkeypatch, name):
    """Other gold for the test rows leaves every request as it was."""
    task = tasks(name)
    train, test = dialoglue.export(task, "train"), dialoglue.export(task, "test")[:3]
    secrets = {
        "intent": lambda row: {"label": "secret"},
        "slots": lambda row: {"spans": [{"slot": "secret", "start": 0, "end": len(row["text"].split()[0])}]},
        "multilabel": lambda row: {"labels": ["secret"]},
        "parse": lambda row: {"parse": f"[IN:secret {row['text']} ]"},
        "state": lambda row: {"state": {"ride-end": "secret"}},
    }
    sent = []
    for rows in (test, [row | secrets[task.kind.name](row) for row in test]):
        (folder := tmp_path / str(len(sent))).mkdir()
        monkeypatch.setenv("DIALOGLUE_HOME", str(folder / "home"))
        server.bodies.clear()
        ask(write_card(folder, task.kind.name, train, test=rows), {"examples": 3})
        sent.append(sorted(map(json.dumps, server.bodies)))
    assert sent[0] and sent[0] == sent[1]
    assert "secret" not in "".join(sent[1])


def test_the_examples_are_the_settings_nearest_rows(ask, server):
    setting = Setting(shots=2)
    sample = dialoglue.export("demo-intents", "train", setting=setting)
    run = ask(options={"examples": 4}, setting=setting, limit=3)
    dialoglue.load(run["dir"]).predict(sample[5]["text"])
    shown = [re.findall(r"(?m)^Text: (.*)\nAnswer: (.+)$", prompt) for prompt in server.prompts]
    known = {(row["text"], json.dumps({"label": row["label"]})) for row in sample}
    assert all(len(examples) == 4 and set(examples) <= known for examples in shown)
    assert shown[-1][-1][0] == sample[5]["text"]


def test_a_shortlist_has_the_nearest_intents_even_without_rows(server, tiny_encoder, tmp_path):
    options = {"url": server.url, "name": MODEL, "shortlist": 2}
    setting = Setting(shots=0, source=str(write_card(tmp_path, "intent", [{"text": "hello", "label": "greet"}])))
    model = dialoglue.fit("demo-intents", "prompted", setting=setting, encoder=tiny_encoder(), options=options)
    assert model.predict("find dock")[0]["label"] == "find_dock"
    first, _ = re.findall(r"(?m)^- (.*)$", server.prompts[0])
    assert first == "find_dock"


def test_a_tracker_sees_its_own_state_and_keeps_it_over_an_unreadable_reply(ask, server):
    replies = ['{"changes": [{"slot": "ride-end", "value": "Own Guess"}]}', "Pardon?"]
    server.respond = lambda body: replies.pop(0) if replies else '{"changes": []}'
    run = ask("demo-state", limit=1)
    states = [re.search("State so far: (.*)", prompt)[1] for prompt in server.prompts]
    guess = predictions(run)[0]["state"]
    assert list(guess) == ["ride-end"] and len(states) > 2
    assert states == ["{}", *[json.dumps(guess)] * (len(states) - 1)]
    assert [record["state"] for record in predictions(run)[1:3]] == [None, guess]
    model, server.respond = dialoglue.load(run["dir"]), lambda body: "ride-bikes = two"
    assert model.update("", "Two bikes") == {"ride-bikes": "2"}
    server.respond = lambda body: "Pardon?"
    assert model.update("Where to?", "Hm") == {"ride-bikes": "2"}
    assert "Earlier in the dialogue:\nUser: Two bikes\n" in server.prompts[-1]


def test_zero_shot_shows_the_targets_schema_and_only_source_rows_that_fit_it(ask, server, tmp_path):
    rows = [
        slot_row("a ferry at noon", ("time", "noon"), domain="ferry"),
        slot_row("from North Pier", ("pier", "North Pier"), domain="ferry"),
        slot_row("two bikes at ten", ("count", "two"), ("time", "ten"), domain="bike"),
    ]
    test = [slot_row("one bike at six", ("count", "one"), ("time", "six"), domain="bike")]
    card = write_card(
        tmp_path, "slots", rows, test=test, extra='[slots]\ncount = "how many bikes"\ntime = ""\npier = ""'
    )
    server.respond = lambda body: "count = one; time = six" if "a ferry at noon" in prompt_of(body) else "none"
    run = ask(card, {"examples": 5}, setting=Setting(shots=0, target="bike"))
    assert (run["metrics"]["f1"], run["target_only"]["metrics"]["f1"]) == (100, 0)
    assert all("count: how many bikes" in prompt for prompt in server.prompts)
    assert not re.search("(?i)pier|two bikes", "".join(server.prompts))


def test_a_tracker_transfers_to_a_domain(ask, server):
    server.respond = lambda body: "none"
    run = ask("demo-state", {"examples": 2}, setting=Setting(shots=1, target="repair"))
    assert run["metrics"]["joint_goal_accuracy"] == run["floor"]
    assert "- repair-part: the part of the bike to repair (one of: brakes, chain" in server.prompts[0]


def test_folds_sweeps_refits_and_audits_take_it(ask, server, tmp_path):
    rows = [{"text": f"{word} {n}", "label": f"find_{word}"} for word in ("dock", "bike") for n in range(6)]
    task = write_lines(tmp_path / "rows.jsonl", rows)
    assert sum(fold["usage"]["requests"] for fold in ask(task, folds=2, refit=True)["training"]["folds"]) == 12
    assert ask(sweep={"template": ["A {{ text }}", "B {{ text }}"]}, limit=2)["rows"] == 2
    server.respond = lambda body: "Pardon?" if "bike 1" in prompt_of(body) else "find_dock"
    options = {"url": server.url, "name": "mock-2", "examples": 0}
    assert dialoglue.audit(task, model="prompted", folds=2, options=options)["rows"] == 12


LABELS, SLOTS = ("card", "card_arrival", "TopUp"), {"time": "", "people": ""}
STATE = Schema(
    "state",
    slots={"hotel-area": "", "hotel-parking": "", "taxi-leaveAt": "as HH:MM"},
    values={"hotel-area": ["north", "south"], "hotel-parking": ["true", "false"]},
)


def read(schema, text, row="For 2 at 2 PM"):
    question = Question(Example("0", row), Memory({"hotel-area": "south"}))
    try:
        return SHAPES[schema.kind](schema, [], as_json=True).read(content_of(text), question)
    except Unreadable:
        return None


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('```json\n{"intent": "Card Arrival"}\n```', "card_arrival"),
        ('Sure! {"label": "card"} It is not card_arrival.', "card"),
        ("<think>card or TopUp?</think>\nAnswer: top up.", "TopUp"),
        ("The intent is card_arrival.", "card_arrival"),
        ("card\n\nIt is no TopUp, since...", "card"),
        ("Either card_arrival or TopUp", None),
        ("<think>It is card", None),
        ('{"label": "card', None),
        ('{"label": ["card", "TopUp"]}', None),
        ("discard", None),
        ("It is not card_arrival.", None),
        ("I don't think it is card_arrival.", None),
        ("I cannot tell whether this is card arrival", None),
        ("It is not TopUp but card_arrival.", "card_arrival"),
        ('The intent of "my card is not here" is card_arrival.', "card_arrival"),
        ("", None),
    ],
)
def test_an_intent_is_read_from_free_text(text, label):
    assert read(Schema("intent", LABELS), text) == (label and {"label": label})


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("No idea.", None),
        ("I see no transfer in this text", None),
        ("This text asks for a **transfer** at some time.", "transfer"),
        ("Intent: transfer\nThe text gives no time.", "transfer"),
        ("The intent of the text is transfer, I think.", "transfer"),
        ("I would choose transfer.", "transfer"),
        ("No.", "no"),
    ],
)
def test_an_intent_that_is_an_everyday_word_is_not_read_into_prose(text, label):
    assert read(Schema("intent", ("no", "text", "time", "transfer")), text) == (label and {"label": label})


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("people = 2; time = 2", [("people", 4, 5), ("time", 9, 10)]),
        ("Here they are:\n- Time: 2 pm\n- people: none", [("time", 9, 13)]),
        ('{"time": "2pm", "people": 2}', [("time", 9, 13), ("people", 4, 5)]),
        ('[{"slot": "time", "value": "14:00"}]', [("time", None, None)]),
        ('{"spans": [{"slot": "size", "text": "2"}]}', [("size", 4, 5)]),
        ('people = "2", time = 2 PM.', [("people", 4, 5), ("time", 9, 13)]),
        ("None.", []),
        ("{}", []),
        ('{"error": "busy"}', None),
        ('{"spans": [{"slot": "time"}]}', None),
    ],
)
def test_values_are_found_in_the_text(text, spans):
    found = read(Schema("slots", slots=SLOTS), text)
    assert (found and [(span["slot"], span["start"], span["end"]) for span in found["spans"]]) == spans


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ('{"hotel": {"area": "North", "parking": true}}', {"hotel-area": "north", "hotel-parking": "true"}),
        ("hotel-parking = yes; hotel-area = none", {"hotel-parking": "true"}),
        ('{"state": {"hotel-area": "don\'t care"}}', {"hotel-area": "dontcare"}),
        ("taxi-leaveat: 5:30 pm", {"hotel-area": "south", "taxi-leaveAt": "17:30"}),
        ('{"changes": {"hotel-pool": "big"}}', {"hotel-area": "south", "hotel-pool": "big"}),
        ("hotel-area = North, hotel-parking = 'yes'.", {"hotel-area": "north", "hotel-parking": "true"}),
        ("taxi-leaveAt = 5:30 p.m.", {"hotel-area": "south", "taxi-leaveAt": "17:30"}),
        ('From {"hotel-area": "south"} I get {"changes": {"hotel-area": "north"}}', {"hotel-area": "north"}),
        ('{"changes": [], "x": {"y"', None),
        ('{"label": "book"}', None),
    ],
)
def test_changes_are_spelt_as_the_task_spells_them(text, state):
    assert read(STATE, text) == (state and {"state": state})


def test_label_sets_joint_frames_and_trees_are_read_from_free_text():
    sets, joint = Schema("multilabel", LABELS), Schema("slots", LABELS, SLOTS)
    assert read(sets, "card arrival, top up, other") == {"labels": ["card_arrival", "TopUp", "other"]}
    assert read(sets, "It has card_arrival and TopUp.") == {"labels": ["card_arrival", "TopUp"]}
    assert read(sets, "It has card_arrival, and not TopUp.") == {"labels": ["card_arrival"]}
    assert read(sets, "I cannot top up that.") is None
    assert read(sets, "[]") == {"labels": []}
    span = {"slot": "time", "start": 9, "end": 13}
    assert read(joint, "intent = card; time = 2 PM") == {"label": "card", "spans": [span]}
    assert read(joint, '{"label": "other", "slots": {"time": "2 PM"}}') == {"label": None, "spans": [span]}
    trees = Schema("parse", ("IN:BOOK",), {"SL:TIME": ""})
    tree = read(trees, "It is [in:book for 2 at [SL:TIME 2 pm]].")
    assert tree == {"parse": "[IN:BOOK For 2 at [SL:TIME 2 PM ] ]"}
    assert read(trees, "[IN:BOOK For 2 at [SL:TIME 2 PM ]") is None
