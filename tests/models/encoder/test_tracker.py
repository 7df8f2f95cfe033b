import copy
import itertools
from dataclasses import replace

import pytest

import dialoglue
from dialoglue import InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.tracker.lexicon import Lexicon, Match, collect_slots
from dialoglue.models.encoder.tracker.words import find_words, word_key
from helpers.tiny_encoders import ARCHITECTURES, QUICK
from helpers.tiny_encoders import THOROUGH as FOR_SMALL_HEADS
from helpers.toy_tasks import dialogue, write_lines

THOROUGH = FOR_SMALL_HEADS | {"learning_rate": 2e-3, "head_learning_rate": 1e-3, "word_dropout": 0}


@pytest.fixture(scope="module")
def tracker(tiny_encoder):
    return dialoglue.fit("demo-state", encoder=tiny_encoder(), options=THOROUGH)


def states(predictions):
    return {prediction["id"]: prediction["state"] for prediction in predictions}


def test_it_learns_every_source_of_a_value(tracker):
    """The demo's dialogues take values from the user, the system, a list and another slot, and remove some."""
    gold = dialoglue.export("demo-state", "train")
    assert states(tracker.predict(dialoglue.export("demo-state", "train", labels=False))) == states(gold)


def test_it_follows_its_own_state_and_never_the_gold(tracker):
    rows = dialoglue.export("demo-state")
    assert tracker.predict([row | {"state": {"ride-end": "moon"}} for row in rows]) == tracker.predict(rows)
    assert states(tracker.predict(rows[::-1])) == states(tracker.predict(rows))
    with pytest.raises(InputError, match="d25:0 is repeated"):
        tracker.predict(rows + rows[:1])


def test_a_live_dialogue_goes_as_a_file_does(tracker, cli, tmp_path):
    tracker.save(tmp_path / "model")
    rows = dialoglue.export("demo-state", labels=False)
    unnumbered = [{key: row[key] for key in ("dialogue", "system", "text")} for row in rows]
    from_file = cli("predict", "model", "--input", write_lines(tmp_path / "in.jsonl", unnumbered)).records
    live = dialoglue.load(tmp_path / "model")
    assert live.schema == dialoglue.load_task("demo-state").schema
    for row, prediction in zip(rows, from_file, strict=True):
        if row["turn"] == 0:
            live.reset()
        copy.copy(live).update("How many bikes?", "Four from the harbour.")
        state = live.update(row["system"], row["text"])
        assert (row["id"], state) == (prediction["id"], prediction["state"])
        state.clear()


def test_it_predicts_any_text(tracker):
    texts = ["", " ", "\u200b", "?", "東京 👍🏽 cafe\u0301", "[SEP] [MASK]", "ok " * 400 + "from Mill Road"]
    rows = [{"dialogue": n, "system": s, "text": u} for n, (s, u) in enumerate(itertools.product(texts, repeat=2))]
    for prediction in [*tracker.predict(rows), *tracker.predict(rows[0]), *tracker.predict(texts)]:
        assert (
            set(KINDS["state"].read(prediction).target) <= set(tracker.schema.slots)
            and 0 <= prediction["confidence"] <= 1
        )


def test_it_copies_a_new_value_and_tracks_a_slot_that_it_never_trained_on(make_card, tiny_encoder):
    domains = ["bike", "ride", "card", "station", "park", "time", "road", "library"]
    places = ["mill", "elm", "city", "hall", "central", "harbour", "two", "one"]
    rows = [
        {"dialogue": f"{domain} {place}", "text": f"the {domain} is at {place}", "state": {f"{domain}-place": place}}
        for domain in domains[1:]
        for place in places
    ]
    card = make_card("state", rows, extra='slots.bike-place = "bike place"')
    model = dialoglue.fit(card, encoder=tiny_encoder(), options=THOROUGH)
    assert model.update("", "the bike is at elm") == {"bike-place": "elm"}


def test_the_lexicon_finds_values_however_they_are_written():
    values = ["kings college", "gonville hotel", "17:30", "2", "night club"]
    rows = [KINDS["state"].read({"dialogue": v, "turn": 0, "text": "", "state": {"x": v}}) for v in values]
    lexicon = Lexicon(list(collect_slots(rows, Schema("state")).values()))
    text = "Two at 5:30 pm: King's Colege, the Gonville or nightclubs"
    mentions = lexicon.mentions([word_key(text[start:end]) for start, end in find_words(text)])
    assert {mention.entry.common: mention.match for mention in mentions} == {
        "2": Match.EXACT,
        "17:30": Match.EXACT,
        "night club": Match.EXACT,
        "kings college": Match.MISSPELT,
        "gonville hotel": Match.OPENING,
    }
    assert [lexicon.written(0, text) for text in ("King's College", "New Place", "9am")] == [
        "kings college",
        "new place",
        "09:00",
    ]


@pytest.mark.parametrize("text", ["12.50", "1700", "c#", "-5", "$20", "50%", "दिल्ली"])
def test_a_new_value_is_one_word_and_is_not_mistaken_for_a_known_one(text):
    known = [{"time": "17:00", "x": value} for value in ("1250", "c++", "5", "20", "50")]
    lexicon = Lexicon(
        list(collect_slots(list(map(KINDS["state"].read, dialogue("d", *known))), Schema("state")).values())
    )
    assert (find_words(f"a {text}."), lexicon.written(1, text)) == (
        [(0, 1), (2, 2 + len(text)), (2 + len(text), 3 + len(text))],
        text,
    )


def test_records_must_name_their_dialogue(tracker):
    with pytest.raises(InputError, match="'dialogue' is missing"):
        tracker.predict([{"dialogue_id": name, "text": "hello"} for name in "ab"])


@pytest.mark.parametrize(("architecture", "recipe"), list(zip(ARCHITECTURES, itertools.cycle(["bert", "strong"]))))
def test_a_reloaded_tracker_predicts_the_same(tiny_encoder, tmp_path, architecture, recipe):
    model = dialoglue.fit("demo-state", recipe, encoder=tiny_encoder(architecture), options=QUICK)
    model.save(tmp_path)
    rows = [replace(row, target=None) for row in dialoglue.load_task("demo-state").split("test")]
    assert dialoglue.load(tmp_path).predict(rows) == model.predict(rows)


def test_update_is_for_state_models_only():
    assert dialoglue.fit("demo-state", "majority").update("", "hello") == {}
    with pytest.raises(InputError, match="Use predict"):
        dialoglue.fit("demo-intents", "majority").update("", "hello")


def test_a_slot_of_both_tasks_keeps_the_values_of_its_source(tiny_encoder, make_card):
    cards = [
        make_card("state", [dialogue(name, {"food": food})[0] | {"text": food} for name in "abcd"], name=food)
        for food in ("thai", "greek")
    ]
    model = dialoglue.fit(cards[1], setting=dialoglue.Setting(source=cards[0]), encoder=tiny_encoder(), options=QUICK)
    assert model.estimator.network.inventory["slots"]["food"]["seen"] == {"thai": 4, "greek": 4}
