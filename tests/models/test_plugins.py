"""A package installed beside dialoglue adds a model family."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dialoglue
from dialoglue.models import family

EXAMPLE = Path(__file__).parents[2] / "plugin_example"
RUN = ("run", "demo-intents", "--model", "neighbours", "--json")


def forget_plugins():
    family.plugin_named.cache_clear()
    family._entry_points.cache_clear()
    for module in ("dialoglue_neighbours", "rival"):
        sys.modules.pop(module, None)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    work = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, work / "source")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", work / "site-packages", source], check=True)
    return work / "site-packages"


@pytest.fixture
def site(installed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(copy := shutil.copytree(installed, tmp_path / "site-packages"))
    forget_plugins()
    yield copy
    forget_plugins()


def add_package(site, name, code):
    (site / "rival.py").write_text(code)
    (info := site / "rival-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rival\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[dialoglue.models]\n{name} = rival:FAMILY\n")


def test_list_run_predict_and_load_know_the_family(cli, site):
    listed = cli("list", "--json").json
    assert {family["name"]: family["package"] for family in listed["families"]}.items() >= {
        ("neighbours", "dialoglue-neighbours"),
        ("encoder", "dialoglue"),
    }
    assert "neighbours" in [recipe["name"] for recipe in listed["recipes"]]
    assert cli("list", "neighbours", "--json").json["options"] == {"intent": {"neighbours": 3}}
    (run,) = cli(*RUN, "--set", "neighbours=1").json["runs"]
    assert run["metrics"]["accuracy"] > 40
    text = dialoglue.export("demo-intents", "train")[0]
    assert cli("predict", run["dir"], text["text"]).records[0]["label"] == text["label"]
    assert dialoglue.load(run["dir"]).estimator.options.neighbours == 1


def test_a_family_takes_recipes_sweeps_refits_and_transfer(cli, site):
    Path("five.toml").write_text('model = "neighbours"\n[options]\nneighbours = 5\n')
    assert cli("run", "demo-intents", "--model", "five.toml", "--json").json["runs"][0]["recipe"]["options"] == {
        "neighbours": 5
    }
    outcome = cli(*RUN, "--sweep", "neighbours=1,3", "--refit").json
    assert (len(outcome["sweep"]), outcome["runs"][0]["refit"] is not None) == (2, True)
    assert "no weights to carry over" in cli(*RUN, "--target", "riding", "--shots", 2).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo-slots"], "serves intent tasks"),
        (["demo-intents", "--set", "neighbors=2"], "Did you mean 'neighbours'"),
        (["demo-intents", "--set", "neighbours=0"], "greater than 0"),
        (["demo-intents", "--target", "riding"], "cannot do zero-shot"),
    ],
)
def test_what_a_family_cannot_do_is_refused(cli, site, arguments, cause):
    outcome = cli("run", *arguments, "--model", "neighbours")
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_a_changed_plugin_does_not_reuse_its_runs(cli, site):
    first = cli(*RUN).json["runs"][0]["dir"]
    module = site / "dialoglue_neighbours.py"
    module.write_text(module.read_text() + "\nEDITED = True\n")
    forget_plugins()
    assert cli(*RUN).json["runs"][0]["dir"] != first
    assert (
        "has changed since this model was trained"
        in cli("evaluate", first, "demo-intents", "--json").json["warnings"][0]
    )


def test_without_its_package_a_run_is_reported_and_its_model_names_the_family(cli, site):
    folder = cli(*RUN).json["runs"][0]["dir"]
    shutil.rmtree(site)
    forget_plugins()
    assert cli("report", "runs", "--json").json["rows"][0]["model"] == "neighbours"
    assert "Unknown model family 'neighbours'" in cli("predict", folder, "hello").err


@pytest.mark.parametrize(("code", "cause"), [("import absent", "absent"), ("FAMILY = 3", "must be a")])
def test_a_broken_plugin_hides_no_other(cli, site, code, cause):
    add_package(site, "broken", code)
    listing = cli("list")
    assert (listing.code, "neighbours" in listing.out, cause in listing.err) == (0, True, True)
    assert cli("run", "demo-intents", "--model", "broken").code == 2
    assert cli(*RUN).code == 0


def test_two_packages_with_one_name_are_refused(cli, site):
    add_package(site, "neighbours", "")
    assert "dialoglue-neighbours and rival both provide" in cli(*RUN).err


def test_a_plugin_cannot_replace_one_of_ours(cli, site):
    add_package(site, "majority", "raise RuntimeError")
    assert cli("run", "demo-intents", "--model", "majority").code == 0


def test_a_stored_model_gets_its_secret_from_the_environment(cli, site, monkeypatch):
    code = """
import dataclasses
from dialoglue_neighbours import FAMILY, NeighbourOptions

class Keys(NeighbourOptions):
    api_key: str = ""
    order_key: str = "length"

FAMILY = dataclasses.replace(FAMILY, name="keyed", options={"intent": Keys})
"""
    add_package(site, "keyed", code)
    outcome = cli("run", "demo-intents", "--model", "keyed", "--set", "api_key=hunter2", "--json")
    stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert ("hunter2" in outcome.out + outcome.err, b"hunter2" in stored) == (False, False)
    folder = outcome.json["runs"][0]["dir"]
    with pytest.raises(dialoglue.InputError, match="Set DIALOGLUE_API_KEY"):
        dialoglue.load(folder)
    monkeypatch.setenv("DIALOGLUE_API_KEY", "hunter2")
    options = dialoglue.load(folder).estimator.options
    assert (options.api_key, options.order_key) == ("hunter2", "length")
