import gzip
import json
import tracemalloc
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.data.unlabelled import TextFile
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.options import PretrainingOptions
from dialoglue.models.encoder.training import language as phases
from dialoglue.models.encoder.training.language import Corpus, MaskedLanguageModel, mask
from dialoglue.models.encoder.training.plan import StreamedPlan
from helpers.tiny_encoders import ARCHITECTURES, QUICK

BRIEF = {"epochs": 1, "mlm_head_steps": 2}
BRIEF_FLAGS = ["--set=epochs=1", "--set=mlm_head_steps=2"]


@pytest.fixture(scope="module")
def with_head(tiny_encoder, tmp_path_factory):
    """A masked-LM checkpoint as stock transformers writes one."""

    def folder(architecture="bert"):
        path = tmp_path_factory.mktemp("masked")
        torch.manual_seed(0)
        AutoModelForMaskedLM.from_pretrained(tiny_encoder(architecture)).save_pretrained(path)
        AutoTokenizer.from_pretrained(tiny_encoder(architecture)).save_pretrained(path)
        return str(path)

    return folder


@pytest.fixture
def texts_seen(monkeypatch):
    seen = []

    def corpus(tokenizer, texts):
        texts = list(texts)
        seen.extend(utterance for text in texts for utterance in text)
        return Corpus(tokenizer, texts)

    monkeypatch.setattr(phases, "Corpus", corpus)
    return seen


def texts(task, split, **keywords):
    return [row["text"] for row in dialoglue.export(task, split, **keywords)]


def encoder_weights(model):
    return torch.cat([weight.flatten() for weight in model.estimator.network.backbone.parameters()])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_loss_is_that_of_the_stock_model_and_only_masked_places_are_projected(with_head, architecture):
    folder = with_head(architecture)
    backbone = Backbone.open(folder, 64)
    network = MaskedLanguageModel(backbone, PretrainingOptions(encoder=folder)).eval()
    sequences = backbone.tokenizer.windows([[text] for text in texts("demo-intents", "train")[:8]])
    projected = []
    network.head.get_output_embeddings().register_forward_hook(lambda _, __, output: projected.append(output.shape[1]))
    loss = network.loss(sequences, Random(1))

    changed, places = mask(sequences, backbone.tokenizer, 0.15, Random(1))
    stock = AutoModelForMaskedLM.from_pretrained(folder).eval()
    logits = torch.cat([stock(torch.tensor([ids])).logits[0] for ids in changed])
    targets = torch.tensor([token for ids in sequences for token in ids])
    assert network.has_trained_head and projected == [len(places)]
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits[places], targets[places]))


def test_masking_takes_its_shares_and_spares_the_special_tokens(tiny_encoder):
    tokenizer = Backbone.open(tiny_encoder(), 64).tokenizer
    sequence = [*tokenizer.opening, *[50] * 20, *tokenizer.closing]
    changed, places = mask([sequence] * 1000, tokenizer, 0.15, Random(0))
    flat = [token for ids in changed for token in ids]
    assert len(places) == 3000 and all(0 < place % 22 < 21 for place in places)
    assert sum(flat[place] == tokenizer.mask_id for place in places) == pytest.approx(2400, abs=70)
    assert sum(flat[place] == 50 for place in places) == pytest.approx(300, abs=50)
    assert {place for place, token in enumerate(flat) if token != sequence[place % 22]} <= set(places)
    assert mask([[*tokenizer.opening, 50, *tokenizer.closing]], tokenizer, 0.15, Random(0))[1] == [1]


@given(st.integers(1, 500), st.integers(1, 70), st.integers(0, 9))
def test_a_streamed_epoch_visits_each_row_once(rows, batch_size, seed):
    plan = StreamedPlan(rows, PretrainingOptions(batch_size=batch_size), seed)
    batches = [plan.batch(plan.epoch_steps + step) for step in range(plan.epoch_steps)]
    assert sorted(index for batch in batches for index in batch) == list(range(rows))
    assert all(0 < len(batch) <= batch_size for batch in batches)


def test_a_long_dialogue_is_kept_whole_with_separators_between_turns(tiny_encoder):
    tokenizer = Backbone.open(tiny_encoder(), 16).tokenizer
    corpus = Corpus(tokenizer, [["bike " * 20, "", "the " * 10]])
    bike, the = (ids[0] for ids in tokenizer.encode(["bike", "the"]).ids)
    assert [token for index in range(len(corpus)) for token in corpus[index][1:-1]] == [
        *[bike] * 20,
        *tokenizer.closing,
        *[the] * 10,
    ]


