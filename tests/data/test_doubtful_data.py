"""Files that could be read in two ways, and column names that would go unheeded."""

import json

import pytest
from openpyxl import Workbook

import dialoglue
from dialoglue import InputError
from helpers.data_files import CONTAINERS, MORE, ORDERS, records, rows_of, save, written

RASA = "nlu:\n- intent: track\n  examples: |\n    - where is it\n"
TREE = "[IN:TRACK track it ]"


def spans_of(task):
    return [
        (row["text"], [(s["slot"], row["text"][s["start"] : s["end"]]) for s in row["spans"]]) for row in rows_of(task)
    ]


def marked(column, values):
    return [row | {column: value} for row, value in zip(records(ORDERS + MORE), values, strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll", "send O\ntoday B-day\n"),
        ("a.txt", "send O\ntoday B-day\n"),
        ("a.txt", "send today\tO B-day\n"),
        ("a.tsv", f"track it\ttrack it\t{TREE}\n"),
        ("a.yml", RASA),
        ("a.md", "## intent:track\n- where is it\n"),
        ("a.json", {"rasa_nlu_data": {"common_examples": [{"text": "where is it", "intent": "track"}]}}),
        ("a.json", [{"userInput": {"text": "today"}, "labels": []}]),
        ("a.json", {"track": ["where is it"], "cancel": ["stop it"]}),
    ],
)
@pytest.mark.parametrize("flag", ["--text-column", "--label-column"])
def test_a_format_without_columns_takes_no_names(cli, tmp_path, name, content, flag):
    path = written(tmp_path / name, content)
    assert rows_of(path)
    outcome = cli("check", path, flag, "body")
    assert outcome.code == 2 and f"has no columns to name. Leave out {flag}" in outcome.err


def test_in_a_folder_one_file_with_the_named_column_is_enough(tmp_path):
    folder = tmp_path / "orders"
    (folder / "train").mkdir(parents=True)
    written(folder / "train" / "seq.in", "where is it\n")
    written(folder / "train" / "label", "track\n")
    with pytest.raises(InputError, match="has no columns to name"):
        dialoglue.load_task(folder, text_column="body")
    written(folder / "test.csv", "body,label\nis it near,track\n")
    task = dialoglue.load_task(folder, text_column="body")
    assert [row["text"] for row in rows_of(task)] == ["where is it", "is it near"]
    with pytest.raises(InputError, match="is loaded already"):
        dialoglue.load_task(task, text_column="body")
    with pytest.raises(InputError, match="both name 'body'"):
        dialoglue.load_task(folder, text_column="body", label_column="Body")


def with_options(path, options, kind=None):
    lines = [f'data = "{path.name}"', f"options = {{ {options} }}", *([f'kind = "{kind}"'] if kind else [])]
    return written(path.with_name("card.toml"), "\n".join(lines))


def texts_of(task, split):
    return sorted(row["text"] for row in rows_of(task, split))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("is_test", [0, 0, 1, 0, 0]),
        ("IsTest", [False, False, True, False, False]),
        ("Test set?", [None, None, "x", None, None]),
        ("in_training", ["yes", "yes", "no", "yes", "yes"]),
        ("holdout", ["N", "N", "Y", "N", "N"]),
        ("usage", ["Train set", "Train set", "Hold-out", "Train set", "Train set"]),
    ],
)
def test_a_column_that_marks_test_rows_is_the_split(tmp_path, container, column, values):
    path = save(tmp_path / f"a.{container}", marked(column, values))
    assert texts_of(path, "test") == ["is it on its way"] and len(rows_of(path)) == 5


@pytest.mark.parametrize("reader", ["csv", "jsonl"])
def test_flags_mark_each_split_of_a_cards_file(tmp_path, reader):
    rows = [row | {"is_test": n == 2, "is_dev": n == 4} for n, row in enumerate(records(ORDERS + MORE))]
    name = save(tmp_path / f"a.{reader}", rows).name
    splits = "".join(f'splits.{split}.files = ["{name}"]\n' for split in ("train", "validation", "test"))
    card = written(tmp_path / "card.toml", f'kind = "intent"\nreader = "{reader}"\n{splits}')
    for task in (tmp_path / name, card):
        assert (texts_of(task, "test"), texts_of(task, "validation")) == (["is it on its way"], ["when will it come"])
        assert len(texts_of(task, "train")) == 3


