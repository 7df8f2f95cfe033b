"""No row of a user's file is lost or changed in silence."""

import pickle
import sqlite3
from contextlib import closing

import pytest

from dialoglue import InputError
from dialoglue.data.unlabelled import read_with_columns
from dialoglue.kinds import KINDS
from helpers.data_files import CONTAINERS, MORE, ORDERS, records, rows_of, save, written


def pairs_of(task, *splits):
    return sorted((row["text"], row["label"]) for row in rows_of(task, *splits))


def values_of(task):
    rows = rows_of(task)
    return sorted((span["slot"], row["text"][span["start"] : span["end"]]) for row in rows for span in row["spans"])


def card(folder, reader, train, validation, test):
    files = zip(("train", "validation", "test"), (train, validation, test), strict=True)
    splits = "".join(f'splits.{split}.files = ["{name}"]\n' for split, name in files)
    return written(folder / "card.toml", f'kind = "intent"\nreader = "{reader}"\n{splits}')


@pytest.mark.parametrize(
    "content",
    [
        'text,label\nhi,small talk\n"my parcel,track it\n\nbye,small talk\nit is 5",track it\nwhere,track it\n',
        'label;text\nsmall talk;hi\ntrack it;"my parcel\nsmall talk;bye\ntrack it;it is 5"\ntrack it;where\n',
        'text\tlabel\nhi\tsmall talk\n"my parcel\ttrack it\nbye\tsmall talk\nit is 5"\ttrack it\nwhere\ttrack it\n',
    ],
)
def test_stray_quotes_are_part_of_the_text(tmp_path, caplog, content):
    caplog.set_level("INFO")
    texts = [text for text, _ in pairs_of(written(tmp_path / "a.csv", content))]
    assert texts == ['"my parcel', "bye", "hi", 'it is 5"', "where"] and "quote" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        'text,label\nhi,a\n"one,b\ntwo,c\nthree",d\n',
        'text,label\nhi,a\n"one,a\ntwo, too,a\nthree",a\n',
        'text,label\nhi,a\n"one,a\n"two, too",a\n',
        'text,label\nhi,a\n"one,a\ntwo,a\n',
    ],
)
def test_quotes_that_leave_doubt_are_refused_where_they_open(tmp_path, content):
    with pytest.raises(InputError, match="line 3: a quote opens here"):
        rows_of(written(tmp_path / "a.csv", content))


def test_a_text_of_several_lines_stays_one(tmp_path, caplog):
    path = written(tmp_path / "a.csv", 'text, label\n"Hello, team\nsorry, it broke\nThanks", "a, b"\nhi, c\n')
    assert pairs_of(path) == [("Hello, team\nsorry, it broke\nThanks", "a, b"), ("hi", "c")] and not caplog.text


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("column", ["split", "partition", "Usage"])
def test_a_training_file_gives_up_the_rows_that_name_another_split(tmp_path, container, column):
    rows = records(ORDERS[:1], **{column: "train"}) + records(ORDERS[1:]) + records(MORE, **{column: "Test"})
    save(tmp_path / "data" / f"train.{container}", rows)
    assert (pairs_of(tmp_path / "data", "train"), pairs_of(tmp_path / "data", "test")) == (sorted(ORDERS), MORE)
    save(tmp_path / "data" / "test.csv", records(ORDERS))
    with pytest.raises(InputError, match="its `split` is 'Test', and that split is given separately"):
        rows_of(tmp_path / "data")


def test_held_out_files_win_over_the_split_that_their_rows_came_from(tmp_path, caplog):
    save(tmp_path / "train.csv", records(ORDERS, split="train"))
    save(tmp_path / "test.csv", records(MORE, split="train"))
    assert pairs_of(tmp_path, "test") == MORE and "taken as test" in caplog.text


def test_other_columns_are_not_taken_for_splits_or_verdicts(tmp_path):
    path = save(tmp_path / "a.csv", records(ORDERS, partition=3, service="train", answer="Tomorrow"))
    assert pairs_of(path, "train") == sorted(ORDERS)


@pytest.mark.parametrize("reader", ["csv", "jsonl"])
def test_a_card_heeds_the_rows_splits_and_verdicts(tmp_path, reader):
    name, rejected = f"all.{reader}", records([("oops", "track")], split="train", answer="reject")
    rows = records(ORDERS, split="train") + records(MORE[:1], split="dev") + records(MORE[1:], split="test")
    save(tmp_path / name, rows + rejected)
    task = card(tmp_path, reader, name, name, name)
    assert [pairs_of(task, split) for split in ("train", "validation", "test")] == [sorted(ORDERS), MORE[:1], MORE[1:]]
    other = save(tmp_path / f"other.{reader}", records(MORE)).name
    with pytest.raises(InputError, match="`split` is 'dev'"):
        rows_of(card(tmp_path, reader, name, other, other))


