"""`audit` finds planted errors in every kind, says where they are, and leaves users' files alone."""

import csv
import itertools
import random
from pathlib import Path

import pytest
from openpyxl import load_workbook

import dialoglue
from dialoglue.kinds.explanation import target_in_words
from dialoglue.models.probe import FrozenEncoder
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_lines

TOPICS = {
    "repair": ["the brake is broken", "my chain is broken", "repair this broken tyre"],
    "billing": ["refund my payment", "the invoice charged my payment twice", "cancel the payment"],
    "parking": ["where is a free dock", "find a dock to park", "is the dock full"],
}
ENDINGS = ["today", "please", "right now", "again", "if you can", "for me", "this week", "thanks"]
CITIES = ["Oslo", "Lima", "Cairo", "Quito", "Delhi", "Perth", "Turin", "Accra", "Hanoi", "Sofia"]


def tickets():
    return [(f"{start} {end}", label) for label, starts in TOPICS.items() for start in starts for end in ENDINGS]


def write_table(rows, path="tickets.csv"):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def with_swap(rows=None):
    return [*(rows or tickets()), ("the chain and the brake are broken", "billing")]


class Knowing:
    """Predicts what is right for each text, as a perfect model would."""

    def __init__(self, records, *fields, confidence=0.99):
        extra = {} if confidence is None else {"confidence": confidence}
        self.truth = {record["text"]: {field: record[field] for field in fields} | extra for record in records}

    def predict(self, examples):
        return [self.truth[example.text] for example in examples]


def audited(folder, truth, errors, *fields, **keywords):
    """`errors` has the fields that replace the true ones, by place."""
    path = write_lines(folder / "rows.jsonl", [record | errors.get(at, {}) for at, record in enumerate(truth)])
    return dialoglue.audit(path, model=Knowing(truth, *fields, **keywords))


def by_line(result, key):
    return {int(suspect["where"].rpartition(" ")[2]): suspect[key] for suspect in result["suspects"]}


def test_a_swapped_label_is_the_only_suspect_with_its_row_and_neighbours(cli):
    result = cli("audit", write_table(with_swap()), "--model", "tfidf", "--json").json
    (suspect,) = result["suspects"]
    assert (suspect["label"], suspect["suggested"], result["rows"]) == ("billing", "repair", 73)
    assert suspect["where"].startswith("tickets.csv") and suspect["where"].endswith(" 74")
    assert [row["label"] for row in suspect["nearest"]] == ["repair"] * 3
    assert result == dialoglue.audit("tickets.csv", model="tfidf")
    assert sorted(path.name for path in Path().iterdir()) == ["tickets.csv"]


def test_clean_data_has_no_findings(cli):
    result = cli("audit", write_table(tickets()), "--model", "tfidf", "--json").json
    assert (result["suspects"], result["confusable"], result["needs_examples"]) == ([], [], [])


def test_repeats_of_an_error_do_not_vouch_for_each_other(cli):
    text = "the chain and the brake are broken"
    rows = [*tickets(), *((form, "billing") for form in (text, text.upper(), text.replace(" ", "  "), text.title()))]
    result = dialoglue.audit(write_table(rows), model="tfidf")
    assert by_line(result, "suggested") == dict.fromkeys(range(74, 78), "repair")


def test_no_model_trains_on_a_text_that_it_predicts(cli):
    asked = []

    class Spy:
        def fit(self, train, validation, **_):
            self.seen = {row.text.lower() for row in (*train, *validation)}

        def predict(self, examples):
            asked.extend((row.text.lower() in self.seen, row.target) for row in examples)
            return [{"label": "repair"} for _ in examples]

    dialoglue.audit(write_table([*tickets(), *((text.upper(), label) for text, label in tickets())]), model=Spy)
    assert asked == [(False, None)] * 144


