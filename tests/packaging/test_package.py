"""Packages, for every head. Exporting takes seconds, so each test asks all that it can of one."""

import json
import logging
import os
import shutil
import subprocess
import sys

import onnx
import pytest

import dialoglue
from dialoglue.models.encoder.heads.intent import CosineClassifier
from dialoglue.models.encoder.pooling import Dense, Pooling, Projection
from dialoglue.packaging import conversion
from dialoglue.support import processes
from helpers.schema_guided import write_release
from helpers.tiny_encoders import THOROUGH

BRIEF = THOROUGH | {"epochs": 3, "max_tokens": 32, "learning_rate": 1e-12}
"""Only the head learns, so one graph of an encoder serves all of its heads."""
ENCODER_GRAPHS = {}
ODD_TEXTS = [
    "i need a bkie at the sttation",
    "",
    "\u200b",
    "a",
    "[SEP] caf\u00e9 \U0001f6b2",
    "i need a bike at the station please " * 12,
]


def assert_close(found, expected):
    if isinstance(expected, dict | list):
        assert len(found) == len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_close(found[key], expected[key])
    else:
        assert found == (pytest.approx(expected, abs=2e-4) if isinstance(expected, float) else expected)


@pytest.fixture(autouse=True)
def _without_torchs_trace_log(monkeypatch):
    """pytest listens to loggers that do not propagate, and torch then spends much of an export on writing this one."""
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)


@pytest.fixture
def converted(monkeypatch):
    traced = conversion.encoder_graph

    def encoder_graph(backbone, observers):
        if (key := (backbone.encoder.name_or_path, observers)) not in ENCODER_GRAPHS:
            ENCODER_GRAPHS[key] = traced(backbone, observers)
        return ENCODER_GRAPHS[key]

    monkeypatch.setattr(conversion, "encoder_graph", encoder_graph)
    return conversion.converted


@pytest.fixture(scope="module")
def tasks(tmp_path_factory, parse_card):
    folder = tmp_path_factory.mktemp("tasks")
    rows = dialoglue.export("demo-slots", "train")
    sets = [{"text": row["text"], "labels": sorted({span["slot"] for span in row["spans"]})} for row in rows]
    with_spans = [own | {"spans": row["spans"]} for own, row in zip(sets, rows, strict=True)]
    for name, records in (("sets", sets), ("sets-with-spans", with_spans)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    own = {"parse": parse_card, "services": write_release(folder / "services")}
    return own | {path.stem: path for path in folder.glob("*.jsonl")}


@pytest.mark.parametrize(
    ("task", "architecture", "keys"),
    [
        ("demo-intents", "roberta", {"head": "examples", "observers": 3}),
        ("demo-intents", "modernbert", {"head": "linear"}),
        ("demo-slots", "mpnet", {}),
        ("demo-slots", "bert", {"head": "described"}),
        ("demo-slots", "distilbert", {"head": "linear"}),
        ("sets", "bert", {"head": "linear"}),
        ("sets-with-spans", "bert", {}),
        ("parse", "bert", {}),
        ("parse", "bert", {"head": "linear"}),
        ("demo-state", "bert", {"letter_case": True}),
        ("services", "bert", {}),
    ],
)
def test_a_package_predicts_as_its_model_does(task, architecture, keys, converted, tasks, tiny_encoder, tmp_path):
    task = tasks.get(task, task)
    model = dialoglue.fit(task, encoder=tiny_encoder(architecture), options=BRIEF | keys)
    converted(model, int8=False).save(tmp_path)
    packaged = dialoglue.load(tmp_path)
    for inputs in (dialoglue.export(task, "test"), ODD_TEXTS):
        assert_close(packaged.predict(inputs, top=1), model.predict(inputs, top=1))
    assert packaged.estimator.learnt_labels() == model.estimator.learnt_labels()
    if model.schema.kind == "multilabel":  # A head that scores spans is then given none.
        assert packaged.encode(["a bike"]) == pytest.approx(model.encode(["a bike"]), abs=1e-4)
    if model.schema.kind == "state":
        assert packaged.update("", "i need a bike") == model.update("", "i need a bike")
    if keys.get("head") == "examples":
        for one in (packaged, model):
            one.add_examples([{"text": "zebra zebra", "label": "animal"}])
        assert_close(packaged.predict("zebra zebra", top=1), model.predict("zebra zebra", top=1))
        assert "animal" in packaged.schema.labels


@pytest.mark.parametrize(("task", "keys"), [("demo-intents", {}), ("demo-slots", {"head": "linear"}), ("sets", {})])
def test_a_packaged_probe_predicts_as_it_does(task, keys, converted, tasks, shipped, tiny_encoder, tmp_path):
    task = (tasks | {"demo-slots": shipped[0] / "moved.jsonl"}).get(task, task)
    model = dialoglue.fit(task, "probe", encoder=tiny_encoder(), options=keys | {"max_tokens": 32})
    converted(model, int8=False).save(tmp_path)
    packaged, texts = dialoglue.load(tmp_path), [row["text"] for row in dialoglue.export(task, "test")] + ODD_TEXTS
    assert_close(packaged.predict(texts, top=1), model.predict(texts, top=1))
    assert packaged.encode(texts) == pytest.approx(model.encode(texts), abs=1e-5)
    rows = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    assert packaged.predict(rows) == [packaged.predict(row)[0] for row in rows]
    assert heavy_imports(f"dialoglue.load({str(tmp_path)!r}).predict('a')") == ["set()"]


def heavy_imports(statement, folder=None):
    """Give what a new process prints for the statement, and then the heavy libraries that it has imported."""
    heavy = "{'torch', 'transformers', 'onnx', 'sklearn'} & sys.modules.keys()"
    program = f"import sys, dialoglue\n{statement}\nprint({heavy})"
    return subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True).splitlines()


