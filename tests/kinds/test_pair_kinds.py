"""Classification, regression and multiple choice: their metrics against scikit-learn and SciPy, and their heads."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

import dialoglue
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from helpers.tiny_encoders import THOROUGH
from helpers.toy_tasks import write_lines

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = ["bike", "ride", "station", "pay", "lock", "helmet"]


def compare(kind, gold, answers, **schema):
    kind = KINDS[kind]
    rows = [kind.read(row) for row in kind.numbered({"text": "t", **row} for row in gold)]
    records = [None if answer is None else {kind.target_field: answer} for answer in answers]
    return kind.compare(rows, records, dialoglue.Schema(kind.name, **schema))


@given(st.sampled_from(["01", "012"]).flatmap(lambda s: st.lists(st.tuples(*[st.sampled_from(s)] * 2), min_size=1)))
def test_label_metrics_equal_scikit_learns(pairs):
    truth, answers = zip(*pairs, strict=True)
    metrics = compare("classification", [{"label": t} for t in truth], answers, labels="012", positive="1").metrics
    expected = {
        "accuracy": accuracy_score(truth, answers),
        "matthews": matthews_corrcoef(truth, answers),
        "macro_f1": f1_score(truth, answers, labels=sorted(set(truth)), average="macro"),
        "f1": f1_score(truth, answers, labels=["1"], average="macro"),
    }
    assert metrics == pytest.approx({name: 100 * value for name, value in expected.items()}, abs=1e-9)


def test_a_data_frames_spellings_are_the_labels():
    assert compare("classification", [{"label": 1}, {"label": 0}], ["1.0", "0.0"]).metrics["accuracy"] == 100
    assert compare("classification", [{"label": True}, {"label": False}], ["True", "FALSE"]).metrics["accuracy"] == 100


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ({"text": "to [Paris](city)", "score": 1}, "slots"),
        ({"text": "go", "spans": [], "score": 1}, "slots"),
        ({"text": "go", "parse": "[IN:GO go ]", "score": 1}, "parse"),
        ({"text": "go", "intent": "go", "choices": ["a"], "answer": "a"}, "intent"),
    ],
)
def test_a_stray_score_or_answer_does_not_change_a_files_kind(tmp_path, row, kind):
    assert dialoglue.load_task(write_lines(tmp_path / "rows.jsonl", [row])).kind.name == kind


def test_fractional_labels_of_pairs_are_questioned(tmp_path):
    with pytest.raises(dialoglue.InputError, match="Call its column score"):
        dialoglue.load_task(write_lines(tmp_path / "rows.jsonl", [{"sentence1": "a", "sentence2": "b", "label": 3.8}]))


def test_abstaining_earns_nothing_over_a_wrong_answer():
    gold, schema = [{"label": label} for label in "1100"], {"labels": "01", "positive": "1"}
    wrong = compare("classification", gold, "1110", **schema).metrics
    assert compare("classification", gold, ["1", "1", None, "0"], **schema).metrics == wrong
    assert compare("classification", gold, ["1", "1", "maybe", "0"], **schema).metrics == wrong


def test_groups_subsets_and_categories():
    rows = zip("aabbcc", "xxxxyy", "110010", strict=True)
    gold = [{"group": g, "subset": s, "label": label, "categories": ["all", s]} for g, s, label in rows]
    found = compare("classification", gold, "111111", labels="01", metrics=("exact_match", "gender_parity"))
    assert found.metrics["exact_match"] == pytest.approx(100 / 3) and found.metrics["gender_parity"] == 100
    found = compare("classification", gold, "110110", labels="01", metrics=("y_accuracy", "gender_parity"))
    assert (found.metrics["x_accuracy"], found.metrics["y_accuracy"]) == (75, 100)
    assert found.metrics["gender_parity"] == pytest.approx(100 / 3)
    by_category = {row["category"]: row["matthews"] for row in found.tables["categories"]}
    assert by_category["x"] == pytest.approx(100 * matthews_corrcoef(list("1100"), list("1101")))
    assert by_category["all"] == pytest.approx(found.metrics["matthews"])
    assert len(found.measures["accuracy"].statistics.members) == 3, "an interval resamples whole groups"


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 9)), min_size=2), st.sampled_from([1, 1e-9, 1e300]))
def test_correlations_equal_scipys_on_any_scale(pairs, scale):
    truth, answers = zip(*pairs, strict=True)
    metrics = compare("regression", [{"score": t} for t in truth], [a * scale for a in answers]).metrics
    varies = len(set(truth)) > 1 and len(set(answers)) > 1
    expected = [100 * measure(truth, answers)[0] if varies else 0 for measure in (pearsonr, spearmanr)]
    assert [metrics["pearson"], metrics["spearman"]] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("faulty", ["high", float("nan"), True, [5]])
def test_a_score_that_is_no_number_counts_as_the_far_end(faulty):
    gold = [{"score": score} for score in (0, 2, 4, 5)]
    found = compare("regression", gold, [0, "2", 4.0, faulty])
    assert found.metrics == compare("regression", gold, [0, 2, 4, 0]).metrics and "not a number" in found.warnings[0]


def test_choices_by_text_or_place_and_the_best_overlap():
    gold = [{"choices": ["Ada", "The Bike Club", "Club"], "answer": 1, "other_answers": ["Club"]}] * 6
    answers = [1, "2", "bike club!", "Bike Shop", "Ada", 7]
    found = compare("choice", gold, answers, metrics=("token_f1", "exact_match"))
    assert found.metrics == pytest.approx({"token_f1": 350 / 6, "exact_match": 50, "accuracy": 200 / 6})
    assert "3 answers" in found.warnings[0]


@pytest.mark.parametrize("packs", [True, False])
def test_a_pair_is_read_as_transformers_reads_it(tiny_encoder, packs):
    backbone = Backbone.open(tiny_encoder(), 16).eval()
    backbone._packs, firsts, seconds = packs, ["my bike", "ride " * 30, "pay"], ["the station", "a lock", "bike " * 30]
    backbone.tokenizer.reads_whole = False
    joined = backbone.tokenizer.joined(firsts, seconds)
    states = backbone([one.ids for one in joined], seconds=[one.second for one in joined])
    encode = backbone._pretrained_tokenizer
    for pair, own in zip(zip(firsts, seconds, strict=True), states.split(list(map(len, joined))), strict=True):
        inputs = encode(*pair, truncation=True, max_length=16, return_token_type_ids=True, return_tensors="pt")
        assert inputs["token_type_ids"].any()
        torch.testing.assert_close(own, backbone.encoder(**inputs).last_hidden_state[0], atol=1e-5, rtol=0)


def _rows(kind):
    pairs = [(a, b) for a in WORDS for b in WORDS]
    if kind == "choice":
        return [{"text": a, "choices": sorted([b, "helmet"]), "answer": "helmet"} for a, b in pairs if b != "helmet"]
    answer = {"classification": lambda b: {"label": int(b < "m")}, "regression": lambda b: {"score": 100 * len(b)}}
    return [{"text": a, "text_pair": b, **answer[kind](b)} for a, b in pairs]


@pytest.mark.parametrize("kind", ["classification", "regression", "choice"])
@pytest.mark.parametrize("head", ["contrast", "linear"])
def test_a_head_learns_from_the_second_text(make_card, tiny_encoder, kind, head):
    card = make_card(kind, _rows(kind))
    model = dialoglue.fit(card, encoder=tiny_encoder(), options=THOROUGH | {"head": head, "epochs": 20})
    scores = dialoglue.score(card, model.predict(dialoglue.export(card, labels=False)))
    assert scores["metrics"][scores["main_metric"]] > 95
    with pytest.raises(dialoglue.InputError, match=r"text_pair|choices"):
        model.predict("a lone text")


@pytest.mark.parametrize("kind", ["classification", "regression", "choice"])
def test_a_users_file_of_each_kind_is_recognised(tmp_path, kind):
    assert dialoglue.load_task(write_lines(tmp_path / "rows.jsonl", _rows(kind))).kind.name == kind


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("Premise;Hypothesis;Label", "classification"),
        ("sentence1;sentence2;Score", "regression"),
        ("text;score;label", "intent"),
        ("utterance;hypothesis;intent", "intent"),
    ],
)
def test_a_tables_columns_tell_its_kind(tmp_path, header, kind):
    (tmp_path / "rows.csv").write_text(header + "".join(f"\n{word};1;{len(word) % 2}" for word in WORDS))
    assert dialoglue.load_task(tmp_path / "rows.csv").kind.name == kind


@pytest.mark.parametrize(
    ("kind", "extra", "cause"),
    [
        ("classification", 'metrics = ["f1"]', "positive"),
        ("classification", 'metrics = ["bleu"]', "Unknown metric"),
        ("regression", 'metrics = ["spearman"]', "no confidence interval"),
        ("classification", 'labels = ["0", "2"]', "Unknown label '1'"),
    ],
)
def test_a_card_that_would_score_wrongly_is_refused(make_card, kind, extra, cause):
    with pytest.raises(dialoglue.InputError, match=cause):
        dialoglue.export(make_card(kind, _rows(kind), extra=extra))


def test_marks_teach_overlap_on_words_that_training_never_paired(tiny_encoder, tmp_path):
    for split, letters in (("train", "abcdefgh"), ("validation", "ij"), ("test", "pqrs")):
        pairs = [(one, other) for one in letters for other in (*letters, *[one] * (len(letters) - 2))]
        rows = [{"text": one, "text_pair": other, "label": str(one == other)} for one, other in pairs]
        write_lines(tmp_path / f"{split}.jsonl", rows)
    options = THOROUGH | {"mark_shared": True, "head": "linear", "epochs": 10}
    dialoglue.fit(tmp_path, encoder=tiny_encoder(), options=options).save(tmp_path / "model")
    answers = dialoglue.load(tmp_path / "model").predict(dialoglue.export(tmp_path, labels=False))
    assert dialoglue.score(tmp_path, answers)["metrics"]["accuracy"] == 100
