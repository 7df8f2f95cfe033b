"""The exports of Rasa, Dialogflow, LUIS and Snips. All the data is model-written."""

import logging

import pytest

import dialoglue
from dialoglue import InputError
from helpers.exports import SPLITS, intent, rows_of, write, zipped


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO, "dialoglue")
    return caplog


PROJECT = {
    "domain.yml": "intents:\n- ride\nresponses:\n  utter_hi:\n  - text: Hi\n",
    "config.yml": "language: en\npipeline: null\n",
    "endpoints.yml": "nlu:\n  url: nowhere\n",
    "data/nlu/rides/test_ride.yml": "nlu:\n"
    + intent("ride", 'from [NYC]{"entity": "city", "role": "from", "value": "New York"} to [Leeds](city#to)'),
    "data/nlu/faq.yaml": "nlu:\n- intent: faq/hours\n  metadata: {by: me}\n  examples:\n  - text: |\n"
    "      open on [Sunday](@sys.date)?\n    metadata: {mood: calm}\nresponses: {}\n",
    "data/old/nlu.md": "<!-- old -->\n## intent:greet\n- hi [Big Apple](city) <!-- x -->\n"
    "## lookup:city\ndata/towns.txt\n",
    "data/towns.txt": "Hull\nYork\n",
    "data/old/more.json": {"rasa_nlu_data": {"common_examples": [{"text": "bye", "intent": "leave"}]}},
    "data/lists.yml": "nlu:\n"
    + intent("New York", "big apple", item="synonym")
    + intent("city", "Bath", item="lookup")
    + intent("colour", "red", item="lookup")
    + intent("code", r"\d+", item="regex"),
    "data/rules.yml": "rules:\n- rule: a\n  steps:\n  - intent: ride\n",
    "tests/test_stories.yml": "stories:\n- story: a\n  steps:\n  - user: to [Ely](city)\n    intent: ride\n",
    "models/old.tar.gz": "",
    "train_test_split/test_data.yml": "nlu:\n" + intent("leave", "bye"),
}
PROJECT_ROWS = {
    "from NYC to Leeds": ["ride", ("city.from", "NYC", "New York"), ("city#to", "Leeds")],
    "open on Sunday?": ["faq/hours", ("@sys.date", "Sunday")],
    "hi Big Apple": ["greet", ("city", "Big Apple", "New York")],
    "bye": ["leave"],
}


@pytest.mark.parametrize("form", ["folder", "zip", "card", "wrapped"])
def test_a_whole_rasa_project(tmp_path, said, form):
    write(tmp_path / "outer" / "bot", PROJECT)
    write(tmp_path, {"card.toml": 'data = "outer/bot"'})
    zipped(tmp_path / "bot.zip", PROJECT, "bot-main/")
    names = {"folder": "outer/bot", "zip": "bot.zip", "card": "card.toml", "wrapped": "outer"}
    task = dialoglue.load_task(tmp_path / names[form])
    assert rows_of(task, ["train"]) == PROJECT_ROWS
    assert set(task.schema.lookups["city.from"]) == {"Bath", "Hull", "York"}
    assert "big apple" in dialoglue.fit(task, "majority").schema.lookups["city.from"]
    for unused in ("data/rules.yml", "tests/", "regular expressions (1)", "metadata (2)", "responses", "colour"):
        assert unused in said.text


def test_a_data_folder_alone_and_nlu_tests(tmp_path):
    write(tmp_path, PROJECT | {"tests/nlu.yml": "nlu:\n" + intent("leave", "see you")})
    assert rows_of(tmp_path / "data", ["train"]) == PROJECT_ROWS
    assert rows_of(tmp_path, ["test"]) == {"see you": ["leave"]}


def test_two_projects_are_not_merged_and_tables_keep_their_folder(tmp_path):
    write(write(tmp_path / "bots" / "a", PROJECT).parent / "b", PROJECT)
    with pytest.raises(InputError, match="is a suite"):
        dialoglue.load_task(tmp_path / "bots")
    write(tmp_path / "mixed", {"train.csv": "text,label\nhello,a", "old/nlu.yml": "nlu:\n" + intent("b", "bye")})
    assert rows_of(tmp_path / "mixed") == {"hello": ["a"]}


