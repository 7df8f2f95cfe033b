import pytest
import torch

import dialoglue
from dialoglue.models.encoder.backbone import Backbone
from helpers.tiny_encoders import ARCHITECTURES, QUICK, THOROUGH
from helpers.toy_tasks import write_lines

NEW = [{"text": text, "label": "lost_item"} for text in ("zzz qqq xxx", "qqq zzz jjj")]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_observers_see_their_text_and_change_no_other_state(tiny_encoder, architecture):
    backbone = Backbone.open(tiny_encoder(architecture), 32).eval()
    with torch.no_grad():
        for weight in backbone.parameters():
            weight.mul_(5)  # Fresh weights are so small that a leak would hardly show.
    texts = ["flat tyre", "where is the closest bike to the museum?", "the chain", "hi"]
    sequences = backbone.tokenizer.windows([[text] for text in texts])
    observed = backbone(sequences, 20).split([len(ids) + 20 for ids in sequences])
    own = torch.cat([states[:-20] for states in observed])
    torch.testing.assert_close(own, backbone(sequences), atol=2e-3, rtol=1e-3)
    vectors = [backbone.pool(states, 20) for states in observed]
    torch.testing.assert_close(vectors[0], backbone(sequences[:1], 20)[-20:].mean(0), atol=2e-3, rtol=1e-3)
    assert (vectors[0] - vectors[2]).abs().max() > 0.1


@pytest.fixture(scope="module")
def run_folder(tiny_encoder, tmp_path_factory):
    keys = THOROUGH | {"observers": 4, "epochs": 25}
    out = tmp_path_factory.mktemp("runs")
    return dialoglue.run("demo-intents", "bert-example", encoder=tiny_encoder(), options=keys, out=out)["runs"][0][
        "dir"
    ]


def test_it_learns_and_a_label_scores_the_sum_of_its_examples(run_folder):
    model, train = dialoglue.load(run_folder), dialoglue.load_task("demo-intents").split("train")
    model.calibration = None  # It rescales the scores.
    predictions = model.predict_unmarked(train, top=8)
    assert dialoglue.score("demo-intents", predictions, split="train")["metrics"]["accuracy"] > 85
    network = model.estimator.network
    vectors = network.embed(network.backbone.tokenizer.sequences([row.text for row in train]))
    chances = (vectors @ vectors[0]).softmax(0).tolist()
    (uncalibrated,) = model.estimator.predict(train[:1], 8)
    for entry in uncalibrated["ranking"]:
        expected = sum(chance for chance, row in zip(chances, train, strict=True) if row.target == entry["label"])
        assert entry["score"] == pytest.approx(expected, abs=1e-3)


def test_new_intents_need_no_training_and_are_saved(run_folder, tmp_path):
    model = dialoglue.load(run_folder)
    weights = [weight.clone() for weight in model.estimator.network.parameters()]
    model.add_examples(NEW * 20)
    assert model.predict("zzz qqq xxx")[0]["label"] == "lost_item" and "lost_item" in model.schema.labels
    assert all(map(torch.equal, weights, model.estimator.network.parameters()))
    model.save(tmp_path)
    assert dialoglue.load(tmp_path).predict(["zzz qqq xxx", "flat tyre"]) == model.predict(["zzz qqq xxx", "flat tyre"])


def test_predict_takes_new_intents_from_records_or_a_table(cli, run_folder, tmp_path):
    write_lines(tmp_path / "new.jsonl", NEW * 20)
    (tmp_path / "new.csv").write_text("Text;Label\n" + "".join(f"{row['text']};lost_item\n" for row in NEW * 20))
    one, other = (cli("predict", run_folder, "zzz qqq xxx", "--examples", name) for name in ("new.jsonl", "new.csv"))
    assert one.records == other.records and one.records[0]["label"] == "lost_item"
    write_lines(tmp_path / "bare.jsonl", [{"text": "hi"}])
    assert "line 1: the field 'label'" in cli("predict", run_folder, "hi", "--examples", "bare.jsonl").err


def test_other_models_refuse_new_examples(tiny_encoder):
    cosine = {"encoder": tiny_encoder(), "options": QUICK | {"observers": 2, "head": "cosine"}}
    for recipe, keywords in (("tfidf", {}), ("fast", cosine)):
        with pytest.raises(dialoglue.InputError, match="head `kernel` or `examples`"):
            dialoglue.fit("demo-intents", recipe, **keywords).add_examples(NEW)
