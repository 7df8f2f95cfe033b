"""Other systems' answers: their forms, storing them, and comparing two."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

import dialoglue
from dialoglue import InputError
from helpers.toy_tasks import dialogue, slot_row, write_lines

ROWS = [
    {
        "text": "2 people at 2",
        "spans": [{"slot": "people", "start": 0, "end": 1}, {"slot": "time", "start": 12, "end": 13}],
    },
    slot_row("on March 3rd", ("date", "March 3rd")),
]


def answers(right, rows=200):
    return [{"id": f"test-{n}", "label": "a" if n in right else "b"} for n in range(rows)]


@pytest.fixture
def card(make_card):
    return make_card("intent", [{"text": f"text {n}", "label": "a"} for n in range(200)])


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("a.txt", "", "{label}\r\n"),
        ("a.txt", "label\n", "{label}\n\n"),
        ("a.csv", "", '"{label}"\n'),
        ("a.csv", "\ufeffID;Intent\n", "{id};{label}\n"),
        ("a.csv", "text,label,prediction\n", '"{text}",{gold},{label}\n'),
        ("a.tsv", "Results\n\nid\tpredicted\n", "{id}\t {label}\n"),
    ],
)
def test_labels_in_any_form_score_the_same(tmp_path, name, top, line):
    rows = [row | {"gold": row["label"]} for row in dialoglue.export("demo-intents")]
    rows[3:13] = [row | {"label": "unheard_of"} for row in rows[3:13]]
    (tmp_path / name).write_bytes((top + "".join(line.format(**row) for row in rows)).encode())
    assert dialoglue.score("demo-intents", tmp_path / name)["metrics"]["accuracy"] == 75


def test_answers_without_ids_must_be_as_many_as_the_rows(tmp_path):
    labels = [row["label"] for row in dialoglue.export("demo-intents")]
    (tmp_path / "a.json").write_text(json.dumps(labels))
    assert dialoglue.score("demo-intents", tmp_path / "a.json")["metrics"]["accuracy"] == 100
    (tmp_path / "a.txt").write_text("\n".join(labels[1:]))
    with pytest.raises(InputError, match="39 predictions without ids, for 40 rows"):
        dialoglue.score("demo-intents", tmp_path / "a.txt", allow_missing=True)


@pytest.mark.parametrize(
    ("name", "content", "f1"),
    [
        ("seq.out", "B-people O O B-time\nO B-date I-date\n", 100),
        ("a.txt", "S-people O O S-time\nO B-date E-date\n", 100),
        ("a.conll", "2 U-people\npeople O\nat O\n2 U-time\n\non O\nMarch B-date\n3rd L-date\n", 100),
        ("a.csv", "id,tags\ntest-1,O B-date I-date\ntest-0,B-people O O B-time\n", 100),
        ("a.json", '[["B-people", "O", "O", "B-time"], ["O", "B-date", "I-date"]]', 100),
        ("stray.txt", "B-people [PAD] O B-time\nO I-date I-date\n", 80),
        ("mixed.txt", "B-people O O S-time\nO B-date I-date\n", 80),
        ("short.txt", "B-people O O B-time\nO B-date\n", 200 / 3),
    ],
    ids=range(8),
)
def test_tag_sequences(make_card, tmp_path, name, content, f1):
    (tmp_path / name).write_text(content)
    result = dialoglue.score(make_card("slots", ROWS), tmp_path / name)
    assert result["metrics"]["micro_f1"] == pytest.approx(f1) and bool(result["warnings"]) == (f1 < 100)


@pytest.mark.parametrize(
    ("date", "normalize", "f1"),
    [
        ("March 3rd", False, 100),
        ("3 March", True, 200 / 3),
        ("march 3rd", False, 200 / 3),
        ("march 3rd", True, 100),
        ("March", False, 200 / 3),
    ],
)
def test_spans_by_value_are_found_in_the_text_or_wrong(make_card, date, normalize, f1):
    predictions = [
        {"id": "test-0", "spans": [{"slot": "people", "value": 2}, {"slot": "time", "value": "2"}]},
        {"id": "test-1", "spans": [{"slot": "date", "value": date}]},
    ]
    result = dialoglue.score(make_card("slots", ROWS), predictions, normalize=normalize)
    assert result["metrics"]["micro_f1"] == pytest.approx(f1)
    assert predictions[1]["spans"] == [{"slot": "date", "value": date}]


def test_a_stored_score_is_a_run_that_is_refused_once_the_data_changes(cli, card, tmp_path):
    write_lines(tmp_path / "a.jsonl", answers(range(150)))
    stored = cli("score", card, "a.jsonl", "--name", "my/llm", "--out", "runs", "--json").json
    assert cli("score", card, stored["dir"], "--json").json["metrics"] == stored["metrics"]
    (row,) = dialoglue.leaderboard("runs")["rows"]
    assert (row["model"], row["mean"], row["seconds"]) == ("my/llm", 75, None)
    assert "--name" in cli("score", card, "a.jsonl", "--out", "runs").err
    write_lines(tmp_path / "toy-test.jsonl", [{"text": f"other {n}", "label": "a"} for n in range(200)])
    assert "other rows than these" in cli("score", card, stored["dir"]).err


def test_compare_is_paired(card):
    result = dialoglue.compare(card, answers(range(130)), answers(range(30, 145)))
    error = np.sqrt(45 - 15**2 / 200) / 2
    assert result["difference"] == pytest.approx(7.5) and len(result["differing"]) == 45
    assert result["interval"] == pytest.approx([7.5 - 1.96 * error, 7.5 + 1.96 * error], abs=0.6)
    assert result["p_value"] == pytest.approx(binomtest(30, 45).pvalue, abs=0.01)
    same = dialoglue.compare(card, answers(range(100)), answers(range(100)))
    assert (same["difference"], same["p_value"], same["differing"]) == (0, 1, [])
    assert same["interval"] == pytest.approx([-1.83, 1.83], abs=0.1), "the exact limit for 0 rows of 200"


def test_compare_resamples_seeds_where_there_are_several(cli, card, tmp_path):
    for seed, right in enumerate((60, 120, 180)):
        dialoglue.store_score(card, answers(range(right)), name="shaky", seed=seed, out=tmp_path / "runs")
    steady = dialoglue.store_score(card, answers(range(100)), name="steady", out=tmp_path / "runs")["dir"]
    several, one = (
        cli("compare", card, f"runs/toy/shaky-full/{seed}", steady, "--json").json for seed in ("", "seed-1")
    )
    assert several["difference"] == pytest.approx(one["difference"]) == 10 and several["a"]["scores"] == [30, 60, 90]
    assert one["p_value"] < 0.001 and several["p_value"] > 0.2
    assert "several systems" in cli("compare", card, "runs", steady).err
    assert "A is better on 80 rows" in cli("compare", card, "runs/toy/shaky-full", steady).out


def test_compare_resamples_whole_dialogues(make_card):
    rows = [row for name in "abcd" for row in dialogue(name, *[{"day": "monday"}] * 25)]
    card = make_card("state", rows)
    gold = dialoglue.export(card)
    result = dialoglue.compare(card, gold, [row | {"state": {}} if row["dialogue"] == "a" else row for row in gold])
    assert result["difference"] == 25 and result["interval"][0] < 0 and result["p_value"] == 1


def test_gold_beside_the_answers_is_never_scored_in_silence(card, tmp_path):
    beside = [row | {"prediction": "b"} for row in answers(range(200))]
    assert dialoglue.score(card, beside)["metrics"]["accuracy"] == 0
    (tmp_path / "a.csv").write_text("label,my_preds\n" + "a,b\n" * 200)
    with pytest.raises(InputError, match="in 'label' or 'my_preds'"):
        dialoglue.score(card, tmp_path / "a.csv")


def test_labels_that_are_numbers_match(tmp_path):
    rows = [{"id": n, "text": f"text {n}", "label": n % 2} for n in range(4)]
    write_lines(tmp_path / "test.jsonl", rows)
    assert dialoglue.score(tmp_path, rows)["metrics"]["accuracy"] == 100


def test_many_slots_score_as_few_do(make_card, monkeypatch):
    card = make_card("slots", [slot_row(f"at {n}", (f"slot{n % 7}", str(n))) for n in range(40)])
    given = [row | {"spans": row["spans"] * (n % 3 > 0)} for n, row in enumerate(dialoglue.export(card))]
    dense = dialoglue.score(card, given)
    monkeypatch.setattr("dialoglue.metrics.measures._MOST_DENSE_CELLS", 0)
    assert dialoglue.score(card, given) == dense | {"interval": pytest.approx(dense["interval"])}
