import json
from pathlib import Path

import pytest

RUN = ("run", "demo-intents", "--model", "majority", "--seeds", 2)
FOLDER = Path("runs/demo-intents/majority-full/seed-1")


def changed(**values):
    return lambda text: json.dumps(json.loads(text) | values)


DAMAGES = {
    "cut short": lambda text: text[:200],
    "empty": lambda text: "",
    "a list": lambda text: "[]",
    "only a format": lambda text: '{"format": 1}',
    "no main metric": changed(metrics={}),
    "a score in words": changed(metrics={"accuracy": "high"}),
    "no number": changed(metrics={"accuracy": float("nan")}),
    "no rows": changed(data={}),
    "no setting": changed(setting=None),
    "a curve of texts": changed(training={"curve": ["down"]}),
    "no signature": changed(signature=3, signature_fields=None),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_report_names_a_damaged_result_and_shows_the_others(cli, damage):
    cli(*RUN)
    path = FOLDER / "result.json"
    path.write_text(DAMAGES[damage](path.read_text()))
    report = cli("report", "runs", "--html", "page.html", "--json")
    assert ([row["seeds"] for row in report.json["rows"]], str(path) in report.err) == ([[0]], True)
    for refused in (cli("report", FOLDER), cli("compare", "demo-intents", FOLDER.parent, FOLDER.parent)):
        assert (refused.code, str(path) in refused.err) == (2, True)
    again = cli(*RUN)
    assert (again.code, str(path) in again.err) == (0, True)
    assert cli("report", "runs", "--json").json["rows"][0]["seeds"] == [0, 1]


@pytest.mark.parametrize("damage", ["cut short", "a list", "only a format", "no rows"])
def test_score_names_a_run_folders_damaged_result(cli, damage):
    cli(*RUN)
    path = FOLDER / "result.json"
    path.write_text(DAMAGES[damage](path.read_text()))
    outcome = cli("score", "demo-intents", FOLDER)
    assert (outcome.code, str(path) in outcome.err) == (2, True)


def test_a_damaged_analysis_costs_only_its_errors(cli):
    cli(*RUN)
    (path := FOLDER.with_name("seed-0") / "analysis.json").write_text('{"errors": 3}')
    outcome = cli("report", "runs", "--html", "page.html")
    assert (outcome.code, str(path) in outcome.err) == (0, True)


@pytest.mark.parametrize("damage", ["cut short", "only a format"])
def test_a_damaged_model_file_is_named(cli, damage):
    cli(*RUN)
    path = FOLDER / "model" / "model.json"
    path.write_text(DAMAGES[damage](path.read_text()))
    outcome = cli("predict", FOLDER, "hello")
    assert (outcome.code, str(path.parent) in outcome.err) == (2, True)
