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
from dialoglue.cli.data import registry_view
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
