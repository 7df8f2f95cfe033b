"""Models from a schema: with no rows, with test rows alone, and from a recipe's cached source."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.runs.folder import RunFolder
from helpers import schema_guided
from helpers.prompting import ask, server  # noqa: F401
from helpers.schemas import RENT, REPAIR, function, write_tools
from helpers.toy_tasks import slot_row, write_card, write_lines

INTENTS = 'kind = "intent"\n[descriptions]\nrent = "Hire a bike"\nrepair = "Report damage"\n'
TESTS = [{"text": "A bike, please", "label": "rent"}, {"text": "My chain broke", "label": "repair"}]
SOURCE_ROWS = [slot_row(f"to the {place}", ("to", place)) for place in ("museum", "park", "zoo")]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def recipe(tmp_path, tiny_encoder, home):
    """Gives `fast` on a tiny encoder, with a task as its public source."""

    def write(kind, source):
        path = tmp_path / "small.toml"
        keys = f"encoder = '{tiny_encoder()}'\nhead = 'described'\nsource_max_steps = 2"
        path.write_text(f"based_on = 'fast'\n[kinds.{kind}]\n{keys}\n[sources.{kind}]\ntask = '{source}'\nminutes = 7")
        return path

    return write


@pytest.fixture
def slots_recipe(recipe, tmp_path):
    return recipe("slots", write_card(tmp_path, "slots", SOURCE_ROWS, name="public"))


def test_a_card_with_no_rows_gives_a_model_that_every_verb_copes_with(cli):
    Path("card.toml").write_text(INTENTS)
    (run,) = cli("run", "card.toml", "--model", "majority", "--json").json["runs"]
    assert run["metrics"] == {}
    again = cli("run", "card.toml", "--model", "majority")
    assert "already finished" in again.err
    assert "no score" in again.out
    assert cli("predict", "runs", "hello").records[0]["label"] in ("rent", "repair")
    assert "No run has a score" in cli("report", "runs").err

    Path("rows").mkdir()
    write_lines(Path("rows/test.jsonl"), TESTS)
    assert cli("evaluate", run["dir"], "rows", "--json").json["metrics"]["accuracy"] == 50
    scored = cli("run", "rows", "--model", "majority", "--json").json["runs"][0]
    assert cli("compare", "rows", "runs/card", scored["dir"], "--json").json["gain"] == 0
    report = cli("report", "runs")
    assert (report.code, "have no score" in report.err) == (0, True)


@pytest.mark.parametrize("kind", ["intent", "multilabel"])
def test_intents_need_no_source(tmp_path, tiny_encoder, home, kind):
    (card := tmp_path / "card.toml").write_text(INTENTS.replace("intent", kind))
    model = dialoglue.fit(card, encoder=tiny_encoder())
    (prediction,) = model.predict("a bike")
    assert sorted(one["label"] for one in prediction["ranking"]) == list(model.schema.labels)
    assert not (home / "sources").exists()


def test_a_model_from_tools_is_scored_on_logs_by_its_calls(tmp_path):
    model = dialoglue.fit(write_tools(tmp_path), "tfidf")
    logs = [
        {"messages": [{"role": "user", "content": text}, {"role": "assistant", "tool_calls": [call]}]}
        for text, call in (
            ("My bike is broken", {"name": "report_damage", "arguments": {}}),
            ("Reserve two bikes", {"name": "rent_bike", "arguments": {"count": 2}}),
        )
    ]
    metrics = dialoglue.evaluate(model, logs)["metrics"]
    assert (metrics["tool_f1"], metrics["exact_match"]) == (100, 50)


def test_a_card_with_only_test_rows_is_scored(tmp_path, server, ask):  # noqa: F811
    write_lines(tmp_path / "held.jsonl", TESTS)
    (card := tmp_path / "card.toml").write_text(f'splits.test.files = ["held.jsonl"]\n{INTENTS}')
    server.respond = lambda body: json.dumps({"label": "rent"})
    run = ask(card)
    assert (run["rows"], run["metrics"]["accuracy"], run["setting"]["shots"]) == (2, 50, 0)
    assert "setting:shots-0" in run["signature"]


def test_zero_shots_take_the_schema_and_no_row(tmp_path):
    arguments = {"setting": Setting(shots=0), "out": tmp_path}
    (run,) = dialoglue.run("demo-intents", "tfidf", split="validation", **arguments)["runs"]
    assert run["rows"] == len(dialoglue.export("demo-intents", "validation"))
    assert (run["data"]["train"]["rows"], run["data"]["validation"]["rows"]) == (0, 0)
    assert run["metrics"]["accuracy"] > 100 / len(dialoglue.load_task("demo-intents").schema.labels)
    with pytest.raises(InputError, match="needs a source's validation rows"):
        dialoglue.run("demo-intents", "tfidf", sweep={"inverse_penalty": [1, 3]}, **arguments)
    with pytest.raises(InputError, match="bert cannot do zero-shot"):
        dialoglue.run("demo-intents", "bert", **arguments)


def test_a_score_among_the_test_rows_own_labels_says_so(cli):
    Path("rows").mkdir()
    write_lines(Path("rows/test.jsonl"), TESTS)
    (run,) = cli("run", "rows", "--model", "majority", "--json").json["runs"]
    assert "labels:test" in run["signature"]
    assert "labels:test" in cli("evaluate", run["dir"], "rows").out
    assert "labels:test" in cli("report", "runs").out
    Path("rows/card.toml").write_text(f'{INTENTS}greet = ""')
    (run,) = cli("run", "rows", "--model", "majority", "--json").json["runs"]
    assert "labels:" not in run["signature"]
    Path("rows/test.jsonl").unlink()
    assert dialoglue.load(run["dir"]).schema.labels == dialoglue.load_task("rows").schema.labels
    assert "greet" in dialoglue.load_task("rows").schema.labels


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": ["fast", "bert"]}, "bert cannot do zero-shot"),
        ({"setting": Setting(shots=2)}, "no training rows to choose from"),
        ({"seeds": 3}, "every seed would give the same model"),
        ({"folds": 2}, "Leave out `folds=`"),
        ({"split": "validation"}, "has no validation rows"),
        ({"sweep": {"span_threshold": [0.2, 0.4]}}, "needs a source's validation rows"),
    ],
)
def test_what_needs_rows_is_refused_before_any_work(tmp_path, home, arguments, cause):
    with pytest.raises(InputError, match=cause):
        dialoglue.run(write_tools(tmp_path), out=tmp_path / "runs", **arguments)
    assert not (home / "sources").exists()


def test_slots_without_any_source_are_refused(tmp_path, tiny_encoder):
    with pytest.raises(InputError, match="without a source"):
        dialoglue.fit(write_tools(tmp_path), card={"kind": "multilabel"}, encoder=tiny_encoder())


def test_the_source_is_trained_once_for_every_schema_and_folder(cli, slots_recipe, home, monkeypatch):
    tools = write_tools(Path("bot"))
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "store_model", Mock(side_effect=KeyboardInterrupt))
        assert cli("run", tools, "--model", slots_recipe).code != 0
    first = cli("run", tools, "--model", slots_recipe, "--json")
    assert "public data set public, which takes about 7 min" in first.err
    assert first.json["runs"][0]["setting"]["source"].startswith("public@")
    (prediction,) = cli("predict", "runs", "an electric one").records
    assert prediction["tool_calls"][0]["function"]["name"] == prediction["label"]

    write_tools(Path("bot"), RENT, REPAIR, function("greet"))
    rows = [slot_row(f"to the {place}", ("station", place), label="rent_bike") for place in ("park", "pier")]
    write_lines(Path("bot/test.jsonl"), rows)
    second = cli("run", "bot", "--model", slots_recipe, "--out", "elsewhere", "--json")
    (run,) = second.json["runs"]
    assert (run["setting"]["shots"], run["rows"], run["left_out_ids"]) == (0, 1, ["test-0"])
    assert cli("score", "bot", run["dir"], "--json").json["metrics"]["f1"] == run["metrics"]["f1"]
    assert "source-seed:0" in run["signature"]
    assert "public data" not in second.err
    assert len(list(home.rglob("model.json"))) == 1

    write_card(slots_recipe.parent, "slots", SOURCE_ROWS[:2], name="public")
    assert dialoglue.fit(tools, slots_recipe).history[0].rows == 2


def test_a_given_source_replaces_the_recipes(tmp_path, slots_recipe, home):
    other = write_card(tmp_path, "slots", SOURCE_ROWS, name="other")
    model = dialoglue.fit(write_tools(tmp_path), slots_recipe, setting=Setting(source=other))
    assert [stage.task for stage in model.history] == ["other"]
    assert not (home / "sources").exists()


def test_a_source_that_cannot_be_fetched_names_the_cause(tmp_path, tiny_encoder, home, monkeypatch):
    monkeypatch.setenv("DIALOGLUE_MIRROR", str(tmp_path / "empty"))
    with pytest.raises(InputError, match=r"The source sgd-spans of fast: Cannot download .* as `source=`"):
        dialoglue.fit(write_tools(tmp_path), encoder=tiny_encoder())


def test_services_that_the_source_has_met_give_no_zero_shot_score(tmp_path, recipe):
    small = recipe("state", schema_guided.write_release(tmp_path / "public"))
    schema = [schema_guided.BIKES, schema_guided.FERRIES]
    ferry = schema_guided.user(
        "From North Pier", schema_guided.frame("Ferries_1", "FindFerry", {"pier": ["North Pier"]})
    )
    dialogues = [schema_guided.dialogue("met", "Harbour"), {"dialogue_id": "new", "turns": [ferry]}]
    schema_guided.write(tmp_path / "bot" / "test", dialogues, schema)
    (run,) = dialoglue.run(tmp_path / "bot", small, out=tmp_path / "runs")["runs"]
    assert (run["rows"], run["left_out_ids"]) == (1, ["met:0", "met:1"])
    assert any("has trained on Bikes_1" in warning for warning in run["warnings"])

    for split in ("train", "dev", "test"):
        own = [{"dialogue_id": split, "turns": [ferry | {"utterance": f"From North Pier to {split}"}]}]
        schema_guided.write(tmp_path / "whole" / split, dialogues if split == "test" else own, schema)
    (run,) = dialoglue.run(tmp_path / "whole", small, setting=Setting(shots=0), out=tmp_path / "runs")["runs"]
    assert (run["left_out_ids"], run["data"]["train"]["rows"]) == (["met:0", "met:1"], 0)

    schema_guided.write(tmp_path / "bot" / "test", dialogues[:1], schema)
    with pytest.raises(InputError, match="none gives a zero-shot score: Bikes_1"):
        dialoglue.run(tmp_path / "bot", small, out=tmp_path / "runs")
    model = dialoglue.fit(tmp_path / "bot" / "test" / "schema.json", small, options={"unseen_slot_threshold": 0.0})
    state = model.update("", "From North Pier", services=["Ferries_1"])
    assert {slot.partition("-")[0] for slot in state} == {"Ferries_1"}
    schema_guided.write(tmp_path / "ferries", [], [schema_guided.FERRIES])
    model = dialoglue.fit(tmp_path / "ferries" / "schema.json", small)
    (prediction,) = model.predict({"text": "A bike", "services": ["Bikes_1", "Ferries_1"]})
    assert list(prediction["intents"]) == ["Ferries_1"]
