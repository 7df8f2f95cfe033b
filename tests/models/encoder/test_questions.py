"""The head `questions`, the recipes' table that selects it, and the joint model around it."""

from dataclasses import replace
from functools import partial

import pytest

import dialoglue
from dialoglue import InputError, Schema, Setting, Stage
from dialoglue.models import joint
from dialoglue.models.encoder_choice import EncoderChoice
from dialoglue.models.model_choice import ModelChoice
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.splits import Selection
from helpers.tiny_encoders import THOROUGH

ANSWERER = "deepset/tinyroberta-squad2"
ROWS = [
    {"text": "from Mill Road to City Hall", "spans": [["start", 5, 14], ["end", 18, 27]]},
    {"text": "to Elm Park from City Hall", "spans": [["end", 3, 11], ["start", 17, 26]]},
    {"text": "from Elm Park or Mill Road", "spans": [["start", 5, 13], ["start", 17, 26]]},
    {"system": "Where to?", "text": "Mill Road", "spans": [["end", 0, 9]]},
    {"text": "thanks", "spans": []},
    {"text": "", "spans": []},
]
SLOTS = {"start": "Where the ride starts. It is a station.", "end": ""}


def examples():
    kind = dialoglue.load_task("demo-slots").kind
    named = (
        row | {"spans": [dict(zip(("slot", "start", "end"), one, strict=True)) for one in row["spans"]]} for row in ROWS
    )
    return [kind.read(row | {"id": str(number)}) for number, row in enumerate(named)]


def found(predictions):
    return [[[span["slot"], span["start"], span["end"]] for span in one["spans"]] for one in predictions]


@pytest.fixture(scope="module")
def answerer(tiny_encoder, tmp_path_factory):
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    folder = tmp_path_factory.mktemp("answerer")
    torch.manual_seed(0)
    model = AutoModelForQuestionAnswering.from_pretrained(tiny_encoder())
    torch.nn.init.normal_(model.qa_outputs.weight, std=0.3)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny_encoder()).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def source(answerer, tmp_path_factory):
    options = THOROUGH | {"head": "questions", "epochs": 120, "correct_typos": False}
    recipe, folder = resolve_recipe("fast", "slots", answerer, options), tmp_path_factory.mktemp("source")
    TrainedModel.fitted(recipe, Stage(examples(), [], [], Schema("slots", slots=SLOTS), 0)).save(folder)
    return folder


@pytest.fixture(scope="module")
def with_intents(source, tiny_encoder):
    schema = Schema("slots", ("book", "thanks"), SLOTS, descriptions={"book": ROWS[1]["text"]})
    schema = replace(schema, intent_slots={"book": ["end"], "thanks": []})
    start = dialoglue.load(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joint, "resolve_recipe", partial(resolve_recipe, encoder=tiny_encoder()))
        return TrainedModel.fitted(start.recipe, Stage([], [], [], schema, 0), start=start)


def test_it_learns_several_values_of_a_slot_and_none_in_the_systems_turn(source):
    assert found(dialoglue.load(source).predict(ROWS)) == [row["spans"] for row in ROWS]


def test_it_keeps_the_checkpoints_own_layer(source, answerer):
    from safetensors.numpy import load_file

    ours, theirs = load_file(source / "head.safetensors"), load_file(f"{answerer}/model.safetensors")
    assert (ours["answer.weight"] == theirs["qa_outputs.weight"]).all()


def test_texts_that_share_a_question_do_not_see_each_other(source):
    model = dialoglue.load(source)
    alone = [model.predict(row)[0]["confidence"] for row in ROWS]
    assert [one["confidence"] for one in model.predict(ROWS)] == pytest.approx(alone, abs=1e-4)


def test_every_span_of_a_long_text_is_in_one_stretch(source):
    from dialoglue.models.encoder.decoding.questions import stretches_of

    predictor = dialoglue.load(source).estimator.slots.network.predictor
    items = predictor.items([replace(examples()[4], text=text) for text in ("to", "from Mill Road " * 90, "to")])
    extents, spans = predictor.spans(items)
    stretches = list(stretches_of(items, spans))
    assert len(stretches) > 3
    assert [number for one in stretches for number in one.spans] == list(range(len(extents)))
    assert all((one.places[one.last] == spans.last[one.spans]).all() for one in stretches)


def test_no_span_ends_inside_a_token():
    from dialoglue.models.encoder.decoding.questions import _words
    from dialoglue.models.encoder.passages import Unit

    tokens = [Unit(1, 4, 0, 0), Unit(4, 6, 1, 1), Unit(6, 8, 2, 2)]
    assert _words("luigi's", tokens, 1) == [Unit(0, 5, 0, 1), Unit(5, 7, 2, 2)]