def shapes(pairs):
    texts, labels = map(list, zip(*pairs, strict=True))
    return [
        records(pairs),
        pairs,
        [["Intent", "Utterance"], *(pair[::-1] for pair in pairs)],
        {"text": texts, "label": labels},
        {"texts": texts, "labels": labels},
        {label: [text for text, own in pairs if own == label] for label in labels},
        {"text": dict(enumerate(texts)), "label": dict(enumerate(labels))},
        {"columns": ["text", "label"], "index": list(range(len(pairs))), "data": pairs},
        {f"row {number}": record for number, record in enumerate(records(pairs))},
        {"version": 2, "classes": ["track", "cancel"], "data": records(pairs)},
    ]


@pytest.mark.parametrize("shape", range(len(shapes(MORE))))
def test_each_split_of_a_json_file_has_a_shape_of_its_own(tmp_path, shape):
    path = written(tmp_path / "a.json", {"train": records(ORDERS), "test": shapes(MORE)[shape]})
    assert (pairs_of(path, "train"), pairs_of(path, "test")) == (sorted(ORDERS), MORE)
    assert pairs_of(written(path, {"test": shapes(MORE)[shape]}), "test") == MORE
    assert pairs_of(written(path, shapes(ORDERS)[shape])) == sorted(ORDERS)


def test_intents_may_be_called_like_splits_and_columns(tmp_path):
    path = written(tmp_path / "a.json", {"train": ["a ticket", "a seat"], "question": ["why"], "taxi": ["a cab"]})
    assert pairs_of(path) == [("a cab", "taxi"), ("a seat", "train"), ("a ticket", "train"), ("why", "question")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"text": ["a", "b", "c"], "label": ["x", "y"]}, "3 texts and 2 labels"),
        ({"test": {"utterance": ["a"], "intent": ["x", "y"]}}, "1 utterance and 2 intents"),
        ({"text": ["a", "b"], "label": ["x", "y"], "split": ["test"]}, "2 texts and 1 split"),
        ({"text": ["a", "b", "c", "d"], "gold": ["x", "y", "x", "y"]}, "no labels"),
        ({"train": ["a", "b"], "test": ["c"]}, "train, row 1: expected an object"),
        ({"train": records(ORDERS), "test": "test.json"}, "test: expected a list"),
        ({"train": records(ORDERS), "extra": records(MORE)}, "more than one list: train, extra"),
        ('{"track": ["a"],\n "track": ["b"]}', "'track' is twice"),
        ([*records(ORDERS), *records(MORE, split="test")], "row 1: this row has no split"),
        (records([("a", "#N/A")]), "#N/A is a spreadsheet's error value"),
        ([{"tokens": ["a", "b"], "ner_tags": [0, 1], "intent": "x"}], "the tags are numbers"),
    ],
)
def test_json_that_would_lose_something_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(written(tmp_path / "a.json", content))


def conllu(*words):
    return "".join(f"{number}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for number, form, misc in words)


@pytest.mark.parametrize(
    ("name", "content", "texts", "values"),
    [
        ("a.conll", "1 X B-n\n2 X I-n\n\nsize X O\n9 X B-n\n", ["1 2", "size 9"], ["1 2", "9"]),
        ("a.conll", "1 CD B-n\n", ["1"], ["1"]),
        ("a.conll", "1\tnine\tB-n\n\n2\tsize\tO\n3\t9\tB-n\n", ["nine", "size 9"], ["9", "nine"]),
        ("a.txt", "# text = bay O\n# about row O\n#note: O\n\nbay O\nO B-n\n", ["bay O"], ["O"]),
        ("a.conll", "# row O\n#\tSYM\tO\n#4\tX\tB-n\nnow\tX\tO\n", ["# #4 now"], ["#4"]),
        ("a.bio", "O\tsize\nB-n\t9\n", ["size 9"], ["9"]),
        ("a.conll", "4 I-n\n2 I-n\n7 B-n\nor O\n8 I-n\n", ["4 2 7 or 8"], ["4 2", "7", "8"]),
        ("a.jsonl", '{"tokens": ["size", "9"], "labels": ["O", "I-n"]}', ["size 9"], ["9"]),
        *(
            (
                name,
                "# text = it's 9 O\n"
                + conllu(("1-2", "it's", "_"), (1, "it", "_"), (2, "'s", "_"), ("2.1", "is", "_"))
                + conllu((3, "9", "NE=B-n|SpaceAfter=No")),
                ["it 's 9"],
                ["9"],
            )
            for name in ("a.conllu", "a.txt")
        ),
    ],
)
def test_conll_in_its_dialects(tmp_path, name, content, texts, values):
    path = written(tmp_path / name, content)
    assert sorted(row["text"] for row in rows_of(path)) == texts
    assert [value for _, value in values_of(path)] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (conllu((1, "hi", "_")), "CoNLL-U without slot tags"),
        ("size O\n#9 n\n", "the tag 'n' of word 2"),
        ("".join(f"{n} a O\n" for n in range(9)) + "a O\n", "line 10: this word has no number"),
    ],
)
def test_conll_that_would_lose_something_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(written(tmp_path / "a.conll", content))


