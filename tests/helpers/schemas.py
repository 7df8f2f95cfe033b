"""Model-written tools, as OpenAI's requests have them."""

import json


def function(name, description="", required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "parameters": parameters}


RENT = function(
    "rent_bike",
    "Reserve bikes at a station",
    station={"type": "string", "description": "where the ride starts"},
    count={"type": "integer", "description": "how many bikes"},
    style={"type": ["string", "null"], "enum": ["electric", "cargo_bike", None]},
)
REPAIR = function(
    "report_damage",
    "Report a broken bike",
    parts={"type": "array", "items": {"type": "string"}, "description": "what is broken"},
    place={"type": "object", "properties": {"street": {"type": "string"}}},
)


def write_tools(folder, *functions):
    folder.mkdir(exist_ok=True)
    tools = [{"type": "function", "function": one} for one in functions or (RENT, REPAIR)]
    (folder / "tools.json").write_text(json.dumps(tools))
    return folder / "tools.json"
