import pytest

from helpers.toy_tasks import slot_row

RUN = "runs/demo-intents/tfidf-full/seed-0"


def test_run_prints_the_score_and_keeps_progress_off_stdout(cli):
    outcome = cli("run", "demo-intents", "--model", "tfidf")
    assert "demo-intents test accuracy" in outcome.out and "95% interval" in outcome.out and RUN in outcome.out
    assert "training on 80 rows" in outcome.err and "training on" not in outcome.out
    keys = {
        "task",
        "split",
        "rows",
        "main_metric",
        "metrics",
        "interval",
        "signature",
        "model",
        "setting",
        "seed",
        "seconds",
        "dir",
    }
    assert keys <= set(cli("run", "demo-intents", "--model", "tfidf", "--json").json["runs"][0])


def test_export_predict_and_score_fit_together(cli):
    expected = cli("run", "demo-intents", "--model", "tfidf", "--json").json["runs"][0]["metrics"]
    assert set(cli("export", "demo-intents", "--no-labels").records[0]) == {"id", "text"}
    cli("export", "demo-intents", "--no-labels", "-o", "inputs.jsonl")
    cli("predict", RUN, "--input", "inputs.jsonl", "-o", "answers.jsonl")
    assert cli("score", "demo-intents", "answers.jsonl", "--json").json["metrics"] == expected


def test_predict_ranks_labels_for_texts_and_text_files(cli, tmp_path):
    cli("run", "demo-intents", "--model", "tfidf")
    answers = cli("predict", RUN, "the chain is broken", "cancel my plan", "--top", 8).records
    scores = [entry["score"] for entry in answers[0]["ranking"]]
    assert [answer["label"] for answer in answers] == ["report_damage", "cancel_membership"]
    assert scores == sorted(scores, reverse=True) and sum(scores) == pytest.approx(1, abs=1e-4)
    (tmp_path / "in.txt").write_bytes(b"\xef\xbb\xbfthe chain is broken\r\n\r\ncancel my plan")
    assert cli("predict", RUN, "--input", "in.txt", "--top", 8).records == answers
    (tmp_path / "in.csv").write_text("Agent,Message\nkim,flat tyre\n")
    assert cli("predict", RUN, "--input", "in.csv").records == cli("predict", RUN, "flat tyre").records


def test_list_gives_all_that_a_prompt_needs(cli):
    registry = cli("list", "--json").json
    assert {recipe["name"] for recipe in registry["recipes"]} == {
        "majority",
        "multilingual",
        "tfidf",
        "probe",
        "bert",
        "bert-example",
        "bert-multi",
        "bert-pre",
        "bert-pre-multi",
        "cascade",
        "fast",
        "prompted",
        "fast-self",
        "strong",
    }
    assert all(task["name"] in cli("list").out for task in registry["tasks"])
    assert len(cli("list", "demo-intents", "--json").json["labels"]) == 8
    assert {"name": "bike_count", "description": "how many bikes to reserve"} in cli(
        "list", "demo-slots", "--json"
    ).json["slots"]
    assert "learning_rate" in cli("list", "fast").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run bankng", "Did you mean 'banking'?"),
        ("list strnog", "Did you mean 'strong'?"),
        ("run demo --model fsat", "Did you mean 'fast'?"),
        ("run demo --set learning_rte=1", "Did you mean 'learning_rate'?"),
        ("run demo --set epochs=many", "epochs: Input should be a valid integer"),
        ("run demo --set epochs", "KEY=VALUE"),
        ("run demo-intents --set value_swap=0.1", "Unknown key 'value_swap'"),
        ("run demo --setting few", "no published 'few' split"),
        ("run demo-intents demo-slots --model tfidf", "predicts intents, and demo-slots has none"),
        ("run demo --model majority --encoder x", "uses no encoder"),
        ("run demo --encoder .", "has no config.json"),
        ("run demo --seeds 0", "1 or more"),
        ("run demo --split train", "Choose from: test, validation"),
        ("export demo", "is a suite"),
        ("export demo-slots --split dev", "Unknown split"),
        ("export absent.toml", "Cannot read absent.toml"),
        ("predict nowhere hello", "holds no saved model"),
        ("score demo-intents absent.jsonl", "Cannot read absent.jsonl"),
    ],
)
def test_bad_input_exits_2_before_any_work(cli, tmp_path, command, message):
    outcome = cli(*command.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not list(tmp_path.rglob("result.json"))


def test_users_text_stays_text_in_the_terminal(cli, make_card):
    card = make_card("slots", [slot_row("a b", ("[bold]x\x1b[2J:smile:", "b"))])
    cli("export", card, "-o", "p.jsonl")
    for outcome in (cli("score", card, "p.jsonl"), cli("list", card)):
        assert "[bold]x\\x1b[2J:smile:" in outcome.out


def test_output_follows_links_and_gzips_by_name(cli, tmp_path):
    (tmp_path / "link.jsonl.gz").symlink_to("target.jsonl.gz")
    cli("export", "demo-intents", "-o", "link.jsonl.gz")
    assert cli("score", "demo-intents", "target.jsonl.gz", "--json").json["metrics"]["accuracy"] == 100
