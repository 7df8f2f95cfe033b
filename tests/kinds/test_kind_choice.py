"""Every kind can be told from its records, and its parts agree with its fields."""

import pytest

from dialoglue.kinds import KINDS, fitting_kind, kind_of


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kind_is_recognised_by_its_target(kind):
    second_text = ["text_pair"] if kind.name == "classification" else []
    assert fitting_kind(["text", kind.target_field, *second_text]) is kind


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kind_has_a_field_for_each_part_of_a_prediction(kind):
    assert [field.name for field in kind.fields] == [kind.target_field, *kind.optional_parts]


def test_a_stray_score_makes_no_regression_but_a_stored_target_outranks_a_label():
    assert fitting_kind(["text", "label", "score"]) is KINDS["intent"]
    assert fitting_kind(["text"]) is None
    assert kind_of({"text": "to Bern", "label": "travel", "spans": []}) is KINDS["slots"]
