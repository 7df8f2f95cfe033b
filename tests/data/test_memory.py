"""Data in memory is read as a file of the same rows is."""

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dialoglue
from dialoglue import InputError, Setting
from helpers.data_files import write_lines

SPLITS = ("train", "validation", "test")
PLACES = [f"{side} {place}" for side in ("north", "south", "east") for place in ("park", "gate", "pier", "hill")]
ROWS = {
    "intent": [{"text": f"{verb} at {place}", "label": verb} for verb in ("rent", "dock") for place in PLACES],
    "slots": [
        {"text": f"to {place}!", "spans": [{"slot": "place", "start": 3, "end": 3 + len(place)}]} for place in PLACES
    ],
    "multilabel": [{"text": place, "labels": ["outside", place.split()[0]]} for place in PLACES],
    "parse": [{"text": f"to {place}", "parse": f"[IN:GO to [SL:PLACE {place} ] ]"} for place in PLACES],
    "state": [
        {"dialogue": place, "turn": turn, "text": f"{place} {turn}", "state": {"ride-place": place}}
        for place in PLACES
        for turn in (0, 1)
    ],
    "classification": [
        {"text": place, "text_pair": "a park", "label": "yes" if "park" in place else "no"} for place in PLACES
    ],
    "regression": [{"text": place, "score": number / 4} for number, place in enumerate(PLACES)],
    "choice": [{"text": place, "choices": ["near", "far"], "answer": "near"} for place in PLACES],
    "calls": [{"text": place, "tool_calls": [{"name": "go", "arguments": f'{{"to": "{place}"}}'}]} for place in PLACES],
}
TEXTS, LABELS = ([row[key] for row in ROWS["intent"]] for key in ("text", "label"))
CONTAINERS = {
    "records": list,
    "generator": iter,
    "frame": pd.DataFrame,
    "arrays": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
    "arrow": pa.Table.from_pylist,
    "dataset": datasets.Dataset.from_list,
    "columns": lambda rows: pd.DataFrame(rows).to_dict("list"),
}


def splits(task):
    task = dialoglue.load_task(task)
    return task.kind.name, {split: task.split(split) for split in SPLITS}


@pytest.mark.parametrize("kind", ROWS)
def test_every_container_gives_the_task_of_a_file(tmp_path, kind):
    expected = splits(write_lines(tmp_path / "rows.jsonl", ROWS[kind]))
    assert expected[0] == kind
    for name, container in CONTAINERS.items():
        assert splits(container(ROWS[kind])) == expected, name
    assert splits(expected[1]) == expected  # Examples, by split.
    assert splits(dialoglue.to_datasets(ROWS[kind], tags=kind == "slots")) == expected


@pytest.mark.parametrize("kind", ROWS)
def test_targets_may_stand_beside_their_inputs(kind):
    frame = pd.DataFrame(ROWS[kind])
    model = dialoglue.fit(frame.iloc[:, :-1], frame.iloc[:, -1], "majority")
    assert model.schema == dialoglue.fit(frame, "majority").schema
    assert model.schema.kind == kind


