"""What `predict` writes beside a user's columns is scored without a flag, however good the model is."""

from pathlib import Path

import pytest

import dialoglue
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_card, write_lines

WORDS = ["pay", "lost"] * 3
ROWS = {
    "intent": lambda split: [{"text": f"{word} {split} {n}", "label": word} for n, word in enumerate(WORDS)],
    "multilabel": lambda split: [{"text": f"{word} {split} {n}", "labels": [word]} for n, word in enumerate(WORDS)],
    "slots": lambda split: [slot_row(f"Rome {split} {n}", ("city", "Rome"), label=w) for n, w in enumerate(WORDS)],
    "parse": lambda split: [parse_row(f"[IN:GO {word} {split} {n} ]") for n, word in enumerate(WORDS)],
    "state": lambda split: [
        row | {"text": f"{split} {row['text']}"} for row in dialogue(split, *({"need": word} for word in WORDS))
    ],
    "regression": lambda split: [{"text": f"text {split} {n}", "score": n / 2} for n in range(6)],
}
THEIRS = {
    "shop": lambda n: f"shop {n % 3}",
    "response": lambda n: f"Thanks, we will look into it by {n} pm.",
    "notes": lambda n: WORDS[n // 3],
    "correct": lambda n: n > 0,
}


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("kind", ROWS)
def test_a_perfect_model_is_scored_beside_any_columns(cli, tmp_path, monkeypatch, kind, output):
    task = dialoglue.load_task(write_card(tmp_path, kind, ROWS[kind]("train"), test=ROWS[kind]("test")))
    gold = dialoglue.export(task)
    dialoglue.fit(task, "majority").save("model")
    monkeypatch.setattr("dialoglue.models.trained.TrainedModel.predict", lambda *_, **__: gold)
    inputs = [
        {key: row[key] for key in ("id", "text", "dialogue", "turn", "system") if key in row}
        | {name: cell(n) for name, cell in THEIRS.items()}
        for n, row in enumerate(gold)
    ]
    assert cli("predict", "model", "--input", write_lines(Path("in.jsonl"), inputs), "-o", output).code == 0
    score = dialoglue.score(task, output)
    assert score["metrics"] == dialoglue.score(task, gold)["metrics"]
    assert score["metrics"][score["main_metric"]] == pytest.approx(100)


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_ranked_labels_keep_their_name_and_are_scored(cli, tmp_path, output):
    task = write_card(tmp_path, "intent", ROWS["intent"]("train"), test=ROWS["intent"]("test"))
    dialoglue.fit(task, "tfidf").save("model")
    inputs = [
        {"id": row["id"], "text": row["text"], "router": "pay"} | {name: cell(n) for name, cell in THEIRS.items()}
        for n, row in enumerate(dialoglue.export(task))
    ]
    assert cli("predict", "model", "--input", write_lines(Path("in.jsonl"), inputs), "-o", output).code == 0
    assert "predicted_label" not in Path(output).read_text()
    assert dialoglue.score(task, output)["metrics"]["accuracy"] == 100