@pytest.mark.parametrize("architecture", ["bert", "mpnet", "modernbert"])
def test_pretrain_lowers_perplexity_and_writes_a_folder_that_others_load(cli, tiny_encoder, architecture):
    keys = ["--set=learning_rate=3e-3", "--set=mlm_head_steps=3", "--set=precision=fp32", "--set=epochs=5"]
    arguments = ["pretrain", "demo", "--encoder", tiny_encoder(architecture), *keys, "--out", "adapted", "--json"]
    outcome = cli(*arguments)
    record = outcome.json
    assert record["perplexity"]["after"] < record["perplexity"]["before"]
    assert "has no head" in outcome.err and record["new_head"]
    assert [entry["rows"] for entry in record["seen"]] == [80, 60, 57]

    original = AutoModel.from_pretrained(tiny_encoder(architecture)).get_input_embeddings().weight
    for loader in (AutoModel, AutoModelForMaskedLM):
        model, loading = loader.from_pretrained("adapted", output_loading_info=True)
        assert not loading["missing_keys"]
        assert not torch.equal(model.get_input_embeddings().weight, original)
    again = cli(*arguments)
    assert again.json == record and "already finished" in again.err
    assert "other options" in cli(*arguments, "--seed", 1).err

    further = cli("pretrain", "demo", "--encoder", "adapted", "--set=max_steps=1", "--out", "further", "--json").json
    assert not further["new_head"] and len(further["seen"]) == 6 and further["training"]["steps"] == 1
    assert further["perplexity"]["before"] == pytest.approx(record["perplexity"]["after"], rel=1e-4)


def test_a_new_head_is_trained_before_the_encoder_moves(tiny_encoder):
    options = PretrainingOptions(encoder=tiny_encoder(), mlm_head_steps=5)
    backbone = Backbone.open(options.encoder, 64)
    language = phases.LanguageModelling(backbone, options, [[text] for text in texts("demo-intents", "train")], 0)
    before = {name: weight.clone() for name, weight in language.network.named_parameters()}
    assert phases.Training(language.warm_up(options)).run(None)["steps"] == 5
    moved = {name for name, weight in language.network.named_parameters() if not torch.equal(weight, before[name])}
    assert moved and not any(name.startswith("backbone.") for name in moved)


@pytest.mark.parametrize("architecture", ["bert", "mpnet", "roberta"])
def test_a_new_head_on_frozen_embeddings_scores_only_the_texts_tokens(tiny_encoder, architecture):
    options = PretrainingOptions(encoder=tiny_encoder(architecture), freeze_embeddings=True)
    backbone = Backbone.open(options.encoder, 64).for_training(options)
    language = phases.LanguageModelling(backbone, options, [["the bike has a flat tyre"]], 0)
    network, counts, batch = language.network, language.corpus.token_counts, [language.corpus[0]]
    output, widths = network.head.get_output_embeddings(), []
    output.bias.data[: len(counts)][counts == 0] = -1e9
    whole = network.loss(batch, Random(0))
    network.choose_among(counts)
    output.register_forward_hook(lambda _, __, logits: widths.append(logits.shape[-1]))
    torch.testing.assert_close(network.loss(batch, Random(0)), whole)
    assert widths == [len(set(batch[0]))] and len(backbone.encoder.get_input_embeddings().weight) >= len(counts)


@pytest.mark.parametrize("task", ["demo-intents", "demo-slots", "demo-state", "parse"])
def test_each_switch_alone_changes_the_tasks_encoder(with_head, parse_card, task):
    folder, task = with_head(), parse_card if task == "parse" else task
    keys = {"epochs": 2, "validations": 1, "pre_epochs": 1}
    models = {
        recipe: dialoglue.fit(task, recipe, encoder=folder, options=keys)
        for recipe in ("bert", "bert-pre", "bert-multi", "bert-pre-multi")
    }
    assert len({encoder_weights(model).detach().numpy().tobytes() for model in models.values()}) == 4
    assert [[entry["phase"] for entry in model.training["mlm_curve"]] for model in models.values()] == [
        [],
        ["pre"],
        ["multi"],
        ["pre", "multi"],
    ]


def test_the_switches_work_on_other_recipes(tiny_encoder):
    keys = {"epochs": 1, "min_steps": 0, "mlm_head_steps": 2}
    plain, multi = (
        dialoglue.fit("demo-intents", encoder=tiny_encoder(), options=keys | {"multi": on}) for on in (False, True)
    )
    assert not torch.equal(encoder_weights(plain), encoder_weights(multi))
    plain, pre = (
        dialoglue.fit("demo-intents", "probe", encoder=tiny_encoder(), options={"pre": on, "mlm_head_steps": 2})
        for on in (False, True)
    )
    assert plain.predict("flat tyre") != pre.predict("flat tyre")


@pytest.mark.parametrize("unlabelled", [False, True])
def test_the_setting_decides_the_text(tiny_encoder, tmp_path, texts_seen, unlabelled):
    chosen = {"setting": Setting(shots=2), "seed": 3, "encoder": tiny_encoder(), "unlabelled": unlabelled}
    allowed = texts("demo-intents", "train", setting="full" if unlabelled else Setting(shots=2), seed=3)
    result = dialoglue.run("demo-intents", options=QUICK | BRIEF | {"pre": True}, out=tmp_path, **chosen)["runs"][0]
    assert sorted(texts_seen) == sorted(allowed)
    assert ("extra-text:unlabelled" in result["signature"]) == unlabelled
    texts_seen.clear()
    dialoglue.pretrain("demo-intents", options=BRIEF, out=tmp_path / "adapted", **chosen)
    assert sorted(texts_seen) == sorted(allowed)


