"""Whatever a release exposed or stored goes on working. release_freezing.py made the files in released/."""

import json
import tarfile
from contextlib import chdir
from pathlib import Path

import pytest

import dialoglue
from dialoglue.migrations import RENAMED_OPTIONS
from helpers import release_freezing as freezing
from helpers.asserts import assert_holds
from helpers.hosting import Board
from helpers.pages import blocks_of

pytestmark = pytest.mark.slow

RELEASES = sorted(path.stem for path in freezing.RELEASED.glob("*.json"))
REMOVED = {"renamed", *RENAMED_OPTIONS, "--served-ids-only"}
"""What is gone on purpose. docs/upgrading.md has a step for each."""
NO_LONGER_DIFFER = {"transfer.intent.max_epochs", "transfer.intent.validations", "transfer.parse.max_epochs"}
"""Keys that `list fast` printed while a transfer had its own values for them, as docs/upgrading.md says."""
first_release = pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
later_releases = pytest.mark.parametrize("release", RELEASES[1:], indirect=True)
NEW_DEFAULTS = {("compare", key): "None" for key in ("task", "a", "b", "split", "setting", "seed")}
"""Those that `compare` now reads from the runs, as docs/upgrading.md says."""
NEW_DEFAULTS["model.add_examples", "examples"] = "()"  # Descriptions may come without any.


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def surface(release):
    return json.loads((freezing.RELEASED / f"{release}.json").read_text(encoding="utf-8"))


@pytest.fixture
def expected(release, tmp_path):
    """Unpacks the release's files into the current folder."""
    with tarfile.open(freezing.RELEASED / f"{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with chdir(tmp_path):
        yield json.loads(Path("expected.json").read_text(encoding="utf-8"))


def test_every_name_takes_the_arguments_that_it_took(surface):
    todays = freezing.python_names()
    for name, released in surface["names"].items():
        released = [[key, how, NEW_DEFAULTS.get((name, key), default)] for key, how, default in released]
        assert [parameter for parameter in released if parameter not in todays[name]] == [], name
        positional = [parameter for parameter in released if parameter[1] != "KEYWORD_ONLY"]
        assert todays[name][: len(positional)] == positional, name
        assert all(parameter in released for parameter in todays[name] if parameter[2] == "required"), name


def test_every_verb_takes_the_flags_that_it_took(surface):
    todays = freezing.flags()
    for verb, released in surface["flags"].items():
        assert set(released) - REMOVED <= set(todays[verb]), verb


@later_releases
def test_every_family_takes_the_keys_that_it_took(surface):
    todays = freezing.recipe_keys()
    for family, released in surface["options"].items():
        assert set(released) <= set(todays[family]), family


def test_every_command_prints_the_keys_that_it_printed(surface, tmp_path):
    with chdir(tmp_path):
        freezing.write_inputs()
        for command, released in surface["keys"].items():
            kept = {path for path in released if REMOVED.isdisjoint(path.split("."))} - NO_LONGER_DIFFER
            assert kept - freezing.key_paths(freezing.printed(command)) == set(), command


def test_saved_models_predict_as_they_did(expected):
    for folder, frozen in expected["models"].items():
        assert_holds(dialoglue.load(folder).predict(frozen["inputs"]), frozen["predictions"], folder)


def test_runs_predict_and_score_as_they_did(expected, release):
    folders = [path.parent.parent for path in Path("runs").glob("demo-*/*/*/model/model.json")]
    scored = [folder for folder in folders if (folder / "result.json").exists() and "refit" not in str(folder)]
    assert len(scored) == {"0.1.0": 9, "0.2.0": 12}[release]
    for folder in scored:
        result = json.loads((folder / "result.json").read_text())
        stored = [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]
        assert_holds(dialoglue.load(folder).predict(stored), stored, str(folder))
        setting = dialoglue.Setting(shots=result["setting"]["shots"], target=result["setting"]["target"])
        again = dialoglue.score(result["task"], folder, setting=setting, seed=result["seed"], split=result["split"])
        assert_holds(again["metrics"], result["metrics"], str(folder))


@later_releases
def test_prompted_models_predict_as_they_did(expected, monkeypatch):
    with freezing.language_model() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for folder, frozen in expected["prompted"]["models"].items():
            saved = Path(folder, "model.json")
            saved.write_text(saved.read_text().replace(expected["prompted"]["url"], server.url))
            assert_holds(dialoglue.load(folder).predict(frozen["inputs"]), frozen["predictions"], folder)


@later_releases
def test_a_leaderboard_keeps_its_teams_rows_and_scores(expected):
    board, hosted = Board(Path("board"), *freezing.HOSTED), expected["hosted"]
    assert list(map(board.store.team_of, hosted["tokens"].values())) == list(hosted["tokens"])
    assert board.rows() == hosted["rows"]
    assert_holds(board.standings, hosted["standings"], "standings")


@later_releases
def test_a_model_knows_the_rows_that_it_trained_on(expected):
    with pytest.raises(dialoglue.InputError, match="trained on"):
        dialoglue.evaluate("models/intent-fast-cosine", "demo-intents", split="train")


@first_release
def test_a_released_model_is_compared_though_its_rows_are_not_known(expected):
    folder = Path("runs/demo-intents/tfidf-shots-2/seed-0")
    result = dialoglue.compare("demo-intents", folder / "model", folder)
    assert (result["difference"], result["seen_rows"], "not known" in result["warnings"][0]) == (0, None, True)


def test_runs_give_the_leaderboard_that_they_gave(expected):
    assert_holds(dialoglue.write_report("runs", "report.html"), expected["leaderboard"], "leaderboard")
    assert "theirs" in Path("report.html").read_text(encoding="utf-8")
    analyses = [run["analysis"] for details in blocks_of("report.html").values() for run in details["runs"]]
    errors = [error["turns"] for analysis in analyses for error in analysis["errors"]]
    assert all(any(turn["faults"] for turn in turns) for turns in errors)
    numbers = [[turn["turn"] for turn in turns] for turns in errors if turns[0]["turn"] is not None]
    assert numbers and all(own == list(range(len(own))) for own in numbers)


def test_cards_and_recipes_mean_what_they_meant(expected):
    for document, released in expected["documents"].items():
        today = dialoglue.describe(document)
        if released["type"] == "recipe":  # Its family may have come to serve more kinds.
            assert set(released.pop("kinds")) <= set(today["kinds"])
            if "state" in released["options"]:  # It names no head, and so gets today's tracker.
                state = released["options"]["state"] | {"head": "described"}
                released["options"]["state"] = {RENAMED_OPTIONS.get(key, key): value for key, value in state.items()}
            released.pop("renamed", None)
        assert_holds(today, released, document)
    (run,) = dialoglue.run("demo-state", "recipes/every-key.toml")["runs"]
    assert run["training"]["steps"] == 4


def test_a_pretrained_folder_trains_and_says_what_it_has_seen(expected):
    options = {"epochs": 1, "min_steps": 0}
    (run,) = dialoglue.run("demo-slots", encoder="pretrained", options=options, out="new")["runs"]
    assert run["extra_text"] == ["encoder"]
    (run,) = dialoglue.run("demo-intents", encoder="pretrained", options=options, out="new")["runs"]
    assert run["extra_text"] == []
