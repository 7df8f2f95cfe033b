"""Examples a second when fine-tuning BERT-base on Banking77: our loop against transformers.Trainer.

Both train every weight with fused AdamW, the paper's dropout and batches of 64, on the same rows and threads. Each
measurement is a fresh process that times its steps after the first. The systems take turns, round after round.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import dialoglue
from benchmarks.machine import describe_machine
from benchmarks.stored import SPEED_FILE
from dialoglue import progress
from dialoglue.files import write_json
from dialoglue.models.factory import create
from dialoglue.registry.recipes import resolve_recipe

BATCH = 64
Tick = Callable[[], None]


def _rows(steps: int, seed: int) -> list[dialoglue.Example]:
    task = dialoglue.load_task("banking")
    return [task.kind.read(row) for row in dialoglue.export(task, "train", seed=seed, limit=steps * BATCH)]


def _ours(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    @contextmanager
    def clock(description: str, total: int) -> Iterator[progress.Update]:
        yield lambda done, status: tick() if description == "Training" else None

    progress.display.set(clock)
    recipe = resolve_recipe("bert", "intent", overrides={"epochs": 1, "batch_size": BATCH, "precision": precision})
    create(recipe).fit(rows, [], schema=dialoglue.load_task("banking").schema)


def _trainer(rows: list[dialoglue.Example], precision: str, tick: Tick) -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    options, labels = resolve_recipe("bert", "intent").options, dialoglue.load_task("banking").schema.labels
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.encoder)
    clock = transformers.TrainerCallback()
    clock.on_step_end = lambda *_, **__: tick()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=options.learning_rate,
            optim="adamw_torch_fused",
            max_grad_norm=0,
            bf16=precision == "bf16",
            use_cpu=True,
            save_strategy="no",
            disable_tqdm=True,
        )
        transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_pretrained(options.encoder, num_labels=len(labels)),
            arguments,
            data_collator=transformers.DataCollatorWithPadding(tokenizer),
            train_dataset=[{**tokenizer(row.text), "label": labels.index(row.target)} for row in rows],
            callbacks=[clock],
        ).train()


SYSTEMS = {"dialoglue": _ours, "trainer": _trainer}


def examples_a_second(system: str, precision: str, steps: int, seed: int) -> float:
    ticks: list[float] = []
    SYSTEMS[system](_rows(steps + 1, seed), precision, lambda: ticks.append(time.perf_counter()))
    return BATCH * (len(ticks) - 1) / (ticks[-1] - ticks[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precisions", nargs="+", default=["fp32", "bf16"], choices=["fp32", "bf16"])
    arguments = parser.parse_args()
    rates: dict[str, dict[str, list[float]]] = {
        name: {system: [] for system in SYSTEMS} for name in arguments.precisions
    }
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for seed in range(arguments.rounds):
            for precision, by_system in rates.items():
                for system, measured in by_system.items():
                    rate = pool.submit(examples_a_second, system, precision, arguments.steps, seed).result()
                    measured.append(round(rate, 2))
                    print(f"{system}, {precision}: {rate:.1f} examples a second", flush=True)
    write_json(SPEED_FILE, {"machine": describe_machine(), "steps": arguments.steps, "examples_a_second": rates})


if __name__ == "__main__":
    main()
