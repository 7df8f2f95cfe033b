"""A verb replaces only what it wrote itself."""

import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

import dialoglue
from helpers.toy_tasks import write_lines


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    dialoglue.run("demo-intents", "tfidf", out=out)
    return out


@pytest.fixture
def private(cli):
    """A task's folder, beside a log and a table of the user's."""
    Path("private").mkdir()
    for split in ("train", "test"):
        write_lines(Path("private", f"{split}.jsonl"), dialoglue.export("demo-intents", split))
    Path("logs.csv").write_text("text,note\nWhere can I park?,keep me\n")
    Path("notes.html").write_text("mine")
    return Path("private")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(cli, *arguments):
    before = contents()
    outcome = cli(*arguments)
    assert outcome.code == 2, outcome.err
    assert contents() == before
    return " ".join(outcome.err.split())


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_the_only_gold_labels_are_kept_by_any_path(cli, private):
    Path("soft.jsonl").symlink_to("private/test.jsonl")
    Path("hard.jsonl").hardlink_to("private/test.jsonl")
    Path("linked").symlink_to("private")
    names = "private/test.jsonl", "private/../private/test.jsonl", "soft.jsonl", "hard.jsonl", "linked/test.jsonl"
    for name in (*names, Path("private/test.jsonl").resolve()):
        assert "is an input" in refused(cli, "export", private, "--no-labels", "-o", name)


def test_no_verb_writes_over_an_input_or_a_users_file(cli, private, runs):
    assert "is an input" in refused(cli, "predict", runs, "--input", "logs.csv", "-o", "logs.csv")
    for command in (
        ["predict", runs, "hello", "-o", "logs.csv"],
        ["export", "demo-intents", "-o", "logs.csv"],
        ["audit", "demo-intents", "-o", "logs.csv"],
        ["report", runs, "--html", "notes.html"],
        ["report", runs, "--html", "logs.csv"],
        ["predict", runs, "hello", "-o", next(runs.rglob("predictions.jsonl"))],
    ):
        assert "did not write it" in refused(cli, *command)
    Path("few.json").write_text("{}")
    assert "did not write it" in refused(cli, "submission", "dialoglue", runs, "-o", "few.json")
    with pytest.raises(dialoglue.InputError, match="did not write it"):
        dialoglue.write_report(runs, "notes.html")


def test_the_refusal_comes_before_any_work(cli, private):
    assert "did not write it" in refused(cli, "predict", "no-such-model", "hello", "-o", "logs.csv")


@pytest.mark.parametrize(
    "name", ["validation.jsonl", "test.csv", "TEST.jsonl", "my_dev_rows.tsv", "Validation.jsonl.gz", "dev/rows.csv"]
)
def test_a_new_file_may_not_change_a_tasks_splits(cli, private, runs, name):
    if Path("private", name).exists():
        pytest.skip("this file system ignores case")
    assert "would be read as data" in refused(cli, "export", private, "-o", private / name)
    assert "would be read as data" in refused(cli, "predict", runs, "hello", "-o", private / name)


def test_a_folder_that_no_command_has_read_is_known_by_its_splits(cli, private, runs):
    assert "would be read as data" in refused(cli, "predict", runs, "hello", "-o", private / "dev.csv")


def test_a_folder_of_one_file_takes_no_second(cli, runs):
    Path("mine").mkdir()
    write_lines(Path("mine/tickets.jsonl"), dialoglue.export("demo-intents", "all"))
    assert cli("export", "mine").code == 0
    assert "would be read as data" in refused(cli, "predict", runs, "hello", "-o", "mine/scored.csv")


def test_a_file_that_changes_no_split_may_lie_in_a_tasks_folder(cli, private, runs):
    before = dialoglue.export(private, "all")
    for name in ("inputs.jsonl", "test_predictions.jsonl", "more/rows.csv"):
        assert cli("export", private, "--no-labels", "-o", private / name).code == 0
    assert cli("report", runs, "--html", private / "report.html").code == 0
    assert dialoglue.export(private, "all") == before


def test_no_folder_of_outputs_becomes_a_split(cli, private):
    assert "would be read as data" in refused(cli, "run", private, "--model", "majority", "--out", private / "dev")
    with pytest.raises(dialoglue.InputError, match="would be read as data"):
        dialoglue.fit(private, "majority").save(private / "test")


def test_runs_inside_a_tasks_folder_are_not_its_data(cli):
    write_lines(Path("tickets.jsonl"), dialoglue.export("demo-intents", "all"))
    first, second = (dialoglue.run(".", "tfidf")["runs"][0] for _ in range(2))
    assert second["dir"] == first["dir"]
    write_lines(Path(first["dir"], "validation-rows.jsonl"), [{"text": "a", "label": "b"}])
    assert len(dialoglue.export(".", "all")) == 144


