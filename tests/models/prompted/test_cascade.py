"""An encoder that hands the rows that it is unsure of to a mock language model."""

import json
import re
import shlex
from pathlib import Path

import pytest

import dialoglue
from benchmarks.mock_server import MODEL, error
from dialoglue import InputError, Setting
from helpers.pages import blocks_of
from helpers.prompting import ask, asked_text, knowing, predictions, prompt_of, server, usage  # noqa: F401
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import slot_row, write_card


def listed(prompt):
    return re.findall(r"(?m)^- (\w+)", prompt)


def last_listed(body):
    return listed(prompt_of(body))[-1]


def test_it_is_fast_where_that_is_sure_and_a_choice_among_the_top_five_elsewhere(ask, server, tiny_encoder, tmp_path):
    fast = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=QUICK, out=tmp_path / "fast")["runs"][0]
    sure = sorted(record["confidence"] for record in predictions(fast))[25]
    server.respond, gold = knowing("demo-intents"), dialoglue.export("demo-intents", "test")
    run = ask(model="cascade", options={**QUICK, "sure": sure, "examples": 3})
    prompts = {asked_text(prompt): prompt for prompt in server.prompts}
    assert len(server.bodies) == usage(run)["requests"] == 25
    right = 0
    for row, alone, both in zip(gold, predictions(fast), predictions(run), strict=True):
        if alone["confidence"] >= sure:
            assert both == alone
        else:
            five = [entry["label"] for entry in alone["ranking"]]
            assert listed(prompts[row["text"]]) == five
            assert set(re.findall(r'Answer: {"label": "(\w+)', prompts[row["text"]])) <= set(five)
            assert both["label"] == (row["label"] if row["label"] in five else None)
        right += both["label"] == row["label"]
    table = run["tables"]["cascade"]
    assert table[0] == {"sure": 0, "share_sent": 0, "accuracy": fast["metrics"]["accuracy"]}
    assert table[-1] == {"sure": sure, "share_sent": 62.5, "accuracy": 100 * right / 40}
    assert run["training"]["share_sent"] == 62.5
    assert dialoglue.evaluate(run["dir"], "demo-intents")["tables"]["cascade"] == table
    assert len(server.bodies) == 25


def test_the_next_step_leads_to_its_table(cli, server, tiny_encoder):
    options = {**QUICK, "url": server.url, "name": MODEL, "examples": 0}
    keys = [f"--set={key}={value}" for key, value in options.items()]
    outcome = cli("run", "demo-intents", "--model", "cascade", "--limit", "4", "--encoder", tiny_encoder(), *keys)
    *_, purpose, command = outcome.out.splitlines()
    _, *arguments = shlex.split(command)
    assert "share of rows sent" in purpose and cli(*arguments).code == 0
    assert "Share sent" in str(blocks_of(Path(arguments[-1])))


def test_each_row_of_its_table_is_what_that_threshold_scores(ask, server):
    server.respond = last_listed
    table = ask(model="cascade", options={**QUICK, "sure": 1}, limit=12)["tables"]["cascade"]
    assert table[-1]["share_sent"] == 100
    row = next(row for row in table if row["share_sent"])
    run = ask(model="cascade", options={**QUICK, "sure": row["sure"]}, limit=12)
    assert (run["metrics"]["accuracy"], run["training"]["share_sent"]) == (row["accuracy"], row["share_sent"])


def test_a_refit_keeps_the_calibration_that_decides_what_is_sent(ask):
    run = ask(model="cascade", options={**QUICK, "sure": 0}, refit=True)
    stored = json.loads((Path(run["dir"]) / "model/first/model.json").read_text())
    assert stored["calibration"] == run["training"]["calibration"] is not None


def test_in_a_joint_task_it_asks_for_the_intent_alone(ask, server, tmp_path):
    rows = [
        slot_row("book two bikes", ("count", "two"), label="book"),
        slot_row("cancel my ride", label="cancel"),
        slot_row("tell me a joke", label="other"),
    ]
    server.respond = knowing(card := write_card(tmp_path, "slots", rows, extra='out_of_scope = "other"'))
    run = ask(card, {**QUICK, "sure": 1, "candidates": 3}, "cascade")
    assert run["metrics"]["accuracy"] == 100
    assert all(isinstance(record["spans"], list) for record in predictions(run))
    assert "If no other intent fits, choose other." in server.prompts[0] and "count" not in server.prompts[0]
    with pytest.raises(InputError, match="this task has none"):
        ask("demo-slots", QUICK, "cascade")


def test_it_transfers_at_zero_shots(ask, server, tmp_path):
    domains = {"bike": ["book_bike", "fix_bike"], "pay": ["refund", "price"]}
    rows = [{"text": f"a {name} please", "label": name, "domain": d} for d, names in domains.items() for name in names]
    server.respond = knowing(card := write_card(tmp_path, "intent", rows))
    run = ask(card, {**QUICK, "sure": 1, "examples": 2}, "cascade", setting=Setting(shots=0, target="pay"))
    assert run["metrics"]["accuracy"] == 100
    assert server.prompts and "bike" not in "".join(server.prompts)


def test_a_wrong_key_is_found_before_training(ask, server, monkeypatch):
    monkeypatch.setattr("dialoglue.models.encoder.model.EncoderModel.fit", lambda *_: pytest.fail("It trained."))
    server.listing = error(401, "Incorrect API key")
    with pytest.raises(InputError, match="refused the key"):
        ask(model="cascade")
