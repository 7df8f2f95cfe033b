"""The head `described`, on model-written dialogues."""

import re
import shutil
from dataclasses import replace
from random import Random

import pytest
import torch

import dialoglue
from dialoglue import InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tracker.catalogue import Catalogue, View, take_inventory
from dialoglue.models.encoder.tracker.choices import STATE, Choices
from dialoglue.models.encoder.tracker.labels import labelled
from dialoglue.models.encoder.tracker.scorer import loss_of_choices
from dialoglue.models.encoder.tracker.turns import tokenise_turns
from dialoglue.models.encoder.tracker.variation import Variation
from dialoglue.models.encoder.tracker.words import cases_of
from dialoglue.models.recipes import resolve_recipe
from dialoglue.support.notices import collect_warnings
from helpers import schema_guided as sgd
from helpers.tiny_encoders import QUICK
from helpers.tiny_encoders import THOROUGH as FOR_SMALL_HEADS
from helpers.toy_tasks import dialogue

HEAD = {"head": "described"}
THOROUGH = FOR_SMALL_HEADS | HEAD | {"learning_rate": 2e-3, "head_learning_rate": 1e-3, "word_dropout": 0}


def turns(*exchanges, name="d"):
    records = [{"dialogue": name, "system": system, "text": text, "state": state} for system, text, state in exchanges]
    return list(map(KINDS["state"].read, KINDS["state"].numbered(records)))


@pytest.fixture(scope="module")
def prepared(tiny_encoder):
    backbone = Backbone.open(tiny_encoder(), 64)
    tokenizer = backbone.tokenizer

    def prepare(rows):
        catalogue = Catalogue(take_inventory(rows, Schema("state")), tokenizer.is_word)
        return catalogue, labelled(tokenise_turns(tokenizer, rows), rows, catalogue), backbone

    return prepare


def right_values(turn, catalogue):
    choices = Choices([turn], [View.of(turn, catalogue)], catalogue, None)
    return {choices.value(0, 0, STATE, choice) for choice in choices.right()[0, 0, STATE].nonzero()[0].tolist()}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return sgd.write_release(tmp_path_factory.mktemp("release"), trains_on_ferries=True)


@pytest.fixture(scope="module")
def tracker(release, tiny_encoder):
    return dialoglue.fit(release, encoder=tiny_encoder(), options=THOROUGH | {"epochs": 40, "validations": 1})


def test_it_learns_states_intents_and_requested_slots(tracker, release):
    scores = dialoglue.score(
        release, tracker.predict_unmarked(dialoglue.export(release, "train", labels=False)), split="train"
    )
    names = "strict_joint_goal_accuracy", "active_intent_accuracy", "requested_slots_f1"
    assert [scores["metrics"][name] for name in names] == [100, 100, 100]


def test_it_looks_only_at_the_turns_services_and_remembers_the_others(tracker, tmp_path):
    tracker.save(tmp_path)
    live = dialoglue.load(tmp_path)
    assert live.update("", "I need two bikes", services=["Bikes_1"]) == {"Bikes_1-count": "2"}
    assert "Bikes_1-count" not in live.update("", "Fine", services=["Ferries_1"])
    assert live.update("", "Fine", services=["Bikes_1"])["Bikes_1-count"] == "2"
    with pytest.raises(InputError, match="Trams_1"):
        live.update("", "A tram", services=["Trams_1"])


def test_it_predicts_any_text_with_or_without_services(tracker):
    texts = ["", "\u200b", "?", "東京 👍🏽", "[SEP]", "ok " * 200 + "from Mill Road"]
    for named in ({}, {"services": []}, {"services": ["Bikes_1"]}):
        rows = [{"dialogue": n, "system": texts[n - 1], "text": text, **named} for n, text in enumerate(texts)]
        for prediction in tracker.predict(rows):
            assert set(prediction["state"]) <= set(tracker.schema.slots) and 0 <= prediction["confidence"] <= 1


