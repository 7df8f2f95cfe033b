"""The sheet of picked rows, as a task reads it back."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue.data.formats.label_sheets import Pick, write_sheet
from dialoglue.data.table_writing import write_records
from dialoglue.registry.names import load_tasks
from helpers.logs import about, labelled


def sheet(name, pairs):
    picks = [Pick(str(n), text, label, "a_guess", "group 1", 1) for n, (text, label) in enumerate(pairs)]
    write_sheet(picks, path := Path(name), path.suffix)
    return name


def rows(task, split):
    return [(row.id, row.text, row.target) for row in task.split(split)]


@pytest.fixture
def task(cli):
    Path("bikes").mkdir()
    write_records(labelled(), Path("bikes/rows.csv"), ".csv")
    return dialoglue.load_task("bikes")


@pytest.mark.parametrize("name", ["picks.csv", "picks.tsv", "picks.xlsx", "bikes/picks.xlsx"])
def test_labelled_rows_join_the_training_rows_and_no_other_row_moves(task, name):
    copy = task.split("test")[0].text.upper() + "!"
    sheet(name, [("=1+1 helmets", "helmet"), ("unread", ""), ("my money", " Refund "), (copy, "helmet")])
    (grown,) = load_tasks(["bikes"] if name.startswith("bikes") else ["bikes", name])
    added = [("picked-0", "=1+1 helmets", "helmet"), ("picked-1", "my money", "refund")]
    assert rows(grown, "train") == [*rows(task, "train"), *added]
    assert all(rows(grown, split) == rows(task, split) for split in ("validation", "test"))
    assert set(grown.schema.labels) == {*task.schema.labels, "helmet"}


def test_run_learns_a_new_intent_and_compares_with_the_run_before(cli):
    sheet("picks.csv", [*((text, "helmet") for text in about("helmet", 5)), ("unread", "")])
    (before,) = cli("run", "demo-intents", "--model", "tfidf", "--json").json["runs"]
    outcome = cli("run", "demo-intents", "picks.csv", "--model", "tfidf", "--json")
    (after,) = outcome.json["runs"]
    assert "leaving out 1 row without a label" in outcome.err and "1 new intent: helmet" in outcome.err
    assert (after["task"], after["data"]["scored"]) == ("demo-intents+picks", before["data"]["scored"])
    assert dialoglue.load(after["dir"]).predict(["a helmet"])[0]["label"] == "helmet"
    compared = cli("compare", "demo-intents", before["dir"], after["dir"])
    assert compared.code == 0, compared.err


def test_suggestions_are_not_learnt(cli, task):
    outcome = cli("run", "bikes", sheet("picks.csv", [("helmet", "")]), "--model", "majority", "--json")
    assert "no row has a label yet" in outcome.err and len(outcome.json["runs"]) == 1
    assert rows(load_tasks(["bikes", "picks.csv"])[0], "train") == rows(task, "train")


@pytest.mark.parametrize("before", [[], ["card.toml"]])
def test_a_sheet_is_split_where_there_are_no_other_rows(cli, before):
    Path("card.toml").write_text('kind = "intent"\n[descriptions]\nrefund = "Money back"\nprice = "A cost"')
    pairs = [(row["text"], row["label"]) for row in labelled()]
    (task,) = load_tasks([*before, sheet("picks.xlsx", [*pairs, ("unread", "")])])
    assert [len(task.split(split)) for split in ("train", "validation", "test")] == [64, 8, 8]


def test_fit_beside_a_schema_holds_no_test_rows_out_of_a_sheet(cli):
    Path("card.toml").write_text('kind = "intent"\n[descriptions]\nrefund = "Money back"\nprice = "A cost"')
    texts = about("helmet", 10)
    model = dialoglue.fit(["card.toml", sheet("picks.csv", [(text, "helmet") for text in texts])], "tfidf")
    assert sum(bool(one.get("seen_in_training")) for one in model.predict(texts)) == 9
    assert set(model.schema.labels) == {"helmet", "price", "refund"}


def test_a_task_with_slots_needs_them_marked_and_one_with_several_intents_takes_lists(cli):
    joint = [
        {"text": f"{text} in [Bern](city)", "label": text.split()[0]} for text in about("ride", 9) + about("park", 9)
    ]
    with pytest.raises(dialoglue.InputError, match="Mark the values"):
        load_tasks([dialoglue.load_task(joint), sheet("bare.csv", [("go to Rome", "ride")])])
    (task,) = load_tasks([dialoglue.load_task(joint), sheet("marked.csv", [("go to [Rome](city)", "ride")])])
    assert task.kind.write(task.split("train")[-1])["spans"] == [{"slot": "city", "start": 6, "end": 10}]
    records = [row | {"label": f"{row['label']},ask"} for row in labelled()]
    several = dialoglue.load_task(records, card={"options": {"label_separator": ","}})
    (task,) = load_tasks([several, sheet("lists.csv", [("a helmet", "ask, helmet")])])
    assert task.split("train")[-1].target.labels == ("ask", "helmet")
    with pytest.raises(dialoglue.InputError, match="has no intents to add them to"):
        load_tasks(["demo-state", "lists.csv"])


@pytest.mark.parametrize("opening", ["", "sep=,\n", "Picked in March\n\n"])
@pytest.mark.parametrize("mark", ["why_picked", "WHY_PICKED", "Why picked"])
def test_a_sheet_is_known_under_a_title_and_in_any_case(cli, opening, mark):
    Path("picks.csv").write_text(f"{opening}id,text,label,{mark}\n7,a helmet,helmet,group 1\n8,unread,,group 1\n")
    (task,) = load_tasks(["demo-intents", "picks.csv"])
    assert rows(task, "train")[80:] == [("picked-0", "a helmet", "helmet")]


def test_a_new_intent_has_one_spelling_and_brackets_stay_text(cli):
    pairs = [("see [this](link)", "new_helmet"), ("b", "new_helmet "), ("c", "New helmet"), ("d", "Find bike")]
    task = dialoglue.load_task(["demo-intents", sheet("picks.csv", pairs)])
    assert [row[1:] for row in rows(task, "train")[80:]] == [
        *((text, "new_helmet") for text, _ in pairs[:3]),
        ("d", "find_bike"),
    ]
    assert set(task.schema.labels) == {*dialoglue.load_task("demo-intents").schema.labels, "new_helmet"}
    with pytest.raises(dialoglue.InputError, match="a label and no text"):
        load_tasks(["demo-intents", sheet("bare.csv", [(" ", "helmet")])])


def test_rows_of_intents_without_values_need_no_marks(cli):
    marked = [{"text": f"{text} in [Bern](city)", "label": "ride"} for text in about("ride", 9)]
    joint = dialoglue.load_task(marked + [{"text": text, "label": "greet"} for text in about("hi", 9)])
    task = dialoglue.load_task([joint, sheet("picks.csv", [("a helmet", "helmet"), ("good day", "greet")])])
    assert [(row.text, row.target.spans) for row in task.split("train")[-2:]] == [("a helmet", ()), ("good day", ())]


def test_check_lists_the_problems_of_a_sheet(cli, task):
    sheet("picks.csv", [(task.split("train")[0].text, "helmet")])
    problems = cli("check", "bikes", "picks.csv", "--json").json["problems"]
    assert any("picks.csv" in problem["where"] for problem in problems)
    assert dialoglue.check(["bikes", "picks.csv"])["problems"] == problems
    assert "not a sheet" in cli("check", "bikes", "bikes/rows.csv").err
