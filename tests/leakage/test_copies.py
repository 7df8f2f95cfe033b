"""Which rows and dialogues are copies, and that every verb agrees."""

import json
from pathlib import Path

import numpy as np
import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.leakage.screening import scored_rows
from dialoglue.leakage.seen import SeenTexts
from dialoglue.splits import Selection
from dialoglue.types.row_hashes import copied, trace_of, version_1_row_hashes
from helpers.toy_tasks import slot_row, write_lines

SCRIPT = "hello", "I would like English please", "yes you may record this"


def turns(name, *said):
    return [{"dialogue": name, "turn": turn, "text": text, "state": {"a-b": "c"}} for turn, text in enumerate(said)]


def own(name):
    return f"I want to go to {name}", f"and come back from {name}"


def calls(prefix, count):
    return [row for n in range(count) for row in turns(f"{prefix}{n}", *SCRIPT, *own(f"{prefix}{n}"))]


def trace(*said):
    return trace_of(("", text) for text in said)


def overlaps(task):
    return [one["problem"] for one in dialoglue.check(task)["problems"]].count("overlap")


def test_context_hides_no_long_copy(cli, make_card):
    train = [slot_row(f"a table for {n} please", ("people", str(n))) for n in range(4)]
    test = [row | {"requested": ["people"]} for row in (train[0], slot_row("for 9", ("people", "9")))]
    card = make_card("slots", train, [slot_row("hello")], test)
    assert dialoglue.run(card, "majority")["runs"][0]["leaked_rows"] == overlaps(card) == 1
    model = dialoglue.fit(make_card("slots", train, [slot_row("hello")], [slot_row("bye")], name="old"), "majority")
    assert dialoglue.evaluate(model, card)["seen_rows"] == 1


def test_a_scripted_opening_makes_no_copy(cli, make_card):
    card = make_card("state", calls("a", 6), calls("v", 2), calls("t", 3))
    (run,) = dialoglue.run(card, "majority")["runs"]
    assert (run["leaked_rows"], run["data"]["train"]["rows"]) == (0, 30)
    assert dialoglue.evaluate(run["dir"], card)["seen_rows"] == 0
    task = dialoglue.load_task(card)
    assert sorted(len(scored_rows(Selection(task, split="all", folds=3, fold=n))) for n in range(3)) == [15, 20, 20]


@pytest.mark.parametrize("opening", [("hi", *SCRIPT[1:]), ("is anybody there at all", *SCRIPT)])
def test_another_opening_hides_no_copy(cli, make_card, opening):
    test = [*turns("copy", *opening, *own("a0")), *calls("t", 1)]
    card = make_card("state", calls("a", 6), calls("v", 1), test)
    assert dialoglue.run(card, "majority")["runs"][0]["left_out_of_training"] == 5
    assert overlaps(card) == 1
    dialoglue.fit(make_card("state", calls("a", 6), calls("v", 1), calls("t", 1), name="old"), "majority").save("m")
    assert dialoglue.evaluate("m", card)["rows"] == 5
    task = dialoglue.load_task(card)
    folds = [
        {row.context["dialogue"] for row in scored_rows(Selection(task, split="all", folds=8, fold=n))}
        for n in range(8)
    ]
    assert {"a0", "copy"} in folds


def test_the_automatic_split_keeps_a_dialogue_with_its_copy(tmp_path):
    copies = [row for n in range(20) for row in turns(f"copy-a{n}", "hi", *own(f"a{n}"))]
    path = write_lines(tmp_path / "calls.jsonl", calls("a", 20) + copies)
    names = {row["dialogue"] for row in dialoglue.export(path)}
    assert (len(names), len({name.removeprefix("copy-") for name in names})) == (4, 2)


def test_short_dialogues_are_copies_only_whole_and_beginnings_make_no_turn_common():
    short = trace("hello", "Rome", "yes")
    assert copied([short, trace("hello", "Rome", "no"), trace("hello")], [short]) == {short}
    said = [f"this is turn number {n}" for n in range(9)]
    beginnings = {trace(*said[:end]) for end in range(1, 9)}
    assert copied(beginnings, [trace(*said)]) == beginnings
    branch = trace(said[0], *own("x"), *own("y"))
    assert copied([branch], [trace(*said)]) == set()


def test_one_shared_turn_makes_a_copy_only_if_what_follows_does_not_differ():
    opening = "I would like to book a trip"
    original = trace(opening, "Rome", "Monday")
    copies = {trace(opening, "Rome"), trace("hi", opening, "Rome", "Monday", "thanks")}
    others = {trace(opening, "Oslo", "Monday"), trace(opening, *own("x"))}
    assert copied(copies, [original]) == copies
    assert copied(others, [original]) == set()


def trips(*names):
    return [row for name in names for row in turns(name, "I would like to book a trip", *own(name))]


def test_an_opening_that_few_dialogues_share_makes_no_copy(cli, make_card):
    card = make_card("state", trips("a", "b"), trips("v"), trips("t"))
    (run,) = dialoglue.run(card, "majority")["runs"]
    assert (run["leaked_rows"], run["data"]["train"]["rows"], overlaps(card)) == (0, 6, 0)
    assert dialoglue.evaluate(run["dir"], card)["seen_rows"] == 0
    assert dialoglue.run(card, "majority", folds=4)["runs"][0]["leaked_rows"] == 0