@pytest.mark.parametrize(
    ("marked", "spans"),
    [
        ("[it](2nd item)", [("2nd item", "it")]),
        ("[it](time:17:30 (CET))", [("time", "it", "17:30 (CET)")]),
        ('[it]{"value": 2, "group": "1", "entity": "n"}', [("n", "it", 2)]),
        ('[it]{"entity": "a", "value": "{x}"}', [("a", "it", "{x}")]),
        ('[it][{"entity": "a", "role": "to"}, {"entity": "b"}]', [("a.to", "it"), ("b", "it")]),
    ],
)
def test_every_entity_syntax(tmp_path, marked, spans):
    write(tmp_path, {"nlu.yml": "nlu:\n" + intent("x", f"say {marked} [sic] (twice)")})
    assert rows_of(tmp_path / "nlu.yml") == {"say it [sic] (twice)": ["x", *spans]}


@pytest.mark.parametrize("kind", ["intent", "classification", "multilabel"])
@pytest.mark.parametrize("name", ["nlu.yml", "rows.csv"])
def test_markup_leaves_the_text_whatever_the_kind(tmp_path, kind, name):
    files = {"nlu.yml": "nlu:\n" + intent("go", "to [Ely](town#to)"), "rows.csv": "text,label\nto [Ely](town#to),go"}
    write(tmp_path, files | {"card.toml": f'data = "{name}"\nkind = "{kind}"'})
    assert list(rows_of(tmp_path / "card.toml")) == ["to Ely"]


def test_joined_intents_are_split_if_the_assistant_or_a_card_does(tmp_path):
    write(tmp_path, {"bot/data/nlu.yml": "nlu:\n" + intent("rent+pay", "rent and pay") + intent("pay", "pay [now](t)")})
    assert rows_of(tmp_path / "bot")["rent and pay"] == ["rent+pay"]
    write(tmp_path, {"card.toml": 'data = "bot"\nkind = "multilabel"'})
    expected = {"rent and pay": [["rent", "pay"]], "pay now": [["pay"], ("t", "now")]}
    assert rows_of(tmp_path / "card.toml") == expected
    config = 'language: en\npipeline:\n- name: T\n  intent_tokenization_flag: True\n  intent_split_symbol: "+"\n'
    assert rows_of(write(tmp_path / "bot", {"config.yml": config})) == expected


def phrase(*pieces, **fields):
    data = [{"text": one} if isinstance(one, str) else dict(zip(("text", "meta", "alias"), one)) for one in pieces]  # noqa: B905
    return {"data": data, **fields}


AGENT = {
    "agent.json": {"language": "en", "supportedLanguages": ["pt-br"]},
    "intents/book_ ride.json": {"name": "book: ride", "responses": [{}]},
    "intents/book_ ride_usersays_en.json": [
        phrase("to ", ("the docks ", "@place", "to-place"), ("at ", "@sys.ignore"), ("six", "@sys.time", "when")),
        phrase("to @place:place", isTemplate=True),
    ],
    "intents/book_ ride_usersays_pt-br.json": [phrase("para o ", ("cais", "@place", "to-place"))],
    "intents/Fallback.json": {"name": "Fallback", "fallbackIntent": True},
    "intents/Fallback_usersays_en.json": [phrase("sing a song")],
    "intents/off.json": {"name": "off", "priority": -1},
    "intents/off_usersays_en.json": [phrase("switched off")],
    "intents/Welcome.json": {"name": "Welcome"},
    "entities/place.json": {"name": "place"},
    "entities/place_entries_en.json": [
        {"value": "harbour", "synonyms": ["harbour", "The Docks"]},
        {"value": "@sys.number:pier", "synonyms": ["@sys.number:pier"]},
    ],
    "entities/place_entries_pt-br.json": [{"value": "harbour", "synonyms": ["cais"]}],
}