def test_a_verb_replaces_its_own_output_until_it_is_edited(cli, runs):
    Path("rows.csv").touch()
    for text in ("first", "second"):
        assert cli("predict", runs, text, "-o", "rows.csv").code == 0
        assert text in Path("rows.csv").read_text()
    assert "`export` did not write it" in refused(cli, "export", "demo-intents", "-o", "rows.csv")
    assert "is an input" in refused(cli, "predict", runs, "--input", "rows.csv", "-o", "rows.csv")
    shutil.copy("rows.csv", "copy.csv")
    assert "did not write it" in refused(cli, "predict", runs, "third", "-o", "copy.csv")
    Path("rows.csv").write_bytes(Path("rows.csv").read_bytes().replace(b"second", b"edited"))
    assert "has changed since" in refused(cli, "predict", runs, "third", "-o", "rows.csv")


def test_an_output_that_has_become_data_takes_only_the_same_rows(cli):
    for _ in range(2):
        for split in ("train", "test", "validation"):
            assert cli("export", "demo-intents", "--split", split, "-o", f"mine/{split}.jsonl.gz").code == 0
        assert cli("export", "mine").code == 0
    assert "a task's data" in refused(cli, "export", "demo-intents", "--no-labels", "-o", "mine/test.jsonl.gz")


def test_a_cards_files_are_kept(cli):
    assert cli("export", "demo-intents", "-o", "rows.jsonl").code == 0
    files = "".join(f'{split}.files = ["rows.jsonl"]\n' for split in ("train", "validation", "test"))
    Path("card.toml").write_text(f'kind = "intent"\n[splits]\n{files}')
    assert "is an input" in refused(cli, "export", "card.toml", "--no-labels", "-o", "rows.jsonl")


def test_a_link_to_an_own_output_stays_a_link(cli):
    assert cli("export", "demo-intents", "-o", "rows.jsonl").code == 0
    Path("latest.jsonl").symlink_to("rows.jsonl")
    assert cli("export", "demo-intents", "--limit", 2, "-o", "latest.jsonl").code == 0
    assert Path("latest.jsonl").is_symlink() and len(Path("rows.jsonl").read_text().splitlines()) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and /dev/fd")
def test_pipes_and_open_files_are_written_to(cli):
    os.mkfifo("pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert cli("export", "demo-intents", "--limit", 2, "-o", "pipe").code == 0
    reader.join()
    assert len(read[0].splitlines()) == 2
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert cli("export", "demo-intents", "--limit", 2, "-o", f"/dev/fd/{log.fileno()}").code == 0
    assert Path("log").read_text() == f"earlier\n{read[0]}"


def test_an_edited_figure_is_kept_and_nothing_else_is_written(cli, runs):
    for _ in range(2):
        assert cli("report", runs, "--svg", "figures").code == 0
    next(Path("figures").iterdir()).write_text("<svg>touched up</svg>")
    assert "has changed since" in refused(cli, "report", runs, "--svg", "figures", "--html", "page.html")


def test_saving_replaces_an_earlier_model_whole_and_keeps_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    dialoglue.fit("demo-intents", "tfidf").save(tmp_path)
    majority = dialoglue.fit("demo-intents", "majority")
    majority.save(tmp_path)
    majority.save(tmp_path / "alone")
    assert names_in(tmp_path) == {"notes.txt", "alone", *names_in(tmp_path / "alone")}
    assert dialoglue.load(tmp_path).recipe.name == "majority"


def test_saving_refuses_a_users_file_and_a_runs_model(cli, runs):
    model = dialoglue.load(runs)
    model.save("saved")
    for name in names_in(Path("saved")):
        (folder := Path(f"holds-{name}")).mkdir()
        (folder / name).write_text("mine")
        with pytest.raises(dialoglue.InputError, match="`save` did not write it"):
            model.save(folder)
        assert names_in(folder) == {name} and (folder / name).read_text() == "mine"
    with pytest.raises(dialoglue.InputError, match="`save` did not write it"):
        model.save(next(runs.rglob("model")))


def test_storing_a_score_again_keeps_an_edit(cli):
    predictions = dialoglue.export("demo-intents")
    file = Path(dialoglue.store_score("demo-intents", predictions, name="mine")["dir"], "predictions.jsonl")
    file.write_text("edited")
    dialoglue.store_score("demo-intents", predictions, name="mine")
    assert file.read_text() == "edited"
