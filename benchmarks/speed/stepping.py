"""Timing a few training steps of BERT-base on Banking77 that stand for a whole epoch."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from statistics import fmean
from typing import Any

import dialoglue
from dialoglue.support import notices
from dialoglue.types import Record

BATCH = 64
ENCODER = "google-bert/bert-base-uncased"
_WARM_UP_STEPS = 2
"""The first allocates the optimizer's state, so only the second brings the process to its full size."""


def training_precisions() -> list[str]:
    """List fp32, and bf16 where a run would choose it."""
    import torch

    from dialoglue.models.encoder.hardware import trains_in_bf16

    return ["fp32", "bf16"] if trains_in_bf16("auto", torch.device("cpu")) else ["fp32"]


@cache
def rows_and_lengths() -> tuple[list[dialoglue.Example], list[int]]:
    from transformers import AutoTokenizer

    rows = dialoglue.load_task("banking").split("train")
    return rows, list(map(len, AutoTokenizer.from_pretrained(ENCODER)([row.text for row in rows])["input_ids"]))


def typical_rows(seed: int, steps: int, cost: Callable[[list[int]], int], *, grouped: bool = False) -> list[Any]:
    """Pick the batches of an epoch whose cost is nearest the mean: one for each step, the warm-up included.

    The cost is `sum` of the lengths for a system that computes on real tokens, and `max` for one that pads.
    """
    import torch
    from transformers.trainer_pt_utils import get_length_grouped_indices

    rows, lengths = rows_and_lengths()
    torch.manual_seed(seed)
    order = get_length_grouped_indices(lengths, BATCH) if grouped else torch.randperm(len(rows)).tolist()
    batches = [order[start : start + BATCH] for start in range(0, len(order) - BATCH + 1, BATCH)]
    costs = [cost([lengths[row] for row in batch]) for batch in batches]
    nearest = sorted(range(len(batches)), key=lambda number: abs(costs[number] - fmean(costs)))
    nearest = nearest[: _WARM_UP_STEPS + steps]
    return [rows[row] for number in reversed(nearest) for row in batches[number]]


class Clock:
    def __init__(self) -> None:
        self._ticks: list[float] = []

    def tick(self, *_: object, **__: object) -> None:
        import torch

        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self._ticks.append(time.perf_counter())

    def figures(self) -> Record:
        ticks = self._ticks[_WARM_UP_STEPS - 1 :]
        return {"rate": BATCH * (len(ticks) - 1) / (ticks[-1] - ticks[0])}

    def follow_our_steps(self) -> None:
        @contextmanager
        def display(description: str, total: int) -> Iterator[notices.Update]:
            yield self.tick if description == "Training" else lambda done, status: None

        notices.display.set(display)


def time_trainer(model: Any, collator: Any, rows: list[Any], precision: str) -> Record:
    import transformers

    from dialoglue.models.encoder.hardware import choose_device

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
            use_cpu=choose_device().type == "cpu",
            disable_tqdm=True,
        )
        transformers.Trainer(model, arguments, data_collator=collator, train_dataset=rows, callbacks=[callback]).train()
    return clock.figures()