def test_a_changed_model_has_a_true_package_and_card(converted, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (run,) = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=BRIEF)["runs"]
    model, new = dialoglue.load(run["dir"]), [{"text": "zebra zebra", "label": "animal"}]
    whole = dialoglue.package(run["dir"], "whole")["check"]
    packaged = dialoglue.load("whole")
    for one in (model, packaged):
        one.add_examples(new)
        one.remove_intent("find_dock")
    assert_close(packaged.predict(ODD_TEXTS, top=1), model.predict(ODD_TEXTS, top=1))
    assert packaged.encode(ODD_TEXTS) == pytest.approx(model.encode(ODD_TEXTS), abs=1e-5)
    with pytest.raises(dialoglue.InputError, match="not replaced"):
        packaged.save("whole")

    model.save("changed")
    for name in ("model.json", "head.safetensors", "scope.safetensors", "trained-on.json"):
        shutil.copy(f"changed/{name}", f"{run['dir']}/model")
    check = dialoglue.package(run["dir"], "package")["check"]
    removed = sum(row["label"] == "find_dock" for row in dialoglue.export("demo-intents", "validation"))
    assert check["rows"] == whole["rows"] - removed < whole["rows"]
    card = (tmp_path / "package" / "README.md").read_text()
    assert "given 1 more example" in card and "find_dock was then taken out" in card and "animal" in card
    assert card.count("find_dock") == 1 and run["signature"] not in card


def test_a_package_applies_the_dense_layer(converted, tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder(), tmp_path / "sentences")
    dense = Dense({"in_features": 64, "out_features": 12})
    Pooling(("cls", "mean"), is_declared=True).save(folder, 32, Projection(dense).save(folder))
    for task in ("demo-intents", "demo-slots"):
        model = dialoglue.fit(task, encoder=folder, options=BRIEF)
        assert model.estimator.network.backbone.vector_width == 12
        assert_close(converted(model, int8=False).predict(ODD_TEXTS, top=1), model.predict(ODD_TEXTS, top=1))