def test_a_text_with_two_labels_comes_first_and_names_its_twin(cli):
    result = dialoglue.audit(write_table([*with_swap(), (tickets()[0][0], "parking")]), model="tfidf")
    first = result["suspects"][0]
    assert (first["score"], first["label"], first["suggested"]) == (1, "parking", "repair")
    assert first["reasons"][0].endswith(" 2")
    assert list(by_line(result, "id")) == [75, 74]


def test_a_mistyped_label_is_a_suspect_and_a_new_one_needs_examples(cli):
    rows = [*tickets(), ("refund my payment quickly", "biling"), ("do you sell helmets", "shop")]
    result = dialoglue.audit(write_table(rows), model="tfidf")
    assert by_line(result, "suggested") == {74: "billing"}
    assert [one["label"] for one in result["needs_examples"]] == ["biling", "shop"]


def test_a_text_out_of_scope_is_a_suspect_only_if_it_is_typical_of_an_intent(cli):
    others = ["sing a song", "how tall is the tower", "my heart is broken", "where is a free lunch"]
    write_table([*tickets(), *((text, "other") for text in (*others, "find a dock to park today please"))])
    Path("card.toml").write_text('data = "tickets.csv"\nout_of_scope = "other"')
    assert by_line(dialoglue.audit("card.toml", model="tfidf"), "suggested") == {78: "parking"}
    assert len(dialoglue.audit("tickets.csv", model="tfidf")["suspects"]) > 1


def test_two_names_for_one_intent_are_confusable(cli):
    generator = random.Random(0)
    rows = [(text, generator.choice(["repair", "damage"]) if label == "repair" else label) for text, label in tickets()]
    (pair,) = dialoglue.audit(write_table(rows), model="tfidf")["confusable"]
    assert pair["labels"] == ["damage", "repair"]
    assert pair["share"] == pytest.approx(100 * pair["rows"] / 24)


def test_split_and_top_narrow_the_list(cli):
    Path("data").mkdir()
    write_table(with_swap(), "data/train.csv")
    write_table([("refund the payment on my invoice", "parking"), ("a free dock", "parking")], "data/test.csv")
    of_test = dialoglue.audit("data", model="tfidf", split="test")
    assert (of_test["rows"], by_line(of_test, "suggested")) == (2, {2: "billing"})
    assert "test.csv" in of_test["suspects"][0]["where"]
    first = dialoglue.audit("data", model="tfidf", top=1)
    assert (len(first["suspects"]), first["suspect_rows"]) == (1, 2)


def test_probe_embeds_each_text_once(cli, tiny_encoder, monkeypatch):
    texts, compute = [], FrozenEncoder._computed
    monkeypatch.setattr(FrozenEncoder, "_computed", lambda self, new: texts.extend(new) or compute(self, new))
    result = cli("audit", write_table(with_swap()), "--encoder", tiny_encoder(), "--json").json
    assert (result["model"], len(texts)) == ("probe", 73)
    assert set(texts) == {text for text, _ in with_swap()}


def trips():
    frames = {"book": "fly me to {}", "weather": "is it warm in {}", "time": "what time is it in {}"}
    return [
        slot_row(text.format(city), ("city", city), label=label) for label, text in frames.items() for city in CITIES
    ]


def test_each_error_in_spans_and_their_intent_is_named_and_mended(tmp_path):
    truth = trips()
    errors = {
        0: {"spans": []},
        1: slot_row(truth[1]["text"], ("city", "to Lima")),
        2: slot_row(truth[2]["text"], ("person", "Cairo")),
        3: slot_row(truth[3]["text"], ("city", "me"), ("city", "Quito")),
        4: {"label": "time"},
    }
    result = audited(tmp_path, truth, errors, "spans", "label")
    assert by_line(result, "reasons") == {
        1: ["missed span city=Oslo"],
        2: ["shifted span city=to Lima, for city=Lima"],
        3: ["mistyped span person=Cairo, for city=Cairo"],
        4: ["extra span city=me"],
        5: ["another label is likelier"],
    }
    assert by_line(result, "suggested_fields") == {
        at + 1: {"spans": truth[at]["spans"], "label": "book"} for at in errors
    }


