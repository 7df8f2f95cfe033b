"""OpenAI's tools, Rasa's domain and SGD's schema as cards, and a prediction as a call."""

import json

import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.kinds.parameters import with_calls
from dialoglue.types.choices import with_choices
from helpers.schema_guided import BIKES, FERRIES
from helpers.schemas import RENT, REPAIR, function, write_tools
from helpers.toy_tasks import slot_row, write_lines

DOMAIN = """
version: "3.1"
intents:
  - greet: {use_entities: []}
  - no
  - book_trip
  - out_of_scope
  - nlu_fallback
entities:
  - seat
  - city: {roles: [from, to]}
slots:
  seat: {type: categorical, values: [window, aisle]}
  departure_city:
    type: text
    mappings: [{type: from_entity, entity: city, role: from}]
responses:
  utter_greet: [{text: Hello}]
"""


def schema_of(path):
    return dialoglue.load_task(path).schema


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "function", "function": one} for one in (RENT, REPAIR)],
        [{"type": "function", **RENT}, {"type": "web_search"}, {"type": "function", **REPAIR}],
        {"model": "any", "tools": [{"type": "namespace", "name": "bikes", "tools": [RENT, REPAIR]}]},
    ],
)
def test_tools_are_intents_with_slots_in_every_form(tmp_path, content):
    (path := tmp_path / "functions.json").write_text(json.dumps(content), encoding="utf-8-sig")
    schema = schema_of(path)
    assert (schema.kind, schema.descriptions["rent_bike"]) == ("slots", "Reserve bikes at a station")
    assert schema.intent_slots == {
        "rent_bike": ["station", "count", "style"],
        "report_damage": ["parts", "place.street"],
    }
    assert schema.values == {"style": ["electric", "cargo_bike"]}
    assert dialoglue.check(path)["problems"] == []


def test_a_card_adds_to_its_schema_file(tmp_path):
    write_tools(tmp_path)
    (card := tmp_path / "card.toml").write_text(
        'kind = "intent"\nschema_file = "tools.json"\ndescriptions.greet = "Say hello"'
    )
    schema = schema_of(card)
    assert (schema.labels, schema.slots) == (("greet", "rent_bike", "report_damage"), {})


def test_an_intents_slots_are_those_of_the_schema(tmp_path):
    (card := tmp_path / "card.toml").write_text(
        'kind = "slots"\ndescriptions.rent = ""\nslots.dock = ""\nintent_slots.rent = ["dok"]'
    )
    assert "intent_slots names dok" in dialoglue.check(card)["problems"][0]["detail"]


def test_a_rasa_domain_has_roles_and_choices(tmp_path):
    (tmp_path / "domain.yml").write_text(DOMAIN)
    schema = schema_of(tmp_path)
    assert (schema.labels, schema.out_of_scope) == (("book_trip", "greet", "no", "out_of_scope"), "out_of_scope")
    assert schema.slots == {"city.from": "departure city", "city.to": "", "seat": ""}
    assert schema.values == {"seat": ["window", "aisle"]}


def test_sgds_schema_is_a_state_task_or_the_kind_that_a_card_says(tmp_path):
    (path := tmp_path / "schema.json").write_text(json.dumps([BIKES, FERRIES]))
    schema = schema_of(path)
    assert (schema.kind, [*schema.services]) == ("state", ["Bikes_1", "Ferries_1"])
    assert schema.values == {"Bikes_1-count": ["1", "2"]}
    intents = dialoglue.load_task(path, card={"kind": "intent"}).schema
    assert intents.descriptions == {"FindFerry": "To FindFerry", "RentBike": "To RentBike"}


def tree(required):
    node = {"properties": {"name": {"type": "string"}, "parent": {"$ref": "#/$defs/node"}}, "required": required}
    tool = function("file", required=["folder"], folder={"$ref": "#/$defs/node"})
    return tool | {"parameters": tool["parameters"] | {"$defs": {"node": node}}}


def test_an_optional_recursive_parameter_is_left_out_by_name(tmp_path, caplog):
    assert [*schema_of(write_tools(tmp_path, tree(["name"]))).slots] == ["folder.name"]
    assert "folder.parent of file is recursive" in caplog.text


def doubling(levels):
    nodes = {f"n{n}": {"properties": {key: {"$ref": f"#/$defs/n{n + 1}"} for key in "ab"}} for n in range(levels)}
    return {"name": "big", "parameters": {"$ref": "#/$defs/n0", "$defs": nodes | {f"n{levels}": {}}}}


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([tree(["parent"])], "folder.parent of file is recursive"),
        ([function("buy", "", ["items"], items={"type": "array", "items": {"type": "object"}})], "items of buy is a"),
        ([RENT, RENT], "two tools have the name rent_bike"),
        ([RENT, {"description": "nameless"}], "tool 2 has no name"),
        ([doubling(40)], "the tool big: its parameters have over"),
    ],
)
def test_tools_that_make_no_schema_are_refused_by_name(tmp_path, functions, cause):
    with pytest.raises(InputError, match=cause):
        dialoglue.load_task(write_tools(tmp_path, *functions))


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([function("greet")], "only intent is greet"),
        ([function("get_time"), function("GetTime")], "intents GetTime and get_time have nearly the same name"),
        ([function("book", check_in={}, checkIn={})], "slots check_in and checkIn have nearly the same name"),
        ([function("get_time", "Of day"), function("GetTime", "Of a ride")], None),
        ([function("book", check_in={}), function("move", checkIn={})], None),
        ([RENT], None),
    ],
)
def test_check_and_fit_agree_on_a_schemas_faults(tmp_path, functions, cause):
    path = write_tools(tmp_path, *functions)
    assert [cause in one["detail"] for one in dialoglue.check(path)["problems"]] == [True] * bool(cause)
    if cause:
        with pytest.raises(InputError, match=cause):
            dialoglue.fit(path, "majority")
    else:
        assert dialoglue.fit(path, "majority").schema.labels


