import json
from collections import Counter
from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from dialoglue.splits.folds import all_rows, folds_of
from helpers.toy_tasks import write_lines

WORDS = ("red", "green", "blue", "black", "white", "pink", "grey", "brown", "gold", "teal")
ROWS = [{"text": f"{verb} the {word} bike", "label": verb} for verb in ("rent", "return", "repair") for word in WORDS]
QUICK = {"epochs": 1, "min_steps": 0}


class Memoriser:
    """It is right only about texts that it was given."""

    fits = 0
    fail_at = None

    def fit(self, train, validation, **others):
        Memoriser.fits += 1
        if Memoriser.fits == Memoriser.fail_at:
            raise KeyboardInterrupt
        self.known = {row.text.lower(): row.target for row in (*train, *validation)}

    def predict(self, examples):
        return [{"label": self.known.get(row.text.lower(), "rent")} for row in examples]


@pytest.fixture
def tickets(cli):
    Memoriser.fits, Memoriser.fail_at = 0, None
    return write_lines(Path("tickets.jsonl"), ROWS + [row | {"text": row["text"].upper()} for row in ROWS[::2]])


def predictions_of(run):
    return [json.loads(line) for line in Path(run["dir"], "predictions.jsonl").read_text().splitlines()]


def test_every_row_is_predicted_once_by_a_model_that_saw_neither_it_nor_its_repeats(tickets):
    (run,) = dialoglue.run(tickets, Memoriser, folds=5)["runs"]
    assert (run["rows"], run["split"], len(run["folds"]), Memoriser.fits) == (45, "all", 5, 5)
    assert {record["label"] for record in predictions_of(run)} == {"rent"}
    assert "folds:5" in run["signature"]
    assert dialoglue.score(tickets, run["dir"], split="all")["metrics"] == run["metrics"]


@pytest.mark.parametrize("seed", range(3))
def test_folds_are_stratified_and_do_not_depend_on_the_files_order(cli, seed):
    def texts(rows):
        folds = folds_of(dialoglue.load_task(write_lines(Path("rows.jsonl"), rows)), 5, seed)
        assert all(set(Counter(row.target for row in fold.scored).values()) == {2} for fold in folds)
        assert all(fold.validation and len(fold.train) + len(fold.validation) == 24 for fold in folds)
        return [{row.text for row in fold.scored} for fold in folds]

    assert texts(ROWS) == texts(ROWS[::-1])


def test_dialogues_stay_whole():
    task = dialoglue.load_task("demo-state")
    for fold in folds_of(task, 3, 0):
        names = [set(map(task.kind.unit, rows)) for rows in fold]
        assert sum(map(len, names)) == len(set(map(task.kind.unit, all_rows(task))))


@pytest.mark.parametrize("kind", ["slots", "state", "parse", "regression", "choice", "classification"])
def test_every_kind_has_one_score_and_one_list_of_errors(cli, make_card, parse_card, kind):
    targets = {"regression": "score", "choice": "answer", "classification": "label"}
    rows = [{"text": word, "choices": ["a", "b"], targets.get(kind): n % 2, "id": n} for n, word in enumerate(WORDS)]
    task = make_card(kind, rows) if kind in targets else {"parse": parse_card}.get(kind, f"demo-{kind}")
    (run,) = dialoglue.run(task, "majority", folds=3)["runs"]
    exported = dialoglue.export(task, "all")
    assert [record["id"] for record in predictions_of(run)] == [record["id"] for record in exported]
    assert len({record["id"] for record in exported}) == run["rows"]
    assert json.loads(Path(run["dir"], "analysis.json").read_text())["error_count"] > 0


def test_it_resumes_after_the_last_finished_fold(tickets, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    Memoriser.fail_at = 3
    with pytest.raises(KeyboardInterrupt):
        dialoglue.run(tickets, "test_cross_validation:Memoriser", folds=4)
    (run,) = dialoglue.run(tickets, "test_cross_validation:Memoriser", folds=4)["runs"]
    assert (Memoriser.fits, run["rows"]) == (5, 45)


def test_only_a_refit_stores_a_model_and_a_sweeps_winner_is_signed(cli, tickets):
    command = "run", tickets, "--model", "tfidf", "--folds", 3, "--json"
    assert "--refit" in cli("predict", cli(*command).json["runs"][0]["dir"], "rent").err
    outcome = cli(*command, "--refit", "--sweep", "inverse_penalty=0.001,30")
    (run,) = outcome.json["runs"]
    assert (run["refit"]["rows"], "swept:2" in run["signature"], "flatters" in outcome.err) == (45, True, False)
    assert dialoglue.load(run["dir"]).recipe.options.to_json().items() >= outcome.json["sweep"][0]["options"].items()
    assert cli("predict", run["dir"], "repair it").records[0]["label"] == "repair"


def test_seeds_are_averaged_and_shots_are_drawn_from_the_other_folds(cli, tickets):
    cli("run", tickets, "--model", "tfidf", "--folds", 3, "--seeds", 2, "--shots", 2)
    (row,) = cli("report", "runs", "--html", "page.html", "--json").json["rows"]
    assert (row["seeds"], row["notes"]) == ([0, 1], ["folds:3"])
    assert json.loads(Path(row["dirs"][0], "result.json").read_text())["data"]["train"]["rows"] == 6


def test_folds_go_with_a_source_and_with_other_tasks(tickets, tiny_encoder):
    given = {"encoder": tiny_encoder(), "options": QUICK, "folds": 2}
    (run,) = dialoglue.run(tickets, setting=Setting(source="demo-intents"), **given)["runs"]
    assert (run["rows"], len(Path(run["dir"], "target-only.jsonl").read_text().splitlines())) == (45, 45)
    assert [len(run["folds"]) for run in dialoglue.run([tickets, "demo-slots"], multitask=True, **given)["runs"]] == [
        2,
        2,
    ]


def test_a_small_test_split_is_called_that(cli, tickets):
    assert "--folds 5" in cli("run", tickets, "--model", "tfidf").err
    assert "too small" not in cli("run", tickets, "--model", "tfidf", "--folds", 2).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--folds", 31], "30 distinct rows"),
        (["--folds", 1], "2 or more"),
        (["--folds", 2, "--limit", 3], "--limit"),
        (["--folds", 2, "--split", "validation"], "--split"),
    ],
)
def test_bad_folds_are_refused_before_any_training(cli, tickets, arguments, cause):
    outcome = cli("run", tickets, "--model", "tfidf", *arguments)
    assert (outcome.code, cause in outcome.err, Path("runs").exists()) == (2, True, False), outcome.err
