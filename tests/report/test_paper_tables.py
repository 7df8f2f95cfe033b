import re
from pathlib import Path
from statistics import fmean, stdev

import pytest

import dialoglue
from dialoglue import Setting
from dialoglue.runs.result import RunResult
from helpers.pages import overview_of
from helpers.toy_tasks import slot_row, write_card

ROWS = [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(10)]


@pytest.fixture
def store(tmp_path):
    """Stores a system's run, in which so many of a task's first rows are right."""

    def stored(task, name, right, *, rows=ROWS, train=ROWS, **options):
        card = write_card(tmp_path, "intent", train, test=rows, name=task)
        chosen = {key: options[key] for key in ("split", "setting", "seed", "limit") if key in options}
        gold = dialoglue.export(card, **chosen)
        wrong = [row | {"label": "b" if row["label"] == "a" else "a"} for row in gold[right:]]
        out = tmp_path / "runs" / str(len(list(tmp_path.glob("runs/*"))))
        dialoglue.store_score(card, gold[:right] + wrong, name=name, out=out, **options)
        return next(out.rglob("result.json"))

    return stored


def tables(cli):
    """Each one's rows, with the header first, and its caption."""
    outcome = cli("report", "runs", "--format", "markdown")
    assert outcome.code == 0, outcome.err
    parts = outcome.out.strip().split("\n\n")
    return [
        ([line[2:-2].split(" | ") for line in table.splitlines() if "---" not in line], caption)
        for table, caption in zip(parts[::2], parts[1::2], strict=True)
    ]


def on_the_page(key):
    dialoglue.write_report("runs", "report.html")
    return overview_of(Path("report.html"))[key]


def signed(path, changes=(), **fields):
    result = RunResult.read(path)
    result.model_copy(update={"signature": result.signature.adding(**fields), "changes": list(changes)}).write(path)


def test_models_go_down_and_tasks_across_with_the_best_in_bold(cli, store):
    for seed, right in enumerate((5, 6, 9)):
        store("one", "x", right, seed=seed)
        store("two", "x", 4, seed=seed)
        store("one", "y", 3, seed=seed)
        store("two", "y", 8, seed=seed)
    ((rows, caption),) = tables(cli)
    mean, spread = fmean([50, 60, 90]), stdev([50, 60, 90])
    assert rows == [
        ["Model", "one", "two", "Average"],
        ["x", f"**{mean:.2f}** ± {spread:.2f}", "40.00 ± 0.00", f"{(mean + 40) / 2:.2f}"],
        ["y", "30.00 ± 0.00", "**80.00** ± 0.00", "**55.00**"],
    ]
    assert all(words in caption for words in ("test split: accuracy", "Setting: full", "3 seeds (0, 1, 2)"))
    latex = cli("report", "runs", "--format", "latex").out
    assert r"y & 30.00 $\pm$ 0.00 & \textbf{80.00} $\pm$ 0.00 & \textbf{55.00} \\" in latex
    assert r"\begin{tabular}{lccc}" in latex and r"\caption{Scores on the test split" in latex and latex.isascii()


def test_a_model_that_lacks_a_task_has_no_average_and_ties_are_both_bold(cli, store):
    for task, name in (("one", "x"), ("two", "x"), ("one", "y")):
        store(task, name, 7)
    store("two", "x", 7, seed=1)
    ((rows, caption),) = tables(cli)
    assert rows[1:] == [["x", "**70.00**", "70.00 ± 0.00<sup>a</sup>", "70.00"], ["y", "**70.00**", *"\N{EN DASH}" * 2]]
    assert "1 seed (0), unless marked" in caption and "<sup>a</sup>2 seeds (0, 1)." in caption


@pytest.mark.parametrize(
    ("options", "name"),
    [({"setting": Setting(shots=1)}, "1 shot"), ({"limit": 4}, "full, limit:4"), ({"normalize": True}, "normalize")],
)
def test_other_rules_make_a_block_with_its_own_best(cli, store, options, name):
    store("one", "x", 2)
    store("one", "y", 1)
    store("one", "z", 4, **options)
    ((rows, caption),) = tables(cli)
    by_model = {model: (setting, score) for setting, model, score in rows[1:]}
    assert by_model["x"] == ("full", "**20.00**") and name in by_model["z"][0] and "*" not in by_model["z"][1]
    assert name in caption


