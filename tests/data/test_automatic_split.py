"""Which rows the automatic split keeps together, and when it moves."""

import hashlib
import json
from pathlib import Path

import pytest

import dialoglue
from dialoglue.types import text_key
from helpers.toy_tasks import write_lines

SPLITS = ("train", "validation", "test")
ROWS = [{"text": f"{label} order {number}", "label": label} for label in ("track", "stop") for number in range(20)]


def split_of(tmp_path, rows):
    write_lines(tmp_path / "rows.jsonl", rows)
    task = dialoglue.load_task(tmp_path / "rows.jsonl")
    return {split: task.split(split) for split in SPLITS}


def texts_of(splits):
    return {split: [row.text for row in rows] for split, rows in splits.items()}


def test_the_hash_of_the_words_ranks_the_texts(tmp_path):
    rows = [{"text": f"Where's  order {number}?", "label": "track"} for number in range(20)]
    ranked = sorted(range(20), key=lambda number: hashlib.sha256(f"where's order {number}?".encode()).digest())
    found = texts_of(split_of(tmp_path, rows))
    assert found["test"] + found["validation"] == [rows[number]["text"] for number in ranked[:4]]


@pytest.mark.parametrize("form", ["{}?", "{} !!", "¿{}", '"{}."'])
def test_copies_that_differ_by_punctuation_stay_on_one_side(tmp_path, form):
    rows = ROWS + [row | {"text": form.format(row["text"])} for row in ROWS]
    found = texts_of(split_of(tmp_path, rows))
    keys = [set(map(text_key, found[split])) for split in SPLITS]
    assert list(map(len, keys)) == [32, 4, 4] and len(set.union(*keys)) == 40
    assert texts_of(split_of(tmp_path, rows[::-1]))["test"] == found["test"]


def test_copies_that_fall_on_one_side_move_nothing(tmp_path):
    texts = [f"order {number}" for number in range(14)] + ["order 1?"]
    ranked = sorted(texts, key=lambda text: hashlib.sha256(text.encode()).digest())
    assert {"order 1", "order 1?"} <= set(ranked[4:])
    # Fifteen texts give two to each split, and fourteen would give one.
    found = texts_of(split_of(tmp_path, [{"text": text, "label": "track"} for text in texts]))
    assert found["test"] + found["validation"] == ranked[:4]


def test_texts_of_symbols_and_pairs_with_another_second_text_are_no_copies(tmp_path):
    faces = [{"text": face, "label": "mood"} for face in (":)", ":(", "👍", "👎")]
    assert list(map(len, split_of(tmp_path, faces).values())) == [2, 1, 1]
    pairs = [{"text": "it rains" + "!" * n, "text_pair": f"case {n}", "label": "yes"} for n in range(4)]
    assert list(map(len, split_of(tmp_path, pairs).values())) == [2, 1, 1]
    same = [pair | {"text_pair": "it is wet"} for pair in pairs]
    assert list(map(len, split_of(tmp_path, same).values())) == [4, 0, 0]


def test_dialogues_are_copies_only_with_the_systems_turns(tmp_path):
    turns = [{"dialogue": f"d{n}", "system": f"Day {n}?", "text": "yes" + "!" * n, "state": {}} for n in range(4)]
    assert list(map(len, split_of(tmp_path, turns).values())) == [2, 1, 1]
    same = [turn | {"system": "Today?"} for turn in turns]
    assert list(map(len, split_of(tmp_path, same).values())) == [4, 0, 0]


def test_no_copy_of_a_few_shot_row_is_held_out(tmp_path):
    few = [row | {"text": row["text"] + "?", "split": "train_10"} for row in ROWS[:16]]
    found = texts_of(split_of(tmp_path, [row | {"split": "train"} for row in ROWS] + few))
    assert set(found["train"]) >= {row["text"] for row in ROWS[:16]}


def test_the_spelling_of_labels_does_not_move_the_split(tmp_path):
    spelt = [row | {"label": row["label"].title()} if number % 3 == 0 else row for number, row in enumerate(ROWS)]
    assert texts_of(split_of(tmp_path, spelt)) == texts_of(split_of(tmp_path, ROWS))


