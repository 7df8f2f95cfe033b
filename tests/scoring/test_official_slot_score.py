"""DialoGLUE's official slot F1 keeps the faults of the original."""

import pytest

from dialoglue import InputError
from dialoglue.kinds import KINDS
from dialoglue.scoring.official import entries
from dialoglue.scoring.official.word_pieces import official_f1, official_spans
from helpers.toy_tasks import slot_row

ROWS = [slot_row("from Oslo to Rome", ("from", "Oslo"), ("to", "Rome")), slot_row("to Bern", ("to", "Bern"))]


def test_the_official_conversion_loses_words_that_touch_punctuation():
    row = KINDS["slots"].read(slot_row("ride to San Remo.", ("to", "San Remo"), requested=["to", "user"]))
    pieces = {"Remo.": ["remo", "."]}
    assert official_spans(row, row.target.spans, lambda word: pieces.get(word, [word])) == ["to:3-4"]


def test_the_official_score_matches_slot_names_by_substring():
    gold = [["date:0-1"], ["end_date:0-1"]]
    assert official_f1(gold, [["date:0-1"], []]) == pytest.approx((100 * 2 / 3 + 0) / 2, abs=0.01)


def test_without_berts_vocabulary_the_other_metrics_still_print(make_card, monkeypatch, cli):
    def unavailable():
        raise InputError("Cannot get vocab.txt")

    monkeypatch.setattr(entries, "bert_pieces", unavailable)
    card = make_card("slots", ROWS, extra='official.metric = "official_f1"')
    cli("export", card, "-o", "p.jsonl")
    outcome = cli("score", card, "p.jsonl", "--json")
    assert outcome.json["metrics"] == {"f1": 100, "micro_f1": 100}
    assert "official_f1 is left out" in outcome.err
