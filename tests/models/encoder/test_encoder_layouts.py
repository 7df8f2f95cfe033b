"""Where transformers lays a model out otherwise than we expect, the plain path gives the same numbers."""

import io
import json
from random import Random

import pytest
import sentencepiece
import torch
from torch import nn
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM
from transformers.models.bert import modeling_bert as bert
from transformers.models.mpnet import modeling_mpnet as mpnet

import dialoglue
from dialoglue import InputError
from dialoglue.models.encoder import loading
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.options import BackboneOptions
from dialoglue.models.encoder.training.dropout import set_dropout
from dialoglue.models.encoder.training.language import MaskedLanguageModel
from helpers.tiny_encoders import build_tokenizer

TEXTS = ["hi", "where is the closest bike to the museum right now?", "flat tyre", "I was charged twice", "ok"]
ONE_STEP = {"max_steps": 1, "min_steps": 0, "validations": 1}


def encoded(backbone):
    return backbone.tokenizer.sequences(TEXTS)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
def test_the_usual_layouts_get_every_shortcut(tiny_encoder, architecture):
    backbone = Backbone.open(tiny_encoder(architecture), 64)
    # In older transformers MPNet refuses a mask for each pair of tokens, so there it takes the plain path.
    packs = architecture != "mpnet" or hasattr(mpnet, "create_bidirectional_mask")
    assert (backbone.packs, backbone.narrows) == (packs, architecture not in ("distilbert", "mpnet"))
    assert MaskedLanguageModel(backbone, BackboneOptions(encoder=tiny_encoder(architecture))).runs_head_alone


def ignore_positions(patch):
    forward = bert.BertEmbeddings.forward
    patch.setattr(bert.BertEmbeddings, "forward", lambda self, **keys: forward(self, **keys | {"position_ids": None}))


def refuse_square_masks(patch):
    forward = bert.BertModel.forward

    def strict(self, *given, attention_mask=None, **keys):
        assert attention_mask is None or attention_mask.dim() == 2
        return forward(self, *given, attention_mask=attention_mask, **keys)

    patch.setattr(bert.BertModel, "forward", strict)


def read_the_shape_after_attention(patch):
    forward = bert.BertOutput.forward

    def mixing(self, states, residual):
        return forward(self, states, residual) * (2 if states.shape[1] == 1 else 1)

    patch.setattr(bert.BertOutput, "forward", mixing)


def bypass_the_hooked_layer(patch):
    patch.setattr(bert.BertSelfOutput, "__call__", bert.BertSelfOutput.forward)


@pytest.mark.parametrize(
    ("alter", "packs"),
    [
        (ignore_positions, False),
        (refuse_square_masks, False),
        (read_the_shape_after_attention, True),
        (bypass_the_hooked_layer, True),
    ],
)
def test_an_altered_layout_gives_the_stock_states(tiny_encoder, monkeypatch, alter, packs):
    alter(monkeypatch)
    backbone, stock = Backbone.open(tiny_encoder(), 64), AutoModel.from_pretrained(tiny_encoder())
    assert (backbone.packs, backbone.narrows) == (packs, False)
    with torch.no_grad():
        for ours, theirs in zip(backbone.parameters(), stock.parameters(), strict=True):
            theirs.copy_(ours.mul_(5))  # So that attention to padding would show.
    sequences, wanted = [*encoded(backbone), encoded(backbone)[1][2:]], torch.tensor([9, 0, 3, 20])
    expected = torch.cat([stock(torch.tensor([ids])).last_hidden_state[0] for ids in sequences])
    torch.testing.assert_close(backbone(sequences), expected, atol=2e-3, rtol=1e-3)
    torch.testing.assert_close(backbone(sequences, only=wanted), expected[wanted], atol=2e-3, rtol=1e-3)


def test_a_language_head_that_needs_more_than_states_is_run_whole(tiny_encoder, monkeypatch, tmp_path):
    def loss():
        torch.manual_seed(0)
        network = MaskedLanguageModel(Backbone.open(tiny_encoder(), 64), BackboneOptions(encoder=tiny_encoder()))
        value = network.eval().loss(encoded(network.backbone), Random(0))
        return network, value, torch.autograd.grad(value, network.backbone.encoder.get_input_embeddings().weight)

    _, *expected = loss()
    forward = bert.BertForMaskedLM.forward
    monkeypatch.setattr(bert.BertForMaskedLM, "forward", lambda self, input_ids: forward(self, input_ids))
    network, *found = loss()
    assert not network.runs_head_alone
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)
    network.save(tmp_path)
    assert not AutoModelForMaskedLM.from_pretrained(tmp_path, output_loading_info=True)[1]["missing_keys"]


