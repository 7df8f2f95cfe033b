"""Timing our loop and transformers.Trainer in turn, on the same rows and threads.

Each measurement is a fresh process that times its steps after the first. The systems take turns, round after round.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dialoglue
from benchmarks.machine import describe_machine
from dialoglue import progress
from dialoglue.files import write_json

BATCH = 64
ENCODER = "google-bert/bert-base-uncased"
Tick = Callable[[], None]
System = Callable[[list[dialoglue.Example], str, Tick], None]
"""Trains for one epoch on the rows, at a precision, and ticks after each step."""


def tick_on_our_steps(tick: Tick) -> None:
    @contextmanager
    def clock(description: str, total: int) -> Iterator[progress.Update]:
        yield lambda done, status: tick() if description == "Training" else None

    progress.display.set(clock)


def train_with_trainer(model: Any, collator: Any, rows: list[Any], precision: str, tick: Tick) -> None:
    import transformers

    clock = transformers.TrainerCallback()
    clock.on_step_end = lambda *_, **__: tick()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=6e-5,
            optim="adamw_torch_fused",
            max_grad_norm=0,
            bf16=precision == "bf16",
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
        )
        transformers.Trainer(model, arguments, data_collator=collator, train_dataset=rows, callbacks=[clock]).train()


def _examples_a_second(system: System, precision: str, steps: int, seed: int) -> float:
    import transformers

    transformers.logging.set_verbosity_error()
    task = dialoglue.load_task("banking")
    rows = [task.kind.read(row) for row in dialoglue.export(task, "train", seed=seed, limit=(steps + 1) * BATCH)]
    ticks: list[float] = []
    system(rows, precision, lambda: ticks.append(time.perf_counter()))
    return BATCH * (len(ticks) - 1) / (ticks[-1] - ticks[0])


def race(systems: Mapping[str, System], path: Path, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--precisions", nargs="+", default=["fp32", "bf16"], choices=["fp32", "bf16"])
    arguments = parser.parse_args()
    rates: dict[str, dict[str, list[float]]] = {name: {key: [] for key in systems} for name in arguments.precisions}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for seed in range(arguments.rounds):
            for precision, by_system in rates.items():
                for name, measured in by_system.items():
                    rate = pool.submit(_examples_a_second, systems[name], precision, arguments.steps, seed).result()
                    measured.append(round(rate, 2))
                    print(f"{name}, {precision}: {rate:.1f} examples a second", flush=True)
    write_json(path, {"machine": describe_machine(), "steps": arguments.steps, "examples_a_second": rates})
