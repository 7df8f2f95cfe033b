"""Which column is the model's, in every container and for every kind."""

import json

import numpy as np
import pandas as pd
import pytest

import dialoglue
from dialoglue import InputError
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_card, write_lines

LABELS = ["rent", "repair", "hours", "billing"]
TEXTS = ["to Bern now", "from Chur today", "to Sion", "from Biel"]
PLACES = [text.split()[1] for text in TEXTS]
TAGS = ["O B-place O", "O B-place O", "O B-place", "O B-place"]
HALF_TAGS = [*TAGS[:2], "B-place O", "B-place O"]
HALF_LABELS = [*LABELS[:2], "rent", "rent"]
IDS = [f"test-{n}" for n in range(4)]
SLOT_ROWS = [slot_row(text, ("place", place)) for text, place in zip(TEXTS, PLACES, strict=True)]


def rows_with(field, values, **more):
    return [{"text": text, field: value, **more} for text, value in zip(TEXTS, values, strict=True)]


KINDS = {
    "intent": ("label", rows_with("label", LABELS), "rent", "accuracy"),
    "multilabel": ("labels", rows_with("labels", [[label] for label in LABELS]), ["rent", "hours"], "exact_match"),
    "slots": ("spans", SLOT_ROWS, [{"slot": "place", "start": 0, "end": 1}], "f1"),
    "parse": ("parse", [parse_row(f"[IN:GO {text} ]") for text in TEXTS], "[IN:GO away ]", "exact_match"),
    "state": ("state", dialogue("d", {"to": "a"}, {"to": "b"}, {"day": "c"}, {}), {"to": "z"}, "joint_goal_accuracy"),
    "regression": ("score", rows_with("score", [0.5, 1.5, 2.5, 3.5]), 1.0, "pearson"),
    "choice": ("answer", rows_with("answer", ["tea"] * 4, choices=["tea", "milk"]), "milk", "accuracy"),
}
WRITERS = {
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "columns.json": lambda frame, path: frame.to_json(path),
    "index.json": lambda frame, path: frame.to_json(path, orient="index"),
    "by-id.json": lambda frame, path: frame.set_index("ID").to_json(path, orient="index"),
    "columns-by-id.json": lambda frame, path: frame.set_index("ID").to_json(path),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "table.json": lambda frame, path: frame.to_json(path, orient="table"),
    "lists.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "a.xlsx": lambda frame, path: frame.to_excel(path),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    rows = {kind: parts[1] for kind, parts in KINDS.items()}
    cards = {kind: write_card(folder, kind, rows[kind], name=kind) for kind in KINDS}
    joint = [row | {"label": label} for row, label in zip(SLOT_ROWS, LABELS, strict=True)]
    return cards | {"joint": write_card(folder, "slots", joint, name="joint")}


@pytest.fixture(autouse=True)
def without_intervals(monkeypatch):
    monkeypatch.setattr("dialoglue.scoring.evaluator.confidence_interval", lambda *_: (0, 100))


def in_every_container(frame, folder):
    yield from (frame, frame.set_index("ID"), frame.to_dict("records"))
    for name, write in WRITERS.items():
        write(frame, folder / name)
        yield folder / name


def accuracy(task, columns, **arguments):
    return dialoglue.score(task, pd.DataFrame({"id": IDS, **columns}), **arguments)["metrics"]["accuracy"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_gold_beside_the_predictions_is_never_scored(tasks, tmp_path, kind):
    field, _, wrong, metric = KINDS[kind]
    task = dialoglue.load_task(tasks[kind])
    rows = dialoglue.export(task)
    gold = [row[field] for row in rows]
    right = {"ID": [row["id"] for row in rows], field: gold, "confidence": [0.5, 1.0, 0.0, 1.0]}
    marked, unknown = (pd.DataFrame(right | {name: [*gold[:2], wrong, wrong]})[::-1] for name in ("y_hat", "gpt4"))
    expected = pytest.approx(100 * np.corrcoef(gold, [0.5, 1.5, 1, 1])[0, 1] if kind == "regression" else 50)
    for given in in_every_container(marked, tmp_path):
        assert dialoglue.score(task, given)["metrics"][metric] == expected, given
    for given in in_every_container(unknown, tmp_path):
        with pytest.raises(InputError, match=f"in '{field}' or 'gpt4'.*`prediction_column=`"):
            dialoglue.score(task, given)
        assert dialoglue.score(task, given, prediction_column="GPT4")["metrics"][metric] == expected, given


@pytest.mark.parametrize(
    "columns",
    [
        *({"label": LABELS, name: HALF_LABELS} for name in ("pred_intent", "Prediction", "predictedIntent", "output")),
        *({name: LABELS, "label": HALF_LABELS} for name in ("gold", "true_label", "Expected", "reference", "intent")),
        {"y_true": LABELS, "gpt4": HALF_LABELS},
        {"label": LABELS, "predicted_node": HALF_LABELS, "predicted_node_score": [0.1, 0.2, 0.3, 0.4]},
        {"label": LABELS, "prediction": [{"intent": label, "confidence": 0.5} for label in HALF_LABELS]},
        {"label": HALF_LABELS, "reasoning": [f"I think it is {label}" for label in HALF_LABELS], "model": "m"},
        {"label": HALF_LABELS, "intent": HALF_LABELS, "category": "bikes", "domain": LABELS, "seconds": [1, 2, 3, 4]},
        {"raw": [f"{label.title()}." for label in HALF_LABELS], "label": HALF_LABELS},
        {"label": [*LABELS[:2], np.nan, None]},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_a_plainly_marked_column_is_taken(tasks, columns):
    assert accuracy(tasks["intent"], columns) == 50


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": LABELS, "response": HALF_LABELS}, "'label' or 'response'"),
        ({"label": HALF_LABELS, "response": [f"It is {label}" for label in HALF_LABELS]}, "'label' or 'response'"),
        ({"label": LABELS, "response": None}, "'label' or 'response'"),
        ({"label": LABELS, "response": 0}, "'label' or 'response'"),
        ({"label": LABELS, "prob_rent": [0.9, 0.1, 0.8, 0.7]}, "'label' or 'prob_rent'"),
        ({"label": LABELS, "model_answer": ["A", "B", "C", "D"]}, "'label' or 'model_answer'"),
        ({"label": LABELS, "gpt4": [f"It is {label}" for label in HALF_LABELS]}, "'label' or 'gpt4'"),
        ({"label": LABELS, "bert": [label.upper() for label in HALF_LABELS]}, "'label' or 'bert'"),
        ({"label": LABELS, "pred_id": [0, 1, 0, 0]}, "no prediction can be read from 'pred_id'"),
        ({"label": LABELS, "prediction": None}, "no prediction can be read from 'prediction'"),
        ({"pred_a": LABELS, "pred_b": HALF_LABELS}, "'pred_a' or 'pred_b'"),
        ({"output": LABELS, "gpt4": HALF_LABELS}, "'output' or 'gpt4'"),
        *(
            ({"label": LABELS, name: HALF_LABELS}, f"'label' or '{name}'")
            for name in ("actual_output", "target_model", "message", "notes", "model_id")
        ),
        ({"label": LABELS, "actual_answer": [f"It is {label}" for label in HALF_LABELS]}, "or 'actual_answer'"),
        ({"label": LABELS, "meta": [{"best": label} for label in HALF_LABELS]}, "'label' or 'meta.best'"),
        ({"label_to_predict": LABELS, "response": HALF_LABELS}, "'label_to_predict' or 'response'"),
        ({"label": HALF_LABELS, "baseline_pred": "hours"}, "'label' or 'baseline_pred'"),
        ({"label": LABELS, "bert": [0, 1, 0, 0]}, "'label' or 'bert'"),
        ({"label": LABELS, "bert": ["Money", "Bikes", "Money", "Money"]}, "'label' looks like a copy of the gold"),
        ({"label": LABELS, "bert": "rent"}, "'label' or 'bert'"),
        ({"label": LABELS, "response": "I cannot say."}, "'label' or 'response'"),
        ({"intent": LABELS, "label": "LABEL_0"}, "'intent' or 'label'"),
        ({"label": LABELS, "logits": np.eye(4)[[0, 1, 0, 0]].tolist()}, "'label' or 'logits'"),
        ({"label": LABELS, **dict(zip(LABELS, np.eye(4)[[0, 1, 0, 0]].T, strict=True))}, "'label', 'rent', 'repair'"),
        ({"gold": LABELS}, "'gold' is named like the gold"),
        ({"label": ["LABEL_0"] * 4}, "no prediction can be read from 'label'.*'LABEL_0'"),
        ({"label": [f'"{label}"' for label in LABELS]}, "no prediction can be read.*`normalize=True` reads them"),
        ({"label": np.nan}, "no prediction can be read.*empty"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_anything_else_is_refused(tasks, columns, message):
    with pytest.raises(InputError, match=message):
        accuracy(tasks["intent"], columns)


@pytest.mark.parametrize("kind", KINDS)
def test_a_perfect_column_beside_an_unexplained_one_has_to_be_named(tasks, kind):
    field, _, _, metric = KINDS[kind]
    rows = [
        row | {"model": "m", "latency_ms": n, "date": f"May {n}"} for n, row in enumerate(dialoglue.export(tasks[kind]))
    ]
    assert dialoglue.score(tasks[kind], rows)["metrics"][metric] == pytest.approx(100)
    rows = [row | {"bert": said} for row, said in zip(rows, ["Money", "Bikes", "Money", "Money"], strict=True)]
    with pytest.raises(InputError, match=f"in '{field}' or 'bert'.*`prediction_column=`"):
        dialoglue.score(tasks[kind], rows)
    assert dialoglue.score(tasks[kind], rows, prediction_column=field)["metrics"][metric] == pytest.approx(100)


@pytest.mark.parametrize(
    "columns",
    [
        {"correct": 1, "gold": LABELS, "response": LABELS, "usage": [{"tokens": 3}] * 4},
        {"reasoning": list("abcd"), "request_id": list("efgh")},
        {"ranking": [[{"label": label, "score": 0.9}] for label in LABELS], "shop": list("ABAA")},
    ],
    ids="+".join,
)
def test_a_perfect_model_may_have_its_ranking_and_notes_beside_its_labels(tasks, columns):
    assert accuracy(tasks["intent"], {"label": LABELS, **columns}) == 100


@pytest.mark.parametrize(
    "columns",
    [
        {"probs": np.eye(4).tolist()},
        {f"p_{label}": own for label, own in zip(LABELS, np.eye(4) * 0.9, strict=True)},
        {"response": [f"It is {label}." for label in LABELS]},
    ],
    ids="+".join,
)
def test_perfect_labels_beside_class_scores_or_replies_have_to_be_marked_or_named(tasks, columns):
    with pytest.raises(InputError, match=f"in 'label'.* '{next(iter(columns))}'.*`prediction_column=`"):
        accuracy(tasks["intent"], {"label": LABELS, **columns})
    assert accuracy(tasks["intent"], {"label": LABELS, **columns}, prediction_column="label") == 100
    assert accuracy(tasks["intent"], {"prediction": LABELS, **columns}) == 100


def test_a_confidence_is_not_dropped_in_silence(tasks):
    def score(*confidences):
        return dialoglue.score(
            tasks["intent"], pd.DataFrame({"id": IDS, "label": HALF_LABELS, "confidence": confidences})
        )

    assert score("0,5", "1", "0,25", "0") == score(0.5, 1, 0.25, 0)
    assert "Left out 1 value in 'confidence'" in score("high", 1, 0.25, 0)["warnings"][0]


def test_a_place_within_a_reply_can_be_named(tasks):
    columns = {"label": LABELS, "choices": [[{"message": {"content": label}}] for label in HALF_LABELS]}
    with pytest.raises(InputError, match=r"or 'choices\.0\.message\.content'"):
        accuracy(tasks["intent"], columns)
    assert accuracy(tasks["intent"], columns, prediction_column="choices.0.message.content") == 50


def test_a_header_may_have_labels_in_it(tasks, tmp_path):
    ticks = dict(zip(LABELS, np.eye(4, dtype=int)[[0, 1, 0, 0]].T, strict=True))
    pd.DataFrame({"id": IDS, "labels": LABELS, **ticks}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="'labels' looks like a copy of the gold"):
        dialoglue.score(tasks["multilabel"], tmp_path / "a.csv")


def test_a_score_that_a_sheet_shows_rounded_is_read_exactly(tasks, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"id": IDS, "prediction": [0.05, 0.15, 0.25, 0.35]}).to_excel(writer, index=False)
        for cell in writer.book.active["B"]:
            cell.number_format = "0"
    assert dialoglue.score(tasks["regression"], tmp_path / "a.xlsx")["metrics"]["pearson"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("columns", "named", "expected"),
    [
        ({"intent": LABELS, "tags": TAGS, "pred_intent": HALF_LABELS, "prediction": TAGS}, None, (100, 50)),
        ({"predicted_intent": LABELS, "tags": TAGS}, None, (100, 100)),
        ({"intent": LABELS, "labels": HALF_TAGS}, None, (50, 100)),
        ({"intent": LABELS, "tags": TAGS, "pred_tags": HALF_TAGS}, None, (50, None)),
        ({"intent": LABELS, "tags": TAGS, "a": HALF_LABELS, "b": HALF_TAGS}, ["a", "b"], (50, 50)),
        ({"intent": LABELS, "tags": TAGS, "b": HALF_TAGS}, "b", (50, None)),
        ({"label": LABELS, "m": [{"intent": "rent", "tags": tags} for tags in HALF_TAGS]}, "m", (50, 25)),
        ({"tags": [str(np.array(tags.split())) for tags in HALF_TAGS]}, None, (50, None)),
    ],
    ids=range(8),
)
def test_both_parts_of_a_joint_task(tasks, columns, named, expected):
    metrics = dialoglue.score(tasks["joint"], pd.DataFrame({"id": IDS, **columns}), prediction_column=named)["metrics"]
    assert (metrics["f1"], metrics.get("accuracy")) == expected


def test_gold_tags_are_not_scored_beside_predicted_intents_alone(tasks):
    frame = pd.DataFrame({"id": IDS, "intent": LABELS, "tags": TAGS, "pred_intent": HALF_LABELS})
    for named in (None, "pred_intent"):
        result = dialoglue.score(tasks["joint"], frame, prediction_column=named)
        assert (result["main_metric"], result["metrics"]["accuracy"], result["metrics"]["f1"]) == ("accuracy", 50, 0)
        assert "'tags' looks like the gold" in result["warnings"][0]


def test_tags_that_equal_the_gold_beside_worse_predicted_intents_have_to_be_named(tasks):
    frame = pd.DataFrame({"id": IDS, "tags": TAGS, "pred_intent": HALF_LABELS})
    with pytest.raises(InputError, match=r"'tags' looks like the gold.*name both"):
        dialoglue.score(tasks["joint"], frame)
    for named, f1 in ((["tags", "pred_intent"], 100), ("pred_intent", 0)):
        metrics = dialoglue.score(tasks["joint"], frame, prediction_column=named)["metrics"]
        assert (metrics["f1"], metrics["accuracy"]) == (f1, 50)


def test_whole_replies_are_taken_apart_and_a_broken_one_stays_wrong(tasks):
    replies = [
        f"```json\n{json.dumps({'Intent': label, 'slots': {'place': place}})}\n```"
        for label, place in zip(HALF_LABELS, PLACES, strict=True)
    ]
    frame = pd.DataFrame({"id": IDS, "label": LABELS, "tags": TAGS, "response": ["Sorry.", *replies[1:]]})
    metrics = dialoglue.score(tasks["joint"], frame, prediction_column="response", normalize=True)["metrics"]
    assert (metrics["f1"], metrics["accuracy"]) == (75, 25)
    states = [*({"state": row["state"]} for row in KINDS["state"][1][:3]), "Sorry."]
    turns = pd.DataFrame({"id": [f"d:{turn}" for turn in range(4)], "prediction": states})
    assert dialoglue.score(tasks["state"], turns, normalize=True)["metrics"]["joint_goal_accuracy"] == 75


@pytest.mark.parametrize(
    ("kind", "columns", "remedy"),
    [
        *((kind, {parts[0]: "no idea"}, "Correct them") for kind, parts in KINDS.items()),
        ("state", {"state": [{"TO": "a"}] * 4}, "`normalize=True` reads them"),
        ("slots", {"spans": [[{"slot": "place", "start": "3", "end": "7"}]] * 4}, "`normalize=True` reads them"),
        ("joint", {"tags": HALF_TAGS, "pred_intent": [0, 1, 0, 0]}, "Correct them"),
    ],
)
def test_a_file_without_a_readable_prediction_is_an_error(tasks, kind, columns, remedy):
    frame = pd.DataFrame({"id": [row["id"] for row in dialoglue.export(tasks[kind])], **columns})
    with pytest.raises(InputError, match=f"no prediction can be read.*{remedy}"):
        dialoglue.score(tasks[kind], frame)


def conll(path, *columns, header=""):
    sentences = (
        "\n".join(map(" ".join, zip(*map(str.split, parts), strict=True)))
        for parts in zip(TEXTS, *columns, strict=True)
    )
    path.write_text(header + "\n\n".join(sentences))
    return path


def test_conll_with_the_gold_and_the_predictions(tasks, tmp_path):
    def f1(*columns, header="", **arguments):
        path = conll(tmp_path / "a.conll", *columns, header=header)
        return dialoglue.score(tasks["slots"], path, **arguments)["metrics"]["f1"]

    chunks = [tags.replace("place", "NP") for tags in TAGS]
    assert f1(TAGS, HALF_TAGS) == f1(chunks, HALF_TAGS) == f1(HALF_TAGS, TAGS, prediction_column="2") == 50
    assert f1(HALF_TAGS, TAGS, header="word pred gold\n") == 50 and f1(TAGS, TAGS) == 100
    with pytest.raises(InputError, match="in '2' or '3'"):
        f1(HALF_TAGS, TAGS)


def test_rows_without_an_id_column(tasks):
    frame = pd.DataFrame({"sentence": TEXTS, "example_id": IDS, "label": HALF_LABELS})[::-1]
    for columns in (["sentence", "label"], ["example_id", "label"]):
        assert dialoglue.score(tasks["intent"], frame[columns])["metrics"]["accuracy"] == 50
    with pytest.raises(InputError, match="out of order"):
        dialoglue.score(tasks["intent"], frame[["label"]])
    turns = [{"Dialogue": "d", "Turn": float(turn), "State": {}} for turn in range(4)]
    assert dialoglue.score(tasks["state"], turns)["metrics"]["joint_goal_accuracy"] == 25


def test_a_file_in_a_code_fence(tasks, tmp_path):
    block = f"```json\n{json.dumps(HALF_LABELS, indent=1)}\n```\n"
    (tmp_path / "a.json").write_text(f"Here they are:\n{block}Anything else?")
    assert dialoglue.score(tasks["intent"], tmp_path / "a.json")["metrics"]["accuracy"] == 50
    (tmp_path / "a.json").write_text(block * 2)
    with pytest.raises(InputError, match="several code fences"):
        dialoglue.score(tasks["intent"], tmp_path / "a.json")


@pytest.mark.parametrize(("labels", "written"), [("0 1", "0.0 1.0"), ("1.0 2.0", "1 2"), ("true false", "True FALSE")])
def test_labels_and_ids_as_a_data_frame_writes_them(tmp_path, labels, written):
    rows = [{"id": n, "text": f"text {n}", "label": label} for n, label in enumerate(labels.split())]
    write_lines(tmp_path / "test.jsonl", rows)
    path = tmp_path.parent / f"{tmp_path.name}.csv"
    path.write_text("id,label,correct\n" + "".join(f"{n}.0,{label},1\n" for n, label in enumerate(written.split())))
    assert dialoglue.score(tmp_path, path)["metrics"]["accuracy"] == 100


def test_a_named_column_is_stored_without_its_rivals(tasks, cli, tmp_path):
    pd.DataFrame({"id": IDS, "label": LABELS, "gpt4": HALF_LABELS}).to_csv(tmp_path / "a.csv")
    refused = cli("score", tasks["intent"], "a.csv")
    assert refused.code == 2 and "--prediction-column" in refused.err
    assert "no column 'gpt5'" in cli("score", tasks["intent"], "a.csv", "--prediction-column", "gpt5").err
    stored = cli("score", tasks["intent"], "a.csv", "--prediction-column", "gpt4", "--name", "m", "--json").json
    again = cli("score", tasks["intent"], f"{stored['dir']}/predictions.jsonl", "--json").json
    assert stored["metrics"]["accuracy"] == again["metrics"]["accuracy"] == 50


def test_a_model_that_is_run_here_is_scored_whatever_it_predicts(tasks, tmp_path):
    class Lost:
        def predict(self, examples):
            return [{"label": "no idea", "second_guess": "rent"} for _ in examples]

    (run,) = dialoglue.run(tasks["intent"], Lost(), out=tmp_path)["runs"]
    assert run["metrics"]["accuracy"] == dialoglue.score(tasks["intent"], run["dir"])["metrics"]["accuracy"] == 0
