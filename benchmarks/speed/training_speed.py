"""Examples a second when fine-tuning BERT-base on Banking77: our loop against its peers and against the limit."""

import time
from functools import partial
from statistics import fmean
from typing import Any

import dialoglue
from benchmarks.speed.racing import OURS, Racer, race
from benchmarks.speed.stepping import (
    BATCH,
    ENCODER,
    Clock,
    rows_and_lengths,
    time_trainer,
    training_precisions,
    typical_rows,
)
from dialoglue.models.recipes import resolve_recipe
from dialoglue.models.trained import TrainedModel
from dialoglue.types import Record

_PADDED_TO = 100
_PRODUCTS_TIMED = 200


def ours(precision: str, seed: int, *, steps: int = 6) -> Record:
    (clock := Clock()).follow_our_steps()
    recipe = resolve_recipe("bert", "intent", ENCODER, {"epochs": 1, "batch_size": BATCH, "precision": precision})
    schema = dialoglue.load_task("banking").schema
    TrainedModel.fitted(recipe, dialoglue.Stage(typical_rows(seed, steps, sum), [], [], schema, seed=0))
    return clock.figures()


def _stock_model(rows: list[dialoglue.Example]) -> tuple[Any, Any, list[Record]]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer, labels = AutoTokenizer.from_pretrained(ENCODER), dialoglue.load_task("banking").schema.labels
    encoded = [
        {**tokenizer(row.text, truncation=True, max_length=_PADDED_TO), "label": labels.index(row.target)}
        for row in rows
    ]
    return AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=len(labels)), tokenizer, encoded


def padded_loop(precision: str, seed: int) -> Record:
    """Time one step of a plain loop, in which every step has the same shape."""
    import torch
    from transformers import DataCollatorWithPadding

    model, tokenizer, rows = _stock_model(typical_rows(seed, 1, max))
    collate = DataCollatorWithPadding(tokenizer, padding="max_length", max_length=_PADDED_TO)
    optimizer, clock = torch.optim.AdamW(model.train().parameters(), 6e-5, fused=True), Clock()
    for start in range(0, len(rows), BATCH):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = model(**collate(rows[start : start + BATCH])).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        clock.tick()
    return clock.figures()


def trainer(precision: str, seed: int, *, grouped: bool, steps: int) -> Record:
    from transformers import DataCollatorWithPadding

    model, tokenizer, rows = _stock_model(typical_rows(seed, steps, max, grouped=grouped))
    return time_trainer(model, DataCollatorWithPadding(tokenizer), rows, precision)


def limit(precision: str, seed: int) -> Record:
    """Six operations for each weight and real token, at the rate of a batch's product with a feed-forward weight."""
    import torch
    from transformers import AutoModel

    model, tokens = AutoModel.from_pretrained(ENCODER), fmean(rows_and_lengths()[1])
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    weight = model.encoder.layer[0].intermediate.dense.weight.detach().to(dtype)
    states = torch.randn(round(BATCH * tokens), weight.shape[1], dtype=dtype)
    ticks = []
    for _ in range(_PRODUCTS_TIMED + 1):
        torch.nn.functional.linear(states, weight)
        ticks.append(time.perf_counter())
    operations_a_second = 2 * len(states) * weight.numel() * _PRODUCTS_TIMED / (ticks[-1] - ticks[0])
    return {"rate": operations_a_second / (6 * model.num_parameters(exclude_embeddings=True) * tokens)}


if __name__ == "__main__":
    racers: dict[str, Racer] = {
        OURS: ours,
        "a plain loop, padded to 100 tokens": padded_loop,
        "Trainer, padded by batch": partial(trainer, grouped=False, steps=2),
        "Trainer, grouped by length": partial(trainer, grouped=True, steps=6),
        "the matrix-multiply limit": limit,
    }
    race("training", racers, training_precisions(), __doc__)
