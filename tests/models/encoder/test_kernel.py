import json
from pathlib import Path

import numpy as np
import pytest
import torch

import dialoglue
from dialoglue import InputError
from dialoglue.models import kernel, sharing
from dialoglue.models.encoder import frozen
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.frozen import CutEncoder
from dialoglue.models.encoder.training.loop import Training
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.models.kernel import KernelRidge
from dialoglue.models.recipes import resolve_recipe
from helpers.tiny_encoders import QUICK

TEXTS = ["flat tyre", "where is the closest bike to the museum?", "the chain", "hi"]
NEW = [{"text": text, "label": "zoo"} for text in ("zebra zebra", "a zebra", "zebras")]


def test_a_kernel_tells_apart_labels_that_no_line_does():
    corners = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]], np.float32)
    fitted = KernelRidge(Scope(Vectors(corners, corners), ["b", "b", "a", "a"], None))
    assert [fitted.labels[best] for best in fitted.logits(Vectors(corners + 0.2, corners)).argmax(1)] == list("bbaa")


def test_a_penalty_that_is_lost_in_rounding_is_refused():
    copies = np.tile(np.eye(2, dtype=np.float32), (9, 1))
    with pytest.raises(InputError, match="inverse_penalty"):
        KernelRidge(Scope(Vectors(copies, copies), ["a", "b"] * 9, None), ridge=1e-12)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "mpnet"])
def test_a_cut_encoder_gives_the_states_of_the_whole_one(tiny_encoder, architecture):
    options = resolve_recipe("fast", "intent", overrides={"dropout": 0.5}).options
    backbone = Backbone.open(tiny_encoder(architecture), 32).for_training(options).eval()
    sequences, cut = backbone.tokenizer.sequences(TEXTS), CutEncoder.of(backbone)
    whole = backbone(sequences, middle=True).split([len(ids) for ids in sequences])
    cut.keep(sequences[:2])
    backbone.train()  # Frozen layers take no dropout.
    lower = cut.lower(sequences)
    backbone.eval()
    for one, states in zip(cut.upper(lower), whole, strict=True):
        last, middle = states.chunk(2, dim=1)
        torch.testing.assert_close((one.states, one.middle), (last, middle.mean(0)))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "mpnet"])
def test_no_weight_that_learns_changes_the_frozen_states(tiny_encoder, architecture):
    backbone = Backbone.open(tiny_encoder(architecture), 32).for_training(resolve_recipe("fast", "intent").options)
    sequences, cut = backbone.tokenizer.sequences(TEXTS), CutEncoder.of(backbone.eval())
    before = [one.states for one in cut.lower(sequences)]
    for weight in backbone.parameters():
        if weight.requires_grad:
            weight.data.normal_()
    assert all(torch.equal(old, new.states) for old, new in zip(before, cut.lower(sequences), strict=True))


@pytest.fixture
def frozen_reads(monkeypatch):
    """Lists the sequences that go through the frozen layers."""
    reads, computed = [], CutEncoder._computed
    monkeypatch.setattr(CutEncoder, "_computed", lambda cut, batch: reads.extend(batch) or computed(cut, batch))
    return reads


def test_frozen_layers_read_a_text_once_unless_its_states_are_past_the_bound(tiny_encoder, frozen_reads, monkeypatch):
    def reads(epochs):
        frozen_reads.clear()
        dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=QUICK | {"epochs": epochs})
        return len(frozen_reads)

    assert reads(1) == reads(2)
    monkeypatch.setattr(frozen, "MOST_BYTES", 20_000)
    assert reads(1) < reads(2)


def test_seeds_share_frozen_states_and_each_gives_what_it_does_alone(tiny_encoder, frozen_reads, tmp_path):
    given = {"encoder": tiny_encoder(), "options": QUICK}
    (alone,) = dialoglue.run("demo-intents", seed=2, out=tmp_path / "alone", **given)["runs"]
    once = len(frozen_reads)
    together = dialoglue.run("demo-intents", seeds=3, out=tmp_path / "together", **given)["runs"][2]
    assert len(frozen_reads) - once < 1.2 * once
    assert len({Path(run["dir"], "predictions.jsonl").read_text() for run in (alone, together)}) == 1


def test_a_sweeps_winner_trains_once_and_gives_what_it_does_alone(tiny_encoder, tmp_path, monkeypatch):
    trainings, run = [], Training.run
    monkeypatch.setattr(Training, "run", lambda *given, **keywords: trainings.append(1) or run(*given, **keywords))
    given = {"encoder": tiny_encoder(), "out": tmp_path / "swept"}
    outcome = dialoglue.run("demo-intents", options=QUICK, sweep={"margin": [0.0, 0.3]}, **given)
    assert len(trainings) == 2
    given |= {"options": QUICK | outcome["sweep"][0]["options"], "out": tmp_path / "alone"}
    runs = outcome["runs"] + dialoglue.run("demo-intents", **given)["runs"]
    assert len({Path(run["dir"], "predictions.jsonl").read_text() for run in runs}) == 1
    assert runs[0]["training"]["curve"] == runs[1]["training"]["curve"]


