"""Settings in which the seed picks the training and the test rows."""

import json

import pytest

import dialoglue
from dialoglue import InputError, Setting
from helpers.toy_tasks import write_card

WORDS = {"repair": "wheel", "billing": "refund"}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    for fold in range(20):
        sets = [[], ["repair"], ["billing"], ["repair", "billing"], ["repair", "repair"], *[["billing"]] * (fold % 3)]
        rows = [
            {"text": " ".join([f"{fold}x{place}", *map(WORDS.get, labels)])} | ({"intents": labels} if labels else {})
            for place, labels in enumerate(sets)
        ]
        (folder / f"fold{fold}.json").write_text(json.dumps(rows))
    files = sorted(path.name for path in folder.iterdir())
    lines = 'kind = "multilabel"', 'reader = "nlupp"', 'rule.name = "twenty-folds"', f"splits.train.files = {files}"
    (folder / "folded.toml").write_text("\n".join(lines))
    return dialoglue.load_task(folder / "folded.toml")


def ids(task, split, setting, seed):
    return [row["id"] for row in dialoglue.export(task, split, setting=setting, seed=seed)]


def folds(*arguments):
    return list(dict.fromkeys(int(name[4:].partition("-")[0]) for name in ids(*arguments)))


@pytest.mark.parametrize(
    ("setting", "split", "own"),
    [("20-fold", "train", [7]), ("10-fold", "train", [14, 15]), ("large", "test", [14, 15])],
)
def test_the_seed_picks_the_folds(task, setting, split, own):
    assert folds(task, split, setting, 7) == own
    assert folds(task, "test" if split == "train" else "train", setting, 7) == [f for f in range(20) if f not in own]
    assert ids(task, "unlabelled", setting, 7) == []


def test_full_is_one_division_for_every_seed(task):
    assert [folds(task, split, "full", 42) for split in ("test", "validation")] == [[0, 1], [2, 3]]


def test_a_seed_past_the_last_fold_is_refused_before_any_run(task, tmp_path):
    with pytest.raises(InputError, match="from 0 to 9, and there is no fold 10"):
        dialoglue.run(task, "majority", setting="large", seeds=11, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_validation_rows_come_out_of_the_training_folds(task, tmp_path, caplog):
    train, inner, held_out = (
        set(ids(task, name, "10-fold", 1)) for name in ("train", "inner-train", "inner-validation")
    )
    assert held_out and inner == train - held_out and held_out < train
    assert ids(task, "validation", "10-fold", 1) == []
    assert "no validation rows" in caplog.text
    seen = []

    class Spy:
        def fit(self, train, validation, **_):
            seen.append({row.id for row in (*train, *validation)})

        def predict(self, examples):
            seen.append({row.id for row in examples})
            return [{"labels": []} for _ in examples]

    dialoglue.run(task, Spy, setting="10-fold", seed=1, split="validation", out=tmp_path)
    assert seen == [inner, held_out]


def test_each_fold_sweeps_alone(task, tmp_path):
    sweep = {"label_threshold": [0.999, 0.5]}
    outcome = dialoglue.run(task, "tfidf", setting="large", seeds=2, sweep=sweep, out=tmp_path)
    assert [(row["fold"], len(row["dirs"])) for row in outcome["sweep"]] == [(0, 1), (0, 1), (1, 1), (1, 1)]
    assert [(row["seeds"], row["mean"]) for row in outcome["summary"]] == [([0, 1], 100)]


def test_a_source_leaves_the_folds_as_they_are(task, tmp_path):
    source = write_card(tmp_path, "multilabel", [{"text": "a wheel", "labels": ["repair"]}])
    for split in ("train", "test", "inner-validation"):
        assert ids(task, split, Setting("20-fold", source=source), 3) == ids(task, split, "20-fold", 3)


def test_cross_validation_scores_every_row_and_takes_no_published_setting(task, tmp_path):
    (run,) = dialoglue.run(task, "majority", folds=3, out=tmp_path)["runs"]
    assert (run["rows"], len(run["folds"])) == (len(dialoglue.export(task, "all")), 3)
    with pytest.raises(InputError, match="takes no `setting=`"):
        dialoglue.run(task, "majority", folds=3, setting="large", out=tmp_path)


def test_pretraining_reads_the_training_folds_alone(task, tmp_path, tiny_encoder):
    keywords = {"setting": "large", "encoder": tiny_encoder(), "options": {"max_steps": 1, "mlm_head_steps": 1}}
    made = dialoglue.pretrain(task, seed=3, out=tmp_path / "three", **keywords)
    assert [entry["rows"] for entry in made["seen"]] == [len(ids(task, "train", "large", 3))]
    assert "perplexity is not measured" in str(made["warnings"])
    with pytest.raises(InputError, match="there is no fold 10"):
        dialoglue.pretrain(task, seed=10, out=tmp_path / "ten", **keywords)


@pytest.fixture(scope="module")
def runs(task, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    dialoglue.run(task, "majority", setting=["10-fold", "large"], seeds=3, out=out)
    dialoglue.run(task, "tfidf", setting="large", seeds=3, out=out)
    return out / "folded"


def test_a_report_averages_the_folds_of_each_setting(runs):
    rows = {(row["model"], row["setting"]["name"]): row for row in dialoglue.leaderboard(runs)["rows"]}
    assert sorted(rows) == [("majority", "10-fold"), ("majority", "large"), ("tfidf", "large")]
    assert all(row["seeds"] == [0, 1, 2] and "fold:0+1+2" in row["notes"] for row in rows.values())
    assert rows["majority", "large"]["data"] == rows["tfidf", "large"]["data"] != rows["majority", "10-fold"]["data"]


def test_predictions_are_scored_only_on_their_own_fold(task, runs):
    folder = runs / "tfidf-large" / "seed-1"
    assert "|setting:large|fold:1|" in dialoglue.score(task, folder, setting="large", seed=1)["signature"]
    for given in (folder, folder / "predictions.jsonl"):
        with pytest.raises(InputError):
            dialoglue.score(task, given, setting="large", seed=2)


def test_compare_pairs_the_folds(task, runs):
    one, other = runs / "tfidf-large", runs / "majority-large"
    each = [dialoglue.compare(task, one / f"seed-{s}", other / f"seed-{s}", setting="large", seed=s) for s in range(3)]
    whole = dialoglue.compare(task, one, other, setting="large")
    assert whole["folds"] == [0, 1, 2]
    assert whole["b"]["scores"] == [part["b"]["mean"] for part in each]
    assert whole["difference"] == pytest.approx(sum(part["difference"] for part in each) / 3)
    assert whole["interval"][0] < whole["difference"] < whole["interval"][1]
    assert dialoglue.compare(task, one, one, setting="large")["p_value"] == 1
    with pytest.raises(InputError, match="10-fold"):
        dialoglue.compare(task, one, runs / "majority-10-fold", setting="large")


@pytest.mark.parametrize(("name", "expected"), [("banking", (2071, 88, 48, 13)), ("hotels", (1009, 274, 40, 14))])
def test_nlupp_is_as_published(mirror, name, expected):
    task = dialoglue.load_task(f"nlupp-{name}")
    rows, schema = dialoglue.export(task, "all"), task.schema
    assert (len(rows), sum(not row["labels"] for row in rows), len(schema.labels), len(schema.slots)) == expected
    assert set(schema.descriptions) == set(schema.labels)
