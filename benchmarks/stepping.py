"""Timing a few training steps of BERT-base on Banking77 that stand for a whole epoch."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from statistics import fmean
from typing import Any

import dialoglue
from dialoglue import progress
from dialoglue.examples import Record

BATCH = 64
ENCODER = "google-bert/bert-base-uncased"


@cache
def rows_and_lengths() -> tuple[list[dialoglue.Example], list[int]]:
    from transformers import AutoTokenizer

    rows = dialoglue.load_task("banking").split("train")
    return rows, list(map(len, AutoTokenizer.from_pretrained(ENCODER)([row.text for row in rows])["input_ids"]))


def typical_rows(seed: int, steps: int, cost: Callable[[list[int]], int], *, grouped: bool = False) -> list[Any]:
    """Of an epoch's batches, those whose cost is nearest the mean: one to warm up, and one for each timed step.

    The cost is `sum` of the lengths for a system that computes on real tokens, and `max` for one that pads.
    """
    import torch
    from transformers.trainer_pt_utils import get_length_grouped_indices

    rows, lengths = rows_and_lengths()
    torch.manual_seed(seed)
    order = get_length_grouped_indices(lengths, BATCH) if grouped else torch.randperm(len(rows)).tolist()
    batches = [order[start : start + BATCH] for start in range(0, len(order) - BATCH + 1, BATCH)]
    costs = [cost([lengths[row] for row in batch]) for batch in batches]
    nearest = sorted(range(len(batches)), key=lambda number: abs(costs[number] - fmean(costs)))[: steps + 1]
    return [rows[row] for number in reversed(nearest) for row in batches[number]]


class Clock:
    def __init__(self) -> None:
        self._ticks: list[float] = []

    def tick(self, *_: object, **__: object) -> None:
        self._ticks.append(time.perf_counter())

    def figures(self) -> Record:
        return {"rate": BATCH * (len(self._ticks) - 1) / (self._ticks[-1] - self._ticks[0])}

    def follow_our_steps(self) -> None:
        @contextmanager
        def display(description: str, total: int) -> Iterator[progress.Update]:
            yield self.tick if description == "Training" else lambda done, status: None

        progress.display.set(display)


def time_trainer(model: Any, collator: Any, rows: list[Any], precision: str) -> Record:
    import transformers

    clock, callback = Clock(), transformers.TrainerCallback()
    callback.on_step_end = clock.tick
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            train_sampling_strategy="sequential",
            num_train_epochs=1,
            learning_rate=6e-5,
            optim="adamw_torch_fused",
            max_grad_norm=0,
            bf16=precision == "bf16",
            save_strategy="no",
            use_cpu=True,
            disable_tqdm=True,
        )
        transformers.Trainer(model, arguments, data_collator=collator, train_dataset=rows, callbacks=[callback]).train()
    return clock.figures()