@pytest.mark.parametrize("prodigy", [{}, {"answer": "accept", "_view_id": "classification"}])
def test_a_flag_may_be_on_the_test_rows_alone(tmp_path, prodigy):
    path = save(tmp_path / "a.jsonl", records(ORDERS, **prodigy) + records(MORE, is_test=True, **prodigy))
    assert texts_of(path, "test") == sorted(text for text, _ in MORE)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"split": "train", "is_test": 1}, "its split is 'train', but 'is_test' marks it as held out"),
        ({"is_val": 1, "is_test": 1}, "must put this row in one split"),
    ],
)
def test_marks_that_disagree_are_refused(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        rows_of(save(tmp_path / "a.csv", records(ORDERS, **fields)))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("usage", ["", "", "Test", "", ""], "'usage' seems to mark held-out rows"),
        ("is_test", ["0", "maybe", "1", "0", "0"], "'is_test' seems to mark held-out rows"),
        ("is_test", ["non", "non", "oui", "non", "non"], "'is_test' seems to mark held-out rows"),
        ("train", [0, 0, 1, 0, 0], "does the column 'train' say which split"),
        ("Status", ["ok", "rejected", "ok", "ok", "discarded"], "'status' seems to reject 2 rows"),
        ("accepted", [True, False, True, True, True], "'accepted' seems to reject 1 row"),
    ],
)
def test_a_column_that_may_mark_rows_is_refused_until_a_card_says(tmp_path, container, column, values, message):
    path = save(tmp_path / f"a.{container}", marked(column, values))
    with pytest.raises(InputError, match=message):
        rows_of(path)
    assert len(rows_of(with_options(path, f'unused = ["{column}"]'))) == 5


@pytest.mark.parametrize(
    ("column", "values", "warning"),
    [
        ("Status", ["open", "rejected", "open", "open", "closed"], "'status' may mark rejected rows, but all"),
        ("course", ["exam", "test", "lab", "lab", "exam"], "'course' is not taken to mark held-out rows"),
        ("channel", ["mail", "chat", "mail", "chat", "mail"], None),
        ("is_test", [0] * 5, None),
        ("accepted", [True] * 5, None),
    ],
)
def test_an_ordinary_column_marks_no_rows(tmp_path, caplog, column, values, warning):
    found = rows_of(save(tmp_path / "a.csv", marked(column, values)))
    assert found == rows_of(save(tmp_path / "b.csv", records(ORDERS + MORE)))
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [warning in message for message in warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("answer", ["accept", "reject", "accept", "maybe", "accept"], "`answer` accepts and rejects.*'maybe'"),
        ("set", ["train", "test", "train", "spare", "train"], "line 5: the split is 'spare'"),
    ],
)
def test_one_odd_value_does_not_hide_what_a_column_is(tmp_path, column, values, message):
    with pytest.raises(InputError, match=message):
        rows_of(save(tmp_path / "a.csv", marked(column, values)))


@pytest.mark.parametrize("key", ["intent", "y", "department"])
def test_json_columns_under_other_names_are_no_labels(tmp_path, key):
    texts, labels = map(list, zip(*ORDERS + MORE, strict=True))
    path = written(tmp_path / "a.json", {"phrase": texts, key: labels})
    with pytest.raises(InputError, match=f"is '{key}' a column of labels"):
        rows_of(path)
    named = dialoglue.load_task(path, text_column="phrase", label_column=key)
    assert sorted((row["text"], row["label"]) for row in rows_of(named)) == sorted(ORDERS + MORE)
    path = written(tmp_path / "b.json", {"classes": texts[:3], "y": texts[3:]})
    assert {row["label"] for row in rows_of(path)} == {"classes", "y"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "hi", "label": "a", "label": "b"}', "line 1: the key 'label' is twice"),
        ("a.jsonl", {"tokens": ["to", "New York", ""], "tags": ["O", "B-city", "O"]}, "'New York' is not one word"),
        ("a.conll", "1 send O\n2 it O\n3 now O\n1 stop O\n2 it O\n", "line 4: the number .* a new text starts"),
        ("a.conll", "7 send O\n7 it O\n7 now O\n8 stop O\n8 it O\n", "line 4: the number .* a new text starts"),
        ("a.conll", "to O\nNew York B-city\n", "line 2: 3 columns, where other lines have 2"),
        ("a.txt", "send it now;O O B-day\nsend today;O B-day\n", "line 1: 5 columns"),
        ("a.csv", "```csv\ntext,label\nhi,a\n```\n", "a code fence"),
        ("a.csv", "text;label\nwo ist es;#NV\n", "#NV is a spreadsheet's error value"),
        ("a.txt", "__label__track where is it\n", "fastText"),
        ("a.csv", "<html><table></table></html>", "an HTML page"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n", "WebAnno"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(written(tmp_path / name, content))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.conll", "10 B-NP B-size\n42 I-NP I-size\n", ("10 42", [("size", "10 42")])),
        ("a.conll", "42 NN B-size\n", ("42", [("size", "42")])),
        ("a.conll", "1 large B-size\n", ("large", [("size", "large")])),
        ("a.conll", "# this is O\nsend VB X O\ntoday NN X B-day\n", ("send today", [("day", "today")])),
        ("a.conll", "order O\n#a=1 B-code\n", ("order #a=1", [("code", "#a=1")])),
        ("a.csv", "text,labels\nsend today,O B-day\n", ("send today", [("day", "today")])),
        ("a.csv", "text,labels\nsend today,\"['O', 'B-day']\"\n", ("send today", [("day", "today")])),
        ("a.csv", "annot_utt,intent\nsend [day : today],send\n", ("send today", [("day", "today")])),
    ],
)
def test_words_and_their_spans(tmp_path, name, content, expected):
    assert spans_of(written(tmp_path / name, content)) == [expected]