def test_splits_and_settings_with_other_tasks_have_their_own_tables(cli, store):
    store("one", "x", 2)
    store("two", "x", 4)
    store("one", "x", 6, split="validation")
    store("two", "x", 8, setting=Setting(shots=1))
    assert sorted(rows[1] for rows, _ in tables(cli)) == [
        ["x", "20.00", "40.00", "30.00"],
        ["x", "60.00"],
        ["x", "80.00"],
    ]


@pytest.mark.parametrize(("changed", "note"), [("rows", "data:"), ("train", "train:")])
def test_scores_on_other_data_are_neither_bold_nor_averaged(cli, store, changed, note):
    for name in "xy":
        store("two", name, 5, setting=Setting(shots=1))
    store("one", "x", 2, setting=Setting(shots=1))
    store("one", "y", 4, setting=Setting(shots=1), **{changed: ROWS[:8]})
    ((rows, caption),) = tables(cli)
    assert all("*" not in row[1] and "<sup>" in row[1] and row[3] == "\N{EN DASH}" for row in rows[1:])
    assert caption.count(note) == caption.count("not comparable") == 2
    assert [one["leader"] for one in on_the_page("systems") if one["task"] == "one"] == [None, None]


@pytest.mark.parametrize(
    ("split", "fields", "compares"),
    [
        ("test", {"leaked": 3}, False),
        ("test", {"matched_to_gold": 1}, False),
        ("test", {"own_copy": "abc"}, False),
        ("validation", {"best_of": 4}, False),
        ("test", {"missing": 1}, True),
    ],
)
def test_a_caveat_is_a_footnote_and_one_that_may_flatter_is_never_bold(cli, store, split, fields, compares):
    store("one", "x", 1, split=split)
    store("one", "y", 2, split=split)
    signed(store("one", "z", 9, split=split), **fields)
    ((rows, _),) = tables(cli)
    expected = ["20.00", "**90.00**<sup>a</sup>"] if compares else ["**20.00**", "90.00<sup>a</sup>"]
    assert [row[1] for row in rows[2:]] == expected
    assert [one["model"] for one in on_the_page("systems") if one["leader"] == one["id"]] == ["z" if compares else "y"]


def test_a_sweeps_losers_are_not_bold_in_place_of_its_winner(cli):
    dialoglue.run("demo-intents", "tfidf", sweep={"inverse_penalty": [0.001, 0.01, 30]}, split="validation", out="runs")
    ((rows, caption),) = tables(cli)
    assert len(rows) == 4 and "**" not in str(rows) and "lost its sweep" in caption


def test_a_suites_averages_compete_only_on_the_same_rows(cli):
    for name, limit in (("x", None), ("y", None), ("z", 4)):
        for task in ("demo-intents", "demo-slots", "demo-state"):
            dialoglue.store_score(task, dialoglue.export(task, limit=limit), name=name, limit=limit, out="runs")
    contests = {row["model"]: row["contest"] for row in on_the_page("suites")}
    assert contests["x"] == contests["y"] != contests["z"]


def test_a_models_address_stays_when_runs_on_other_rows_join(cli, store):
    store("one", "x", 1)
    (before,) = on_the_page("systems")
    store("one", "y", 1, rows=ROWS[:8])
    assert before["id"] in [one["id"] for one in on_the_page("systems") if one["model"] == "x"]


def test_means_over_different_targets_have_a_row_each(cli, tmp_path):
    card = write_card(tmp_path, "intent", [row | {"domain": domain} for row in ROWS for domain in "pqr"])
    settings = [Setting(shots=shots, target=target) for shots, targets in ((1, "pq"), (2, "qr")) for target in targets]
    dialoglue.run(card, "majority", setting=settings, out="runs")
    (table,) = on_the_page("transfer")
    assert [row["target"] for row in table["rows"]][3:] == ["mean of p + q", "mean of q + r"]


def test_a_caveat_of_the_whole_column_still_compares(cli, store):
    for name, right in (("x", 1), ("y", 2)):
        signed(store("one", name, right), own_copy="abc")
    assert tables(cli)[0][0][2] == ["y", "**20.00**<sup>a</sup>"]


def test_variants_of_a_model_get_rows_and_options_for_one_task_a_footnote(cli, store):
    signed(store("one", "swept", 1), ["rate=1"])
    signed(store("two", "swept", 3), ["rate=2"])
    store("one", "rerun", 4)
    store("one", "rerun", 5)
    ((rows, caption),) = tables(cli)
    assert rows[3] == ["swept", "10.00<sup>a</sup>", "30.00<sup>b</sup>", "20.00"] and "</sup>rate=2." in caption
    assert rows[1][0] != rows[2][0] and {rows[1][1], rows[2][1]} == {"40.00", "**50.00**"}


