"""Training in one language and scoring others, as in xSID."""

from pathlib import Path
from random import Random

import pytest

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.data.datasets import intents_and_slots
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.marking import Mark, Marked
from dialoglue.models.encoder.training.invention import nearest_tokens
from dialoglue.models.encoder.training.variation import misspell, shuffle_parts
from dialoglue.types.spans import to_whole_words
from helpers.tiny_encoders import QUICK
from helpers.toy_tasks import slot_row, write_lines

WORDS = {"en": ("ride to", "park at"), "de": ("fahre nach", "parke bei"), "nl": ("rij naar", "parkeer bij")}


@pytest.fixture
def card(tmp_path):
    """As in xSID, the training file cannot be had, and `few` is the validation rows."""
    for language, (ride, park) in WORDS.items():
        for split, places in (("valid", ("museum", "zoo")), ("test", ("harbour",))):
            rows = [
                slot_row(f"{verb} {place}", (slot, place), label=label)
                for verb, slot, label in ((ride, "to", "ride"), (park, "dock", "park"))
                for place in places
            ]
            write_lines(tmp_path / f"{language}.{split}.jsonl", rows)
    files = {"train": "en.train", "validation": "en.valid", "test": "en.test", "few": "en.valid"}
    files |= {f"{split}-{one}": f"{one}.{split[:5]}" for one in ("de", "nl") for split in ("validation", "test")}
    splits = "".join(f'{split}.files = ["{name}.jsonl"]\n' for split, name in files.items())
    (tmp_path / "spoken.toml").write_text(f'kind = "slots"\ntransfer.protocol = "languages"\n[splits]\n{splits}')
    return tmp_path / "spoken.toml"


def test_one_model_is_trained_and_every_language_scored(card, tiny_encoder, tmp_path, fits):
    settings = [Setting("few", shots=shots, target="all") for shots in (0, 1)]
    keys = {"encoder": tiny_encoder(), "options": QUICK}
    outcome = dialoglue.run(card, "multilingual", setting=settings, out=tmp_path, **keys)
    # A shot has one intent and one slot, and an English row brings the others.
    assert fits == [(False, 4), *[(True, 2), (False, 1)] * 2]
    german, dutch, adapted, _ = outcome["runs"]
    assert [row["targets"] for row in outcome["transfer"]] == [["de", "nl"]] * 2
    assert german["recipe"]["options"]["head"] == "spans" and german["source_stage"]["data"]["validation"]["rows"] == 0
    assert Path(german["dir"], "model/encoder/model.safetensors").samefile(
        Path(dutch["dir"], "model/encoder/model.safetensors")
    )
    english = dialoglue.fit(card, "multilingual", setting="few", **keys)
    assert dialoglue.load(dutch["dir"]).predict("rij naar zoo") == english.predict("rij naar zoo")
    assert {one["label"] for one in dialoglue.load(adapted["dir"]).predict("zoo")[0]["ranking"]} == {"ride", "park"}


def test_a_model_that_knows_only_trained_labels_serves_too(card, tmp_path):
    write_lines(tmp_path / "en.train.jsonl", [slot_row(f"{word} now", label=word) for word in ("ride", "park", "lock")])
    for name, labels in (("few", ("park", "ride")), ("full", ("lock", "park", "ride"))):
        for shots in (0, 2):
            (run,) = dialoglue.run(card, "tfidf", setting=Setting(name, shots, target="de"), out=tmp_path)["runs"]
            assert dialoglue.load(run["dir"]).schema.labels == labels


def test_scoring_needs_no_training_file(card, tmp_path):
    setting = Setting(target="nl")
    rows = dialoglue.export(card, setting=setting)
    assert [row["text"] for row in rows] == ["rij naar harbour", "parkeer bij harbour"]
    assert dialoglue.store_score(card, rows, setting=setting, name="gold", out=tmp_path)["metrics"]["f1"] == 100
    assert dialoglue.describe(str(card))["domains"] == ["de", "nl"]
    with pytest.raises(InputError, match="Choose from: de, nl"):
        dialoglue.export(card, setting=Setting(target="fr"))


