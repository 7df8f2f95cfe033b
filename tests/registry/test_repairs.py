"""No verb goes on with what `check` calls an error: it is mended, or refused."""

import hashlib
import json

import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.support.files import cache_home, digest
from dialoglue.types.spellings import label_key, respellings
from helpers.toy_tasks import dialogue, write_lines

WORDS = {"ask_price": "what does ride {} cost", "find_dock": "where to park bike {}"}
ROWS = [{"text": words.format(number), "label": label} for label, words in WORDS.items() for number in range(20)]


def spelt(rows, spell):
    return [row | {"label": spell(row["label"])} if number % 2 else row for number, row in enumerate(rows)]


def folder_of(folder, **splits):
    folder.mkdir()
    for split, rows in splits.items():
        write_lines(folder / f"{split}.jsonl", rows)
    return folder


def card_for(path, options):
    card = path.with_name("kept.toml")
    card.write_text(f'data = "{path.name}"\n{options}')
    return card


def severities(task, problem):
    return {found["severity"] for found in dialoglue.check(task)["problems"] if found["problem"] == problem}


@pytest.mark.parametrize(
    "spell",
    [str.title, str.upper, lambda label: label.title().replace("_", ""), lambda label: label.replace("_", " ").title()],
)
def test_a_label_in_two_spellings_is_one(tmp_path, spell):
    path = write_lines(tmp_path / "spelt.jsonl", spelt(ROWS, spell))
    plain = write_lines(tmp_path / "plain.jsonl", ROWS)
    for split in ("train", "validation", "test"):
        found, expected = ([row | {"id": ""} for row in dialoglue.export(task, split)] for task in (path, plain))
        assert found == expected
    assert severities(path, "label_spelling") == {"error"}
    kept = card_for(path, 'options.keep = ["spellings"]')
    assert len(dialoglue.load_task(kept).schema.labels) == 4 and severities(kept, "label_spelling") == {"warning"}


def test_which_names_are_alike_and_which_spelling_wins():
    assert label_key("1.0") == label_key("1") and label_key("Cafe\u0301") == label_key("café\u200b")
    distinct = ["1", "-1", "1.1", "1.10", "1_10", "11_0", "1 10", "110", "B", "B-", "B+", "C#", "a.b", "ab"]
    assert len(set(map(label_key, distinct))) == len(distinct)
    assert respellings({"BookRide": 1, "bookride": 3, "EndRide": 5}) == {"bookride": "BookRide"}
    assert respellings({"ask price": 1, "ask_price": 3}) == {"ask price": "ask_price"}
    assert respellings({"oos": 9}, declared=["OOS"]) == {"oos": "OOS"}
    assert respellings({"US": 1, "us": 1}, declared=["US", "us"]) == {}


@pytest.mark.parametrize(
    "target",
    [
        lambda name: {"spans": [{"slot": name, "start": 0, "end": 4}]},
        lambda name: {"spans": [], "label": name},
        lambda name: {"labels": [name, "other"]},
        lambda name: {"text_pair": "it is", "label": name},
        lambda name: {"parse": f"[IN:GO [SL:{name} ride ] ]"},
        lambda name: {"dialogue": name, "state": {name: "yes"}},
    ],
)
def test_every_kind_scores_either_spelling(tmp_path, target):
    plain, other = ({"text": "ride", **target(name)} for name in ("day", "Day"))
    task = folder_of(tmp_path / "task", train=[plain], validation=[plain], test=[other])
    (gold,) = dialoglue.export(task, "test")
    assert "Day" not in json.dumps({key: gold[key] for key in gold.keys() - {"id", "dialogue"}})
    for given in (plain, other):
        fields = {key: given[key] for key in given.keys() - {"text", "text_pair", "dialogue"}}
        metrics = dialoglue.score(task, [{"id": gold["id"], **fields}])["metrics"]
        assert 100 in [metrics.get(name) for name in ("accuracy", "micro_f1", "exact_match", "joint_goal_accuracy")]


