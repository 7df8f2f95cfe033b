"""What the terminal shows: whole names at any width, no line twice, and a next step that works."""

import io
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.console import Console

import dialoglue
from dialoglue.cli.data import entry_view, registry_view
from dialoglue.cli.tables import Table
from dialoglue.support.errors import first_few
from dialoglue.support.escapes import command_line
from helpers.toy_tasks import write_lines


def lines_at(width, view):
    console = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None, _environ={})
    for part in view:
        console.print(part, soft_wrap=True)
    return console.file.getvalue().splitlines()


@pytest.mark.parametrize("width", [40, 41, 47, 60, 80, 140])
def test_list_fits_any_width_with_whole_names_and_dialogue_first(width):
    registry = dialoglue.describe()
    lines = lines_at(width, registry_view(registry))
    assert max(map(cell_len, lines)) <= width
    names = [line.split()[0] for line in lines if line[:1].strip()]
    assert {entry["name"] for entries in registry.values() for entry in entries} <= set(names)
    assert max(map(names.index, ["banking", "nlupp-hotels", "atis", "top", "woz"])) < names.index("ax")
    assert all(task in " ".join(lines).replace(",", "").split() for task in registry["suites"][-1]["tasks"])


def test_list_gives_each_value_of_a_recipes_key_once_with_its_kinds():
    options = {
        "intent": {"rate": 1, "size": 8, "scale": 2},
        "slots": {"rate": 1, "size": 16},
        "parse": {"rate": 1, "size": 8},
    }
    lines = lines_at(80, entry_view({"name": "mine", "type": "recipe", "description": "", "options": options}))
    assert lines[0] == "mine (recipe)"
    assert lines[-3:] == ["rate   1", "size   8 (intent, parse); 16 (slots)", "scale  2 (intent)"]


def test_a_table_loses_and_breaks_no_word_at_any_width():
    path = "runs/demo-intents/fast-target-riding-shots-2/seed-0"
    rows = [["a-long-name-of-a-task", "some words of prose " * 5, 61.5, path], ["短い", "予約 " * 30, None, ""]]
    for width in range(40, 200, 7):
        lines = lines_at(width, [Table(["task", "text", "score", "folder"], rows)])
        words = Counter(" ".join(lines).split())
        assert [words[word] for word in (rows[0][0], path, "61.50", "prose", "予約")] == [1, 1, 1, 5, 30]
        assert all(cell_len(line) <= width or path in line for line in lines)


def test_help_breaks_no_name_at_a_hyphen(cli, monkeypatch):
    for width in range(50, 81, 3):
        monkeypatch.setenv("COLUMNS", str(width))
        assert {"source-validation", "outside-source."} <= set(cli("export", "--help").out.split())


def test_a_long_path_in_a_message_stays_whole():
    path = Path("runs", "a" * 90)
    assert first_few([path]) == str(path) and "..." in first_few([str(path)])


@pytest.mark.parametrize("word", ["my runs/a", "it's", 'a"b', "$HOME", "a>=1", "plain/path-0"])
def test_a_suggested_command_reads_back_as_its_words(word):
    assert shlex.split(command_line("dialoglue", word)) == ["dialoglue", word]


def test_a_suggested_command_expands_no_variable():
    assert command_line("$HOME") == "'$HOME'"


@pytest.fixture
def files(cli, make_card):
    rows = [{"said": f"{word} number {n}", "topic": word} for word in ("pay", "park", "ride") for n in range(12)]
    write_lines(Path("my data.jsonl"), rows)
    Path("schema.toml").write_text('kind = "intent"\n[descriptions]\npay = "pay a bill"\npark = "park a bike"\n')
    pairs = [{"text": f"text {n}", "text_pair": f"pair {n}", "label": ["yes", "no"][n % 2]} for n in range(18)]
    make_card("classification", pairs[:6], pairs[6:12], pairs[12:], name="pairs")
    Path("first_label.py").write_text(
        "class Model:\n"
        "    def fit(self, train, validation, **keywords): self.label = train[0].target\n"
        "    def predict(self, rows): return [{'label': self.label} for _ in rows]\n"
    )


@pytest.mark.parametrize(
    ("arguments", "verb"),
    [
        ("demo-intents --model tfidf --out 'my runs'", "predict"),
        ("demo-state --model majority", "predict"),
        ("demo-intents --model tfidf --sweep inverse_penalty=1,10", "predict"),
        ("demo-intents --model tfidf --folds 2 --refit", "predict"),
        ("schema.toml --model majority", "predict"),
        ("demo-intents --model tfidf --folds 2 --seeds 2", "report"),
        ("demo-intents --model majority --folds 2", "report"),
        ("demo --model majority --seeds 2", "report"),
        ("demo-intents --model majority --target all --shots 1,2 --seeds 2", "report"),
        ("demo-intents --model majority,tfidf --target riding --shots 1,2", "report"),
        ("demo-intents --model majority --ways 2 --shots 1 --episodes 3", "report"),
        ("pairs.toml --model majority", "report"),
        ("demo-intents --model first_label:Model", "report"),
        ("demo-intents --model first_label:Model --target riding --shots 1", "compare"),
        ("demo-intents --model majority,tfidf --shots 2 --seeds 2", "compare"),
        ("'my data.jsonl' --text-column said --label-column topic --model majority,tfidf", "compare"),
    ],
)
def test_a_run_says_nothing_twice_and_ends_with_a_command_that_works(cli, files, monkeypatch, arguments, verb):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "first_label", raising=False)
    outcome = cli("run", *shlex.split(arguments))
    assert outcome.code == 0, outcome.err
    lines = list(filter(None, (outcome.err + outcome.out).splitlines()))
    assert len(lines) == len(set(lines)) and "threshold" not in outcome.out
    program, *suggested = shlex.split(lines[-1])
    assert lines[-2].startswith("Next, ") and (program, suggested[0]) == ("dialoglue", verb)
    following = cli(*suggested)
    assert following.code == 0, following.err