def rates(encoder):
    layers = {name: module.p for name, module in encoder.named_modules() if isinstance(module, nn.Dropout)}
    numbers = {name: vars(module).get("attention_dropout") for name, module in encoder.named_modules()}
    return layers | {name: rate for name, rate in numbers.items() if rate is not None}


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "mpnet", "albert", "deberta-v2", "modernbert"])
def test_dropout_lands_where_the_config_would_put_it(tiny_encoder, architecture):
    config = AutoConfig.from_pretrained(tiny_encoder(architecture))
    encoder = AutoModel.from_config(config)
    set_dropout(encoder, 0.25, 0.5)
    config = AutoConfig.from_pretrained(tiny_encoder(architecture))
    config.update({key: 0.5 if "attention" in key else 0.25 for key in config.to_dict() if "dropout" in key})
    assert rates(encoder) == rates(AutoModel.from_config(config)) and {*rates(encoder).values()} == {0.25, 0.5}


def test_dropout_is_found_under_other_names(tiny_encoder):
    encoder = AutoModel.from_pretrained(tiny_encoder())
    for layer in encoder.encoder.layer:
        layer.attention.self.asking = layer.attention.self._modules.pop("query")
    set_dropout(encoder, 0.25, 0.5)
    assert [name for name, rate in rates(encoder).items() if rate == 0.5] == [
        f"encoder.layer.{number}.attention.self.dropout" for number in (0, 1)
    ]


@pytest.mark.parametrize("architecture", ["albert", "electra"])
@pytest.mark.parametrize(
    ("task", "recipe", "keys"),
    [
        ("demo-intents", "fast", {"pre": True, "pre_epochs": 1, "mlm_head_steps": 1}),
        ("demo-intents", "bert", {}),
        ("demo-intents", "bert-example", {}),
        ("demo-slots", "fast", {}),
        ("demo-slots", "fast", {"head": "described"}),
        ("demo-slots", "bert", {}),
        ("demo-state", "fast", {"domain_dropout": 0.5}),
        ("parse", "fast", {}),
        ("parse", "bert", {}),
        ("pairs", "fast", {}),
        ("pairs", "bert", {}),
    ],
)
def test_every_head_takes_embeddings_narrower_than_the_states(
    tiny_encoder, parse_card, make_card, tmp_path, architecture, task, recipe, keys
):
    pairs = [{"text": one, "text_pair": other, "label": str(one == other)} for one in TEXTS for other in TEXTS]
    task = make_card("classification", pairs) if task == "pairs" else parse_card if task == "parse" else task
    model = dialoglue.fit(task, recipe, encoder=tiny_encoder(architecture), options=ONE_STEP | keys)
    model.save(tmp_path / "model")
    rows = dialoglue.export(task, "train", labels=False)[:2]
    assert dialoglue.load(tmp_path / "model").predict(rows) == model.predict(rows)


def test_a_sentencepiece_model_is_enough_of_a_tokenizer(tiny_encoder, tmp_path):
    """DeBERTa-v3 is published without a tokenizer.json, and with pickled weights."""
    texts, written = [row["text"] for row in dialoglue.export("demo-intents", "train")], io.BytesIO()
    pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=written, vocab_size=150, minloglevel=2, **pieces, **ids
    )
    model = AutoModel.from_pretrained(tiny_encoder("deberta-v2"))
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "spm.model").write_bytes(written.getvalue())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    own = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue()).encode(texts[0])
    assert Backbone.open(tmp_path, 64).tokenizer.sequences([texts[0]]) == [[1, *own, 2]]


@pytest.mark.parametrize(
    ("config", "sort"),
    [
        ({"model_type": "gpt2"}, r"a decoder-only model \(gpt2\)"),
        ({"model_type": "qwen3"}, r"a decoder-only model \(qwen3\)"),
        ({"model_type": "gemma3"}, r"a decoder-only model \(gemma3\)"),
        ({"model_type": "bert", "is_decoder": True}, r"a decoder-only model \(bert\)"),
        ({"model_type": "bart"}, r"an encoder-decoder model \(bart\)"),
        ({"model_type": "t5", "is_encoder_decoder": False}, r"an encoder-decoder model \(t5\)"),
    ],
)
def test_what_is_no_encoder_is_refused_by_its_config(tmp_path, config, sort):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=sort):
        dialoglue.fit("demo-intents", encoder=tmp_path)


def test_a_model_that_was_trained_on_a_decoder_still_opens(tmp_path, monkeypatch):
    tokenizer = build_tokenizer(byte_level=True)
    config = AutoConfig.for_model("gpt2", vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=1)
    for part in (AutoModel.from_config(config), tokenizer):
        part.save_pretrained(tmp_path / "gpt")
    with monkeypatch.context() as patch:
        patch.setattr(loading, "_check_is_encoder", lambda config: None)
        model = dialoglue.fit("demo-intents", encoder=tmp_path / "gpt", options=ONE_STEP)
    model.save(tmp_path / "model")
    assert dialoglue.load(tmp_path / "model").predict(TEXTS) == model.predict(TEXTS)
