"""On a machine with CUDA: every kind in bf16, repeated and resumed, and BERT-base against Trainer and pipeline.

A repeat or a resume that differs ends it with status 1. The races' goal is twice the peers' speed.
"""

import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.results.stored import store_figures
from benchmarks.speed import gpu_repeats, prediction_speed, training_speed
from benchmarks.speed.racing import OURS, Racer, race
from dialoglue.models.recipes import resolve_recipe

_STEPS_TIMED = 50
TRAINING: dict[str, Racer] = {
    OURS: partial(training_speed.ours, steps=_STEPS_TIMED),
    "Trainer, padded by batch": partial(training_speed.trainer, grouped=False, steps=_STEPS_TIMED),
    "Trainer, grouped by length": partial(training_speed.trainer, grouped=True, steps=_STEPS_TIMED),
}
PREDICTION: dict[str, Racer] = {
    OURS: partial(prediction_speed.ours, recipe="bert"),
    "pipeline, on texts sorted by length": partial(prediction_speed.pipeline, is_sorted=True, recipe="bert"),
}


def main() -> None:
    # With several cards, Trainer would take a batch for each.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device, so nothing was checked.")
    encoder, outcomes = str(resolve_recipe("fast", "intent").encoder), {}
    with TemporaryDirectory() as scratch:
        for number, case in enumerate(gpu_repeats.cases(Path(scratch))):
            name = f"{Path(case.task).stem}, {case.head}"
            outcomes[name] = gpu_repeats.check(case, encoder, Path(scratch, str(number)))
            print(name, outcomes[name], flush=True)
    stored = {name: outcome._asdict() for name, outcome in outcomes.items()}
    store_figures("gpu-repeats", {"gpu": torch.cuda.get_device_name(), "outcomes": stored})
    if failed := [name for name, outcome in outcomes.items() if not outcome.has_passed or outcome.device != "cuda"]:
        sys.exit(f"These differ in a repeat or a resume, or did not run on CUDA: {'; '.join(failed)}.")
    race("gpu-training", TRAINING, ["bf16"], __doc__)
    race("gpu-prediction", PREDICTION, ["fp32"], __doc__)


if __name__ == "__main__":
    main()
