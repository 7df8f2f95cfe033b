"""MultiWOZ's reader and its own release on files written here, then the real data."""

import gzip
import json
import shutil
import zipfile

import pytest

import dialoglue
from dialoglue.data.datasets import multiwoz
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import multiwoz_log

LOG = multiwoz_log(
    ("a guesthouse", {"type": "guesthouse", "area": "not mentioned", "parking": "free"}, {"day": ""}),
    ("on monday", {"type": "", "area": "dontcare", "name": "a"}, {"day": "monday", "time": "5:30pm"}),
    ("book it", {"name": "a", "internet": "no"}, {"booked": [{"name": "Elm Guesthouse"}, {"name": "b"}]}),
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A cache of the test's own, since these tests replace multiwoz's rows."""
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))


@pytest.fixture
def release(tmp_path):
    folder = tmp_path / "MultiWOZ_2.4"
    folder.mkdir()
    (folder / "data.json").write_text(
        json.dumps(dict.fromkeys(["PMUL0766.json", "X1.json", "X2.json", "X3.json"], LOG))
    )
    (folder / "valListFile.json").write_text("X2.json\r\n")
    (folder / "testListFile.txt").write_text("X3.json\n\n")
    return folder


def test_the_rules_that_make_a_state(release):
    first, second, third = (row.record for row in multiwoz.read_release(release)["test"])
    assert first == {
        "dialogue": "X3",
        "turn": 0,
        "system": "",
        "text": "a guesthouse",
        "state": {"hotel-type": "false", "hotel-parking": "true"},
    }
    added = {"hotel-area": "dontcare", "hotel-name": "a", "hotel-book_day": "monday", "hotel-book_time": "17:30"}
    assert (second["system"], second["state"]) == ("reply 0", first["state"] | added)
    assert third["state"] == second["state"] | {"hotel-name": "Elm Guesthouse", "hotel-internet": "false"}


def test_a_release_without_its_lists_is_refused(cli, home, release):
    (release / "testListFile.txt").unlink()
    outcome = cli("prepare", "multiwoz", "--from", release)
    assert outcome.code == 2 and "no testListFile.txt or testListFile.json" in outcome.err


def test_an_own_release_takes_the_place_of_the_pinned_files_and_says_so(mirror, cli, home, release):
    counts = cli("prepare", "multiwoz", "--from", release, "--json").json["tasks"][0]["rows"]
    assert counts == {"train": 6, "validation": 3, "test": 3, "few": 3}
    shutil.rmtree(release)
    assert "does not hold a release of multiwoz" in cli("prepare", "multiwoz", "--from", ".").err
    outcome = cli("run", "multiwoz", "--model", "majority", "--json")
    assert "your own copy" in outcome.err and "|copy:" in outcome.json["runs"][0]["signature"]
    counts = cli("prepare", "multiwoz", "--reset", "--split", "test", "--json").json["tasks"][0]["rows"]
    assert counts == {"test": 7372}


def test_the_test_states_are_the_original_scripts(oracle):
    expected = json.loads(gzip.decompress((oracle / "multiwoz_test_states.json.gz").read_bytes()))
    rows = [(row["id"].replace(":", ".json:"), row["state"]) for row in dialoglue.export("multiwoz")]
    assert rows == list(expected.items())


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("multiwoz-trade", {"train": 54984, "validation": 7371, "test": 7368, "few": 5417}),
        ("woz", {"train": 2536, "validation": 830, "test": 1646}),
    ],
)
def test_the_splits_have_their_published_sizes_and_described_slots(mirror, name, rows):
    task = dialoglue.load_task(name)
    assert dialoglue.describe(name)["rows"] == rows
    assert set(task.kind.schema(task.split("train")).slots) == set(task.schema.slots)
    assert all(task.schema.slots.values())


def test_trades_labels_against_dialoglues(mirror):
    trade = [{"id": row["id"], "state": row["state"]} for row in dialoglue.export("multiwoz-trade")]
    metrics = dialoglue.score("multiwoz", trade, allow_missing=True)["metrics"]
    shared = [metrics[name] * 7372 / 7368 for name in ("joint_goal_accuracy", "strict_joint_goal_accuracy")]
    assert shared == pytest.approx([86.4, 84.1], abs=0.05)
    domains = dialoglue.score("multiwoz-trade", trade)["tables"]["domains"]
    assert [row["floor"] for row in domains] == pytest.approx([22.40, 19.51, 15.81, 59.35, 22.21], abs=0.005)


def test_only_training_needs_the_training_file(mirror, cli, home, tiny_encoder, tmp_path, monkeypatch):
    """With a mirror that lacks it, and then one that has validation dialogues in its place."""
    card = dialoglue.load_task("multiwoz").card
    own = tmp_path / "mirror"
    for name in set(card.checksums) - {"train.json.zip"}:
        path = (name if "://" in name else card.base_url + name).removeprefix("https://")
        (own / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(mirror / path, own / path)
    monkeypatch.setenv("DIALOGLUE_MIRROR", str(own))

    outcome = cli("prepare", "multiwoz")
    assert outcome.code == 2 and "train.json.zip" in outcome.err and "ready: multiwoz validation, test" in outcome.err
    details = cli("list", "multiwoz", "--json").json
    assert details["rows"] == {"train": None, "validation": 7365, "test": 7372, "few": None}
    assert len(details["slots"]) == 30 and details["slots"][0]["values"]
    assert dialoglue.score("multiwoz", dialoglue.export("multiwoz"))["metrics"]["strict_joint_goal_accuracy"] == 100

    folder = own / card.base_url.removeprefix("https://")
    with zipfile.ZipFile(folder / "val.json.zip") as source, zipfile.ZipFile(folder / "train.json.zip", "w") as target:
        target.writestr("train.json", source.read("val.json"))
    flags = {"setting": dialoglue.Setting(shots=10), "limit": 5, "encoder": tiny_encoder(), "options": QUICK}
    result = dialoglue.run("multiwoz", **flags)["runs"][0]
    first, last = (point["loss"] for point in result["training"]["curve"])
    assert last < first and not result["tables"]["invented_slots"]
