import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel

import dialoglue
from dialoglue import InputError
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.heads.base import read
from dialoglue.models.encoder.packing import pack
from dialoglue.models.encoder.passages import plan_windows, starts_of, tokenise
from dialoglue.models.encoder.training.dropout import drop
from helpers.tiny_encoders import ARCHITECTURES

TEXTS = ["hi", "where is the closest bike to the museum right now?", "flat tyre", "", "I was charged twice", "ok"]


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "xlm-roberta"])
@pytest.mark.parametrize("gradients", [True, False])
def test_a_batch_has_the_states_that_stock_transformers_gives_each_text(tiny_encoder, architecture, gradients):
    backbone = Backbone.open(tiny_encoder(architecture), 128).eval()
    stock = AutoModel.from_pretrained(tiny_encoder(architecture)).eval()
    with torch.no_grad():
        for ours, theirs in zip(backbone.parameters(), stock.parameters(), strict=True):
            theirs.copy_(ours.mul_(5))  # Fresh weights are so small that a leak between texts would hardly show.
    sequences = backbone.tokenizer.sequences([*TEXTS, "bike " * 14])
    expected = torch.cat([stock(torch.tensor([ids])).last_hidden_state[0] for ids in sequences])
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(backbone(sequences), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_marks_are_added_to_their_own_words(tiny_encoder, architecture):
    backbone = Backbone.open(tiny_encoder(architecture), 128).eval()
    sequences = backbone.tokenizer.sequences(TEXTS)
    others, words = [ids[::-1] for ids in sequences], backbone.encoder.get_input_embeddings().weight
    marks = [words[other] - words[own] for own, other in zip(sequences, others, strict=True)]
    torch.testing.assert_close(backbone(sequences, marks=marks), backbone(others), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "xlm-roberta"])
def test_asking_for_a_few_tokens_changes_neither_their_states_nor_the_gradients(tiny_encoder, architecture):
    backbone = Backbone.open(tiny_encoder(architecture), 128).eval()
    sequences = backbone.tokenizer.sequences(TEXTS)
    wanted, words = torch.tensor([9, 0, 3, 20]), backbone.encoder.get_input_embeddings().weight
    few, expected = backbone(sequences, only=wanted), backbone(sequences)[wanted]
    torch.testing.assert_close(few, expected, atol=1e-4, rtol=1e-3)
    gradients = [torch.autograd.grad(states[:, 0].sum(), words)[0] for states in (few, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40))
def test_packing_gives_every_token_its_own_cell(lengths):
    layout = pack(lengths)
    assert len(set(layout.cells)) == sum(lengths)
    assert len(set(zip(layout.owners, layout.cells // layout.width, strict=True))) == len(lengths)


def test_packing_wastes_little():
    lengths = [5 + number * 7 % 17 for number in range(31)] + [48]
    layout = pack(lengths)
    assert layout.rows * layout.width < 1.04 * sum(lengths)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = drop(torch.ones(399, 501), 0.1)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


def test_a_special_tokens_name_in_a_text_stays_text(tiny_encoder):
    tokenizer = Backbone.open(tiny_encoder(), 64).tokenizer
    assert tokenizer.sequences(["a [SEP] b"])[0].count(tokenizer.closing[0]) == 1


def test_a_folder_without_a_vocabulary_is_refused(tiny_encoder, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(Path(tiny_encoder()) / name, tmp_path)
    with pytest.raises(InputError, match="Cannot use the encoder"):
        Backbone.open(tmp_path, 64)


@given(st.integers(1, 300), st.integers(1, 40))
def test_windows_cover_every_token_once(length, room):
    windows = plan_windows(length, room)
    assert [token for _, first, end in windows for token in range(first, end)] == list(range(length))
    assert all(start <= first < end <= start + room for start, first, end in windows)


def test_a_long_text_gets_each_tokens_own_state(tiny_encoder, monkeypatch):
    backbone = Backbone.open(tiny_encoder(), 16)
    monkeypatch.setattr(backbone, "forward", lambda rows, **_: torch.tensor([[float(i)] for ids in rows for i in ids]))
    monkeypatch.setattr(backbone, "width", 1)
    passages = tokenise(backbone.tokenizer, [" ".join(TEXTS * 4), "hi"], ["time", ""], by_word=False)
    reading = read(backbone, passages)
    for start, passage in zip(starts_of(passages), passages, strict=True):
        assert reading.states[start : start + len(passage.ids), 0].tolist() == passage.ids


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_units_cover_every_word_in_order_under_any_tokenizer(tiny_encoder, architecture):
    tokenizer = Backbone.open(tiny_encoder(architecture), 64).tokenizer

    @given(
        st.lists(st.sampled_from(["bike", "café", "cafe\u0301", "東京", "👍🏽", "it's", " ", " ", "\n"])).map("".join)
    )
    def check(text):
        tokens, words = (tokenise(tokenizer, [text], [""], by_word=by_word)[0].units for by_word in (False, True))
        assert "".join(text[unit.start : unit.end] for unit in tokens) == "".join(text.split())
        assert all(a.end <= b.start and a.last < b.first for a, b in pairwise(tokens))
        assert [text[unit.start : unit.end] for unit in words] == text.split()

    check()


@pytest.mark.parametrize("layers", [1, 5])
def test_frozen_layers_keep_their_weights_and_the_top_one_always_learns(tiny_encoder, layers):
    before = Backbone.open(tiny_encoder(), 32).state_dict()
    options = {"epochs": 1, "min_steps": 0, "frozen_layers": layers, "freeze_embeddings": False}
    after = dialoglue.fit(
        "demo-intents", encoder=tiny_encoder(), options=options
    ).estimator.network.backbone.state_dict()
    moved = {name for name, weight in before.items() if not torch.equal(weight, after[name])}
    assert moved and all(".layer.1." in name for name in moved)
