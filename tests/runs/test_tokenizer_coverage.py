"""Texts that an encoder cannot read get another encoder, or a refusal."""

import shutil
from pathlib import Path

import pytest
from transformers import AutoModel, AutoTokenizer

import dialoglue
from dialoglue import InputError
from dialoglue.data.scripts import MULTILINGUAL_ENCODER
from dialoglue.models import encoder_choice
from dialoglue.models.encoder.options import DEFAULT_ENCODER
from dialoglue.support.notices import collect_warnings
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import write_lines

ENGLISH = ["where is my café order 📦", "stop it, Zoë", "it costs 5 µg or ½ €", "send it on"]
THAI = ["พัสดุอยู่ที่ไหน", "ยกเลิกคำสั่งซื้อ", "ส่งเมื่อไหร่", "ไม่เอาแล้ว"]
TIBETAN = ["བཀྲ་ཤིས་བདེ་ལེགས", "ཐུགས་རྗེ་ཆེ"]
NOUNS = ["bike", "ride", "card", "lock", "pass", "dock", "trip", "app", "fee", "seat", "bell", "map"]


def task(folder, train, test):
    for split, texts in (("train", train), ("validation", train), ("test", test)):
        write_lines(folder / f"{split}.jsonl", [{"text": t, "label": "ab"[n % 2]} for n, t in enumerate(texts)])
    return folder


def script_problems(folder):
    return [problem for problem in dialoglue.check(folder)["problems"] if problem["problem"] == "unknown_script"]


@pytest.mark.parametrize(
    ("texts", "script"), [(THAI, "Thai"), (["包裹在哪里"], "Chinese"), (["где посылка"], "Cyrillic")]
)
def test_check_names_the_script_and_an_encoder_for_it(tmp_path, texts, script):
    (problem,) = script_problems(task(tmp_path, ENGLISH * 50, texts))
    assert problem["severity"] == "warning" and problem["where"].endswith("test.jsonl, line 1")
    assert f"cannot read {script}" in problem["detail"] and MULTILINGUAL_ENCODER in problem["detail"]


def test_check_promises_no_encoder_for_a_script_that_it_lacks(tmp_path):
    (problem,) = script_problems(task(tmp_path, ["བཀྲ་ཤིས་བདེ་ལེགས"], ENGLISH))
    assert "trained on Tibetan" in problem["detail"] and MULTILINGUAL_ENCODER not in problem["detail"]


def test_accents_emoji_and_a_few_foreign_words_are_no_problem(tmp_path):
    assert script_problems(task(tmp_path, [*ENGLISH * 20, "I ordered 寿司"], ENGLISH)) == []


