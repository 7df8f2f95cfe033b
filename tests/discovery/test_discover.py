"""`discover`, on an encoder that knows the topics, and once on the real one."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import dialoglue
from dialoglue.data.table_writing import write_records
from helpers.logs import KNOWN, MISSING, about, labelled, traffic, use_topic_encoder
from helpers.pages import blocks_of


@pytest.fixture
def files(cli, monkeypatch):
    use_topic_encoder(monkeypatch)
    monkeypatch.setattr("dialoglue.discovery.survey.laid_out", lambda centres, _: np.zeros((len(centres), 2)))
    write_records(labelled(), Path("task.csv"), ".csv")
    Path("log.txt").write_text("\n".join(traffic()))


def topics(found, log):
    return [sorted({log[int(row)].split()[0] for row in group["rows"]}) for group in found["groups"]]


def test_the_missing_intents_are_the_groups_and_strays_stay_out(cli, files):
    found, log = cli("discover", "task.csv", "log.txt", "--json").json, traffic()
    assert topics(found, log) == [["helmet"], ["weather"]]
    first = found["groups"][0]
    assert (len(first["rows"]), first["share"], first["intent"], first["words"][0]) == (24, 15, None, "helmet")
    assert set(first["examples"]) < set(about("helmet", 24)) and first["nearest"] in KNOWN
    assert {"156", "157", "158", "159"} <= set(found["strays"]) and sorted(found["known"]) == sorted(KNOWN)
    assert 24 + 12 + sum(found["known"].values()) + len(found["strays"]) == found["messages"] == 160
    assert found == dialoglue.discover("task.csv", "log.txt")
    shown = cli("discover", "task.csv", "log.txt").out
    assert shown.startswith("1. helmet") and "2 groups that no intent of task covers, with 22.5%" in shown


def test_known_traffic_has_no_groups(files):
    assert dialoglue.discover("task.csv", traffic()[:120])["groups"] == []


def test_with_no_labelled_rows_every_topic_is_a_group(cli, files):
    found = cli("discover", "log.txt", "--json").json
    assert sorted(topics(found, traffic())) == [[topic] for topic in sorted(KNOWN + MISSING)]
    assert (found["task"], found["known"], found["groups"][0]["nearest"], len(found["strays"])) == (None, {}, None, 4)
    Path("unstarted.csv").write_text("text,label\n")
    assert dialoglue.discover("unstarted.csv", "log.txt") == dialoglue.discover([], "log.txt") == found


def test_a_schemas_intents_are_known_by_their_names(files):
    Path("card.toml").write_text('kind = "intent"\n[descriptions]\n' + "".join(f'{n} = "{n} it"\n' for n in KNOWN))
    assert topics(dialoglue.discover("card.toml", "log.txt"), traffic()) == [["helmet"], ["weather"]]


@pytest.mark.parametrize("task", ["task.csv", None])
@pytest.mark.parametrize("count", [1, 3, 6, 160])
def test_with_a_number_every_row_is_in_one_of_so_many_groups(files, task, count):
    found = dialoglue.discover(task, "log.txt", groups=count)
    assert len(found["groups"]) == count and found["strays"] == []
    assert sorted(int(row) for group in found["groups"] for row in group["rows"]) == list(range(160))
    if count == 6:
        named = {group["words"][0]: group["intent"] for group in found["groups"]}
        assert named == {topic: topic if task and topic in KNOWN else None for topic in KNOWN + MISSING}


@pytest.mark.parametrize("task", ["task.csv", None])
@pytest.mark.parametrize("groups", [None, 1, 2])
def test_two_texts_are_enough(files, task, groups):
    found = dialoglue.discover(task, ["zebra", "refund it"], groups=groups, pick=2)
    assert (len(found["groups"]), sorted(found["picked"])) == (groups or 0, ["0", "1"])


def test_repeats_count_as_traffic_and_a_frequent_stray_is_a_group(files):
    log = [*traffic(), *["Agent!", "agent"] * 20]
    first = dialoglue.discover("task.csv", log)["groups"][0]
    assert (first["examples"], first["rows"], first["share"]) == (["Agent!"], list(map(str, range(160, 200))), 20)


def test_texts_outside_the_sample_join_its_groups(files, monkeypatch):
    monkeypatch.setattr("dialoglue.discovery.survey.MOST_SAMPLED", 100)
    monkeypatch.setattr("dialoglue.discovery.survey._TEXTS_AT_ONCE", 25)
    found = dialoglue.discover("task.csv", traffic()[:-4])
    assert [group["rows"] for group in found["groups"]] == [
        list(map(str, range(*ends))) for ends in ((120, 144), (144, 156))
    ]


def test_a_logs_own_ids_name_its_rows_and_blanks_are_left_out(cli, files):
    frame = pd.DataFrame({"id": [f"m{n}" for n in range(162)], "said": [None, " ", *traffic()]})
    frame.to_csv("log.csv", index=False)
    refused = cli("discover", "task.csv", "log.csv")
    assert refused.code == 2 and "--log-column" in refused.err
    found = cli("discover", "task.csv", "log.csv", "--log-column", "said", "--json").json
    assert (found["messages"], found["groups"][1]["rows"]) == (160, [f"m{n}" for n in range(146, 158)])
    assert dialoglue.discover("task.csv", frame, log_column="said")["groups"] == found["groups"]


def test_picks_cover_the_missing_intents_first_and_are_no_rows_of_the_task(cli, files):
    log = [*traffic(), *(row["text"] + "!" for row in labelled())]
    Path("log.txt").write_text("\n".join(log))
    picked = cli("discover", "task.csv", "log.txt", "--pick", 160, "-o", "picks.csv", "--json").json["picked"]
    assert sorted(map(int, picked)) == list(range(160))
    rows = list(csv.DictReader(Path("picks.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row["text"], row["label"]) for row in rows] == [(one, log[int(one)], "") for one in picked]
    assert [(row["suggested"].split("_")[0], row["why_picked"]) for row in rows[:2]] == [
        ("helmet", "group 1"),
        ("weather", "group 2"),
    ]
    assert all(row["text"].startswith(row["suggested"]) for row in rows if row["why_picked"] == "a known intent")
    refused = cli("discover", "task.csv", "log.txt", "--pick", 161)
    assert refused.code == 2 and "160 distinct texts left to label" in refused.err


def test_a_group_of_several_intents_is_no_known_intent(files):
    found = dialoglue.discover("task.csv", "log.txt", groups=1)
    assert (found["groups"][0]["intent"], found["known"]) == (None, {})


def test_strays_do_not_dissolve_the_small_groups_of_a_log_without_labels(files):
    log = [*about("helmet", 5), *about("weather", 5), *about("refund", 5), *(f"stray{n}" for n in range(30))]
    assert sorted(topics(dialoglue.discover(None, log), log)) == [["helmet"], ["refund"], ["weather"]]


def test_a_log_has_no_markup_and_a_list_may_have_gaps(files):
    log = ["see [this](link)", "<b>bold</b> move", "{error: 404}"]
    Path("log.txt").write_text("\n".join(log))
    for given in ("log.txt", pd.DataFrame({"text": log}), [*log, None, float("nan")]):
        found = dialoglue.discover(None, given, groups=3)
        assert sorted(group["examples"][0] for group in found["groups"]) == sorted(log) and not found["warnings"]


def test_a_labelled_text_with_control_characters_is_not_picked_again(files):
    log = ["\x1b[31mhelmet", "zebra", "quartz"]
    dialoglue.discover("task.csv", log, pick=3, path="picks.csv")
    sheet = pd.read_csv("picks.csv")
    sheet[sheet["id"] == 0].assign(label="helmet").to_csv("picks.csv", index=False)
    with pytest.raises(dialoglue.InputError, match="2 distinct texts left to label"):
        dialoglue.discover(["task.csv", "picks.csv"], log, pick=3)


def test_a_logs_texts_stay_text(cli, files):
    log = ['=HYPERLINK("x")', "@sum \x1b[31m", "</script><img src=x>"]
    Path("log.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in log))
    shown = [
        cli("discover", "log.jsonl", "--groups", 3, "--pick", 3, "-o", name).out
        for name in ("a.csv", "a.xlsx", "a.html")
    ]
    assert "@sum \\x1b[31m" in shown[0] and "\x1b[31m" not in shown[0]
    cells = [cell for row in csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines()) for cell in row]
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    texts = list(load_workbook("a.xlsx").active.columns)[1]
    assert {cell.data_type for cell in texts} == {"s"} and log[0] in [cell.value for cell in texts]
    assert "<img" not in Path("a.html").read_text("utf-8")
    assert [group["examples"] for group in blocks_of("a.html")["discovery-0"]["groups"]].count([log[2]]) == 1


@pytest.mark.parametrize(
    ("log", "arguments", "cause"),
    [
        ("", [], "is empty"),
        ("\n \n", [], "is empty"),
        ("Hi there\nhi there!\nHi there", [], "3 repeats of one text"),
        ("a b\nc d\nc d", ["--groups", 3], "2 distinct texts, too few for --groups 3"),
        ("a b\nc d", ["--pick", 3], "2 distinct texts, too few for --pick 3"),
        ("a b\nc d", ["--groups", 0], "--groups must be from 1"),
        ("a b\nc d", ["--pick", -1], "--pick must be from 1"),
        ("a b\nc d", ["--seed", -1], "--seed must be"),
        ("a b\nc d", ["-o", "picks.csv"], "--pick N"),
        ("a b\nc d", ["--pick", 1, "-o", "picks.pdf"], "no format .pdf"),
        ("a b\nc d", ["--pick", 1, "-o", "task.csv"], "not replaced"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, files, log, arguments, cause):
    Path("log.txt").write_text(log)
    refused = cli("discover", "task.csv", "log.txt", *arguments)
    assert refused.code == 2 and cause in refused.err


def test_a_task_without_intents_and_a_missing_log_are_refused(cli, files):
    for arguments, cause in (
        (["demo-state", "log.txt"], "has no intents"),
        (["task.csv", "demo-intents", "log.txt"], "compared with one task"),
        (["task.csv", "absent.txt"], "absent.txt"),
    ):
        refused = cli("discover", *arguments)
        assert refused.code == 2 and cause in refused.err


def test_the_real_encoder_finds_withheld_intents_among_known_traffic(mirror):
    withheld = ("weather_query", "cooking_recipe", "transport_taxi")
    few = dialoglue.export("hwu", "train", setting="few")
    labels = {*sorted({row["label"] for row in few})[::6], *withheld}
    task = {"train": [row for row in few if row["label"] in labels - {*withheld}], "validation": [], "test": []}
    log = [row for row in dialoglue.load_task("hwu").split("validation") if row.target in labels]
    found = dialoglue.discover(task, [row.text for row in log])
    groups = [[log[int(row)].target for row in group["rows"]] for group in found["groups"]]
    mostly = [label for group in groups for label in set(group) if group.count(label) > 0.8 * len(group)]
    assert set(withheld) <= set(mostly) and len(groups) <= 5