@pytest.mark.parametrize("form", ["agent", "agent.zip", "wrapped.zip"])
def test_a_dialogflow_agent(tmp_path, said, form):
    write(tmp_path / "agent", AGENT)
    zipped(tmp_path / "agent.zip", AGENT)
    zipped(tmp_path / "wrapped.zip", {name.replace("/", "\\"): one for name, one in AGENT.items()}, "agent\\")
    task = dialoglue.load_task(tmp_path / form)
    assert rows_of(task) == {
        "to the docks at six": ["book: ride", ("to-place", "the docks", "harbour"), ("when", "six")],
        "sing a song": ["Fallback"],
    }
    assert (task.schema.out_of_scope, task.schema.lookups) == ("Fallback", {"to-place": ["harbour", "The Docks"]})
    for unused in ("pt-br", "templates (1)", "Welcome", "off", "responses (1)", "other entities (1)"):
        assert unused in said.text


def test_a_card_picks_an_agents_language(tmp_path):
    write(tmp_path / "agent", AGENT)
    write(tmp_path, {"card.toml": 'data = "agent"\noptions = { language = "pt-BR" }'})
    assert rows_of(tmp_path / "card.toml") == {"para o cais": ["book: ride", ("to-place", "cais", "harbour")]}


def label(entity, start, last, *children, **fields):
    return {"entity": entity, "startPos": start, "endPos": last, "children": children, **fields}


APP = {
    "luis_schema_version": "7.0.0",
    "intents": [{"name": "None"}, {"name": "go"}],
    "entities": [
        {"name": "order", "children": [{"name": "size", "features": [{"modelName": "sizes"}]}, {"name": "n"}]},
        {"name": "party", "children": [{"name": "n"}]},
    ],
    "closedLists": [
        {"name": "sizes", "subLists": [{"canonicalForm": "L", "list": ["big"]}]},
        {"name": "city", "subLists": [{"canonicalForm": "York", "list": ["ebor"]}]},
    ],
    "patterns": [{"pattern": "go to {city}", "intent": "go"}],
    "utterances": [
        {"text": "2 big", "intent": "go", "entities": [label("order", 0, 4, label("n", 0, 0), label("size", 2, 4))]},
        {"text": "🚲 to ebor now", "intent": "go", "entities": [label("city", 6, 9, role="to")]},
        {"text": "🚲 in ebor now", "intent": "go", "entities": [label("city", 5, 8)]},
        {"text": "sing", "intent": "None", "entities": []},
    ],
}


def test_a_luis_app(tmp_path, said):
    task = dialoglue.load_task(write(tmp_path, {"app.json": APP}) / "app.json")
    assert rows_of(task) == {
        "2 big": ["go", ("order", "2 big"), ("order.n", "2"), ("size", "big", "L")],
        "🚲 to ebor now": ["go", ("city.to", "ebor", "York")],
        "🚲 in ebor now": ["go", ("city", "ebor", "York")],
        "sing": ["None"],
    }
    assert task.schema.out_of_scope == "None"
    assert "patterns (1)" in said.text


def test_a_fallback_without_examples_is_no_label(tmp_path):
    write(tmp_path, {"app.json": APP | {"utterances": [{"text": "hi", "intent": "go"}]}})
    schema = dialoglue.load_task(tmp_path / "app.json").schema
    assert (schema.kind, schema.labels, schema.out_of_scope) == ("intent", ("go",), None)


SNIPS = {
    "set.json": {
        "intents": {
            "go": {"utterances": [{"data": [{"text": "to "}, {"text": "Ebor", "entity": "town", "slot_name": "to"}]}]}
        },
        "entities": {
            "town": {"data": [{"value": "York", "synonyms": ["ebor"]}], "use_synonyms": True},
            "snips/date": {},
        },
    },
    "set.yaml": "---\ntype: intent\nname: go\nslots:\n- {name: to, entity: town}\n"
    "utterances:\n- to [to](Ebor)\n- at [when]\n"
    "---\ntype: entity\nname: town\nvalues:\n- [York, ebor]\n",
}


@pytest.mark.parametrize("name", SNIPS)
def test_a_snips_data_set(tmp_path, name):
    assert rows_of(write(tmp_path, SNIPS) / name) == {"to Ebor": ["go", ("to", "Ebor", "York")]}