@pytest.fixture(scope="module")
def small_multilingual(tiny_encoder, tmp_path_factory):
    folder = shutil.copytree(tiny_encoder(), tmp_path_factory.mktemp("encoders") / "polyglot")
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    tokenizer.add_tokens([*THAI, *"👍👎😀😡"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def multilingual(small_multilingual, monkeypatch, tmp_path):
    monkeypatch.setattr(encoder_choice, "MULTILINGUAL_ENCODER", small_multilingual)
    monkeypatch.chdir(tmp_path)
    for name in ("data", "english"):
        Path(name).mkdir()
    return small_multilingual


def numbered(texts, times=1):
    return [f"{text} {number}" for number in range(times) for text in texts]


@pytest.mark.parametrize(("architecture", "fault"), [("bert", "become the unknown token"), ("roberta", "or bytes")])
def test_an_encoder_that_the_user_named_is_refused(tmp_path, tiny_encoder, architecture, fault):
    (tmp_path / "data").mkdir()
    folder, encoder = task(tmp_path / "data", ENGLISH, THAI), tiny_encoder(architecture)
    with pytest.raises(InputError) as refusal:
        dialoglue.run(folder, encoder=encoder, options=QUICK, out=tmp_path / "runs")
    assert all(part in str(refusal.value) for part in (encoder, "Thai", fault, MULTILINGUAL_ENCODER))
    assert not list(tmp_path.glob("runs/*/*"))


def test_the_default_encoder_is_refused_too_if_it_is_named(multilingual):
    folder = task(Path("data"), THAI, numbered(THAI))
    Path("own.toml").write_text(f'based_on = "probe"\n[options]\nencoder = "{DEFAULT_ENCODER}"\n')
    for arguments in ({"encoder": DEFAULT_ENCODER}, {"options": {"encoder": DEFAULT_ENCODER}}, {"model": "own.toml"}):
        with pytest.raises(InputError, match="cannot read the texts of data"):
            dialoglue.fit(folder, **arguments)
    Path("own.toml").write_text('based_on = "probe"\n')
    assert dialoglue.fit(folder, "own.toml").recipe.encoder == multilingual


def test_a_run_takes_the_multilingual_encoder_and_says_so_once(multilingual, caplog):
    folder = task(Path("data"), numbered(ENGLISH, 2), THAI)
    write_lines(folder / "validation.jsonl", [{"text": noun, "label": "a"} for noun in NOUNS])
    outcome = dialoglue.run(folder, "probe", seeds=2, sweep={"inverse_penalty": [1, 30]})
    assert {run["recipe"]["options"]["encoder"] for run in outcome["runs"]} == {multilingual}
    assert all("|encoder:polyglot|" in run["signature"] for run in outcome["runs"])
    assert caplog.text.count(f"{multilingual} takes its place") == 1


def test_looking_at_the_texts_does_not_hide_what_reading_them_warns_of(tmp_path, tiny_encoder, caplog):
    (tmp_path / "data").mkdir()
    folder = task(tmp_path / "data", [*numbered(ENGLISH, 5), " "], ENGLISH)
    dialoglue.run(folder, "probe", encoder=tiny_encoder(), out=tmp_path / "runs")
    assert caplog.text.count("train rows: left out 1 row with no text") == 1


def test_a_partner_or_a_source_that_needs_it_changes_the_shared_encoder(multilingual):
    thai, english = task(Path("data"), THAI, numbered(THAI)), task(Path("english"), NOUNS, numbered(NOUNS))
    runs = dialoglue.run([english, thai], multitask=True, options=QUICK)["runs"]
    runs += dialoglue.run(english, setting=dialoglue.Setting(source=str(thai), shots=1), options=QUICK)["runs"]
    assert [run["recipe"]["options"]["encoder"] for run in runs] == [multilingual] * 3


def test_audit_and_pretrain_take_it_too(multilingual, caplog):
    dialoglue.audit(task(Path("data"), numbered(THAI, 4), THAI), folds=2)
    assert f"{multilingual} takes its place" in caplog.text
    Path("chats.txt").write_text("\n".join(THAI), encoding="utf-8")
    made = dialoglue.pretrain(text="chats.txt", out="adapted", options={"max_steps": 1, "mlm_head_steps": 1})
    assert made["options"]["encoder"] == multilingual


def test_texts_that_neither_encoder_reads_are_refused_unless_the_model_has_none(multilingual):
    folder = task(Path("data"), TIBETAN, numbered(TIBETAN))
    with pytest.raises(InputError, match=r"multilingual encoder also cannot read .* Tibetan"):
        dialoglue.fit(folder)
    assert dialoglue.fit(folder, "tfidf").predict(TIBETAN[0])[0]["label"] == "a"


@pytest.mark.parametrize(
    ("texts", "switches"),
    [
        ([emoji * times for times in range(1, 7) for emoji in "👍👎"], True),
        ([f"the {noun} {emoji}" for noun in NOUNS for emoji in "👍👎"], True),
        ([f"the {noun} {'😀😡'[number % 2]}" for number, noun in enumerate(NOUNS)], True),
        (
            [f"{verb} the {noun} {emoji}" for noun in NOUNS for verb, emoji in (("i love", "😀"), ("i hate", "😡"))],
            False,
        ),
        ([*(f"{verb} the {noun}" for noun in NOUNS for verb in ("fix", "pay")), "👍", "pay now 🙏🙏🙏"], False),
    ],
)
def test_emoji_change_the_encoder_only_if_the_meaning_is_in_them(multilingual, texts, switches):
    model = dialoglue.fit(task(Path("data"), texts, ["my bike", "my card 😀"]), "probe")
    assert model.recipe.encoder == (multilingual if switches else DEFAULT_ENCODER)


@pytest.mark.parametrize("recipe", ["probe", "fast"])
def test_a_stored_model_is_not_scored_on_what_it_cannot_read(multilingual, tiny_encoder, recipe):
    english, thai = task(Path("english"), NOUNS, numbered(NOUNS)), task(Path("data"), THAI, numbered(THAI))
    dialoglue.fit(english, recipe, encoder=tiny_encoder(), options={} if recipe == "probe" else QUICK).save("model")
    with pytest.raises(InputError, match="model cannot read the texts of data"):
        dialoglue.evaluate("model", thai)
    with collect_warnings() as warnings:
        dialoglue.load("model").predict(["my bike 😀", THAI[0], "😀"])
    assert "lacks most letters or emoji of 2 texts" in warnings[0]
    if recipe == "fast":
        with pytest.raises(InputError, match="The source model cannot read"):
            dialoglue.fit(thai, setting=dialoglue.Setting(source="model"))
