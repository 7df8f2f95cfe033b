"""The readers that a card can name."""

import zipfile

import pytest

import dialoglue
from dialoglue import InputError


@pytest.fixture
def rows(tmp_path):
    def read(kind, reader, content, name="rows.txt", extra=""):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode())
        splits = "".join(f'{split}.files = ["{name}"]\n' for split in ("train", "validation", "test"))
        (tmp_path / "card.toml").write_text(f'kind = "{kind}"\nreader = "{reader}"\n{extra}\n[splits]\n{splits}')
        return [{key: row[key] for key in row if key != "id"} for row in dialoglue.export(tmp_path / "card.toml")]

    return read


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"one, two\nthree",007\nfour,NA\n',
        '\ufeff Text ,LABEL\r\n\r\n"one, two\r\nthree",007\r\n,\r\nfour, NA',
        'text;label\n"one, two\nthree";007\nfour;NA\n',
        'My tickets\n\nlabel\ttext\t\n007\t"one, two\nthree"\t\nNA\tfour\t\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(rows, content):
    assert rows("intent", "csv", content) == [
        {"text": "one, two\nthree", "label": "007"},
        {"text": "four", "label": "NA"},
    ]


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        ("csv", "body,intent\na,b", "no header has a column for the text .* The first row is 'body', 'intent'"),
        ("csv", "text,label\na,b\nc,d,e", "line 3: 3 cells under a header of 2"),
        ("csv", "text,label\na,", "line 2: the label is empty"),
        ("csv", 'text,label\n"a,b\nc,d', "Check the quotes"),
        ("csv", "text,label\n", "has no rows"),
        ("jsonl", '{"id": 1, "text": "a", "label": "b"}\n' * 2, "line 2: the id '1' is repeated"),
        ("jsonl", '{"text": "\\ud83d", "label": "b"}', "line 1: the field 'text' is not valid Unicode"),
        ("cvs", "", "Did you mean 'csv'"),
    ],
)
def test_bad_rows_are_named(rows, reader, content, message):
    with pytest.raises(InputError, match=message):
        rows("intent", reader, content)


def test_polyai_leaves_out_zeros_and_empty_fields(rows):
    content = """[{"userInput": {"text": "Ada here"}, "context": {"requestedSlots": ["name"]},
                   "labels": [{"slot": "name", "valueSpan": {"endIndex": 3}}]}, {"userInput": {"text": "ok"}}]"""
    assert rows("slots", "polyai", content) == [
        {"text": "Ada here", "requested": ["name"], "spans": [{"slot": "name", "start": 0, "end": 3}]},
        {"text": "ok", "requested": [], "spans": []},
    ]


def test_tagged_words_keep_their_spacing(rows):
    (row,) = rows("slots", "tagged", "play  cool jazz\tO B-genre I-genre\n")
    assert (row["text"], row["spans"]) == ("play  cool jazz", [{"slot": "genre", "start": 6, "end": 15}])
    with pytest.raises(InputError, match="line 1: expected the words"):
        rows("slots", "tagged", "play jazz\tO\n")


def test_both_forms_of_top_give_the_same_tree(rows, tmp_path):
    tree = '[IN:GO " to [SL:TO [IN:GET_HOME [SL:WHO my ] flat ] ] [SL:AT_TIME 2 : 30 ] ]'
    flat = (
        '":O to:O my:B-SL_TO_IN_GET_HOME_SL_WHO flat:I-SL_TO_IN_GET_HOME 2:B-SL_AT_TIME ::I-SL_AT_TIME 30:I-SL_AT_TIME'
        " <=> IN_GO"
    )
    with zipfile.ZipFile(tmp_path / "top.zip", "w") as archive:
        archive.writestr("train.txt", flat)
    expected = [{"text": '" to my flat 2 : 30', "parse": tree}]
    assert rows("parse", "top", f'"to my flat 2:30\t" to my flat 2 : 30\t{tree}\n') == expected
    assert rows("parse", "top-flat", None, "top.zip#train.txt") == expected


def test_stray_quotes_do_not_swallow_rows_in_silence(rows):
    content = 'text\tlabel\n"hello\ta\nsecond\tb\nmy screen is 15"\tc\n'
    assert [row["text"] for row in rows("intent", "csv", content)] == ['"hello', "second", 'my screen is 15"']
    with pytest.raises(InputError, match="line 2: a quote opens here that joins 3 lines"):
        rows("intent", "csv", content.replace("\t", ","))


@pytest.mark.parametrize(
    ("kind", "extra", "message"),
    [
        (
            "intent",
            'rule = { name = "hold-out" }',
            "the rule already gives the validation rows. Remove splits.validation",
        ),
        ("intent", 'rule.name = "dialoglue-intents"', "draws 10 rows from a group that has only 1"),
        ("intent", 'reader = "clinc"', "the option 'lists' is missing"),
        ("intent", 'out_of_scope = "oso"', "no training, validation or test row has the out_of_scope label"),
        ("intent", 'official.metric = "official_f1"', "does not apply to intent tasks"),
        ("state", 'out_of_scope = "a"', "only to intent and slots tasks"),
        ("intent", 'licnce = "MIT"', "Did you mean 'licence'"),
    ],
)
def test_a_card_that_cannot_work_is_refused(make_card, kind, extra, message):
    with pytest.raises(InputError, match=message):
        dialoglue.fit(make_card(kind, [{"text": "x", "label": "a", "spans": []}], extra=extra), "majority")