def test_a_model_that_learnt_another_spelling_scores_rightly(tmp_path):
    shouted = [row | {"label": row["label"].upper()} for row in ROWS]
    model = dialoglue.fit(write_lines(tmp_path / "shouted.jsonl", shouted), "tfidf")
    new = folder_of(tmp_path / "new", test=[{"text": words.format(99), "label": name} for name, words in WORDS.items()])
    assert dialoglue.evaluate(model, new)["metrics"]["accuracy"] == 100


def test_a_cards_files_share_the_training_rows_spelling(make_card):
    card = make_card("intent", ROWS[::2], ROWS[1:2], [ROWS[3] | {"label": "Ask Price"}])
    assert dialoglue.export(card, "test")[0]["label"] == "ask_price"


def test_the_spellings_of_one_label_are_no_conflict(tmp_path):
    path = write_lines(tmp_path / "twice.jsonl", ROWS + spelt(ROWS, str.title))
    assert not severities(path, "conflict") and len(dialoglue.export(path, "all")) == 80


def test_conflicting_labels_stop_all_training(cli, tmp_path):
    other = [row | {"text": row["text"].upper(), "label": "find_dock"} for row in ROWS[:20]]
    path = write_lines(tmp_path / "torn.jsonl", ROWS + other)
    write_lines(tmp_path / "plain.jsonl", ROWS)
    for command in (
        ("run", path, "--model", "majority"),
        ("run", path, "--model", "majority", "--folds", "2"),
        ("run", "plain.jsonl", "--source", path),
        ("run", "plain.jsonl", path, "--multitask"),
    ):
        outcome = cli(*command)
        assert outcome.code == 2 and "conflicting labels for" in outcome.err, command
    with pytest.raises(InputError, match="conflicting labels for"):
        dialoglue.fit(path, "majority")
    assert severities(path, "conflict") == {"error"} and len(dialoglue.export(path, "all")) == 60
    assert dialoglue.audit(path, model="tfidf", folds=2)["rows"] == 60
    kept = card_for(path, 'options.keep = ["conflicts"]')
    assert cli("run", kept, "--model", "majority").code == 0 and severities(kept, "conflict") == {"warning"}


@pytest.mark.parametrize("texts", [("ok :)", "ok :("), ("-5", "5"), ("1.5", "15"), ("It is paid.", "It is paid?")])
def test_punctuation_can_explain_two_labels(cli, tmp_path, texts):
    pair = [{"text": text, "label": label} for text, label in zip(texts, WORDS, strict=True)]
    task = folder_of(tmp_path / "task", train=ROWS[1:] + pair, validation=ROWS[:1], test=ROWS[:1])
    assert cli("run", task, "--model", "majority").code == 0 and not severities(task, "conflict")


def test_a_conflict_names_both_rows_wherever_a_like_text_stands(tmp_path):
    torn = [{"text": text, "label": label} for text, label in (("ok?", "a"), ("ok", "a"), ("OK", "b"))]
    task = folder_of(tmp_path / "task", train=[*torn, ROWS[1]], validation=ROWS[:1], test=ROWS[:1])
    with pytest.raises(InputError, match=r"'ok' \(.*train.jsonl, line 2\) and 'OK' \(.*train.jsonl, line 3\)"):
        dialoglue.fit(task, "majority")
    (found,) = (one for one in dialoglue.check(task)["problems"] if one["problem"] == "conflict")
    assert found["where"].endswith("line 3") and found["detail"].endswith("line 2")


def test_a_rare_conflict_is_label_noise_and_no_error(cli, tmp_path):
    rows = [{"text": f"ride {number}", "label": "ab"[number % 2]} for number in range(200)]
    for count, severity in ((3, "warning"), (4, "error")):
        torn = [row | {"label": "c"} for row in rows[:count]]
        task = folder_of(tmp_path / severity, train=ROWS, test=rows + torn)
        assert severities(task, "conflict") == {severity}
    assert cli("run", "warning", "--model", "majority").code == 0 and len(dialoglue.export("warning")) == 203
    assert "test rows: conflicting labels for 4 texts" in cli("run", "error", "--model", "majority").err