def test_hashes_of_version_1_know_a_dialogue_by_more_than_its_opening(make_card):
    task = dialoglue.load_task(make_card("state", trips("a"), trips("v"), trips("a", "t")))
    hashes = version_1_row_hashes(task.kind, task.split("train"))
    seen = SeenTexts(version_1=np.unique(np.array(hashes, np.uint64)))
    assert {row.context["dialogue"] for row in seen.rows_among(task.kind, task.split("test"))} == {"a"}


def greeted_log(conversations):
    lines = ["text,label,conversation_id,split"]
    for n, split in enumerate(["train"] * conversations + ["validation", "test"]):
        lines += [f"hello I need some help,greet,c{n},{split}", f"please look at order {n},order,c{n},{split}"]
    Path("log.csv").write_text("\n".join(lines))
    return "log.csv"


def test_a_stock_phrase_of_a_log_is_no_copy(cli):
    (run,) = dialoglue.run(greeted_log(5), "tfidf")["runs"]
    assert (run["data"]["train"]["rows"], run["metrics"]["accuracy"]) == (10, 100)
    assert "leaves its copy out" not in str(dialoglue.check("log.csv")["problems"])
    assert dialoglue.evaluate(run["dir"], "log.csv")["seen_rows"] == 0
    with pytest.raises(InputError, match="has trained on all"):
        dialoglue.evaluate(run["dir"], "log.csv", split="train")


def test_a_label_that_loses_its_last_training_row_is_named(cli):
    shown = " ".join(cli("run", greeted_log(2), "--model", "majority").err.split())
    assert "no training row of greet," in shown
    assert "--refit" in shown


def test_a_yes_of_another_conversation_is_no_copy(cli):
    def conversation(name, split, about):
        said = {f"please look at order {about}": "order", "yes": "affirm"}
        return [f"{text},{label},{name},{split}" for text, label in said.items()]

    lines = ["text,label,conversation_id,split"]
    lines += [line for n in range(6) for line in conversation(f"c{n}", "train", n)]
    lines += [*conversation("v", "validation", 7), *conversation("t", "test", 8), *conversation("copy", "test", 0)]
    Path("log.csv").write_text("\n".join(lines))
    (run,) = dialoglue.run("log.csv", "tfidf")["runs"]
    assert (run["leaked_rows"], run["data"]["train"]["rows"], run["metrics"]["accuracy"]) == (2, 10, 100)
    assert dialoglue.evaluate(run["dir"], "log.csv")["seen_rows"] == 0
    with pytest.raises(InputError, match="has trained on all"):
        dialoglue.evaluate(run["dir"], "log.csv", split="train")


def test_a_model_without_hashes_is_known_by_its_runs_fingerprints(cli):
    folder = Path(dialoglue.run("demo-intents", "tfidf")["runs"][0]["dir"])
    (folder / "model" / "seen-texts.safetensors").unlink()
    tested = len(dialoglue.export("demo-intents"))
    assert dialoglue.evaluate(folder, "demo-intents", split="all")["rows"] == tested
    assert dialoglue.compare("demo-intents", folder / "model", folder / "model", split="all")["rows"] == tested
    (folder / "model").rename("alone")
    with pytest.raises(InputError, match="not known which rows"):
        dialoglue.evaluate("alone", "demo-intents", split="train")
    with pytest.raises(InputError, match="not known which rows"):
        dialoglue.compare("demo-intents", "alone", "alone", split="all")
    assert "seen:unknown" in dialoglue.evaluate("alone", "demo-intents", split="all", keep_seen=True)["signature"]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_rows_that_predict_marks_are_not_scored(cli, output):
    folder = dialoglue.run("demo-intents", "tfidf")["runs"][0]["dir"]
    assert "seen_in_training" not in Path(folder, "predictions.jsonl").read_text()
    trained, new = (dialoglue.export("demo-intents", split)[:3] for split in ("train", "test"))

    def predicted(rows):
        week = write_lines(Path("week.jsonl"), [row | {"split": "test"} for row in rows])
        assert cli("predict", folder, "--input", week, "--output", output).code == 0
        return week

    week = predicted(trained + new)
    score = dialoglue.score(week, output)
    assert (score["rows"], "left-out:3" in score["signature"]) == (3, True)
    assert dialoglue.compare(week, output, output)["rows"] == 3
    shown = map(json.loads, cli("predict", folder, "--input", week).out.splitlines())
    assert ["seen_in_training" in record for record in shown] == [True] * 3 + [False] * 3
    with pytest.raises(InputError, match="has trained on 3 rows of 3"):
        dialoglue.score(predicted(trained), output)
    with pytest.raises(InputError, match=r"has trained on 3 rows of 3.*`keep_seen=True`\.$"):
        dialoglue.compare(week, output, output)


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_marked_rows_of_a_file_without_ids_are_not_scored(cli, output):
    folder = dialoglue.run("demo-intents", "tfidf")["runs"][0]["dir"]
    rows = dialoglue.export("demo-intents", "train")[:3] + dialoglue.export("demo-intents", "test")
    week = write_lines(Path("week.jsonl"), [{"text": row["text"], "label": row["label"]} for row in rows])
    assert cli("predict", folder, "--input", week, "--output", output).code == 0
    score, expected = dialoglue.score(week, output, split="all"), dialoglue.evaluate(folder, "demo-intents")
    assert (score["rows"], "left-out:3" in score["signature"]) == (len(rows) - 3, True)
    assert score["metrics"]["accuracy"] == expected["metrics"]["accuracy"]
    for shared_rows in (False, True):
        assert dialoglue.compare(week, output, output, split="all", shared_rows=shared_rows)["rows"] == len(rows) - 3
