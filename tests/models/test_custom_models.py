"""A user's own class gets options, and no stale run of it is reused."""

import sys
from pathlib import Path

import pytest

import dialoglue

CONSTANT = """
class Constant:
    def __init__(self, label="find_dock", rate=0.5, name: str = "", sizes: list[int] = (), flag=None):
        self.label = label

    def predict(self, examples):
        return [{"label": self.label} for _ in examples]
"""
IMPORTS = {
    "at the top": ("from parts.words import LABEL", "pass"),
    "in a method": ("", "from parts import words; LABEL = words.LABEL"),
    "through another module": ("from between import LABEL", "pass"),
    "relatively": ("from parts.relay import LABEL", "pass"),
    "by name": ("import importlib", "LABEL = importlib.import_module('parts.words').LABEL"),
}


@pytest.fixture(autouse=True)
def _own_modules(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "parts", "between")]:
        del sys.modules[name]


def run(cli, *arguments):
    return cli("run", "demo-intents", "--model", "mine:Constant", *arguments, "--json")


def label_of(result):
    return dialoglue.compare("demo-intents", result["dir"], dialoglue.export("demo-intents"))["differing"][0]["a"][
        "label"
    ]


def test_options_arrive_as_keyword_arguments_of_their_types(cli):
    Path("mine.py").write_text(CONSTANT)
    given = ["label=7", "rate=1e-4", "name=007", "sizes=[1,2]", "flag=true"]
    (result,) = run(cli, *(f"--set={text}" for text in given)).json["runs"]
    assert result["recipe"]["options"] == {"label": "7", "rate": 1e-4, "name": "007", "sizes": [1, 2], "flag": True}
    assert label_of(result) == "7"


def test_python_values_arrive_as_they_are():
    class Keeper:
        def __init__(self, **given):
            seen.append(given)

        def predict(self, examples):
            return [{"label": "find_dock"}] * len(examples)

    seen, options = [], {"number": "3", "copy": (1, 2), "rule": len}
    dialoglue.run("demo-intents", Keeper, options=options)
    assert seen == [options]


def test_options_and_the_files_that_they_name_enter_the_identity(cli):
    Path("mine.py").write_text(CONSTANT)
    Path("prompt.txt").write_text("one")
    folders = [run(cli, "--set", text).json["runs"][0]["dir"] for text in ("rate=1", "name=prompt.txt", "rate=1")]
    Path("prompt.txt").write_text("two")
    folders.append(run(cli, "--set", "name=prompt.txt").json["runs"][0]["dir"])
    assert (len(set(folders)), folders[0]) == (3, folders[2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "lable=x"], "Did you mean 'label'"),
        (["--set", "sizes=many"], "list[int]"),
        (["--encoder", "x"], "encoder"),
    ],
)
def test_an_argument_that_the_class_cannot_take_is_refused(cli, arguments, cause):
    Path("mine.py").write_text(CONSTANT)
    outcome = run(cli, *arguments)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


def test_a_needed_argument_is_asked_for_and_an_instance_takes_none(cli):
    Path("mine.py").write_text(CONSTANT.replace('label="find_dock"', "label") + "made = Constant('x')")
    assert "--set label=VALUE" in run(cli).err
    assert "an instance and not a class" in cli("run", "demo-intents", "--model", "mine:made", "--set", "label=y").err


@pytest.mark.parametrize("is_package", [True, False])
@pytest.mark.parametrize("way", IMPORTS)
def test_editing_an_imported_module_makes_a_new_run(cli, way, is_package):
    top, inside = IMPORTS[way]
    body = (
        f"    def predict(self, rows):\n        global LABEL; {inside}\n        return [dict(label=LABEL)] * len(rows)"
    )
    Path("mine.py").write_text(f"import json\n{top}\nclass Constant:\n{body}\n")
    Path("between.py").write_text("from parts.words import LABEL")
    Path("parts").mkdir()
    if is_package:
        Path("parts/__init__.py").touch()
    Path("parts/relay.py").write_text("from .words import LABEL")
    Path("parts/words.py").write_text("LABEL = 'first'")
    first = run(cli).json["runs"][0]
    Path("parts/unused.py").write_text("")
    assert "already finished" in run(cli).err
    Path("parts/words.py").write_text("LABEL = 'second'")
    assert [label_of(result) for result in (first, run(cli).json["runs"][0])] == ["first", "second"]


def test_predictions_with_ids_may_come_in_any_order():
    gold = {row["id"]: row["label"] for row in dialoglue.export("demo-intents")}

    class Backwards:
        def predict(self, examples):
            return [{"id": row.id, "label": gold[row.id]} for row in reversed(examples)]

    (result,) = dialoglue.run("demo-intents", Backwards)["runs"]
    assert (result["metrics"]["accuracy"], result["warnings"]) == (100, [])


@pytest.mark.parametrize("name", ["weights", ["weights/head.txt"]])
def test_the_folders_and_lists_of_files_that_options_name_enter_the_identity(name):
    Path("mine.py").write_text(CONSTANT)
    Path("weights").mkdir()
    folders = []
    for content in ("old", None, "newer"):
        if content:
            Path("weights/head.txt").write_text(content)
        folders.append(dialoglue.run("demo-intents", "mine:Constant", options={"flag": name})["runs"][0]["dir"])
    assert folders[0] == folders[1] != folders[2]


def test_a_module_that_was_edited_after_the_caller_imported_it_is_not_taken_for_its_file(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("mine.py").write_text(CONSTANT)
    __import__("mine")
    Path("mine.py").write_text(CONSTANT.replace("find_dock", "nothing"))
    (old,) = dialoglue.run("demo-intents", "mine:Constant")["runs"]
    del sys.modules["mine"]
    (new,) = dialoglue.run("demo-intents", "mine:Constant")["runs"]
    assert old["metrics"]["accuracy"] > new["metrics"]["accuracy"] == 0
