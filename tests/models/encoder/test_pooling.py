import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

import dialoglue
from dialoglue import InputError
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.heads.base import read
from dialoglue.models.encoder.passages import tokenise
from dialoglue.models.encoder.pooling import Pooling
from dialoglue.support.hub import encoder_revision

TEXTS = ["hi", "where is the closest bike to the museum?", "flat tyre"]
TANH, DENSE_WEIGHTS = "torch.nn.modules.activation.Tanh", "2_Dense/model.safetensors"
JOINED = {"pooling_mode": ["max", "cls"]}
PROMPTED = {"prompts": {"own": "my bike: "}, "default_prompt_name": "own"}


@pytest.fixture
def sentence_encoder(tiny_encoder, tmp_path):
    def build(pooling, prompts=None, layers=(), architecture="bert"):
        folder = shutil.copytree(tiny_encoder(architecture), tmp_path / "sentences", dirs_exist_ok=True)
        paths = {"Transformer": "", "Pooling": "1_Pooling"} | {layer: f"2_{layer}" for layer in layers}
        modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()]
        (folder / "1_Pooling").mkdir(exist_ok=True)
        files = {"modules": modules, "1_Pooling/config": pooling, "config_sentence_transformers": prompts or {}}
        if "Dense" in layers:
            (folder / "2_Dense").mkdir(exist_ok=True)
            width = 32 * len(pooling["pooling_mode"])
            files["2_Dense/config"] = {"in_features": width, "out_features": 12, "activation_function": TANH}
            weights = torch.randn(12, width, generator=torch.Generator().manual_seed(0)) / 8
            save_file({"linear.weight": weights, "linear.bias": torch.ones(12) / 4}, folder / DENSE_WEIGHTS)
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
        return folder

    return build


def weighted(states, first):
    weights = torch.arange(1.0, len(states) + 1)[first:]
    return weights @ states[first:] / weights.sum()


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states, _: states[0]),
        ({"pooling_mode": "cls"}, lambda states, _: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states, _: states.max(0).values),
        ({"pooling_mode_mean_tokens": True}, lambda states, _: states.mean(0)),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda states, first: states[first:].mean(0)),
        ({"pooling_mode": ["mean_sqrt_len_tokens"]}, lambda states, _: states.mean(0) * len(states) ** 0.5),
        ({"pooling_mode_weightedmean_tokens": True, "include_prompt": False}, weighted),
        ({"pooling_mode_lasttoken": True}, lambda states, _: states[-1]),
    ],
)
def test_a_text_gets_the_encoders_own_vector(sentence_encoder, tmp_path, architecture, pooling, pool):
    folder = sentence_encoder(pooling, PROMPTED, architecture=architecture)
    stock, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    first = len(tokenizer("my bike:")["input_ids"]) - 1
    states = [stock(torch.tensor([tokenizer(f"my bike: {text}")["input_ids"]])).last_hidden_state[0] for text in TEXTS]
    Backbone.open(folder, 64).save(tmp_path / "saved")
    backbone = Backbone.open(tmp_path / "saved", 64)
    vectors = backbone.embed(backbone.tokenizer.sequences(TEXTS))
    torch.testing.assert_close(vectors, torch.stack([pool(own, first) for own in states]), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("prompts", "prompt"),
    [
        ({"query": "search for: ", "document": ""}, ""),
        ({"query": "query: ", "passage": "passage: "}, "query: "),
        ({"query": "query: ", "document": "text: ", "Classification": "classify: "}, "classify: "),
    ],
)
def test_a_prompt_that_is_only_for_search_is_left_out(sentence_encoder, prompts, prompt):
    folder = sentence_encoder({}, {"prompts": prompts, "default_prompt_name": None})
    assert Backbone.open(folder, 64).pooling.prompt == prompt


def test_e5_gets_the_prompt_of_its_model_card(tmp_path):
    assert Pooling.read(tmp_path, "intfloat/e5-small-v2", "BertModel") == Pooling(prompt="query: ", is_declared=True)