def test_many_errors_in_few_rows_do_not_hide_each_other(tmp_path):
    errors = {at: {"spans": []} for at in range(0, 30, 3)}
    result = audited(tmp_path, trips(), errors, "spans", "label", confidence=0.995)
    assert set(by_line(result, "id")) == {at + 1 for at in errors}


def test_a_model_that_predicts_no_intents_says_so_and_suspects_none(tmp_path):
    result = audited(tmp_path, trips(), {0: {"spans": []}}, "spans")
    assert by_line(result, "reasons") == {1: ["missed span city=Oslo"]}
    assert any("predicts no label" in warning for warning in result["warnings"])


def test_a_recipe_for_intents_alone_suspects_no_span(tmp_path):
    rows = [*trips(), slot_row("fly me to Rome", ("city", "Rome"), label="time")]
    result = dialoglue.audit(write_lines(tmp_path / "rows.jsonl", rows), model="tfidf")
    assert by_line(result, "suggested") == {
        31: target_in_words(dialoglue.load_task("demo-slots").kind, rows[-1] | {"label": "book"}, "fly me to Rome")
    }
    assert any("predicts no spans" in warning for warning in result["warnings"])


def test_sets_of_labels(tmp_path):
    truth = [{"text": row["text"], "labels": [row["label"], "travel"], "spans": row["spans"]} for row in trips()]
    errors = {0: {"labels": ["book"]}, 1: {"labels": ["book", "travel", "time"]}, 2: {"spans": []}}
    assert by_line(audited(tmp_path, truth, errors, "labels", "spans"), "reasons") == {
        1: ["missed label travel"],
        2: ["extra label time"],
        3: ["missed span city=Cairo"],
    }
    without_spans = audited(tmp_path, truth, errors, "labels")
    assert set(by_line(without_spans, "id")) == {1, 2}
    assert any("predicts no spans" in warning for warning in without_spans["warnings"])


def test_a_wrong_state_counts_at_the_turn_that_brings_it_in(tmp_path):
    turns = [turn for city in CITIES for turn in dialogue(city, {}, {"city": city}, {"city": city})]
    truth = [turn | {"text": f"{turn['dialogue']} {turn['turn']}"} for turn in turns]
    result = audited(tmp_path, truth, {at: {"state": {"city": "Lima"}} for at in (1, 2)}, "state")
    assert by_line(result, "reasons") == {2: ["wrong value city=Lima, for Oslo"]}


@pytest.mark.parametrize(
    ("record", "field", "wrong"),
    [
        (lambda at, city: parse_row(f"[IN:GO go {at} to [SL:TO {city} ] ]"), "parse", "[IN:GO go 0 to Oslo ]"),
        (lambda at, city: {"text": f"{at} {city}", "text_pair": "b", "label": "ab"[at % 2]}, "label", "b"),
        (lambda at, city: {"text": f"{at} {city}", "text_pair": "b", "score": at / 6}, "score", 5.0),
        (lambda at, city: {"text": f"{at} {city}", "choices": [city, "Rome"], "answer": city}, "answer", "Rome"),
    ],
    ids=["parse", "classification", "regression", "choice"],
)
def test_the_other_kinds(tmp_path, record, field, wrong):
    truth = list(itertools.starmap(record, enumerate(CITIES * 3)))
    result = audited(tmp_path, truth, {0: {field: wrong}}, field)
    assert by_line(result, "suggested_fields") == {1: {field: truth[0][field]}}


def test_a_model_without_confidence_lists_its_errors_and_says_so(tmp_path):
    result = audited(tmp_path, trips(), {0: {"spans": []}}, "spans", "label", confidence=None)
    assert list(by_line(result, "id")) == [1]
    assert any("no confidence" in warning for warning in result["warnings"])