@pytest.fixture(scope="module")
def shipped(tmp_path_factory, tiny_encoder):
    """A joint task with a synonym, from a file that is gone by the time of packaging."""
    folder = tmp_path_factory.mktemp("shipped")
    rows = [
        {
            "text": f"{start} {place}",
            "label": label,
            "spans": [{"slot": "place", "start": len(start) + 1, "end": len(start) + 1 + len(place), "value": value}],
        }
        for label, starts in (
            ("go", ("take me to", "ride to", "go to", "drive to")),
            ("ask", ("how far is", "where is", "what is", "is it near")),
        )
        for start in starts
        for place, value in (
            ("the station", "HQ"),
            ("the park", "Park"),
            ("town", "Town"),
            ("the docks", "Docks"),
            ("work", "HQ"),
        )
    ]
    (data := folder / "trips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (run,) = dialoglue.run(data, encoder=tiny_encoder(), options=THOROUGH | {"epochs": 25}, out=folder / "runs")["runs"]
    data.rename(folder / "moved.jsonl")
    return folder, run, dialoglue.package(run["dir"], folder / "package", int8=True)


def test_packaging_checks_itself_and_writes_a_card(shipped, tiny_encoder):
    folder, run, made = shipped
    assert made["check"] == {
        "data": None,
        "rows": run["data"]["validation"]["rows"],
        "agreement": 100,
        "metric": "f1",
        "before": 100,
        "after": 100,
    }
    card = (folder / "package" / "README.md").read_text().replace("\\", "")
    assert run["signature"] in card and "of trips" in card and "agrees with the original model on 100.00%" in card
    for path in (str(folder), tiny_encoder()):
        assert not any(path.encode() in file.read_bytes() for file in (folder / "package").iterdir())
    assert b"site-packages" not in (folder / "package" / "head.onnx").read_bytes()
    operators = {node.op_type for node in onnx.load(folder / "package" / "encoder.onnx").graph.node}
    assert {"Attention", "MatMulIntegerToFloat"} <= operators and "MatMul" not in operators


def test_a_package_keeps_in_scope_calibration_and_synonyms(shipped):
    folder, run, _ = shipped
    (found,), (expected,) = (dialoglue.load(path).predict("ride to work") for path in (folder / "package", run["dir"]))
    assert found["spans"][0]["value"] == "HQ"
    for key in ("in_scope", "confidence", "label_confidence"):
        assert found[key] == pytest.approx(expected[key], abs=0.02)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_int8_prediction_does_not_depend_on_its_neighbours(threads, converted, shipped, tiny_encoder, monkeypatch):
    monkeypatch.setattr(processes, "threads", lambda: threads)
    intents = converted(dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=BRIEF), int8=True)
    rows = [*dialoglue.export("demo-intents", "test"), *({"id": "odd" + text, "text": text} for text in ODD_TEXTS)]
    for model in (intents, dialoglue.load(shipped[0] / "package")):
        assert model.predict(rows) == [model.predict(row)[0] for row in rows]


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="narrows the affinity")
def test_a_package_keeps_to_the_processors_that_it_may_use(shipped):
    program = (
        "import os\n"
        "os.sched_setaffinity(0, allowed := {min(os.sched_getaffinity(0))})\n"
        "import dialoglue\n"
        "(model := dialoglue.load('package')).predict(['go ' * count for count in range(20)])\n"
        "print(all(os.sched_getaffinity(int(thread)) == allowed for thread in os.listdir('/proc/self/task')))"
    )
    unlimited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=shipped[0], env=unlimited).strip() == b"True"


def test_a_package_is_used_without_torch(shipped):
    folder, _, _ = shipped
    statement = (
        "import dialoglue.cli, dialoglue.server.serve\n"
        "print(dialoglue.evaluate('package', 'moved.jsonl', split='all', keep_seen=True)['metrics']['f1'])"
    )
    score, imported = heavy_imports(statement, folder)
    assert float(score) > 90 and imported == "set()"


def test_what_cannot_be_packaged_is_refused(shipped, cli, tmp_path):
    folder, run, _ = shipped
    dialoglue.fit("demo-intents", "tfidf").save("linear")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").touch()
    for arguments, cause in (
        (("package", "linear", "-o", "out"), "only a fine-tuned encoder"),
        (("package", folder / "package", "-o", "out"), "a package already"),
        (("package", run["dir"], "-o", "notes"), "is not a package"),
        (("package", run["dir"], "-o", f"{run['dir']}/model"), "is not a package"),
        (("package", run["dir"], "-o", "out", "--data", "demo-state"), "of the kind state"),
        (("run", "demo-slots", "--source", folder / "package"), "cannot be trained further"),
    ):
        outcome = cli(*arguments)
        assert outcome.code == 2 and cause in outcome.err, outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["encoder.onnx", "head.onnx", "tokenizer.json", "arrays.safetensors"])
def test_a_damaged_package_is_refused(name, shipped, tmp_path):
    copy = shutil.copytree(shipped[0] / "package", tmp_path / "copy")
    (copy / name).write_bytes((copy / name).read_bytes()[:30])
    with pytest.raises(dialoglue.InputError, match="incomplete or damaged"):
        dialoglue.load(copy)


def test_a_trace_that_kept_its_samples_size_is_refused(converted, tiny_encoder, monkeypatch):
    model = dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=BRIEF | {"epochs": 1})
    logits = CosineClassifier.logits_from
    monkeypatch.setattr(
        CosineClassifier, "logits_from", lambda self, pooled, states: logits(self, pooled, states) * len(states[0])
    )
    with pytest.raises(dialoglue.InputError, match="Its ONNX export"):
        converted(model, int8=False)