def plain_ids(rows):
    """Number the rows as the split by written words and labels does, under whose ids predictions are stored."""
    ranked = sorted(rows, key=lambda row: hashlib.sha256(row["text"].encode()).digest())
    test, validation = [], []
    for label in {row["label"] for row in rows}:
        alike = [row for row in ranked if row["label"] == label]
        share = max(1, round(len(alike) / 10))
        test += alike[:share]
        validation += alike[share : 2 * share]
    splits = {
        "train": [row for row in rows if row not in test + validation],
        "validation": [row for row in ranked if row in validation],
        "test": [row for row in ranked if row in test],
    }
    return {f"{split}-{place}": row["text"] for split, part in splits.items() for place, row in enumerate(part)}


def ids_of(splits):
    return {row.id: row.text for rows in splits.values() for row in rows}


COPIED = ROWS + [row | {"text": row["text"] + "."} for row in ROWS[::3]]
SPELT = [row | {"label": row["label"].title()} if number % 3 == 0 else row for number, row in enumerate(ROWS)]


@pytest.mark.parametrize("rows", [COPIED, SPELT])
def test_a_row_keeps_its_id_in_its_split_and_one_that_moves_gets_an_unused_one(tmp_path, rows):
    plain, found = plain_ids(rows), ids_of(split_of(tmp_path, rows))
    assert found != plain and len(found) == len(rows)
    names = {text: name for name, text in plain.items()}
    for name, text in found.items():
        has_stayed = name.partition("-")[0] == names[text].partition("-")[0]
        assert name == names[text] if has_stayed else name not in plain


def test_only_copies_move(tmp_path):
    plain, found = plain_ids(COPIED), ids_of(split_of(tmp_path, COPIED))
    moved = {text.rstrip(".") for name, text in found.items() if name not in plain}
    assert moved and moved <= {row["text"] for row in ROWS[::3]}


@pytest.mark.parametrize(
    "marked",
    [
        lambda is_marked: {"is_test": is_marked},
        lambda is_marked: {"set": "holdout" if is_marked else "train"},
        lambda is_marked: {"label": "track|stop"} if is_marked else {},
    ],
)
def test_a_split_that_hangs_on_an_inference_has_ids_of_another_form(tmp_path, marked):
    rows = [row | marked(number % 5 == 0) for number, row in enumerate(ROWS)]
    assert ids_of(split_of(tmp_path, rows)) == {f"row-{place}": row["text"] for place, row in enumerate(rows)}


def test_an_inference_leaves_the_ids_of_named_splits_and_the_users_own(tmp_path):
    own = [row | {"id": f"t{number}", "is_test": number % 5 == 0} for number, row in enumerate(ROWS)]
    assert ids_of(split_of(tmp_path, own)) == {row["id"]: row["text"] for row in own}
    folder = tmp_path / "task"
    folder.mkdir()
    write_lines(folder / "train.jsonl", [row | {"split": "training set"} for row in ROWS[1:]])
    write_lines(folder / "test.jsonl", [ROWS[0] | {"is_test": True}])
    task = dialoglue.load_task(folder)
    assert [task.split(split)[0].id for split in SPLITS] == ["train-0", "validation-0", "test-0"]


def run_on_the_plain_split(cli, monkeypatch, *more):
    write_lines(Path("rows.jsonl"), COPIED)
    with monkeypatch.context() as patch:
        patch.setattr("dialoglue.data.automatic_split._with_copies_together", lambda splits, *_: splits)
        assert cli("run", "rows.jsonl", "--model", "tfidf", *more).code == 0
    (result,) = Path("runs").rglob("result.json")
    return result.parent


def test_a_run_on_a_split_that_has_moved_is_refused_with_a_remedy_that_works(cli, monkeypatch):
    run = run_on_the_plain_split(cli, monkeypatch)
    outcome = cli("score", "rows.jsonl", run)
    assert outcome.code == 2 and "If the split has changed" in outcome.err and "evaluate" in outcome.err
    assert cli("score", "rows.jsonl", run / "predictions.jsonl").code == 2
    assert cli("evaluate", run, "rows.jsonl").code == 0


def test_a_cross_validated_run_scores_as_long_as_the_rows_are_the_same(cli, monkeypatch):
    run = run_on_the_plain_split(cli, monkeypatch, "--folds", "2")
    stored = json.loads((run / "result.json").read_text())["metrics"]
    assert dialoglue.score("rows.jsonl", run, split="all")["metrics"] == pytest.approx(stored)
    write_lines(Path("rows.jsonl"), [COPIED[0], COPIED[1] | {"label": "stop"}, *COPIED[2:]])
    assert "other rows" in cli("score", "rows.jsonl", run, "--split", "all").err