@pytest.mark.parametrize("task", ["demo-slots", "demo-state"])
def test_the_encoder_audits_and_a_weak_model_is_named(cli, tiny_encoder, task):
    short = ["--set", "epochs=1", "--set", "min_steps=0", "--folds", 2]
    result = cli("audit", task, "--encoder", tiny_encoder(), *short, "--json").json
    assert result["model"] == "fast"
    assert any("agrees with only" in warning for warning in result["warnings"])


TRICKY = ["=SUM(1;2) broken brake", "+1 broken chain", "@all broken tyre \x1b[2J", "-é broken; brake _x0041_"]


def tricky_table():
    return write_table([*tickets(), *((text, "parking") for text in TRICKY)])


def test_a_workbook_holds_text_and_no_formula(cli):
    assert cli("audit", tricky_table(), "--model", "tfidf", "-o", "out/suspects.xlsx").code == 0
    header, *rows = load_workbook("out/suspects.xlsx").active.iter_rows()
    assert [cell.value for cell in header[:6]] == ["id", "text", "label", "suggested", "score", "where"]
    assert {row[1].value[:2] for row in rows} == {text[:2] for text in TRICKY}
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}


@pytest.mark.parametrize(("name", "dialect"), [("suspects.csv", "excel"), ("suspects.TSV", "excel-tab")])
def test_no_cell_of_a_text_table_starts_a_formula(cli, name, dialect):
    outcome = cli("audit", tricky_table(), "--model", "tfidf", "-o", name)
    assert outcome.code == 0 and "\x1b[2J" not in outcome.out and "\\x1b[2J" in outcome.out
    assert Path(name).read_bytes().startswith(b"\xef\xbb\xbf")
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, dialect=dialect))
    assert {row["text"][:4] for row in rows} == {f"'\u2060{text[:2]}" for text in TRICKY}
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data", "-o", "data/tickets.csv"], "is an input"),
        (["data", "-o", "link.csv"], "is an input"),
        (["data", "-o", "corrected.csv"], "exists"),
        (["data", "-o", "data/suspects.csv"], "would be read as data"),
        (["card.toml", "-o", "data/suspects.csv"], "would be read as data"),
        (["splits", "-o", "splits/test-suspects.csv"], "would be read as data"),
        (["data", "-o", "corrected.csv/more.csv"], "is not a folder"),
        (["data", "-o", "suspects.json"], "must end in"),
        (["data", "--folds", 100], "too few for --folds 100"),
        (["data", "--folds", 1], "2 or more"),
        (["data", "--top", 0], "1 or more"),
        (["data", "--split", "few"], "split"),
        (["alike.csv"], "label"),
        (["demo-state", "--model", "probe"], "not state"),
        (["demo"], "suite"),
    ],
)
def test_bad_input_is_refused_before_training_and_changes_no_file(cli, arguments, message):
    for path in map(Path, ("data/tickets.csv", "splits/train.csv", "corrected.csv")):
        path.parent.mkdir(exist_ok=True)
        write_table(tickets(), path)
    write_table([(text, "one") for text, _ in tickets()], "alike.csv")
    Path("link.csv").symlink_to("data/tickets.csv")
    Path("card.toml").write_text('data = "data"')
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    outcome = cli("audit", *arguments)
    assert outcome.code == 2 and message in outcome.err and "Fold 1" not in outcome.err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_more_rows_than_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("dialoglue.auditing.audit.MOST_AUDITED_ROWS", 143)
    with pytest.raises(dialoglue.InputError, match="144 labelled rows"):
        dialoglue.audit("demo-intents")


def test_a_table_may_stand_beside_files_that_name_their_splits(cli):
    write_table(with_swap(), "train.csv")
    result = dialoglue.audit(".", model="tfidf", path="suspects.csv")
    assert dialoglue.audit(".", model="tfidf") == result
