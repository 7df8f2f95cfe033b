"""Rows that a stored model or encoder has seen are left out of its score."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.kinds import KINDS
from dialoglue.leakage.screening import scored_rows
from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.leakage.seen_rows import seen_by
from dialoglue.splits import Selection
from helpers.toy_tasks import write_lines

QUICK = {"epochs": 1, "min_steps": 0}
BRIEF = {"max_steps": 1, "mlm_head_steps": 1}


@pytest.fixture
def archive(cli):
    """Another task, which holds three of demo-intents' test texts as someone else would type them."""
    leaked = [row["text"].upper().replace(" ", "  ") + "?!" for row in dialoglue.export("demo-intents")[:3]]
    texts = {"train": [*leaked[:2], "one more", "and another"], "validation": leaked[2:], "test": ["the last"]}
    Path("archive.txt").write_text("\n".join(leaked))
    rows = [
        {"text": text, "label": "ab"[number % 2], "split": split}
        for split, part in texts.items()
        for number, text in enumerate(part)
    ]
    return write_lines(Path("archive.jsonl"), rows)


@pytest.fixture
def earlier(archive, tiny_encoder):
    dialoglue.fit(archive, encoder=tiny_encoder(), options=QUICK).save("earlier")
    return Path("earlier")


def assert_left_out(run, count):
    tested = [row["id"] for row in dialoglue.export("demo-intents")]
    assert (run["leaked_rows"], run["rows"], run["left_out_ids"]) == (count, len(tested) - count, tested[:count])
    assert f"|left-out:{count}" in run["signature"]


@pytest.mark.parametrize(("given", "count"), [({"text": "archive.txt"}, 3), ({"tasks": "archive.jsonl"}, 2)])
def test_through_pretraining_however_long_ago(archive, tiny_encoder, given, count):
    dialoglue.pretrain(**given, out="first", encoder=tiny_encoder(), options=BRIEF)
    dialoglue.pretrain("demo-slots", out="second", encoder="first", options=BRIEF)
    (run,) = dialoglue.run("demo-intents", "probe", encoder="second")["runs"]
    assert_left_out(run, count)
    shutil.rmtree("second")
    assert dialoglue.evaluate(run["dir"], "demo-intents")["metrics"] == run["metrics"]


def test_through_a_fine_tuned_encoder_a_stored_source_or_a_model(earlier):
    shutil.copytree(earlier / "encoder", "copied")
    for keywords in (
        {"model": "probe", "encoder": earlier / "encoder"},
        {"model": "probe", "encoder": "copied"},
        {"setting": Setting(source=earlier), "options": QUICK},
        {"model": dialoglue.load(earlier)},
    ):
        assert_left_out(dialoglue.run("demo-intents", **keywords)["runs"][0], 3)


def test_an_encoder_without_a_record_is_signed(earlier):
    (earlier / "seen-texts.safetensors").unlink()
    (run,) = dialoglue.run("demo-intents", "probe", encoder=earlier / "encoder")["runs"]
    assert "seen:unknown" in run["signature"]
    assert dialoglue.evaluate(run["dir"], "demo-intents")["seen_rows"] is None


@pytest.mark.parametrize("folds", [None, 2])
def test_score_and_compare_take_a_run_on_the_rows_that_it_was_scored_on(earlier, folds):
    (run,) = dialoglue.run("demo-intents", "probe", encoder=earlier / "encoder", folds=folds)["runs"]
    (whole,) = dialoglue.run("demo-intents", "majority", folds=folds)["runs"]
    assert run["rows"] == whole["rows"] - 3
    for given in (run["dir"], Path(run["dir"], "predictions.jsonl")):
        score = dialoglue.score("demo-intents", given, split=run["split"])
        assert (score["metrics"], "left-out:3" in score["signature"]) == (run["metrics"], True)
        for other in (whole["dir"], dialoglue.export("demo-intents", run["split"])):
            result = dialoglue.compare("demo-intents", given, other, split=run["split"])
            assert (result["rows"], result["left_out"]) == (run["rows"], 3)
            assert result["a"]["mean"] == run["metrics"]["accuracy"]


def test_a_run_is_refused_if_its_encoder_has_seen_every_row(earlier, archive, make_card):
    rows = dialoglue.export(archive, "train")
    others = [row | {"text": f"new {row['text']}"} for row in rows]
    with pytest.raises(InputError, match="None of the 4 rows of toy can be scored"):
        dialoglue.run(make_card("intent", others, others, rows), "probe", encoder=earlier / "encoder")


def test_weights_that_have_learnt_the_held_back_rows_give_no_few_shot_result(earlier, archive):
    renamed = shutil.copy(archive, "renamed.jsonl")
    for task in (archive, renamed):
        for keywords in (
            {"setting": Setting(shots=1), "encoder": earlier / "encoder"},
            {"setting": Setting(shots=1, source=earlier)},
        ):
            with pytest.raises(InputError, match="would not be few-shot"):
                dialoglue.run(task, **keywords)
    assert dialoglue.run(archive, "probe", encoder=earlier / "encoder")["runs"][0]["leaked_rows"] == 0


