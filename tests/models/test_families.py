import json
import shutil

import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.kinds import KINDS
from dialoglue.types.example import is_blank
from dialoglue.types.trees import parse_tree
from helpers.tiny_encoders import ARCHITECTURES, QUICK, THOROUGH
from helpers.toy_tasks import slot_row

ODD_TEXTS = ["", "  ", "\u200b", "go ] to [SL:X \\", "東京 👍🏽 cafe\u0301", "[SEP] [MASK]", "to the park " * 60]


@pytest.fixture
def tasks(parse_card):
    return {"intent": "demo-intents", "slots": "demo-slots", "parse": parse_card}


def training_metrics(task, model):
    return dialoglue.score(task, model.predict_unmarked(dialoglue.export(task, "train", labels=False)), split="train")[
        "metrics"
    ]


@pytest.mark.parametrize("recipe", ["fast", "bert"])
@pytest.mark.parametrize("kind", ["intent", "slots", "parse"])
def test_every_head_learns_and_predicts_any_text(tasks, tiny_encoder, kind, recipe):
    model = dialoglue.fit(tasks[kind], recipe, encoder=tiny_encoder(), options=THOROUGH)
    assert training_metrics(tasks[kind], model)[KINDS[kind].main_metric] > 85
    for text, prediction in zip(ODD_TEXTS, model.predict(ODD_TEXTS), strict=True):
        KINDS[kind].read(prediction, labelled=not is_blank(text))  # Raises unless the prediction is well formed.
        assert prediction["text"] == text and 0 <= prediction["confidence"] <= 1
    assert [model.predict(text)[0]["text"] for text in ODD_TEXTS] == ODD_TEXTS


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("kind", "recipe"), [("intent", "bert"), ("slots", "fast"), ("parse", "strong")])
def test_a_reloaded_model_predicts_the_same(tasks, tiny_encoder, tmp_path, architecture, kind, recipe):
    model = dialoglue.fit(tasks[kind], recipe, encoder=tiny_encoder(architecture), options=QUICK)
    model.save(tmp_path)
    rows = dialoglue.export(tasks[kind])
    assert dialoglue.load(tmp_path).predict(rows) == model.predict(rows)


@pytest.mark.parametrize("recipe", ["majority", "tfidf", "probe", "fast"])
def test_a_copied_run_needs_neither_its_encoder_nor_pickle(tiny_encoder, tmp_path, recipe):
    encoder = shutil.copytree(tiny_encoder(), tmp_path / "encoder") if recipe in ("probe", "fast") else None
    options = QUICK if recipe == "fast" else None
    result = dialoglue.run("demo-intents", recipe, encoder=encoder, options=options, out=tmp_path / "runs")["runs"][0]
    copy = shutil.copytree(result["dir"], tmp_path / "copy")
    for original in filter(None, (tmp_path / "runs", encoder)):
        shutil.rmtree(original)
    stored = [json.loads(line) for line in (copy / "predictions.jsonl").read_text().splitlines()]
    assert dialoglue.load(copy).predict(dialoglue.export("demo-intents")) == stored
    assert {file.suffix for file in (copy / "model").rglob("*.*")} <= {".json", ".safetensors"}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("task", ["demo-intents", "demo-slots", "demo-state"])
def test_the_seed_decides_the_predictions(tiny_encoder, task, precision):
    options = QUICK | {"precision": precision} | ({"max_steps": 3, "batch_size": 4} if precision == "bf16" else {})
    models = [dialoglue.fit(task, encoder=tiny_encoder(), options=options, seed=seed) for seed in (0, 0, 1)]
    first, again, other = ((model.training["curve"], model.predict(dialoglue.export(task))) for model in models)
    assert first == again != other


def test_patience_stops_training_and_the_best_epoch_is_kept(tiny_encoder):
    options = THOROUGH | {"validations": 0, "patience": 3}
    model = dialoglue.fit("demo-intents", "bert", encoder=tiny_encoder(), options=options)
    scores = [point["validation"] for point in model.training["curve"]]
    assert len(scores) == scores.index(max(scores)) + 1 + 3 < options["epochs"]
    predictions = model.predict(dialoglue.export("demo-intents", "validation"))
    assert dialoglue.score("demo-intents", predictions, split="validation")["metrics"]["accuracy"] == max(scores)


def test_tfidf_handles_two_labels_and_a_threshold_rejects_the_unfamiliar(make_card, tmp_path):
    rows = [{"text": text, "label": text.split()[0]} for text in ("red apple", "red rose", "blue sky", "blue sea")]
    card = make_card("intent", rows, [*rows, {"text": "qqq", "label": "none"}], extra='out_of_scope = "none"')
    dialoglue.fit(card, "tfidf").save(tmp_path / "model")
    predictions = dialoglue.load(tmp_path / "model").predict(["red apple", "blue sea", "zzz"])
    assert [prediction["label"] for prediction in predictions] == ["red", "blue", "none"]


def test_slots_overlap_follow_the_request_and_reach_past_the_window(make_card, tiny_encoder):
    padded = ["ok " * count + "in an hour" + " ok" * (count * 5 % 7) for count in (0, 1, 2, 3, 5, 7, 9, 11, 14, 20, 27)]
    rows = [slot_row(text, ("date", "in an hour"), ("time", "in an hour"), label="when") for text in padded]
    rows += [slot_row(n, (slot, n), requested=[slot], label="reply") for n in "2478" for slot in ("time", "count")]
    card = make_card("slots", rows * 2)
    model = dialoglue.fit(card, encoder=tiny_encoder(), options=THOROUGH | {"max_tokens": 16, "word_dropout": 0})
    long, time, count = model.predict(
        ["ok " * 150 + "in an hour", {"text": "4", "requested": ["time"]}, {"text": "4", "requested": ["count"]}]
    )
    assert [(span["slot"], span["text"], span["start"]) for span in long["spans"]] == [
        ("date", "in an hour", 450),
        ("time", "in an hour", 450),
    ]
    assert [[span["slot"] for span in prediction["spans"]] for prediction in (time, count)] == [["time"], ["count"]]
    assert (long["label"], time["label"]) == ("when", "reply")


@pytest.mark.parametrize("recipe", ["fast", "bert"])
def test_a_span_off_the_token_edges_is_reported_with_its_row(make_card, tiny_encoder, caplog, recipe):
    rows = [slot_row("a bike", ("x", "bike")), slot_row("a bike", ("x", "bik")), slot_row("a bike", ("x", " "))]
    dialoglue.fit(make_card("slots", rows), recipe, encoder=tiny_encoder(), options=QUICK)
    assert (
        "1 training span starting or ending inside a token, widened to whole tokens: train-1 (x 'bik')" in caplog.text
    )
    assert "1 training span with no token in it, which cannot be learnt: train-2" in caplog.text


def test_majority_is_the_floor_of_each_kind(tasks):
    assert dialoglue.fit("demo-slots", "majority").predict("two bikes")[0]["spans"] == []
    assert parse_tree(dialoglue.fit(tasks["parse"], "majority").predict("a b")[0]["parse"]) == parse_tree(
        "[IN:ROUTE a b ]"
    )
    assert training_metrics("demo-intents", dialoglue.fit("demo-intents", "majority"))["accuracy"] == 12.5


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    dialoglue.fit("demo-intents", "tfidf").save(tmp_path)
    (tmp_path / "linear.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="incomplete or damaged"):
        dialoglue.load(tmp_path)
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer dialoglue"):
        dialoglue.load(tmp_path)