KNOWN = "text,label\n" + "".join(f"order {number},track\n" for number in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message", "fault", "rows"),
    [
        ("a.csv", 'text,label\n"my box,a\nwell, is it here,b\nit is 12",c\nstop,d\n', "line 2: a quote", "quotes", 2),
        ("a.csv", KNOWN + '"hello, my box,track\nit is 12",stop\n', "line 11: a quote opens here", "quotes", 10),
        ("a.csv", KNOWN + "is it near,=B2\n", "the label '=B2' is a spreadsheet's formula", "formulas", 10),
        ("a.csv", KNOWN + "#NAME?,track\n", "the text #NAME. is a spreadsheet's error", "formulas", 10),
        ("a.csv", "text,label\n=TRIM(C2),a\n=TRIM(C3),b\n", "line 2: the text .* formula", "formulas", 2),
        ("a.csv", KNOWN + "hm,-1\n", "line 11: -1 often stands for no label", "minus_one", 10),
        ("a.jsonl", {"text": "📦 to Oslo now", "label": [[6, 10, "city"]]}, "counted UTF-16", "offsets", 1),
        (
            "a.jsonl",
            {"text": "send it today", "spans": [{"slot": "day", "start": 0, "end": 4, "value": "today"}]},
            "covers 'send', but its value 'today' stands elsewhere",
            "offsets",
            1,
        ),
    ],
)
def test_a_seeming_fault_is_refused_until_a_card_keeps_it(tmp_path, name, content, message, fault, rows):
    path = written(tmp_path / name, content)
    with pytest.raises(InputError, match=rf'{message}.*keep = \["{fault}"\]'):
        rows_of(path)
    assert len(rows_of(with_options(path, f'keep = ["{fault}"]'))) == rows


@pytest.mark.parametrize(
    "line",
    ['"Hello,team\nit costs 1,000\nthanks,Ann",track', '"it broke, sadly,\nwhy",track', "=SUM(A1:A3),track"],
)
def test_what_people_write_is_no_fault(tmp_path, caplog, line):
    assert len(rows_of(written(tmp_path / "a.csv", KNOWN + line))) == 10 and not caplog.text