@pytest.mark.parametrize("recipe", ["probe", "fast", "bert-example"])
def test_pooling_reaches_each_head_and_outlasts_pretraining_and_saving(sentence_encoder, tmp_path, recipe):
    keys = {} if recipe == "probe" else {"max_steps": 1, "min_steps": 0, "validations": 1, "observers": 0}
    folder, brief = sentence_encoder({"pooling_mode": "max"}, PROMPTED), {"max_steps": 1, "mlm_head_steps": 1}
    adapted = dialoglue.pretrain("demo-intents", out=tmp_path / "adapted", encoder=folder, options=brief)["dir"]
    model = dialoglue.fit("demo-intents", recipe, encoder=adapted, options=keys)
    model.save(tmp_path / "model")
    assert Backbone.open(tmp_path / "model/encoder", 64).pooling == Pooling(("max",), "my bike: ", is_declared=True)
    assert dialoglue.load(tmp_path / "model").predict(TEXTS) == model.predict(TEXTS)
    (tmp_path / "model/encoder/1_Pooling/config.json").write_text("{}")
    assert dialoglue.load(tmp_path / "model").predict(TEXTS) != model.predict(TEXTS)


@pytest.fixture
def task_of(make_card, parse_card):
    pairs = [{"text": one, "text_pair": other, "label": str(one == other)} for one in TEXTS for other in TEXTS]
    sets = [{"text": text, "labels": ["a", "b"][: len(text) % 3]} for text in TEXTS]
    joint = [
        {"text": text, "label": text[0], "spans": [{"slot": "s", "start": 0, "end": len(text.split()[0])}]}
        for text in TEXTS
    ]
    rows = {"classification": pairs, "multilabel": sets, "slots": joint}
    return lambda kind: make_card(kind, rows[kind]) if kind in rows else parse_card if kind == "parse" else kind


@pytest.mark.parametrize(
    ("task", "recipe", "keys"),
    [
        *((task, name, {}) for task in ("slots", "parse", "classification", "multilabel") for name in ("fast", "bert")),
        ("demo-intents", "bert", {}),
        ("slots", "fast", {"head": "described"}),
        ("multilabel", "probe", None),
        ("demo-state", "fast", {}),
    ],
)
def test_every_head_reads_the_prompt_and_the_pooling(sentence_encoder, task_of, monkeypatch, task, recipe, keys):
    reads_tokens_alone = recipe == "fast" and task in ("demo-state", "multilabel")
    task, folder = task_of(task), sentence_encoder({"pooling_mode": "max"}, PROMPTED)
    options = {} if keys is None else {"max_steps": 1, "min_steps": 0, "validations": 1} | keys
    model = dialoglue.fit(task, recipe, encoder=folder, options=options)
    rows, seen, forward = dialoglue.export(task, "train", labels=False)[:3], [], Backbone.forward

    def noting(self, sequences, *rest, **keywords):
        seen.append(sequences)
        return forward(self, sequences, *rest, **keywords)

    def scores():
        """The head's own where it gives them, since `in_scope` follows the pooling whatever the head does."""
        return [prediction.get("ranking", prediction) for prediction in model.predict(rows)]

    monkeypatch.setattr(Backbone, "forward", noting)
    before = scores()
    prompt = AutoTokenizer.from_pretrained(folder)("my bike:")["input_ids"][:-1]
    assert {tuple(ids[: len(prompt)]) for ids in seen[-1]} == {tuple(prompt)}
    monkeypatch.setattr(Pooling, "__call__", lambda self, states, _: states[0] - states.amax(0))
    assert (scores() == before) == reads_tokens_alone


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
@pytest.mark.parametrize("pooling", [{"pooling_mode": "cls"}, {}, {"include_prompt": False}])
def test_spans_keep_their_offsets_after_a_prompt(sentence_encoder, architecture, pooling):
    backbone = Backbone.open(sentence_encoder(pooling, PROMPTED, architecture=architecture), 64)
    passages = tokenise(backbone.tokenizer, TEXTS, [""] * len(TEXTS), by_word=False)
    for text, passage in zip(TEXTS, passages, strict=True):
        assert "".join(text[unit.start : unit.end] for unit in passage.units) == text.replace(" ", "")
    whole = backbone.embed(backbone.tokenizer.sequences(TEXTS))
    torch.testing.assert_close(read(backbone, passages).pooled, whole, atol=1e-4, rtol=1e-3)


def test_a_sentence_encoder_that_takes_the_mean_is_still_one_when_saved(sentence_encoder, tmp_path):
    Backbone.open(sentence_encoder({"pooling_mode": "mean"}), 64).save(tmp_path / "saved")
    assert Backbone.open(tmp_path / "saved", 64).pooling == Pooling(is_declared=True)


def test_a_plain_encoder_saved_over_a_sentence_encoder_has_none_of_its_pooling(
    sentence_encoder, tiny_encoder, tmp_path
):
    for encoder in (sentence_encoder(JOINED, PROMPTED, ["Dense"]), tiny_encoder()):
        dialoglue.fit("demo-intents", "probe", encoder=encoder).save(tmp_path / "model")
    assert Backbone.open(tmp_path / "model/encoder", 64).pooling == Pooling()