def test_an_audit_leaves_out_the_rows_whose_labels_its_encoder_has_learnt(earlier):
    result = dialoglue.audit("demo-intents", encoder=earlier / "encoder", folds=2)
    assert result["rows"] == len(dialoglue.export("demo-intents", "all")) - 2


def test_evaluate_and_compare_leave_out_validation_rows_unless_they_are_asked_for(cli):
    model, sizes = dialoglue.fit("demo-intents", "tfidf"), {}
    for split in ("train", "validation", "test"):
        sizes[split] = len(dialoglue.export("demo-intents", split))
    score = dialoglue.evaluate(model, "demo-intents", split="all")
    assert (score["seen_rows"], score["validated_rows"], score["rows"]) == tuple(sizes.values())
    assert f"left-out:{sizes['train'] + sizes['validation']}" in score["signature"]
    assert dialoglue.compare("demo-intents", model, model, split="all")["rows"] == sizes["test"]
    asked = dialoglue.evaluate(model, "demo-intents", split="validation")
    assert (asked["rows"], asked["warnings"]) == (sizes["validation"], [])
    assert dialoglue.compare("demo-intents", model, model, split="validation")["rows"] == sizes["validation"]
    assert dialoglue.evaluate(model, "demo-intents", split="all", keep_seen=True)["rows"] == sum(sizes.values())


def test_hashes_in_which_punctuation_counts_still_find_their_rows(cli):
    def stored(*texts):
        digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
        return {"hashes": np.array(sorted(int.from_bytes(one, "little") for one in digests), "<u8")}

    dialoglue.fit("demo-intents", "tfidf").save("old")
    save_file(stored("well,whereisit?", "abike"), "old/seen-texts.safetensors")
    save_file(stored("adock."), "old/validation-texts.safetensors")
    texts = "Well, where is it?", "Well, where is it", "A bike!", "a dock", "something new"
    week = write_lines(Path("week.jsonl"), [{"text": text, "label": "find_dock", "split": "test"} for text in texts])
    dialoglue.load("old").save("again")
    for folder in ("old", "again"):
        score = dialoglue.evaluate(folder, week)
        assert (score["seen_rows"], score["validated_rows"], score["rows"]) == (3, 1, 1)


def test_a_stored_run_that_is_signed_as_leaked_is_not_compared(cli):
    folder = Path(dialoglue.run("demo-intents", "majority")["runs"][0]["dir"])
    result = json.loads((folder / "result.json").read_text())
    result["signature_fields"]["leaked"] = 2
    (folder / "result.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match="had trained on 2 rows"):
        dialoglue.compare("demo-intents", folder, folder)
    assert dialoglue.compare("demo-intents", folder, folder, keep_seen=True)["difference"] == 0


def test_a_dialogue_counts_whole_and_a_shared_greeting_not_at_all():
    def turns(name, *texts):
        return [KINDS["state"].read({"dialogue": name, "turn": n, "text": t, "state": {}}) for n, t in enumerate(texts)]

    seen = SeenTexts.of(KINDS["state"], turns("a", "hello", "one big red bike", "thanks") + turns("b", "a blue bike"))
    longer, other = (
        turns("c", "Hello", "one big red bike", "thanks", "bye"),
        turns("d", "hello", "a blue bike", "thanks"),
    )
    assert seen.rows_among(KINDS["state"], other + longer) == longer


def test_a_short_turn_in_unlabelled_text_is_no_row_and_texts_of_emoji_stay_distinct():
    seen = SeenTexts.of_lines([("do you want a bike", "yes"), ("7",), ("\N{THUMBS UP SIGN}",)])
    texts = "yes", "Do you want a bike?", "\N{THUMBS UP SIGN}", "\N{THUMBS DOWN SIGN}"
    rows = [dialoglue.Example(text, text) for text in texts]
    assert seen.rows_among(KINDS["intent"], rows, in_any_form=True) == rows[1:3]
    reply = dialoglue.Example("0", "7", {"requested": ("time",)})
    assert not seen.rows_among(KINDS["slots"], [reply], in_any_form=True)


@pytest.mark.parametrize(("benchmarks", "count"), [({"demo-slots"}, 0), ({"demo-slots", "hwu"}, 1), (None, 1)])
def test_the_training_text_of_its_own_suite_is_no_leak_for_a_benchmark(benchmarks, count):
    selection = Selection(dialoglue.load_task("demo-intents"))
    texts = SeenTexts.of(KINDS["intent"], scored_rows(selection)[:1])
    seen = Seen(unlabelled=texts, benchmarks=benchmarks and frozenset(benchmarks))
    assert len(seen_by(selection, "an encoder", [seen]).ids) == count


def test_a_damaged_record_of_pretraining_is_named(cli, tiny_encoder):
    shutil.copytree(tiny_encoder(), "adapted")
    Path("adapted/pretraining.json").write_text('{"format": 1}')
    with pytest.raises(dialoglue.InputError, match=r"pretraining\.json is damaged"):
        dialoglue.fit("demo-intents", "probe", encoder="adapted")
