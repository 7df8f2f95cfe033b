from helpers.toy_tasks import dialogue, write_lines


def test_each_problem_is_reported_by_file_and_row(cli, tmp_path):
    clean = "".join(f"pay {n},billing\n" for n in range(5))
    (tmp_path / "train.csv").write_text(
        f"text,label\n{clean}Pay  0,billing\n,billing\npay 1,refund\npay more,Billing\nhello,\npay again,billing \n"
    )
    (tmp_path / "dev.csv").write_text("text,label\npay later,billing\n")
    (tmp_path / "test.csv").write_text("text,label\npay 2,billing\nlost it,theft\n")
    outcome = cli("check", ".", "--json")
    outcome.code, code = 0, outcome.code
    assert code == 1 and outcome.json["rows"] == {"train": 11, "validation": 1, "test": 2}
    assert [(problem["problem"], problem["where"]) for problem in outcome.json["problems"]] == [
        ("invalid", "train.csv, line 11"),
        ("empty_text", "train.csv, line 8"),
        ("conflict", "train.csv, line 9"),
        ("label_spelling", "train.csv, line 10"),
        ("overlap", "test.csv, line 2"),
        ("duplicate", "train.csv, line 7"),
        ("unseen_label", "test.csv, line 3"),
        ("rare_label", "train.csv, line 9"),
        ("label_spaces", "train.csv, line 12"),
    ]
    assert "train.csv, line 9: warning: 'pay 1' is labelled differently at train.csv, line 3" in cli("check", ".").out


def test_bad_spans_are_all_listed_and_warnings_alone_exit_with_zero(cli, tmp_path):
    def row(start, end):
        return {"text": f"at noon {start}", "spans": [{"slot": "time", "start": start, "end": end}]}

    write_lines(tmp_path / "spans.jsonl", [row(3, 70), row(2, 7), row(-1, 2)])
    outcome = cli("check", "spans.jsonl")
    assert outcome.code == 1 and outcome.out.count("outside its text") == 2
    assert "line 2: warning: time ' noon' has white space at an edge" in outcome.out
    write_lines(tmp_path / "spans.jsonl", [row(2, 7)])
    assert cli("check", "spans.jsonl").code == 0


def test_turns_may_repeat_but_dialogues_may_not(cli, make_card):
    train = dialogue("a", {}, {"day": "monday"}) + dialogue("b", {}, {}, {})
    card = make_card("state", train, dialogue("c", {}), dialogue("d", {}, {"day": "monday"}))
    assert [problem["problem"] for problem in cli("check", card, "--json").json["problems"]] == [
        "overlap",
        "rare_label",
    ]


def test_run_sums_it_up_in_one_line(cli, make_card):
    card = make_card("intent", [{"text": "hi", "label": "a"}] * 5)
    assert "toy: 10 overlaps, 4 duplicates in the data." in cli("run", card, "--model", "majority").err
