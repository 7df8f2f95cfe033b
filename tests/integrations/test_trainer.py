"""`compute_metrics` gives a transformers Trainer the figures of `score`."""

import numpy as np
import pytest

import dialoglue
from dialoglue import InputError


def trainer_for(head, dataset, task, classes, encoder, folder, **arguments):
    import transformers

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)

    def encoded(row):
        if "tags" not in row:
            return tokenizer(row["text"]) | {"labels": row["label"]}
        tokens = tokenizer(row["tokens"], is_split_into_words=True)
        words = tokens.word_ids()
        firsts = [word if word != before else None for before, word in zip([None, *words], words, strict=False)]
        return tokens | {"labels": [-100 if word is None else row["tags"][word] for word in firsts]}

    splits = {split: list(map(dict, map(encoded, rows))) for split, rows in dataset.items()}
    is_tagger = head == "AutoModelForTokenClassification"
    trainer = transformers.Trainer(
        getattr(transformers, head).from_pretrained(encoder, num_labels=classes),
        transformers.TrainingArguments(
            folder, use_cpu=True, report_to=[], save_strategy="no", learning_rate=1e-2, disable_tqdm=True, **arguments
        ),
        (transformers.DataCollatorForTokenClassification if is_tagger else transformers.DataCollatorWithPadding)(
            tokenizer
        ),
        splits["train"],
        splits["validation"],
        compute_metrics=dialoglue.compute_metrics(task),
    )
    trainer.train()
    return trainer, splits


def test_a_trainer_of_intents(tiny_encoder, tmp_path):
    dataset = dialoglue.to_datasets("demo-intents")
    label = dataset["train"].features["label"]
    head = "AutoModelForSequenceClassification"
    trainer, splits = trainer_for(
        head, dataset, "demo-intents", label.num_classes, tiny_encoder(), tmp_path, max_steps=30
    )
    for split in ("validation", "test"):
        output = trainer.predict(splits[split])
        expected = dialoglue.score("demo-intents", label.int2str(output.predictions.argmax(-1).tolist()), split=split)
        assert {name: output.metrics[f"test_{name}"] for name in expected["metrics"]} == expected["metrics"]
        assert 0 < output.metrics["test_accuracy"] < 100


def test_a_trainer_of_tags(tiny_encoder, tmp_path):
    dataset = dialoglue.to_datasets("demo-slots", tags=True)
    tag, head = dataset["train"].features["tags"].feature, "AutoModelForTokenClassification"
    trainer, splits = trainer_for(head, dataset, "demo-slots", tag.num_classes, tiny_encoder(), tmp_path, max_steps=40)
    output = trainer.predict(splits["validation"])
    pairs = zip(output.predictions.argmax(-1), output.label_ids, strict=True)
    tags = [tag.int2str(chosen[gold != -100].tolist()) for chosen, gold in pairs]
    expected = dialoglue.score("demo-slots", tags, split="validation")["metrics"]
    assert 0 < expected["f1"] < 100
    for rows in (splits["validation"], splits["validation"][::-1]):
        found = trainer.evaluate(rows)
        assert {name: found[f"eval_{name}"] for name in expected} == expected


def padded(sequences):
    longest = max(map(len, sequences))
    return np.array([[*tags, *[-100] * (longest - len(tags))] for tags in sequences])


def test_tags_that_were_cut_off_are_missed_and_other_gold_is_refused():
    gold = padded(dialoglue.to_datasets("demo-slots", tags=True)["test"]["tags"])
    metrics = dialoglue.compute_metrics("demo-slots")
    assert metrics((gold, gold))["micro_f1"] == metrics((gold[5:20], gold[5:20]))["micro_f1"] == 100
    assert 0 < metrics((gold[:, :4], gold[:, :4]))["micro_f1"] < 100
    with pytest.raises(InputError, match="only the first token of each word"):
        metrics((gold.repeat(2, axis=1), gold.repeat(2, axis=1)))


def test_sets_of_labels_and_a_users_own_numbers():
    rows = [{"text": text, "labels": labels} for text, labels in (("x", ["a", "b"]), ("y", ["b"]))]
    logits, gold = np.array([[2.0, 1.0], [0.5, 3.0]]), np.array([[1.0, 1.0], [0.0, 1.0]])
    expected = dialoglue.score(rows, [["a", "b"], ["a", "b"]])["metrics"]
    assert dialoglue.compute_metrics({"test": rows})((logits, gold)) == expected

    task = {"test": [{"text": text, "label": label} for text, label in zip("xyz", "aab", strict=True)]}
    numbers = np.array([1, 1, 0])
    assert dialoglue.compute_metrics(task, names=["b", "a"])((numbers, numbers))["accuracy"] == 100
    with pytest.raises(InputError, match="labels match no split"):
        dialoglue.compute_metrics(task)((numbers, numbers))
    with pytest.raises(InputError, match="no labels or tags"):
        dialoglue.compute_metrics("demo-state")