def test_texts_and_labels_come_in_any_sequence():
    expected = splits(ROWS["intent"])
    for container in (list, tuple, np.array, pd.Series, lambda values: pd.Series(values, dtype="category")):
        assert splits((container(TEXTS), container(LABELS))) == expected
    pairs = list(zip(TEXTS, LABELS, strict=True))
    assert splits(pairs) == splits([["text", "label"], *pairs]) == expected
    assert dialoglue.fit(np.array(TEXTS)[:, None], np.arange(24) // 12, model="majority").schema.labels == ("0", "1")
    tagged = dialoglue.fit([["to", "Bern"], ["hi"]], [["O", "B-city"], ["O"]], "majority")
    assert list(tagged.schema.slots) == ["city"]


def test_arguments_stand_for_a_card():
    frame = pd.DataFrame({"said": TEXTS, "meant": LABELS}, index=pd.Index(range(100, 124), name="id"))
    task = dialoglue.load_task(
        frame, text_column="said", label_column="meant", card={"out_of_scope": "dock"}, task_name="rides"
    )
    assert dialoglue.describe(task)["labels"] == dialoglue.describe(ROWS["intent"])["labels"] == ["dock", "rent"]
    assert (task.name, task.schema.out_of_scope, task.split("train")[-1].id[:2]) == ("rides", "dock", "12")


def test_reading_leaves_the_users_data_as_it_was():
    rows = [{"text": " to [Bern](city)", "label": None, "split": "train"}]
    dialoglue.load_task(rows)
    assert rows == [{"text": " to [Bern](city)", "label": None, "split": "train"}]


def test_a_run_is_reused_only_for_the_same_rows(tmp_path):
    def folder(data):
        (run,) = dialoglue.run(data, "majority", out=tmp_path)["runs"]
        return run["dir"]

    frame = pd.DataFrame(ROWS["intent"])
    first = folder(frame)
    assert folder(ROWS["intent"]) == folder((TEXTS, LABELS)) == first
    assert dialoglue.score(frame, first)["rows"] == dialoglue.compare(frame, first, first)["rows"] == 2
    named = folder(dialoglue.load_task(frame, task_name="rides"))
    frame.loc[0, "text"] = "hire one"
    assert folder(frame) != first
    assert folder(dialoglue.load_task(frame, task_name="rides")) != named
    assert len(dialoglue.run([frame, ROWS["slots"], "demo-intents"], "majority", out=tmp_path)["runs"]) == 3


@pytest.mark.parametrize("as_file", [False, True])
def test_fit_holds_out_no_test_rows(tmp_path, as_file):
    rows = ROWS["intent"][1:]
    data = write_lines(tmp_path / "rows.jsonl", rows) if as_file else rows
    assert dialoglue.fit(data, "majority").history[0].rows == 21
    assert dialoglue.fit(dialoglue.load_task(data), "majority").history[0].rows == 19


def test_fit_keeps_given_test_rows_out_and_few_shots_in():
    def trained(data):
        return dialoglue.fit(data, "majority").history[0].rows

    rows = ROWS["intent"]
    assert trained(rows[:5] + rows[-5:]) == 10
    assert trained({"train": rows[1:], "test": rows[:1]}) == 21
    assert trained({"train": rows, "validation": []}) == 24


def test_a_bare_fit_writes_nothing(tmp_path, monkeypatch, tiny_encoder):
    encoder = tiny_encoder()
    dialoglue.fit(TEXTS, LABELS, encoder=encoder, options={"max_steps": 1})  # torch makes its own folders once.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DIALOGLUE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = tmp_path.stat().st_mtime_ns
    dialoglue.fit(TEXTS[1:], LABELS[1:], encoder=encoder, options={"max_steps": 1}).predict(TEXTS)
    assert (list(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns) == ([], before)


class Recorder:
    stages = None

    def fit(self, train, validation, *, schema, unlabelled, seed):
        Recorder.stages.append((schema.labels, [row.text for row in unlabelled]))

    def predict(self, examples):
        return [{"label": "rent"} for _ in examples]


def test_unlabelled_text_and_a_source_may_be_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(Recorder, "stages", [])
    logs = ["is it far", "where is my helmet"]
    for given in (
        {"unlabelled": logs},
        {"unlabelled_file": logs},
        {"unlabelled": pd.DataFrame({"utterance": logs, "n": [1, 2]})},
    ):
        dialoglue.fit(TEXTS, LABELS, Recorder, **given)
        assert Recorder.stages.pop() == (("dock", "rent"), logs)
    source = pd.DataFrame({"text": ["hi", "bye"], "label": ["greet", "part"]})
    (run,) = dialoglue.run(ROWS["intent"], Recorder, setting=Setting(source=source), out=tmp_path)["runs"]
    assert [labels for labels, _ in Recorder.stages[:2]] == [("greet", "part"), ("dock", "rent")]
    assert run["setting"]["source"] == dialoglue.load_task(source).name
    with pytest.raises(InputError, match="cannot be its own source"):
        dialoglue.fit(ROWS["intent"], Recorder, setting=Setting(source=ROWS["intent"]))


def test_an_encoder_is_pretrained_on_texts_in_memory(tmp_path, tiny_encoder):
    made = dialoglue.pretrain(text=TEXTS, out=tmp_path / "out", encoder=tiny_encoder(), options={"max_steps": 1})
    assert [entry["rows"] for entry in made["seen"]] == [len(TEXTS)]


def test_a_model_predicts_a_tables_rows():
    model, texts = dialoglue.fit(TEXTS, LABELS, "tfidf"), ["rent one", "dock it", "rent two"]
    frame = pd.DataFrame({"channel": "app", "utterance": texts}, index=[7, 3, 5])
    dataset = datasets.Dataset.from_dict({"text": texts})
    expected = model.predict(texts)
    assert [one["label"] for one in expected] == ["rent", "dock", "rent"]
    for given in (
        frame,
        frame["utterance"],
        frame.to_dict("records"),
        frame.to_dict("list"),
        np.array(texts),
        np.array(texts)[:, None],
        dataset,
        dataset["text"],
        dataset[:],
    ):
        assert model.predict(given) == expected
    assert model.predict(frame.iloc[0]) == expected[:1]
    assert model.predict(frame.rename(columns={"utterance": "said"}), text_column="said") == expected
    assert [one["label"] for one in model.predict(pd.Series(["rent one", np.nan]))] == ["rent", None]
    with pytest.raises(InputError, match="'channel', 'said'"):
        model.predict(frame.rename(columns={"utterance": "said"}))
    with pytest.raises(InputError, match="several splits"):
        model.predict(datasets.DatasetDict(test=dataset))


def test_a_model_marks_the_rows_that_it_has_trained_on(cli, tmp_path):
    rows = [*ROWS["intent"][:2], {"text": "rent one", "label": "rent"}]
    model = dialoglue.fit({"train": ROWS["intent"], "validation": []}, "tfidf")
    model.save("model")
    predictions = model.predict([row["text"] for row in rows])
    assert ["seen_in_training" in one for one in predictions] == [True, True, False]
    assert cli("predict", "model", "--input", write_lines(tmp_path / "rows.jsonl", rows)).records == predictions
    assert dialoglue.score(rows, predictions)["rows"] == dialoglue.evaluate(model, rows)["rows"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((TEXTS, LABELS[1:]), "24 texts and 23 labels"),
        ((TEXTS, [np.nan, *LABELS[1:]]), "None or NaN for 1 label, first at position 0"),
        ((TEXTS, pd.Series([*LABELS[1:], pd.NA])), "None or NaN for 1 label, first at position 23"),
        ((pd.DataFrame({"text": TEXTS, "label": [None, *LABELS[1:]]}),), "position 0: the label is empty"),
        ((pd.DataFrame({"a": TEXTS, "b": LABELS}),), "'a', 'b'.*`text_column=`"),
        ((pd.DataFrame([["hi", "a", "b"]], columns=["text", "label", "label"]),), "two columns are named 'label'"),
        (({"text": TEXTS, "label": LABELS[1:]},), "do not line up"),
        ((TEXTS, dict(zip(TEXTS, LABELS, strict=True))), "labels are a dict"),
        ((TEXTS,), "texts but no labels"),
        (([], []), "no rows"),
        ((set(TEXTS), LABELS), "a set has no order"),
        ((np.ones((24, 3)), LABELS), "position 0: expected a text or a record"),
        ((TEXTS, np.eye(2)[np.arange(24) % 2]), "lacks the labels' names"),
        ((TEXTS, pd.DataFrame({"a": LABELS, "b": LABELS})), "several columns"),
        ((pd.Series(TEXTS)[::-1], pd.Series(LABELS).sample(frac=1, random_state=0)), "different orders"),
        (("rows.csv", LABELS), "the texts must be a list, an array or a table"),
        ((7,), "must be a name, a path, a Task or data"),
    ],
)
def test_bad_input_is_refused_before_training(monkeypatch, arguments, cause):
    monkeypatch.setattr(Recorder, "stages", [])
    with pytest.raises(InputError, match=cause):
        dialoglue.fit(*arguments, model=Recorder)
    assert Recorder.stages == []


def test_classes_keep_their_names_and_numbers():
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["rent", "dock"]))
    dataset = datasets.Dataset.from_list(ROWS["intent"], features)
    assert splits(dataset) == splits(ROWS["intent"])
    assert dialoglue.to_datasets(dataset)["train"].features["label"].names == ["rent", "dock"]
    assert dialoglue.score(dataset, np.array(dataset["label"]))["metrics"]["accuracy"] == 100


