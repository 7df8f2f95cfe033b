"""Canonical values and lookup lists, from an export to a stored model's predictions."""

import json
import re

import pytest

import dialoglue
from dialoglue.models.encoder.training.variation import ValueSwapper
from dialoglue.models.trained import TrainedModel
from helpers.exports import intent, rows_of, write
from helpers.tiny_encoders import QUICK

TRAIN = intent(
    "go",
    'from [NYC]{"entity": "city", "role": "from", "value": "New York"}',
    "over to [nyc](city.to)",
    "on [Monday](day)",
) + intent("stay", "stay in [Leeds](city.to)")
LISTS = intent("York", "Ebor", item="synonym") + intent("city.to", "Hull", "\u200b", item="lookup")
TEST = intent("go", "to [LA](city.to:Los Angeles)", "to [ebor](city.to)", "to [NYC](city.to)", "on [Friday](day)")


@pytest.fixture
def bot(tmp_path):
    return write(tmp_path / "bot", {"train.yml": "nlu:\n" + TRAIN + LISTS, "test.yml": "nlu:\n" + TEST})


class LastWord:
    def fit(self, train, validation, *, schema, unlabelled=(), seed=0):
        pass

    def predict(self, examples):
        places = [(row.text, row.text.index(" ") + 1) for row in examples]
        return [
            {"spans": [{"slot": "day" if text[:2] == "on" else "city.to", "start": start, "end": len(text)}]}
            for text, start in places
        ]


def test_export_gives_values_and_reads_its_own_back(bot, tmp_path):
    expected = {
        "to LA": ["go", ("city.to", "LA", "Los Angeles")],
        "to ebor": ["go", ("city.to", "ebor", "York")],
        "to NYC": ["go", ("city.to", "NYC", "New York")],
        "on Friday": ["go", ("day", "Friday")],
    }
    assert rows_of(bot, ["test"]) == expected
    write(tmp_path, {"again/test.jsonl": "\n".join(map(json.dumps, dialoglue.export(bot)))})
    assert rows_of(tmp_path / "again") == expected
    assert all("spans" not in row for row in dialoglue.export(bot, labels=False))


def test_any_model_gets_the_synonyms_of_the_training_rows_only(bot):
    predictions = dialoglue.fit(bot, LastWord).predict(dialoglue.export(bot, labels=False))
    values = {row["text"]: row["spans"][0].get("value") for row in predictions}
    assert values == {"to LA": "LA", "to ebor": "York", "to NYC": "New York", "on Friday": None}
    assert dialoglue.score(bot, predictions)["metrics"]["f1"] == 100


def test_values_are_no_part_of_a_fingerprint_but_make_another_run(bot, tmp_path):
    first = dialoglue.run(bot, "majority", out=tmp_path / "runs")["runs"][0]
    for path in bot.iterdir():
        path.write_text(re.sub("New York|Los Angeles", "Gotham", path.read_text()))
    second = dialoglue.run(bot, "majority", out=tmp_path / "others")["runs"][0]
    assert first["data"] == second["data"]
    assert first["schema"] != second["schema"]


@pytest.mark.parametrize("kind", ["slots", "multilabel"])
def test_an_encoder_trains_on_lookups_and_keeps_its_synonyms(bot, tmp_path, tiny_encoder, monkeypatch, kind):
    texts, swap = [], ValueSwapper.swapped
    monkeypatch.setattr(ValueSwapper, "swapped", lambda *given: texts.append(swap(*given)) or texts[-1])
    write(tmp_path, {"card.toml": f'data = "bot"\nkind = "{kind}"'})
    options = QUICK | {"epochs": 8, "value_swap": 0.9, "span_threshold": 0.001}
    dialoglue.fit(tmp_path / "card.toml", "fast", encoder=tiny_encoder(), options=options).save(tmp_path / "model")
    assert any("Hull" in one.text for one in texts)
    model = dialoglue.load(tmp_path / "model")
    assert model.schema.synonyms[""] == {"ebor": "York"}
    spans = [span for row in model.predict(["ebor"]) for span in row["spans"]]
    assert spans
    assert all(span.get("value") == "York" for span in spans if span["text"] == "ebor")


def test_lists_and_synonyms_beside_held_out_rows_teach_nothing(bot, caplog):
    caplog.set_level("INFO", "dialoglue")
    held_out = intent("city.to", "LA", item="lookup") + intent("York", "Friday", item="synonym")
    write(bot, {"test.yml": "nlu:\n" + TEST + held_out})
    assert rows_of(bot, ["test"])["on Friday"] == ["go", ("day", "Friday", "York")]
    schema = dialoglue.fit(bot, "majority").schema
    assert "LA" not in schema.lookups["city.to"] and "friday" not in schema.synonyms[""]
    assert "the lookup lists in validation or test files: city.to" in caplog.text


@pytest.mark.parametrize("arguments", [{"folds": 3}, {"setting": dialoglue.Setting(shots=1)}, {"refit": True}])
def test_a_model_learns_values_from_its_own_training_rows(tmp_path, monkeypatch, arguments):
    towns = {f"town{n}": f"Town {n}" for n in range(12)}
    examples = intent("go", *(f"to [{words}](city:{value})" for words, value in towns.items()))
    synonyms = "".join(intent(value, f"old {words}", item="synonym") for words, value in towns.items())
    write(tmp_path, {"nlu.yml": "nlu:\n" + examples + synonyms + intent("city", "Hull", item="lookup")})
    fits, fitted = [], TrainedModel.fitted.__func__

    def spy(cls, recipe, stage, *rest, **named):
        fits.append(({row.text[3:] for row in stage.train}, model := fitted(cls, recipe, stage, *rest, **named)))
        return model

    monkeypatch.setattr(TrainedModel, "fitted", classmethod(spy))
    dialoglue.run(tmp_path / "nlu.yml", "majority", out=tmp_path / "runs", **arguments)
    assert len(fits[0][0]) < len(towns)
    assert (fits[-1][0] == set(towns)) == ("refit" in arguments)
    for said, model in fits:
        assert set(model.schema.synonyms["city"]) == said
        assert set(model.schema.lookups["city"]) == {"Hull", *(f"old {words}" for words in said)}


def test_a_recipe_that_swaps_no_values_says_that_it_leaves_the_lists(bot, tiny_encoder, caplog):
    dialoglue.fit(bot, "fast", encoder=tiny_encoder(), options=QUICK | {"value_swap": 0})
    assert "lookup lists are not trained on" in caplog.text


def test_a_model_without_synonyms_is_stored_as_before(tmp_path):
    dialoglue.fit("demo-slots", "majority").save(tmp_path)
    assert not {"synonyms", "lookups"} & json.loads((tmp_path / "model.json").read_text())["schema"].keys()


def test_values_of_several_types_fit_one_table(tmp_path):
    write(tmp_path, {"nlu.yml": "nlu:\n" + intent("go", '[two]{"entity": "n", "value": 2} to [NYC](city:New York)')})
    (spans,) = dialoglue.to_datasets(tmp_path / "nlu.yml")["train"]["spans"]
    assert [span["value"] for span in spans] == ["2", "New York"]