@pytest.mark.parametrize("container", CONTAINERS)
def test_rejected_rows_are_left_out_of_data_and_kept_as_inputs(tmp_path, caplog, container):
    rows = records(ORDERS, answer="accept") + records(MORE[:1], answer="Reject") + [{"text": "hm", "answer": "ignore"}]
    path = save(tmp_path / f"a.{container}", rows)
    assert pairs_of(path) == sorted(ORDERS) and "left out 2 rows whose `answer`" in caplog.text
    assert len(read_with_columns(path, KINDS["intent"])[0]) == 5


@pytest.mark.parametrize("container", CONTAINERS)
def test_massive(tmp_path, container):
    given = [
        ("test", "post it by 9:30 today", "post it by [time : 9:30] [date : today]"),
        ("dev", "明天寄出", "[date : 明天] 寄出"),
        ("train", "post it", "post it"),
    ]
    rows = [{"partition": p, "scenario": "mail", "intent": "send", "utt": u, "annot_utt": a} for p, u, a in given]
    path = save(tmp_path / f"a.{container}", rows)
    assert [(row["text"], row["label"], row["domain"]) for row in rows_of(path)] == [
        (text, "send", "mail") for _, text, _ in reversed(given)
    ]
    assert values_of(path) == [("date", "today"), ("date", "明天"), ("time", "9:30")]


TEXT = "📦 für Zoë Müller, by noon"
VALUES = [("name", "Zoë Müller,"), ("time", "noon")]
COUNTINGS = {
    "characters": [(6, 17), (21, 25)],
    "UTF-16": [(7, 18), (22, 26)],
    "bytes": [(10, 23), (27, 31)],
    "inclusive": [(6, 16), (21, 24)],
    "from 1": [(7, 17), (22, 25)],
    "words": [(2, 4), (5, 6)],
}


def spanned(offsets, key="text"):
    spans = zip(VALUES, offsets, strict=True)
    return {"text": TEXT, "spans": [{"label": s, "start": a, "end": b, key: value} for (s, value), (a, b) in spans]}


@pytest.mark.parametrize("counting", COUNTINGS)
@pytest.mark.parametrize(("container", "key"), [("jsonl", "text"), ("parquet", "text"), ("json", "value")])
def test_a_spans_own_text_shows_how_its_offsets_count(tmp_path, counting, container, key):
    assert values_of(save(tmp_path / f"a.{container}", [spanned(COUNTINGS[counting], key)])) == VALUES


def test_spans_that_no_one_counting_explains_are_refused(tmp_path):
    path = save(tmp_path / "a.jsonl", [spanned(COUNTINGS["characters"]), spanned(COUNTINGS["UTF-16"])])
    with pytest.raises(InputError, match="line 2: the span 7-18 says that its text is 'Zoë Müller,', but"):
        rows_of(path)
    with pytest.raises(InputError, match="line 2: the span 7-18"):
        rows_of(card(tmp_path, "jsonl", *["a.jsonl"] * 3))


def test_a_canonical_value_moves_no_span(tmp_path, caplog):
    span = {"slot": "city", "start": 3, "end": 6, "value": "New York"}
    assert values_of(save(tmp_path / "a.jsonl", [{"text": "to NYC", "spans": [span]}])) == [("city", "NYC")]
    assert not caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [{"text": "to Oslo", "label": [[3, 7, "city"]]}, {"text": "hi", "label": []}],
        [{"text": "to Oslo", "entities": [{"entity": "city", "start": 3, "end": 7}]}, {"text": "hi", "entities": []}],
        [["to Oslo", {"entities": [[3, 7, "city"]]}], ["hi", {"entities": []}]],
    ],
)
def test_spans_in_other_forms(tmp_path, rows):
    path = written(tmp_path / "a.json", rows)
    assert values_of(path) == [("city", "Oslo")] and [row.get("label") for row in rows_of(path)] == [None, None]