def test_the_oldest_shared_states_give_way(monkeypatch):
    monkeypatch.setattr(sharing, "MOST_BYTES", 10)
    shared = sharing.Shared()
    for key in "abc":
        shared.keep(key, key.upper(), 4)
    assert list(map(shared.states, "abc")) == [None, "B", "C"]


def test_an_interrupted_run_resumes_to_the_same_predictions(tiny_encoder, tmp_path, monkeypatch):
    def predictions(out):
        options = QUICK | {"checkpoint_seconds": 0}
        (run,) = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=options, out=tmp_path / out)["runs"]
        return Path(run["dir"], "predictions.jsonl").read_text()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Training, "_end_epoch", interrupt)
        predictions("resumed")
    assert list(tmp_path.glob("resumed/**/checkpoint.safetensors"))
    assert predictions("resumed") == predictions("whole")


@pytest.mark.parametrize(("recipe", "head"), [("fast", "kernel"), ("fast", "examples"), ("probe", "kernel")])
def test_intents_come_and_go_and_the_change_is_stored(tiny_encoder, tmp_path, recipe, head):
    options = (QUICK if recipe == "fast" else {}) | {"head": head}
    model = dialoglue.fit("demo-intents", recipe, encoder=tiny_encoder(), options=options)
    labels = set(model.schema.labels)
    model.add_examples(NEW)
    model.remove_intent("find_dock")
    model.save(tmp_path / "changed")
    loaded = dialoglue.load(tmp_path / "changed")
    predictions = loaded.predict([*TEXTS, "zebra zebra"], top=99)
    assert predictions == model.predict([*TEXTS, "zebra zebra"], top=99)
    ranked = {entry["label"] for entry in predictions[0]["ranking"]}
    assert ranked == set(loaded.schema.labels) == labels - {"find_dock"} | {"zoo"}
    assert [(stage.added, stage.removed) for stage in loaded.history[1:]] == [(True, None), (None, "find_dock")]
    if head == "kernel":
        assert predictions[-1]["label"] == "zoo"


def test_a_changed_model_trains_on_as_its_stored_copy_does(tiny_encoder, tmp_path):
    task = dialoglue.load_task("demo-intents")
    model = dialoglue.fit(task, encoder=tiny_encoder(), options={"max_steps": 2, "label_names": False})
    model.add_examples(NEW)
    model.save(tmp_path / "changed")
    models = [model, dialoglue.load(tmp_path / "changed")]
    for one in models:
        one.fit([row for row in task.split("train") if row.target != "find_dock"], [], schema=task.schema)
    assert models[0].predict(TEXTS) == models[1].predict(TEXTS)


def test_the_out_of_scope_label_is_no_intent_to_be_left_with(tiny_encoder):
    rows = {"train": [*NEW, {"text": "hi", "label": "other"}], "validation": []}
    model = dialoglue.fit(rows, "probe", encoder=tiny_encoder(), card={"out_of_scope": "other"})
    with pytest.raises(InputError, match="last intent"):
        model.remove_intent("zoo")


def test_changes_that_a_model_cannot_make_are_refused(tiny_encoder, monkeypatch):
    model = dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=QUICK)
    with pytest.raises(InputError, match="find_dock"):
        model.remove_intent("find_dok")
    monkeypatch.setattr(kernel, "_MOST_EXAMPLES", 10)
    with pytest.raises(InputError, match="can take 10 without training"):
        model.add_examples(NEW)
    assert "zoo" not in model.schema.labels
    with pytest.raises(InputError, match="cannot remove an intent without training"):
        dialoglue.fit("demo-intents", "tfidf").remove_intent("find_dock")


@pytest.mark.parametrize(
    ("task", "recipe"),
    [*(("demo-intents", one) for one in ("fast", "probe", "tfidf")), ("demo-slots", "fast"), ("demo-state", "fast")],
)
def test_encode_gives_a_unit_vector_for_each_text(tiny_encoder, task, recipe):
    given = {"tfidf": {}, "probe": {"encoder": tiny_encoder()}}.get(recipe)
    given = {"encoder": tiny_encoder(), "options": {"max_steps": 1}} if given is None else given
    vectors = dialoglue.fit(task, recipe, **given).encode([*TEXTS, TEXTS[0]])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), np.ones(5), rtol=1e-5)
    np.testing.assert_allclose(vectors[0], vectors[4], atol=1e-5)
    assert not np.allclose(vectors[0], vectors[1], atol=1e-4)


def test_a_stored_probe_predicts_as_its_run_did(tiny_encoder, tmp_path):
    (run,) = dialoglue.run("demo-intents", "probe", encoder=tiny_encoder(), out=tmp_path)["runs"]
    stored = [json.loads(line) for line in Path(run["dir"], "predictions.jsonl").read_text().splitlines()]
    again = dialoglue.load(run["dir"]).predict([one["text"] for one in stored])
    assert [one["ranking"] for one in again] == [one["ranking"] for one in stored]
