"""A gate passes only what it was meant to."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue.scoring.gates import Gate
from helpers.toy_tasks import slot_row, write_lines


@pytest.mark.parametrize("least", ["0.9", "0.9%", "1.0", "-0.5", "nan", "inf", ""])
@pytest.mark.parametrize("verb", ["run", "score", "evaluate"])
def test_a_share_of_one_or_no_number_is_refused_before_any_work(cli, verb, least):
    arguments = {"run": ["demo-intents"], "score": ["demo-intents", "p.jsonl"], "evaluate": ["model", "demo-intents"]}
    outcome = cli(verb, *arguments[verb], "--fail-under", f"accuracy={least}")
    assert (outcome.code, f"accuracy={least.removesuffix('%').removesuffix('.0')}" in outcome.err) == (2, True)
    assert not Path("runs").exists()


def test_the_refusal_gives_the_gate_that_was_meant():
    with pytest.raises(dialoglue.InputError, match=r"write f1=85\."):
        Gate("f1", 0.85)


def test_a_score_that_is_no_number_fails():
    assert Gate("f1", 50).failure("toy", {"f1": float("nan")}) == "toy: f1 is nan, under 50."


def test_a_model_that_leaves_out_a_part_fails_its_gate_though_another_task_passes(cli, make_card):
    def rows(count, start=0):
        return [slot_row(f"go to dock {n}", ("place", f"dock {n}"), label="go") for n in range(start, start + count)]

    Path("silent.py").write_text(
        "class Model:\n"
        "    def predict(self, examples):\n"
        "        return [{'id': row.id, 'spans': []} if 'requested' in row.context else {'id': row.id, 'label': 'go'}\n"
        "                for row in examples]\n"
    )
    joint = make_card("slots", rows(3), rows(2, 3), rows(2, 5), name="joint")
    intents = [{"text": f"{label} {n}", "label": label} for n in range(3) for label in ("go", "pay")]
    plain = make_card("intent", intents[:2], intents[2:4], intents[4:], name="plain")
    command = "--model", "silent:Model", "--fail-under", "accuracy=50"
    assert cli("run", plain, "demo-slots", *command).code == 0
    outcome = cli("run", plain, joint, *command)
    assert (outcome.code, "has no accuracy" in outcome.err) == (1, True)


def compared(cli, card, a, b, *flags):
    files = [write_lines(Path(f"{name}.jsonl"), records) for name, records in (("a", a), ("b", b))]
    return cli("compare", card, *files, "--fail-if-worse", *flags)


def test_compare_fails_if_more_rows_broke_than_were_mended_whatever_the_metric_says(cli, make_card):
    card = make_card("regression", [{"text": f"pair {n}", "score": n} for n in range(6)])
    right = [{"id": row["id"], "score": row["score"]} for row in dialoglue.export(card)]
    shifted = [row | {"score": row["score"] + 100} for row in right]
    outcome = compared(cli, card, right, shifted)
    assert (outcome.code, "B equals A in pearson" in outcome.out, "breaks more rows" in outcome.err) == (1, True, True)
    assert "in pearson, the only metric checked" in compared(cli, card, right, shifted, "--metric", "pearson").err
    assert compared(cli, card, shifted, right).code == 0


def test_compare_passes_as_many_rows_mended_as_broken(cli, make_card):
    card = make_card("intent", [{"text": f"text {n}", "label": "xy"[n % 2]} for n in range(4)])
    a, b = ([{"id": f"test-{n}", "label": label} for n, label in enumerate(given)] for given in ("yyxy", "xxxy"))
    assert compared(cli, card, a, b).code == 0


def test_a_part_that_only_the_candidate_predicts_breaks_no_row(cli, make_card):
    card = make_card("slots", [slot_row(f"to dock {n}", ("place", f"dock {n}"), label="xy"[n % 2]) for n in range(4)])
    spans = [{"id": row["id"], "spans": row["spans"]} for row in dialoglue.export(card)]
    outcome = compared(cli, card, spans, [row | {"label": "x"} for row in spans])
    assert (outcome.code, "Neither system is better on any row" in outcome.out) == (0, True)