def test_a_value_that_the_system_offered_can_be_accepted_turns_later(prepared):
    rows = turns(
        ("Try the Old Mill?", "Is it far?", {}),
        ("Not very.", "Is it open?", {}),
        ("It is.", "Good, then.", {"dock": "old mill"}),
    )
    catalogue, items, _ = prepared(rows)
    assert [turn.offered for turn in items] == [{"dock": "old mill"}, {}, {}]
    assert right_values(items[2], catalogue) == {"old mill"}


def test_values_that_recur_are_no_closed_list_but_those_never_said_are():
    rows = [
        row
        for n in range(9)
        for row in turns(("", "play Heat, subtitled", {"title": "Heat", "captions": "true"}), name=str(n))
    ]
    slots = take_inventory(rows, Schema("state"))["slots"]
    assert {name: slot["implied"] for name, slot in slots.items()} == {"title": [], "captions": ["true"]}


@pytest.mark.parametrize(("labels", "written"), [(("5 pm", "5:00 pm"), "5PM"), (("17:00", "17:00"), "17:00")])
def test_a_value_is_written_as_said_only_if_the_labels_are(prepared, labels, written):
    said = zip(("5 pm", "5:00 pm"), labels, strict=True)
    catalogue, _, _ = prepared(
        [row for text, label in said for row in turns(("", f"at {text}", {"time": label}), name=text)]
    )
    assert catalogue.lexicon.written(0, "5PM") == written


def test_a_swapped_value_is_swapped_in_the_text_and_the_label_alike(prepared):
    catalogue, (turn,), backbone = prepared(turns(("Is it Old Mill?", "Yes, Old Mill.", {"dock": "Old Mill"})))
    vary = Variation(catalogue, backbone, [turn], 0.99)
    varied = [vary(turn, Random(seed)) for seed in range(20)]
    assert len({one.target["dock"] for one in varied}) > 5
    for one in varied:
        assert one.example.system == f"Is it {one.target['dock']}?"
        assert re.fullmatch(rf"Yes, (\w+ ){{0,2}}{one.target['dock']}( \w+){{0,2}}\.", one.example.text)
        assert right_values(one, catalogue) == {one.target["dock"]}


def test_a_task_without_services_leaves_a_sources_services_behind(release, make_card, tiny_encoder):
    card = make_card("state", [row for name in "abcd" for row in dialogue(name, {"food": "thai"})])
    model = dialoglue.fit(
        card, setting=dialoglue.Setting(source=str(release)), encoder=tiny_encoder(), options=QUICK | HEAD
    )
    assert list(model.estimator.network.inventory["slots"]) == ["food"]
    assert model.predict("thai")[0].keys() == {"id", "dialogue", "turn", "system", "text", "state", "confidence"}


def test_an_offer_that_is_declined_is_learnt_as_well_as_one_that_is_accepted(tiny_encoder):
    schema = Schema("state", values=dict.fromkeys(("inn-area", "pub-area"), ("north", "south")) | {"inn-beds": ("1",)})
    opening = "", "An inn with 1 bed", {"inn-beds": "1"}
    rows = turns(opening, ("There is an inn in the north.", "No, thanks.", {"inn-beds": "1"}))
    rows += turns(("", "A pub in the south", {"pub-area": "south"}), name="other")
    schema = replace(schema, slots=dict.fromkeys(schema.values, ""))
    tokenizer = Backbone.open(tiny_encoder(), 64).tokenizer
    catalogue = Catalogue(take_inventory(rows, schema), tokenizer.is_word)
    assert labelled(tokenise_turns(tokenizer, rows), rows, catalogue)[1].offered == {"inn-area": "north"}


def test_a_value_is_forgotten_in_training_only_if_the_turn_says_it_again(prepared):
    state = {"dock": "old mill"}
    rows = turns(("", "From Old Mill", state), ("", "Thanks", state), ("Old Mill, then.", "Yes", state))
    catalogue, items, backbone = prepared(rows)
    vary = Variation(catalogue, backbone, items, 0)
    forgotten = [sum(not vary(turn, Random(seed)).memory.state for seed in range(50)) for turn in items[1:]]
    assert forgotten[0] == 0 < forgotten[1]


