import pytest

import dialoglue
from dialoglue import InputError, Schema, Stage
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.models.wordings import wording_rows
from helpers.tiny_encoders import QUICK, THOROUGH
from helpers.toy_tasks import slot_row

MEANINGS = {"a": "my tyre is flat", "b": "where can i park the bike", "c": "refund my card"}
DESCRIBED = "".join(f'descriptions.{label} = "{words}"\n' for label, words in MEANINGS.items())


def labels_for_meanings(model):
    return [one["ranking"][0]["label"] for one in model.predict(list(MEANINGS.values()))]


def test_an_intent_stands_for_its_name_its_description_and_both():
    described = {"find_dock": " where to park ", "FindDock": "a free dock", "pay": "", "other": "anything else"}
    rows = wording_rows(
        Schema("intent", tuple(described), descriptions=described, out_of_scope="other"), named=["lost_item"]
    )
    assert [(row.target, row.text) for row in rows] == [
        ("FindDock", "a free dock"),
        ("FindDock", "find dock: a free dock"),
        ("find_dock", "where to park"),
        ("find_dock", "find dock: where to park"),
        ("lost_item", "lost item"),
        ("pay", "pay"),
    ]


@pytest.mark.parametrize("name", ["fast", "probe", "tfidf"])
@pytest.mark.parametrize("kind", ["intent", "multilabel"])
def test_descriptions_alone_make_a_model(tiny_encoder, name, kind):
    recipe = resolve_recipe(name, kind, None if name == "tfidf" else tiny_encoder())
    model = TrainedModel.fitted(recipe, Stage([], [], [], Schema(kind, tuple(MEANINGS), descriptions=MEANINGS), 0))
    assert labels_for_meanings(model) == list(MEANINGS)


@pytest.mark.parametrize("name", ["fast", "probe", "tfidf"])
def test_a_described_intent_needs_no_row_beside_those_that_have_some(tiny_encoder, make_card, name):
    card = make_card("intent", [{"text": "hello", "label": "a"}, {"text": "thanks", "label": "b"}], extra=DESCRIBED)
    model = dialoglue.fit(card, name, encoder=None if name == "tfidf" else tiny_encoder())
    assert labels_for_meanings(model) == list(MEANINGS)


@pytest.mark.parametrize("head", ["spans", "linear"])
def test_a_joint_head_learns_a_descriptions_intent_and_not_that_it_has_no_values(tiny_encoder, make_card, head):
    card = make_card("slots", [slot_row(MEANINGS["a"], ("part", "tyre"), label="a")], extra=DESCRIBED)
    keys = THOROUGH | {"head": head, "value_swap": 0.0, "word_dropout": 0.0, "epochs": 60}
    model = dialoglue.fit(card, encoder=tiny_encoder(), options=keys)
    assert labels_for_meanings(model) == list(MEANINGS)
    assert [span["text"] for span in model.predict(MEANINGS["a"])[0]["spans"]] == ["tyre"]


def test_an_intent_is_added_by_its_description(tiny_encoder, tmp_path):
    model = dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=QUICK)
    model.add_examples(descriptions={"helmet": "lend me a helmet"})
    model.save(tmp_path / "model")
    stored = dialoglue.load(tmp_path / "model")
    assert stored.predict("lend me a helmet")[0]["ranking"][0]["label"] == "helmet"
    assert stored.schema.descriptions == {"helmet": "lend me a helmet"}
    with pytest.raises(InputError, match="a text for each intent"):
        model.add_examples(descriptions=["helmet"])
