"""Examples a second when fine-tuning BERT-base on Banking77: our loop against Trainer with per-batch padding."""

import dialoglue
from benchmarks.racing import BATCH, ENCODER, Tick, race, tick_on_our_steps, train_with_trainer
from benchmarks.stored import RESULTS
from dialoglue.models.factory import create
from dialoglue.registry.recipes import resolve_recipe


def ours(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    tick_on_our_steps(tick)
    recipe = resolve_recipe("bert", "intent", ENCODER, {"epochs": 1, "batch_size": BATCH, "precision": precision})
    create(recipe).fit(rows, [], schema=dialoglue.load_task("banking").schema)


def trainer(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, DataCollatorWithPadding

    tokenizer, labels = AutoTokenizer.from_pretrained(ENCODER), dialoglue.load_task("banking").schema.labels
    model = AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=len(labels))
    encoded = [{**tokenizer(row.text), "label": labels.index(row.target)} for row in rows]
    train_with_trainer(model, DataCollatorWithPadding(tokenizer), encoded, precision, tick)


if __name__ == "__main__":
    race({"dialoglue": ours, "trainer": trainer}, RESULTS / "training-speed.json", __doc__)
