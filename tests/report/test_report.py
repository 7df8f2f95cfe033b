import csv
import io
import json
import re

import pytest

import dialoglue
from dialoglue import Setting
from helpers.toy_tasks import slot_row, write_card

HOSTILE = "<script>document.title='owned'</script> =SUM(A1) [bold]x[/bold] %_& \x1b[31m"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    out = folder / "runs"
    dialoglue.run("demo", "majority", out=out)
    dialoglue.run("demo-intents", "tfidf", setting=[Setting(shots=1), Setting(shots=4)], seeds=3, out=out)
    dialoglue.run("demo-intents", "majority", setting=Setting(shots=1, target="all"), out=out)
    rows = [slot_row(f"{HOSTILE} noon", ("time", "noon")), slot_row("🚲 at two", ("time", "two"))]
    answers = [{"id": "test-0", "spans": []}, {"id": "test-1", "spans": [{"slot": "time", "value": "at two"}]}]
    dialoglue.store_score(write_card(folder, "slots", rows, name="odd"), answers, name=f"={HOSTILE}", out=out)
    return out


def test_rows_are_means_over_seeds_and_a_suite_has_its_average(runs):
    board = dialoglue.leaderboard([runs, runs / "demo-intents"])
    scores = [
        json.loads(path.read_text())["metrics"]["accuracy"] for path in runs.glob("*/tfidf-shots-1/*/result.json")
    ]
    (row,) = [row for row in board["rows"] if row["model"] == "tfidf" and row["setting"]["shots"] == 1]
    assert row["seeds"] == [0, 1, 2] and row["mean"] == pytest.approx(sum(scores) / 3) and row["std"] > 0
    (suite,) = board["suites"]
    assert (suite["suite"], suite["model"]) == ("demo", "majority")
    assert suite["average"] == pytest.approx(sum(suite["tasks"].values()) / 3)


@pytest.mark.parametrize(
    ("changed", "note"),
    [("train", "train:"), ("validation", "validation:"), ("test", "data:"), ("options", "inverse_penalty=")],
)
@pytest.mark.parametrize("setting", ["full", Setting(shots=1)])
def test_runs_on_different_data_or_options_are_never_averaged(make_card, tmp_path, changed, note, setting):
    splits = {
        split: [{"text": f"{word} {split} {n}", "label": word} for word in ("pay", "ride") for n in range(3)]
        for split in ("train", "validation", "test")
    }
    dialoglue.run(make_card("intent", **splits), "tfidf", setting=setting, out=tmp_path / "runs")
    card = make_card("intent", *(rows[changed == split :] for split, rows in splits.items()))
    options = {"inverse_penalty": 1} if changed == "options" else {}
    dialoglue.run(card, "tfidf", setting=setting, seed=1, options=options, out=tmp_path / "runs")
    board = dialoglue.leaderboard(tmp_path / "runs")["rows"]
    assert sorted(row["seeds"] for row in board) == [[0], [1]]
    assert all(row["notes"][0].startswith(note) for row in board)


def test_users_text_stays_text_in_every_format(cli, runs):
    shown = {form: cli("report", runs / "odd", "--format", form).out for form in ("table", "csv")}
    shown |= {form: cli("report", runs / "odd", "--format", form, "--long").out for form in ("markdown", "latex")}
    assert not any("\x1b" in text for text in shown.values())
    assert "[bold]x[/bold]" in shown["table"]
    assert list(csv.reader(io.StringIO(shown["csv"])))[1][3].startswith("'=<script>")
    assert r"\<script\>" in shown["markdown"] and r"\[bold\]" in shown["markdown"]
    assert shown["markdown"].count("f1") == 1
    assert r"\%\_\&" in shown["latex"] and r"\textless{}script" in shown["latex"]
    assert {len(re.findall(r"(?<!\\)&", line)) for line in shown["latex"].splitlines() if "&" in line} == {9}
    assert cli("report", runs / "odd", "--json").json["rows"][0]["model"] == f"={HOSTILE}"


def test_a_folder_without_runs_is_refused(cli):
    assert "holds no finished run" in cli("report", ".").err