def test_rows_that_were_trained_on_are_no_validation_rows(card, tmp_path):
    with pytest.raises(InputError, match="has no rows"):
        dialoglue.run(card, "majority", setting="few", split="validation", out=tmp_path)
    setting = Setting("few", shots=2, target="de")
    (run,) = dialoglue.run(card, "majority", setting=setting, split="validation", out=tmp_path)["runs"]
    assert any("translations of them" in message for message in run["warnings"])
    with pytest.raises(InputError, match="no fair rows to choose on"):
        dialoglue.run(card, "tfidf", setting=setting, sweep={"inverse_penalty": [1, 2]}, out=tmp_path)
    shots, scored = (dialoglue.export(card, split, setting=setting) for split in ("train", "target-validation"))
    assert len({row["id"] for row in shots + scored}) == 4


def test_the_reader_takes_the_tokens_and_the_comments_intent(tmp_path, caplog):
    (tmp_path / "a.conll").write_text(
        "# text = 今天下雨\n# text-de: x\n# intent = find\n# slots: 0:1:wrong\n"
        "1\t今天\tother\tB-day\n2\t\tother\tO\n3\t#\tother\tO\n4\t下雨\tother\tI-sky\n\n# intent = ask\n1\t\task\tO\n",
        encoding="utf-8",
    )
    assert [row.record for row in intents_and_slots.read_xsid(tmp_path / "a.conll")] == [
        {"text": "今天 # 下雨", "label": "find", "spans": [{"slot": "day", "start": 0, "end": 2}]},
        {"text": "", "label": "ask", "spans": []},
    ]
    assert "part of no span" in caplog.text


def test_xsid_has_its_published_rows(mirror):
    task = dialoglue.load_task("xsid")
    sizes = {split: len(task.split(split)) for split in ("few", "test-zh", "test-ja", "validation-lt")}
    assert (
        sizes == {"few": 300, "test-zh": 500, "test-ja": 250, "validation-lt": 300} and len(task.card.languages) == 19
    )
    assert (
        sum(a.target.label != b.target.label for a, b in zip(task.split("test"), task.split("test-ar"), strict=True))
        == 26
    )


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [
        ("Бүгін жаңбыр?", "жаң", "жаңбыр"),
        ("l'été à Zürich", "ét", "été"),
        ("आज बारिश", "ब", "बारिश"),
        ("今天 会 下雨 吗", "雨", "下雨"),
        ("今天会下雨吗 OK", "雨", "雨"),
    ],
)
def test_a_span_grows_to_whole_words(text, part, whole):
    assert text[slice(*to_whole_words(text, text.index(part), text.index(part) + len(part)))] == whole


def test_shuffled_parts_keep_their_values():
    source = Marked("ride to the old mill at noon today", marks=(Mark(8, 20, ("to",)), Mark(24, 28, ("time",))))
    shuffled = [shuffle_parts(source, Random(seed)) for seed in range(20)]
    assert len({one.text for one in shuffled}) > 10
    for one in shuffled:
        assert sorted(one.text.split(" ")) == sorted(source.text.split(" "))
        assert {m.labels[0]: one.text[m.start : m.end] for m in one.marks} == {"to": "the old mill", "time": "noon"}


def test_a_stored_source_is_known_by_its_language_and_by_rows_beyond_the_setting(card, tiny_encoder, tmp_path):
    rows = [slot_row(f"ride to {place}", ("to", place), label="ride") for place in "abcdef"]
    write_lines(tmp_path / "en.train.jsonl", rows)
    keys = {"options": QUICK, "out": tmp_path / "runs"}
    (adapted,) = dialoglue.run(card, setting=Setting(shots=1, target="de"), encoder=tiny_encoder(), **keys)["runs"]
    with pytest.raises(InputError, match="has trained on the domain de"):
        dialoglue.run(card, setting=Setting(target="de", source=adapted["dir"]), **keys)
    for target in (None, "nl"):
        with pytest.raises(InputError, match="would not be few-shot"):
            dialoglue.run(card, setting=Setting("few", target=target, source=adapted["dir"]), **keys)