def test_another_pooling_is_another_revision(sentence_encoder):
    assert len({encoder_revision(str(sentence_encoder({"pooling_mode": mode}))) for mode in ("cls", "max")}) == 2


def test_other_dense_weights_are_another_revision(sentence_encoder):
    folder = sentence_encoder(JOINED, layers=["Dense"])
    before = encoder_revision(str(folder))
    save_file({key: value * 2 for key, value in load_file(folder / DENSE_WEIGHTS).items()}, folder / DENSE_WEIGHTS)
    assert encoder_revision(str(folder)) != before


@pytest.mark.parametrize("layers", [["Dense", "Normalize"], ["Normalize", "Dense"]])
def test_joined_poolings_go_through_the_dense_layer(sentence_encoder, tmp_path, layers):
    folder = sentence_encoder(JOINED, layers=layers)
    stock, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    states = [stock(torch.tensor([tokenizer(text)["input_ids"]])).last_hidden_state[0] for text in TEXTS]
    pooled, dense = torch.stack([torch.cat([own.amax(0), own[0]]) for own in states]), load_file(folder / DENSE_WEIGHTS)
    if layers[0] == "Normalize":
        pooled = pooled / pooled.norm(dim=1, keepdim=True)
    Backbone.open(folder, 64).save(tmp_path / "saved")
    backbone = Backbone.open(tmp_path / "saved", 64)
    expected = (pooled @ dense["linear.weight"].T + dense["linear.bias"]).tanh()
    torch.testing.assert_close(backbone.embed(backbone.tokenizer.sequences(TEXTS)), expected, atol=1e-4, rtol=1e-3)


def test_an_older_file_joins_its_poolings_in_the_order_of_sentence_transformers(sentence_encoder):
    folder = sentence_encoder({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True})
    assert Backbone.open(folder, 64).pooling.modes == ("cls", "mean")


@pytest.mark.parametrize(
    ("task", "recipe", "keys"),
    [
        *(
            (task, name, {})
            for task in ("demo-intents", "slots", "parse", "classification", "multilabel")
            for name in ("fast", "bert")
        ),
        ("demo-intents", "fast", {"head": "examples"}),
        ("demo-intents", "bert-example", {}),
        ("slots", "fast", {"head": "described"}),
        ("demo-intents", "probe", None),
        ("demo-state", "fast", {}),
    ],
)
def test_every_head_trains_and_stores_the_dense_layer(sentence_encoder, task_of, tmp_path, task, recipe, keys):
    has_own_summary = recipe == "bert-example" or (recipe == "fast" and task in ("demo-state", "multilabel"))
    task, folder = task_of(task), sentence_encoder(JOINED, layers=["Dense", "Normalize"])
    options = {} if keys is None else {"max_steps": 2, "min_steps": 0, "validations": 1} | keys
    model = dialoglue.fit(task, recipe, encoder=folder, options=options)
    model.save(tmp_path / "model")
    rows = dialoglue.export(task, "train", labels=False)[:3]
    assert dialoglue.load(tmp_path / "model").predict(rows) == model.predict(rows)
    before, after = (load_file(own / DENSE_WEIGHTS)["linear.weight"] for own in (folder, tmp_path / "model/encoder"))
    assert torch.equal(before, after) == (has_own_summary or recipe == "probe")


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"in_features": 64, "out_features": 12, "activation_function": "os.abort"}, "the activation os.abort"),
        ({"in_features": 64, "out_features": 12, "module_input_name": "token_embeddings"}, "module_input_name"),
        ({"in_features": 64, "out_features": 13}, "does not hold the weights"),
    ],
)
def test_a_dense_layer_that_cannot_be_applied_is_refused(sentence_encoder, config, fault):
    folder = sentence_encoder(JOINED, layers=["Dense"])
    (folder / "2_Dense/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=fault):
        Backbone.open(folder, 64)


def test_what_cannot_be_honoured_is_refused(sentence_encoder):
    with pytest.raises(InputError, match="it has a Router layer"):
        Backbone.open(sentence_encoder({}, layers=["Router"]), 64)
    with pytest.raises(InputError, match="its pooling is 'median'"):
        Backbone.open(sentence_encoder({"pooling_mode": "median"}), 64)
    with pytest.raises(InputError, match="files are damaged"):
        Backbone.open(sentence_encoder([]), 64)
