"""Which rows the automatic split keeps together, and when it moves."""

import hashlib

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
