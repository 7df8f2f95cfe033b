"""The system's turn in users' rows: reading it, telling copies by it, and finding the rows of predictions."""

import csv
import json

import pytest

import dialoglue
from dialoglue.kinds import KINDS
from dialoglue.kinds.explanation import Line, explain
from dialoglue.leakage.held_out import HeldOut
from dialoglue.leakage.logs import screened
from dialoglue.leakage.seen import SeenTexts
from dialoglue.support.errors import InputError
from helpers.replies import AGENT, CANCEL, KEEP, TEST, TRAIN

INTENT = KINDS["intent"]
SPLITS = {"train": TRAIN, "validation": TRAIN[:1], "test": TEST}


def write(path, records):
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(record) + "\n" for record in records)
        else:
            table = csv.DictWriter(file, list(dict.fromkeys(key for record in records for key in record)))
            table.writeheader()
            table.writerows(records)
    return path


def row(text, system=None, label="cancel"):
    return INTENT.read({"text": text, "system": system, "label": label})


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_files_keep_their_turns_and_have_no_conflict(tmp_path, name):
    path = write(tmp_path / name, TRAIN)
    exported = dialoglue.export(path, "all")
    assert sorted((one.get("system", ""), one["text"], one["label"]) for one in exported) == sorted(
        (one.get("system", ""), one["text"], one["label"]) for one in TRAIN
    )
    assert not {one["problem"] for one in dialoglue.check(path)["problems"]} & {"conflict", "duplicate", "overlap"}
    assert {"yes", "no"} <= {one["text"] for one in dialoglue.export(path, "train")}
    assert {one["label"] for one in dialoglue.export(path, "test")} == {one["label"] for one in TRAIN}


def test_a_reply_to_one_question_can_conflict_and_repeat():
    rows = [*TRAIN, TRAIN[0], TRAIN[1] | {"label": "keep"}]
    problems = dialoglue.check({"train": rows, "validation": TEST[:1], "test": TEST[1:]})["problems"]
    found = {one["problem"]: one["detail"] for one in problems if one["problem"] != "rare_label"}
    assert found.keys() == {"conflict", "duplicate"}
    assert f"'yes please' after {CANCEL!r}" in found["conflict"]


@pytest.mark.parametrize("target", [{"labels": ["a"]}, {"spans": []}, {"parse": "[IN:A yes ]"}, {"label": "a"}])
def test_each_kind_writes_the_turn_that_it_has_read(target):
    kind = next(kind for kind in KINDS.values() if kind.takes_system and kind.target_field in target)
    record = kind.write(kind.read({"text": "yes", "system": CANCEL, **target}))
    assert record["system"] == CANCEL
    assert Line("The system had said", CANCEL) in explain(kind, record, None).given
    for nothing in (None, " ", float("nan")):
        assert "system" not in kind.write(kind.read({"text": "yes", "system": nothing, **target}))
    with pytest.raises(InputError, match="rename it"):
        kind.read({"text": "yes", "system": {"os": "ios"}, **target})


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
@pytest.mark.parametrize("options", ['label = "system"', 'unused = ["system"]'])
def test_a_column_with_another_use_is_no_turn(tmp_path, name, options):
    write(tmp_path / name, [{"text": f"fault {n}", "label": "ab"[n % 2], "system": "xy"[n % 2]} for n in range(20)])
    (card := tmp_path / "card.toml").write_text(f'data = "{name}"\noptions.{options}')
    assert {key for one in dialoglue.export(card, "all") for key in one} == {"id", "text", "label"}


def test_copies_are_told_by_the_turn_only_in_replies():
    long_reply, request = "yes that is what I want", "please cancel my ride today"
    train = [row("yes", CANCEL), row(long_reply, CANCEL), row(long_reply, KEEP, "keep"), row(request, CANCEL)]
    new = [row("yes", AGENT), row("yes"), row(long_reply, AGENT)]
    copies = [row("Yes!", CANCEL.lower()), row(long_reply, KEEP), row(request, AGENT)]
    assert SeenTexts.of(INTENT, train).rows_among(INTENT, new + copies) == copies
    assert HeldOut(INTENT, [new]).removed_from(train) == train
    assert HeldOut(INTENT, [copies]).removed_from(train) == [train[1]]
    assert [one.system for one in screened(INTENT, [row("yes", CANCEL), *new[:2]], [], [], train).rows] == [AGENT]


def test_a_model_that_trained_without_turns_has_seen_a_reply_after_any():
    asked = [row("yes", CANCEL), row("no", CANCEL)]
    assert SeenTexts.of(INTENT, [row("yes")]).rows_among(INTENT, asked) == asked[:1]


def test_predictions_without_ids_are_found_by_text_and_turn(tmp_path):
    path = write(tmp_path / "predictions.csv", TEST[::-1])
    assert dialoglue.score(SPLITS, path)["metrics"]["accuracy"] == 100


def test_a_prediction_for_another_turn_is_refused_and_a_name_is_no_turn():
    gold = dialoglue.export(SPLITS)
    assert dialoglue.score(SPLITS, [one | {"system": "my-model"} for one in gold])["metrics"]["accuracy"] == 100
    with pytest.raises(InputError, match="whose text differs from that of the task's row"):
        dialoglue.score(SPLITS, [one | {"system": gold[0]["system"]} for one in gold])