def test_self_training_is_refused_where_the_model_would_stay_the_sources(card, tmp_path):
    with pytest.raises(InputError, match="would not self-train"):
        dialoglue.run(card, "fast-self", setting=Setting("few", target="de"), unlabelled=True, out=tmp_path)


def test_a_text_that_translation_repeats_is_not_both_a_shot_and_a_validation_row(card, tmp_path):
    write_lines(tmp_path / "de.valid.jsonl", [slot_row(text, label="ride") for text in ("los", "Los", "weg", "weg")])
    setting = Setting("few", shots=4, target="de")
    shots, others = (dialoglue.export(card, split, setting=setting) for split in ("train", "target-validation"))
    assert [[row["text"] for row in rows] for rows in (shots, others)] == [["los", "Los"], ["weg", "weg"]]


def test_a_misspelling_changes_one_letter_of_a_word_and_moves_no_mark():
    source = Marked("go to 12 harbour", marks=(Mark(9, 16, ("to",)),))
    varied = [misspell(source, 0.99, Random(seed)) for seed in range(9)]
    assert {one.marks for one in varied} == {source.marks} and {one.text[:9] for one in varied} == {"go to 12 "}
    assert max(sum(a != b for a, b in zip(one.text, source.text, strict=True)) for one in varied) == 1


def test_a_tokens_neighbours_start_with_the_nearest_and_hold_no_special_token(tiny_encoder):
    backbone = Backbone.open(tiny_encoder(), 32)
    weights = backbone.encoder.get_input_embeddings().weight.data
    weights[[50, backbone.tokenizer.blank_id]] = weights[40].clone()
    neighbours = nearest_tokens(backbone, {40})[40]
    assert neighbours[0] == 50 and not {40, backbone.tokenizer.blank_id} & set(neighbours)


def test_a_languages_own_splits_are_checked(cli, card, tmp_path):
    def problems():
        return [(one["problem"], Path(one["where"]).name) for one in dialoglue.check(card)["problems"]]

    write_lines(tmp_path / "en.train.jsonl", [slot_row("ride now", label="ride"), slot_row("park now", label="park")])
    shared, clean = slot_row("zoo", label="ride"), problems()
    for name in ("de.valid", "nl.test"):
        write_lines(tmp_path / f"{name}.jsonl", [shared, slot_row(f"{name} park", label="park")])
    assert problems() == clean
    write_lines(tmp_path / "de.test.jsonl", [shared, slot_row("ride now", label="ride")])
    assert [one for one in problems() if one not in clean] == [("overlap", f"de.test.jsonl, line {n}") for n in (1, 2)]
    assert "2 overlaps" in cli("run", card, "--model", "tfidf", "--target", "de").err
    write_lines(tmp_path / "nl.test.jsonl", [{"text": "zoo", "spans": [{"slot": "to", "start": 0, "end": 9}]}])
    assert ("invalid", "nl.test.jsonl, line 1") in problems()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("validation-de", "validation-DE", "Add splits.test-DE"), ('transfer.protocol = "languages"', "", "Add transfer")],
)
def test_a_split_that_no_language_would_read_is_refused(card, old, new, message):
    card.write_text(card.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        dialoglue.load_task(card)


def test_few_shot_rows_with_a_file_of_their_own_are_checked(card, tmp_path):
    write_lines(tmp_path / "en.train.jsonl", [slot_row("ride now", label="ride")])
    card.write_text(card.read_text().replace('few.files = ["en.valid', 'few.files = ["en.test'))
    overlaps = [one["detail"] for one in dialoglue.check(card)["problems"] if one["problem"] == "overlap"]
    assert len(overlaps) == 2 and all("is in few, and in test" in detail for detail in overlaps)


def test_only_run_takes_several_targets_and_it_shows_the_trivial_control_once(cli, card):
    with pytest.raises(InputError, match="Only `run` takes several targets, as in `target='de,nl'`"):
        dialoglue.export(card, setting=Setting(target="de,nl"))
    shown = cli("run", card, "--model", "tfidf", "--setting", "few", "--target", "de").out
    assert "the trivial baseline" in shown and "without the source, the same" not in shown