def test_a_declared_list_is_completed_by_the_values_that_recur():
    areas = "north", "east", "east", "west"
    rows = [row for n, area in enumerate(areas) for row in turns(("", area, {"area": area}), name=str(n))]
    inventory = take_inventory(rows, Schema("state", slots={"area": ""}, values={"area": ("north", "south")}))
    assert Catalogue(inventory, bool).lexicon.choices == [["north", "south", "east"]]


def served(name, service, said, value=None):
    return {
        "dialogue": name,
        "turn": 0,
        "text": said,
        "services": [service],
        "intents": {service: "Book"},
        "state": {f"{service}-time": value or said},
    }


def test_without_a_schema_a_service_that_training_lacks_gets_an_empty_frame(make_card, tiny_encoder):
    card = make_card("state", [served(name, "Bikes", "noon") for name in "abcd"])
    model = dialoglue.fit(card, encoder=tiny_encoder(), options=QUICK)
    with collect_warnings() as warnings:
        assert model.predict({"dialogue": "d", "text": "noon", "services": ["Trams"]})[0]["state"] == {}
    assert "services Trams" in warnings[0]


def test_labels_that_are_normalised_stay_so_after_a_verbatim_source(make_card, tiny_encoder):
    source = make_card(
        "state", [served(said, "Bikes", said) for said in ("5 pm", "5:00 pm", "5PM", "6 pm")], name="said"
    )
    card = make_card("state", [served(name, "Trams", "5 pm", "17:00") for name in "abcd"], name="normalised")
    model = dialoglue.fit(card, setting=dialoglue.Setting(source=str(source)), encoder=tiny_encoder(), options=QUICK)
    catalogue = model.estimator.network.predictor.catalogue
    assert catalogue.lexicon.written(catalogue.numbers["Trams-time"], "9 pm") == "21:00"


def test_evaluate_takes_up_a_schema_with_other_services_and_leaves_the_model_as_it_is(tiny_encoder, release, tmp_path):
    for split in ("train", "dev", "test"):
        sgd.write(tmp_path / split, [sgd.dialogue(f"{split}{n}", f"Quay {split} {n}") for n in range(6)], [sgd.BIKES])
    model = dialoglue.fit(tmp_path, encoder=tiny_encoder(), options=QUICK)
    assert "active_intent_accuracy" in dialoglue.evaluate(model, release, keep_seen=True)["metrics"]
    assert list(model.schema.services) == ["Bikes_1"]


def test_a_source_whose_first_encoder_is_gone_says_why_it_needs_that(tiny_encoder, tmp_path):
    first = shutil.copytree(tiny_encoder(), tmp_path / "first")
    dialoglue.fit("demo-state", encoder=first, options=QUICK | {"max_steps": 1}).save(tmp_path / "model")
    shutil.rmtree(first)
    assert dialoglue.load(tmp_path / "model").predict("hello")
    with pytest.raises(InputError, match="the encoder that it started from"):
        dialoglue.run("demo-state", setting=dialoglue.Setting(source=str(tmp_path / "model")), out=tmp_path / "runs")


def test_a_turn_that_names_every_service_says_nothing_of_its_topic(prepared):
    records = [served("a", "Bikes", "noon"), served("b", "Trams", "noon")]
    records.append(served("c", "Bikes", "noon") | {"services": ["Bikes", "Trams"]})
    catalogue, items, _ = prepared(list(map(KINDS["state"].read, records)))
    assert [View.of(turn, catalogue).is_named for turn in items] == [True, True, False]


def test_the_training_values_of_an_unfamiliar_domain_are_hidden(prepared):
    catalogue, (turn,), _ = prepared(turns(("", "From Old Mill", {"bike-dock": "old mill"})))
    views = [View([0], False, familiar) for familiar in ({"bike"}, set())]
    assert [len(found) for found in Choices([turn, turn], views, catalogue, None).mentions] == [1, 0]


