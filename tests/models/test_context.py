"""Models that read the system's turn."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from fastapi.testclient import TestClient

import dialoglue
from dialoglue.kinds import KINDS
from dialoglue.models.context import question_in
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.server.serve import prediction_app
from helpers.prompting import ask, prompt_of, server  # noqa: F401
from helpers.replies import AGENT, CANCEL, KEEP, TEST, TRAIN
from helpers.tiny_encoders import QUICK, THOROUGH


def fitted(records, name="tfidf", kind="intent", **options):
    rows = [KINDS[kind].read(record) for record in KINDS[kind].numbered(records)]
    recipe = resolve_recipe(name, kind)
    recipe = recipe.with_options(recipe.options.model_copy(update=options))
    return TrainedModel.fitted(recipe, dialoglue.Stage(rows, [], [], KINDS[kind].schema(rows), seed=0))


def labels(records, field="label"):
    return [record[field] for record in records]


def after(text, *turns):
    return [{"text": text, "system": turn} for turn in turns]


@pytest.fixture(scope="module")
def model():
    return fitted(TRAIN)


def test_a_reply_goes_by_its_question_however_long_the_turn(model, tmp_path):
    assert labels(model.predict(TEST)) == labels(TEST)
    long = [one | {"system": "Our agents ride bikes all day. " * 300 + one["system"]} for one in TEST]
    assert labels(model.predict(long)) == labels(TEST)
    model.save(tmp_path / "model")
    assert dialoglue.load(tmp_path / "model").predict(TEST) == model.predict(TEST)
    assert model.predict(TEST[3], top=2)[0]["ranking"] == model.predict(TEST)[3]["ranking"][:2]


def test_the_command_line_gives_a_turn_before_all_texts_or_before_each(model, cli, tmp_path):
    model.save(folder := tmp_path / "model")
    expected = model.predict(after("yes", CANCEL, AGENT))
    assert cli("predict", folder, "yes", "yes", "--system", CANCEL, "--system", AGENT).records == expected
    assert labels(cli("predict", folder, "yes", "no", "--system", AGENT).records, "system") == [AGENT] * 2
    assert "once for each text" in cli("predict", folder, "yes", "--system", CANCEL, "--system", AGENT).err


@pytest.mark.parametrize("key", ["System", "sytem"])
def test_a_turn_under_a_misspelt_key_is_refused(model, key):
    for predict in (model.predict, model.predict_unmarked):
        with pytest.raises(dialoglue.InputError, match="Call it 'system'"):
            predict([{"text": "yes", key: CANCEL}])


def test_replies_that_share_no_word_are_alike_by_their_use():
    new = [one for one in TRAIN if (one["text"], one["label"]) == ("sure", "agent")]
    model = fitted([one for one in TRAIN if one not in new])
    assert labels(model.predict(new)) == ["agent"] * 3


def test_a_request_and_an_off_topic_text_are_the_same_after_any_turn(model):
    requests = model.predict_unmarked(after("when do you open", None, CANCEL, AGENT))
    assert labels(requests) == ["hours"] * 3
    assert len(set(labels(requests, "confidence"))) == 1
    alone, asked = labels(model.predict(after("my zebra plays jazz", None, CANCEL)), "in_scope")
    assert alone == asked < model.predict(after("yes", CANCEL))[0]["in_scope"] / 2


def test_turns_that_are_noise_change_no_label():
    task, random = dialoglue.load_task("demo-intents"), Random(0)
    train, rows = (
        [replace(row, context={"system": random.choice([CANCEL, KEEP, AGENT])}) for row in task.split(split)]
        for split in ("train", "validation")
    )
    model = fitted(map(task.kind.write, train))
    assert labels(model.predict(rows)) == labels(model.predict([row.text for row in rows]))


def test_vectors_part_only_the_replies(model):
    replies, requests = (model.encode(after(text, CANCEL, AGENT)) for text in ("yes", "when do you open"))
    assert replies[0] @ replies[1] < 0.9
    assert np.allclose(requests, model.encode("when do you open"))


def test_sets_of_labels_and_joint_intents_go_by_the_question():
    sets = fitted([one | {"labels": [one["label"]]} for one in TRAIN], kind="multilabel")
    assert labels(sets.predict(TEST), "labels") == [[label] for label in labels(TEST)]
    assert labels(fitted([one | {"spans": []} for one in TRAIN], kind="slots").predict(TEST)) == labels(TEST)


def test_the_classifier_takes_a_table_with_turns():
    import pandas as pd

    train, test = pd.DataFrame(TRAIN), pd.DataFrame(TEST)
    classifier = dialoglue.IntentClassifier("tfidf").fit(train[["system", "text"]], train["label"])
    assert classifier.score(test[["system", "text"]], test["label"]) > 0.9


@pytest.mark.parametrize("turn", [None, "You are a helpful assistant."])
def test_a_model_without_turns_says_that_it_reads_none(turn, caplog):
    model = fitted([one | {"system": turn} for one in TRAIN[-8:]])
    (prediction,) = model.predict(after("when do you open", CANCEL))
    assert "does not read `system`" in caplog.text
    assert prediction["ranking"] == model.predict("when do you open")[0]["ranking"]


def test_the_server_takes_turns(model):
    client = TestClient(prediction_app(model))
    reply = client.post("/predict", json={"inputs": after("yes", CANCEL, KEEP)}).json()
    assert labels(reply["predictions"]) == ["cancel", "keep"]
    assert client.post("/model/parse", json={"text": "yes", "system": AGENT}).json()["intent"]["name"] == "agent"
    assert 'name="system"' in client.get("/").text


@pytest.mark.parametrize(
    ("turn", "question"),
    [("Done. Anything else? Say yes or no.", "Anything else?"), ("It is 3.50. Name a dock", "Name a dock")],
)
def test_the_question_of_a_turn(turn, question):
    assert question_in(turn) == question


def test_examples_with_turns_come_and_go(tiny_encoder):
    model = fitted(TRAIN, "fast", encoder=str(tiny_encoder()), **QUICK)
    helmet = "Would a helmet be good for your trip?"
    model.add_examples([{"text": text, "system": helmet, "label": "helmet"} for text in ("yes", "sure")])
    assert labels(model.predict(after("yes", helmet, CANCEL, AGENT))) == ["helmet", "cancel", "agent"]
    model.remove_intent("helmet")
    assert "helmet" not in labels(model.predict(after("yes", helmet), top=9)[0]["ranking"])


def test_a_value_gets_the_slot_that_was_asked_for_and_is_never_in_the_turn(tiny_encoder):
    turns = {"start": "You are at the park. Where from?", "end": "You are at the park. Where to?"}
    rows = [
        {"text": place, "system": turn, "spans": [{"slot": slot, "start": 0, "end": len(place)}]}
        for slot, turn in turns.items()
        for place in ("park", "station", "market", "river")
    ]
    options = THOROUGH | {"epochs": 100, "small_rows": 0, "value_swap": 0, "word_dropout": 0}
    found = fitted(rows, "fast", "slots", encoder=str(tiny_encoder()), **options).predict(
        after("park", *turns.values())
    )
    spans = [[(span["slot"], span["start"], span["end"]) for span in one["spans"]] for one in found]
    assert spans == [[("start", 0, 4)], [("end", 0, 4)]]


@pytest.mark.parametrize(("name", "options"), [("prompted", {}), ("cascade", QUICK | {"sure": 1.0})])
def test_a_prompt_shows_the_turns_of_the_row_and_of_its_examples(name, options, ask, server):  # noqa: F811
    ask({"train": TRAIN, "validation": TEST[:1], "test": TEST[1:2]}, {"examples": 2, **options}, name)
    prompt = prompt_of(server.bodies[-1])
    assert prompt.endswith(f"Text: yes please\nIn reply to the system's: {TEST[1]['system']}\nAnswer:")
    assert prompt.count("In reply to") == 3