def test_the_unlabelled_rest_has_no_answers_and_needs_a_reader(cli):
    rest = cli("export", "demo-intents", "--split", "unlabelled", "--shots", 2).records
    assert len(rest) == 64 and all(row.keys() == {"id", "text"} for row in rest)
    assert "--set pre=true" in cli("run", "demo-intents", "--shots", 2, "--unlabelled").err
    assert cli("score", "demo-intents", "none.jsonl", "--split", "unlabelled").code == 2


def test_a_result_says_when_its_encoder_saw_more_than_the_setting_allows(tiny_encoder, tmp_path):
    def pretrained(name, tasks, encoder=None, **keywords):
        return dialoglue.pretrain(
            tasks, encoder=encoder or tiny_encoder(), out=tmp_path / name, options=BRIEF, **keywords
        )["dir"]

    def is_marked(encoder, **keywords):
        (result,) = dialoglue.run("demo-intents", "probe", encoder=encoder, out=tmp_path / "runs", **keywords)["runs"]
        return "extra-text:encoder" in result["signature"]

    three = pretrained("three", "demo-intents", setting=Setting(shots=3))
    assert not is_marked(three, setting=Setting(shots=3)) and not is_marked(three)
    assert is_marked(three, setting=Setting(shots=2)) and is_marked(three, setting=Setting(shots=3), seed=1)
    (tmp_path / "chat.txt").write_text("hello there\n")
    chat = pretrained("chat", [], text=tmp_path / "chat.txt")
    assert is_marked(pretrained("both", "demo-intents", encoder=chat))
    assert is_marked(pretrained("other", "demo-slots"))
    (run,) = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=QUICK, out=tmp_path / "runs")["runs"]
    assert is_marked(f"{run['dir']}/model/encoder")


def test_an_encoder_that_saw_a_targets_test_rows_is_refused(mirror, tiny_encoder, tmp_path):
    dialoglue.pretrain("snips", encoder=tiny_encoder(), out=tmp_path / "all", options=BRIEF | {"max_steps": 1})
    with pytest.raises(InputError, match="rows of snips that this setting tests on"):
        dialoglue.run("snips", encoder=tmp_path / "all", setting=Setting(target="RateBook"), out=tmp_path)


def test_a_files_test_texts_and_held_out_lines_are_not_trained_on(cli, tiny_encoder, tmp_path, texts_seen):
    test_text = texts("demo-intents", "test")[0]
    lines = [f"ride {number}" for number in range(200)] * 2
    with gzip.open(tmp_path / "chat.txt.gz", "wt", encoding="utf-8-sig", newline="\r\n") as file:
        file.write("\n\n".join([*lines, test_text.upper(), f"Hello\t{test_text}"]))
    flags = ["--text", "chat.txt.gz", "--encoder", tiny_encoder(), *BRIEF_FLAGS]
    outcome = cli("pretrain", "demo-intents", *flags, "--out", "adapted")
    assert "left out 2 lines with the text of a test row" in outcome.err and "held-out perplexity" in outcome.out
    record = json.loads((tmp_path / "adapted" / "pretraining.json").read_text())
    held_out = record["perplexity"]["texts"] - 24
    assert record["seen"][1]["rows"] == 400 and 0 < held_out < 25
    assert len(set(lines) - set(texts_seen)) == held_out and test_text.upper() not in texts_seen
    assert load_file(tmp_path / "adapted" / "model.safetensors")


def test_a_file_is_never_held_whole(tiny_encoder, tmp_path):
    tokenizer, path = Backbone.open(tiny_encoder(), 64).tokenizer, tmp_path / "long.txt"
    path.write_text("".join(f"{'x' * 2000} {number}\n" for number in range(2000)))
    tracemalloc.start()
    corpus = Corpus(tokenizer, TextFile(path, 1, lambda line: False).texts(held_out=False))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(corpus) > 1990 and peak < path.stat().st_size / 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", b"\n \n", "no text"),
        ("rows.jsonl", b'{"text": "hi"}', "not plain text"),
        ("latin.txt", b"ok\ncaf\xe9\n", "line 2: this is not UTF-8"),
        ("long.txt", b"ok\n" + b"a" * 100_001, "line 2: over 100,000 characters"),
    ],
    ids=["empty", "records", "latin", "long"],
)
def test_bad_text_is_refused_and_leaves_nothing(tiny_encoder, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        dialoglue.pretrain(text=tmp_path / name, encoder=tiny_encoder(), out=tmp_path / "adapted")
    assert not (tmp_path / "adapted").exists()


def test_pretrain_needs_text_and_never_overwrites(cli, tiny_encoder, tmp_path):
    assert "Name the tasks" in cli("pretrain", "--out", "adapted").err
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds something else" in cli("pretrain", "demo", "--encoder", tiny_encoder(), "--out", tmp_path).err
    assert (tmp_path / "notes.txt").read_text() == "mine"
