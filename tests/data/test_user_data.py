"""Users' data in each format gives the rows that it should."""

import gzip
import json
import zipfile
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoglue
from dialoglue import InputError
from dialoglue.support import limits
from helpers.toy_tasks import dialogue, slot_row, write_lines

TICKETS = [
    (f'{word}, "ticket"\n{n}', label)
    for word, label in (("pay", "007"), ("ride", "NA"), ("fix", "null"))
    for n in range(10)
]
FLIGHT = slot_row("fly to New York today", ("city", "New York"), ("date", "today"))


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def splits(path, **columns):
    task = dialoglue.load_task(path, **columns)
    return {split: dialoglue.export(task, split) for split in ("train", "validation", "test")}


def all_rows(path):
    kept = ("text", "label", "spans", "parse")
    return [{key: row[key] for key in kept if key in row} for rows in splits(path).values() for row in rows]


@pytest.fixture
def tickets(tmp_path):
    path = tmp_path / "tickets.csv"
    path.write_text("text,label\n" + "".join(f"{quoted(text)},{label}\n" for text, label in TICKETS))
    return path


def test_a_csv_runs_with_no_configuration_and_says_what_it_assumed(cli, tickets):
    outcome = cli("run", tickets, "--model", "tfidf", "--json")
    (result,) = outcome.json["runs"]
    assert (result["task"], result["rows"], result["metrics"]["accuracy"]) == ("tickets", 3, 100)
    assert all(said in outcome.err for said in ("kind intent", "24 train, 3 validation, 3 test", "no problems"))
    assert cli("list", tickets, "--json").json["labels"] == ["007", "NA", "null"]


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("excel.csv", "\ufeffMy tickets;\r\n;\r\n Utterance ;INTENT\r\n", "{text};{label}\r\n;\r\n"),
        ("tabs.tsv", "Category\tAgent\tQuery\n", "{label}\tkim\t{text}\n"),
        ("tabs.txt", "Query\n\nQuery\tIntent\n", "{text}\t{label}\n"),
    ],
)
def test_a_table_gives_the_same_splits_however_it_was_saved(tickets, tmp_path, name, top, line):
    rows = [line.format(text=quoted(text), label=label) for text, label in reversed(TICKETS)]
    (tmp_path / name).write_bytes((top + "".join(rows)).encode())
    ours, clean = splits(tmp_path / name), splits(tickets)
    assert ours["test"] == clean["test"] and ours["validation"] == clean["validation"]
    assert sorted(row["text"] for row in ours["train"]) == sorted(row["text"] for row in clean["train"])


def test_excel_gives_what_the_sheet_shows(tickets, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["Tickets"], [], ["Text", "Intent"], *TICKETS):
        sheet.append(row)
    for cell in sheet["B"][3:13]:
        cell.value, cell.number_format = 7, "000"
    book.save(tmp_path / "tickets.xlsx")
    assert splits(tmp_path / "tickets.xlsx") == splits(tickets)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "tickets.xlsx")
    with pytest.raises(InputError, match="more than one sheet"):
        splits(tmp_path / "tickets.xlsx")


def test_json_parquet_and_datasets_give_the_same(tickets, tmp_path, monkeypatch):
    import datasets

    records = [{"utterance": text, "intent": label, "state": "open", "tags": ["urgent"]} for text, label in TICKETS]
    (tmp_path / "list.json").write_text(json.dumps(records))
    (tmp_path / "by-label.json").write_text(json.dumps({l2: [t for t, l1 in TICKETS if l1 == l2] for _, l2 in TICKETS}))
    (tmp_path / "lines.jsonl.gz").write_bytes(gzip.compress(write_lines(tmp_path / "lines.json", records).read_bytes()))
    dataset = datasets.Dataset.from_list(records).class_encode_column("intent")
    dataset.to_parquet(tmp_path / "table.parquet")
    datasets.DatasetDict(train=dataset).save_to_disk(tmp_path / "saved")
    (tmp_path / "columns.json").write_text(json.dumps(datasets.Dataset.from_list(records).to_dict()))
    for name in (
        "list.json",
        "columns.json",
        "by-label.json",
        "lines.json",
        "lines.jsonl.gz",
        "table.parquet",
        "saved",
    ):
        assert splits(tmp_path / name) == splits(tickets), name
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: {("someone/tickets", "en"): dataset}[name])
    assert splits("someone/tickets:en") == splits(tickets)
    with pytest.raises(InputError, match="not a local file or folder, and cannot be downloaded from the Hub"):
        splits("someone/else")


