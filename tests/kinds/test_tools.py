"""A task's schema as tools."""

import json
import re

import pytest

import dialoglue
from dialoglue import InputError, Schema
from dialoglue.kinds.tools import Toolbox, functions_in, with_tools
from helpers.schema_guided import write_release
from helpers.toy_tasks import slot_row, write_card


def parameters(tools):
    return {tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in tools}


def test_an_intent_is_a_tool_with_the_slots_of_its_rows(tmp_path, cli):
    rows = [
        slot_row("Oslo or Bern", ("city", "Oslo"), ("city", "Bern"), label="faq/rain"),
        slot_row("two bikes", ("count", "two"), label="rent"),
        slot_row("sing", label="oos"),
    ]
    task = write_card(tmp_path, "slots", rows, extra='out_of_scope = "oos"\n[slots]\ncount = "how many"')
    assert cli("export", task, "--tools", "-o", "tools.json").code == 0
    tools = json.loads((tmp_path / "tools.json").read_text())
    assert tools == dialoglue.export(task, tools=True)
    assert parameters(tools) == {
        "faq_rain": {"city": {"type": "array", "items": {"type": "string"}}},
        "rent": {"count": {"type": "string", "description": "how many"}},
    }
    assert with_tools(Schema("slots", ("rent",), {"count": ""}), functions_in(tools)).slots == {"count": "how many"}


def test_a_state_has_a_tool_for_each_domain_or_each_intent_of_a_service(tmp_path):
    found = parameters(dialoglue.export("demo-state", tools=True))
    assert list(found) == ["repair", "ride"]
    assert found["ride"]["bikes"]["enum"] == ["1", "2", "3", "4", "dontcare", "none"]
    assert list(parameters(dialoglue.export(write_release(tmp_path), tools=True))) == [
        "Bikes_1_RentBike",
        "Ferries_1_FindFerry",
    ]


def test_any_label_gets_a_valid_name_that_leads_back_to_it():
    labels = ("a/b", "a b", "a_b", "a_b_2", "天気", "予約", "x" * 70, "x" * 71)
    toolbox = Toolbox(Schema("intent", labels))
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in toolbox.tools)
    assert tuple(toolbox.find(name).intent for name in toolbox.tools) == labels
    assert toolbox.name_of("a_b") == "a_b"


def test_what_has_no_tools_is_refused(tmp_path):
    with pytest.raises(InputError, match="no intents or slots"):
        dialoglue.export(write_card(tmp_path, "regression", [{"text": "a", "score": 1}]), tools=True)
    with pytest.raises(InputError, match="definitions, and no rows"):
        dialoglue.export("demo-intents", "train", tools=True)