@pytest.mark.parametrize(
    ("files", "name", "content"),
    [
        (AGENT, "intents/Fallback_usersays_en.json", '[{"data": [{"te'),
        (AGENT, "intents/Fallback_usersays_en.json", {"data": 1}),
        (AGENT, "intents/lost_usersays_en.json", []),
        (AGENT, "intents/off.json", []),
        (AGENT, "entities/place_entries_en.json", [{"synonyms": "x"}]),
        (PROJECT, "data/lists.yml", "nlu:\n- intent: [a\n"),
        (PROJECT, "data/lists.yml", "version: [3\n"),
        (PROJECT, "data/lists.yml", "nlu:\n" + intent("a", "one", "two").replace("|", ">")),
        (PROJECT, "data/lists.yml", intent("a", "no heading")),
        (PROJECT, "data/lists.yml", "nlu:\n  intent: a\n"),
        (PROJECT, "data/lists.yml", "nlu:\n" + intent("a", '[x]{"entity": "ci')),
        (PROJECT, "data/lists.yml", "nlu:\n" + intent("a", '[x]{"role": "to"}')),
        (PROJECT, "data/old/more.json", {"rasa_nlu_data": {"common_examples": [{"intent": "a"}]}}),
        (PROJECT, "data/old/more.json", '{"rasa_nlu_data": {"common_exa'),
        ({}, "app.json", APP | {"utterances": [{"text": "a", "intent": "b", "entities": [{"entity": "c"}]}]}),
        ({}, "app.json", APP | {"utterances": [{"text": "a", "intent": "b", "entities": [label("c", 0, 5)]}]}),
        ({}, "set.json", {"intents": {"go": {"utterances": [{"data": "to York"}]}}, "entities": {}}),
    ],
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_damaged_export_is_refused_with_the_files_name(tmp_path, files, name, content, is_zipped):
    files = files | {name: content}
    with pytest.raises(InputError, match=name):
        rows_of(zipped(tmp_path / "export.zip", files) if is_zipped else write(tmp_path, files))


@pytest.mark.parametrize(
    "member", ["../outside.json", "intents/../../outside.json", "/outside.json", "C:\\outside.json"]
)
def test_an_archive_that_leaves_its_folder_is_refused(tmp_path, member):
    with pytest.raises(InputError, match=r"agent\.zip holds .*outside its folder"):
        dialoglue.load_task(zipped(tmp_path / "agent.zip", AGENT | {member: "{}"}))


def test_an_archive_that_is_too_large_or_broken_is_refused(tmp_path, monkeypatch):
    whole = (path := zipped(tmp_path / "agent.zip", AGENT)).read_bytes()
    for broken in (whole[:200], whole[:45] + bytes(8) + whole[53:]):
        path.write_bytes(broken)
        with pytest.raises(InputError, match=r"agent\.zip.*Export it again"):
            dialoglue.load_task(path)
    monkeypatch.setattr("dialoglue.support.limits.LARGEST_FILE", 10_000)
    with pytest.raises(InputError, match=r"agent\.zip holds over"):
        dialoglue.load_task(zipped(path, AGENT | {"large.txt": " " * 10_000}))


def test_an_intent_with_one_example_is_trained_on(cli, tmp_path, caplog):
    many = intent("rent", *(f"rent bike number {n}" for n in range(5)))
    write(tmp_path, {"nlu.yml": "nlu:\n" + many + intent("thank", "thanks a lot")})
    outcome = cli("run", "nlu.yml", "--model", "tfidf", "--json")
    assert "only one training example: thank" in outcome.err
    assert dialoglue.load(outcome.json["runs"][0]["dir"]).predict("thanks a lot")[0]["label"] == "thank"
    assert len(cli("predict", outcome.json["runs"][0]["dir"], "--input", "nlu.yml").records) == 6
    caplog.clear()
    dialoglue.fit(tmp_path / "nlu.yml", "majority")
    assert "only one training example: thank" in caplog.text


def test_a_card_says_whether_brackets_are_markup(tmp_path):
    rows = "text,label\nwhy does a[i](x) fail,code\n"
    cards = {f"{flag}.toml": f'data = "{flag}.csv"\noptions.markup = {flag}' for flag in ("true", "false")}
    write(tmp_path, cards | {"false.csv": rows, "true.csv": rows + "hello,greet\n" * 99})
    assert rows_of(tmp_path / "false.toml") == {"why does a[i](x) fail": ["code"]}
    assert rows_of(tmp_path / "true.toml")["why does ai fail"] == ["code", ("x", "i")]


def test_markup_leaves_a_cards_own_files_and_the_inputs_of_predict(cli, tmp_path):
    splits = "published = true\n" + "".join(f'splits.{split}.files = ["rows.csv"]\n' for split in SPLITS)
    write(
        tmp_path,
        {"rows.csv": "text,label\nto [Ely](town),go", "card.toml": f'kind = "intent"\nreader = "csv"\n{splits}'},
    )
    assert list(rows_of(tmp_path / "card.toml")) == ["to Ely"]
    dialoglue.fit("demo-intents", "majority").save(tmp_path / "model")
    assert cli("predict", "model", "--input", "rows.csv").records[0]["text"] == "to Ely"


def test_broken_markup_and_empty_examples_are_left_out_aloud(tmp_path, said):
    write(tmp_path, {"nlu.yml": "nlu:\n" + intent("go", "to [Ely](town", "to [Ely]()", "", "see [this](https://a.b)")})
    assert list(rows_of(tmp_path / "nlu.yml")) == ["see [this](https://a.b)"]
    assert "2 rows whose markup lacks" in said.text and "1 row with no text" in said.text


def test_a_language_is_only_for_an_agent(tmp_path):
    write(tmp_path, {"app.json": APP, "card.toml": 'data = "app.json"\noptions.language = "en"'})
    with pytest.raises(InputError, match="language has no effect"):
        dialoglue.load_task(tmp_path / "card.toml")


BATCH = [{"text": "to York", "intent": "go", "entities": [label("town", 3, 6)]}]


@pytest.mark.parametrize(
    "content",
    [
        BATCH,
        {"LabeledTestSetUtterances": BATCH},
        [{"text": "to York", "intent": "go", "entities": [{"entity": "town", "start": 3, "end": 7, "value": "York"}]}],
    ],
)
def test_the_utterances_of_luis_or_rasa_alone(tmp_path, content):
    assert rows_of(write(tmp_path, {"rows.json": content}) / "rows.json") == {"to York": ["go", ("town", "York")]}


def test_a_snips_slot_without_words_takes_its_entitys_values(tmp_path):
    intents = "type: intent\nname: go\nutterances:\n- from [a:town](Ely)\n- via [a]\n- near [a]\n"
    write(tmp_path, {"set.yaml": intents + "---\ntype: entity\nname: town\nvalues: [York]"})
    assert rows_of(tmp_path / "set.yaml").keys() == {"from Ely", "via York", "near Ely"}


def test_snips_intents_and_entities_in_files_of_their_own(tmp_path):
    _, go, town = SNIPS["set.yaml"].split("---\n")
    assert rows_of(write(tmp_path, {"go.yaml": go, "town.yaml": town})) == {"to Ebor": ["go", ("to", "Ebor", "York")]}


def test_nlu_data_beside_the_data_folder(tmp_path):
    files = {
        "domain.yml": "",
        "data/rules.yml": "rules: []",
        "nlu.yml": "nlu:\n" + intent("a", "hi"),
        "b.yml": "nlu: ~",
    }
    assert rows_of(write(tmp_path, files)) == {"hi": ["a"]}


def test_part_of_an_agent_is_refused_as_such(tmp_path):
    with pytest.raises(InputError, match="Name the whole agent's folder"):
        dialoglue.load_task(write(tmp_path, AGENT) / "intents")
    with pytest.raises(InputError, match=r"agent\.zip is a Dialogflow agent without"):
        dialoglue.load_task(zipped(tmp_path / "agent.zip", {"agent.json": {}, "package.json": {}}))


def test_a_luis_label_past_its_text_is_reported_as_the_file_has_it(tmp_path):
    said = {"text": "to Bern", "intent": "ride", "entities": [{"entity": "place", "startPos": 3, "endPos": 7}]}
    write(tmp_path, {"app.json": {"luis_schema_version": "7.0.0", "utterances": [said]}})
    with pytest.raises(InputError, match="utterance 1: place has startPos 3 and endPos 7"):
        dialoglue.export(tmp_path / "app.json", "train")
