import gzip
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

import dialoglue
from dialoglue import Example, InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.models.confidence import apply_threshold, most_accurate_threshold
from helpers.toy_tasks import write_lines


@pytest.fixture
def gold():
    return dialoglue.export("demo-intents")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1))
def test_metrics_agree_with_scikit_learn(pairs):
    truth, answers = zip(*pairs, strict=True)
    rows = [Example("", "", target=label) for label in truth]
    metrics = KINDS["intent"].compare(rows, [{"label": label} for label in answers], Schema("intent")).metrics
    assert metrics["accuracy"] == pytest.approx(100 * accuracy_score(truth, answers))
    assert metrics["macro_f1"] == pytest.approx(
        100 * f1_score(truth, answers, labels=sorted(set(truth)), average="macro")
    )


def test_the_interval_is_the_binomial_one(make_card):
    card = make_card("intent", [{"text": "x", "label": "a"}] * 2500)
    predictions = [{"id": f"test-{number}", "label": "a" if number % 5 else "b"} for number in range(2500)]
    margin = 100 * 1.96 * (0.8 * 0.2 / 2500) ** 0.5
    assert dialoglue.score(card, predictions)["interval"] == pytest.approx([80 - margin, 80 + margin], abs=0.1)


def test_order_is_free_and_files_may_be_gzipped(gold, tmp_path):
    plain = write_lines(tmp_path / "p.jsonl", gold[::-1])
    (tmp_path / "p.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert dialoglue.score("demo-intents", tmp_path / "p.jsonl.gz")["metrics"] == {
        "accuracy": 100,
        "macro_f1": 100,
        "mcc": 100,
    }


def test_missing_repeated_and_unknown_ids_are_shown(gold):
    with pytest.raises(InputError) as caught:
        dialoglue.score("demo-intents", [*gold[7:], gold[9], {"id": "stray", "label": "x"}])
    for part in (
        "7 missing ids (test-0, test-1, test-2, test-3, test-4 and 2 more)",
        "1 repeated id (test-9)",
        "(stray)",
    ):
        assert part in str(caught.value)


def test_a_foreign_label_is_wrong_and_counted(gold):
    for row, label in zip(gold, ["Find_Bike", None, ["find_dock"], 3], strict=False):
        row["label"] = label
    result = dialoglue.score("demo-intents", gold)
    assert result["metrics"]["accuracy"] == 90
    assert "4 predictions with a label that the task does not have" in result["warnings"][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'\n{"label": "a"}\n{"id": "test-1", "label": "b"}', "line 2: the field 'id' is missing"),
        (b'\n{"label": "a"}\n{"label": "b"}', "2 predictions without ids, for 40 rows"),
        (b'{"id": "test-0",', "line 1: this is not valid JSON"),
        (b"[1, 2]\n[3]", "line 1: this is not a JSON object"),
        ('{"id": "é"}'.encode("latin-1"), "Save the file as UTF-8"),
        (b"", "40 missing ids"),
    ],
)
def test_a_bad_file_exits_2_with_its_place(cli, tmp_path, content, message):
    (tmp_path / "p.jsonl").write_bytes(content)
    outcome = cli("score", "demo-intents", "p.jsonl")
    assert (outcome.code, outcome.out) == (2, "")
    assert "p.jsonl" in outcome.err and message in outcome.err


def test_light_verbs_never_import_torch(gold, tmp_path):
    predictions = write_lines(tmp_path / "p.jsonl", gold)
    for arguments in (["--help"], ["list"], ["list", "fast"], ["score", "demo-intents", str(predictions)]):
        command = [sys.executable, "-X", "importtime", "-m", "dialoglue", *arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "dialoglue.cli" in imported
        assert not imported & {"torch", "transformers", "sklearn", "datasets"}


def test_out_of_scope_metrics(make_card):
    card = make_card("intent", [{"text": label, "label": label} for label in "aaaaoo"], extra='out_of_scope = "o"')
    predictions = [{"id": f"test-{number}", "label": label} for number, label in enumerate("aaaoao")]
    metrics = dialoglue.score(card, predictions)["metrics"]
    assert (metrics["in_scope_accuracy"], metrics["out_of_scope_recall"]) == (75, 50)


@given(
    st.lists(
        st.tuples(st.sampled_from("abo"), st.sampled_from([0.1, 0.3, 0.5, 0.9]), st.sampled_from("abo")), min_size=1
    )
)
def test_no_threshold_beats_the_fitted_one(rows):
    answers, truth = [{"label": label, "confidence": confidence} for label, confidence, _ in rows], [r[2] for r in rows]

    def right(threshold):
        return sum(
            apply_threshold(a, threshold, "o")["label"] == label for a, label in zip(answers, truth, strict=True)
        )

    assert right(most_accurate_threshold(answers, truth, "o")) == max(map(right, [0, 0.2, 0.4, 0.6, 1]))


def test_predictions_for_other_texts_are_refused(gold):
    gold[3]["text"] = "from another task"
    with pytest.raises(
        dialoglue.InputError, match="1 prediction whose text differs from that of the task's row: test-3"
    ):
        dialoglue.score("demo-intents", gold)