def test_datasets_carry_their_card_and_tag_what_words_cannot():
    given = dialoglue.to_datasets(dialoglue.load_task(ROWS["intent"], card={"out_of_scope": "dock"}))
    assert dialoglue.load_task(given).schema.out_of_scope == "dock"
    assert dialoglue.load_task(given.filter(lambda row: row["label"] == 1)).schema.out_of_scope is None

    given = dialoglue.to_datasets(ROWS["slots"], tags=True)
    row, tag = given["train"][0], given["train"].features["tags"].feature
    assert (row["tokens"][-1], tag.int2str(row["tags"])) == ("!", ["O", "B-place", "I-place", "O"])
    assert dialoglue.score(given, [tag.int2str(tags) for tags in given["test"]["tags"]])["metrics"]["f1"] == 100
    again = dialoglue.load_task(given.select_columns(["tokens", "tags"])).split("train")[0]
    assert [again.text[span.start : span.end] for span in again.target.spans] == [row["text"][3:-1]]
    with pytest.raises(InputError, match="no spans to tag"):
        dialoglue.to_datasets(ROWS["intent"], tags=True)


def test_a_frames_numbered_columns_can_be_named():
    frame = pd.DataFrame(zip(TEXTS, LABELS, strict=True))
    model = dialoglue.fit(frame, "tfidf", text_column=0, label_column=1)
    assert [one["label"] for one in model.predict(frame, text_column=0)] == LABELS
    with pytest.raises(InputError, match=r"Name the texts' column with `text_column=`\.$"):
        model.predict(frame)
    with pytest.raises(InputError, match="Rename the columns to text and label"):
        dialoglue.evaluate(model, frame)