@pytest.mark.parametrize("more", [(), ("--folds", "2")])
def test_a_few_conflicts_in_each_small_split_stop_neither_check_nor_run(cli, tmp_path, more):
    splits = {}
    for split, size in (("train", 30), ("validation", 10), ("test", 10)):
        rows = [{"text": f"{split} ride {number}", "label": "ab"[number % 2]} for number in range(size)]
        splits[split] = rows + [row | {"label": "b"} for row in rows[:4:2]]
    task = folder_of(tmp_path / "task", **splits)
    assert severities(task, "conflict") == {"warning"} and cli("check", task).code == 0
    assert cli("run", task, "--model", "majority", *more).code == 0


def test_copies_whose_spans_differ_by_their_punctuation_alone_agree(tmp_path):
    spans = [
        {"text": f"at {at}", "spans": [{"slot": "time", "start": 3, "end": 3 + len(at)}]} for at in ("5pm", "5 p.m.")
    ]
    trees = [{"text": text, "parse": f"[IN:GO {text} ]"} for text in ("go on", "go on !")]
    for name, rows in (("spans", spans), ("trees", trees)):
        task = folder_of(tmp_path / name, test=rows)
        assert [found["problem"] for found in dialoglue.check(task)["problems"]] == ["duplicate"]


def test_a_row_without_a_text_is_left_out_and_the_others_keep_their_ids(tmp_path, caplog):
    task = folder_of(tmp_path / "task", test=[ROWS[0], ROWS[1] | {"text": " \u200b"}, ROWS[20]])
    assert [row.id for row in dialoglue.load_task(task).split("test")] == ["test-0", "test-2"]
    assert "left out 1 row with no text" in caplog.text and severities(task, "empty_text") == {"error"}
    given = [{"id": f"test-{number}", "label": label} for number, label in enumerate(["ask_price", "x", "find_dock"])]
    assert dialoglue.score(task, given)["metrics"]["accuracy"] == 100


def test_a_column_without_any_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="no row has a text"):
        dialoglue.export(write_lines(tmp_path / "blank.jsonl", [row | {"text": ""} for row in ROWS]), "all")


def test_half_a_pair_is_refused_and_a_silent_turn_stays(tmp_path):
    pairs = folder_of(tmp_path / "pairs", test=[ROWS[0] | {"text_pair": ""}])
    with pytest.raises(InputError, match="the text_pair of the row test-0 is empty"):
        dialoglue.export(pairs)
    assert len(dialoglue.export(card_for(pairs, 'options.keep = ["empty_texts"]'))) == 1
    first, second = dialogue("a", {}, {"day": "monday"})
    turns = folder_of(tmp_path / "turns", test=[first | {"text": ""}, second])
    assert len(dialoglue.export(turns)) == 2 and severities(turns, "empty_text") == {"warning"}


def test_rows_that_an_earlier_reader_cached_are_converted_again(tmp_path, monkeypatch):
    rows = [{"text": f"to Oslo {n}", "spans": [{"slot": "city", "start": 3, "end": 6}]} for n in range(3)]
    (tmp_path / "example.org").mkdir()
    checksum = hashlib.sha256(write_lines(tmp_path / "example.org" / "a.jsonl", rows).read_bytes()).hexdigest()
    monkeypatch.setenv("DIALOGLUE_MIRROR", str(tmp_path))
    splits = "".join(f'splits.{split}.files = ["a.jsonl"]\n' for split in ("train", "validation", "test"))
    card = tmp_path / "cities.toml"
    card.write_text(f'kind = "slots"\nbase_url = "https://example.org/"\n{splits}checksums."a.jsonl" = "{checksum}"')
    task = dialoglue.load_task(card)
    earlier = cache_home() / "prepared" / f"cities-{digest(task.card.model_dump_json())[:12]}"
    earlier.mkdir(parents=True)
    write_lines(earlier / "test.jsonl", rows)
    assert {row.target.spans[0].end for row in task.split("test")} == {7}


def test_files_with_another_count_than_the_cards_are_refused(make_card):
    card = make_card("intent", ROWS)
    card.write_text(card.read_text() + "test.rows = 41")
    with pytest.raises(InputError, match="has 40 rows, not 41"):
        dialoglue.export(card, "test")