def test_a_list_of_one_label_is_that_label(tmp_path):
    assert pairs_of(save(tmp_path / "a.jsonl", records((text, [label]) for text, label in ORDERS))) == sorted(ORDERS)


@pytest.mark.parametrize("container", CONTAINERS)
def test_class_numbers_give_way_to_label_text(tmp_path, caplog, container):
    rows = [{"text": text, "label": len(label), "label_text": label} for text, label in ORDERS]
    path = save(tmp_path / f"a.{container}", [*rows, {"text": "hm", "label": -1, "label_text": "unlabeled"}])
    assert pairs_of(path) == sorted(ORDERS) and "left out 1 row with -1" in caplog.text


def test_minus_one_is_a_label_unless_a_split_has_no_other(tmp_path, caplog):
    save(tmp_path / "train.csv", records([("bad", -1), ("good", 1)]))
    save(tmp_path / "test.csv", records([("fine", -1), ("awful", -1)]))
    assert pairs_of(tmp_path) == [("bad", "-1"), ("good", "1")] and "left out the test rows" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "named"),
    [("xls", "old Excel"), ("ods", "OpenDocument"), ("numbers", "Numbers"), ("docx", "Word"), ("spacy", "spaCy"),
     ("pkl", "pickle"), ("arrow", "Arrow"), ("db", "SQLite"), ("tar.gz", "archive"), ("xml", "XML")],
)  # fmt: skip
def test_a_format_that_we_do_not_read_is_refused_by_name(tmp_path, suffix, named):
    path = written(tmp_path / f"test.{suffix}", "text")
    save(tmp_path / "train.csv", records(ORDERS))
    for reading in (
        lambda: rows_of(path),
        lambda: rows_of(tmp_path),
        lambda: read_with_columns(path, KINDS["intent"])[0],
    ):
        with pytest.raises(InputError, match=f"test.{suffix} cannot be read as it is: it is .*{named}"):
            reading()


def test_so_is_one_under_another_name(tmp_path):
    (tmp_path / "pickle.csv").write_bytes(pickle.dumps(ORDERS, protocol=4))
    with closing(sqlite3.connect(tmp_path / "SQLite.csv")) as database:
        database.execute("create table rows (text)")
    save(tmp_path / "a.xlsx", records(ORDERS)).rename(tmp_path / "workbook.csv")
    for name in ("pickle", "SQLite", "workbook"):
        for task in (tmp_path / f"{name}.csv", card(tmp_path, "csv", *[f"{name}.csv"] * 3)):
            with pytest.raises(InputError, match=f"it is .*{name}"):
                rows_of(task)


@pytest.mark.parametrize(
    ("names", "are_shards"),
    [
        ("test-00000-of-00002-0a1b2c3d4e5f6a7b test-00001-of-00002-ffee00112233aabb", True),
        ("test_1 test_2", True),
        ("test_gold test_predictions", False),
        ("test_v1 test_v2", False),
        ("test_2023 test_2024", False),
    ],
)
def test_only_shards_are_joined(tmp_path, names, are_shards):
    for name, pairs in zip(names.split(), (ORDERS, MORE), strict=True):
        save(tmp_path / f"{name}.parquet", records(pairs))
    if are_shards:
        assert pairs_of(tmp_path, "test") == sorted(ORDERS + MORE)
    else:
        with pytest.raises(InputError, match="not clear which of these files to read"):
            pairs_of(tmp_path, "test")


@pytest.mark.parametrize(("keys", "is_warned"), [("abc", True), ("012", False)])
def test_ids_as_the_keys_of_json_are_not_lost_in_silence(tmp_path, caplog, keys, is_warned):
    by_row = dict(zip(keys, records(ORDERS), strict=True))
    by_column = {name: {key: row[name] for key, row in by_row.items()} for name in ("text", "label")}
    for name, content in (("rows.json", by_row), ("columns.json", by_column)):
        caplog.clear()
        assert pairs_of(written(tmp_path / name, content), "train") == sorted(ORDERS)
        assert ("are not used as ids" in caplog.text) == is_warned