def test_only_the_chosen_intents_slots_are_asked_about(with_intents):
    predictions = with_intents.predict([ROWS[1], "thanks"])
    assert [one["label"] for one in predictions] == ["book", "thanks"]
    assert [{span["slot"] for span in one["spans"]} for one in predictions] == [{"end"}, set()]


def test_both_models_are_in_one_folder_and_one_package(with_intents, tmp_path):
    texts = [*ROWS, "to Elm Park from City Hall " * 20]
    expected = with_intents.predict(texts)
    dialoglue.package(with_intents, tmp_path / "package")
    predictions = dialoglue.load(tmp_path / "package").predict(texts)
    assert found(predictions) == found(expected) != [[]] * len(texts)
    assert [one["label"] for one in predictions] == [one["label"] for one in expected]


def test_several_intents_take_the_source_of_slots(source, tiny_encoder, tmp_path, monkeypatch):
    card = {"kind": "multilabel", "descriptions": {"book": ROWS[1]["text"], "thanks": ""}, "slots": SLOTS}
    selection = Selection(dialoglue.load_task(card))
    assert ModelChoice("fast").recipe_for(selection).source == resolve_recipe("fast", "slots", from_schema=True).source
    monkeypatch.setattr(joint, "resolve_recipe", partial(resolve_recipe, encoder=tiny_encoder()))
    dialoglue.fit(card, setting=Setting(source=source)).save(tmp_path / "model")
    (prediction,) = dialoglue.load(tmp_path / "model").predict(ROWS[1])
    assert found([prediction]) == [ROWS[1]["spans"]]
    assert "book" in prediction["labels"]
    task = dialoglue.load_task({"test": [{"text": "to Elm Park, then", "labels": ["book"]}]}, card=card)
    (run,) = dialoglue.run(task, setting=Setting(source=source), out=tmp_path / "runs")["runs"]
    assert run["target_only"]["metrics"]["micro_f1"] == run["metrics"]["micro_f1"] > 0
    with pytest.raises(InputError, match="such a source only at `shots=0`"):
        dialoglue.fit([{"text": "Go", "labels": ["book", "thanks"]}], setting=Setting(source=source))


def test_an_encoder_that_answers_no_questions_is_refused(tiny_encoder):
    with pytest.raises(InputError, match="trained for question answering"):
        dialoglue.fit("demo-slots", encoder=tiny_encoder(), options={"head": "questions"})


def test_pretraining_is_refused():
    with pytest.raises(InputError, match="cannot be combined with masked"):
        resolve_recipe("fast", "slots", None, {"head": "questions", "pre": True})


@pytest.mark.parametrize(
    ("name", "given", "where", "head"),
    [
        ("fast", {}, {"zero_shot": True}, "questions"),
        ("strong", {}, {"zero_shot": True}, "questions"),
        ("fast", {}, {}, "described"),
        ("fast", {"head": "questions"}, {}, "questions"),
        ("fast", {}, {"source_head": "questions"}, "questions"),
        ("fast", {}, {"zero_shot": True, "source_head": "described"}, "described"),
        ("fast", {"head": "described"}, {"zero_shot": True}, "described"),
        ("fast", {"encoder": "mine"}, {"zero_shot": True}, "described"),
        ("fast", {"pre": True}, {"zero_shot": True}, "described"),
        ("multilingual", {}, {"zero_shot": True}, "described"),
        ("fast-self", {}, {"zero_shot": True}, "described"),
    ],
)
def test_the_table_for_zero_shots_goes_whole_with_its_head(name, given, where, head):
    options = resolve_recipe(name, "slots", None, given, transfer=True, **where).options
    assert options.head == head
    assert ("squad2" in options.encoder) == (options.batch_size == 6) == (head == "questions")


def test_texts_that_the_answerer_cannot_read_get_the_usual_head(monkeypatch):
    selection = Selection(dialoglue.load_task("demo-slots"), Setting(shots=0, source="snips"))
    recipe = ModelChoice("fast").recipe_for(selection)
    monkeypatch.setattr("dialoglue.models.encoder_choice._samples", lambda _: [])
    assert EncoderChoice().applied(recipe, selection).encoder == ANSWERER
    monkeypatch.setattr("dialoglue.models.encoder_choice._fault", lambda encoder, _: "no" * (encoder == ANSWERER))
    assert EncoderChoice().applied(recipe, selection).options.head == "described"