def test_accuracy_on_intents_alone_does_not_beat_f1_on_slots(cli, tmp_path):
    rows = [slot_row(f"at {n}", ("time", str(n)), label="ab"[n % 2]) for n in range(4)]
    card = write_card(tmp_path, "slots", rows)
    gold = dialoglue.export(card)
    dialoglue.store_score(card, [{"id": row["id"], "label": row["label"]} for row in gold], name="intents", out="runs")
    for name, right in (("x", 1), ("y", 2)):
        given = gold[:right] + [row | {"spans": []} for row in gold[right:]]
        dialoglue.store_score(card, given, name=name, out="runs", prediction_column=["spans", "label"])
    ((rows, caption),) = tables(cli)
    assert [row[1] for row in rows[1:]] == ["100.00<sup>a</sup>", "40.00", "**66.67**"]
    assert "split: f1." in caption and "metric:accuracy, not comparable" in caption


def test_a_suite_among_other_tasks_has_its_score_and_target_domains_go_across(cli, store):
    dialoglue.run("demo", "majority", out="runs/demo")
    dialoglue.run("demo-intents", "majority", setting=Setting(shots=1, target="all"), out="runs/demo")
    store("one", "x", 1)
    board = dialoglue.leaderboard("runs")
    transfer, plain = sorted(tables(cli), key=lambda table: "held out" not in table[1])
    assert plain[0][0] == ["Model", "demo-intents", "demo-slots", "demo-state", "one", "Average", "demo score"]
    assert plain[0][1][-2:] == ["\N{EN DASH}", f"{board['suites'][0]['average']:.2f}"]
    assert transfer[0][0] == ["Model", *board["transfer"][0]["targets"], "Average"]
    assert transfer[0][1][-1] == f"{board['transfer'][0]['mean']:.2f}" and "Shots are rows per label" in transfer[1]


def test_a_transfer_shows_the_control_of_each_model_that_learns_from_the_source(cli, tiny_encoder):
    setting, options = Setting(shots=1, target="all"), {"encoder": str(tiny_encoder()), "max_steps": 2}
    runs = dialoglue.run("demo-intents", setting=setting, seeds=2, options=options | {"source_max_steps": 2})["runs"]
    dialoglue.run("demo-intents", "tfidf", setting=setting, seeds=2)
    (((header, own, control, linear), caption),) = tables(cli)
    assert (control[0], linear[0]) == (f"{own[0]}, target only", "tfidf") and "without the source" in caption
    scores = [
        [run["target_only"]["metrics"]["accuracy"] for run in runs if run["setting"]["target"] == target]
        for target in header[1:-1]
    ]
    expected = [*(f"{fmean(one):.2f} ± {stdev(one):.2f}" for one in scores), f"{fmean(map(fmean, scores)):.2f}"]
    assert [cell.replace("*", "") for cell in control[1:]] == expected


def test_cross_validation_and_a_sweep_are_named(cli):
    dialoglue.run("demo-intents", "majority", folds=2, out="runs")
    assert cli("run", "demo-intents", "--model", "tfidf", "--sweep", "inverse_penalty=1,2").code == 0
    swept, trials, folded = tables(cli)
    assert "validation split" in trials[1] and len(trials[0]) == 3
    assert "all labelled rows" in folded[1] and "folds:2" in folded[1]
    assert swept[0][1][0].startswith("tfidf (inverse_penalty=") and "test split" in swept[1]


def test_names_stay_text_and_the_long_form_is_on_request(cli, store):
    store("my_task", r"[a|b] \input{x} 100% & <i>--", 1)
    markdown, latex = (cli("report", "runs", "--format", form).out for form in ("markdown", "latex"))
    assert r"| \[a\|b\] \\input{x} 100% \& \<i\>-- |" in markdown
    assert r"\textbackslash{}input\{x\} 100\% \& " in latex and r"my\_task" in latex and "-{}-" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if "&" in line} == {1}
    assert cli("report", "runs", "--format", "markdown", "--long").out.startswith("| task | split | setting | model |")
    refused = cli("report", "runs", "--long")
    assert refused.code == 2 and "--format" in refused.err