@pytest.mark.parametrize("task", ["demo-slots", "demo-state"])
def test_a_saved_dataset_of_ours_is_the_task_again(tmp_path, task):
    dialoglue.to_datasets(task).save_to_disk(tmp_path / "saved")
    assert splits(tmp_path / "saved") == splits(task)


@pytest.mark.parametrize(
    ("name", "content", "label"),
    [
        ("iob2.conll", "-DOCSTART- O\n\nfly O\nto O\nNew B-city\nYork I-city\ntoday B-date\n", None),
        ("iobes.txt", "fly V O\nto P O\nNew N B-city\nYork N E-city\ntoday N S-date", None),
        ("bilou.tsv", "# intent = go\n1\tfly\tO\n2\tto\tO\n3\tNew\tB-city\n4\tYork\tL-city\n5\ttoday\tU-date", "go"),
        ("inline.txt", "fly to New York today\tO O B-city I-city B-date\n", None),
        ("joint.csv", "text,intent\nfly to [New York](city) [today](date),go", "go"),
        ("bare.csv", "text\nfly to [New York](city) [today](date)", None),
        (
            "nlu.yml",
            'nlu:\n- intent: 007\n  examples: |\n    - fly to [New York]{"entity": "city"} [today](date)\n- synonym: x',
            "007",
        ),
        ("listed.yaml", "nlu:\n- intent: no\n  examples:\n  - text: fly to [New York](city) [today](date)\n", "no"),
        (
            "words.jsonl",
            json.dumps({"tokens": FLIGHT["text"].split(), "tags": ["O", "O", "B-city", "I-city", "B-date"]}),
            None,
        ),
        (
            "polyai.json",
            json.dumps(
                [
                    {
                        "userInput": {"text": FLIGHT["text"]},
                        "labels": [
                            {"slot": s["slot"], "valueSpan": {"startIndex": s["start"], "endIndex": s["end"]}}
                            for s in FLIGHT["spans"]
                        ],
                    }
                ]
            ),
            None,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-6:] else "",
)
def test_slots_in_each_format(tmp_path, name, content, label):
    (tmp_path / name).write_text(content)
    assert all_rows(tmp_path / name) == [FLIGHT | ({"label": label} if label else {})]


def test_the_seq_in_layout(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / split).mkdir()
        for name, line in (("seq.in", FLIGHT["text"]), ("seq.out", "O O B-city I-city B-date "), ("label", "go")):
            (tmp_path / split / name).write_text(f"{line}\n")
    (tmp_path / "card.toml").write_text('data = "."\npublished = true')
    assert all_rows(tmp_path / "card.toml") == [FLIGHT | {"label": "go"}] * 3
    (tmp_path / "test" / "label").write_text("go\ngo\n")
    with pytest.raises(InputError, match=r"seq\.in, line 2: this line is empty"):
        all_rows(tmp_path)


def test_real_snips_in_that_layout(unpacked_glue):
    task = dialoglue.load_task(unpacked_glue / "formats" / "jointbert-snips")
    assert [len(task.split(split)) for split in ("train", "validation", "test")] == [13084, 700, 700]
    assert (len(task.schema.labels), len(task.schema.slots)) == (7, 39)


def test_a_folder_from_dialoglues_download_script(cli, tmp_path):
    name = {"slot": "name", "valueSpan": {"endIndex": 2}}
    contents = {
        ("banking", "csv"): "text,category\nhello,greet\n",
        ("restaurant8k", "json"): json.dumps([{"userInput": {"text": "Al, hello"}, "labels": [name]}]),
        ("top", "txt"): "at:O noon:B-SL_TIME <=> IN_GO\n",
    }
    for (task, suffix), content in contents.items():
        (tmp_path / "data" / task).mkdir(parents=True)
        for stem in ("train", "eval" if task == "top" else "val", "test", "train_10", "train_0"):
            (tmp_path / "data" / task / f"{stem}.{suffix}").write_text(content.replace("hello", stem))
    (tmp_path / "data" / "top" / "test.tsv").write_text("at two\tat two\t[IN:GO at [SL:TIME two ] ]\n")
    outcome = cli("run", "data", "--model", "majority", "--setting", "few", "--json")
    assert [(run["task"], run["main_metric"], run["registered"]) for run in outcome.json["runs"]] == [
        ("banking", "accuracy", False),
        ("restaurant8k", "f1", False),
        ("top", "exact_match", False),
    ]
    assert "not using train_0.csv" in outcome.err and cli("export", "data/top").records[0]["text"] == "at two"


def test_columns_can_be_named_by_flags_or_in_a_card(cli, tickets, tmp_path):
    (tmp_path / "odd.csv").write_text(tickets.read_text().replace("text,label", "Body,Queue"))
    (tmp_path / "support.toml").write_text('data = "odd.csv"\noptions = { text = "body", label = "queue" }')
    assert "--text-column" in cli("export", "odd.csv").err
    assert "--label-column" in cli("export", "odd.csv", "--text-column", "body").err
    by_flags = cli("export", "odd.csv", "--text-column", "body", "--label-column", "queue").records
    assert by_flags == cli("export", "support.toml").records == dialoglue.export(tickets)
    assert cli("run", "support.toml", "--model", "majority", "--json").json["runs"][0]["task"] == "support"


def test_links_and_code_are_no_slots(tmp_path, caplog):
    rows = [f"see [this](https://example.com/{n}),a" for n in range(60)]
    (tmp_path / "links.csv").write_text("\n".join(["text,label", *rows, "why does f[0](x) fail,a"]))
    assert dialoglue.load_task(tmp_path / "links.csv").kind.name == "intent"
    assert not caplog.text
    (tmp_path / "links.csv").write_text("\n".join(["text,label", *rows, "fly to [Paris](city),a"]))
    with pytest.raises(InputError, match=r"line 62: markup .* is in only 1 row"):
        dialoglue.load_task(tmp_path / "links.csv")
    for markup, text in (("true", "fly to Paris"), ("false", "fly to [Paris](city)")):
        (tmp_path / "links.toml").write_text(f'data = "links.csv"\noptions.markup = {markup}')
        assert text in [row["text"] for row in dialoglue.export(tmp_path / "links.toml", "all")]


def test_given_splits_are_kept_and_only_the_missing_one_is_made(tmp_path):
    lines = [f"{quoted(text)},{label},{'Test' if text[-1] == '0' else 'train'}" for text, label in TICKETS]
    (tmp_path / "split.csv").write_text("\n".join(["text,label,split", *lines]))
    found = splits(tmp_path / "split.csv")
    assert [row["text"][-1] for row in found["test"]] == ["0"] * 3 and len(found["validation"]) == 3


@given(st.lists(st.tuples(st.integers(0, 60), st.booleans()), min_size=1, max_size=150))
def test_the_split_is_stratified_and_keeps_duplicates_together(tmp_path_factory, drawn):
    rows = [{"text": f"CAFE\u0301  {n}" if loud else f"café {n}", "label": "abc"[n % 3]} for n, loud in drawn]
    found = splits(write_lines(tmp_path_factory.mktemp("data") / "rows.jsonl", rows))
    numbers = {split: {int(row["text"].split()[1]) for row in part} for split, part in found.items()}
    assert sum(map(len, found.values())) == len(rows)
    assert sum(map(len, numbers.values())) == len({n for n, _ in drawn})
    for label, texts in Counter(n % 3 for n in {n for n, _ in drawn}).items():
        tested = sum(n % 3 == label for n in numbers["test"])
        assert abs(tested - texts / 10) < 1 and (tested > 0) == (texts > 2)


def test_dialogues_stay_whole(tmp_path):
    rows = [row | {"text": f"hi {n}"} for n in range(20) for row in dialogue(f"d{n}", {}, {"day": "monday"}, {})]
    Random(0).shuffle(rows)
    found = splits(write_lines(tmp_path / "turns.jsonl", rows))
    assert [set(Counter(row["dialogue"] for row in part).values()) for part in found.values()] == [{3}] * 3


def test_a_private_test_set_needs_no_training_rows(cli, tmp_path):
    (tmp_path / "private").mkdir()
    write_lines(
        tmp_path / "private" / "test.jsonl", [{"text": t, "label": label, "domain": label} for t, label in TICKETS]
    )
    exported = cli("export", "private", "--no-labels")
    assert {tuple(row) for row in exported.records} == {("id", "text")}
    write_lines(tmp_path / "answers.jsonl", [row | {"label": "NA"} for row in exported.records])
    assert cli("score", "private", "answers.jsonl", "--json").json["metrics"]["accuracy"] == pytest.approx(100 / 3)
    assert "no words in their names or descriptions: 007" in cli("run", "private", "--model", "majority").err
    write_lines(tmp_path / "private" / "test.jsonl", [{"text": t, "label": t.partition(",")[0]} for t, _ in TICKETS])
    ran = cli("run", "private", "--model", "majority", "--json")
    assert "no training rows and no schema" in ran.err
    assert (ran.json["runs"][0]["setting"]["shots"], ran.json["runs"][0]["rows"]) == (0, len(TICKETS))


def test_refit_scores_as_before_and_stores_a_model_of_all_rows(cli, tickets):
    plain, refitted = (
        cli("run", tickets, "--model", "tfidf", *flag, "--json").json["runs"][0] for flag in ([], ["--refit"])
    )
    assert plain["metrics"] == refitted["metrics"] and refitted["refit"]["rows"] == 30
    terms = [dialoglue.load(run["dir"]).estimator._ngrams["words"]._weigher.idf_.max() for run in (plain, refitted)]
    assert terms[0] != terms[1]
    assert "--refit" in cli("run", tickets, "--refit", "--shots", 2).err


def test_a_threshold_lets_a_model_abstain(cli, tickets):
    folder = cli("run", tickets, "--model", "tfidf", "--json").json["runs"][0]["dir"]
    sure, unsure = cli("predict", folder, "pay, ticket 1", "zzz", "--threshold", 0.6).records
    assert (sure["label"], sure["abstained"], unsure["label"], unsure["abstained"]) == ("007", False, None, True)
    assert len(cli("predict", folder, "--input", tickets).records) == 30


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label,Label\na,b,c", "two columns are named"),
        ("a.csv", "text,label,split\na,b,train\nc,d,later", "line 3: the split is 'later'"),
        ("a.csv", "text,label\n" + "x" * 100_001 + ",a", "line 2: the text has 100,001 characters"),
        ("a.csv", "text,label\n" + "x" * 200_000 + ",a", "100,000 characters"),
        ("a.csv", "text,label\n" + "".join(f"a{n},b{n}\n" for n in range(20_001)), "20,001 labels"),
        ("a.conll", "fly O\nYork I-city\ntoday B-date\n", "line 1: the tag 'I-city' of word 2"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - ok\n    oops\n", "line 5: this line is not an example"),
        ("a.yml", "nlu: [", "not valid YAML"),
        ("a.csv", "text,label,notes\nhi,a,\nhello, world,a,", "line 3: 4 cells under a header of 3"),
        ("a.conll", "to\tO\nNew York\tB-city\n", "line 2: this is not one word"),
        ("a.json", "3", "expected a list of records"),
        ("a.xlsx", "text,label", "not an Excel workbook"),
        ("a.parquet", "text,label", "not a Parquet file"),
    ],
    ids=range(13),
)
def test_what_cannot_be_read_is_refused_with_its_cause(cli, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    outcome = cli("run", name, "--model", "majority")
    assert outcome.code == 2 and message in outcome.err


def test_files_and_archives_past_the_limit_are_refused(cli, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 * 2**30 + 1)
    assert "over 2 GiB" in cli("check", "huge.csv").err
    monkeypatch.setattr(limits, "LARGEST_FILE", 1000)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"a" * 2000))
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "a" * 2000)
    assert all("over 2 GiB" in cli("check", name).err for name in ("packed.csv.gz", "packed.xlsx"))


def test_a_tables_dialogues_and_a_folders_few_shot_rows_stay_on_one_side(tickets, tmp_path):
    (tmp_path / "turns.csv").write_text("dialogue_id,text,label\n" + "".join(f"{n // 4},{n},a\n" for n in range(80)))
    assert {int(row["text"]) % 4 for row in splits(tmp_path / "turns.csv")["test"]} == {0, 1, 2, 3}
    (tmp_path / "few").mkdir()
    held_out = [{"text": row["text"], "label": row["label"]} for row in splits(tickets)["test"]]
    write_lines(tmp_path / "few" / "train_10.jsonl", held_out)
    tickets.rename(tmp_path / "few" / "train.csv")
    assert {row["text"] for row in splits(tmp_path / "few")["test"]}.isdisjoint(row["text"] for row in held_out)
