import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from seqeval.scheme import IOB2, Entities

import dialoglue
from dialoglue import Example, InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.types.spans import Frame, Span, spans_to_tags, tags_to_spans, word_offsets
from helpers.toy_tasks import slot_row

WORDS = st.sampled_from(["to", "café", "cafe\u0301", "東京", "👩‍👩‍👧", "7pm", "it's"])
TAGS = st.sampled_from(["O", "B-a", "I-a", "B-b", "I-b"])
ROWS = [slot_row("from Oslo to Rome", ("from", "Oslo"), ("to", "Rome")), slot_row("to Bern", ("to", "Bern"))]


def strict_spans(tags, offsets):
    """As seqeval's strict mode reads them: an I- that continues nothing is no span."""
    return [Span(e.tag, offsets[e.start][0], offsets[e.end - 1][1]) for e in Entities([list(tags)], IOB2).entities[0]]


def scored(card, *spans):
    return dialoglue.score(card, [{"id": f"test-{row}", "spans": given} for row, given in enumerate(spans)])


@given(st.lists(st.lists(st.tuples(WORDS, TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=5))
def test_micro_f1_agrees_with_seqeval(sentences):
    gold, predictions, true_tags, given_tags = [], [], [], []
    for sentence in sentences:
        words, truth, answer = map(list, zip(*sentence, strict=True))
        text = " ".join(words)
        gold.append(Example("", text, target=Frame(tuple(strict_spans(truth, word_offsets(text))))))
        predictions.append({"spans": [span._asdict() for span in strict_spans(answer, word_offsets(text))]})
        true_tags.append(truth)
        given_tags.append(answer)
    expected = f1_score(true_tags, given_tags, mode="strict", scheme=IOB2, zero_division=0)
    assert KINDS["slots"].compare(gold, predictions, Schema("slots")).metrics["micro_f1"] == pytest.approx(
        100 * expected
    )


@given(st.lists(st.tuples(WORDS, st.sampled_from([" ", "  ", "\u3000", "\t"]), TAGS), max_size=10))
def test_spans_and_tags_convert_both_ways(parts):
    text, tags = "".join(word + gap for word, gap, _ in parts), [tag for _, _, tag in parts]
    offsets = word_offsets(text)
    spans = tags_to_spans(tags, offsets)
    again = spans_to_tags(spans, offsets)
    assert [tag[2:] for tag in again] == [tag[2:] for tag in tags]
    assert tags_to_spans(again, offsets) == strict_spans(again, offsets) == spans
    assert [word for span in spans for word in text[span.start : span.end].split()] == [
        w for w, _, t in parts if t != "O"
    ]


def test_f1_is_the_mean_over_gold_slots_and_both_charge_for_invented_ones(make_card):
    invented = {"slot": "mood", "start": 0, "end": 2}
    result = scored(make_card("slots", ROWS), ROWS[0]["spans"], [{"slot": "to", "start": 3, "end": 6}, invented])
    assert result["metrics"] == pytest.approx({"f1": (100 + 50) / 2 * 6 / 7, "micro_f1": 100 * 2 * 2 / (4 + 3)})
    assert result["tables"]["slots"][1] == {
        "slot": "to",
        "precision": 50,
        "recall": 50,
        "f1": 50,
        "gold": 2,
        "predicted": 2,
    }
    assert "1 predicted span of a slot that the task does not have" in result["warnings"][0]
    low, high = result["interval"]
    assert low < 10 < result["metrics"]["f1"] < 90 < high


@pytest.mark.parametrize("spans", [None, "Bern", [7], [{"slot": "to"}], [{"slot": "to", "start": 3, "end": 99}]])
def test_a_malformed_prediction_is_wrong_not_fatal(make_card, spans):
    result = scored(make_card("slots", ROWS), ROWS[0]["spans"], spans)
    assert result["metrics"]["micro_f1"] == pytest.approx(100 * 2 / 3)
    assert "1 predicted span malformed or not in the text, counted as wrong: test-1" in result["warnings"][0]


def test_a_repeated_span_earns_nothing_more(make_card):
    card = make_card("slots", ROWS)
    assert scored(card, ROWS[0]["spans"] * 3, [])["metrics"] == scored(card, ROWS[0]["spans"], [])["metrics"]


def test_a_frame_needs_the_intent_and_every_span(make_card):
    card = make_card("slots", [row | {"label": "travel"} for row in ROWS * 2])
    predictions = dialoglue.export(card)
    predictions[0]["label"], predictions[1]["spans"] = "eat", []
    metrics = dialoglue.score(card, predictions)["metrics"]
    assert (metrics["accuracy"], metrics["frame_accuracy"]) == (75, 50)


@pytest.mark.parametrize(("start", "end"), [(3, 8), (-1, 2), (4, 4)])
def test_a_span_outside_its_text_names_the_row(make_card, start, end):
    card = make_card("slots", [ROWS[0], {"text": "to Bern", "spans": [{"slot": "to", "start": start, "end": end}]}])
    with pytest.raises(InputError, match=r"toy-test\.jsonl, line 2: the span to .* outside its text of 7"):
        dialoglue.export(card)