COUNTINGS = {
    "inclusive": lambda before, value: (len(before), len(before + value) - 1),
    "from 1": lambda before, value: (len(before) + 1, len(before + value)),
    "UTF-16": lambda before, value: [len(part.encode("utf-16-le")) // 2 for part in (before, before + value)],
    "bytes": lambda before, value: [len(part.encode()) for part in (before, before + value)],
    "words": lambda before, value: [len(part.split()) for part in (before, before + value)],
}


def parcels(counting):
    given = [
        ("📦 für Zoë today", "Zoë"),
        ("📦 to Oslo now", "Oslo"),
        ("📦📦 über New York", "New York"),
        ("é 📦 a", "é"),
    ]
    rows = [{"text": text, "label": [[*counting(text.partition(value)[0], value), "to"]]} for text, value in given]
    return rows, sorted((text, [("to", value)]) for text, value in given)


@pytest.mark.parametrize("counting", COUNTINGS)
def test_the_edges_of_words_show_how_offsets_count(tmp_path, counting):
    rows, expected = parcels(COUNTINGS[counting])
    assert sorted(spans_of(save(tmp_path / "a.jsonl", rows))) == expected


def test_a_few_spans_inside_words_are_kept_and_two_ways_of_counting_are_refused(tmp_path):
    right, expected = parcels(lambda before, value: (len(before), len(before + value)))
    inside = {"text": "two boxs", "label": [[4, 7, "to"]]}
    assert sorted(spans_of(save(tmp_path / "a.jsonl", [*right, inside]))) == sorted(
        [*expected, ("two boxs", [("to", "box")])]
    )
    with pytest.raises(InputError, match="miss the edges of words"):
        rows_of(save(tmp_path / "b.jsonl", right + parcels(COUNTINGS["inclusive"])[0][:3]))


def labelled(path, *labels):
    return save(path, [{"text": f"order {number}", "label": label} for number, label in enumerate(labels)])


@pytest.mark.parametrize("joined", ["pay|stop", "pay; stop", "pay | Stop"])
def test_labels_that_are_plainly_joined_are_several(tmp_path, joined):
    path = labelled(tmp_path / "a.jsonl", "pay", "stop", joined)
    assert sorted(row["labels"] for row in rows_of(path)) == [["pay"], ["pay", "stop"], ["stop"]]


@pytest.mark.parametrize(
    ("mark", "joined"),
    [(",", ["pay, stop"]), ("+", ["pay+stop"]), ("|", ["pay|late"]), ("/", ["pay/stop", "stop/pay"])],
)
def test_labels_that_may_be_joined_are_refused_until_a_card_says(tmp_path, mark, joined):
    path = labelled(tmp_path / "a.jsonl", "pay", "stop", *joined)
    with pytest.raises(InputError, match=r"line \d: is .* one label or several"):
        rows_of(path)
    assert max(len(row["labels"]) for row in rows_of(with_options(path, f'label_separator = "{mark}"'))) == 2
    assert {row["label"] for row in rows_of(with_options(path, "", "intent"))} == {"pay", "stop", *joined}


def test_empty_lists_beside_single_labels_need_a_card(tmp_path):
    path = labelled(tmp_path / "a.jsonl", ["pay"], ["stop"], [])
    with pytest.raises(InputError, match="no row has two labels, and the labels of 1 row are empty"):
        rows_of(path)
    assert sorted(row["labels"] for row in rows_of(with_options(path, "", "multilabel"))) == [[], ["pay"], ["stop"]]


def test_a_label_may_hold_a_separator(tmp_path, caplog):
    labels = ["C", "C++", "pay", "pay, late", "card", "pay card", "faq/hours", "pay#card", "-2", "-1"]
    assert {row["label"] for row in rows_of(labelled(tmp_path / "a.jsonl", *labels))} == set(labels)
    assert not caplog.text


def test_a_splits_rows_under_an_unknown_ending_are_refused_and_a_script_is_not(tmp_path):
    save(tmp_path / "train.csv", records(ORDERS))
    written(tmp_path / "test.py", "import csv\nprint(text, label)\n")
    assert len(rows_of(tmp_path)) == 3
    written(tmp_path / "test.dat", "text,label\nis it near,track\n")
    with pytest.raises(InputError, match=r"test\.dat holds rows"):
        rows_of(tmp_path)


def test_keys_that_only_later_rows_have_are_named(cli, tmp_path):
    lines = [*records(ORDERS), {"text": "today", "label": "send", "shop": "Bern"}]
    assert "not using 'shop'" in cli("check", written(tmp_path / "a.jsonl", "\n".join(map(json.dumps, lines)))).err


def test_a_json_list_may_be_called_json_lines(tmp_path):
    assert len(rows_of(written(tmp_path / "a.jsonl", json.dumps(records(ORDERS), indent=1)))) == 3


def test_the_rule_of_a_markdown_table_is_no_row(tmp_path):
    path = written(tmp_path / "a.txt", "| text | label |\n| :--- | --- |\n| where is it | track |\n")
    assert [(row["text"], row["label"]) for row in rows_of(path)] == [("where is it", "track")]


def test_a_splits_sheet_needs_its_header(tmp_path):
    book = Workbook()
    for line in [("text", "label"), *ORDERS]:
        book.active.append(line)
    book.create_sheet("Test").append(MORE[0])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="sheet Test: no header"):
        rows_of(tmp_path / "a.xlsx")
