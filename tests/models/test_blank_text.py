import json

import pytest

import dialoglue

BLANKS = ["", " \t\n", "\u200b\u00a0"]
BRIEF = {"epochs": 1, "min_steps": 0}


def no_belief(prediction):
    return not any(prediction.get(key) for key in ("confidence", "in_scope", "ranking"))


@pytest.mark.parametrize("model", ["majority", "tfidf"])
def test_a_blank_text_gets_no_intent(model):
    *blank, said = dialoglue.fit("demo-intents", model).predict([*BLANKS, "Where can I park?"])
    assert [one["label"] for one in blank] == [None] * len(BLANKS)
    assert all(map(no_belief, blank))
    assert said["label"] is not None


def test_a_blank_text_abstains_under_a_threshold():
    (one,) = dialoglue.fit("demo-intents", "tfidf").predict(" ", threshold=0.1)
    assert one["abstained"] is True


def test_a_blank_text_gets_no_intent_beside_slots(tiny_encoder, tmp_path):
    rows = [
        {"text": f"{verb} a bike at dock {n}", "label": verb, "spans": [{"slot": "dock", "start": 20, "end": 21}]}
        for n in range(10)
        for verb in ("rent", "park")
    ]
    (tmp_path / "rides.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = dialoglue.fit(str(tmp_path / "rides.jsonl"), options=BRIEF | {"encoder": tiny_encoder()})
    for one in model.predict(BLANKS):
        assert (one["label"], one["spans"]) == (None, [])
        assert no_belief(one)


def test_a_blank_text_gets_no_parse(parse_card, tiny_encoder):
    model = dialoglue.fit(str(parse_card), options=BRIEF | {"encoder": tiny_encoder()})
    assert [one["parse"] for one in model.predict(BLANKS)] == [None] * len(BLANKS)