def test_a_source_serves_services_that_have_no_training_rows(tracker, tmp_path):
    tracker.save(tmp_path / "source")
    sgd.write(tmp_path / "new" / "test", [sgd.dialogue("1_0", "Elm Yard")], [sgd.BIKES])
    setting = dialoglue.Setting(shots=0, source=str(tmp_path / "source"))
    model = dialoglue.fit(tmp_path / "new", setting=setting)
    assert model.update("", "I need two bikes", services=["Bikes_1"]) == {"Bikes_1-count": "2"}
    with pytest.raises(InputError, match="service that the source has trained on"):
        dialoglue.run(tmp_path / "new", setting=setting, out=tmp_path / "runs")


@pytest.mark.parametrize("arguments", [[], ["dock"]])
def test_a_plain_slot_counts_as_an_argument_if_the_source_knows_only_those(arguments, tiny_encoder, tmp_path):
    service = sgd.BIKES | {"intents": [sgd.BIKES["intents"][0] | {"required_slots": arguments}]}
    for split, dock in (("train", "Old Mill"), ("test", "Elm Yard")):
        sgd.write(tmp_path / "release" / split, [sgd.dialogue(f"1_{n}", dock) for n in range(4)], [service])
    dialoglue.fit(tmp_path / "release", encoder=tiny_encoder(), options=QUICK).save(tmp_path / "source")
    card = {"kind": "state", "slots": {"ride-start": "where the ride starts"}}
    model = dialoglue.fit(card, setting=dialoglue.Setting(shots=0, source=str(tmp_path / "source")))
    assert model.estimator.network.predictor.catalogue.is_argument(0, None) == bool(arguments)


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("Well . Send Emma what I want", "OPENING UNTOLD OPENING CAPITAL SMALL SMALL SMALL"),
        ("send emma what I'd like", "UNTOLD " * 5),
        ("SEND EMMA", "UNTOLD UNTOLD"),
        ("", ""),
    ],
)
def test_only_a_text_in_both_cases_tells_its_words_case(text, cases):
    assert [case.name for case in cases_of(text.split())] == cases.split()


def test_letter_case_is_learnt_and_stored_and_changes_nothing_until_then(tracker, release, tiny_encoder, tmp_path):
    def confidences(model):
        texts = ("from Elm Yard", "from elm yard")
        return [model.predict([{"text": text, "services": ["Bikes_1"]}])[0]["confidence"] for text in texts]

    dialoglue.fit(release, encoder=tiny_encoder(), options=QUICK | {"letter_case": True}).save(tmp_path / "cased")
    assert len(set(confidences(dialoglue.load(tmp_path / "cased")))) == 2
    carried = dialoglue.fit(release, setting=dialoglue.Setting(shots=0, source=str(tmp_path / "cased")))
    assert len(set(confidences(carried))) == 2
    tracker.save(tmp_path / "source")
    setting = dialoglue.Setting(shots=0, source=str(tmp_path / "source"))
    on, off = (dialoglue.fit(release, setting=setting, options={"letter_case": flag}) for flag in (True, False))
    assert confidences(on) == confidences(off)


def test_the_right_choices_count_together_and_a_slot_without_one_costs_nothing():
    chances = torch.tensor([[[0.1, 0.2, 0.3, 0.4], [0.7, 0.1, 0.1, 0.1]], [[0.25, 0.25, 0.4, 0.1]] * 2])
    right = torch.tensor([[[0, 1, 0, 1], [0, 0, 0, 0]], [[0, 1, 0, 0], [0, 0, 0, 1]]]).bool()
    expected = -torch.tensor([0.2 + 0.4, 0.25, 0.1]).log().sum() / 2
    assert loss_of_choices(chances.log() + 3, right).item() == pytest.approx(expected.item())
    assert loss_of_choices(chances.log(), torch.zeros_like(right)).item() == 0


def test_a_recipe_that_names_no_head_gets_this_tracker(tmp_path):
    (tmp_path / "own.toml").write_text('model = "encoder"\n[options]\nencoder = "some/encoder"\n')
    assert resolve_recipe(tmp_path / "own.toml", "state").options.head == "described"
