"""Unlabelled text from users' files, and what is left out of it."""

import gzip
from pathlib import Path

import pytest

import dialoglue
from dialoglue.data.unlabelled import read_logs
from dialoglue.kinds import KINDS

TEXTS = ["where is my bike, please", "2", 'a "flat" tyre']
FILES = {
    "logs.txt": '\ufeffwhere is my bike, please\r\n\r\n 2 \r\na "flat" tyre',
    "logs.txt.gz": "\n".join(TEXTS),
    "logs.csv": 'when,Message,intent\n1,"where is my bike, please",x\n2,,\n3,2,y\n4,"a ""flat"" tyre",\n',
    "table.txt": 'text\tlabel\nwhere is my bike, please\tx\n2\ty\na "flat" tyre\tz\n',
    "logs.jsonl": '{"query": "where is my bike, please", "label": "x"}\n\n{"query": null}\n{"query": NaN}\n'
    '{"query": 2}\n{"query": "a \\"flat\\" tyre"}\n',
}
FILES["app.log"] = FILES["logs.jsonl"]


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_texts_and_no_label(tmp_path, name):
    content = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    rows = read_logs(tmp_path / name, KINDS["intent"])
    assert [row.text for row in rows if row.text] == TEXTS
    assert {row.target for row in rows} == {None}


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("run demo-intents --model fast-self --shots 2", "--unlabelled-file"),
        ("run demo-intents --model fast-self --unlabelled", "none is left out"),
        ("run demo-intents --unlabelled-file logs.txt", "--model fast-self"),
        ("run demo-intents --model fast-self --unlabelled logs.txt", "--unlabelled-file"),
        ("run demo-intents --model fast-self --unlabelled-file absent.txt", "Cannot read absent.txt"),
        ("run demo-intents --model fast-self --unlabelled-file empty.txt", "has no texts"),
        ("run demo-intents --model fast-self --unlabelled-file tested.txt", "No unlabelled text is left"),
        ("run demo-intents --model fast-self --unlabelled-file tabs.txt", "has tabs"),
        ("run demo-intents --model fast-self --unlabelled-file logs.csv", "column with --unlabelled-column"),
        ("run demo-intents --unlabelled-column body", "--unlabelled-file"),
        ("run demo-state --model fast-self --unlabelled-file twice.csv", "d1:0 is repeated"),
        ("run demo-state --set pre=true --unlabelled-file logs.txt", "whole dialogues"),
        ("run demo-intents demo-slots --multitask --model fast-self --unlabelled-file logs.txt", "--multitask"),
        ("audit demo-intents --model fast-self", "an audit has none"),
    ],
)
def test_what_cannot_work_is_refused(cli, command, said):
    tested = dialoglue.export("demo-intents", "test")[0]["text"]
    files = {"logs.txt": "hi", "empty.txt": "\n", "tested.txt": tested, "tabs.txt": "hi\tx", "logs.csv": "body\nhi"}
    files["twice.csv"] = "dialogue,turn,text\nd1,0,hi\nd1,0,bye"
    for name, content in files.items():
        Path(name).write_text(content)
    outcome = cli(*command.split())
    assert (outcome.code, said in " ".join(outcome.err.split())) == (2, True), outcome.err


def test_a_path_is_not_taken_for_true():
    with pytest.raises(dialoglue.InputError, match=r"unlabelled_file='logs\.txt'"):
        dialoglue.fit("demo-intents", "fast-self", unlabelled="logs.txt")


class Reader:
    given = ()

    def fit(self, train, validation, *, schema, unlabelled, seed):
        Reader.given, self.label = [*Reader.given, [row.text for row in unlabelled]], schema.labels[0]

    def predict(self, examples):
        return [{"label": self.label} for _ in examples]


@pytest.mark.parametrize("chosen", [{}, {"setting": dialoglue.Setting(shots=1), "split": "validation"}, {"folds": 2}])
def test_held_out_texts_are_left_out_and_test_rows_reported(tmp_path, monkeypatch, chosen):
    monkeypatch.setattr(Reader, "given", ())
    test, validation = (dialoglue.export("demo-intents", split) for split in ("test", "validation"))
    lines = ["new one", test[0]["text"].upper(), "New  one", "\u200b", *(row["text"] for row in validation), "another"]
    (tmp_path / "logs.csv").write_text("body\n" + "".join(f'"{line}"\n' for line in lines))
    logs = {"unlabelled_file": tmp_path / "logs.csv", "unlabelled_column": "body"}
    (run,) = dialoglue.run("demo-intents", Reader, **logs, **chosen, out=tmp_path)["runs"]
    assert Reader.given == [["new one", "another"]] * chosen.get("folds", 1)
    assert sum("out of the" in message and "logs.csv, line 3" in message for message in run["warnings"]) == 1
    assert "extra-text:unlabelled+file" in run["signature"]