def test_check_names_what_the_schema_lacks_of_the_test_rows(tmp_path):
    write_tools(tmp_path)
    write_lines(tmp_path / "test.jsonl", [slot_row("a red bike", ("colour", "red"), label="rent_bike")])
    (problem,) = dialoglue.check(tmp_path)["problems"]
    assert (problem["problem"], "'colour'" in problem["detail"]) == ("undeclared", True)


def arguments(schema, label, text, *values):
    (prediction,) = with_calls([with_choices(slot_row(text, *values, label=label), text, schema)], schema)
    (call,) = prediction["tool_calls"]
    assert call["function"]["name"] == label
    return json.loads(call["function"]["arguments"])


def test_a_call_has_the_types_choices_and_nesting_of_its_tool(tmp_path):
    schema = schema_of(write_tools(tmp_path))
    text = "twenty one bikes at the park, Cargo bikes please"
    found = ("count", "twenty one bikes"), ("station", "the park"), ("parts", "please")
    assert arguments(schema, "rent_bike", text, *found) == {"count": 21, "station": "the park", "style": "cargo_bike"}
    assert arguments(schema, "rent_bike", "some red ones", ("count", "some"), ("style", "red")) == {}
    assert arguments(schema, "rent_bike", "at Electric Avenue", ("station", "Electric Avenue")).keys() == {"station"}
    found = ("parts", "bell"), ("parts", "chain"), ("place.street", "Elm Road")
    assert arguments(schema, "report_damage", "electric bell and chain, Elm Road", *found) == {
        "parts": ["bell", "chain"],
        "place": {"street": "Elm Road"},
    }


def test_nested_arguments_are_scored_as_their_slots(tmp_path):
    write_tools(tmp_path)
    write_lines(tmp_path / "test.jsonl", [slot_row("on Elm Road", ("place.street", "Elm Road"), label="report_damage")])
    calls = [{"name": "report_damage", "arguments": {"place": {"street": "Elm Road"}}}]
    assert dialoglue.score(tmp_path, [{"id": "test-0", "tool_calls": calls}])["metrics"]["f1"] == 100


PLAIN = [RENT, REPAIR]
MCP = [{key.replace("parameters", "inputSchema"): value for key, value in one.items()} for one in PLAIN]


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": one} for one in PLAIN],
        [{"type": "Function", "function": RENT}, {"type": "custom", **REPAIR}],
        {"tools": MCP},
        [{"functionDeclarations": PLAIN}],
        {"model": "any", "messages": [{"role": "user", "content": "Hello"}], "tools": [RENT, REPAIR]},
    ],
)
def test_tools_in_any_shape_are_one_task_in_a_file_and_in_memory(tmp_path, tools):
    (path := tmp_path / "other.json").write_text(json.dumps(tools))
    expected = dialoglue.load_task(write_tools(tmp_path)).schema
    assert dialoglue.load_task(path).schema == dialoglue.load_task(tools).schema == expected


def test_a_schema_in_memory_is_run_and_known_by_its_content(tmp_path):
    card = {"kind": "intent", "descriptions": {"rent": "Hire a bike", "repair": "Report damage"}}
    assert dialoglue.fit(card, "tfidf").predict("damage")[0]["label"] == "repair"
    tasks = [dialoglue.load_task(tools) for tools in ([RENT, REPAIR], [RENT, REPAIR], [RENT, function("greet")])]
    assert tasks[0].location == tasks[1].location != tasks[2].location
    (run,) = dialoglue.run([RENT, REPAIR], "majority", out=tmp_path)["runs"]
    assert list(dialoglue.load(run["dir"]).schema.tools) == ["rent_bike", "report_damage"]
    assert list(dialoglue.load_task({"kind": "slots", "slots": ["city"]}).schema.slots) == ["city"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"descriptions": {"1": "", "2": ""}}, "no words in their names or descriptions"),
        ({"descriptions": {"faq_1": "Prices", "faq_2": "prices"}}, "faq_1 and faq_2 have nearly the same name"),
        ({"descriptions": {"rent": "", "repair": ""}, "slots": ["city"]}, "a model of intents does not find"),
        ({"descriptions": {}, "intents": ["rent", "repair"]}, "in place of intents, write the table"),
    ],
)
def test_a_card_that_would_give_a_blind_model_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        dialoglue.fit({"kind": "intent", **keys}, "majority")
