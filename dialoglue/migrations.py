"""Every old key and stored format, turned into today's as it is read.

Each function takes a file's content before it is validated, and passes on what is damaged for the reader to refuse.
A key that a file may simply lack has a default where it is read. Hashes cannot be turned into others, so
`leakage/seen.py` still searches those of version 1.
"""

import re
from typing import Any

from dialoglue.support.credentials import without_secrets

RENAMED_OPTIONS = {
    "stranger_rate": "domain_dropout",
    "source_stranger_rate": "source_domain_dropout",
    "stranger_threshold": "unseen_slot_threshold",
}
"""The encoder family's keys in version 0.1.0, with today's names. Version 0.2.0 stored both."""
_SIGNATURE_0_1 = re.compile(
    r"task:(?P<task>.*)\|v:(?P<version>\d+)(\|copy:(?P<own_copy>\w+))?\|split:(?P<split>[\w-]+)\|data:(?P<data>\w+)"
    r"(\|limit:(?P<limit>\d+))?(\|setting:(?P<setting>.*?))?(\|sample:(?P<sample>-?\d+))?(\|missing:(?P<missing>\d+))?"
    r"(\|normalize:(?P<normalize>yes))?\|dialoglue:(?P<dialoglue>[^|]+)"
    r"\|model:(?P<model>.*?)(\|recipe:(?P<recipe>\w+))?\|seed:(?P<seed>-?\d+)(\|source-seed:(?P<source_seed>-?\d+))?"
    r"(\|multitask:(?P<multitask>.*?))?(\|extra-text:(?P<extra_text>[\w+]+))?",
    re.DOTALL,
)


def recipe_file(values: Any) -> Any:
    """Rename the options in each table of a user's recipe file."""
    if not _is_of_encoder(values):
        return values
    migrated = dict(values)
    if "options" in values:
        migrated["options"] = _renamed(values["options"])
    for table in ("kinds", "transfer"):
        if isinstance(values.get(table), dict):
            migrated[table] = {kind: _renamed(options) for kind, options in values[table].items()}
    return migrated


def stored_recipe(values: Any) -> Any:
    """Rename the options of the recipe in a stored model or result."""
    if _is_of_encoder(values) and "options" in values:
        return values | {"options": _renamed(values["options"])}
    return values


def saved_model(stored: Any) -> Any:
    """Turn a model.json of format 1, from version 0.1.0, into format 2.

    Such a model has no calibration and gives no `in_scope`, so its threshold applies to its confidence.
    """
    if isinstance(stored, dict) and stored.get("format") == 1:
        return {"calibration": None, "packaged": False} | stored | {"format": 2}
    return stored


def encoder_reading(stored: dict[str, Any] | None) -> dict[str, Any]:
    """Stand in for the reading.json that an earlier model's encoder lacks: it read only a text's first window."""
    return {"whole_texts": False} if stored is None else stored


def package_tokenizer(settings: Any) -> Any:
    """Complete the tokenizer's settings of an earlier package, which read only a text's first window."""
    return {"reads_whole": False} | settings if isinstance(settings, dict) else settings


def run_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Give an earlier result.json its `signature_fields` and `source_used`, and today's keys in its `changes`."""
    migrated = dict(stored)
    if "signature" in stored and not stored.get("signature_fields"):
        migrated["signature_fields"] = _signature_fields(stored["signature"])
    if _is_of_encoder(stored.get("recipe")) and isinstance(stored.get("changes"), list):
        migrated["changes"] = [_renamed_change(change) for change in stored["changes"]]
    if isinstance(control := stored.get("target_only"), dict) and "source_used" not in control:
        # A model that carried nothing over counted no steps, and scored just as its control did.
        is_same = control.get("steps") is None and control.get("metrics") == stored.get("metrics")
        migrated["target_only"] = control | {"source_used": not is_same}
    return _with_secrets_concealed(migrated)


def analysis(stored: Any) -> Any:
    """Give numbers to the turns that an earlier analysis.json kept `before` each new fault. It has no later ones."""
    try:
        if not any("before" in error for error in stored["errors"]):
            return stored
        return stored | {"errors": list(map(_with_other_turns, stored["errors"])), "has_every_turn": False}
    except (LookupError, TypeError):
        return stored


def _with_other_turns(error: dict[str, Any]) -> dict[str, Any]:
    turns = [
        {"turn": row["gold"]["turn"] - back, "utterances": utterances, "is_right": True if row is error else None}
        for row in (error, *error.get("later", ()))
        for back, utterances in enumerate(reversed(row["before"]), 1)
    ]
    return error | {"other_turns": turns}


def _with_secrets_concealed(result: dict[str, Any]) -> dict[str, Any]:
    """Conceal the secret options that an earlier release stored as they were."""
    recipe = result.get("recipe")
    if not isinstance(recipe, dict) or not isinstance(recipe.get("options"), dict):
        return result
    options = without_secrets(recipe["options"])
    secrets = {key: f"{key}={value}" for key, value in options.items() if value != recipe["options"][key]}
    migrated = result | {"recipe": recipe | {"options": options}}
    if isinstance(result.get("changes"), list):
        migrated["changes"] = [secrets.get(str(change).partition("=")[0], change) for change in result["changes"]]
    return migrated


def _is_of_encoder(recipe: Any) -> bool:
    """Tell whether a recipe has the encoder family's keys. Another package's may use them for other things."""
    return isinstance(recipe, dict) and recipe.get("model") in ("encoder", "cascade")


def _renamed(options: Any) -> Any:
    if not isinstance(options, dict):
        return options
    return {RENAMED_OPTIONS.get(key, key): value for key, value in options.items()}


def _renamed_change(change: Any) -> Any:
    key, equals, value = str(change).partition("=")
    return RENAMED_OPTIONS[key] + equals + value if key in RENAMED_OPTIONS else change


def _signature_fields(text: object) -> dict[str, Any]:
    """Parse a signature, which version 0.1.0 stored only as text, with two of its facts nowhere else."""
    match = _SIGNATURE_0_1.fullmatch(str(text))
    fields: dict[str, Any] = {
        key: value for key, value in (match.groupdict() if match else {}).items() if value is not None
    }
    return fields | {key: fields[key].split("+") for key in ("multitask", "extra_text") if key in fields}
