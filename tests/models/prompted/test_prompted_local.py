"""A prompted model in this process, on tiny random language models."""

import json
import shutil

import pytest

import dialoglue
from dialoglue import InputError
from helpers.prompting import predictions, usage
from helpers.tiny_encoders import build_tokenizer

BRIEF = {"url": "", "examples": 0, "reply_tokens": 12}


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    root, tokenizer = tmp_path_factory.mktemp("language-models"), build_tokenizer(byte_level=True)
    tokenizer.eos_token = "[SEP]"
    shared = {"vocab_size": len(tokenizer), "eos_token_id": 2, "pad_token_id": 1, "bos_token_id": 0}
    t5 = AutoConfig.for_model("t5", d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, **shared)
    t5.decoder_start_token_id = 1
    gpt2 = AutoConfig.for_model(
        "gpt2", n_embd=16, n_layer=1, n_head=2, n_positions=400, initializer_range=1.0, **shared
    )
    torch.manual_seed(0)
    for name, model in (
        ("t5", AutoModelForSeq2SeqLM.from_config(t5)),
        ("gpt2", AutoModelForCausalLM.from_config(gpt2)),
    ):
        model.save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
        tokenizer.chat_template = "{{ messages[0].content }}[CLS]"
    return lambda name: str(root / name)


@pytest.fixture
def run(tmp_path, monkeypatch, language_model, tiny_encoder):
    def run(name, task="demo-intents", home="home", **options):
        monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / home))
        options = {**BRIEF, "name": language_model(name), **options}
        more = {"limit": 5, "encoder": tiny_encoder(), "out": tmp_path / home / "runs"}
        return dialoglue.run(task, "prompted", options=options, **more)["runs"][0]

    return run


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_a_local_model_is_held_to_the_intents_whatever_the_batch(run, name):
    together, alone = run(name), run(name, home="other", workers=1)
    assert usage(together)["unreadable"] == 0
    assert predictions(together) == predictions(alone)
    assert usage(run(name, structured=False))["unreadable"] == 5
    with pytest.raises(dialoglue.DryRun) as account:
        run(name, dry_run=True)
    assert (account.value.figures["tokens_in"], account.value.figures["cached"]) == (usage(together)["tokens_in"], 5)


def test_a_checkpoints_own_penalties_do_not_change_the_decoding(run, language_model, tmp_path):
    settings = shutil.copytree(language_model("t5"), tmp_path / "copy") / "generation_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"no_repeat_ngram_size": 1}))
    assert predictions(run(settings.parent, "demo-slots", "other")) == predictions(run("t5", "demo-slots"))


def test_a_local_model_writes_free_text_for_other_kinds(run):
    spent = usage(run("t5", "demo-slots"))
    assert (spent["requests"], spent["structured"]) == (5, 0)


@pytest.mark.parametrize(("name", "options"), [("gpt2", {"examples": 30}), ("t5", {"context_tokens": 20})])
def test_a_prompt_over_the_context_length_is_refused_and_never_cut(run, name, options):
    with pytest.raises(InputError, match=r"over the context length.*Lower `options\['examples'\]`"):
        run(name, **options)


def test_what_is_no_language_model_is_refused(run, tmp_path, tiny_encoder):
    with pytest.raises(InputError, match=r"Unknown model.*has no config.json.*`options\['url'\]`"):
        run(tmp_path)
    with pytest.raises(InputError, match=r"Cannot use .* as a language model"):
        run(tiny_encoder(), template="{{ text }}")