def test_the_transfers_of_two_models_share_a_table_and_keep_their_scores(cli):
    arguments = ["run", "demo-intents", "--model", "majority,tfidf", "--target", "all", "--shots", "0,2"]
    summary, shown = cli(*arguments, "--json").json["summary"], cli(*arguments).out
    rows = [line.split() for line in shown.splitlines()]
    assert shown.count("trivial baseline") == 1
    for zero, two in zip(summary[::2], summary[1::2], strict=True):
        scores = [f"{score:.2f}" for score in (zero["floor"], zero["mean"], two["mean"])]
        assert [zero["setting"]["target"], zero["model"], *scores] in rows


def test_a_run_speaks_of_training_only_if_it_trains(cli):
    dry = cli("run", "demo-intents", "--model", "prompted", "--set", "examples=0", "--set", "dry_run=true")
    assert "preparing prompts from 80 rows" in dry.err and "training" not in dry.err
    zero_shot = cli("run", "demo-intents", "--model", "majority", "--target", "riding", "--shots", "0")
    assert "zero-shot, with no training rows" in zero_shot.err


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("train demo-intents", "trains a model is `run`"),
        ("run demo-intents --learning-rate 3", "--set learning_rate=VALUE"),
        ("run demo-intents --sead 3", "--seed"),
        ("run empty.csv", "empty.csv has no rows."),
    ],
)
def test_a_usual_mistake_is_told_its_remedy(cli, arguments, remedy):
    Path("empty.csv").touch()
    outcome = cli(*arguments.split())
    assert outcome.code == 2 and remedy in outcome.err


def test_a_recipe_file_that_names_other_kinds_is_told_the_line_that_it_lacks(cli):
    recipe = Path("mine.toml")
    recipe.write_text('based_on = "majority"\n[kinds.intent]\n')
    refused = cli("run", "demo-slots", "--model", "mine.toml")
    assert refused.code == 2 and "with [kinds.intent]" in refused.err and "Add the line [kinds.slots]" in refused.err
    recipe.write_text(f"{recipe.read_text()}[kinds.slots]\n")
    assert cli("run", "demo-slots", "--model", "mine.toml").code == 0


def test_predict_refuses_a_text_that_names_a_file(cli):
    (run,) = cli("run", "demo-intents", "--model", "majority", "--json").json["runs"]
    Path("new.csv").write_text("text\nPark where?\n")
    named, long = (cli("predict", run["dir"], text) for text in ("new.csv", "A long text. " * 40))
    assert (named.code, long.code) == (2, 0) and "--input" in named.err and not long.err


def test_cross_validated_runs_are_compared_without_a_word_of_held_out_rows(cli):
    write_lines(
        Path("rows.jsonl"), [{"text": f"{word} {n}", "label": word} for word in ("pay", "park") for n in range(6)]
    )
    runs = cli("run", "rows.jsonl", "--model", "majority,tfidf", "--folds", "2", "--json").json["runs"]
    compared = cli("compare", "rows.jsonl", *(run["dir"] for run in runs))
    assert "kind intent; 12 rows." in compared.err and "held out" not in compared.err


def test_the_thresholds_are_left_to_evaluate_and_json(cli):
    (run,) = cli("run", "demo-intents", "--model", "tfidf", "--json").json["runs"]
    assert run["tables"]["coverage"] and "threshold  coverage" in cli("evaluate", run["dir"], "demo-intents").out


def test_a_file_that_is_scored_whole_is_not_said_to_be_split(cli):
    (run,) = cli("run", "demo-intents", "--model", "majority", "--json").json["runs"]
    Path("new.csv").write_text("text,label\nPark where?,find_dock\nAny bike near?,find_bike\n")
    refused, whole = (cli("evaluate", run["dir"], "new.csv", *flags) for flags in ([], ["--split", "all"]))
    assert refused.code == 2 and "held out" in refused.err and "give --split all" in refused.err
    assert whole.code == 0 and "kind intent; 2 rows." in whole.err and "held out" not in whole.err


def test_python_shows_a_warning_once_in_each_call_and_every_run_stores_it(tmp_path, caplog):
    for calls in (1, 2):
        setting = dialoglue.Setting(shots=1, target="riding")
        runs = dialoglue.run("demo-intents", "majority", setting=setting, seeds=2, out=tmp_path)["runs"]
        assert all("no weights to carry over" in " ".join(run["warnings"]) for run in runs)
        assert caplog.text.count("no weights to carry over") == calls
